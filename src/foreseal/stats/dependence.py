"""The variance of a sum over time, from its slowest cosine terms.

The average square of the first few terms estimates the long-run variance, and the mean over its
root follows Student's t with that many degrees of freedom (Lazarus, Lewis, Stock and Watson, 2018).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from foreseal.core.scores import Floats
from foreseal.stats.method import METHOD

# Beyond this many degrees of freedom, t is as good as normal.
_MOST_DF = 256
_FEWEST_DF = 2
# Times are pooled into this many cells, which is fine enough for the fastest term.
_CELLS = 1024

# The spectra that a series is weighed against: noise, plus a first-order autoregression that is
# `_HEIGHTS` times as strong at frequency zero and has lost half of that by term `_CORNERS`.
_CORNERS = 2.0 ** np.arange(-0.5, 8, 0.5)
_HEIGHTS = 2.0 ** np.arange(1, 12)


class LongRun(NamedTuple):
    variance: float
    df: int


class CosineBasis:
    """Times with `sizes` rows each, placed by the share of rows so far. BinnedSeries can share one.

    `windows` is how many of the rows' horizons fit on it without overlap.
    """

    def __init__(self, sizes: Floats, windows: float) -> None:
        times = effective_count(sizes)
        usual = max(0.4 * times ** (2 / 3), min(times / 2.5, METHOD.short_record_df))
        allowed = max(METHOD.df_per_window * windows, METHOD.long_horizon_df)
        self.most_df = whole_df(min(usual, allowed))
        self._count = max(whole_df(times - 1), self.most_df)
        ends = sizes.cumsum()
        self._cells = int(min(ends[-1], _CELLS))
        cell = ((ends - sizes / 2) * (self._cells / ends[-1])).astype(np.int16)
        self._starts = np.flatnonzero(np.diff(cell, prepend=np.int16(-1)))
        self._filled = cell[self._starts].astype(np.intp)
        self._turns = np.exp(-0.5j * np.pi / self._cells * np.arange(1, self._count + 1))

    def cosine_terms(self, residuals: Floats) -> Floats:
        """√2 Σ residual × cos(π j x) for j = 1, 2, …, where x is each time's place."""
        pooled = np.zeros(2 * self._cells)
        pooled[self._filled] = np.add.reduceat(residuals, self._starts)
        waves = np.fft.rfft(pooled)[1 : self._count + 1]
        return np.asarray(np.sqrt(2) * (waves * self._turns).real)

    def is_fleeting(self, leans: Floats) -> bool:
        """Whether columns of sums show no more slow waves, or steady level, than noise does."""
        slow = [np.append(each.sum(), self.cosine_terms(each)[: self.most_df]) for each in leans.T]
        by_chance = scipy.special.chdtri(self.most_df + 1, METHOD.level)
        # Among fewer times, even a lean that never changes would pass.
        can_tell = len(leans) > by_chance
        return bool(can_tell and np.square(slow).sum() < np.square(leans).sum() * by_chance)

    def long_run(self, residuals: Floats, *, is_fleeting: bool) -> LongRun:
        """Estimate the variance of the sum of a series, from its centred sum at each time.

        A slow change in outcomes reaches a score only through a lean that lasts. Where the lean is
        fleeting, the variance may rest on more terms.
        """
        most_df = self._count if is_fleeting else self.most_df
        fewest_df = METHOD.long_horizon_df if is_fleeting else METHOD.persistent_df
        squares = self.cosine_terms(residuals) ** 2
        if not squares.any():
            return LongRun(0.0, most_df)
        spectra = _spectra(self._count)
        belief = spectra.weigh(squares)
        df = whole_df(
            np.exp(belief @ np.log(np.minimum(spectra.flat_terms.clip(fewest_df), most_df)))
        )
        # The terms lie beside frequency zero, where a persistent series has more power still.
        shortfall = min(belief @ spectra.shortfall[:, df - 1], METHOD.largest_shortfall)
        return LongRun(float(squares[:df].sum() / df * shortfall), df)


def design_effect(sums: Floats, sizes: Floats, variance: float) -> LongRun:
    """How much more a total varies than it would if events of one date were independent.

    `sums` are those of `sizes` events on each date, and `variance` is one event's about its date's
    mean. Few dates cannot fix their correlation, so this averages over it: the result is the scale
    and the degrees of freedom of a t distribution that matches the posterior. One date can show
    nothing of it, so there the verdict takes independence on trust.
    """
    if len(sizes) == 1:
        return LongRun(1.0, _MOST_DF)
    usual = sizes @ sizes / sizes.sum()
    effects = 2.0 ** np.arange(int(np.log2(usual)) + 1)
    prior = 1 / effects
    prior[1:] *= (1 - METHOD.prior_of_noise) / (prior[1:].sum() or 1)
    prior[0] = METHOD.prior_of_noise
    # The precision of each date's mean, under each design effect. The overall mean integrates out.
    precision = 1 / (variance * (1 / sizes + (effects[:, None] - 1) / usual))
    means, total = sums / sizes, precision.sum(axis=1)
    scatter = precision @ means**2 - (precision @ means) ** 2 / total
    fit = np.log(prior) + (np.log(precision).sum(axis=1) - np.log(total) - scatter) / 2
    belief = np.exp(fit - fit.max())
    belief /= belief.sum()
    effect = 1 / float(belief @ (1 / effects))
    unsure = float(belief @ np.log(effects)) - np.log(effect)
    return LongRun(effect, whole_df(1 / max(unsure, 1 / _MOST_DF)))


def dot(one: Floats, other: Floats) -> float:
    """Long vectors make BLAS start threads, which costs more than the sum."""
    return float(np.einsum("i,i->", one, other))


def effective_count(sizes: Floats) -> float:
    """How many groups of equal size would be as informative as groups of these sizes.

    >>> effective_count(np.array([10.0, 10.0, 10.0])), effective_count(np.array([2.0, 1.0]))
    (3.0, 1.8)
    """
    return float(sizes.sum() ** 2 / dot(sizes, sizes))


def whole_df(df: float) -> int:
    return min(max(round(df), _FEWEST_DF), _MOST_DF)


class _Spectra:
    """Candidate spectra over the first `count` terms, one in each row. The first is plain noise."""

    def __init__(self, count: int) -> None:
        corners, heights = (grid.reshape(-1, 1) for grid in np.meshgrid(_CORNERS, _HEIGHTS))
        visible = corners[:, 0] <= count / 2
        corners, heights = np.vstack([1, corners[visible]]), np.vstack([0, heights[visible]])
        term = np.arange(1, count + 1)
        power = 1 + heights / (1 + (term / corners) ** 2)
        self.shortfall = (1 + heights) * term / power.cumsum(axis=1)
        self.flat_terms = (self.shortfall <= 1 / METHOD.flat_enough).sum(axis=1)
        prior = corners[:, 0] ** -0.5
        prior *= (1 - METHOD.prior_of_noise) / prior[1:].sum()
        prior[0] = METHOD.prior_of_noise
        self._precision = 1 / power
        self._offset = np.log(prior) - np.log(power).sum(axis=1) / 2

    def weigh(self, squares: Floats) -> Floats:
        """The posterior of each spectrum, by Whittle's likelihood with the scale integrated out."""
        fit = self._offset - len(squares) / 2 * np.log(self._precision @ squares)
        belief: Floats = np.exp(fit - fit.max())
        return np.asarray(belief / belief.sum())


_spectra = lru_cache(maxsize=64)(_Spectra)
