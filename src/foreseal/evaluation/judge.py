"""Record + Protocol → Findings. Nothing else goes in, so the same input gives the same output."""

import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from foreseal.core.protocol import Protocol
from foreseal.core.record import STATUS, Record
from foreseal.evaluation.breakdowns import Grouping, by_type, charts, grouping
from foreseal.evaluation.calibration import Calibration, Coverage, calibrate, coverage
from foreseal.evaluation.comparison import against_baseline
from foreseal.evaluation.crowd import undecided_in_a_crowd
from foreseal.evaluation.evidence import (
    Evidence,
    of_baseline,
    of_forecaster,
)
from foreseal.evaluation.findings import (
    Charts,
    Clean,
    Finding,
    Findings,
    QuestionCounts,
    Versus,
    Views,
)
from foreseal.evaluation.leaderboard import Peers, ranks, remembered
from foreseal.evaluation.leaderboard import coverage as covered
from foreseal.evaluation.models import usage, versus_masked
from foreseal.evaluation.multiplicity import Multiplicity, allow_for_trials
from foreseal.evaluation.no_skill import NoSkill
from foreseal.evaluation.releases import with_releases
from foreseal.evaluation.revisions import aligned
from foreseal.evaluation.schedule import is_early, scheduled_times
from foreseal.evaluation.scoring import ScoreSeries, ScoreTable
from foreseal.evaluation.verdict import decide
from foreseal.progress import progress
from foreseal.stats.method import METHOD
from foreseal.stats.power import Accuracy, accuracy
from foreseal.stats.profit import Range

_FEATURED = 12
_STATUSES = STATUS.categories.to_list()


def judge(record: Record, protocol: Protocol, *, by: Sequence[str] = ()) -> Findings:
    """Judge every forecaster against the baseline. `by` names columns or periods to break down."""
    by = tuple(by or protocol.by)
    record, protocol = aligned(record, with_releases(record, replace(protocol, by=by)))
    with progress("Judging forecasters", len(record.forecasters)) as step:
        table = ScoreTable(record, protocol)
        no_skill, baseline = NoSkill(table), of_baseline(table)
        groupings = {name: grouping(table, name) for name in by}
        brief = {} if by else undecided_in_a_crowd(table, baseline, partial(_featured, table))
        evidence, described, step.done = {}, [], len(brief)
        for name in (name for name in table.names if name not in brief):
            is_baseline = name == table.baseline
            series = table.baseline_series if is_baseline else table.series(name)
            evidence[name] = baseline if is_baseline else of_forecaster(series, baseline, no_skill)
            described.append(_described(series, evidence[name], groupings))
            step.done += 1
    many = allow_for_trials(table, evidence, len(brief))
    decided = [_decided(table, evidence[each.name], each, many) for each in described]
    findings = _in_order(table, [*decided, *brief.values()], evidence)
    questions, resolved_early = _questions(record)
    found = Findings(
        questions=questions,
        baseline=table.baseline,
        score=table.score.name,
        align=str(protocol.align),
        forecasters=findings,
        confidence_set=[name for name in findings if name in many.confidence_set or name in brief],
        trials=many.trials,
        interim=protocol.interim,
        left_out=record.left_out,
        resolved_early=resolved_early,
        method=METHOD.version,
        _table=table,
        proof=protocol.proof,
    )
    found = _with_earnings(record, protocol, found)
    weakref.finalize(found, table.forget_series)
    return found


def _with_earnings(record: Record, protocol: Protocol, findings: Findings) -> Findings:
    """These load on demand, since checking their rules takes pydantic."""
    if protocol.study.get("trading"):
        from foreseal.evaluation.profit.trading import trade

        findings = replace(findings, trading=trade(record, protocol, findings))
    if protocol.study.get("odds"):
        from foreseal.evaluation.profit.odds import study_odds

        findings = replace(findings, odds=study_odds(record, protocol, findings))
    return findings


def _described(
    series: ScoreSeries, evidence: Evidence, groupings: Mapping[str, Grouping]
) -> Finding:
    """All that can be said of one forecaster without the others."""
    table, clean = series.table, evidence.clean(series)
    lapsed = series["row"][~series["answered"]]
    late = int(table.record.frame["late"][lapsed].sum()) if len(lapsed) else 0
    labels, levels = table.record.type.labels, table.record.type.levels
    answers = partial(_answered, table, series.name, evidence)
    finding = Finding(
        name=series.name,
        role=evidence.role,
        n=len(series),
        missing=len(lapsed) - late,
        late=late,
        abstained=_abstentions(series),
        scores=series.scores,
        cutoff=evidence.audit if evidence.audit.applies else None,
        clean=Clean(len(clean), clean.scores),
        timing=evidence.timing,
        accuracy=_accuracy(clean) if labels and len(clean) else None,
        types=by_type(clean),
        _audit=evidence.audit,
        _calibrate=partial(_calibration, answers) if labels and len(clean) else tuple,
        _cover=partial(_coverage, answers) if levels and clean["answered"].any() else None,
        _draw=partial(_charts, table, series.name, evidence),
    )
    if not (evidence.main and evidence.on_time):
        return finding
    shared = clean.shared()
    common = shared.where(table.answered_by_all[shared.slots])
    on_common = evidence.main if common is shared else against_baseline(common)
    return replace(
        finding,
        versus_constant=evidence.constant.summary if evidence.constant else None,
        no_skill=evidence.no_skill if evidence.constant else None,
        views=Views(evidence.main.summary, evidence.on_time.summary, on_common.summary),
        breakdowns={column: each.groups(shared) for column, each in groupings.items()},
    )


