"""A Record's outcomes: one for each question, whichever of its rows states it."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.record.events import UNSET, Groups, Origin, first
from foreseal.record.shape import STATUS

# Rows are compared by one integer: a label's index, a number's bits, or one of these.
_OPEN, _VOID, _PUSH, _UNKNOWN = range(UNSET, UNSET + 4)
_STATUSES = pl.Series(["open", "void", "push", "scored"], dtype=STATUS)


def settle_outcomes(
    column: pl.Series, labels: tuple[str, ...], events: Groups, origin: Origin
) -> tuple[pl.Series, pl.Series]:
    """Return each row's status and outcome."""
    own = _keys(column, labels)
    if (index := first(own == _UNKNOWN)) is not None:
        problem = f"is not an outcome. Use {', '.join(labels) or 'a number'}, push or void"
        raise origin.error(index, "outcome", f"{column[index]!r} {problem}, or leave it empty.")
    agreed = events.greatest(own)
    if (index := first((own != agreed[events.codes]) & (own != _OPEN))) is not None:
        event = events.codes[index]
        other = int(np.argmax((events.codes == event) & (own == agreed[event])))
        earlier, later = sorted((index, other))
        raise origin.error(
            later,
            "outcome",
            f"question {events.name(index)!r} has conflicting outcomes: {column[later]!r} here "
            f"and {column[earlier]!r} in {origin.row(earlier)}. Correct one, or give each event "
            "its own question id.",
        )
    status = _STATUSES.gather((np.minimum(agreed, _UNKNOWN) - _OPEN).astype(np.uint32))
    values = pl.Series(agreed.astype(np.int32) if labels else agreed.view(np.float64))
    outcome = pl.select(pl.when(status == "scored").then(values)).to_series()
    return status.gather(events.codes), outcome.gather(events.codes)


def _keys(column: pl.Series, labels: tuple[str, ...]) -> NDArray[np.int64]:
    """A label wins over a status of the same name."""
    known = {None: _OPEN, "void": _VOID, "push": _PUSH} | {
        label: i for i, label in enumerate(labels)
    }
    if labels:
        return _looked_up(column, known)
    numbers = column.cast(pl.Float64, strict=False).fill_null(np.nan).to_numpy()
    # Adding zero makes -0.0 into 0.0.
    keys: NDArray[np.int64] = (numbers + 0.0).view(np.int64)
    words = ~np.isfinite(numbers)
    keys[words] = _looked_up(column.filter(words), known)
    return keys


def _looked_up(column: pl.Series, known: dict[str | None, int]) -> NDArray[np.int64]:
    stated = Groups.of(column)
    keys = [known.get(name, _UNKNOWN) for name in stated.names]
    return np.array(keys, dtype=np.int64)[stated.codes]
