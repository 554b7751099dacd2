"""What a host could have chosen with results in sight: trials, attempts and early ends."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from foreseal.ledger.entries import Version
from foreseal.ledger.store import Ledger

# Silence costs the fixed-sample test where it covers the first share of a forecaster's rounds, or
# most of a closing stretch and the second. A host who could stop anywhere in the last tenth would
# raise the chance of a false lead from 2.5% to about 4%.
_SILENT_SHARE, _SILENT_AT_THE_END = 0.1, 0.005
_CHECKPOINT = re.compile(r" \(checkpoint ([\d-]+)\)$")
_RULES = ("baseline", "score", "cluster")


def is_cut_short(ledger: Ledger, version: Version) -> bool:
    """It has not reached its registered end: not yet, or because it was ended early."""
    is_finished = any(ledger.bodies("finish", version.seq, version.before))
    return not is_finished or version.stop < version.moment("stop")


def replaced_models(models: Sequence[str]) -> list[str]:
    """The served models that a later one follows: in a family, at the same checkpoint."""
    last = {"".join(_CHECKPOINT.findall(model)): model for model in models}
    return [model for model in models if model not in last.values()]


def ended_early(rows: pl.DataFrame, current: Version) -> set[str]:
    """Those that retired, and those that fell silent, which a host can bring about as well."""
    is_lapsed = pl.col("values").is_null() | (pl.col("made_at") > pl.col("due_at"))
    # The rounds that another model answered for it are lost to it too.
    is_own = pl.col("forecaster").is_in([series["name"] for series in current.series])
    is_lost = (is_lapsed & ~pl.col("absent").fill_null(False)).fill_null(False) | ~is_own
    # Of the last round, the last two, and so on.
    lost, rounds = is_lost.cum_sum(), pl.int_range(1, pl.len() + 1)
    at_the_end = (2 * lost > rounds) & (lost > 1) & (lost > _SILENT_AT_THE_END * pl.len())
    is_silent = (at_the_end.any() | (is_lost.mean() > _SILENT_SHARE)).over("series")
    latest_first = rows.sort("asked_at", descending=True, maintain_order=True)
    ended = set(latest_first.filter(is_silent | ~is_own)["forecaster"].unique())
    ended |= {series["name"] for series in current.series if "until" in series}
    statistical = {each["name"] for each in current.series if each["profile"]["statistical"]}
    for series in (each for each in current.series if each["identity"]["model"] == "council"):
        members = set(series["identity"]["settings"]["members"]) - statistical
        ended |= {series["name"]} if members and members <= ended else set()
    return ended


def count_trials(
    ledger: Ledger, answered: pl.DataFrame, history: list[Version], known: dict[str, Any]
) -> tuple[int, bool]:
    """Count the identities scored on this period, and say if one came after a look at it."""
    current = history[-1]
    baselines = {s["id"] for s in current.series if s["name"] == current.body["plan"]["baseline"]}
    rivals = [
        series_id
        for series_id, series in known.items()
        if not (series_id in baselines or series["reference"] or series["profile"]["benchmark"])
    ]
    tried = (
        answered.filter(pl.col("series").is_in(rivals))
        .group_by("series")
        .agg(pl.col("served").drop_nulls().unique(), first=pl.col("entry").min())
    )
    unrecorded = _scored_outside_runs(ledger, current) - set(tried["series"])
    # Outcomes are written last, so a run that broke off showed no result.
    looks = [old for old in history[:-1] if any(ledger.bodies("outcome", old.seq, old.before))]
    joined_after = {sum(old.before < first for old in looks) for first in tried["first"]}
    second_look = len(joined_after) > 1 or any(_is_rejudged(old, current) for old in looks)
    count = sum(1 + len(replaced_models(models)) for models in tried["served"].to_list())
    return count + len(unrecorded), second_look or bool(unrecorded)


def count_attempts(ledger: Ledger, history: list[Version]) -> int:
    """Count this period, and the earlier ones that were given up with outcomes in sight.

    A host could start again until a period is lucky. So attempt k counts each trial k³ times, and
    all attempts together have about 1.2 times the chance that the first had.
    """
    given_up = (old for old in history[:-1] if old.is_format_2 and is_cut_short(ledger, old))
    return 1 + sum(any(ledger.bodies("outcome", old.seq, old.before)) for old in given_up)


def _is_rejudged(old: Version, current: Version) -> bool:
    """The same questions are judged again by other rules, chosen with a result in sight."""
    then, now = (
        [*map(each.body["plan"].get, _RULES), *map(each.body.get, ("first", "stop", "score_code"))]
        for each in (old, current)
    )
    return then != now and current.overlaps(old.body)


def _scored_outside_runs(ledger: Ledger, current: Version) -> set[str]:
    """A probe can score on it, and an edit can move it onto what was once validation."""
    probes = ledger.entries("probe", before=current.before)
    return {probe["series"] for _, probe in probes if probe["scored"]} | {
        trial["series"]
        for _, trial in ledger.entries("trial", before=current.before)
        if trial["score"] is not None and current.overlaps(trial)
    }
