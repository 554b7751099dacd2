"""Kinds, scores and forecasters from a user's own package, and questions with their own types."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import foreseal
from foreseal import Binary, Categorical, InputError, Outcome, Quantiles, Question, Study, View
from foreseal.ledger.folder import LEDGER
from tests.engine.lab import HEAD, MINE, Lab
from tests.engine.live.simulation import SimulatedClock, at, run_live
from tests.forecasters.chat_server import chat_server
from tests.ledger.contest import Contest, drafts_of, statuses, written

PLUGINS = """
from datetime import datetime, timedelta
import foreseal

class Keys(foreseal.Settings):
    interval: int = 1

class Coins(foreseal.Kind):
    settings_type = Keys

    def questions(self, first, stop):
        days = [datetime(2020, 1, 1) + timedelta(n * n * self.settings.interval) for n in range(9)]
        return [foreseal.Question(n, day, day) for n, day in reversed(list(enumerate(days)))]

    def view(self, question):
        return foreseal.View(bias=0.75)

    def outcome(self, question):
        return foreseal.Outcome(int(question.id) % 3 > 0, question.opens_at + timedelta(hours=1))

class Biased(foreseal.Forecaster):
    def forecast(self, question, view):
        return view.bias

def distance(p, outcome):
    return abs(p - outcome)
