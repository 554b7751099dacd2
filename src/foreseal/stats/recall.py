"""The direct test of memory: is a model right where it is sure, and do its forecasts gain there?

After Gao, Jiang and Yan (2025), Detecting lookahead bias in LLM forecasts, arXiv 2512.23847.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from foreseal.core.scores import Floats, Indices
from foreseal.stats.mean import estimate_mean
from foreseal.stats.method import METHOD
from foreseal.stats.panel import Panel

_SWEEPS, _MOST_PIECES = 20, 100


@dataclass(frozen=True)
class RecallTest:
    """Means are weighted by how sure the model was, or for `gain_when_unsure` by how unsure."""

    n: int
    # The mean propensity: how sure it is of an outcome, from 0 at even odds to 1.
    propensity: float
    # Its share of right recollections, less the share that needs no memory.
    recall: float
    p_recall: float
    # Its forecasts' gain in score over the baseline.
    gain_when_sure: float
    gain_when_unsure: float
    p_gain: float
    # There are dates enough to allow for outcomes that move together.
    on_dates: bool

    @property
    def recalls(self) -> bool:
        return self.p_recall < METHOD.level / 2

    @property
    def gains_by_it(self) -> bool:
        return self.recalls and self.p_gain < METHOD.level


def unexpected(happened: Floats, day: Indices, wording: Indices, subject: Indices) -> Floats:
    """What is left of outcomes once habits, trends and seasons are regressed out.

    Parameters
    ----------
    happened
        One row for each question, in order of time, and one centred indicator for each outcome.
    day
        Days since 1970.
    wording, subject
        Codes. Questions of one wording share a rate for each month and weekday. Those of one
        subject differ only in their dates, and have a level, a trend and a season of their own.
    """
    fits = [
        (rows, scipy.linalg.orth(terms))
        for codes, design in ((wording, _calendar), (subject, _history))
        for rows in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        if len(rows) >= METHOD.fewest_alike and (terms := design(day[rows])).any()
    ]
    left, kept = happened.copy(), np.ones(len(day))
    # Taking each out in turn comes to the joint fit.
    for rows, basis in fits * _SWEEPS:
        left[rows] -= basis @ (basis.T @ left[rows])
        kept[rows] = 1 - basis.shape[1] / len(rows)
    return left / kept[:, None]


def recall_test(
    propensity: Floats, right: Floats, gain: Floats, panel: Panel, *, by_name: bool
) -> RecallTest:
    """Test that the means of a × r and of (a − mean a) × g are above zero.

    Here a is the propensity, r how much more often than chance each recollection was right, and
    g the forecast's gain. A model that is sure throughout leaves nothing to contrast, and then
    the mean of g will do. Where it was asked `by_name`, so that only memory makes it right, a × r
    is tried in place of a as well. The mean of a × g must then be above zero too, since luck that
    a guess shares with a forecast also makes r and g rise together.

    The tests are one-sided, on blocks of time that are about a horizon long, since memory that
    ends would pass for a slow drift in the usual test of a mean.
    """
    on_dates = len(panel.starts) >= METHOD.fewest_units
    blocks = _blocks(panel) if on_dates else panel.by_question

    def p(values: Floats) -> float:
        found = estimate_mean(values, blocks)
        return found.p / 2 if found.mean > 0 else 1.0

    def p_rises_with(sign: Floats) -> float:
        return p((sign - sign.mean()) * (gain - gain.mean()))

    def mean(values: Floats, weights: Floats) -> float:
        return float(np.average(values, weights=weights)) if weights.any() else np.nan

    usual = float(propensity.mean())
    tests = [p_rises_with(propensity)] if np.ptp(propensity) else []
    if by_name and np.ptp(propensity * right):
        tests.append(max(p_rises_with(propensity * right), p(propensity * gain)))
    tests += [p(gain)] if usual >= METHOD.sure_throughout else []
    return RecallTest(
        n=panel.events,
        propensity=usual,
        recall=mean(right, propensity),
        p_recall=p(propensity * right),
        gain_when_sure=mean(gain, propensity),
        gain_when_unsure=mean(gain, 1 - propensity),
        p_gain=min([1.0, *(len(tests) * each for each in tests)]),
        on_dates=on_dates,
    )


def _calendar(day: Indices) -> Floats:
    fewest = METHOD.fewest_in_group
    return np.hstack([_indicators(_month(day), fewest), _indicators(day % 7, fewest)])


def _history(day: Indices) -> Floats:
    """A broken line through time, a yearly wave and a rate for each month, as far as rows allow."""
    if (count := len(day)) < METHOD.fewest_units:
        return np.ones((count, 1))
    pieces = min(max(count // METHOD.rows_in_trend, 1), _MOST_PIECES)
    line = 1 - np.abs(np.linspace(0, pieces, count)[:, None] - np.arange(pieces + 1))
    if count < METHOD.fewest_rows:
        return line
    angle = 2 * np.pi * _month(day) / 12
    months = _indicators(_month(day), METHOD.fewest_in_month)
    return np.column_stack([line.clip(min=0), np.sin(angle), np.cos(angle), months])


def _month(day: Indices) -> Indices:
    return day.astype("M8[D]").astype("M8[M]").astype(np.intp) % 12


def _indicators(codes: Indices, fewest: int) -> Floats:
    return np.equal.outer(codes, np.flatnonzero(np.bincount(codes) >= fewest)).astype(np.float64)


def _blocks(panel: Panel) -> Panel:
    """Stretches of time with about as many rows each. No date is split."""
    count = max(panel.windows, METHOD.short_record_df)
    earlier = panel.unit[panel.order].searchsorted(panel.unit)
    block = (earlier * (count / len(earlier))).astype(np.intp)
    return Panel(block, panel.event, panel.opens_at, clustered=True)
