"""Judges forecasts that were made anywhere."""

import calendar
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from foreseal.core.protocol import Align, Profile, Protocol
from foreseal.core.record import Record
from foreseal.core.scores import Score, own_score
from foreseal.core.types.numeric import Point
from foreseal.errors import InputError, in_callers_terms
from foreseal.evaluation.ensembles import ensemble_named, with_ensembles
from foreseal.evaluation.judge import judge
from foreseal.evaluation.releases import with_releases
from foreseal.evaluation.revisions import aligned, latest_only
from foreseal.evaluation.schedule import column_named
from foreseal.evaluation.scoring import baseline_name
from foreseal.progress import progress
from foreseal.read.facts import compound
from foreseal.read.files import STDIN
from foreseal.read.headers import loose
from foreseal.read.names import untyped
from foreseal.read.records import read_record
from foreseal.read.roles import Columns, listed
from foreseal.read.sources import as_sources, file_title
from foreseal.read.table import Source
from foreseal.read.times import Order
from foreseal.reporting.evaluation import Evaluation

Dates = Mapping[str, date | str | None] | date | str
_SHOWN_NAMES = 12
_log = logging.getLogger("foreseal")


class Replayed(NamedTuple):
    """What a study's ledger holds."""

    record: Record
    protocol: Protocol


@progress("Evaluating")
def evaluate(
    source: Record | Source | Sequence[Source],
    baseline: str | None = None,
    cutoffs: Dates | None = None,
    *,
    released: Dates | None = None,
    no_memory: Iterable[str] = (),
    searches: Iterable[str] = (),
    complete: bool = False,
    trials: int | None = None,
    columns: Columns | None = None,
    outcomes: Source | Sequence[Source] | None = None,
    score: str | Score | Callable[..., Any] | None = None,
    cluster: str | None = None,
    by: Iterable[str] = (),
    align: Align | None = None,
    latest: bool = False,
    median: bool = False,
    ensembles: Iterable[str] = (),
    percent: bool | None = None,
    date_order: Order | None = None,
    timezone: str = "UTC",
) -> Evaluation:
    """Judge each forecaster in a file, a data frame or a list of them against a baseline.

    A forecaster is `better` when its mean score is below the baseline's by more than luck would
    explain, allowing for dependence, for every trial, and for what it may have remembered.

    Each option is also a flag of `foreseal evaluate`: `no_memory` is `--no-memory`. The flags
    `--cutoff`, `--column` and `--ensemble` are singular, and are repeated for each value. A
    `protocol.json` beside the file, as in an export, supplies the rules, and options override it.

    Parameters
    ----------
    source
        Paths, or pandas, polars or Arrow frames, with a row for each forecast. A folder stands for
        the tables in it.
    baseline
        A forecaster in the record, an ensemble, "uniform" or "base-rate". The default is the base
        rate or, for forecasts of a number, the last price.
    cutoffs
        Each language model's declared training cutoff, or "unknown". "2023-04" means the last day
        of that month.
    released
        For each language model, a date by which its exact weights existed.
    no_memory
        The forecasters that could not have read the outcomes, such as people or markets.
    searches
        The forecasters that could search the web.
    complete
        The record's end was fixed before its outcomes were known.
    trials
        How many variants were tried in all, those left out of the record included.
    columns
        The header or headers for each role. {"p": ["gpt", "claude"]} reads one forecaster from each
        column, several headers for "question" make a compound id, and "" says that there is no such
        column. A forecast's own columns are roles too, as in {"p_H": "home", "q_0.05": "low"}.
        Each applies to whichever file has that header.
    outcomes
        Files or frames of outcomes, joined on the question's id, or else on the columns that they
        share. They may also give `resolved_at` (or a plain `date`), `return` and columns to group
        by. A question with no outcome is open.
    score
        The score that verdicts rest on: a name, a `Score`, or a `function(forecast, outcome)`
        that gives a loss. The outcome is 1 for yes, the place of a label, or a number.
    cluster
        A column whose values mark independent groups; "year,state" combines two.
    by
        Columns to break the comparison down by, written in the same way, or the "day", "week",
        "month", "quarter" or "year" of asking, with up to 5,000 groups. A column that has one of
        the record's own names, but not its role, is called `input_<name>`.
    align
        Pair forecasts of the same asking ("exact"), those that stand at the same time
        ("standing"), or each one's "last". By default, exact where askings are shared. Of two
        answers to one asking, the later `made_at` counts.
    latest
        Keep only each forecaster's last on-time forecast of a question.
    median
        Add a forecaster, "median", that takes the median of all but the baseline.
    ensembles
        Add any of "median", "mean" and "geo-odds", the geometric mean of odds, which takes
        probabilities as at least 0.001. In a very large record, an ensemble is brought up to date
        at intervals, and not after every forecast.
    percent
        Whether probabilities are in percent, where neither the header nor a % says so. Beside a
        column in percent, one with no value above 1 is read as fractions.
    date_order
        How to read 03/04/2024, where the column does not show it: "dmy", "mdy" or "ymd".
    timezone
        The zone of times that have no offset, such as "Europe/London".

    Returns
    -------
    Evaluation
        Each forecaster's verdict and scores, and the report.

    Raises
    ------
    InputError
        Where the input cannot be read one way only. The message names the cell and the fix.

    Examples
    --------
    >>> result = foreseal.evaluate("forecasts.csv", cutoffs={"gpt": "2023-10-31"})
    >>> result.verdicts["forecaster", "verdict"].rows()
    [('bureau', 'better'), ('gpt', 'undecided'), ('almanac', 'undecided')]
    """
    record, protocol = prepared(
        source,
        cutoffs=cutoffs,
        released=released,
        no_memory=no_memory,
        searches=searches,
        complete=complete,
        trials=trials,
        columns=columns,
        outcomes=outcomes,
        percent=percent,
        date_order=date_order,
        timezone=timezone,
    )
    record = latest_only(record) if latest else record
    by = listed(by)
    protocol = replace(
        protocol,
        baseline=protocol.baseline if baseline is None else str(baseline),
        score=own_score(score) if callable(score) else score or protocol.score,
        cluster=cluster or protocol.cluster,
        align=align or protocol.align,
    )
    record, protocol = aligned(record, protocol)
    pooled = (
        None if protocol.baseline in record.forecasters else ensemble_named(protocol.baseline or "")
    )
    if wanted := [*["median"] * median, *listed(ensembles), *filter(None, [pooled])]:
        rival = pooled or baseline_name(protocol.baseline, record)
        record, protocol = with_ensembles(record, protocol, wanted, rival)
    record = _with_compounds(record, [*by, cluster or ""])
    return Evaluation(judge(record, protocol, by=by))


