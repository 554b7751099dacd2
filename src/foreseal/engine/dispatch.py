"""Puts questions to forecasters. Backtests, tuning, probes and live rounds all ask through it."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from foreseal.background import LONGEST_WAIT_SECONDS, R, in_background
from foreseal.engine.series import Series
from foreseal.errors import InputError
from foreseal.forecasters.interface import Forecast, Forecaster, NoAnswerError, Question
from foreseal.hashing import content_hash
from foreseal.kinds.interface import Kind
from foreseal.redaction import redacted

NEVER = datetime.max.replace(tzinfo=UTC)
# Cheap answers are stored in batches, so a crash loses at most this much work.
_BATCH_SECONDS = 0.25
# A small batch is gone again before the garbage collector starts to watch it.
_BATCH_ANSWERS = 200

# A question's id and seal.
RoundKey = tuple[str, datetime]


def key_of(question: Question) -> RoundKey:
    return question.id, question.asked_at


class Clock:
    """Time and threads. A test puts a simulated clock in their place."""

    def __init__(self) -> None:
        self.woken = threading.Event()

    def now(self) -> datetime:
        return datetime.now(UTC)

    def start(self, work: Callable[[], R]) -> Future[R]:
        """Do some work beside the loop, and wake the loop when it is done."""
        future = in_background(work)
        future.add_done_callback(lambda _: self.woken.set())
        return future

    def wait(self, until: datetime) -> None:
        """Return at that time, or as soon as any work is done."""
        # A timer stands still while the machine sleeps, so the time of day is read again.
        while (left := (until - self.now()).total_seconds()) > 0:
            if self.woken.wait(min(left, LONGEST_WAIT_SECONDS)):
                break
        self.woken.clear()


class Job(NamedTuple):
    series: Series
    question: Question
    # A View, or for a council its members' forecasts by name.
    view: Any
    # None in a backtest, and for a benchmark.
    due_at: datetime | None = None

    @property
    def packet(self) -> Mapping[str, Any]:
        """All that a language model is told."""
        own = {"type": self.question.type.to_json()} if self.question.type else {}
        return {**self.view.packet(), **own}

    @property
    def seen(self) -> str:
        """The hash of what the forecaster is given. An answer is reused while it stays the same."""
        series, question = self.series, self.question
        if series.forecaster.prompted:
            return content_hash(self.packet)
        if series.is_council:
            seen = content_hash({name: forecast.values for name, forecast in self.view.items()})
        else:
            seen = self.view.digest
        if question.type or not series.view_covers_question:
            own = question.type and question.type.to_json()
            return content_hash([seen, question.opens_at, question.fields, own])
        return seen


class Reply(NamedTuple):
    job: Job
    forecast: Forecast
    # The forecaster failed, as opposed to giving an answer that cannot be used.
    fault: BaseException | None = None

    @property
    def is_fatal(self) -> bool:
        return self.fault is not None and not isinstance(self.fault, NoAnswerError)

    def error(self) -> BaseException:
        if self.fault and not isinstance(self.fault, InputError):
            return self.fault
        return InputError(f"forecaster `{self.job.series.name}`: {self.fault}")


@dataclass(frozen=True)
class Jobs(Sequence[Job]):
    """One forecaster's jobs. Each is made when it is wanted, so that no view need be held."""

    series: Series
    questions: Sequence[Question]
    view: Callable[[Question], Any]

    def __len__(self) -> int:
        return len(self.questions)

    def __getitem__(self, place: Any) -> Any:
        return Job(self.series, question := self.questions[place], self.view(question))

    def __iter__(self) -> Iterator[Job]:
        return map(Job, repeat(self.series), self.questions, map(self.view, self.questions))


def jobs_for(series: Series, data: Kind[Any], questions: Sequence[Question]) -> Jobs:
    data = data.for_forecaster(series.spec)
    return Jobs(series, questions, data.hindsight if series.is_benchmark else data.view)


def ask(job: Job) -> Reply:
    """It never raises: the caller decides whether a fault stops the others."""
    try:
        return Reply(job, job.series.forecaster.forecast(job.question, job.view))
    except BaseException as error:
        problem = str(error) if isinstance(error, NoAnswerError) else redacted(str(error))
        paid = error.detail if isinstance(error, NoAnswerError) else None
        return Reply(job, Forecast(None, paid, problem or type(error).__name__), error)


def ask_together(jobs: Sequence[Job]) -> list[Reply]:
    """After a passing fault they are asked singly, so that it falls on its own question."""
    if not jobs:
        return []
    try:
        forecasts = jobs[0].series.forecaster.forecast_all([(j.question, j.view) for j in jobs])
    except NoAnswerError:
        return list(map(ask, jobs))
    except BaseException as error:
        return [Reply(jobs[0], Forecast(None), error)]
    return list(map(Reply, jobs, forecasts))


