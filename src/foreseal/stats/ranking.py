"""Places on a leaderboard whose entrants answered different questions."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from foreseal.core.scores import Floats, Indices
from foreseal.stats.distributions import t_isf
from foreseal.stats.method import METHOD

# With more entrants, the system is solved by conjugate gradients.
_MOST_DIRECT = 1000
# A table with fewer cells than this for each answer multiplies faster as a dense one.
_DENSE_ENOUGH = 30
_EPSILON = float(np.finfo(float).eps)


class Ranking(NamedTuple):
    """One value for each entrant."""

    adjusted: Floats
    place: Indices
    low: Indices
    high: Indices
    # A code for those that are linked by a chain of shared questions.
    group: Indices


def rank(
    entrant: Indices, question: Indices, loss: Floats, weight: Floats, period: Indices
) -> Ranking:
    """Rank by the entrant's effect in the model loss = entrant + question + noise.

    Each array has a value for each answer, in order of `entrant`. Codes have no gaps. Eliminating
    the questions leaves a system as large as the field. Abowd, Creecy and Kramarz (2002), Computing
    person and firm effects using linked longitudinal employer-employee data.

    A short record is shrunk towards the field that it met, and the longest not at all. A place's
    interval holds all that do not clearly differ from it, and allows for a `period`'s luck.
    """
    count, questions = int(entrant[-1]) + 1, int(question.max()) + 1
    starts = entrant.searchsorted(np.arange(count + 1, dtype=entrant.dtype))

    def by_entrant(values: Floats) -> Floats:
        return np.add.reduceat(values, starts[:-1])

    weighed = weight * loss
    size, total = by_entrant(weight), by_entrant(weighed)
    field = np.bincount(question, weight)
    mean_loss, root = np.bincount(question, weighed) / field, np.sqrt(field)
    np.divide(weight, root.take(question), out=weighed)
    scaled = _table(weighed, question, starts, questions)
    # An answer is compared with the others to its question, and so is worth less among few.
    worth = (size - by_entrant(weighed**2)).clip(min=_EPSILON)
    group = _groups(question, starts, questions)
    effect, covariance = _solve(scaled, size, total - scaled @ (root * mean_loss), group)
    met = scaled.T @ effect / root
    peers = scaled @ (root * met) / size
    difficulty = mean_loss - met
    residual = np.subtract(loss, effect.repeat(np.diff(starts)), out=weighed)
    residual -= difficulty.take(question)
    residual *= weight

    df = max(len(loss) - count - questions + int(group.max()) + 1, 0)
    squares = by_entrant(residual * residual)
    noise = squares.sum() / df if df else np.inf
    prior = METHOD.fewest_in_group
    own_noise = (squares + prior * noise) / (worth + prior - 1)
    own_noise += _lasting_luck(entrant, period, residual, noise, worth)
    # An interval's end rests on many comparisons, so each gets half of the usual level.
    reach = t_isf(METHOD.level / 4, max(df, 1)) * np.sqrt(own_noise)

    spread = np.average((effect - peers) ** 2 - noise / worth, weights=worth) if df else 0
    doubt = max(spread, 0) / (noise or 1) + 1 / worth
    of_question = np.zeros(questions, np.intp)
    if group.any():
        of_question[question] = group[entrant]
    own_weight = field / np.bincount(question)
    level = np.bincount(of_question, difficulty * own_weight) / np.bincount(of_question, own_weight)
    kept = np.where(worth > 1e-9, doubt.min() / doubt, 1)
    adjusted = level[group] + peers + kept * (effect - peers)

    rounded = np.round(adjusted / (np.abs(adjusted).max() or 1), 10)
    place = 1 + np.sort(rounded).searchsorted(rounded)
    rounding = _EPSILON * float(np.square(adjusted).max())
    ahead, behind = _surely_apart(effect, covariance, reach, worth, group, rounding)
    low, high = np.minimum(1 + ahead, place), np.maximum(count - behind, place)
    return Ranking(adjusted, place, low, high, group)


def _table(values: Floats, question: Indices, starts: Indices, questions: int) -> Any:
    """A row for each entrant and a column for each question."""
    count = len(starts) - 1
    if count > _MOST_DIRECT or count * questions >= _DENSE_ENOUGH * len(values):
        return scipy.sparse.csr_array((values, question, starts), (count, questions))
    table = np.zeros((count, questions))
    for row, own in zip(table, map(slice, starts, starts[1:]), strict=True):
        np.add.at(row, question[own], values[own])
    return table


def _groups(question: Indices, starts: Indices, questions: int) -> Indices:
    count = len(starts) - 1
    if np.diff(starts).max() == questions:
        return np.zeros(count, np.intp)
    links = (np.ones(len(question)), question + count, np.pad(starts, (0, questions), "edge"))
    graph = scipy.sparse.csr_array(links, (count + questions,) * 2)
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1][:count])


def _solve(scaled: Any, size: Floats, surplus: Floats, group: Indices) -> tuple[Floats, Any]:
    """The effects, and, but for a crowd, their covariance for a noise of one.

    `scaled` has each answer's weight over the root of its question's total.
    """
    count, total = len(surplus), np.bincount(group, size)[group]
    if count > _MOST_DIRECT:

        def times(effect: Floats) -> Floats:
            centre = np.bincount(group, size * effect)[group] / total
            return np.asarray(size * (effect + centre) - scaled @ (scaled.T @ effect))

        solvers = scipy.sparse.linalg
        system, guess = (
            solvers.LinearOperator((count, count), each, dtype=float)
            for each in (times, lambda values: values / size)
        )
        return solvers.cg(system, surplus, rtol=1e-9, M=guess)[0], None
    centring = (group[:, None] == group) * np.outer(size, size / total)
    inverse = np.linalg.inv(np.diag(size) + centring - scaled @ scaled.T)
    return inverse @ surplus, inverse


def _lasting_luck(
    entrant: Indices, period: Indices, residual: Floats, noise: float, worth: Floats
) -> Floats:
    """What luck that is common to an entrant's answers in one period adds to the noise of each."""
    periods = int(period.max()) + 1
    cell, shape = np.multiply(entrant, periods, dtype=np.intp), (len(worth), periods)
    cell += period
    sums, sizes = (
        np.bincount(cell, each, np.prod(shape)).reshape(shape) for each in (residual, None)
    )
    usual = np.square(sizes).sum(axis=1) / sizes.sum(axis=1)
    room = float((sizes.sum(axis=1) - usual).sum())
    if not (room and np.isfinite(noise)):
        return np.zeros(len(worth))
    between = float((sums * sums / sizes.clip(min=1)).sum())
    by_chance = noise * (np.count_nonzero(sizes) - len(worth)) * worth.sum() / len(entrant)
    return np.asarray(max(between - by_chance, 0) / room * (usual - 1))


