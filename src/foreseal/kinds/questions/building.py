"""Builds question banks from closing prices, and from consensus and actual figures."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from foreseal.kinds.questions.closes import DATE, Close, Closes, company, day_ends, stated_times
from foreseal.kinds.questions.entities import TICKER, Entities, Listing
from foreseal.read.table import Table
from foreseal.read.times import Order
from foreseal.record import TIME
from foreseal.record.moments import EPOCH

CONSENSUS = ("consensus", "estimate", "expected", "forecast", "consenso")
_REPORTED = (
    "reported_at",
    "resolved_at",
    "report date",
    "announced_at",
    "announcement date",
    *DATE,
)
_ASKED = ("asked_at", "consensus date", "as_of")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("question", "text"), pl.String),
    **dict.fromkeys(("asked_at", "resolved_at"), TIME),
    **dict.fromkeys(("outcome", "entity", "company", "ticker"), pl.String),
    **dict.fromkeys(("last", "return"), pl.Float64),
}
# No weekend or holiday is longer than this.
_LONGEST_BREAK = timedelta(days=14)


class _Report(NamedTuple):
    ticker: str
    # Each is the end of its day, where the table gives no time.
    asked: datetime
    reported: datetime
    consensus: str
    actual: str | None
    measure: str


Prices = Mapping[str, Closes]


def price_questions(prices: Prices, sessions: int, every: int) -> pl.DataFrame:
    data_end = max((closes[-1].at for closes in prices.values()), default=EPOCH)
    rows = []
    for closes in prices.values():
        spacing = closes.spacing
        longest = 2 * sessions * spacing + _LONGEST_BREAK
        has_ended = data_end - closes[-1].at > spacing + _LONGEST_BREAK
        for place in range(0, len(closes), every):
            start = closes[place]
            later = closes[place + sessions] if place + sessions < len(closes) else None
            row = _price_row(start, sessions)
            if later and later.at - start.at <= longest:
                outcome, change = _outcome(later.adjusted, start.adjusted), _return(start, later)
                row |= {"outcome": outcome, "resolved_at": later.at, "return": change}
            elif later or has_ended:
                # A halt or a delisting stays in the bank, so that survivors are not all there is.
                row |= {"outcome": "void", "resolved_at": (later or closes[-1]).at}
            rows.append(row)
    return _frame(rows)


def _price_row(start: Close, sessions: int) -> dict[str, Any]:
    text = (
        f"Will {_label(start.listing)} close higher {sessions} trading "
        f"session{'s' * (sessions > 1)} from now than its last close of {start.price:f}?"
    )
    return _row(start.listing, start.at, f"{sessions}", text) | {"last": float(start.price)}


def consensus_questions(
    table: Table, prices: Prices, entities: Entities, measure: str, order: Order | None
) -> pl.DataFrame:
    fix = "A consensus table has ticker, reported_at, consensus and actual."
    ticker, reported = table.need(*TICKER, fix=fix), table.need(*_REPORTED, fix=fix)
    expected, actual = table.need(*CONSENSUS, fix=fix), table.need("actual", "reported", fix=fix)
    reported_at = stated_times(table, reported, order)
    asked = table.find(*_ASKED)
    asked_at = (
        stated_times(table, asked, order)
        if asked
        else reported_at.dt.truncate("1d").dt.offset_by("-1d")
    )
    tickers, consensus = table.filled(ticker), table.filled(expected, table.decimals(expected))
    moments = day_ends(asked_at), day_ends(reported_at)
    too_late = (asked_at >= reported_at) | (moments[0] >= moments[1])
    table.refuse(too_late, asked or reported, "is not surely before the report. Correct it.")
    named = table.find("measure", "metric")
    measures = table.text(named).fill_null(measure) if named else [measure] * len(table)
    reports = zip(tickers, *moments, consensus, table.decimals(actual), measures, strict=True)
    bank = _frame([_consensus_row(_Report(*report), prices, entities) for report in reports])
    is_twin = ~bank["question"].is_first_distinct() & bank.to_struct().is_first_distinct()
    table.refuse(is_twin, ticker, "has other figures for the same report above. Keep one row.")
    return bank


def _consensus_row(report: _Report, prices: Prices, entities: Entities) -> dict[str, Any]:
    ticker, asked, reported, consensus, actual, measure = report
    # A table lists the ticker of the day of the report.
    holder = company(entities, ticker, reported.date())
    held = (x for x in entities.by_entity.get(holder.entity, ()) if x.holds(asked.date()))
    listing = next(held, holder)
    text = (
        f"Will {_label(listing)} report {measure} above the consensus of "
        f"{Decimal(consensus):f} in its next results?"
    )
    row = _row(listing, asked, f"{measure}/{reported.date()}", text) | {"resolved_at": reported}
    closes = prices.get(holder.entity)
    before, after = (closes.known_at(moment) if closes else 0 for moment in (asked, reported))
    if closes and before and asked - closes[before - 1].at < _LONGEST_BREAK:
        row["last"] = float(closes[before - 1].price)
        if actual and after < len(closes) and closes[after].at - reported < _LONGEST_BREAK:
            row["return"] = _return(closes[before - 1], closes[after])
    return row | {"outcome": actual and _outcome(Decimal(actual), Decimal(consensus))}


def _frame(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in _SCHEMA}, _SCHEMA)


def _label(listing: Listing) -> str:
    return f"{listing.name} ({listing.ticker})" if listing.name else f"${listing.ticker}"


def _row(listing: Listing, asked: datetime, topic: str, text: str) -> dict[str, Any]:
    return {
        "question": f"{listing.entity}/{asked.date()}/{topic}",
        "text": text,
        "asked_at": asked,
        "entity": listing.entity,
        "company": listing.name,
        "ticker": listing.ticker,
    }


def _outcome(value: Decimal, level: Decimal) -> str:
    return "push" if value == level else "yes" if value > level else "no"


def _return(start: Close, end: Close) -> float:
    return float(end.adjusted / start.adjusted - 1)
