"""A ledger becomes a Record and a Protocol. This runs none of the study's code."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import orjson
import polars as pl
from polars._typing import PolarsDataType

from foreseal.background import in_background, wait_for
from foreseal.core.protocol import RULES_TRIED, Exhibit, Profile, Protocol
from foreseal.core.record import Record
from foreseal.core.scores import Score
from foreseal.core.times import TIME
from foreseal.core.types import from_json
from foreseal.core.types.base import ForecastType
from foreseal.core.types.mixed import TYPE, VALUES, Mixed
from foreseal.core.validation import make_record
from foreseal.hashing import content_hash, to_json
from foreseal.ledger.checks import blaming
from foreseal.ledger.content import Contents
from foreseal.ledger.details import DETAIL, DETAILS, Probes, with_details
from foreseal.ledger.entries import Version, stored_profile, version, versions
from foreseal.ledger.selection import (
    count_attempts,
    count_trials,
    ended_early,
    is_cut_short,
    replaced_models,
)
from foreseal.ledger.store import Block, Ledger
from foreseal.read.headers import loose
from foreseal.read.writing import as_times

Schema = Mapping[str, PolarsDataType]
# Pairs of a series' id and a model that its server named.
ServedModels = Collection[tuple[str, str]]

_FORECAST: Schema = {
    "series": pl.String,
    "question": pl.String,
    "asked_at": TIME,
    "data": pl.String,
    "values": pl.List(pl.Float64),
    "problem": pl.String,
    "served": pl.String,
    "absent": pl.Boolean,
    "made_at": TIME,
    "due_at": TIME,
    "computed_at": TIME,
}
_QUESTION: Schema = {"question": pl.String, "asked_at": TIME, "opens_at": TIME}
# The askings of a question that are void, though others are scored.
VOID_SEALS = "void_seals"
_OUTCOME: Schema = {
    "question": pl.String,
    "outcome": pl.String,
    "resolved_at": TIME,
    VOID_SEALS: pl.List(pl.String),
}


def batches(
    ledger: Ledger, version: Version, entry_type: str, *columns: str
) -> Iterator[pl.DataFrame]:
    """Stream some columns of one version's entries, in order. The first batch is empty."""
    # Lists take a third of the parsing, and a check needs only to know whether there is one.
    types = {**_FORECAST, **_QUESTION, **_OUTCOME, "values": pl.String, "type": pl.String}
    schema = {name: types[name] for name in columns}
    return _frames(ledger.blocks(entry_type, version.seq, version.before), schema)


def _frames(blocks: Iterable[Block], schema: Schema) -> Iterator[pl.DataFrame]:
    return (_typed(*block, schema) for block in chain([([], b"")], blocks))


def _typed(numbers: list[int], lines: bytes, schema: Schema) -> pl.DataFrame:
    times = [name for name, dtype in schema.items() if dtype == TIME]
    stored = {**schema, **dict.fromkeys(times, pl.String)}
    frame = pl.read_ndjson(lines, schema=stored) if numbers else pl.DataFrame(schema=stored)
    return frame.with_columns(as_times(pl.col(times)), entry=pl.Series(numbers, dtype=pl.Int64))


def _latest(blocks: list[Block], schema: Schema, key: list[str]) -> pl.DataFrame:
    """The last entry for each key, with its fields as columns."""
    if not blocks:
        return _typed([], b"", schema)
    lines = b"\n".join(lines for _, lines in blocks)
    entries = [entry for numbers, _ in blocks for entry in numbers]
    blocks.clear()
    inferred = pl.scan_ndjson(lines, infer_schema_length=None).collect_schema()
    frame = _typed(entries, lines, {**schema, "fields": inferred["fields"]})
    own = frame.drop("fields")
    if "type" in inferred:
        types = (orjson.loads(line).get("type") for line in lines.split(b"\n"))
        own = own.with_columns(
            pl.Series(TYPE, [t and to_json(t).decode() for t in types], pl.String)
        )
    more = (
        column
        for column in frame["fields"].struct.unnest()
        if column.name not in (*own.columns, "data", TYPE, VOID_SEALS)
    )
    return _kept(own.with_columns(more), pl.struct(key).is_last_distinct())


