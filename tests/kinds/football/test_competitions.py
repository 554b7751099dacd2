"""One rating for each side, across the competitions that share sides."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

import foreseal
from foreseal.kinds.football.models.regression import POOLING
from foreseal.kinds.football.placing import with_competitions
from foreseal.kinds.football.sources import FOOTBALL_DATA
from tests.kinds.football.leagues import (
    GOAL_MODELS,
    forecasts,
    kind_of,
    mean_rps,
    probabilities,
    pyramid,
    questions,
    study_of,
)

LAST_SEASON = {"start": "2023-08-01", "end": "2024-06-30"}
FITTED = ["elo", "poisson", "dixon-coles", "negative-binomial", "promoted-prior", "blend"]


@pytest.fixture(scope="module")
def linked():
    return kind_of(pyramid(), **LAST_SEASON)


def test_the_linked_fit_is_the_peak_of_its_posterior():
    frame = pyramid(years=(2023,), moves=False)
    data = kind_of(frame, start="2024-04-01")
    question = questions(data)[-1]
    past = frame.filter(pl.col("date") < question.asked_at.date())
    sides, titles = sorted(set(frame["home"])), ["First", "Second", "Cup"]
    home, away = (np.array([sides.index(s) for s in past[role]]) for role in ("home", "away"))
    played_in = np.array([titles.index(title) for title in past["competition"]])
    weights = 0.5 ** np.array([(question.asked_at.date() - d).days / 385 for d in past["date"]])

    def rates(x, home, away, where):
        attack, weakness, _, levels, grounds, (level, ground) = np.split(x, [12, 24, 26, 29, 32])
        base = level + levels[where]
        hosts = base + ground + grounds[where] + attack[home] + weakness[away]
        return np.exp([hosts, base + attack[away] + weakness[home]])

    def loss(x):
        attack, weakness, divisions, levels, grounds, shared = np.split(x, [12, 24, 26, 29, 32])
        expected, own = rates(x, home, away, played_in), divisions.repeat(6)
        goals = past.select("home_goals", "away_goals").to_numpy().T
        beliefs = [
            (0.5 + POOLING.side, [attack - own, weakness + own]),
            (POOLING.group, divisions),
            (POOLING.level, levels),
            (POOLING.advantage, grounds),
            (4 * 0.5, shared - np.log([1.2, 1.5 / 1.2])),
        ]
        prior = sum(1.35 * matches * np.square(gaps).sum() / 2 for matches, gaps in beliefs)
        return (expected - goals * np.log(expected)).sum(axis=0) @ weights + prior

    fields, peak = question.fields, minimize(loss, np.zeros(34)).x
    pair = sides.index(fields["home"]), sides.index(fields["away"])
    expected = rates(peak, *pair, titles.index(fields["competition"]))
    (found,) = forecasts(data, "poisson", [question])
    assert list(found.detail.values()) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("model", FITTED)
def test_league_results_improve_the_forecasts_of_a_cup(model):
    def cup_rps(frame):
        data = kind_of(frame, start="2023-08-01")
        ties = [q for q in questions(data) if q.fields["competition"] == "Cup"]
        return mean_rps(data, model, ties)

    frame = pyramid(years=(2022, 2023))
    late_cup = frame.filter((pl.col("competition") != "Cup") | (pl.col("date") > date(2023, 8, 1)))
    assert cup_rps(late_cup) < cup_rps(late_cup.filter(competition="Cup"))


@pytest.mark.parametrize("model", GOAL_MODELS)
def test_unlinked_competitions_and_plain_means_are_fitted_alone(linked, model):
    alone = kind_of(pyramid().filter(competition="First"), **LAST_SEASON)
    apart = kind_of(pyramid(), link_competitions=False, **LAST_SEASON)
    asked = questions(alone)[:9]
    expected = probabilities(alone, model, asked)
    np.testing.assert_allclose(probabilities(apart, model, asked), expected, atol=1e-7)
    assert np.allclose(probabilities(linked, model, asked), expected) == (model not in FITTED)


@pytest.mark.parametrize("model", FITTED)
def test_a_forecast_does_not_depend_on_what_was_asked_before_it(linked, model):
    walk = probabilities(linked, model)
    some = questions(linked)[::-47]
    np.testing.assert_allclose(probabilities(linked, model, some), walk[::-47], atol=1e-7)


def test_a_promoted_side_brings_its_results_and_changes_its_group(linked):
    view = next(linked.view(q) for q in questions(linked) if q.fields["home"] == "Hazel")
    assert (view.competition, view.groups) == ("First", ("First", "First"))
    own = view.all_matches.filter(home="Hazel")
    assert set(own["competition"]) == {"First", "Second", "Cup"}
    assert view.matches.height == view.all_matches.filter(competition="First").height == 120


def test_every_model_passes_the_leak_test_across_competitions():
    models = {model: model for model in [*GOAL_MODELS, "with-odds"]}
    keys = {"known_before": ["rest"], "known_after": ["crowd"], "start": "2024-02-01"}
    results = foreseal.leak_test(study_of(pyramid(years=(2022, 2023)), models, **keys), seals=2)
    assert {result.forecaster: result.passed for result in results} == dict.fromkeys(models, True)


def test_a_new_tournament_starts_from_its_sides_other_matches():
    wins = [
        (date(2021, 1, 5) + timedelta(7 * week), "Avalon", "Lyonesse", "3-0", title)
        for week, title in enumerate(["Friendly", "Qualifier"] * 12)
    ]
    final = (date(2022, 6, 1), "Avalon", "Lyonesse", None, "Globe Cup")
    columns = ["date", "home", "away", "score", "tournament"]
    data = kind_of(pl.DataFrame([*wins, final], columns, orient="row"), start="2022-01-01")
    assert probabilities(data, "dixon-coles")[0, 0] > 0.9
    assert probabilities(data, "blend")[0, 0] > 0.8


def test_sides_that_play_in_no_league_are_remembered_for_longer():
    frame = pyramid().filter(competition="Cup")
    titles = pl.Series(["Cup", "Shield"] * (len(frame) // 2))
    data = kind_of(frame.with_columns(competition=titles), start="2024-03-01")
    stated = probabilities(data, "poisson", half_life_days=1540, window_days=4380, stretch=1)
    np.testing.assert_allclose(probabilities(data, "poisson"), stated, atol=1e-7)
    assert not np.allclose(probabilities(data, "poisson", stretch=1), stated, atol=1e-3)


def test_blend_scores_better_with_xg():
    frame = pyramid(years=(2023,))
    with_xg, without = (kind_of(each) for each in (frame, frame.drop("home_xg", "away_xg")))
    assert mean_rps(with_xg, "blend") < mean_rps(without, "blend")


def test_a_fixture_under_its_leagues_title_joins_the_results_under_its_code():
    titles = ["E0", "E0", "English Premier League", "FA Cup", "Premier League"]
    rows = pl.DataFrame(
        {
            "competition": titles,
            "home": ["Alder", "Birch", "Alder", "Birch", "Zenit"],
            "away": ["Birch", "Alder", "Birch", "Alder", "Rubin"],
            "scored": [True, True, False, False, False],
            "day": [date(2024, 3, day) for day in range(1, 6)],
        }
    ).with_columns(season=pl.lit("2023/24"), publisher=pl.lit(FOOTBALL_DATA))
    rows = rows.with_columns(
        home_goals=pl.when("scored").then(1), away_goals=pl.when("scored").then(0)
    )
    rows = rows.with_columns(gender=pl.lit(None, pl.String), country=pl.lit(None, pl.String))
    assert with_competitions(rows)["competition"].to_list() == ["E0"] * 3 + titles[3:]
