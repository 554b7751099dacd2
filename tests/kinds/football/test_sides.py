"""Which names are one side."""

from datetime import date, timedelta

import polars as pl
import pytest

import foreseal
from foreseal.kinds.football import names
from tests.kinds.football.leagues import (
    generated,
    kind_of,
    probabilities,
    pyramid,
    questions,
    study_of,
)

GERMAN = ["Bayern München", "Borussia Dortmund", "RB Leipzig", "Arsenal"]
ENGLISH = ["Man United", "Man City", "Arsenal", "Leeds"]


def league(title, sides, first=date(2023, 8, 5)):
    pairs = [(home, away) for home in sides for away in sides if home != away]
    rows = [(first + timedelta(7 * n), title, *pair, "1-0") for n, pair in enumerate(pairs)]
    return pl.DataFrame(rows, ["date", "competition", "home", "away", "score"], orient="row")


def ties(*pairs, title="UEFA Champions League"):
    rows = [(date(2024, 2, 7) + timedelta(7 * n), title, *p, "0-0") for n, p in enumerate(pairs)]
    return pl.DataFrame(rows, ["date", "competition", "home", "away", "score"], orient="row")


def earlier_matches(data):
    """For each side of the period's matches, the competitions that it is known to have played."""
    found = {}
    for view in map(data.view, questions(data)):
        for name, side in zip((view.home, view.away), view.sides, strict=True):
            found[name] = set(view.all_matches.filter(home=side)["competition"])
    return found


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("PSV", "PSV Eindhoven"),
        ("RB Salzburg", "Red Bull Salzburg"),
        ("Bayern Munich", "FC Bayern München"),
        ("Nott'm Forest", "Nottingham Forest FC"),
        ("Inter", "FC Internazionale Milano"),
        ("Ath Madrid", "Club Atlético de Madrid"),
        ("Paris SG", "Paris Saint-Germain FC"),
    ],
)
def test_forms_of_one_name(one, other):
    assert names.likeness(one, other) == names.likeness(other, one) > 0


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Man City", "Man United"),
        ("Real Madrid", "Atlético Madrid"),
        ("Sheffield United", "Sheffield Weds"),
        ("Paris FC", "Paris Saint-Germain FC"),
        ("TSV 1860 München", "FC Bayern München"),
        ("Sparta Praha", "Slavia Praha"),
    ],
)
def test_neighbours_are_not_forms_of_one_name(one, other):
    assert names.likeness(one, other) == 0


def test_spellings_are_joined_within_a_country_and_shown_in_the_audit():
    cup = ties(
        ("Manchester United FC (ENG)", "Bayern Munich (GER)"),
        ("Arsenal (GER)", "Arsenal FC (ENG)"),
        ("Leeds (ESP)", "Manchester City (ENG)"),
    )
    leagues = [league("English League", ENGLISH), league("Deutsche Liga", GERMAN)]
    data = kind_of([*leagues, cup], start="2024-02-01")
    english, german = {"English League"}, {"Deutsche Liga"}
    assert earlier_matches(data) == {
        "Manchester United FC (ENG)": english,
        "Bayern Munich (GER)": german,
        "Arsenal (GER)": german,
        "Arsenal FC (ENG)": english,
        "Leeds (ESP)": set(),
        "Manchester City (ENG)": english,
    }
    shown = [tuple(row.values()) for row in data.audit().tables["One side, two spellings"]]
    joined = "Bayern Munich (GER) in UEFA Champions League", "Bayern München in Deutsche Liga"
    assert (*joined, "joined") in shown
    assert any(row[0].startswith("Leeds (ESP)") and "kept apart" in row[2] for row in shown)


@pytest.mark.parametrize("title", ["Women's Super League", "U21 League", "Another League"])
def test_a_namesake_with_a_season_of_its_own_stays_apart(title):
    mens = league("English League", ENGLISH)
    other = league(title, ENGLISH, date(2023, 8, 6))
    assert kind_of([mens, other]).matches["pool"].n_unique() == 2


def test_a_name_that_two_sides_could_have_is_joined_to_neither():
    sides = ["Bristol City", "Bristol Rovers", "Leeds", "Hull"]
    data = kind_of([league("English League", sides), ties(("Bristol", "Hull"), title="FA Cup")])
    found = earlier_matches(data)
    assert (found["Bristol"], found["Hull"]) == (set(), {"English League"})


