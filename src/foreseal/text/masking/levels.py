"""Rescales price levels, and hides the years that could be taken for them."""

import math
import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from foreseal.text.masking.amounts import amount_of, written_numbers
from foreseal.text.masking.dates import Calendar
from foreseal.text.masking.scanning import (
    TEXTS_REMEMBERED,
    Words,
    replaced,
    shape_of,
)
from foreseal.text.masking.subjects import is_about_public_sums
from foreseal.text.vocabulary import fold, word_set

_PRICE_TALK = Words(
    word_set(
        "price prices priced close closes closed closing open opened consensus estimate estimates "
        "eps revenue revenues sales earnings share shares stock index trade trades traded trading "
        "level last actual target points precio precios cierre cerr* consenso cotiz* ingresos "
        "ventas accion acciones indice preco precos fech* cotac* receita receitas vendas acao acoes"
    )
)
_LEADS_TO_LEVEL = re.compile(
    r"(?:[:=]|\b(?:at|near|around|above|below|over|under|than|was|is|exceeds?|reach(?:es)?|hits?|beats?|"
    r"price|close|consensus|level|target|vs\.?|versus|against|"
    r"precio|pre[cç]o|consenso|cierre|fechamento|es|era|fue|foi|é|"
    r"(?:price|close|consensus|estimate|level|target|eps|revenue|sales|precio|pre[cç]o|consenso"
    r"|encima|debajo|acima|abaixo) (?:of|de)|(?:cerr|fech|cotiz)\w+ (?:en|em|a))"
    r"|(?P<weak>\b(?:of|to|from|and|de|a|en|em|para|(?:close|trade|settle)[sd]? between))) ?-?\Z"
)
# Other leads may compare years, as in "higher than 2023", or end one, as in "close 2024".
_LEADS_TO_PRICE = re.compile(
    r"(?:[:=]|\bat|\b(?:clos|trad|settl|open)\w* (?:above|below|over|under|near|around|\w+ than)"
    r"|\b(?:price|consensus|estimate|level|target|(?:last|previous|prior) close|precio|pre[cç]o"
    r"|consenso)(?: of| is| was| de)?|\b(?:cerr|fech|cotiz)\w+ (?:en|em|a)) ?\Z",
    re.I,
)
_JOINS_RANGE = re.compile(r"(?P<dash>[-–—])| [-–—] | (?:to|a) | (?P<pair>and|y|e) ")
_OPENS_RANGE = re.compile(r"\b(?:between|entre|range of) \Z", re.I)
# ForecastBench's value at the freeze is a market's probability, or else a level.
_LEADS_TO_CHANCE = re.compile(
    r"(?:(?:probabili|chance|likelihood|odds)\w*(?::| of| is| de)? .{1,2}|freeze_value: 0\.)\Z"
)
_NAME = re.compile(r"([\w .-]{1,40}): -?")
_NO_LEVEL = re.compile(
    r"\b(?:p|pe|prob\w*|crowd|odds|ratio|rate|pct|percent|return|change|growth|yield|margin|count|"
    r"volatility|beta)\b"
)
_LEVEL = re.compile(
    r"value|(?<![a-z])(?:high|low|bid|ask|vwap|[se]?ma|support|resistance)(?![a-z])"
)
_COUNTED = re.compile(
    r" ?(?:%|x\b|per ?cent|por c[ie]+nto|pct|bps?\b|basis|times\b|(?:trading )?(?:sessions?|days?|"
    r"weeks?|months?|years?|hours?|quarters?|d[ií]as?|sesiones|sess[oõ]es|preg[oõ]es|meses|a[nñ]os)"
    r"\b|-[a-z]|(?:shares|units|people|users|barrels|tons|tonnes|jobs|cars|vehicles|employees)\b)",
    re.I,
)
_NOT_A_NOUN = re.compile(
    r"[^\w ]|\Z| (?:[^a-z]|(?:and|or|on|in|at|by|to|for|from|after|before|with|within|against|"
    r"given|now|as|if|when|since|until|the|again|so|is|was|up|down|tomorrow|hoy|hoje|ayer|ontem|"
    r"no|na|ante|contra|tras|versus|vs|per|a|points?|today|yesterday|this|next|last|while|but|y|e|en|em|el|frente|con|com)\b)"
)
_LEADS_TO_COUNT = re.compile(r"\b(?:ha[sd]|have|with|about|some|nearly|cuts?|hires?) \Z", re.I)
_LEADS_TO_AMOUNT = re.compile(
    r"\b(?:(?:more|fewer|less|longer|taller) than|at (?:least|most)|exceeds?|there (?:are|were))"
    r" \Z",
    re.I,
)
# The weak ones lead to a year too: "until at least 2050", "live to reach 2100".
_LEADS_TO_THRESHOLD = re.compile(
    r"(?:\b(?:exceed\w*|above|below|(?:more|fewer|less) than|(?:close|trade|settle)[sd]? between)"
    r"|[<>≤≥]=?|\b(?P<weak>over|under|reach(?:es)?|hits?|tops?|(?:sur)?pass(?:es)?"
    r"|(?:be|is|are|total) at (?:least|most))) ?\Z",
    re.I,
)
_NAMED_BY_NUMBER = re.compile(
    r"(?:(?:russell|csi|forbes global|mirage|windows) 2000|cyberpunk 2077|blade runner 2049)\Z",
    re.I,
)
# What a year hardly qualifies, as it does in "more than 2019 profits".
_THINGS = re.compile(
    r" (?:vote|seat|death|case|point|run|yard|mile|meter|metre|kilometer|kilometre|acre|signature"
    r"|follower|subscriber|member|soldier|troop|store|tweet|post|star|word|page)s\b"
    r"| (?:people|feet|fatalities|times)\b"
)
_TALLY = re.compile(rf"{_THINGS.pattern}| (?:number of|count|toll|score|rating|elo)\b", re.I)
_ENDS_DISTANCE = re.compile(r" (?:days|months)(?: ago)?\]")
_BARE_YEAR = re.compile(r"(?:19|20)\d\d")
# Levels further apart than this, such as a share price and a year's sales, get a scale each.
_ONE_SCALE = 1000
_ROUND, _YEARS_AT_HAND = 50, 5


