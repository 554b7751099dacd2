"""Hides dates in English, Spanish and Portuguese, and can give each as a distance from today."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

from foreseal.text.masking.scanning import (
    DIGIT,
    TEXTS_REMEMBERED,
    Words,
    matches,
    replaced,
    shape_of,
)
from foreseal.text.vocabulary import fold

_NAMES = (
    "january jan enero ene janeiro",
    "february feb febrero fevereiro fev",
    "march mar marzo marco",
    "april apr abril abr",
    "may mayo maio mai",
    "june jun junio junho",
    "july jul julio julho",
    "august aug agosto ago",
    "september sept sep septiembre setiembre setembro set",
    "october oct octubre outubro out",
    "november nov noviembre novembro",
    "december dec diciembre dic dezembro dez",
)
MONTHS = {name: number for number, names in enumerate(_NAMES, start=1) for name in names.split()}
# These are also words or people, so they count only beside a number or a word of time.
_DOUBTFUL = frozenset({"may", "march", "mar", "marco", "mayo", "julio", "jan"})
_NEVER_ALONE = frozenset({"set", "out", "ago", "dez", "mai", "ene", "dic"})

_MONTH = "|".join(sorted(MONTHS, key=len, reverse=True)).replace("marco", "mar[cç]o")
_YEAR = r"(?:19|20)\d\d"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_ORDINAL = r"(?:st|nd|rd|th|\.?[º°o]|ro)?"
_CLOCK = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
_ENDS = r"(?![.,]?\d|[^\W_]| ?%)"
_OF = r"(?:,? ?(?:of |del? )?|[-/])"
_UNITS = "one|two|three|four|five|six|seven|eight|nine"
_TO_99 = (
    r"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ](?:" + _UNITS + r"))?"
    r"|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen)"
)
_LATIN_TO_99 = (
    r"(?:(?:tr[ei]+nta|[cq]uarenta|cin[cq]uenta|ses+enta|setenta|o(?:ch|it)enta|noventa|vinte)"
    r"(?: [ye] \w+)?|veint\w+|die[cz]\w*|dez\w*|[od]+n?[cz]e|tre[cz]e|[cq]u?ator[cz]e|quin[cz]e"
    r"|uno?|um|doi?s|tr[eê]s|[cq]uatro|cinco|seis|si?ete|ocho|oito|nueve|nove)"
)

_IN_DIGITS = re.compile(
    rf"(?<![^\W_])(?<![$€£])(?<!\d[.,])(?:"
    rf"(?P<year>{_YEAR})(?P<mark>[-/.]?)(?P<month>1[0-2]|0[1-9]|(?<=[-/.])[1-9])(?P=mark)"
    rf"(?P<day>3[01]|[12]\d|0[1-9]|(?<=[-/.])[1-9]){_CLOCK}"
    rf"|(?P<either>{_DAY}(?P<again>[-/.]){_DAY}(?P=again)(?:{_YEAR}|\d\d))"
    rf"|(?P<pair>{_YEAR}[-/–](?:{_YEAR}|\d\d?)|(?:1[0-2]|0?[1-9])[-/]{_YEAR})"
    # "The 1990's" is a decade, but "2020's rise" is that of a year.
    rf"|(?P<decade>{_YEAR}s|(?<= )['’]\d\ds(?!['’])"
    r"|(?i:(?<=the )|(?<=early )|(?<=late )|(?<=mid.)|(?!.{6} \w))(?:19|20)\d0['’]s)"
    rf"|(?:[QT][1-4]|[1-4][QT]|H[12]|[12][HS]|FY)(?:[ /-]?(?:FY ?)?{_YEAR}|(?:FY| ?['’]|[/-])?\d\d)"
    rf"|{_YEAR}[ -]?(?:Q[1-4]|H[12])|(?<= )['’]\d\d(?!['’])"
    rf"){_ENDS}"
)
# The first digit of anything that `_IN_DIGITS` could match.
_MAY_BE_DATE = re.compile(
    rf"{DIGIT}(?<!\d\d)(?:\d\d\d|\d?[-/.]\d\d?[-/.\d]\d|[QTHS]|(?<=[QTHY'’].)|(?<=FY[-/].))"
)
_PART_OF_YEAR = re.compile(r"[QT]([1-4])|\A([1-4])[QT]|H([12])|\A([12])[HS]")
# What stands between the first and the last of some days that share a month.
_DAYS_BETWEEN = (
    rf"(?:(?:, {_DAY}{_ORDINAL}){{0,5}},? (?:and|&|or|to|through|until|till|y|al?|e|ou?)"
    r" (?:the |el )?| ?[-–] ?)"
)
# Neither "March 3 and 10 people" nor "rose on March 3 to 25" has a second day.
_LATER_DAYS = (
    rf"[-–]{_DAY}{_ORDINAL}|{_DAYS_BETWEEN}{_DAY}(?:st|nd|rd|th|(?={_OF}{_YEAR}))"
    rf"|(?(from)|(?! to | a )){_DAYS_BETWEEN}{_DAY}"
    r"(?=[.,;?!)]|\Z| (?:in|at|on|and|or|this|next|inclusive)\b)"
)
_WITH_MONTH = (
    rf"(?<![^\W_])(?P<from>(?<=from ))?(?:(?<!\d[.,])(?<![$€£])"
    rf"(?P<earlier>{_DAY}{_ORDINAL}{_DAYS_BETWEEN})?"
    rf"(?P<before>{_DAY}){_ORDINAL}(?: of | de |\.? |[-/]|))?"
    rf"(?P<name>{_MONTH})(?![^\W\d_])"
    rf"(?:\.?[ -](?:the )?(?P<after>{_DAY}){_ORDINAL}(?P<later>{_LATER_DAYS})?{_ENDS})?"
    rf"(?:\.?{_OF}(?P<year>{_YEAR}){_ENDS}|(?P<short>(?:[-/]| ?['’]|)\d\d){_ENDS})?"
)
_DAY_BEFORE = re.compile(rf"(?<!\d){_DAY}{_ORDINAL}(?: of | de |\.? |[-/]|)\Z", re.I)
_EARLIER_DAYS = re.compile(
    rf"(?:\A|(?<=\()|\b(?:between|from|on|of|for|the|entre|del?|el|dias) )"
    rf"({_DAY}{_ORDINAL}{_DAYS_BETWEEN})\Z|(?<= )({_DAY}{_ORDINAL}[-–])\Z",
    re.I,
)
_LISTED_DAY = re.compile(rf"(?:the |el )?(\d+){_ORDINAL}", re.I)
_DASH = re.compile(" ?[-–] ?")
_IN_WORDS = (
    rf"\b(?:(?:nineteen|twenty)[- ](?=\w)(?P<a>{_TO_99}|oh[- ](?:{_UNITS}))"
    rf"|two thousand (?:and )?(?P<b>{_TO_99}|{_UNITS})"
    rf"|(?:dos mil|dois mil e|mil nove(?:cientos|centos e)) (?P<c>{_LATIN_TO_99}))\b"
)
# The start of a number's word, with its value. The first that fits counts.
_SPELLED = {
    "eleven|on[cz]e": 11,
    "twelve|do[cz]e": 12,
    "tre[cz]e": 13,
    "[cq]u?ator": 14,
    "quin": 15,
    "twen|ve?int[ei]": 20,
    "thirty|tr[ei]+nta": 30,
    "forty|[cq]uarenta": 40,
    "fifty|cin[cq]uenta": 50,
    "sixty|ses+enta": 60,
    "seventy|setenta": 70,
    "eighty|o(?:ch|it)enta": 80,
    "ninety|noventa": 90,
    "te?en|die[cz]|dez": 10,
    "one|u[nm]": 1,
    "two|doi?s": 2,
    "three|thir|tres": 3,
    "four|[cq]uatro": 4,
    "fi[vf]|cinco": 5,
    "six|seis": 6,
    "seven|si?ete": 7,
    "eigh|ocho|oito": 8,
    "nine|n(?:ue|o)ve": 9,
}
_TIME_WORD = re.compile(
    r"\b(?:in|on|of|by|since|until|till|from|to|through|for|during|before|after|last|next|this|"
    r"early|late|mid|end|and|en|em|de|desde|hasta|at[eé])[ -]\Z",
    re.I,
)
_LOOKS_BACK = re.compile(r"\b(?:since|last|desde) \Z", re.I)
_LOOKS_AHEAD = re.compile(r"\b(?:by|before|until|till|next|antes de|hasta|at[eé]) \Z", re.I)
# In "between March 1 and June 30, 2025", the first date takes its year from the second.
_YEAR_FOLLOWS = re.compile(
    rf" ?(?:[-–]|and|or|to|through|until|y|al?|e) ?(?:{_DAY}{_ORDINAL} (?:de )?)?({_MONTH})\.?"
    rf"(?: {_DAY}{_ORDINAL})?{_OF}({_YEAR})",
    re.I,
)
_WORDED = re.compile(f"{_IN_WORDS}|{_WITH_MONTH}", re.I)
_OPENING_MONTH = re.compile(rf"(?:{_MONTH})(?:\.?\Z| ?[-–/,\d]| (?:or|and|to|o|ou)\b)", re.I)
_DATE_WORDS = Words([*MONTHS, "nineteen", "twenty", "two thousand", "dos mil", "dois mil", "mil"])
_MONTHS_IN = {"month": 1, "quarter": 3, "half-year": 6, "year": 12, "decade": 120}
_NEAR = {-1: "last", 0: "this", 1: "next"}
_HIDDEN = "[date]"


class Calendar:
    """With no `today`, a date becomes `[date]` or `[year]`.

    `day_first` says how 03/04/2024 is written. Unless it is known, both readings are given.
    """

    def __init__(self, today: date | None, day_first: bool | None = None) -> None:
        self.today, self.day_first = today, day_first
        # Some distance is in months or years, and so depends on how far into them today is.
        self.is_coarse = False

    def hide(self, text: str, written: date | None = None, *, ahead: bool = False) -> str:
        """Replace dates. Years that stand alone are left, since 2015 may be a price.

        A date with no year is the nearest to the day when it was `written`, unless the words
        before it say otherwise or the text is known to look `ahead`.

        >>> Calendar(date(2020, 3, 1)).hide("Due 3 de março de 2020, may slip to May.")
        'Due [in 2 days], may slip to [in 2 months].'
        """
        starts, places = _candidates(shape_of(text))
        if starts:
            found = matches(_IN_DIGITS, text, starts)
            text = replaced(text, ((*each.span(), self._in_digits(each)) for each in found))
            places = places and _DATE_WORDS.places(text)
        if places:
            found = matches(_WORDED, text, sorted([*places, *_days_before(text, places)]))
            text = replaced(text, ((*f.span(), self._worded(f, written, ahead)) for f in found))
        return text

    def day(self, day: date) -> str:
        return _days((day - self.today).days) if self.today else _HIDDEN

    def year(self, year: int) -> str:
        return self._period(year, 1, "year") if self.today else "[year]"

    def position(self) -> str:
        """Say how much is left of the month and the year, without saying which they are."""
        today = self.today or date.min
        month = (today.replace(day=1) + timedelta(31)).replace(day=1) - today
        year = date(today.year + 1, 1, 1) - today
        return f"[next month] starts {_days(month.days)}, and [next year] {_days(year.days)}."

    def _day(self, year: int, month: int, day: int) -> str | None:
        with suppress(ValueError):
            return self.day(date(year, month, day))
        return None

    def _period(self, year: int, month: int, unit: str) -> str:
        if not self.today:
            return _HIDDEN
        self.is_coarse, size = True, _MONTHS_IN[unit]
        then, now = 12 * year + month - 1, 12 * self.today.year + self.today.month - 1
        steps = then // size - now // size
        return f"[{_NEAR[steps]} {unit}]" if steps in _NEAR else _distance(steps, unit)

    def _whole_year(self, digits: str) -> int:
        """Two digits stand for a year at most 20 ahead."""
        latest = (self.today or date.min).year + 20
        return int(digits) if len(digits) == 4 else latest - (latest - int(digits)) % 100

    def _in_digits(self, found: re.Match[str]) -> str:
        if not self.today:
            return _HIDDEN
        if found["year"]:
            return self._day(*map(int, found.group("year", "month", "day"))) or _HIDDEN
        numbers = re.findall(r"\d+", _PART_OF_YEAR.sub(" ", found[0]))
        year = self._whole_year(numbers[-1] if found["either"] else max(numbers, key=len))
        if found["either"]:
            first, second = map(int, numbers[:2])
            readings = self._day(year, first, second), self._day(year, second, first)
            known = list(dict.fromkeys(filter(None, readings)))
            if len(known) == 2 and self.day_first is not None:
                return known[self.day_first]
            return " or ".join(known) or _HIDDEN
        if found["pair"]:
            return self._pair(year, *numbers, is_iso="-" in found[0])
        if found["decade"]:
            return self._period(year, 1, "decade")
        unit, month = "year", 1
        if part := _PART_OF_YEAR.search(found[0]):
            unit = "quarter" if part[1] or part[2] else "half-year"
            month = int(part[part.lastindex or 0]) * _MONTHS_IN[unit]
        return "fiscal " * ("FY" in found[0]) + self._period(year, month, unit)

    def _pair(self, year: int, first: str, second: str, *, is_iso: bool) -> str:
        """A month and its year, in either order, or two years such as 2019/20."""
        other = min(second, first, key=len)
        is_season = other == second and int(other) == (year + 1) % 100 and not is_iso
        if 1 <= int(other) <= 12 and not is_season:
            return self._period(year, int(other), "month")
        last = int(other) if len(other) == 4 else year + (int(other) - year) % 10 ** len(other)
        return f"{self.year(year)} to {self.year(last)}"

    def _in_words(self, found: re.Match[str]) -> str:
        century = 1900 if fold(found[0]).startswith(("nineteen", "mil")) else 2000
        pattern = "|".join(f"({start})" for start in _SPELLED)
        parts = re.finditer(pattern, fold(found[found.lastindex or 0]))
        values = list(_SPELLED.values())
        return self.year(century + sum(values[(part.lastindex or 0) - 1] for part in parts))

    def _worded(self, found: re.Match[str], written: date | None, ahead: bool) -> str | None:
        if not found["name"]:
            return self._in_words(found)
        if not _is_date(found):
            return None
        first = found["before"] or found["after"] or ""
        days = _DASH.sub(" to ", f"{found['earlier'] or ''}{first}{found['later'] or ''}")
        if not self.today:
            return _LISTED_DAY.sub(_HIDDEN, days) if " " in days.replace(" to ", "") else _HIDDEN
        month, day = MONTHS[fold(found["name"])], int(first or 0)
        if stated := found["year"] or (found["short"] or "")[-2:]:
            year = self._whole_year(stated)
        else:
            year = _implied_year(found, month, day, written or self.today, ahead)
        if not day:
            return self._period(year, month, "month")
        return _LISTED_DAY.sub(lambda each: self._day(year, month, int(each[1])) or _HIDDEN, days)


def starts_with_month(text: str) -> bool:
    """As "May or later" does, but not "May Smith" or "May resigns"."""
    return bool(_OPENING_MONTH.match(text))


@lru_cache(TEXTS_REMEMBERED)
def _candidates(shape: str) -> tuple[list[int], list[int]]:
    """Where a date in digits may start, allowing for a prefix such as FY, and one in words."""
    starts = [f.start() - back for f in _MAY_BE_DATE.finditer(shape) for back in (3, 2, 1, 0)]
    return starts, _DATE_WORDS.places(shape)


def _days_before(text: str, months: Iterable[int]) -> Iterator[int]:
    """Where the days start in "10 March", and in "between 3 and 10 March"."""
    for at in months:
        if last := _DAY_BEFORE.search(text, max(at - 11, 0), at):
            yield last.start()
            others = _EARLIER_DAYS.search(text, max(last.start() - 40, 0), last.start())
            if others and _number(others[others.lastindex or 0]) < _number(last[0]):
                yield others.start(others.lastindex or 0)


def _number(day: str) -> int:
    return int(day[:2] if day[:2].isdecimal() else day[0])


def _implied_year(found: re.Match[str], month: int, day: int, written: date, ahead: bool) -> int:
    text, (start, end) = found.string, found.span()
    if later := _YEAR_FOLLOWS.match(text, end):
        return int(later[2]) - (month > MONTHS[fold(later[1])])
    near = max(start - 10, 0)
    if _LOOKS_BACK.search(text, near, start):
        return written.year - ((month, day) > (written.month, written.day))
    days_back = 0 if _LOOKS_AHEAD.search(text, near, start) else 61 if ahead else 182
    earliest = written - timedelta(days_back)
    return earliest.year + ((month, day or 31) < (earliest.month, earliest.day))


def _days(days: int) -> str:
    return _distance(days, "day") if days else "[today]"


def _distance(steps: int, unit: str) -> str:
    span = f"{abs(steps)} {unit}{'s' * (abs(steps) != 1)}"
    return f"[in {span}]" if steps > 0 else f"[{span} ago]"


def _is_date(found: re.Match[str]) -> bool:
    name, text = fold(found["name"]), found.string
    if found["year"] or found["short"]:
        return name not in ("out", "set", "ago") or bool(found["before"]) or " " not in found[0]
    if name in _NEVER_ALONE:
        return bool(found["before"]) and " of " not in found[0] and found[0].count(" ") != 1
    if name not in _DOUBTFUL:
        return True
    timed = bool(_TIME_WORD.search(text, max(found.start() - 10, 0), found.start()))
    if name in ("may", "march", "mar") and found["name"].islower():
        # "2 may fall" and "to march" are no dates.
        preposition = text[max(found.start() - 6, 0) : found.start()].lower()
        sure = preposition.endswith((" in ", "since ", "until ", " of ")) or preposition == "in "
        return bool(found["after"]) or sure or (timed and bool(found["before"]))
    if found["before"] or found["after"] or timed:
        return True
    # In mid-sentence, a capital and no surname after it make a month.
    earlier, later = text[max(found.start() - 2, 0) : found.start()], text[found.end() :][:2]
    return name in ("may", "march") and earlier[:1] not in ".!?" and not later.istitle()
