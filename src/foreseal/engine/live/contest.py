"""The live loop. It never blocks: it stores what has arrived, starts what is due, and waits."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from foreseal.background import wait_for
from foreseal.engine.amendments import enrolled
from foreseal.engine.backtest import show
from foreseal.engine.dispatch import NEVER, Clock, Reply, RoundKey, key_of
from foreseal.engine.live.health import Alerts, by_seal, member_fault
from foreseal.engine.live.launch import go_live
from foreseal.engine.live.rounds import LiveState, Round
from foreseal.engine.live.timetable import DataRefresher, Timetable
from foreseal.engine.registration import is_locked
from foreseal.engine.series import Series
from foreseal.errors import CheckFailedError, InputError
from foreseal.forecasters.interface import Question
from foreseal.kinds.interface import Kind
from foreseal.ledger.stamper import Stamper
from foreseal.ledger.store import Ledger
from foreseal.study.model import brief

log = logging.getLogger("foreseal")


@dataclass(frozen=True)
class Status:
    # The round that is in play or comes next. None when no more is scheduled.
    question: str | None
    seal: datetime | None
    # Each forecaster's state in that round, by name.
    states: dict[str, str]
    # Rounds that are sealed, and whose outcome is still to come.
    open_rounds: int
    # The first seal that is still ahead, or for which answers are still to come.
    next_seal: datetime | None = None


def status_of(rounds: list[Round], state: LiveState, now: datetime) -> Status:
    open_rounds = sum(round_.is_closed and not round_.has_outcome for round_ in rounds)
    # A closed round's answers stay in view for a little while, but not once its window is open.
    coming = (
        r for r in rounds if not r.is_closed or now < min(r.times.closes_at, r.question.opens_at)
    )
    if (round_ := min(coming, key=lambda r: r.question.asked_at, default=None)) is None:
        return Status(None, None, {}, open_rounds)
    question = round_.question
    # A run from cron may have answered a round long before its seal.
    ahead = (r for r in rounds if not r.is_closed or r.question.asked_at > now)
    next_seal = min((r.question.asked_at for r in ahead), default=None)
    said = states(round_, state, now)
    return Status(question.id, question.asked_at, said, open_rounds, next_seal)


def states(round_: Round, state: LiveState, now: datetime) -> dict[str, str]:
    ids = {series.id for series in round_.players}
    players = (series for series in state.all_series if series.id in ids)
    return {series.name: _state(round_, series, state, now) for series in players}


def _state(round_: Round, series: Series, state: LiveState, now: datetime) -> str:
    is_overdue = now >= round_.times.due_at(series)
    if (answer := round_.answers.get(series.id)) is None:
        if state.dispatcher.has(series, round_.question):
            return "overdue" if is_overdue else "answering"
        return "missing" if is_overdue else "waiting"
    if answer.forecast.values is None:
        return "missing"
    values = " ".join(
        f"{value:.{3 if abs(value) <= 1 else 7}g}" for value in answer.forecast.values
    )
    return f"late ({values})" if answer.is_late else values


class Contest:
    """`publish` is called on a thread of its own when there is news, and `watch` at each step."""

    def __init__(
        self,
        ledger: Ledger,
        data: Kind[Any],
        all_series: Sequence[Series],
        timetable: Timetable,
        clock: Clock,
        publish: Callable[[Status, Kind[Any], datetime], None] | None = None,
        watch: Callable[[Status], None] | None = None,
        roots: Sequence[str | Path] = (),
    ) -> None:
        self._clock, self._publish, self._watch = clock, publish, watch
        self._plan, self._timetable = data.study.plan, timetable
        self._began = clock.now()
        refresher = DataRefresher(data, clock, timetable)
        self._version = version = go_live(ledger, refresher, all_series, clock, roots)
        self._state = LiveState(ledger, version, enrolled(version, all_series), refresher, clock)
        rules = self._plan.stamps
        self._stamper = Stamper(ledger, rules, lambda: clock.now().timestamp(), clock.start, roots)
        subjects = ["venue", "data", "clock", *(f"authority {url}" for url in rules.authorities)]
        subjects += [f"member {series.name}" for series in all_series]
        self._alerts = Alerts(data.study, version.amended("title"), subjects, clock)
        self._rounds: dict[RoundKey, Round] = {}
        self._listed: Kind[Any] | None = None
        self._publisher: Future[None] | None = None
        # The last entry that `publish` was told of, and whether this run's members ever answered.
        self._published = 0
        self._was_answered: bool | None = None
        if version.seq > ledger.last("exhibit"):
            show(ledger, refresher.data.audit())

    def run(self, until: datetime = NEVER) -> str | None:
        """Play until the study is over or, run from cron, until nothing more is due this time.

        Return why nobody could answer, if that was so throughout.
        """
        state = self._state
        if fault := state.refresher.clock_fault:
            self._note_health([], self._began)
            self._alerts.drain()
            raise CheckFailedError(f"{fault}, then start again.")
        with ExitStack() as stack:
            for series in state.all_series:
                stack.enter_context(closing(series.forecaster))
            self._stamper.request()
            if not (self._timetable.is_fed and state.is_finished):
                while (wake_at := self._step()) and self._clock.now() < until:
                    self._clock.wait(min(wake_at, until))
            self._stamper.request()
            self._stamper.drain()
        rounds, now = list(self._rounds.values()), self._clock.now()
        self._note_health(rounds, now)
        self._alerts.drain()
        if self._publisher:
            wait_for(self._publisher)
        if self._publish and state.ledger.head().seq > self._published:
            self._publish(status_of(rounds, state, now), state.refresher.data, now)
        silence = "no member gave a usable answer in time" if self._was_answered is False else None
        return state.refresher.clock_fault or silence

    def _step(self) -> datetime | None:
        """Return when to take the next step, or None to stop."""
        state = self._state
        now, arrivals = state.dispatcher.collect()
        for arrival in arrivals:
            self._store(*arrival)
        state.refresher.collect(now)
        # An outage at the start can hide a refusal, which must not be locked in by a first seal.
        if state.refresher.refusal and not is_locked(state.ledger, self._version, now):
            raise InputError(f"{state.refresher.refusal} Nothing is sealed, so any edit is free.")
        self._list(now)
        rounds = list(self._rounds.values())
        wake_at, wants_stamp = self._play([r for r in rounds if not r.is_closed], now)
        self._resolve(rounds, now)
        state.flush()
        state.dispatcher.start(now)
        rounds = [round_ for round_ in rounds if not state.is_forgotten(round_.question)]
        if wants_stamp:
            self._stamper.request()
        self._stamper.collect()
        self._note_health(rounds, now)
        status = status_of(rounds, state, now)
        if self._watch:
            self._watch(status)
        if self._finish(rounds, now):
            return None
        self._tell(rounds, status, now)
        fetch_at = state.refresher.tend((round_.question for round_ in rounds), now)
        next_try = self._stamper.next_try
        stamp_at = NEVER if next_try is None else datetime.fromtimestamp(next_try, UTC)
        due = min(wake_at, fetch_at, stamp_at, self._alerts.tend(now))
        return self._next_step(rounds, due, now)

    def _store(self, reply: Reply, made_at: datetime) -> None:
        """Whatever goes wrong with one forecaster, the contest goes on for the others."""
        (series, question, _, due_at), forecast, fault = reply
        times = {"made_at": made_at, "due_at": due_at} if due_at else {"computed_at": made_at}
        answers = self._state.answers
        usual = answers.last_served(series)
        if forecast.served and usual not in (None, forecast.served):
            swap = f"`{series.name}` was answered by {forecast.served!r}, and last by {usual!r}"
            log.warning("%s: %s. Each model has its own series.", question.id, swap)
        self._state.drafts += answers.add(reply.job, forecast, times)
        if fault:
            log.warning("%s: no answer from `%s`: %s", question.id, series.name, forecast.problem)
        elif due_at and made_at > due_at:
            late_by = (made_at - due_at).total_seconds()
            log.warning("%s: `%s` answered %.1f s late.", question.id, series.name, late_by)

    def _list(self, now: datetime) -> None:
        """Bring the rounds in line with the data. One that the ledger has listed always stays."""
        state, data = self._state, self._state.refresher.data
        if not self._timetable.is_fed:
            if data is self._listed:
                return
            show(state.ledger, data.audit())
        self._listed = data
        kept = {key: question for key, (question, _) in state.listed.items()}
        # Answers are stored by place, so a question keeps the options with which it was listed.
        types = {question.id: question.type for question in kept.values()}
        typed = (q._replace(type=types.get(q.id, q.type)) for q in self._questions(now))
        offered = {key_of(question): question for question in typed}
        rounds = {}
        for key, question in (kept | offered).items():
            times = self._timetable.times(question)
            round_ = rounds[key] = self._rounds.get(key) or Round(question, times, state)
            round_.question, round_.times, round_.is_withdrawn = question, times, key not in offered
        self._rounds = rounds

    def _questions(self, now: datetime) -> Sequence[Question]:
        stop = self._plan.stop
        if self._state.memory:
            soon = self._timetable.answer_time + (self._timetable.cron_every or timedelta())
            stop = min(stop, max(now + soon, self._plan.first) + self._state.memory)
        return self._state.refresher.data.schedule(self._state.horizon, stop)

    def _play(self, rounds: Sequence[Round], now: datetime) -> tuple[datetime, bool]:
        """Return when a round next needs a step, and whether answers wait for a stamp."""
        was_listed = [key_of(round_.question) in self._state.listed for round_ in rounds]
        wake_at = min((round_.play(now) for round_ in rounds), default=NEVER)
        closed = [round_ for round_ in rounds if round_.is_closed]
        for round_ in closed:
            if round_.was_played:
                said = ", ".join(f"{n} {s}" for n, s in states(round_, self._state, now).items())
                log.info("%s sealed: %s", round_.question.id, said)
        missed = [r for r, was in zip(rounds, was_listed, strict=True) if r.is_closed and not was]
        if missed and self._state.refresher.data.asks_once:
            sealed = {name for (name, _), (_, is_final) in self._state.listed.items() if is_final}
            missed = [each for each in missed if each.question.id not in sealed]
        if missed:
            self._warn_of(missed)
        return wake_at, bool(closed) or any(now >= r.times.last_call for r in rounds)

    def _warn_of(self, missed: Sequence[Round]) -> None:
        advice = ""
        if self._timetable.cron_every:
            every = brief(int(self._timetable.cron_every.total_seconds()))
            advice = f" If cron runs this less often than every {every}, say so with --every."
        first, count = missed[0].question.id, len(missed)
        log.warning("Missed %d round(s), from %s. They count as missing.%s", count, first, advice)

    def _resolve(self, rounds: Sequence[Round], now: datetime) -> None:
        askings = defaultdict(list)
        for round_ in rounds:
            askings[round_.question.id].append(round_)
        # A question that is asked again is still one event, which its first listed round resolves.
        for own in askings.values():
            own.sort(key=lambda each: each.question.asked_at)
            min(own, key=lambda each: each.is_withdrawn).resolve(now, own)
        # A match that was moved can still be shown as of its first seal.
        is_shown = self._state.refresher.data.asks_once
        for round_ in rounds:
            if round_.has_outcome and (is_shown or not round_.is_withdrawn):
                round_.measure(now)

    def _finish(self, rounds: Sequence[Round], now: datetime) -> bool:
        """The fixed-sample verdict may be given once, so it waits for the last outcome."""
        state = self._state
        is_measuring = any(
            state.dispatcher.has(s, r.question) for s in state.benchmarks for r in rounds
        )
        is_open = any(r.is_reopened or not r.has_outcome for r in rounds)
        if now < self._plan.stop or is_measuring or is_open:
            return False
        if not state.is_finished:
            show(state.ledger, state.refresher.data.audit())
            state.ledger.append([("finish", {"at": now})])
        return True

    def _note_health(self, rounds: Sequence[Round], now: datetime) -> None:
        """A built-in model cannot fail on its own, and a missed round is nobody's fault."""
        state = self._state
        members = [s for s in state.players if not (s.is_council or s.is_built_in)]
        closed = (r for r in rounds if r.is_closed and state.is_sealed(r.question))
        asked = [(r.question.asked_at, r.answers) for r in closed if r.answers]
        faults = {f"authority {url}": fault for url, fault in self._stamper.faults.items()}
        for series in members:
            if seals := by_seal(asked, series.id, state.since.get(series.id)):
                faults[f"member {series.name}"] = member_fault(seals)
        self._alerts.note(state.refresher.faults | faults, now)
        for round_ in (each for each in rounds if each.was_played and not self._was_answered):
            answers = (round_.answers.get(series.id) for series in members or state.players)
            self._was_answered = any(answer and answer.counts for answer in answers)

    def _tell(self, rounds: Sequence[Round], status: Status, now: datetime) -> None:
        """Publish what is new, once a feed's round is whole and its stamp has had its chance."""
        is_answering = self._timetable.is_fed and any(
            not r.is_closed and r.times.members.ask_at <= now for r in rounds
        )
        is_busy = self._stamper.is_asking or (self._publisher and not self._publisher.done())
        head = self._state.ledger.head().seq
        if self._publish and head > self._published and not (is_answering or is_busy):
            data, self._published = self._state.refresher.data, head
            self._publisher = self._clock.start(partial(self._publish, status, data, now))

    def _next_step(self, rounds: Sequence[Round], due: datetime, now: datetime) -> datetime | None:
        dispatcher, ahead = self._state.dispatcher, self._timetable.cron_every
        if ahead is None:
            return min(due, self._plan.stop) if now < self._plan.stop else due
        # A feed cannot be read early, so a run from cron waits for a round that it has to play.
        to_play = (
            not r.is_closed and r.times.members.ask_at <= self._began + ahead for r in rounds
        )
        if self._state.refresher.is_busy or (self._timetable.is_fed and any(to_play)):
            return due
        gives_up_at = dispatcher.last_activity + self._timetable.answer_time
        is_waiting = dispatcher.is_busy and now < gives_up_at
        return min(due, gives_up_at) if is_waiting else None
