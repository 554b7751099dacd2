"""Studies that are made in Python, from frames and objects."""

import asyncio
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foreseal
from foreseal import InputError, Study
from foreseal.kinds.market.candles import COLUMNS
from foreseal.kinds.market.generated import random_walk
from tests.engine.lab import Lab, generated_bank
from tests.engine.live.simulation import SimulatedClock, at, run_live
from tests.forecasters.chat_server import chat_server
from tests.ledger.contest import drafts_of

BANK = generated_bank(range(0, 200, 5))
TEST = {"start": "2020-04-01", "validation": {"start": "2020-01-01", "end": "2020-03-20"}}


def study(forecaster, **keys):
    return Study(**{"kind": "questions", "data": BANK, "forecasters": {"mine": forecaster}, **keys})


def answers(result, name="mine"):
    return set(result.rows.filter(forecaster=name)["p"])


def constant(question, view, p=0.6):
    return p


class Callable:
    def __call__(self, question, view):
        return 0.6


class Model:
    def __init__(self, p=0.6):
        self.p = p

    def forecast(self, question, view):
        return {"p": self.p}


class Subclass(foreseal.Forecaster):
    class Keys(foreseal.Settings):
        p: float = 0.6

    settings_type = Keys

    async def forecast(self, question, view):
        return foreseal.Forecast(self.settings.p)


@pytest.mark.parametrize(
    "forecaster",
    [
        constant,
        lambda question, view: 0.6,
        partial(constant, p=0.6),
        Callable(),
        Model(),
        Model().forecast,
        Model,
        Subclass,
        Subclass(),
        {"model": Subclass, "p": np.float64(0.6)},
        {"function": lambda q, view, table: table["p"][0], "table": pl.DataFrame({"p": [0.6]})},
        {"function": constant, "cutoff": "2019-01-01", "concurrency": 3},
        f"{__name__}:constant",
    ],
)
def test_every_form_of_forecaster_answers_and_is_audited_for_memory(forecaster):
    result = foreseal.run(study(forecaster))
    assert answers(result) == {0.6}
    assert not result.protocol.profile("mine").statistical


@pytest.mark.parametrize(
    "data", [BANK, BANK.to_pandas(), BANK.lazy(), [BANK[:9], BANK[9:]], BANK.to_dicts()]
)
def test_a_frame_gives_the_record_that_its_file_does(tmp_path, data):
    BANK.write_csv(path := tmp_path / "bank.csv")
    found = [foreseal.run(study("base-rate", data=each)).to_dict() for each in (data, path)]
    assert found[0] == found[1]


def test_every_kind_and_table_takes_a_frame(tmp_path):
    rng, sides = np.random.default_rng(0), np.array(list("ABCDEF"))
    matches = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=60)}).assign(
        home=sides[np.arange(60) % 6], away=sides[(np.arange(60) + 1) % 6]
    )
    matches = matches.assign(home_goals=rng.poisson(2, 60), away_goals=rng.poisson(1, 60))
    walk = random_walk(int(at(-48).timestamp()), 1200, 300)
    candles = pd.DataFrame(walk.rows, pd.to_datetime(walk.times, unit="s"), list(COLUMNS))
    news = pl.DataFrame({"available_at": [date(2019, 1, 1)], "text": ["Rain is due"]})
    seen = study(lambda q, view: "Rain is due" in view.context[-1], context=news, mask=False)
    assert answers(foreseal.run(seen)) == {1}
    market = {"venue": "x", "instrument": "y", "start": at(0), "end": pd.Timestamp(at(24))}
    for name, frame, keys in (
        ("dixon-coles", matches, {"kind": "football", "compare": matches}),
        ("momentum", candles, {"kind": "market", **market}),
    ):
        frame.to_csv(path := tmp_path / f"{name}.csv", index=name == "momentum", index_label="date")
        framed, filed = (study(name, data=each, **keys) for each in (frame, path))
        assert foreseal.run(framed).to_dict() == foreseal.run(filed).to_dict()
    assert foreseal.trade(framed, 1, 1, 1).to_dict()["forecasters"]["mine"]
    football = study("poisson", kind="football", data=matches)
    assert "Forecasts" in foreseal.explain(football, "2020-02-20").tables


