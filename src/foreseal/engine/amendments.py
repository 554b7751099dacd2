"""Which edits of a study a version can take as an amendment, and what the amendment says.

None reaches a round that is already on the schedule, so none can change how it is scored.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from foreseal.engine.series import Series
from foreseal.errors import InputError
from foreseal.hashing import as_json, content_hash
from foreseal.kinds.interface import Kind
from foreseal.ledger.entries import Version, stored_question
from foreseal.ledger.store import Ledger
from foreseal.read.headers import loose
from foreseal.study.model import ForecasterSpec

# Neither answers nor verdicts depend on these keys, or on the keys under them.
_FREE = ("title", "data", "stamps", "live.clock_tolerance")
_INSTANT = timedelta(microseconds=1)


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of nested tables under its dotted key.

    >>> dict(dotted({"title": "A", "live": {"answer_time": "4m"}}))
    {'title': 'A', 'live.answer_time': '4m'}
    """
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class Edit:
    """How a study differs from a version of it. `body` is the `study` entry that it would make."""

    def __init__(self, version: Version, body: Mapping[str, Any], data: Kind[Any]) -> None:
        self._version, self._body, self._data = version, as_json(body), data
        old, new = dict(dotted(version.body["plan"])), dict(dotted(self._body["plan"]))
        for _, amendment in version.amendments:
            old |= amendment["keys"]
        # A default that an upgrade has added is no edit.
        stated = dict(dotted(data.study.plan.model_dump(exclude_defaults=True)))
        self.keys = {
            key: new.get(key)
            for key in new | old
            if old.get(key) != new.get(key) and (key in old or key in stated)
        }
        kept = set(_continued(version, self._body["series"]))
        self.joined = [each for each in self._body["series"] if each["name"] not in kept]
        self.retired = [each["name"] for each in version.present if each["name"] not in kept]

    def __bool__(self) -> bool:
        return bool(self.keys or self.joined or self.retired or self.refused())

    @property
    def is_free(self) -> bool:
        """It leaves every answer, the period and the forecasters as they are."""
        ids = [each["id"] for each in self._body["series"]]
        is_same = ids == [each["id"] for each in self._version.present]
        return is_same and "end" not in self.keys and not self.refused()

    def refused(self) -> list[str]:
        """Return the keys that cannot change within a period."""
        version, body = self._version, self._body
        free = (*_FREE, *self._data.operational, "forecasters", "end")
        keys = [k for k in self.keys if not any(f"{k}.".startswith(f"{each}.") for each in free)]
        # What is declared of a forecaster decides how its past answers are judged.
        kept = [each["name"] for each in version.present if each["name"] not in self.retired]
        declared = (f"forecasters.{n}.{key}" for n in kept for key in ForecasterSpec.model_fields)
        keys += [key for key in declared if key in self.keys]
        if not keys:
            moved = {*self.retired, *(each["name"] for each in self.joined)}
            baseline = loose(version.baseline)
            keys += [f"forecasters.{name}" for name in moved if loose(name) == baseline]
            # These follow from code, which can change while the study file stays the same.
            code = {"score_code": "score", "target": "kind"}
            keys += [code[part] for part in code if body.get(part) != version.body.get(part)]
        is_longer = datetime.fromisoformat(body["stop"]) > version.stop
        return [*keys, "end"] if is_longer else keys

    def amendment(self, ledger: Ledger, now: datetime) -> dict[str, Any]:
        """Return the entry that makes this edit, or say why there can be none."""
        version, study = self._version, self._data.study
        if refused := self.refused():
            raise InputError(
                f"{study}: {', '.join(f'`{key}`' for key in refused)} cannot change while version "
                f"{version.number} is live, which is until {version.stop:%Y-%m-%d %H:%M} UTC. Undo "
                "the edit. For other rules, end early: set an earlier `end`, run `live` until it "
                "is over, and then give the study a new period that starts at or after that."
            )
        is_live = version.mode == "live"
        stored = ledger.entries("question", version.seq) if is_live else ()
        listed = [stored_question(body) for _, body in stored]
        stop = study.plan.stop if study.plan.stop < version.stop else None
        if stop and listed and stop <= (last := max(each.opens_at for each in listed)):
            raise InputError(
                f"{study}: `end` would cut off rounds that are already asked. The last of them "
                f"opens at {last:%Y-%m-%d %H:%M:%S} UTC: set `end` after that."
            )
        effective_from = max([now, *(each.asked_at + _INSTANT for each in listed)])
        return {
            "at": now,
            "effective_from": effective_from,
            "keys": self.keys,
            "joined": [_as_new(each, ledger.head().seq) for each in self.joined],
            "retired": self.retired,
            "stop": stop,
            "title": self._body["title"],
            "hash": self._body["hash"],
        }


def enrolled(version: Version, all_series: Sequence[Series]) -> list[Series]:
    """Give each of a study's forecasters the identity under which the version knows it."""
    identities = {each["name"]: each["identity"] for each in version.present}
    found: dict[str, Series] = {}
    for series in all_series:
        members = [found[member.name] for member in series.members]
        identity = identities.get(series.name, series.identity)
        found[series.name] = replace(series, identity=identity, members=members)
    return list(found.values())


def _as_new(series: Mapping[str, Any], after: int) -> dict[str, Any]:
    """One that comes back, or takes another name, does not go on with its old record."""
    identity = {**series["identity"], "joined_after": after}
    return {**series, "identity": identity, "id": content_hash(identity)}


def _continued(version: Version, stated: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yield the names that stand for the same series as before. Members come before a council."""
    present = {each["name"]: _essence(each["identity"]) for each in version.present}
    gone = {name for _, amendment in version.amendments for name in amendment["retired"]}
    gone |= present.keys() - {each["name"] for each in stated}
    for series in stated:
        old, new = present.get(series["name"]), _essence(series["identity"])
        # A council is the mean of those who answer, so it goes on without one that has retired.
        if old and old["model"] == new["model"] == "council":
            for name in gone - new["settings"]["members"].keys():
                old["settings"]["members"].pop(name, None)
        if old == new:
            yield series["name"]
        elif old:
            gone.add(series["name"])


def _essence(identity: Any) -> Any:
    """An identity, apart from when it joined and from the address at which a model is reached."""
    if isinstance(identity, list):
        return list(map(_essence, identity))
    if not isinstance(identity, dict):
        return identity
    aside = {"joined_after", "url"} if {"id", "prompt"} <= identity.keys() else {"joined_after"}
    return {key: _essence(value) for key, value in identity.items() if key not in aside}
