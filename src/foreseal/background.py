"""Calls that may stall, each on a thread that cannot hold up Ctrl-C or the process's exit."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

R = TypeVar("R")
_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

# Starting a thread takes half a millisecond, so one that is done waits this long for more work.
_IDLE_SECONDS = 1.0
# The inboxes of those that wait, by process, since a fork inherits no threads.
_idle: defaultdict[int, list[_Inbox]] = defaultdict(list)


def in_background(call: Callable[..., R], *arguments: Any) -> Future[R]:
    result: Future[R] = Future()
    idle = _idle[os.getpid()]
    try:
        inbox = idle.pop()
    except IndexError:
        inbox = _Inbox()
        threading.Thread(target=_serve, args=(inbox, idle), daemon=True).start()
    inbox.put((partial(call, *arguments), result))
    return result


def _serve(inbox: _Inbox, idle: list[_Inbox]) -> None:
    while True:
        try:
            _settle(*inbox.get(timeout=_IDLE_SECONDS))
            idle.append(inbox)
        except Empty:
            # An inbox that is no longer listed has been taken, and its call is on the way.
            with suppress(ValueError):
                return idle.remove(inbox)


def _settle(call: Callable[[], R], result: Future[R]) -> None:
    try:
        result.set_result(call())
    except BaseException as error:
        result.set_exception(error)
