"""A study's dated context, of which each question may see only what came before its seal."""

import logging
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foreseal.core.times import known_by
from foreseal.kinds.questions.bank import BankRow
from foreseal.plurals import counted
from foreseal.read.headers import loose
from foreseal.read.table import Table
from foreseal.read.times import Order
from foreseal.study import Study
from foreseal.text.entities import TICKER, Entities, ticker_key
from foreseal.text.masking import Masker
from foreseal.text.search import Index, terms

# A table of figures may have the date that they are for, too. The time of release comes first.
_AVAILABLE = ("available_at", "known_at")
_RELEASED = (*_AVAILABLE, "published_at", "published", "released_at", "reported_at")
_WHEN = ("release date", "report date", "timestamp", "datetime", "date", "time")
_WORDS = ("text", "headline", "headlines", "title", "description", "summary", "body")
_PUBLISHED, _UPDATED = (
    re.compile(f"(?:first|last|date|time)*(?:{verbs})(?:at|on|date|time|timestamp)?(?:utc)?")
    for verbs in (
        "pub|publish(?:ed)?|publication|released?|posted",
        "updated?|modified|modification|mod|edit(?:ed)?|revised|revision",
    )
)
_SURELY_TIMES = re.compile("updated|modified|(?<!up)date|time|at$|edon$")
_DATE = r"\d[-/.]\w+[-/.]\d|^\d{4}\W?[-/QqWw]\d|\pL{3}\W+(?:\d+\W+)?\d{4}|^\d{8,}$"
_TIMED, _LONGEST_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:", 64
# The words of a header, which may be in camel case.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_EDIT = re.compile(
    r"\b(?:last ?)?(?:upd|modif|mod\b|edit(?!or|ion)|revis|amend|correct)|\blast ?pub"
)
_OF_TIME = re.compile(r"date|time|\b(?:ts|dt|at|on|utc|gmt|epoch|pub\w*|created|posted|filed)\b")
_OF_PLAN = re.compile(r"\b(?:next|sched|expect|planned|due\b|upcoming)")
# When something is to happen or lapse, or when the row was copied, says nothing of its words.
_OF_OTHERS = re.compile(
    r"\b(?:event|meeting|election|game|match|kick|deadline|expir|matur|effective|target|ex\b|pay"
    r"|until|valid to|realtime end|scrap|crawl|retriev|fetch|download|ingest)|(?<!realtime )\bstart"
)
_OF_RELEASE = re.compile(r"\b(?:pub|releas|report|announc|post|fil(?:ed|ing))")

# What a document is about: ("question", id), ("entity", id), or () for every question.
Subject = tuple[str, ...]


class Document(NamedTuple):
    # The latest time at which it may have been published or edited.
    available_at: datetime
    subject: Subject
    text: str


class Documents:
    """In order of time, so that what any seal allows is a first part of them."""

    def __init__(self, documents: Iterable[Document], masker: Masker) -> None:
        self.all, self.masker = sorted(documents), masker
        self._times = [document.available_at for document in self.all]
        self._by_subject: dict[Subject, list[int]] = defaultdict(list)
        for place, document in enumerate(self.all):
            self._by_subject[document.subject].append(place)

    def __reduce__(self) -> tuple[Any, ...]:
        return Documents, (self.all, self.masker)

    def until(self, seal: datetime) -> "Archive":
        return Archive(self, bisect_right(self._times, seal))

    def chosen(self, item: BankRow, limit: int) -> list[Document]:
        """Return the most relevant at an item's seal, oldest first.

        Its own come first, then its company's. Of the general ones, those that name its company
        come before those that share its words, and the latest fill any room that is left.
        """
        first, companies = bisect_right(self._times, item.asked_at), self._companies(item)
        places: list[int] = []
        for subject in dict.fromkeys([("question", item.id), *(("entity", e) for e in companies)]):
            places += _latest(self._by_subject.get(subject, []), first, limit - len(places))
        room = limit - len(places)
        general = _latest(self._by_subject.get((), []), first, room + 1)
        if len(general) > room > 0:
            naming = (p for e in companies for p in _latest(self._naming.get(e, []), first, room))
            relevant = sorted(set(naming), reverse=True)
            if len(relevant) < room:
                relevant += self.index.best(terms(item.text), first, room, self._is_general)
            general = list(dict.fromkeys([*relevant, *general]))
        return [self.all[place] for place in sorted([*places, *general[:room]])]

    @cached_property
    def index(self) -> Index:
        """A company is a term too, so that it is found under any of its names and tickers."""
        pairs = zip(self.all, self._named, strict=True)
        return Index([[*terms(each.text), *map(_term, named)] for each, named in pairs])

    @cached_property
    def _named(self) -> list[list[str]]:
        return [
            [*subject[1:] * (subject[:1] == ("entity",)), *self.masker.named(text, moment.date())]
            for moment, subject, text in self.all
        ]

    @cached_property
    def _naming(self) -> dict[str, list[int]]:
        """The general documents that name each company."""
        naming = defaultdict(list)
        for place in self._by_subject[()]:
            for entity in self._named[place]:
                naming[entity].append(place)
        return naming

    @cached_property
    def _is_general(self) -> Any:
        return np.array([not document.subject for document in self.all])

    def _companies(self, item: BankRow) -> list[str]:
        """With no company in the bank's columns, a question is about those that its text names."""
        holder = item.ticker and _holder(self.masker.entities, item.ticker, item.asked_at)
        stated = [entity for entity in (item.entity, holder) if entity]
        return stated or self.masker.named(item.text, item.asked_at.date())


