"""One forecaster's scores in the order in which outcomes became known, and by period."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foreseal.core.scores import Floats, Indices
from foreseal.core.times import day_of, end_of
from foreseal.stats.power import wilson_interval

CONFIDENT = 0.8


@dataclass(frozen=True)
class Performance:
    """One forecaster's scored rows, with missing and late answers scored as uniform."""

    # Microseconds since 1970.
    asked: NDArray[np.int64]
    resolved: NDArray[np.int64]
    answered: NDArray[np.bool_]
    # Brier for probabilities. The baseline's columns hold NaN on rows that it lacks.
    loss: Floats
    baseline_loss: Floats | None = None
    # From 0 to 1, with ties split. None for the numeric forms.
    hit: Floats | None = None
    baseline_hit: Floats | None = None
    # The largest probability of each forecast.
    confidence: Floats | None = None
    # For positions: each period's return, on a scale from −1 to 1.
    gain: Floats | None = None
    category: Indices | None = None

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Performance":
        columns = (None if column is None else column[rows] for column in vars(self).values())
        return Performance(*columns)  # type: ignore[arg-type]

    def in_order(self) -> "Performance":
        """Sorted by when outcomes became known, which is what decides whether one is remembered."""
        if (self.resolved[1:] >= self.resolved[:-1]).all():
            return self
        return self.take(np.argsort(self.resolved, kind="stable"))


@dataclass(frozen=True)
class PeriodSummary:
    """The questions that resolved from `start` to `end`, both days included."""

    start: date
    end: date
    n: int
    loss: float | None
    baseline_loss: float | None
    accuracy: float | None
    baseline_accuracy: float | None
    # The share of answers with a probability of `CONFIDENT` or more: a hint, never evidence.
    confident_share: float | None
    # The 95% interval of `accuracy`, counting each row as independent.
    low: float | None = None
    high: float | None = None


def half_years(series: Performance) -> tuple[PeriodSummary, ...]:
    """Summarise a series that is in order, leaving out half-years with no questions."""
    first, last = day_of(series.resolved[0]), day_of(series.resolved[-1])
    months = np.arange(f"{first.year:04}-01", str(np.datetime64(last, "M") + 7), 6, dtype="M8[M]")
    return tuple(filter(None, _periods(series, months.astype("datetime64[us]").view(np.int64))))


def sides(series: Performance, day: date) -> tuple[PeriodSummary | None, PeriodSummary | None]:
    """Summarise the questions that had resolved by the end of `day`, and the rest."""
    first, last, cut = int(series.resolved[0]), int(series.resolved[-1]) + 1, end_of(day)
    before, after = _periods(series, np.array([first, min(max(cut, first), last), last]))
    return before, after


def _periods(series: Performance, edges: NDArray[np.int64]) -> list[PeriodSummary | None]:
    rows = np.searchsorted(series.resolved, edges)
    counts = np.diff(rows)
    starts, sizes = rows[:-1][counts > 0], counts[counts > 0]
    confident = None if series.confidence is None else series.confidence >= CONFIDENT - 1e-9
    columns = (series.loss, series.baseline_loss, series.hit, series.baseline_hit, confident)
    means = zip(*(_means(column, starts, sizes) for column in columns), strict=True)
    return [
        _period(start, stop, n, next(means)) if n else None
        for (start, stop), n in zip(pairwise(edges.tolist()), counts.tolist(), strict=True)
    ]


def _period(start: int, stop: int, n: int, means: tuple[float | None, ...]) -> PeriodSummary:
    accuracy = means[2]
    interval = () if accuracy is None else wilson_interval(accuracy, n)
    return PeriodSummary(day_of(start), day_of(stop - 1), n, *means, *interval)


def _means(
    column: Floats | NDArray[np.bool_] | None, starts: NDArray[np.intp], sizes: NDArray[np.intp]
) -> list[float | None]:
    if column is None:
        return [None] * len(starts)
    sums = np.add.reduceat(column, starts, dtype=np.float64)
    if np.isnan(sums).any():
        sums = np.add.reduceat(np.nan_to_num(column), starts)
        sizes = np.add.reduceat(~np.isnan(column), starts, dtype=np.intp)
    pairs = zip(sums.tolist(), sizes.tolist(), strict=True)
    return [total / size if size else None for total, size in pairs]