def test_nations_are_never_taken_for_each_other(caplog):
    pairs = [("Austria", "Niger"), ("Australia", "Nigeria"), ("Guinea", "Equatorial Guinea")]
    data = kind_of(ties(*pairs, title="Friendly"))
    assert "One side, two spellings" not in data.audit().tables
    assert not caplog.text


@pytest.mark.parametrize("command", [foreseal.run, foreseal.predict])
def test_a_side_with_no_history_is_named_with_the_nearest_known_one(command, caplog):
    fixture = pl.DataFrame({"date": ["2024-06-01"], "home": ["Alder"], "away": ["Brich"]})
    command(study_of([pyramid(years=(2023,)), fixture], start="2024-06-01"))
    assert "first forecasts are guesses: Brich (nearest: Birch)." in caplog.text


def test_a_fixture_with_no_competition_joins_that_of_its_sides():
    results = pyramid(years=(2023,))
    pairs = {"home": ["Alder", "Rowan", "Alder"], "away": ["Birch", "Pine", "Willow"]}
    bare = pl.DataFrame({"date": ["2024-06-01", "2024-06-01", "2024-06-05"], **pairs})
    stated = bare.with_columns(competition=pl.Series(["First", "Second", "Cup"]))
    found, expected = (kind_of([results, each], start="2024-06-01") for each in (bare, stated))
    assert questions(found) == questions(expected)
    assert probabilities(found, "dixon-coles") == pytest.approx(
        probabilities(expected, "dixon-coles")
    )


@pytest.mark.parametrize("model", ["dixon-coles", "blend", "elo"])
def test_a_later_tie_between_two_leagues_changes_no_earlier_forecast(model):
    rows = [*generated(seed=1), *generated(seed=2, division="Y1")]
    two = pl.DataFrame(rows).with_columns(pl.col("HomeTeam", "AwayTeam") + " " + pl.col("Div"))
    tie = pl.DataFrame({"date": ["2025-06-01"], "competition": ["Cup"]})
    tie = tie.with_columns(home=pl.lit("Pine X1"), away=pl.lit("Pine Y1"))
    keys = {"kind": "football", "start": "2024-01-01", "forecasters": {"m": model}}
    apart, joined = (foreseal.run(foreseal.Study(data=d, **keys)).rows for d in ([two], [two, tie]))
    both = apart.filter(forecaster="m").join(joined, ["question", "forecaster"])
    assert len(both) > 50
    assert both["p_H"].to_list() == both["p_H_right"].to_list()
    kind = kind_of([two, tie], start="2025-01-01", end="2025-12-31")
    view = kind.view(questions(kind)[-1])
    assert set(view.all_matches["competition"]) == {"X1", "Y1"}


@pytest.mark.parametrize("title", [None, "Friendly", "World Cup"])
def test_fifas_names_for_nations_are_joined_to_the_usual_ones(title, caplog):
    usual = ["United States", "Czech Republic", "South Korea", "Ivory Coast", "Turkey", "Iran"]
    fifas = ["USA", "Czechia", "Korea Republic", "Côte d'Ivoire", "Türkiye", "IR Iran"]
    usual += ["China", "Cape Verde", "DR Congo", "Congo"]
    fifas += ["China PR", "Cabo Verde", "Congo DR", "Congo"]
    fixtures = pl.DataFrame({"date": "2026-06-01", "home": fifas[::2], "away": fifas[1::2]})
    fixtures = fixtures.with_columns(competition=pl.lit(title, pl.String))
    data = kind_of([league("Friendly", usual), fixtures], start="2026-06-01")
    assert {side for q in questions(data) for side in data.view(q).sides} == set(usual)
    assert not data.cautions(questions(data))
    assert not caplog.text


@pytest.mark.parametrize("new", ["USA", "Austria", "Guinea", "Atlantis"])
def test_no_nearest_name_is_given_where_none_is_near(new):
    known = league("Friendly", ["Russia", "Australia", "Equatorial Guinea", "Albania"])
    fixture = pl.DataFrame({"date": ["2026-06-01"], "home": [new], "away": ["Russia"]})
    data = kind_of([known, fixture], start="2026-06-01")
    assert f"guesses: {new}. Add" in data.cautions(questions(data))[0]
