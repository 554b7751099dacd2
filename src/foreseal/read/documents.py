"""JSON, Parquet and data frames as flat tables. Nested fields get dotted names."""

import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
import polars as pl

from foreseal.errors import InputError
from foreseal.read.files import check_shape
from foreseal.read.headers import SEARCHED_ROWS, distinct_headers, find_heading

# pandas prints a fiscal quarter or year as if it were the calendar's.
_UNLIKE_CALENDAR = re.compile(r"period\[\d*[AQY]-(?!DEC)\w+\]")
_BATCH_LINES = 20_000
# A field with more rare keys than this uses them as data, such as ids or words, not as names.
_RARE_KEYS = 200
_DTYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset({bool}): pl.Boolean,
    frozenset({float}): pl.Float64,
    frozenset({str}): pl.String,
    frozenset(): pl.Null,
}

Columns = Iterator[tuple[str, list[Any]]]


class Flattener:
    """Gives each key of some objects a column, but for the rare ones among very many.

    Those share one column of JSON text, since a column each would cost the square of the rows.
    A key's lot is settled when it is first seen, so that no column lacks an earlier batch's values.
    """

    def __init__(self, name: str) -> None:
        self.name, self.rows_above = name, 0
        self._has_column: dict[str, dict[str, bool]] = defaultdict(dict)

    def columns(self, rows: list[Any], prefix: str = "", room: int = _RARE_KEYS) -> Columns:
        counts, has_column = Counter(chain.from_iterable(rows)), self._has_column[prefix]
        height = self.rows_above + len(rows)
        # A row's own key may be a forecaster who seldom answers.
        few = 1 + height // 50 if prefix else 1
        fits = sum(count <= few for count in counts.values()) <= room
        keys = [key for key, n in counts.items() if has_column.setdefault(key, fits or n > few)]
        check_shape(self.name, height, len(keys))
        for key in keys:
            values = [row.get(key) for row in rows]
            yield from self.spread(f"{prefix}{key}", values, room // len(keys) if prefix else room)
        if len(keys) < len(counts):
            others = ({str(k): v for k, v in row.items() if not has_column[k]} for row in rows)
            yield f"{prefix}(other)", [_text(other or None) for other in others]

    def spread(self, header: str, values: list[Any], room: int = _RARE_KEYS) -> Columns:
        kinds = set(map(type, values)) - {type(None)}
        if objects := {kind for kind in kinds if issubclass(kind, dict)}:
            nested: list[Any] = [value if type(value) in objects else {} for value in values]
            yield from self.columns(nested, f"{header}.", room)
            if kinds == objects:
                return
            values = [None if type(value) in objects else value for value in values]
        yield header, list(map(_text, values)) if kinds & {list, tuple} else values


def read_json(
    data: bytes, name: str, expect: Collection[str], names: Sequence[str]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the rows, and the other fields of the object that holds them."""
    try:
        if _is_lines(data):
            return _read_lines(data, name), {}
        rows, about = _rows(_parse(data, name), name, expect)
        return _frame(rows, Flattener(name), expect, names), about
    except (RecursionError, UnicodeEncodeError) as error:
        raise InputError(f"{name}: this JSON is not a table ({error}).") from None


def _is_lines(data: bytes) -> bool:
    lines = list(islice(filter(None, map(bytes.strip, io.BytesIO(data))), 2))
    return len(lines) == 2 and lines[0].startswith(b"{") and lines[0].endswith(b"}")


def _parse(data: bytes, name: str, lines_above: int = 0) -> Any:
    try:
        # Not orjson: Python programs write NaN, which only this parser takes.
        return json.loads(data, parse_constant=lambda _: None)
    except ValueError as error:
        line = lines_above + getattr(error, "lineno", 1)
        problem = f"invalid JSON ({getattr(error, 'msg', error)}). Correct it, or export it again."
        raise InputError(f"{name}, line {line}: {problem}") from None


def _read_lines(data: bytes, name: str) -> pl.DataFrame:
    """In batches, since parsed objects are many times larger than their columns."""
    lines, batches, flattener = io.BytesIO(data), list[pl.DataFrame](), Flattener(name)
    while batch := [line.strip() or b"{}" for line in islice(lines, _BATCH_LINES)]:
        rows = _parse(b"[%b]" % b",\n".join(batch), name, flattener.rows_above)
        batches.append(_frame(rows, flattener, (), ()))
        flattener.rows_above += len(rows)
    check_shape(name, flattener.rows_above, len({h for batch in batches for h in batch.columns}))
    return pl.concat(batches, how="diagonal_relaxed")


def _rows(document: Any, name: str, expect: Collection[str]) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(document, list):
        return document, {}
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    tables = [key for key, value in lists.items() if value and isinstance(value[0], dict | list)]
    if tables:
        key = max(tables, key=lambda key: len(lists[key]))
        header = [lists["columns"]] if "columns" in lists and key == "data" else []
        about = {field: value for field, value in document.items() if field != key}
        return header + lists[key], about | {"rows": key}
    if lists and len(lists) == len(document):
        if len(set(map(len, lists.values()))) > 1:
            raise InputError(f"{name}: the columns differ in length. Fill the gaps with null.")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)], {}
    if document and all(isinstance(value, dict) for value in document.values()):
        return _keyed_rows(document, expect), {}
    return [document], {}


def _keyed_rows(document: dict[str, Any], expect: Collection[str]) -> list[Any]:
    """Rows by their id or, as pandas writes by default, columns by their row label."""
    rows: dict[str, dict[str, Any]] = {key: {} for key in chain.from_iterable(document.values())}
    if any(key in expect for key in rows):
        return [{"id": key, **row} for key, row in document.items()]
    for key, cells in document.items():
        for label, cell in cells.items():
            rows[label][key] = cell
    return list(rows.values())


def _frame(
    rows: list[Any], flattener: Flattener, expect: Collection[str], names: Sequence[str]
) -> pl.DataFrame:
    kinds = set(map(type, rows))
    if kinds == {list}:
        top = [[_text(cell) or "" for cell in row] for row in rows[:SEARCHED_ROWS]]
        heading = find_heading(top, expect, names)
        headers = distinct_headers(heading.cells) if heading else []
        rows = [
            dict(zip(headers, row, strict=False)) for row in rows[heading.start if heading else 0 :]
        ]
    elif kinds - {dict}:
        problem = "this JSON is not a table. Give a list of objects, one a row."
        raise InputError(f"{flattener.name}: {problem}")
    columns = list(starmap(_series, flattener.columns(rows)))
    headers = distinct_headers([column.name for column in columns])
    return pl.DataFrame(dict(zip(headers, columns, strict=True)))


def _series(header: str, values: list[Any]) -> pl.Series:
    if dtype := _DTYPES.get(frozenset(map(type, values)) - {type(None)}):
        return pl.Series(header, values, dtype=dtype)
    return pl.Series(header, list(map(_text, values)), dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    nested = isinstance(value, (list, tuple, dict))
    return json.dumps(value, default=str) if nested else str(value)


def read_parquet(file: io.BytesIO, name: str) -> pl.DataFrame:
    try:
        rows = pl.scan_parquet(file)
        check_shape(name, rows.select(pl.len()).collect().item(), len(rows.collect_schema()))
        return _flat(rows.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{name}: the Parquet file is damaged ({cause}). Write it again."
        ) from None


def from_frame(source: Any) -> pl.DataFrame:
    """A pandas, polars or Arrow frame, a dict of columns or a list of dicts."""
    if isinstance(source, pl.LazyFrame):
        return _flat(source.collect())
    if hasattr(source, "reset_index"):
        return _flat(_from_pandas(source if hasattr(source, "columns") else source.to_frame()))
    if isinstance(source, dict | list):
        try:
            return _flat(pl.DataFrame(_unnested(source), strict=False, infer_schema_length=None))
        except pl.exceptions.PolarsError as error:
            raise InputError(f"these values do not make a table: {error}") from None
    if hasattr(source, "__arrow_c_stream__") and not hasattr(source, "dtype"):
        return _flat(pl.DataFrame(source))
    raise InputError(
        f"{type(source).__name__} is not a type of table. Pass a path or a data frame."
    )


def _unnested(source: dict[str, Any] | list[Any]) -> Any:
    """Left to itself, polars would give every row a field for every key of any row."""
    flattener, columns = Flattener("the data frame"), list[tuple[str, Any]]()
    if isinstance(source, dict):
        for key, cells in source.items():
            columns += flattener.spread(key, cells) if isinstance(cells, list) else [(key, cells)]
    elif all(isinstance(row, dict) for row in source):
        columns += flattener.columns(source)
    else:
        return source
    headers = distinct_headers([str(header) for header, _ in columns])
    return {header: cells for header, (_, cells) in zip(headers, columns, strict=True)}


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, so that neither pyarrow nor a single type in each column is needed."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    elif frame.index.dtype.kind == "M" and "date" not in frame.columns:
        frame = frame.reset_index(names="date")
    headers = distinct_headers([str(header) for header in frame.columns])
    return pl.DataFrame(
        dict(zip(headers, (_pandas_column(c) for _, c in frame.items()), strict=True))
    )


def _pandas_column(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        return pl.Series(column.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(column)
    values = column.to_numpy()
    if values.dtype.kind == "M":
        return pl.Series(values.astype("datetime64[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(values)
    is_empty = column.isna().to_numpy()
    if _UNLIKE_CALENDAR.fullmatch(str(column.dtype)):
        first, last = (
            each.dt.strftime("%F") for each in (column.dt.start_time, column.dt.end_time)
        )
        column = first + "/" + last
    elif isinstance(values[is_empty.argmin()] if len(values) else None, list | tuple | np.ndarray):
        column = column.map(lambda cell: json.dumps(np.asarray(cell).tolist(), default=str))
    text = column.astype(str).to_numpy(dtype=object, copy=True)
    text[is_empty] = None
    return pl.Series(text.tolist(), dtype=pl.String)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    columns = [flat for column in frame for flat in _plain(column)]
    headers = distinct_headers([column.name for column in columns])
    return pl.DataFrame(dict(zip(headers, columns, strict=True)))


def _plain(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
        return [flat for field in fields for flat in _plain(field)]
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = (None if v is None else json.dumps(v, default=str) for v in column.to_list())
        return [pl.Series(column.name, list(cells), dtype=pl.String)]
    return [column.cast(pl.String) if column.dtype == pl.Enum else column]
