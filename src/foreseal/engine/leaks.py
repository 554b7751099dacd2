"""The leak test: change everything after a seal, and the forecasts up to it must stay the same."""

import glob
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from foreseal.engine.backtest import questions_of
from foreseal.engine.dispatch import Job, ask, ask_all, jobs_for
from foreseal.engine.executors import UnportableError, local_processes, pickled, spread
from foreseal.engine.series import Recipe, Series, rebuilt
from foreseal.forecasters.fingerprint import Fingerprint
from foreseal.forecasters.interface import Question
from foreseal.kinds.interface import Kind
from foreseal.progress import progress

_UNSTEADY = "It answers differently on the same data. Seed it, and keep no state outside it."
_UNWATCHED = " It cannot be sent to another process, so the files that it opens were not watched."
_STATEFUL = (
    " But it answers otherwise when it is asked the last question alone, as `predict` and a "
    "resumed run would do. Let it catch up from its view."
)
# An optimiser that starts from its last fit ends this near to one that starts afresh.
_WARM_START = 1e-3


@dataclass(frozen=True)
class LeakResult:
    """It is true if the forecaster passed."""

    forecaster: str
    passed: bool
    reason: str
    benchmark: bool = False

    def __bool__(self) -> bool:
        return self.passed


def leak_results(
    data: Kind[Any], all_series: Sequence[Series], seals: int, seed: int
) -> list[LeakResult]:
    """A council leaks if one of its members does."""
    known: dict[str, tuple[bool, str]] = {}

    def result(series: Series) -> tuple[bool, str]:
        if series.is_council:
            return min(map(result, series.members), key=lambda found: found[0])
        if series.id not in known:
            known[series.id] = _test_anywhere(data, series, seals, seed)
        return known[series.id]

    return [LeakResult(series.name, *result(series), series.is_benchmark) for series in all_series]


def _test_anywhere(data: Kind[Any], series: Series, seals: int, seed: int) -> tuple[bool, str]:
    """A user's code runs in a process of its own, since watching files cannot be undone."""
    test = partial(_test, recipe=series.recipe, seals=seals, seed=seed)
    if not series.runs_own_code:
        return test(data)
    objects = data.study.objects_in(series.recipe)
    reached = Fingerprint(objects).reached
    if held := [name for name, source in data.sources().items() if id(source) in reached]:
        return False, f"It holds {held[0]} itself, and so can read past any seal."
    paths = [source for source in data.sources().values() if isinstance(source, os.PathLike)]
    with suppress(UnportableError), local_processes(1) as process:
        work = partial(test, fresh=pickled(objects), paths=paths)
        return next(spread(work, data, [()], process))
    passed, reason = test(data)
    return passed, reason + _UNWATCHED


def _test(
    data: Kind[Any],
    recipe: Recipe,
    seals: int,
    seed: int,
    fresh: bytes | None = None,
    paths: Sequence[os.PathLike[str]] = (),
) -> tuple[bool, str]:
    """With `fresh`, the user's objects start each walk as they were given."""
    plan, opened = data.study.plan, _watch_files() if paths else set()
    data, sources = copy(data), data.sources()
    data.study = copy(data.study)
    data.study.objects = _Watched(data.study.objects, opened)

    def walk(data: Kind[Any], questions: Sequence[Question]) -> list[Any]:
        data.study.objects |= pickle.loads(fresh) if fresh else {}
        series = rebuilt(data, recipe)
        before = set(opened)
        jobs = list(jobs_for(series, data, questions))
        # What the kind itself reads for a view is no leak.
        opened.intersection_update(before)
        return _answers(jobs)

    questions = questions_of(data, plan)
    opened.clear()
    expected = walk(data, questions)
    read: list[object] = [path for path in paths if os.path.realpath(path) in opened]
    if read := read or [label for label in sources if label in opened]:
        return False, f"It opens {read[0]} itself, and so can read past any seal."
    asked = np.array([q.asked_at for q, a in zip(questions, expected, strict=True) if a], object)
    if not len(asked):
        cause = ask(jobs_for(rebuilt(data, recipe), data, questions[:1])[0]).forecast.problem
        return False, f"It answered no question, so nothing could be checked. The cause: {cause}."
    rng = np.random.default_rng(seed)
    moments = sorted({rng.choice(part) for part in np.array_split(asked, min(seals, len(asked)))})
    with progress("Leak test", len(moments)) as step:
        for moment in moments:
            changed = data.scrambled(moment, rng)
            sealed = [q for q in changed.schedule(plan.first, plan.stop) if q.asked_at <= moment]
            pairs = zip(sealed, walk(changed, sealed), expected, strict=False)
            if moved := next((question for question, a, b in pairs if a != b), None):
                when = f"{moment:%Y-%m-%d %H:%M} UTC"
                leak = f"Its forecast of {moved.id} moved when the data after {when} changed."
                return False, leak if walk(data, questions) == expected else _UNSTEADY
            step.done += 1
    passed = f"No forecast moved when the data after each of {len(moments)} seals changed."
    alone = walk(data, questions[-1:])[0] if fresh and expected[-1] else None
    is_stateful = alone and not np.allclose(alone[0], expected[-1][0], _WARM_START)
    return True, passed + _STATEFUL * bool(is_stateful)


def _answers(jobs: Sequence[Job]) -> list[Any]:
    """A language model gets only its packet and its searches, so no call is needed.

    A search for each question stands for those that it would make. Memory is another audit.
    """
    if jobs[0].series.forecaster.prompted:
        return [(job.seen, _found(job)) for job in jobs]
    answers = (reply.forecast for reply in ask_all(jobs))
    return [a.values and (a.values, (a.detail or {}).get("searches")) for a in answers]


def _found(job: Job) -> list[str]:
    view = job.view.for_one_answer()
    return view.search(job.packet["question"]) if view.can_search else []


class _Watched(dict[str, Any]):
    """A study's objects, which note the label of each that is looked up."""

    def __init__(self, objects: Mapping[str, Any], opened: set[str]) -> None:
        super().__init__(objects)
        self._opened = opened

    def get(self, label: str, default: Any = None) -> Any:
        self._opened.add(label)
        return super().get(label, default)


def _watch_files() -> set[str]:
    """From now on, collect the real path of each file that this process opens."""
    opened: set[str] = set()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            opened.add(os.path.realpath(arguments[0]))

    def read(reader: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        source = arguments[0] if arguments else options.get("source")
        for pattern in source if isinstance(source, list) else [source]:
            if isinstance(pattern, str | os.PathLike):
                matches = glob.glob(os.fspath(pattern), recursive=True)  # noqa: PTH207
                opened.update(map(os.path.realpath, [os.fspath(pattern), *matches]))
        return reader(*arguments, **options)

    sys.addaudithook(audit)
    # polars opens files in native code, so its readers are wrapped wherever they are defined.
    for name in (name for name in dir(pl) if name.startswith(("read_", "scan_"))):
        reader = getattr(pl, name)
        for module in (pl, sys.modules[reader.__module__]):
            setattr(module, name, partial(read, reader))
    return opened
