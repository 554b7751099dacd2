"""A Record from files or data frames of forecasts made anywhere."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from os import PathLike
from pathlib import Path
from zoneinfo import available_timezones

import polars as pl

from foreseal.errors import InputError
from foreseal.progress import progress
from foreseal.read.facts import Conventions
from foreseal.read.headers import loose
from foreseal.read.parts import Part, Reading
from foreseal.read.roles import EXPECTED, Columns, checked_columns
from foreseal.read.spellings import with_one_spelling
from foreseal.read.table import Source, read_table
from foreseal.read.times import Order
from foreseal.record import Record, make_record
from foreseal.record.events import Origin

_EXTENSIONS = re.compile(r"(?i)(\.(csv|tsv|txt|xlsx?|parquet|jsonl?|ndjson|gz|zip))+$")


def read_record(
    source: Source | Sequence[Source],
    *,
    columns: Columns | None = None,
    outcomes: Source | None = None,
    percent: bool | None = None,
    date_order: Order | None = None,
    timezone: str = "UTC",
) -> Record:
    """Read one table of forecasts, or several, in long or wide form.

    `columns` gives the header or headers for a role, as `--column` does. `outcomes` is a table of
    outcomes by question. `percent` and `date_order` settle what a file leaves ambiguous, and
    `timezone` is that of times with no offset.
    """
    stated = checked_columns(columns or {})
    given = _checked(Conventions(percent, date_order, timezone))
    expect = EXPECTED.union(*stated.values())
    sources = as_sources(source)
    with progress("Reading forecasts", len(sources) + 1) as step:
        key = None if outcomes is None else read_table(outcomes, expect)
        reading, parts = Reading(stated, given, key, Counter()), list[Part]()
        for each, name in zip(sources, _names(sources), strict=True):
            parts += reading.parts(read_table(each, expect), name)
            step.done += 1
        layout = parts[0].layout
        record = make_record(
            with_one_spelling(_stacked(parts)),
            form=layout.form,
            labels=layout.labels,
            levels=layout.levels,
            left_out=+reading.left_out,
            origin=_origin(parts),
        )
    return replace(record, headers=_renamed(parts))


def as_sources(source: Source | Sequence[Source]) -> list[Source]:
    """A list of dicts is one table; any other list is several."""
    if not isinstance(source, list | tuple):
        return [source]
    if not source:
        raise InputError("there is nothing to evaluate. Give a file of forecasts.")
    return [list(source)] if isinstance(source[0], dict) else list(source)


def file_title(path: str | PathLike[str]) -> str:
    return _EXTENSIONS.sub("", Path(path).name)


def _checked(given: Conventions) -> Conventions:
    if given.date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"{given.date_order!r} is not a date order. Use dmy, mdy or ymd.")
    if given.timezone != "UTC" and given.timezone not in available_timezones():
        raise InputError(f"{given.timezone!r} is not a time zone. Name one like Europe/London.")
    return given


def _names(sources: Sequence[Source]) -> Sequence[str | None]:
    """Each of several files is named for itself, or by its whole path if that is not enough."""
    if len(sources) == 1:
        return [None]
    paths = [
        str(each) if isinstance(each, str | PathLike) else f"table {number}"
        for number, each in enumerate(sources, start=1)
    ]
    titles = [file_title(path) for path in paths]
    return titles if len(set(titles)) == len(titles) else paths


def _stacked(parts: Sequence[Part]) -> pl.DataFrame:
    first = parts[0]
    for part in parts:
        if _form(part) != _form(first):
            raise InputError(
                f"{part.file} holds {_form(part)}, but {first.file} holds {_form(first)}. "
                "Evaluate them apart, or name the columns with --column."
            )
    frames = [part.frame for part in parts]
    if len({"p" in frame.columns for frame in frames}) > 1:
        both = {"p_no": 1 - pl.col("p"), "p_yes": pl.col("p")}
        frames = [f.with_columns(**both).drop("p") if "p" in f.columns else f for f in frames]
    typed = Counter(name for name, _ in {item for f in frames for item in f.schema.items()})
    clashing = [name for name, dtypes in typed.items() if dtypes > 1]
    as_text = pl.selectors.by_name(clashing, require_all=False)
    return pl.concat([frame.cast({as_text: pl.String}) for frame in frames], how="diagonal")


def _form(part: Part) -> str:
    layout = part.layout
    return f"{layout.form} forecasts {list(layout.labels or layout.levels) or ''}".strip()


def _renamed(parts: Sequence[Part]) -> dict[str, str]:
    first, *others = parts
    return {
        role: header
        for role, header in first.headers.items()
        if role in first.frame.columns
        and loose(role) != loose(header)
        and header not in first.frame.columns
        and all(part.headers.get(role) == header for part in others)
    }


def _origin(parts: Sequence[Part]) -> Origin:
    starts = list(accumulate((len(part.rows) for part in parts), initial=0))
    one_file = len({part.file for part in parts}) == 1

    def locate(index: int) -> tuple[Part, int]:
        position = bisect_right(starts, index) - 1
        return parts[position], parts[position].rows[index - starts[position]]

    def place(index: int, column: str) -> str:
        part, number = locate(index)
        return f"{part.file}, row {number}, column {part.headers.get(column, column)!r}"

    def row(index: int) -> str:
        part, number = locate(index)
        return f"row {number}" if one_file else f"{part.file}, row {number}"

    return Origin(place, row)
