"""Text cells: tidying them, and working on each distinct one only once."""

from collections.abc import Callable

import polars as pl

from foreseal.read.writing import unguarded
from foreseal.record.events import Groups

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
    groups = Groups.of(column)
    return convert(groups.names).rechunk().gather(groups.codes).alias(column.name)


def coded(column: pl.Series) -> pl.Series:
    return column.cast(pl.Categorical(pl.Categories.random()))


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