class Role(Enum):
    """What the words around a number make of it. All but money need a text about prices."""

    MONEY = auto()
    LEVEL = auto()
    # It follows a word such as "of" or "to", as a small count or a year may too.
    DOUBTFUL = auto()
    # All of its text is a name and this number, and the name says nothing of what it measures.
    NAMED = auto()
    OTHER = auto()


class Numeral(NamedTuple):
    # In the text's shape.
    found: re.Match[str]
    role: Role
    # The end of the range that it starts, whose unit it shares.
    upper: re.Match[str] | None = None


class Levels:
    """The scales of one question. All its texts share them, so that ratios hold across texts."""

    # Gives the thresholds that keep their units. Most questions have no money, so it waits.
    find_kept: Callable[[], frozenset[float]] | None = None
    _kept: frozenset[float] = frozenset()
    # In news, the same amount may be some company's.
    reads_news = False
    has_money = False

    def __init__(self, calendar: Calendar, *, rescale: bool = True) -> None:
        self.calendar, self.rescale = calendar, rescale
        self._bases: tuple[float, ...] = ()
        # The texts so far that are not yet known to talk of prices, or None once one does.
        self._unread: tuple[str, ...] | None = ()

    def hide(self, text: str) -> str:
        """Rescale the levels and hide the years.

        >>> Levels(Calendar(None)).hide("In 2019 it closed at $250, 4% under the consensus of 260.")
        'In [year] it closed at 100, 4% under the consensus of 104.'
        """
        shape = shape_of(text)
        if self._unread is not None:
            self._unread += (shape,)
        if numbers := _numbers(shape):
            return replaced(text, [(*n.found.span(), self._new(text, *n)) for n in numbers])
        return text

    def _talks_of_prices(self) -> bool:
        if self._unread:
            self._unread = None if any(map(_has_price_talk, self._unread)) else ()
        return self._unread is None

    def _new(
        self, text: str, found: re.Match[str], role: Role, upper: re.Match[str] | None
    ) -> str | None:
        start, end = found.span()
        written = text[start:end]
        is_year = len(written) == 4 and _BARE_YEAR.fullmatch(written)
        if is_year and _NAMED_BY_NUMBER.search(text, max(start - 14, 0), end):
            return None
        if is_year and (lead := self._threshold_lead(text, found)):
            if _TALLY.search(" " + text[:start]):
                is_year = False
            elif not lead["weak"]:
                # It may be a price, so this text is about prices.
                role, self._unread = Role.LEVEL, None
        elif is_year and role is Role.LEVEL and self._is_at_hand(text, found):
            is_price = _LEADS_TO_PRICE.search(text, max(start - 25, 0), start)
            role = role if is_price else Role.DOUBTFUL
        role = self._resolved(text, found, role, is_year=bool(is_year))
        is_money = role is Role.MONEY
        is_level = is_money or (role is Role.LEVEL and self._talks_of_prices())
        if is_level and (amount := amount_of(text, found, upper)):
            if is_money and self._keeps(amount, text):
                return None
            return f"{found['minus'] or ''}{self._rescaled(amount)}" if self.rescale else None
        return self.calendar.year(int(written)) if is_year and not _is_count(found) else None

    def _resolved(self, text: str, found: re.Match[str], role: Role, *, is_year: bool) -> Role:
        """Settle a role by the scales so far."""
        start, end = found.span()
        written = text[start:end]
        if role is Role.LEVEL:
            # After "$3 trillion", "2.9 trillion" is money too, unless it counts something.
            is_alone = found["size"] and "-" not in written and _NOT_A_NOUN.match(text, end)
            role = Role.MONEY if is_alone and self._is_near(amount_of(text, found), 2) else role
        elif role is Role.DOUBTFUL:
            number = int(written)
            is_large = self._is_near(number, 1.25) if is_year else number > 12
            role = Role.LEVEL if is_large else Role.OTHER
        elif role is Role.NAMED:
            is_near = self._is_near(amount_of(text, found), 2)
            role = Role.LEVEL if is_near or ("." in written and not self._bases) else Role.OTHER
        return role

    def _keeps(self, amount: float, text: str) -> bool:
        """News of another public sum keeps its units too, to be compared with the threshold."""
        self.has_money = True
        if self.find_kept:
            self._kept, self.find_kept = self.find_kept(), None
        if not self._kept:
            return False
        is_threshold = amount in self._kept and not self.reads_news
        return is_threshold or ("[company_" not in text and is_about_public_sums(text))

    def _threshold_lead(self, text: str, found: re.Match[str]) -> re.Match[str] | None:
        """Only a round number far from the years at hand is none: 2024 may well "exceed 2023"."""
        start, end = found.span()
        number = int(text[start:end])
        if number % _ROUND or not _NOT_A_NOUN.match(text, end) or text[end : end + 1] in ("'", "’"):
            return None
        is_far = not self._is_at_hand(text, found)
        return _LEADS_TO_THRESHOLD.search(text, max(start - 20, 0), start) if is_far else None

    def _is_at_hand(self, text: str, found: re.Match[str]) -> bool:
        """Whether a number is near the present year, or one that the text has named."""
        start, end = found.span()
        years = [int(each) for each in _BARE_YEAR.findall(text, 0, start)]
        years += [self.calendar.today.year] if self.calendar.today else []
        return any(abs(year - int(text[start:end])) <= _YEARS_AT_HAND for year in years)

    def _is_near(self, amount: float | None, factor: float) -> bool:
        return any(1 / factor < (amount or 0) / base < factor for base in self._bases)

    def _rescaled(self, amount: float) -> str:
        for base in self._bases:
            if 1 / _ONE_SCALE < amount / base < _ONE_SCALE:
                break
        else:
            self._bases += (amount,)
            return "100"
        level = 100 * amount / base
        places = 2 if level >= 10 else 3 - math.floor(math.log10(level))
        return f"{level:.{places}f}".rstrip("0").rstrip(".")


