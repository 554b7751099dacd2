"""Numbers as people write them: decimal commas, grouped digits, currency and percent signs."""

import re
from collections.abc import Sequence
from typing import Literal

import polars as pl

from foreseal.read.cells import CellError, keep, tidy, without_blanks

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
