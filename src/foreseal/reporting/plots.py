"""The charts of the findings. Up and right are better in all that have a better side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from statistics import median_low

import numpy as np

from foreseal.evaluation.breakdowns import running_totals
from foreseal.evaluation.calibration import Calibration, Coverage
from foreseal.evaluation.findings import Finding, Findings, Group
from foreseal.evaluation.performance import PeriodSummary
from foreseal.evaluation.profit.results import Run, Stakes
from foreseal.plurals import counted
from foreseal.reporting.answer.parts import Contender, span
from foreseal.reporting.charts import (
    Axis,
    Chart,
    Dot,
    Line,
    Mark,
    Place,
    Row,
    categories,
    fitted,
    line_chart,
    shares,
)
from foreseal.reporting.figures import between, gain, is_finite, number, percent, width

DIAGONAL = Line([(0, 0), (1, 1)], "dashed")
# Longer names leave a phone no room for the plot beside them.
_NAME_BESIDE, _NAME_ABOVE = 16, 48
_WIDEST, _MOST_POINTS = 8, 200
_STYLES = dict.fromkeys(("better", "profitable", "adds"), "better")
_STYLES |= {"worse": "worse", "losing": "worse", "undecided": "undecided"}
_REMEMBERED = {"shade": "may be remembered"}


def ranges(title: str, axis: str, contenders: Sequence[Contender]) -> Chart:
    """A row for each, with its estimate and that estimate's interval."""
    drawn = [(at, each) for at, each in enumerate(contenders) if _has_range(each)]
    dots = [
        Dot(
            each.estimate.value,
            place,
            f"{each.label}: {gain(each.estimate.value)} ({between(span(each.estimate))})",
            _STYLES.get(each.standing, "plain"),
            across=span(each.estimate),
        )
        for place, each in drawn
    ]
    stacked = any(width(each.label) > _NAME_BESIDE for each in contenders)
    return Chart(
        title,
        fitted(_extent([(dot.x, dot.across) for dot in dots]), axis, percent=True),
        Axis(len(contenders) - 0.5, -0.75 if stacked else -0.5, []),
        dots=dots,
        rows=[
            Row(_shortened(each.label), "" if _has_range(each) else each.gist)
            for each in contenders
        ],
        stacked=stacked,
        legend={
            dot.style: "no verdict" if dot.style == "plain" else each.standing
            for dot, (_, each) in zip(dots, drawn, strict=True)
        },
        height=len(contenders) * (42 if stacked else 32 if len(contenders) <= 12 else 22),
    )


def _has_range(contender: Contender) -> bool:
    """An estimate with no interval would look surer than all the others."""
    return is_finite(contender.estimate.value) and span(contender.estimate) is not None


def steps(allowances: Mapping[str, float | str]) -> Chart:
    dots = [
        Dot(value, place, f"{label}: {value:z.2f}", "step", (min(value, 0), max(value, 0)))
        for place, (label, value) in enumerate(allowances.items())
        if not isinstance(value, str)
    ]
    rows = [
        Row(label, value) if isinstance(value, str) else Row(f"{label}: {value:z.1f}")
        for label, value in allowances.items()
    ]
    return Chart(
        "What is left of the claim",
        fitted([0, *(dot.x for dot in dots)], "Sharpe ratio: return for each unit of risk"),
        Axis(len(rows) - 0.5, -0.75, []),
        dots=dots,
        rows=rows,
        stacked=True,
        height=42 * len(rows),
    )


def equity(title: str, run: Run, finding: Finding) -> Chart:
    points = [point for point in run.curve if is_finite(sum(point[1:]))]
    keys = {"after costs": "net", "before costs": "gross", "always long": "always_long"}
    series = {name: [(one.at, getattr(one, key)) for one in points] for name, key in keys.items()}
    # A line that lies on the first says nothing of its own.
    heights = {name: [y for _, y in line] for name, line in series.items()}
    for name in list(series)[1:]:
        if np.allclose(heights[name], heights["after costs"]):
            del series[name]
    series = series if len(series) > 1 else {"": series["after costs"]}
    return _with_memory(line_chart(title, series, "Return", percent=True), finding)


def winnings(stakes: Stakes) -> Chart | None:
    settled = [one for one in stakes.selections if one["clean"] and one["profit"] is not None]
    totals = np.cumsum([0, *(one["profit"] for one in settled)])
    counts = np.unique(np.linspace(0, len(settled), _MOST_POINTS).astype(int)).tolist()
    chart = line_chart("Running profit", {"": [(n, totals[n]) for n in counts]}, "Stakes won")
    return replace(chart, x=replace(chart.x, title="Bets so far")) if settled else None


def running_lead(findings: Findings, finding: Finding) -> Chart | None:
    if finding.role == "baseline":
        return None
    totals = running_totals(findings.table.series(finding.name).shared())
    points = [(step.at or step.n, -step.total) for step in totals]
    if len(points) < 2:
        return None
    chart = line_chart(f"Running lead over {findings.baseline}", {"": points}, "Error saved")
    return _with_memory(chart, finding)


