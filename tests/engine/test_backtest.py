import asyncio
import json
import signal
import subprocess
import sys
import time
from datetime import date

import polars as pl
import pytest

import foreseal
from foreseal.engine.answers import MAX_FAULTS_IN_A_ROW
from foreseal.ledger.store import reading, writing
from tests.engine.lab import CODE, HEAD, MINE, Lab, flipped, generated_bank
from tests.forecasters.chat_server import Reply, chat_server

BASE_RATE = '[forecasters.rate]\nmodel = "base-rate"\n'


def chat(server, more=""):
    return (
        f'[forecasters.gpt]\nmodel = "chat"\nurl = "{server.url}"\nid = "m-1"\n'
        f"cutoff = 2019-01-01\nconcurrency = 1\n{more}"
    )


def test_scores_match_a_plain_loop(tmp_path):
    lab = Lab(tmp_path, MINE + BASE_RATE)
    found = foreseal.run(lab.study).to_dict()["forecasters"]
    squares = []
    for asked, outcome in lab.tested.select("asked_at", "outcome").iter_rows():
        past = lab.bank.filter(pl.col("resolved_at") < asked)["outcome"]
        squares.append(((past.sum() + 1) / (len(past) + 2) - outcome) ** 2)
    assert found["rate"]["scores"]["brier"] == pytest.approx(sum(squares) / len(squares))
    assert found["mine"]["scores"]["brier"] == pytest.approx(
        ((lab.tested["outcome"] - 0.6) ** 2).mean()
    )
    assert found["mine"]["timing"] == "replayed"


def test_each_outcome_is_a_later_entry_than_its_forecast(tmp_path):
    lab = Lab(tmp_path)
    foreseal.run(lab.study)
    place = {
        kind: [seq for seq, k, _ in lab.rows() if k == kind] for kind in ("forecast", "outcome")
    }
    assert len(place["forecast"]) == len(place["outcome"]) == len(lab.tested)
    assert max(place["forecast"]) < min(place["outcome"])
    assert len({entry["data"] for entry in lab.entries("forecast")}) == len(lab.tested)


def test_a_new_title_adds_one_entry_and_no_version(tmp_path):
    lab = Lab(tmp_path)
    first = foreseal.run(lab.study).to_dict()["forecasters"]
    before = len(lab.rows())
    lab.write(MINE, f'{HEAD}title = "Renamed"\n')
    for _ in range(2):
        evaluation = foreseal.run(lab.study)
    assert [kind for _, kind, _ in lab.rows()[before:]] == ["amendment"]
    assert (evaluation.protocol.title, evaluation.to_dict()["forecasters"]) == ("Renamed", first)
    assert foreseal.verify(foreseal.export(lab.study, tmp_path / "out"))
    lab.write(MINE + "p = 0.7\n")
    assert foreseal.run(lab.study).protocol.study["version"] == 2


def test_running_again_adds_nothing(tmp_path):
    lab = Lab(tmp_path, MINE + BASE_RATE)
    first = foreseal.run(lab.study).to_dict()
    rows = lab.rows()
    assert foreseal.run(lab.study).to_dict() == first
    assert lab.rows() == rows
    assert len(lab.calls()) == len(lab.tested)


def test_appended_data_is_no_edit(tmp_path):
    lab = Lab(tmp_path)
    lab.write_bank(generated_bank(range(0, 600, 5)))
    foreseal.run(lab.study)
    lab.write_bank(generated_bank())
    assert foreseal.run(lab.study).to_dict()["forecasters"]["mine"]["n"] == len(lab.tested)
    assert len(lab.entries("study")) == 1
    assert lab.calls() == lab.tested["question"].to_list()


def test_an_edit_reuses_unchanged_forecasts(tmp_path):
    lab = Lab(tmp_path)
    foreseal.run(lab.study)
    lab.write(MINE.replace("mine]", "renamed]") + BASE_RATE)
    assert set(foreseal.run(lab.study).to_dict()["forecasters"]) == {"renamed", "rate", "base-rate"}
    assert len(lab.entries("study")) == 2
    assert len(lab.calls()) == len(lab.tested)