def _abstentions(series: ScoreSeries) -> int:
    frame = series.table.record.frame
    is_stated = series.name in series.table.spans and frame.schema.get("abstained") == pl.Boolean
    return int(frame["abstained"][series["row"]].sum()) if is_stated else 0


def _answered(table: ScoreTable, name: str, evidence: Evidence) -> ScoreSeries:
    clean = evidence.clean(table.series(name))
    return clean.where(clean["answered"])


def _calibration(answers: Callable[[], ScoreSeries]) -> Sequence[Calibration]:
    own = answers()
    labels, events = own.table.record.type.labels, own.panel.events
    return calibrate(own["forecast"], own.outcome, labels, events=events)


def _coverage(answers: Callable[[], ScoreSeries]) -> Coverage:
    own = answers()
    levels, last = own.table.record.type.levels, own.table.schedule.last[own.slots]
    return coverage(levels, own["forecast"], own.outcome, last, own.panel)


def _accuracy(series: ScoreSeries) -> Accuracy:
    """Forecasts of one event share its outcome, so they count as one answer between them."""
    events, commoner = series.panel.events, np.bincount(series.outcome).max() / len(series)
    right = float(series["accuracy"].sum()) * (events / len(series))
    return accuracy(right, events, float(commoner))


def _charts(table: ScoreTable, name: str, evidence: Evidence) -> Charts:
    series = table.series(name)
    return Charts() if name == table.baseline else charts(series, evidence.clean(series))


def _decided(
    table: ScoreTable, evidence: Evidence, finding: Finding, many: Multiplicity
) -> Finding:
    verdict = decide(table, finding.name, evidence, many)
    return replace(
        finding,
        versus=verdict.versus,
        adds=verdict.adds,
        verdict=verdict.code,
        reasons=verdict.reasons,
        provisos=verdict.provisos,
        outlook=verdict.outlook,
    )


def _skill(versus: Versus) -> Range:
    if not 0 < versus.baseline_score < math.inf:
        return Range()
    gains = (-each / versus.baseline_score for each in (versus.difference, versus.high, versus.low))
    return Range(*(min(gain, 1.0) for gain in gains))


def _featured(table: ScoreTable) -> set[str]:
    """Those at each end of the leaderboard, whom a page shows in full."""
    places = ranks(table, {})
    names = sorted(places, key=lambda name: places[name].place)
    return {table.baseline, *names[:_FEATURED], *names[-_FEATURED:]}


def _in_order(
    table: ScoreTable, findings: Sequence[Finding], evidence: Mapping[str, Evidence]
) -> dict[str, Finding]:
    """By place. A baseline that has none stands before the first that does not lead it."""
    is_forecast = table.record.type.is_forecast
    places, shares = (ranks(table, evidence), covered(table)) if is_forecast else ({}, {})
    peers = Peers(table, remembered(table, findings))
    used, twins = usage(table.record), versus_masked(table, evidence)

    def key(finding: Finding) -> tuple[float, bool, float]:
        difference = finding.versus.difference if finding.versus else math.nan
        is_unknown = math.isnan(difference) or finding.audit.withholds_better
        place = places[finding.name].place if finding.name in places else math.inf
        return place, is_unknown, 0.0 if is_unknown else difference

    ordered = sorted(findings, key=key)
    if table.baseline not in places:
        baseline = ordered.pop([each.name for each in ordered].index(table.baseline))
        behind = (at for at, each in enumerate(ordered) if key(each)[2] >= 0)
        ordered.insert(next(behind, len(ordered)), baseline)
    return {
        each.name: replace(
            each,
            skill=_skill(each.versus) if each.versus else None,
            rank=places.get(each.name),
            covered=shares.get(each.name),
            usage=used.get(each.name),
            versus_masked=twins.get(each.name),
            _score_peers=peers.of if is_forecast else None,
        )
        for each in ordered
    }


def _questions(record: Record) -> tuple[QuestionCounts, int]:
    event = record.frame["event"].to_numpy()
    status = np.zeros(int(event.max()) + 1 if len(event) else 0, dtype=np.uint8)
    status[event] = record.frame["status"].to_physical().to_numpy()
    early = np.zeros(len(status), np.bool_)
    early[event] = is_early(record, scheduled_times(record))
    early &= status == _STATUSES.index("scored")
    status[early] = _STATUSES.index("open")
    counts = np.bincount(status, minlength=len(_STATUSES)).tolist()
    by_status = dict(zip(_STATUSES, counts, strict=True))
    return QuestionCounts(len(status), **by_status), int(early.sum())