_ASKING = ["question", "asked_at"]
_FACTS = {"question": (_QUESTION, _ASKING), "outcome": (_OUTCOME, ["question"])}
_OTHER_SCORE = "Not the registered score"


def replay(
    ledger: Ledger,
    number: int | None = None,
    own_score: Score | None = None,
    *,
    early: bool = False,
) -> tuple[Record, Protocol]:
    """Return one version of a study, by default the latest.

    `own_score` is the registered score, where that is the study's own code and the caller has it.
    `early` gives the record that exports of version 0.1 hold, by which they are verified.

    Beside the contract's columns and the kind's fields, the Record has `series`, `served`,
    `problem`, `computed_at`, `data` (the hash of what was seen) and `entry` (the number of the
    forecast's entry, null where there is none). It has `DETAILS` where any forecast does.
    """
    current = version(ledger, number)
    history = versions(ledger)[: current.number]
    with blaming(str(ledger.path)):
        known = {series["id"]: series for old in history for series in old.series}
        contents, probes = Contents(ledger), Probes(ledger, current, shared=not early)
    earlier = [] if early or current.mode == "live" else history[:-1]
    record, rows, answered = _replayed(ledger, current, known, (), contents, probes, earlier)
    trials, second_look = count_trials(ledger, answered, history, known)
    plan = current.body["plan"]
    shown = {e.body["title"]: e.body for e in ledger.entries("exhibit", before=current.before)}
    protocol = Protocol(
        title=current.amended("title"),
        baseline=plan["baseline"],
        score=own_score or plan["score"],
        cluster=plan["cluster"],
        profiles=_profiles(probes, rows, current, known),
        trials=max(trials, plan.get("trials") or 0) * count_attempts(ledger, history) ** 3,
        ends_at=current.moment("stop") if plan["end"] else None,
        complete=plan.get("complete", False),
        interim=is_cut_short(ledger, current),
        ended_early=sorted(ended_early(rows, current)) if current.mode == "live" else [],
        replayed=current.mode != "live",
        development=second_look,
        study=_registered(history),
        exhibits=[Exhibit(**exhibit) for exhibit in shown.values()],
    )
    return record, protocol if own_score else _without_code(protocol, record)


def recent_record(ledger: Ledger, recent: Version, usual: ServedModels) -> Record:
    """Return the rounds of a live version that are listed after its `seq`, which may be moved on.

    `usual` are the models that hold their series' names in the whole record. It has no `DETAILS`.
    """
    return _replayed(ledger, recent, {}, usual, None, Probes(ledger, recent))[0]


def _replayed(
    ledger: Ledger,
    current: Version,
    known: dict[str, Any],
    usual: ServedModels,
    contents: Contents | None,
    probes: Probes,
    earlier: Sequence[Version] = (),
) -> tuple[Record, pl.DataFrame, pl.DataFrame]:
    """Return the record, its rows before they are checked, and every answer to its questions."""
    span = current.seq, current.before
    with blaming(str(ledger.path)):
        facts = [
            in_background(_latest, list(ledger.blocks(entry_type, *span)), schema, key)
            for entry_type, (schema, key) in _FACTS.items()
        ]
        # A backtest reuses earlier versions' forecasts. A live study has only its own.
        stored = ledger.blocks("forecast", current.seq if current.mode == "live" else 0, span[1])
        schema = {**_FORECAST, "detail": DETAIL} if contents else _FORECAST
        typed = ((_typed(*block, schema), block[1]) for block in stored)
        parts = (with_details(*each, contents) if contents else each[0] for each in typed)
        forecasts = pl.concat([_typed([], b"", _FORECAST), *parts], how="diagonal", rechunk=False)
        asked, resolved = (wait_for(each).drop("entry") for each in facts)
        answered = _kept(forecasts, pl.col("question").is_in(asked["question"].implode()))
        answers = _kept(answered, pl.struct("series", *_ASKING).is_last_distinct())
        now = _meanings(asked, current)
        for old in earlier:
            answers = _without_retyped(answers, ledger, old, now)
        rows = pl.concat(_rows_by_forecaster(asked.select(_ASKING), answers, current, known, usual))
        recalled = probes.with_recall(rows)
    return _record(recalled, asked, resolved, current), rows, answered


