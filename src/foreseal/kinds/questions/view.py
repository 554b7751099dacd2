"""What a forecaster is shown of one question, and what it can search."""

import re
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from datetime import date
from hashlib import sha256
from typing import Any, Self

from foreseal.forecasters.interface import View
from foreseal.hashing import to_json
from foreseal.kinds.questions.bank import BankRow
from foreseal.kinds.questions.documents import Archive, Document
from foreseal.text.masking import Disguise, Masker

MOST_RESULTS, _LONGEST_QUERY, _LONGEST_RESULT = 100, 2000, 2000
_PLACEHOLDER = re.compile(r"\[?(company_[a-z]+)\]?", re.I)
# Not "the year end close" or "what year over year change", nor "when" that opens a mere clause.
_ASKS_YEAR = re.compile(
    r"\b(?:what|which|qu[eé]|qual) (?:calendar |fiscal )?(?:year|a[nñ]o)\b"
    r"(?![-'’]| (?:end|ago|high|low)\b| \w+[- ](?:year|date|a[nñ]o)\b)"
    r"|\b(?:what|which) (?:is|will be) the (?:calendar |fiscal )?year"
    r"(?: (?:of|in|when|that|by|during|the)\b| ?[?,])"
    r"|\A(?:by )?when(?:, if ever,| exactly)? "
    r"(?:will|would|shall|should|can|could|might|do|does|did|is|are|was|were)\b"
    r"(?!.*\b(?:how (?:many|much)|what|days|weeks|months)\b)",
    re.I,
)
# The text, the options, the context, and the masking that they came to.
_Words = tuple[str, Sequence[str], Sequence[str], Disguise | None]


class QuestionView(View):
    """A question's `text`, `options` and `context` as lines, and `counts` of earlier outcomes.

    It keeps nothing of the item's outcome. Masking waits until the words are read.
    """

    _words: _Words | None
    # The masking of what it has found, which goes on from that of the question.
    _disguise: Disguise | None = None

    def __init__(
        self,
        item: BankRow,
        documents: Sequence[Document],
        counts: tuple[int, ...],
        masker: Masker,
        *,
        masked: bool,
        archive: Archive | None = None,
        unshown: Collection[str] = (),
    ) -> None:
        self._counts, self._day, self._type = counts, item.asked_at.date(), item.type
        self._masker, self._is_masked, self._documents = masker, masked, documents
        self._archive, self.can_search, self.may_abstain = archive, bool(archive), item.may_abstain
        self._has_company = bool(item.company or item.ticker)
        own = [item.text, item.background] if item.background else [item.text]
        for name, value in item.known.items():
            if value is not None and name not in unshown:
                own.append(f"{name}: {value:{'.12g' if type(value) is float else ''}}")
        # A study keeps every view, and the garbage collector passes over tuples of text.
        self._own, self._words = tuple(own), None
        lines = [*own, *map(_dated, documents)]
        seen = [lines, self._day, counts, masker.digest if masked else None]
        seen += ["may abstain"] * item.may_abstain
        self.digest = sha256(to_json(seen)).hexdigest()

    @property
    def counts(self) -> tuple[int, ...]:
        return self._counts

    @property
    def text(self) -> str:
        return self._told[0]

    @property
    def options(self) -> list[str]:
        """Those of a multiple-choice question, in order, masked as the text is."""
        return list(self._told[1])

    @property
    def context(self) -> list[str]:
        return list(self._told[2])

    def packet(self) -> Mapping[str, Any]:
        more = {"options": self.options, "may_abstain": self.may_abstain}
        packet = {"question": self.text, "context": "\n".join(self.context)}
        return packet | {name: value for name, value in more.items() if value}

    def for_one_answer(self) -> Self:
        if not self.can_search:
            return self
        own = copy(self)
        own.searches, own._disguise = [], None
        return own

    def search(self, query: str, limit: int = 5) -> list[str]:
        """Return the best of the study's `context` at the seal, as lines like those of `context`.

        Parameters
        ----------
        query
            Words to look for. A placeholder such as `[company_a]` stands for its company.
        limit
            The most results, up to 100.
        """
        if not self._archive:
            return super().search(query, limit)
        query = str(query)[:_LONGEST_QUERY].encode(errors="replace").decode()
        limit = min(max(int(limit), 0), MOST_RESULTS)
        self._disguise = disguise = self._disguise or copy(self._told[3])
        meant = {f"[{name.lower()}]" for name in _PLACEHOLDER.findall(query)}
        hidden = disguise.placeholders if disguise else {}
        entities = [entity for entity, placeholder in hidden.items() if placeholder in meant]
        entities += self._masker.named(query, self._day)
        found = self._archive.search(_PLACEHOLDER.sub(" ", query), entities, limit)
        short = (each._replace(text=each.text[:_LONGEST_RESULT]) for each in found)
        results = [self._line(document, disguise) for document in short]
        self.searches = [*self.searches, {"query": query, "limit": limit, "results": list(results)}]
        return results

    @property
    def _told(self) -> _Words:
        self._words = self._words or self._worded()
        return self._words

    def _worded(self) -> _Words:
        day, labels = self._day, self._type.labels if self._type else ()
        if not self._is_masked:
            context = [f"Today is {day}.", *self._own[1:], *map(_dated, self._documents)]
            return self._own[0], labels, tuple(context), None
        # An answer that is an amount must be in the units of the outcome.
        asks_amount = self._type and (not labels or re.search(r"\d", "".join(labels)))
        disguise = Disguise(self._masker, day, rescale=not asks_amount)
        if not self._has_company:
            disguise.expect(self._own[0], self._own[1:], day)
        text = disguise.hide(self._own[0], day, ahead=True)
        options = disguise.hide_options(labels, day, self._own[0]) if labels else []
        context = [disguise.hide(line, day) for line in self._own[1:]]
        if disguise.calendar.is_coarse:
            context.insert(0, disguise.calendar.position())
        if self._type and not labels and _ASKS_YEAR.search(self._own[0]):
            context.insert(0, f"[this year] is {day.year}.")
        disguise.levels.reads_news = True
        context += [self._line(document, disguise) for document in self._documents]
        if len(set(options)) < len(options):
            options = [f"{option} ({number})" for number, option in enumerate(options, 1)]
        return text, tuple(options), tuple(context), disguise if self._archive else None

    def _line(self, document: Document, disguise: Disguise | None) -> str:
        if not disguise:
            return _dated(document)
        written: date = document.available_at.date()
        return f"{disguise.calendar.day(written)}: {disguise.hide(document.text, written)}"


def _dated(document: Document) -> str:
    return f"{document.available_at.date()}: {document.text}"