def test_without_a_ledger_every_function_works_and_nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with chat_server(lambda call: "0.7") as server:
        mine = {"function": constant, "p": 0.1, "tune": {"p": np.array([0.1, 0.7])}}
        llm = {"model": "chat", "url": server.url, "id": "m"}
        made = study(None, forecasters={"mine": mine, "llm": llm}, **TEST)
        assert foreseal.audit(made).lines
        assert foreseal.register(made).version == 1
        assert foreseal.tune(made).choices == {"mine": {"p": 0.7}}
        assert foreseal.sensitivity(made, "mine", "p", [0.5]).tables
        assert foreseal.dry_run(made)
        assert foreseal.probe(made, limit=2)
        result = foreseal.run(made)
    assert foreseal.report(pickle.loads(pickle.dumps(made))).to_dict() == result.to_dict()
    assert not foreseal.dry_run(made)
    assert foreseal.verify(made)
    assert not list(tmp_path.iterdir())
    assert foreseal.verify(foreseal.export(made, tmp_path / "out"))
    with pytest.raises(InputError, match="ledger=PATH"):
        foreseal.live(made)


def test_a_live_study_takes_a_frame_and_a_function(tmp_path):
    bank = [{"question": "a", "text": "A?", "asked_at": at(1), "resolved_at": at(2), "outcome": ""}]
    period = {"start": at(0), "end": at(24), "ledger": tmp_path / "kept.db"}
    result = run_live(study(Subclass, data=bank, **period), SimulatedClock(at(-1)), once=True)
    assert answers(result) == {0.6}
    assert foreseal.verify(tmp_path / "kept.db")
    assert answers(foreseal.report(tmp_path / "kept.db")) == {0.6}


def test_keywords_replace_the_keys_of_a_file(tmp_path):
    made = Study(Lab(tmp_path).study, forecasters={"mine": partial(constant, p=0.3)})
    foreseal.run(made)
    assert answers(foreseal.report(tmp_path / "study.toml")) == {0.3}


def test_no_key_or_absolute_path_is_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("WEATHER_TOKEN", "from-the-environment")
    BANK.write_csv(path := tmp_path / "bank.csv")
    (news := tmp_path / "news.csv").write_text("available_at,text\n2019-01-01,Rain")
    given = {"api_key": "typed-in", "login": "from-the-environment", "cache": str(tmp_path)}
    mine = {"function": lambda q, view, **keys: 0.6 * (keys == given), **given}
    made = study(mine, data=path, context=str(news), ledger=tmp_path / "a.ledger")
    assert answers(foreseal.run(made)) == {0.6}
    export = foreseal.export(made, tmp_path / "out")
    published = b"".join(each.read_bytes() for each in export.rglob("*.*"))
    assert [secret for secret in given.values() if secret.encode() in published] == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"basline": "x"}, "Did you mean `baseline`"),
        ({"forecasters": {"mine": 3}}, "not a callable|valid string"),
        ({"forecasters": {"mine": lambda question: 0.5}}, "too many positional"),
        ({"forecasters": {"mine": {"model": Subclass, "q": 1}}}, "`q` is not a setting"),
        ({"forecasters": {"mine": {"function": constant, "concurrency": 0}}}, "concurrency"),
        ({"forecasters": {"mine": "unifrom"}}, "Did you mean `uniform`"),
        ({"forecasters": [constant]}, "`forecasters`"),
        ({"data": object()}, "not a type of table"),
        ({"kind": Model}, "Subclass foreseal.Kind"),
        ({"score": object()}, "a name, or a function"),
    ],
)
def test_a_mistake_gets_one_message(keys, cause):
    with pytest.raises(InputError, match=cause):
        foreseal.run(study(constant, **keys))


