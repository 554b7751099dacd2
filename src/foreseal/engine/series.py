"""A study's forecasters and rules, built and checked before anything is asked."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from foreseal.core.protocol import Protocol
from foreseal.core.scores import Score, own_score
from foreseal.core.types.mixed import TYPE, VALUES
from foreseal.errors import InputError, is_command
from foreseal.evaluation.scoring import ScoreSeries, ScoreTable
from foreseal.forecasters.catalog import Family, build_forecaster
from foreseal.forecasters.council import Council
from foreseal.forecasters.fingerprint import Fingerprint
from foreseal.forecasters.interface import Context, Forecaster, Question
from foreseal.forecasters.python import PythonFunction
from foreseal.forecasters.user_code import UserCode, find_plugin
from foreseal.hashing import content_hash, to_json
from foreseal.kinds.interface import Kind, Outcome
from foreseal.ledger.replay import is_built_in, typed_record
from foreseal.ledger.store import reading_if_any
from foreseal.study.model import ForecasterSpec
from foreseal.study.settings import suggestion

_TRIAL = "trial"
# The tables from which a forecaster is built, by name: its members', and last its own.
Recipe = Sequence[tuple[str, ForecasterSpec]]


@dataclass(frozen=True)
class Series:
    """One forecaster of a study, under one identity."""

    name: str
    spec: ForecasterSpec
    forecaster: Forecaster[Any]
    # All that shapes its answers.
    identity: Mapping[str, Any]
    # Those of the study's forecasters that it is made of.
    members: Sequence["Series"] = ()
    # The kind promises that a view's hash changes with its question's fields.
    view_covers_question: bool = True

    @cached_property
    def id(self) -> str:
        return content_hash(self.identity)

    @cached_property
    def model_id(self) -> str:
        return model_id(self.identity)

    @cached_property
    def is_council(self) -> bool:
        return isinstance(self.forecaster, Council)

    @property
    def is_benchmark(self) -> bool:
        return self.forecaster.profile.benchmark

    @property
    def runs_own_code(self) -> bool:
        return isinstance(self.forecaster, PythonFunction | Family) and not self.forecaster.prompted

    @property
    def is_built_in(self) -> bool:
        return self.forecaster.profile.statistical and not self.runs_own_code

    @property
    def recipe(self) -> Recipe:
        return [*(part for each in self.members for part in each.recipe), (self.name, self.spec)]

    def can_move(self, executor: Executor | None) -> bool:
        """A user's code leaves this process only on request: it may be slow, or keep state."""
        return bool(executor or self.is_built_in)


def model_id(identity: Mapping[str, Any]) -> str:
    """A language model's answer rests on this and on its packet, however the study made that."""
    return content_hash({key: value for key, value in identity.items() if key != "kind"})


def distinct(all_series: Iterable[Series]) -> list[Series]:
    return list({series.id: series for series in all_series}.values())


def rebuilt(data: Kind[Any], recipe: Recipe) -> Series:
    built: list[Series] = []
    for name, spec in recipe:
        built.append(build_series(data, name, spec, built))
    return built[-1]


def build_all_series(
    data: Kind[Any], chosen: Mapping[str, Mapping[str, Any]] | None = None
) -> list[Series]:
    """Build the study's forecasters, with any settings that were `chosen` for them by name.

    Those with members come last. This imports no user's function and contacts nobody.
    """
    built: list[Series] = []
    specs = {**data.study.plan.forecasters, **data.implied}
    ranks = {name: (s.model == "council", "members" in s.options) for name, s in specs.items()}
    for name, spec in sorted(specs.items(), key=lambda item: ranks[item[0]]):
        try:
            settings = (chosen or {}).get(name, {})
            built.append(build_series(data, name, spec.with_settings(settings), built))
        except InputError:
            if settings or not spec.tune:
                raise
            # A required setting, such as a model's id, may stand in the grid alone.
            settings = {setting: values[0] for setting, values in spec.tune.items()}
            built.append(build_series(data, name, spec.with_settings(settings), built))
    first_with_model = {series.spec.model: series.name for series in reversed(built)}
    for forecaster in (series.forecaster for series in built):
        parent = first_with_model.get(forecaster.parent or "")
        forecaster.profile = replace(forecaster.profile, parent=parent)
    return built


def build_series(
    data: Kind[Any], name: str, spec: ForecasterSpec, others: Sequence[Series] = ()
) -> Series:
    study = data.study
    context = Context(data.target, study, {series.name: series.forecaster for series in others})
    forecaster = build_forecaster(spec, context, f"{study}, [forecasters.{name}]", data.models)
    shaping = data.for_forecaster(spec).shaping()
    if forecaster.profile.language_model and "mask" in shaping:
        forecaster.profile = replace(forecaster.profile, masked=bool(shaping["mask"]))
    identity = {
        "model": spec.model,
        "settings": forecaster.identity(),
        "benchmark": forecaster.profile.benchmark,
        "target": data.target.columns,
        "kind": {"name": study.plan.kind, **shaping},
    }
    # Where history starts is a setting like another. A packet's hash tells if it reached a prompt.
    if study.plan.training and not forecaster.prompted:
        identity["history_from"] = study.plan.training.first.isoformat()
    listed = forecaster.settings.members if isinstance(forecaster, Council | Family) else ()
    members = [series for series in others if series.name in listed]
    return Series(name, spec, forecaster, identity, members, data.is_built_in)