def _without_retyped(
    answers: pl.DataFrame, ledger: Ledger, old: Version, now: pl.DataFrame
) -> pl.DataFrame:
    """Values are stored by place, so they mean nothing once a question's options have changed."""
    own = answers.filter(pl.col("entry").is_between(old.seq, old.before))
    if own.is_empty():
        return answers
    asked = _latest(list(ledger.blocks("question", old.seq, old.before)), _QUESTION, _ASKING)
    both = _meanings(asked, old).join(now, _ASKING)
    changed = both.filter(pl.col("meaning") != pl.col("meaning_right"))
    stale = own.join(changed, _ASKING, "semi")["entry"].implode()
    return answers.with_columns(pl.when(~pl.col("entry").is_in(stale)).then(VALUES))


def _meanings(asked: pl.DataFrame, version: Version) -> pl.DataFrame:
    """What each asking's values stand for: its own type, or the columns of the study's."""
    own = pl.col(TYPE) if TYPE in asked.columns else pl.lit(None, pl.String)
    return asked.select(*_ASKING, meaning=own.fill_null(str(version.target.columns)))


def _kept(frame: pl.DataFrame, wanted: pl.Expr) -> pl.DataFrame:
    """Usually every row is wanted, and then none is copied."""
    is_wanted = frame.select(wanted).to_series()
    return frame if is_wanted.all() else frame.filter(is_wanted)


def _without_code(protocol: Protocol, record: Record) -> Protocol:
    """Judge by the default score in place of one that is not built in, and say so."""
    if is_built_in(protocol.score, record.type):
        return protocol
    notice = (
        f"The study's score, {protocol.score!r}, is not built in. A ledger is read without running "
        f"its study's code, so it is judged by `{record.type.scores[0].name}` here."
    )
    logging.getLogger("foreseal").warning(notice)
    return replace(
        protocol, score=None, exhibits=[Exhibit(_OTHER_SCORE, [notice]), *protocol.exhibits]
    )


def is_built_in(score: object, forecast_type: ForecastType) -> bool:
    known = [loose(each.name) for each in forecast_type.scores]
    return score is None or loose(str(score)).replace("rmse", "mse") in known


def typed_record(frame: pl.DataFrame, usual: ForecastType) -> Record:
    """Make a Record of rows with a list of `values`, and any type of their own as JSON."""
    stated = frame.get_column(TYPE, default=pl.Series(TYPE, [None]))
    stated = stated.cast(pl.String).fill_null(to_json(usual.to_json()).decode())
    texts = stated.unique(maintain_order=True)
    members = [from_json(orjson.loads(text)) for text in texts] or [usual]
    if len(members) > 1:
        codes = stated.cast(pl.Enum(texts)).to_physical()
        return make_record(frame.with_columns(codes), Mixed(tuple(members)))
    columns = members[0].columns
    whole = pl.when(pl.col(VALUES).list.len() == len(columns)).then(VALUES)
    values = (whole.list.get(place).alias(name) for place, name in enumerate(columns))
    return make_record(frame.with_columns(values).drop(VALUES, TYPE, strict=False), members[0])


def _registered(history: list[Version]) -> dict[str, Any]:
    """Each set of trading or odds rules in an earlier version was one more try at a profit."""
    plans = [old.body["plan"] for old in history]
    tried = max(
        len({content_hash(plan[table]) for plan in plans if plan.get(table)})
        for table in ("trading", "odds")
    )
    facts = {key: history[-1].body[key] for key in ("version", "registered_at")}
    if amendments := history[-1].amendments:
        facts["amendments"] = [
            {**body, "joined": [each["name"] for each in body["joined"]]} for _, body in amendments
        ]
    return {**plans[-1], **facts, **({RULES_TRIED: tried} if tried > 1 else {})}


