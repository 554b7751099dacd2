"""The live loop on files of questions and fixtures that are still open."""

import os
from datetime import timedelta

import pytest

import foreseal
from foreseal.kinds.questions.bank import BankRow
from tests.engine.live.simulation import SimulatedClock, at, entries, run_live
from tests.forecasters.chat_server import chat_server

PERIOD = "start = 2025-03-01\nend = 2025-03-03\n"


def save(path, lines):
    path.write_text("\n".join(lines) + "\n")
    os.utime(path, ns=(0, hash(tuple(lines)) % 10**18))


def question(name, asked, resolved, outcome=""):
    return f"{name},Will {name} happen?,{at(asked):%FT%TZ},{at(resolved):%FT%TZ},{outcome}"


@pytest.fixture
def bank(tmp_path):
    with chat_server(lambda call: "0.8") as server:
        study = tmp_path / "study.toml"
        study.write_text(
            f'kind = "questions"\ndata = "q.csv"\n{PERIOD}forecasters.half.model = "uniform"\n'
            f'forecasters.llm = {{ model = "chat", url = "{server.url}", id = "m" }}'
        )
        header = "question,text,asked_at,resolved_at,outcome"
        yield study, lambda *rows: save(tmp_path / "q.csv", [header, *rows])


def answers(evaluation, forecaster="llm"):
    rows = evaluation.record.frame.filter(forecaster=forecaster)
    return {name: rest for name, *rest in rows.select("question", "p", "late", "status").rows()}


def test_questions_that_come_late_or_with_their_outcome_are_never_forecast(bank):
    study, fill = bank
    clock = SimulatedClock(at(-5))
    fill(question("fair", 10, 40), question("known", 12, 40, "yes"))
    run_live(study, clock, until=at(20))
    fill(
        question("fair", 10, 40, "no"),
        question("known", 12, 40, "yes"),
        question("belated", 15, 40, "no"),
    )
    evaluation = run_live(study, clock, since=at(80))
    assert answers(evaluation) == {
        "fair": [0.8, False, "scored"],
        "known": [None, False, "scored"],
        "belated": [None, False, "scored"],
    }
    assert not evaluation.protocol.interim
    assert foreseal.verify(study)


def test_the_page_shows_questions_as_text_and_a_seal_that_was_answered_early(bank):
    study, fill = bank
    clock, hostile = SimulatedClock(at(-5)), question("<b>late", 30, 40)
    fill(question("early", 1, 2), hostile)
    run_live(study, clock, once=True)
    fill(question("early", 1, 2, "yes"), hostile)
    run_live(study, clock, since=at(19), once=True, page=True)
    page = (study.with_name("study-page") / "index.html").read_text("utf-8")
    top, _, rest = page.partition('id="standings"')
    assert "2025-03-02 06:00 UTC" in top.partition('id="updated"')[0]
    assert "Will &lt;b&gt;late happen?" in top
    assert "80% yes" in top
    assert "Nobody has beaten base-rate" in rest
    assert "Will early happen?" in rest


def test_the_running_loop_follows_its_files(bank):
    study, fill = bank
    clock, first, second = SimulatedClock(at(-1)), ("first", 1, 2), ("second", 3, 4)
    edits = {
        at(0, 30): ["half a line"],
        at(1, 30): [question(*first), question(*second)],
        at(4, 10): [question(*first, "yes"), question(*second)],
        at(4, 20): [question(*first, "no"), question(*second)],
    }

    def edit(_status):
        for moment in [moment for moment in edits if moment <= clock.time]:
            fill(*edits.pop(moment))

    fill(question(*first))
    run_live(study, clock, until=at(5), watch=edit)
    assert [entry["outcome"] for entry in entries(study, "outcome")] == ["yes", "no"]
    evaluation = foreseal.report(study)
    assert answers(evaluation) == {"first": [0.8, False, "scored"], "second": [0.8, False, "open"]}
    assert set(evaluation.record.frame["made_at"]) == {at(0), at(2)}


