"""Where a table keeps its forecasts, and what form they have."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

import polars as pl

from foreseal.core.types import TYPES
from foreseal.core.types.base import ForecastType, UnusableError
from foreseal.core.types.distribution import Distribution
from foreseal.core.types.numeric import Point, Quantiles
from foreseal.core.types.probability import BINARY, Binary, of_labels
from foreseal.errors import InputError
from foreseal.read.headers import loose
from foreseal.read.names import matching_label, meaning, natural_order, number_in
from foreseal.read.roles import PREFIXED, Roles, without_percent
from foreseal.read.table import Table

_LABELLED = re.compile(r"(?i)(?:probability|prob|p)(?:[\s_(:.]+|-|(?=\w$))(?!value$)(.+?)\)?")
_PERCENTILE = re.compile(r"(?i)(?:p|percentile)[\s_]?(100|\d\d?(?:\.\d+)?)")
_SUFFIXED = re.compile(r"(?i).+[\s_.](?:probability|prob|p)")
# The types whose headers hold a number, such as `q_0.05` or `quantile 5`.
_NUMBERED = {
    each: re.compile(
        rf"(?i)(?:{each.name.rstrip('s')}|{each.prefix})[\s_]*(-?\d*[.,]?\d+(?:e.\d+)?)"
    )
    for each in TYPES.values()
    if each.prefix
}
_FORECAST_ROLE = re.compile(f"p|value|forecast|answer|confidence|{PREFIXED}")
# For each label or level, its header for each forecaster.
Labelled = Mapping[str, Sequence[str]]


class Form(NamedTuple):
    # For each forecaster that has columns of its own: its name, and its header for each role.
    forecasters: Mapping[str, Mapping[str, str]]
    type: ForecastType = Binary()

    @property
    def labels(self) -> tuple[str, ...]:
        return self.type.labels

    @property
    def headers(self) -> list[str]:
        return [header for roles in self.forecasters.values() for header in roles.values()]

    @property
    def is_standard(self) -> bool:
        """Whether the headers are the record's own names for this form."""
        roles = [role for roles in self.forecasters.values() for role in roles]
        own = ["answer", "confidence"] if "answer" in roles else roles
        return list(map(loose, own)) == [loose(without_percent(h)) for h in self.headers]

    def is_filled(self, table: Table) -> bool:
        return any(table.frame[header].count() for header in self.headers)


def find_forms(
    roles: Roles, outcomes: Sequence[str], kind: type[ForecastType] | None
) -> list[Form]:
    """The forms that the headers offer, the likeliest first. `outcomes` is a sample of them.

    One that the rows use comes before an empty one, and the record's own names before a guess.
    `kind` is the type of question that the rows say they are.
    """
    stated = any(_FORECAST_ROLE.fullmatch(role) and any(h) for role, h in roles.stated.items())
    is_numeric = issubclass(kind, Point | Distribution) if kind else are_numbers(outcomes)

    def doubts(form: Form) -> tuple[bool, bool]:
        is_empty = not form.is_filled(roles.table)
        # A column headed "value" is no forecast of yes or no.
        return is_empty, not (stated or (form.is_standard and (form.labels or is_numeric)))

    forms = _stated(roles, is_numeric) if stated else _recognised(roles, outcomes, is_numeric)
    if kind is Binary and not stated:
        forms = chain(forms, _one_each(roles.all("value"), "p"))
    suited = (each for each in forms if not kind or _suits(each, kind, is_numeric))
    return sorted(suited, key=doubts)


def _suits(form: Form, kind: type[ForecastType], is_numeric: bool) -> bool:
    is_binary = form.labels == BINARY
    return bool(form.labels) != is_numeric and (is_numeric or kind is Binary or not is_binary)


def _stated(roles: Roles, is_numeric: bool) -> Iterator[Form]:
    if columns := roles.stated_labels("p"):
        whole = _with_own_names(roles, columns, _LABELLED)
        yield _labelled(whole if whole != columns and _sum_to_one(roles.table, whole) else columns)
    if "p" in roles.stated:
        yield from _one_each(roles.all("p"), "p")
    if "answer" in roles.stated or "confidence" in roles.stated:
        yield from _answered(roles)
    for kind, pattern in _NUMBERED.items():
        if columns := roles.stated_labels(kind.prefix):
            yield _numbered(kind, _with_own_names(roles, columns, pattern))
    if "value" in roles.stated:
        yield from _one_each(roles.all("value"), "value")
    if "forecast" in roles.stated:
        yield from _one_each(roles.all("forecast"), "value" if is_numeric else "p")


