"""From the evidence to a verdict, by a list of named checks."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from foreseal.evaluation.comparison import Comparison
from foreseal.evaluation.evidence import Evidence
from foreseal.evaluation.findings import Adds, Timing, VerdictCode, Versus
from foreseal.evaluation.memory import MemoryAudit
from foreseal.evaluation.multiplicity import Multiplicity
from foreseal.evaluation.schedule import INSTRUMENT, first_column
from foreseal.evaluation.scoring import ScoreTable
from foreseal.evaluation.unproven import NO_SKILL
from foreseal.stats.distributions import t_isf
from foreseal.stats.method import METHOD
from foreseal.stats.power import Outlook, outlook
from foreseal.stats.sequential import stopped_p

_NO_OUTLOOK = Outlook(None, math.nan)


class Doubt(NamedTuple):
    """One test that a claim must pass: its adjusted p-value, and its interval."""

    p: float
    low: float
    high: float


_UNANSWERABLE = Doubt(1.0, -math.inf, math.inf)


@dataclass(frozen=True)
class Verdict:
    code: VerdictCode | None
    # The checks that decided it, the weightiest first.
    reasons: tuple[str, ...]
    # What a `better` takes on trust.
    provisos: tuple[str, ...] = ()
    outlook: Outlook | None = None
    # The comparison, with the p-value and the interval that decided it.
    versus: Versus | None = None
    adds: Adds | None = None


@dataclass(frozen=True)
class _Claim:
    """That a forecaster's score differs from the baseline's."""

    table: ScoreTable
    evidence: Evidence
    main: Comparison
    p_adjusted: float
    # Its other tests are held to the same number of tries as its main one.
    tries: float

    def retest(self, other: Comparison | None, sides: int = 2) -> Doubt | None:
        """Another comparison must clearly point the same way."""
        if other is None:
            return None
        agrees = other.estimate.mean * self.main.estimate.mean > 0
        tries = self.tries * sides / 2
        return Doubt(min(other.p * tries, 1) if agrees else 1.0, *other.interval(tries))

    def at_worst(self, tests: Mapping[str, Comparison]) -> Doubt | None:
        """The weakest of a worst case's tests."""
        doubts = (self.retest(test, 1 if code == NO_SKILL else 2) for code, test in tests.items())
        return max(filter(None, doubts), key=lambda doubt: (doubt.p, doubt.high), default=None)

    def is_proven(self) -> bool:
        """Whether the lead stands whatever the unproven rounds were."""
        if (forged := self.evidence.worst.forged) is None:
            return False
        return (doubt := self.at_worst(forged)) is None or doubt.p < METHOD.level

    def without_the_cut(self) -> Doubt | None:
        """Rows are cut for doing well, so the cut can make a deficit, but hardly a lead."""
        uncut = self.evidence.uncut
        leads = uncut and self.main.estimate.mean < 0 and uncut.estimate.mean < 0
        return None if leads else self.retest(uncut)

    def if_stopped_ahead(self) -> Doubt | None:
        estimate = self.main.estimate
        high = estimate.mean + METHOD.twenty_looks * estimate.iid_std_error
        return Doubt(stopped_p(estimate), high, high) if self.table.protocol.open_ended else None


def _retest(code: str, sides: int = 2) -> Callable[[_Claim], Doubt | None]:
    return lambda claim: claim.retest(claim.evidence.retests.get(code), sides)


# Any of these leaves a difference untested.
GAPS: dict[str, Callable[[_Claim], bool]] = {
    "infinite_score": lambda claim: not math.isfinite(claim.main.estimate.mean),
    "too_few_events": lambda claim: not claim.main.estimate.df,
    "lean_on_few_dates": lambda claim: (
        claim.main.p >= METHOD.level > replace(claim.main.estimate, untested=0.0).p
    ),
    "not_significant": lambda claim: min(claim.p_adjusted, claim.main.p) >= METHOD.level,
    "many_trials": lambda claim: claim.p_adjusted >= METHOD.level,
}
# The ways in which a significant lead can still be no sign of skill. A deficit faces the first.
OBJECTIONS: dict[str, Callable[[_Claim], Doubt | None]] = {
    "only_after_a_fall": _Claim.without_the_cut,
    "memory_may_explain": lambda claim: (
        _UNANSWERABLE if claim.evidence.audit.withholds_better else None
    ),
    "no_release_date": _retest("no_release_date"),
    "not_after_the_fall": _retest("not_after_the_fall"),
    "lost_rounds": lambda claim: claim.at_worst(claim.evidence.worst.lost),
    "not_on_time": _retest("not_on_time"),
    "answered_later": _retest("answered_later"),
    "early_resolution": _retest("early_resolution"),
    # One-sided, since this rival has the advantage of hindsight.
    "not_beyond_no_skill": _retest("not_beyond_no_skill", sides=1),
    "may_have_stopped_ahead": _Claim.if_stopped_ahead,
}


