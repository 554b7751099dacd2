import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foreseal
from foreseal.core.types.numeric import Quantiles
from foreseal.core.types.probability import Binary, of_labels
from foreseal.forecasters.interface import Forecast
from foreseal.forecasters.python import checked_answer
from foreseal.forecasters.user_code import UserCode
from tests.engine.lab import MINE, Lab

THREE = of_labels(("H", "D", "A"))
SHUFFLED = {"A": 0.2, "D": 0.3, "H": 0.5}
QUANTILES = Quantiles((0.1, 0.9))


@pytest.mark.parametrize(
    ("answer", "target", "values"),
    [
        (0.7, Binary(), (0.7,)),
        (np.float32(0.5), Binary(), (0.5,)),
        ([0.25, 0.75], Binary(), (0.75,)),
        ({"A": 0.25, "H": 0.5, "D": 0.25}, THREE, (0.5, 0.25, 0.25)),
        ([0.33, 0.33, 0.33], THREE, (1 / 3,) * 3),
        (Forecast((0.7,), {"why": "x"}), Binary(), (0.7,)),
        ({0.9: 12, 0.1: 10}, QUANTILES, (10, 12)),
        ({"q_0.9": 12, "q_0.1": 10}, QUANTILES, (10, 12)),
        (pd.Series(SHUFFLED), THREE, (0.5, 0.3, 0.2)),
        (pd.DataFrame([SHUFFLED]), THREE, (0.5, 0.3, 0.2)),
        (pl.DataFrame([SHUFFLED]), THREE, (0.5, 0.3, 0.2)),
        (pd.Series([0.5, 0.3, 0.2]), THREE, (0.5, 0.3, 0.2)),
        ({"p_a": 0.2, "p_d": 0.3, "p_h": 0.5}, THREE, (0.5, 0.3, 0.2)),
        (pd.Series([True, True, True, False]).value_counts(normalize=True), Binary(), (0.75,)),
        (pd.Series({1: 0.75, 0: 0.25}), Binary(), (0.75,)),
        (pd.Series({2: 0.5, 0: 0.3, 1: 0.2}), THREE, (0.3, 0.2, 0.5)),
        ({"p": 0.7}, Binary(), (0.7,)),
        (pd.Series([0.7], index=[12]), Binary(), (0.7,)),
        (Forecast((0.7,), {"grid": np.eye(2).T[::-1], 3: {1}}), Binary(), (0.7,)),
    ],
)
def test_answers_in_their_usual_shapes(answer, target, values):
    assert checked_answer(answer, target).values == pytest.approx(values)


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        (None, Binary()),
        (1.7, Binary()),
        (math.nan, Binary()),
        ("likely", Binary()),
        (0.5, THREE),
        ([0.5, 0.5, 0.5], THREE),
        ({"H": 1.0}, THREE),
        ([12, 10], QUANTILES),
        (pd.Series({"away": 0.2, "draw": 0.3, "home": 0.5}), THREE),
        (pd.DataFrame([SHUFFLED, SHUFFLED]), THREE),
        ({"no": 0.7}, Binary()),
        (pd.Series({False: 1.0}), Binary()),
    ],
)
def test_an_invalid_answer_is_missing_and_never_mended(answer, target):
    forecast = checked_answer(answer, target)
    assert forecast.values is None
    assert forecast.problem


def test_the_identity_follows_imports_and_not_comments(tmp_path):
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack" / "__init__.py").write_text("raise SystemExit('hashing ran the code')")
    (tmp_path / "pack" / "model.py").write_text("import numpy\nfrom . import weights")
    (tmp_path / "pack" / "weights.py").write_text("from beside import W")

    def hashes(text):
        (tmp_path / "beside.py").write_text(text)
        return UserCode("pack.model:f", tmp_path).hashes

    assert set(hashes("W = 1")) == {"pack", "pack.model", "pack.weights", "beside"}
    assert hashes("W = 1") == hashes("W=1  # one") != hashes("W = 2")


def test_a_question_that_raised_is_missing_and_asked_again(tmp_path, cli):
    code = (
        "import pathlib\ndef constant(question, view):\n"
        "    if question.id == 'q500':\n"
        "        return float(pathlib.Path(__file__).with_name('answer').read_text())\n"
        "    return 0.6\n"
    )
    lab = Lab(tmp_path, code=code)
    assert "FileNotFoundError" in cli("run", lab.study).err
    assert foreseal.report(lab.study).to_dict()["forecasters"]["mine"]["missing"] == 1
    (tmp_path / "answer").write_text("0.5")
    assert foreseal.run(lab.study).to_dict()["forecasters"]["mine"]["missing"] == 0


@pytest.mark.parametrize(
    ("code", "table", "cause"),
    [
        ("def constant(question, view):\n    return 1 / 0", MINE, "mine.py, line 2"),
        ("import sys\ndef constant(question, view): sys.exit()", MINE, "SystemExit"),
        ("", MINE.replace("mine:", "mine."), 'write "module:name"'),
        ("def constant(question): ...", MINE, "too many positional"),
        ("def constant(question, view): ...", MINE + "typo = 1", "typo"),
        ("def other(question, view): ...", MINE, "constant"),
        ("def constant(", MINE, "line 1"),
        ("", MINE.replace("mine:", "nowhere:"), "no module `nowhere`"),
    ],
)
def test_a_broken_function_stops_the_run_with_its_cause(tmp_path, cli, code, table, cause):
    status, out, err = cli("run", Lab(tmp_path, table, code=code).study)
    assert (status, out) == (2, "")
    assert cause in err
    assert "Traceback" not in err


def test_what_a_function_prints_stays_out_of_the_json(tmp_path, cli):
    code = "class M:\n  def say(self, q, view):\n    print(q.id)\n    return 0.6\nmodel = M()"
    lab = Lab(tmp_path, MINE.replace("mine:constant", "mine.py:model.say"), code=code)
    _, out, err = cli("run", lab.study, "--json")
    assert json.loads(out)["forecasters"]["mine"]["missing"] == 0
    assert "q500" in err


def test_invalid_answers_are_reported_with_their_cause(tmp_path, cli):
    status, _, err = cli("run", Lab(tmp_path, code="def constant(q, view): return 60").study)
    assert status == 0
    assert "no usable answer to 72" in err
    assert "outside 0 to 1" in err


@pytest.mark.parametrize(
    ("home", "written", "kept"),
    [
        ("/home/ann", "read /home/ann/m.pkl\n/home/ann/x", "read ~/m.pkl\n~/x"),
        ("/home/ann", "/home/anna/m.pkl", "/home/anna/m.pkl"),
        ("/root", "https://example.org/root/page", "https://example.org/root/page"),
        ("/", "https://example.org//page", "https://example.org//page"),
        (r"C:\Users\ann", r"C:\Users\ann\notes.txt", r"~\notes.txt"),
    ],
)
def test_a_detail_does_not_name_the_home_folder(monkeypatch, home, written, kept):
    monkeypatch.setenv("HOME", home)
    answer = Forecast([0.5], {"model": written})
    assert checked_answer(answer, Binary()).detail == {"model": kept}