def _with_own_names(roles: Roles, named: Labelled, pattern: re.Pattern[str]) -> Labelled:
    """`--column p_H=home` names one label, and `p_D` and `p_A` may have their names already."""
    own = {label: [h] for label, h in _matching(pattern, roles.free()).items() if "_" in h}
    if not own or own.keys() & named.keys() or any(len(found) > 1 for found in named.values()):
        return named
    place = roles.table.headers.index
    return dict(sorted({**named, **own}.items(), key=lambda pair: place(pair[1][0])))


def _recognised(roles: Roles, outcomes: Sequence[str], is_numeric: bool) -> Iterator[Form]:
    table, free = roles.table, roles.free()
    labelled = _paired_with_outcomes(table, free) or _matching(_LABELLED, free)
    plain = roles.all("p")
    if is_numeric and _are_percentiles(table, found := _matching(_PERCENTILE, free)):
        yield _numbered(Quantiles, _with_median(table, found))
        return
    if not ("no" in map(meaning, labelled) and set(plain) <= set(labelled.values())):
        yield from _one_each(plain, "p")
    if len(labelled) == 1 or (labelled and _are_labels(table, labelled, outcomes)):
        yield _labelled({label: [header] for label, header in labelled.items()})
    yield from _one_each(list(labelled.values()), "p")
    yield from _answered(roles)
    for kind, pattern in _NUMBERED.items():
        if (is_numeric or not plain) and (found := _matching(pattern, free)):
            own = {number: [header] for number, header in found.items()}
            yield _numbered(kind, _with_median(table, found) if kind is Quantiles else own)
    yield from _one_each([h for h in free if _SUFFIXED.fullmatch(without_percent(h))], "p")
    yield from _one_each(roles.all("value"), "value")
    yield from _one_each(roles.all("forecast"), "value" if is_numeric else "p")


def _are_percentiles(table: Table, columns: Mapping[str, str]) -> bool:
    """Are these amounts, as `p5` and `p95` are, or the chances of numbers, as `p0` and `p1` are?"""
    levels = set(map(float, columns))
    is_interval = len(levels) > 1 and levels == {100 - level for level in levels}
    return is_interval and not _sum_to_one(table, {k: [h] for k, h in columns.items()})


def _with_median(table: Table, columns: Mapping[str, str]) -> Labelled:
    """Q1 and Q3 are quartiles, and a column headed "median" is one more quantile."""
    if {"1", "3"} <= columns.keys() <= {"1", "2", "3"}:
        columns = {str(int(quartile) / 4): header for quartile, header in columns.items()}
    levels = [number_in(level) or 0 for level in columns]
    middle, median = 50 if max(levels) > 1 else 0.5, table.find("median")
    more = {str(middle): median} if median and middle not in levels else {}
    return {level: [header] for level, header in {**columns, **more}.items()}


def without_open_ends(table: Table, form: Form) -> Form:
    """Levels 0 and 1 count only where every forecast has a finite number for them."""
    levels = dict(zip(form.type.columns, form.type.levels, strict=False))
    inner = {role: level for role, level in levels.items() if 0 < level < 1}
    if len(inner) in (0, len(levels)):
        return form
    for headers in form.forecasters.values():
        numbers = pl.DataFrame({r: table.numbers(h, strict=False) for r, h in headers.items()})
        is_open = ~pl.all_horizontal(pl.exclude(*inner).is_finite().fill_null(False))
        if len(numbers.drop_nulls(list(inner)).filter(is_open)):
            kept = {who: {r: own[r] for r in inner} for who, own in form.forecasters.items()}
            return Form(kept, Quantiles(tuple(inner.values())))
    return form


def are_numbers(outcomes: Sequence[str]) -> bool:
    """Between 0 and 1, they are the prices of open markets only if others have settled."""
    meanings = {meaning(text) for text in outcomes if number_in(text) is not None}
    return None in meanings or ("open" in meanings and not set(BINARY) & {*map(meaning, outcomes)})


