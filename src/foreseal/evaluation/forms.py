"""What each form of forecast supplies. All that follows scoring needs only a loss for each row."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreseal.evaluation import numeric
from foreseal.evaluation.schedule import Schedule
from foreseal.record import Record
from foreseal.scores import probability
from foreseal.scores.numeric import absolute_error, pinball, squared_error
from foreseal.scores.probability import Floats

Kernel = Callable[[Floats, NDArray[Any]], Floats]
Forecasting = Callable[[Schedule], Floats]
# A loss with this prefix is divided by the last price, so that every question weighs the same.
SCALED = "scaled_"


class Scoring(NamedTuple):
    """The scores and built-in baselines of one form. The first of each is the default."""

    # The scores that a verdict can rest on. Lower is better.
    losses: Mapping[str, Kernel]
    # The mean scores to report, from forecasts, outcomes and last prices.
    summary: Callable[[Floats, NDArray[Any], Floats], dict[str, float]]
    # NaN in the slots where one has no forecast.
    baselines: Mapping[str, Forecasting]
    # What a missing or late answer is scored as.
    fallback: Forecasting
    # The most by which two forecasts can differ in a loss, where there is a limit.
    ranges: Mapping[str, float]
    # The built-in baseline that learns as it goes, and so starts weak. `better` must also beat its
    # best form in hindsight, which is made from outcomes and last prices.
    learner: str | None
    hindsight: Callable[[NDArray[Any], Floats], Floats]


def scoring_for(record: Record) -> Scoring:
    if record.labels:
        return _probability_scoring(len(record.labels))
    return _numeric_scoring(record.levels)


def best_constant(outcome: NDArray[Any], labels: int) -> Floats:
    """The frequencies of these outcomes, as a forecast for each. No constant scores better."""
    frequencies = np.bincount(outcome, minlength=labels) / len(outcome)
    return _as_forecasts(np.broadcast_to(frequencies, (len(outcome), labels)))


def _probability_scoring(labels: int) -> Scoring:
    uniform = partial(_uniform, labels)
    return Scoring(
        losses={
            "brier": probability.brier,
            "log_loss": probability.log_loss,
            "rps": probability.rps,
        },
        summary=_probability_summary,
        baselines={"base-rate": partial(_base_rate, labels), "uniform": uniform},
        fallback=uniform,
        ranges={"brier": 1.0 if labels == 2 else 2.0, "rps": 1.0},
        learner="base-rate",
        hindsight=lambda outcome, _: best_constant(outcome, labels),
    )


def _numeric_scoring(levels: tuple[float, ...]) -> Scoring:
    """A point forecast has no levels."""
    losses: dict[str, Kernel] = {}
    if levels:
        losses["pinball"] = losses[f"{SCALED}pinball"] = partial(pinball, levels=levels)
        losses["wis"] = lambda forecast, outcome: 2 * pinball(forecast, outcome, levels)
    if not levels or 0.5 in levels:
        losses["mae"] = losses[f"{SCALED}mae"] = partial(_of_median, absolute_error, levels)
        losses["mse"] = partial(_of_median, squared_error, levels)
    return Scoring(
        losses=losses,
        summary=partial(numeric.summary, levels),
        baselines={numeric.LAST_PRICE: partial(numeric.last_price, levels)},
        fallback=partial(numeric.uninformed, levels),
        ranges={},
        learner=numeric.LAST_PRICE if levels else None,
        hindsight=partial(numeric.best_spread, levels),
    )


def _of_median(
    kernel: Kernel, levels: tuple[float, ...], forecast: Floats, outcome: Floats
) -> Floats:
    return kernel(numeric.median(levels, forecast), outcome)


def _probability_summary(forecast: Floats, outcome: NDArray[Any], _: Floats) -> dict[str, float]:
    kernels = (probability.brier, probability.log_loss, probability.rps, probability.accuracy)
    return {kernel.__name__: float(kernel(forecast, outcome).mean()) for kernel in kernels}


def _uniform(labels: int, schedule: Schedule) -> Floats:
    return _as_forecasts(np.broadcast_to(1 / labels, (len(schedule), labels)))


def _base_rate(labels: int, schedule: Schedule) -> Floats:
    """(k + 1) / (n + outcomes), over the events that resolved strictly before each slot."""
    slot_of_event = np.full(schedule.event.max(initial=0) + 1, -1)
    slot_of_event[schedule.event] = np.arange(len(schedule))
    events = slot_of_event[slot_of_event >= 0]
    resolved_at, outcome = schedule.resolved_at[events], schedule.outcome[events]
    rates = np.empty((labels, len(schedule)))
    for label in range(labels):
        happened_at = np.sort(resolved_at[outcome == label])
        rates[label] = np.searchsorted(happened_at, schedule.asked_at) + 1
    return _as_forecasts(rates.T / rates.sum(axis=0)[:, None]).copy(order="F")


def _as_forecasts(table: Floats) -> Floats:
    return table[:, 1] if table.shape[1] == 2 else table