@pytest.mark.parametrize("edit", ["setting", "code"])
def test_a_new_identity_is_a_trial_beside_the_old(tmp_path, edit):
    lab = Lab(tmp_path)
    before = foreseal.run(lab.study)
    assert (before.protocol.trials, before.protocol.development) == (1, False)
    if edit == "setting":
        lab.write(MINE + "p = 0.7")
    else:
        lab.write_code(CODE.replace("p=0.6", "p=0.7"))
    after = foreseal.run(lab.study)
    found = after.to_dict()["forecasters"]
    (old,) = [name for name in found if name.startswith("mine@")]
    assert found[old]["scores"] == before.to_dict()["forecasters"]["mine"]["scores"]
    assert found["mine"]["scores"]["brier"] == pytest.approx(
        ((lab.tested["outcome"] - 0.7) ** 2).mean()
    )
    assert (after.protocol.trials, after.protocol.development) == (2, True)


def test_changed_data_is_named_and_the_old_version_stays(tmp_path, cli):
    lab = Lab(tmp_path, BASE_RATE)
    original = lab.bank
    first = foreseal.run(lab.study).to_dict()["forecasters"]["rate"]["scores"]
    rows = lab.rows()
    lab.write_bank(flipped(original, pl.col("question") == "q600"))
    status, out, err = cli("run", lab.study, "--json")
    assert status == 0
    assert "q600" in err
    assert "version 2" in err
    assert json.loads(out)["forecasters"]["rate"]["scores"] != first
    assert lab.rows()[: len(rows)] == rows
    assert foreseal.report(lab.study, version=1).to_dict()["forecasters"]["rate"]["scores"] == first
    lab.write_bank(original)
    assert foreseal.run(lab.study).to_dict()["forecasters"]["rate"]["scores"] == first


def test_backfilled_history_starts_a_version(tmp_path):
    lab = Lab(tmp_path, BASE_RATE)
    lab.write_bank(generated_bank(range(100, 730, 5)))
    foreseal.run(lab.study)
    lab.write_bank(generated_bank())
    fresh = Lab(tmp_path / "fresh", BASE_RATE)
    scores = [
        foreseal.run(s).to_dict()["forecasters"]["rate"]["scores"] for s in (lab.study, fresh.study)
    ]
    assert scores[0] == scores[1]
    assert len(lab.entries("study")) == 2


def test_a_period_that_is_not_over_is_judged_as_interim(tmp_path):
    lab = Lab(tmp_path)
    assert not foreseal.run(lab.study).protocol.interim
    lab.write(MINE, HEAD.replace("2021-12-31", "2199-12-31"))
    assert foreseal.run(lab.study).protocol.interim


def test_report_runs_no_code_and_needs_no_data(tmp_path):
    lab = Lab(tmp_path)
    expected = foreseal.run(lab.study).to_dict()
    lab.write_code("raise SystemExit('the study ran')")
    (tmp_path / "bank.csv").unlink()
    assert foreseal.report(lab.study).to_dict() == expected


@pytest.mark.parametrize("baseline", ["", "baseline = 'mine'"])
def test_a_registered_study_reports_before_its_first_run(tmp_path, cli, baseline):
    lab = Lab(tmp_path, head=baseline + HEAD)
    assert cli("register", lab.study).status == 0
    assert cli("register", lab.study).status == 0
    assert len(lab.rows()) == 1
    status, out, _ = cli("report", lab.study, "--json")
    assert (status, json.loads(out)["questions"]["total"]) == (0, 0)
    assert json.loads(out)["forecasters"]["mine"]["n"] == 0
    assert foreseal.verify(foreseal.export(lab.study, tmp_path / "out"))


def test_a_second_writer_is_refused(tmp_path, cli):
    lab = Lab(tmp_path)
    with writing(tmp_path / "study.ledger"):
        status, _, err = cli("run", lab.study)
    assert status == 2
    assert "another process" in err


def test_ctrl_c_keeps_what_was_answered(tmp_path, cli):
    stop = "    if question.id == 'q500' and Path(__file__).with_name('stop').exists():\n"
    lab = Lab(
        tmp_path,
        code=CODE.replace("    with Path", f"{stop}        raise KeyboardInterrupt\n    with Path"),
    )
    (tmp_path / "stop").touch()
    assert cli("run", lab.study).status == 130
    (tmp_path / "stop").unlink()
    assert cli("run", lab.study).status == 0
    assert lab.calls() == lab.tested["question"].to_list()


