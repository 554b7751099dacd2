"""A live study's latest rounds, as its followers see them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from foreseal.core.protocol import Protocol
from foreseal.core.record import Record
from foreseal.core.scores import Score
from foreseal.core.types.base import ForecastType
from foreseal.evaluation.scoring import ScoreTable
from foreseal.forecasters.interface import Question
from foreseal.kinds.interface import Kind
from foreseal.ledger.entries import Version, stored_question
from foreseal.ledger.replay import VOID_SEALS
from foreseal.ledger.stamps import Stamps
from foreseal.ledger.store import Ledger
from foreseal.ledger.verify import Rounds
from foreseal.reporting.figures import written

# The ledger has the whole of a longer reply.
_MOST_LETTERS, _MOST_NUMBERS = 1500, 7


class ShownAnswer(NamedTuple):
    name: str
    said: str
    # The probability of the second of two outcomes, which is drawn as a bar.
    share: float | None
    # Why it does not count, or what else is odd about it.
    remark: str
    reasons: str
    counts: bool
    # Once it is scored: its score, and 1 where it called the outcome, or a share of that in a tie.
    loss: float | None
    hit: float | None


class ShownRound(NamedTuple):
    question: Question
    heading: str
    # Its first entry.
    entry: int
    # None while it is open.
    outcome: str | None
    facts: str
    is_scored: bool
    # It is void, though another round of its question counts.
    is_set_aside: bool
    is_missed: bool
    is_proven: bool
    stamped_at: datetime | None
    answers: list[ShownAnswer]


def shown_rounds(
    ledger: Ledger,
    recent: Version,
    record: Record,
    score: str | Score | None,
    stamps: Stamps,
    data: Kind[Any],
) -> list[ShownRound]:
    """Return the rounds of `record` in order of seal. They are listed after `recent.seq`."""
    outcomes = {body["question"]: body for _, body in ledger.entries("outcome", recent.seq)}
    forecasts = dict(ledger.entries("forecast", recent.seq))
    listed: dict[tuple[str, datetime], tuple[int, Question]] = {}
    sealed_words = {}
    for seq, body in ledger.entries("question", recent.seq):
        key = (question := stored_question(body)).id, question.asked_at
        listed[key] = listed.get(key, (seq,))[0], question
        sealed_words[key] = body.get("text")
    rows = defaultdict(list)
    for row in _scored_rows(record, score).iter_rows(named=True):
        rows[row["question"], row["asked_at"]].append(row)
    benchmarks = {each["name"] for each in recent.series if each["profile"]["benchmark"]}
    timing, shown = Rounds(ledger, recent, stamps), []
    keys, stamped = timing.askings(slice(None)), stamps.first_covering(timing.sealed_by)
    for key, is_proven, stamped_at in zip(keys, timing.proven.tolist(), stamped, strict=True):
        (entry, question), resolved = listed[key], outcomes.get(key[0], {})
        heading, facts = data.caption(question, resolved.get("fields", {}))
        own, target = rows[key], question.type or recent.target
        if (words := sealed_words[key]) not in (None, heading):
            heading, facts = words, facts if heading == question.id else f"Now worded: {heading}"
        # A benchmark is asked only after the outcome.
        due = (row for row in own if resolved or row["forecaster"] not in benchmarks)
        answers = [_answer(row, forecasts.get(row["entry"]), target) for row in due]
        outcome = _value(resolved["outcome"]) if resolved else None
        if is_set_aside := key[1] in map(datetime.fromisoformat, resolved.get(VOID_SEALS, ())):
            outcome = "void"
        is_scored = any(row["status"] == "scored" for row in own)
        is_missed = not (is_set_aside or any(row["made_at"] for row in own))
        state = is_scored, is_set_aside, is_missed, is_proven, stamped_at
        shown.append(ShownRound(question, heading, entry, outcome, facts, *state, answers))
    return sorted(shown, key=lambda each: (each.question.asked_at, each.entry))


def tallied(rounds: Iterable[ShownRound]) -> dict[str, Counter[str]]:
    """Sums that can be added up over any rounds: each forecaster's, and under "" the contest's."""
    sums: dict[str, Any] = defaultdict(Counter)
    for each in rounds:
        is_proven = each.is_scored and each.is_proven
        sums[""].update(rounds=1, scored=int(each.is_scored), proven=int(is_proven))
        for answer in (answer for answer in each.answers if answer.loss is not None):
            sums[answer.name].update(scored=1, loss=answer.loss, missed=int(not answer.counts))
            if answer.counts and answer.hit is not None:
                sums[answer.name].update(called=1, right=answer.hit)
    return dict(sums)


def _scored_rows(record: Record, score: str | Score | None) -> pl.DataFrame:
    table = ScoreTable(record, Protocol(score=score))
    measures = {name: [None] * record.frame.height for name in ("loss", "accuracy")}
    for series in map(table.series, record.forecasters):
        for name in measures.keys() & series.columns.keys():
            for row, value in zip(series["row"].tolist(), series[name].tolist(), strict=True):
                measures[name][row] = value
    columns = "question", "asked_at", "forecaster", "entry", "status", "late", "missing"
    own = record.frame.select(*columns, "made_at", "due_at")
    return own.hstack(pl.DataFrame(measures, dict.fromkeys(measures, pl.Float64)))


def _answer(
    row: Mapping[str, Any], body: Mapping[str, Any] | None, target: ForecastType
) -> ShownAnswer:
    body = body or {"values": None, "problem": None, "detail": None}
    values, detail = None if row["missing"] else body["values"], body["detail"] or {}
    # Why a server gave no reply is the host's business, so it takes a click to see.
    remark, reasons = (body["problem"], _reasons(detail)) if detail else ("", body["problem"])
    if row["late"] and row["due_at"]:
        late_by = (row["made_at"] - row["due_at"]).total_seconds()
        remark = f"{late_by:,.1f} s late, so it does not count"
    elif values and "members" in detail:
        remark = f"the mean of {written(detail['members']) or 'nobody'}"
    elif values and "@" in row["forecaster"] and body.get("served"):
        remark = f"answered by {body['served']}"
    share = values[0] if values and len(target.labels) == 2 else None
    said = _said(values, target) if values else "no answer"
    counts = not (row["late"] or row["missing"])
    scores = row["loss"], row["accuracy"]
    return ShownAnswer(row["forecaster"], said, share, remark or "", reasons or "", counts, *scores)


def _said(values: list[float], target: ForecastType) -> str:
    """
    >>> from foreseal.core.types.probability import of_labels
    >>> _said([0.004], of_labels(("down", "up"))), _said([0.5, 0.2, 0.3], of_labels(tuple("HDA")))
    ('0.4% up', '50% H, 20% D, 30% A')
    >>> from foreseal.core.types.numeric import Quantiles
    >>> _said([990, 1000.25, 1020], Quantiles((0.05, 0.5, 0.95)))
    '1,000.25, and 90% sure of 990 to 1,020'
    """
    if target.labels:
        pairs = zip(values, target.labels[-len(values) :], strict=True)
        return ", ".join(f"{100 * value:.3g}% {label}" for value, label in pairs)
    if len(values) == 1:
        return _value(values[0])
    if levels := target.levels:
        middle = f"{_value(values[levels.index(0.5)])}, and " if 0.5 in levels else ""
        span = f"{_value(values[0])} to {_value(values[-1])}"
        return f"{middle}{levels[-1] - levels[0]:.0%} sure of {span}"
    pairs = zip(values, target.columns, strict=True)
    some = islice(pairs, 0, None, -(-len(values) // _MOST_NUMBERS))
    return ", ".join(f"{column}: {_value(value)}" for value, column in some)


def _value(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:,.7g}"


def _reasons(detail: Mapping[str, Any]) -> str:
    """A model's own words, or else what a forecaster noted beside its answer."""
    if "prompt" in detail:
        texts = (detail.get(key) for key in ("reasoning", "reply", "refusal"))
    else:
        texts = (f"{key}: {written(v)}" for key, v in detail.items() if key != "members")
    text = "\n".join(each.strip() for each in texts if isinstance(each, str))
    return text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS]}…"
