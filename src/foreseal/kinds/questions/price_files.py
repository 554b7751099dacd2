"""Finds the days, tickers and closes in a table of prices, however it is laid out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl

from foreseal.kinds.questions.entities import TICKER
from foreseal.read.cells import tidy
from foreseal.read.files import STDIN, name_of
from foreseal.read.headers import loose
from foreseal.read.table import FRAME, Table
from foreseal.read.times import Order

DATE = ("date", "day", "time", "timestamp", "fecha", "data")
CLOSE = ("close", "closing price", "close/last", "price", "last", "cierre", "fechamento")
_ADJUSTED = ("adj close", "adjusted close")
_LOCAL_MIDNIGHT = r"[T ]00:00(?::00(?:\.0+)?)? ?[-+]\d\d(?::?\d\d)?$"
_FIX = "Prices have date, ticker and close. Each list of companies needs its own --entities."
_NAMELESS = "ASSET"

# The tickers, and the headers of their closes and of any adjusted closes.
_Columns = tuple[pl.Series | pl.Expr, str, str | None]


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


def price_columns(table: Table, order: Order | None) -> Iterator[pl.DataFrame]:
    if _is_stacked(table):
        when, columns = table.headers[0], _stacked_columns(table)
        table = table.filter(table.rows > table.rows[1])
    else:
        when = table.need(*DATE, fix=_FIX)
        columns = _plain_columns(table, when)
    at = day_ends(stated_times(table, when, order))
    for tickers, close, adjusted in columns:
        prices = table.decimals(close)
        fair = table.decimals(adjusted).fill_null(prices) if adjusted else prices
        rows = pl.select(at=at, price=prices, adjusted=fair).with_columns(ticker=tickers)
        yield rows.with_row_index().drop_nulls("price")


def _plain_columns(table: Table, when: str) -> list[_Columns]:
    """One row for each ticker and day, a file for each ticker, or a column for each."""
    adjusted = table.find(*_ADJUSTED)
    if ticker := table.find(*TICKER, "new ticker"):
        return [(table.filled(ticker), table.need(*CLOSE, *_ADJUSTED, fix=_FIX), adjusted)]
    if not (close := table.find(*CLOSE, *_ADJUSTED)):
        return [(pl.lit(header), header, None) for header in table.headers if header != when]
    is_file = table.name not in (FRAME, name_of(STDIN))
    ticker = Path(table.name.removesuffix(".gz")).stem if is_file else _NAMELESS
    return [(pl.lit(ticker), close, adjusted)]


def _is_stacked(table: Table) -> bool:
    """yfinance heads its columns with three rows, which start with Price, Ticker and Date."""
    labels = [loose(str(label)) for label in table.frame.to_series().head(2)]
    return labels in (["ticker", "date"], ["ticker", "datetime"])


def _stacked_columns(table: Table) -> list[_Columns]:
    tickers = table.frame.head(1).select(pl.all().cast(pl.String).str.strip_chars()).row(0)

    def by_ticker(names: Sequence[str]) -> dict[str, str]:
        wanted, pairs = set(map(loose, names)), zip(tickers[1:], table.headers[1:], strict=True)
        return {ticker: header for ticker, header in pairs if ticker and loose(header) in wanted}

    adjusted = by_ticker(_ADJUSTED)
    closes = adjusted | by_ticker(CLOSE)
    return [(pl.lit(ticker), close, adjusted.get(ticker)) for ticker, close in closes.items()]
