"""A study: what is forecast, by whom, over which period and against what."""

import glob
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from foreseal.errors import InputError
from foreseal.hashing import content_hash
from foreseal.read.files import as_utf8
from foreseal.read.headers import loose
from foreseal.read.renaming import renamed
from foreseal.read.table import Source, Table, read_table
from foreseal.redaction import without_keys
from foreseal.study.model import Plan
from foreseal.study.settings import checked, suggestion

# Templates start each value that the user must supply with these words.
UNSET = "FILL IN"
MAX_BYTES = 10_000_000
APPLICATION_ID = b"SEAL"
_SQLITE = b"SQLite format 3"
# Where SQLite keeps the application id.
_MARK = slice(68, 72)
_SECRET_KEY = re.compile(r"(?i)(api_?key|secret|password|token)$")


class MemoryLedger:
    """The ledger of a study that names no file, as the bytes that the file would hold."""

    content = b""

    def exists(self) -> bool:
        return bool(self.content)

    def __str__(self) -> str:
        return "the study's ledger"


LedgerPlace = Path | MemoryLedger


class Study:
    """What is forecast, by whom, over which period and against which baseline.

    Every function that takes a study file takes one of these. Making one reads no data and runs
    no forecaster.

    Parameters
    ----------
    file
        A study file to start from. Keywords replace its keys, and its ledger is the default.
    kind
        "questions", "football" or "market"; or a `Kind` subclass, by itself, as "module:Name" or
        by the name of its `foreseal.kinds` entry point.
    data
        Paths, glob patterns, or pandas, polars or Arrow frames. So are the kind's other tables.
        Paths start at the study file's folder, or else at the one in which the `Study` is made.
    forecasters
        By name: a `function(question, view)`, plain or async; an object or a class with such a
        `forecast` method; a model's name; or a dict of a forecaster's keys, such as
        `{"model": "dixon-coles", "m": 2}` or `{"function": ask, "cutoff": "2024-06-30"}`.
    ledger
        The file that keeps every answer. Without one, they last as long as this object does, up to
        about 1 GB: `tune`, `report` and `export` work, but `live` does not.
    **keys
        Any other key of a study file, such as `start`, `end`, `baseline` or `score`, which may be
        a `function(forecast, outcome)`. A table is a dict.

    Notes
    -----
    **What is stored.** A ledger holds a label in place of each object, absolute path or key, such
    as `<data: DataFrame>`. A key is the value of a secret environment variable, or of a keyword
    such as `api_key`.

    **How a function is called.** A plain one is asked one question at a time, in order of seal, on
    your thread. An `async def` is asked 8 at a time, on one event loop with a thread of its own.
    The key `concurrency` changes either number, and a plain function then runs on that many
    threads. A lambda that returns a coroutine is awaited, but counts as plain until it is given a
    `concurrency`. Each call gets its own copy of `question.fields`. An object keeps what it learns
    from one run or tuning trial to the next: pass its class to start each from nothing.

    Modules beside a study file can be imported while its function runs, and at no other time.
    Studies in different folders may run on threads: their functions take turns, so that each gets
    its own `helper.py`. On the command line, whatever a function prints goes to stderr.

    **When it is asked again.** A forecaster's identity is a hash of all that shapes its answers:
    the model and its version, its settings and prompt, and the study's settings that shape what it
    sees. A new identity is asked again, and is a new trial. Built-in models have an explicit
    version, so upgrading foreseal does not change theirs.

    - A function that is named in a file, as "module:name", counts by the code of its module and of
      what that imports from its own package or the study's folder. Comments and layout do not.
    - One that is passed as an object counts by its bytecode, defaults and closure and the globals
      that it names, and so does each function, class and module of yours that these reach. A new
      minor version of Python changes the bytecode. A cache that its own calls fill does not count.
    - Any other object counts by what pickle would save of it, and an installed library by name.
      One that differs in every process, such as an unseeded generator, is asked again each time:
      leave that part out in its `__getstate__`, or name the function in a file.
    - A file or an environment variable that it reads, a name that it looks up through `globals()`,
      and the inside of what cannot be pickled, such as a database connection, are not seen.

    Examples
    --------
    >>> bank = {"question": ["a", "b"], "text": ["Rain?", "Snow?"], "outcome": [1, 0],
    ...         "asked_at": ["2024-01-01"] * 2, "resolved_at": ["2024-01-02"] * 2}
    >>> even = {"mine": lambda question, view: 0.5}
    >>> study = foreseal.Study(kind="questions", data=bank, forecasters=even)
    >>> foreseal.run(study).rows["brier"].to_list()
    [0.25, 0.25]
    """

    def __init__(
        self,
        file: str | PathLike[str] | None = None,
        /,
        *,
        kind: str | type | None = None,
        data: Source = None,
        forecasters: Mapping[str, Any] | None = None,
        ledger: str | PathLike[str] | None = None,
        **keys: Any,
    ) -> None:
        self.file = None if file is None else Path(file)
        self.folder = self.file.parent if self.file else Path.cwd()
        self.ledger = find_ledger(self.file) if self.file else MemoryLedger()
        if ledger is not None:
            self.ledger = Path(ledger).expanduser().absolute()
        # What a plan cannot hold, by the label that stands for it there.
        self.objects: dict[str, Any] = {}
        self._headers: dict[str, None] = {}
        table = _read_toml(self.file) if self.file else {}
        if isinstance(forecasters, Mapping):
            forecasters = {n: self.spec_of(f, f"forecasters.{n}") for n, f in forecasters.items()}
        for key, value in {"kind": kind, "data": data, "forecasters": forecasters, **keys}.items():
            if value is not None:
                table[key] = value if key in ("forecasters", "alerts") else self._stated(value, key)
        self.plan = checked(Plan, table, str(self))

    def __str__(self) -> str:
        return str(self.file or "the study")

    def __repr__(self) -> str:
        return f"<Study of {self.plan.kind}: {', '.join(self.plan.forecasters)}>"

    def __getstate__(self) -> dict[str, Any]:
        """A worker may have been started in another folder."""
        return {k: v.absolute() if isinstance(v, Path) else v for k, v in vars(self).items()}

    def tables(self, names: Any = None, expect: Sequence[str] = ()) -> list[Table]:
        """Read the files and frames of `data`, or those that another of a kind's keys names.

        A table has its `frame`, and `text`, `numbers` and `times` to read a column by type.
        `expect` holds headers by which the header row of an untidy file is found.
        """
        read = self.read if names is None else read_table
        return [read(source, expect) for source in self.sources(names).values()]

    def read(self, source: Source, expect: Sequence[str] = (), names: Sequence[str] = ()) -> Table:
        """Read one of the tables of `data`, with its columns named as `columns` says."""
        columns = self.plan.columns
        table = read_table(source, [*expect, *columns.values()], names=names)
        self._headers.update(dict.fromkeys(table.headers if columns else ()))
        return renamed(table, columns)

    @contextmanager
    def checking_columns(self) -> Iterator[None]:
        """Refuse a header in `columns` that no table has. It may be why the reading failed."""
        try:
            yield
        except InputError as error:
            self._check_columns(f"{error}\n")
            raise
        self._check_columns()

    def _check_columns(self, before: str = "") -> None:
        for name, header in self.plan.columns.items() if self._headers else ():
            if loose(header) not in map(loose, self._headers):
                fault = f"`columns.{name}`: the data has no `{header}`."
                fix = suggestion(header, list(self._headers))
                raise InputError(f"{before}{self}: {fault} {fix}") from None

    def sources(self, names: Any = None) -> dict[str, Source]:
        """As `tables`, but unread, each under a name that can be published."""
        found, names = [], self.plan.data if names is None else names
        for place, name in enumerate(names if isinstance(names, list | tuple) else [names]):
            source = self.given(name)
            if isinstance(source, str | PathLike):
                found += [(self._published(path), path) for path in self._matching(fspath(source))]
            else:
                found.append((name if isinstance(name, str) else f"frame {place + 1}", source))
        return dict(found)

    def files(self) -> list[Path]:
        return [source for source in self.sources().values() if isinstance(source, Path)]

    def given(self, value: Any) -> Any:
        """Return the object that a label stands for, or any other value as it is."""
        if isinstance(value, list) and self.objects_in(value):
            return list(map(self.given, value))
        return self.objects.get(value, value) if isinstance(value, str) else value

    def objects_in(self, part: object) -> dict[str, Any]:
        """Return the objects that some part of the plan refers to."""
        return {label: each for label, each in self.objects.items() if repr(label) in repr(part)}

    def spec_of(self, forecaster: Any, key: str) -> Any:
        """Return a forecaster as a study file would state it, with labels for its objects."""
        if isinstance(forecaster, str):
            return forecaster
        table = dict(forecaster) if isinstance(forecaster, Mapping) else {"function": forecaster}
        if not isinstance(table.get("model", ""), str) and "function" not in table:
            table["function"] = table.pop("model")
        for name, value in table.items():
            place = f"{key}.{name}"
            if name == "members" and isinstance(value, list | tuple):
                table[name] = [self.spec_of(each, f"{place}.{n}") for n, each in enumerate(value)]
            elif name == "tune" and isinstance(value, Mapping):
                table[name] = {
                    k: self._stated(_listed(v), f"{place}.{k}") for k, v in value.items()
                }
            else:
                # A function gets the very list or dict that it was given.
                is_shared = "function" in table and isinstance(value, list | tuple | dict)
                table[name] = self._label(value, place, always=is_shared)
        return table

    def _stated(self, value: Any, key: str) -> Any:
        is_list = isinstance(value, list | tuple)
        if key == "data" and isinstance(value[0] if is_list and value else value, dict):
            return self._label(value, key, always=True)
        if is_list:
            return [self._label(each, f"{key}.{n}") for n, each in enumerate(value, 1)]
        return self._label(value, key)

    def _label(self, value: Any, key: str, *, always: bool = False) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if not always and _can_be_published(value, key):
            return value
        name = getattr(value, "__name__", None)
        name = name.strip("<>") if isinstance(name, str) else type(value).__name__
        if isinstance(value, PathLike):
            name = Path(value).name
        self.objects[label := f"<{key}: {name}>"] = value
        return label

    def _published(self, path: Path) -> str:
        """The way to a file from far outside the study's folder would tell of this machine."""
        name = Path(os.path.relpath(path, self.folder)).as_posix()
        if self.file or not name.startswith("../"):
            return name
        return f"{path.name} ({content_hash(name)[:6]})"

    def _matching(self, pattern: str) -> list[Path]:
        relative = os.path.expanduser(pattern.replace("\\", "/"))  # noqa: PTH111
        if (exact := self.folder / relative).is_file():
            return [exact]
        names = glob.glob(relative, root_dir=self.folder, recursive=True)  # noqa: PTH207
        # "*.csv" does not mean the empty template that `init` left beside the study.
        paths = {self.folder / name for name in names} - {self.file and template_path(self.file)}
        if files := sorted(filter(Path.is_file, paths), key=str):
            return files
        fix = "Paths start at the study's folder."
        if exact.is_dir():
            fix = f"Name the files in that folder, such as `{Path(relative, '*.csv').as_posix()}`."
        raise InputError(f"{self}: no file matches `{pattern}`. {fix}")


