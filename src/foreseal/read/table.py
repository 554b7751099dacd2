"""The one reader of tables: any ordinary file or data frame, with errors that name the cell."""

import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike, fspath
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.core.groups import Groups
from foreseal.errors import InputError
from foreseal.read import files
from foreseal.read.cells import (
    CellError,
    Mark,
    by_distinct,
    coded,
    decimal_text,
    is_text,
    parse_numbers,
    stacked,
    tidy,
    tidy_names,
    usual_mark,
    without_blanks,
)
from foreseal.read.delimited import read_delimited
from foreseal.read.documents import from_frame, read_json, read_parquet
from foreseal.read.headers import loose, split_zone, unnamed
from foreseal.read.margins import filler_rows, margin_sizes
from foreseal.read.times import Order, is_day_only, parse_times

# A path, "-" for standard input, or a pandas, polars or Arrow frame.
Source: TypeAlias = Any

FRAME = "the data frame"
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SHOWN_HEADERS = 40


@dataclass(frozen=True)
class Table:
    """The rows of a file, without its title and empty rows.

    `frame` holds the cells as found, under the headers as written: ask for a column by type
    instead. Every `header` argument is one that `find` or `need` returned.
    """

    name: str
    frame: pl.DataFrame
    # The number that a spreadsheet shows beside each row; in JSON or a frame, its place from 1.
    rows: pl.Series
    # In JSON, the other fields of the object that holds the rows, and their own key as "rows".
    about: Mapping[str, Any] = field(default_factory=dict)
    # How many rows of units, totals or notes were set aside.
    notes: int = 0
    # Other rows that were set aside, by reason.
    left_out: Mapping[str, int] = field(default_factory=dict)
    # Each row's file, where they come from several.
    files: pl.Series | None = None

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        if len(tables) == 1:
            return tables[0]
        return replace(
            tables[0],
            frame=stacked([each.frame for each in tables]),
            rows=pl.concat(each.rows for each in tables),
            files=stacked([each.file_of_row.to_frame("file") for each in tables]).to_series(),
            notes=sum(each.notes for each in tables),
        )

    def __len__(self) -> int:
        return self.frame.height

    @property
    def headers(self) -> list[str]:
        return self.frame.columns

    @property
    def file_of_row(self) -> pl.Series:
        own = coded(pl.Series([self.name])).new_from_index(0, len(self))
        return own if self.files is None else self.files

    def has(self, *names: str) -> bool:
        return all(loose(name) in self._by_loose_name for name in names)

    def find(self, *names: str) -> str | None:
        """The header for the first of these names that the table has, however it is written."""
        for name in names:
            matches = self._by_loose_name.get(loose(name), [])
            if name in matches and f"{name}′" not in matches:
                return name
            if any(not self.text(matches[0]).equals(self.text(other)) for other in matches[1:]):
                both = " and ".join(repr(match.rstrip("′")) for match in matches)
                raise InputError(f"{self.name}: the columns {both} differ. Rename all but one.")
            if matches:
                return matches[0]
        return None

    def zoned(self, *names: str) -> list[str]:
        """These names of a time, and then the headers that only add a zone to one of them."""
        named = [(loose(bare), h) for h in self.headers if (bare := split_zone(h)[0]) != h]
        return [*names, *(h for name in names for bare, h in named if bare == loose(name))]

    def need(self, *names: str, fix: str = "Rename a column, or add it.") -> str:
        """As `find`, but a table without the column is refused."""
        if header := self.find(*names):
            return header
        raise self.lacks(f"{names[0]!r} column", fix)

    def text(self, header: str) -> pl.Series:
        """String, without padding; null where empty."""
        return by_distinct(self.frame[header], tidy)

    def numbers(self, header: str, *, strict: bool = True) -> pl.Series:
        """Float64, with 70% as 0.7; null where blank. Other text is refused, if `strict`."""
        numbers = self._convert(header, lambda cells: parse_numbers(cells, self._mark))
        if strict and numbers.null_count() > self.frame[header].null_count():
            self._refuse_unread(header, numbers)
        return numbers

    def decimals(self, header: str) -> pl.Series:
        """As `numbers`, but as plain decimal text with every digit, for exact arithmetic."""
        decimals = self._convert(header, lambda cells: decimal_text(cells, self._mark))
        self._refuse_unread(header, decimals)
        return decimals

    def times(
        self,
        header: str,
        *,
        order: Order | None = None,
        usual: Order | None = None,
        zone: str = "UTC",
        option: str = "",
        strict: bool = True,
        ends: bool = False,
    ) -> pl.Series:
        """UTC times from dates, date-times or Unix times; null where blank.

        `order` says how 03/04/2024 is written; `usual` does too, unless the column shows
        otherwise. With neither, an ambiguous column is refused, naming the caller's `option`.
        Times with no offset are in the zone that the header names, or else in `zone`.
        A cell that is no time is refused, if `strict`.
        """
        option = option and f", or say which with {option}"
        read = partial(parse_times, order=order, usual=usual, zone=zone, strict=strict, ends=ends)
        times, named = self._convert(header, read, option), split_zone(header)[1]
        if named in (None, zone):
            return times
        # A bare date stays at the caller's midnight, by which it is known for a whole day.
        is_day = by_distinct(self.frame[header], is_day_only).fill_null(True)
        return times.zip_with(is_day, self._convert(header, partial(read, zone=named), option))

    def filled(self, header: str, cells: pl.Series | None = None) -> pl.Series:
        """A column that may have no empty cell: as `text`, or as it was read into `cells`."""
        cells = self.text(header) if cells is None else cells
        self.refuse(cells.is_null(), header, "cannot be left so. Fill it in.")
        return cells

    def texts(self, *names: str) -> list[Any]:
        """The text of a column that the table need not have, with None for each empty cell."""
        header = self.find(*names)
        return self.text(header).to_list() if header else [None] * len(self)

    def filter(self, wanted: pl.Series) -> "Table":
        return self.take(wanted.arg_true())

    def take(self, places: pl.Series) -> "Table":
        files = None if self.files is None else self.files.gather(places)
        return replace(self, frame=self.frame[places], rows=self.rows.gather(places), files=files)

    def without(self, unwanted: pl.Series, reason: str) -> "Table":
        """Set rows aside, and count them."""
        if not (count := int(unwanted.sum())):
            return self
        left_out = {**self.left_out, reason: self.left_out.get(reason, 0) + count}
        return replace(self.filter(~unwanted.fill_null(False)), left_out=left_out)

    def with_columns(self, **columns: pl.Series) -> "Table":
        """A column of one cell fills every row. One replaces any whose name is written alike."""
        alike = {loose(name) for name in columns}
        kept = self.frame.drop(h for h in self.headers if loose(h) in alike and h not in columns)
        whole = {
            k: v.new_from_index(0, len(self)) if len(v) == 1 else v for k, v in columns.items()
        }
        return replace(self, frame=kept.with_columns(**whole))

    def without_columns(self, *headers: str) -> "Table":
        return replace(self, frame=self.frame.drop(headers, strict=False))

    def joined(self, other: "Table", name: str) -> "Table":
        """Add the columns that it lacks, from the other's row with the same id."""
        ours, theirs = (each.text(each.need(name)).to_frame("id") for each in (self, other))
        places = ours.join(
            theirs.with_row_index().unique("id"), "id", "left", maintain_order="left"
        )
        added = other.frame.select(each for each in other.headers if not self.has(each))
        return self.with_columns(**added.select(pl.all().gather(places["index"])).to_dict())

    def groups(self, headers: Sequence[str]) -> NDArray[np.uint32]:
        """A code for the rows of a file that agree in these columns, by first appearance."""
        columns = [self.frame[header] for header in dict.fromkeys(headers)]
        columns += [] if self.files is None else [self.files.to_physical().alias("\0file")]
        if not columns:
            return np.zeros(len(self), np.uint32)
        cells = pl.DataFrame(columns)
        return Groups.of_rows(cells, lambda each: tidy_names(each) if is_text(each) else each)

    def by_file(self) -> list["Table"]:
        places = self.file_of_row.to_frame("file").with_row_index()
        return [
            replace(self.take(own["index"]), name=own["file"][0], files=None)
            for own in places.partition_by("file")
        ]

    def place(self, index: int, header: str | None = None) -> str:
        file = self.name if self.files is None else self.files[index]
        return f"{file}, row {self.rows[index]}" + (f", column {header!r}" if header else "")

    def error(self, index: int, header: str | None, problem: str) -> InputError:
        """An error at the row with this index in `frame`."""
        return InputError(f"{self.place(index, header)}: {problem}")

    def refuse(self, bad: pl.Series, header: str, problem: str) -> None:
        """Stop at the first bad row, if any. `problem` follows the cell's text: "is not …"."""
        if bad.any():
            index = int(bad.arg_true()[0])
            cell = tidy(self.frame[header].slice(index, 1))[0]
            shown = "the empty cell" if cell is None else repr(cell[:80])
            raise self.error(index, header, f"{shown} {problem}")

    def lacks(self, what: str, fix: str) -> InputError:
        found = ", ".join(repr(header[:60]) for header in self.headers[:_SHOWN_HEADERS])
        more = " and more" if len(self.headers) > _SHOWN_HEADERS else ""
        return InputError(f"{self.name}: no {what}. The headers found are {found}{more}. {fix}")

    def _convert(
        self, header: str, convert: Callable[[pl.Series], pl.Series], option: str = ""
    ) -> pl.Series:
        try:
            return by_distinct(self.frame[header], convert)
        except CellError as error:
            index = self.text(header).index_of(error.text) or 0
            problem = error.problem.replace("{option}", option)
            raise self.error(index, header, f"{error.text[:80]!r} {problem}") from None

    def _refuse_unread(self, header: str, read: pl.Series) -> None:
        if read.has_nulls():
            unread = read.is_null() & without_blanks(self.text(header)).is_not_null()
            self.refuse(unread, header, "is not a number. Correct it, or leave it empty.")

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for header in self.headers:
            groups.setdefault(loose(header), []).append(header)
        return groups

    @cached_property
    def _mark(self) -> Mark | None:
        top = self.frame.head(200).select(pl.col(pl.String, pl.Categorical).cast(pl.String))
        return usual_mark([cell for column in top for cell in column.to_list() if cell])


