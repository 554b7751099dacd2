"""Scores: each turns forecasts and outcomes into one value a forecast. Lower is better.

`probs` is either the probability of outcome 1 of two, with shape (n,), or one column for each of k
outcomes, with shape (n, k). Its `outcomes` are the indices of what happened. All must be valid.
"""

import math
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreseal.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Kernel = Callable[[Floats, NDArray[Any]], Floats]
_ROWS_TRIED = 8


@dataclass(frozen=True)
class Score:
    """A loss that a verdict can rest on.

    Parameters
    ----------
    name
        Its key in the JSON.
    kernel
        `kernel(forecasts, outcomes)` takes arrays and returns one loss for each forecast.
    label
        Its name inside a sentence. By default, `name`.
    bound
        The most by which the losses of two forecasts can differ.
    is_relative
        Each loss is divided by the last price, so that every question weighs the same.

    Examples
    --------
    >>> cubed = foreseal.Score("cubed", lambda p, outcome: abs(p - outcome) ** 3, bound=1)
    >>> foreseal.evaluate("forecasts.csv", score=cubed).to_dict()["score"]
    'cubed'
    """

    name: str
    kernel: Kernel
    label: str = ""
    bound: float = math.inf
    is_relative: bool = False

    def __call__(self, forecasts: Floats, outcomes: NDArray[Any], last: Floats) -> Floats:
        losses = self.kernel(forecasts, outcomes)
        return per_price(losses, last) if self.is_relative else losses

    def __getstate__(self) -> dict[str, Any]:
        """A result keeps its losses, so it can be pickled without a user's lambda."""
        try:
            pickle.dumps(self.kernel)
        except (pickle.PicklingError, AttributeError):
            return {**vars(self), "kernel": None}
        return vars(self)


def own_score(function: Score | Callable[..., Any]) -> Score:
    """Wrap a user's `function(forecast, outcome)`, written for arrays or for one forecast."""
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    score = function if isinstance(function, Score) else Score(name, function)

    def kernel(forecasts: Floats, outcomes: NDArray[Any]) -> Floats:
        # A built-in rival may have no forecast.
        is_given = ~np.isnan(forecasts).any(axis=tuple(range(1, forecasts.ndim)))
        losses = np.full(len(outcomes), np.nan)
        if not is_given.any():
            return losses
        found = _losses(score.kernel, forecasts[is_given], outcomes[is_given])
        if found.shape != (is_given.sum(),) or np.isnan(found).any():
            raise InputError(f"The score {score.name} must give one number for each forecast.")
        losses[is_given] = found
        return losses

    return Score(score.name, kernel, score.label, score.bound, score.is_relative)


def _losses(function: Callable[..., Any], forecasts: Floats, outcomes: NDArray[Any]) -> Floats:
    """All at once, unless single forecasts show that it would mix them, as `np.median` does."""

    def one_by_one(rows: Indices | slice) -> Floats:
        return np.array(list(map(function, forecasts[rows].copy(), outcomes[rows])), np.float64)

    try:
        losses = np.asarray(function(forecasts.copy(), outcomes.copy()), np.float64)
    except (TypeError, ValueError, IndexError):
        losses = np.empty(())
    if losses.shape != outcomes.shape:
        return one_by_one(slice(None))
    tried = np.unique(np.linspace(0, len(losses), _ROWS_TRIED, endpoint=False).astype(np.intp))
    try:
        with np.errstate(all="ignore"):
            alone = one_by_one(tried)
    # A function that is written for arrays may fail on one forecast in any way.
    except Exception:
        return losses
    is_for_one = alone.shape == tried.shape and np.isfinite(alone).all()
    is_mixed = is_for_one and not np.allclose(alone, losses[tried], atol=0)
    return one_by_one(slice(None)) if is_mixed else losses


def per_price(values: Floats, last: Floats) -> Floats:
    """Each value as a share of its last price. NaN where that is not positive."""
    return values / np.where(last > 0, last, np.nan)


