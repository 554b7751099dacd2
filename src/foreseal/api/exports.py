"""What an export holds, worked out from its ledger: once to write it, and again to check it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from foreseal import __version__
from foreseal.api.judging import Proof, judged
from foreseal.core.protocol import Protocol
from foreseal.core.record import STATUS, Record
from foreseal.core.types.mixed import Mixed, as_lists
from foreseal.errors import InputError
from foreseal.evaluation.scoring import ScoreTable
from foreseal.hashing import code_hashes
from foreseal.ledger import folder as files
from foreseal.ledger.checks import FaultError, Result, Verdicts
from foreseal.ledger.details import DETAILS
from foreseal.ledger.export import (
    Provenance,
    Published,
    full_table,
    pretty,
    read_published,
    read_record_csv,
    rules_of,
    sample_of,
    shape_of,
)
from foreseal.ledger.replay import replay
from foreseal.ledger.store import Ledger
from foreseal.ledger.verify import LedgerChecks
from foreseal.read.headers import loose
from foreseal.read.writing import csv_bytes, template_bytes
from foreseal.reporting import page
from foreseal.reporting.evaluation import Evaluation
from foreseal.reporting.files import save_report

_LINKS = {"record": files.RECORD, "protocol": files.PROTOCOL, "template": files.TEMPLATE}
# Machines differ in the last digits of a sum or a logarithm.
_TOLERANCE = 1e-7
_WORDS = re.compile(r"limits\b.*|.*\.(sentence|rests_on(\.\d+)?|checklist\b.*)")
_FIRST_SCORES = ("brier", "log_loss", "rps", "mae", "pinball")
_DECIMAL = re.compile(r"(\d+\.\d+)")


def write_export(ledger: Ledger, checked: LedgerChecks, number: int, stage: Path) -> None:
    record, protocol = replay(ledger, number)
    proof = Proof.of(checked.proofs[number - 1], protocol)
    evaluation = judged(record, proof.applied(protocol))
    table = full_table(ledger, record, _as_scored(record, protocol), __version__)
    # A live ledger holds its prompts in a fraction of the space that this column would take.
    table = table if protocol.replayed else table.drop("prompt", strict=False)
    (stage / files.RECORD).write_bytes(csv_bytes(table))
    (stage / files.TEMPLATE).write_bytes(template_bytes(record.type.columns))
    shape = shape_of(record, table, files.checksum(stage / files.RECORD))
    counts, stamped = (proof.rounds, proof.proven_rounds), sorted(proof.stamped)
    origin = Provenance(
        __version__,
        number,
        *ledger.head(),
        *counts,
        shape,
        stamped,
        *code_hashes(),
        list(proof.unproven),
    )
    published = Published(protocol, origin, sample_of(record))
    (stage / files.PROTOCOL).write_bytes(published.to_bytes())
    (stage / files.RESULTS).write_bytes(pretty(evaluation.to_dict()))
    save_report(evaluation.findings, stage / files.REPORT, links=_LINKS)


class ExportAudit:
    """Compares an export's files with what its ledger gives. A difference raises FaultError."""

    def __init__(self, folder: Path, ledger: Ledger, checked: LedgerChecks) -> None:
        self._folder, self._ledger, self._checked = folder, ledger, checked
        published = read_published(files.require(folder, files.PROTOCOL))
        if published.export is None:
            raise FaultError(f"{files.PROTOCOL} does not say which ledger it came from")
        self._stated, self._origin = published.protocol, published.export
        self._record, self._protocol = self._replayed = replay(ledger, self._origin.version)
        self.version_proof = checked.proofs[self._origin.version - 1]
        self.proof = Proof.of(self.version_proof, self._protocol)
        self.proven_protocol = self.proof.applied(self._protocol)
        self._sample = published.sample
        # An early export kept each probe to its own series, and the answers to a question whose
        # options had changed. Its verdicts are judged anew.
        may_differ = bool(ledger.last("probe")) or self._origin.version > 1
        self._is_early = may_differ and not self._is_current()
        if self._is_early:
            vars(self).pop("_table", None)
            self._record, self._protocol = replay(ledger, self._origin.version, early=True)

    def _is_current(self) -> bool:
        with suppress(FaultError, InputError):
            return bool(self.check_record()) and self._stated.profiles == self._protocol.profiles
        return False

    @cached_property
    def evaluation(self) -> Evaluation:
        """The verified record, judged here with the stamps that the reader's roots confirm."""
        return judged(self._replayed[0], self.proven_protocol)

    @cached_property
    def _results(self) -> Any:
        return orjson.loads(files.require(self._folder, files.RESULTS).read_bytes())

    @cached_property
    def _recomputed(self) -> Evaluation:
        """Under the exporter's claim of proof, which `check_protocol` has bounded."""
        claimed = Proof.claimed(self._origin)
        is_ours = claimed == self.proof._replace(unproven=list(self.proof.unproven))
        if is_ours and not self._is_early:
            return self.evaluation
        return judged(self._record, claimed.applied(self._protocol))

    def verdicts(self) -> list[Verdicts]:
        """A claim of less proof than there is could hide that rounds were lost."""
        stated, own = dict(_verdicts(self._results)), dict(_verdicts(self.evaluation.to_dict()))
        return [Verdicts(name, own.get(name), stated.get(name)) for name in own | stated]

    @cached_property
    def _table(self) -> pl.DataFrame:
        scored = _as_scored(self._record, self._protocol)
        table = full_table(self._ledger, self._record, scored, self._origin.foreseal)
        # An export may leave them to the ledger, as all of version 0.1.0 do.
        details = {*DETAILS, *(f"model_{name}" for name in DETAILS)}
        return table.drop(details - self._origin.record.columns.keys(), strict=False)

    def check_record(self) -> Result:
        shape = shape_of(self._record, self._table, "")
        found = read_record_csv(files.require(self._folder, files.RECORD), shape)
        expected = self._table
        if found.columns != expected.columns:
            raise FaultError("its columns are not the ledger's")
        shared = min(len(found), len(expected))
        differing = [
            (int(rows[0]), place)
            for place, column in enumerate(expected.head(shared))
            if len(rows := _unlike(column, found[column.name].head(shared)).arg_true())
        ]
        if differing:
            row, place = min(differing)
            cell = f"row {row + 2}, column {expected.columns[place]!r}"
            raise FaultError(f"{cell} is not what the ledger has", expected["entry"][row])
        if len(found) != len(expected):
            raise FaultError(f"it has {len(found):,} rows, and the ledger {len(expected):,}")
        return Result("passed", f"{len(found):,} rows, cell for cell")

    def check_protocol(self) -> Result:
        origin, proof = self._origin, self.proof
        if (origin.entries, origin.head) != self._checked.head:
            raise FaultError(f"it names entry {origin.entries:,} as the last, with another hash")
        shape = shape_of(self._record, self._table, origin.record.sha256)
        stated = rules_of(self._stated) | {"record": origin.record.to_json()}
        expected = rules_of(self._protocol) | {"record": shape.to_json()}
        # Version 0.1.0 knew of no early ends. The verdicts here allow for them all the same.
        expected |= {} if origin.method else {"ended_early": []}
        for key in _differences(stated, expected, tolerance=0):
            raise FaultError(f"`{key}` is not what the ledger has")
        if origin.record.sha256 != files.checksum(files.require(self._folder, files.RECORD)):
            raise FaultError(f"it describes another {files.RECORD}")
        if self._sample and list(self._sample) != sample_of(self._record):
            raise FaultError("`sample` is not what the ledger has")
        overstated = origin.proven_rounds > proof.proven_rounds or origin.rounds != proof.rounds
        # Version 0.1.0 listed no rounds.
        if origin.method and origin.proven_rounds:
            overstated |= not set(proof.unproven) <= set(origin.unproven)
        if overstated or set(origin.stamped) not in (set(), proof.stamped):
            raise FaultError(
                f"it claims more than the stamps prove against the roots that you trust "
                f"({proof.proven_rounds:,} of {proof.rounds:,} rounds). If you trust the "
                "authority, get its root certificate from the authority itself and pass --root"
            )
        return Result("passed", f"version {origin.version} of the study, as registered")

    def check_tables(self) -> Result:
        """Compare all that this installation's method and renderer can vouch for."""
        evaluation, ours = self._recomputed, code_hashes()
        stated, expected = self._results, evaluation.to_dict()
        same_method = self._origin.method == ours.method
        same_code = same_method and self._origin.renderer == ours.renderer
        if not same_method:
            if "method" not in stated:
                proven = Proof.claimed(self._origin).applied(self._protocol)
                expected = judged(_unweighed(self._record), proven).to_dict()
            stated, expected = _lasting(stated, expected, self._record)
        for key in _differences(stated, expected, _TOLERANCE):
            if same_code or not _WORDS.fullmatch(key):
                raise FaultError(f"{files.RESULTS}: `{key}` is not what the ledger gives")
        if not same_method or self._is_early:
            return Result("not proven", _another_method(self.verdicts()))
        if not same_code:
            return Result(
                "not proven",
                "another renderer worded it. Every figure and verdict is what the ledger gives; "
                f"the sentences and {files.REPORT} were not checked",
            )
        drawn = page.report(evaluation.findings, links=_LINKS).html
        if not _reads_alike(files.require(self._folder, files.REPORT).read_text("utf-8"), drawn):
            raise FaultError(f"{files.REPORT} is not the page that the ledger gives")
        return Result("passed", f"{files.RESULTS} and {files.REPORT} are what the ledger gives")