class Archive:
    """The documents of one seal. A copy of it holds no other."""

    def __init__(self, documents: Documents, first: int) -> None:
        self._documents, self._first = documents, first

    def __reduce__(self) -> tuple[Any, ...]:
        past = Documents(self._documents.all[: self._first], self._documents.masker)
        return Archive, (past, self._first)

    def search(self, words: str, entities: Iterable[str], limit: int) -> list[Document]:
        query = [*terms(words), *map(_term, entities)]
        places = self._documents.index.best(query, self._first, limit)
        return [self._documents.all[place] for place in places]


def _latest(places: list[int], first: int, limit: int) -> list[int]:
    """The latest of some documents that are among the `first`, newest first."""
    end = bisect_right(places, first - 1)
    return places[max(end - limit, 0) : end][::-1]


def _term(entity: str) -> str:
    return f"[{entity}]"


def read_documents(
    study: Study, names: Sequence[str], entities: Entities, order: Order | None
) -> tuple[set[Document], Counter[str]]:
    """Return the documents, and the rows that were left out, by reason."""
    tables = study.tables(names, (*_RELEASED, *_WHEN, *_WORDS, *TICKER))
    dated = [document for table in tables for document in _documents(table, entities, order)]
    distinct = set(dated)
    undated = sum(map(len, tables)) - len(dated)
    left_out = {"context with no date": undated, "context twice": len(dated) - len(distinct)}
    return distinct, +Counter(left_out)


def _documents(table: Table, entities: Entities, order: Order | None) -> Iterator[Document]:
    edits = _times_named(table, _UPDATED)
    fix = "Context needs the time at which each row became available."
    names = *table.zoned(*_RELEASED), *_times_named(table, _PUBLISHED), *table.zoned(*_WHEN)
    when = table.need(*names, *edits, fix=fix)
    subjects = table.find("question"), table.find("entity"), table.find(*TICKER)
    words = {table.find(name) for name in _WORDS}
    shown = [header for header in table.headers if header not in (when, *edits, *subjects)]
    labels = ["" if header in words else f"{header}: " for header in shown]
    columns = [table.text(h).to_list() if h else [None] * len(table) for h in (*subjects, *shown)]
    read = partial(table.times, order=order, option="`date_order`")
    first = read(when, ends=True)
    others = [header for header in shown if header not in words]
    later = [read(header, ends=True) for header in edits]
    later += later_times(table, others, first, read)
    times = (each.to_list() for each in (first, *later))
    rows = zip(zip(*times, strict=True), *columns, strict=True)
    for moments, question, entity, ticker, *cells in rows:
        if moments[0]:
            entity = entity or (ticker and _holder(entities, ticker, moments[0]))
            subject = ("question", question) if question else ("entity", entity) if entity else ()
            filled = (label + cell for label, cell in zip(labels, cells, strict=True) if cell)
            yield Document(max(map(known_by, filter(None, moments))), subject, "; ".join(filled))


def later_times(
    table: Table, headers: Sequence[str], first: pl.Series, read: Any
) -> Iterator[pl.Series]:
    """Any other time in a row may be when it was really written, unless its header says otherwise.

    Once `available_at` is stated, only an edit can come after it.
    """
    is_stated = table.find(*table.zoned(*_AVAILABLE)) not in (None, *headers)
    for header in headers:
        name = " ".join(_WORD.findall(header)).lower()
        is_edit = bool(_OF_EDIT.search(name))
        is_other = is_stated or (_OF_OTHERS.search(name) and not _OF_RELEASE.search(name))
        if _OF_PLAN.search(name) or (is_other and not is_edit):
            continue
        text = table.text(header).drop_nulls()
        cells = text.filter(text.str.len_bytes() <= _LONGEST_TIME)
        is_written = cells.str.contains(_DATE) & cells.str.contains(r"\D")
        # Digits alone are figures, and a sentence is news, unless the header names a time.
        is_named = is_edit or _OF_TIME.search(name)
        if is_named:
            is_time = is_written | cells.str.contains(r"^\d{8,}(?:\.\d+)?$")
        else:
            is_time = is_written & cells.str.contains(r"^(?:\pL+\W+){0,2}Q?\d")
        if not is_time.any() or not (is_named or 2 * is_time.sum() > len(text)):
            continue
        # A time in an unclear zone is refused, since it would otherwise hold nothing back.
        strict = bool(is_named) and text.str.contains(_TIMED).all()
        times = read(header, ends=True, strict=strict)
        if not is_edit:
            # The day or the quarter in which a row came out is no later than the row.
            times = pl.select(pl.when(read(header, strict=False) > first).then(times)).to_series()
        if count := (times > first).sum():
            fix = "" if is_edit else " If that is a plan, call the time of release `available_at`."
            logging.getLogger("foreseal").warning(
                f"{table.name}: {header!r} is the later time in {counted(int(count), 'row')}, "
                f"and no question sees such a row before then.{fix}"
            )
        yield times


def _times_named(table: Table, pattern: re.Pattern[str]) -> list[str]:
    """A header such as `revised` may stand over figures, and `revised_on` may not."""
    return [
        header
        for header in table.headers
        if pattern.fullmatch(name := loose(header.rpartition(".")[2]))
        if _SURELY_TIMES.search(name) or table.text(header).str.contains(_DATE).any()
    ]


def _holder(entities: Entities, ticker: str, moment: datetime) -> str:
    listing = entities.holder(ticker, moment.date())
    return listing.entity if listing else ticker_key(ticker)