def _rows_by_forecaster(
    askings: pl.DataFrame,
    answers: pl.DataFrame,
    current: Version,
    known: dict[str, Any],
    usual: ServedModels,
) -> Iterator[pl.DataFrame]:
    """A series has a row for each round of its time. An earlier version's has one an answer."""
    by_series = {key[0]: part for key, part in answers.partition_by("series", as_dict=True).items()}
    for series in current.series:
        own, rounds = by_series.get(series["id"], answers.clear()), askings
        if "since" in series:
            rounds = rounds.filter(pl.col("asked_at") >= series["since"])
        if "until" in series:
            rounds = rounds.filter(pl.col("asked_at") < series["until"])
        rows = rounds.join(own, on=_ASKING, how="left", maintain_order="left")
        yield _named(rows, series, series["name"], usual if current.is_format_2 else None)
    present = {series["id"] for series in current.series}
    for series_id, series in known.items():
        if series_id in by_series and series_id not in present:
            rows = askings.join(by_series[series_id], on=_ASKING, maintain_order="left")
            yield _named(rows, series, f"{series['name']}@{series_id:.8}", None)


def _named(
    rows: pl.DataFrame, series: Mapping[str, Any], name: str, usual: ServedModels | None
) -> pl.DataFrame:
    """Each model that a server answered with is its own series, and one of them keeps the name.

    That is the latest. Given `usual`, it is the one that answered most, so that a passing swap
    takes only its own rounds.
    """
    served, own = rows.sort("entry")["served"].drop_nulls(), series["id"]
    models, model = served.unique(maintain_order=True).to_list(), pl.col("served")
    if usual is None:
        model = model.forward_fill().backward_fill()
    else:
        counts = Counter(served) + Counter({m: len(rows) + 1 for each, m in usual if each == own})
        models = [each for each, _ in reversed(counts.most_common())]
    names = {m: f"{series['name']}@{content_hash([own, m]):.8}" for m in replaced_models(models)}
    forecaster = model.replace_strict(names, default=name, return_dtype=pl.String)
    return rows.with_columns(series=pl.lit(own), forecaster=forecaster)


def _record(
    rows: pl.DataFrame, asked: pl.DataFrame, resolved: pl.DataFrame, current: Version
) -> Record:
    is_absent = pl.col("absent").fill_null(False)
    frame = _kept(rows, ~is_absent).drop("absent")
    facts = _facts(asked, resolved)
    frame = frame.rename({n: f"model_{n}" for n in DETAILS if n in facts}, strict=False)
    added = [column for column in facts.columns if column not in frame.columns]
    frame = frame.join(facts.select(*_ASKING, *added), _ASKING, "left", maintain_order="left")
    seals = pl.col(VOID_SEALS).list.eval(as_times(pl.element()))
    counted = _kept(frame, ~seals.list.contains(pl.col("asked_at")).fill_null(False))
    void = frame.height - counted.height
    record = typed_record(counted.drop(VOID_SEALS), current.target)
    absent = rows.filter(is_absent).group_by("forecaster", "problem", maintain_order=True).len()
    left_out = {f"{name}: {reason}": count for name, reason, count in absent.iter_rows()}
    left_out |= {"their round was moved, or sealed after the outcome": void} if void else {}
    # A forecaster with no row yet is listed all the same, since it may be the baseline.
    names = dict.fromkeys([*record.forecasters, *(series["name"] for series in current.series)])
    frame = record.frame.cast({"forecaster": pl.Enum(list(names))})
    return replace(record, frame=frame, left_out={**record.left_out, **left_out})


def _facts(asked: pl.DataFrame, resolved: pl.DataFrame) -> pl.DataFrame:
    """One row for each asking. An outcome's field replaces the question's of the same name."""
    both = (set(asked.columns) & set(resolved.columns)) - {*_ASKING, "opens_at"}
    facts = asked.join(resolved, "question", "left", maintain_order="left")
    facts = facts.with_columns(pl.coalesce(f"{name}_right", name).alias(name) for name in both)
    return facts.select(list(dict.fromkeys([*resolved.columns, *asked.columns])))


def _profiles(
    probes: Probes, rows: pl.DataFrame, current: Version, known: dict[str, Any]
) -> dict[str, Profile]:
    present = {series["name"]: series for series in current.series}
    named = dict(rows.select("forecaster", "series").unique(maintain_order=True).iter_rows())
    named |= {name: series["id"] for name, series in present.items()}
    return {
        name: probes.profile(key, stored_profile(present.get(name, known[key])["profile"]))
        for name, key in named.items()
    }
