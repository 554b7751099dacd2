"""Builds a forecaster from its table in a study, with those that are made of others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property
from importlib.metadata import entry_points
from itertools import groupby
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import Field

from foreseal.core.protocol import MARGIN_DAYS, Profile, pooled_profile
from foreseal.errors import InputError
from foreseal.forecasters.council import Council, identities, member_of
from foreseal.forecasters.interface import (
    BaseRate,
    Context,
    Forecast,
    Forecaster,
    Question,
    Uniform,
    View,
)
from foreseal.forecasters.python import PythonFunction, PythonSettings
from foreseal.forecasters.user_code import find_plugin
from foreseal.study.model import ForecasterSpec
from foreseal.study.settings import Settings, checked, suggestion

_TOO_EARLY = Forecast(None, problem="asked before the first checkpoint", absent=True)


class FamilySettings(Settings):
    # Names of the study's forecasters, or tables like theirs. Each needs a cutoff.
    members: Annotated[tuple[str | dict[str, Any], ...], Field(min_length=1)]


class Family(Forecaster[FamilySettings]):
    settings_type = FamilySettings

    def __init__(self, settings: FamilySettings, context: Context) -> None:
        super().__init__(settings, context)
        numbered = enumerate(settings.members, start=1)
        built = [_checkpoint(member, context, f"member {n}") for n, member in numbered]
        self.checkpoints: dict[date, Forecaster[Any]] = dict(built)
        if len(self.checkpoints) < len(built):
            raise InputError("two members have one cutoff, so neither is the latest. Keep one.")
        members = self.checkpoints.values()
        self.prompted = all(member.prompted for member in members)
        pins = {member.profile.pinned for member in members}
        self.profile = replace(
            pooled_profile([member.profile for member in members]),
            cutoff=None,
            cutoff_source=None,
            point_in_time=True,
            pinned=False if False in pins else None if None in pins else True,
        )
        self.batch_size = min(member.batch_size for member in members)
        self._in_use: Forecaster[Any] | None = None

    def identity(self) -> dict[str, Any]:
        return {"version": self.version, "members": identities(self.checkpoints)}

    @cached_property
    def concurrency(self) -> int:  # type: ignore[override]
        return min(member.concurrency for member in self.checkpoints.values())

    def prompt(self, question: Question, view: View) -> str:
        cutoff = self._latest_cutoff(question)
        return self.checkpoints[cutoff].prompt(question, view) if cutoff else ""

    def forecast(self, question: Question, view: View) -> Forecast:
        return self.forecast_all([(question, view)])[0]

    def forecast_all(self, asked: Sequence[tuple[Question, Any]]) -> list[Forecast]:
        runs = groupby(asked, key=lambda pair: self._latest_cutoff(pair[0]))
        return [answer for cutoff, run in runs for answer in self._answers(cutoff, list(run))]

    def expected_usage(self, prompt: str) -> dict[str, float | None]:
        """That of the latest checkpoint, unless another takes more calls."""
        latest_first = sorted(self.checkpoints, reverse=True)
        usages = (self.checkpoints[cutoff].expected_usage(prompt) for cutoff in latest_first)
        return max(usages, key=lambda usage: usage["calls"] or 0)

    def resume(self, earlier: Forecast) -> None:
        if cutoff := (earlier.detail or {}).get("checkpoint"):
            self.checkpoints[date.fromisoformat(cutoff)].resume(earlier)

    def close(self) -> None:
        for member in self.checkpoints.values():
            member.close()

    def _answers(self, cutoff: date | None, asked: list[Any]) -> list[Forecast]:
        if not cutoff:
            return [_TOO_EARLY] * len(asked)
        earlier, self._in_use = self._in_use, self.checkpoints[cutoff]
        # Asked in order, it needs the weights of only one checkpoint at a time.
        if earlier and earlier is not self._in_use and self.concurrency == 1:
            earlier.close()
        answers = self.checkpoints[cutoff].forecast_all(asked)
        # Its checkpoints differ on purpose, so a model is compared only with its own checkpoint's.
        mark = f" (checkpoint {cutoff})"
        named = (each._replace(served=each.served and each.served + mark) for each in answers)
        return [answer.noting(checkpoint=cutoff.isoformat()) for answer in named]

    def _latest_cutoff(self, question: Question) -> date | None:
        safe = question.asked_at.date() - timedelta(MARGIN_DAYS)
        return max((cutoff for cutoff in self.checkpoints if cutoff < safe), default=None)


def _checkpoint(member: str | dict[str, Any], context: Context, place: str) -> tuple[date, Any]:
    if isinstance(member, dict):
        if "mask" in member:
            raise InputError(f"{place} has a `mask`. Set it for the whole family.")
        forecaster = build_forecaster(checked(ForecasterSpec, member, place), context, place)
    else:
        forecaster = member_of(member, context)
    if forecaster.profile.cutoff is None:
        raise InputError(f"{place} has no `cutoff`. Give each checkpoint the end of its training.")
    return forecaster.profile.cutoff, forecaster


ENTRY_POINTS = "foreseal.forecasters"
_MODELS = {
    "uniform": Uniform,
    "base-rate": BaseRate,
    "council": Council,
    "python": PythonFunction,
    "chat": "foreseal.forecasters.language.chat:Chat",
    "local": "foreseal.forecasters.language.local:Local",
    "family": Family,
}


def build_forecaster(
    spec: ForecasterSpec, context: Context, place: str, own_models: Mapping[str, Any] | None = None
) -> Forecaster[Any]:
    """`place` starts each message, and `own_models` are those of the study's kind."""
    try:
        forecaster = _built(spec, context, {**_MODELS, **(own_models or {})})
        forecaster.profile = _declared(forecaster.profile, spec)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return forecaster


