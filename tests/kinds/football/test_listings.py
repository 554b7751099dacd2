"""One match in several files."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from tests.kinds.football.leagues import generated, kind_of, questions

SEASON = pl.DataFrame(generated(years=(2023,), division="E0"))
OWN = SEASON.select(
    date=pl.col("Date").str.to_date("%d/%m/%Y"),
    time="Time",
    competition="Div",
    home="HomeTeam",
    away="AwayTeam",
    home_goals="FTHG",
    away_goals="FTAG",
)
XG = OWN.with_columns(home_xg=1.25, away_xg=0.5)
KEYS = {"timezone": "Europe/London", "seal": "1h", "start": "2024-04-01"}


def last_view(*tables, **keys):
    data = kind_of(list(tables), **KEYS | keys)
    return data.view(questions(data)[-1])


@pytest.mark.parametrize("step", [1, -1])
def test_the_kept_listing_takes_what_it_lacks_from_every_other(step):
    more = OWN.with_columns(rest=4, crowd=900, neutral=True, odds_H=2.0, odds_D=3.0, odds_A=4.0)
    view = last_view(*[SEASON, XG, more][::step], known_before=["rest"], known_after=["crowd"])
    assert view.matches.select("home_xg", "rest", "crowd").unique().rows() == [(1.25, 4, 900)]
    assert not view.matches["home_shots"].has_nulls()
    assert (view.known, view.neutral) == ({"rest": 4}, True)
    assert view.odds("odds_H", "odds_D", "odds_A") == (2, 3, 4)
    assert view.odds("B365H", "B365D", "B365A") == last_view(SEASON).odds("B365H", "B365D", "B365A")


def test_a_result_waits_for_the_cells_that_it_takes_and_for_no_others():
    late = {"available_at": pl.lit("2024-07-01T00:00Z")}
    waiting = kind_of([SEASON, XG.with_columns(**late)], **KEYS)
    assert set(waiting.matches["available_at"]) == {datetime(2024, 7, 1, tzinfo=UTC)}
    alone, beside = (kind_of(d, **KEYS) for d in ([SEASON], [SEASON, OWN.with_columns(**late)]))
    assert beside.fingerprints() == alone.fingerprints()


def test_cells_known_only_after_the_seal_are_withheld_with_a_warning(caplog):
    later = OWN.with_columns(time=pl.lit("20:00"), rest=4, odds_H=2.0, odds_D=3.0, odds_A=4.0)
    view = last_view(SEASON, later, known_before=["rest"])
    assert (view.known, view.odds("odds_H", "odds_D", "odds_A")) == ({"rest": None}, None)
    assert view.odds("B365H", "B365D", "B365A")
    assert "`known_before` cells: 112." in caplog.text


@pytest.mark.parametrize(("seal", "is_on_offer"), [("1h", True), ("5d", False)])
def test_prices_that_are_taken_keep_their_own_time(seal, is_on_offer):
    view = last_view(SEASON.drop("HS", "AS", "HST", "AST"), XG, seal=seal)
    alone = last_view(SEASON, seal=seal)
    assert view.odds("B365H", "B365D", "B365A") == alone.odds("B365H", "B365D", "B365A")
    assert bool(view.odds("B365H", "B365D", "B365A")) == is_on_offer


def test_the_legs_of_a_final_are_not_on_neutral_ground():
    finals = [
        ("2022-06-28", "Alder", "Birch"),
        ("2022-07-05", "Birch", "Alder"),
        ("2023-06-28", "Alder", "Birch"),
        ("2024-06-28", "Birch", "Alder"),
    ]
    table = pl.DataFrame(finals, ["date", "team1", "team2"], orient="row")
    data = kind_of(table.with_columns(round=pl.lit("Final"), score=pl.lit("1-0")))
    assert data.matches["neutral"].to_list() == [False, False, True, True]


def test_a_file_of_xg_needs_no_scores():
    view = last_view(SEASON, XG.drop("home_goals", "away_goals").with_columns(home_corners=4))
    assert view.matches.select("home_xg", "home_corners").unique().rows() == [(1.25, 4)]
    assert view.matches["result"].equals(last_view(SEASON).matches["result"])


def moved(table, days, every=5):
    shift = pl.duration(days=days * (pl.int_range(pl.len()) % every == 2).cast(pl.Int64))
    return table.with_columns(pl.col("date") + shift)


@pytest.mark.parametrize("days", [-1, 1, -4, 4])
def test_a_result_that_files_date_differently_is_one_match_known_by_the_later_date(days):
    both, alone = (kind_of(d, **KEYS).matches for d in ([SEASON, moved(XG, days)], [SEASON]))
    assert both.select("id", "seal").equals(alone.select("id", "seal"))
    assert not both["home_xg"].has_nulls()
    waits = (both["available_at"] - alone["available_at"]).dt.total_hours()
    assert round(waits.max() / 24) == max(days, 0)
    assert waits.min() == 0


def test_rematches_with_the_same_score_stay_two_matches():
    draws = OWN.with_columns(home_goals=1, away_goals=1)
    for files in ([draws], [draws, draws], [draws[:56], draws[56:]], [draws, draws[40:]]):
        assert kind_of(files, **KEYS).matches.height == 112
    assert kind_of([OWN, moved(OWN, 1).with_columns(home_goals=11)]).matches.height > 112


@pytest.mark.parametrize(("played", "expected"), [(56, 56), (112, 113)])
def test_a_fixture_that_was_brought_forward_is_not_left_open_unless_sides_meet_again(
    played, expected
):
    results = OWN[:played].with_columns(season=pl.lit("2023/24"))
    stale = moved(results[-10:].drop("home_goals", "away_goals"), 30, every=10)
    assert kind_of([results, stale], **KEYS).matches.height == expected


def test_a_postponed_fixture_does_not_make_rematches_into_stale_listings():
    coming = pl.concat([OWN[:1], OWN[56:]]).drop("home_goals", "away_goals")
    assert (kind_of([OWN[:56], coming], **KEYS).matches["state"] == "open").sum() == 56


def test_last_rounds_that_openfootball_dates_a_year_early_come_last(tmp_path):
    days = ["2019-08-09", "2019-08-08", "2020-03-07", "2020-06-30", "2019-07-01", "2019-07-26"]
    for name, listed in (("slipped", days), ("newest-first", ["2020-07-26", *days[3::-1]])):
        sides = ({"team1": f"{n} Alder", "team2": "Birch"} for n in "abcdef")
        rows = [
            s | {"date": d, "score": {"ft": [1, 0]}} for d, s in zip(listed, sides, strict=False)
        ]
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps({"name": "English Premier League 2019/20", "matches": rows}))
        data = kind_of(str(path))
        assert (str(data.matches["day"][0]), str(data.matches["day"][-1])) == (
            days[1],
            "2020-07-26",
        )
        assert ("moved on a year: 2." in " ".join(data.audit().lines)) == (name == "slipped")


def test_american_odds_are_read_as_their_decimal_form():
    view = last_view(OWN.with_columns(odds_H=-125, odds_D=250, odds_A=300))
    assert view.odds("odds_H", "odds_D", "odds_A") == (1.8, 3.5, 4)
