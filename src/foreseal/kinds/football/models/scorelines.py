"""From each side's expected goals to every score, and the base of the models of goals."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from pydantic import Field

from foreseal.core.scores import Floats
from foreseal.errors import InputError
from foreseal.forecasters.interface import Context, Forecast, Forecaster, Question
from foreseal.kinds.football.history import ROLES, KnownResults, Window
from foreseal.kinds.football.markets import MARKETS, RESULT, Market
from foreseal.kinds.football.view import MatchView
from foreseal.study.settings import Settings

# Mean goals of the home and the away side in top leagues: where a competition starts from.
USUAL_GOALS = (1.5, 1.2)
# Even at this rate, the grid leaves out less than 1e-9.
_HIGHEST_RATE = 12.0
_GOALS = np.arange(40.0)
# By market: whether a score settles a label, by home goals, label and away goals.
_SETTLING = {
    name: 1.0 * (m.settle(_GOALS[:, None, None], _GOALS) == np.arange(len(m.endings))[:, None])
    for name, m in MARKETS.items()
}
_LEAST_ROOT = 0.3
# With so little, goals are Poisson to the last digit.
_LEAST_DISPERSION = 1e-30
# A correction to a low score never takes more than this share of its probability.
_MOST_TAKEN = 0.95


class Scoring(NamedTuple):
    """Both sides' expected goals (λ), and how their goals depart from independent Poisson."""

    home: float
    away: float
    # Dixon and Coles's ρ. Below zero, 0-0 and 1-1 gain from 1-0 and 0-1.
    dependence: float = 0.0
    # The variance of a side's goals is λ + dispersion × λ².
    dispersion: float = 0.0

    @classmethod
    def from_roots(cls, middle: float, lead: float, dependence: float = 0.0) -> "Scoring":
        """Build it from the mean of the square roots of both λ, and the home side's lead."""
        home, away = (max(middle + sign * lead / 2, _LEAST_ROOT) ** 2 for sign in (1, -1))
        return cls(home, away, dependence)

    def detail(self) -> dict[str, float]:
        detail = {"lambda_home": self.home, "lambda_away": self.away}
        if self.dependence:
            detail["rho"] = self.dependence
        if self.dispersion:
            detail["dispersion"] = self.dispersion
        return detail

    def grid(self) -> Floats:
        """Return the probability of each score: home goals by row, away goals by column."""
        (goals,), (corrections,) = _margins([self])
        grid: Floats = np.outer(*goals)
        grid[:2, :2] += corrections
        return grid

    def chances(self, market: Market = RESULT) -> tuple[float, ...]:
        """Return the probability of each of a market's labels.

        >>> round(Scoring(1.784565, 1.249723).chances()[0], 6)
        0.499581
        """
        return tuple(chances([self], market)[0].tolist())


def chances(scorings: Sequence[Scoring], market: Market = RESULT) -> Floats:
    """Return the probability of each of a market's labels, in a row for each match."""
    (goals, corrections), settling = _margins(scorings), _SETTLING[market.name]
    # A product for each match, since the rounding in one large one would depend on their number.
    by_away = goals[:, :1] @ settling.reshape(_GOALS.size, -1)
    shares = np.vecdot(by_away.reshape(-1, *settling.shape[1:]), goals[:, 1:])
    for home, away in np.ndindex(2, 2):
        shares += corrections[:, home, away, None] * settling[home, :, away]
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def as_asked(scorings: Sequence[Scoring], views: Sequence[MatchView]) -> list[list[float]]:
    """Return each match's chances in the market of its view."""
    markets = [view.market for view in views]
    found = {name: chances(scorings, MARKETS[name]).tolist() for name in set(markets)}
    return [found[name][place] for place, name in enumerate(markets)]


