"""Marks what a model says it remembers against what it could have said with no memory."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np

from foreseal.core.scores import Floats, Indices
from foreseal.kinds.questions.bank import BankRow
from foreseal.stats.method import METHOD
from foreseal.stats.recall import unexpected
from foreseal.text.masking import Disguise, Masker

# The outcome that a model gives, if any, and how sure it is: from 0 at even odds to 1.
Recollection = tuple[str | None, float]

_DISTANCE = re.compile(r"(?:(?<=\[)|(?<=\[in ))\d{1,9}")
_SPAN = re.compile(r"\b(\d{1,9}|this|the|next) (day|month|quarter|year)s?\b( ago)?")
_DAYS_IN = {"day": 1, "month": 30, "quarter": 90, "year": 360}
# Weekends and holidays stretch one horizon by less than this.
_ONE_HORIZON = np.log(1.25)
# A level that the market set says nothing of the outcome. Any other may.
_FAIR_LEVEL = re.compile(
    r"((?:last|previous|prior|current) (?:close|price)|consensus)[a-z ,:(]{0,15}\S?-?\d[\d.,]*",
    re.I,
)
# The share of questions that must have others like them, for a bank to go by name and date.
_MOSTLY = 0.9


def marked(
    items: Sequence[BankRow], answers: Sequence[Recollection], masker: Masker
) -> dict[str, Any]:
    """Return each question's propensity and gain on chance, and whether the bank goes `by_name`.

    Chance is how often the answer came true among the questions that differ from this one only in
    their dates, so that knowing a habit, a trend, a season or what a later deadline is worth earns
    nothing.
    """
    if not items:
        return {"recalled": {}, "by_name": False}
    pairs = sorted(zip(items, answers, strict=True), key=lambda pair: pair[0].asked_at)
    items = [item for item, _ in pairs]
    subjects, horizons = zip(*(_subject(item, masker) for item in items), strict=True)
    sizes = Counter(subjects)
    has_likes = [sizes[subject] >= METHOD.fewest_alike for subject in subjects]
    groups = [own if alike else own[:1] for own, alike in zip(subjects, has_likes, strict=True)]
    happened = np.zeros((len(items), max(len(item.labels) for item in items)))
    for row, item in zip(happened, items, strict=True):
        row[: len(item.labels)] = [(x == item.outcome) - 1 / len(item.labels) for x in item.labels]
    subject, wording = _codes(groups), _codes(group[:2] for group in groups)
    days = np.array([item.asked_at.date() for item in items], "M8[D]").astype(np.intp)
    left = _unexpected(happened, np.array(horizons), days, wording, subject).round(6).tolist()
    recalled = {
        item.id: (round(sureness, 6), row[item.labels.index(answer)] if answer else 0.0)
        for (item, (answer, sureness)), row in zip(pairs, left, strict=True)
    }
    return {"recalled": recalled, "by_name": sum(has_likes) >= _MOSTLY * len(items)}


def _subject(item: BankRow, masker: Masker) -> tuple[tuple[Hashable, ...], tuple[float, float]]:
    """Its outcomes, wording and companies, and its horizon. Deadlines of one order count as one."""
    day = item.asked_at.date()
    disguise = Disguise(masker, day, rescale=False)
    dated = disguise.hide(_FAIR_LEVEL.sub(r"\1", item.text), day, ahead=True)
    wording = _DISTANCE.sub(lambda count: str(int(count[0]).bit_length() // 3), dated)
    company = item.entity or item.ticker or item.company
    return (item.labels, wording, company, *disguise.placeholders), _horizon(dated, day)


def _horizon(wording: str, day: date) -> tuple[float, float]:
    """The days to the last date that it names, and between its first and last.

    `resolved_at` will not do: a yes often resolves early, and that would explain memory away.
    """
    ends = []
    for count, unit, is_past in _SPAN.findall(wording):
        steps, size = int(count) if count.isdigit() else int(count == "next"), _DAYS_IN[unit]
        gone = ((day.month - 1) * 30 + min(day.day, 30) - 1) % size + 1
        ends.append((-steps if is_past else steps) * size + size - gone)
    return max([0, *ends]), max(ends, default=0) - min(ends, default=0)


def _unexpected(happened: Floats, horizons: Floats, days: Indices, *codes: Indices) -> Floats:
    """Take a curve in the horizon out of each wording and subject too, as far as rows allow."""
    logs, width = np.log1p(horizons), happened.shape[1]
    terms = np.column_stack([logs, logs[:, 0] ** 2, logs[:, 0] ** 3])
    # By Frisch and Waugh, what is left of the outcomes is regressed on what is left of the terms.
    left = unexpected(np.hstack([happened, terms]) if logs.any() else happened, days, *codes)
    for code in codes if logs.any() else ():
        for rows in np.split(np.argsort(code, kind="stable"), np.bincount(code).cumsum()[:-1]):
            varies = np.flatnonzero((np.ptp(logs[rows], axis=0) > _ONE_HORIZON)[[0, 1, 0, 0]])
            if len(rows) >= METHOD.fewest_alike and len(varies):
                used = width + varies[: max(len(rows) // METHOD.fewest_units, 1)]
                basis, sizes, _ = np.linalg.svd(left[np.ix_(rows, used)], full_matrices=False)
                basis = basis[:, sizes > 1e-6]
                left[rows] -= basis @ (basis.T @ left[rows])
    return left[:, :width]


def _codes(keys: Iterable[Hashable]) -> Indices:
    known: dict[Hashable, int] = {}
    return np.array([known.setdefault(key, len(known)) for key in keys])
