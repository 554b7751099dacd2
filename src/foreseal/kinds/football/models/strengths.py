"""Models that fit every side's attack and defence."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from itertools import islice, pairwise, takewhile
from math import exp
from typing import Annotated, ClassVar, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from foreseal.core.scores import Floats
from foreseal.forecasters.interface import Context
from foreseal.kinds.football.models.posterior import RHO
from foreseal.kinds.football.models.regression import (
    ADVANTAGE,
    LEVEL,
    Assumptions,
    GoalRegression,
    Label,
)
from foreseal.kinds.football.models.scorelines import Days, GoalModel, Rows, Scoring, matches_used
from foreseal.kinds.football.view import MatchView
from foreseal.study.settings import Settings

_MOST_DISPERSION = 0.5
_DAYS_AT_ONCE = 64

PriorMatches = Annotated[float, Field(ge=1e-6, le=1e6)]


class StrengthSettings(Settings):
    half_life_days: Days = 385
    window_days: Days = 1095
    # The prior counts as about this many matches of each side's own.
    m: PriorMatches = 0.5
    # Where linked competitions include no league, as with national teams, sides play about a
    # quarter as often. There the half-life and the window are this many times longer.
    stretch: Annotated[float, Field(gt=0, le=100)] = 4


class Strengths(NamedTuple):
    # Each parameter's place in `point`. The weaknesses come first, then the attacks.
    places: Mapping[Label, int]
    point: list[float]
    # The weight of each side's matches, in the same order.
    played: list[float]
    dispersion: float

    def get(self, label: Label) -> float:
        place = self.places.get(label)
        return 0.0 if place is None else self.point[place]


S = TypeVar("S", bound=StrengthSettings)


class Poisson(GoalModel[S, Strengths]):
    """Independent Poisson goals, from an attack and a defence for each side."""

    settings_type = StrengthSettings
    parent = "poisson-v1"
    optional = frozenset({"stretch"})
    dependent: ClassVar[bool] = False

    def __init__(self, settings: S, context: Context) -> None:
        super().__init__(settings, context)
        self._handicap: float = getattr(settings, "handicap", 0.0)
        # By pool: a view for each fit to come, and the fits that were made for the first of them.
        self._coming: dict[str, deque[MatchView]] = defaultdict(deque)
        self._ready: dict[str, deque[Strengths]] = defaultdict(deque)

    def expect(self, views: Iterable[MatchView]) -> None:
        self._coming.clear()
        self._ready.clear()
        for view in views:
            coming = self._coming[view.pool.name]
            if not (coming and _share_a_fit(coming[-1], view)):
                coming.append(view)

    def fit(self, view: MatchView, previous: Strengths | None) -> Strengths:
        coming, ready = self._coming[view.pool.name], self._ready[view.pool.name]
        if not (coming and _share_a_fit(coming[0], view)):
            coming.appendleft(view)
            ready.clear()
        if not ready:
            pairs = takewhile(_are_in_order, pairwise(islice(coming, _DAYS_AT_ONCE)))
            regression = GoalRegression([view, *(later for _, later in pairs)], self._assumed(view))
            start = dict(zip(previous.places, previous.point, strict=True)) if previous else {}
            places = {label: place for place, label in enumerate(regression.labels)}
            for day, point in enumerate(regression.fit(start)):
                played = regression.played[:, day].tolist()
                dispersion = self.dispersion(regression, day, point)
                ready.append(Strengths(places, point.tolist(), played, dispersion))
        coming.popleft()
        return ready.popleft()

    def dispersion(self, regression: GoalRegression, day: int, point: Floats) -> float:
        return 0.0

    def scoring(self, fit: Strengths, view: MatchView) -> Scoring:
        home, away = self._side(fit, view, 0), self._side(fit, view, 1)
        level, advantage = _competition(fit, view)
        return Scoring(
            exp(level + advantage * (not view.neutral) + home[0] + away[1]),
            exp(level + away[0] + home[1]),
            fit.point[RHO],
            fit.dispersion,
        )

    def workings(self, view: MatchView) -> Mapping[str, Rows]:
        fit, assumed = self.fitted(view), self._assumed(view)
        window = view.pool.window(view.today, assumed.window_days, assumed.half_life_days)
        sides = []
        for role, (name, group) in enumerate(zip(view.sides, view.groups, strict=True)):
            attack, weakness, weight = self._side(fit, view, role)
            strength = exp(fit.get(("strength", group)))
            sides.append(
                {
                    "side": name,
                    "matches": int((window.sides == view.pool.code(name)).sum()),
                    "W": weight,
                    "own share": weight / (weight + assumed.prior_matches(bool(group))),
                    "attack": exp(attack),
                    "conceding": exp(weakness),
                    **({"group": group, "its strength": strength} if group else {}),
                }
            )
        level, advantage = _competition(fit, view)
        competition = {
            "matches": len(window.rows),
            "goals of an average side": exp(level),
            "home advantage": exp(advantage),
            "rho": fit.point[RHO],
            "dispersion": fit.dispersion,
        }
        used = matches_used(view.all_matches, view.sides, window)
        return {"Sides": sides, "Competition": [competition], **used}

    def _assumed(self, view: MatchView) -> Assumptions:
        settings = self.settings
        stretch = settings.stretch if view.pool.linked and not view.pool.has_groups else 1
        spans = settings.half_life_days * stretch, settings.window_days * stretch
        return Assumptions(*spans, settings.m, self._handicap, self.dependent)

    def _side(self, fit: Strengths, view: MatchView, role: int) -> tuple[float, float, float]:
        """Return a side's attack, weakness and weight. With no matches, those expected of it."""
        place = fit.places.get(("weakness", view.sides[role]))
        if place is not None and (weight := fit.played[place]):
            return fit.point[len(fit.played) + place], fit.point[place], weight
        strength = fit.get(("strength", view.groups[role])) - self._handicap * any(fit.played)
        return strength, -strength, 0.0