def _unweighed(record: Record) -> Record:
    """Without the columns that say which rows count. record.csv and version 0.1.0 ignore them."""
    said = [name for name in record.frame.columns if loose(name) in ("resolvesby", "weight")]
    return replace(record, frame=record.frame.drop(said))


def _as_scored(record: Record, protocol: Protocol) -> pl.DataFrame:
    """A missing or late answer is scored as a fallback. Rows that are not scored stay empty."""
    frame, tables = _unweighed(record).frame, []
    baseline = protocol.baseline if protocol.baseline in record.forecasters else None
    for member, rows, values in record.type.arrays(frame):
        given = pl.DataFrame(values.reshape(-1, len(member.columns)), member.columns, orient="row")
        own = replace(record, frame=frame[rows].with_columns(given), type=member)
        scored = np.full(given.shape, np.nan)
        for series in map(ScoreTable(own, Protocol(baseline=baseline)).series, own.forecasters):
            scored[series["row"]] = series["forecast"].reshape(len(series), given.width)
        tables.append((rows, scored))
    if isinstance(record.type, Mixed):
        return as_lists(tables, frame.height).to_frame()
    return pl.DataFrame(scored, record.type.columns, orient="row").fill_nan(None)


def _unlike(expected: pl.Series, found: pl.Series) -> pl.Series:
    """A fallback is worked out, and its last digits vary with the processor."""
    unlike = expected.ne_missing(found)
    if not expected.name.startswith("scored_"):
        return unlike
    for row in unlike.arg_true():
        cells = (side[row] for side in (found, expected))
        stated, own = (orjson.loads(cell) if isinstance(cell, str) else cell for cell in cells)
        if list(_differences(stated, own, _TOLERANCE)):
            break
        unlike[row] = False
    return unlike


