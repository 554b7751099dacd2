import gc
from contextlib import ExitStack

import foreseal
from foreseal.garbage import few_collections
from tests.engine.lab import Lab

WATCHING = """
import gc

def constant(question, view):
    return {usual!r} == gc.get_threshold()
"""


def test_a_users_function_runs_with_the_usual_collections(tmp_path):
    usual = gc.get_threshold()
    record = foreseal.run(Lab(tmp_path, code=WATCHING.format(usual=usual)).study).record
    assert set(record.frame.filter(forecaster="mine")["p"]) == {1.0}
    assert gc.get_threshold() == usual


def test_a_function_under_the_leak_test_runs_with_the_usual_collections(tmp_path):
    usual, seen = gc.get_threshold(), set()

    def watching(question, view):
        seen.add(gc.get_threshold())
        return 0.5

    assert all(foreseal.leak_test(Lab(tmp_path).study, watching))
    assert seen == {usual}


def test_runs_that_overlap_leave_the_collector_as_it_was():
    usual, first, second = gc.get_threshold(), ExitStack(), ExitStack()
    for run in (first, second):
        run.enter_context(few_collections())
    first.close()
    assert gc.get_threshold() != usual
    second.close()
    assert gc.get_threshold() == usual
