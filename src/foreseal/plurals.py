"""A number with its noun, for any layer that writes a message."""

import re


def counted(n: int, noun: str) -> str:
    """
    >>> counted(1, "match"), counted(2, "match"), counted(1200, "strategy"), counted(0, "day")
    ('1 match', '2 matches', '1,200 strategies', '0 days')
    """
    plural = re.sub("(?<=ch)s$", "es", re.sub("(?<![aeiou])ys$", "ies", f"{noun}s"))
    return f"{n:,} {noun if n == 1 else plural}"
