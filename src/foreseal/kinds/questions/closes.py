"""Closing prices by company, whichever tickers they were printed under."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.kinds.questions.entities import TICKER, Entities, Listing, ticker_key
from foreseal.read.table import Table
from foreseal.read.times import Order
from foreseal.record.moments import from_micros, to_micros

DATE = ("date", "day", "time", "timestamp", "fecha", "data")
CLOSE = ("close", "closing price", "close/last", "price", "last", "cierre", "fechamento")
_ADJUSTED = ("adj close", "adjusted close")
_LOCAL_MIDNIGHT = r"[T ]00:00(?::00(?:\.0+)?)? ?[-+]\d\d(?::?\d\d)?$"
_PRINTED = ["listing", "price", "adjusted"]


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
    rows, listings = _with_listings(pl.concat(parts), entities)
    _refuse_faults(rows, tables)
    rows = rows.filter(pl.struct("entity", "day").is_first_distinct()).sort("at")
    return {
        entity: Closes(own["at"].to_physical().to_numpy(), own[_PRINTED], listings)
        for (entity,), own in rows.partition_by("entity", as_dict=True).items()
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
    text = table.text(header)
    if text.str.contains(_LOCAL_MIDNIGHT).any():
        dates = text.str.replace(_LOCAL_MIDNIGHT, "")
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


def _with_listings(rows: pl.DataFrame, entities: Entities) -> tuple[pl.DataFrame, list[Listing]]:
    """Add each row's `entity`, and its `listing` as a place in the list that is returned."""
    changes = [
        (ticker, day)
        for ticker in rows["ticker"].unique().to_list()
        for day in _changes(entities.by_ticker.get(ticker_key(ticker), ()))
    ]
    listings = [company(entities, ticker, day) for ticker, day in changes]
    spans = pl.DataFrame(changes, {"ticker": pl.String, "day": pl.Date}, orient="row")
    spans = spans.with_row_index("listing").with_columns(
        entity=pl.Series([listing.entity for listing in listings], dtype=pl.Categorical)
    )
    dated = rows.with_row_index("place").with_columns(day=pl.col("at").dt.date()).sort("day")
    joined = dated.join_asof(spans, on="day", by="ticker", check_sortedness=False)
    return joined.sort("place").drop("place"), listings


def _changes(spells: Sequence[Listing]) -> list[date]:
    """The days from which a ticker may have another holder."""
    ends = (spell.last + timedelta(1) for spell in spells if spell.last < date.max)
    return sorted({date.min, *(spell.first for spell in spells), *ends})


def _refuse_faults(rows: pl.DataFrame, tables: Sequence[Table]) -> None:
    price, fair = (pl.col(name).cast(pl.Float64, strict=False) for name in ("price", "adjusted"))
    faults = rows.with_columns(is_free=pl.min_horizontal(price, fair) <= 0).filter(
        pl.col("is_free") | (price != price.first().over("entity", "day"))
    )
    for row in faults.head(1).iter_rows(named=True):
        problem = (
            f"{row['ticker']}'s price is not above 0. Correct it."
            if row["is_free"]
            else f"{row['entity']} has two prices on {row['day']}. Keep one, or give each share "
            "class an entity."
        )
        raise tables[row["table"]].error(row["index"], None, problem)
