"""The `questions` kind: a bank, its dated context and its masking."""

import logging
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from datetime import datetime
from functools import cache
from hashlib import sha256
from typing import Any, ClassVar, Self

import numpy as np

from foreseal.core.protocol import Exhibit, Profile
from foreseal.core.times import known_by
from foreseal.core.types.numeric import LAST_PRICE
from foreseal.core.types.probability import Binary
from foreseal.errors import InputError
from foreseal.forecasters.interface import Forecast, Forecaster, Question, View
from foreseal.hashing import content_hash, to_json
from foreseal.kinds.interface import Kind, Outcome
from foreseal.kinds.questions.bank import ODDS, BankRow, QuestionSettings, read_bank
from foreseal.kinds.questions.documents import Document, Documents, read_documents
from foreseal.kinds.questions.view import QuestionView
from foreseal.plurals import counted
from foreseal.read.headers import loose
from foreseal.read.table import Source
from foreseal.study import Study
from foreseal.study.model import ForecasterSpec
from foreseal.study.settings import Settings
from foreseal.text.entities import Entities, Listing, read_entities
from foreseal.text.masking import Masker, clues

# The audit lists what masking leaves in a sample of this many questions.
_SAMPLED = 200
_CLUES_SHOWN = 20
_UNSCORED = (None, "push", "void")


class ColumnSettings(Settings):
    column: str


class BankColumn(Forecaster[ColumnSettings]):
    """A column of the bank. Nothing shows when it was filled in, so it is audited for memory."""

    settings_type = ColumnSettings
    profile = Profile()

    def forecast(self, question: Question, view: Any) -> Forecast:
        if view.quote is None:
            return Forecast(None, problem="the column is empty", absent=True)
        return Forecast(view.quote)


class _PastCounts(dict[tuple[tuple[str, ...], datetime], tuple[int, ...]]):
    """How often each of a set of labels was known to have happened before a seal."""

    def __init__(self, resolved: Iterable[BankRow]) -> None:
        times = defaultdict(list)
        for item in resolved:
            if item.resolved_at:
                times[item.labels, item.outcome].append(known_by(item.resolved_at))
        self._times = {key: sorted(each) for key, each in times.items()}

    def __missing__(self, key: tuple[tuple[str, ...], datetime]) -> tuple[int, ...]:
        labels, seal = key
        counts = tuple([bisect_left(self._times.get((labels, each), ()), seal) for each in labels])
        self[key] = counts
        return counts


