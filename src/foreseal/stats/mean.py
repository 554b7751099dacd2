"""The mean of a series of rows, with an interval that allows for dependence and for skew."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from foreseal.core.scores import Floats
from foreseal.stats.dependence import (
    LongRun,
    design_effect,
    dot,
    whole_df,
)
from foreseal.stats.distributions import normal_isf, normal_sf, t_isf, t_sf
from foreseal.stats.method import METHOD
from foreseal.stats.panel import Lean, Panel


@dataclass(frozen=True)
class Estimate:
    """A mean and its uncertainty."""

    n: int
    mean: float
    events: int
    units: int
    std_error: float = math.inf
    # Degrees of freedom. Zero where no test is possible: too few units, or an infinite value.
    df: int = 0
    # The standard error if the units were independent of each other.
    iid_std_error: float = math.inf
    effective_n: float = 0.0
    # How fast the squared error grows as the true mean moves below and above the estimate.
    growth_below: float = 0.0
    growth_above: float = 0.0
    # A part of the mean that the error does not cover. It counts only against a claim.
    untested: float = 0.0

    @cached_property
    def p(self) -> float:
        """Two-sided, for a true mean of zero. It is below a level when `interval` excludes zero."""
        tested = self.mean - self.untested
        if not (self.df and self.mean * tested > 0):
            return 1.0
        growth = self.growth_above if self.mean < 0 else self.growth_below
        size = min(abs(self.mean), abs(tested))
        for_skew = normal_sf(size / math.sqrt(self.std_error**2 + growth * size))
        return 2 * max(for_skew, t_sf(size / self.std_error, self.df) if self.std_error else 0)

    def interval(self, level: float = METHOD.level) -> tuple[float, float]:
        """The means that either of two tests accepts.

        One allows for how few terms the error rests on. The other allows for skew, by judging each
        mean with the error that it would imply.
        """
        if not self.df:
            return -math.inf, math.inf
        for_terms, z = t_isf(level / 2, self.df) * self.std_error, normal_isf(level / 2)
        shifts = (z * z * growth / 2 for growth in (self.growth_below, self.growth_above))
        below, above = (
            max(each + math.hypot(each, z * self.std_error), for_terms) for each in shifts
        )
        low, high = self.mean - below, self.mean + above
        if self.mean * self.untested > 0:
            # Luck may have made all of that part, or taken as much away.
            return low - abs(self.untested), high + abs(self.untested)
        return low - max(self.untested, 0), high - min(self.untested, 0)

    def grown(self, times: float) -> "Estimate":
        """Its errors in a like record that is so many times as long."""
        root = math.sqrt(times)
        return replace(
            self,
            std_error=self.std_error / root,
            untested=self.untested / root,
            growth_below=self.growth_below / times,
            growth_above=self.growth_above / times,
        )


def estimate_mean(
    values: Floats,
    panel: Panel,
    swings: tuple[float, float] | None = None,
    lean: Lean | None = None,
) -> Estimate:
    """Estimate the mean of one value for each row, such as a score difference or a return.

    The variance is the mean square of the slowest cosine terms of the units' sums, and the mean
    over its root follows Student's t. Lazarus, Lewis, Stock and Watson (2018), HAR inference:
    recommendations for practice.

    `swings` says how far below and above the mean a row would land on an outcome that went the
    other way. A lucky streak hides that, so one such event is imagined on each side. By default
    they are the size of the mean's mirror image.

    Notes
    -----
    1. Units. Values are added up by resolution time, and by event. Each unit's residual is measured
       from the mean of the others, so one crowded date cannot vouch for itself.
    2. Terms. Each cosine term is one degree of freedom. T units give 0.4 T^(2/3) terms: at least
       16, or T / 2.5 in a short record, and at most 256. Unequal units count as fewer.
    3. Overlap. There are at most 0.6 terms for each horizon that fits into the record, or 10 if
       that is more. Where overlap has visibly raised the variance, a test needs six horizons.
    4. Persistence. Up to 256 terms are weighed against plain noise, and against noise plus slow
       drift of many strengths and speeds. The likelier drift is, the fewer terms are kept, down to
       4, and the more the variance is raised, up to double. It is never below that of independent
       units. A slow change in outcomes reaches a score only through a lean that lasts, so where two
       forecasts differ only fleetingly, all terms may count, and at least 10 do.
    5. Skew. A second test judges each candidate mean by the variance that it would imply, as
       Wilson's interval does, with one adverse outcome imagined. That outcome strikes many
       questions at once where rare ones have come in crowds, or have hardly been seen, and persists
       unless the lean is fleeting. The interval holds every mean that either test accepts.
    6. Rounds. Where questions are asked in six or more rounds that differ by more than chance, the
       variance is at least that between rounds.
    7. Scale. An edge on amounts grows with them, which is no drift. So residuals are measured from
       the mean times the size of the two forecasts' losses, smoothed over 16 stretches. The
       variance is raised at least as much as drift raises that of the values over this size.

    Clusters replace steps 2 to 4, 6 and 7.
    """
    n, units = len(values), len(panel.starts)
    with np.errstate(invalid="ignore"):
        mean = float(values.mean()) if n else math.nan
    if units < METHOD.fewest_units or not math.isfinite(mean):
        return Estimate(n, mean, panel.events, units, effective_n=units)

    centred = values - (mean if panel.scale is None else mean * panel.scale)
    residuals = panel.sums(centred) * panel.leverage
    plain = dot(residuals, residuals) * units / (units - 1)
    is_fleeting = panel.is_fleeting(lean)
    run = own_run = panel.long_run(residuals, is_fleeting=is_fleeting)
    variance = max(run.variance, plain)
    if panel.question is not None and not panel.clustered:
        variance = max(variance, dot(*[panel.by_question.sums(centred)] * 2))
    if 0 < METHOD.persistent_inflation * plain < variance and panel.windows < METHOD.fewest_units:
        return Estimate(n, mean, panel.events, int(panel.windows), effective_n=panel.windows)
    for other in (_by_asking(centred, panel, plain), _by_scale(values, panel, plain, lean)):
        if other and other.variance > variance:
            variance, run = other.variance, other
    # An adverse outcome reaches other units only through a lean that lasts.
    is_alone = is_fleeting and variance <= own_run.variance
    inflation = variance / plain if plain and not is_alone else 1.0

    below, above = (panel.rows_per_event * each for each in swings or (2 * abs(mean),) * 2)
    cubes = dot(residuals * residuals, residuals)
    independent = n * dot(centred, centred) / variance if variance else math.inf
    return Estimate(
        n=n,
        mean=mean,
        events=panel.events,
        units=units,
        std_error=math.sqrt(variance) / n,
        df=run.df,
        iid_std_error=math.sqrt(plain) / n,
        effective_n=min(independent, panel.events),
        growth_below=_growth(plain, -cubes, below) * inflation / n,
        growth_above=_growth(plain, cubes, above) * inflation / n,
    )


def _by_asking(centred: Floats, panel: Panel, plain: float) -> LongRun | None:
    """The variance with each round as a cluster, where rounds differ by more than chance."""
    if panel.askings is None:
        return None
    sums, df = np.add.reduceat(centred, panel.askings), len(panel.askings) - 1
    variance = dot(sums, sums) * (df + 1) / df
    by_chance = plain * scipy.special.chdtri(df, METHOD.level) / df
    return LongRun(variance, whole_df(df)) if variance > by_chance else None


def _by_scale(values: Floats, panel: Panel, plain: float, lean: Lean | None) -> LongRun | None:
    """The variance by the drift of relative values, which a short stretch of large ones hides."""
    if panel.scale is None:
        return None
    relative = estimate_mean(values / panel.scale, replace(panel, scale=None), lean=lean)
    if not (relative.df and relative.iid_std_error):
        return None
    inflation = (relative.std_error / relative.iid_std_error) ** 2
    return LongRun(plain * inflation, min(relative.df, panel.most_df))


def estimate_on_questions(
    values: Floats, beyond_lean: Floats, panel: Panel, swings: tuple[float, float] | None = None
) -> Estimate:
    """Estimate a mean where many questions share a few dates.

    A shock that is common to a date moves the mean only through the forecaster's net lean on that
    date. `beyond_lean` is what the values would be without that lean, and is tested on questions,
    with `design_effect` for whatever else the questions of a date share. The lean's own part is
    left `untested`.

    The horizons of one question count as one. A thin date joins the next crowded one, since a YES
    is often known before its deadline. Forecasts and dates alone choose between this test and
    `estimate_mean`.
    """
    has_horizons, panel = panel.question is not None, panel.rounds
    found = estimate_mean(beyond_lean, panel.by_question, swings)
    mean, events = float(values.mean()), panel.by_event
    within = events.sums(beyond_lean - panel.unit_means(beyond_lean))
    variance = dot(within, within) / (panel.events - len(panel.starts))
    if not (found.df and variance):
        return Estimate(found.n, mean, panel.events, min(found.units, len(panel.starts)))
    sizes = panel.sizes * panel.events / found.n
    effect, df = design_effect(panel.sums(beyond_lean), sizes, variance)
    if has_horizons:
        # What dates share adds to what horizons share, and does not multiply it.
        by_event = dot(*[events.sums(beyond_lean - found.mean)] * 2)
        effect = 1 + (effect - 1) * min(by_event / (found.n * found.std_error) ** 2, 1)
    return replace(
        found,
        mean=mean,
        untested=mean - found.mean,
        std_error=found.std_error * math.sqrt(effect),
        df=whole_df(1 / (1 / df + 1 / found.df)),
        effective_n=found.effective_n / effect,
        growth_below=found.growth_below * effect,
        growth_above=found.growth_above * effect,
    )


def across_windows(found: Estimate, values: Floats, panel: Panel) -> Estimate:
    """Widen an estimate on many series to the spread between their windows, if that is no chance.

    A shock to amounts lasts through all later horizons, so the dates of one window are not
    independent. Windows count as many as fit without overlap.
    """
    rounds = Panel(panel.opens_at, panel.event, panel.opens_at)
    if panel.question is None or not found.df or (count := len(rounds.starts)) < 2:
        return found
    centred = values - values.mean()
    spread = dot(*[rounds.sums(centred)] * 2)
    asking = np.unique(panel.opens_at, return_inverse=True)[1]
    cells = Panel(panel.question.astype(np.int64) * count + asking, panel.event, panel.opens_at)
    by_chance = dot(*[cells.sums(values - rounds.unit_means(values))] * 2) / count
    if spread <= by_chance * scipy.special.chdtri(count - 1, METHOD.level):
        return found
    df = whole_df(min(panel.windows, count) - 1)
    error = math.sqrt(spread * count / min(df, count - 1)) / found.n
    if t_isf(METHOD.level / 2, df) * error <= t_isf(METHOD.level / 2, found.df) * found.std_error:
        return found
    effective_n = found.effective_n * min(found.std_error / error, 1) ** 2
    return replace(found, std_error=error, df=df, effective_n=effective_n)


def _growth(squares: float, cubes: float, swing: float) -> float:
    """Third moment over second: the rise in variance for each unit that the mean is tilted by.

    For a rare event, this turns a Wald interval into Wilson's. It is only ever used to widen.
    """
    spread = squares + swing**2
    return max(cubes + swing**3, 0) / spread if spread else 0.0
