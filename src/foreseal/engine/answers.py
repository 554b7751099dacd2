"""Gets each forecast once: from the ledger if it is there, else by asking."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import cache, cached_property
from itertools import chain, zip_longest
from sys import intern
from typing import Any, NamedTuple

import orjson

from foreseal.core.times import known_by
from foreseal.engine.budget import CallBudget
from foreseal.engine.dispatch import Dispatcher, Job, Reply, RoundKey, jobs_for, key_of
from foreseal.engine.executors import on_executor
from foreseal.engine.series import Series, distinct, model_id
from foreseal.errors import InputError
from foreseal.forecasters.council import FIT, Council, Lesson
from foreseal.forecasters.interface import Forecast, Question
from foreseal.kinds.interface import Kind
from foreseal.ledger.content import Contents
from foreseal.ledger.entries import forecast_entry, stored_forecast, versions
from foreseal.ledger.store import Draft, Ledger, encoded
from foreseal.progress import progress

log = logging.getLogger("foreseal")

MAX_FAULTS_IN_A_ROW = 50


class Answer(NamedTuple):
    # One from the ledger stays as its entry's bytes, since most are never read.
    content: Forecast | bytes
    # The hash of what the forecaster was given.
    seen: str
    is_late: bool

    @property
    def forecast(self) -> Forecast:
        content = self.content
        return stored_forecast(orjson.loads(content)) if isinstance(content, bytes) else content

    @property
    def counts(self) -> bool:
        forecast = self.forecast
        return forecast.absent or (forecast.values is not None and not self.is_late)


class AnswerStore:
    """The forecasts that a ledger holds after some entry."""

    def __init__(self, ledger: Ledger, after: int = 0, *, live: bool = False) -> None:
        self.ledger = ledger
        # Whether new answers are held in memory as well. Only some callers read them back.
        self.holds_new = True
        # A live ledger grows for long and is published each round, so it repeats no prompt.
        self._contents = Contents(ledger) if live else None
        # Each round's latest answers, by series id, and those that they replaced.
        self.rounds: dict[RoundKey, dict[str, Answer]] = defaultdict(dict)
        self._replaced: dict[tuple[RoundKey, str, str], Answer] = {}
        # How each language model, or checkpoint of one, last answered.
        self._last_asked: dict[tuple[str, str], Forecast] = {}
        self._packets = {body["hash"] for _, body in ledger.entries("packet", after)}
        moment = cache(datetime.fromisoformat)
        for seq, stored in ledger.bodies("forecast", after):
            body = ledger.parsed(seq, stored)
            key, series = (body["question"], moment(body["asked_at"])), intern(body["series"])
            is_late = "due_at" in body and moment(body["made_at"]) > moment(body["due_at"])
            self._file(key, series, Answer(stored, body["data"], is_late))
            if body["detail"] and "requested" in body["detail"] and body["values"]:
                checkpoint = str(body["detail"].get("checkpoint"))
                self._last_asked[series, checkpoint] = stored_forecast(body)

    def latest(self, series: Series, question: Question) -> Answer | None:
        return self.rounds[key_of(question)].get(series.id)

    def matching(self, job: Job) -> Answer | None:
        """Return an answer that saw what this job would, even if a later one replaced it.

        A language model's may be from another series of the same model.
        """
        key, series = key_of(job.question), job.series
        kin = self._kin.get(series.model_id, ()) if series.forecaster.prompted else ()
        latest = self.rounds[key]
        seen = None
        for owner in filter(latest.__contains__, (series.id, *kin)):
            answer, seen = latest[owner], seen or job.seen
            if answer.seen == seen and _finds_the_same(job, answer):
                return answer
            if (earlier := self._replaced.get((key, owner, seen))) and _finds_the_same(
                job, earlier
            ):
                return earlier
        return None

    def resume(self, all_series: Iterable[Series]) -> None:
        """Have each language model go on being asked as it was."""
        models = {series.id: series.forecaster for series in all_series}
        for (series, _), forecast in self._last_asked.items():
            if series in models and models[series].prompted:
                models[series].resume(forecast)

    def council_jobs(
        self, council: Series, questions: Sequence[Question], data: Kind[Any]
    ) -> list[Job]:
        """A council sees those of its members' answers that came on time, and what it learnt."""
        jobs = [Job(council, question, self._on_time(council, question)) for question in questions]
        model = council.forecaster
        if jobs and isinstance(model, Council) and model.settings.recalibrate:
            lessons = [
                Lesson(known_by(end.resolved_at), q, self._on_time(council, q), end.value)
                for q in data.schedule(data.study.plan.first, max(q.opens_at for q in questions))
                if (end := data.resolution(q)) and end.resolved_at >= q.asked_at
            ]
            fits = model.fits(lessons, (question.asked_at for question in questions))
            for job, fit in zip(jobs, fits, strict=True):
                job.view[FIT] = fit
        return jobs

    def last_served(self, series: Series) -> str | None:
        answers = (each.get(series.id) for each in reversed(self.rounds.values()))
        return next((a.forecast.served for a in answers if a and a.forecast.served), None)

    def packet(self, digest: str) -> Mapping[str, Any]:
        stored = self.ledger.entries("packet", newest_first=True)
        return dict(next(body["packet"] for _, body in stored if body["hash"] == digest))

    def add(self, job: Job, forecast: Forecast, times: Mapping[str, datetime]) -> list[Draft]:
        """Return the entries to append. `times` are `made_at` and `due_at`, or `computed_at`."""
        seen = job.seen
        if self.holds_new:
            is_late = "due_at" in times and times["made_at"] > times["due_at"]
            self._file(key_of(job.question), job.series.id, Answer(forecast, seen, is_late))
        drafts: list[Draft] = []
        if job.series.forecaster.prompted:
            if seen not in self._packets:
                self._packets.add(seen)
                drafts.append(("packet", {"hash": seen, "packet": job.packet}))
            detail = forecast.detail or {}
            if self._contents and isinstance(detail.get("prompt"), str):
                prompt = self._contents.prompt(detail["prompt"], job.packet, drafts)
                forecast = forecast._replace(detail={**detail, "prompt": prompt})
        drafts.append(forecast_entry(job.series.id, job.question, seen, forecast, times))
        return drafts

    @cached_property
    def _kin(self) -> dict[str, list[str]]:
        return series_by_model(self.ledger)

    def _on_time(self, council: Series, question: Question) -> dict[str, Forecast]:
        answers = {member.name: self.latest(member, question) for member in council.members}
        return {name: a.forecast for name, a in answers.items() if a and not a.is_late}

    def _file(self, key: RoundKey, series: str, answer: Answer) -> None:
        answers = self.rounds[key]
        if earlier := answers.get(series):
            self._replaced[key, series, earlier.seen] = earlier
        answers[series] = answer


