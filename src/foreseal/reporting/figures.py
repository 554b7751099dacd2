"""How values are written for people, in every medium."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import Any

Format = Callable[[Any], str]

ABSENT = "-"
BASIS_POINTS = 10_000
_FIGURES = 4
_MOST_DECIMALS = 10
_HEADINGS = {
    "brier": "Brier",
    "crps": "CRPS",
    "low": "95% low",
    "high": "95% high",
    "mae": "MAE",
    "mse": "MSE",
    "n": "n",
    "p": "p",
    "p_adjusted": "Adjusted p",
    "relative_mae": "Relative MAE",
    "rmse": "RMSE",
    "rps": "RPS",
    "scaled_mae": "Scaled MAE",
    "wis": "WIS",
}
# Control codes move a terminal's cursor, and direction marks reorder the figures beside them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""Spell out control codes, so that text can only be read.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def width(text: str) -> int:
    """In columns of a terminal, where an ideograph takes two and an accent none."""
    if text.isascii():
        return len(text)
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in spacing)


def heading(key: str) -> str:
    """
    >>> heading("log_loss"), heading("rps"), heading("p_H")
    ('Log loss', 'RPS', 'p_H')
    """
    if key in _HEADINGS:
        return _HEADINGS[key]
    is_words = re.fullmatch(r"[a-z]{2,}([_ ][\w ()%]+)?", key)
    return key[0].upper() + key[1:].replace("_", " ") if is_words else printable(key)


def listed(names: Sequence[str], most: int = 5) -> str:
    """
    >>> listed("a"), listed("abc"), listed("abcd", most=3), listed("abcde", most=3)
    ('a', 'a, b and c', 'a, b, c and d', 'a, b, c and 2 more')
    """
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_finite(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)


def decimals_for(values: Iterable[Any]) -> int:
    """Enough decimals for a column: about four figures of its typical value."""
    sizes = sorted(abs(value) for value in values if is_finite(value) and value)
    if not sizes:
        return _FIGURES
    whole_digits = math.floor(math.log10(sizes[len(sizes) // 2])) + 1
    small = max(_FIGURES, 2 - whole_digits)
    return min(small, _MOST_DECIMALS) if whole_digits <= 0 else max(_FIGURES - whole_digits, 0)


def number(value: float | None, decimals: int = _FIGURES, sign: str = "") -> str:
    """A value that is not zero never reads as zero.

    >>> number(0.25), number(-3e-7), number(math.inf), number(math.nan)
    ('0.2500', '-3.0e-07', 'inf', '-')
    """
    if value is None or math.isnan(value):
        return ABSENT
    if 1e-12 < abs(value) < 0.5 * 10**-decimals or 1e15 <= abs(value) < math.inf:
        return f"{value:{sign}.1e}"
    return f"{value:{sign}z,.{decimals}f}"


def p_value(value: float | None) -> str:
    """Rounding never carries a p-value across 0.05.

    >>> p_value(0.0499996), p_value(0.2), p_value(1e-9)
    ('0.049', '0.200', '<0.001')
    """
    if value is not None and value < 0.05:
        return "<0.001" if value < 0.001 else number(min(value, 0.049), 3)
    return number(value, 3)


def percent(value: float | None) -> str:
    return f"{value:z,.1%}" if value is not None and math.isfinite(value) else number(value)


def gain(value: float | None) -> str:
    """A signed percentage, to about two figures.

    >>> gain(0.134), gain(-0.0341), gain(0.000123), gain(0.0), gain(12.3)
    ('+13%', '-3.4%', '+0.012%', '0%', '+1,230%')
    >>> gain(0.0998)
    '+10%'
    """
    if value is None or not math.isfinite(value):
        return number(value)
    if abs(value) < 1e-12:
        return "0%"
    rounded = float(f"{abs(value):.2g}")
    decimals = min(max(-1 - math.floor(math.log10(rounded)), 0), _FIGURES)
    return f"{number(100 * value, decimals, '+')}%"


def share(value: float) -> str:
    return gain(value).removeprefix("+")


def between(ends: tuple[float, float] | None) -> str:
    """
    >>> between((-0.02, 0.15)), between((-math.inf, 0.15)), between((-math.inf, math.inf))
    ('-2.0% to +15%', 'up to +15%', '-')
    """
    if ends is None or not any(map(math.isfinite, ends)):
        return ABSENT
    low, high = ends
    if math.isinf(low) or math.isinf(high):
        return f"up to {gain(high)}" if math.isinf(low) else f"from {gain(low)}"
    return f"{gain(low)} to {gain(high)}"


def written(value: Any, decimals: int = _FIGURES) -> str:
    """Any plain value."""
    if value is None:
        return ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return number(value, decimals)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M} UTC"
    if isinstance(value, str | date):
        return printable(str(value))
    if isinstance(value, list | tuple):
        return ", ".join(written(item, decimals) for item in value)
    return printable(json.dumps(value, ensure_ascii=False, default=str))
