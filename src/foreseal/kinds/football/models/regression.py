"""Attacks and defences as a regression: its parameters, its design and its priors.

A side's expected goals are exp(level + its attack + the opponent's weakness), times exp(advantage)
at its own ground. Where competitions are linked, each adds to the level and to the advantage, and
a side is drawn towards the strength of its group: its division or country.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import log
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foreseal.core.scores import Floats
from foreseal.kinds.football.history import Codes, weights_at
from foreseal.kinds.football.models.posterior import RHO, LowScores, Posterior, Prior, Rates, totals
from foreseal.kinds.football.models.scorelines import USUAL_GOALS, refuse_crowd
from foreseal.kinds.football.view import MatchView

# What a parameter is, and the side, group or competition that it is of. "" is all competitions.
Label = tuple[str, str | None]
LEVEL, ADVANTAGE = -3, -2
_SHARED: list[Label] = [("level", ""), ("advantage", ""), ("rho", "")]
_USUAL = np.array([log(USUAL_GOALS[1]), log(USUAL_GOALS[0] / USUAL_GOALS[1]), 0.0])
# One match tells this much about a log rate. Level, advantage and ρ are held a little tighter.
_PRECISION_PER_MATCH = sum(USUAL_GOALS) / 2
_SHARED_PRIOR = 4
# Below this weight of matches, the likelihood of ρ is wild and may have no peak. So ρ is held near
# zero, by a precision that falls from this to nothing.
_THIN_HISTORY, _RHO_PRECISION = 200, 200
_TINY = 1e-300


class Pooling(NamedTuple):
    """The priors of linked competitions, each as a number of matches."""

    # Beside `m`, that a side is like its group.
    side: float
    # That a group is like the others.
    group: float
    # That a competition's level, and its home advantage, are like those of the others.
    level: float
    advantage: float


# `python -m benchmarks.fit_pooling` prints these, from matches before July 2021 alone.
POOLING = Pooling(5, 5, 30, 100)


class Assumptions(NamedTuple):
    half_life_days: float
    window_days: float
    m: float
    # How much less is expected of a side that has missed the whole window.
    handicap: float
    # Whether ρ is fitted.
    dependent: bool

    def prior_matches(self, has_group: bool) -> float:
        return self.m + POOLING.side * has_group


class GoalRegression:
    """The regression for one view, and for as many of the next as bring no new parameter."""

    def __init__(self, views: Sequence[MatchView], assumed: Assumptions) -> None:
        self._assumed, first, last = assumed, views[0].pool, views[-1].pool
        rows = first.recent(views[0].today, assumed.window_days)
        (groups, group_names), (competitions, titles) = last.groups, last.competitions
        later = np.arange(len(first), len(last))
        members, entered = (
            last.sides[:, r] * len(group_names) + groups[:, r] for r in (rows, later)
        )
        memberships, played_in = np.unique(members), np.unique(competitions[rows])
        is_new = ~np.isin(entered, memberships).all(axis=0) | ~np.isin(
            competitions[later], played_in
        )
        stop = later[is_new].min(initial=len(last))
        self.views = list(takewhile(lambda view: len(view.pool) <= stop, views))
        rows = np.append(rows, np.arange(len(first), len(self.views[-1].pool)))
        of_side, of_group = np.divmod(memberships, max(len(group_names), 1))
        sides, self._side_of = np.unique(of_side, return_inverse=True)
        refuse_crowd(views[0], len(sides))
        own_groups, self._group_of = np.unique(of_group, return_inverse=True)
        self._has_groups = last.has_groups
        names = last.names
        self.sides = [names[code] for code in sides.tolist()]
        self.labels: list[Label] = [
            (part, s) for part in ("weakness", "attack") for s in self.sides
        ]
        self.labels += [("strength", group_names[g]) for g in own_groups if self._has_groups]
        self._first_level, self._competitions = len(self.labels), len(played_in) * first.linked
        for part in ("level", "advantage") if first.linked else ():
            self.labels += [(part, titles[code]) for code in played_in]
        self.labels += _SHARED
        self._members = memberships.searchsorted(
            last.sides[:, rows] * len(group_names) + groups[:, rows]
        )
        self._pairs = self._side_of[self._members]
        self._grounds = 2 * played_in.searchsorted(competitions[rows]) + last.hosted[rows]
        self.goals = last.goals(rows)
        # By match and view.
        self.weights = _weights(self.views, rows, assumed)
        self._shares = _sums(self._members, len(memberships)) @ self.weights
        # The weight of each side's matches, by view.
        self.played: Floats = _sums(self._side_of[None], len(sides)) @ self._shares
        n, grounds = len(sides), np.array([self._grounds, self._grounds // 2 * 2])
        # A rate has two factors: the defender's, and the attacker's on some ground.
        attacks, attack_of = np.unique(grounds * n + self._pairs, return_inverse=True)
        self._design = self._factors_for(*np.divmod(attacks, n or 1))
        # Their rows in the design: by factor, role and match.
        self._factors = np.array([self._pairs[::-1], n + attack_of.reshape(2, -1)])

    def fit(self, start: dict[Label, float]) -> Floats:
        """Return the parameters for the first view and some that follow, in rows."""
        start = dict(zip(_SHARED, _USUAL, strict=True)) | start
        posterior = Posterior(self._rates(), self._low_scores(), self._prior(), self._flat())
        return posterior.peaks(np.array([start.get(label, 0.0) for label in self.labels]))

    def rates(self, point: Floats) -> Floats:
        """Return the expected goals in each match, at home and away."""
        return np.asarray(np.exp(self._design @ point)[self._factors].prod(axis=0))

    def _factors_for(self, grounds: Codes, attackers: Codes) -> Any:
        size, n, (competitions, hosted) = len(self.labels), len(self.sides), np.divmod(grounds, 2)
        terms: list[tuple[Any, Any]] = [(n + attackers, 1)]
        if self._competitions:
            levels = self._first_level + competitions
            terms += [(levels, 1), (levels + self._competitions, hosted)]
        terms += [(size + LEVEL, 1), (size + ADVANTAGE, hosted)]
        defences = _design([(np.arange(n), 1)], n, size)
        return sparse.vstack([defences, _design(terms, len(grounds), size)], format="csr")

    def _rates(self) -> Rates:
        """Matches with the same two factors share a rate."""
        size, (defences, attacks) = self._design.shape[0], self._factors
        cells, cell_of = np.unique(attacks * size + defences, return_inverse=True)
        exposure = _sums(cell_of.reshape(2, -1), len(cells)) @ self.weights
        goals = (
            _sums(self._factors.reshape(4, -1), size, np.tile(self.goals, (2, 1))) @ self.weights
        )
        pairs = np.array(np.divmod(cells, size or 1))
        return Rates(self._design, goals, pairs, _sums(pairs, size), exposure)

    def _flat(self) -> Floats:
        """Every weakness, or every attack, can rise by as much as the level falls."""
        flat, n = np.zeros((2, len(self.labels))), len(self.sides)
        flat[0, :n], flat[1, n : 2 * n], flat[:, LEVEL] = 1, 1, -1
        return flat[: 2 if n else 0]

    def _low_scores(self) -> LowScores:
        (home, away), is_used = self.goals, self._assumed.dependent
        low = ((home + away <= 1) & is_used).nonzero()[0]
        blank = 1 - self.goals[:, low]
        terms = list(zip(self._factors.reshape(4, -1)[:, low], [*blank, *blank], strict=True))
        design = _design(terms, len(low), self._design.shape[0]) @ self._design
        one_all = totals(self.weights[(home * away == 1) & is_used])
        return LowScores(design, 3 - 2 * blank.sum(axis=0), self.weights[low], one_all)

    def _prior(self) -> Prior:
        """A belief about each parameter, then those about sides."""
        size, n = len(self.labels), len(self.sides)
        mean, matches = np.zeros((2, size, len(self.views)))
        mean[LEVEL:], matches[LEVEL:] = _USUAL[:, None], _SHARED_PRIOR * self._assumed.m
        thinness = np.maximum(1 - totals(self.weights) / _THIN_HISTORY, 0)
        matches[RHO] += _RHO_PRECISION / _PRECISION_PER_MATCH * thinness
        # A side that has left the window bears on nothing, and is only held still.
        matches[: 2 * n] = np.tile(self.played == 0, (2, 1))
        matches[2 * n : self._first_level] = POOLING.group
        own = np.repeat([POOLING.level, POOLING.advantage], self._competitions)
        matches[self._first_level : LEVEL] = own[:, None]
        beliefs = [(sparse.eye_array(size, format="csr"), mean, matches), *self._side_beliefs()]
        designs, means, weights = zip(*beliefs, strict=True)
        precision = _PRECISION_PER_MATCH * np.vstack(weights)
        return Prior(sparse.vstack(designs, format="csr"), np.vstack(means), precision)

    def _side_beliefs(self) -> Iterator[tuple[Any, Floats, Floats]]:
        """Yield rows of the prior's design, with their means and the matches that they count for.

        A side is expected to be like its groups, each by its share of the side's matches.
        """
        size, n, assumed = len(self.labels), len(self.sides), self._assumed
        played, groups = self.played[self._side_of], 2 * n + self._group_of
        most = np.full((self._group_of.max(initial=0) + 1, len(self.views)), _TINY)
        np.maximum.at(most, self._group_of, played * (self._shares > 0))
        handicaps = assumed.handicap * (1 - played / most[self._group_of]).clip(0)
        shares = self._shares / np.maximum(played, _TINY)
        matches = assumed.prior_matches(self._has_groups)
        for first, sign in ((0, 1), (n, -1)):
            terms = [(first + self._side_of, 1), (groups, sign * self._has_groups)]
            yield _design(terms, len(played), size), sign * handicaps, matches * shares
        # Those beliefs would also draw a side's two groups together, which this takes back.
        one, other = np.triu(self._side_of[:, None] == self._side_of, 1).nonzero()
        gaps = _design([(groups[one], 1), (groups[other], -1)], len(one), size)
        yield gaps, handicaps[one] - handicaps[other], -2 * matches * shares[one] * shares[other]


def _weights(views: Sequence[MatchView], rows: Any, assumed: Assumptions) -> Floats:
    """Each age is weighed once, since there are far fewer of them than of matches times days."""
    ages = np.array([view.today for view in views]) - views[-1].pool.days[rows, None]
    oldest = min(ages.max(initial=0), int(assumed.window_days))
    by_age = np.append(weights_at(np.arange(oldest + 1), assumed.half_life_days), 0)
    weights = by_age.take(ages, mode="clip")
    later = slice(rows.searchsorted(len(views[0].pool)), None)
    weights[later] *= rows[later, None] < [len(view.pool) for view in views]
    return np.asarray(weights)


def _design(terms: Sequence[tuple[Any, Any]], height: int, width: int) -> Any:
    """Return a sparse matrix. Each term gives a column and a value for every row."""
    columns, values = np.empty((height, len(terms)), np.int32), np.empty((height, len(terms)))
    for place, (column, value) in enumerate(terms):
        columns[:, place], values[:, place] = column, value
    starts = np.arange(height + 1, dtype=np.int32) * len(terms)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), starts), (height, width))
    matrix.eliminate_zeros()
    return matrix


def _sums(keys: Codes, size: int, values: Any = 1) -> Any:
    """Return the matrix that adds each row of another, times its values, to each of its keys."""
    terms = zip(keys, np.broadcast_to(values, keys.shape), strict=True)
    return _design(list(terms), keys.shape[1], size).T