def named(all_series: Sequence[Series], name: str) -> Series:
    for series in all_series:
        if series.name == name:
            return series
    fix = suggestion(name, [series.name for series in all_series])
    raise InputError(f"the study has no forecaster `{name}`. {fix}")


def grid_id(data: Kind[Any], name: str) -> str:
    """Hash all that a choice rests on, so that an edit to any of it calls for a new one."""
    plan = data.study.plan
    terms = plan.model_dump(mode="json", include={"training", "validation", "score"})
    spec = plan.forecasters[name].model_dump(mode="json", exclude={"released", "no_memory"})
    spec = {key: value for key, value in spec.items() if (key, value) != ("mask", None)}
    terms |= {"score_code": code} if (code := own_score_of(data)[1]) else {}
    return content_hash([spec, terms, data.shaping(), data.target.columns])


def tuned_series(data: Kind[Any], *, untuned_ok: bool = False) -> list[Series]:
    """Build the study's forecasters, each with its frozen choice, and check its rules."""
    study, plan = data.study, data.study.plan
    grids = {name: grid_id(data, name) for name, f in plan.forecasters.items() if f.tune}
    with reading_if_any(study.ledger) as ledger:
        frozen = {body["grid"]: body["settings"] for _, body in ledger.entries("choice")}
    untuned = [name for name, grid in grids.items() if grid not in frozen]
    if untuned and not untuned_ok:
        fix = f"foreseal tune {study}" if is_command() else "foreseal.tune"
        raise InputError(
            f"{study}: `{untuned[0]}` has a grid but no choice yet. Run `{fix}` first."
        )
    all_series = build_all_series(
        data, {name: frozen[grid] for name, grid in grids.items() if grid in frozen}
    )
    if plan.score or plan.cluster or plan.baseline not in (None, *plan.forecasters):
        check_rules(data)
    return all_series


def own_score_of(data: Kind[Any]) -> tuple[Score | None, str | None]:
    """Return the study's score and the hash of its code, unless it is built in."""
    name = data.study.plan.score
    if name is None or is_built_in(name, data.target):
        return None, None
    found = find_plugin(name, data.study, "foreseal.scores")
    if isinstance(found, UserCode):
        return own_score(found.load()), content_hash(found.hashes)
    if found is None:
        return None, None
    if not callable(found):
        raise InputError("`score` takes a name, or a function(forecast, outcome).")
    score = own_score(found)
    return score if ":" in name else replace(score, name=name), Fingerprint({"": found}).digest


def question_rows(data: Kind[Any], questions: Sequence[Question]) -> pl.DataFrame:
    """Return a record's rows for these questions, all but the forecasts."""
    rows = [_row(question, data.resolution(question)) for question in questions]
    return pl.DataFrame(rows, infer_schema_length=None, strict=False)


def scored(
    data: Kind[Any], rows: pl.DataFrame, values: Sequence[Any], cluster: str | None = None
) -> ScoreSeries:
    """Score one forecast for each of those rows, with no ledger."""
    rows = rows.with_columns(pl.Series(VALUES, values or [None] * len(rows), pl.List(pl.Float64)))
    rules = Protocol(score=own_score_of(data)[0] or data.study.plan.score, cluster=cluster)
    return ScoreTable(typed_record(rows, data.target), rules).series(_TRIAL)


def check_rules(data: Kind[Any]) -> None:
    """Refuse a `score`, `cluster` or `baseline` that no verdict could use.

    Found after the forecasts, it would have cost their calls, or a live study's whole period.
    """
    plan = data.study.plan
    questions = data.schedule(plan.first, plan.stop)
    if data.is_built_in and not plan.cluster:
        # One question of each type shows which scores and baselines there are.
        typed = {question.type: question for question in questions}
        questions = list(typed.values()) if any(typed) else []
    stand_in = {"question": ["any"], "forecaster": [_TRIAL], "outcome": [None]}
    rows = question_rows(data, questions) if questions else pl.DataFrame(stand_in)
    try:
        table = scored(data, rows, (), plan.cluster if questions else None).table
    except InputError as error:
        raise InputError(f"{data.study}: {error}") from None
    known = [*plan.forecasters, *data.implied, *table.record.type.baselines]
    if plan.baseline is not None and plan.baseline not in known:
        problem = f"no forecaster `{plan.baseline}` for `baseline`"
        raise InputError(f"{data.study}: {problem}. {suggestion(plan.baseline, known)}")


def _row(question: Question, outcome: Outcome | None) -> dict[str, Any]:
    return {
        **question.fields,
        **(outcome.fields if outcome else {}),
        "question": question.id,
        "forecaster": _TRIAL,
        "asked_at": question.asked_at,
        "resolved_at": outcome and outcome.resolved_at,
        "outcome": outcome and str(outcome.value),
        TYPE: question.type and to_json(question.type.to_json()).decode(),
    }
