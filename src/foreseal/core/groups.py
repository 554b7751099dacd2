"""Rows grouped by question, and how a check names the row that fails it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.core.scores import Floats
from foreseal.errors import InputError

# Stands for null in integer arrays. It is below every value, so a maximum passes over it.
UNSET = np.iinfo(np.int64).min
# So many rows at a time stay in the processor's cache.
_BLOCK = 1 << 16


class Origin(NamedTuple):
    """Where the rows came from, in words for a message."""

    place: Callable[[int, str], str] = lambda index, column: f"row {index + 1}, column {column!r}"
    row: Callable[[int], str] = lambda index: f"row {index + 1}"

    def error(self, index: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.place(index, column)}: {problem}")


class Groups(NamedTuple):
    """A dense code for each row, and the names that they stand for, by first appearance."""

    codes: NDArray[np.uint32]
    names: pl.Series

    @classmethod
    def of(cls, column: pl.Series) -> "Groups":
        """Null is a name like any other."""
        keys, code_of_key, names = distinct_cells(column)
        return cls(code_of_key.gather(keys).to_numpy(), names)

    @classmethod
    def of_rows(
        cls, frame: pl.DataFrame, clean: Callable[[pl.Series], pl.Series] = lambda cells: cells
    ) -> NDArray[np.uint32]:
        """A code for each distinct row, once `clean`. Runs of equal rows are cheap."""
        changes = frame.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
        changes.scatter(range(min(len(frame), 1)), True)
        runs = changes.arg_true()
        firsts = pl.DataFrame([clean(each) for each in frame[runs]]).with_row_index("\0")
        earliest = firsts.select(pl.col("\0").first().over(frame.columns).rank("dense") - 1)
        return earliest.to_series().to_numpy().repeat(np.diff(runs, append=len(frame)))

    def greatest(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each group, its rows' greatest value."""
        best = np.full(len(self.names), UNSET)
        np.maximum.at(best, self.codes, values)
        return best

    def name(self, index: int) -> str:
        return str(self.names[int(self.codes[index])])


def distinct_cells(column: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Each row's key, each key's place among the distinct cells, and those cells as text."""
    keys, size = _keys(column), len(column)
    first_seen = np.full(int(keys.max() or 0) + 1, size, dtype=np.uint32)  # type: ignore[arg-type]
    for start in range(0, size, _BLOCK):
        block = keys.slice(start, _BLOCK).to_numpy()
        np.minimum.at(first_seen, block, np.arange(start, start + len(block), dtype=np.uint32))
        if len(first_seen) <= _BLOCK and first_seen.max() < size:
            break
    is_seen = first_seen < size
    firsts = np.sort(first_seen[is_seen])
    first_seen[~is_seen] = 0
    places = pl.Series(firsts).set_sorted()
    first_seen[keys.gather(places).to_numpy()] = np.arange(len(firsts))
    return keys, pl.Series(first_seen), column.gather(places).cast(pl.String)


def _keys(column: pl.Series) -> pl.Series:
    """A small number for each row, the same for equal cells."""
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        codes = column.to_physical().cast(pl.UInt32)
        return codes if not codes.has_nulls() else (codes + 1).fill_null(0)
    if column.dtype == pl.UInt32 and not column.has_nulls() and (column <= len(column)).all():
        return column
    rows = column.alias("cell").to_frame().with_row_index()
    return rows.select(pl.col("index").first().over("cell")).to_series()


def ranks_within(groups: NDArray[np.integer], values: Floats) -> Floats:
    """Each value's rank in its group, from 1. Ties share their mean rank, and NaN has none.

    >>> ranks_within(np.array([0, 1, 0, 0, 0]), np.array([7, 9, np.nan, 3, 7])).tolist()
    [2.5, 1.0, nan, 1.0, 2.5]
    """
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts, ranks = sizes.cumsum() - sizes, np.empty(len(values))
    # Groups of one size are the rows of a table, which sort many times faster than one column.
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = starts[sizes == size, None]
        for block in np.array_split(alike, min(len(alike) * size // _BLOCK + 1, len(alike))):
            places = order[block + np.arange(size)]
            ranks[places] = _ranks_in_rows(values[places])
    ranks[np.isnan(values)] = np.nan
    return ranks


def _ranks_in_rows(table: Floats) -> Floats:
    size, ranks = table.shape[1], np.empty(table.size)
    firsts = np.arange(0, table.size, size)[:, None]
    order = (table.argsort() + firsts).ravel()
    ordered = table.take(order)
    is_new = ordered != np.roll(ordered, 1)
    is_new[::size] = True
    runs = np.flatnonzero(is_new)
    ties = np.diff(runs, append=table.size)
    ranks[order] = (runs + (ties + 1) / 2).repeat(ties)
    return ranks.reshape(table.shape) - firsts


def first(mask: NDArray[np.bool_] | pl.Series) -> int | None:
    """The index of the first true value."""
    if not mask.any():
        return None
    return int(mask.arg_true()[0] if isinstance(mask, pl.Series) else mask.argmax())
