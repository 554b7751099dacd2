"""Does a forecaster carry information that the baseline lacks, even if it loses alone?"""

from dataclasses import replace

import numpy as np

from foreseal.core.scores import Floats, Indices
from foreseal.core.types.base import ForecastType
from foreseal.core.types.numeric import Point
from foreseal.evaluation.comparison import Comparison, is_tested_on_questions
from foreseal.evaluation.scoring import ScoreSeries
from foreseal.stats.dependence import dot
from foreseal.stats.mean import estimate_mean, estimate_on_questions

# A forecast that the baseline explains to within this share differs from it by rounding alone.
_ROUNDING = 1e-9


def encompassing(shared: ScoreSeries, groups: Indices) -> tuple[Comparison, float] | None:
    """Test the weight λ of the forecast f in the regression y = g(b) + λ f.

    g is a cubic in the baseline b, with a level for each of `groups`, so that recalibrating the
    baseline earns nothing. It also holds a probability with its log odds halved and doubled, and
    for amounts the level from which they move. With f and y less their fits on g, λ is
    Σ f y / Σ f², and the test is of the mean of f y. Fair and Shiller (1990), Comparing information
    in forecasts from econometric models; Harvey, Leybourne and Newbold (1998), Tests for forecast
    encompassing.

    Returns the test, of minus that mean, and the mean of f². None where there is nothing to test.
    """
    table, panel = shared.table, shared.panel
    if not len(shared) or (columns := _on_one_scale(table.record.type, shared)) is None:
        return None
    own, theirs, outcome, *controls = columns
    on_questions = is_tested_on_questions(shared, shared.baseline)
    stacked = np.vstack(
        [own, outcome, theirs, theirs * theirs, theirs * theirs * theirs, *controls]
    )
    rows = _less_group_means(stacked, groups)
    if on_questions:
        rows -= panel.rounds.unit_means(rows.T).T
    both, basis = np.split(rows, [2 * len(own)])
    gram, moments = (np.einsum("ik,jk->ij", basis, each) for each in (basis, both))
    fit = np.linalg.lstsq(gram, moments, rcond=_ROUNDING)[0]
    news, surprise = np.split(both - np.einsum("ij,ik->jk", fit, basis), 2)
    spread = dot(news.ravel(), news.ravel()) / len(shared)
    if not spread > _ROUNDING * float(np.square(own).mean()):
        return None
    gains = shared.weighed(-(news * surprise).sum(axis=0))
    swings = (2 * np.sqrt(dot(gains, gains) / len(gains)),) * 2
    if on_questions:
        estimate = estimate_on_questions(gains, gains, panel, swings)
    else:
        estimate = estimate_mean(gains, panel, swings, lambda: news.T)
    # Each fitted term uses up an event.
    kept = 1 - (np.linalg.matrix_rank(gram) + groups.max() + 1) / estimate.events
    estimate = (
        replace(estimate, std_error=estimate.std_error / np.sqrt(kept))
        if kept > 0
        else replace(estimate, df=0)
    )
    return Comparison(
        estimate, np.nan, np.nan, np.inf, table.protocol.is_anytime(shared.name)
    ), spread


def _on_one_scale(own: ForecastType, shared: ScoreSeries) -> tuple[Floats, ...] | None:
    """The forecasts, the baseline's, the outcomes and further controls, with a row a column."""
    forecasts = shared["forecast"], shared.baseline["forecast"]
    if own.labels:
        happened = np.arange(len(own.labels))[-len(own.columns) :, None] == shared.outcome
        mine, theirs = (np.atleast_2d(each.T) for each in forecasts)
        rest = (1 - theirs).clip(min=0)
        pairs = (np.sqrt(theirs), np.sqrt(rest)), (theirs * theirs, rest * rest)
        return mine, theirs, happened.astype(np.float64), *(a / (a + b) for a, b in pairs)
    if not isinstance(own, Point):
        return None
    amounts = np.array([*map(own.median, forecasts), shared.outcome])
    last = shared.table.schedule.last[shared.slots]
    start = last if np.isfinite(last).all() else amounts[1]
    is_ratio = (start > 0).all()
    moves = (amounts - start) / (start if is_ratio else 1)
    if not np.isfinite(moves).all():
        return None
    level = 1 / start if is_ratio else start
    level = (level - level.mean())[None] / (np.ptp(level) or 1)
    return *(moves[:, None] / (np.abs(moves).max() or 1)), level, level * level


def _less_group_means(rows: Floats, groups: Indices) -> Floats:
    if not groups.any():
        return np.asarray(rows - rows.mean(axis=1, keepdims=True))
    sizes = np.bincount(groups).clip(min=1)
    return np.array([row - (np.bincount(groups, row) / sizes)[groups] for row in rows])