def test_async_functions_run_eight_at_a_time_on_one_loop_even_inside_another():
    together, loops, running = asyncio.Barrier(8), set(), [0, 0]

    async def mine(question, view):
        loops.add(asyncio.get_running_loop())
        running[:] = running[0] + 1, max(running[0] + 1, running[1])
        await asyncio.wait_for(together.wait(), 60)
        running[0] -= 1
        return 0.6

    async def cell():
        return [answers(foreseal.run(study(mine))) for _ in range(2)]

    assert asyncio.run(cell()) == [{0.6}] * 2
    assert (len(loops), running[1]) == (1, 8)


def test_concurrency_serves_plain_functions_and_is_no_part_of_the_identity(tmp_path):
    together = threading.Barrier(4)

    def mine(question, view):
        return 0.6 + 0 * together.wait(60)

    for concurrency in (4, 1):
        made = study({"function": mine, "concurrency": concurrency}, ledger=tmp_path / "a.ledger")
        assert answers(foreseal.run(made)) == {0.6}
    kinds = [kind for kind, _ in drafts_of(tmp_path / "a.ledger")]
    assert (kinds.count("study"), kinds.count("forecast")) == (1, len(BANK))


def test_what_a_function_changes_itself_is_no_edit():
    calls, rate = [], {"p": 0.6}

    def mine(question, view):
        calls.append(question.id)
        return rate["p"]

    made = study(mine)
    for p, asked in ((0.6, 1), (0.6, 1), (0.7, 2), (0.6, 2)):
        rate["p"] = p
        assert answers(foreseal.run(made)) == {p}
        assert len(calls) == asked * len(BANK)


NOTEBOOK = """
import functools, threading, dataclasses, numpy as np, pandas as pd, polars as pl, foreseal
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from tests.engine.lab import generated_bank
WORDS, LOCK, ARRAY = {"a", "b", "c", "d"}, threading.Lock(), np.arange(3.0)
TABLES = pd.DataFrame({"x": [0.0], "y": ["a"]}), pl.DataFrame({"x": [0.0], "y": ["a"]})
FITTED = LogisticRegression().fit([[0], [1]], [0, 1])
UNUSED = counts = object(), threading.get_native_id()

@dataclasses.dataclass
class Shift:
    by: float
    @property
    def value(self): return self.by * 1

@functools.lru_cache
def helper(base=0.1): return base

def making(offset):
    def mine(question, view, *, extra=0.0):
        print("asked", view.counts)
        with LOCK:
            assert norm.cdf(0) == 0.5
            tables = sum(table["x"][0] for table in TABLES) + 0 * FITTED.coef_[0, 0]
            return helper() + offset.value + extra + len(WORDS) / 100 + ARRAY[0] + tables
    return mine

forecasters = {"mine": making(Shift(0.2))}
study = foreseal.Study(
    kind="questions", data=generated_bank(range(3)), forecasters=forecasters, ledger=LEDGER
)
foreseal.run(study)
"""


def test_a_function_with_no_file_is_asked_again_only_when_something_changed(tmp_path, capsys):
    def asked(text):
        exec(text, {"__name__": "__main__", "LEDGER": tmp_path / "a.ledger"})
        return capsys.readouterr().out.count("asked")

    assert asked(NOTEBOOK) == 3
    assert asked("\n\n# Moved down\n" + NOTEBOOK) == 0
    for old, new in (
        ("base=0.1", "base=0.15"),
        ("extra=0.0", "extra=0.1"),
        ("Shift(0.2)", "Shift(0.3)"),
        ("by * 1", "by * 2"),
        ('"d"}', '"e"}'),
        ("arange(3.0)", "arange(4.0)"),
        ('pd.DataFrame({"x": [0.0]', 'pd.DataFrame({"x": [0.1]'),
        ('pl.DataFrame({"x": [0.0]', 'pl.DataFrame({"x": [0.1]'),
        ("[0, 1])", "[1, 0])"),
        ("/ 100", "/ 200"),
    ):
        assert asked(NOTEBOOK.replace(old, new)) == 3, new
    script = f"LEDGER = {str(tmp_path / 'a.ledger')!r}{NOTEBOOK}"
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b""


