"""Which columns identify a question, where no one column is named for it or its name misleads."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foreseal.read.headers import loose

# The rows of a question must agree on its outcome more surely than this, to be taken for one.
_BY_CHANCE = 0.05
_MOST_CANDIDATES = 30
ID_NAMES = ("question_id", "qid", "market_id", "event_id", "match_id", "game_id")
_IN_A_TITLE = r"[ ?[:^ascii:]]"
_ASKING = ("forecaster", "asked_at", "made_at")


def identifying_columns(rows: pl.DataFrame, candidates: Sequence[str]) -> list[str]:
    """The fewest columns that tell events apart. Empty where rows do not clearly repeat any.

    Too fine an id would count one event many times. So columns are given up, the least likely
    first, for as long as each event keeps one outcome, and one forecast at a time.
    """
    counts = {name: rows[name].n_unique() for name in candidates[:_MOST_CANDIDATES]}
    kept = [name for name in counts if counts[name] > 1]
    kept.sort(key=lambda name: (not _holds_measurements(rows[name]), -counts[name]))
    fixed = ["resolved_at"] if "resolved_at" in rows and rows["resolved_at"].n_unique() > 1 else []
    keys = rows.select(pl.col(*kept, *fixed, "outcome", *set(_ASKING) & set(rows.columns)).hash())
    has_id = bool(kept or fixed) and _is_id(keys, [*kept, *fixed])
    if not has_id and "asked_at" in rows and rows["forecaster"].n_unique() > 1:
        # A table of one series knows each question by its date alone.
        fixed.append("asked_at")
    if not has_id and not ("asked_at" in fixed and _is_id(keys, [*kept, *fixed])):
        return []
    for name in list(kept):
        rest = [each for each in kept if each != name]
        kept = rest if (rest or fixed) and _is_id(keys, [*rest, *fixed]) else kept
    found = [*sorted(kept, key=candidates.index), *fixed]
    repeats = len(rows) - keys.select(found).hash_rows().n_unique()
    alike = float(np.square(keys["outcome"].unique_counts().to_numpy() / len(rows)).sum())
    is_clear = alike**repeats < _BY_CHANCE or rows["forecaster"].n_unique() > 1
    return found if 3 * repeats >= len(rows) and is_clear else []


def truer_id(rows: pl.DataFrame) -> str | None:
    """A column of ids that tells apart questions with one title, or follows an edited one.

    A plain `id` may number the forecasts instead, so it counts only where titles fail.
    """
    by_loose_name = {loose(name): name for name in rows.columns}
    for kind in (*map(loose, ID_NAMES), "id"):
        if not (name := by_loose_name.get(kind)) or rows[name].has_nulls():
            continue
        titles, ids = rows["question"].unique().cast(pl.String), rows[name].n_unique()
        if not titles.str.contains(_IN_A_TITLE).any():
            return None
        pairs = rows.select("question", name).hash_rows().n_unique()
        if len(titles) < ids == pairs and not (kind == "id" and _is_id(rows, ["question"])):
            return name
        if kind == "questionid" and ids < pairs and _is_id(rows, [name]):
            return name
    return None


def _holds_measurements(column: pl.Series) -> bool:
    return column.drop_nulls().head(100).cast(pl.String).str.contains(r"^-?\d*\.\d").any()


def _is_id(rows: pl.DataFrame, names: Sequence[str]) -> bool:
    events = rows.select(names).hash_rows()
    outcomes = pl.DataFrame([events, rows["outcome"]]).hash_rows()
    askings = rows.select(events, *(name for name in _ASKING if name in rows)).hash_rows()
    return outcomes.n_unique() == events.n_unique() and askings.n_unique() == len(rows)
