"""A live study's health, from its ledger and the faults that its last run noted."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl

from foreseal.engine.answers import Answer, AnswerStore
from foreseal.engine.dispatch import RoundKey, key_of
from foreseal.engine.live.health import by_seal, member_fault, stored_health
from foreseal.engine.series import own_score_of
from foreseal.evaluation.findings import Usage
from foreseal.evaluation.models import usage
from foreseal.forecasters.interface import Question
from foreseal.hashing import as_json
from foreseal.kinds.interface import Feed, Kind
from foreseal.ledger.entries import Version, stored_question, version
from foreseal.ledger.replay import replay
from foreseal.ledger.store import Ledger
from foreseal.ledger.verify import check_ledger


@dataclass(frozen=True)
class MemberHealth:
    state: Literal["ok", "failing", "not asked yet", "retired"]
    cause: str | None
    # Of the rounds that were played while it took part.
    answered: int
    late: int
    missing: int
    # The model that its server last named.
    served: str | None
    # None where no reply stated any.
    usage: Usage | None

    def __str__(self) -> str:
        counts = f"{self.answered:,} answered, {self.late:,} late, {self.missing:,} missing"
        figures = (
            f"{name.replace('_', ' ')} {value:,.{4 if name == 'cost' else 0}f}"
            for name, value in (vars(self.usage) if self.usage else {}).items()
            if value is not None
        )
        return f"{self.state}; {counts}" + f"; {', '.join(figures)}" * bool(self.usage)


@dataclass(frozen=True)
class Health:
    """A live study at a glance. It is true when nothing needs attention."""

    title: str
    state: Literal["registered", "live", "over"]
    next_seal: datetime | None
    open_rounds: int
    members: Mapping[str, MemberHealth]
    # The scored rounds, or all while none is; those of them that are proven; and for each
    # authority, why it is failing or None.
    rounds: int
    proven: int
    authorities: Mapping[str, str | None]
    attention: Sequence[str]

    def __bool__(self) -> bool:
        return not self.attention

    def __str__(self) -> str:
        seal = f"{self.next_seal:%Y-%m-%d %H:%M:%S} UTC" if self.next_seal else "none is scheduled"
        width = max(map(len, self.members))
        lines = [f"{self.title} is {self.state}. Next seal: {seal}."]
        lines += [f"  {name:{width}}  {member}" for name, member in self.members.items()]
        lines.append(f"Stamps prove {self.proven:,} of {self.rounds:,} rounds.")
        lines += [f"  {url}  {'failing' if bad else 'ok'}" for url, bad in self.authorities.items()]
        lines += [f"Needs attention: {each}" for each in self.attention]
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        found = asdict(self)
        stamps = {key: found.pop(key) for key in ("rounds", "proven", "authorities")}
        return dict(as_json({"ok": bool(self), **found, "stamps": stamps}))


def health_of(
    ledger: Ledger, data: Kind[Any], now: datetime, roots: Sequence[str | Path]
) -> Health:
    current, checked = version(ledger), check_ledger(ledger, roots)
    is_over = ledger.last("finish") > current.seq
    listed = {key_of(q): q for q in _questions(ledger, current)}
    answers = AnswerStore(ledger, current.seq).rounds
    played = {key: own for key, own in answers.items() if key in listed}
    used, missed = ({}, {}) if checked.failure else _from_the_record(ledger, data, played)
    members = {
        s["name"]: _member(s, played, used.get(s["id"]), missed.get(s["id"], 0), now)
        for s in current.series
    }
    resolved = {body["question"] for _, body in ledger.entries("outcome", current.seq)}
    still_open = [each for each in listed.values() if each.id not in resolved]
    noted = stored_health(Path(str(ledger.path)))
    faults = {k: v["cause"] for k, v in noted["faults"].items() if not k.startswith("member ")}
    faults |= {f"member {name}": each.cause for name, each in members.items() if each.cause}
    scheduled = _around(data, current, now)
    attention = [f"{subject} is failing: {cause}" for subject, cause in faults.items()]
    attention += _overdue(data, scheduled, played, still_open, now)
    attention += [f"alerts that could not be sent: {len(noted['unsent'])}"] * bool(noted["unsent"])
    proof = next(reversed(checked.proofs), None)
    authorities = data.study.plan.stamps.authorities
    if authorities and proof and proof.due and not proof.proven and played and not faults:
        attention.append("no stamp proves any round. Name the authority's root with --root")
    attention = [] if is_over else attention
    if checked.failure:
        attention.append(f"the ledger does not verify: {checked.failure.detail}")
    return Health(
        title=current.amended("title"),
        state="over" if is_over else "live" if current.mode else "registered",
        next_seal=min((q.asked_at for q in scheduled if q.asked_at > now), default=None),
        open_rounds=len(still_open),
        members=members,
        rounds=proof.due if proof else 0,
        proven=proof.proven if proof else 0,
        authorities={url: faults.get(f"authority {url}") for url in authorities},
        attention=attention,
    )


def _questions(ledger: Ledger, current: Version) -> Iterator[Question]:
    return (stored_question(body) for _, body in ledger.entries("question", current.seq))


def _around(data: Kind[Any], current: Version, now: datetime) -> Sequence[Question]:
    """The period's questions, or of a feed's those near the present."""
    first, stop = current.moment("first"), current.stop
    if isinstance(data, Feed):
        moment = min(max(now, first), stop)
        first, stop = max(first, moment - data.memory), min(stop, moment + data.memory)
    return data.schedule(first, stop)


def _overdue(
    data: Kind[Any],
    scheduled: Sequence[Question],
    played: Mapping[RoundKey, Any],
    still_open: Sequence[Question],
    now: datetime,
) -> Iterator[str]:
    # Built-in models answer just after a seal, so a round is missed only once it has opened.
    moved = {name for name, _ in played} if data.asks_once else ()
    seals = (each.asked_at for each in scheduled if each.opens_at <= now and each.id not in moved)
    seal = max(seals, default=None)
    if seal and not any(asked_at >= seal for _, asked_at in played):
        yield f"the seal of {seal:%Y-%m-%d %H:%M:%S} UTC was missed. Is `foreseal live` running?"
    if isinstance(data, Feed) and still_open:
        due = data.resolves_at(still_open[0])
        # A run from cron records an outcome only when it comes for the next round.
        if now > due + timedelta(seconds=data.interval or 0):
            yield f"the outcome that was due at {due:%Y-%m-%d %H:%M:%S} UTC has not come"


def _member(
    series: Mapping[str, Any],
    played: Mapping[RoundKey, Mapping[str, Answer]],
    used: Usage | None,
    missed: int,
    now: datetime,
) -> MemberHealth:
    # A round in which its answer may still come says nothing yet.
    rounds = (
        (seal, answers)
        for (_, seal), answers in played.items()
        if series["id"] in answers or (seal <= now and seal < series.get("until", now))
    )
    seals = by_seal(rounds, series["id"], series.get("since"))
    answers = [answer for seal in seals for answer in seal if answer]
    can_fail = not (series["profile"]["benchmark"] or series["profile"]["statistical"])
    cause = member_fault(seals) if can_fail and "until" not in series else None
    answered = sum(answer.counts for answer in answers)
    late = sum(each.is_late and each.forecast.values is not None for each in answers)
    served = next((a.forecast.served for a in reversed(answers) if a.forecast.served), None)
    state: Any = "failing" if cause else "ok" if seals else "not asked yet"
    state = "retired" if "until" in series else state
    missing = missed + sum(map(len, seals)) - answered - late
    return MemberHealth(state, cause, answered, late, missing, served, used)


def _from_the_record(
    ledger: Ledger, data: Kind[Any], played: Container[RoundKey]
) -> tuple[dict[str, Usage], dict[str, int]]:
    """Each series' bill, whichever model answered for it, and its rounds that nobody played."""
    record = replay(ledger, None, own_score_of(data)[0])[0]
    lacking = record.frame.filter("missing", pl.col("status").is_in(["scored", "push"]))
    rounds = lacking.select("series", "question", "asked_at").iter_rows()
    missed = Counter(series for series, *key in rounds if tuple(key) not in played)
    by_series = record.frame.with_columns(forecaster=pl.col("series"))
    return usage(replace(record, frame=by_series)), missed
