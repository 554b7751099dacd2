"""Forecasters against each other: ranks, peer scores, coverage, and who beats whom."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from foreseal.core.scores import Floats, Indices, Mask
from foreseal.core.types.probability import BASE_RATE, UNIFORM
from foreseal.evaluation.comparison import compare
from foreseal.evaluation.evidence import Evidence, is_of_like_age, model_of
from foreseal.evaluation.findings import Covered, Difference, Finding, Findings, Peer, Rank
from foreseal.evaluation.revisions import AGGREGATE, is_aggregate
from foreseal.evaluation.scoring import ScoreSeries, ScoreTable
from foreseal.evaluation.standing import INSTANT
from foreseal.stats.method import METHOD
from foreseal.stats.multiple_comparisons import holm
from foreseal.stats.ranking import rank
from foreseal.stats.sequential import stopped_p

# Far below any probability that Metaculus accepts. It keeps a certain miss finite.
_WORST_LOG_LOSS = -np.log(1e-5)
MOST_HEAD_TO_HEAD = 12


def ranks(table: ScoreTable, evidence: Mapping[str, Evidence]) -> dict[str, Rank]:
    """On clean rows. Built-in baselines, benchmarks and infinite scores take no place.

    Where forecasts stand, scores are first measured against the field at the same moment.
    """
    everyone, names = table.everyone, table.record.forecasters
    counts = np.ones(len(everyone), np.bool_)
    for name, found in evidence.items():
        series = table.series(name) if name in table.spans else None
        if series is not None:
            is_out = found.audit.withholds_better or table.protocol.profile(name).benchmark
            is_out = is_out or model_of(table, name) in (BASE_RATE, UNIFORM)
            is_out = is_out or not series["answered"].any()
            span = table.spans[name]
            counts[span.start : span.stop - (0 if is_out else len(found.clean(series)))] = False
    if not np.isfinite(everyone.loss.sum()):
        counts &= ~np.isin(everyone.who, everyone.who[counts & ~np.isfinite(everyone.loss)])
    answers = everyone.where(counts).by_question
    answers = answers.where(answers.weight > 0) if answers.weight is not None else answers
    if not len(answers):
        return {}
    loss = answers.loss
    if table.protocol.align == "standing":
        loss = loss - _by_timing(table, counts, answers)
    # NumPy would widen narrower places at every use.
    slot = answers.slot.astype(np.intp)
    question = table.schedule.event[slot] if table.is_standing else slot
    present, entrant = _dense(answers.who)
    weight = (
        np.ones(len(loss)) if answers.weight is None else answers.weight / answers.weight.mean()
    )
    ranking = rank(entrant, _dense(question)[1], loss, weight, table.cell_of_slot.take(slot))
    columns = (ranking.place, ranking.low, ranking.high, ranking.adjusted, ranking.group + 1)
    rows = zip(present.tolist(), *(column.tolist() for column in columns), strict=True)
    return {names[code]: Rank(*figures) for code, *figures in rows}


def _dense(codes: Indices) -> tuple[Indices, Indices]:
    """The codes that occur, and each one's place among them."""
    occurs = np.zeros(int(codes.max()) + 1, np.bool_)
    occurs[codes] = True
    places = codes if occurs.all() else (occurs.cumsum() - 1)[codes]
    return np.flatnonzero(occurs), places


def _by_timing(table: ScoreTable, counts: Mask, answers: ScoreSeries) -> Floats:
    """How much easier or harder each question was while it was answered, by the field's scores."""
    standing, loss = table.standing, np.where(counts, table.everyone.loss, 0)
    size = standing.totals(counts).round()
    field = standing.integral(standing.totals(loss) / size.clip(min=1))
    time = standing.integral(np.ones(len(size)))
    is_timed = counts & (time > INSTANT)
    whole, span = (np.bincount(standing.event, each * is_timed) for each in (field, time))
    usual = (whole / span.clip(min=INSTANT))[standing.event]
    shift = np.where(is_timed, field / time.clip(min=INSTANT) - usual, 0)
    return answers.averaged(shift)


def remembered(table: ScoreTable, findings: Iterable[Finding]) -> Mask:
    """The rows whose outcomes a declared language model may have read."""
    rows = np.zeros(len(table.everyone), np.bool_)
    for each in findings:
        if (span := table.spans.get(each.name)) and table.protocol.profile(
            each.name
        ).language_model:
            rows[span.start : span.stop - each.clean.n] = True
    return rows


