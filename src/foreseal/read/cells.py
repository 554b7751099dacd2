"""Cells as people write them: padding, blanks, decimal commas, currency and percent signs."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal

import polars as pl

from foreseal.core.groups import distinct_cells
from foreseal.core.times import TIME, from_micros
from foreseal.read.writing import unguarded

# What people and programs write for "no value" in a column of numbers or times.
BLANKS = [
    *("na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "\\n"),
    *("-", "--", "–", "—", "?", ".", "tbd", "n/d", "#n/d", "#nv"),
]
PADDING = " \0\t\r\n\u00a0\u202f\u200b\ufeff"


def by_distinct(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a conversion of text to a column. A coded column is converted once for each code."""
    if not isinstance(column.dtype, pl.Categorical):
        return convert(column).alias(column.name)
    keys, code_of_key, names = distinct_cells(column)
    converted = convert(names).rechunk()
    # Codes that are shared with other tables can be far more than this one's rows.
    if len(code_of_key) > len(keys):
        return converted.gather(code_of_key.gather(keys)).alias(column.name)
    return converted.gather(code_of_key).gather(keys).alias(column.name)


def shared_cells(column: pl.Series) -> list[Any]:
    """Return a column's values, with one object for each that repeats: a fraction of the memory."""
    cells = (column.to_physical() if column.dtype == TIME else column).to_list()
    distinct = dict(zip(cells, cells, strict=True))
    if column.dtype == TIME:
        distinct = {at: None if at is None else from_micros(at) for at in distinct}
    return list(map(distinct.__getitem__, cells))


