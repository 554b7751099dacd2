"""Which columns identify a question, and which of its ids are one that was written otherwise."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from foreseal.read.cells import CellError, by_distinct, is_text
from foreseal.read.headers import loose
from foreseal.read.times import Order, parse_times

# The rows of a question must agree on its outcome more surely than this, to be taken for one.
_BY_CHANCE = 0.05
_MOST_CANDIDATES = 30
ID_NAMES = ("question_id", "qid", "market_id", "event_id", "match_id", "game_id")
_IN_A_TITLE = r"[ ?[:^ascii:]]"
_ASKING = ("forecaster", "asked_at", "made_at")
_DATE = (
    r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
    r"(?:[ T]\d\d?:\d\d[-+\d:.]* ?(?:Z|UTC|[AP]M)?)?"
)
# A spreadsheet drops the zero of location 01.
ZEROS = r"^0+(\d)"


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


def respelled(ids: pl.Series, order: Order | None, *, zeros: bool = False) -> pl.Series:
    """Ids that differ only in how they write a date, or in leading `zeros`, take the first's form.

    >>> respelled(pl.Series(["a|2024-01-13", "a|1/13/2024 00:00"]), None).to_list()
    ['a|2024-01-13', 'a|2024-01-13']
    """
    if not is_text(ids) or not (zeros or _dates_differ(ids)):
        return ids
    distinct = ids.unique(maintain_order=True).drop_nulls().cast(pl.String)
    parts = distinct.str.split("|")
    written = parts.explode().unique(maintain_order=True)
    meant = written.str.replace(ZEROS, "$1") if zeros else written
    # Dates whose day and month are unclear stay as they are written.
    with suppress(CellError):
        dates = written.str.extract(f"^{_DATE}$", 0)
        meant = parse_times(dates, order, strict=False).cast(pl.String).fill_null(meant)
    if meant.n_unique() == len(written):
        return ids
    keys = parts.list.eval(pl.element().replace(written, meant)).list.join("|")
    firsts = pl.DataFrame({"id": distinct, "key": keys}).select(pl.first("id").over("key"))
    return ids.cast(pl.String).replace(distinct, firsts.to_series())


def matched(ours: pl.Series, theirs: pl.Series, order: Order | None) -> tuple[pl.Series, pl.Series]:
    """The ids of two tables as text, with one spelling for each question."""
    both = respelled(pl.concat([ours.cast(pl.String), theirs.cast(pl.String)]), order)
    return both[: len(ours)], both[len(ours) :]


def _dates_differ(ids: pl.Series) -> bool:
    """Whether the first id has a date that others write otherwise. Cheaper than reading them."""
    parts = str(ids.first(ignore_nulls=True)).split("|")
    shapes = [re.sub(r"\d", "[0-9]", re.escape(x)) if re.fullmatch(_DATE, x) else "" for x in parts]
    pattern = r"\|".join(shape or "[^|]*" for shape in shapes)
    return any(shapes) and not by_distinct(ids, lambda x: x.str.contains(f"^{pattern}$")).all()


def _holds_measurements(column: pl.Series) -> bool:
    return column.drop_nulls().head(100).cast(pl.String).str.contains(r"^-?\d*\.\d").any()


def _is_id(rows: pl.DataFrame, names: Sequence[str]) -> bool:
    events = rows.select(names).hash_rows()
    outcomes = pl.DataFrame([events, rows["outcome"]]).hash_rows()
    askings = rows.select(events, *(name for name in _ASKING if name in rows)).hash_rows()
    return outcomes.n_unique() == events.n_unique() and askings.n_unique() == len(rows)
