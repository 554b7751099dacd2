"""Where a forecaster's memory ends: a posterior over the two ends of a fall in skill.

Skill is high up to a first break, passes through a grey zone, and settles after a second break.
The second break is the effective cutoff.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreseal.record.moments import DAY
from foreseal.scores.probability import Floats
from foreseal.stats.calibration import running_total
from foreseal.stats.timeline import Series, Timeline, best_break, dependence, timeline

# The share of the memory that is left where the grey zone starts and ends: steps, then fades.
_SHAPES = np.array([(0.8, 0.8), (0.6, 0.6), (0.4, 0.4), (1.0, 0.0), (0.6, 0.0)])
# The prior on the grey zone's length: none at all, or else exponential.
_ABRUPT = 0.15
_GREY_DAYS = 100.0
_ONSET_DAYS = 30.0
# How far the settled skill may lie above and below having none, as shares of the whole fall.
_ROOM_ABOVE, _ROOM_BELOW = 1.0, 0.08
_UPPER = 0.955
# Where memory has ended, at most this share of the fall lies below having no skill.
_LIKE_MEMORY = 0.35


class Fall(NamedTuple):
    """A fall in skill. Times are microseconds since 1970."""

    p: float
    # The last time before the likeliest single break, and the mean skill on each side of it.
    simple: int
    before: float
    after: float
    # The posterior median and upper bound of the end of the fall.
    estimate: int
    upper: int
    # It falls from skill to about none, and not from none to less.
    looks_like_memory: bool


def find_fall(times: NDArray[np.int64], skill: Floats, level: float = 0.05) -> Fall | None:
    """Search any per-row measure of skill, in any order. None means not identified."""
    if not len(times):
        return None
    order = np.argsort(times, kind="stable")
    line = timeline(times[order])
    return locate(line, line.series(np.asarray(skill, np.float64)[order]), level)


def locate(
    line: Timeline,
    skill: Series,
    level: float,
    *,
    floor: float | None = None,
    declared: int | None = None,
) -> Fall | None:
    """Test for a fall, then bound its end.

    `floor` is the skill of one who knows nothing, and `declared` is when a fall is expected.
    """
    expected = None if declared is None else int(np.searchsorted(line.days, declared / DAY))
    found = best_break(skill, level, expected=expected)
    if found is None:
        return None
    before, after = skill.levels(found.split)
    settled = after if floor is None else min(floor, after)
    # Boundary i lies somewhere between the stretches i and i + 1; the last is past the record.
    cells = np.append(line.days, line.days[-1] + _GREY_DAYS)
    mass = _posterior(cells, skill, found.split, (before, settled), declared)
    estimate, upper = np.interp([0.5, _UPPER], running_total(mass), cells) * DAY
    last = int(line.ends[-1])
    simple = int(line.ends[found.split - 1])
    like_memory = floor is None or floor - after < _LIKE_MEMORY * (before - after)
    return Fall(found.p, simple, before, after, min(int(estimate), last), int(upper), like_memory)


def _posterior(
    cells: Floats, skill: Series, split: int, levels: tuple[float, float], declared: int | None
) -> Floats:
    """The probability that the fall ends at each boundary."""
    before, settled = levels
    boundaries = (cells[:-1] + cells[1:]) / 2
    first, second = np.triu_indices(len(boundaries))
    first, second = first[:-1], second[:-1]
    n = skill.counts.sum()
    mean, spread, product = _regressions(cells[:-1], boundaries, skill, first, second)
    slope = np.maximum(product, 0) / spread
    explained = slope * product

    shape, pair = np.unravel_index(explained.argmax(), explained.shape)
    left = _memory_left(cells[:-1], boundaries, first[pair], second[pair], _SHAPES[shape])
    variance = _noise(skill, split, slope[shape, pair] * (left - mean[shape, pair]))

    excess = skill.mean - slope * mean - settled
    room = np.where(excess > 0, _ROOM_ABOVE, _ROOM_BELOW) * (before - settled)
    doubt = room**2 + variance * (1 / n + mean**2 / spread)
    fit = (explained / variance - excess**2 / doubt) / 2
    fit += _log_onsets(cells, declared)[first] + _log_lengths(cells, boundaries, first, second)
    weights = (np.exp(np.maximum(fit - fit.max(), -50)) / np.sqrt(spread)).sum(axis=0)
    return np.asarray(np.bincount(second, weights, len(boundaries)) / weights.sum())


def _regressions(
    days: Floats,
    boundaries: Floats,
    skill: Series,
    first: NDArray[np.intp],
    second: NDArray[np.intp],
) -> tuple[Floats, Floats, Floats]:
    """Regress skill on the memory left, for every shape and pair of breaks, from running totals.

    Returns the mean of that regressor, its centred sum of squares and its product with skill.
    """
    t, ends = days - days[0], boundaries - days[0]
    terms = [skill.counts, skill.counts * t, skill.counts * t * t, skill.sums, skill.sums * t]
    totals = np.cumsum(terms, axis=1)
    early = totals.take(first, axis=1)
    rows, times, squares, sums, moments = totals.take(second, axis=1) - early
    end = ends[second]
    length = np.maximum(end - ends[first], 1 / DAY)
    # A ramp that falls from 1 to 0 across the grey zone.
    ramp = ((end * rows - times) / length).clip(0, rows)
    ramp_squared = ((end * end * rows - 2 * end * times + squares) / length**2).clip(0, ramp)
    ramp_skill = (end * sums - moments) / length

    step, fade = _SHAPES[:, 1:], _SHAPES[:, :1] - _SHAPES[:, 1:]
    n = totals[0, -1]
    total = early[0] + step * rows + fade * ramp
    squared = early[0] + step**2 * rows + 2 * step * fade * ramp + fade**2 * ramp_squared
    product = early[3] + step * sums + fade * ramp_skill
    return total / n, np.maximum(squared - total**2 / n, 1e-9), product


def _memory_left(
    days: Floats, boundaries: Floats, first: int, second: int, shape: Floats
) -> Floats:
    grey = np.interp(days, boundaries[[first, second]], shape)
    stretch = np.arange(len(days))
    return np.where(stretch <= first, 1.0, np.where(stretch <= second, grey, 0.0))


def _noise(skill: Series, split: int, fitted: Floats) -> float:
    """The variance of one row near the end of the fall, allowing for dependence."""
    sides = skill.variance(0, split), skill.variance(split)
    factor, _ = dependence(skill, fitted, split)
    return factor * max(sides[1], sum(sides) / 2, skill.variance() / 4)


def _log_onsets(cells: Floats, declared: int | None) -> Floats:
    """The prior on the first break: any time at all, or about as likely, the declared cutoff."""
    anywhere = np.diff(cells) / (cells[-1] - cells[0])
    near = 0 if declared is None else np.diff(np.arctan((cells - declared / DAY) / _ONSET_DAYS))
    return np.asarray(np.log(anywhere + near / np.pi + np.finfo(float).tiny))


def _log_lengths(
    cells: Floats, boundaries: Floats, first: NDArray[np.intp], second: NDArray[np.intp]
) -> Floats:
    """The prior on the second break, which follows the first by the grey zone's length."""
    widths = np.maximum(np.diff(cells), 1 / DAY)
    # The chance of ending within a cell, once it is reached. The last cell has no end.
    within = np.append(-np.expm1(-widths[:-1] / _GREY_DAYS), 1.0)
    reached = (boundaries[first] - cells[second]) / _GREY_DAYS
    later = np.log((1 - _ABRUPT) * within)[second] + reached
    at_once = np.log(_ABRUPT - (1 - _ABRUPT) * np.expm1(-widths / 2 / _GREY_DAYS))[first]
    return np.asarray(np.where(first == second, at_once, later))