def prepared(
    source: Record | Replayed | Source | Sequence[Source],
    *,
    cutoffs: Dates | None = None,
    released: Dates | None = None,
    no_memory: Iterable[str] = (),
    searches: Iterable[str] = (),
    complete: bool = False,
    trials: int | None = None,
    columns: Columns | None = None,
    outcomes: Source | Sequence[Source] | None = None,
    **conventions: Any,
) -> tuple[Record, Protocol]:
    """Read the forecasts, and gather what is known of their forecasters."""
    if trials is not None and trials < 1:
        raise InputError("--trials must be at least 1.")
    days = {"cutoff": _by_name(cutoffs), "released": _by_name(released)}
    facts: list[tuple[str, str, object]] = [
        (key, str(name), _day(key, name, day)) for key in days for name, day in days[key].items()
    ]
    facts += [("searches", name, True) for name in listed(searches)]
    facts += [("no_memory", name, True) for name in listed(no_memory)]
    if isinstance(source, Record):
        record, protocol = source, Protocol()
    elif isinstance(source, Replayed):
        record, protocol = source
    else:
        read = partial(read_record, source, columns=columns, outcomes=outcomes, **conventions)
        is_plain = not columns and outcomes is None
        record, protocol = _with_protocol(as_sources(source), read, is_plain)
    _warn_if_unpaired(record)
    protocol = replace(protocol, baseline=protocol.baseline or _own_baseline(record))
    protocol = replace(
        protocol,
        complete=complete or protocol.complete,
        trials=max(int(trials or 0), protocol.trials),
    )
    record = (
        record if record.prices is not None else replace(record, prices=conventions.get("prices"))
    )
    return record, with_releases(record, _with_profiles(protocol, record, facts))


def _by_name(dates: Dates | None) -> Mapping[str, date | str | None]:
    """A date with no name is that of the record's only forecaster."""
    return {"": dates} if isinstance(dates, date | str) else dates or {}


def _own_baseline(record: Record) -> str | None:
    """Forecasts of a number with no last price have no baseline, unless one is named so."""
    named = [name for name in record.forecasters if loose(name).endswith("baseline")]
    lacks_one = isinstance(record.type, Point) and "last" not in record.frame
    return named[0] if lacks_one and len(named) == 1 else None


