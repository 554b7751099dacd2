"""Dates and times in their usual spellings.

The first unread cell is turned into a format, which then reads every cell of that shape at once.
"""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, NamedTuple

import polars as pl

from foreseal.core.times import TIME
from foreseal.read.cells import CellError, keep, tidy, without_blanks
from foreseal.read.headers import loose

Order = Literal["dmy", "mdy", "ymd"]

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "januar februar marz april mai juni juli august september oktober november dezember",
)
_MONTHS = {
    name[:length]: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), start=1)
    for length in (3, 4, None)
}
# Only abbreviations that mean one offset wherever they are used.
_ZONES = {"": 0, "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "BRT": -3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
HALF_DAY = r"\s?([AaPp])\.?\s?[Mm]\b\.?"
_CLOCK = re.compile(
    r"(?P<clock>(?<![\d:])\d{1,2}:\d\d(?P<seconds>:\d\d?)?|(?:(?<=\dT)|(?<=\d{8} ))\d{6})"
    r"(?P<fraction>\.\d+)?(?P<half>" + HALF_DAY + ")?"
    r"(?P<zone> ?(?P<name>[A-Zz]{1,4})? ?(?:(?P<hours>[-+]\d\d?)(?::?(?P<minutes>\d\d))?)?"
    # JavaScript names the zone again, in brackets after its offset.
    r"(?:(?<=[-+]\d{4}) \([^%]+\))?)"
    r"(?=$| \d{4}$)"
)
# Letters beside a year may name a half, a season or a period. Only M says that a month follows.
_OTHER_PERIOD = re.compile(
    r"(?i)\d{4}\W*(?!m\W?\d)[a-z]|^(?!fy\W?\d{4}$)[a-z]+\W*\d{4}(?:\W+\d+)?$"
)
DAY_AND_MONTH = r"^\s*(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)\b"
# So many dates are not all on one side of the 12th by chance.
TELLING_DATES = 8
UNREADABLE = "is not a date or time. Write it like 2024-03-31 or 2024-03-31T14:00Z."
_CODES = {"dmy": ("%d", "%m", "%y"), "mdy": ("%m", "%d", "%y"), "ymd": ("%y", "%m", "%d")}


class TimeFormat(NamedTuple):
    format: str
    offset: timedelta | None
    # A month's name, and the number to put in its place.
    month: tuple[str, str] | None
    # The orders that a date of this shape might be in, where the shape does not settle it.
    orders: tuple[Order, ...]


def format_of(cell: str, order: Order) -> TimeFormat:
    clock = _CLOCK.search(cell)
    before, after = (cell[: clock.start()], cell[clock.end() :]) if clock else (cell, "")
    parts = re.split(r"(\d+|[^\W\d]+)", f"{before}\0{after}".replace("%", "%%"))
    named = [index for index, part in enumerate(parts) if loose(part) in _MONTHS]
    digits = [index for index, part in enumerate(parts) if part.isdigit()]
    widths = [len(parts[index]) for index in digits]
    month, orders = None, tuple[Order, ...]()
    if named:
        month = parts[named[-1]], f"~{_MONTHS[loose(parts[named[-1]])]:02}~"
        parts[named[-1]] = "~%m~"
        codes = ["%y", "%d"] if widths[:1] == [4] or widths == [2] else ["%d", "%y"]
    elif widths == [8]:
        codes = ["%Y%m%d"]
    elif widths[:1] == [4] and not _OTHER_PERIOD.search(before):
        codes = list(_CODES["ymd"])
    elif len(widths) == 3:
        may_lead_with_year = parts[digits[0] + 1] == "-" and widths[2] == 2
        orders = ("dmy", "mdy", "ymd") if may_lead_with_year else ("dmy", "mdy")
        codes = list(_CODES[order])
    else:
        raise CellError(cell, UNREADABLE)
    if len(digits) > len(codes) or (named and len(digits) == 1 and widths != [4]):
        raise CellError(cell, UNREADABLE)
    for index, code in zip(digits, codes, strict=False):
        parts[index] = "%Y" if code == "%y" and len(parts[index]) == 4 else code
    pattern = "".join(parts).replace("\0", _clock_format(clock) if clock else "")
    return TimeFormat(pattern, _offset(clock, cell) if clock else None, month, orders)


def _clock_format(clock: re.Match[str]) -> str:
    hour = "%I" if clock["half"] else "%H"
    if ":" not in clock["clock"]:
        digits = "%H%M%S"
    else:
        digits = f"{hour}:%M:%S" if clock["seconds"] else f"{hour}:%M"
    half = "%p" if clock["half"] else ""
    return digits + ("%.f" if clock["fraction"] else "") + half + clock["zone"]


def _offset(clock: re.Match[str], cell: str) -> timedelta | None:
    name, hours = (clock["name"] or "").upper(), clock["hours"]
    if hours:
        return timedelta(hours=int(hours), minutes=int(hours[0] + (clock["minutes"] or "0")))
    if name not in _ZONES:
        raise CellError(cell, f"is in a zone, {name}, that is unclear. Write an offset: +01:00.")
    return timedelta(hours=_ZONES[name]) if name else None


_NUMBER = r"^[0-9]+(?:\.[0-9]+)?$"
_UNIX = re.compile(r"[1-9](?:[0-9]{3}){3,5}")
_MAX_SHAPES = 500
_END_OF_DAY = r"([ T])24(:00(?::00(?:\.0+)?)?(?:$|[^\d:.]))"
_PLAIN = r"^(?:[\d.]+|\d+[./-]\d+[./-]\d+(?:[ T]\d\d:\d\d[\d:.+Z-]*)?)$"
_FROM_AND_TO = r"^(\d{4}-\d\d-\d\d)/(\d{4}-\d\d-\d\d)$"
_MONTH_AND_YEAR = r"^(\pL{3,9})(?:-| ?')(\d\d)$"
_WEEK = r"(?:[CK]?W|Wk|Week)"
_LOOSE = {
    r"^(\d\d?)[-/](\d{4})$": "$2-$1",
    r"(?i)^([0-6]\d)(Q[1-4])$": "20$1$2",
    r"(?i)^([7-9]\d)(Q[1-4])$": "19$1$2",
    rf"(?i)^{_WEEK}\W?(\d\d?)\W+(\d{{4}})$": "${2}W$1",
    r"(?i)^(?:Q([1-4])|([1-4])Q)\W?(\d{4})$": "${3}Q$1$2",
    r"(?i)^(?:Q([1-4])|([1-4])Q)\W{0,2}([0-6]\d)$": "20${3}Q$1$2",
    r"(?i)^(?:Q([1-4])|([1-4])Q)\W{0,2}([7-9]\d)$": "19${3}Q$1$2",
    r"(?i)^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? (.*\d{4}.*)$": "$2 $1",
    r"(?i)\bnoon\b": "12:00",
    r"(?i)( \d\d?)( ?[ap]\.?m\b)": "${1}:00$2",
    r"(\d{4}.*[ T]\d\d?)[h.](\d\d)( ?[a-zA-Z]*)$": "${1}:$2$3",
    r"(\d{4}.* \d\d?)h$|(\d-\d\d[T ]\d\d)$": "$1${2}:00",
    r"( \d\d?:)(\d)$": "${1}0$2",
    r"([-+]\d{4}) [A-Z]{3,4}$": "$1",
}
_PERIODS = {
    r"(?i)^(?:FY\W?)?\d{4}$": "1y",
    r"^(?:\d{6}|\d{4}\D{1,3}\d\d?\D?|\pL{3}\D*\d{4}|\d{4}\W*\pL+\.?)$": "1mo",
}
# The range of Unix times in each unit, and its microseconds.
_UNIX_UNITS = {(1e8, 1e10): 1e6, (1e11, 1e13): 1e3, (1e14, 1e16): 1, (1e17, 1e19): None}
# A year, a month and an hour in digits alone, and what they lack of a time to the second.
_SHORT_OF_SECONDS = {
    r"(?:19|20)\d\d": "0101000000",
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])": "01000000",
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d": "0000",
}
_COMPACT = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}


