"""Says in plain words what a verification proves, and what it leaves open."""

from collections.abc import Iterator, Sequence

from foreseal.ledger.checks import EVIDENCE, NAMES, Check, Result, Verification
from foreseal.ledger.verify import LedgerChecks, VersionProof
from foreseal.plurals import counted

PAGE_UNCHECKED = "That the page shows what its ledger holds. Trust the verdicts worked out here."


def concluded(
    checked: LedgerChecks,
    version: VersionProof | None,
    anchored: bool,
    export: Sequence[Result] = (),
) -> Verification:
    """`anchored` says that a published hash was checked, and `export` holds checks 6 to 9."""
    results = enumerate([*checked.results, *export])
    checks = [Check(place + 1, NAMES[place], *result) for place, result in results]
    if any(check.status == "failed" for check in checks):
        is_sound = all(check.status not in ("failed", "skipped") for check in checks[:EVIDENCE])
        timing = _timing(version) if is_sound else None
        what = "The published results" if is_sound else "Anything"
        return Verification(checks, checked.head, timing, [], [f"{what}: a check failed."])
    proven = list(_proven(version, anchored, export))
    unproven = [*_unproven_timing(version), *_unproven(version, anchored, export)]
    return Verification(checks, checked.head, _timing(version), proven, unproven)


def _timing(version: VersionProof | None) -> str | None:
    if version is None or version.mode is None:
        return None
    if version.mode == "backtest":
        return "replayed"
    return "stamped" if version.is_stamped else "stated"


def _proven(
    version: VersionProof | None, anchored: bool, export: Sequence[Result]
) -> Iterator[str]:
    yield "The ledger is consistent: each entry follows from the one before."
    if anchored:
        yield "Up to the published hash, it is the very ledger that the hash was taken from."
    if export:
        results = "report" if export[2].status == "passed" else "mean scores"
        yield f"The record, the protocol and the {results} follow from that ledger."
    if version and version.proven:
        yield (
            f"In {version.proven:,} of {version.due:,} rounds, the protocol and every answer "
            "existed before the outcome window opened, by an authority that you trust."
        )


def _unproven_timing(version: VersionProof | None) -> Iterator[str]:
    timing = _timing(version)
    if timing == "replayed":
        yield "That any forecast was made before its outcome: this is a backtest."
    elif version and timing == "stated" and version.due:
        yield (
            f"When the answers of {counted(version.due - version.proven, 'round')} were made, or "
            "that none was dropped. The record's timing is stated, not stamped."
        )


def _unproven(
    version: VersionProof | None, anchored: bool, export: Sequence[Result]
) -> Iterator[str]:
    if not (version and version.is_finished):
        yield "How the study ends: it is unfinished, or was interrupted."
    if anchored:
        yield "That nothing was cut off or rewritten after the published hash."
    else:
        part = "its end" if version and version.proven else "it"
        yield f"That {part} was not rewritten or cut short. Pass a published hash as --head."
    if version and version.proven:
        yield (
            "That no rival ledger was stamped and thrown away. Only hashes that were published "
            "before the outcomes show that."
        )
    if export and export[2].status != "passed":
        yield (
            "That the published page and the rest of results.json are faithful, since other code "
            "wrote them. Pass --report FILE to draw the page from the verified record."
        )
    yield "That outcomes, voids and opening times are true, or that the named models answered."
