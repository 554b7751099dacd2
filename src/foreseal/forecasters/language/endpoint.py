"""Calls a chat server within a rate, a budget and a deadline, and always in the same way."""

import logging
import os
import random
import re
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from typing import Annotated, Any

import httpx
import orjson
from pydantic import AfterValidator, Field

from foreseal.background import in_background
from foreseal.errors import InputError
from foreseal.forecasters.interface import NoAnswerError
from foreseal.forecasters.language.faults import (
    BotchedError,
    PassingError,
    RejectedError,
    completion,
    refusal,
    seconds_to_wait,
)
from foreseal.redaction import HIDDEN, spellings
from foreseal.study.settings import Settings
from foreseal.web import HttpClient, TooLongError

_UNREACHED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
# What a request can do without, the least missed first, and how a server objects to each.
_OBJECTIONS = {
    "temperature": "temperature",
    "response_format": "response_format|schema",
    "max_tokens": "max_completion_tokens",
}
OPTIONAL_FIELDS = tuple(_OBJECTIONS)
KEEP_KEYS_OUT = "a study file is published with its ledger, so it must hold no key"
MAX_REPLY_BYTES = 2_000_000
# Time for the socket to say first that it never connected, which is a fault of another kind.
_GRACE_SECONDS = 0.1


def _read_key(name: str) -> str:
    key = os.environ.get(name, "").strip()
    if not key:
        raise InputError(f"the environment variable {name} (`key_env`) is not set. Export the key.")
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"the key in {name} holds a space or a stray character. Export it again.")
    return key


_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30.0
# A server that has never been reached is more likely mistyped than down.
_TRIES_TO_CONNECT = 3


def _variable(name: str) -> str:
    if name not in os.environ and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name):
        raise ValueError(f"{KEEP_KEYS_OUT}. Name an environment variable, such as OPENAI_API_KEY")
    return name


