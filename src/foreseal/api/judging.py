"""Judges what a ledger holds. Only here do verified stamps become a Protocol's `stamped`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from foreseal.core.protocol import Protocol, ProvenRounds
from foreseal.core.record import Record
from foreseal.core.scores import Score
from foreseal.evaluation.judge import judge
from foreseal.ledger.replay import replay
from foreseal.ledger.store import reading
from foreseal.reporting.evaluation import Evaluation
from foreseal.study import StudyLike, find_ledger

if TYPE_CHECKING:
    from foreseal.ledger.export import Provenance
    from foreseal.ledger.verify import VersionProof

log = logging.getLogger("foreseal")


class Proof(NamedTuple):
    """What stamps show of one version of a study."""

    stamped: frozenset[str] = frozenset()
    rounds: int = 0
    proven_rounds: int = 0
    unproven: Sequence[tuple[str, datetime]] = ()

    @classmethod
    def of(cls, version_proof: "VersionProof", protocol: Protocol) -> Self:
        """A comparison is only as proven as its baseline, so all are stamped or none is."""
        sealed = (name for name, profile in protocol.profiles.items() if not profile.benchmark)
        stamped = frozenset(sealed if version_proof.is_stamped else ())
        return cls(stamped, version_proof.due, version_proof.proven, version_proof.unproven)

    @classmethod
    def claimed(cls, origin: "Provenance") -> Self:
        return cls(frozenset(origin.stamped), origin.rounds, origin.proven_rounds, origin.unproven)

    def applied(self, protocol: Protocol) -> Protocol:
        if protocol.replayed:
            return protocol
        proof = ProvenRounds(self.rounds, self.proven_rounds)
        return replace(protocol, stamped=self.stamped, proof=proof, unproven=self.unproven)


def proven_replay(
    study: StudyLike,
    version: int | None = None,
    own_score: Score | None = None,
    roots: Sequence[str | Path] = (),
) -> tuple[Record, Protocol]:
    with reading(find_ledger(study)) as ledger:
        record, protocol = replay(ledger, version, own_score)
        if protocol.replayed:
            return record, protocol
        from foreseal.ledger.verify import check_ledger

        checked = check_ledger(ledger, roots)
    if failure := checked.failure:
        log.warning("%s does not verify, so no stamp counts: %s", ledger.path, failure.detail)
        return record, protocol
    proof = Proof.of(checked.proofs[protocol.study["version"] - 1], protocol)
    return record, proof.applied(protocol)


def judged(record: Record, protocol: Protocol, by: Sequence[str] = ()) -> Evaluation:
    return Evaluation(judge(record, protocol, by=by))
