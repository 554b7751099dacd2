"""Names Python objects by all that they hold, since one made in a notebook has no file."""

import copyreg
import dis
import re
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from hashlib import sha256
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import polars as pl

_PLAIN = {type(None), bool, int, float, complex, str, date, datetime}
_CODE = "code consts names varnames freevars argcount posonlyargcount kwonlyargcount exceptiontable"
# What a variable held before a forecaster's own calls changed it, by its name and new digest.
_BEFORE: dict[tuple[str, str], str] = {}


class Fingerprint:
    """A hash of some values that is the same in every process, as long as they are.

    A function counts through its code, defaults, closure and the globals that it names, and an
    object through its class and what pickle would save of it. Installed code counts by name,
    unless it is from the package of a function or a model among the values.

    >>> rate = {"yes": 0.6}
    >>> def forecast(question, view): return rate["yes"]
    >>> before = Fingerprint({"function": forecast}).digest
    >>> rate["yes"] = 0.7
    >>> Fingerprint({"function": forecast}).digest == before
    False
    """

    def __init__(self, values: Mapping[str, Any], earlier: "Fingerprint | None" = None) -> None:
        self.values, self._earlier = values, earlier._variables if earlier else {}
        code = (each for each in values.values() if callable(each) or hasattr(each, "forecast"))
        self._homes = {_package(getattr(each, "__module__", "")) for each in code}
        self._variables: dict[tuple[int, str], str] = {}
        # Each object that was reached, with its digest, by id.
        self.reached: dict[int, tuple[Any, str]] = {}
        self._names_in = cache(_names_in)
        # The modules that hold the user's own code.
        self.modules: set[ModuleType] = set()
        try:
            self.digest = _hash(self._named(values, values))
        except RecursionError:
            # What cannot be named must never pass for something that was stored.
            self.digest = secrets.token_hex(32)

    def forgive_changes(self) -> None:
        """Call it after a run. A cache or a log that the code itself has filled is no edit."""
        Fingerprint(self.values, earlier=self)

    def _named(self, owner: object, variables: Mapping[str, Any]) -> list[tuple[str, str]]:
        named = []
        for name, value in sorted(variables.items()):
            digest = self._of(value)
            if (before := self._earlier.get((id(owner), name), digest)) != digest:
                _BEFORE[name, digest] = before
            digest = self._variables[id(owner), name] = _BEFORE.get((name, digest), digest)
            named.append((name, digest))
        return named

    def _of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if type(value) in (bytes, bytearray):
            return sha256(value).hexdigest()
        if id(value) not in self.reached:
            self.reached[id(value)] = value, "itself"
            self.reached[id(value)] = value, _hash([type(value).__name__, self._parts(value)])
        return self.reached[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value if set(map(type, value)) <= _PLAIN else list(map(self._of, value))
        if type(value) in (dict, MappingProxyType):
            return self._of(list(value)), self._of(list(value.values()))
        if isinstance(value, set | frozenset):
            return sorted(map(self._of, value))
        if isinstance(value, CodeType):
            return self._of([getattr(value, f"co_{part}") for part in _CODE.split()])
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, ModuleType | type):
            return self._namespace(value)
        return self._of(self._state(value))

    def _function(self, function: FunctionType) -> Any:
        """An installed decorator holds the user's function in its closure."""
        code, variables = function.__code__, dict(vars(function))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                variables[name] = cell.cell_contents
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        if module and vars(module) is function.__globals__ and not self._is_own(module.__name__):
            return function.__module__, code.co_qualname, self._named(function, variables)
        variables |= _globals(code, function.__globals__)
        variables["(defaults)"] = function.__defaults__, function.__kwdefaults__
        return self._of(code), self._named(function, variables)

    def _namespace(self, owner: ModuleType | type) -> Any:
        module = owner.__module__ if isinstance(owner, type) else owner.__name__
        if not self._is_own(module):
            return module, owner.__name__
        variables = {
            name: value
            for name, value in vars(owner).items()
            if not name.startswith("__")
            or isinstance(value, FunctionType)
            or (callable(value) and "__wrapped__" in getattr(value, "__dict__", ()))
        }
        if isinstance(owner, type):
            fields = getattr(owner, "model_fields", {})
            variables |= {
                name: each.default_factory or each.default for name, each in fields.items()
            }
            variables["(bases)"] = owner.__name__, owner.__bases__
        return self._named(owner, variables)

    def _state(self, value: Any) -> Any:
        # polars pickles a frame as it lies in memory, which differs between equal frames.
        if isinstance(value, pl.DataFrame):
            return value.get_columns()
        if isinstance(value, pl.Series):
            is_exact = value.dtype.is_float() or value.dtype.is_integer()
            cells = value.to_numpy() if is_exact and not value.has_nulls() else value.to_list()
            return value.name, repr(value.dtype), cells
        if isinstance(value, property | classmethod | staticmethod):
            return value.fget if isinstance(value, property) else value.__func__
        attributes = getattr(value, "__dict__", {})
        if not self._is_own(home := type(value).__module__):
            if "__wrapped__" in attributes:
                return value.__wrapped__
            # A library's own object, such as `scipy.stats.norm`, may hold an unseeded generator.
            if name := self._names_in(home).get(id(value)):
                return home, name
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            saved = reduce(value) if reduce else value.__reduce_ex__(4)
            return [list(part) if isinstance(part, Iterator) else part for part in saved]
        # A lock or a connection can be known only by what it shows.
        except Exception:
            shown = re.sub(r"0x[0-9a-fA-F]+", "", repr(value))
            return type(value), shown, attributes

    def _is_own(self, name: str) -> bool:
        module, package = sys.modules.get(name), _package(name)
        if package == "foreseal" or package in sys.stdlib_module_names:
            return False
        if re.search(r"[\\/](site|dist)-packages[\\/]", getattr(module, "__file__", None) or ""):
            return package in self._homes
        self.modules |= {module} if module else set()
        return True


def _globals(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the globals that some code reads and the modules that it imports, by name."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            yield step.argval, namespace[step.argval]
        elif step.opname == "IMPORT_NAME":
            level, names = steps[place - 2].argval, steps[place - 1].argval
            with suppress(Exception):
                yield f"import {step.argval}", __import__(step.argval, namespace, {}, names, level)
        elif isinstance(step.argval, CodeType):
            yield from _globals(step.argval, namespace)


def _names_in(module: str) -> dict[int, str]:
    members = getattr(sys.modules.get(module), "__dict__", {})
    return {id(value): name for name, value in list(members.items()) if module != "builtins"}


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _hash(parts: Any) -> str:
    return sha256(ascii(parts).encode()).hexdigest()