def _margins(scorings: Sequence[Scoring]) -> tuple[Floats, Floats]:
    """Return the chances of each side's goals, and what ρ adds to the four lowest scores."""
    table = np.fromiter(chain.from_iterable(scorings), float).reshape(-1, len(Scoring._fields))
    rates, dispersion = np.minimum(table[:, :2], _HIGHEST_RATE), table[:, 3:]
    goals = _goals(rates, np.maximum(dispersion, _LEAST_DISPERSION))
    home, away = rates.T
    rho = np.maximum(table[:, 2], -_MOST_TAKEN / rates.max(axis=1, initial=1e-300))
    rho = np.minimum(rho, _MOST_TAKEN / np.maximum(home * away, 1))
    lowest = goals[:, :, :2].copy()
    lowest[:, :, 0] *= -rates
    return goals, -rho[:, None, None] * lowest[:, 0, :, None] * lowest[:, 1, None]


def _goals(rates: Floats, dispersion: Floats) -> Floats:
    """Return negative binomial probabilities, each from the one before, along a new last axis."""
    excess = dispersion * rates
    steps = (rates / (1 + excess))[..., None] * (1 + dispersion[..., None] * (_GOALS - 1))
    steps[..., 0] = np.exp(-np.log1p(excess) / dispersion)
    return np.asarray((steps / np.maximum(_GOALS, 1)).cumprod(axis=-1))


MOST_SIDES = 2000
Days = Annotated[float, Field(gt=0, le=1e6)]
Rows = Sequence[Mapping[str, Any]]
S = TypeVar("S", bound=Settings)
F = TypeVar("F")


class GoalModel(Forecaster[S], Generic[S, F]):
    # Whether it fits the competitions that share sides together, or each alone.
    pools: ClassVar[bool] = True
    batch_size = 192

    def __init__(self, settings: S, context: Context) -> None:
        super().__init__(settings, context)
        self._fits: dict[str, tuple[KnownResults, int, F]] = {}

    def forecast(self, question: Question, view: MatchView) -> Forecast:
        return self.forecast_all([(question, view)])[0]

    def forecast_all(self, asked: Sequence[tuple[Question, MatchView]]) -> list[Forecast]:
        views = [view for _, view in asked]
        scorings = self.scorings(views)
        return [
            Forecast(MARKETS[view.market].type.values(shares), scoring.detail())
            for view, scoring, shares in zip(
                views, scorings, as_asked(scorings, views), strict=True
            )
        ]

    def scorings(self, views: Sequence[MatchView]) -> list[Scoring]:
        return [self.scoring(self.fitted(view), view) for view in views]

    def fitted(self, view: MatchView) -> F:
        """Return the fit to a view's results. Matches with the same past share one."""
        past = view.pool if self.pools else view.past
        seen, day, fit = self._fits.get(past.name, (None, None, None))
        if fit is None or seen is not past or day != view.today:
            fit = self.fit(view, fit)
            self._fits[past.name] = past, view.today, fit
        return fit

    @abstractmethod
    def fit(self, view: MatchView, previous: F | None) -> F:
        """Fit a view's results. `previous` may save work, and must not change the answer."""

    @abstractmethod
    def scoring(self, fit: F, view: MatchView) -> Scoring: ...

    @abstractmethod
    def workings(self, view: MatchView) -> Mapping[str, Rows]:
        """Return tables, by caption, that show how both sides' expected goals came about."""


def refuse_crowd(view: MatchView, sides: int) -> None:
    if sides > MOST_SIDES:
        raise InputError(
            f"{view.competition} has over {MOST_SIDES:,} sides to fit together. "
            "Give each league its `competition`, and set `link_competitions = false`."
        )


def matches_used(
    matches: pl.DataFrame, sides: Sequence[str], window: Window, *, in_role: bool = False
) -> dict[str, Rows]:
    """Return a table of each side's matches in a window, latest first."""
    rows = matches[window.rows].with_columns(pl.Series("weight", window.weights)).reverse()
    columns = {
        "date": pl.col("kickoff").dt.strftime("%F"),
        "match": pl.format("{} {}-{} {}", "home", "home_goals", "away_goals", "away"),
        "weight": pl.col("weight").round(6),
    }
    tables = dict[str, Rows]()
    for role, side in zip(ROLES, sides, strict=True):
        own = rows.filter(pl.any_horizontal(pl.col(role if in_role else ROLES) == side))
        tables[f"Matches used: {side}"] = own.select(**columns).to_dicts()
    return tables
