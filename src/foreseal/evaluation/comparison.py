"""A forecaster against a rival, row by row."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from foreseal.core.scores import Floats
from foreseal.core.types.base import ForecastType, Rows, Schedule
from foreseal.evaluation.findings import Difference
from foreseal.evaluation.scoring import ScoreSeries
from foreseal.stats.dependence import dot
from foreseal.stats.distributions import t_isf
from foreseal.stats.mean import Estimate, across_windows, estimate_mean, estimate_on_questions
from foreseal.stats.method import METHOD
from foreseal.stats.panel import Panel
from foreseal.stats.sequential import anytime_level, anytime_p

# Scores that agree to this share differ by rounding alone.
_ROUNDING = 1e-12
# A longer record is thinned to this many rows to find its typical swing.
_SWING_ROWS = 20_000
# The log loss of the smallest float stands in for that of a certainty that fails.
_CERTAIN = -math.log(math.ulp(0))

# A live series has stopped if its last twentieth risks under a twentieth of its share.
_LAST_PART = 20


@dataclass(frozen=True)
class Comparison:
    """The mean score difference on some rows. It keeps none of them."""

    estimate: Estimate
    score: float
    rival_score: float
    # The most by which two scores can differ.
    limit: float
    # The record is still growing or ended early, so only anytime-valid statements hold.
    interim: bool

    @cached_property
    def p(self) -> float:
        return anytime_p(self.estimate) if self.interim else self.estimate.p

    def level(self, level: float = METHOD.level) -> float:
        """The level of the fixed-sample test that keeps the chance of error at `level`."""
        return anytime_level(self.estimate.units, level) if self.interim else level

    def interval(self, tries: float = 1) -> tuple[float, float]:
        """It allows for so many `tries`, and stays within what the score can do."""
        low, high = self.estimate.interval(self.level(METHOD.level / tries))
        return max(low, -self.limit), min(high, self.limit)

    @cached_property
    def summary(self) -> Difference:
        estimate = self.estimate
        low, high = self.interval()
        return Difference(
            n=estimate.n,
            difference=estimate.mean,
            low=low,
            high=high,
            p=self.p,
            score=self.score,
            baseline_score=self.rival_score,
            events=estimate.events,
            effective_n=estimate.effective_n,
        )


def against_baseline(shared: ScoreSeries) -> Comparison:
    """Compare a series with the baseline, which has a row for each of its own."""
    return compare(shared, shared.baseline)


def differences(loss: Floats, rival_loss: Floats) -> Floats:
    """Each row's score minus the rival's. It is NaN where both are infinite."""
    with np.errstate(invalid="ignore"):
        gaps = loss - rival_loss
    gaps[np.abs(gaps) < _ROUNDING * np.minimum(loss, rival_loss)] = 0
    return gaps


def compare(series: ScoreSeries, rival: ScoreSeries) -> Comparison:
    """Compare two series that have the same slots."""
    table, gaps = series.table, series.weighed(differences(series.loss, rival.loss))
    own, theirs = series.mean(series.loss), series.mean(rival.loss)
    panel, mean = series.panel, own - theirs
    if math.isfinite(mean) and is_tested_on_questions(series, rival):
        leaning = _leaning(series, rival)
        beyond = series.weighed(differences(series.loss, leaning.loss))
        swings = _swings(series, leaning, float(beyond.mean()), 1.0)
        estimate = estimate_on_questions(gaps, beyond, panel, swings)
        if not table.record.type.labels:
            estimate = across_windows(estimate, beyond, panel)
    else:
        swings = _swings(series, rival, mean, _burst(series, rival))
        if "accuracy" not in series.columns and series.weight is None:
            panel = panel.scaled_by(series.loss + rival.loss)
        estimate = estimate_mean(gaps, panel, swings, lambda: _apart(series, rival))
    is_anytime = table.protocol.is_anytime(series.name, rival.name)
    is_anytime = is_anytime or (table.protocol.proof is not None and _coasts(series, rival))
    return Comparison(estimate, own, theirs, table.score.bound, is_anytime)


def stakes(series: ScoreSeries, rival: ScoreSeries) -> Floats:
    """The most that each forecast could have lost to its rival's."""
    if "losses_if" not in series.columns or "losses_if" not in rival.columns:
        return np.abs(differences(series.loss, rival.loss))
    width = min(series["losses_if"].shape[1], rival["losses_if"].shape[1])
    gaps = differences(series["losses_if"][:, :width], rival["losses_if"][:, :width])
    return np.asarray(np.fmax.reduce(gaps, axis=1, initial=0))


