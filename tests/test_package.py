"""The package as Python and its tools see it."""

import ast
import gc
import pickle
import subprocess
import sys
import weakref
from collections import Counter
from datetime import date
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import numpy as np
import polars as pl
import pytest

import foreseal

SOURCE = Path(foreseal.__file__).parent
ROWS = pl.DataFrame({"p": [0.8, 0.3, None], "outcome": [1, 0, 1], "topic": ["a", "b", "c"]})


def test_public_names_are_listed_and_load_lazily():
    assert {"evaluate", "Evaluation", "run"} <= set(dir(foreseal))
    assert all(getattr(foreseal, name).__doc__ for name in foreseal.__all__)
    script = "import sys, foreseal; assert 'polars' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_type_checker_knows_the_public_names(tmp_path):
    script = "import foreseal\nreveal_type(foreseal.power(0.6))\nforeseal.evalute"
    line = [sys.executable, "-m", "mypy", "--cache-dir", SOURCE.parents[1] / ".mypy_cache"]
    said = subprocess.run(
        [*line, "-c", script], capture_output=True, text=True, cwd=tmp_path
    ).stdout
    assert 'no attribute "evalute"' in said
    assert 'int"' in said


def test_no_import_goes_round_in_a_circle():
    graph = grimp.build_graph("foreseal", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_two_classes_have_one_name():
    nodes = (
        node for path in SOURCE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    )
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_rows_hold_each_forecast_with_its_scores_and_the_users_columns():
    rows = foreseal.evaluate(ROWS, "uniform").rows
    assert rows["topic", "outcome"].rows() == [("a", "yes"), ("b", "no"), ("c", "yes")]
    assert rows["brier"].to_list() == pytest.approx([0.04, 0.09, 0.25])
    assert rows["difference"].to_list() == pytest.approx([-0.21, -0.16, 0])


@pytest.mark.parametrize(
    "function",
    [
        lambda p, y: np.abs(p - y),
        lambda p, y: 1 - p if y else p,
        lambda p, y: np.mean(np.abs(p - y)),
    ],
)
def test_a_function_is_a_score_and_its_evaluation_pickles(function):
    result = foreseal.evaluate(ROWS, "uniform", score=function)
    found = result.to_dict()
    assert found["forecasters"]["p"]["scores"]["lambda"] == pytest.approx(1 / 3)
    assert found["forecasters"]["p"]["versus"]["difference"] == pytest.approx(1 / 3 - 0.5)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.to_dict(), copy.to_html()) == (found, result.to_html())
    assert copy.rows.equals(result.rows)


def test_a_message_names_keywords_in_python_and_flags_in_a_command(cli, tmp_path):
    (path := tmp_path / "f.csv").write_text("p,outcome\n70,1\n20,0\n")
    with pytest.raises(foreseal.InputError, match="Pass percent=True, or percent=False"):
        foreseal.evaluate(path)
    assert "Pass --percent, or --no-percent" in cli("evaluate", path).err


@pytest.mark.parametrize("align", ["exact", "standing"])
def test_a_dropped_evaluation_frees_its_arrays_at_once(align):
    gc.disable()
    try:
        result = foreseal.evaluate(ROWS.with_columns(asked_at=date(2024, 1, 1)), align=align)
        assert result.to_html()
        table = weakref.ref(result.findings.table)
        del result
        assert table() is None
    finally:
        gc.enable()


AMOUNTS = {
    "question": [*"abc"] * 2,
    "forecaster": ["near"] * 3 + ["far"] * 3,
    "outcome": [10.0, 20, 60] * 2,
}


def test_a_score_for_one_forecast_is_not_taken_over_all_of_them():
    draws = np.array(AMOUNTS["outcome"]) + np.repeat([1, 5], 3)
    frame = AMOUNTS | {f"sample_{n}": draws + n - 2 for n in (1, 2, 3)}
    result = foreseal.evaluate(frame, "far", score=lambda draws, y: abs(np.median(draws) - y))
    scores = {
        name: each["scores"]["lambda"] for name, each in result.to_dict()["forecasters"].items()
    }
    assert scores == {"near": 1, "far": 5}


def test_a_score_that_fails_on_one_forecast_is_not_taken_over_all_of_them():
    def score(draws, outcome):
        if np.ndim(outcome) == 0 and outcome == 3:
            raise KeyError("no such level")
        return abs(np.median(draws) - outcome)

    outcomes = np.arange(40.0)
    frame = {f"sample_{n}": outcomes + n for n in (1, 2, 3)} | {"outcome": outcomes}
    with pytest.raises(KeyError, match="no such level"):
        foreseal.evaluate(frame, score=score)


def test_trials_may_be_a_numpy_number():
    assert foreseal.evaluate(ROWS, trials=np.int64(3)).to_dict()["trials"] == 3
