"""The tables behind what a user names: files, folders, archives and data frames."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike, fspath
from pathlib import Path

import polars as pl

from foreseal.background import in_parallel
from foreseal.errors import InputError
from foreseal.read import files
from foreseal.read.cells import coded
from foreseal.read.layouts import recognised
from foreseal.read.margins import TOTAL
from foreseal.read.table import Source, Table, parse_table, read_table

_EXTENSIONS = re.compile(r"(?i)(\.(csv|tsv|txt|xlsx?|parquet|jsonl?|ndjson|gz|zip))+$")
# More files than this, with one header, are parsed together.
_FEW_FILES = 8
_PLAIN_HEADER = re.compile(rb'(?:"?[A-Za-z_][\w .-]*"?,)+"?[\w .-]+"?\r?\n')


def as_sources(source: Source | Sequence[Source]) -> list[Source]:
    """A list of dicts is one table; any other list is several."""
    if not isinstance(source, list | tuple):
        return [source]
    if not source:
        raise InputError("there is nothing to evaluate. Give a file of forecasts.")
    return [list(source)] if isinstance(source[0], dict) else list(source)


def file_title(path: str | PathLike[str]) -> str:
    return _EXTENSIONS.sub("", Path(path).name)


def read_tables(sources: Sequence[Source], expect: Collection[str]) -> list[Table]:
    """In a folder or an archive, a published layout's tables leave out any others."""
    paths = [fspath(each) for each in sources if isinstance(each, str | PathLike)]
    if len(paths) < len(sources):
        tables = [read_table(each, expect) for each in sources]
        return [
            each
            if isinstance(given, str | PathLike) or len(sources) == 1
            else replace(each, name=f"table {number}")
            for number, (each, given) in enumerate(zip(tables, sources, strict=True), start=1)
        ]
    contents = [found for path in paths for found in _contents(path)]
    tables = list(_parsed(contents, expect))
    is_unpacked = [name for name, _ in contents] != list(map(files.name_of, paths))
    return _by_layout((is_unpacked and list(filter(recognised, tables))) or tables)


def _by_layout(tables: Sequence[Table]) -> list[Table]:
    """Tables of one published layout are read as one, in whatever order their columns come."""
    alike: dict[object, list[Table]] = defaultdict(list)
    for number, table in enumerate(tables):
        layout = recognised(table)
        types = table.frame.head(0).cast({pl.Categorical: pl.String}).schema.items()
        alike[frozenset(types) if layout and layout.joins and not table.about else number].append(
            table
        )
    return list(map(Table.stacked, alike.values()))


def _contents(path: str) -> Iterator[tuple[str, bytes]]:
    place = Path(path).expanduser()
    if place.is_dir():
        inside = [
            each for each in sorted(place.rglob("*")) if _is_table(each.name) and each.is_file()
        ]
        if not inside:
            raise InputError(f"{path}: this folder holds no table. Name a file of forecasts.")
        yield from ((str(each), files.read_bytes(each)) for each in inside)
    elif len(members := _members(place)) > 1:
        yield from ((f"{path}/{each}", files.read_bytes(path, each)) for each in members)
    else:
        yield files.name_of(path), files.read_bytes(path)


def _is_table(name: str) -> bool:
    return bool(_EXTENSIONS.search(name)) and not name.startswith((".", "protocol"))


def _members(path: Path) -> list[str]:
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if _is_table(Path(name).name)]


def _parsed(contents: Sequence[tuple[str, bytes]], expect: Collection[str]) -> Iterator[Table]:
    """Each file costs milliseconds of its own, so many plain CSV files are parsed as one."""
    alike: dict[bytes | str, list[tuple[str, bytes]]] = defaultdict(list)
    for name, data in contents:
        header = _PLAIN_HEADER.match(data) if len(contents) > _FEW_FILES else None
        alike[header[0] if header and _has_no_margins(data, header[0]) else name].append(
            (name, data)
        )

    def tables(group: Sequence[tuple[str, bytes]]) -> list[Table]:
        whole = as_one(group, expect) if len(group) > _FEW_FILES else None
        return [whole] if whole else [parse_table(data, name, expect) for name, data in group]

    return chain.from_iterable(in_parallel(tables, alike.values()))


def _has_no_margins(data: bytes, header: bytes) -> bool:
    """Its first and last lines are full rows of figures."""
    first, last = data[len(header) : len(header) + 4096], data[-4096:].rstrip()
    ends = first.partition(b"\n")[0], last.rpartition(b"\n")[2]
    return data.isascii() and all(
        line.count(b",") >= header.count(b",")
        and re.search(rb"\d", line)
        and not line.startswith(b",,")
        and not TOTAL.fullmatch(line.decode().lstrip(', "').partition(",")[0].rstrip(' "'))
        for line in ends
    )


def as_one(group: Sequence[tuple[str, bytes]], expect: Collection[str]) -> Table | None:
    """Parse named CSV files whose first lines are one header. Rows keep their files and numbers.

    None where a file's lines are not its rows, or one has a fault that its name should show.
    """
    names, header = [name for name, _ in group], group[0][1].partition(b"\n")[0]
    bodies = [memoryview(data)[data.find(b"\n") + 1 : len(data.rstrip())] for _, data in group]
    sizes = pl.Series([files.line_ends(body) + 1 for body in bodies])
    try:
        table = parse_table(b"\n".join([header, *bodies, b""]), f"{names[0]} and others", expect)
    except InputError:
        return None
    if table.notes or table.rows.max() != sizes.sum() + 1:
        return None
    rows = pl.select(row=pl.int_ranges(2, sizes + 2, dtype=pl.UInt32), file=coded(pl.Series(names)))
    rows = rows.explode("row")
    rows = rows if len(rows) == len(table) else rows[table.rows - 2]
    return replace(table, rows=rows["row"], files=rows["file"])
