"""Averages over time, on questions whose outcome decides how long they last.

A day of a question that ends early weighs more in its average, so leaning towards the outcome that
ends it would pay. So would withdrawing a forecast once it is ahead. The score is proper again when
the time that was lost counts as a tie.
"""

import numpy as np

from foreseal.core.groups import UNSET
from foreseal.core.scores import Floats
from foreseal.evaluation.comparison import Comparison, compare
from foreseal.evaluation.schedule import Times
from foreseal.evaluation.scoring import ScoreSeries
from foreseal.evaluation.standing import INSTANT, TimeAverages
from foreseal.stats.distributions import normal_isf
from foreseal.stats.method import METHOD


def with_lost_time(shared: ScoreSeries) -> Comparison | None:
    """Compare with the baseline over each question's scheduled life. None if no time was lost."""
    if not isinstance(shared.columns, TimeAverages):
        return None
    standing, event = shared.table.standing, shared.table.schedule.event[shared.slots]
    stood, unstated = shared.columns.lengths[shared.index], np.full(len(standing.closes), UNSET)
    latest = np.maximum(
        *(standing.of_events(end, unstated) for end in ("closed_at", "resolves_by"))
    )
    deadline, closes = standing.of_events("closes_by", latest)[event], standing.closes[event]
    overlaps = shared.columns.overlaps
    first = overlaps.runs[shared.index]
    began = np.maximum(*(standing.start[rows[first]] for rows in (overlaps.own, overlaps.theirs)))
    held = stood / (np.maximum(deadline, closes) + 1 - standing.time[began])
    if (deadline <= closes).all() and _lasts_by_outcome(shared, closes - standing.opens[event]):
        # With no deadline to go by, every day of every question weighs the same.
        held = stood
    elif (held > 1 - INSTANT).all():
        return None
    return compare(*(_scaled(each, held / held.mean()) for each in (shared, shared.baseline)))


def _lasts_by_outcome(shared: ScoreSeries, life: Times) -> bool:
    """Whether how long a question lasted goes with its outcome, by their rank correlation."""
    if not (np.ptp(life) and np.ptp(shared.outcome)):
        return False
    ranks = [np.sort(each).searchsorted(each) for each in (life, shared.outcome)]
    return bool(
        abs(np.asarray(np.corrcoef(ranks))[0, 1]) * np.sqrt(len(life)) > normal_isf(METHOD.level)
    )


def _scaled(series: ScoreSeries, factors: Floats) -> ScoreSeries:
    names = {"slot", "forecast", "accuracy", "loss", "losses_if"} & series.columns.keys()
    columns = {name: series[name] for name in names}
    columns |= {name: (columns[name].T * factors).T for name in names & {"loss", "losses_if"}}
    return ScoreSeries(series.table, series.name, columns, slice(0, len(series)))
