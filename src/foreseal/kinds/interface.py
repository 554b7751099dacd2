"""What the engine needs from a kind of study, and how a study's kind is found."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from datetime import datetime, timedelta
from importlib.metadata import entry_points
from math import isfinite
from pkgutil import resolve_name
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from foreseal.core.protocol import Exhibit
from foreseal.core.types import TYPES, from_json
from foreseal.core.types.base import ForecastType
from foreseal.core.types.probability import Binary
from foreseal.errors import InputError
from foreseal.forecasters.interface import Forecast, Question, View
from foreseal.forecasters.user_code import UserCode, find_plugin, loading
from foreseal.hashing import as_json
from foreseal.plurals import counted
from foreseal.read.table import Source
from foreseal.study import Study
from foreseal.study.model import ForecasterSpec, Plan, in_utc
from foreseal.study.settings import Settings, checked, suggestion


class Outcome(NamedTuple):
    """How a question resolved.

    Attributes
    ----------
    value
        One of its type's labels, a number, "push" or "void". With two labels, a bool will do.
    resolved_at
        When that became known.
    fields
        Plain JSON values behind it, such as goals or `return`. Each becomes a record's column.

    Examples
    --------
    >>> from datetime import datetime
    >>> foreseal.Outcome("yes", datetime(2024, 3, 2), {"millimetres": 4.5}).value
    'yes'
    """

    value: str | float
    resolved_at: datetime
    fields: Mapping[str, Any] = {}


S = TypeVar("S", bound=Settings)


class Kind(ABC, Generic[S]):
    """A kind of study: its data, as questions, views and outcomes.

    A subclass reads `study.tables()` in `__init__`, and defines `questions`, `view` and `outcome`.
    It can be pickled, and knows nothing of ledgers or scores. The rest is optional:

    - `target` is the type of each question that has none of its own: `Binary()` unless you set it.
    - `settings_type`, a subclass of `Settings`, gives it keys of its own, as `self.settings`.
      `study.tables(value)` reads one that holds tables.
    - `models` names its own forecaster classes.
    - `scrambled` allows the leak test.
    - `audit` and `fingerprints` give a data audit, and the names of rows that change.
    - `interval` lets `verify` check that no round of a fixed grid is missing.

    Parameters
    ----------
    study
        The study. Data from before its `training` period, where there is one, is to be left out.
    settings
        The study's other keys, checked against `settings_type`.
    live
        The study runs on the real clock.

    Examples
    --------
    >>> from datetime import datetime, timedelta
    >>> class Sundays(foreseal.Kind):
    ...     def questions(self, first, stop):
    ...         days = [datetime(2024, 1, day) for day in range(1, 29)]
    ...         return [foreseal.Question(f"{day:%F}", day, day) for day in days]
    ...     def view(self, question):
    ...         return foreseal.View("Is it Sunday?")
    ...     def outcome(self, question):
    ...         day = question.opens_at
    ...         return foreseal.Outcome(day.weekday() == 6, day + timedelta(1))
    >>> len(foreseal.run(foreseal.Study(kind=Sundays, forecasters={"even": "uniform"})).rows)
    28
    """

    settings_type: ClassVar[type[Settings]] = Settings
    # The kind's own models by name, as classes or as "module:Class".
    models: ClassVar[Mapping[str, Any]] = {}
    # The type of each question that has none of its own.
    target: ForecastType = Binary()
    # The seconds between rounds, where they follow a grid in which `verify` allows no gap.
    interval: int | None = None
    # Forecasters that the study's other keys call for, such as a baseline, by name.
    implied: Mapping[str, ForecasterSpec] = {}
    # Its keys that a live study may change at any time, such as an address.
    operational: ClassVar[frozenset[str]] = frozenset()
    # Its `caption` is a question's own wording, which a live study seals.
    has_words: ClassVar[bool] = False
    # A question has one seal, so another in a live study means that it was moved.
    asks_once: ClassVar[bool] = False
    _known_until: datetime | None = None

    def __init__(self, study: Study, settings: S, *, live: bool = False) -> None:
        self.study = study
        self.settings = settings
        self.live = live

    @abstractmethod
    def questions(self, first: datetime, stop: datetime) -> Sequence[Question]:
        """Return the questions that open from `first` and before `stop`, in order of seal."""

    @abstractmethod
    def view(self, question: Question) -> View:
        """Return what was available at the question's seal."""

    def is_ready(self, question: Question) -> bool:
        """Whether the data reaches the question's seal. Until then, no later one is ready."""
        return True

    def hindsight(self, question: Question) -> View:
        """Return a benchmark's view, which may hold more than was known at the seal."""
        return self.view(question)

    @abstractmethod
    def outcome(self, question: Question) -> Outcome | None:
        """Return how the question resolved, or None while it is open."""

    def fingerprints(self) -> Mapping[str, str]:
        """Return a short hash of each settled row, or small block of rows, by a readable name.

        Appending data, or giving an open question its outcome, only adds names.
        """
        return {}

    def audit(self) -> Exhibit:
        """Say what was read, what is wrong with it, and count every row that was left out."""
        questions = self.schedule(self.study.plan.first, self.study.plan.stop)
        return Exhibit("Data audit", [f"The period has {counted(len(questions), 'question')}."])

    def cautions(self, questions: Sequence[Question]) -> Sequence[str]:
        """Return what `run` and `predict` should warn of in these questions."""
        return ()

    def quotes(self, question: Question, forecast: Forecast) -> Mapping[str, Any]:
        """Return the columns that `predict` adds to a forecast, as plain JSON values."""
        return {}

    def known_at(self, moment: datetime) -> Self:
        """Return a copy that holds no outcome which became known after `moment`."""
        earlier = copy(self)
        earlier._known_until = moment
        return earlier

    def scrambled(self, moment: datetime, rng: np.random.Generator) -> Self:
        """Return a copy with the same questions, and all that came after `moment` changed."""
        raise InputError(f"the leak test changes the data: give {type(self).__name__} `scrambled`.")

    def for_forecaster(self, spec: ForecasterSpec) -> Self:
        """Return the data as one forecaster sees it, which may have its own `mask`."""
        if spec.mask not in (None, self.shaping().get("mask", False)):
            raise InputError(f"{self.study}: its kind takes no `mask` for a forecaster. Remove it.")
        return self

    def sources(self) -> Mapping[str, Source]:
        """Return the files and frames that reach past a seal, which no forecaster may read."""
        return self.study.sources()

    def shaping(self) -> Mapping[str, Any]:
        """Return the settings that shape answers, as plain JSON. They join each identity."""
        return {}

    def summary(self) -> str:
        """Tell a live study's followers what is forecast, in a sentence or two."""
        return ""

    def texts(self) -> Mapping[str, str]:
        """Return the wording of each question by its id, for the report, if ids do not say it."""
        return {}

    def caption(self, question: Question, fields: Mapping[str, Any]) -> tuple[str, str]:
        """Return a round's heading for them, and a line on its outcome's `fields`."""
        facts = (f"{key.replace('_', ' ')} {v}" for key, v in fields.items() if v is not None)
        return question.id, ", ".join(facts)

    def refresh(self, now: datetime) -> None:
        """In a live study, take in what has become available by `now`."""
        self.__init__(self.study, self.settings, live=self.live)  # type: ignore[misc]

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("foreseal.")

    def schedule(self, first: datetime, stop: datetime) -> Sequence[Question]:
        """As `questions`, with those of a user's kind checked and put in order."""
        if self.is_built_in:
            return self.questions(first, stop)
        with loading(f"{type(self).__name__}.questions"):
            listed = [self._checked(question) for question in self.questions(first, stop)]
            if len({(question.id, question.asked_at) for question in listed}) < len(listed):
                raise ValueError("two questions have one id and one seal")
            if listed and not self.live and not isinstance(self.view(listed[0]), View):
                raise ValueError("`view` must return a foreseal.View")
        return sorted((q for q in listed if first <= q.opens_at < stop), key=lambda q: q.asked_at)

    def resolution(self, question: Question) -> Outcome | None:
        """As `outcome`, with that of a user's kind checked."""
        outcome = self.outcome(question)
        if outcome is None or self.is_built_in:
            return outcome
        with loading(f"{type(self).__name__}.outcome"):
            value, labels = outcome.value, (question.type or self.target).labels
            if value not in (*labels, "push", "void"):
                if len(labels) == 2 and value in (0, 1):
                    value = labels[int(value)]
                elif labels or not isfinite(value := float(value)):
                    raise ValueError(f"{value!r} is no outcome of {question.id}")
            outcome = Outcome(value, in_utc(outcome.resolved_at), as_json(outcome.fields))
        return None if outcome.resolved_at > (self._known_until or outcome.resolved_at) else outcome

    def _checked(self, question: Question) -> Question:
        asked_at, opens_at = in_utc(question.asked_at), in_utc(question.opens_at)
        if asked_at > opens_at:
            raise ValueError(f"{question.id} opens before it is asked")
        own = question.type or self.target
        if type(own) not in TYPES.values():
            raise ValueError(f"a ledger cannot hold forecasts of the type {type(own).__name__}")
        stored = question.type and from_json(as_json(own.to_json()))
        return Question(str(question.id), asked_at, opens_at, as_json(question.fields), stored)