def _differences(stated: Any, expected: Any, tolerance: float, key: str = "") -> Iterator[str]:
    """Yield the dotted key of each value in which two pieces of JSON differ."""
    if isinstance(stated, list) and isinstance(expected, list):
        stated, expected = dict(enumerate(stated)), dict(enumerate(expected))
    if isinstance(stated, dict) or isinstance(expected, dict):
        left, right = (
            side if isinstance(side, dict) else {"": side} for side in (stated, expected)
        )
        for name in left | right:
            inner = f"{key}.{name}".strip(".")
            yield from _differences(left.get(name, ...), right.get(name, ...), tolerance, inner)
    elif isinstance(stated, float) and isinstance(expected, float):
        if not isclose(stated, expected, rel_tol=tolerance, abs_tol=tolerance**2):
            yield key
    elif stated != expected:
        yield key


def _lasting(stated: Any, expected: Any, record: Record) -> tuple[Any, Any]:
    """Keep what no method may change: counts, timing, and each forecaster's mean scores.

    A built-in baseline's forecasts are part of the method, and either side may know more scores.
    """
    theirs, ours = stated["forecasters"], expected["forecasters"]
    built_in = ours.keys() - set(record.forecasters)

    def kept(results: Any) -> Any:
        figures = {}
        for name in sorted(results["forecasters"].keys() - built_in):
            own, scores = results["forecasters"][name], ours.get(name, {}).get("scores", {})
            known = [key for key in scores if key in (*_FIRST_SCORES, *theirs[name]["scores"])]
            figures[name] = {key: own[key] for key in ("n", "missing", "late", "timing")}
            figures[name]["scores"] = {key: own["scores"].get(key) for key in known}
        counts = {key: results["questions"][key] for key in ("total", *STATUS.categories)}
        return {"questions": counts, "baseline": results["baseline"], "forecasters": figures}

    return kept(stated), kept(expected)


def _verdicts(results: Any) -> Iterator[tuple[str, str]]:
    """Those on forecasts by name, and those on profit as "NAME (trading)" and "NAME (odds)"."""
    for part in ("", "trading", "odds"):
        table = (results.get(part) if part else results) or {"forecasters": {}}
        for name, each in table["forecasters"].items():
            if each["verdict"]:
                yield f"{name} ({part})" if part else name, str(each["verdict"])


def _another_method(verdicts: Sequence[Verdicts]) -> str:
    differing = [
        f"{each.forecaster} is {each.verdict or 'unjudged'} here, and was published as "
        f"{each.published or 'unjudged'}"
        for each in verdicts
        if each.verdict != each.published
    ]
    compared = f"these verdicts differ: {'; '.join(differing)}" if differing else "so do verdicts"
    return (
        f"another method judged it. Counts and mean scores match the ledger, and {compared}. "
        f"Intervals, p-values, profits, sentences and {files.REPORT} were not checked"
    )


def _reads_alike(stated: str, drawn: str) -> bool:
    """Two pages are alike if they differ at most by one in the last digit of a decimal."""
    pairs = zip_longest(_DECIMAL.split(stated), _DECIMAL.split(drawn), fillvalue="")
    for one, other in (pair for pair in pairs if pair[0] != pair[1]):
        if not (_DECIMAL.fullmatch(one) and _DECIMAL.fullmatch(other) and len(one) == len(other)):
            return False
        if abs(float(one) - float(other)) >= 1.5 * 10.0 ** -len(one.partition(".")[2]):
            return False
    return True