class QuestionsKind(Kind[QuestionSettings]):
    settings_type = QuestionSettings
    models: ClassVar[Mapping[str, Any]] = {"column": BankColumn}
    target = Binary()
    has_words = True
    # The column whose cells are the views, for a forecaster that is one.
    _column: str | None = None

    def __init__(self, study: Study, settings: QuestionSettings, *, live: bool = False) -> None:
        super().__init__(study, settings, live=live)
        plan = study.plan
        if not plan.data:
            raise InputError(f"{study}: `data` is missing. Name the file of questions.")
        columns = {c for spec in plan.forecasters.values() for c in _columns_of(spec)}
        built_in = (None, *plan.forecasters, *self.target.baselines, LAST_PRICE)
        baseline = set() if plan.baseline in built_in else {str(plan.baseline)}
        items, self.left_out, quoted, self._overtaken = read_bank(
            study, settings, columns | baseline
        )
        for absent in sorted(columns - quoted):
            raise InputError(f"{study}: the bank has no column `{absent}`. Correct `column`.")
        self.implied = {n: ForecasterSpec.model_validate({"column": n}) for n in baseline & quoted}
        listed = read_entities([*study.sources(settings.entities).values()])
        documents, unread = read_documents(study, settings.context, listed, settings.date_order)
        self.left_out += unread
        if training := plan.training:
            kept = [item for item in items if item.asked_at >= training.first]
            self.left_out += Counter({"before the training period": len(items) - len(kept)})
            items = kept
        self.masked = not live if settings.mask is None else settings.mask
        entities = Entities([*listed.listings, *_own_listings(items, listed)])
        day_first = settings.date_order == "dmy" if settings.date_order else None
        self.masker = Masker(entities, _short_hash([*map(tuple, listed.listings)]), day_first)
        # Odds are the crowd's forecast. The record needs them, and a model must not copy them.
        self._unshown = {n for n in ODDS if loose(n) not in map(loose, settings.known)}
        self._hold(items, documents)

    def questions(self, first: datetime, stop: datetime) -> Sequence[Question]:
        return [
            Question(item.id, item.asked_at, item.asked_at, item.known, item.type)
            for item in self.items.values()
            if first <= item.asked_at < stop
        ]

    def view(self, question: Question) -> Any:
        """It is kept, so that it is masked and hashed once for all forecasters."""
        key, views = (question.id, question.asked_at), self._views[self.masked]
        if self._column:
            view = View(quote=self.items[key].retyped(question.type).quotes.get(self._column))
            view.digest = content_hash(vars(view)["quote"])
            return view
        if (kept := views.get(key)) is None:
            item = self.items[key].retyped(question.type)
            kept = views[key] = self.worded(item, masked=self.masked)
        return kept

    def worded(self, item: BankRow, *, masked: bool, masker: Masker | None = None) -> QuestionView:
        """Return an item's view under any masking."""
        documents = self.documents
        return QuestionView(
            item,
            documents.chosen(item, self.settings.context_items) if documents.all else (),
            self._counts[item.labels, item.asked_at],
            masker or self.masker,
            masked=masked,
            archive=documents.until(item.asked_at) if self.settings.context else None,
            unshown=self._unshown,
        )

    def for_forecaster(self, spec: ForecasterSpec) -> Self:
        own = copy(self)
        own.masked = self.masked if spec.mask is None else spec.mask
        own._column = spec.options.get("column") if spec.model == "column" else None
        own._views = self._views
        return own

    def texts(self) -> Mapping[str, str]:
        return {item.id: item.text for item in self.items.values()}

    def caption(self, question: Question, fields: Mapping[str, Any]) -> tuple[str, str]:
        item = self.items.get((question.id, question.asked_at))
        return item.text if item else question.id, ""

    def outcome(self, question: Question) -> Outcome | None:
        own = self.items.get((question.id, question.asked_at))
        item = own if own and own.outcome else self.resolved.get(question.id)
        # A live study may have asked it again before that came to light.
        item = self._overtaken.get(question.id, item) if self.live else item
        if not (item and item.outcome and item.resolved_at):
            return None
        is_number = item.type and not item.type.labels and item.outcome not in _UNSCORED
        value = float(item.outcome) if is_number else item.outcome
        return Outcome(value, item.resolved_at, item.later)

    def sources(self) -> Mapping[str, Source]:
        return self.study.sources() | self.study.sources(self.settings.context)

    def fingerprints(self) -> Mapping[str, str]:
        """A question's own entry holds its type, and its `later` columns any quotes."""
        width, written = BankRow._fields.index("type"), cache(lambda at: at.isoformat(" ")[:19])
        return {
            f"{item.id} at {written(item.asked_at)}": _short_hash([item[:width]])
            for item in self.items.values()
            if item.outcome
        }

    def audit(self) -> Exhibit:
        events = dict.fromkeys((item.id for item in self.items.values()), "open")
        events |= {name: _outcome_class(item) for name, item in self.resolved.items()}
        lines = [
            f"{counted(len(events), 'question')}, asked {counted(len(self.items), 'time')}, with "
            f"{counted(len(self.documents.all), 'row')} of dated context.",
            self._masking_line(),
        ]
        tables = {
            "Outcomes": _counted("outcome", "questions", Counter(events.values())),
            "Rows left out": _counted("reason", "rows", self.left_out),
            "Left after masking": _counted("clue", "questions", self._clues())[:_CLUES_SHOWN],
        }
        if self.left_out:
            reasons = ", ".join(f"{count:,} {why}" for why, count in self.left_out.items())
            logging.getLogger("foreseal").warning(f"Rows left out of the data: {reasons}.")
        return Exhibit("Question bank", lines, {k: rows for k, rows in tables.items() if rows})

    def known_at(self, moment: datetime) -> Self:
        unknown: dict[str, Any] = {"outcome": None, "resolved_at": None, "later": {}}
        items = [
            item._replace(**unknown) if _is_unknown(item, moment) else item
            for item in self.items.values()
        ]
        return self._holding(items, (d for d in self.documents.all if d.available_at <= moment))

    def scrambled(self, moment: datetime, rng: np.random.Generator) -> Self:
        drawn = {name: _drawn(item, rng) for name, item in self.resolved.items()}
        items = [
            item._replace(outcome=drawn[item.id], later={})
            if item.outcome and _is_unknown(item, moment)
            else item
            for item in self.items.values()
        ]
        other = rng.bytes(8).hex()
        documents = (
            Document(*each[:2], other) if each.available_at > moment else each
            for each in self.documents.all
        )
        return self._holding(items, documents)

    def shaping(self) -> Mapping[str, Any]:
        """A change in masking shows in the prompts that it touches, so its number stays."""
        told = self.settings.model_dump(mode="json", include={"context", "context_items", "known"})
        return {"mask": self.masked, **({"masking": 1} if self.masked else {}), **told}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_views": ({}, {})}

    def _hold(self, items: Sequence[BankRow], documents: Iterable[Document]) -> None:
        self.items = {(item.id, item.asked_at): item for item in items}
        self.documents = Documents(documents, self.masker)
        # The named ones, and the masked.
        self._views: tuple[dict[tuple[str, datetime], QuestionView], ...] = {}, {}
        self.resolved = {item.id: item for item in items if item.outcome}
        self._counts = _PastCounts(self.resolved.values())

    def _holding(self, items: Sequence[BankRow], documents: Iterable[Document]) -> Self:
        other = copy(self)
        other._hold(items, documents)
        return other

    def _masking_line(self) -> str:
        if not self.masked:
            return "Masking is off: models see names, dates and levels."
        if not self.masker.entities.listings:
            return "Dates and price levels are masked. Companies are not: `entities` lists none."
        return "Companies, dates and price levels are masked. That never widens the clean window."

    def _clues(self) -> Counter[str]:
        items = list(self.items.values()) if self.masked else []
        views = (self.worded(item, masked=True) for item in items[:: len(items) // _SAMPLED + 1])
        texts = ("\n".join([view.text, *view.context]) for view in views)
        return Counter(clue for text in texts for clue in dict.fromkeys(clues(text)))


def _is_unknown(item: BankRow, moment: datetime) -> bool:
    return item.resolved_at is not None and known_by(item.resolved_at) > moment


def _columns_of(spec: ForecasterSpec) -> list[str]:
    names = [spec.options.get("column"), *spec.tune.get("column", ())]
    return [name for name in names if isinstance(name, str)] if spec.model == "column" else []


def _outcome_class(item: BankRow) -> str:
    if item.type and item.outcome not in _UNSCORED:
        return "an option" if item.type.labels else "a number"
    return str(item.outcome)


def _drawn(item: BankRow, rng: np.random.Generator) -> str:
    labels = item.labels
    return labels[rng.integers(len(labels))] if labels else repr(rng.lognormal())


def _own_listings(items: Sequence[BankRow], listed: Entities) -> Iterator[Listing]:
    """The companies that the bank names in columns of its own are masked too."""
    first_seen = {(i.entity, i.company, i.ticker): i.asked_at.date() for i in reversed(items)}
    for (entity, company, ticker), day in first_seen.items():
        holder = listed.holder(ticker, day) if ticker else None
        if holder:
            yield Listing(holder.entity, company, None)
        elif name := company or ticker:
            yield Listing(entity or name, company, ticker, first=day)


def _short_hash(rows: Sequence[tuple[Any, ...]]) -> str:
    return sha256(to_json(rows)).hexdigest()[:16]


def _counted(what: str, unit: str, counts: Counter[str]) -> list[dict[str, Any]]:
    return [{what: name, unit: count} for name, count in counts.most_common()]