# In seconds, where `[live]` does not say. A candle that ended a minute earlier is surely there.
FEED_ANSWER_TIME = 240


class RefusedError(ConnectionError):
    """A venue turns this machine away for good."""


class Feed(ABC):
    """Its questions follow a grid without end, and they resolve in order.

    While the venue is out of reach, `check_clock` and `refresh` raise ConnectionError, which is a
    RefusedError if waiting will not help. What a refresh got before that is kept.
    """

    # The seconds by which the venue's clock was ahead of the local one at the last check.
    clock_error = 0.0
    # What it fetches is kept on disk, for restarts and replays.
    keeps_history = True

    @property
    @abstractmethod
    def memory(self) -> timedelta:
        """A span of a few rounds. An outcome this far behind the latest is never corrected."""

    @abstractmethod
    def check_clock(self, clock: Callable[[], datetime]) -> None:
        """Compare a clock with the venue's, and set `clock_error`."""

    @abstractmethod
    def holds(self, moment: datetime) -> bool:
        """Say whether all that the venue had finished by a moment has arrived."""

    @abstractmethod
    def resolves_at(self, question: Question) -> datetime:
        """Return when a question's outcome is due."""


ENTRY_POINTS = "foreseal.kinds"
_KINDS = {
    "football": "foreseal.kinds.football.data:FootballKind",
    "market": "foreseal.kinds.market.data:MarketKind",
    "questions": "foreseal.kinds.questions.data:QuestionsKind",
}


