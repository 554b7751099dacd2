"""Each forecaster's answer to the questions that are still open."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from foreseal.engine.amendments import enrolled
from foreseal.engine.answers import AnswerStore, answer_all
from foreseal.engine.registration import register
from foreseal.engine.series import Series, tuned_series
from foreseal.forecasters.interface import Forecast, Question
from foreseal.kinds.interface import Kind, load_kind
from foreseal.ledger.entries import versions
from foreseal.ledger.store import reading_if_any, writing
from foreseal.plurals import counted
from foreseal.study import MemoryLedger, Study
from foreseal.study.model import Period

log = logging.getLogger("foreseal")


class Prediction(NamedTuple):
    question: Question
    forecaster: str
    forecast: Forecast


def predictions(
    study: Study, max_calls: int | None, max_cost: float | None
) -> tuple[Kind[Any], list[Prediction]]:
    """Reuse what the ledger holds, and ask for the rest.

    A backtest's ledger keeps answers that may have been paid for. That of a live study, or of one
    that is registered and may yet go live, is only read: its answers must be sealed in its rounds.
    """
    with reading_if_any(study.ledger) as ledger:
        latest = next(reversed(versions(ledger)), None)
        after = latest.seq if latest and latest.mode == "live" else 0
        resolved = (
            {body["question"] for _, body in ledger.entries("outcome", after)} if after else ()
        )
        store = AnswerStore(ledger, after)
    data = load_kind(study, live=bool(after))
    all_series = tuned_series(data)
    if latest and after:
        all_series = enrolled(latest, all_series)
    questions = [q for q in _open_questions(data, store) if q.id not in resolved]
    sealed = {
        (p.question.id, p.forecaster): p for p in _stored(store, all_series, questions) if after
    }
    is_dear = any(s.runs_own_code or s.forecaster.prompted for s in all_series)
    keeps = bool(questions) and is_dear and (latest is None or latest.mode == "backtest")
    with writing(study.ledger if keeps else MemoryLedger()) as store.ledger:
        if keeps and latest is None:
            register(store.ledger, data, all_series, datetime.now(UTC), mode="backtest")
        # Between a live study's rounds, only the built-in models give a preview.
        asked = [s for s in all_series if not after or _is_free(s)]
        ready = [question for question in questions if data.is_ready(question)]
        unasked = answer_all(store, data, asked, ready, None, max_calls, max_cost)
    if unasked:
        log.warning("The budget ran out with %s to go. Run again.", counted(len(unasked), "answer"))
    stale = {(job.question.id, job.series.name) for job in unasked}
    found = {(p.question.id, p.forecaster): p for p in _stored(store, all_series, questions)}
    return data, [each for key, each in (found | sealed).items() if key not in stale]


def _open_questions(data: Kind[Any], store: AnswerStore) -> list[Question]:
    """Return the latest asking of each that is open in the period or, with none, after it."""
    plan = data.study.plan
    periods = [(plan.first, plan.stop)]
    # A grid of rounds has no end.
    periods += [] if data.interval else [(plan.stop, Period().stop)]
    for period in periods:
        listed = data.schedule(*period)
        asked = (q for q in listed if data.is_ready(q) or store.rounds.get((q.id, q.asked_at)))
        if found := [q for q in {q.id: q for q in asked}.values() if not data.resolution(q)]:
            return found
    return []


def _is_free(series: Series) -> bool:
    return not (series.runs_own_code or series.forecaster.prompted or series.members)


def _stored(
    store: AnswerStore, all_series: Sequence[Series], questions: Sequence[Question]
) -> Iterator[Prediction]:
    for question in questions:
        for series in all_series:
            if answer := store.latest(series, question):
                late = Forecast(None, problem="its answer came late")
                yield Prediction(question, series.name, late if answer.is_late else answer.forecast)
