"""The format of a date or time, worked out from one cell."""

import re
from datetime import timedelta
from typing import Literal, NamedTuple

from foreseal.read.cells import CellError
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
    r"(?P<clock>(?<![\d:])\d{1,2}:\d\d(?P<seconds>:\d\d)?|(?<=\dT)\d{6})(?P<fraction>\.\d+)?"
    r"(?P<half>" + HALF_DAY + ")?"
    r"(?P<zone> ?(?P<name>[A-Zz]{1,4})? ?(?:(?P<hours>[-+]\d\d?)(?::?(?P<minutes>\d\d))?)?"
    # JavaScript names the zone again, in brackets after its offset.
    r"(?:(?<=[-+]\d{4}) \([^%]+\))?)"
    r"(?=$| \d{4}$)"
)
UNREADABLE = "is not a date or time. Write it like 2024-03-31 or 2024-03-31T14:00Z."
_CODES = {"dmy": ("%d", "%m", "%y"), "mdy": ("%m", "%d", "%y"), "ymd": ("%y", "%m", "%d")}


class Shape(NamedTuple):
    format: str
    offset: timedelta | None
    # A month's name, and the number to put in its place.
    month: tuple[str, str] | None
    # The orders that a date of this shape might be in, where the shape does not settle it.
    orders: tuple[Order, ...]


def shape_of(cell: str, order: Order) -> Shape:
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
    elif widths[:1] == [4]:
        codes = list(_CODES["ymd"])
    elif len(widths) == 3:
        orders = _possible_orders(parts[digits[0] + 1], widths[2])
        codes = list(_CODES[order])
    else:
        raise CellError(cell, UNREADABLE)
    if len(digits) > len(codes) or (named and len(digits) == 1 and widths != [4]):
        raise CellError(cell, UNREADABLE)
    for index, code in zip(digits, codes, strict=False):
        parts[index] = "%Y" if code == "%y" and len(parts[index]) == 4 else code
    pattern = "".join(parts).replace("\0", _clock_format(clock) if clock else "")
    return Shape(pattern, _offset(clock, cell) if clock else None, month, orders)


def _possible_orders(separator: str, year_width: int) -> tuple[Order, ...]:
    return ("dmy", "mdy", "ymd") if separator == "-" and year_width == 2 else ("dmy", "mdy")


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