StudyLike = Study | str | PathLike[str]


def load_study(study: StudyLike) -> Study:
    """Read and check a study file, unless that is done. This runs none of its code."""
    return study if isinstance(study, Study) else Study(study)


def find_ledger(study: StudyLike) -> LedgerPlace:
    """Return the ledger of a study or of a study file, which is not read; or a ledger itself."""
    if isinstance(study, Study):
        return study.ledger
    path = Path(study).expanduser()
    return path if looks_like_ledger(path) else path.with_suffix(".ledger")


def looks_like_ledger(path: Path) -> bool:
    """Whether a file is a ledger or the remains of one, by its mark or by how it starts."""
    if not path.is_file():
        return False
    # Closing a file drops all of this process's locks on it, SQLite's among them. The next reader
    # would then delete the log of a ledger that is being written.
    if Path(f"{path.resolve()}-wal").exists():
        return True
    with path.open("rb") as file:
        header = file.read(_MARK.stop)
    is_database = _SQLITE.startswith(header[: len(_SQLITE)])
    return header[_MARK] == APPLICATION_ID or (is_database and path.suffix == ".ledger")


def _can_be_published(value: Any, key: str) -> bool:
    if isinstance(value, str):
        is_secret = _SECRET_KEY.search(key) or without_keys(value) != value
        return not (is_secret or Path(value).is_absolute())
    if isinstance(value, dict):
        return all(isinstance(k, str) and _can_be_published(v, k) for k, v in value.items())
    if isinstance(value, list | tuple):
        return all(_can_be_published(each, key) for each in value)
    return value is None or isinstance(value, int | float | date | time)


def _listed(values: Any) -> Any:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else values


def template_path(study: Path) -> Path:
    return study.with_name(f"{study.stem}-record.csv")


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such study file. `foreseal init KIND` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a study file is at most {MAX_BYTES:,} bytes. Is this one?")
    text = as_utf8(path.read_bytes(), str(path), "UTF-8 TOML").decode()
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None
    if unset := list(_unset_keys(table)):
        raise InputError(f"{path}: these are still to be filled in: {', '.join(unset)}.")
    return table


def _unset_keys(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _unset_keys(value, f"{prefix}{key}.")
        elif any(str(v).startswith(UNSET) for v in (value if isinstance(value, list) else [value])):
            yield prefix + key
