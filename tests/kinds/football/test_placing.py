"""Which competition a match is in."""

from datetime import date, timedelta
from itertools import permutations

import polars as pl
import pytest

from tests.kinds.football.leagues import kind_of, questions
from tests.kinds.football.test_listings import SEASON, XG, last_view

TOP = ["Man City", "Arsenal", "Nott'm Forest", "West Ham", "Wolves", "Leicester"]
SECOND = ["Leeds", "Burnley", "Millwall", "Watford", "Hull", "Derby"]
SECOND += ["Stoke", "Luton", "Oxford", "Preston", "Swansea", "Cardiff"]
UKRAINIAN = ["Arsenal", "Dynamo", "Shakhtar", "Zorya"]


def season(title, table, year=2024, **more):
    """A double round robin that ends in May, with the sides in this order."""
    rows = [
        (date(year + 1, 5, 20) - timedelta(n % 60), title, table[a], table[b], f"{b}-{a}")
        for n, (a, b) in enumerate(permutations(range(len(table)), 2))
    ]
    frame = pl.DataFrame(rows, ["date", "competition", "home", "away", "score"], orient="row")
    return frame.with_columns(**{name: pl.lit(value) for name, value in more.items()})


def fixtures(*pairs, **more):
    frame = pl.DataFrame(list(pairs), ["home", "away"], orient="row")
    return frame.with_columns(date=date(2025, 8, 16), **{k: pl.lit(v) for k, v in more.items()})


def views(*tables):
    data = kind_of(list(tables), start="2025-08-01")
    assert not data.cautions(questions(data))
    return [data.view(question) for question in questions(data)]


def placed(*tables):
    return {view.home: view.competition for view in views(*tables)}


@pytest.mark.parametrize("men", [{"gender": "M"}, {}])
def test_men_and_women_under_one_title_stay_apart(men, caplog):
    results = season("FA Cup", TOP, **men), season("FA Cup", TOP[::-1], gender="F")
    pair = ("Arsenal", "Wolves")
    his, hers = views(*results, fixtures(pair, competition="FA Cup"), fixtures(pair, gender="F"))
    assert (his.competition, hers.competition) == ("FA Cup", "Women's FA Cup")
    for view, result in ((his, "H"), (hers, "A")):
        assert view.all_matches.height == 30
        assert view.matches.filter(home="Arsenal", away="Wolves")["result"].to_list() == [result]
    assert not caplog.text


def test_women_alone_keep_their_title():
    results, fixture = season("Cup", TOP, gender="F"), fixtures(TOP[:2], competition="Cup")
    assert placed(results, fixture) == {"Man City": "Cup"}


def test_namesakes_are_never_suggested_as_one_side(tmp_path, caplog):
    season("Cup", TOP).write_csv(tmp_path / "men.csv")
    season("Cup", TOP, 2023).write_csv(tmp_path / "women.csv")
    kind_of([tmp_path / "men.csv", tmp_path / "women.csv"])
    assert "may be one side" not in caplog.text


@pytest.mark.parametrize("stated", [{}, {"competition": "Premier League"}])
def test_two_countries_under_one_title_stay_apart(stated):
    english = season("Premier League", TOP, country="England")
    results = english, season("Premier League", UKRAINIAN, country="Ukraine")
    found = views(*results, fixtures(("Arsenal", "Wolves"), ("Zorya", "Arsenal"), **stated))
    assert [(view.competition, view.all_matches.height) for view in found] == [
        ("England Premier League", 30),
        ("Ukraine Premier League", 12),
    ]


@pytest.mark.parametrize("other", ["Wales", "ENG"])
def test_a_venue_or_another_spelling_of_a_country_splits_no_league(other):
    country = pl.when(home="Swansea").then(pl.lit(other)).otherwise(pl.lit("England"))
    data = kind_of(season("Championship", SECOND).with_columns(country=country))
    assert set(data.matches["competition"]) == {"Championship"}


@pytest.mark.parametrize("title", [None, "Premier League"])
def test_results_under_another_title_join_the_same_matches(title):
    own = XG.with_columns(pl.col("home", "away") + " Town", competition=pl.lit(title, pl.String))
    view = last_view(SEASON, own)
    assert (view.competition, view.all_matches.height) == ("E0", last_view(SEASON).matches.height)
    assert set(view.matches["home_xg"]) == {1.25}


@pytest.mark.parametrize("stated", [{}, {"competition": "Premier League"}])
@pytest.mark.parametrize("more", [[], [season("E1", SECOND)]])
def test_long_names_find_their_competition(more, stated, caplog):
    fixture = fixtures(("Manchester City", "Nottingham Forest"), **stated)
    assert placed(season("E0", TOP), *more, fixture) == {"Man City": "E0"}
    assert not caplog.text


@pytest.mark.parametrize(("top", "second"), [("E0", "E1"), ("Premier League", "Championship")])
def test_sides_that_changed_division_are_placed_by_the_tables(top, second, caplog):
    pairs = [("Burnley", "Man City"), ("Leicester", "Hull"), ("Derby", "Stoke")]
    found = placed(season(top, TOP), season(second, SECOND), fixtures(*pairs, ("Leeds", "Burnley")))
    assert found == {"Burnley": top, "Leeds": top, "Leicester": second, "Derby": second}
    assert f"Burnley v Man City in {top}" in caplog.text
    assert f"Leicester v Hull in {second}" in caplog.text
    assert "Derby" not in caplog.text


