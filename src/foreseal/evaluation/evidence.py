"""The evidence on each forecaster: its audit, and each comparison that a verdict needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from foreseal.core.scores import Floats, Mask
from foreseal.core.types.probability import BASE_RATE
from foreseal.evaluation.comparison import Comparison, against_baseline, compare, differences
from foreseal.evaluation.early import with_lost_time
from foreseal.evaluation.encompassing import encompassing
from foreseal.evaluation.findings import Role, Timing
from foreseal.evaluation.memory import MemoryAudit, audit
from foreseal.evaluation.no_skill import NoSkill, before_fitting
from foreseal.evaluation.performance import Performance
from foreseal.evaluation.recall import with_direct_test
from foreseal.evaluation.scoring import ScoreSeries, ScoreTable
from foreseal.evaluation.unproven import NO_SKILL, WorstCases, worst_cases
from foreseal.stats import multiple_comparisons as many
from foreseal.stats.distributions import normal_isf
from foreseal.stats.method import METHOD
from foreseal.stats.profit import distinct, places_among


@dataclass(frozen=True)
class Evidence:
    """What a verdict is drawn from. Comparisons are on clean rows that the baseline shares."""

    role: Role
    timing: Timing
    audit: MemoryAudit
    # Memory or search, its own or the baseline's, leaves nothing to judge.
    contaminated: bool = False
    # It or the baseline has no usable answer there, so a score would be the fallback's alone.
    silent: str | None = None
    # None for the baseline, and where there is no such row.
    main: Comparison | None = None
    # Only the rows that both answered on time.
    on_time: Comparison | None = None
    # The further tests that a lead must pass, by the code of the objection that each answers.
    retests: Mapping[str, Comparison] = field(default_factory=dict)
    # Against the best that takes no skill, where it leads, and what that rival knows.
    constant: Comparison | None = None
    no_skill: str = "constant"
    # Without the cut at a fall that nobody declared, where there is one.
    uncut: Comparison | None = None
    # The test of what it adds to the baseline, and the scale of that weight.
    adds: tuple[Comparison, float] | None = None
    # Its part in the shared resample. None where `main` could not be tested.
    cell_sums: Floats | None = None
    # Of a lead in a live record that is proven in part.
    worst: WorstCases = field(default_factory=WorstCases)

    def clean(self, series: ScoreSeries) -> ScoreSeries:
        return series.where(slice(0)) if self.contaminated else series.after(self.audit.clean_from)


def of_baseline(table: ScoreTable) -> Evidence:
    series = table.baseline_series
    if table.baseline not in table.record.forecasters:
        return Evidence("baseline", _timing(series), MemoryAudit())
    found = _audit(series, None, searched=False)
    return Evidence("baseline", _timing(series), found, found.contaminated)


def of_forecaster(series: ScoreSeries, baseline: Evidence, no_skill: NoSkill) -> Evidence:
    """Audit a forecaster and compare it with the baseline."""
    table = series.table
    benchmark = table.protocol.profile(series.name).benchmark
    # A baseline with a memory cannot show how hard a period was, nor can one that starts weak.
    guide = None if baseline.audit.applies else table.baseline_series
    if guide is not None and table.record.type.labels and _learns(table):
        guide = no_skill.constant
    own = _audit(series, guide, searched=not benchmark)
    found = _with_later_cutoff(own, baseline.audit)
    uncut = series.after((baseline.audit if found.undeclared else found).clean_from)
    contaminated = own.contaminated or baseline.contaminated or bool(len(series) and not len(uncut))
    role: Role = "benchmark" if benchmark else "forecaster"
    evidence = Evidence(role, _timing(series), found, contaminated)
    if not table.record.type.is_forecast or not len(shared := evidence.clean(series).shared()):
        return evidence
    if not shared["answered"].any():
        return replace(evidence, silent="no_usable_answer")
    if not shared.baseline["answered"].any():
        return replace(evidence, silent="no_baseline_answer")
    main = against_baseline(shared)
    rival, groups = no_skill.toughest(shared)
    fair = {
        "no_release_date" if own.needs_release else "not_after_the_fall": (
            shared.asked_at >= (own.recheck_from or shared.asked_at[0])
        ),
        "not_on_time": shared["answered"] & shared.baseline["answered"],
        "answered_later": is_of_like_age(shared, shared.baseline),
    }
    retests = {
        code: against_baseline(shared.where(kept)) for code, kept in fair.items() if not kept.all()
    }
    if main.estimate.mean < 0 and (over_whole_life := with_lost_time(shared)):
        retests["early_resolution"] = over_whole_life
    constant = _against_no_skill(shared, rival) if main.estimate.mean < 0 else None
    if constant and (_is_easy(shared, constant) or not constant.estimate.mean < 0):
        retests[NO_SKILL] = constant
    if main.estimate.mean < 0:
        further = rival if NO_SKILL in retests else None
        evidence = replace(evidence, worst=worst_cases(evidence.clean(series), fair, further))
    kept = np.logical_and.reduce(list(fair.values()))
    return replace(
        evidence,
        main=main,
        on_time=retests.get("not_on_time", main),
        retests=retests,
        constant=constant,
        no_skill=rival.name,
        uncut=against_baseline(uncut.shared()) if found.undeclared else None,
        adds=encompassing(shared.where(kept), groups[kept]),
        cell_sums=_cell_sums(shared) if main.estimate.df else None,
    )


def _against_no_skill(shared: ScoreSeries, rival: ScoreSeries) -> Comparison | None:
    known = ~np.isnan(rival.loss)
    return compare(shared.where(known), rival.where(known)) if known.any() else None


def _learns(table: ScoreTable) -> bool:
    return BASE_RATE in (table.baseline, model_of(table, table.baseline))


def model_of(table: ScoreTable, name: str) -> str | None:
    """In a study, the model behind a name."""
    return (table.protocol.study.get("forecasters") or {}).get(name, {}).get("model")  # type: ignore[no-any-return]


def _is_easy(shared: ScoreSeries, constant: Comparison) -> bool:
    """Whether the baseline stands for having no skill, and yet could have done clearly better."""
    fitted = before_fitting(constant.rival_score, 1, constant.estimate.events)
    is_beaten = fitted < shared.mean(shared.baseline.loss) or constant.estimate.n < len(shared)
    return is_beaten and _is_reference(shared.table)


def _is_reference(table: ScoreTable) -> bool:
    """Whether the baseline stands for having no skill. A lead over any other stands alone."""
    if table.baseline not in table.record.forecasters or _learns(table):
        return True
    theirs, last = (
        table.baseline_series["forecast"],
        table.schedule.last[table.baseline_series.slots],
    )
    is_constant = (theirs == theirs[0]).all() or (last == theirs.T).all()
    return bool(is_constant) or table.protocol.profile(table.baseline).statistical


def is_of_like_age(shared: ScoreSeries, rival: ScoreSeries) -> Mask:
    """Leave out the rows on which it answered latest, until on average it answered no later."""
    table, frame = shared.table, shared.table.record.frame
    has_own_times = table.is_standing or frame["made_at"].count() or "informed_at" in frame
    if not has_own_times or rival.name not in table.spans:
        return np.ones(len(shared), np.bool_)
    own, theirs = shared.informed_at, rival.informed_at
    left = (shared.resolved_at - np.minimum(own, theirs)).clip(min=1)
    later = np.where(shared["answered"], (own - theirs) / left, 0).clip(-1, 1)
    later[np.abs(later) < METHOD.like_age] = 0
    if later.min(initial=0) < 0 < later.max(initial=0):
        later[later < 0] *= _cost_of_earliness(later, differences(shared.loss, rival.loss))
    order = np.argsort(later, kind="stable")
    kept = np.empty(len(later), np.bool_)
    kept[order] = later[order].cumsum() <= 0
    return kept


def _cost_of_earliness(later: Floats, gaps: Floats) -> float:
    """What answering earlier loses, over what answering as much later gains.

    Where news comes late in a question's life, an early answer makes up for little.
    """
    known = np.isfinite(gaps)
    terms = np.column_stack([np.ones(len(later)), later.clip(min=0), later.clip(max=0)])[known]
    fit, squares, rank, _ = np.linalg.lstsq(terms, -gaps[known])
    if rank < terms.shape[1] or not len(squares):
        return 1.0
    error = np.sqrt(squares[0] / len(terms) * np.linalg.pinv(terms.T @ terms)[1, 1])
    return float(np.clip(fit[2] / fit[1], 0, 1)) if fit[1] > normal_isf(METHOD.level) * error else 1


def _cell_sums(shared: ScoreSeries) -> Floats:
    gaps = shared.weighed(differences(shared.loss, shared.baseline.loss))
    return many.cell_sums(gaps, shared.table.cell_of_slot[shared.slots])


def _timing(series: ScoreSeries) -> Timing:
    record, protocol = series.table.record, series.table.protocol
    if series.name in protocol.stamped:
        return "stamped"
    computed = "computed_at" in record.frame and record.frame["computed_at"][series["row"]].count()
    if protocol.replayed or (computed and not _is_prospective(series)):
        return "replayed"
    return "stated" if record.timed else "unknown"


def _is_prospective(series: ScoreSeries) -> bool:
    """Whether each answer that counts says when it arrived, as only a live study's can."""
    made_at = series.table.record.frame["made_at"]
    return bool(made_at.count()) and not made_at[series["row"][series["answered"]]].has_nulls()


