import json

import polars as pl
import pytest
from scipy.stats import poisson

import foreseal
from tests.engine.live.simulation import at, entries, simulated_world
from tests.forecasters.chat_server import chat_server

RESULTS = """date,home,away,score
2024-03-02,Alder,Birch,3-0
2024-03-09,Birch,Alder,1-2
2024-03-16,Alder,Birch,
"""
FOOTBALL = 'kind = "football"\ndata = ["data.csv"]\nforecasters.goals.model = "poisson"\n'
BANK = """question,text,asked_at,resolved_at,outcome
rain,Will it rain?,2024-03-02,2024-03-03,1
snow,Will it snow?,2024-03-04,,
"""
COUNTING = """
from pathlib import Path

def forecast(question, view):
    with Path(__file__).with_name("asked.txt").open("a") as log:
        print(question.id, file=log)
    print("thinking")
    return 0.25
"""
QUESTIONS = 'kind = "questions"\ndata = ["data.csv"]\nforecasters.mine.function = "mine:forecast"\n'
CANDLES = "time,open,high,low,close\n" + "".join(
    f"2024-03-02 {n // 2:02}:{n % 2 * 30:02},{100 + n},{101 + n},{100 + n},{101 + n}\n"
    for n in range(12)
)
MARKET = """kind = "market"
venue = "generated"
instrument = "X"
candle = "30m"
lead = "30m"
data = ["data.csv"]
start = 2024-03-02
end = 2024-03-09
forecasters.half.model = "uniform"
"""


@pytest.fixture
def write(tmp_path):
    def study(keys, data):
        (tmp_path / "data.csv").write_text(data)
        (tmp_path / "mine.py").write_text(COUNTING)
        (tmp_path / "study.toml").write_text(keys)
        return tmp_path / "study.toml"

    return study


@pytest.mark.parametrize(
    ("keys", "data", "question", "column", "shown"),
    [
        (FOOTBALL, RESULTS, "2024-03-16 league Alder v Birch", "p_H", "Over 2.5"),
        (QUESTIONS, BANK, "snow", "p", "Will it snow?"),
        (MARKET, CANDLES, "2024-03-02T06:00:00Z", "p", "2024-03-02 06:00 to 07:00 UTC"),
    ],
    ids=["football", "questions", "market"],
)
def test_every_form_holds_the_same_forecast(write, cli, keys, data, question, column, shown):
    study = write(keys, data)
    (row,) = json.loads(cli("predict", study, "--json").out)["forecasts"]
    frame, table = foreseal.predict(study), study.with_name("out.csv")
    assert frame["question"].to_list() == [question]
    terminal = cli("predict", study, "--csv", table).out
    expected = frame.select("question", "forecaster", column).row(0)
    assert (row["question"], row["forecaster"], row[column]) == expected
    assert pl.read_csv(table).select("question", "forecaster", column).row(0) == expected
    assert all(text in terminal for text in ("1 open question", question, shown))


def test_football_adds_fair_odds_and_the_other_markets(write):
    study = write(FOOTBALL, RESULTS)
    (row,) = foreseal.predict(study).to_dicts()
    home, away = row["lambda_home"], row["lambda_away"]
    judged = foreseal.run(study).rows.filter(forecaster="goals")
    assert row["p_H"] == pytest.approx(judged["p_H"][-1], abs=1e-8)
    assert [row[f"fair_odds_{r}"] * row[f"p_{r}"] for r in "HDA"] == pytest.approx([1, 1, 1])
    assert row["over_2_5"] == pytest.approx(poisson.sf(2, home + away))
    assert row["both_to_score"] == pytest.approx(poisson.sf(0, home) * poisson.sf(0, away))
    assert row["likeliest_scores"].startswith(f"{int(home)}-{int(away)}, ")
    expected = poisson.pmf(int(home), home) * poisson.pmf(int(away), away)
    assert row["likeliest_score_p"] == pytest.approx(expected)
    assert row["handicap"] < 0


