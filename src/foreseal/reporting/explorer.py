"""The questions and forecasts that a page lets its reader look through, ready to be shown."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foreseal.core.groups import Groups
from foreseal.core.record import Record
from foreseal.core.scores import Floats, Indices, Mask
from foreseal.evaluation.findings import Findings
from foreseal.evaluation.scoring import ScoreSeries
from foreseal.plurals import counted
from foreseal.reporting import own_words, row_words, terms
from foreseal.reporting.figures import decimals_for

# So many of each forecaster's greatest wins and losses are listed.
_EXTREMES = 5
_LONGEST_TEXT, _LEAST_REASONING = 600, 300
_ROW_BYTES, _QUESTION_BYTES = 30, 30
# Machines agree on a score this far, so that `verify` draws the same page on each.
_ALIKE_DECIMALS = 12
_REMARKS = ("", "may be remembered", "late", "no answer")


def explored(findings: Findings, record: Record, names: Sequence[str], room: int) -> dict[str, Any]:
    """As many questions as fit in `room` bytes, each with all of its forecasts, as columns.

    A forecast's `who` is a place in `names`. `counted` and `lead` stand once for each forecaster
    and question that a verdict rests on: its mean score there, and the baseline's less that.
    """
    clean, everyone = _clean(findings), findings.table.everyone
    own, shared = everyone.by_question, everyone.shared()
    with np.errstate(invalid="ignore"):
        lead = _by_question(shared, shared.baseline.loss - shared.loss, clean)
    score = np.full(record.frame.height, np.nan)
    score[everyone["row"]] = everyone.loss
    figures = {"score": score, "counted": _by_question(own, own.loss, clean), "lead": lead}
    words = own_words.texts(record)
    rows = _rows_that_fit(findings, record, words, lead, room, names)
    held = replace(record, frame=record.frame[rows])
    words = {key: column[rows] for key, column in words.items()}
    is_money = not record.type.is_forecast
    scale = 100 if is_money else 1
    decimals = decimals_for((scale * score[rows[:1000]]).tolist()) - (not is_money)
    place = {name: at for at, name in enumerate(names)}
    places = pl.Series([place[name] for name in record.forecasters], dtype=pl.UInt32)
    remark = np.select(
        [held.frame["missing"].to_numpy(), held.frame["late"].to_numpy(), ~clean[rows]], [3, 2, 1]
    )
    return {
        "questions": _questions(held, words.get("text")),
        "who": places.gather(held.frame["forecaster"].to_physical()).to_list(),
        "said": _coded(row_words.forecasts(held)),
        "when": _when(held),
        "remark": {"words": _REMARKS, "codes": remark.tolist()},
        "reasoning": _reasoning(words.get("reasoning"), room // 3),
        **{key: _rounded(scale * each[rows], max(decimals, 0)) for key, each in figures.items()},
        "decimals": max(decimals, 0),
        "unit": "%" * is_money,
        "extremes": _EXTREMES,
        "holds": _holds(findings, held),
    }


def _clean(findings: Findings) -> Mask:
    """False for the scored rows that their forecaster may have remembered."""
    table, clean = findings.table, np.ones(findings.record.frame.height, np.bool_)
    for name, span in table.spans.items():
        remembered = slice(span.start, span.stop - findings.forecasters[name].clean.n)
        clean[table.everyone.columns["row"][remembered]] = False
    return clean


def _by_question(series: ScoreSeries, values: Floats, clean: Mask) -> Floats:
    """Each forecaster's mean on each question, in the last of its rows. Other rows are NaN."""
    found, is_clean = np.full(len(clean), np.nan), clean[series["row"]]
    schedule, rows, values = series.table.schedule, series["row"][is_clean], values[is_clean]
    if len(schedule) > series.table.panel.events:
        pair = series.who.astype(np.int64) * len(clean) + schedule.event[series.slot]
        _, last, group = np.unique(pair[is_clean][::-1], return_index=True, return_inverse=True)
        rows, values = rows[::-1][last], np.bincount(group, values[::-1]) / np.bincount(group)
    found[rows] = values
    return found


