"""A ledger file: how it is created and opened, and its chain of entries."""

import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from filelock import FileLock, Timeout

from foreseal.errors import InputError
from foreseal.hashing import to_json
from foreseal.study import APPLICATION_ID, LedgerPlace, MemoryLedger

GENESIS = "0" * 64
END = 2**63 - 1
SCHEMA = (
    "CREATE TABLE entries "
    "(seq INTEGER PRIMARY KEY, type TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL)",
    "CREATE INDEX entries_by_type ON entries (type)",
)
_ROWS_AT_ONCE = 2000
_FIRST_BLOCK, _BLOCK_BYTES = 100, 2_000_000
_BLOCK = """
SELECT json_group_array(seq), CAST(group_concat(body, char(10)) AS BLOB), min(body GLOB '{*')
FROM (SELECT seq, body FROM entries WHERE type = ? AND seq > ? AND seq < ? ORDER BY seq LIMIT ?)"""

# An entry's type and its body.
Draft = tuple[str, Mapping[str, Any]]
# An entry's type, its body as it is stored, and the first format that can hold it.
Encoded = tuple[str, str, int]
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


def encoded(draft: Draft) -> Encoded:
    """Text is also the way to hold many entries, since the garbage collector passes over it."""
    entry_type, content = draft
    is_newer = _SINCE_FORMAT_2.get(entry_type) in content
    return entry_type, to_json(content).decode(), 2 if is_newer else 1


