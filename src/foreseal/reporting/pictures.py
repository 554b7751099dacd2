"""Which charts a report shows, and the words that tell how to read each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from foreseal.evaluation.findings import Finding, Findings
from foreseal.evaluation.profit.results import Run, Trading
from foreseal.plurals import counted
from foreseal.reporting import plots, terms
from foreseal.reporting.answer.parts import Contender, Focus, PlainAnswer
from foreseal.reporting.charts import Chart
from foreseal.reporting.profit import allowances
from foreseal.stats.profit import Range

_MOST_ROWS = 20
_MEMORY = (
    "Each dot is half a year, and its bar the likely range. Memory shows as skill that falls to "
    "the baseline's where the training data ends."
)


class Picture(NamedTuple):
    chart: Chart
    note: str
    # It is of the kind that a page opens with, where its forecaster is the one featured.
    tells_story: bool = False


def lead(findings: Findings, answer: PlainAnswer) -> Picture | None:
    """The one picture that shows why the answer is what it is."""
    if answer.featured:
        own = of_forecaster(findings, answer.featured, answer.focus, in_full=False)
        if story := next((each for each in own if each.tells_story), None):
            name = terms.called(answer.featured, findings, first=True)
            chart = replace(story.chart, title=f"{name}: {story.chart.title.lower()}")
            return story._replace(chart=chart)
    return ranges(findings, answer, _MOST_ROWS)


def ranges(findings: Findings, answer: PlainAnswer, most: int | None = None) -> Picture | None:
    """What each verdict rests on, with its interval."""
    rivals: Sequence[Contender] = [one for one in answer.contenders if one.standing != "baseline"]
    title, axis = f"Skill: how much smaller the error is than that of {findings.baseline}", "Skill"
    if answer.focus:
        unit = "bet" if answer.focus == "odds" else terms.traded_unit(findings)
        title, axis = f"The return on each {unit}, after costs", "Return"
    elif terms.is_bookmaker(findings):
        title, axis = "What each adds: its weight in the best mix with the odds", "Weight"
        rivals = [_adding(each, findings.forecasters[each.name]) for each in rivals]
    chart = plots.ranges(title, f"{axis}: further right is better", rivals[:most])
    if not chart.dots:
        return None
    note = "Each bar is the likely range. Where it crosses zero, the result could be luck."
    if most and len(rivals) > most:
        note += f" These are the first {most} of {counted(len(rivals), 'forecaster')}."
    return Picture(chart, note)


def _adding(contender: Contender, finding: Finding) -> Contender:
    if (adds := finding.adds) is None or not adds.is_telling:
        return contender._replace(estimate=Range())
    standing = "adds" if adds.verdict == "better" else "undecided"
    return contender._replace(standing=standing, estimate=Range(adds.weight, adds.low, adds.high))


def of_forecaster(
    findings: Findings, name: str, focus: Focus, *, in_full: bool = True
) -> Iterator[Picture]:
    """Without `in_full`, only the charts that are quick to work out."""
    finding = findings.forecasters[name]
    profit = list(_of_profit(findings.trading, finding, focus)) if findings.trading else []
    stakes = findings.odds and findings.odds.forecasters.get(name)
    if stakes and (winnings := plots.winnings(stakes)):
        profit.append(Picture(winnings, "One unit on each bet, after commission."))
    skill = _of_skill(findings, finding, focus, in_full) if findings.record.type.is_forecast else ()
    for pictures in (profit, skill) if focus else (skill, profit):
        yield from pictures


def _of_skill(
    findings: Findings, finding: Finding, focus: Focus, in_full: bool
) -> Iterator[Picture]:
    rival = findings.baseline
    if (
        finding.cutoff
        and finding.audit.periods[1:]
        and (finding.audit.before or finding.audit.estimate)
    ):
        fell = bool(finding.audit.estimate and finding.audit.safe_after)
        yield Picture(plots.memory(finding, rival), _MEMORY, tells_story=fell and not focus)
    if running := plots.running_lead(findings, finding):
        yield Picture(
            running, f"A line that climbs is beating {rival}. Real skill climbs steadily."
        )
    is_rival = in_full and finding.role != "baseline"
    if is_rival and len(finding.charts.sequence) > 1:
        note = "The shaded range holds however often it is looked at. It starts off the chart."
        yield Picture(plots.sequence(finding, rival), note)
    if is_rival and len(finding.charts.periods) > 1:
        note = "Above zero is better. Among many periods, some stand out by luck."
        yield Picture(plots.by_period(finding, rival), note)
    for found in finding.calibration if in_full else finding.calibration[:1]:
        note = (
            "What it calls 70% likely should happen 70% of the time, and so lie on the diagonal. "
            "Luck alone keeps the line mostly inside the shaded band."
        )
        yield Picture(
            plots.reliability(found, terms.outcome(found.label, findings.record.type)),
            note * (found is finding.calibration[0]),
        )
    if finding.coverage:
        note = (
            "A value that it says 90% of outcomes will fall below should have 90% below it, and so "
            "lie on the diagonal. A flatter line means that it is too sure."
        )
        yield Picture(plots.coverage(finding.coverage), note)


def _of_profit(trading: Trading, finding: Finding, focus: Focus) -> Iterator[Picture]:
    if (profit := trading.forecasters.get(finding.name)) is None:
        return
    if profit.steps:
        note = "Each allowance is made on top of the last."
        if trading.trials > 1:
            note += f" Selection takes off the best that luck gives in {trading.trials:,} tries."
        yield Picture(plots.steps(allowances(profit, trading)), note, focus == "trading")
    runs: list[tuple[Run, str]] = [(profit, "Equity")]
    if profit.all_rows:
        runs = [(profit.all_rows, "Equity, memory included"), (profit, "Equity after the cutoff")]
    for run, title in runs:
        if run.curve:
            yield Picture(plots.equity(title, run, finding), "The gain on the starting capital.")