def _competition(fit: Strengths, view: MatchView) -> tuple[float, float]:
    """Return the level and the home advantage of a view's competition."""
    return (
        fit.point[LEVEL] + fit.get(("level", view.competition)),
        fit.point[ADVANTAGE] + fit.get(("advantage", view.competition)),
    )


def _share_a_fit(one: MatchView, other: MatchView) -> bool:
    return one.pool is other.pool and one.today == other.today


def _are_in_order(views: tuple[MatchView, MatchView]) -> bool:
    return views[0].today <= views[1].today and views[1].pool.extends(views[0].pool)


class DixonColes(Poisson[S]):
    """Poisson strengths, fitted together with a dependence between the lowest scores."""

    parent = "poisson"
    dependent = True


class NegativeBinomial(Poisson[StrengthSettings]):
    """Poisson strengths, with goals as spread out as the fit's residuals say they are."""

    parent = "poisson"

    def dispersion(self, regression: GoalRegression, day: int, point: Floats) -> float:
        known = regression.weights[:, day].nonzero()[0]
        weights, goals = regression.weights[known, day], regression.goals[:, known]
        rates = regression.rates(point)[:, known]
        excess = ((goals - rates) ** 2 - goals).sum(axis=0) @ weights
        # Each fitted parameter has soaked up one observation's worth of variance.
        if weight := weights.sum():
            typical = weights @ weights / weight
            excess += 2 * np.count_nonzero(regression.played[:, day]) * typical * rates.mean()
        scale = (rates**2).sum(axis=0) @ weights + 1
        return float(np.clip(excess / scale, 0, _MOST_DISPERSION))


class PromotedSettings(StrengthSettings):
    m: PriorMatches = 4
    # A newcomer is expected to score exp(−handicap) and concede exp(handicap) times the average.
    handicap: Annotated[float, Field(ge=-2, le=2)] = 0.3


class PromotedPrior(DixonColes[PromotedSettings]):
    """Dixon-Coles that expects less of a side, the more of the window it has missed."""

    settings_type = PromotedSettings
    parent = "dixon-coles"