def load_kind(study: Study, *, live: bool = False) -> Kind[Any]:
    """Check the kind's own keys, then read and audit the study's data."""
    plan = study.plan
    kind = find_kind(plan.kind, study)
    if live and not plan.is_bounded:
        raise InputError(f"{study}: a live study needs both `start` and `end`. Add them.")
    # A list of tables keeps its labels, which `Study.tables` takes.
    lists = [
        k for k, f in kind.settings_type.model_fields.items() if f.annotation == tuple[str, ...]
    ]
    keys = {k: v if k in lists else study.given(v) for k, v in (plan.model_extra or {}).items()}
    settings = checked(kind.settings_type, keys, str(study), beside=Plan)
    with study.checking_columns():
        return kind(study, settings, live=live)


def find_kind(name: str, study: Study | None = None) -> type[Kind[Any]]:
    found = resolve_name(_KINDS[name]) if name in _KINDS else None
    found = found or (study and find_plugin(name, study, ENTRY_POINTS))
    found = found.load() if isinstance(found, UserCode) else found
    if isinstance(found, type) and issubclass(found, Kind):
        return found
    fix = suggestion(name, [*_KINDS, *(entry_points(group=ENTRY_POINTS).names if study else ())])
    place, fix = f"{study}: " if study else "", "Subclass foreseal.Kind." if found else fix
    raise InputError(f"{place}`{name}` is not a kind of study. {fix}")
