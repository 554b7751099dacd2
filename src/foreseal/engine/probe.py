"""Asks a language model what it remembers. What it finds can only narrow a clean window."""

import typing
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import compress, groupby
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from foreseal.core.protocol import Exhibit
from foreseal.core.times import day_of, to_micros
from foreseal.engine.answers import series_by_model
from foreseal.engine.backtest import show
from foreseal.engine.dispatch import Dispatcher, Job
from foreseal.engine.series import Series
from foreseal.errors import InputError
from foreseal.forecasters.interface import Forecast, Forecaster, Question
from foreseal.forecasters.language.prompts import Quiz, Replies, Task, said
from foreseal.hashing import as_json
from foreseal.ledger.details import weights_id
from foreseal.ledger.store import Ledger
from foreseal.plurals import counted
from foreseal.progress import progress
from foreseal.stats.change_point import find_change_point
from foreseal.stats.power import accuracy

LEVEL = 0.01
# Chance is how often the replies to this many quizzes on each side would have been right.
_NEIGHBOURS = 12


class Recall(NamedTuple):
    """Marked replies, in order of date."""

    quizzes: Sequence[Quiz]
    hits: list[bool]
    # A favourite letter, a steady trend or a rough idea of the era earns this much.
    chances: list[float]

    @classmethod
    def mark(cls, quizzes: Sequence[Quiz], replies: Sequence[Forecast]) -> "Recall":
        hits, chances = [], []
        for place, quiz in enumerate(quizzes):
            near = replies[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
            hits.append(quiz.is_right(replies[place]))
            chances.append(fmean(map(quiz.is_right, near)))
        return cls(quizzes, hits, chances)

    def after(self, day: date, *, surprises: bool = False) -> "Recall":
        wanted = [q.at.date() > day and (q.surprise or not surprises) for q in self.quizzes]
        return Recall._make(list(compress(column, wanted)) for column in self)

    @property
    def p(self) -> float:
        return accuracy(sum(self.hits), len(self.hits), fmean(self.chances)).p if self.hits else 1

    @property
    def beats_chance(self) -> bool:
        return self.p < LEVEL

    @property
    def last_day(self) -> date:
        return self.quizzes[-1].at.date()

    def end(self) -> date | None:
        """Return the latest that recall may end, or None if it is not seen to end."""
        times = np.array([to_micros(quiz.at) for quiz in self.quizzes])
        fall = find_change_point(times, np.array(self.hits, dtype=float))
        if fall is None or (day := day_of(fall.upper)) >= self.last_day:
            return None
        rest = self.after(day)
        return rest.end() if rest.beats_chance else day

    def summary(self) -> dict[str, Any]:
        right, by_chance = sum(self.hits), sum(self.chances)
        return {"asked": len(self.hits), "right": right, "by_chance": by_chance, "p": self.p}

    def __str__(self) -> str:
        return "{right} of {asked} right, and {by_chance:.1f} by chance".format_map(self.summary())

    def by_month(self) -> list[dict[str, Any]]:
        marked = zip(self.quizzes, self.hits, strict=True)
        months = groupby(marked, key=lambda pair: f"{pair[0].at:%Y-%m}")
        hits = {month: [hit for _, hit in pairs] for month, pairs in months}
        return [{"month": m, "asked": len(own), "right": sum(own)} for m, own in hits.items()]


_OWN_CUTOFF = Task("What is the last month in your training data? Answer with a month and a year.")


class StudyProbe(typing.Protocol):
    """What a probe asks of the study's own questions, beside its quizzes."""

    tasks: Sequence[Task]

    def tables(self, replies: Replies) -> Mapping[str, Any]: ...

    def findings(self, replies: Replies) -> Mapping[str, Any]:
        """Return what the direct test of memory needs, for the ledger."""


class Probe:
    """All that one model is asked."""

    def __init__(
        self, series: Series, topics: Mapping[str, Sequence[Quiz]], own: StudyProbe | None = None
    ) -> None:
        self.series, self.own, self.title = series, own, f"Memory probe: {series.name}"
        self.topics = {topic: quizzes for topic, quizzes in topics.items() if quizzes}
        quizzes = (quiz.task for each in self.topics.values() for quiz in each)
        tasks = (_OWN_CUTOFF, *quizzes, *(own.tasks if own else ()))
        self.tasks = {task.prompt: task for task in tasks}

    def unsent(self, ledger: Ledger) -> Exhibit:
        stored = self._stored(ledger)
        prompts = [" ".join(prompt.split()) for prompt in self.tasks if prompt not in stored]
        return Exhibit(self.title, [*prompts, f"{counted(len(prompts), 'call')} would be made."])

    def run(self, ledger: Ledger) -> Exhibit:
        replies, declared = self._replies(ledger), self.series.forecaster.profile.cutoff
        recalls = {
            topic: Recall.mark(own, [replies[quiz.task.prompt] for quiz in own])
            for topic, own in self.topics.items()
        }
        surprises = {
            f"surprises in {topic}" + (f" after {declared}" if declared else ""): late
            for topic, recall in recalls.items()
            if (late := recall.after(declared or date.min, surprises=True)).quizzes
        }
        until, has_ended = _recalls_until(recalls.values(), surprises.values(), declared)
        found: dict[str, Any] = {"series": self.series.id}
        found |= {"recalls_until": until, "recall_ended": has_ended}
        # A branch of weights also goes by the commit that answered.
        settings = self.series.identity["settings"]
        commit = (replies[_OWN_CUTOFF.prompt].detail or {}).get("revision")
        names = [settings, {**settings, "revision": commit}] if commit else [settings]
        found |= {"scored": bool(self.own and self.own.tasks), "weights": [*map(weights_id, names)]}
        found |= self.own.findings(replies) if self.own else {}
        if as_json(found) not in (entry.body for entry in ledger.entries("probe")):
            ledger.append([("probe", found)])
        claim = " ".join(
            "".join(filter(str.isprintable, said(replies[_OWN_CUTOFF.prompt]))).split()
        )
        lines = [
            *(_recall_sentence(topic, recall) for topic, recall in recalls.items()),
            *(_surprise_sentence(topic, recall) for topic, recall in surprises.items()),
            f"Its clean window now allows for recall until {until}."
            if until
            else "This gives no date for its memory. Finding no recall clears nothing.",
            *["Its verdict now tests whether its forecasts gain where it is sure of the outcome."]
            * bool(found.get("recalled")),
            f"Its self-reported cutoff, which is unreliable and is not used: “{claim[:200]}”",
        ]
        tables = {
            "Recall": [{"topic": t, **r.summary()} for t, r in (recalls | surprises).items()],
            **(self.own.tables(replies) if self.own else {}),
            **{f"Recall of {topic}, by month": r.by_month() for topic, r in recalls.items()},
        }
        exhibit = Exhibit(self.title, lines, {name: rows for name, rows in tables.items() if rows})
        show(ledger, exhibit)
        return exhibit

    def _stored(self, ledger: Ledger) -> dict[str, Forecast]:
        """The same model under another masking is asked the same, and only once."""
        kin = {self.series.id, *series_by_model(ledger).get(self.series.model_id, ())}
        own = (body for _, body in ledger.entries("probe_reply") if body["series"] in kin)
        return {body["detail"]["prompt"]: Forecast(body["values"], body["detail"]) for body in own}

    def _replies(self, ledger: Ledger) -> Replies:
        """Return a reply to every prompt. A fault stops it, since it must not pass for a miss."""
        replies, series, model = self._stored(ledger), self.series, self.series.forecaster
        probed, now = replace(series, forecaster=_Probed(model)), datetime.now(UTC)
        unasked = (task for prompt, task in self.tasks.items() if prompt not in replies)
        jobs = [Job(probed, Question(task.prompt, now, now), task) for task in unasked]
        faults: list[BaseException] = []
        with closing(model), progress(f"Probing {series.name}", len(jobs)) as step:
            for batch in Dispatcher().run([jobs]):
                new = [(job.view, reply) for job, reply, fault in batch if not fault]
                ledger.append(_entry(series, task, reply) for task, reply in new)
                replies |= {task.prompt: reply for task, reply in new}
                step.done += len(batch)
                faults += [reply.fault for reply in batch if reply.fault]
                if len(faults) > model.concurrency:
                    break
        if faults:
            raise InputError(
                f"forecaster `{series.name}` left the probe unfinished: {faults[-1]}. "
                "Its replies so far are kept: run the probe again."
            )
        return replies


def _recalls_until(
    recalls: Iterable[Recall], surprises: Iterable[Recall], declared: date | None
) -> tuple[date | None, bool]:
    """Return the day until which memory must be allowed for, and if it is seen to end then."""
    ends, still_recalls = [], [recall.last_day for recall in surprises if recall.beats_chance]
    lasting = False
    for recall in recalls:
        if recall.beats_chance and (end := recall.end()):
            ends.append(end)
        elif recall.beats_chance:
            lasting = True
            still_recalls += [] if recall.quizzes[0].is_forecast else [recall.last_day]
    latest = max([*ends, *still_recalls], default=None)
    # Recall that outlasts the quizzes has no known end, so it cannot stand in for a cutoff.
    has_ended = latest in ends and not lasting
    return latest if declared or latest in ends else None, has_ended


def _recall_sentence(topic: str, recall: Recall) -> str:
    if not recall.beats_chance:
        return f"Its recall of {topic} is at chance: {recall}."
    if end := recall.end():
        return f"It recalls {topic} until {end} at the latest: {recall}."
    cause = " That may be memory or skill." if recall.quizzes[0].is_forecast else ""
    return f"It beats chance on {topic}, with no end by {recall.last_day}: {recall}.{cause}"


def _surprise_sentence(topic: str, recall: Recall) -> str:
    if recall.beats_chance:
        return f"It beats chance on {topic}, which only memory explains: {recall}."
    return f"It is at chance on {topic}: {recall}."


class _Probed(Forecaster[Any]):
    """A model whose view is a Task, so that the dispatcher can carry a probe."""

    prompted = True

    def __init__(self, model: Any) -> None:
        self.model, self.concurrency, self.batch_size = model, model.concurrency, model.batch_size

    def forecast(self, question: Question, view: Task) -> Forecast:
        return self.forecast_all([(question, view)])[0]

    def forecast_all(self, asked: Sequence[tuple[Question, Task]]) -> list[Forecast]:
        return list(self.model.answers([task for _, task in asked]))


def _entry(series: Series, task: Task, reply: Forecast) -> tuple[str, dict[str, Any]]:
    kept = {name: getattr(reply, name) for name in ("values", "problem", "served", "detail")}
    return "probe_reply", {"series": series.id, "forecast": bool(task.target), **kept}
