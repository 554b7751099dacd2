"""The chain of entries in an open ledger."""

import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from foreseal.errors import InputError
from foreseal.hashing import to_json

GENESIS = "0" * 64
END = 2**63 - 1
SCHEMA = (
    "CREATE TABLE entries "
    "(seq INTEGER PRIMARY KEY, type TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL)",
    "CREATE INDEX entries_by_type ON entries (type)",
)
_ROWS_AT_ONCE = 2000
# How many entry numbers one block spans.
_FIRST_BLOCK, _WIDEST_BLOCK = 1000, 50_000
_BLOCK_BYTES = 2_000_000

# An entry's type and its body.
Draft = tuple[str, Mapping[str, Any]]
# The numbers of some entries, and their bodies, one to a line.
Block = tuple[list[int], bytes]


class DamagedError(InputError):
    """The fault is in the file itself, and not in the disk or its permissions."""


class Head(NamedTuple):
    seq: int
    hash: str


class Entry(NamedTuple):
    seq: int
    body: dict[str, Any]


def link(previous: str, entry_type: str, body: bytes) -> str:
    """Return an entry's hash. It covers the stored bytes, so no canonical form is needed."""
    return sha256(f"{previous}\n{entry_type}\n".encode() + body).hexdigest()


class Ledger:
    """Entries are numbered from 1, and are only ever added."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.path = path
        self._connection = connection
        self._writer = ThreadPoolExecutor(1)
        # The appends that are still being written, and the hash that they end with.
        self._behind: deque[Future[None]] = deque()
        self._last_hash = GENESIS

    @property
    def connection(self) -> sqlite3.Connection:
        self.flush()
        return self._connection

    def head(self) -> Head:
        last = self.connection.execute(
            "SELECT seq, hash || '' FROM entries ORDER BY seq DESC LIMIT 1"
        )
        return Head(*(last.fetchone() or (0, GENESIS)))

    def last(self, entry_type: str) -> int:
        """Return the number of the latest entry of one type, or 0."""
        found = self.connection.execute("SELECT max(seq) FROM entries WHERE type = ?", [entry_type])
        return found.fetchone()[0] or 0

    def hash_at(self, seq: int) -> str:
        found = self.connection.execute("SELECT hash FROM entries WHERE seq = ?", [seq])
        return str((found.fetchone() or [GENESIS])[0])

    def hashed_bytes(self, seq: int) -> bytes:
        """Return the bytes whose SHA-256 is this entry's hash."""
        found = self.connection.execute("SELECT type, body FROM entries WHERE seq = ?", [seq])
        return "\n".join([self.hash_at(seq - 1), *found.fetchone()]).encode()

    def append(self, drafts: Iterable[Draft]) -> None:
        """Add all of these entries or none. They are on disk when this returns."""
        self._insert(_chained(drafts, self.head().hash))

    def append_behind(self, drafts: Iterable[Draft]) -> None:
        """As `append`, but another thread does the writing. The ledger's next use waits for it."""
        cells = list(_chained(drafts, self._last_hash if self._behind else self.head().hash))
        self.flush(but=1)
        if cells:
            self._behind.append(self._writer.submit(self._insert, iter(cells), *self._behind))
            self._last_hash = cells[-1]

    def flush(self, but: int = 0) -> None:
        """Wait for the appends that are behind. Once one has failed, nothing can follow it."""
        while len(self._behind) > but:
            self._behind[0].result()
            self._behind.popleft()

    def close(self) -> None:
        self._writer.shutdown()
        self.flush()

    def bodies(
        self, entry_type: str, after: int = 0, before: int = END, *, newest_first: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        """Stream the number and the stored bytes of each entry of one type."""
        return self.connection.execute(
            "SELECT seq, CAST(body AS BLOB) FROM entries WHERE type = ? AND seq > ? AND seq < ? "
            f"ORDER BY seq {'DESC' if newest_first else 'ASC'}",
            (entry_type, after, before),
        )

    def entries(
        self, entry_type: str, after: int = 0, before: int = END, *, newest_first: bool = False
    ) -> Iterator[Entry]:
        for seq, body in self.bodies(entry_type, after, before, newest_first=newest_first):
            try:
                yield Entry(seq, orjson.loads(body))
            except orjson.JSONDecodeError:
                raise DamagedError(
                    f"{self.path}: entry {seq} is damaged. Restore a copy."
                ) from None

    def blocks(self, entry_type: str, after: int, before: int) -> Iterator[Block]:
        """Stream entries a few megabytes at a time."""
        width, last = _FIRST_BLOCK, min(before - 1, self.last(entry_type))
        while after < last:
            until = min(after + width, last)
            listed, lines = self.connection.execute(
                "SELECT json_group_array(seq), CAST(group_concat(body, char(10)) AS BLOB) "
                "FROM entries WHERE type = ? AND seq > ? AND seq <= ?",
                (entry_type, after, until),
            ).fetchone()
            if numbers := orjson.loads(listed):
                if not (lines and _has_object_lines(lines, len(numbers))):
                    raise ValueError(f"a `{entry_type}` entry is not a JSON object on one line")
                yield numbers, lines
            fitting = 1 + width * _BLOCK_BYTES // len(lines or b" ")
            after, width = until, min(4 * width, fitting, _WIDEST_BLOCK)

    def _insert(self, cells: Iterator[str], *earlier: Future[None]) -> None:
        """A statement for each entry would wait its turn at the interpreter's lock every time."""
        for append in earlier:
            append.result()
        connection = self._connection
        rows = min(_ROWS_AT_ONCE, connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // 3)
        with connection:
            while part := list(islice(cells, 3 * rows)):
                places = ", ".join(["(?, ?, ?)"] * (len(part) // 3))
                connection.execute(f"INSERT INTO entries (type, body, hash) VALUES {places}", part)


def _has_object_lines(lines: bytes, count: int) -> bool:
    """Otherwise a line could pass for that of an earlier entry, which a stamp covers."""
    codes = np.frombuffer(lines, np.uint8)
    openers = codes.take(np.r_[0, np.flatnonzero(codes == ord("\n")) + 1], mode="clip")
    return openers.tobytes() == b"{" * count


def _chained(drafts: Iterable[Draft], previous: str) -> Iterator[str]:
    """Yield each entry's type, body and hash in turn."""
    for entry_type, content in drafts:
        body = to_json(content)
        previous = link(previous, entry_type, body)
        yield entry_type
        yield body.decode()
        yield previous
