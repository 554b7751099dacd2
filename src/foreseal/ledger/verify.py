"""The checks of a ledger, which need no network and run none of the study's code.

1. Each entry follows from the one before, and a published hash is among them.
2. Each stamp is about the entry that it names. Only those under a trusted root count.
3. The protocol was registered before the first question opened.
4. Each answer, or the lack of one, was sealed before its outcome window opened.
5. Every scheduled question is there once, no sealed answer was replaced, and no amendment reaches
   a round that was already asked.

Checks 2 to 4 do not apply to a backtest.
"""

import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.core.times import from_micros, to_micros
from foreseal.ledger.chain import check_chain
from foreseal.ledger.checks import FaultError, Result, blaming
from foreseal.ledger.entries import Mode, Version, versions
from foreseal.ledger.replay import VOID_SEALS, batches
from foreseal.ledger.stamps import Integers, Stamps, read_stamps
from foreseal.ledger.store import Head, Ledger
from foreseal.progress import progress
from foreseal.read.headers import loose
from foreseal.read.writing import as_times

Mask = NDArray[np.bool_]

# Questions are matched by hash. Nobody can prepare a collision for a seed drawn here.
_SEED = secrets.randbits(63)
_ID = pl.col("question").hash(_SEED)
_ASKING = pl.struct("question", "asked_at").hash(_SEED)
_UNSCORED = {"push", "void"}
_NEVER = np.iinfo(np.int64).max
SKIPPED = Result("skipped", "an earlier check failed")
_BACKTEST = Result("does not apply", "a backtest is computed after its outcomes")
# Beside the statistical models, these have no row where they have no checkpoint or cell.
_MAY_SKIP = ("family", "column")


class VersionProof(NamedTuple):
    """How far one version of a study got, and how much of it is proven."""

    mode: Mode | None
    is_finished: bool
    # Rounds that need proof, and those of them that a stamp fixed in time.
    due: int
    proven: int
    # Checks 3, 4 and 5.
    results: tuple[Result, Result, Result]
    # The question and the seal of each round that is due and not proven, where any is proven.
    unproven: Sequence[tuple[str, datetime]] = ()

    @property
    def is_stamped(self) -> bool:
        return self.results[1].status == "passed"


@dataclass(frozen=True)
class LedgerChecks:
    head: Head | None
    results: Sequence[Result]
    # One for each version. Empty after a failure, since nothing then stands.
    proofs: Sequence[VersionProof] = ()

    @classmethod
    def broken(cls, error: Exception, head: Head | None = None) -> "LedgerChecks":
        fault = Result("failed", str(error).rstrip("."), getattr(error, "entry", None))
        return cls(head, [fault, *[SKIPPED] * 4])

    @property
    def failure(self) -> Result | None:
        return next((result for result in self.results if result.status == "failed"), None)


