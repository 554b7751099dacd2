"""Reads a bank of questions."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import repeat
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Self

import polars as pl
from pydantic import Field, model_validator

from foreseal.core.times import REST_OF_DAY
from foreseal.core.types.base import ForecastType
from foreseal.core.types.numeric import Point, Quantiles
from foreseal.core.types.probability import BINARY
from foreseal.errors import InputError
from foreseal.kinds.questions.types import OPTIONS, read_outcomes, read_quotes, read_types
from foreseal.read.cells import shared_cells
from foreseal.read.layouts import forecastbench
from foreseal.read.outcomes import yes_or_no
from foreseal.read.roles import COMMON_NAMES
from foreseal.read.table import Table
from foreseal.study import Study
from foreseal.study.model import Paths
from foreseal.study.settings import Settings
from foreseal.text.entities import TICKER

_TEXT = ("text", "question text", "title", "texto")
_BACKGROUND = ("context", "background", "resolution criteria")
_ID = ("question", "question id", "id")
_EXPECTED = (*_ID, *_TEXT, "asked_at", "resolved_at", "outcome")
_FIX = "A bank has question, text, asked_at, resolved_at and outcome."
_RECORDS_OWN = {"forecaster", "p", "value", "series", "data", "entry", "problem", "served"}
ODDS = ("odds_yes", "odds_no")


class QuestionSettings(Settings):
    entities: Paths = ()
    context: Paths = ()
    context_items: int = Field(default=20, ge=0)
    # Further columns of the bank that were known when a question was asked.
    known: Paths = ()
    # Unset, it is on in a backtest and off in a live study.
    mask: bool | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    # The levels at which a numeric question is answered. With none, the answer is one number.
    quantiles: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _levels_are_shares(self) -> Self:
        if not all(0 < level < 1 for level in self.quantiles):
            raise ValueError("`quantiles` lie between 0 and 1, such as [0.1, 0.5, 0.9]")
        return self

    @property
    def numeric(self) -> ForecastType:
        return Quantiles(tuple(sorted(set(self.quantiles)))) if self.quantiles else Point()


class BankRow(NamedTuple):
    """One asking of a question."""

    id: str
    asked_at: datetime
    text: str
    background: str
    entity: str | None
    company: str | None
    ticker: str | None
    # The columns that were known when it was asked.
    known: Mapping[str, Any]
    outcome: str | None
    resolved_at: datetime | None
    # Every other column. Any of them could give the outcome away, so no forecaster sees them.
    later: Mapping[str, Any]
    # None stands for yes or no.
    type: ForecastType | None = None
    may_abstain: bool = False
    # The forecasts of the columns that are forecasters, by name.
    quotes: Mapping[str, tuple[float, ...] | None] = {}

    @property
    def labels(self) -> tuple[str, ...]:
        """A numeric question has none."""
        return self.type.labels if self.type else BINARY

    def retyped(self, sealed: ForecastType | None) -> "BankRow":
        """As a live study sealed it. Quotes follow their options, and are lost if those differ."""
        if sealed == self.type:
            return self
        row, quotes = self._replace(type=sealed), dict.fromkeys(self.quotes)
        for name, quote in self.quotes.items():
            if quote and sealed and self.labels and set(self.labels) == set(row.labels):
                shares = (1 - sum(quote), *quote)[-len(self.labels) :]
                quotes[name] = sealed.values([shares[self.labels.index(x)] for x in row.labels])
        return row._replace(quotes=quotes)


class Bank(NamedTuple):
    # In order of time.
    items: list[BankRow]
    # Rows, by reason.
    left_out: Counter[str]
    # Those of the wanted columns of forecasts that it has.
    quoted: set[str]
    # By question, a row that was left out because it was resolved before it was asked.
    overtaken: dict[str, BankRow]


def read_bank(study: Study, settings: QuestionSettings, quoted: Collection[str]) -> Bank:
    left_out: Counter[str] = Counter()
    items: dict[tuple[str, datetime], BankRow] = {}
    # For each question, an asking that has its outcome if any has.
    fullest: dict[str, BankRow] = {}
    overtaken: dict[str, BankRow] = {}
    tables = list(_tables(study.tables(expect=_EXPECTED)))
    for table in tables:
        for index, item in enumerate(_items(table, settings, quoted)):
            key, twin = item[:2], None
            if (other := fullest.setdefault(item.id, item)) is not item:
                if problem := _conflict(item, other, twin := items.get(key)):
                    raise table.error(index, None, f"{item.id!r} {problem}")
                fullest[item.id] = other if other.outcome else item
            if item.outcome and item.resolved_at and item.resolved_at < item.asked_at:
                left_out["resolved before it was asked"] += 1
                overtaken[item.id] = item
                continue
            if twin:
                left_out["listed twice"] += 1
            items[key] = twin if twin and twin.outcome else item
    found = {name for name in quoted if any(table.find(name) for table in tables)}
    return Bank(sorted(items.values(), key=attrgetter("asked_at")), left_out, found, overtaken)


def _conflict(item: BankRow, other: BankRow, twin: BankRow | None) -> str | None:
    """`other` is an earlier row of the same question, and `twin` one of the same asking."""
    if other.type != item.type:
        return "has two types, or two sets of options. Give each its own id."
    if item.outcome and other.outcome not in (None, item.outcome):
        return "has two outcomes. Correct one."
    return "is the id of two texts. Rename one." if twin and twin.text != item.text else None


def _tables(tables: Sequence[Table]) -> Iterator[Table]:
    results = {_round(table): table for table in tables if forecastbench.is_resolution_set(table)}
    rounds = {_round(table) for table in tables if forecastbench.is_question_set(table)}
    if alone := results.keys() - rounds:
        name = results[min(alone)].name
        raise InputError(f"{name}: this resolution set needs its question set. Add it to `data`.")
    for table in tables:
        if forecastbench.is_question_set(table):
            bank = forecastbench.bank(table, results.get(_round(table)))
            yield replace(bank, about={"is_market": forecastbench._is_market(bank)})
        elif not forecastbench.is_resolution_set(table):
            yield table


def _round(table: Table) -> str:
    return str(table.about.get("forecast_due_date") or table.about.get("question_set"))[:10]


def _items(table: Table, settings: QuestionSettings, quoted: Collection[str]) -> Iterator[BankRow]:
    order = settings.date_order
    text, name = table.need(*_TEXT, fix=_FIX), table.need(*_ID, fix=_FIX)
    asked, resolved = (
        table.need(*table.zoned(*COMMON_NAMES[role]), fix=_FIX)
        for role in ("asked_at", "resolved_at")
    )
    outcome = table.need(*COMMON_NAMES["outcome"], fix=_FIX)
    times = partial(table.times, order=order, option="`date_order`")
    asked_at, resolved_at = times(asked), times(resolved, ends=True)
    types = read_types(table, settings.numeric)
    outcomes = pl.Series(read_outcomes(table, outcome, types), dtype=pl.String)
    ids, texts, asked_at = table.filled(name), table.filled(text), table.filled(asked, asked_at)
    undated = ~outcomes.is_in(["push", "void"]) & resolved_at.is_null()
    table.refuse(undated, resolved, "must say when the outcome became known. Fill it in.")

    background = list(filter(None, map(table.find, _BACKGROUND)))
    stated = [table.need(each, fix="Correct `known` in the study.") for each in settings.known]
    quotes = {each: header for each in quoted if (header := table.find(each))}
    hindsight = {outcome, resolved, table.find("return")}
    hindsight |= {table.find("reaction")} if table.find("entered_at") else set()
    for header in {*stated, *quotes.values()} & hindsight:
        fix = "Edit `known`." if header in stated else "Name another column as the forecaster."
        raise InputError(f"{table.name}: {header!r} is not known when asked. {fix}")
    known = list(dict.fromkeys([*filter(None, map(table.find, ("last", *ODDS))), *stated]))
    company = ("company", "name") if table.find(*TICKER) else ("company",)
    named = (table.find(*names) for names in (("entity",), company, TICKER))
    abstain, options = table.find("may_abstain"), any(types) and table.find(*OPTIONS)
    taken = {name, text, asked, resolved, outcome, abstain, options, *background, *known}
    later = _columns(
        table, [h for h in table.headers if h not in taken or h in {*known} & _RECORDS_OWN]
    )
    rows = zip(
        ids.to_list(),
        shared_cells(asked_at),
        texts.to_list(),
        _joined([table.text(header) for header in background]),
        *(shared_cells(table.text(h)) if h else repeat(None) for h in named),
        _rows(_columns(table, known, numeric=True)),
        shared_cells(outcomes),
        shared_cells(_settled(asked_at, resolved_at, outcomes)),
        _rows({f"input_{k}" if k in _RECORDS_OWN else k: v for k, v in later.items()}),
        types,
        (yes_or_no(table, abstain) == "yes").fill_null(False) if abstain else repeat(False),
        _rows({each: read_quotes(_crowd(table, h), h, types) for each, h in quotes.items()}),
        strict=False,
    )
    return map(BankRow._make, rows)


def _crowd(table: Table, header: str) -> Table:
    """In ForecastBench, the value of a data series stands where a market's price would."""
    is_forecast = table.about.get("is_market", True)
    return replace(table, frame=table.frame.with_columns(pl.when(is_forecast).then(pl.col(header))))


