"""Column names as people write them, and the header row under a title."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

# How far down a file the header may lie.
SEARCHED_ROWS = 60
_LONGEST_NAME = 200
# polars would take such a name for a pattern of names.
_SELECTOR = re.compile(r"(?s)\*|\^.*\$")
_LETTER = re.compile(r"[^\W\d]")
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[-+\d.,:/ TZeE]*")

# People write EST all year round. CST and IST are left out, since each names several zones.
_ZONES = {
    "UTC|GMT": "UTC",
    "E[SD]?T|Eastern": "America/New_York",
    "CD?T": "America/Chicago",
    "MD?T": "America/Denver",
    "P[SD]?T|Pacific": "America/Los_Angeles",
    "CES?T": "Europe/Berlin",
    "BRT": "America/Sao_Paulo",
    "JST": "Asia/Tokyo",
}
_ZONE = "|".join(_ZONES)
# In small letters and with no bracket, "est" is an estimate and "pt" a point.
_WITH_ZONE = re.compile(
    rf"(.*[^\W_])(?:[ _]*[(\[](?i:({_ZONE})(?: time)?)[)\]]|[ _,]+({_ZONE}|utc|gmt)) *"
)


class Heading(NamedTuple):
    """Where a table starts among the rows of a file."""

    # The index of the first row of data.
    start: int
    cells: Sequence[str]
    # Of two readings of one file, the greater is the likelier.
    merit: tuple[int, ...]


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """A name without its case, accents, spaces and punctuation.

    >>> loose(" Asked At "), loose("askedAt"), loose("Previsão (%)")
    ('askedat', 'askedat', 'previsao')
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


@lru_cache(maxsize=4096)
def split_zone(header: str) -> tuple[str, str | None]:
    """Return a header without the time zone that ends it, and that zone.

    >>> split_zone("Updated (ET)"), split_zone("asked_at_utc"), split_zone("market")
    (('Updated', 'America/New_York'), ('asked_at', 'UTC'), ('market', None))
    """
    if len(header) > _LONGEST_NAME or not (found := _WITH_ZONE.fullmatch(header)):
        return header, None
    named = found[2] or found[3]
    return found[1], next(z for names, z in _ZONES.items() if re.fullmatch(names, named, re.I))


def find_heading(
    rows: Sequence[Sequence[str]], expect: Collection[str], names: Sequence[str]
) -> Heading | None:
    """The row with the most expected names; failing that, the first that is as full as most."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if not any(filled):
        return None
    wanted = {loose(name) for name in (*expect, *names)} - {""}
    usual = Counter(filter(None, reversed(filled))).most_common(1)[0][0]
    # A title may hold an expected word too, but it is much narrower than the table.
    wide = [index for index, count in enumerate(filled) if 2 * count > usual]
    words = (filter(_LETTER.search, rows[index]) for index in wide)
    hits = {
        i: len(wanted.intersection(map(loose, row))) for i, row in zip(wide, words, strict=True)
    }
    best = max(wide, key=lambda index: (hits[index], hits[index] and filled[index] > 1))
    if hits[best]:
        return Heading(best + 1, rows[best], (hits[best], filled[best]))
    best = next(index for index in wide if filled[index] >= usual - 1)
    if names and any(_NUMBER.fullmatch(cell) for cell in rows[best]):
        width = max(len(row) for row in rows[best:])
        return Heading(best, [*names, *[""] * width][:width], (0, usual))
    return Heading(best + 1, rows[best], (0, usual))


def distinct_headers(cells: Sequence[str]) -> list[str]:
    """Name the unnamed columns by position. A repeat gets marks that `loose` does not see."""
    seen: Counter[str] = Counter()
    headers = []
    for position, cell in enumerate(cells, start=1):
        header = cell.strip().strip("\ufeff\u200b") or unnamed(position)
        headers.append(header + "′" * (seen[header] + bool(_SELECTOR.fullmatch(header))))
        seen[header] += 1
    return headers


def unnamed(position: int) -> str:
    return f"(column {position})"