def ask_all(jobs: Sequence[Job]) -> list[Reply]:
    """Return one forecaster's replies in order, and store none."""
    jobs = list(jobs)
    with closing(jobs[0].series.forecaster):
        answers = {id(r.job): r for batch in Dispatcher().run([jobs]) for r in batch}
    return [answers[id(job)] for job in jobs]


class Dispatcher:
    """Each forecaster has its own queue and concurrency, so that none can delay another."""

    def __init__(self, clock: Clock | None = None) -> None:
        self.clock = clock or Clock()
        self.last_activity = self.clock.now()
        self._out: set[tuple[str, RoundKey]] = set()
        self._queues: dict[str, deque[Job]] = defaultdict(deque)
        self._running: Counter[str] = Counter()
        self._arrived: list[tuple[Reply, datetime]] = []
        self._lock = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return bool(self._out)

    def has(self, series: Series, question: Question) -> bool:
        return (series.id, key_of(question)) in self._out

    def put(self, job: Job) -> None:
        self._out.add((job.series.id, key_of(job.question)))
        self._queues[job.series.id].append(job)

    def start(self, now: datetime) -> None:
        """Start what each forecaster has room for. A job that is past due is never started."""
        for series, queue in self._queues.items():
            while queue:
                if (queue[0].due_at or NEVER) <= now:
                    self._out.remove((series, key_of(queue.popleft().question)))
                elif self._running[series] < queue[0].series.forecaster.concurrency:
                    self._running[series] += 1
                    self.last_activity = now
                    self.clock.start(partial(self._call, queue.popleft()))
                else:
                    break

    def withdraw(self) -> list[Job]:
        """Take back the jobs that have not started."""
        waiting = list(chain.from_iterable(self._queues.values()))
        self._out -= {(job.series.id, key_of(job.question)) for job in waiting}
        self._queues.clear()
        return waiting

    def collect(self) -> tuple[datetime, list[tuple[Reply, datetime]]]:
        """Return the time, and every reply that had come by then with its own."""
        with self._lock:
            now, arrived, self._arrived = self.clock.now(), self._arrived, []
        for (job, _, _), _ in arrived:
            self._out.remove((job.series.id, key_of(job.question)))
            self._running[job.series.id] -= 1
            self.last_activity = now
        return now, arrived

    def run(self, queues: Iterable[Sequence[Job]]) -> Iterator[list[Reply]]:
        """Ask each forecaster's queue with no deadline. Only NoAnswerError does not stop it.

        A call starts only once the caller has stored the reply whose place it takes.
        """
        for jobs in filter(None, queues):
            forecaster = jobs[0].series.forecaster
            if forecaster.batch_size > 1 or not (forecaster.concurrency > 1 or forecaster.prompted):
                forecaster.expect(job.view for job in jobs)
                yield from _on_this_thread(jobs, forecaster)
            else:
                for job in jobs:
                    self.put(job)
        fatal: list[Reply] = []
        # After a fault, the calls in flight are already paid for, so they are still collected.
        while self._running.total() if fatal else self.is_busy:
            if not fatal:
                self.start(self.clock.now())
            self.clock.wait(NEVER)
            replies = [reply for reply, _ in self.collect()[1]]
            fatal += [reply for reply in replies if reply.is_fatal]
            yield [reply for reply in replies if not reply.is_fatal]
        if fatal:
            raise fatal[0].error()

    def _call(self, job: Job) -> None:
        reply = ask(job)
        with self._lock:
            self._arrived.append((reply, self.clock.now()))


def _on_this_thread(jobs: Sequence[Job], forecaster: Forecaster[Any]) -> Iterator[list[Reply]]:
    """A thread would cost more than most answers do, and a user's code may be bound to this one."""
    size, waiting = forecaster.batch_size, iter(jobs)
    while True:
        with forecaster.attending():
            batch = ask_together(list(islice(waiting, size))) if size > 1 else _in_turn(waiting)
        if not batch:
            return
        if batch[-1].is_fatal:
            yield [reply for reply in batch if not reply.is_fatal]
            raise batch[-1].error()
        yield batch


def _in_turn(jobs: Iterator[Job]) -> list[Reply]:
    """Quick faults, as of a model with no history yet, get the batch's whole time to pass."""
    batch, due = [], time.monotonic() + _BATCH_SECONDS
    for reply in map(ask, jobs):
        batch.append(reply)
        is_over = reply.is_fatal if reply.fault else len(batch) >= _BATCH_ANSWERS
        if is_over or time.monotonic() >= due:
            break
    return batch