def public_thresholds(question: str, facts: Sequence[str]) -> frozenset[float]:
    """Return a question's public sums, unless a fact gives them a ratio to keep instead."""
    sums = _levels(question, Role.MONEY)
    if not sums or not is_about_public_sums(question):
        return frozenset()
    others = {each for fact in facts for each in _levels(fact, Role.MONEY, Role.LEVEL)} - sums
    compared = any(1 / _ONE_SCALE < other / each < _ONE_SCALE for other in others for each in sums)
    return frozenset() if compared else sums


def _levels(text: str, *roles: Role) -> frozenset[float]:
    """Return the amounts that this text alone would have rescaled."""
    shape = shape_of(text)
    levels = [each for each in _numbers(shape) if each.role in roles]
    sure = (each for each in levels if each.role is Role.MONEY or _has_price_talk(shape))
    return frozenset(filter(None, (amount_of(text, each.found, each.upper) for each in sure)))


@lru_cache(TEXTS_REMEMBERED)
def _has_price_talk(shape: str) -> bool:
    return bool(_PRICE_TALK.places(shape.replace("[last ", "")))


@lru_cache(TEXTS_REMEMBERED)
def _numbers(shape: str) -> list[Numeral]:
    """Return the numbers that may be levels or years."""
    numbers = [Numeral(found, _role(found)) for found in written_numbers(shape)]
    for place, (low, high) in enumerate(pairwise(numbers)):
        if high.found.start() - low.found.end() <= len(" and ") and _is_range(
            low.found, high.found
        ):
            role = min(low.role, high.role, key=lambda each: each.value)
            if role in (Role.MONEY, Role.LEVEL):
                numbers[place : place + 2] = (
                    Numeral(low.found, role, high.found),
                    Numeral(high.found, role),
                )
    return [each for each in numbers if each.role is not Role.OTHER or len(each.found[0]) == 4]


