"""The files that a page offers, and the command that gives its findings again from them."""

import base64
import io
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

import polars as pl

from foreseal.core.record import Record
from foreseal.evaluation.columns import is_judged
from foreseal.evaluation.findings import Findings
from foreseal.evaluation.no_skill import races
from foreseal.evaluation.schedule import PLACE, codes_of
from foreseal.ledger.export import Published, sample_of
from foreseal.ledger.snapshot import snapshot_of, snapshot_table
from foreseal.plurals import counted
from foreseal.read.headers import loose
from foreseal.read.writing import csv_bytes, template_bytes
from foreseal.reporting.answer.parts import Focus

# Writes a file next to the page, and returns its relative path.
Beside = Callable[[str, bytes], str]
_MOST_CSV, _MOST_EMBEDDED = 1_000_000, 2_500_000
# No row of a CSV record is shorter.
_FEWEST_BYTES_A_ROW = 10
# A Record has these whatever its input.
_DERIVED = ("event", "status", "missing", "late", "asked_at", "opens_at", "resolved_at")
_COMMANDS = {None: "evaluate", "trading": "trade", "odds": "odds"}
_MEDIA = {"csv": "text/csv", "json": "application/json", "parquet": "application/octet-stream"}


class Download(NamedTuple):
    name: str
    about: str
    href: str

    @property
    def is_embedded(self) -> bool:
        return self.href.startswith("data:")


@dataclass(frozen=True)
class Downloads:
    files: Sequence[Download]
    # Empty where the page has no record, and none beside it.
    command: str
    notes: Sequence[str]
    holds_record: bool


class _File(NamedTuple):
    name: str
    content: bytes


def offered(
    findings: Findings,
    focus: Focus,
    record: Record,
    links: Mapping[str, str],
    beside: Beside | None,
) -> Downloads:
    """`record` is that of the findings, with its questions named as the page may name them."""
    files = dict(_files(findings, record, with_record="record" not in links))
    is_large = sum(len(each.content) for each in files.values()) > _MOST_EMBEDDED
    if is_large and "record" in files:
        links = {**{key: beside(*each) for key, each in files.items() if beside}, **links}
        files = {}
    if record.type.is_forecast:
        files["template"] = _File("template.csv", template_bytes(record.type.columns))
    what = "forecasts" if record.type.is_forecast else "positions"
    about = {
        "record": f"{counted(record.frame.height, 'row')} of {what} and outcomes",
        "protocol": "the rules that they were judged by",
        "prices": "the daily closes that holdings are valued by",
        "template": "the columns for a record of your own",
    }
    downloads = {
        key: Download(links[key], words, quote(links[key]))
        if key in links
        else embedded(*files[key], words)
        for key, words in about.items()
        if key in links or key in files
    }
    paths = {key: each.name for key, each in downloads.items()}
    holds_record = "record" in files and "record" not in links
    notes = list(_notes(findings, paths, holds_record))
    return Downloads(
        list(downloads.values()), _command(findings, focus, paths), notes, holds_record
    )


def embedded(name: str, content: bytes, about: str) -> Download:
    media = _MEDIA[name.rpartition(".")[2]]
    return Download(name, about, f"data:{media};base64,{base64.b64encode(content).decode()}")


def _files(findings: Findings, record: Record, *, with_record: bool) -> Iterator[tuple[str, _File]]:
    snapshot = None
    if with_record:
        table = snapshot_table(record, _judged_columns(findings))
        yield "record", (file := _packed("record", table))
        snapshot = snapshot_of(record, findings.protocol, table, file.content)
    rules = Published(findings.protocol, None, sample_of(record), snapshot)
    yield "protocol", _File("protocol.json", rules.to_bytes())
    if record.prices is not None:
        closes = record.prices.select(date="at", ticker="instrument", close="price")
        yield "prices", _packed("prices", closes)


def _judged_columns(findings: Findings) -> Iterator[pl.Series]:
    """A page gets passed around, so it holds no column that its findings cannot depend on.

    One that only sorts questions into races or places needs no more than a number for each value.
    """
    protocol = findings.protocol
    rules = protocol.study.get("trading") or {}
    stated = filter(None, [*protocol.by, protocol.cluster, rules.get("instrument")])
    named = {name.strip().casefold() for name in stated}
    grouping = {name for name, _ in races(findings.table)}
    for column in findings.record.frame:
        if column.dtype.is_nested() or column.name in _DERIVED:
            continue
        is_place = loose(column.name) in PLACE
        if (is_judged(column.name) and not is_place) or column.name.strip().casefold() in named:
            yield column
        elif column.name in grouping or is_place:
            yield pl.Series(column.name, codes_of(column))


def _packed(stem: str, table: pl.DataFrame) -> _File:
    if table.height * _FEWEST_BYTES_A_ROW <= _MOST_CSV:
        content = csv_bytes(table)
        if len(content) <= _MOST_CSV:
            return _File(f"{stem}.csv", content)
    table.write_parquet(buffer := io.BytesIO(), compression_level=1)
    return _File(f"{stem}.parquet", buffer.getvalue())


def _command(findings: Findings, focus: Focus, paths: Mapping[str, str]) -> str:
    if "record" not in paths:
        return ""
    if not _is_named(findings):
        score = re.sub(r"\W", "_", findings.score)
        return f"foreseal.evaluate({paths['record']!r}, score={score}).to_dict()"
    prices = ["--prices", paths["prices"]] if "prices" in paths else []
    return shlex.join(["foreseal", _COMMANDS[focus], paths["record"], *prices, "--json"])


def _is_named(findings: Findings) -> bool:
    """Whether the score is one that a command can find by its name."""
    score = findings.protocol.score
    return score is None or isinstance(score, str)


def _notes(findings: Findings, paths: Mapping[str, str], holds_record: bool) -> Iterator[str]:
    if "record" not in paths:
        yield "This page has no record: it is too large. Evaluation.save writes it beside the page."
    elif not holds_record:
        yield "This page has no record inside it. Its links work only if the files go with it."
    elif findings.protocol.stamped or (findings.proof and findings.proof.proven):
        yield (
            "These files cannot prove the timestamps, so from them the timing counts as stated. "
            "For the proof, ask for the study's export and run foreseal verify on it."
        )
    if not _is_named(findings):
        yield "The score is its author's own function, so you need that too, and Python."
