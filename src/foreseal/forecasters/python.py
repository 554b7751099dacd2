"""A user's own code as a forecaster: a `function(question, view)`, an object or a class."""

import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
import orjson
from pydantic import ConfigDict, Field

from foreseal.background import wait_for
from foreseal.core.protocol import Profile
from foreseal.core.types.base import ForecastType
from foreseal.errors import InputError
from foreseal.forecasters.fingerprint import Fingerprint
from foreseal.forecasters.interface import (
    Context,
    Forecast,
    Forecaster,
    NoAnswerError,
    Question,
    View,
    abstention,
)
from foreseal.forecasters.user_code import UserCode, described, loading, reference, shown
from foreseal.redaction import redacted, without_home, without_keys
from foreseal.study.model import ForecasterSpec
from foreseal.study.settings import Settings, checked

_ASYNC_CONCURRENCY = 8
_UNCHANGING = {str, float, int, bool, type(None)}


class PythonSettings(Settings):
    """Every other key is passed to the function, or to the class."""

    model_config = ConfigDict(extra="allow")

    function: str
    concurrency: int | None = Field(default=None, ge=1, le=512)


class PythonFunction(Forecaster[Any]):
    """`plugin` is the code, where the study names it as a `model`.

    A function in a file is known by its text, and is imported only when it is first needed.
    """

    settings_type = PythonSettings
    # Nothing stops a user's code from knowing more than its view, so it is audited for memory.
    profile = Profile()

    def __init__(self, settings: PythonSettings, context: Context, plugin: Any = None) -> None:
        super().__init__(settings, context)
        study, stated = context.study, dict(settings.model_extra or {})
        code = study.objects.get(settings.function) if plugin is None else plugin
        if code is None:
            code = UserCode(reference(settings.function), study.folder)
        self._code, self._module = code, code if isinstance(code, UserCode) else None
        name = getattr(code, "__name__", type(code).__name__)
        self._name = self._module.place if self._module else str(name)
        self._importable = self._module.importable if self._module else nullcontext
        self._for_one_call = self._importable
        self._parameters = {key: study.given(value) for key, value in stated.items()}
        self._concurrency, self._cancels = settings.concurrency, set[Callable[[], object]]()
        self._own: Any = None
        self._is_prepared, self._preparing = False, threading.Lock()
        if plugin is not None or not self._module:
            _ = self._function
        held = {key: v for key, v in self._parameters.items() if v is not stated[key]}
        unshaping = {"concurrency"}
        if isinstance(own := self._own, Forecaster):
            self.prompted, self.settings = own.prompted, getattr(own, "settings", settings)
            self.profile = self.profile if own.profile is Forecaster.profile else own.profile
            unshaping |= own.operational
            held |= {} if type(own).identity is Forecaster.identity else {"(own)": own.identity()}
        self._stated = settings.model_dump(mode="json", exclude={*held, *unshaping})
        held = {key: value for key, value in held.items() if key not in unshaping}
        self.fingerprint = Fingerprint(held if self._module else {**held, "(code)": code})

    def identity(self) -> dict[str, Any]:
        files = {"code": self._module.hashes} if self._module else {}
        objects = {"objects": self.fingerprint.digest} if self.fingerprint.values else {}
        return {"version": self.version, **self._stated, "function": self._name, **files, **objects}

    def prepare(self) -> None:
        """Loaded now, it is the code that was hashed, whatever happens to the file later."""
        _ = self._function
        # A member whose own loading fails is tried again at each question, and stops no other.
        with suppress(InputError):
            self._prepare_own()

    def _prepare_own(self) -> None:
        _ = self._function
        with self._preparing:
            if isinstance(self._own, Forecaster) and not self._is_prepared:
                with self._importable(), loading(f"{self._name}.prepare"):
                    self._awaited(self._own.prepare())  # type: ignore[func-returns-value]
            self._is_prepared = True

    @cached_property
    def concurrency(self) -> int:  # type: ignore[override]
        usual = _ASYNC_CONCURRENCY if _is_async(self._function) else 1
        if isinstance(self._own, Forecaster) and self._own.concurrency > 1:
            usual = self._own.concurrency
        return self._concurrency or usual

    def forecast(self, question: Question, view: View) -> Forecast:
        if not self._is_prepared:
            self._prepare_own()
        function, target = self._function, self.type_of(question)
        # A function may write to its question's fields, and no other may see that.
        fields = dict(question.fields)
        if not _UNCHANGING.issuperset(map(type, fields.values())):
            fields = deepcopy(fields)
        question = Question(question.id, question.asked_at, question.opens_at, fields, target)
        # Nor may a write to its view change the hash that its answer is stored under.
        getattr(view, "digest", None)
        view = view.for_one_answer()
        try:
            with self._for_one_call():
                answer = self._awaited(function(question, view))
                if answer is None and view.may_abstain:
                    forecast = abstention(target)
                else:
                    forecast = checked_answer(_unmasked(answer, view, target), target)
                return forecast.noting(searches=view.searches) if view.searches else forecast
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise NoAnswerError(described(error)) from error

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Making its modules importable takes longer than most functions do."""
        with self._importable():
            self._for_one_call = nullcontext
            try:
                yield
            finally:
                self._for_one_call = self._importable

    def prompt(self, question: Question, view: View) -> str:
        return str(self._own.prompt(question, view))

    def close(self) -> None:
        for cancel in list(self._cancels):
            cancel()
        if self._module:
            self._module.close()
        self.fingerprint.forgive_changes()
        self._is_prepared = False
        if isinstance(self._own, Forecaster):
            self._awaited(self._own.close())  # type: ignore[func-returns-value]

    @cached_property
    def _function(self) -> Callable[..., Any]:
        own, parameters = self._module.load() if self._module else self._code, self._parameters
        with self._importable(), loading(f"{self._name}(question, view, ...)"):
            if isinstance(own, type) and issubclass(own, Forecaster):
                settings = checked(own.settings_type, parameters, "", ForecasterSpec)
                own, parameters = own(settings, self.context), {}
            elif isinstance(own, type):
                own, parameters = own(**parameters), {}
            function: Any = getattr(own, "forecast", own)
            inspect.signature(function).bind("question", "view", **parameters)
        self._own = own
        return partial(function, **parameters)

    def _awaited(self, answer: Any) -> Any:
        if type(answer) is float or not inspect.isawaitable(answer):
            return answer
        from foreseal.forecasters.event_loop import on_event_loop

        result, cancel = on_event_loop(answer)
        self._cancels.add(cancel)
        answer = wait_for(result)
        self._cancels.discard(cancel)
        return answer


def _is_async(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    candidates = function, inspect.unwrap(function), type(function).__call__
    return any(map(inspect.iscoroutinefunction, candidates))


def _unmasked(answer: Any, view: View, target: ForecastType) -> Any:
    """An answer may name the options as its view showed them."""
    if not isinstance(answer, dict) or not (options := getattr(view, "options", ())):
        return answer
    labels = dict(zip(options, target.labels, strict=True))
    return (
        {labels[key]: p for key, p in answer.items()} if answer.keys() == labels.keys() else answer
    )


def checked_answer(answer: Any, target: ForecastType) -> Forecast:
    """An answer that cannot be used is kept as text, and counts as missing."""
    if type(answer) is float and 0 <= answer <= 1 and target.name == "binary":
        return Forecast((answer,))
    given = answer if isinstance(answer, Forecast) else Forecast(answer)
    detail = None if given.detail is None else _storable(given.detail)
    if given.values is None:
        return Forecast(None, detail, redacted(str(given.problem or "no answer")))
    try:
        numbers = np.asarray(_in_order(given.values, target), dtype=float).ravel().tolist()
        return Forecast(target.answer(numbers), detail)
    except (TypeError, ValueError, ArithmeticError) as error:
        return Forecast(None, {"raw": shown(answer)}, redacted(f"invalid answer: {error}"))


def _storable(detail: Any) -> dict[str, Any]:
    """No detail is odd enough to cost a forecast."""
    try:
        text = orjson.dumps(detail, _plain, orjson.OPT_NON_STR_KEYS).decode()
        plain = orjson.loads(without_home(without_keys(text)))
    except (TypeError, ValueError):
        return {"raw": shown(detail)}
    return plain if isinstance(plain, dict) else {"detail": plain}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else shown(value)


def _in_order(answer: Any, target: ForecastType) -> Any:
    """Whatever names its numbers is read by name: a dict, a Series, one row of a data frame."""
    if hasattr(answer, "columns"):
        names = list(answer.columns)
    elif hasattr(answer, "keys"):
        names = list(answer.keys())
    else:
        return answer
    found = {str(name).casefold().removeprefix("p_").removeprefix("q_"): name for name in names}
    wanted = [str(key) for key in target.labels or target.levels]
    if wanted and all(key.casefold() in found for key in wanted):
        return [answer[found[key.casefold()]] for key in wanted]
    if len(names) == 1 and found.keys() <= {*target.columns, *wanted[1:]}:
        return answer[names[0]]
    # An outcome's number is its place among the labels, so 1 and True stand for yes.
    if target.labels and set(names) == set(range(len(target.labels))):
        return [answer[name] for name in sorted(names)]
    # Rows that are only numbered say no more than a list does.
    if not isinstance(answer, Mapping) and all(type(name) is int for name in names):
        return answer
    raise ValueError(f"expected the keys {', '.join(wanted or target.columns)}")