def test_a_council_averages_those_who_answered(tmp_path):
    members = "".join(
        f'[forecasters.{name}]\nmodel = "python"\nfunction = "mine:constant"\np = {p}\n'
        for name, p in (("low", 0.2), ("high", 0.8), ("invalid", 7))
    )
    council = '[forecasters.all]\nmodel = "council"\nmembers = ["low", "high", "invalid"]\n'
    lab = Lab(tmp_path, council + members)
    found = foreseal.run(lab.study).to_dict()["forecasters"]
    assert found["all"]["scores"]["brier"] == pytest.approx(0.25)
    assert (found["all"]["missing"], found["invalid"]["missing"]) == (0, len(lab.tested))
    assert lab.entries("forecast")[-1]["detail"] == {"members": ["low", "high"]}


def test_a_dry_run_and_a_budget_count_calls(tmp_path):
    with chat_server(lambda call: "0.7") as server:
        lab = Lab(tmp_path, chat(server))
        assert len(foreseal.dry_run(lab.study)) == len(lab.tested)
        assert not server.calls
        assert not (tmp_path / "study.ledger").exists()
        partial = foreseal.run(lab.study, max_calls=10)
        assert len(server.calls) == 10
        assert partial.protocol.interim
        assert partial.to_dict()["forecasters"]["gpt"]["missing"] == 0
        assert len(foreseal.dry_run(lab.study)) == len(lab.tested) - 10
        assert foreseal.run(lab.study).to_dict()["forecasters"]["gpt"]["n"] == len(lab.tested)
        assert len(server.calls) == len(lab.tested)


def test_a_corrected_outcome_pays_for_no_answer_again(tmp_path):
    with chat_server(lambda call: "0.7") as server:
        lab = Lab(tmp_path, chat(server))
        foreseal.run(lab.study)
        lab.write_bank(flipped(lab.bank, pl.col("asked_at") < date(2021, 3, 1)))
        foreseal.run(lab.study)
        assert len(server.calls) == len(lab.tested)


def test_a_reply_from_another_model_starts_a_series(tmp_path):
    with chat_server(
        lambda call: Reply("0.7", model="a" if len(server.calls) <= 30 else "b")
    ) as server:
        lab = Lab(tmp_path, chat(server))
        result = foreseal.run(lab.study)
    counts = {
        name.partition("@")[1]: f["n"]
        for name, f in result.to_dict()["forecasters"].items()
        if "gpt" in name
    }
    assert counts == {"@": 30, "": len(lab.tested) - 30}
    assert result.protocol.trials == 2


@pytest.mark.parametrize(
    "edited",
    [
        f"score = 'log_loss'{HEAD}",
        f"baseline = 'uniform'{HEAD}",
        f"cluster = 'question'{HEAD}",
        HEAD.replace("2021-12-31", "2021-09-30"),
    ],
)
def test_judging_a_period_again_by_other_rules_is_a_second_look(tmp_path, edited):
    lab = Lab(tmp_path)
    foreseal.run(lab.study)
    lab.write(MINE, f"title = 'Renamed'{HEAD}")
    assert not foreseal.run(lab.study).protocol.development
    lab.write(MINE, edited)
    assert foreseal.run(lab.study).protocol.development


def test_a_run_that_broke_off_was_no_look(tmp_path):
    first = "[forecasters.first]\nmodel = 'python'\nfunction = 'other:f'\n"
    (tmp_path / "other.py").write_text("def f(question, view): return 0.7")
    lab = Lab(tmp_path, first + MINE, code="def constant(question, view): return 1 / 0")
    with pytest.raises(foreseal.InputError):
        foreseal.run(lab.study)
    assert lab.entries("forecast")
    lab.write_code("def constant(question, view): return 0.6")
    protocol = foreseal.run(lab.study).protocol
    assert (protocol.trials, protocol.development) == (2, False)


def test_where_history_starts_is_part_of_a_trial(tmp_path):
    table = MINE.replace("constant", "laplace")
    lab = Lab(tmp_path, table)
    foreseal.run(lab.study)
    lab.write(f"{table}[training]\nstart = 2020-06-01\nend = 2020-12-31")
    assert foreseal.run(lab.study).protocol.trials == 2


def test_run_breaks_scores_down_as_report_does(tmp_path, cli):
    study = Lab(tmp_path).study
    out = cli("run", study, "--by", "quarter", "--json").out
    assert out == cli("report", study, "--by", "quarter", "--json").out
    assert out != cli("report", study, "--json").out


