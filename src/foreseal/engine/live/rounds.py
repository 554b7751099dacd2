"""One round of a live study, from the first asking to its outcome."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from foreseal.engine.answers import AnswerStore
from foreseal.engine.dispatch import (
    NEVER,
    Clock,
    Dispatcher,
    Job,
    RoundKey,
    ask,
    jobs_for,
    key_of,
)
from foreseal.engine.live.timetable import AnswerWindow, DataRefresher, RoundTimes
from foreseal.engine.series import Series, distinct
from foreseal.errors import InputError
from foreseal.forecasters.interface import Question, View
from foreseal.forecasters.user_code import described
from foreseal.hashing import as_json
from foreseal.kinds.interface import Feed, Kind, Outcome
from foreseal.ledger.entries import Version, outcome_entry, question_entry, stored_question
from foreseal.ledger.store import Draft, Ledger

log = logging.getLogger("foreseal")


class LiveState:
    """What all rounds share, with what the ledger holds of those in play.

    With a feed, only the latest rounds are read, so a restart costs the same on any day.
    """

    def __init__(
        self,
        ledger: Ledger,
        version: Version,
        all_series: Sequence[Series],
        refresher: DataRefresher,
        clock: Clock,
    ) -> None:
        self.ledger, self.all_series, self.refresher = ledger, all_series, refresher
        self.players = [series for series in distinct(all_series) if not series.is_benchmark]
        self.benchmarks = [series for series in distinct(all_series) if series.is_benchmark]
        self.dispatcher = Dispatcher(clock)
        # One that joined by an amendment is asked from then on.
        joined = (each for each in version.present if "since" in each)
        self.since: dict[str, datetime] = {each["id"]: each["since"] for each in joined}
        self.memory = refresher.data.memory if isinstance(refresher.data, Feed) else None
        # No question that opens before this is in play.
        self.horizon = version.moment("first")
        self.is_finished = any(ledger.bodies("finish", version.seq))
        # The latest entry may correct an older outcome, which only makes this read a little more.
        for _, body in islice(ledger.entries("outcome", version.seq, newest_first=True), 1):
            self._advance(datetime.fromisoformat(body["resolved_at"]))
        after = self._start_of_play(version.seq)
        self.answers = AnswerStore(ledger, after, live=True)
        self.answers.resume(all_series)
        # The entries of this step, still to be written.
        self.drafts: list[Draft] = []
        self.outcomes = {body["question"]: body for _, body in ledger.entries("outcome", after)}
        # Each round on the schedule, and whether its entry has the view's hash, and so is final.
        self.listed: dict[RoundKey, tuple[Question, bool]] = {}
        for _, body in ledger.entries("question", after):
            question = stored_question(body)
            self.listed[key_of(question)] = question, bool(body["data"])
        self.flush()

    def is_sealed(self, question: Question) -> bool:
        return self.listed.get(key_of(question), (question, False))[1]

    def list_question(self, question: Question, digest: str | None) -> None:
        """Put a round on the schedule. An entry with a digest takes the place of one without."""
        if not self.is_sealed(question) and (digest or key_of(question) not in self.listed):
            data = self.refresher.data
            # A bank's words can be edited, and an id alone would not show what was asked.
            words = data.caption(question, {})[0] if digest and data.has_words else None
            self.drafts.append(question_entry(question, digest, words))
            self.listed[key_of(question)] = question, bool(digest)

    def add_outcome(self, question: Question, outcome: Outcome, void: Sequence[datetime]) -> bool:
        """Record an outcome or its correction, and say whether it was news."""
        draft = outcome_entry(question.id, *outcome, void)
        if self.outcomes.get(question.id) == (body := as_json(draft[1])):
            return False
        self.drafts.append(draft)
        self.outcomes[question.id] = body
        self._advance(outcome.resolved_at)
        return True

    @contextmanager
    def despite_faults(self, subject: str) -> Iterator[None]:
        """One bad row in the data of a user's kind must not stop the other rounds."""
        faults = self.refresher.faults
        try:
            yield
        except Exception as error:
            if self.refresher.data.is_built_in:
                raise
            cause = error if isinstance(error, InputError) else described(error)
            faults["data"] = f"{subject}: {cause}"
        else:
            if (faults.get("data") or "").startswith(f"{subject}: "):
                faults["data"] = None

    def flush(self) -> None:
        if self.drafts:
            self.ledger.append(self.drafts)
            self.drafts.clear()
            # A host may copy the file at any time, and a process may be killed at any time.
            self.ledger.connection.execute("PRAGMA wal_checkpoint")
        for key in [k for k, (question, _) in self.listed.items() if self.is_forgotten(question)]:
            del self.listed[key]
            self.answers.rounds.pop(key, None)
            self.outcomes.pop(key[0], None)

    def is_forgotten(self, question: Question) -> bool:
        return self.memory is not None and question.opens_at < self.horizon

    def _advance(self, resolved_at: datetime) -> None:
        if self.memory:
            self.horizon = max(self.horizon, resolved_at - self.memory)

    def _start_of_play(self, registered: int) -> int:
        """Return an entry that precedes all those of the rounds in play.

        A round is first listed in its turn, before its other entries and every later round's.
        """
        for seq, body in self.ledger.entries("question", registered, newest_first=True):
            opens_at = datetime.fromisoformat(body["opens_at"])
            if self.memory and body["data"] is None and opens_at < self.horizon:
                return seq
        return registered