class Rounds:
    """A round is one asking of one question. The arrays are in order of `_keys`.

    Reading notes the first fault of each check in `faults`, and goes on.
    """

    def __init__(self, ledger: Ledger, version: Version, stamps: Stamps) -> None:
        self.version = version
        self.faults: dict[str, FaultError] = {}
        self.is_finished = any(ledger.bodies("finish", version.seq, version.before))
        self._ledger, self._batches = ledger, partial(batches, ledger, version)
        self._is_live = version.mode == "live"
        self._read_questions(stamps)
        self._read_outcomes()
        if self._is_live:
            self._read_live_answers()
        else:
            for batch in self._batches("forecast", "series", "absent"):
                self._check_absences(batch)
        if (interval := version.interval) and (len(self) or self.is_finished):
            self._check_grid(interval)
        self._check_amendments()
        self.proven: Mask = self._could_be_proven & (self.sealed_by <= self.covered)

    def __len__(self) -> int:
        return len(self.entry)

    def askings(self, wanted: Mask | slice) -> list[tuple[str, datetime]]:
        """Return the question and the seal of some rounds, in the order of the arrays."""
        asked = pl.concat(self._batches("question", "question", "asked_at"))
        places = asked["entry"].search_sorted(pl.Series(self.entry[wanted]))
        return asked.select("question", "asked_at")[places].rows()

    def _note(self, check: str, entries: Integers, problem: str) -> None:
        if len(entries):
            fault, earlier = FaultError(problem, int(entries.min())), self.faults.get(check)
            if earlier is None or (fault.entry or 0) < (earlier.entry or 0):
                self.faults[check] = fault

    def _read_questions(self, stamps: Stamps) -> None:
        times = pl.col("asked_at", "opens_at").to_physical()
        named = {w: pl.col("type").str.contains(f'"{w}"').fill_null(False) for w in _UNSCORED}
        asked = pl.concat(
            batch.select("entry", times, **named, key=_ASKING, id=_ID)
            for batch in self._batches("question", "question", "asked_at", "opens_at", "type")
        )
        # Where a question has a label of such a name, that outcome is scored and needs proof.
        labels = {*self.version.target.labels, *(word for word in _UNSCORED if asked[word].any())}
        self._unscored = list(_UNSCORED - labels)
        if asked.null_count().sum_horizontal().item():
            raise ValueError("a question has no times")
        order = np.argsort(asked["key"].to_numpy())
        self._keys, starts = np.unique(asked["key"].to_numpy()[order], return_index=True)
        self._ids, self._asked_at = (asked[c].to_numpy()[order[starts]] for c in ("id", "asked_at"))
        # A round can be entered again with more facts, which must not buy it more time.
        self.entry = np.maximum.reduceat(asked["entry"].to_numpy()[order], starts)
        self.opens_at = np.minimum.reduceat(asked["opens_at"].to_numpy()[order], starts)
        late = self.entry[self._asked_at > self.opens_at]
        self._note("seals", late, "the question was sealed after its outcome window opened")
        # The last entry that each round's proof reaches.
        self.covered = stamps.existing_before(self.opens_at)
        # The last entry that its proof must reach.
        self.sealed_by = self.entry.copy()
        self._first_entry = np.minimum.reduceat(asked["entry"].to_numpy()[order], starts)

    def _read_outcomes(self) -> None:
        ids, event = np.unique(self._ids, return_inverse=True)
        resolved_at = np.full(len(ids), _NEVER)
        entry, scored = np.zeros(len(ids), np.int64), np.zeros(len(ids), np.bool_)
        # For each round, the latest outcome entry that makes it void.
        voided_by = np.full(len(self), -1)
        for batch in self._batches("outcome", "question", "outcome", "resolved_at", VOID_SEALS):
            seals = batch.drop_nulls(VOID_SEALS).explode(VOID_SEALS)
            seals = seals.with_columns(asked_at=as_times(pl.col(VOID_SEALS)))
            if self.version.interval:
                self._note("schedule", seals["entry"].to_numpy(), "a round of a grid cannot move")
            place = _places(seals, _ASKING, self._keys)
            voided_by[place[place >= 0]] = seals["entry"].to_numpy()[place >= 0]
            place = _places(batch, _ID, ids)
            strays = batch["entry"].to_numpy()[place < 0]
            self._note("schedule", strays, "the outcome's question is not on the schedule")
            batch, place = batch.filter(place >= 0), place[place >= 0]
            # A later outcome corrects an earlier one, and NumPy assigns in order.
            scored[place] = (~batch["outcome"].is_in(self._unscored)).fill_null(False).to_numpy()
            resolved_at[place] = batch["resolved_at"].to_physical().fill_null(0).to_numpy()
            entry[place] = batch["entry"].to_numpy()
        self.scored: Mask = scored[event] & (voided_by != entry[event])
        self.open = int((entry == 0).sum())
        self._outcome_entry = np.where(self.scored, entry[event], _NEVER)
        early = self.scored & (resolved_at[event] < self._asked_at)
        self._note("seals", entry[event][early], "the outcome was known before the seal")
        self._could_be_proven = resolved_at[event] >= self.opens_at
        if self.version.body.get("resolves_in_order") and (is_resolved := entry[event] > 0).any():
            withheld = ~is_resolved & (self.opens_at < self.opens_at[is_resolved].max())
            self._note("schedule", self.entry[withheld], "it has no outcome, but a later round has")

    def _check_absences(self, batch: pl.DataFrame) -> None:
        """Whoever may leave rows out can choose the easy ones."""
        barred = [
            each["id"]
            for each in self.version.series
            if not (each["profile"]["statistical"] or each["identity"]["model"] in _MAY_SKIP)
        ]
        excused = batch.filter(pl.col("absent"), pl.col("series").is_in(barred))["entry"]
        self._note("schedule", excused.to_numpy(), "only a built-in model may leave a row out")

    def _read_live_answers(self) -> None:
        registered = {each["id"] for each in self.version.series}
        ids = sorted({s["id"] for s in self.version.series if not s["profile"]["benchmark"]})
        # Benchmarks come last. They are written after the outcome, and are never stamped.
        series = pl.Enum([*ids, *registered.difference(ids)])
        # For each round and series, its first entry that counts.
        answered_by = np.full(len(self) * len(ids), _NEVER)
        columns = ("series", "question", "asked_at", "values", "absent", "made_at", "due_at")
        for batch in self._batches("forecast", *columns):
            self._check_absences(batch)
            place = _places(batch, _ASKING, self._keys)
            code = batch["series"].cast(series, strict=False).to_physical().cast(pl.Int64)
            entry, column = batch["entry"].to_numpy(), code.fill_null(-1).to_numpy()
            # Answers from tuning are off the schedule too, but claim no time of arrival.
            strays = (place < 0) & batch["made_at"].is_not_null().to_numpy()
            self._note("schedule", entry[strays], "the forecast's question is not on the schedule")
            strangers = (place >= 0) & (column < 0)
            self._note("schedule", entry[strangers], "the forecaster is not in the protocol")
            sealed = (place >= 0) & (column >= 0) & (column < len(ids))
            cell = (place * len(ids) + column)[sealed]
            self._check_answers(batch.filter(sealed), place[sealed], cell, answered_by)

    def _check_answers(
        self, batch: pl.DataFrame, place: Integers, cell: Integers, answered_by: Integers
    ) -> None:
        entry = batch["entry"].to_numpy()
        made_at = batch["made_at"].to_physical().fill_null(_NEVER).to_numpy()
        is_late = (batch["made_at"] > batch["due_at"]).fill_null(False)
        is_answer = (batch["values"].is_not_null() & ~is_late).to_numpy()
        # Any other entry is scored exactly as no entry would be.
        counts = is_answer | batch["absent"].fill_null(False).to_numpy()
        after_the_fact = (made_at > self.opens_at[place]) | (entry > self._outcome_entry[place])
        problem = "an answer that counts as on time came after its outcome window opened"
        self._note("seals", entry[is_answer & after_the_fact], problem)
        np.minimum.at(answered_by, cell[counts], entry[counts])
        replacing = entry[entry > answered_by[cell]]
        self._note("schedule", replacing, "it replaces an answer that was already sealed")
        np.maximum.at(self.sealed_by, place[counts], entry[counts])

    def _check_amendments(self) -> None:
        version = self.version
        for place, (seq, body) in enumerate(version.amendments):
            before = version._replace(amendments=version.amendments[:place])
            joined = [each["name"] for each in body["joined"]]
            staying = {each["name"] for each in before.present}.difference(body["retired"])
            asked, is_of_members = self._first_entry < seq, bool(joined or body["retired"])
            since = to_micros(datetime.fromisoformat(body["effective_from"]))
            stop = datetime.fromisoformat(body["stop"]) if body["stop"] else None
            faults = {
                "a backtest's forecasters and period are fixed": (
                    version.mode == "backtest" and (is_of_members or stop)
                ),
                "it reaches a round that was already asked": (
                    (is_of_members and (self._asked_at[asked] >= since).any())
                    or (stop and (self.opens_at[asked] >= to_micros(stop)).any())
                ),
                "it lengthens the period": stop and stop > before.stop,
                "it changes the baseline": any(
                    loose(name) == loose(version.baseline) for name in (*joined, *body["retired"])
                ),
                "two forecasters have one name": (
                    len(staying.union(joined)) < len(staying) + len(joined)
                ),
            }
            for problem in filter(faults.get, faults):
                self._note("schedule", np.array([seq]), f"the amendment is not allowed: {problem}")

    def _check_grid(self, seconds: int) -> None:
        """A study on a grid asks at every interval. A backtest stops where its data does."""
        step, order = seconds * 1_000_000, np.lexsort((self.entry, self.opens_at))
        first, stop = to_micros(self.version.moment("first")), to_micros(self.version.stop)
        opens, entry = self.opens_at[order], self.entry[order]
        outside = (opens < first) | (opens >= stop) | (opens % step != opens[:1] % step)
        self._note("schedule", entry[outside], "the question is not on the registered schedule")
        self._note("schedule", entry[1:][np.diff(opens) == 0], "its round is asked twice")
        start = first - 1 if self._is_live else opens[0] if len(self) else stop
        ends = [stop] if self._is_live and self.is_finished else []
        edges = np.r_[start, opens, np.array(ends, np.int64)]
        for gap in np.flatnonzero(np.diff(edges) > step)[:1]:
            since = from_micros(edges[gap] + step if gap else first)
            problem = f"a round is missing before it, from {since:%Y-%m-%d %H:%M:%S} UTC on"
            following = np.r_[entry, self._ledger.last("finish")]
            self._note("schedule", following[gap : gap + 1], problem)


