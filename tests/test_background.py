import random
import threading
import time

import pytest

from foreseal import background
from foreseal.background import in_background


def test_a_call_gives_its_result_or_its_error():
    assert in_background(divmod, 7, 2).result(5) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        in_background(divmod, 7, 0).result(5)


def test_calls_that_stall_hold_up_no_other():
    together = threading.Barrier(40)
    calls = [in_background(together.wait, 10) for _ in range(40)]
    assert sorted(call.result(10) for call in calls) == list(range(40))


def test_calls_in_turn_share_threads():
    used = {in_background(threading.current_thread).result(5) for _ in range(200)}
    assert len(used) < 100


def test_no_call_is_lost_to_a_thread_that_is_giving_up(monkeypatch):
    monkeypatch.setattr(background, "_IDLE_SECONDS", 0.0005)
    rng, used = random.Random(0), set()
    for _ in range(500):
        used.add(in_background(threading.current_thread).result(5))
        time.sleep(rng.uniform(0, 0.001))
    for thread in used:
        thread.join(5)
    assert not any(thread.is_alive() for thread in used)