"""
COLOURS = Categorical(('red, "dark"', "grün", "blue"), ordered=False)
TYPES = [None, COLOURS, Quantiles((0.1, 0.5, 0.9)), Binary(("void", "valid"))]
OUTCOMES = ["yes", "grün", 12.0, "void"]
ANSWERS = [0.8, {"blue": 0.2, "grün": 0.5, 'red, "dark"': 0.3}, [8, 10, 14], 0.4]


class Tournament(foreseal.Kind):
    """One question an hour, of each type in turn."""

    class Keys(foreseal.Settings):
        types: object = TYPES
        known_until: datetime = at(99)

    settings_type = Keys

    def questions(self, first, stop):
        types = self.settings.types
        return [Question(f"q{n}", at(n), at(n), {"n": n}, types[n % 4]) for n in range(24)]

    def view(self, question):
        return View(f"What of {question.id}?")

    def outcome(self, question):
        known = question.opens_at + timedelta(minutes=30)
        outcome = Outcome(OUTCOMES[question.fields["n"] % 4], known)
        return outcome if known < self.settings.known_until else None


def sharp(question, view):
    return ANSWERS[question.fields["n"] % 4]


def format_of(path):
    with closing(sqlite3.connect(path)) as file:
        return file.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture(params=["beside", "installed", "entry points"])
def plugged(request, tmp_path, monkeypatch):
    names, home = ["coin_plugins:Coins", "coin_plugins:distance", "coin_plugins:Biased"], tmp_path
    if request.param != "beside":
        (home := tmp_path / "site-packages").mkdir()
    if request.param == "entry points":
        (info := home / "coin_plugins-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: coin-plugins\nVersion: 1")
        groups = {"kinds": "my_coins", "scores": "distance", "forecasters": "biased"}
        points = zip(groups.items(), names, strict=True)
        text = "".join(f"[foreseal.{group}]\n{name} = {to}\n" for (group, name), to in points)
        (info / "entry_points.txt").write_text(text)
        names = groups.values()
    (home / "coin_plugins.py").write_text(PLUGINS)
    if request.param != "beside":
        monkeypatch.syspath_prepend(home)
    study = tmp_path / "study.toml"
    study.write_text('kind = "{}"\nscore = "{}"\nforecasters.mine.model = "{}"'.format(*names))
    yield study, home / "coin_plugins.py"
    sys.modules.pop("coin_plugins", None)


def test_run_uses_a_studys_code_and_reading_its_ledger_runs_none(plugged, cli, tmp_path):
    study, module = plugged
    ran = json.loads(cli("run", study, "--json").out)
    assert ran["forecasters"]["mine"]["scores"]["distance"] == pytest.approx((6 * 0.25 + 2.25) / 9)
    before = drafts_of(study.with_suffix(".ledger"))
    assert json.loads(cli("run", study, "--json").out) == ran
    assert drafts_of(study.with_suffix(".ledger")) == before
    sys.modules.pop("coin_plugins", None)
    module.write_text("raise SystemExit('the study ran')")
    out = tmp_path / "out"
    for command in (["report", study], ["export", study, out], ["verify", out]):
        done = cli(*command)
        assert (done.status, "judged by `brier`" in done.err) == (0, True)
    assert (ran["score"], foreseal.report(study).to_dict()["score"]) == ("distance", "brier")
    assert "is not built in" in (out / "report.html").read_text("utf-8")
    assert format_of(out / LEDGER) == 2


def test_an_edited_score_is_a_second_look_and_tuning_uses_it(tmp_path):
    lab = Lab(tmp_path, MINE + "tune.p = [0.1, 0.7]\n[validation]\nend = 2020-12-01", HEAD)
    contrary = Study(lab.study, score=lambda p, y: -abs(p - y))
    assert foreseal.tune(contrary).choices == {"mine": {"p": 0.1}}
    assert not foreseal.run(contrary).protocol.development
    edited = Study(lab.study, score=lambda p, y: abs(p - y))
    with pytest.raises(InputError, match="no choice yet"):
        foreseal.run(edited)
    assert foreseal.tune(edited).choices == {"mine": {"p": 0.7}}
    assert foreseal.run(edited).protocol.development


def test_a_ledger_that_uses_nothing_new_stays_format_1(tmp_path):
    foreseal.run(Lab(tmp_path).study)
    assert format_of(tmp_path / "study.ledger") == 1


def test_each_question_is_asked_validated_and_scored_in_its_own_type(tmp_path):
    def reply(call):
        keys = call.body["response_format"]["json_schema"]["schema"]["required"]
        return json.dumps(dict.fromkeys(keys, 0.5 if len(keys) == 1 else 1 / 3))

    with chat_server(reply) as server:
        forecasters = {
            "sharp": sharp,
            "always": lambda question, view: 0.6,
            "llm": {"model": "chat", "url": server.url, "id": "m"},
            "both": {"model": "council", "members": ["sharp", "always"]},
            "even": "uniform",
            "rate": "base-rate",
        }
        study = Study(kind=Tournament, forecasters=forecasters, ledger=tmp_path / "t.ledger")
        result = foreseal.run(study)
    assert result.record.type.members == (Binary(), *TYPES[1:])
    rows = result.rows.filter(pl.col("n") < 4)
    said = dict(rows.group_by("forecaster").agg("values").rows())
    assert said["sharp"] == [[0.8], [0.3, 0.5, 0.2], [8, 10, 14], [0.4]]
    assert said["always"] == [[0.6], None, None, [0.6]]
    assert said["both"] == [[0.7], *said["sharp"][1:3], [0.5]]
    assert said["even"] == said["rate"] == [[0.5], [1 / 3] * 3, [0.5]]
    assert [said["llm"][place] for place in (0, 2)] == [[0.5], [1 / 3] * 3]
    assert set(rows["status"]) == {"scored"}

    export = foreseal.export(study, tmp_path / "out")
    assert set(statuses(foreseal.verify(export))) == {"passed", "does not apply"}
    assert foreseal.evaluate(export / "record.csv").to_dict() == result.to_dict()
    published = pl.read_csv(export / "record.csv").filter(forecaster="always", question="q1")
    assert json.loads(published["scored_values"][0]) == [1 / 3] * 3
    assert format_of(export / LEDGER) == 2
    assert json.loads((export / "protocol.json").read_text())["format"] == 2


def test_a_question_whose_options_change_is_asked_again(tmp_path):
    def even(question, view):
        return [1 / len(question.type.labels)] * len(question.type.labels)

    for more in ((), ("pink",)):
        types = [None, Categorical(("grün", "blue", "grey", *more)), *TYPES[2:]]
        study = Study(
            kind=Tournament, types=types, forecasters={"even": even}, ledger=tmp_path / "t"
        )
        values = foreseal.run(study).rows.filter(question="q1")["values"][0]
    assert values.to_list() == [0.25] * 4


def test_own_types_are_tuned_and_played_live(tmp_path):
    def tilted(question, view, p):
        return sharp(question, view) if question.fields["n"] % 4 else p

    mine = {"function": tilted, "tune": {"p": [0.2, 0.9]}}
    periods = {"validation": {"end": at(12)}, "start": at(12)}
    study = Study(kind=Tournament, forecasters={"mine": mine}, **periods)
    assert foreseal.tune(study).choices == {"mine": {"p": 0.9}}

    keys = {"kind": Tournament, "start": at(0), "end": at(24), "ledger": tmp_path / "t.ledger"}
    keys["forecasters"] = {"sharp": sharp, "all": {"model": "council", "members": ["sharp"]}}
    clock = SimulatedClock(at(-1))
    run_live(Study(known_until=at(0), **keys), clock, until=at(2, 30))
    result = run_live(Study(known_until=at(0), **keys), clock, once=True)
    assert result.record.type.members == (Binary(), *TYPES[1:])
    assert not result.record.frame["missing"].any()
    assert foreseal.verify(foreseal.export(tmp_path / "t.ledger", tmp_path / "out"))


@pytest.mark.parametrize(
    ("method", "result", "cause"),
    [
        ("questions", [Question("a", at(1), at(0))], "opens before it is asked"),
        ("questions", [Question("a", at(0), at(0))] * 2, "one id and one seal"),
        ("questions", [Question("a", at(0), at(0), {"x": object()})], "not JSON serializable"),
        ("view", {"text": "?"}, "must return a foreseal.View"),
        ("outcome", Outcome("maybe", at(30)), "'maybe' is no outcome of q0"),
    ],
)
def test_a_kinds_mistake_is_named_before_anything_is_stored(tmp_path, method, result, cause):
    kind = type("Mistaken", (Tournament,), {method: lambda *_: result})
    with pytest.raises(InputError, match=cause):
        foreseal.run(Study(kind=kind, forecasters={"a": "uniform"}, ledger=tmp_path / "t.ledger"))
    assert not (tmp_path / "t.ledger").exists() or not drafts_of(tmp_path / "t.ledger")


@pytest.mark.parametrize(("stated", "status"), [({}, "failed"), ({"interval": None}, "passed")])
def test_the_grid_is_checked_wherever_an_interval_is_stored(tmp_path, stated, status):
    contest = Contest(first=datetime(2020, 1, 1, tzinfo=UTC))
    (_, study), *rest = (each for each in contest.drafts() if each[1].get("question") != "hour-2")
    study["plan"]["kind"] = "anything"
    ledger = written(tmp_path / "a.ledger", [("study", study | stated), *rest])
    assert statuses(foreseal.verify(ledger))[4] == status


@pytest.mark.parametrize("package", ["engine", "ledger", "study"])
def test_no_kind_is_named(package):
    for path in (Path(foreseal.__file__).parent / package).rglob("*.py"):
        code = re.sub(r'(?s)""".*?"""', "", path.read_text("utf-8"))
        assert not re.search(r'(?i)football|market|"questions"|kinds\.questions', code), path


class Rising(foreseal.Kind):
    """Each view holds a slice of one shared array."""

    target, view_type = foreseal.Point(), View

    def __init__(self, study, settings, *, live=False):
        super().__init__(study, settings, live=live)
        self.levels = study.tables()[0].numbers("level").to_numpy().copy()

    def questions(self, first, stop):
        return [Question(str(n), at(n), at(n)) for n in range(2, len(self.levels))]

    def view(self, question):
        return self.view_type(history=self.levels[: int(question.id)])

    def outcome(self, question):
        return Outcome(self.levels[int(question.id)], question.opens_at + timedelta(minutes=30))

    def scrambled(self, moment, rng):
        return self


def answers(forecaster, kind=Rising, levels=range(5), others=None, **keys):
    forecasters = {**(others or {}), "m": forecaster}
    study = Study(kind=kind, data={"level": list(levels)}, forecasters=forecasters, **keys)
    return foreseal.run(study).rows.filter(forecaster="m")["value"].to_list()


def latest(question, view):
    return view.history[-1]


def test_a_write_to_a_view_reaches_no_other_answer():
    def vandal(question, view):
        view.history[:] = 0
        return 0

    assert answers(latest, others={"vandal": vandal}) == [1, 2, 3]


def test_a_view_with_hooks_of_its_own_is_copied_whole():
    class Nested(View):
        def __init__(self, history):
            super().__init__(inner={"all": [history]}, scale=2)

        def __getstate__(self):
            return self.inner

        def __getattr__(self, name):
            return getattr(self.inner["all"][0], name)

    def vandal(question, view):
        view.fill(0)
        return 0

    kind, others = type("Own", (Rising,), {"view_type": Nested}), {"vandal": vandal}
    assert answers(lambda q, view: view.scale * view.max(), kind, others=others) == [2, 4, 6]


def test_a_views_own_code_and_slots_count_as_what_was_seen(tmp_path):
    def kind(back):
        @dataclass(slots=True)
        class Lagged(View):
            history: object

            def lagged(self):
                return self.history[-back]

        return type("Own", (Rising,), {"view_type": Lagged})

    def lagged(question, view):
        return view.lagged()

    ledger = tmp_path / "own.ledger"
    assert answers(lagged, kind(1), ledger=ledger) == [1, 2, 3]
    assert answers(lagged, kind(2), ledger=ledger) == [0, 1, 2]
    assert answers(lagged, kind(2), range(0, 50, 10), ledger=ledger) == [0, 10, 20]


def test_a_class_is_prepared_before_its_first_answer_and_closed_after_its_last(capsys):
    class Loading(foreseal.Forecaster):
        def prepare(self):
            print("loaded")
            self.level = 7

        def forecast(self, question, view):
            return self.level

        async def close(self):
            print("closed")

    assert answers(Loading) == [7, 7, 7]
    assert capsys.readouterr().out.split() == ["loaded", "closed"]


@pytest.mark.parametrize(
    "source",
    [
        "class f(foreseal.Forecaster):\n"
        "  class settings_type(foreseal.Settings):\n"
        "    w: list = pydantic.Field(default_factory=lambda: [X])\n"
        "  def forecast(self, question, view): return self.settings.w[0]",
        "class M:\n  @functools.cache\n  def __call__(self): return X\n"
        "m = M()\nf = lambda question, view: m()",
        "m = types.MappingProxyType({'a': numpy.r_[[0] * 999, X, [0] * 999]})\n"
        "f = lambda question, view: m['a'][999]",
    ],
)
def test_an_edit_in_an_unusual_place_is_asked_again(tmp_path, source):
    for level in (2, 7):
        cell = {"__name__": "notebook"}
        exec(
            f"import foreseal, functools, numpy, pydantic, types\n{source}".replace(
                "X", str(level)
            ),
            cell,
        )
        assert answers(cell["f"], ledger=tmp_path / "own.ledger") == [level] * 3


def test_the_leak_test_sees_a_class_that_reads_the_studys_frame():
    class Trained(foreseal.Forecaster):
        def prepare(self):
            self.levels = self.context.study.tables()[0].numbers("level")

        def forecast(self, question, view):
            return self.levels[int(question.id)]

    class Counting:
        asked = 1

        def forecast(self, question, view):
            self.asked += 1
            return self.asked

    forecasters = {"cheat": Trained, "honest": latest, "stateful": Counting}
    study = Study(kind=Rising, data=pl.DataFrame({"level": range(9)}), forecasters=forecasters)
    cheat, honest, stateful = foreseal.leak_test(study)
    assert (cheat.passed, honest.passed, stateful.passed) == (False, True, True)
    assert "<data: DataFrame>" in cheat.reason
    assert ["alone" in each.reason for each in (honest, stateful)] == [False, True]


@pytest.mark.parametrize("is_own", [True, False])
def test_a_retired_answer_is_not_read_by_other_options(tmp_path, is_own):
    def run(options, answer):
        class Sky(foreseal.Kind):
            target = Binary() if is_own else Categorical(options, ordered=False)

            def questions(self, first, stop):
                own = Categorical(options, ordered=False) if is_own else None
                return [Question(f"q{n}", at(n), at(n), type=own) for n in range(4)]

            def view(self, question):
                return View()

            def outcome(self, question):
                return Outcome("rain", question.opens_at + timedelta(minutes=30))

        forecasters = {"m": lambda question, view: answer}
        rows = foreseal.run(Study(kind=Sky, forecasters=forecasters, ledger=ledger)).rows
        return dict(rows.filter(question="q0", missing=False).select("p_rain", "p_sun").rows())

    ledger, options = tmp_path / "sky.ledger", ("sun", "cloud", "rain")
    run(options, {"sun": 0.7, "cloud": 0.2, "rain": 0.1})
    even = {"sun": 0.4, "cloud": 0.2, "rain": 0.4}
    assert run(options[::-1], even) == {0.4: 0.4}
    assert foreseal.verify(foreseal.export(ledger, tmp_path / "out"))
    assert run(options, even) == {0.1: 0.7, 0.4: 0.4}