@pytest.mark.parametrize(
    ("markets", "side"),
    [(["result", "totals", "both-to-score"], "Birch"), (["result"], "Birch" * 10)],
)
def test_several_markets_or_long_names_give_one_table_a_match(write, cli, markets, side):
    study = write(f"markets = {markets}\n{FOOTBALL}", RESULTS.replace("Birch", side))
    frame, shown = foreseal.predict(study), cli("predict", study).out
    figures = dict(line.rsplit(maxsplit=1) for line in shown.splitlines() if line.startswith("p"))
    expected = {f"p_{result}": frame[f"p_{result}"][0] for result in "HDA"}
    if len(markets) > 1:
        expected |= {"p over 2.5": frame["p"][1], "p both to score": frame["p"][2]}
    assert {k: float(v) for k, v in figures.items()} == pytest.approx(expected, abs=1e-3)
    assert "Forecaster:" not in shown
    assert shown.count(f"Alder v {side}") == shown.count("Lambda home") == 1


def test_own_code_is_asked_once_and_the_ledger_stays_sound(write, cli):
    study = write(QUESTIONS, BANK)
    for _ in range(2):
        assert foreseal.predict(study)["p"].to_list() == [0.25]
    assert "`foreseal predict`" in cli("run", study).err
    assert study.with_name("asked.txt").read_text().split() == ["snow", "rain"]
    assert cli("verify", study).status == 0


def test_questions_after_a_finished_period_are_predicted_and_never_judged(write, cli):
    study = write("start = 2024-03-01\nend = 2024-03-03\n" + QUESTIONS, BANK)
    before = foreseal.run(study).to_dict()["forecasters"]
    assert foreseal.predict(study)["question"].to_list() == ["snow"]
    assert foreseal.report(study).to_dict()["forecasters"] == before
    assert cli("verify", study).status == 0


def test_with_nothing_open_it_says_so(write, cli):
    study = write(FOOTBALL, RESULTS.replace("Birch,\n", "Birch,0-0\n"))
    done = cli("predict", study, "--json")
    assert (done.status, json.loads(done.out)) == (0, {"forecasts": []})
    assert "No question is open" in done.err
    assert "0 open questions" in cli("predict", study).out


@pytest.mark.parametrize("name", ["data.csv", "study.toml", "study.ledger"])
def test_the_table_never_replaces_a_file_of_the_study(write, cli, name):
    study = write(FOOTBALL, RESULTS)
    done = cli("predict", study, "--csv", study.with_name(name))
    assert done.status
    assert "one of the study's own files" in done.err


def test_calls_stay_within_the_budget_and_are_paid_for_once(write, caplog):
    with chat_server(lambda call: "0.8") as server:
        model = f'forecasters.llm = {{ model = "chat", url = "{server.url}", id = "m" }}'
        keys = QUESTIONS.partition("forecasters")[0] + model
        study = write(keys, BANK + "hail,Will it hail?,2024-03-05,,")
        assert foreseal.predict(study, max_calls=1)["p"].to_list() == [0.8]
        assert "1 answer to go" in caplog.text
        assert foreseal.predict(study)["p"].to_list() == [0.8, 0.8]
    assert len(server.calls) == 2


def test_a_live_study_shows_its_sealed_answers_and_asks_nobody(tmp_path):
    with simulated_world(tmp_path, hours=4) as world:
        world.run(study := world.study(members=("a",)), until=at(1, 20))
        calls, sealed = len(world.chat.calls), entries(study, "forecast")
        found = foreseal.predict(study)
        assert len(world.chat.calls) == calls
    latest = sealed[-1]["question"]
    assert set(found["question"]) == {latest}
    assert set(found["p"]) == {e["values"][0] for e in sealed if e["question"] == latest}
    assert entries(study, "forecast") == sealed