class Price(Settings):
    """For a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


class Limits(Settings):
    """The settings that shape no answer."""

    key_env: Annotated[str, AfterValidator(_variable)] | None = None
    concurrency: int = Field(default=8, ge=1, le=512)
    requests_per_minute: float | None = Field(default=None, gt=0)
    # Seconds for one call, retries included.
    deadline: float = Field(default=120, gt=0, le=86_400)
    retries: int = Field(default=5, ge=0, le=100)
    max_calls: int | None = Field(default=None, ge=0)
    max_cost: float | None = Field(default=None, ge=0)
    price: Price | None = None


class Endpoint:
    """Safe to call from many threads. Nothing that comes out of it holds the key."""

    def __init__(self, url: str, limits: Limits, is_refused: dict[str, bool]) -> None:
        """`is_refused` has each optional field that an answer has settled, and gains the rest."""
        self.url = url
        self.limits = limits
        key = limits.key_env and _read_key(limits.key_env)
        self._key_pattern = re.compile(spellings(key) if key else "(?!)")
        login = {"Authorization": f"Bearer {key}"} if key else {}
        headers = {"Content-Type": "application/json", **login}
        self.client = HttpClient(url, headers, MAX_REPLY_BYTES)
        self._lock = threading.Condition()
        # The calls made, and those set aside for answers in flight.
        self._calls = self._reserved = 0
        # This thread's answer: the calls that it has `left`, and whether any `is_paid`.
        self._own = threading.local()
        self._next_turn = self._paused_until = 0.0
        self._reached = self._answered = False
        self._is_refused = is_refused
        self._spent: float | None = 0.0

    def complete(self, request: Mapping[str, Any], wishes: Mapping[str, Any]) -> dict[str, Any]:
        """Return a chat completion. `wishes` are fields to do without if the server objects.

        The first answer settles each wish for good. The completion's `unsupported` lists those
        that are left out, and its `usage` has the `cost`, where that is known.
        """
        self._wait_turn(time.monotonic() + self.limits.deadline, queueing=True)
        ends = time.monotonic() + self.limits.deadline
        while True:
            reply, refused = self._negotiated(request, wishes, ends)
            if refused is None or self._settle(wishes, refused):
                unsupported = sorted(name for name, is_so in self._is_refused.items() if is_so)
                return {**reply, "unsupported": unsupported}
            # Another call settled it otherwise in the meantime.
            self._wait_turn(ends)

    def _negotiated(
        self, request: Mapping[str, Any], wishes: Mapping[str, Any], ends: float
    ) -> tuple[dict[str, Any], set[str] | None]:
        """Give up as few open wishes as possible. None is for a refusal, which settles nothing."""
        settled = dict(self._is_refused)
        unsettled = [name for name in OPTIONAL_FIELDS if name in wishes and name not in settled]
        refused = {name for name in wishes if settled.get(name)}
        # A server that does not know the other name of `max_tokens` may just ignore it.
        guesses = [name for name in unsettled if name != "max_tokens"]
        ways = [set(way) for n in range(len(guesses) + 1) for way in combinations(guesses, n)]
        tried: list[set[str]] = []
        while untried := [refused | way for way in ways if refused | way not in tried]:
            tried.append(untried[0])
            try:
                reply = self._persist({**request, **_without(untried[0], wishes)}, ends)
                return reply, None if reply.get("is_refusal") else untried[0]
            except RejectedError as error:
                cause = str(error)
                refused |= {name for name in unsettled if re.search(_OBJECTIONS[name], cause)}
                self._wait_turn(ends)
        self._check_request({**request, **_without(tried[-1], wishes)}, ends)
        return refusal(cause), None

    def _check_request(self, request: dict[str, Any], ends: float) -> None:
        """Tell a question that the server objects to from a request that it does."""
        messages = [
            each | {"content": "Say OK."} if each["role"] in ("user", "tool") else each
            for each in request["messages"]
        ]
        try:
            self._persist(request | {"messages": messages}, ends)
        except RejectedError as error:
            raise InputError(f"{self.url} rejects the request: {error}") from None

    def _settle(self, wishes: Iterable[str], refused: set[str]) -> bool:
        with self._lock:
            if any(self._is_refused.get(n, n in refused) != (n in refused) for n in wishes):
                return False
            news = sorted(refused - self._is_refused.keys())
            self._is_refused.update({name: name in refused for name in wishes})
        for name in news:
            instead = "has `max_completion_tokens`" if name == "max_tokens" else "goes without it"
            logging.getLogger("foreseal").warning(
                f"{self.url} rejects `{name}`, so every question of this series {instead}."
            )
        return True

    def _priced(self, usage: Any) -> dict[str, Any]:
        usage = usage if isinstance(usage, dict) else {}
        given, written, total, cost = (
            _count(usage.get(name))
            for name in ("prompt_tokens", "completion_tokens", "total_tokens", "cost")
        )
        if given is not None:
            # Some servers count reasoning only in the total.
            written = max(written or 0, (total or 0) - given)
            if cost is None and self.limits.price:
                cost = self.limits.price.of(given, written)
        with self._lock:
            self._spent = None if cost is None or self._spent is None else self._spent + cost
        return {**usage, "prompt_tokens": given, "completion_tokens": written, "cost": cost}

    def _persist(self, request: Mapping[str, Any], ends: float) -> dict[str, Any]:
        body, tries = orjson.dumps(request), 0
        while True:
            tries += 1
            try:
                return self._attempt(body, ends)
            except (PassingError, httpx.TransportError) as fault:
                cause = self._key_pattern.sub(HIDDEN, str(fault) or type(fault).__name__)[:320]
                backoff = min(_FIRST_BACKOFF * 2 ** (tries - 1), _LONGEST_BACKOFF)
                wait = backoff * random.uniform(0.5, 1)
                resume = max(time.monotonic() + wait, self._paused_until)
                last_try = tries > self.limits.retries or resume >= ends
                mistyped = isinstance(fault, _UNREACHED) and not self._reached
                if mistyped and (last_try or tries >= _TRIES_TO_CONNECT):
                    raise InputError(
                        f"cannot reach {self.url}: {cause}. Check `url`, and that the server is up."
                    ) from None
                if isinstance(fault, BotchedError) and (last_try or tries > 1):
                    return refusal(cause, "botched")
                if last_try:
                    raise NoAnswerError(f"{self.url}: {cause}") from None
                time.sleep(wait)
                self._wait_turn(ends)

    def _attempt(self, body: bytes, ends: float) -> dict[str, Any]:
        """Exchange on a thread of its own, since a socket timeout does not bound a trickle."""
        exchange = in_background(self.client.post, body, ends)
        try:
            response = exchange.result(max(ends - time.monotonic(), 0) + _GRACE_SECONDS)
        except TooLongError as error:
            raise NoAnswerError(f"{self.url}: {error}") from None
        except (TimeoutError, httpx.ReadTimeout):
            raise NoAnswerError(f"{self.url}: no answer by the deadline") from None
        self._reached = True
        text = self._key_pattern.sub(HIDDEN, response.content.decode(errors="replace"))
        if response.status >= 400:
            resume = time.monotonic() + seconds_to_wait(response.retry_after, text)
            self._paused_until = max(self._paused_until, resume)
        reply = completion(response.status, text, self.url, known_good=self._answered)
        if reply.get("is_refusal"):
            return reply
        self._answered = self._own.is_paid = True
        return {**reply, "usage": self._priced(reply.get("usage"))}

    def _wait_turn(self, ends: float, *, queueing: bool = False) -> None:
        """Keep to the budget, the rate and any pause that the server asked of all calls.

        Queueing for a first try is not the server's delay, so the deadline does not bound it.
        A first try is already budgeted, and a retry that saves paid calls is never refused.
        """
        rate = self.limits.requests_per_minute
        with self._lock:
            if not (queueing or self._own.is_paid):
                self._check_calls(self._calls + 1)
            turn = max(time.monotonic(), self._next_turn, self._paused_until)
            if (self._paused_until if queueing else turn) >= ends:
                raise NoAnswerError(f"{self.url}: the rate limit allows no call by the deadline")
            self._calls += 1
            self._reserved -= queueing
            self._own.left -= queueing
            self._next_turn = turn + (60 / rate if rate else 0)
        if (wait := turn - time.monotonic()) > 0:
            time.sleep(wait)

    @contextmanager
    def admitting(self, calls: int) -> Iterator[None]:
        """Start an answer only if the budget lets it finish, since half of one is lost."""
        cost, most = self.limits.max_cost, self.limits.max_calls
        with self._lock:
            # Answers in flight may give back what they do not use.
            while (
                most is not None
                and self._calls + calls <= most < self._calls + calls + self._reserved
            ):
                self._lock.wait()
            self._check_calls(self._calls + calls)
            if cost is not None and self._spent is None:
                raise InputError(
                    f"{self.url} gives no cost, so `max_cost` needs a `price`. Add one."
                )
            if cost is not None and (self._spent or 0) >= cost:
                raise self._exhausted(f"{cost:g} (`max_cost`)")
            self._reserved += calls
        self._own.left, self._own.is_paid = calls, False
        try:
            yield
        finally:
            with self._lock:
                self._reserved -= self._own.left
                self._lock.notify_all()

    def _check_calls(self, calls: int) -> None:
        if (most := self.limits.max_calls) is not None and calls > most:
            raise self._exhausted(f"{most} calls (`max_calls`)")

    def _exhausted(self, budget: str) -> InputError:
        return InputError(
            f"{self.url}: this run's budget of {budget} is spent. "
            "The answers so far are kept: run it again to go on."
        )


def _without(refused: Collection[str], wishes: Mapping[str, Any]) -> dict[str, Any]:
    """A server that refuses `max_tokens` has another name for it."""
    kept = {name: value for name, value in wishes.items() if name not in refused}
    is_renamed = "max_tokens" in wishes and "max_tokens" in refused
    return kept | ({"max_completion_tokens": wishes["max_tokens"]} if is_renamed else {})


def _count(value: Any) -> float | None:
    return value if type(value) in (int, float) and value >= 0 else None
