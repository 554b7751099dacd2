import gc

import foreseal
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