def brier(probs: Floats, outcomes: Indices) -> Floats:
    """The Brier score: (p − y)² for yes or no, and Σ (pᵢ − yᵢ)² over several outcomes.

    Brier (1950), Verification of forecasts expressed in terms of probability.

    Examples
    --------
    >>> brier(np.array([[0.5, 0.25, 0.25]]), np.array([1])).tolist()
    [0.875]
    """
    if probs.ndim == 1:
        gaps: Floats = probs - outcomes
        return np.square(gaps, out=gaps)
    gaps = probs - np.eye(probs.shape[1], dtype=np.bool_).take(outcomes, axis=0)
    return np.asarray(np.einsum("ij,ij->i", gaps, gaps))


def log_loss(probs: Floats, outcomes: Indices) -> Floats:
    """The logarithmic score: −ln of the probability given to what happened. It is never clipped.

    Good (1952), Rational decisions.

    Examples
    --------
    >>> log_loss(np.array([0.0, 1.0]), np.array([1, 1])).tolist()
    [inf, 0.0]
    """
    given = _given(probs, outcomes)
    with np.errstate(divide="ignore"):
        np.log(given, out=given)
    return np.abs(given, out=given)


def rps(probs: Floats, outcomes: Indices) -> Floats:
    """The ranked probability score: Σ (Pᵢ − Yᵢ)² / (k − 1), over cumulative probabilities.

    Epstein (1969), A scoring system for probability forecasts of ranked categories.

    Examples
    --------
    >>> rps(np.array([[0.5, 0.25, 0.25]]), np.array([1])).tolist()
    [0.15625]
    """
    if probs.ndim == 1:
        return brier(probs, outcomes)
    cuts = probs.shape[1] - 1
    reached, total = np.zeros((2, len(probs)))
    for cut in range(cuts):
        reached += probs[:, cut]
        total += brier(reached, (outcomes <= cut).view(np.int8))
    return np.asarray(total / cuts)


def accuracy(probs: Floats, outcomes: Indices) -> Floats:
    """1 where the likeliest outcome happened. Outcomes that tie for likeliest share the point.

    >>> accuracy(np.array([0.6, 0.6, 0.5]), np.array([1, 0, 1])).tolist()
    [1.0, 0.0, 0.5]
    """
    if probs.ndim == 1:
        hits: Floats = ((probs > 0.5) == outcomes).astype(np.float64)
        hits[probs == 0.5] = 0.5
        return hits
    highest = confidence(probs)
    ties = sum(column == highest for column in probs.T)
    return np.asarray((_given(probs, outcomes) == highest) / ties)


def confidence(probs: Floats) -> Floats:
    """The probability of the likeliest outcome."""
    if probs.ndim == 2:
        return np.asarray(reduce(np.maximum, probs.T))
    rest = 1 - probs
    return np.asarray(np.maximum(probs, rest, out=rest))


def absolute_error(values: Floats, outcomes: Floats) -> Floats:
    """|x − y|, which the median minimises."""
    gaps = values - outcomes
    return np.abs(gaps, out=gaps)


def squared_error(values: Floats, outcomes: Floats) -> Floats:
    """(x − y)², which the mean minimises."""
    gaps = values - outcomes
    return np.square(gaps, out=gaps)


def pinball(quantiles: Floats, outcomes: Floats, levels: Sequence[float]) -> Floats:
    """The quantile loss: the mean over `levels` τ of (y − q)(τ − [y < q]).

    Koenker and Bassett (1978), Regression quantiles. Twice it is the weighted interval score of
    Bracher, Ray, Gneiting and Reich (2021).

    Examples
    --------
    >>> pinball(np.array([[8.0, 12.0]]), np.array([16.0]), [0.25, 0.75]).tolist()
    [2.5]
    """
    total = np.zeros(len(outcomes))
    for level, column in zip(levels, np.atleast_2d(quantiles.T), strict=True):
        gaps = outcomes - column
        gaps *= level - (gaps < 0)
        total += gaps
    return total / len(levels)


def _given(probs: Floats, outcomes: Indices) -> Floats:
    if probs.ndim == 2:
        return probs[np.arange(len(probs)), outcomes]
    # p − 0 is exact, so a tiny probability of what happened keeps its digits.
    given: Floats = probs - (outcomes == 0)
    return np.abs(given, out=given)
