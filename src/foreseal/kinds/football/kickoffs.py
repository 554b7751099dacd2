"""When matches start and end, from dates and times as tables give them."""

from datetime import timedelta

import polars as pl

from foreseal.kinds.football.places import Zones
from foreseal.read.cells import keep
from foreseal.read.table import Table
from foreseal.read.times import HALF_DAY, parse_times

# Ninety minutes, the interval, stoppages, and time for the score to be reported.
_MATCH_LENGTH = timedelta(hours=2.5)
_MORNING, _DAY = timedelta(hours=9), timedelta(days=1)
# FBref repeats the time in brackets, in its reader's zone.
_CLOCK = (
    r"(?i)^(?:\S+[ T])?(?<hour>\d\d?)[:.h](?<minute>\d\d)(?::[\d.]+)?"
    rf"(?:{HALF_DAY})?(?: ?\([\d:]+\))?$"
)
_SHARE_OF_DAY = r"^0(?:[.,]\d+)?$"
# In minutes. Four decimal places come this close, and fewer leave the kick-off in doubt.
_SHARE_TOLERANCE = 0.08


def times_of_day(table: Table, header: str) -> pl.Series:
    """Return the time since midnight in each cell of a column."""
    text = table.text(header)
    minutes = _minutes_on_clock(text)
    # Alone, 0.25 is 00:25. Beside 0.625, it is a spreadsheet's share of a day.
    if ((is_share := text.str.contains(_SHARE_OF_DAY)) & minutes.is_null()).any():
        minutes = _minutes_of_share(text).zip_with(is_share, minutes)
    unread = minutes.is_null() & text.str.contains(r"\d")
    table.refuse(unread, header, "is not a time of day. Write it like 15:00, or leave it empty.")
    return pl.select(clock=pl.duration(minutes=pl.lit(minutes))).to_series()


def _minutes_on_clock(text: pl.Series) -> pl.Series:
    hour, minute, half = text.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, is_pm = hour.cast(pl.Int64), minute.cast(pl.Int64), half.is_in(["p", "P"])
    hours = hour.zip_with(half.is_null(), hour % 12 + 12 * is_pm.cast(pl.Int64))
    return keep(hours * 60 + minute, (hours < 24) & (minute < 60))


def _minutes_of_share(text: pl.Series) -> pl.Series:
    exact = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) * 24 * 60
    is_whole = (exact - exact.round()).abs() < _SHARE_TOLERANCE
    return keep(exact.round(), is_whole & (exact.round() < 24 * 60)).cast(pl.Int64)


def with_kickoffs(rows: pl.DataFrame, zones: Zones) -> pl.DataFrame:
    """Turn each row's `date` and `clock` into `kickoff`, `ends` and `timed`."""
    stated, (east, west) = rows["date"], zones
    local = stated.dt.convert_time_zone(east).dt.replace_time_zone(None)
    at_utc_midnight = stated == stated.dt.truncate("1d")
    days = stated.dt.replace_time_zone(None).zip_with(at_utc_midnight, local).dt.truncate("1d")
    # Where the clocks skip midnight, a bare date is read as 01:00.
    has_time = ~at_utc_midnight & (stated != parse_times(days, zone=east))
    # Midnight is a placeholder. Taken at its word, it would release the result early.
    clocked = parse_times(days + rows["clock"].replace(timedelta(0), None), zone=east)
    starts = stated.zip_with(has_time.fill_null(False), clocked)
    shown = starts.dt.convert_time_zone(east).dt.replace_time_zone(None)
    latest = pl.max_horizontal(starts, parse_times(shown, zone=west))
    first, last = _whole_days(days, zones)
    return rows.drop("date", "clock").with_columns(
        kickoff=pl.coalesce(starts, first),
        ends=pl.coalesce(latest + _MATCH_LENGTH, last),
        timed=starts.is_not_null(),
    )


def _whole_days(days: pl.Series, zones: Zones) -> tuple[pl.Expr, pl.Expr]:
    """A match with no time of day fills the UTC day, and more where the local day juts out."""
    utc = days.dt.replace_time_zone("UTC")
    morning = parse_times(days + _MORNING, zone=zones.east)
    midnight = parse_times(days + _DAY, zone=zones.west)
    last = pl.when(midnight > utc + _DAY).then(midnight + _MATCH_LENGTH).otherwise(utc + _DAY)
    return pl.min_horizontal(utc, morning), last
