"""What a forecast implies for the usual bets on a match."""

from typing import Any

import numpy as np

from foreseal.core.scores import Floats
from foreseal.forecasters.interface import Forecast, Question
from foreseal.kinds.football.markets import BOTH_SCORE, MARKETS, RESULT, TOTALS
from foreseal.kinds.football.models.scorelines import Scoring

_SCORES_SHOWN = 3
_LINES = np.arange(-48, 49) / 4


def quotes(question: Question, forecast: Forecast) -> dict[str, Any]:
    """Return the match and its fair odds and, from a model of goals, the other markets."""
    named = ("competition", "home", "away", "match")
    found = {field: question.fields[field] for field in named if field in question.fields}
    market, detail = MARKETS[question.fields.get("market", RESULT.name)], forecast.detail or {}
    if not forecast.values:
        return found
    shares = forecast.values if market is RESULT else (1 - forecast.values[0], *forecast.values)
    for label, share in zip(market.type.labels, shares, strict=True):
        found[f"fair_odds_{label}"] = 1 / share if share else None
    if "lambda_home" not in detail:
        return found
    rates = {name: detail[name] for name in ("lambda_home", "lambda_away")}
    scoring = Scoring(*(detail.get(name, 0.0) for name in (*rates, "rho", "dispersion")))
    grid = scoring.grid() / scoring.grid().sum()
    likeliest = (divmod(cell, len(grid)) for cell in np.argsort(-grid, None)[:_SCORES_SHOWN])
    return {
        **found,
        **rates,
        "over_2_5": scoring.chances(TOTALS)[1],
        "both_to_score": scoring.chances(BOTH_SCORE)[1],
        **asian_handicap(grid),
        "likeliest_scores": ", ".join(f"{home}-{away}" for home, away in likeliest),
        "likeliest_score_p": float(grid.max()),
    }


def asian_handicap(grid: Floats) -> dict[str, float]:
    """Return the home side's handicap that is nearest to an even bet, with both fair odds.

    A level score after the handicap returns the stake. A quarter line splits the stake between the
    lines on either side of it.
    """
    leads = np.arange(1 - len(grid), len(grid))
    chances = np.array([grid.trace(-lead) for lead in leads])
    halves = np.array([np.floor(2 * _LINES), np.ceil(2 * _LINES)]) / 2
    settled = leads + halves[..., None]
    won, lost = (each.mean(axis=0) @ chances for each in (settled > 0, settled < 0))
    best = int(abs(won - lost).argmin())
    return {
        "handicap": float(_LINES[best]),
        "handicap_odds_home": float(1 + lost[best] / won[best]),
        "handicap_odds_away": float(1 + won[best] / lost[best]),
    }
