"""Freezes a study's protocol in its ledger. An edit becomes an amendment, or a new version."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from foreseal import __version__
from foreseal.engine.amendments import Edit
from foreseal.engine.series import Series, own_score_of
from foreseal.errors import InputError
from foreseal.hashing import content_hash
from foreseal.kinds.interface import Feed, Kind
from foreseal.ledger.entries import Mode, Version, format_for, profile_to_store, version, versions
from foreseal.ledger.store import Draft, Encoded, Ledger
from foreseal.redaction import without_folders
from foreseal.study.model import brief
from foreseal.study.settings import Settings

# More files are appended data, a forecaster's table counts through its identity, and a dead
# timestamp authority must be replaceable in mid-study.
_NOT_RULES = {"data", "forecasters", "stamps"}


def register(
    ledger: Ledger,
    data: Kind[Any],
    all_series: Sequence[Series],
    now: datetime,
    *,
    mode: Mode | None = None,
    changes: Sequence[str] = (),
) -> Version:
    """Return the version that this study runs as. `changes` in the data force a new one."""
    ledger.append(registration_entries(ledger, data, all_series, now, mode, changes))
    return version(ledger)


def registration_entries(
    ledger: Ledger,
    data: Kind[Any],
    all_series: Sequence[Series],
    now: datetime,
    mode: Mode | None,
    changes: Sequence[str] = (),
) -> list[Draft]:
    """Return what `register` would append."""
    history, body = versions(ledger), _study_body(data, all_series)
    if mode == "backtest" and any(old.mode == "live" for old in history):
        raise InputError(
            f"{ledger.path} holds a live study, and a backtest must never pass for one. "
            "To replay the protocol, copy the study file under another name and run the copy."
        )
    start: list[Draft] = [("start", {"mode": mode, "at": now})] if mode else []
    first = data.study.plan.first
    running = [old for old in history if first < old.stop and is_locked(ledger, old, now)]
    for latest in history[-1:]:
        if running and running[-1] is not latest:
            raise InputError(
                f"{data.study}: `start` lies within version {running[-1].number}, which is live "
                f"until {running[-1].stop:%Y-%m-%d %H:%M} UTC. A new period starts after that."
            )
        if changes or (mode and latest.mode not in (None, mode)):
            break
        resumed, edit = [] if latest.mode else start, Edit(latest, body, data)
        is_same = latest.amended("hash") == body["hash"]
        if (is_same and latest.mode != "live") or (not edit and (is_same or running)):
            return resumed
        if running or (edit and edit.is_free):
            return [("amendment", edit.amendment(ledger, now)), *resumed]
    entry = {"version": len(history) + 1, "registered_at": now, "changes": changes, **body}
    return [("study", entry), *start]


def is_locked(ledger: Ledger, version: Version, now: datetime) -> bool:
    """Until a live version's first seal, any edit simply replaces it."""
    answers = ledger.entries("forecast", version.seq, version.before)
    seals = (datetime.fromisoformat(body["asked_at"]) for _, body in answers if "made_at" in body)
    return version.mode == "live" and any(seal <= now for seal in seals)


def _study_body(data: Kind[Any], all_series: Sequence[Series]) -> dict[str, Any]:
    study, score_code = data.study, own_score_of(data)[1]
    held = {key for key, value in study.plan if study.given(value) is not value}
    plan = {
        **study.plan.model_dump(mode="json"),
        **data.settings.model_dump(mode="json", exclude=held),
    }
    for key, files in plan.items():
        if key in study.plan.model_fields_set and isinstance(files, list):
            plan[key] = [without_folders(f) if isinstance(f, str) else f for f in files]
    series = [
        {
            "name": series.name,
            "id": series.id,
            "identity": series.identity,
            "profile": profile_to_store(series.forecaster.profile),
            "reference": series.forecaster.reference,
        }
        for series in all_series
    ]
    place = study.file or study.ledger
    is_new = data.live or score_code or format_for(data.target.to_json()) > 1
    return {
        **({"format": 2, "score_code": score_code} if is_new else {}),
        **({"resolves_in_order": True} if data.live and isinstance(data, Feed) else {}),
        "hash": _rules_hash(data, all_series, held, score_code),
        "title": study.plan.title or (place.stem if isinstance(place, Path) else "Study"),
        "interval": data.interval and brief(data.interval),
        "first": study.plan.first,
        "stop": study.plan.stop,
        "target": data.target.to_json(),
        "plan": plan,
        "series": series,
        "foreseal": __version__,
    }


def _rules_hash(
    data: Kind[Any], all_series: Sequence[Series], held: set[str], score_code: str | None
) -> str:
    """Defaults stay out of it, so that a setting which an upgrade adds is not an edit."""

    def stated(table: Settings, without: Iterable[str] = ()) -> dict[str, Any]:
        others = {*without, *(table.model_extra or ())}
        return table.model_dump(mode="json", exclude_defaults=True, exclude=others)

    forecasters = {series.name: [series.id, stated(series.spec)] for series in all_series}
    rules = [stated(data.study.plan, _NOT_RULES), stated(data.settings, held), forecasters]
    return content_hash([*rules, score_code] if score_code else rules)


class StoredData(NamedTuple):
    """What one version of a study already holds of its data."""

    fingerprints: dict[str, str]
    # The stored text of its `question` and `outcome` entries.
    bodies: set[str]

    @classmethod
    def read(cls, ledger: Ledger, version: Version | None) -> "StoredData":
        if version is None:
            return cls({}, set())
        span = version.seq, version.before
        rows = {
            k: v for entry in ledger.entries("data", *span) for k, v in entry.body["rows"].items()
        }
        stored = chain(ledger.bodies("question", *span), ledger.bodies("outcome", *span))
        return cls(rows, {body.decode() for _, body in stored})

    def changed_rows(self, fingerprints: Mapping[str, str]) -> list[str]:
        return [
            f"{name} ({'changed' if name in fingerprints else 'removed'})"
            for name, fingerprint in self.fingerprints.items()
            if fingerprints.get(name) != fingerprint
        ]

    def changed_questions(
        self, schedule: Iterable[Encoded], outcomes: Mapping[str, Encoded], outdated: Iterable[str]
    ) -> list[str]:
        """Rows that are added to the past change what later questions could see.

        The schedule hashes no benchmark's view, so `outdated` names those that have changed.
        """
        gone = self.bodies.difference(body for _, body, _ in chain(schedule, outcomes.values()))
        # A question that the data did not yet reach was only a place in the schedule.
        names = {body["question"] for body in map(orjson.loads, gone) if body.get("data", True)}
        # While a question is open, its closing odds may yet arrive.
        names |= {name for name in outcomes.keys() & outdated if outcomes[name][1] in self.bodies}
        return [f"{name} (the question, its outcome or the data for it)" for name in sorted(names)]

    def unwritten(self, entries: Iterable[Encoded]) -> list[Encoded]:
        return [entry for entry in entries if not self.bodies or entry[1] not in self.bodies]

    def new_rows(self, fingerprints: Mapping[str, str]) -> list[Draft]:
        added = {k: v for k, v in fingerprints.items() if k not in self.fingerprints}
        return [("data", {"rows": added})] if added else []
