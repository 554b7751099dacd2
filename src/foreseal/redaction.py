"""Takes keys and absolute paths out of text that is about to be stored or published."""

import os
import re
from functools import lru_cache

HIDDEN = "[key]"
# Local servers take placeholder keys such as "x", which must not eat into other text.
_SHORTEST_KEY = 8
_SECRET_NAME = r"key|token|secret|passw|_pwd|_pass\b|credential|auth|signature|cookie|webhook|dsn"
_LOOKS_RANDOM = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{20,}")
# A key can also come from a file, so the places where requests carry one are emptied.
_CARRIERS = re.compile(
    rf"""(?ix)(://)[^\s/@]+(?=@) | ([?&][\w.-]{{1,60}}=)[^\s&'")]+ | (\b(?:bearer|basic)\ )\S{{8,}}
    | ((?:{_SECRET_NAME})\w{{0,9}}['"]?\ ?[:=]\ ?['"]?)[^\s'",;&)]{{8,}}"""
)
_FOLDERS = re.compile(
    r"""(?<![^\s'"`(\[=,])(?:file://)?(?:/|[A-Za-z]:[\\/]|\\\\)(?!\s)(?:[^\n'"`\\/:,()]+[\\/]+)+"""
)
_LONGEST_MESSAGE = 1000


def redacted(message: str) -> str:
    """Return an error's message without anything that may be a key, and without folders.

    >>> redacted("No route to https://ann:pw@host/v1?appid=abc (/home/ann/study/mine.py, line 3)")
    'No route to https://[key]@host/v1?appid=[key] (mine.py, line 3)'
    """
    # The environment's keys go first, since cutting the message could leave half of one.
    text = _keys(everything=True).sub(HIDDEN, message)[:_LONGEST_MESSAGE]
    text = _CARRIERS.sub(lambda found: found[found.lastindex or 0] + HIDDEN, without_folders(text))
    return _LOOKS_RANDOM.sub(HIDDEN, text).encode(errors="replace").decode()


def without_keys(text: str) -> str:
    """Hide the values of the environment variables that are named as secrets."""
    return _keys(everything=False).sub(HIDDEN, text)


def without_home(json: str) -> str:
    """Write the home folder, which names its user, as ~ wherever a path starts with it."""
    home = os.environ.get("USERPROFILE", os.environ.get("HOME", "")).rstrip("/") or "~"
    home = home.replace("\\", "\\\\")
    return re.sub(rf"(?:(?<![\w.])|(?<=\\[nt])){re.escape(home)}(?=/|\\\\)", "~", json)


def without_folders(text: str) -> str:
    """Leave only the last name of each absolute path."""
    return _FOLDERS.sub("", text)


def spellings(key: str) -> str:
    """Return a pattern that matches a key however JSON or a URL has escaped it."""
    letters = "".join(
        rf"(?:\\{{0,3}}{re.escape(c)}|(?i:\\{{1,2}}u{ord(c):04x}|%{ord(c):02x}))" for c in key
    )
    return letters if len(key) >= _SHORTEST_KEY else rf"(?<![\w.\\]){letters}(?![\w.])"


def _keys(*, everything: bool) -> re.Pattern[str]:
    return _pattern(tuple(os.environ.items()), everything)


@lru_cache(maxsize=2)
def _pattern(environment: tuple[tuple[str, str], ...], everything: bool) -> re.Pattern[str]:
    """With `everything`, a value counts whatever its name, unless it is a path or a plain word."""
    values = (
        value.strip()
        for name, value in environment
        if re.search(_SECRET_NAME, name, re.I)
        or (everything and not re.fullmatch(r"[/~].*|[A-Za-z]{0,15}", value))
    )
    keys = sorted((key for key in values if len(key) >= _SHORTEST_KEY), key=len, reverse=True)
    return re.compile("|".join(map(spellings, keys)) or "(?!)")