def test_removing_a_question_does_not_remove_its_forecast(bank):
    study, fill = bank
    clock = SimulatedClock(at(-1))
    fill(question("awkward", 1, 2), question("other", 1, 2))
    run_live(study, clock, once=True)
    fill(question("other", 1, 2, "yes"))
    evaluation = run_live(study, clock, since=at(80), once=True)
    assert answers(evaluation)["awkward"] == [0.8, False, "open"]
    assert evaluation.protocol.interim


def test_daily_runs_from_cron_forecast_fixtures_and_then_ask_the_benchmark(tmp_path):
    study, clock = tmp_path / "study.toml", SimulatedClock(at(-12))
    study.write_text(
        f'kind = "football"\ndata = "m.csv"\n{PERIOD}forecasters.goals.model = "poisson-v1"\n'
        'forecasters.closing = { model = "odds", columns = ["PSCH", "PSCD", "PSCA"], '
        "benchmark = true }"
    )
    teams = "Ash,Birch", "Cedar,Elm", "Birch,Cedar", "Elm,Ash"
    played = [
        f"X1,{at(-24 * day):%d/%m/%Y},15:00,{teams[day % 4]},{day % 3},{day % 2},2,3.4,4"
        for day in range(2, 40)
    ]
    header = "Div,Date,Time,HomeTeam,AwayTeam,FTHG,FTAG,PSCH,PSCD,PSCA"
    fixtures = "X1,01/03/2025,15:00,Ash,Cedar", "X1,03/03/2025,15:00,Birch,Elm"
    for day in range(5):
        ends = [",2,1,2,3.4,4" if day > 2 * place + 1 else ",,,,," for place in range(2)]
        save(tmp_path / "m.csv", [header, *played, *map(str.__add__, fixtures, ends)])
        evaluation = run_live(study, clock, since=at(-12) + timedelta(day), once=True)
        assert clock.time == at(-12) + timedelta(day)
    rows = evaluation.record.frame
    assert rows.filter(forecaster="goals")["made_at"].to_list() == [at(-12), at(36)]
    assert (rows.height, rows["missing"].any(), rows["late"].any()) == (4, False, False)
    assert not evaluation.protocol.interim
    assert foreseal.verify(study)


def once(study, hour, **options):
    return run_live(study, SimulatedClock(at(hour)), once=True, **options)


def is_sound(study):
    return bool(foreseal.verify(foreseal.export(study, study.with_name("out"))))


@pytest.mark.parametrize(
    ("listed", "played", "seal"),
    [
        (["20:00", "12:30"], "12:30", at(11, 30)),
        (["15:00", "20:00"], "20:00", at(19)),
        (["12:30", "20:00"], "12:30", at(11, 30)),
        (["15:00"], "15:15", at(14)),
        (["20:00"], "18:00", None),
    ],
)
def test_one_round_of_a_moved_match_counts_if_it_was_sealed_in_time(tmp_path, listed, played, seal):
    study = tmp_path / "study.toml"
    study.write_text(f'kind="football"\ndata="m.csv"\n{PERIOD}seal="1h"\nforecasters.m="uniform"')
    with study.open("a") as file:
        file.write('\nforecasters.after = {model = "league-average", benchmark = true}')

    def fill(time, score=","):
        header = "date,time,home,away,home_goals,away_goals"
        rows = "2025-02-01,15:00,Elm,Ash,1,1", f"2025-03-01,{time},Ash,Elm,{score}"
        save(tmp_path / "m.csv", [header, *rows])

    for hour, time in enumerate(listed):
        fill(time)
        once(study, hour - 3)
    fill(played, "2,1")
    scored = once(study, 80, page=True).record.frame.filter(status="scored")
    assert scored.select("asked_at", "missing").rows() == [(seal, False)] * 2 * bool(seal)
    assert is_sound(study)