def coded(column: pl.Series) -> pl.Series:
    return column.cast(pl.Categorical(pl.Categories.random()))


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose types differ becomes text, which is coded if most of its rows were."""
    columns = defaultdict(list)
    for column in (column for frame in frames for column in frame):
        columns[column.name].append(column)
    dtypes = {name: _common_type(parts) for name, parts in columns.items()}

    def converted(column: pl.Series) -> pl.Series:
        if column.dtype == (dtype := dtypes[column.name]):
            return column
        return by_distinct(column, lambda cells: cells.cast(pl.String).cast(dtype))

    return pl.concat([pl.DataFrame(list(map(converted, each))) for each in frames], how="diagonal")


def _common_type(parts: Sequence[pl.Series]) -> pl.DataType:
    if all(each.dtype == parts[0].dtype for each in parts):
        return parts[0].dtype
    lead = sum(len(each) * (1 if isinstance(each.dtype, pl.Categorical) else -1) for each in parts)
    return pl.Categorical(pl.Categories.random()) if lead > 0 else pl.String()


def tidy(column: pl.Series) -> pl.Series:
    """Any column as text without padding, null where empty. A whole number has no `.0`."""
    text = column.cast(pl.String)
    if column.dtype.is_float():
        text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = text.str.strip_chars(PADDING)
    if text.str.starts_with("'").any():
        text = text.to_frame().select(unguarded(pl.first())).to_series().alias(column.name)
    if text.str.len_bytes().sum() > text.str.len_chars().sum():
        # Two spellings that look alike must not make two forecasters, or two teams.
        text = text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    return keep(text, text != "")


def tidy_names(column: pl.Series, clean: Callable[[pl.Series], pl.Series] = tidy) -> pl.Series:
    """A column of names, kept as codes if it came that way."""
    if not isinstance(column.dtype, pl.Categorical):
        return clean(column)
    *_, distinct = distinct_cells(column)
    if clean(distinct).equals(distinct):
        return column
    return by_distinct(column, lambda cells: coded(clean(cells)))


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical)


def without_blanks(text: pl.Series) -> pl.Series:
    short = text.str.len_bytes() <= max(map(len, BLANKS))
    return keep(text, ~text.str.to_lowercase().is_in(BLANKS)) if short.any() else text


def keep(column: pl.Series, wanted: pl.Series) -> pl.Series:
    """The column, null wherever `wanted` is not true."""
    if not wanted.has_nulls() and wanted.all():
        return column
    return pl.select(pl.when(wanted).then(column)).to_series().alias(column.name)


class CellError(Exception):
    """A cell that cannot be read. The table that holds it adds the file, row and column."""

    def __init__(self, text: str, problem: str) -> None:
        self.text, self.problem = text, problem


Mark = Literal[".", ","]

_ORNAMENTS = r"^'|(?:US|R)\$|[\s'’$€£¥%]"
_EXPONENT = r"(?:[eE][-+]?\d+)?$"
_POINT = r"^[-+]?(?:\d*\.\d+|\d+\.?|[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d*)?)" + _EXPONENT
_COMMA = r"^[-+]?(?:\d*,\d+|\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?)" + _EXPONENT


def decimal_text(column: pl.Series, usual: Mark | None) -> pl.Series:
    """Each cell as a plain decimal with its digits intact, or null if it is no number.

    `1,234` follows the decimal mark of the rest of its column, or else the `usual` one.

    >>> decimal_text(pl.Series(["0,65", "1.234,50", "70 %", "n/a"]), None).to_list()
    ['0.65', '1234.50', '70e-2', None]
    """
    written = tidy(column)
    if usual != "," and written.str.contains(r"^[0-9]+(?:\.[0-9]+)?$").all():
        return written
    written = without_blanks(written).str.normalize("NFKC")
    text = written.str.replace_all(_ORNAMENTS, "").str.replace(r"^[−–]|^\((.*)\)$", "-$1")
    point, comma = text.str.contains(_POINT), text.str.contains(_COMMA)
    mark = _mark((point & ~comma).any(), (comma & ~point).any()) or usual
    if mark is None and (unsure := point & comma & text.str.contains(",", literal=True)).any():
        raise CellError(
            written.filter(unsure)[0],
            "is ambiguous: the comma may mark decimals or thousands. Write it with a decimal "
            "point and no thousands separator.",
        )
    plain = pl.select(
        pl.when(comma & (~point | (mark == ",")))
        .then(text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .when(point)
        .then(text.str.replace_all(",", "", literal=True))
    ).to_series()
    # Shifting the exponent gives exactly the float that 0.7 would, where dividing may not.
    return (plain + "e-2").zip_with(written.str.contains("%").fill_null(False), plain)


def parse_numbers(column: pl.Series, usual: Mark | None) -> pl.Series:
    """Each cell as a finite float, or null."""
    numbers = column.cast(pl.Float64, strict=False)
    if column.dtype == pl.Float32:
        numbers = column.cast(pl.String).cast(pl.Float64)
    if column.dtype == pl.String and (usual == "," or numbers.null_count() > column.null_count()):
        # A column with a few blanks or words is spared the slower reading of all its cells.
        odd = column.filter(numbers.is_null())
        if usual == "," or odd.str.contains(r"\d").any():
            numbers = decimal_text(column, usual).cast(pl.Float64, strict=False)
    return keep(numbers, numbers.is_finite())


def from_percent(numbers: pl.Series) -> pl.Series:
    """polars would multiply by 0.01, which puts 70% just above 0.7 and in another bin."""
    return pl.Series(numbers.name, numbers.to_numpy() / 100, nan_to_null=True)


def usual_mark(cells: Sequence[str]) -> Mark | None:
    """The decimal mark that a sample of a file's cells shows, if it shows just one."""

    def shows(mark: Mark, own: str, other: str) -> bool:
        # Two marks of the other kind can only group digits, as in 1.234.567.
        grouper = "," if mark == "." else "."
        telling = (cell for cell in cells if mark in cell or cell.count(grouper) > 1)
        bare = (re.sub(_ORNAMENTS, "", cell) for cell in telling)
        return any(re.match(own, cell) and not re.match(other, cell) for cell in bare)

    return _mark(shows(".", _POINT, _COMMA), shows(",", _COMMA, _POINT))


def _mark(points: bool, commas: bool) -> Mark | None:
    return None if points == commas else "." if points else ","