def _is_range(low: re.Match[str], high: re.Match[str]) -> bool:
    """As "$70-80" and "between $5 and $6 billion" are, but not "paid $5 to 10 workers"."""
    text, start, end = low.string, low.start(), high.end()
    if not (joint := _JOINS_RANGE.fullmatch(text, low.end(), high.start())):
        return False
    if joint["pair"] and not _OPENS_RANGE.search(text, max(start - 9, 0), start):
        return False
    # Either end could be a year: "from 2019 to $5 billion".
    if any(len(f[0]) == 4 and f[0].isdigit() for f in ((low,) if joint["dash"] else (low, high))):
        return False
    is_alone = joint["dash"] or _NOT_A_NOUN.match(text, end) or text.startswith(" range", end)
    return bool(high["sign"] or high["money"] or (is_alone and not _COUNTED.match(text, end)))


def _role(found: re.Match[str]) -> Role:
    if found["sign"] or found["money"]:
        return Role.MONEY
    text, (start, end) = found.string, found.span()
    if end == len(text) and (named := _NAME.fullmatch(text, 0, start)):
        name = fold(named[1])
        if _NO_LEVEL.search(name):
            return Role.OTHER
        if not _has_price_talk(name) and not _LEVEL.search(name):
            return Role.NAMED
    stands_alone = "." in found[0] or found["size"] or _NOT_A_NOUN.match(text, end)
    if not stands_alone or _COUNTED.match(text, end):
        return Role.OTHER
    before = text[max(start - 25, 0) : start].lower()
    lead = _lead(before) if found[0].isdigit() else Role.LEVEL
    is_chance = lead is not Role.OTHER and _LEADS_TO_CHANCE.search(before + text[start : start + 2])
    return Role.OTHER if is_chance else lead


def _lead(before: str) -> Role:
    """Only the last two words can lead to a level."""
    lead = _LEADS_TO_LEVEL.search(" ".join(before.rsplit(" ", 3)[-3:]))
    return Role.OTHER if not lead else Role.DOUBTFUL if lead["weak"] else Role.LEVEL


def _is_count(found: re.Match[str]) -> bool:
    """Tell "it has 2000 employees" and "[in 2000 days]" from "the 2008 jobs report"."""
    text, (start, end) = found.string, found.span()
    leads = _LEADS_TO_COUNT.search(text, max(start - 10, 0), start)
    is_counted = leads and text.startswith(" ", end) and _COUNTED.match(text, end)
    is_counted = is_counted or (
        _THINGS.match(text, end) and _LEADS_TO_AMOUNT.search(text, max(start - 13, 0), start)
    )
    return bool(is_counted or _ENDS_DISTANCE.match(text, end))