def _built(spec: ForecasterSpec, context: Context, models: Mapping[str, Any]) -> Forecaster[Any]:
    study, model = context.study, models.get(spec.model, spec.model)
    if spec.model in models and isinstance(model, str) and model.startswith("foreseal."):
        model = resolve_name(model)
    if isinstance(model, type) and model.__module__.startswith("foreseal."):
        built_in: type[Forecaster[Any]] = model
        # A user's function sorts out its own objects, since they join its identity.
        given = {key: study.given(value) for key, value in spec.options.items()}
        options = spec.options if built_in is PythonFunction else given
        return built_in(checked(built_in.settings_type, options, "", ForecasterSpec), context)
    plugin = find_plugin(model, study, ENTRY_POINTS) if isinstance(model, str) else model
    if plugin is None:
        fix = suggestion(spec.model, sorted([*models, *entry_points(group=ENTRY_POINTS).names]))
        raise InputError(f"a {study.plan.kind} study has no model `{spec.model}`. {fix}")
    settings = checked(PythonSettings, {**spec.options, "function": spec.model}, "")
    return PythonFunction(settings, context, plugin)


def _declared(profile: Profile, spec: ForecasterSpec) -> Profile:
    """Add what the study declares. The latest date counts, but none stands in for the cutoff."""
    cutoffs = [day for day in (profile.cutoff, spec.cutoff) if isinstance(day, date)]
    if cutoffs and spec.fine_tuned:
        cutoffs.append(spec.fine_tuned)
    remembers = bool(spec.cutoff or spec.fine_tuned or spec.released)
    declared = replace(
        profile,
        language_model=profile.language_model or remembers,
        statistical=profile.statistical and not remembers,
        cutoff=max(cutoffs, default=None),
        cutoff_source=spec.cutoff_source or profile.cutoff_source,
        searches=profile.searches or spec.searches,
        benchmark=profile.benchmark or spec.benchmark,
        released=spec.released or profile.released,
        no_memory=spec.no_memory or profile.no_memory,
    )
    if problem := declared.contradiction:
        raise InputError(f"it {problem}")
    return declared
