"""The occasions on which a record's scored questions were asked, and who has a row for each."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.core.groups import Groups
from foreseal.core.record import Record
from foreseal.core.scores import Floats, Indices, Mask
from foreseal.core.times import DAY
from foreseal.core.types.base import Schedule
from foreseal.errors import InputError
from foreseal.read.headers import loose
from foreseal.read.times import parse_times
from foreseal.stats.method import METHOD

# Microseconds since 1970, UTC.
Times = NDArray[np.int64]
INSTRUMENT = ("instrument", "ticker", "symbol", "asset", "entity")
CATEGORY = ("category", "source", "topic", "competition", "league", "sport", "sector")
_REGION = ("location", "region", "country")
# Where an outcome is measured, or of what.
PLACE = (
    *(*_REGION, "county", "city", "station", "site", "store", "store_id"),
    *("unique_id", "series", "series_id", "sku", "item", "item_id", "product"),
)
# A series' forecasts share their errors for some horizons, and few lie near so long a block's ends.
_HORIZONS_IN_A_BLOCK = 3


def schedule_of(record: Record) -> tuple[Schedule, Indices, Indices]:
    """Return the schedule, a row for each slot, and each row's slot: −1 where it is not scored."""
    frame = record.frame
    resolves_by = scheduled_times(record)
    is_scored = frame["outcome"].is_not_null().to_numpy() & ~is_early(record, resolves_by)
    scored = slice(None) if is_scored.all() else is_scored
    event = frame["event"].to_numpy()[scored]
    first, slots = _slots(event, _times(frame["asked_at"])[scored])
    row = first if isinstance(scored, slice) else np.flatnonzero(scored)[first]
    slot_of_row = np.full(frame.height, -1, dtype=np.int32)
    slot_of_row[scored] = slots

    rows = as_slice(row)
    asked_at, resolved_at = (_times(frame[name])[rows] for name in ("asked_at", "resolved_at"))
    clock = resolved_at if resolves_by is None else resolves_by[rows]
    schedule = Schedule(
        event=event[first],
        asked_at=asked_at,
        opens_at=_times(frame["opens_at"])[rows],
        resolved_at=np.maximum(resolved_at, clock),
        clock=clock,
        outcome=frame["outcome"].gather(row).to_numpy(),
        last=_last(record, scored, slots, len(row)),
        series=_series(record, row, clock - asked_at),
        weight=_weights(record, row),
    )
    return schedule, row, slot_of_row


def scheduled_times(record: Record) -> Times | None:
    """For each row, when its question was to resolve, or else when it did. None if none says."""
    column = first_column(record.frame, "resolves_by")
    if column is None or not record.timed or not column.count():
        return None
    latest = (
        parse_times(column, strict=False).alias("by").to_frame().with_columns(record.frame["event"])
    )
    stated = latest.select(pl.col("by").max().over("event")).to_series()
    return _times(stated.fill_null(record.frame["resolved_at"]))