@pytest.mark.parametrize("played", ["2025-03-01,15:00,Ash,Elm", "2025-03-02,15:00,Elm,Ash"])
def test_a_match_that_was_brought_forward_or_switched_does_not_stay_open(tmp_path, played):
    study, header = tmp_path / "study.toml", "date,time,home,away,home_goals,away_goals"
    study.write_text(f'kind="football"\ndata="m.csv"\n{PERIOD}forecasters.m="uniform"')
    save(tmp_path / "m.csv", [header, "2025-03-02,15:00,Ash,Elm,,"])
    once(study, -1)
    save(tmp_path / "m.csv", [header, f"{played},2,1"])
    assert not once(study, 80).protocol.interim


def test_a_removed_result_stays_when_the_return_match_is_played(tmp_path):
    study, header = tmp_path / "study.toml", "date,time,home,away,home_goals,away_goals"
    keys = 'start=2025-03-01\nend=2025-03-20\nforecasters.m="uniform"'
    study.write_text(f'kind="football"\ndata="m.csv"\n{keys}')
    rows = {-1: "01,15:00,Ash,Elm,,", 20: "01,15:00,Ash,Elm,2,1", 300: "08,15:00,Elm,Ash,0,0"}
    for hour, row in rows.items():
        save(tmp_path / "m.csv", [header, f"2025-03-{row}"])
        evaluation = once(study, hour)
    assert evaluation.record.frame["status"].to_list() == ["scored"] * 2


@pytest.mark.parametrize("outcome", ["", "yes"])
def test_an_early_outcome_on_a_later_row_holds_for_every_asking(bank, outcome):
    study, fill = bank
    fill(question("a", 5, 60), question("a", 20, 60))
    once(study, -1)
    fill(question("a", 5, 60, outcome), question("a", 20, 10, "yes"))
    rows = once(study, 80, page=True).record.frame.filter(forecaster="llm")
    assert rows.select("asked_at", "status").rows() == [(at(5), "scored")]
    page = (study.with_name("study-page") / "index.html").read_text("utf-8")
    assert ("does not count" in page, "Nobody was asked" in page) == (True, False)


def test_only_the_askings_after_an_early_outcome_are_void(bank):
    study, fill = bank
    fill(question("twice", 5, 60), question("twice", 20, 60), question("once", 20, 60))
    once(study, -1)
    fill(*(question(*asked, 10, "yes") for asked in [("twice", 5), ("twice", 20), ("once", 20)]))
    evaluation = once(study, 80)
    rows = evaluation.record.frame.filter(forecaster="llm").sort("question")
    assert rows.select("asked_at", "status").rows() == [(at(20), "void"), (at(5), "scored")]
    assert (sum(evaluation.record.left_out.values()), evaluation.protocol.interim) == (2, False)
    assert is_sound(study)


def test_a_deleted_outcome_is_void_until_it_is_back(bank):
    study, fill = bank
    found = []
    for hour, outcome in [(-1, ""), (11, "no"), (80, ""), (81, "yes")]:
        fill(question("a", 5, 10, outcome))
        evaluation = once(study, hour)
        found.append((evaluation.record.frame["status"][0], evaluation.protocol.interim))
    assert found == [("open", True), ("scored", True), ("void", True), ("scored", False)]


def test_the_page_keeps_the_words_that_were_sealed(bank):
    study, fill = bank
    fill(question("rain", 5, 10))
    once(study, -1)
    fill(question("rain", 5, 10, "yes").replace("Will rain", "Will no rain"))
    once(study, 80, page=True)
    page = (study.with_name("study-page") / "index.html").read_text("utf-8")
    assert page.index("Will rain happen?") < page.index("Now worded: Will no rain happen?")
    assert foreseal.report(study).captions == {"rain": "Will rain happen?"}


