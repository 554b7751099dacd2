"""football-data.co.uk's season files, read together: each table costs milliseconds of its own."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from foreseal.kinds.football import layouts
from foreseal.read.files import as_utf8, read_bytes
from foreseal.read.sources import as_one
from foreseal.read.table import Source, Table
from foreseal.read.times import DAY_AND_MONTH

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(Div,Date,(?:Time,)?HomeTeam,AwayTeam,FTHG,[ -~]*)\r?\n")
# It bears on how its whole file is read.
_DECIMAL_COMMA = re.compile(rb'"[\d.]+,\d+"')


def batches(sources: Mapping[str, Source]) -> list[dict[str, Source]]:
    """Season files that share a header go together, and every other source alone."""
    alike = defaultdict[bytes | str, dict[str, Source]](dict)
    for name, source in sources.items():
        data = read_bytes(source) if isinstance(source, Path) and ".csv" in source.suffixes else b""
        header = _HEADER.match(data)
        alike[header[1] if header and not _DECIMAL_COMMA.search(data) else name][name] = source
    return list(alike.values())


def read_batch(batch: Mapping[str, Path]) -> Table | None:
    """None if a file may have notes among its rows, or its own way of writing dates."""
    texts = [(n, as_utf8(read_bytes(path), n).rstrip(b", \r\n")) for n, path in batch.items()]
    if (table := as_one(texts, layouts.EXPECTED)) is None or table.text("AwayTeam").has_nulls():
        return None
    return table if table.text("Date").str.contains(DAY_AND_MONTH).all() else None