def _audit(series: ScoreSeries, guide: ScoreSeries | None, *, searched: bool) -> MemoryAudit:
    """The `guide` has the baseline's slots, and shows how hard each period was."""
    timing, proof = _timing(series), series.table.protocol.proof
    # Memory cannot explain proven rounds, and an outage among them must not pass for its end.
    if timing == "stated" and proof and 2 * proof.proven > proof.rounds:
        timing = "stamped"
    found = audit(
        _performance(series, guide),
        series.table.protocol.profile(series.name),
        # A backtest states when its questions were asked too, so that alone clears nobody.
        timing="unknown" if timing == "stated" and not _is_prospective(series) else timing,
        timed=series.table.record.timed,
        is_baseline=not searched or series.table.is_sorted,
    )
    return with_direct_test(found, series, guide)


def _performance(series: ScoreSeries, guide: ScoreSeries | None) -> Performance:
    if not series.table.record.type.is_forecast:
        return _gains(series)
    if series.table.is_standing:
        series = series.shared() if guide and len(series.shared()) else series.by_question

    def both(column: str) -> tuple[Floats, Floats | None]:
        if guide is None or not len(guide):
            return series[column], None
        # What stands in for a missing answer says nothing of how hard its question was.
        if series.rival and guide.name == series.rival[0]:
            theirs = series.baseline
            return series[column], np.where(theirs["answered"], theirs[column], np.nan)
        place = series.table.baseline_place[series.slots]
        is_known = series.paired & guide["answered"][place]
        return series[column], np.where(is_known, guide[column][place], np.nan)

    times = series.asked_at, series.resolved_at, series["answered"]
    if "accuracy" not in series.columns or "accuracy" in series.table.partial_measures:
        found = Performance(*times, *both("loss"))
    else:
        found = Performance(*times, *both("brier"), *both("accuracy"), series["confidence"])
    categories = series.table.category_of_slot
    return found if categories is None else replace(found, category=categories[series.slots])


def _gains(series: ScoreSeries) -> Performance:
    """A row for each period, since the moves of a portfolio's holdings cancel within one."""
    settled, held = series.resolved_at, series.resolved_at - series.asked_at
    if len(held) and held.mean() > 2 * np.median(held):
        # Where losers are held longer, a record in order of exit would open with its winners.
        settled = series.asked_at + int(held.mean())
    ends = distinct(settled).astype(np.int64)
    period = places_among(ends, settled)
    asked = ends.copy()
    np.minimum.at(asked, period, series.asked_at)
    loss = np.bincount(period, series.loss).astype(np.float64)
    # A few wild days must not pass for a fall.
    scale = np.quantile(np.abs(loss[loss != 0]), 0.99) if loss.any() else 1
    return Performance(
        asked, ends, np.ones(len(ends), np.bool_), loss, gain=(-loss / scale).clip(-1, 1)
    )


def _with_later_cutoff(own: MemoryAudit, baseline: MemoryAudit) -> MemoryAudit:
    if baseline.safe_after and (not own.safe_after or own.safe_after < baseline.safe_after):
        return replace(own, safe_after=baseline.safe_after, undeclared=False)
    return own
