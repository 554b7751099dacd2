"""Hashes that name things: forecasters, studies, packets."""

import hashlib
from typing import Any

import orjson
import rfc8785

_OPTIONS = orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY


def content_hash(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON (RFC 8785), in hex.

    >>> content_hash({"a": 1.0, "b": 2}) == content_hash({"b": 2, "a": 1})
    True
    """
    return hashlib.sha256(rfc8785.dumps(as_json(value))).hexdigest()


def as_json(value: Any) -> Any:
    """Return a value as it reads back from a ledger: dates as text, tuples as lists."""
    return orjson.loads(to_json(value))


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, None, _OPTIONS)