def _settled(asked: pl.Series, resolved: pl.Series, outcomes: pl.Series) -> pl.Series:
    """A bare date that is the day of asking means its end. A void question needs no date."""
    is_that_day = ((resolved == asked.dt.truncate("1d")) & (resolved < asked)).fill_null(False)
    settled = (resolved + REST_OF_DAY).zip_with(is_that_day, resolved).fill_null(asked)
    return settled.zip_with(outcomes.is_not_null(), resolved)


def _joined(columns: Sequence[pl.Series]) -> Iterable[str]:
    if not columns:
        return repeat("")
    return pl.select(pl.concat_str(columns, separator="\n", ignore_nulls=True)).to_series()


def _columns(table: Table, headers: Sequence[str], *, numeric: bool = False) -> dict[str, Any]:
    """Return cells by header. With `numeric`, a column of numbers alone gives numbers."""
    roles = {table.find(role): role for role in ("last", "return", *ODDS)}
    columns = {}
    for header in headers:
        if header in roles:
            columns[roles[header]] = table.numbers(header).to_list()
        else:
            cells = table.text(header)
            numbers = table.numbers(header, strict=False) if numeric else cells
            # The Record would take these for columns of its own.
            name = f"input_{header}" if header.startswith(("p_", "odds_", "opens_at")) else header
            # A time is no amount, and nor is a code such as 02134.
            is_amount = numeric and not table.frame[header].dtype.is_temporal()
            is_amount = is_amount and not cells.str.contains(r"^0\d+$").any()
            are_numbers = is_amount and numbers.count() == cells.count()
            columns[name] = numbers.to_list() if are_numbers else shared_cells(cells)
    return columns


def _rows(columns: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    """With no column, the rows never end."""
    cells = zip(*columns.values(), strict=True)
    return map(dict, map(zip, repeat(list(columns)), cells)) if columns else repeat({})
