"""Calls that may stall, each on a thread that cannot hold up Ctrl-C or the process's exit."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

R = TypeVar("R")


def in_background(call: Callable[..., R], *arguments: Any) -> Future[R]:
    result: Future[R] = Future()

    def run() -> None:
        try:
            result.set_result(call(*arguments))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result