def sequence(finding: Finding, rival: str) -> Chart:
    looks = finding.charts.sequence
    # The first looks are very wide, and would flatten the rest.
    ends = [-end for look in looks[len(looks) // 2 :] for end in (look.low, look.high)]
    return Chart(
        f"Mean lead over {rival}, as outcomes came in",
        fitted(look.at or look.n for look in looks),
        fitted([0, *ends, *(-look.difference for look in looks)], "Mean error saved"),
        lines=[Line([(look.at or look.n, -look.difference) for look in looks])],
        band=[(look.at or look.n, -look.high, -look.low) for look in looks],
    )


def by_period(finding: Finding, rival: str) -> Chart:
    groups = finding.charts.periods
    dots = [_period(place, one) for place, one in enumerate(groups) if is_finite(one.difference)]
    ends = _extent([(dot.y, dot.upright) for dot in dots])
    names = categories([group.value for group in groups])
    return Chart(f"Lead over {rival} by period", names, fitted(ends, "Mean error saved"), dots=dots)


def memory(finding: Finding, rival: str) -> Chart:
    """Skill by half-year, over all rows, with the cutoffs marked."""
    periods = finding.audit.periods
    hits = periods[0].accuracy is not None
    own, theirs = ("accuracy", "baseline_accuracy") if hits else ("loss", "baseline_loss")
    mine, guide = _by_half_year(periods, own), _by_half_year(periods, theirs)
    dots = [_half_year(period, *point) for period, point in zip(periods, mine, strict=True)]
    heights = [y for _, y in mine + guide] + [end for dot in dots for end in dot.upright or ()]
    chart = Chart(
        f"{'Right answers' if hits else 'Error'} before and after its cutoff",
        fitted([periods[0].start, periods[-1].end]),
        fitted(heights, "" if hits else "Mean error: lower is better", percent=hits),
        lines=[Line(mine), Line(guide, "dashed")],
        dots=dots,
        legend={"main": "this forecaster", "dashed": rival} if guide else {},
        height=210,
    )
    return _with_memory(chart, finding)


def reliability(found: Calibration, outcome: str) -> Chart:
    dots = [
        Dot(
            one.forecast,
            one.observed,
            f"{counted(one.n, 'forecast')} averaged {percent(one.forecast)}; "
            f"it happened in {percent(one.observed)}",
            "plain",
            upright=(one.low or 0, one.high or 0),
        )
        for one in found.bins
        if one.forecast is not None and one.observed is not None
    ]
    return Chart(
        f"Calibration: do its chances of “{outcome}” come true?",
        shares(f"The chance that it gave, in {counted(found.n, 'forecast')}"),
        shares("How often it happened"),
        lines=[Line([(point.forecast, point.observed) for point in found.curve]), DIAGONAL],
        band=[(point.forecast, point.low, point.high) for point in found.curve],
        dots=dots,
        histogram=found.histogram,
        width=260,
        height=200,
    )


def coverage(found: Coverage) -> Chart:
    dots = [
        Dot(
            one.nominal,
            one.observed,
            f"{percent(one.observed)} of outcomes fell below its {percent(one.nominal)} quantile",
            upright=(one.low, one.high),
        )
        for one in found.quantiles
    ]
    return Chart(
        "Quantile calibration: do its ranges hold?",
        shares(f"The share that it expected below, in {counted(found.n, 'forecast')}"),
        shares("The share that fell below"),
        lines=[Line([(dot.x, dot.y) for dot in dots]), DIAGONAL],
        dots=dots,
        width=260,
        height=200,
    )


def _with_memory(chart: Chart, finding: Finding) -> Chart:
    """Mark the cutoffs, and shade the time whose questions do not count."""
    audit = finding.audit
    days = {"declared cutoff": audit.declared, "estimated fall": audit.estimate}
    marks = [Mark(day, label) for label, day in days.items() if day and chart.x.holds(day)]
    if not (audit.safe_after and chart.x.share(audit.safe_after) > 0 and audit.periods):
        return replace(chart, marks=marks)
    legend = {**chart.legend, **_REMEMBERED}
    return replace(chart, marks=marks, shaded_until=audit.safe_after, legend=legend)


def _extent(estimates: Sequence[tuple[Place, tuple[float, float] | None]]) -> list[Place]:
    """What an axis must hold. An interval far wider than most runs off it, not to flatten them."""
    intervals = [interval for _, interval in estimates if interval and is_finite(sum(interval))]
    usual = median_low([high - low for low, high in intervals if high > low] or [0])
    ends = [end for low, high in intervals if high - low <= _WIDEST * usual for end in (low, high)]
    return [0, *(middle for middle, _ in estimates), *ends]


def _period(place: int, found: Group) -> Dot:
    """With too few events for a test, p is 1 and the interval is only the range of the score."""
    is_measured = found.p < 1 and not math.isnan(found.high - found.low)
    tip = f"{found.value}: {number(-found.difference, sign='+')} on {counted(found.n, 'forecast')}"
    ends = (-found.high, -found.low) if is_measured else None
    return Dot(place, -found.difference, tip, upright=ends)


def _shortened(name: str) -> str:
    """Names of models differ at their ends as often as at their starts."""
    half = _NAME_ABOVE // 2
    return name if len(name) <= _NAME_ABOVE else f"{name[: half - 1]}…{name[-half:]}"


def _by_half_year(periods: Sequence[PeriodSummary], measure: str) -> list[tuple[date, float]]:
    points = ((one.start + (one.end - one.start) / 2, getattr(one, measure)) for one in periods)
    return [(middle, value) for middle, value in points if value is not None]


def _half_year(period: PeriodSummary, middle: date, value: float) -> Dot:
    tip = f"{period.start} to {period.end}: {number(value)} on {counted(period.n, 'forecast')}"
    interval = None if period.low is None or period.high is None else (period.low, period.high)
    return Dot(middle, value, tip, upright=interval)
