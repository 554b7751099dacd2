"""The table in a spreadsheet workbook, as columns of text."""

import logging
from collections.abc import Collection, Sequence

import fastexcel
import polars as pl

from foreseal.errors import InputError
from foreseal.read.headers import SEARCHED_ROWS, Heading, distinct_headers, find_heading, loose
from foreseal.read.times import DAY_AND_MONTH, TELLING_DATES

_log = logging.getLogger("foreseal")
# How the library writes a date cell.
_DATE_CELL = r"^(\d{4})-(\d\d)-(\d\d)( \d\d:\d\d:[\d.]+)$"
_MIDNIGHT = " 00:00:00"
# A time of day is stored as a time on day zero, in either of Excel's calendars.
_DAY_ZERO = r"^(?:1899-12-3[01]|1904-01-01) "


def read_workbook(
    data: bytes, name: str, expect: Collection[str], names: Sequence[str]
) -> tuple[pl.DataFrame, int]:
    """Return the rows of the first sheet with the most expected headers, and the first's number."""
    try:
        workbook = fastexcel.read_excel(data)
        sheets = {title: _cells(workbook, title) for title in workbook.sheet_names}
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name}: the workbook cannot be read ({cause}). Save it again.") from None
    found = {k: heading for k, v in sheets.items() if (heading := _heading(v, expect, names))}
    if not found:
        raise InputError(f"{name}: the workbook is empty. It needs a header and at least one row.")
    title = max(found, key=lambda each: found[each].merit[0])
    heading, sheet = found.pop(title), sheets[title]
    if alike := [k for k, other in found.items() if other.merit[0] == heading.merit[0] > 0]:
        _log.warning(
            "%s: only the sheet %r is read, and not %s. To read them all, save each as a file.",
            *(name, title, ", ".join(map(repr, alike))),
        )
    sheet.columns = distinct_headers(heading.cells)
    wanted = set(map(loose, expect))
    columns = [
        _as_typed(cells, name, heading.start + 1, is_needed=loose(cells.name) in wanted)
        for cells in sheet.slice(heading.start)
    ]
    return pl.DataFrame(columns), heading.start + 1


def _heading(sheet: pl.DataFrame, expect: Collection[str], names: Sequence[str]) -> Heading | None:
    rows = sheet.head(SEARCHED_ROWS).fill_null("").rows()
    heading = find_heading(rows, expect, names)
    if not heading or heading.start < 2 or rows[heading.start - 1] != heading.cells:
        return heading
    # Merged cells leave the upper row of a header as sparse as a title.
    upper, labels = rows[heading.start - 2], list(filter(None, heading.cells))
    hits = len(set(map(loose, upper)).intersection(map(loose, expect)) - {""})
    is_lower_row = not heading.merit[0] or len(set(labels)) < len(labels)
    if is_lower_row and hits > heading.merit[0] and any(upper[1:]):
        return Heading(heading.start - 1, upper, (hits,))
    return heading


def _as_typed(cells: pl.Series, name: str, first_row: int, *, is_needed: bool) -> pl.Series:
    """A workbook stores a time of day with a date, and a date with its midnight."""
    dates = cells.filter(cells.str.contains(_DATE_CELL))
    if dates.is_empty():
        return cells
    if dates.str.contains(_DAY_ZERO).all():
        return cells.str.replace(_DAY_ZERO, "")
    readings = _readings(cells)
    if readings[1:] and is_needed:
        index = (readings[0] != readings[1]).arg_true()[0]
        stored, swapped = (each[index].partition(" ")[0] for each in readings)
        raise InputError(
            f"{name}, row {first_row + index}, column {cells.name!r}: this date may be {stored} or "
            f"{swapped}. Only the dates after the 12th are text, as happens where a spreadsheet "
            "set to another country swaps day and month. If the date cells are right, enter the "
            "text as dates too. If not, use the original file."
        )
    cells = cells if readings[1:] else readings[0]
    are_days = cells.str.contains(rf"^[-\d]{{10}}{_MIDNIGHT}$|^\D*$").all()
    return cells.str.strip_suffix(_MIDNIGHT) if are_days else cells


def _readings(cells: pl.Series) -> list[pl.Series]:
    """The dates as stored, as they were before a spreadsheet swapped them, or both if in doubt.

    One set to the other order makes a wrong date of 11/08/2023, and leaves 13/08/2023 as text.
    """
    first, marks, second, _ = cells.str.extract_groups(DAY_AND_MONTH).struct.unnest()
    days = cells.str.extract(_DATE_CELL, 3).cast(pl.Int8)
    is_day_first, is_month_first = ((each.cast(pl.Int8) > 12).all() for each in (first, second))
    if is_day_first == is_month_first or (days > 12).any():
        return [cells]
    mark = marks.drop_nulls()[0]
    day_month, month_day = (
        cells.str.replace(_DATE_CELL, mark.join([*parts, "${1}${4}"]))
        for parts in (("${3}", "${2}"), ("${2}", "${3}"))
    )
    kept, swapped = (day_month, month_day) if is_day_first else (month_day, day_month)
    is_swapped = _is_swapped(days.is_not_null(), *(_days(x, is_day_first) for x in (kept, swapped)))
    if not is_swapped:
        return [cells] if is_swapped is False else [kept, swapped]
    days_alone = swapped.str.strip_suffix(_MIDNIGHT)
    return [swapped if days_alone.str.contains(r"\d:\d").any() else days_alone]


def _is_swapped(is_cell: pl.Series, kept: pl.Series, swapped: pl.Series) -> bool | None:
    """A swap must show in the date cells and in the text. None where either reading may hold."""
    # Sound date cells may have been continued with text.
    if _is_in_order(kept) or kept.equals(swapped):
        return False
    stored, typed = (kept.filter(each).drop_nulls().unique() for each in (is_cell, ~is_cell))
    if _is_in_order(swapped):
        return min(len(stored), len(typed)) > 1 or None
    # Dates on one day of every month are all on one side of the 12th for a reason of their own.
    stored_days, typed_days = ((each % 100).unique() for each in (stored, typed))
    if 2 * len(typed) < len(stored):
        # A swap leaves most dates as text, unless they all lie early in one month.
        is_monthly = len(stored_days) == 1 and stored_days[0] not in typed // 100 % 100
        return False if is_monthly else None
    counts = len(stored_days), len(typed_days)
    return (min(counts) > 2 and sum(counts) >= TELLING_DATES) or None


def _days(text: pl.Series, is_day_first: bool) -> pl.Series:
    """As numbers such as 230813."""
    parts = text.str.extract_groups(DAY_AND_MONTH).struct.unnest()
    first, second, year = parts.drop("2").cast(pl.Int32)
    day, month = (first, second) if is_day_first else (second, first)
    return year % 100 * 10_000 + month * 100 + day


def _is_in_order(days: pl.Series) -> bool:
    """Each forecaster may list the same days again."""
    days = days.drop_nulls().unique(maintain_order=True)
    return days.is_sorted() or days.is_sorted(descending=True)


def _cells(workbook: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    text, numbers = (
        workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    # As text, the library rounds a number to nine places, which would turn 1e-20 into 0.
    return pl.DataFrame(
        [_unrounded(cells, exact) for cells, exact in zip(text, numbers, strict=True)]
    )


def _unrounded(cells: pl.Series, exact: pl.Series) -> pl.Series:
    rounded = cells.cast(pl.Float64, strict=False)
    return (
        exact.cast(pl.String).zip_with((rounded != exact).fill_null(False), cells).alias(cells.name)
    )