class Ledger:
    """Entries are numbered from 1, and are only ever added."""

    def __init__(self, connection: sqlite3.Connection, path: LedgerPlace) -> None:
        self.path = path
        self._connection = connection
        self._writer = ThreadPoolExecutor(1)
        # The last append that was left to that thread, the cells still to write, and their end.
        self._behind: Future[None] | None = None
        self._waiting: deque[list[str]] = deque()
        self._last_hash = GENESIS
        self._needs_format_2 = False

    @property
    def connection(self) -> sqlite3.Connection:
        """It waits for an append that is behind. Once one has failed, nothing can follow it."""
        if self._behind or self._waiting:
            self._write_waiting(self._behind)
            self._behind = None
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
        self._insert(self._chained(map(encoded, drafts), self.head().hash))

    def append_behind(self, entries: Iterable[Encoded]) -> None:
        """As `append`, but another thread does the writing. The ledger's next use waits for it.

        What is added while that thread is busy joins its next transaction.
        """
        is_busy = self._behind and not self._behind.done()
        if cells := self._chained(entries, self._last_hash if is_busy else self.head().hash):
            self._waiting.append(cells)
            self._last_hash = cells[-1]
            self._behind = self._writer.submit(self._write_waiting, self._behind)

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
            yield Entry(seq, self.parsed(seq, body))

    def parsed(self, seq: int, body: bytes) -> Any:
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError:
            raise DamagedError(f"{self.path}: entry {seq} is damaged. Restore a copy.") from None

    def blocks(self, entry_type: str, after: int, before: int) -> Iterator[Block]:
        """Stream entries a few megabytes at a time."""
        count = _FIRST_BLOCK
        while True:
            listed, lines, are_objects = self.connection.execute(
                _BLOCK, (entry_type, after, before, count)
            ).fetchone()
            if not (numbers := orjson.loads(listed)):
                return
            # Otherwise a line could pass for that of an earlier entry, which a stamp covers.
            if not are_objects or lines.count(b"\n") != len(numbers) - 1:
                raise ValueError(f"a `{entry_type}` entry is not a JSON object on one line")
            yield numbers, lines
            after, count = numbers[-1], 1 + len(numbers) * _BLOCK_BYTES // len(lines)

    def _write_waiting(self, earlier: Future[None] | None) -> None:
        if earlier:
            earlier.result()
        if batches := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            self._insert(list(chain.from_iterable(batches)))

    def _insert(self, cells: list[str]) -> None:
        """A statement for each entry would wait its turn at the interpreter's lock every time."""
        connection = self._connection
        rows = min(_ROWS_AT_ONCE, connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // 3)
        with connection:
            for start in range(0, len(cells), 3 * rows):
                part = cells[start : start + 3 * rows]
                places = ", ".join(["(?, ?, ?)"] * (len(part) // 3))
                connection.execute(f"INSERT INTO entries (type, body, hash) VALUES {places}", part)
            if self._needs_format_2:
                connection.execute("PRAGMA user_version = 2")

    def _chained(self, entries: Iterable[Encoded], previous: str) -> list[str]:
        """Return each entry's type, body and hash in turn."""
        cells: list[str] = []
        for entry_type, body, since in entries:
            if since > 1:
                self._needs_format_2 = True
            previous = link(previous, entry_type, body.encode())
            cells += entry_type, body, previous
        return cells


FORMAT = 2
# A ledger is of format 1 until an entry of one of these types has this key.
_SINCE_FORMAT_2 = {
    "study": "format",
    "question": "type",
    "amendment": "at",
    "content": "hash",
    "outcome": "void_seals",
}
_FIXES = {
    sqlite3.SQLITE_FULL: "All that was stored is safe. Free some disk space",
    sqlite3.SQLITE_IOERR: "All that was stored is safe. Check the disk and its free space",
    sqlite3.SQLITE_BUSY: "Let the other process finish",
    sqlite3.SQLITE_CANTOPEN: "Check that you may write to it and its folder",
    sqlite3.SQLITE_READONLY: "Check that you may write to it and its folder",
}
_PATIENCE_SECONDS = 30
# SQLite reads and writes a page with each system call, and its default holds only ten entries.
_PAGES = "PRAGMA page_size = 16384"
_HEADER = f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}; PRAGMA user_version = 1"
# The log is folded back in as it grows, which leaves little to do when a run ends.
_WRITING = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 128"
# A statement that inserts thousands of entries takes megabytes.
_STATEMENTS_KEPT = 16


@contextmanager
def reading(path: LedgerPlace) -> Iterator[Ledger]:
    """Open one snapshot of a ledger, even while another process writes to it."""
    if not path.exists():
        raise InputError(f"{path}: no ledger yet. `foreseal run` or `foreseal live` makes it.")
    with _connected(path) as connection:
        connection.executescript("PRAGMA query_only = ON; PRAGMA trusted_schema = OFF; BEGIN")
        _check_format(connection, path)
        yield Ledger(connection, path)


@contextmanager
def writing(path: LedgerPlace) -> Iterator[Ledger]:
    """Open or create a ledger, as its only writer."""
    with ExitStack() as stack:
        try:
            if isinstance(path, Path):
                stack.enter_context(FileLock(f"{path.resolve()}.lock", blocking=False))
        except Timeout:
            raise InputError(f"{path}: another process is writing to it. Stop that one.") from None
        if not path.exists():
            _create(path)
        connection = stack.enter_context(_connected(path))
        if isinstance(path, MemoryLedger):
            stack.callback(lambda: setattr(path, "content", connection.serialize()))
        _check_format(connection, path)
        # With a write-ahead log, a reader never delays a seal.
        connection.executescript(_WRITING)
        ledger = Ledger(connection, path)
        stack.callback(_leave_log_mode, ledger)
        yield ledger


def reading_if_any(path: LedgerPlace) -> AbstractContextManager[Ledger]:
    """As `reading`, but a ledger that is yet to be made is an empty one."""
    return reading(path) if path.exists() else writing(MemoryLedger())


def copy_ledger(ledger: Ledger, path: Path) -> None:
    """Write what a ledger's connection sees as one file, with no log beside it."""
    with _connected(path) as copy:
        ledger.connection.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")


def refuse_newer(found: int, path: LedgerPlace) -> None:
    if found > FORMAT:
        raise InputError(
            f"{path}: its format is version {found}, and this foreseal reads up to {FORMAT}. "
            "Upgrade foreseal."
        )


def _create(path: LedgerPlace) -> None:
    """The file appears whole, so that a crash cannot leave one that is not yet a ledger."""
    with closing(sqlite3.connect(":memory:")) as empty:
        empty.executescript(";".join([_PAGES, _HEADER, *SCHEMA]))
        content = empty.serialize()
    if isinstance(path, MemoryLedger):
        path.content = content
        return
    path = path.resolve()
    with (draft := Path(f"{path}-new")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    # The log of a ledger that was deleted would be replayed into this one.
    for leftover in ("wal", "shm", "journal"):
        Path(f"{path}-{leftover}").unlink(missing_ok=True)
    draft.replace(path)


@contextmanager
def _connected(path: LedgerPlace) -> Iterator[sqlite3.Connection]:
    file = ":memory:" if isinstance(path, MemoryLedger) else path
    try:
        connection = sqlite3.connect(
            file, _PATIENCE_SECONDS, check_same_thread=False, cached_statements=_STATEMENTS_KEPT
        )
        with closing(connection):
            if isinstance(path, MemoryLedger):
                connection.deserialize(path.content)
            yield connection
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if fix := _FIXES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise InputError(f"{path}: {error}. {fix}, and run the command again.") from error
        raise DamagedError(f"{path}: the ledger is damaged: {error}.") from error


def _leave_log_mode(ledger: Ledger) -> None:
    """Fold the log into the file. A finished ledger can then be read from a read-only place.

    An unfinished one stays in log mode, since any reader would hold up the change back.
    """
    connection = ledger.connection
    with suppress(sqlite3.OperationalError):
        connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint")
        if ledger.last("finish") > ledger.last("study"):
            connection.executescript("PRAGMA journal_mode = DELETE")


def _check_format(connection: sqlite3.Connection, path: LedgerPlace) -> None:
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    if application != int.from_bytes(APPLICATION_ID) or found < 1:
        raise DamagedError(f"{path}: this is no foreseal ledger, or its header is damaged.")
    refuse_newer(found, path)