@pytest.mark.parametrize(
    ("options", "outcome", "status"),
    [("blue|green|red", "red", "scored"), ("red|green|blue|pink", "pink", "void")],
)
def test_a_question_keeps_the_options_that_were_sealed(tmp_path, options, outcome, status):
    def red(question, view):
        return {label: 0.8 if label == "red" else 0.1 for label in question.type.labels}

    def study(options, outcome=""):
        header = "question,text,asked_at,resolved_at,outcome,type,options"
        rows = [f"{question('a', at, 45, outcome)},multiple_choice,{options}" for at in (5, 40)]
        save(tmp_path / "q.csv", [header, *rows])
        forecasters = {"m": red, "after": {"function": red, "benchmark": True}}
        return foreseal.Study(tmp_path / "study.toml", forecasters=forecasters)

    (tmp_path / "study.toml").write_text(f'kind = "questions"\ndata = "q.csv"\n{PERIOD}')
    once(study("red|green|blue"), -1)
    once(study(options), 30)
    rows = once(study(options, outcome), 80).record.frame
    assert rows.select("p_red", "status").rows() == [(0.8, status)] * 4


def test_predict_shows_the_sealed_answer_of_one_that_joined(bank):
    study, fill = bank
    fill(question("a", 5, 60), question("b", 30, 60))
    once(study, -1)
    joining = study.read_text().splitlines()[-1].replace("llm", "new").replace('"m"', '"n"')
    study.write_text(f"{study.read_text()}\n{joining}")
    once(study, 20)
    assert foreseal.predict(study).filter(forecaster="new")["question", "p"].rows() == [("b", 0.8)]


def test_a_fault_in_a_users_code_costs_only_its_own_round(tmp_path, caplog):
    down = tmp_path / "down"

    class Rain(foreseal.Kind):
        def questions(self, first, stop):
            return [foreseal.Question(f"h{hour}", at(hour), at(hour)) for hour in (5, 10, 15)]

        def view(self, question):
            return foreseal.View(share=1 / (question.asked_at.hour - 10))

        def outcome(self, question):
            return None

    class Remote(foreseal.Forecaster):
        def prepare(self):
            if down.exists():
                raise ConnectionError

        def forecast(self, question, view):
            return 0.7

    (tmp_path / "study.toml").write_text(PERIOD)
    forecasters = {"remote": Remote, "half": "uniform"}
    study = foreseal.Study(tmp_path / "study.toml", kind=Rain, forecasters=forecasters)
    run_live(study, SimulatedClock(at(-1)), until=at(6))
    down.touch()
    run_live(study, SimulatedClock(at(7)), until=at(16))
    rows = foreseal.report(study).record.frame.filter(missing=False)
    answered = {("remote", "h5"), ("half", "h5"), ("half", "h15")}
    assert set(rows.select("forecaster", "question").rows()) == answered
    assert "data is failing: h10: ZeroDivisionError" in caplog.text


def test_a_view_that_fails_one_member_does_not_silence_the_next(bank):
    class Partial(foreseal.View):
        def packet(self):
            return {"question": {"h5": "Rain?"}[self.text], "context": ""}

    class Rain(foreseal.Kind):
        def questions(self, first, stop):
            return [foreseal.Question(f"h{hour}", at(hour), at(hour)) for hour in (5, 10)]

        def view(self, question):
            return Partial(question.id)

        def outcome(self, question):
            return None

    path, fill = bank
    fill()
    path.write_text(path.read_text() + '\nforecasters.last.model = "base-rate"')
    run_live(study := foreseal.Study(path, kind=Rain), SimulatedClock(at(-1)), until=at(11))
    missing = foreseal.report(study).record.frame.filter(missing=True)
    assert missing.select("forecaster", "question").rows() == [("llm", "h10")]


def test_a_quote_follows_its_option_to_the_place_that_was_sealed():
    listed, sealed = (foreseal.Categorical(tuple(each), ordered=False) for each in ("bgr", "rgb"))
    row = BankRow("a", at(0), "", "", None, None, None, {}, None, None, {}, listed)
    row = row._replace(quotes={"crowd": (0.1, 0.2, 0.7)})
    assert row.retyped(sealed).quotes == {"crowd": (0.7, 0.2, 0.1)}
    assert row.retyped(foreseal.Categorical(tuple("rgp"), ordered=False)).quotes == {"crowd": None}
