"""Finds the times and the prices in a table of candles, whichever program wrote it."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from foreseal.errors import InputError
from foreseal.kinds.market.candles import (
    CLOSE,
    COLUMNS,
    HIGH,
    LOW,
    OPEN,
    VOLUME,
    Prices,
    Times,
)
from foreseal.read.cells import is_text
from foreseal.read.headers import loose
from foreseal.read.table import Table

_TIMES = (
    *("open_time", "timestamp", "unix", "datetime", "time", "date"),
    *("ts", "mts", "start", "time_period_start", "utc", "gmt time", "t"),
)
# Failing those, a header such as `time_utc` or `candle_begin`, if there is just one.
_OPENING = re.compile(r"(?i)(?!.*(clos|end)).*(time|date|unix|epoch|opened|begin|start)")
_NAMES = {
    "open": ("open", "open_price", "price_open", "o"),
    "high": ("high", "high_price", "price_high", "h"),
    "low": ("low", "low_price", "price_low", "l"),
    "close": ("close", "close_price", "price_close", "c"),
    "volume": ("volume", "vol", "base_volume", "volume_traded", "v", "tick_volume"),
}
# The columns of a file with no header. No real header has these names.
PLACES = ("first column", "column B", "column C", "column D", "column E", "column F", "column G")
EXPECTED = (*_TIMES[:-1], *(name for names in _NAMES.values() for name in names))
_BINANCE_WIDTH = 12
_CLOCK = r"^\d\d?:\d\d"
# A spreadsheet saves a long number with six digits.
_ROUND = r"^\s*[1-9](?:(?:[.,]\d{1,5})?[Ee]\+(?:0?9|1\d)|\d{5}0{4,}(?:[.,]0+)?)\s*$"
_ROWS_SAMPLED = 50
# Where open, high, low and close lie among the four prices.
_ORDERS = {"": (0, 1, 2, 3), "bitfinex": (0, 2, 3, 1), "coinbase": (2, 1, 0, 3)}
_FITTING_SHARE = 0.99
_ADD_HEADER = "Name the columns in a header: open_time, open, high, low, close, volume."


def plain(table: Table) -> Table:
    """Return the table with any date and time of day in one column."""
    if table.headers[:2] == list(PLACES[:2]) and _is_clock(table, PLACES[1]):
        # MetaTrader 4 writes no header.
        names = dict(zip(table.headers, ("date", "time", *COLUMNS), strict=False))
        table = replace(table, frame=table.frame.rename(names))
    return _with_whole_times(table)


def _with_whole_times(table: Table) -> Table:
    day, clock = table.find("date"), table.find("time")
    if not (day and clock):
        return table
    times = table.text(clock)
    # MetaStock's layout has 93000 for half past nine.
    if times.str.contains(r"^\d{1,6}$").all() and times.str.len_bytes().max() in (5, 6):
        days = table.text(day).str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
        times = days + times.str.zfill(6).str.replace(r"(..)(..)(..)", " $1:$2:$3")
    elif _is_clock(table, clock):
        times = table.text(day) + " " + times
    else:
        return table
    return replace(table, frame=table.frame.with_columns(times.alias(clock)).drop(day))


def _is_clock(table: Table, header: str) -> bool:
    return bool(_sample(table, header).str.contains(_CLOCK).any())


def _sample(table: Table, header: str) -> pl.Series:
    return table.frame[header].head(_ROWS_SAMPLED).cast(pl.String).str.strip_chars()


def has_named_close(table: Table) -> bool:
    return any(map(table.has, _NAMES["close"]))


def opening_headers(table: Table) -> list[str]:
    """Return the names under which the table may hold opening times, the likeliest first."""
    likely = list(filter(_OPENING.match, table.headers))
    usual = list(filter(table.has, (*_TIMES, PLACES[0])))
    return [*usual, *likely] if usual or len(likely) == 1 else []


def opening_times(table: Table, zone: str) -> pl.Series:
    names = opening_headers(table)
    header = table.need(*names or _TIMES, fix=_ADD_HEADER)
    others = (
        h for name in names for h in table.headers if loose(h) == loose(name) != loose(header)
    )
    beside = next((each for each in others if not _is_rounded(table, each)), None)
    if _is_rounded(table, header, beside):
        return _times_beside(table, header, beside, zone)
    return _filled_times(table, header, zone)


def is_unix(table: Table, micros: Times) -> bool:
    """In any unit, a Unix time starts with the digits of the time that was read from it."""
    cells = _sample(table, table.need(*opening_headers(table)))
    return all(cell and cell[:9] == str(at)[:9] for cell, at in zip(cells, micros, strict=False))


def _filled_times(table: Table, header: str, zone: str) -> pl.Series:
    times = table.times(header, zone=zone)
    table.refuse(times.is_null(), header, "is no time. Fill it in, or remove the row.")
    return times


def _times_beside(table: Table, rounded: str, beside: str | None, zone: str) -> pl.Series:
    """Dates stand in for rounded Unix times, if they agree with those that are left whole."""
    is_round = _round_times(table, rounded)
    if not beside:
        problem = "a spreadsheet has rounded these times. Use the file as it was downloaded."
        raise table.error(is_round.arg_true()[0], rounded, problem)
    times, whole = _filled_times(table, beside, zone), table.filter(~is_round)
    whole.refuse(
        whole.times(rounded, zone=zone) != times.filter(~is_round),
        beside,
        f"is not the time under {rounded!r}, which a spreadsheet has rounded in other rows. "
        "Set `time_zone` to that of the dates, or use the file as it was downloaded.",
    )
    return times


def closing_time_header(table: Table) -> str | None:
    is_dump = PLACES[0] in table.headers and len(table.headers) == _BINANCE_WIDTH
    header = PLACES[6] if is_dump else table.find("close_time")
    return None if header and _round_times(table, header).all() else header


def _is_rounded(table: Table, header: str, beside: str | None = None) -> bool:
    """Whether Unix times were cut to 1.70925E+12, which a later save may spell out again."""
    is_round = _round_times(table, header)
    if len(table) > 1 and is_round.head(_ROWS_SAMPLED).all():
        return True
    cells = table.frame[header].filter(is_round)
    if is_text(cells) and cells.cast(pl.String).str.contains("[Ee]").any():
        return True
    if not beside or not cells.is_duplicated().any():
        return False
    # A sound time may be round too, but has no more dates than the others have.
    pairs = table.frame[[header, beside]]
    round_, whole = (pairs.filter(rows).unique()[header] for rows in (is_round, ~is_round))
    return round_.is_duplicated().any() and not whole.is_duplicated().any()


def _round_times(table: Table, header: str) -> pl.Series:
    """Say of each cell whether it is a Unix time with no more digits than a spreadsheet keeps."""
    cells = table.frame[header]
    if cells.dtype.is_temporal():
        return pl.repeat(False, len(table), eager=True)
    return cells.cast(pl.String).str.contains(_ROUND).fill_null(False)


def prices(table: Table, venue: str) -> Prices:
    """Return a row of `COLUMNS` for each row of the file, with NaN for an empty open or close."""
    if PLACES[0] in table.headers:
        rows = _unnamed(table, venue)
    else:
        for needed in ("open", "close"):
            table.need(*_NAMES[needed], fix=_ADD_HEADER)
        headers = [table.find(*_NAMES[column]) for column in COLUMNS]
        # For currencies, MetaTrader 5 counts ticks and leaves the volume at zero.
        ticks, volume = table.find("tickvol"), headers[VOLUME]
        if ticks and not (volume and table.numbers(volume).sum()):
            headers[VOLUME] = ticks
        rows = _numbers(table, headers)
    for column, extreme in ((HIGH, np.maximum), (LOW, np.minimum)):
        if (empty := np.isnan(rows[:, column])).any():
            rows[empty, column] = extreme(rows[empty, OPEN], rows[empty, CLOSE])
    rows[:, VOLUME] = np.nan_to_num(rows[:, VOLUME])
    return rows


def is_coherent(rows: Prices) -> np.ndarray:
    """Say of each candle whether its open and close lie between its low and its high."""
    top = np.maximum(rows[:, OPEN], rows[:, CLOSE])
    bottom = np.minimum(rows[:, OPEN], rows[:, CLOSE])
    return np.asarray(~(top > rows[:, HIGH]) & ~(bottom < rows[:, LOW]))


def _unnamed(table: Table, venue: str) -> Prices:
    """Venues differ in their order of prices, but only one order keeps each within its range."""
    if len(table.headers) <= VOLUME:
        raise InputError(f"{table.name}: too few columns to do without a header. {_ADD_HEADER}")
    rows = _numbers(table, [table.find(place) for place in PLACES[1:6]])
    if len(table.headers) == _BINANCE_WIDTH:
        return rows
    # A few candles can fit two orders. The venue's own is then the one.
    own = max((name for name in _ORDERS if venue.lower().startswith(name)), key=len)
    readings = [np.take(rows, [*_ORDERS[name], VOLUME], axis=1) for name in (own, *_ORDERS)]
    best = max(readings, key=lambda reading: int(is_coherent(reading).sum()))
    if is_coherent(best).mean() < _FITTING_SHARE:
        raise InputError(
            f"{table.name}: it has no header, and in no venue's order of columns do its opens "
            f"and closes lie between its lows and highs. {_ADD_HEADER}"
        )
    return best


def _numbers(table: Table, headers: list[str | None]) -> Prices:
    rows = np.full((len(table), len(COLUMNS)), np.nan)
    for column, header in enumerate(headers):
        if header:
            rows[:, column] = table.numbers(header).to_numpy()
        if header and column != VOLUME and (bad := rows[:, column] <= 0).any():
            table.refuse(pl.Series(bad), header, "is no price. Correct it, or remove the row.")
    return rows