def _rows_that_fit(
    findings: Findings,
    record: Record,
    words: dict[str, pl.Series],
    lead: Floats,
    room: int,
    names: Sequence[str],
) -> Indices:
    """By question, the latest first. Those on which someone won or lost most are kept first."""
    frame = record.frame
    event, asked = frame["event"].to_numpy(), frame["asked_at"].to_physical().to_numpy()
    some_row = np.zeros(int(event.max()) + 1 if len(event) else 0, np.intp)
    some_row[event] = np.arange(len(event))
    size = np.bincount(event) * _ROW_BYTES + _QUESTION_BYTES + _sizes(frame["question"][some_row])
    if "text" in words:
        size += _sizes(words["text"][some_row].str.slice(0, _LONGEST_TEXT))
    if "reasoning" in words:
        size += np.bincount(event, _sizes(words["reasoning"]).clip(max=_LEAST_REASONING)).astype(
            int
        )
    # Forecasts of several numbers are spelled out, one by one.
    size += np.bincount(event) * (0 if record.type.columns == ["p"] else _ROW_BYTES)
    urgency = np.full(len(size), _EXTREMES)
    for name in names if size.sum() > room * 2 // 3 else ():
        own = findings.table.everyone.columns["row"][findings.table.spans.get(name, slice(0))]
        own = own[~np.isnan(lead[own])]
        own = event[own[np.argsort(lead[own].round(_ALIKE_DECIMALS), kind="stable")]]
        for ends in (own[:_EXTREMES], own[::-1][:_EXTREMES]):
            np.minimum.at(urgency, ends, np.arange(len(ends)))
    room = room * 2 // 3 if "reasoning" in words else room
    order = np.lexsort((-asked[some_row], urgency, size > room))
    is_kept = np.zeros(len(size), np.bool_)
    is_kept[order[size[order].cumsum() <= room]] = True
    rows = np.flatnonzero(is_kept[event])
    return rows[np.lexsort((asked[rows], event[rows], -asked[some_row][event[rows]]))]


def _sizes(text: pl.Series) -> Indices:
    return text.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)


def _questions(held: Record, text: pl.Series | None) -> dict[str, Any]:
    frame = held.frame.with_columns(row_words.outcomes(held).alias("outcome"))
    frame = frame.with_columns(question=row_words.titles(held))
    words = pl.lit(None, pl.String) if text is None else _cut(text, _LONGEST_TEXT)
    day = pl.col("asked_at").dt.date().cast(pl.String) if held.timed else pl.lit("")
    questions = (
        frame.select("event", "question", "outcome", text=words, day=day)
        .group_by("event", maintain_order=True)
        .agg(pl.first("question", "outcome", "day"), pl.col("text").drop_nulls().first(), pl.len())
    )
    return {
        "id": questions["question"].to_list(),
        "text": [] if text is None else questions["text"].to_list(),
        "day": _coded(questions["day"]),
        "outcome": _coded(questions["outcome"]),
        "size": questions["len"].to_list(),
    }


def _when(held: Record) -> dict[str, Any] | None:
    """None unless a question was forecast at several times."""
    when = held.frame.select("event", when=pl.coalesce("made_at", "asked_at"))
    if not held.timed or when.n_unique() == when["event"].n_unique():
        return None
    return _coded(when["when"].dt.strftime("%Y-%m-%d %H:%M").str.strip_suffix(" 00:00"))


def _reasoning(reasoning: pl.Series | None, room: int) -> list[str | None]:
    """The longest are cut, to the most that lets all of them fit."""
    if reasoning is None:
        return []
    longest = int(reasoning.str.len_chars().max() or 0)  # type: ignore[arg-type]
    while longest > _LEAST_REASONING and _sizes(reasoning.str.slice(0, longest)).sum() > room:
        longest = max(longest * 2 // 3, _LEAST_REASONING)
    return pl.select(_cut(reasoning, longest)).to_series().to_list()


def _cut(text: pl.Series, longest: int) -> pl.Expr:
    is_long = pl.lit(text.str.len_chars() > longest)
    return (
        pl.when(is_long).then(pl.lit(text.str.slice(0, longest)) + " […]").otherwise(pl.lit(text))
    )


def _coded(text: pl.Series) -> dict[str, Any]:
    groups = Groups.of(text)
    return {"words": groups.names.to_list(), "codes": groups.codes.tolist()}


def _rounded(values: Floats, decimals: int) -> list[Any]:
    """JSON has no infinity, so that is text which a script reads as a number."""
    rounded = (values.round(_ALIKE_DECIMALS).round(decimals) + 0.0).tolist()
    for place in np.flatnonzero(np.isinf(values)).tolist():
        rounded[place] = "Infinity" if values[place] > 0 else "-Infinity"
    return rounded  # type: ignore[no-any-return]


def _holds(findings: Findings, held: Record) -> str:
    count, total = held.frame["event"].n_unique(), findings.questions.total
    if count == total:
        return ""
    return (
        f"This page has room for {count:,} of the {counted(total, terms.unit_of(findings))}: those "
        "on which someone won or lost most, and the latest. The record has them all."
    )
