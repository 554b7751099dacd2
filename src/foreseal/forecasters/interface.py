"""What a forecaster is given and gives back, and the baselines that serve every kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np
import polars as pl

from foreseal.core.protocol import Profile
from foreseal.core.types.base import ForecastType
from foreseal.errors import InputError
from foreseal.forecasters.fingerprint import Fingerprint
from foreseal.study import Study
from foreseal.study.settings import Settings

_SEARCH_KEYS = {"query", "limit", "results"}
_CHANGEABLE = (set, np.ndarray, pl.DataFrame, pl.Series)


class Question(NamedTuple):
    """One asking of one event.

    Attributes
    ----------
    id
        The event's name. An event that is asked again keeps it.
    asked_at
        The seal: the forecast uses what was known then.
    opens_at
        When the outcome starts to be decided. It may be the seal itself.
    fields
        Plain JSON values that were known at the seal. Each becomes a column of the record.
    type
        Its own type and options, where they are not the kind's `target`. A user's forecaster
        always finds it filled in.

    Examples
    --------
    >>> from datetime import datetime
    >>> noon = datetime(2024, 3, 1, 12)
    >>> foreseal.Question("rain-0302", noon, noon, {"city": "Oslo"}).fields["city"]
    'Oslo'
    """

    id: str
    asked_at: datetime
    opens_at: datetime
    fields: Mapping[str, Any] = {}
    type: ForecastType | None = None


class View:
    """What was available at one question's seal. Each built-in kind has a subclass.

    An answer is reused for as long as its question and its view stay the same. Hashing a large
    view is slow, so a subclass can supply its own `digest`.

    Parameters
    ----------
    text, context
        The question and its background in words, which is all that a language model is told.
    counts
        How often each of the question's labels had happened.
    **data
        Anything else that forecasters may use. Each becomes an attribute. Every answer gets its own
        copy of the arrays, lists and frames in it, unless a subclass has its own `digest`.

    Examples
    --------
    >>> view = foreseal.View("Will it rain tomorrow?", counts=(20, 11), humidity=80)
    >>> view.counts, view.humidity
    ((20, 11), 80)
    """

    # It has documents for `search`.
    can_search = False
    # The `query`, `limit` and `results` of each search that was made for one answer.
    searches: Sequence[Mapping[str, Any]] = ()
    # A forecaster may decline the question, which is no fault.
    may_abstain = False

    def __init__(
        self, text: str = "", context: str = "", counts: Sequence[int] = (), **data: Any
    ) -> None:
        vars(self).update(data, text=text, context=context, _counts=tuple(map(int, counts)))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @cached_property
    def digest(self) -> str:
        """A hash, in hex, of this view's data and code. An answer is reused while it stays."""
        return Fingerprint({"class": type(self), "state": self.__getstate__()}).digest

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(vars(self).get("_counts", ()))

    def packet(self) -> Mapping[str, Any]:
        """What a language model is told, as plain JSON: `question` and `context`, both text.

        With a numeric target, `scale` multiplies an answer back from masked to real units.
        """
        return {"question": vars(self)["text"], "context": vars(self)["context"]}

    def search(self, query: str, limit: int = 5) -> list[str]:
        """Return the documents that best match a query, among those available at the seal."""
        raise InputError("there is nothing to search. Give a `questions` study some `context`.")

    def for_one_answer(self) -> Self:
        """Return a view with its own `searches`, and its own arrays, lists and frames."""
        if type(self).digest is not View.digest:
            return self
        # `copy` would go through a subclass's hooks for pickling.
        own = object.__new__(type(self))
        slots = (name for each in type(self).__mro__ for name in vars(each).get("__slots__", ()))
        for name in {*vars(self), *slots} - {"__dict__", "__weakref__"}:
            object.__setattr__(own, name, _unshared(getattr(self, name, None)))
        return own

    def finds_the_same(self, searches: Sequence[Mapping[str, Any]]) -> bool:
        """Whether the searches of a stored answer would give what they gave then."""
        own = self.for_one_answer()
        # A function's own detail may use the same name for something else.
        made = (s for s in searches if isinstance(s, dict) and s.keys() == _SEARCH_KEYS)
        return all(own.search(each["query"], each["limit"]) == each["results"] for each in made)


def _unshared(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unshared, value))
    if type(value) is dict:
        return {key: _unshared(each) for key, each in value.items()}
    return copy(value) if isinstance(value, _CHANGEABLE) or hasattr(type(value), "iloc") else value


class Forecast(NamedTuple):
    """An answer, with what is worth keeping beside it.

    Attributes
    ----------
    values
        One number for each of the type's columns, or None where there is no usable answer.
    detail
        Plain JSON values for the ledger: both λ, a baseline's inputs, a raw reply.
    problem
        Why there is no usable answer.
    served
        The model that a server says answered. A change starts a new series. Built-in models only.
    absent
        The data gives the model nothing to quote, such as odds not yet on offer. It then has no
        row, since a uniform one would weaken it as a baseline. Built-in models only.

    Examples
    --------
    >>> def explained(question, view):
    ...     return foreseal.Forecast((0.4,), detail={"reasoning": "It is often dry."})
    >>> study = foreseal.Study("study.toml", forecasters={"mine": explained})
    >>> foreseal.run(study).rows["p"][0]
    0.4
    """

    values: tuple[float, ...] | None
    detail: Mapping[str, Any] | None = None
    problem: str | None = None
    served: str | None = None
    absent: bool = False

    def noting(self, **detail: Any) -> "Forecast":
        """Return it with whichever of some details are not empty."""
        if not any(detail.values()):
            return self
        more = {name: value for name, value in detail.items() if value}
        return self._replace(detail={**(self.detail or {}), **more})