@pytest.mark.parametrize(("baseline", "meant"), [("mien", "mine"), ("base_rat", "base-rate")])
def test_an_unknown_baseline_is_refused_before_anything_is_written(tmp_path, baseline, meant):
    lab = Lab(tmp_path, head=f"baseline = '{baseline}'{HEAD}")
    with pytest.raises(foreseal.InputError, match=f"for `baseline`. Did you mean `{meant}`"):
        foreseal.run(lab.study)
    assert not lab.study.with_suffix(".ledger").exists()


def test_ctrl_c_does_not_wait_for_a_stalled_server(tmp_path):
    with chat_server(lambda _: Reply("0.5", delay=600)) as server:
        command = [sys.executable, "-m", "foreseal", "run", Lab(tmp_path, chat(server)).study]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            while not server.calls and run.poll() is None:
                time.sleep(0.01)
            time.sleep(0.2)
            run.send_signal(signal.SIGINT)
            try:
                said = run.communicate(timeout=30)[1]
            finally:
                run.kill()
    assert (run.returncode, "Run the same command again" in said) == (130, True)


@pytest.mark.parametrize("first_day", [0, 300])
def test_a_long_walk_keeps_every_answer_after_quick_faults(monkeypatch, first_day):
    monkeypatch.setattr("foreseal.engine.dispatch._BATCH_SECONDS", 600)

    def warming_up(question, view):
        if (day := int(question.id[1:])) < first_day:
            raise ValueError("no history yet")
        return day / 1000

    study = foreseal.Study(
        kind="questions", data=generated_bank(range(900)), forecasters={"mine": warming_up}
    )
    expected = [None] * first_day + [day / 1000 for day in range(first_day, 900)]
    assert foreseal.run(study).rows["p"].to_list() == expected


def test_a_forecaster_that_keeps_failing_stops_the_run():
    def broken(question, view):
        return 0.5 if question.id == "q0" else 1 / 0

    study = foreseal.Study(kind="questions", data=generated_bank(), forecasters={"mine": broken})
    with pytest.raises(foreseal.InputError, match="keeps failing: ZeroDivisionError"):
        foreseal.run(study)


def test_a_plain_backtest_loads_nothing_for_servers_stamps_or_workers(tmp_path):
    script = "import sys, foreseal; foreseal.run(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, Lab(tmp_path).study], text=True)
    assert {"httpx", "cryptography", "loky", "jinja2"} & set(loaded.split()) == set()
    assert "sqlite3" in loaded.split()


@pytest.mark.parametrize("fails", [lambda day: day % 10 == 0, lambda day: day < 300])
def test_a_study_with_many_faults_runs_again_as_it_first_did(monkeypatch, tmp_path, fails):
    monkeypatch.setattr("foreseal.engine.dispatch._BATCH_SECONDS", 600)

    def patchy(question, view):
        return 1 / 0 if fails(int(question.id[1:])) else 0.6

    keys = {"data": generated_bank(range(900)), "ledger": tmp_path / "study.ledger"}
    study = foreseal.Study(kind="questions", forecasters={"mine": patchy}, **keys)
    first, second = (foreseal.run(study).findings.forecasters["mine"] for _ in range(2))
    assert first.missing == second.missing == sum(map(fails, range(900)))


def test_calls_in_flight_are_stored_when_another_forecaster_breaks(tmp_path):
    asked, failures = [], []

    async def slow(question, view):
        asked.append(question.id)
        while len(failures) < MAX_FAULTS_IN_A_ROW:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.5)
        return 0.6

    async def broken(question, view):
        failures.append(question.id)
        return 1 / 0

    keys = {"data": generated_bank(), "ledger": tmp_path / "study.ledger"}
    study = foreseal.Study(kind="questions", forecasters={"slow": slow, "broken": broken}, **keys)
    with pytest.raises(foreseal.InputError, match="`broken` keeps failing"):
        foreseal.run(study)
    with reading(keys["ledger"]) as ledger:
        assert len(list(ledger.entries("forecast"))) == len(asked) == 8


def test_a_function_s_reasoning_is_in_the_rows():
    def reasoned(question, view):
        return foreseal.Forecast(0.6, detail={"reasoning": "It usually does."})

    study = foreseal.Study(kind="questions", data=generated_bank(), forecasters={"a": reasoned})
    assert set(foreseal.run(study).rows["reasoning"]) == {"It usually does."}
