"""Finds the rows of a sheet that are no data: blanks, repeated headers, units, totals and notes."""

import re
from collections.abc import Collection
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from foreseal.read.cells import (
    PADDING,
    CellError,
    by_distinct,
    parse_numbers,
)
from foreseal.read.headers import loose

_UNIT = re.compile(r"(?i)[-–—=:%$€£]+|\(.*\)|\[.*\]|usd|eur|utc|percent|yyyy\W?mm\W?dd")
TOTAL = re.compile(
    r"(?i)(grand |sub)?totals?:?|(sum|suma|soma|average|mean|promedio|média):?|"
    r"((total|average|avg\.?|mean|overall) )?(brier( score)?|log (score|loss)|mae|rmse|crps):?|"
    r"(total|average|avg\.?|mean|overall) (score|error|loss):?"
)
_NOTE = re.compile(r"(?i)#( |$)|```|\(\d+ rows?\)|(source|notes?|fuente|fonte|notas?) ?:")
_SENTENCE = re.compile(r"\D\S* .*[^?]")
_MOST_FOOTER_ROWS, _MOST_LIKE_FOOTERS = 20, 2


def filler_rows(frame: pl.DataFrame) -> pl.Series:
    """The indices of the rows that are empty or repeat the header."""
    doubtful = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    # Each column clears most of the rows left in doubt. The first, an id, is the dearest to check.
    for column in reversed(frame.get_columns()):
        if doubtful.is_empty():
            break
        cells = column if len(doubtful) == len(column) else column.gather(doubtful)
        doubtful = doubtful.filter(by_distinct(cells, _is_filler).fill_null(True))
    return doubtful


def margin_sizes(frame: pl.DataFrame, expect: Collection[str]) -> tuple[int, int]:
    """How many rows of units lie under the header, and how many totals and notes at the end."""
    if frame.width < 2 or frame.height < 2:
        return 0, 0
    top = _filled(frame.row(0))
    units = bool(_UNIT.fullmatch(top[0])) and not re.search(r"\d", "".join(top))
    usual = len(_filled(frame.row(int(units))))
    last = (frame.height - n for n in range(1, min(frame.height, _MOST_FOOTER_ROWS)))
    footers = takewhile(lambda at: _is_footer(frame, at, usual) or _sums_up(frame, at), last)
    below = len(list(footers))
    return int(units), below + _filled_down(frame.head(frame.height - below), expect)


def _filled_down(frame: pl.DataFrame, expect: Collection[str]) -> int:
    """How many last rows hold only what a formula makes of empty cells."""
    # A formula's own column is often headed so.
    wanted = set(map(loose, expect)) - {"score"}
    known = [header for header in frame.columns if loose(header) in wanted]
    last = frame.tail(1)
    if len(known) < 2 or _filled((last.item(0, 0), *last[known].row(0))):
        return 0
    differs = frame.select(pl.any_horizontal(pl.all().ne_missing(pl.all().last()))).to_series()
    alike = differs.reverse().arg_max() or 0
    return alike if alike > 1 else 0


def _is_filler(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return cells.str.strip_chars(PADDING).is_in(["", cells.name])


def _filled(row: tuple[Any, ...]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip(PADDING))]


def _is_footer(frame: pl.DataFrame, index: int, usual: int) -> bool:
    cells = _filled(row := frame.row(index))
    if len(cells) >= usual:
        return False
    if TOTAL.fullmatch(cells[0]):
        # A forecaster may be called Mae, or mean.
        labels = next(each for each in frame if _filled((each[index],))).cast(pl.String)
        is_name = (labels == labels[index]).sum() > _MOST_LIKE_FOOTERS
        return not (is_name or any(map(str.isalpha, "".join(cells[1:]))))
    alone = len(cells) == 1 and usual > 2 and bool(_filled(row[:1]))
    return bool(_NOTE.match(cells[0]) or (alone and _SENTENCE.fullmatch(cells[0])))


def _sums_up(frame: pl.DataFrame, index: int) -> bool:
    """A full row may be a forecaster called "mean", so its figures must be those of the rest."""
    label, *cells = frame.row(index)
    if not TOTAL.fullmatch(str(label).strip(PADDING)):
        return False
    labels, *columns = frame.head(index + 1).cast(pl.String).get_columns()
    is_data = ~labels.str.strip_chars(PADDING).str.contains(f"^(?:{TOTAL.pattern})$")
    if (labels == label).sum() > 1 or not all(cells):
        return False
    try:
        numbers = [parse_numbers(column, None) for column in columns]
    except CellError:
        return False
    return all(_is_summary(each[-1], each.filter(is_data)) for each in numbers)


def _is_summary(figure: float | None, above: pl.Series) -> bool:
    if figure is None:
        return False
    summaries = np.array([above.sum(), above.mean(), above.count(), len(above)], dtype=float)
    return bool(np.isclose(figure, summaries, rtol=0.005, atol=0.005).any())