def _places(batch: pl.DataFrame, key: pl.Expr, known: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Where each row's key is among the sorted `known`, or −1."""
    keys = batch.select(key).to_series().to_numpy()
    place = np.searchsorted(known, keys)
    found = place < len(known)
    found[found] = known[place[found]] == keys[found]
    return np.where(found, place, -1)


def check_ledger(
    ledger: Ledger, root_files: Sequence[str | Path] = (), published: str | None = None
) -> LedgerChecks:
    head = ledger.head()
    # The chain is walked on another thread while SQLite and polars read the content on this one.
    with progress("Checking the ledger", head.seq) as step, ThreadPoolExecutor(1) as thread:
        chain = thread.submit(check_chain, ledger.path, head, published, step)
        results, proofs = _content(ledger, root_files)
        try:
            checked = LedgerChecks(head, [chain.result(), *results])
        except FaultError as fault:
            return LedgerChecks.broken(fault, head)
    return checked if checked.failure else LedgerChecks(head, checked.results, proofs)


def _content(
    ledger: Ledger, root_files: Sequence[str | Path]
) -> tuple[list[Result], list[VersionProof]]:
    try:
        stamps = read_stamps(ledger, root_files)
    except FaultError as fault:
        return [fault.result, SKIPPED, SKIPPED, SKIPPED], []
    try:
        with blaming("an entry"):
            proofs = [proof_of(Rounds(ledger, each, stamps)) for each in versions(ledger)]
    except FaultError as fault:
        return [stamps.result, SKIPPED, SKIPPED, fault.result], []
    if not proofs:
        return [Result("does not apply", "no study is registered yet")] * 4, []
    is_backtest = all(version_proof.mode == "backtest" for version_proof in proofs)
    stamped = _BACKTEST if is_backtest and not stamps.times else stamps.result
    by_check = zip(*(version_proof.results for version_proof in proofs), strict=True)
    return [stamped, *map(_across_versions, by_check)], proofs


def _across_versions(results: Sequence[Result]) -> Result:
    """Any version's failure fails the check. Otherwise the latest version speaks."""
    failed = (place for place, result in enumerate(results) if result.status == "failed")
    place = next(failed, len(results) - 1)
    prefix = f"version {place + 1}: " if len(results) > 1 else ""
    return results[place]._replace(detail=prefix + results[place].detail)


def proof_of(rounds: Rounds) -> VersionProof:
    mode = rounds.version.mode
    # Until an outcome is scored, the open rounds are all there is to prove.
    due = rounds.scored if rounds.scored.any() else np.ones(len(rounds), np.bool_)
    if mode == "live" and len(rounds):
        registration = _registration(rounds)
        seals = _seals(rounds, rounds.entry[due & ~rounds.proven], due.sum())
    else:
        idle = Result("does not apply", "nothing is asked yet")
        registration = seals = _BACKTEST if mode == "backtest" else idle
    proven = int((due & rounds.proven).sum()) if mode == "live" else 0
    results = registration, seals, _schedule(rounds)
    unproven = sorted(rounds.askings(due & ~rounds.proven)) if 0 < proven < due.sum() else ()
    return VersionProof(mode, rounds.is_finished, int(due.sum()), proven, results, unproven)


def _registration(rounds: Rounds) -> Result:
    version, first = rounds.version, int(rounds.opens_at.argmin())
    registered_at = version.moment("registered_at")
    if to_micros(registered_at) > rounds.opens_at[first]:
        return FaultError("it was registered after its first question opened", version.seq).result
    if rounds.covered[first] >= version.seq:
        return Result("passed", "a stamp covers the protocol before the first question opened")
    said = f"{registered_at:%Y-%m-%d %H:%M:%S} UTC"
    return Result("not proven", f"the ledger says {said}, and no stamp shows it in time")


def _seals(rounds: Rounds, unproven: Integers, due: int) -> Result:
    if fault := rounds.faults.get("seals"):
        return fault.result
    detail = f"{due - len(unproven):,} of {due:,} rounds were stamped before they opened"
    if not len(unproven):
        return Result("passed", detail)
    rest = f"the rest, from entry {unproven.min()}, were missed, stamped late or not stamped"
    return Result("not proven", f"{detail}; {rest}", int(unproven.min()))


def _schedule(rounds: Rounds) -> Result:
    if fault := rounds.faults.get("schedule"):
        return fault.result
    detail = f"{len(rounds):,} rounds, {rounds.open:,} still open"
    return Result("passed", detail if rounds.is_finished else f"{detail}; the study is unfinished")
