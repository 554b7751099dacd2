"""Finds one instrument's candles in a table that names tickers, in its header or in a column."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile, zip_longest

import polars as pl

from foreseal.errors import InputError
from foreseal.kinds.market import layouts
from foreseal.kinds.market.candles import MarketSettings
from foreseal.read.headers import distinct_headers, loose, unnamed
from foreseal.read.table import Source, Table

# One level of a header: a label for each column, or "".
Level = tuple[str, ...]

# What pandas writes in the first column of a header's rows.
_CORNERS = ("", "price", "ticker", "date", "datetime")
_MOST_LEVELS = 3
_FIELD = r"(?P<field>(?i:open|high|low|close|volume))"
# Two levels in one name: ('Close', 'ABC'), Close_ABC or ABC.Close.
_TUPLE = re.compile(r"\('(.*)', '(.*)'\)")
_JOINED = re.compile(rf"{_FIELD}[_ .](?P<ticker>.+)"), re.compile(rf"(?P<ticker>.+)[_ .]{_FIELD}")
_NO_TICKERS = {"TIME", "DATE", "PRICE", "ADJ"}
_KNOWN = set(map(loose, layouts.EXPECTED))


def read_instrument(
    source: Source, rules: MarketSettings, read: Callable[..., Table]
) -> tuple[Table, list[str]]:
    """Return the instrument's candles under plain headers, and the tickers that they go by."""
    table = read(source, layouts.EXPECTED, names=layouts.PLACES)
    if len(table) and table.rows[0] > 2 and not layouts.opening_headers(table):
        # The row of tickers may stand above that of the prices' names.
        table = min(table, read(source, ["Ticker"]), key=lambda each: each.rows.head(1).to_list())
    table, levels = _header_levels(table, rules.instrument)
    tickers: list[str] = []
    if len(levels) > 1:
        table, tickers = _instruments_columns(table, levels, rules.instrument)
    table, symbols = _instruments_rows(layouts.plain(table), rules)
    return table, tickers or symbols


def _header_levels(table: Table, instrument: str) -> tuple[Table, list[Level]]:
    """Return the rows of data, and the header's levels: its rows, or the parts of its names."""
    top = tuple(
        "" if header == unnamed(place) else header.rstrip("′")
        for place, header in enumerate(table.headers, start=1)
    )
    if below := list(takewhile(_is_level, _labels(table.frame.head(_MOST_LEVELS - 1)))):
        return _without_levels(table, [top, *below]), [top, *below]
    if layouts.has_named_close(table):
        return table, [top]
    readings = (_split(top, pattern, instrument) for pattern in _JOINED)
    parts = max(readings, key=lambda reading: sum(map(len, reading)))
    return table, list(zip_longest(*parts, fillvalue=""))


def _labels(frame: pl.DataFrame) -> list[Level]:
    return [tuple("" if cell is None else str(cell).strip() for cell in r) for r in frame.rows()]


def _is_level(row: Level) -> bool:
    if row[0]:
        return loose(row[0]) in _CORNERS[1:]
    return all(any(map(str.isalpha, cell)) for cell in row if cell)


def _without_levels(table: Table, levels: Sequence[Level]) -> Table:
    """A download that was appended to another brings its header along."""
    corners = table.text(table.headers[0]).fill_null("").str.to_lowercase()
    doubtful = corners.is_in(_CORNERS).arg_true()
    rows = zip(doubtful, _labels(table.frame[doubtful]), strict=True)
    found = {index: row for index, row in rows if _is_level(row)}
    if foreign := [index for index, row in found.items() if row not in levels]:
        problem = "a header with other tickers or columns starts here. Give it a file of its own."
        raise table.error(foreign[0], None, problem)
    return table.filter(~pl.int_range(len(table), eager=True).is_in(list(found)))


def _split(names: Level, pattern: re.Pattern[str], instrument: str) -> list[Level]:
    joined = list(map(pattern.fullmatch, names))
    # Not the "time" of close_time, or the "Adj" of Adj Close.
    closed = (each["ticker"] for each in joined if each and loose(each["field"]) == "close")
    tickers = {t for t in closed if t == t.upper() or loose(t) == loose(instrument)} - _NO_TICKERS
    parts: list[Level] = []
    for name, match in zip(names, joined, strict=True):
        if match and match["ticker"] in tickers:
            parts.append(match.group("field", "ticker"))
        else:
            parts.append(pair.groups() if (pair := _TUPLE.fullmatch(name)) else (name,))
    return parts


def _instruments_columns(
    table: Table, levels: Sequence[Level], instrument: str
) -> tuple[Table, list[str]]:
    # Judged column by column, a ticker such as LOW would pass for the name of a price.
    is_ticker_first = _prices_named(levels[1]) > _prices_named(levels[0])
    shared, owned, above = {}, {}, ""
    for header, upper, lower, *rest in zip(table.headers, *levels, strict=True):
        # In a workbook, one merged cell stands above several columns.
        above = upper or above
        field, ticker = (lower, above) if is_ticker_first else (above, lower)
        if not (above and lower) or {loose(above), loose(lower)} <= set(_CORNERS):
            labels = (each for each in (*rest, lower, upper) if loose(each) not in ("", "ticker"))
            shared[header] = next(labels, header)
        elif loose(field) in _KNOWN:
            owned[header] = field, ticker
    wanted = _chosen(table, (ticker for _, ticker in owned.values()), instrument)
    names = shared | {h: field for h, (field, ticker) in owned.items() if ticker in wanted}
    frame = table.frame[list(names)]
    frame.columns = distinct_headers(list(names.values()))
    table, first = replace(table, frame=frame), frame.columns[0]
    if shared and not layouts.opening_headers(table):
        # pandas writes its index first, with or without a name.
        table = replace(table, frame=frame.rename({first: "open_time"}))
    return table, wanted


def _prices_named(level: Level) -> tuple[bool, int]:
    named = _KNOWN.intersection(map(loose, level))
    return "close" in named, len(named)


def _instruments_rows(table: Table, rules: MarketSettings) -> tuple[Table, list[str]]:
    """Symbols that follow one another are one instrument, which was renamed."""
    if not (header := table.find("symbol", "ticker")):
        return table, []
    symbols = table.text(header).fill_null("")
    if len(held := symbols.unique(maintain_order=True).to_list()) > 1:
        rows = pl.DataFrame(
            {"symbol": symbols, "at": layouts.opening_times(table, rules.time_zone)}
        )
        spans = rows.group_by("symbol").agg(first=pl.min("at"), last=pl.max("at")).sort("first")
        if not (spans["first"] > spans["last"].shift()).all():
            held = _chosen(table, held, rules.instrument)
            table = table.filter(symbols.is_in(["", *held]))
    return table, list(filter(None, held))


def _chosen(table: Table, tickers: Iterable[str], instrument: str) -> list[str]:
    """Return the instrument's ticker, or else the only one, if there is any."""
    held = list(dict.fromkeys(filter(None, tickers)))
    wanted = [each for each in held if loose(each) == loose(instrument)] or held
    if len(wanted) > 1:
        listed = ", ".join(held)
        raise InputError(f"{table.name}: it holds {listed}. Make one of them the `instrument`.")
    return wanted