def _matching(pattern: re.Pattern[str], headers: Sequence[str]) -> dict[str, str]:
    found = ((pattern.fullmatch(without_percent(header)), header) for header in headers)
    return {match[1]: header for match, header in found if match}


def _paired_with_outcomes(table: Table, headers: Sequence[str]) -> dict[str, str]:
    """Columns such as `prob1` and `prob2`, beside `prob1_outcome` and `prob2_outcome`."""
    pairs = {h: table.find(f"{h}_outcome") for h in headers if h.lower().startswith("p")}
    paired = [header for header, outcome in pairs.items() if outcome]
    # Naming one of these outcomes picks its forecast.
    paired = [header for header in paired if pairs[header] not in headers] or paired
    stem = len(_stem([header.lower() for header in paired])) if len(paired) > 1 else 0
    return {header[stem:] or header: header for header in paired}


def _stem(headers: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*headers, strict=False))
    return "".join(letters[0] for letters in shared)


def _are_labels(table: Table, columns: Mapping[str, str], outcomes: Sequence[str]) -> bool:
    """Are these the outcomes' probabilities, as `p_H` is, or forecasters, as `p_gpt` is?"""
    labels = list(columns)
    yes_or_no = (text for text in outcomes if meaning(text) in BINARY)
    if all(matching_label(text, labels) for text in yes_or_no) or all(map(meaning, labels)):
        return True
    return _sum_to_one(table, {label: [header] for label, header in columns.items()})


def _sum_to_one(table: Table, columns: Labelled) -> bool:
    numbers = pl.DataFrame({k: table.numbers(h[0], strict=False) for k, h in columns.items()})
    totals = numbers.sum_horizontal(ignore_nulls=False)
    whole = totals.is_between(0.98, 1.02) | totals.is_between(98, 102)
    return whole.sum() >= 0.9 * whole.count()


def _one_each(headers: Sequence[str], role: str) -> Iterator[Form]:
    forecasters = {without_percent(header) or header: {role: header} for header in headers}
    if forecasters:
        yield Form(forecasters) if role == "p" else Form(forecasters, Point())


def _answered(roles: Roles) -> Iterator[Form]:
    answer, confidence = roles.one("answer"), roles.one("confidence")
    if answer and confidence:
        yield Form({without_percent(confidence): {"answer": answer, "p": confidence}})


def _labelled(columns: Labelled) -> Form:
    meanings = [meaning(label) for label in columns]
    if len(columns) == 1:
        role = "p_no" if meanings == ["no"] else "p"
        return Form(_by_forecaster({role: next(iter(columns.values()))}, "p"))
    labels = tuple(natural_order(list(columns)))
    if sorted(map(str, meanings)) == list(BINARY):
        columns, labels = dict(zip(map(str, meanings), columns.values(), strict=True)), BINARY
    roles = {f"p_{label}": columns[label] for label in labels}
    return Form(_by_forecaster(roles, "p"), of_labels(labels))


def _numbered(kind: type[ForecastType], columns: Labelled) -> Form:
    by_number = {number_in(text) or 0.0: headers for text, headers in columns.items()}
    try:
        if len(by_number) < len(columns):
            raise UnusableError("they are not distinct numbers")
        found = kind.numbered(sorted(by_number))
    except UnusableError as error:
        raise InputError(
            f"the {kind.name} columns {', '.join(columns)} cannot be read: {error}. "
            f"Name the columns like {kind.prefix}_0.05, or pass --column {kind.prefix}_0.05=HEADER."
        ) from None
    roles = dict(zip(found.columns, map(by_number.__getitem__, sorted(by_number)), strict=True))
    return Form(_by_forecaster(roles, kind.prefix), found)


def _by_forecaster(roles: Labelled, default: str) -> dict[str, dict[str, str]]:
    """The first header of each role makes one forecaster, the second another, and so on."""
    if len(set(map(len, roles.values()))) > 1:
        raise InputError(f"--column: give each of {', '.join(roles)} once for every forecaster.")
    forecasters: dict[str, dict[str, str]] = {}
    for headers in zip(*roles.values(), strict=True):
        stem = _stem([without_percent(header) for header in headers])
        name = re.sub(r"(?:[\s_(:.-]+(?:0[.,]\d*)?)$", "", stem) or default
        name = default if name.lower() == default else name
        forecasters[headers[0] if name in forecasters else name] = dict(
            zip(roles, headers, strict=True)
        )
    return forecasters
