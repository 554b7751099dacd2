"""Hides what would let a model recognise a question: companies, dates and price levels."""

import re
import unicodedata
from collections.abc import Sequence
from copy import copy
from datetime import date
from functools import cache, cached_property, lru_cache, partial
from string import ascii_lowercase
from typing import Any

from foreseal.text.entities import Entities
from foreseal.text.masking.companies import Companies
from foreseal.text.masking.dates import Calendar, starts_with_month
from foreseal.text.masking.levels import Levels, public_thresholds
from foreseal.text.masking.subjects import has_public_word
from foreseal.text.vocabulary import ABBREVIATIONS, SHARED_NAMES, fold, known_words

_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")
# The inner group is filled where a capital may only start a sentence.
_CLUE = re.compile(
    r"([A-ZÀ-Þ0-9](?<![\w\[].)"
    r"(?:(?<!\d)((?<![^.!?:\n \"“'].)(?<![^.!?:\n \"“']..)[\w&]|)[\w&]*(?<=[\w&]{2})"
    r"(?:-\d+)?(?: [A-ZÀ-Þ][\w&]+){0,3}"
    r"|(?<![.,]\d)(?<=\d)[\d,]{4,}))"
)
_LINK = re.compile(r"https?://\S+")
_WEEKDAY = re.compile(r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day")
_EVENTS = ("coronavirus", "covid", "pandemic", "pandemia", "lockdown", "brexit")
_BAND = re.compile(
    r"(?:under |over |above |below |between |\w+ than |at (?:least|most) |[<>≤≥]=? ?)?\d[\d,]*"
    r"(?:(?: ?[-–] ?| to | and )\d[\d,]{2,}|\+| (?:or|and) (?:more|less|fewer|above|below))?",
    re.I,
)
_NO_YEARS = re.compile(
    r"under|over|above|below|more|less|fewer|,|(?<!\d)(?!(?:1[89]|2[01])\d\d\b)\d{3}", re.I
)
_ASKS_TIME = re.compile(
    r"(?:\A|by )when\b|\b(?:what|which) (?:\w+ )?(?:month|year|decade|season|period|date)s?\b", re.I
)
_ASKS_AMOUNT = re.compile(
    r"\bhow (?:many(?! years)|much|high|low)\b|\bwhere will .{1,60} (?:close|trade|settle)\b"
    r"|\bwhat will .{1,60} (?:price|close|level)\b",
    re.I,
)


class Masker:
    """Knows a list of companies. `digest` stands for that list in the hash of a view."""

    def __init__(self, entities: Entities, digest: str = "", day_first: bool | None = None) -> None:
        self.entities, self.digest, self.day_first = entities, digest, day_first

    @cached_property
    def companies(self) -> Companies:
        return Companies(self.entities)

    def mask(self, texts: Sequence[str], day: date | None, *, relative: bool = False) -> list[str]:
        """Mask the texts of one question. With `relative`, dates become distances from `day`."""
        disguise = Disguise(self, day if relative else None)
        masked = [disguise.hide(text, day) for text in texts]
        if disguise.levels.has_money and "?" in texts[0] and has_public_word(texts[0]):
            # Public sums are so rare that it is fastest to read these twice.
            disguise = Disguise(self, day if relative else None)
            disguise.expect(texts[0], texts[1:], day)
            masked = [disguise.hide(text, day) for text in texts]
        return masked

    def named(self, text: str, day: date | None) -> list[str]:
        """Return the entities that a text names, in order of appearance."""
        return list(dict.fromkeys(m.entity for m in self.companies.mentions(_tidied(text), day)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Masker, (self.entities, self.digest, self.day_first)


class Disguise:
    """The placeholders and scales of one question. All its texts share them, and no other's do."""

    def __init__(self, masker: Masker, today: date | None, *, rescale: bool = True) -> None:
        self.masker, self.calendar = masker, Calendar(today, masker.day_first)
        self.levels = Levels(self.calendar, rescale=rescale)
        # By entity.
        self.placeholders: dict[str, str] = {}

    def expect(self, question: str, facts: Sequence[str], day: date | None) -> None:
        """Let a threshold keep its units where 100 would mean nothing, and it hints at no price."""
        self.levels.find_kept = partial(_kept, self.masker, question, facts, day)

    def hide(self, text: str, written: date | None, *, ahead: bool = False) -> str:
        """Tickers are read as of the day when the text was `written`. A question looks `ahead`."""
        text, placeholders, pieces, at = _tidied(text), self.placeholders, [], 0
        for start, end, entity in self.masker.companies.mentions(text, written):
            if entity not in placeholders:
                placeholders[entity] = f"[company_{_letters(len(placeholders))}]"
            # In mid-sentence, "The" is part of the name.
            before = text[at:start]
            is_article = before.endswith(" The ") and before[-6:-5].isalpha()
            pieces += [before[: -len("The ")] if is_article else before, placeholders[entity]]
            at = end
        nameless = "".join([*pieces, text[at:]]) if pieces else text
        return self.levels.hide(self.calendar.hide(nameless, written, ahead=ahead))

    def hide_options(self, options: Sequence[str], day: date, question: str = "") -> list[str]:
        """The question and the other options say whether "May" is a month and "2020" a year."""
        bands = _bands(options, question)
        months = [option for option in options if starts_with_month(option)]
        if len(months) == 1 and not _ASKS_TIME.search(question):
            months = []
        shown = []
        for option in options:
            # After "in", a month is sure to be read as one.
            lead = "in " * (option in months)
            hidden = option if option in bands else self.hide(lead + option, day, ahead=True)
            shown.append(hidden.removeprefix(lead))
        return shown

    def __copy__(self) -> "Disguise":
        """A copy goes on from here, and leaves this one as it is."""
        other = Disguise(self.masker, self.calendar.today)
        other.levels, other.placeholders = copy(self.levels), dict(self.placeholders)
        return other


def _kept(
    masker: Masker, question: str, facts: Sequence[str], day: date | None
) -> frozenset[float]:
    if not has_public_word(question) or any(masker.named(text, day) for text in (question, *facts)):
        return frozenset()
    return public_thresholds(Calendar(None).hide(_tidied(question)), facts)


def _bands(options: Sequence[str], question: str) -> list[str]:
    """Return the options that are amounts, such as "2000-2020" beside "under 2000"."""
    bands = [option for option in options if _BAND.fullmatch(option)]
    if not bands or _ASKS_TIME.search(question):
        return []
    return bands if _ASKS_AMOUNT.search(question) or any(map(_NO_YEARS.search, bands)) else []


def clues(masked: str) -> list[str]:
    """Return what is left in a masked text that could identify it: names, events, long numbers.

    >>> clues("Will [company_a] replace Tim Cook before the pandemic ends?")
    ['Tim Cook', 'pandemic']
    """
    links = _LINK.findall(masked) if "://" in masked else []
    found = map(_clue, _CLUE.findall(_LINK.sub("", masked) if links else masked))
    return [*filter(None, found), *links, *filter(masked.__contains__, _EVENTS)]


@lru_cache(maxsize=50_000)
def _clue(found: tuple[str, str]) -> str:
    clue, opens = found
    first = fold(clue).split()[0]
    if opens and first in known_words() and first not in SHARED_NAMES and not clue.isupper():
        clue = clue.partition(" ")[2]
    return "" if clue.lower() in ABBREVIATIONS or _WEEKDAY.fullmatch(clue) else clue


def _tidied(text: str) -> str:
    """Join accents to their letters, and drop the invisible marks that can split a name."""
    return text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFC", text))


@cache
def _letters(number: int) -> str:
    rest, letter = divmod(number, len(ascii_lowercase))
    return (_letters(rest - 1) if rest else "") + ascii_lowercase[letter]
