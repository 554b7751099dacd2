"""The backtest: every question of the test period, asked on its view as of the seal."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import chain, repeat
from typing import Any

from foreseal import __version__
from foreseal.core.protocol import Exhibit
from foreseal.engine.answers import AnswerStore, answer_all
from foreseal.engine.dispatch import Job, jobs_for
from foreseal.engine.registration import StoredData, register
from foreseal.engine.series import Series, distinct
from foreseal.errors import InputError
from foreseal.forecasters.interface import Question
from foreseal.hashing import to_json
from foreseal.kinds.interface import Kind
from foreseal.ledger.entries import outcome_entry, question_entry, versions
from foreseal.ledger.store import Draft, Ledger, encoded
from foreseal.plurals import counted
from foreseal.study.model import Period

log = logging.getLogger("foreseal")

_CHANGES_SHOWN = 10


def backtest(
    ledger: Ledger,
    data: Kind[Any],
    all_series: Sequence[Series],
    executor: Executor | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> None:
    """Add to the ledger whatever it lacks of this study's test period."""
    now = datetime.now(UTC)
    everything = data.schedule(data.study.plan.first, data.study.plan.stop)
    questions = _ready(data, everything, data.study.plan)
    digests = chain((data.view(question).digest for question in questions), repeat(None))
    schedule = list(map(encoded, map(question_entry, everything, digests)))
    # A mistake in the outcomes is found before any call is paid for.
    events = {question.id: question for question in everything}.values()
    outcomes = {
        q.id: encoded(outcome_entry(q.id, *end)) for q in events if (end := data.resolution(q))
    }
    for caution in data.cautions(questions):
        log.warning(caution)
    if len(outcomes) < len(events):
        log.info("Some questions are still open. `foreseal predict` shows their forecasts.")
    answers = AnswerStore(ledger)
    answers.holds_new = any(series.is_council for series in all_series)
    fingerprints, previous = data.fingerprints(), next(reversed(versions(ledger)), None)
    stored = StoredData.read(ledger, previous)
    changes = stored.changed_rows(fingerprints)
    version = register(ledger, data, all_series, now, mode="backtest", changes=changes)
    if previous and version.seq == previous.seq:
        outdated = _outdated(answers, data, all_series, questions)
        if changes := stored.changed_questions(schedule, outcomes, outdated):
            version = register(ledger, data, all_series, now, mode="backtest", changes=changes)
    if previous and version.seq != previous.seq:
        stored = StoredData.read(ledger, version)
        if previous.mode:
            _announce(version.number, changes, previous.body["foreseal"])
    was_finished = ledger.last("finish") > version.seq
    rows, audit = stored.new_rows(fingerprints), _unless_shown(ledger, data.audit())
    ledger.append_behind([*map(encoded, rows), *stored.unwritten(schedule), *map(encoded, audit)])
    del schedule, fingerprints
    unasked = answer_all(answers, data, all_series, questions, executor, max_calls, max_cost)
    # What the budget left unasked stays open, so that it is not scored as missing.
    waiting = {job.question.id for job in unasked}
    closing = stored.unwritten(entry for name, entry in outcomes.items() if name not in waiting)
    if unasked:
        log.warning(
            "The budget ran out with %s to go. Run again: until then, their questions "
            "count as open, and the study as short of its end.",
            counted(len(unasked), "answer"),
        )
    has_ended = data.study.plan.end is None or now >= data.study.plan.stop
    if has_ended and len(questions) == len(everything) and not (unasked or was_finished):
        closing.append(encoded(("finish", {"at": now})))
    ledger.append_behind(closing)


def pending_calls(answers: AnswerStore, data: Kind[Any], all_series: Sequence[Series]) -> list[Job]:
    """Return the calls to language models that a run would make."""
    questions = questions_of(data, data.study.plan)
    prompted = (series for series in distinct(all_series) if series.forecaster.prompted)
    jobs = (job for series in prompted for job in jobs_for(series, data, questions))
    return [job for job in jobs if not answers.matching(job)]


def questions_of(data: Kind[Any], period: Period) -> Sequence[Question]:
    """Return the period's questions that can be asked."""
    return _ready(data, data.schedule(period.first, period.stop), period)


def show(ledger: Ledger, exhibit: Exhibit) -> None:
    """Add an exhibit to the study's report, unless it stands there already."""
    ledger.append(_unless_shown(ledger, exhibit))


def _unless_shown(ledger: Ledger, exhibit: Exhibit) -> list[Draft]:
    """A later exhibit with the same title takes an earlier one's place in the report."""
    shown = (e.body for e in ledger.entries("exhibit", newest_first=True))
    latest = next((body for body in shown if body["title"] == exhibit.title), None)
    return [] if to_json(latest) == to_json(exhibit) else [("exhibit", asdict(exhibit))]


def _ready(data: Kind[Any], questions: Sequence[Question], period: Period) -> Sequence[Question]:
    """They are in order of seal, so those that the data does not reach come last."""
    if count := bisect_left(questions, True, key=lambda question: not data.is_ready(question)):
        return questions[:count]
    raise InputError(
        f"{data.study}: the data has no question {period}. "
        "Check `start`, `end` and `data`; `foreseal audit` shows what was read."
    )


def _outdated(
    answers: AnswerStore,
    data: Kind[Any],
    all_series: Sequence[Series],
    questions: Sequence[Question],
) -> set[str]:
    """Return the questions that were answered on other data than their schedule's hash covers."""
    own_views = (s for s in all_series if s.is_benchmark or not s.forecaster.profile.statistical)
    return {
        job.question.id
        for series in own_views
        if not series.is_council
        for job in jobs_for(series, data, questions)
        if (answer := answers.latest(series, job.question)) and answers.matching(job) is not answer
    }


def _announce(number: int, changes: Sequence[str], release: str) -> None:
    what = "The data" if release == __version__ else f"The data, or how it is read since {release},"
    cause = f"{what} changed" if changes else "The study was edited"
    lines = [f"{cause}, so this run is version {number}. Earlier versions stay in the ledger."]
    lines += [f"  {change}" for change in changes[:_CHANGES_SHOWN]]
    if len(changes) > _CHANGES_SHOWN:
        lines.append(f"  and {len(changes) - _CHANGES_SHOWN} more")
    log.warning("\n".join(lines))