@dataclass
class _Attempt:
    """A column read in one order."""

    times: pl.Series
    faults: list[CellError] = field(default_factory=list)
    # The other orders that its shapes allow.
    rivals: list[Order] = field(default_factory=list)


def parse_times(
    column: pl.Series,
    order: Order | None = None,
    usual: Order | None = None,
    zone: str = "UTC",
    strict: bool = True,
    ends: bool = False,
) -> pl.Series:
    """A column as UTC times. Those with no offset are in `zone`.

    `order` is how dates such as 03/04/2024 are written. `usual` says so too, but yields to a
    column that shows otherwise. Unless `strict`, a cell that is no time becomes null. A year,
    quarter, month or week stands for its first day, or with `ends` for its last.
    """
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.cast(TIME)
    if column.dtype in (pl.Date, pl.Datetime):
        return _localised(column.cast(pl.Datetime("us")), zone)
    if column.dtype == pl.String and _UNIX.fullmatch(str(column.first())):
        # A clean column of Unix times, as candles have, needs no tidying.
        times = _from_numbers(column.cast(pl.Int64, strict=False), zone)
        if not times.has_nulls():
            return times
    text, preferred = _regular(without_blanks(tidy(column)), ends), order or usual or "dmy"
    readings = [_read(text, preferred, zone, strict)]
    if not order and (readings[0].faults or not usual):
        rivals = [rival for rival in dict.fromkeys(readings[0].rivals) if rival != preferred]
        readings += [_read(text, rival, zone, strict) for rival in rivals]
    fewest = min(reading.times.null_count() for reading in readings)
    best = [reading for reading in readings if reading.times.null_count() == fewest]
    if best[0].faults and (strict or len(best[0].faults) > _MAX_SHAPES // 2):
        raise best[0].faults[0]
    times = _only_reading(text, [reading.times for reading in (best[:1] if usual else best)])
    _refuse_swapped(text, times, zone)
    return _last_days(text, times, zone) if ends else times


def is_day_only(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_temporal():
        return cells.is_not_null() & (cells.dtype == pl.Date)
    if cells.dtype == pl.String and cells.str.contains(":", literal=True).all():
        return pl.repeat(False, len(cells), eager=True)
    # A clock has a colon, unless it is part of a long number: 20240331T1400, 1711893600, 45382.5.
    return ~tidy(cells).str.contains(r"(?i):|\d ?(h|[ap]\.?m)|noon|\dT\d|\d{9}|\d{5}\.\d")


def _refuse_swapped(text: pl.Series, times: pl.Series, zone: str) -> None:
    """A spreadsheet set to the other order misreads 11/08/2023, and leaves 13/08/2023 as it is."""
    is_as_typed = text.str.contains(DAY_AND_MONTH)
    if is_as_typed.all() or not is_as_typed.any():
        return
    dates = times.dt.convert_time_zone(zone).dt.date()
    typed, others = (dates.filter(each).unique().dt.day() for each in (is_as_typed, ~is_as_typed))
    if (
        min(len(typed), len(others)) >= TELLING_DATES
        and (typed > 12).all()
        and (others <= 12).all()
    ):
        raise CellError(
            text.filter(~is_as_typed)[0],
            "may have its day and month swapped: only the dates up to the 12th are written this "
            "way, as happens in a spreadsheet set to another country. Use the original file.",
        )


def _last_days(text: pl.Series, times: pl.Series, zone: str) -> pl.Series:
    """Move each cell that names only a month or a year to its last day."""
    for pattern, length in _PERIODS.items():
        if (is_period := text.str.contains(pattern).fill_null(False)).any():
            last = times.dt.convert_time_zone(zone).dt.offset_by(length).dt.offset_by("-1d")
            times = last.cast(TIME).zip_with(is_period, times)
    return times


def _regular(text: pl.Series, ends: bool) -> pl.Series:
    """Rewrite periods as days, and loosely written clocks as 14:00."""
    if text.str.contains(_PLAIN).all():
        return text
    months, numbers = text.str.extract_groups(_MONTH_AND_YEAR).struct.unnest()
    # Jan-10 is a year's month, and no month's day, where it is followed by Feb-10.
    if months.count() and months.rle().len() > numbers.rle().len():
        text = text.str.replace(r"^(\pL{3,9})(?:-| ?')(69|[7-9]\d)$", "$1 19$2")
        text = text.str.replace(_MONTH_AND_YEAR, "$1 20$2")
    text = text.str.replace(_FROM_AND_TO, "$2" if ends else "$1")
    for loosely, regular in _LOOSE.items():
        text = text.str.replace(loosely, regular)
    days = ("03-31", "06-30", "09-30", "12-31") if ends else ("01-01", "04-01", "07-01", "10-01")
    for quarter, day in enumerate(days, start=1):
        text = text.str.replace(rf"(?i)^(\d{{4}})\W?Q0?{quarter}$", f"${{1}}-{day}")
    weekday = 7 if ends else 1
    weeks = text.str.replace(rf"(?i)^(\d{{4}})\W?{_WEEK}\W?(\d\d?)$", f"${{1}}-W$2-{weekday}")
    return weeks.str.to_date("%G-W%V-%u", strict=False).cast(pl.String).fill_null(text)


def _only_reading(text: pl.Series, readings: list[pl.Series]) -> pl.Series:
    for other in readings[1:]:
        if (differs := readings[0] != other).any():
            one, two = (f"{times.filter(differs)[0]:%d %B %Y}" for times in (readings[0], other))
            raise CellError(
                text.filter(differs)[0],
                f"is ambiguous: {one} or {two}? Nothing in the column says whether the day or "
                "the month comes first. Write dates like 2024-03-31{option}.",
            )
    return readings[0]


def _read(text: pl.Series, order: Order, zone: str, strict: bool) -> _Attempt:
    reading = _Attempt(pl.Series(text.name, dtype=TIME).extend_constant(None, len(text)))
    unread = text.is_not_null().arg_true()
    for _ in range(_MAX_SHAPES):
        if unread.is_empty() or (strict and reading.faults):
            return reading
        cells = text.gather(unread)
        try:
            read = _like_the_first(cells, order, zone, reading.rivals)
        except CellError as fault:
            reading.faults.append(fault)
            unread = unread.filter(cells != fault.text)
        else:
            reading.times = (
                reading.times.to_physical().scatter(unread, read.to_physical()).cast(TIME)
            )
            unread = unread.filter(read.is_null())
    reading.faults += [CellError(cell, UNREADABLE) for cell in text.gather(unread[:_MAX_SHAPES])]
    return reading


def _like_the_first(cells: pl.Series, order: Order, zone: str, rivals: list[Order]) -> pl.Series:
    """Read the cells that are written as the first one is."""
    if re.match(_NUMBER, cells[0]):
        read = _from_numbers(keep(cells, cells.str.contains(_NUMBER)), zone)
    else:
        shape = format_of(cells[0], order)
        rivals += shape.orders
        read = _from_text(cells, shape, zone)
    if read[0] is None:
        raise CellError(cells[0], UNREADABLE)
    return read


def _from_text(cells: pl.Series, shape: TimeFormat, zone: str) -> pl.Series:
    if shape.month:
        cells = cells.str.replace(
            rf"(^|[\W\d]){shape.month[0]}([\W\d]|$)", f"${{1}}{shape.month[1]}$2"
        )
    if "%p" in shape.format:
        cells = cells.str.replace(rf"(:\d[\d.]+){HALF_DAY}", "${1}${2}M")
    try:
        naive = cells.str.to_datetime(shape.format, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError:
        raise CellError(cells[0], UNREADABLE) from None
    if naive.has_nulls() and "%H" in shape.format and cells.str.contains(_END_OF_DAY).any():
        starts = cells.str.replace(_END_OF_DAY, "${1}00$2")
        days = starts.str.to_datetime(shape.format, time_unit="us", strict=False, cache=False)
        naive = naive.fill_null(days + timedelta(days=1))
    # %Y also takes two digits, as a year of the first century.
    naive = keep(naive, naive.dt.year().is_between(1000, 9999))
    return _localised(naive, zone) if shape.offset is None else (naive - shape.offset).cast(TIME)


def _from_numbers(cells: pl.Series, zone: str) -> pl.Series:
    """By size: 202403, a spreadsheet's day number, 20240331, or Unix time in s, ms, µs or ns."""
    number = cells.cast(pl.Float64)
    for pattern, rest in _SHORT_OF_SECONDS.items():
        if (
            re.fullmatch(pattern, str(cells[0]))
            and cells.cast(pl.String).str.contains(f"^{pattern}$").all()
        ):
            whole = cells.cast(pl.String) + rest
            return _from_text(whole, TimeFormat(_COMPACT[14], None, None, ()), zone)
    for (low, high), micros in _UNIX_UNITS.items():
        if low <= number[0] < high:
            # Floats are exact to the microsecond, but not to the nanosecond.
            whole = (
                _whole(number * micros) if micros else cells.cast(pl.Int64, strict=False) // 1000
            )
            return keep(whole, number.is_between(low, high, closed="left")).cast(TIME)
    if 10_000 <= number[0] < 80_000:
        days = keep(number, number.is_between(10_000, 80_000)) - 25_569
        naive = (_whole(days * 86_400) * 1_000_000).cast(pl.Datetime("us"))
        return _localised(naive, zone)
    size = len(cells[0])
    if size not in _COMPACT:
        raise CellError(cells[0], UNREADABLE)
    cells = keep(cells, cells.str.len_bytes() == size)
    return _from_text(cells, TimeFormat(_COMPACT[size], None, None, ()), zone)


def _whole(numbers: pl.Series) -> pl.Series:
    return numbers.round().cast(pl.Int64, strict=False)


def _localised(naive: pl.Series, zone: str) -> pl.Series:
    """An hour that the clocks repeat is its first; one that they skip is read as the next."""
    if zone == "UTC":
        return naive.cast(TIME)
    exact, shifted = (
        times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for times in (naive, naive + timedelta(hours=1))
    )
    return exact.fill_null(shifted).cast(TIME)