class FrozenPacket(NamedTuple):
    """The whole of a language model's view. Members with one `mask` get the same."""

    content: Mapping[str, Any]
    can_search: bool = False

    def packet(self) -> Mapping[str, Any]:
        return self.content


class Round:
    """All that lasts is in the ledger, so a round goes on after a restart where it left off."""

    def __init__(self, question: Question, times: RoundTimes, state: LiveState) -> None:
        self.question = question
        self.times = times
        # By series id.
        self.answers = state.answers.rounds[key_of(question)]
        # Every forecaster has answered or run out of time.
        self.is_closed = False
        # The data no longer lists it, so nobody can be asked, but it may still be resolved.
        self.is_withdrawn = False
        # Its outcome was deleted. It is void for now, and the study waits for another.
        self.is_reopened = False
        # It was not over when this process came to it.
        self.was_played = False
        self._state = state
        self._packets: dict[bool | None, FrozenPacket] = {}
        self._checked: Kind[Any] | None = None

    @property
    def has_outcome(self) -> bool:
        return self.question.id in self._state.outcomes

    @property
    def players(self) -> list[Series]:
        return list(filter(self._includes, self._state.players))

    def play(self, now: datetime) -> datetime:
        """Do what is due, and return when there will be more."""
        times = self.times
        if now < times.members.ask_at:
            return times.members.ask_at
        self._state.list_question(self.question, None)
        if now < times.closes_at:
            refresher = self._state.refresher
            is_off = self.is_withdrawn or refresher.clock_fault
            with self._state.despite_faults(self.question.id):
                if not (is_off or refresher.data.resolution(self.question)):
                    self._ask(now)
            for council in (series for series in self.players if series.is_council):
                self._convene(council, now)
        is_sealed = self._state.is_sealed(self.question) or now >= times.built_in.due_at
        self.is_closed = is_sealed and all(self._is_done(s, now) for s in self.players)
        moments = (*times.members, *times.built_in, *times.own_code, times.last_call)
        return min((m for m in moments if m > now and not self.is_closed), default=NEVER)

    def resolve(self, now: datetime, askings: Sequence["Round"]) -> None:
        """Record the outcome or its correction, if there is one, for all of a question's rounds."""
        question, state, data = self.question, self._state, self._state.refresher.data
        if now < question.opens_at or data is self._checked:
            return
        outcome = None
        with state.despite_faults(question.id):
            outcome, self._checked = self._outcome(data), data
        if outcome is None:
            return
        counted = [each for each in askings if each.question.asked_at <= outcome.resolved_at]
        if data.asks_once and len(askings) > 1 and not self.is_withdrawn:
            # Of a moved question's rounds, the last that was really asked in time stands.
            in_time = (each for each in counted if each.question.asked_at <= question.opens_at)
            counted = [each for each in in_time if state.is_sealed(each.question)][-1:]
        void = [each.question.asked_at for each in askings if counted and each not in counted]
        outcome = outcome if counted else outcome._replace(value="void")
        if isinstance(data, Feed) and not state.is_sealed(question):
            # A missed round may have been listed before the data up to its seal had come.
            outcome = outcome._replace(fields={**question.fields, **outcome.fields})
        verb = "corrected" if self.has_outcome else "resolved"
        if state.add_outcome(question, outcome, void):
            log.info("%s %s: %s", question.id, verb, outcome.value)

    def _outcome(self, data: Kind[Any]) -> Outcome | None:
        """It is void where it does not fit the question as sealed, or has been taken back."""
        question, stored = self.question, self._state.outcomes.get(self.question.id)
        outcome, may_reopen = data.resolution(question), not isinstance(data, Feed)
        self.is_reopened = bool(stored and may_reopen and not (outcome or self.is_withdrawn))
        if outcome:
            labels = (question.type or data.target).labels
            is_amount = not (labels or isinstance(outcome.value, str))
            if is_amount or outcome.value in (*labels, "push", "void"):
                return outcome
            cause, at = f"{outcome.value!r} is none of its sealed options", outcome.resolved_at
        elif stored and self.is_reopened:
            cause, at = "its outcome is gone", datetime.fromisoformat(stored["resolved_at"])
        else:
            return None
        if not stored or stored["outcome"] != "void":
            log.warning("%s counts as void until that is corrected: %s.", question.id, cause)
        return Outcome("void", at)

    def measure(self, now: datetime) -> None:
        """A benchmark uses what was not known at the seal, so it is asked after the outcome."""
        state = self._state
        for series in filter(self._is_unasked, filter(self._includes, state.benchmarks)):
            if not series.is_council:
                with state.despite_faults(f"{self.question.id}, for {series.name}"):
                    state.dispatcher.put(*jobs_for(series, state.refresher.data, [self.question]))
            elif all(self._is_done(member, now) for member in series.members):
                self._average(series, computed_at=now)

    def _ask(self, now: datetime) -> None:
        state, data = self._state, self._state.refresher.data
        if not self._state.is_sealed(self.question) and self._is_open(self.times.built_in, now):
            state.list_question(self.question, data.view(self.question).digest)
        for series in filter(self._is_unasked, self.players):
            window = self.times.of(series)
            if not series.is_council and self._is_open(window, now):
                self.was_played = True
                with state.despite_faults(f"{self.question.id}, for {series.name}"):
                    view: Any = data.for_forecaster(series.spec).view(self.question)
                    if series.forecaster.prompted and not view.can_search:
                        view = self._frozen(series.spec.mask, view)
                    state.dispatcher.put(Job(series, self.question, view, window.due_at))

    def _is_open(self, window: AnswerWindow, now: datetime) -> bool:
        has_data = now >= window.ask_by or self._state.refresher.holds(window.ask_at)
        return window.ask_at <= now < window.due_at and has_data

    def _includes(self, series: Series) -> bool:
        return self._state.since.get(series.id, self.question.asked_at) <= self.question.asked_at

    def _is_unasked(self, series: Series) -> bool:
        return not (series.id in self.answers or self._state.dispatcher.has(series, self.question))

    def _is_done(self, series: Series, now: datetime) -> bool:
        is_overdue = now >= self.times.due_at(series) and not series.is_benchmark
        return series.id in self.answers or is_overdue

    def _frozen(self, mask: bool | None, view: View) -> FrozenPacket:
        """After a restart, the members who remain get the packet that the others had."""
        state, answers = self._state, self.answers
        if mask not in self._packets:
            members = (s for s in state.players if s.forecaster.prompted and s.spec.mask == mask)
            digest = next((answers[s.id].seen for s in members if s.id in answers), None)
            packet = state.answers.packet(digest) if digest else view.packet()
            self._packets[mask] = FrozenPacket(packet)
        return self._packets[mask]

    def _convene(self, council: Series, now: datetime) -> None:
        """Its answer is settled once each member has answered or is overdue, and is dated so."""
        members = council.members
        if council.id in self.answers or all(map(self._is_unasked, members)):
            return
        if all(self._is_done(member, now) for member in members):
            due_at = self.times.due_at(council)
            self._average(council, made_at=min(now, due_at), due_at=due_at, computed_at=now)

    def _average(self, council: Series, **times: datetime) -> None:
        state, answers = self._state, self._state.answers
        # A council that learns needs the rounds that are out of play too.
        if state.memory and council.spec.options.get("recalibrate"):
            answers = AnswerStore(state.ledger)
            answers.rounds[key_of(self.question)] = self.answers
        (job,) = answers.council_jobs(council, [self.question], state.refresher.data)
        self._state.drafts += self._state.answers.add(job, ask(job).forecast, times)