def series_by_model(ledger: Ledger) -> dict[str, list[str]]:
    """Return the ids of all the ledger's series, by their `model_id`."""
    ids = defaultdict(list)
    for series in {s["id"]: s for old in versions(ledger) for s in old.series}.values():
        ids[model_id(series["identity"])].append(series["id"])
    return ids


def _finds_the_same(job: Job, answer: Answer) -> bool:
    if job.series.is_council or not job.view.can_search:
        return True
    searches = (answer.forecast.detail or {}).get("searches")
    return not isinstance(searches, list) or job.view.finds_the_same(searches)


def announce_repeats(store: AnswerStore, due: Iterable[Job]) -> None:
    """Say which stored answers are about to be paid for again."""
    repeats = Counter(job.series.name for job in due if store.latest(job.series, job.question))
    for name, count in repeats.items():
        log.warning(
            f"`{name}` will be asked {count:,} of its questions again, because their prompts or "
            "what their searches find have changed. Its other answers are kept."
        )


def answer_all(
    store: AnswerStore,
    data: Kind[Any],
    all_series: Sequence[Series],
    questions: Sequence[Question],
    executor: Executor | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> list[Job]:
    """Have each forecaster answer each question. Return what the limits left unasked."""
    askers = [series for series in distinct(all_series) if not series.is_council]
    faults = _FaultCounter()
    queues = {s.id: _unanswered(store, jobs_for(s, data, questions), faults) for s in askers}
    prompted = [series for series in askers if series.forecaster.prompted]
    paid = [queues.pop(series.id) for series in prompted]
    # The calls are shared evenly, so that the forecasters answer the same questions.
    in_turn = [job for turn in zip_longest(*paid) for job in turn if job]
    announce_repeats(store, in_turn)
    store.resume(askers)
    budget = CallBudget(prompted, in_turn, 0 if max_cost == 0 else max_calls)
    unasked: list[Job] = []
    moving = [s.id for s in askers if queues.get(s.id) and s.can_move(executor)]
    # The first is timed here, and it takes two more for local processes to pay.
    movable = [queues.pop(series) for series in moving if executor or len(moving) > 2]
    allowed = budget.next_queues()
    total = sum(map(len, [*queues.values(), *movable, *allowed]))
    dispatcher, spent = Dispatcher(), 0.0
    with ExitStack() as stack, progress("Forecasting", total) as step:
        for series in all_series:
            stack.enter_context(closing(series.forecaster))
        moved = on_executor(data, movable, executor)
        for batch in chain(moved, budget.run(dispatcher, [*queues.values(), *allowed])):
            _store(store, batch)
            if broken := faults.note(batch):
                # The calls in flight are already paid for, so they are stored first.
                dispatcher.withdraw()
                if not dispatcher.is_busy:
                    raise broken
            step.done = min(step.done + len(batch), total)
            if max_cost and (spent := spent + sum(map(_cost, batch))) >= max_cost:
                unasked += dispatcher.withdraw()
                budget.close()
    if spent == math.inf:
        raise InputError(
            "a server gives no cost, so --max-cost needs a `price` for its model, and replies that "
            "count their tokens. Otherwise use --max-calls."
        )
    faults.report(store)
    unasked += budget.waiting
    waiting = {job.question.id for job in unasked}
    for council in (series for series in all_series if series.is_council):
        jobs = store.council_jobs(council, [q for q in questions if q.id not in waiting], data)
        for batch in dispatcher.run([_unanswered(store, jobs, faults)]):
            _store(store, batch)
    return unasked


def _cost(reply: Reply) -> float:
    """A cost that is not known may be anything."""
    if not reply.job.series.forecaster.prompted:
        return 0
    cost = (reply.forecast.detail or {}).get("usage", {}).get("cost", 0)
    return math.inf if cost is None else float(cost)


def _unanswered(store: AnswerStore, jobs: Sequence[Job], faults: "_FaultCounter") -> Sequence[Job]:
    """Data that changed and changed back brings its old forecast back, unpaid."""
    if not store.rounds:
        return jobs
    due, restored = [], []
    for job in jobs:
        if (answer := store.matching(job)) is None:
            due.append(job)
            continue
        if due:
            faults.before_stored.add((job.series.id, key_of(due[-1].question)))
        if answer is not store.latest(job.series, job.question):
            restored.append(Reply(job, answer.forecast))
    _store(store, restored)
    return due


def _store(store: AnswerStore, batch: Sequence[Reply]) -> None:
    """What was paid for is on disk when this returns. The rest is written meanwhile."""
    times = {"computed_at": datetime.now(UTC)}
    is_paid = any(reply.job.series.forecaster.prompted for reply in batch)
    entries = (store.add(job, forecast, times) for job, forecast, fault in batch if not fault)
    if is_paid:
        store.ledger.append(chain.from_iterable(entries))
    else:
        store.ledger.append_behind(map(encoded, chain.from_iterable(entries)))


class _FaultCounter:
    """Tells a forecaster that misses a few questions from one that is broken."""

    def __init__(self) -> None:
        # A rerun asks only what failed, but a stored answer ends a row of faults as a new one does.
        self.before_stored: set[tuple[str, RoundKey]] = set()
        self._in_a_row: dict[str, int] = {}
        self._broken: InputError | None = None
        self._answered: set[str] = set()
        # By series id: the replies that failed, and those that could not be used.
        self._failed: dict[str, list[Reply]] = defaultdict(list)
        self._unusable: dict[str, list[Reply]] = defaultdict(list)

    def note(self, batch: Iterable[Reply]) -> InputError | None:
        """Return the error to stop with, once any series has failed too often."""
        for reply in batch:
            series = reply.job.series.id
            if not reply.fault:
                self._answered.add(series)
            goes_on = reply.fault and (series, key_of(reply.job.question)) not in self.before_stored
            self._in_a_row[series] = self._in_a_row.get(series, 0) + 1 if goes_on else 0
            if reply.forecast.values is None and not reply.forecast.absent:
                (self._failed if reply.fault else self._unusable)[series].append(reply)
        for series, count in self._in_a_row.items():
            if count >= MAX_FAULTS_IN_A_ROW:
                self._broken = self._broken or _broken(self._failed[series][-1])
        return self._broken

    def report(self, store: AnswerStore) -> None:
        """Warn of each series' faults, and stop where one has never answered at all."""
        for series, (*earlier, last) in self._failed.items():
            if not any(series in each for each in (self._answered, *store.rounds.values())):
                raise _broken(last)
            log.warning(
                f"`{last.job.series.name}` left {len(earlier) + 1} of its questions unanswered. "
                "They count as missing, and the next run asks them again. The last fault: "
                f"{last.fault}"
            )
        for *earlier, last in self._unusable.values():
            log.warning(
                f"`{last.job.series.name}` gave no usable answer to {len(earlier) + 1} of its "
                f"questions. They count as missing. The last cause: {last.forecast.problem}"
            )


def _broken(reply: Reply) -> InputError:
    return InputError(
        f"forecaster `{reply.job.series.name}` keeps failing: {str(reply.fault).rstrip('.')}. "
        "Any answers so far are kept: mend the cause and run again."
    )