def abstention(target: ForecastType) -> Forecast:
    """Declining is an answer: every outcome alike, which takes no position."""
    if not (count := len(target.labels)):
        return Forecast(None, problem="it abstained, which a numeric question does not allow")
    return Forecast(target.values([1 / count] * count), {"abstained": True})


class NoAnswerError(Exception):
    """A passing fault left no answer at all, so that a resumed backtest asks again."""

    # What was paid for all the same.
    detail: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Context:
    """Where a forecaster works."""

    target: ForecastType
    study: Study
    # The names of the study's forecasters that come before this one.
    others: Mapping[str, "Forecaster[Any]"] = field(default_factory=dict)


S = TypeVar("S", bound=Settings)


class Forecaster(ABC, Generic[S]):
    """The base of every model. A subclass needs only `forecast`, which may be async.

    Building one is cheap and contacts nobody. A user's subclass is treated as a function is: it
    may answer in any usual shape, its code joins its identity, and it is audited for memory.

    Parameters
    ----------
    settings
        The keys of its table in the study, checked against `settings_type`.
    context
        The study, its `target`, and the forecasters that were built before this one.

    Examples
    --------
    >>> class Constant(foreseal.Forecaster):
    ...     class Keys(foreseal.Settings):
    ...         p: float = 0.5
    ...     settings_type = Keys
    ...     def forecast(self, question, view):
    ...         return self.settings.p
    >>> study = foreseal.Study("study.toml", forecasters={"mine": {"model": Constant, "p": 0.4}})
    >>> foreseal.run(study).rows["p"][0]
    0.4
    """

    settings_type: ClassVar[type[Settings]] = Settings
    # Raise it when a change to the code changes the answers.
    version: ClassVar[int] = 1
    # Settings that do not shape answers, and so stay out of the identity.
    operational: ClassVar[frozenset[str]] = frozenset()
    # Settings that join the identity only once they differ from their default.
    optional: ClassVar[frozenset[str]] = frozenset()
    # A simple reference that is not counted as a trial.
    reference = False
    # It is given the packet alone, and each answer is stored as soon as it arrives.
    prompted = False
    # The simpler model that this one adds an idea to.
    parent: ClassVar[str | None] = None

    profile = Profile(statistical=True)
    # How many threads may call `forecast` at once. With 1, questions come in order of seal.
    concurrency = 1
    # How many questions a backtest gives to `forecast_all` at once.
    batch_size = 1

    def __init__(self, settings: S | None = None, context: Context | None = None) -> None:
        self.settings = cast(S, settings or self.settings_type())
        self.context = cast(Context, context)

    def type_of(self, question: Question) -> ForecastType:
        """Return the type in which a question is to be answered."""
        return question.type or self.context.target

    def identity(self) -> dict[str, Any]:
        """Return all that shapes this forecaster's answers, as plain JSON."""
        changed = self.settings.model_dump(include=set(self.optional), exclude_defaults=True)
        unset = self.optional.difference(changed)
        settings = self.settings.model_dump(mode="json", exclude={*self.operational, *unset})
        return {"version": self.version, **settings}

    @abstractmethod
    def forecast(self, question: Question, view: Any) -> Any:
        """Return a Forecast from the question and its kind's View."""

    def forecast_all(self, asked: Sequence[tuple[Question, Any]]) -> list[Forecast]:
        """Built-in models only: a later view may hold an earlier question's outcome."""
        return [self.forecast(question, view) for question, view in asked]

    def attending(self) -> AbstractContextManager[object]:
        """Return a context for a short run of questions on one thread, to share any set-up."""
        return nullcontext()

    def resume(self, earlier: Forecast) -> None:
        """Learn from its series' latest stored answer how the rest must be asked."""

    def expected_usage(self, prompt: str) -> dict[str, float | None]:
        """Estimate the `calls`, `input_tokens`, `output_tokens` and `cost` of one answer."""
        return {"calls": 1, "input_tokens": len(prompt) / 4, "output_tokens": 0, "cost": None}

    def prompt(self, question: Question, view: View) -> str:
        """Return the words that a prompted forecaster is sent."""
        return "{context}\n\n{question}".format_map(view.packet())

    def expect(self, views: Iterable[Any]) -> None:
        """A built-in model hears of the views that are to come, in order, so as to share work."""

    def prepare(self) -> None:
        """Load what the answers need. It is called before the first, and before a live study."""

    def close(self) -> None:
        """Release connections or weights. It may be asked again afterwards."""


class Uniform(Forecaster[Settings]):
    """Every outcome is as likely as another."""

    reference = True

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        if not context.target.labels:
            raise InputError("this model gives probabilities. For prices, use `last-price`.")

    def forecast(self, question: Question, view: View) -> Forecast:
        return self._smoothed(question, ())

    def _smoothed(self, question: Question, counts: Sequence[int], detail: Any = None) -> Forecast:
        target = self.type_of(question)
        if not target.labels:
            return Forecast(None, problem="it gives probabilities only", absent=True)
        counts = counts if len(counts) == len(target.labels) else [0] * len(target.labels)
        total = sum(counts) + len(counts)
        return Forecast(target.values([(count + 1) / total for count in counts]), detail)


class BaseRate(Uniform):
    """(k + 1) / (n + outcomes), over the events that were resolved before the seal."""

    def forecast(self, question: Question, view: View) -> Forecast:
        return self._smoothed(question, counts := view.counts, {"counts": counts})
