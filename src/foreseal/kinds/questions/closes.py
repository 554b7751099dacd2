"""Closing prices by company, whichever tickers they were printed under."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.kinds.questions.entities import TICKER, Entities, Listing, ticker_key
from foreseal.read.cells import tidy
from foreseal.read.table import Table
from foreseal.read.times import Order
from foreseal.record.events import Groups, first
from foreseal.record.moments import DAY, EPOCH, from_micros, to_micros
from foreseal.scores.probability import Indices

DATE = ("date", "day", "time", "timestamp", "fecha", "data")
CLOSE = ("close", "closing price", "close/last", "price", "last", "cierre", "fechamento")
_ADJUSTED = ("adj close", "adjusted close")
_LOCAL_MIDNIGHT = r"[T ]00:00(?::00(?:\.0+)?)? ?[-+]\d\d(?::?\d\d)?$"
_CALENDAR = date.max.toordinal() + 1


class Close(NamedTuple):
    at: datetime
    listing: Listing
    # As printed, and as adjusted for splits and dividends where the file has that.
    price: Decimal
    adjusted: Decimal


@dataclass(frozen=True)
class Closes:
    """One company's closes, in order. Only those that are asked for become objects."""

    micros: NDArray[np.int64]
    # A place in `listings`, and the two prices as text.
    printed: pl.DataFrame
    listings: Sequence[Listing]

    def __len__(self) -> int:
        return len(self.micros)

    def __getitem__(self, place: int) -> Close:
        listing, price, adjusted = self.printed.row(place)
        at = from_micros(self.micros.item(place))
        return Close(at, self.listings[listing], Decimal(price), Decimal(adjusted))

    def known_at(self, moment: datetime) -> int:
        """Count the closes up to a moment."""
        return int(self.micros.searchsorted(to_micros(moment), "right"))

    @property
    def spacing(self) -> timedelta:
        """The usual time from one to the next."""
        gaps = np.diff(self.micros)
        return timedelta(microseconds=float(np.median(gaps)) if len(gaps) else 0)


def read_closes(
    tables: Sequence[Table], entities: Entities, order: Order | None
) -> dict[str, Closes]:
    parts = [
        part.with_columns(table=number)
        for number, table in enumerate(tables)
        for part in _price_columns(table, order)
    ]
    if not parts:
        return {}
    rows = pl.concat(parts, rechunk=True)
    micros = rows["at"].to_physical().to_numpy()
    days = micros // DAY + EPOCH.toordinal()
    listings, listed = _listings(rows["ticker"], days, entities)
    companies = Groups.of(pl.Series([listing.entity for listing in listings], dtype=pl.String))
    keys = _keyed(companies.codes[listed], days)
    keys, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
    _refuse_faults(rows, firsts[same], tables, lambda row: listings[listed[row]].entity)
    printed = rows.select(pl.Series("listing", listed), "price", "adjusted")[firsts]
    edges = np.flatnonzero(np.diff(keys // _CALENDAR, prepend=-1, append=-1)).tolist()
    return {
        listings[printed["listing"][a]].entity: Closes(micros[firsts[a:b]], printed[a:b], listings)
        for a, b in pairwise(edges)
    }


def company(entities: Entities, ticker: str, day: date) -> Listing:
    """A ticker that nobody listed held on the day is some other company, with no name."""
    if holder := entities.holder(ticker, day):
        return holder
    key = ticker_key(ticker)
    spells = entities.by_ticker.get(key, ())
    earlier = sum(spell.last < day for spell in spells)
    return Listing(f"{key} (unlisted {earlier + 1})" if spells else key, None, key)


def stated_times(table: Table, header: str, order: Order | None) -> pl.Series:
    """Midnight in an exchange's own zone stands for that date, and not for a time before it."""
    if tidy(table.frame[header].unique()).str.contains(_LOCAL_MIDNIGHT).any():
        dates = table.text(header).str.replace(_LOCAL_MIDNIGHT, "")
        table = replace(table, frame=table.frame.with_columns(dates))
    return table.filled(header, table.times(header, order=order, option="--date-order"))


def day_ends(times: pl.Series) -> pl.Series:
    """To the second, with a bare date as the last second of its day."""
    is_bare = times == times.dt.truncate("1d")
    return (times + timedelta(days=1, seconds=-1)).zip_with(is_bare, times.dt.truncate("1s"))


def _price_columns(table: Table, order: Order | None) -> Iterator[pl.DataFrame]:
    """Read one row for each ticker and day, a file for each ticker, or a column for each."""
    when = table.need(*DATE, fix="Prices have date, ticker and close.")
    at = day_ends(stated_times(table, when, order))
    adjusted, ticker = table.find(*_ADJUSTED), table.find(*TICKER)
    close = table.need(*CLOSE, *_ADJUSTED) if ticker else table.find(*CLOSE, *_ADJUSTED)
    own_name = Path(table.name.removesuffix(".gz")).stem
    for header in [close] if close else [h for h in table.headers if h != when]:
        tickers = table.filled(ticker) if ticker else pl.lit(own_name if close else header)
        prices = table.decimals(header)
        fair = table.decimals(adjusted).fill_null(prices) if adjusted else prices
        rows = pl.select(at=at, price=prices, adjusted=fair).with_columns(ticker=tickers)
        yield rows.with_row_index().drop_nulls("price")


def _listings(
    tickers: pl.Series, days: Indices, entities: Entities
) -> tuple[list[Listing], Indices]:
    """Return the listings, and the place among them of each row's."""
    groups = Groups.of(tickers)
    changes = [
        (code, ticker, day)
        for code, ticker in enumerate(groups.names)
        for day in _changes(entities.by_ticker.get(ticker_key(ticker), ()))
    ]
    starts = [code * _CALENDAR + day.toordinal() for code, _, day in changes]
    listed = np.searchsorted(starts, _keyed(groups.codes, days), "right") - 1
    return [company(entities, ticker, day) for _, ticker, day in changes], listed


def _keyed(codes: Indices, days: Indices) -> Indices:
    """One number for each row, in order of code and then of day."""
    return codes.astype(np.int64) * _CALENDAR + days


def _changes(spells: Sequence[Listing]) -> list[date]:
    """The days from which a ticker may have another holder."""
    ends = (spell.last + timedelta(1) for spell in spells if spell.last < date.max)
    return sorted({date.min, *(spell.first for spell in spells), *ends})


def _refuse_faults(
    rows: pl.DataFrame, firsts: Indices, tables: Sequence[Table], entity_of: Callable[[int], str]
) -> None:
    """`firsts` has, for each row, the first one of the same company and day."""
    price, fair = (rows[name].cast(pl.Float64, strict=False) for name in ("price", "adjusted"))
    is_free = (price <= 0) | (fair <= 0)
    if (place := first(is_free | (price != price[firsts]))) is not None:
        row = rows.row(place, named=True)
        problem = (
            f"{row['ticker']}'s price is not above 0. Correct it."
            if is_free[place]
            else f"{entity_of(place)} has two prices on {row['at'].date()}. Keep one, or give each "
            "share class an entity."
        )
        raise tables[row["table"]].error(row["index"], None, problem)