def read_table(source: Source, expect: Collection[str] = (), *, names: Sequence[str] = ()) -> Table:
    """Read CSV, TSV, a workbook, Parquet, JSON or JSON Lines, packed or not, or a data frame.

    The format comes from the contents. The header is the row with most of the names in `expect`.
    If there is none and the rows start with numbers, the columns take `names`, in order.
    """
    if not isinstance(source, str | PathLike):
        return _trimmed(FRAME, from_frame(source), 1)
    path = fspath(source)
    return parse_table(files.read_bytes(path), files.name_of(path), expect, names)


def parse_table(
    data: bytes, name: str, expect: Collection[str], names: Sequence[str] = ()
) -> Table:
    frame, first_row, about = _parsed(data, name, expect, names)
    table = _trimmed(name, frame, first_row)
    return _without_margins(table, expect) if about is None else replace(table, about=about)


def _parsed(
    data: bytes, name: str, expect: Collection[str], names: Sequence[str]
) -> tuple[pl.DataFrame, int, Mapping[str, Any] | None]:
    """The rows, the first one's number, and `about`: None for a sheet, which may have margins."""
    if data.startswith(b"PAR1"):
        return read_parquet(io.BytesIO(data), name), 1, {}
    if data.startswith(_WORKBOOK):
        from foreseal.read.workbooks import read_workbook

        return *read_workbook(data, name, expect, names), None
    data = files.plain_lines(files.as_utf8(data, name))
    if _JSON.match(data):
        frame, about = read_json(data, name, expect, names)
        return frame, 1, about
    return *read_delimited(data, name, expect, names), None


def _trimmed(name: str, frame: pl.DataFrame, first_row: int) -> Table:
    """Drop the rows that hold nothing, and the columns that have neither a name nor a value."""
    frame = frame.drop(
        column.name
        for position, column in enumerate(frame, start=1)
        if column.name == unnamed(position) and tidy(column).null_count() == len(column)
    )
    numbers = pl.int_range(first_row, first_row + frame.height, dtype=pl.UInt32, eager=True)
    table, filler = Table(name, frame, numbers), filler_rows(frame) + first_row
    return table if filler.is_empty() else table.filter(~numbers.is_in(filler.implode()))


def _without_margins(table: Table, expect: Collection[str]) -> Table:
    above, below = margin_sizes(table.frame, expect)
    kept = slice(above, len(table) - below)
    return replace(table, frame=table.frame[kept], rows=table.rows[kept], notes=above + below)
