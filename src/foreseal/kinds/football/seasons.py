"""football-data.co.uk's season files, read together: each table costs milliseconds of its own."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from foreseal.kinds.football import layouts
from foreseal.read.files import as_utf8, line_ends, read_bytes
from foreseal.read.table import Source, Table, parse_table

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(Div,Date,(?:Time,)?HomeTeam,AwayTeam,FTHG,[ -~]*)\r?\n")
# A decimal comma bears on its whole file, and a cell of several lines on the numbers of its rows.
_IRREGULAR = re.compile(rb'"(?<![^,\n ]")(?:[\d.]+,\d|[^"\n]*\n)')


def batches(sources: Mapping[str, Source]) -> list[dict[str, Source]]:
    """Season files that share a header go together, and every other source alone."""
    alike = defaultdict[bytes | str, dict[str, Source]](dict)
    for name, source in sources.items():
        data = read_bytes(source) if isinstance(source, Path) and source.is_file() else b""
        header = _HEADER.match(data)
        alike[header[1] if header and not _IRREGULAR.search(data) else name][name] = source
    return list(alike.values())


def as_one(batch: Mapping[str, Path]) -> Table | None:
    """Return a batch with each row's own file and number, or None if a file may have notes."""
    parts = [as_utf8(read_bytes(path), name).partition(b"\n") for name, path in batch.items()]
    header, bodies = parts[0][0], [body.rstrip() for *_, body in parts]
    table = parse_table(b"\n".join([header, *bodies, b""]), next(iter(batch)), layouts.EXPECTED)
    if table.notes or table.text(table.need("AwayTeam")).has_nulls():
        return None
    starts = np.cumsum([0, *(line_ends(body) + 1 for body in bodies)])
    files = starts.searchsorted(table.rows.to_numpy() - 2, side="right") - 1
    rows = table.rows - pl.Series(starts[files], dtype=pl.UInt32)
    return replace(table, rows=rows, files=pl.Series(list(batch)).gather(files))
