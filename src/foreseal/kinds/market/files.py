"""Reads files of candles into one series, and counts every row that it leaves out."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.background import in_parallel
from foreseal.errors import InputError
from foreseal.kinds.market import layouts
from foreseal.kinds.market.candles import (
    CLOSE,
    HIGH,
    LOW,
    OPEN,
    VOLUME,
    Candles,
    MarketSettings,
    Prices,
    Times,
    stamp,
)
from foreseal.kinds.market.tickers import read_instrument
from foreseal.plurals import counted
from foreseal.progress import progress
from foreseal.read.headers import loose
from foreseal.read.table import Source, Table, read_table
from foreseal.study.model import brief

_SECOND = 1_000_000
# With more rows than this off the commonest spacing, that spacing is not the candles' length.
_STRAY_SHARE = 0.2
# Fewer wide spacings than this could all be gaps.
_TELLING_SPACINGS = 3
_NO = "(?i)^(0|false|no)$"
# A live study's own file has this column. A later row for the same candle corrects an earlier one.
FETCHED_AT = "fetched_at"


class _CandleFile(NamedTuple):
    name: str
    # Several, if the instrument was renamed within the file.
    tickers: list[str]
    length: int
    times: Times
    rows: Prices
    # As a spreadsheet numbers them.
    row_numbers: NDArray[np.uint32]
    left_out: Counter[str]
    is_unix: bool


class CandleFiles(NamedTuple):
    candles: Candles
    # One row of the audit for each file.
    files: list[dict[str, Any]]
    left_out: Counter[str]
    notes: list[str]


def read_candles(
    sources: Mapping[str, Source], rules: MarketSettings, read: Callable[..., Table] = read_table
) -> CandleFiles:
    """Return the files' candles at the protocol's length."""
    # Binance publishes one of these beside each archive.
    sources = {name: each for name, each in sources.items() if ".CHECKSUM" not in name}
    files = []
    # Unpacking and parsing release the interpreter's lock.
    with progress("Reading candles", len(sources)) as step:
        for file in in_parallel(partial(_read, rules=rules, read=read), sources.values()):
            files.append(file)
            step.done += 1
    left_out = sum((file.left_out for file in files), Counter[str]())
    filled = [file for file in files if len(file.times)]
    _check_tickers(filled, rules.instrument)
    candles = Candles.none(rules.step)
    for length in sorted({file.length for file in filled}):
        alike = [file for file in filled if file.length == length]
        more = _joined(alike, left_out).coarsened(rules.step, whole=rules.gaps == "void")
        known, same = candles.compare(more)
        last = more.rows[-1:]
        if known[-1:].any() and _is_start_of(last, candles.since(more.times[-1]).rows[:1]):
            left_out["unfinished"] += int(not same[-1])
            more, known, same = more.where(more.times < more.times[-1]), known[:-1], same[:-1]
        if len(differing := more.times[known & ~same]):
            raise _disagreement("the files of shorter candles", alike[0].name, differing[0])
        candles = candles.overlaid(more)
    return CandleFiles(candles, list(map(_described, files)), +left_out, _notes(filled, rules))


def _read(source: Source, rules: MarketSettings, read: Callable[..., Table]) -> _CandleFile:
    table, tickers = read_instrument(source, rules, read)
    rows = layouts.prices(table, rules.venue)
    micros = layouts.opening_times(table, rules.time_zone).to_physical().to_numpy()
    times = micros // _SECOND
    length = _length(table, micros, rules.step)
    faults = {
        "no open or close": np.isnan(rows[:, OPEN] + rows[:, CLOSE]),
        "not at the start of a candle": micros % (length * _SECOND) != 0,
        "cut short": _is_cut_short(table),
        "unfinished": _is_unfinished(table, source, times + length, length),
    }
    if table.find(FETCHED_AT):
        faults["corrected later"] = ~pl.Series(times).is_last_distinct().to_numpy()
    kept, left_out = np.ones(len(table), bool), Counter({"totals or notes": table.notes})
    for reason, found in faults.items():
        left_out[reason] += int((found & kept).sum())
        kept &= ~found
    numbers, is_unix = table.rows.to_numpy()[kept], layouts.is_unix(table, micros)
    return _CandleFile(
        table.name, tickers, length, times[kept], rows[kept], numbers, left_out, is_unix
    )


def _notes(files: Sequence[_CandleFile], rules: MarketSettings) -> list[str]:
    """What was read in a way that the study may not have meant."""
    notes = []
    if tickers := dict.fromkeys(ticker for file in files for ticker in file.tickers):
        notes.append(f"Read as {rules.instrument}: the candles of {', '.join(tickers)}.")
    if rules.time_zone != "UTC" and (unix := [file.name for file in files if file.is_unix]):
        others = f" and {counted(len(unix) - 1, 'other file')}" if unix[1:] else ""
        notes.append(
            f"`time_zone` has no effect on {Path(unix[0]).name}{others}: Unix times are read as "
            "UTC. If they follow a broker's clock, as MetaTrader's do, save them as dates."
        )
    return notes


def _check_tickers(files: Sequence[_CandleFile], instrument: str) -> None:
    """Files with different tickers pass only as two former names, one after the other."""
    alike = defaultdict[frozenset[str], list[_CandleFile]](list)
    for file in filter(lambda file: file.tickers, files):
        alike[frozenset(map(loose, file.tickers))].append(file)
    # ccxt adds a perpetual's currency of settlement, which its files leave out.
    own = {loose(instrument), loose(instrument.partition(":")[0])}
    for one, other in combinations(alike, 2):
        if any(names & one and names & other for names in alike):
            continue
        times = [np.concatenate([file.times for file in alike[names]]) for names in (one, other)]
        if own & (one | other) or max(map(np.min, times)) <= min(map(np.max, times)):
            first, second = alike[one][0], alike[other][0]
            raise InputError(
                f"{first.name} holds {first.tickers[0]}, but {second.name} holds "
                f"{second.tickers[0]}. A study follows one instrument: take the other's files out "
                "of `data`. If it was renamed, write the same ticker in all of them."
            )


def _length(table: Table, micros: Times, step: int) -> int:
    spacings, counts = np.unique(np.diff(np.sort(micros)), return_counts=True)
    counts = counts * (spacings > 0)
    usual = int(spacings[counts.argmax()]) if counts.any() else step * _SECOND
    if len(micros) and (micros % usual != 0).mean() > _STRAY_SHARE:
        usual = int(np.gcd.reduce(micros, initial=usual))
    if usual % _SECOND or (usual not in spacings and usual < min(step, 60) * _SECOND):
        raise table.error(
            int((micros % (step * _SECOND) != 0).argmax()),
            None,
            "this is not the start of a candle. Give each candle's opening time, not its close.",
        )
    length = usual // _SECOND
    if length % step == 0 and counts.max(initial=0) < _TELLING_SPACINGS:
        return step
    if step % length:
        raise InputError(
            f"{table.name}: its candles are {brief(length)} long, but the protocol needs "
            f"{brief(step)} or a part of that. Use shorter candles, or set "
            f'candle = "{brief(length)}" '
            "with an `interval` and a `lead` that are whole candles."
        )
    return length


def _is_cut_short(table: Table) -> NDArray[np.bool_]:
    """A copy that broke off ends within a row, where a price may have lost its last digits."""
    is_empty = table.frame[table.headers[-1]].is_null().to_numpy()
    return np.asarray(is_empty & (len(table) > 1 and not is_empty[:-1].any()))


def _is_unfinished(table: Table, source: Source, ends: Times, length: int) -> NDArray[np.bool_]:
    """A download usually ends with the candle that was still forming."""
    fetched = table.find(FETCHED_AT)
    unfinished = ends > (np.inf if fetched else time.time())
    if flag := table.find("is_closed", "closed", "complete", "finished", "confirm", "is_final"):
        unfinished |= table.text(flag).str.contains(_NO).fill_null(False).to_numpy()
    if not len(ends):
        return unfinished
    last = len(ends) - 1 - int(ends[::-1].argmax())
    saved_at = source.stat().st_mtime if isinstance(source, Path) else time.time()
    seen_until = [_seconds(table, fetched, last) if fetched else saved_at]
    closed = layouts.closing_time_header(table.take(pl.Series([last])))
    # In any Unix unit, a full candle's closing time starts with the digits of its last second.
    if closed and not str(table.frame[closed][last]).startswith(str(ends[last] - 1)):
        seen_until.append(_seconds(table, closed, last) + 1)
    unfinished[last] |= any(ends[last] - length < moment < ends[last] for moment in seen_until)
    return unfinished


def _seconds(table: Table, header: str, index: int) -> float:
    moment = table.filter(table.rows == table.rows[index]).times(header)[0]
    return float(moment.timestamp()) if moment else np.inf


def _joined(files: Sequence[_CandleFile], left_out: Counter[str]) -> Candles:
    times = np.concatenate([file.times for file in files])
    rows = np.concatenate([file.rows for file in files])
    if (np.diff(times) <= 0).any():
        order = _without_unfinished(files, times, rows)
        left_out["unfinished"] += len(times) - len(order)
        times, rows = times[order], rows[order]
        again = times[1:] == times[:-1]
        differs = again & (rows[1:, :VOLUME] != rows[:-1, :VOLUME]).any(axis=1)
        if differs.any():
            at = int(differs.argmax())
            places = [(file.name, row) for file in files for row in file.row_numbers.tolist()]
            one, other = ("{}, row {}".format(*places[index]) for index in order[at : at + 2])
            raise _disagreement(one, other, times[at])
        left_out["listed twice"] += int(again.sum())
        times, rows = times[np.r_[True, ~again]], rows[np.r_[True, ~again]]
    return Candles(files[0].length, times, rows, int(times[-1]) + files[0].length)


def _without_unfinished(
    files: Sequence[_CandleFile], times: Times, rows: Prices
) -> NDArray[np.intp]:
    """Put the rows in order, less each download's last candle where a later one completes it."""
    is_last = np.concatenate([_ends_a_download(file.times) for file in files])
    # Of one candle's copies, the most complete comes last.
    order = np.lexsort((~is_last, rows[:, HIGH] - rows[:, LOW], rows[:, VOLUME], times))
    fullest = order[times[order].searchsorted(times[order], "right") - 1]
    own, other = rows[order], rows[fullest]
    # Two last candles that differ only in their close leave it open which came later.
    is_later = ~is_last[fullest] | (own != other)[:, [HIGH, LOW, VOLUME]].any(axis=1)
    # Sorting puts a candle's copies side by side in any order, and hides where downloads ended.
    is_copy = np.concatenate([_is_beside_its_copy(file.times) for file in files])
    is_unfinished = (is_last | is_copy)[order] & is_later & (own != other).any(axis=1)
    kept = np.sort(order[~(is_unfinished & _is_start_of(own, other))])
    return kept[np.argsort(times[kept], kind="stable")]


