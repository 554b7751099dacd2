"""From the evidence to one of four words, and the sentence that says why."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from foreseal.evaluation.cases import Case
from foreseal.evaluation.findings import Verdict
from foreseal.evaluation.pairing import Comparison
from foreseal.evaluation.tracks import Sheet
from foreseal.stats.comparison import FEWEST_UNITS, LEVEL
from foreseal.stats.distributions import t_isf
from foreseal.stats.power import Outlook, outlook
from foreseal.stats.sequence import TWENTY_LOOKS

_SCORE_NAMES = {
    "brier": "Brier score",
    "log_loss": "log loss",
    "scaled_mae": "scaled MAE",
    "scaled_pinball": "scaled pinball",
} | {name: name.upper() for name in ("rps", "mae", "mse", "wis")}


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict | None
    sentence: str
    rests_on: tuple[str, ...] = ()
    outlook: Outlook | None = None


def rule(sheet: Sheet, case: Case, p_adjusted: float, trials: int) -> Ruling:
    if case.role == "baseline":
        return Ruling(None, "This is the baseline.")
    if case.role == "benchmark":
        return Ruling(None, "A yardstick with no verdict: it uses what was not known at the seal.")
    if case.contaminated:
        why = case.audit.sentence if case.audit.contaminated else _baseline_memory(sheet)
        return Ruling("contaminated", f"Contaminated. {why}")
    if case.main is None:
        return Ruling("undecided", f"Undecided. {_nothing_shared(sheet, case)}", (), _NO_OUTLOOK)
    # The other tests of this forecaster are held to the same number of tries as its main one.
    tries = p_adjusted / case.main.p if 0 < p_adjusted < 1 else max(trials, 1)
    return _Hearing(sheet, case, case.main, p_adjusted, tries).ruling()


_NO_OUTLOOK = Outlook(None, math.nan)


class _Hearing(NamedTuple):
    sheet: Sheet
    case: Case
    main: Comparison
    p_adjusted: float
    tries: float

    def ruling(self) -> Ruling:
        estimate, baseline = self.main.estimate, self.sheet.baseline
        if not math.isfinite(estimate.mean):
            return self._undecided(self._infinite(), _NO_OUTLOOK)
        if not estimate.terms:
            return self._undecided(
                self._too_few(), Outlook(FEWEST_UNITS - estimate.units, math.nan)
            )
        if self.p_adjusted >= LEVEL:
            selected = ", once every trial is allowed for" if self.main.p < LEVEL else ""
            why = f"It cannot be told from {baseline}{selected}: {self._figures()}."
            return self._undecided(why, self._outlook(self.main))
        if self.case.uncut and not self._agrees(self.case.uncut):
            why = "The difference shows only after a fall in skill that nobody declared."
            return self._undecided(why, _NO_OUTLOOK)
        if estimate.mean > 0:
            return Ruling("worse", f"Worse than {baseline}: {self._figures()}.")
        return self._objection() or self._better()

    def _objection(self) -> Ruling | None:
        """The ways in which a significant lead can still be no sign of skill."""
        case, estimate = self.case, self.main.estimate
        lead = f"It leads {self.sheet.baseline} ({self._figures()}), but"
        if case.audit.withholds_better:
            return self._undecided(
                f"{lead} memory may explain it. {case.audit.sentence}", _NO_OUTLOOK
            )
        if case.after_fall and not self._holds(case.after_fall):
            why = f"{lead} not clearly after {case.audit.recheck_after}. {case.audit.sentence}"
            return self._undecided(why, _NO_OUTLOOK)
        if case.on_time and not self._holds(case.on_time):
            why = f"{lead} not clearly on the questions that both answered on time."
            return self._undecided(why, _NO_OUTLOOK)
        if case.constant and not self._holds(case.constant):
            usual = "frequencies" if self.sheet.record.labels else "spread of moves"
            why = f"{lead} it does not clearly beat always forecasting the sample's own {usual}."
            leads = case.constant.estimate.mean < 0
            prospects = self._outlook(case.constant)
            return self._undecided(
                why, prospects if leads else replace(prospects, more_questions=None)
            )
        if self.sheet.protocol.open_ended and -estimate.mean < TWENTY_LOOKS * estimate.plain_error:
            why = f"{lead} with no registered end, stopping when ahead could give so small a lead."
            return self._undecided(why, self._outlook(self.main))
        return None

    def _better(self) -> Ruling:
        case, protocol = self.case, self.sheet.protocol
        proviso = "" if case.timing == "stamped" else "if made when stated"
        grounds = {
            proviso: bool(proviso),
            "if the rows are in time order": not self.sheet.record.timed,
            f"if it remembers nothing after {case.audit.safe_after}": bool(case.audit.safe_after),
            "if the questions that it has no row for were not picked by their outcome": (
                self.main.estimate.n < len(self.sheet.baseline_track.after(case.audit.clean_from))
            ),
            f"if the values of {protocol.cluster} are independent": bool(protocol.cluster),
            "if this period played no part in choosing it": protocol.development,
        }
        claim = ", ".join(filter(None, [f"Better than {self.sheet.baseline}", proviso]))
        rests_on = tuple(ground for ground, applies in grounds.items() if applies)
        return Ruling("better", f"{claim}: {self._figures()}.", rests_on)

    def _undecided(self, why: str, prospects: Outlook) -> Ruling:
        parts = ["Undecided.", why]
        if math.isfinite(prospects.detectable) and prospects.detectable:
            parts.append(f"This record could have shown an edge of {prospects.detectable:.2g}.")
            if more := prospects.more_questions:
                parts.append(
                    f"A verdict on this difference needs about {_rough(more)} more questions."
                )
        return Ruling("undecided", " ".join(parts), outlook=prospects)

    def _holds(self, other: Comparison) -> bool:
        return other.estimate.mean * self.main.estimate.mean > 0 and other.p * self.tries < LEVEL

    def _agrees(self, uncut: Comparison) -> bool:
        """Rows are cut for doing well, so the cut can make a deficit, but hardly a lead."""
        return uncut.estimate.mean < 0 if self.main.estimate.mean < 0 else self._holds(uncut)

    def _outlook(self, comparison: Comparison) -> Outlook:
        estimate = comparison.estimate
        if not estimate.terms:
            return _NO_OUTLOOK
        level = comparison.level(LEVEL / self.tries)
        critical = t_isf(level / 2, estimate.terms)
        error = (estimate.interval(level)[1] - estimate.mean) / critical
        critical = max(critical, TWENTY_LOOKS) if self.sheet.protocol.open_ended else critical
        return outlook(estimate.mean, error, estimate.events, critical)

    def _figures(self) -> str:
        found = self.main.summary
        score = _SCORE_NAMES.get(self.sheet.score, self.sheet.score)
        interval = "confidence sequence" if self.main.interim else "interval"
        return (
            f"{score} difference {found.difference:+.3g}, 95% {interval} {found.low:+.3g} to "
            f"{found.high:+.3g}, adjusted p {self.p_adjusted:.2g}, on {found.events:,} questions"
        )

    def _infinite(self) -> str:
        infinite = {"It": self.main.score, self.sheet.baseline: self.main.rival_score}
        who = " and ".join(name for name, score in infinite.items() if math.isinf(score))
        return (
            f"{who} gave probability 0 to something that happened, so the log loss is infinite "
            "and has no interval. The Brier score can judge this record."
        )

    def _too_few(self) -> str:
        estimate, cluster = self.main.estimate, self.sheet.protocol.cluster
        why = (
            f"There are too few independent events to judge: {estimate.units}, where a test needs "
            f"{FEWEST_UNITS}."
        )
        if cluster:
            return f"{why} Each value of {cluster} counts as one."
        if estimate.events == estimate.units:
            return why
        return (
            f"{why} Its {estimate.events:,} questions share their dates or horizons. If they are "
            "independent all the same, name a cluster column, such as --cluster question."
        )


def _baseline_memory(sheet: Sheet) -> str:
    return f"The baseline, {sheet.baseline}, may have known the outcome of every question."


def _nothing_shared(sheet: Sheet, case: Case) -> str:
    if case.audit.undeclared:
        return f"{case.audit.sentence} None of them is left to compare."
    is_built_in = sheet.baseline not in sheet.record.forecasters
    if is_built_in and len(sheet.baseline_track) < len(sheet.schedule):
        return (
            "Its questions have no `last` price to compare it with. Add that column, name it with "
            "--column last=HEADER, or make another forecaster the baseline with --baseline NAME."
        )
    return f"It has no scored question that {sheet.baseline} was asked at the same time."


def _rough(count: int) -> str:
    """Round up to two significant digits.

    >>> _rough(7), _rough(1234)
    ('7', '1,300')
    """
    step = 10 ** max(len(str(count)) - 2, 0)
    return f"{-(-count // step) * step:,}"
