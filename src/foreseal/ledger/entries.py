"""The entries that every study writes, and the versions that they fall into."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

from foreseal.core.protocol import Profile
from foreseal.core.types import from_json
from foreseal.core.types.base import ForecastType
from foreseal.errors import InputError
from foreseal.forecasters.interface import Forecast, Question
from foreseal.ledger.store import END, Draft, Entry, Ledger
from foreseal.study.model import seconds_in

# What an answer used, and the key of each figure in its detail's `usage`.
USAGE = {
    "calls": "calls",
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "cost": "cost",
}


def question_entry(question: Question, digest: str | None, text: str | None = None) -> Draft:
    """Put a question on the schedule. `digest` is its view's, or None for a missed live round."""
    return "question", {
        "question": question.id,
        "asked_at": question.asked_at,
        "opens_at": question.opens_at,
        "data": digest,
        "fields": question.fields,
        **({"type": question.type.to_json()} if question.type else {}),
        **({"text": text} if text else {}),
    }


def stored_question(body: Mapping[str, Any]) -> Question:
    asked_at, opens_at = (datetime.fromisoformat(body[key]) for key in ("asked_at", "opens_at"))
    own_type = from_json(body["type"]) if "type" in body else None
    return Question(body["question"], asked_at, opens_at, body["fields"], own_type)


def format_for(forecast_type: Mapping[str, Any]) -> int:
    """The first format whose readers know a type, as `to_json` writes it."""
    return 1 if forecast_type["form"] in ("probability", "point", "quantiles") else 2


def forecast_entry(
    series: str, question: Question, seen: str, forecast: Forecast, times: Mapping[str, Any]
) -> Draft:
    """`seen` hashes what the forecaster was given.

    `times` are `computed_at` in a backtest, and `made_at` and `due_at` in a live round.
    """
    return "forecast", {
        "series": series,
        "question": question.id,
        "asked_at": question.asked_at,
        "data": seen,
        "values": forecast.values,
        "problem": forecast.problem,
        "served": forecast.served,
        "absent": forecast.absent,
        "detail": forecast.detail,
        **times,
    }


def stored_forecast(body: Mapping[str, Any]) -> Forecast:
    values = body["values"] and tuple(body["values"])
    return Forecast(values, body["detail"], body["problem"], body["served"], body["absent"])


def outcome_entry(
    question_id: str,
    value: str | float,
    resolved_at: datetime,
    fields: Mapping[str, Any],
    void_seals: Sequence[datetime] = (),
) -> Draft:
    """A later entry for the same question corrects an earlier one."""
    return "outcome", {
        "question": question_id,
        "outcome": value,
        "resolved_at": resolved_at,
        "fields": fields,
        **({"void_seals": void_seals} if void_seals else {}),
    }


Mode = Literal["backtest", "live"]


class Version(NamedTuple):
    body: dict[str, Any]
    # Its entries are numbered after `seq` and before `before`.
    seq: int
    before: int
    # None until its first run.
    mode: Mode | None
    amendments: Sequence[Entry] = ()

    @property
    def number(self) -> int:
        return int(self.body["version"])

    @property
    def series(self) -> list[dict[str, Any]]:
        """All that have taken part. An amendment gives one its `since` or its `until`.

        One whose name has passed to a later series goes by `name@hash`.
        """
        everyone = [dict(each) for each in self.body["series"]]
        for _, amendment in self.amendments:
            moment = datetime.fromisoformat(amendment["effective_from"])
            successors = {each["name"] for each in amendment["joined"]}
            for each in everyone:
                if each["name"] in amendment["retired"]:
                    each.setdefault("until", moment)
                if each["name"] in successors:
                    each["name"] += f"@{each['id']:.8}"
            everyone += [{**each, "since": moment} for each in amendment["joined"]]
        return everyone

    @property
    def present(self) -> list[dict[str, Any]]:
        return [each for each in self.series if "until" not in each]

    @property
    def baseline(self) -> str:
        return str(self.body["plan"]["baseline"] or next(iter(self.target.baselines)))

    @property
    def stop(self) -> datetime:
        """The end of its period, which may have been brought forward."""
        return datetime.fromisoformat(self.amended("stop"))

    @property
    def is_format_2(self) -> bool:
        """A live version of format 1 keeps the rules by which it was published."""
        return self.mode == "live" and bool(self.amendments or "format" in self.body)

    def amended(self, key: Literal["hash", "stop", "title"]) -> str:
        stated = (body[key] for _, body in reversed(self.amendments) if body[key])
        return str(next(stated, None) or self.body[key])

    @property
    def target(self) -> ForecastType:
        return from_json(self.body["target"])

    @property
    def interval(self) -> int | None:
        """The seconds between rounds, where they follow a grid. Version 0.1 left it to the plan."""
        stated = self.body.get("interval", self.body["plan"].get("interval"))
        return seconds_in(stated) if stated else None

    def moment(self, key: Literal["first", "stop", "registered_at"]) -> datetime:
        return datetime.fromisoformat(self.body[key])

    def overlaps(self, period: Mapping[str, Any]) -> bool:
        """Whether an entry's `first` and `stop` share any time with this test period."""
        first, stop = (datetime.fromisoformat(period[key]) for key in ("first", "stop"))
        return first < self.moment("stop") and stop > self.moment("first")


def versions(ledger: Ledger) -> list[Version]:
    studies = list(ledger.entries("study"))
    ends = [study.seq for study in studies[1:]] + [END]
    found = []
    for (seq, body), before in zip(studies, ends, strict=False):
        modes = (start.body["mode"] for start in ledger.entries("start", seq, before))
        amendments = list(ledger.entries("amendment", seq, before))
        found.append(Version(body, seq, before, next(modes, None), amendments))
    return found


def version(ledger: Ledger, number: int | None = None) -> Version:
    """Return one version, or the latest."""
    known = versions(ledger)
    if not known:
        raise InputError(f"{ledger.path}: no study is registered in it yet.")
    if number is not None and not 1 <= number <= len(known):
        raise InputError(f"{ledger.path}: no version {number}. It has 1 to {len(known)}.")
    return known[(number or len(known)) - 1]


def profile_to_store(profile: Profile) -> dict[str, Any]:
    """A field that format 1 lacks is stored only where it says something."""
    newer = ("released", "no_memory", "recall_ended", "probed_by_name", "bookmaker")
    return {key: value for key, value in vars(profile).items() if value or key not in newer}


def stored_profile(stored: dict[str, Any]) -> Profile:
    dated = (key for key in ("cutoff", "recalls_until", "released") if stored.get(key))
    days = {key: date.fromisoformat(stored[key]) for key in dated}
    return Profile(**{**stored, **days})