def is_early(record: Record, resolves_by: Times | None) -> Mask:
    """The rows whose question was not yet due when the record was read.

    Those of them that have resolved did so because of how they came out. The record's latest
    event is all that shows when it was read.
    """
    frame = record.frame
    if resolves_by is None:
        return np.zeros(frame.height, np.bool_)
    settled = _times(frame["resolved_at"].filter(frame["status"] != "open"))
    asked = _times(frame["asked_at"].filter(frame["asked_at"] < frame["resolved_at"]))
    today = max(settled.max(initial=0), asked.max(initial=0)) // DAY
    return np.asarray(resolves_by // DAY > today)


def _weights(record: Record, row: Indices) -> Floats:
    if (column := first_column(record.frame, "weight")) is None:
        return np.broadcast_to(1.0, len(row))
    weight = column.cast(pl.Float64, strict=False).fill_nan(None)
    rows = record.frame.select("question", "event", weight=weight)
    own = pl.col("weight")
    faults = rows.filter((own < 0) | own.is_infinite() | (own != own.max().over("event")))
    if faults.height:
        raise InputError(
            f"Column {column.name!r}: question {faults['question'][0]!r} needs one weight, of zero "
            "or more. Correct it, or pass --column weight= if this is no question's weight."
        )
    return rows.select(own.max().over("event").fill_null(1)).to_series().to_numpy()[row]


def first_column(frame: pl.DataFrame, *names: str) -> pl.Series | None:
    """The first of these columns that a record has, however its header is written."""
    headers = {loose(name): name for name in frame.columns}
    columns = (frame[headers[key]] for key in map(loose, names) if key in headers)
    return next((each for each in columns if not each.dtype.is_nested()), None)


def codes_of(*columns: pl.Series | NDArray[Any]) -> Indices:
    """A dense code for each distinct row of some columns."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        groups = Groups.of(pl.Series(column))
        codes = codes * len(groups.names) + groups.codes
    return Groups.of(pl.Series(codes)).codes if columns[1:] else codes


def horizons(record: Record, row: Indices, lengths: Times) -> Indices:
    """As the record names them, or else to within a factor of two."""
    stated = first_column(record.frame, "horizon")
    doublings = np.log2(lengths.clip(min=1) / DAY).round().astype(np.int64)
    return codes_of(doublings if stated is None else stated[row])


def base_questions(record: Record, row: Indices, schedule: Schedule) -> Indices | None:
    """A code for the question that each slot is one horizon of. None where none has several.

    Among many series of amounts, the overlapping windows of one are one question too.
    """
    if not record.type.is_forecast:
        return None
    are_amounts = not record.type.labels
    named = first_column(record.frame, "base_question")
    series = first_column(record.frame, *INSTRUMENT, *_REGION * are_amounts)
    if named is not None:
        codes = codes_of(named[row].cast(pl.String).fill_null(record.frame["question"][row]))
    elif series is not None and not series.has_nulls():
        askings = pl.DataFrame({"event": schedule.event, "at": schedule.asked_at})
        first = askings.select(pl.min("at").over("event"))["at"].to_numpy()
        codes = codes_of(series[row], first)
        has_horizons = are_amounts and _joins_events(codes, schedule)
        if has_horizons and series.n_unique() >= METHOD.fewest_units:
            block = _HORIZONS_IN_A_BLOCK * max(int((schedule.clock - first).max()), 1)
            codes = codes_of(series[row], (first - first.min()) // block)
    else:
        return None
    return codes if _joins_events(codes, schedule) else None


def _joins_events(codes: Indices, schedule: Schedule) -> bool:
    return len(np.unique(codes)) < len(np.unique(schedule.event))


def _series(record: Record, row: Indices, lengths: Times) -> Indices:
    if record.type.labels or "last" not in record.frame:
        return np.broadcast_to(0, len(row))
    instrument = first_column(record.frame, *INSTRUMENT)
    return codes_of(
        horizons(record, row, lengths), *([] if instrument is None else [instrument[row]])
    )


def as_slice(places: Indices) -> Indices | slice:
    """Places that run without a gap become a slice, so that taking them copies nothing."""
    spans = len(places) and places[-1] - places[0] == len(places) - 1
    if spans and (places[1:] > places[:-1]).all():
        return slice(int(places[0]), int(places[-1]) + 1)
    return places


def column_named(frame: pl.DataFrame, name: str, purpose: str) -> pl.Series:
    """Find a column whatever its letter case, or say which there are."""
    loosely = {column.strip().casefold(): column for column in frame.columns}
    # The user's own column is renamed where the record has one of that name.
    own = None if name == "question" else loosely.get(f"input_{name.strip().casefold()}")
    found = own or (name if name in frame.columns else loosely.get(name.strip().casefold()))
    if found is None:
        raise InputError(
            f"There is no column {name!r} to {purpose}. The record has: {', '.join(frame.columns)}."
        )
    return frame[found]


def _last(record: Record, scored: slice | NDArray[np.bool_], slots: Indices, count: int) -> Floats:
    """Each slot's last price, from whichever of its rows states one."""
    if record.type.labels or "last" not in record.frame:
        return np.broadcast_to(np.nan, count)
    stated, last = record.frame["last"].to_numpy()[scored], np.full(count, np.nan)
    known = np.isfinite(stated)
    last[slots[known]] = stated[known]
    return last


def _times(column: pl.Series) -> Times:
    return column.to_physical().to_numpy()


def _slots(event: Indices, asked_at: Times) -> tuple[Indices, Indices]:
    """Return a row for each distinct (time, event), in order, and each row's place among them."""
    codes, count = event, int(event.max(initial=0)) + 1
    some_row = _some_row(codes, count)
    if len(event) and not np.array_equal(asked_at[some_row][codes], asked_at):
        times, when = np.unique(asked_at, return_inverse=True)
        pairs, codes = np.unique(event.astype(np.int64) * len(times) + when, return_inverse=True)
        count = len(pairs)
        some_row = _some_row(codes, count)
    present = np.flatnonzero(some_row >= 0)
    present = present[np.argsort(asked_at[some_row[present]], kind="stable")]
    place = np.empty(count, dtype=np.int32)
    place[present] = np.arange(len(present))
    return some_row[present], place[codes]


def _some_row(codes: Indices, count: int) -> Indices:
    rows = np.full(count, -1, dtype=np.int32)
    rows[codes] = np.arange(len(codes), dtype=np.int32)
    return rows


def clusters(frame: pl.DataFrame, name: str) -> Indices:
    """Each row's cluster. An event lies in one, since its forecasts cannot be independent."""
    values = column_named(frame, name, "take clusters from")
    rows = frame.select("question", "event", "status", cluster=values.rank("dense"))
    faults = rows.filter(
        pl.col("status") == "scored",
        pl.col("cluster").is_null() | (pl.col("cluster").n_unique().over("event") > 1),
    )
    if faults.height:
        raise InputError(
            f"Column {name!r} is empty or has two values for question {faults['question'][0]!r}. "
            "A cluster column needs one value for each question: fill it in, or name another."
        )
    return rows["cluster"].fill_null(0).to_numpy().astype(np.int64)