def _with_protocol(
    sources: Sequence[Source], read: Callable[[], Record], is_plain: bool
) -> tuple[Record, Protocol]:
    paths = [Path(each) for each in sources if isinstance(each, str | PathLike)]
    folders = {path.parent for path in paths}
    described = {folder for folder in folders if any(folder.glob("protocol*.json"))}
    if paths := [path for path in paths if path.parent in described and path.is_file()]:
        from foreseal.api.beside import read_with_protocol

        record, protocol = read_with_protocol(
            paths, read, is_alone=len(sources) == 1, is_plain=is_plain
        )
    else:
        record, protocol = read(), None
    return record, protocol or Protocol(title=_title(sources))


def _title(sources: Sequence[Source]) -> str:
    only = sources[0]
    named = len(sources) == 1 and isinstance(only, str | PathLike) and str(only) != STDIN
    return file_title(only) if named else Protocol.title


def _day(key: str, name: str, stated: date | str | None) -> date | None:
    """A month or a year stands for its last day: the model may know all of it."""
    if stated is None or isinstance(stated, date):
        return stated.date() if isinstance(stated, datetime) else stated
    text = str(stated).strip()
    try:
        if period := re.fullmatch(r"(\d{4})(?:-(\d\d?))?", text):
            year, month = int(period[1]), int(period[2] or 12)
            return date(year, month, calendar.monthrange(year, month)[1])
        return None if text.lower() == "unknown" else datetime.fromisoformat(text).date()
    except ValueError:
        fix = f"Write it like {name or 'NAME'}=2023-04-30, or {name or 'NAME'}=unknown."
        raise InputError(f"--{key}: {text!r} is not a date. {fix}") from None


def _with_profiles(
    protocol: Protocol, record: Record, facts: Iterable[tuple[str, str, Any]]
) -> Protocol:
    """Each fact is a field of a Profile, a forecaster's name as typed, and a value."""
    profiles, given = dict(protocol.profiles), dict[tuple[str, str], object]()
    for key, typed, value in facts:
        option = f"--{key.replace('_', '-')}"
        name = _forecaster(record, typed, option)
        if given.setdefault((key, name), value) != value:
            raise InputError(f"{option}: {name!r} has two dates. Give the later one.")
        model = (
            {"language_model": True, "statistical": False} if key in ("cutoff", "released") else {}
        )
        profiles[name] = own = replace(profiles.get(name, Profile()), **{key: value, **model})
        if problem := own.contradiction:
            raise InputError(f"{option}: {name!r} {problem}")
    return replace(protocol, profiles=profiles)


def _forecaster(record: Record, stated: str, option: str) -> str:
    names = record.forecasters
    alike = [stated] if stated in names else [n for n in names if untyped(n) == untyped(stated)]
    alike = alike or [name for name in names if untyped(name) == untyped(f"p_{stated}")]
    is_unnamed = not (stated and (record.type.is_forecast or "forecaster" in record.headers))
    if len(alike) == 1 or (len(names) == 1 and is_unnamed):
        return (alike or names)[0]
    more = " and more" if len(names) > _SHOWN_NAMES else ""
    shown = ", ".join(map(repr, names[:_SHOWN_NAMES])) + more
    problem = f"no forecaster is named {stated!r}" if stated else "write NAME=DATE, to say whose"
    raise InputError(f"{option}: {problem}. The record has {shown}.")


def _with_compounds(record: Record, names: Iterable[str]) -> Record:
    """Add a column for each name such as "year,state", or such as "date" where it took a role."""
    frame, roles = record.frame, {loose(header): role for role, header in record.headers.items()}
    for name in names:
        wanted = [roles.get(loose(part), part) for part in name.split(",")]
        if name not in frame.columns and wanted != [name]:
            parts = [column_named(frame, part.strip(), "group by") for part in wanted]
            frame = frame.with_columns((compound(parts) if parts[1:] else parts[0]).alias(name))
    return replace(record, frame=frame)


def _warn_if_unpaired(record: Record) -> None:
    rows = record.frame.height
    if (
        record.type.is_forecast
        and len(record.forecasters) > 1
        and record.frame["event"].max() == rows - 1
    ):
        _log.warning(
            "No two forecasters share a question, so each row counts as an event of its own. "
            + in_callers_terms(
                "If that is wrong, name the event's id with --column question=HEADER."
            )
        )