def test_a_lambda_goes_to_any_executor():
    made = study(None, forecasters={"mine": lambda question, view: os.getpid() != HERE})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert answers(foreseal.run(made, executor=pool)) == {1}


HERE = os.getpid()


def test_the_leak_test_finds_a_function_that_holds_the_frame_or_opens_the_file(tmp_path):
    (held,) = foreseal.leak_test(study(lambda q, view: BANK.filter(question=q.id)["outcome"][0]))
    assert (held.passed, "holds" in held.reason) == (False, True)
    BANK.write_csv(path := tmp_path / "bank.csv")
    read_csv, made = pl.read_csv, study(constant, data=path)
    for cheat in (lambda q, v: len(read_csv(path)) / 99, lambda q, v: len(pd.read_csv(path)) / 99):
        assert "bank.csv" in foreseal.leak_test(made, cheat)[0].reason
    assert pl.read_csv is read_csv


def test_the_leak_test_leaves_state_alone_and_says_what_it_could_not_watch():
    seen, lock = [], threading.Lock()
    assert all(foreseal.leak_test(study(lambda q, view: seen.append(q) or 1 / len(seen))))
    assert not seen
    (result,) = foreseal.leak_test(study(lambda q, view: lock.locked() or 0.5))
    assert (result.passed, "were not watched" in result.reason) == (True, True)


FORKING = """
import multiprocessing, foreseal, polars as pl
ROWS = {"p": [0.8, 0.3], "outcome": [1, 0]}

def work(_):
    try:
        return (inherited or foreseal.evaluate(ROWS)).to_dict()["questions"]["total"]
    except foreseal.InputError as error:
        return str(error)

inherited = None
for step in range(3):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.map(work, [0])[0])
    pl.DataFrame(ROWS).select(pl.col("p") + 1)
    inherited = step and foreseal.evaluate(ROWS)
"""


def test_a_forked_worker_works_or_fails_with_the_cause():
    said = subprocess.check_output([sys.executable, "-c", FORKING], text=True, timeout=120)
    before, *after = said.splitlines()
    assert (before, ['get_context("spawn")' in each for each in after]) == ("2", [True, True])


@pytest.mark.parametrize(
    "mine",
    [
        "async def mine(q, view): print(flush=True); await asyncio.sleep(600)",
        "def stall(q, view): print(flush=True); threading.Event().wait()\n"
        "mine = {'function': stall, 'concurrency': 2}",
    ],
)
def test_ctrl_c_stops_a_wait_in_python(mine):
    script = (
        "import asyncio, threading, foreseal\nfrom tests.engine.lab import generated_bank\n"
        f"{mine}\n"
        "keys = dict(kind='questions', data=generated_bank(), forecasters={'m': mine})\n"
        "foreseal.run(foreseal.Study(**keys))"
    )
    assert b"KeyboardInterrupt" in interrupted([sys.executable, "-c", script], "stdout")


def test_ctrl_c_stops_a_command_whose_function_waits_for_ever(tmp_path):
    code = "import threading\ndef constant(q, view): print(flush=True); threading.Event().wait()"
    command = [sys.executable, "-m", "foreseal", "run", Lab(tmp_path, code=code).study]
    assert b"interrupted" in interrupted(command, "stderr")


def interrupted(command, stream):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        try:
            getattr(run, stream).readline()
            threading.Event().wait(0.2)
            run.send_signal(signal.SIGINT)
            return run.communicate(timeout=60)[1]
        finally:
            run.kill()
