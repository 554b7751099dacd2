"""Joins what was read from each table into one frame, with one id for each question."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from foreseal.core.groups import Origin
from foreseal.core.times import TIME
from foreseal.core.types.base import ForecastType
from foreseal.core.types.mixed import TYPE, VALUES, Mixed
from foreseal.errors import InputError
from foreseal.read.cells import stacked
from foreseal.read.facts import compound
from foreseal.read.headers import loose
from foreseal.read.ids import identifying_columns, respelled, truer_id
from foreseal.read.layouts import recognised
from foreseal.read.table import Table
from foreseal.read.times import Order


@dataclass(frozen=True)
class Part:
    """Some rows of one table, for one set of forecast columns."""

    frame: pl.DataFrame
    type: ForecastType
    table: Table
    # The header behind each column of `frame`.
    headers: Mapping[str, str]


def joined(parts: Sequence[Part]) -> tuple[pl.DataFrame, ForecastType]:
    """Parts of different types make a mixed record."""
    frames, own = [part.frame for part in parts], parts[0].type
    unstated = {bool(part.type.labels): part for part in parts if not part.table.has("type")}
    if len(unstated) > 1:
        one, other = (
            f"{part.table.name} holds {part.type.name} forecasts" for part in unstated.values()
        )
        raise InputError(f"{one}, but {other}. Evaluate them apart, or give each a `type` column.")
    if any(part.type != own for part in parts):
        members = list(dict.fromkeys(member for part in parts for member in _members(part.type)))
        frames, own = [_as_lists(part, members) for part in parts], Mixed(tuple(members))
    elif len({"p" in frame.columns for frame in frames}) > 1:
        both = {"p_no": 1 - pl.col("p"), "p_yes": pl.col("p")}
        frames = [f.with_columns(**both).drop("p") if "p" in f.columns else f for f in frames]
    return stacked(frames), own


def _members(own: ForecastType) -> Sequence[ForecastType]:
    return own.members if isinstance(own, Mixed) else [own]


def _as_lists(part: Part, members: Sequence[ForecastType]) -> pl.DataFrame:
    places = pl.Series([members.index(each) for each in _members(part.type)], dtype=pl.UInt32)
    if isinstance(part.type, Mixed):
        return part.frame.with_columns(places.gather(part.frame[TYPE]).alias(TYPE))
    values = pl.concat_list(part.type.given(part.frame)[-len(part.type.columns) :]).alias(VALUES)
    rows = part.frame.with_columns(values, pl.lit(places[0], pl.UInt32).alias(TYPE))
    return rows.drop(*part.type.given(part.frame), "value", strict=False)


def renamed_headers(parts: Sequence[Part]) -> dict[str, str]:
    first, *others = parts
    return {
        role: header
        for role, header in first.headers.items()
        if role in first.frame.columns
        and loose(role) != loose(header)
        and header not in first.frame.columns
        and all(part.headers.get(role) == header for part in others)
    }


def origin_of(parts: Sequence[Part]) -> Origin:
    starts = list(accumulate((len(part.table) for part in parts), initial=0))
    one_file = len({part.table.name for part in parts}) == 1 and parts[0].table.files is None

    def locate(index: int) -> tuple[Part, int]:
        position = bisect_right(starts, index) - 1
        return parts[position], index - starts[position]

    def place(index: int, column: str) -> str:
        part, own = locate(index)
        return part.table.place(own, part.headers.get(column, column))

    def row(index: int) -> str:
        part, own = locate(index)
        return f"row {part.table.rows[own]}" if one_file else part.table.place(own)

    return Origin(place, row)


def with_one_id_each(
    frame: pl.DataFrame, tables: Sequence[Table], part: Part, order: Order | None
) -> pl.DataFrame:
    """Each file may write an id in its own way, and so may each team within a hub's table."""
    is_hub = any(layout.drops_zeros for layout in filter(None, map(recognised, tables)))
    if not (is_hub or tables[1:] or tables[0].files is not None):
        return frame
    names = ["question"] if "question" in part.headers else part.table.headers
    return frame.with_columns(respelled(frame[x], order, zeros=is_hub) for x in names if x in frame)


def with_ids(
    frame: pl.DataFrame, part: Part, identified: bool
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Find the id where no column is named for it, and say which columns it is made of."""
    if identified:
        found = (
            [*filter(None, [truer_id(frame)])]
            if loose(part.headers["question"]) == "question"
            else []
        )
        frame = frame.with_columns(text="question") if found and "text" not in frame else frame
    else:
        others = (
            each
            for each in part.table.headers
            if each in frame and each not in part.headers.values()
        )
        found = identifying_columns(
            frame, [each for each in others if not frame[each].dtype.is_nested()]
        )
    if not found:
        return frame, {}
    parts = [
        frame[name].dt.date()
        if frame[name].dtype == TIME and _are_days(frame[name])
        else frame[name]
        for name in found
    ]
    ids = compound(parts) if parts[1:] else parts[0].cast(pl.String)
    return frame.with_columns(question=ids), {
        "question": ",".join(part.headers.get(each, each) for each in found)
    }


def _are_days(times: pl.Series) -> bool:
    return times.dt.date().n_unique() == times.n_unique()
