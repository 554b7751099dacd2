"""A Record's times: their defaults, and which forecasts came too late."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.record.events import UNSET, Groups, Origin, first
from foreseal.record.shape import TIME

TIME_COLUMNS = ("asked_at", "opens_at", "resolved_at", "made_at", "due_at")
Micros = NDArray[np.int64]


def settle_times(
    frame: pl.DataFrame, events: Groups, is_open: NDArray[np.bool_], origin: Origin
) -> tuple[dict[str, pl.Series], NDArray[np.bool_], bool]:
    """Return the five time columns, which rows are late, and whether the record has times."""
    unstated = pl.repeat(None, frame.height, dtype=TIME, eager=True)
    stated = {name: frame.get_column(name, default=unstated).cast(TIME) for name in TIME_COLUMNS}
    asked, resolved = _micros(stated["asked_at"]), _micros(stated["resolved_at"])
    timed = bool((asked != UNSET).any() or (resolved != UNSET).any())
    if timed:
        asked, resolved, known = _filled(asked, resolved, events, is_open, origin)
    else:
        asked = resolved = events.codes.astype(np.int64)
        known = np.broadcast_to(UNSET, len(asked))
    # An open question has no outcome to know, whatever date it was scheduled for.
    made = _micros(stated["made_at"])
    late = _after(made, _micros(stated["due_at"]))
    late |= ~is_open & (_after(asked, known) | _after(made, known))
    times = stated | {"asked_at": _times(asked), "resolved_at": _times(resolved)}
    times["opens_at"] = _or(stated["opens_at"], times["asked_at"]) if timed else times["asked_at"]
    return times, late, timed


def _filled(
    asked: Micros, resolved: Micros, events: Groups, is_open: NDArray[np.bool_], origin: Origin
) -> tuple[Micros, Micros, Micros]:
    """When each row was asked, when its question resolved, and when the row says it did."""
    latest = events.greatest(resolved)
    if (unstated := latest == UNSET).any():
        # Not the row's own time, or a base rate would learn the outcome before a later revision.
        latest = np.where(unstated, events.greatest(asked), latest)
    if (undated := latest == UNSET).any():
        if (index := first(undated[events.codes] & ~is_open)) is not None:
            problem = "has no time, though other rows do. Give it an asked_at or a resolved_at."
            raise origin.error(index, "asked_at", f"question {events.name(index)!r} {problem}")
        latest = np.where(undated, max(asked.max(), latest.max()), latest)
    # Where every row states it already, the record is spared a second copy.
    latest = resolved if (latest[events.codes] == resolved).all() else latest[events.codes]
    known = _unless_unset(resolved, latest)
    return _unless_unset(asked, known), latest, known


def _unless_unset(values: Micros, default: Micros) -> Micros:
    unset = values == UNSET
    return np.where(unset, default, values) if unset.any() else values


def _after(moment: Micros, deadline: Micros) -> NDArray[np.bool_]:
    return np.asarray((moment > deadline) & (deadline != UNSET))


def _or(column: pl.Series, default: pl.Series) -> pl.Series:
    return default if column.null_count() == len(column) else column.fill_null(default)


def _micros(column: pl.Series) -> Micros:
    if column.null_count() == len(column):
        return np.broadcast_to(UNSET, len(column))
    micros = column.to_physical()
    return (micros.fill_null(UNSET) if micros.has_nulls() else micros).to_numpy()


def _times(micros: Micros) -> pl.Series:
    return pl.Series(micros).cast(TIME)
