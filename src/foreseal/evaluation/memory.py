"""The look-ahead audit: which of a forecaster's questions it could not have remembered."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import numpy as np

from foreseal.core.protocol import MARGIN_DAYS, Profile
from foreseal.core.times import DAY, day_of, end_of
from foreseal.evaluation.falls import search
from foreseal.evaluation.performance import Performance, PeriodSummary, half_years, sides
from foreseal.stats.method import METHOD
from foreseal.stats.recall import RecallTest


@dataclass(frozen=True)
class DirectTest(RecallTest):
    """On the clean questions if it recalls those, and else on all that it could remember."""

    # Its forecasts gain by recall that nothing but memory explains.
    found: bool
    # Its recall reaches the questions that would otherwise count as clean.
    in_clean_window: bool


@dataclass(frozen=True)
class MemoryAudit:
    """What one forecaster may have remembered, and what that leaves to judge."""

    status: Literal["identified", "not identified", "not searched"] = "not searched"
    declared: date | None = None
    # The likeliest single break; then the median and upper bound of the end of the fall.
    simple_break: date | None = None
    estimate: date | None = None
    upper: date | None = None
    p: float | None = None
    recalls_until: date | None = None
    released: date | None = None
    safe_after: date | None = None
    # Why nothing at all can be judged.
    tainted_by: Literal["search", "unknown cutoff", "memory", "recall"] | None = None
    # Only a fall that nobody declared narrows the window. It can cost a `better`, and no more.
    undeclared: bool = False
    # A lead must hold on the questions asked after this too: it follows a fall that nobody
    # declared, or else, where `needs_release`, the time for which memory may outlast a cutoff.
    recheck_after: date | None = None
    needs_release: bool = False
    # The clean rows may look better, but memory would explain that as well as skill.
    withholds_better: bool = False
    # Only where a probe has asked for the outcomes.
    direct_test: DirectTest | None = None
    # Each side of the declared cutoff, or else of the estimated one.
    split_at: date | None = None
    before: PeriodSummary | None = None
    after: PeriodSummary | None = None
    periods: tuple[PeriodSummary, ...] = ()

    @property
    def contaminated(self) -> bool:
        return self.tainted_by is not None

    @property
    def clean_from(self) -> int | None:
        """The first clean time of asking, in microseconds. None leaves every row clean."""
        return end_of(self.safe_after) if self.safe_after else None

    @property
    def recheck_from(self) -> int | None:
        return end_of(self.recheck_after) if self.recheck_after else None

    @property
    def applies(self) -> bool:
        """Whether there is any cutoff to speak of."""
        return bool(self.safe_after or self.upper or self.contaminated or self.withholds_better)


def audit(
    series: Performance,
    profile: Profile,
    *,
    timing: str,
    timed: bool = True,
    is_baseline: bool = False,
) -> MemoryAudit:
    """Find the clean window of one forecaster."""
    backtest = timing not in ("stamped", "stated")
    known = MemoryAudit(
        declared=profile.cutoff,
        recalls_until=profile.recalls_until,
        released=profile.released if backtest else None,
    )
    if not len(series.loss):
        return _with_window(known)
    series = series.in_order()
    dated = bool(profile.cutoff or profile.recalls_until)
    remembers = dated or (profile.language_model and backtest and not profile.point_in_time)
    exempt = (
        profile.no_memory or timing == "stamped" or (profile.statistical and timing == "replayed")
    )
    if not exempt and (remembers or not is_baseline):
        known = _searched(known, series, remembers=remembers, timed=timed, is_rival=is_baseline)
        # Whenever the answers were made, no memory outlasts a release.
        known = replace(known, released=profile.released) if known.upper else known
    found = _with_window(known, recall_ended=profile.recall_ended)
    is_bounded = found.upper or found.released or profile.recall_ended
    if found.declared and backtest and not is_bounded:
        lag = day_of(end_of(found.declared) + METHOD.usual_lag_days * DAY)
        found = replace(found, recheck_after=lag, needs_release=True)
    if profile.searches and backtest:
        found = replace(found, tainted_by="search", undeclared=False)
    elif remembers and found.clean_from is None:
        found = replace(found, tainted_by="unknown cutoff")
    elif remembers and series.asked.max() < (found.clean_from or 0):
        found = replace(found, tainted_by="memory")
    return _with_summaries(found, series) if timed else found


def _searched(
    known: MemoryAudit, series: Performance, *, remembers: bool, timed: bool, is_rival: bool
) -> MemoryAudit:
    # A model that declines what it cannot recall shows its cutoff by that; an outage shows none.
    if not remembers and not series.answered.all():
        series = series.take(series.answered)
    fall = search(series, known.declared)
    # A fall from no skill to less is bad luck.
    if fall is None or not fall.had_skill:
        return replace(known, status="not identified")
    recheck_after = _with_margin(day_of(fall.upper))
    # A declared cutoff has a check of its own, so there any fall that would leave no row may go.
    asked_by = end_of(recheck_after) if known.declared else fall.simple
    if (known.declared or not remembers) and _only_further_ahead(series, fall.simple, asked_by):
        return replace(known, status="not identified")
    would_accuse = known.declared and not known.released and series.asked.max() < asked_by
    # To withhold `better` from a baseline would not keep others from being `worse` than its memory.
    is_excused = would_accuse and not is_rival
    if not timed or (is_excused and _may_be_harder(series, fall.simple, known.declared)):
        return replace(known, status="identified", p=fall.p, withholds_better=True)
    # With nothing declared, only a fall that is beyond doubt may leave too few rows to judge.
    leaves_rows = (series.asked >= end_of(recheck_after)).sum() >= METHOD.fewest_rows
    cuts = (fall.looks_like_memory and leaves_rows) or fall.p < METHOD.beyond_doubt
    return replace(
        known,
        status="identified",
        simple_break=day_of(fall.simple),
        estimate=day_of(fall.estimate),
        upper=day_of(fall.upper),
        p=fall.p,
        undeclared=not remembers and bool(cuts),
        recheck_after=None if remembers else recheck_after,
    )


def _only_further_ahead(series: Performance, split: int, asked_by: int) -> bool:
    """Whether the outcomes after a fall are the far, hard ones of questions asked before it."""
    horizon, late = series.resolved - series.asked, series.resolved > split
    is_further = horizon[late].mean() > METHOD.further_ahead * horizon[~late].mean()
    return bool(is_further and series.asked.max() <= asked_by)


def _may_be_harder(series: Performance, split: int, declared: date | None) -> bool:
    """Whether harder questions explain a fall as well as memory that outlasts a declared cutoff."""
    cutoff = end_of(declared or date.min)
    # With no stretch to show what its memory looks like, it must have been as good as recall.
    if series.resolved[0] > cutoff and (early := sides(series, day_of(split))[0]):
        is_too_late = split > cutoff + METHOD.longest_lag_days * DAY
        if is_too_late or not _is_like_recall(early, early.accuracy):
            return True
    return _only_a_harder_mix(series, split)


def _only_a_harder_mix(series: Performance, split: int) -> bool:
    """Whether most of a fall is a shift towards categories that it did worse on all along.

    It may still have remembered the others, so this clears nobody.
    """
    if series.category is None:
        return False
    early, size = series.resolved <= split, int(series.category.max()) + 1
    counts, sums = (np.bincount(series.category, x, size) for x in (early, series.loss * early))
    before, after = series.loss[early].mean(), series.loss[~early].mean()
    usual = np.where(counts >= METHOD.fewest_in_group, sums / counts.clip(min=1), before)
    return bool(2 * (usual[series.category[~early]].mean() - before) > after - before)


def _with_window(found: MemoryAudit, *, recall_ended: bool = False) -> MemoryAudit:
    """A declared cutoff is a lower bound on memory. A fall or a release date is an upper one."""
    bounds = [day for day in (found.declared, found.recalls_until, found.upper) if day]
    if found.recheck_after and not found.undeclared:
        return found
    safe_after = _with_margin(max(bounds)) if bounds else None
    if found.released and not (safe_after and (found.upper or recall_ended)):
        return replace(found, safe_after=found.released)
    return replace(found, safe_after=safe_after and min(safe_after, found.released or date.max))


def _with_margin(day: date) -> date:
    return day_of(end_of(day) + MARGIN_DAYS * DAY - 1)


def _with_summaries(found: MemoryAudit, series: Performance) -> MemoryAudit:
    split = found.declared or found.estimate
    before, after = sides(series, split) if split else (None, None)
    found = replace(found, split_at=split, before=before, after=after, periods=half_years(series))
    if found.status == "not identified" and not (found.contaminated or found.released):
        return replace(found, withholds_better=_recalls_to_the_end(series, before, after))
    return found


def _recalls_to_the_end(
    series: Performance, before: PeriodSummary | None, after: PeriodSummary | None
) -> bool:
    """Memory that outlasts the record shows no fall: only skill that stays at recall's level."""
    if not (before and after) or before.n < METHOD.fewest_rows:
        return False
    if (after.end - before.end).days > METHOD.longest_lag_days:
        return False
    return _is_like_recall(before, None if series.hit is None else float(series.hit.mean()))


def _is_like_recall(period: PeriodSummary, accuracy: float | None) -> bool:
    """Whether it makes a small share of the baseline's mistakes."""
    if accuracy is None:
        own, theirs = period.loss, period.baseline_loss
    else:
        guessed = 0.5 if period.baseline_accuracy is None else period.baseline_accuracy
        own, theirs = 1 - accuracy, 1 - guessed
    return own is not None and theirs is not None and own < METHOD.recall_share * theirs