def test_earlier_moves_show_which_division_is_higher(caplog):
    before = (
        season("Z", [*TOP[:-1], "Cardiff"], 2023),
        season("A", ["Leicester", *SECOND[:-1]], 2023),
    )
    now = season("Z", TOP), season("A", [*SECOND[:2], "Cardiff", *SECOND[2:-1]])
    assert placed(*before, *now, fixtures(("Leeds", "Burnley"))) == {"Leeds": "Z"}
    assert "Leeds v Burnley in Z" in caplog.text


def test_a_title_places_two_promoted_sides_with_no_guess(caplog):
    fixture = fixtures(("Hull", "Derby"), competition="Premier League")
    assert placed(season("E0", TOP), season("E1", SECOND), fixture) == {"Hull": "E0"}
    assert not caplog.text


def test_sides_of_two_countries_join_neither_league(caplog):
    results = season("E0", TOP), season("Ukrainian League", UKRAINIAN)
    assert placed(*results, fixtures(("Wolves", "Zorya"))) == {"Wolves": "league"}
    assert "Wolves v Zorya in league" in caplog.text


def test_a_gender_on_the_fixtures_alone_splits_nothing():
    fixture = fixtures(TOP[:2], competition="Cup", gender="F")
    data = kind_of([season("Cup", TOP), fixture], start="2025-08-01")
    assert data.view(questions(data)[0]).matches.height == 30


def test_a_country_renamed_between_seasons_splits_no_league():
    data = kind_of([season("Top", TOP, 2023, country="UK"), season("Top", TOP, country="England")])
    assert set(data.matches["competition"]) == {"Top"}


@pytest.mark.parametrize("stated", [{}, {"competition": "Premier League"}])
@pytest.mark.parametrize("more", [[], [season("E1", SECOND)]])
def test_typing_in_a_score_leaves_a_fixture_in_its_league(more, stated):
    listed = fixtures(TOP[:2], TOP[2:4], TOP[4:], **stated)
    played = listed.with_columns(score=pl.Series(["1-0", "2-2", None]))
    before, after = (kind_of([season("E0", TOP), *more, each]) for each in (listed, played))
    assert after.matches["id"].equals(before.matches["id"])
    assert set(after.matches["competition"][-3:]) == {"E0"}


@pytest.mark.parametrize("title", [None, "Premier League"])
def test_another_leagues_results_do_not_continue_one_that_shares_a_side_or_two(title, tmp_path):
    for table in ([*SECOND, *TOP[-2:]], UKRAINIAN):
        data = kind_of([season("E0", TOP, 2023), season(title, table)])
        assert data.matches.filter(competition="E0").height == 30
    season(title, TOP).write_csv(women := tmp_path / "women.csv")
    assert kind_of([season("E0", TOP, 2023), women]).matches["competition"].n_unique() == 2
    apart = kind_of([season("E0", TOP, 2023), season(title, TOP)], link_competitions=False)
    assert apart.matches["competition"].n_unique() == 2


def test_only_the_league_that_is_listed_twice_leaves_a_file_with_no_titles():
    both = pl.concat([season("", TOP), season("", SECOND[:4])]).drop("competition")
    matches = kind_of([season("E0", TOP), both]).matches
    assert dict(matches["competition"].value_counts().rows()) == {"E0": 30, "league": 12}


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("Ligue 1", "French Ligue 1"),
        ("La Liga", "Primera División de España"),
        ("Bundesliga", "Österr. Bundesliga"),
        ("Champions League", "UEFA Champions League"),
    ],
)
def test_an_everyday_title_stands_for_the_full_one(short, full):
    results = season(full, TOP), season("D1", SECOND)
    assert placed(*results, fixtures(TOP[:2], competition=short)) == {"Man City": full}
    matches = kind_of([*results, season(short, TOP, home_xg=1.0)]).matches
    assert matches.drop_nulls("home_xg")["competition"].to_list() == [full] * 30


def test_a_past_row_with_no_title_joins_the_division_of_its_time():
    then = season("E0", TOP, 2023), season("E1", SECOND, 2023)
    now = season("E0", [*TOP[:-2], *SECOND[:2]]), season("E1", [*SECOND[2:], *TOP[-2:]])
    own = then[0].select("date", "home", "away", rest=4)
    matches = kind_of([*then, *now, own], known_before=["rest"]).matches
    assert set(matches["state"]) == {"finished"}
    assert matches.height == sum(map(len, [*then, *now]))


def test_the_competition_of_two_nations_is_named_as_a_guess(caplog):
    nations = ["England", "Iran", "Wales"]
    placed(season("Friendly", nations), season("World Cup", nations, 2022), fixtures(nations[:2]))
    assert "guesses: England v Iran in Friendly" in caplog.text


def test_a_cup_between_a_leagues_matches_does_not_continue_it():
    ties = fixtures(TOP[:2], TOP[2:4], score="0-1").with_columns(date=date(2025, 5, 5))
    matches = kind_of([season("E0", TOP), ties]).matches
    assert dict(matches["competition"].value_counts().rows()) == {"E0": 30, "league": 2}


@pytest.mark.parametrize("is_one_file", [True, False])
def test_whole_seasons_continue_a_league_however_its_sides_change(is_one_file):
    tables = [[*TOP[2:], *SECOND[:2]], [*TOP[4:], *SECOND[:4]], SECOND[:6]]
    later = [season("", t, 2024 + n).drop("competition") for n, t in enumerate(tables)]
    known = season("E0", TOP, 2023), season("E1", SECOND, 2023)
    matches = kind_of([*known, *([pl.concat(later)] if is_one_file else later)]).matches
    assert dict(matches["competition"].value_counts().rows()) == {"E0": 120, "E1": 132}
