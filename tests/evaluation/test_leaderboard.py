"""Own times, weights, ranks, peer scores and ensembles, against plain loops and known values."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import foreseal
from benchmarks import leaderboard, tournaments
from benchmarks.harness import SHARED_DATA
from foreseal.errors import InputError
from foreseal.evaluation import crowd
from foreseal.stats import ranking

START, HOURS = datetime(2024, 1, 1, tzinfo=UTC), 48


def revised(seed, questions=12, names="abc"):
    """Each forecaster answers most questions, at its own hours and up to three times."""
    rng, rows = np.random.default_rng(seed), []
    for question in range(questions):
        opened, outcome = START + timedelta(days=question), int(rng.random() < 0.5)
        hours = iter(rng.permutation(HOURS).tolist())
        for name in names:
            for _ in range(rng.integers(4)):
                times = opened + timedelta(hours=next(hours)), opened + timedelta(hours=HOURS)
                rows.append((question, name, *times, rng.uniform(0.05, 0.95), outcome))
    schema = ["question", "forecaster", "asked_at", "resolved_at", "p", "outcome"]
    return pl.DataFrame(rows, schema, orient="row")


def hourly(frame):
    """For each question, its outcome and the forecasts that stand in each hour."""
    for (question,), rows in frame.sort("asked_at").group_by("question"):
        hours = (START + timedelta(days=question, hours=hour) for hour in range(HOURS))
        made = list(rows.select("forecaster", "asked_at", "p").iter_rows())
        standing = [{who: p for who, at, p in made if at <= hour} for hour in hours]
        yield rows["outcome"][0], [each for each in standing if each]


def found(frame, *args, **options):
    return foreseal.evaluate(frame, *args, **options).findings.forecasters


@pytest.mark.parametrize("seed", range(3))
def test_standing_forecasts_are_averaged_over_time_as_an_hourly_loop_does(seed):
    frame, own, gaps = revised(seed), [], []
    for y, hours in hourly(frame):
        own += [np.mean(x)] if (x := [(h["a"] - y) ** 2 for h in hours if "a" in h]) else []
        both = [(h["a"] - y) ** 2 - (h["b"] - y) ** 2 for h in hours if {"a", "b"} <= h.keys()]
        gaps += [np.mean(both)] if both else []
    a = found(frame, "b")["a"]
    assert (a.n, a.versus.n) == ((frame["forecaster"] == "a").sum(), len(gaps))
    assert (a.scores["brier"], a.versus.difference) == pytest.approx((np.mean(own), np.mean(gaps)))
    assert a.covered.questions == len(own)


@pytest.mark.parametrize("seed", range(3))
def test_peer_scores_are_those_of_an_hourly_loop(seed):
    def peer(standing, y):
        logs = {who: math.log(p if y else 1 - p) for who, p in standing.items()}
        if "a" not in logs or len(logs) < 2:
            return 0
        return 100 * (logs["a"] - np.mean([*logs.values()])) * len(logs) / (len(logs) - 1)

    scores = [[peer(each, y) for each in hours] for y, hours in hourly(revised(seed))]
    expected = sum(each[-1] for each in scores), sum(map(np.mean, scores))
    own = found(revised(seed), ensembles=["mean"])["a"].peer
    assert (own.spot, own.averaged) == pytest.approx(expected)


def test_last_pairs_each_ones_last_forecast_and_exact_only_equal_times():
    frame = revised(0)
    last = frame.sort("asked_at").unique(["question", "forecaster"], keep="last")
    wide = last.with_columns(loss=(pl.col("p") - pl.col("outcome")) ** 2)
    wide = wide.pivot("forecaster", index="question", values="loss")
    a = found(frame, "b", align="last")["a"]
    assert a.versus.difference == pytest.approx((wide["a"] - wide["b"]).mean())
    assert found(frame, "b", align="exact")["a"].versus is None


def test_revising_a_forecast_to_the_same_value_changes_nothing():
    frame = revised(1, 40)
    again = frame.filter(forecaster="a").with_columns(pl.col("asked_at") + timedelta(minutes=1))
    once, twice = (found(each, "b")["a"] for each in (frame, pl.concat([frame, again])))
    assert (twice.versus.n, twice.rank.place) == (once.versus.n, once.rank.place)
    assert twice.versus.p == pytest.approx(once.versus.p)


@pytest.mark.parametrize("options", [{}, {"latest": True}])
def test_the_last_answer_to_one_asking_is_the_one_made_last(options):
    rows = {"forecaster": ["a", "a", "b"], "made_at": ["2024-01-05", "2024-01-02", "2024-01-03"]}
    shared = {"question": "q", "asked_at": "2024-01-10", "resolved_at": "2024-02-01", "outcome": 1}
    frame = pl.DataFrame(rows | shared | {"p": [0.8, 0.6, 0.5]})
    assert found(frame, "b", **options)["a"].versus.difference == pytest.approx(-0.21)


def test_answering_later_at_own_times_beats_nobody():
    trial = tournaments.later_answer(np.random.default_rng(0), n=600)
    frame = trial.frame.drop("asked_at").rename({"made_at": "asked_at"})
    result = foreseal.evaluate(frame, "median", complete=True)
    assert result.findings.forecasters["model"].reasons == ("answered_later",)
    assert "model" not in result.tables["who_beats_whom"]["winner"]


def test_a_weight_counts_as_copies_do_but_adds_no_evidence():
    frame = leaderboard.crowd(np.random.default_rng(0), 3, 200, 200)
    is_heavy = pl.col("question") % 4 == 0
    copies = frame.filter(is_heavy).with_columns(pl.col("question") + 1000)
    weighed = found(frame.with_columns(weight=1 + is_heavy))["user0"]
    copied = found(pl.concat([frame, copies]), "uniform")["user0"]
    assert weighed.scores == pytest.approx(copied.scores)
    assert weighed.rank.adjusted == pytest.approx(copied.rank.adjusted)
    assert weighed.peer.spot == pytest.approx(copied.peer.spot)
    assert weighed.versus.events == 200
    with pytest.raises(InputError, match="needs one weight"):
        found(frame.with_columns(weight="p"))


def test_where_all_answer_everything_the_adjusted_score_is_the_mean():
    everyone = found(leaderboard.crowd(np.random.default_rng(1), 5, 80, 80))
    assert everyone.pop("base-rate").rank is None
    assert [each.rank.place for each in everyone.values()] == [1, 2, 3, 4, 5]
    for each in everyone.values():
        assert each.rank.adjusted == pytest.approx(each.scores["brier"])


def test_ranks_are_as_true_as_fixed_effects_and_their_intervals_cover():
    ours, theirs, covered, width = leaderboard.truthfulness(
        5, **leaderboard.WORLDS["40 entrants, fast progress"]
    )
    assert ours >= theirs
    assert covered >= 0.95
    assert width < 0.9


def test_both_solvers_give_the_effects_of_least_squares(monkeypatch):
    frame = leaderboard.crowd(np.random.default_rng(2), 30, 40, 90)
    theirs = leaderboard.fixed_effects(frame)
    direct = {name: each.rank for name, each in found(frame).items() if each.rank}
    orders = [each.adjusted for each in direct.values()], [theirs[name] for name in direct]
    assert np.corrcoef(*orders)[0, 1] > 0.999
    monkeypatch.setattr(ranking, "_MOST_DIRECT", 10)
    for name, each in found(frame).items():
        assert not each.rank or each.rank.adjusted == pytest.approx(direct[name].adjusted)


def test_groups_that_share_no_question_are_not_told_apart():
    sharp = leaderboard.crowd(np.random.default_rng(3), 2, 300, 300).with_columns(p="outcome")
    other = leaderboard.crowd(np.random.default_rng(4), 2, 300, 300).with_columns(
        pl.col("question") + 300, pl.col("forecaster") + "x"
    )
    result = foreseal.evaluate(pl.concat([sharp, other], how="vertical_relaxed"))
    assert result.findings.forecasters["user0"].rank.high >= 3
    assert "2 groups that share no question" in repr(result).replace("\n", " ")


def test_remembered_rows_earn_no_place():
    frame = leaderboard.crowd(np.random.default_rng(5), 4, 600, 600)
    recalls = (pl.col("forecaster") == "user0") & (pl.col("question") < 300)
    guesses = pl.when(pl.col("forecaster") == "user0").then(0.5).otherwise("p")
    frame = frame.with_columns(p=pl.when(recalls).then("outcome").otherwise(guesses))
    dates = {"user0": "2019-04-06"}
    everyone = found(frame, released=dates, searches=["user1"])
    assert (everyone["user0"].rank.place, everyone["user1"].rank) == (3, None)


def test_ensembles_pool_the_standing_answers_of_all_but_the_baseline():
    hours = [START + timedelta(hours=hour) for hour in range(4)]
    rows = {"forecaster": ["a", "b", "ref", "c"], "asked_at": hours, "p": [0.2, 0.5, 0.99, 0.9]}
    frame = pl.DataFrame(rows | {"question": "q", "resolved_at": "2024-02-01", "outcome": 1})
    rows = foreseal.evaluate(frame, "ref", ensembles=["median", "mean", "geo-odds"]).rows
    last = dict(rows.filter("aggregate").group_by("forecaster").agg(pl.last("p")).rows())
    odds = (0.25 * 1 * 9) ** (1 / 3)
    assert last == pytest.approx({"median": 0.5, "mean": 1.6 / 3, "geo-odds": odds / (1 + odds)})


def test_a_brief_finding_in_a_crowd_agrees_with_the_full_one(monkeypatch):
    frame = leaderboard.crowd(np.random.default_rng(6), 60, 30, 100)
    full = found(frame, median=True)
    monkeypatch.setattr(crowd, "CROWD", 50)
    brief = found(frame, median=True)
    assert list(brief) == list(full)
    assert 0 < sum(not each.calibration for each in brief.values()) < 60
    for name, each in brief.items():
        assert (each.verdict, each.rank, each.n) == (
            full[name].verdict,
            full[name].rank,
            full[name].n,
        )
        assert each.scores == pytest.approx(full[name].scores)
        assert not each.versus or each.versus.difference == pytest.approx(
            full[name].versus.difference
        )


def shared(*path):
    if not (place := SHARED_DATA.joinpath("records", *path)).exists():
        pytest.skip("the real data is absent")
    return place


def test_every_peer_score_is_the_one_that_metaculus_gave():
    result = foreseal.evaluate(shared("metaculus", "pro_forecasts_q1.csv.gz"), "pasta")
    theirs = pl.read_csv(
        shared("metaculus", "pros_score_data_q4.csv.gz"),
        schema_overrides={"question_id": pl.String},
    )
    theirs = theirs.pivot("score_type", index=["question_id", "forecaster"], values="score")
    ours = result.rows.group_by(question_id="question", forecaster="forecaster").agg(
        pl.sum("spot_peer", "peer")
    )
    both = ours.join(theirs, ["question_id", "forecaster"])
    assert (result.findings.questions.scored, len(both)) == (98, 958)
    for score in ("spot_peer", "peer"):
        assert (both[score] - both[f"{score}_right"]).abs().max() < 1e-6
    everyone = result.findings.forecasters
    assert everyone["draaglom"].peer.spot == pytest.approx(511.337634)
    assert set(everyone["pasta"].types) == {"binary", "categorical", "distribution"}
    assert all(each.versus.n > 80 for name, each in everyone.items() if name != "pasta")


def test_a_hubs_folder_gives_the_published_scores():
    everyone = found(shared("flusight"))
    figures = {name: (each.n, round(each.scores["wis"], 6)) for name, each in everyone.items()}
    assert figures == {
        "FluSight-baseline": (530, 134.586008),
        "FluSight-ensemble": (530, 139.105056),
        "UMass-flusion": (424, 114.231183),
    }
    assert everyone["UMass-flusion"].versus.n == 424


def test_remembered_answers_earn_no_peer_score_and_cost_others_none():
    outcome = np.arange(40) % 2
    frame = pl.DataFrame(
        {
            "asked_at": tournaments.at(np.arange(40), 40),
            "p_ana": 0.3 + 0.4 * outcome,
            "p_bo": 0.5,
            "p_gpt": 0.01 + 0.98 * outcome,
            "outcome": outcome,
        }
    )
    columns = {"p": ["p_ana", "p_bo", "p_gpt"]}
    found = foreseal.evaluate(frame, columns=columns, cutoffs={"gpt": "2100"})
    spot = {name: each.peer.spot for name, each in found.findings.forecasters.items() if each.peer}
    gain = 40 * 100 * math.log(0.7 / 0.5)
    assert spot == pytest.approx({"p_ana": gain, "p_bo": -gain, "p_gpt": 0})
    assert found.rows.filter(forecaster="p_ana")["spot_peer"].sum() == pytest.approx(gain)


def test_on_one_date_a_question_that_was_skipped_does_not_change_the_interval():
    rng = np.random.default_rng(0)
    rows = [
        {"question": f"q{n}", "forecaster": name, "type": "binary", "options": None}
        | {"values": str([p]), "outcome": "yes" if n % 20 == 0 else "no"}
        for n in range(60)
        for name, p in (("a", rng.uniform(0.01, 0.05)), ("b", 0.2))
    ]
    wide = rows[1] | {"question": "wide", "type": "multiple_choice", "options": "x|y|z"}
    wide |= {"values": "[0.2, 0.3, 0.5]", "outcome": "x"}
    times = {"asked_at": pl.lit("2024-01-01"), "resolved_at": pl.lit("2024-02-01")}
    alone, beside = (
        foreseal.evaluate(pl.DataFrame(each).with_columns(**times), baseline="b", score="brier")
        .findings.forecasters["a"]
        .versus
        for each in (rows, [wide, *rows])
    )
    assert np.isfinite(alone.high)
    assert (beside.low, beside.high) == pytest.approx((alone.low, alone.high))


@pytest.mark.parametrize("seed", range(20))
def test_rounding_never_parts_entrants_that_tie(seed):
    rng = np.random.default_rng(seed)
    answered = [np.arange(4), np.arange(4, 10), np.arange(10)]
    entrant, question = np.repeat(range(3), [4, 6, 10]), np.concatenate(answered)
    found = ranking.rank(entrant, question, rng.random(10)[question], np.ones(20), question)
    assert (found.low.tolist(), found.high.tolist()) == ([1] * 3, [3] * 3)