def _surely_apart(
    effect: Floats, covariance: Any, reach: Floats, worth: Floats, group: Indices, rounding: float
) -> tuple[Indices, Indices]:
    """For each entrant, how many of its group are clearly better, and how many clearly worse.

    In a crowd, a sample stands for the rest, and effects are as good as independent.
    """
    step = -(-len(effect) // _MOST_DIRECT)
    rivals = np.argsort(effect)[step // 2 :: step]
    counts = np.zeros((2, len(effect)), np.intp)
    for own in np.array_split(np.arange(len(effect)), step):
        variance = 1 / worth[own, None] + 1 / worth[rivals]
        if covariance is not None:
            alone = covariance.diagonal()
            variance = alone[:, None] + alone[rivals] - 2 * covariance[:, rivals]
        share = worth[rivals] / (worth[own, None] + worth[rivals])
        noise = share * reach[own, None] ** 2 + (1 - share) * reach[rivals] ** 2
        gap = (effect[own, None] - effect[rivals]) * (group[own, None] == group[rivals])
        with np.errstate(invalid="ignore"):
            is_clear = gap * gap > noise * variance + rounding
        counts[:, own] = (is_clear & (gap > 0)).sum(axis=1), (is_clear & (gap < 0)).sum(axis=1)
    ahead, behind = (counts * step - (step - 1)).clip(min=0)
    return ahead, behind
