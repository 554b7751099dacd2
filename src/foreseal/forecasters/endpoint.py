"""Calls to one chat completions endpoint, within a rate, a budget and a deadline."""

import random
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import orjson

from foreseal.errors import InputError
from foreseal.forecasters.faults import PassingError, RejectedError, completion
from foreseal.forecasters.interface import NoAnswerError
from foreseal.forecasters.transport import Transport

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30.0
# A server that has never been reached is more likely mistyped than down.
_TRIES_TO_CONNECT = 3


class Limits(NamedTuple):
    deadline: float
    retries: int
    requests_per_minute: float | None
    max_calls: int | None


class Endpoint:
    """Safe to call from many threads."""

    def __init__(self, url: str, key_env: str | None, limits: Limits) -> None:
        self.url = url
        self.limits = limits
        self._transport = Transport(url, key_env)
        self._lock = threading.Lock()
        self._calls = 0
        self._next_turn = self._paused_until = 0.0
        self._reached = self._answered = False
        self._refused: set[str] = set()

    def complete(self, request: Mapping[str, Any], wishes: Mapping[str, Any]) -> dict[str, Any]:
        """Return a chat completion. `wishes` are fields to do without if the server objects.

        The completion's `unsupported` lists those that were left out.
        """
        self._wait_turn(time.monotonic() + self.limits.deadline, queueing=True)
        ends = time.monotonic() + self.limits.deadline
        refused = set(self._refused)
        while True:
            kept = {name: value for name, value in wishes.items() if name not in refused}
            try:
                reply = self._persist(orjson.dumps({**request, **kept}), ends)
            except RejectedError as error:
                if not kept:
                    raise InputError(f"{self.url} rejects the request: {error}") from None
                refused |= {name for name in kept if name in str(error)} or {next(iter(kept))}
                self._wait_turn(ends)
            else:
                self._refused = self._refused | refused
                return {**reply, "unsupported": sorted(refused & wishes.keys())}

    def _persist(self, body: bytes, ends: float) -> dict[str, Any]:
        tries = 0
        while True:
            tries += 1
            try:
                return self._attempt(body, ends)
            except PassingError as fault:
                backoff = min(_FIRST_BACKOFF * 2 ** (tries - 1), _LONGEST_BACKOFF)
                wait = backoff * random.uniform(0.5, 1)
                resume = max(time.monotonic() + wait, self._paused_until)
                last_try = tries > self.limits.retries or resume >= ends
                mistyped = fault.unreached and not self._reached
                if mistyped and (last_try or tries >= _TRIES_TO_CONNECT):
                    raise InputError(
                        f"cannot reach {self.url}: {fault}. Check `url`, and that the server is up."
                    ) from None
                if last_try:
                    raise NoAnswerError(f"{self.url}: {fault}") from None
                time.sleep(wait)
                self._wait_turn(ends)

    def _attempt(self, body: bytes, ends: float) -> dict[str, Any]:
        response = self._transport.post(body, ends)
        self._reached = True
        if response.retry_after and response.status >= 400:
            resume = time.monotonic() + _seconds(response.retry_after)
            self._paused_until = max(self._paused_until, resume)
        reply = completion(response.status, response.text, self.url, known_good=self._answered)
        self._answered = True
        return reply

    def _wait_turn(self, ends: float, *, queueing: bool = False) -> None:
        """Keep to the budget, the rate and any pause that the server asked of all calls.

        Queueing for a first try is not the server's delay, so the deadline does not bound it.
        """
        rate, budget = self.limits.requests_per_minute, self.limits.max_calls
        with self._lock:
            if budget is not None and self._calls >= budget:
                raise InputError(
                    f"{self.url}: this run's budget of {budget} calls (`max_calls`) is spent. "
                    "The answers so far are kept: run it again to go on."
                )
            turn = max(time.monotonic(), self._next_turn, self._paused_until)
            if (self._paused_until if queueing else turn) >= ends:
                raise NoAnswerError(f"{self.url}: the rate limit allows no call by the deadline")
            self._calls += 1
            self._next_turn = turn + (60 / rate if rate else 0)
        if (wait := turn - time.monotonic()) > 0:
            time.sleep(wait)


def _seconds(retry_after: str) -> float:
    """Read a Retry-After header, which is a number of seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0