def peer_scores(table: ScoreTable, left_out: Mask | bool = False) -> tuple[Floats, Floats] | None:
    """Each scored row's part in Metaculus's spot and time-averaged peer scores.

    Among the N forecasts that stand at a moment, a peer score is 100 (L − mean L) N / (N − 1).
    L is the log of the probability given to what happened, taken as at least 0.00001. It is halved
    for a distribution. None where there is no L, or no peer.

    The spot score is taken at the column `spot_at`, or else at the close. The average runs over the
    question's scheduled life, with 0 before a first forecast. `published_at`, `closed_at` and
    `closes_by` set that life, which otherwise runs from the first forecast to `resolved_at`.
    """
    everyone, frame = table.everyone, table.record.frame
    if "log_loss" not in everyone.columns or len(table.record.forecasters) < 2:
        return None
    standing, loss = table.standing, np.minimum(everyone["log_loss"], _WORST_LOG_LOSS)
    has_score = everyone["answered"] & ~(np.isnan(loss) | left_out)
    is_peer = has_score & ~is_aggregate(frame)[everyone["row"]] if AGGREGATE in frame else has_score
    loss[~has_score] = 0
    place = table.standing_place
    count, losses = (
        each if isinstance(place, slice) else np.bincount(place, each, len(standing.event))
        for each in (is_peer, loss * is_peer)
    )

    def score(
        total: Callable[[Any], Floats], by_row: Callable[[Floats], Floats], share: Floats | Mask
    ) -> Floats:
        """From a way to sum over the field, and one to carry such sums back to the rows."""
        size = total(count)
        others = np.where(size > 1.5, size - 1, np.inf)
        found = (by_row(-size.round() / others) * share)[place]
        found *= loss
        found += (by_row(total(losses) / others) * share)[place]
        found *= has_score
        for member, rows in table.parts(everyone["row"]):
            found[rows] *= 100 if member.labels else 50
        return found if everyone.weight is None else found * everyone.weight

    at_spot = standing.stands_at(standing.of_events("spot_at", standing.closes))
    spot = score(
        lambda values: np.bincount(standing.event, values * at_spot).astype(np.float64),
        lambda by_event: by_event[standing.event],
        at_spot,
    )
    planned = np.maximum(standing.of_events("closes_by", standing.closes), standing.closes)
    held = (standing.closes - standing.opens + 1.0) / (planned - standing.opens + 1.0)
    return spot, score(standing.totals, standing.integral, held[standing.event])


@dataclass
class Peers:
    """Every forecaster's peer scores, worked out when the first is asked for."""

    table: ScoreTable
    left_out: Mask

    def of(self, name: str) -> Peer | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Peer]:
        if (scores := peer_scores(self.table, self.left_out)) is None:
            return {}
        sums = map(self.table.by_forecaster, scores)
        return dict(zip(self.table.spans, map(Peer, *sums), strict=True))


def coverage(table: ScoreTable) -> dict[str, Covered]:
    standing, answered = table.standing, table.everyone["answered"]
    total = max(int((standing.opens < standing.closes).sum()), 1)
    is_first = answered
    if total < len(table.schedule) or table.is_standing:
        overlaps = standing.alone(np.flatnonzero(answered))
        is_first = np.bincount(overlaps.own[overlaps.runs], minlength=len(answered)) > 0
    times = standing.integral(np.ones(len(standing.time)))[table.standing_place]
    times *= answered
    rows = zip(table.spans, table.by_forecaster(is_first), table.by_forecaster(times), strict=True)
    return {name: Covered(int(n), n / total, round(time / total, 9)) for name, n, time in rows}


class Match(NamedTuple):
    """The first one's score minus the second's, on the clean questions that both answered."""

    first: str
    second: str
    difference: Difference
    p_adjusted: float
    winner: str | None


def head_to_head(findings: Findings) -> list[Match]:
    """Among the leaders. Their p-values allow for every pair in the field."""
    ranked = [each for each in findings.forecasters.values() if each.rank]
    tests = list(_meetings(findings, [each.name for each in ranked[:MOST_HEAD_TO_HEAD]]))
    pairs = len(ranked) * (len(ranked) - 1) // 2
    adjusted = holm(np.array([p for *_, p in tests]), pairs).tolist()
    return [
        Match(*names, found, p, names[found.difference > 0] if p < METHOD.level else None)
        for (names, found, _), p in zip(tests, adjusted, strict=True)
    ]


def _meetings(
    findings: Findings, names: list[str]
) -> Iterator[tuple[tuple[str, str], Difference, float]]:
    table, audits = findings.table, {name: findings.forecasters[name].audit for name in names}
    # A lead must also hold where memory may outlast the clean window's start.
    safe = {
        name: table.series(name).after(max(audit.clean_from or 0, audit.recheck_from or 0) or None)
        for name, audit in audits.items()
    }
    for pair in combinations(names, 2):
        sides = safe[pair[0]].beside(safe[pair[1]])
        if not len(sides[0]):
            continue
        found = compare(*sides)
        ahead, behind = sides if found.estimate.mean < 0 else sides[::-1]
        p = max(found.p, stopped_p(found.estimate) if table.protocol.open_ended else 0)
        fair = is_of_like_age(ahead, behind) & ahead["answered"] & behind["answered"]
        if not fair.all():
            again = compare(ahead.where(fair), behind.where(fair))
            p = max(p, again.p if again.estimate.mean < 0 else 1)
        yield pair, found.summary, p