def _ends_a_download(times: Times) -> NDArray[np.bool_]:
    """Downloads may have been pasted under each other, newest last or newest first."""
    steps = np.diff(times)
    is_ascending = (steps > 0).sum() >= (steps < 0).sum()
    return np.asarray(np.r_[steps <= 0, True] if is_ascending else np.r_[True, steps >= 0])


def _is_beside_its_copy(times: Times) -> NDArray[np.bool_]:
    again = np.diff(times) == 0
    return np.asarray(np.r_[again, False] | np.r_[False, again])


def _is_start_of(early: Prices, whole: Prices) -> NDArray[np.bool_]:
    """Whether each candle is what the other could have looked like while it was forming."""
    within = (early[:, HIGH] <= whole[:, HIGH]) & (early[:, LOW] >= whole[:, LOW])
    same_open = early[:, OPEN] == whole[:, OPEN]
    return np.asarray(same_open & within & (early[:, VOLUME] <= whole[:, VOLUME]))


def _disagreement(one: str, other: str, opening: int) -> InputError:
    return InputError(
        f"{one} and {other} disagree on the candle of {stamp(int(opening))} UTC. A study follows "
        "one instrument on one venue: do not mix spot with futures, and keep only the latest "
        "copy of a revised file."
    )


def _described(file: _CandleFile) -> dict[str, Any]:
    span = [stamp(int(t)) for t in (file.times.min(), file.times.max())] if len(file.times) else []
    return {
        "file": Path(file.name).name,
        "candles": len(file.times),
        "length": brief(file.length),
        **dict(zip(("first", "last"), span or (None, None), strict=True)),
    }
