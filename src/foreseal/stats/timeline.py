"""Per-row values summed into a few stretches of time, and the scan for one fall among them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreseal.record.moments import DAY
from foreseal.scores.probability import Floats
from foreseal.stats.calibration import running_total
from foreseal.stats.distributions import normal_sf, t_sf

_STRETCHES = 128
# Each side of a break needs this many rows.
_FEWEST_ROWS = 8
# Dependence is looked for between rows of a stretch, and then within ever longer spans.
_SPANS = (_STRETCHES, 32, 12)
_ROUNDING = 1e-12


class Timeline(NamedTuple):
    """Rows in time order, cut into stretches of about equal size. Equal times stay together."""

    starts: NDArray[np.intp]
    counts: Floats
    # The mean time of each stretch, in days since 1970.
    days: Floats
    # The last time of each stretch, in microseconds.
    ends: NDArray[np.int64]

    def series(self, values: Floats) -> "Series":
        """Sum one value per row. Centring keeps the variances exact."""
        mean = float(values.mean())
        centred = values - mean
        sums = np.add.reduceat(centred, self.starts)
        squares = np.add.reduceat(np.square(centred, out=centred), self.starts)
        return Series(self.counts, sums, squares, mean)


@dataclass(frozen=True)
class Series:
    """Rows, sums and sums of squares about the overall mean, for each stretch."""

    counts: Floats
    sums: Floats
    squares: Floats
    mean: float

    def variance(self, start: int = 0, stop: int | None = None) -> float:
        part = slice(start, stop)
        n = self.counts[part].sum()
        return float(max(self.squares[part].sum() / n - (self.sums[part].sum() / n) ** 2, 0))

    def levels(self, split: int) -> tuple[float, float]:
        """The mean before stretch `split`, and the mean from it on."""
        total, before, after = self.sums[:split].sum(), self.counts[:split], self.counts[split:]
        return float(self.mean + total / before.sum()), float(self.mean - total / after.sum())

    @cached_property
    def falls(self) -> Floats:
        """The fall at each boundary in standard errors. Entry i is for the split at i + 1."""
        n, spread = self.counts.sum(), self.squares.sum()
        early, total, squares = np.cumsum([self.counts, self.sums, self.squares], axis=1)[:, :-1]
        late = n - early
        pooled = spread / (early * late)
        own = (squares - total**2 / early) / early**2
        own += (spread - squares - total**2 / late) / late**2
        # A third of the way to each side's own variance tracks the likelihood ratio, and stops
        # one rare value in a short side from passing for a break.
        variance = np.maximum(pooled, (2 * pooled + own) / 3) + _ROUNDING**2
        scores = (total / early + total / late) / np.sqrt(variance)
        return np.where(np.minimum(early, late) >= _FEWEST_ROWS, scores, 0.0)


class Break(NamedTuple):
    """The likeliest single fall: before stretch `split`. `p` allows for the search."""

    split: int
    p: float


def timeline(times: NDArray[np.int64]) -> Timeline:
    """Cut ascending times, in microseconds."""
    n = len(times)
    marks = times[np.arange(_STRETCHES) * n // _STRETCHES]
    sides = np.searchsorted(times, marks, "left"), np.searchsorted(times, marks, "right")
    # A date that holds a stretch's worth of rows is a stretch of its own.
    heavy = (sides[1] - sides[0] > n / _STRETCHES) & (sides[1] < n)
    starts = np.union1d(sides[0], sides[1][heavy])
    counts = np.diff(starts, append=n)
    days = np.add.reduceat(times, starts, dtype=np.float64) / counts / DAY
    return Timeline(starts, counts.astype(np.float64), days, times[starts + counts - 1])


def best_break(
    series: Series, level: float, *, direction: int = 1, expected: int | None = None
) -> Break | None:
    """Scan every boundary for a fall that is significant at `level`; -1 scans for a rise.

    A split that was `expected` beforehand is also tested alone, with half of the level.
    """
    scores = direction * series.falls
    highest = float(scores.max(initial=0))
    # Allowing for the search and for dependence can only raise the p-value.
    if normal_sf(highest) >= level:
        return None
    split = int(scores.argmax()) + 1
    early = np.arange(len(series.counts)) < split
    fitted = np.where(early, *series.levels(split)) - series.mean
    factor, df = dependence(series, fitted, split)
    p = _scan_p(highest / math.sqrt(factor), df, series.counts)
    if expected is not None and 0 < expected < len(series.counts):
        p = 2 * min(p, t_sf(float(scores[expected - 1]) / math.sqrt(factor), df))
    return Break(split, p) if p < level else None


def dependence(series: Series, fitted: Floats, split: int) -> tuple[float, float]:
    """How much more the stretches scatter about a fit than independent rows would make them.

    Returns that factor and its degrees of freedom. Shared dates, repeated forecasts and slow
    regimes all show as scatter. A longer span is believed only where it clearly shows more.
    """
    residuals = series.sums - series.counts * fitted
    early = np.arange(len(fitted)) < split
    variances = np.where(early, series.variance(0, split), series.variance(split))
    expected = series.counts * np.maximum(variances, series.variance() / 4 + _ROUNDING**2)
    factor, df = 1.0, max(float(series.counts.sum()) - 2, 1.0)
    for spans in sorted({min(most, len(residuals)) for most in _SPANS}, reverse=True):
        if spans > 3:
            starts = np.arange(spans) * len(residuals) // spans
            scatter = np.add.reduceat(residuals, starts) ** 2 / np.add.reduceat(expected, starts)
            seen = float(scatter.sum()) / (spans - 2)
            if seen > factor * (1 + 2 * math.sqrt(2 / (spans - 2))):
                factor, df = seen, spans - 2
    return factor, df


def _scan_p(score: float, df: float, counts: Floats) -> float:
    """Bound the chance that the largest score is this high: one tail, plus expected upcrossings."""
    totals = running_total(counts)
    inner = totals[(totals >= _FEWEST_ROWS) & (totals <= totals[-1] - _FEWEST_ROWS)]
    odds = inner / (totals[-1] - inner)
    length = float(np.arccos(np.sqrt(odds[:-1] / odds[1:])).sum())
    crossings = length / (2 * math.pi) * math.pow(1 + score * score / df, -(df - 1) / 2)
    return min(t_sf(score, df) + crossings, 1.0)