def _coasts(series: ScoreSeries, rival: ScoreSeries) -> bool:
    """To copy one's rival once ahead is to stop, at a moment of one's own choice."""
    squares = np.nan_to_num(stakes(series, rival), posinf=0) ** 2
    last = squares[-max(len(squares) // _LAST_PART, METHOD.fewest_in_group) :]
    return bool(_LAST_PART * last.sum() * len(squares) < squares.sum() * len(last))


def is_tested_on_questions(series: ScoreSeries, rival: ScoreSeries) -> bool:
    """Choose the stronger test. Only forecasts and dates decide that, and no outcome."""
    panel = series.panel
    if not (panel.has_few_dates and series.table.record.identified):
        return False
    if not panel.most_df:
        return True
    critical = [t_isf(METHOD.level / 2, df) for df in (panel.most_df, METHOD.short_record_df)]
    return (1 - _lean_share(series, rival, panel.rounds)) * critical[0] ** 2 > critical[1] ** 2


def _apart(series: ScoreSeries, rival: ScoreSeries) -> Floats:
    apart: Floats = np.nan_to_num(series["forecast"] - rival["forecast"])
    return apart.reshape(len(series), -1)


def _lean_share(series: ScoreSeries, rival: ScoreSeries, panel: Panel) -> float:
    """How much of the two's disagreement is a net lean on whole units."""
    apart = _apart(series, rival)
    total = float(np.square(apart).sum())
    net = float((np.square(panel.sums(apart)).sum(axis=1) / panel.sizes).sum())
    return net / total if total else len(panel.starts) / max(panel.events, 1)


def _leaning(series: ScoreSeries, rival: ScoreSeries) -> ScoreSeries:
    """The rival, given the forecaster's net lean on each date."""
    columns = {name: rival[name].copy() for name in ("loss", "losses_if") if name in rival.columns}
    # Questions with options of their own have no common way to lean.
    able = np.flatnonzero(~np.isnan(rival["forecast"].reshape(len(series), -1)[:, 0]))
    table, slot, theirs = series.table, series.slot[able], rival["forecast"][able]

    def forecasts(aim: Floats, member: ForecastType, _: Schedule, places: Rows) -> Floats:
        pool = table.panel_of(slot[places]).rounds.unit_means
        return member.leaning(theirs[places], aim[places], pool, table.score_of(member))

    if len(able):
        with np.errstate(invalid="ignore"):
            leaning = table.built_in(rival.name, slot, partial(forecasts, series["forecast"][able]))
            loss = leaning.loss
            if table.is_standing:
                # The mean of several forecasts scores better than they do on average.
                as_it_is = table.built_in(rival.name, slot, partial(forecasts, theirs))
                loss = loss + rival.loss[able] - as_it_is.loss
        shifts = np.isfinite(loss)
        columns["loss"][able[shifts]] = loss[shifts]
        if "losses_if" in columns.keys() & leaning.columns.keys():
            moved = leaning["losses_if"][shifts]
            columns["losses_if"][able[shifts], : moved.shape[1]] = moved
    return ScoreSeries(table, rival.name, {"slot": series.slot, **columns}, slice(0, len(series)))


def _swings(
    series: ScoreSeries, rival: ScoreSeries, mean: float, burst: float
) -> tuple[float, float] | None:
    """How far below and above its mean the difference could have landed, on any outcome."""
    if not math.isfinite(mean):
        return None
    if "losses_if" not in series.columns.keys() & rival.columns.keys():
        # Where most amounts stay put, one more that moves stands for all the rows up to the next.
        usual = np.median(series.outcome), series.table.schedule.last[series.slots]
        moves = min(int(np.count_nonzero(series.outcome != each)) for each in usual)
        rows = max(len(series) / (1 + moves), 1)
        return (2 * abs(mean) * rows,) * 2
    some = slice(None, None, len(series) // _SWING_ROWS + 1)
    own, theirs = (
        np.nan_to_num(each["losses_if"][some], nan=np.nan, posinf=_CERTAIN).T
        for each in (series, rival)
    )
    width = min(len(own), len(theirs))
    gaps = own[:width] - theirs[:width] - mean
    below, above = (_typical(np.fmax.reduce(side, initial=0)) for side in (-gaps, gaps))
    return burst * below, burst * above


def _burst(series: ScoreSeries, rival: ScoreSeries) -> float:
    """How many events might go against it at once, from one to all that are open at a time.

    It is many until the rare outcome has been seen on a few dates, and where it comes in crowds.
    Leans that point both ways on one date offset each other.
    """
    panel = series.panel
    if not (len(series) and series.table.record.type.labels):
        return 1.0
    rare = series.outcome != np.bincount(series.outcome).argmax()
    counts, sizes = (
        rows / panel.rows_per_event for rows in (panel.sums(rare.astype(np.float64)), panel.sizes)
    )
    # The others that share a rare outcome's date, beyond those that chance would put there.
    pairs = dot(counts, counts - 1) - rare.mean() ** 2 * dot(sizes, sizes - 1)
    crowd = float(pairs / max(counts.sum(), 1))
    open_at_once = panel.events / panel.windows
    unseen = open_at_once / (1 + int(np.count_nonzero(counts))) ** 2
    burst = max(unseen, min(METHOD.worst_crowd * crowd, open_at_once))
    return max(burst * math.sqrt(_lean_share(series, rival, panel)), 1) if burst > 1 else 1.0


def _typical(swings: Floats) -> float:
    """A mean that leans to the large ones, so that a few long shots are not lost among the rest."""
    squares = swings * swings
    total = float(squares.sum())
    return dot(squares, swings) / total if total else 0.0