def decide(table: ScoreTable, name: str, evidence: Evidence, many: Multiplicity) -> Verdict:
    main, trials = evidence.main, max(many.trials, 1)
    if evidence.role == "forecaster" and evidence.contaminated:
        cause = evidence.audit.tainted_by or "baseline memory"
        return Verdict("contaminated", (cause.replace(" ", "_"),))
    if main is None:
        if evidence.role == "forecaster" and not table.record.type.is_forecast:
            return Verdict(None, ("no_forecasts",))
        if evidence.role != "forecaster":
            return Verdict(None, (evidence.role,))
        return Verdict("undecided", (_nothing_shared(table, evidence),), outlook=_NO_OUTLOOK)
    p_adjusted = many.p_adjusted.get(name, main.p)
    tries = p_adjusted / main.p if 0 < p_adjusted < 1 else trials
    claim = _Claim(table, evidence, main, p_adjusted, tries)
    tests = [Doubt(p_adjusted, *main.interval(tries))]
    if evidence.role != "forecaster":
        return Verdict(None, (evidence.role,), versus=_versus(main, tests))
    leads = main.estimate.mean < 0
    if not (reasons := tuple(code for code, applies in GAPS.items() if applies(claim))[:1]):
        checks = list(OBJECTIONS.items())[: None if leads else 1]
        doubts = {code: doubt for code, check in checks if (doubt := check(claim))}
        tests += doubts.values()
        reasons = tuple(code for code, doubt in doubts.items() if doubt.p >= METHOD.level)
    adds = Adds() if "lost_rounds" in reasons else _adds(table, evidence, trials)
    verdict = partial(Verdict, versus=_versus(main, tests), adds=adds)
    if reasons:
        return verdict("undecided", reasons, outlook=_outlook(claim, reasons[0]))
    if not leads:
        return verdict("worse", ("significant_deficit",))
    asked = table.baseline_series.after(evidence.audit.clean_from)
    own = {
        "absent_rows": main.estimate.n < (asked.panel.events if table.is_standing else len(asked)),
        "independent_clusters": bool(table.protocol.cluster),
        "independent_questions": main.estimate.units > len(table.panel.starts),
    }
    timing = "stamped" if claim.is_proven() else evidence.timing
    trusted = provisos(table, name, timing, evidence.audit) + _true(own)
    return verdict("better", ("significant_lead",), trusted)


def provisos(table: ScoreTable, name: str, timing: Timing, audit: MemoryAudit) -> tuple[str, ...]:
    """What no record can reveal, and any claim of skill or of profit therefore takes on trust."""
    record, protocol, profile = table.record, table.protocol, table.protocol.profile(name)
    is_stated = timing != "stamped"
    could_recall = is_stated and not (profile.statistical or profile.no_memory)
    is_series = getattr(record.type, "is_series", False)
    has_prices = any(column in record.frame for column in ("last", "return"))
    return _true(
        {
            "stated_times": is_stated,
            "file_order": not record.timed,
            "complete": protocol.complete and not protocol.ends_at,
            "no_later_memory": bool(audit.safe_after),
            "no_memory": profile.no_memory,
            "no_undeclared_memory": could_recall and not (audit.declared or audit.released),
            "no_leak_in_context": could_recall,
            "no_survivorship": is_stated and first_column(record.frame, *INSTRUMENT) is not None,
            "net_of_costs": is_series and "turnover" not in record.frame,
            "no_market": is_series and not record.frame.select("^(market_return|factor_.+)$").width,
            "no_interest": is_series and "risk_free" not in record.frame,
            "no_unseen_crash": has_prices,
            "no_duplicates": is_stated and not protocol.cluster and record.type.is_forecast,
            "fresh_period": protocol.development,
        }
    )


def _true(checks: Mapping[str, bool]) -> tuple[str, ...]:
    return tuple(code for code, applies in checks.items() if applies)


def _versus(main: Comparison, tests: Sequence[Doubt]) -> Versus:
    """A claim must pass every test, so the weakest gives its p-value and its nearer bound."""
    found, estimate = main.summary, main.estimate
    low, high = tests[0].low, tests[0].high
    if estimate.mean < 0:
        high = min(max(test.high for test in tests), main.limit)
    else:
        low = max(min(test.low for test in tests), -main.limit)
    p_adjusted = max(test.p for test in tests)
    figures: dict[str, Any] = vars(found) | {"low": low, "high": high}
    return Versus(
        **figures,
        p_adjusted=p_adjusted,
        units=estimate.units,
        terms=estimate.df,
        anytime=main.interim,
    )


def _adds(table: ScoreTable, evidence: Evidence, trials: int) -> Adds:
    if evidence.adds is None or evidence.audit.withholds_better:
        return Adds()
    test, spread = evidence.adds
    low, high = test.interval(trials)
    if table.protocol.open_ended:
        high = max(high, test.estimate.mean + METHOD.twenty_looks * test.estimate.iid_std_error)
    weight, least, most = (-each / spread for each in (test.estimate.mean, high, low))
    return Adds(weight, least, most, "better" if least > 0 else "undecided")


def _nothing_shared(table: ScoreTable, evidence: Evidence) -> str:
    if evidence.silent:
        return evidence.silent
    if evidence.audit.undeclared:
        return "nothing_after_the_fall"
    is_built_in = table.baseline not in table.record.forecasters
    lacks_prices = is_built_in and len(table.baseline_series) < len(table.schedule)
    return "no_last_price" if lacks_prices else "nothing_shared"


def _outlook(claim: _Claim, reason: str) -> Outlook:
    """What it would take to settle the test that left it undecided, if more questions could."""
    if reason == "too_few_events":
        return Outlook(METHOD.fewest_units - claim.main.estimate.units, math.nan)
    is_main = reason in ("not_significant", "many_trials", "may_have_stopped_ahead")
    constant = claim.evidence.constant if reason == "not_beyond_no_skill" else None
    test = claim.main if is_main else constant
    if test is None or not (estimate := test.estimate).df:
        return _NO_OUTLOOK
    level = test.level(METHOD.level / claim.tries)
    plain = t_isf(level / 2, estimate.df)

    def error_at(times: float) -> float:
        return replace(estimate.grown(times), mean=0.0).interval(level)[1] / plain

    critical = max(plain, METHOD.twenty_looks) if claim.table.protocol.open_ended else plain
    found = outlook(estimate.mean, error_at(1), estimate.events, critical, error_at)
    return found if is_main or estimate.mean < 0 else replace(found, more_questions=None)
