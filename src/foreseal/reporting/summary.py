"""The tables of scores and comparisons, which Python's frames share with the page."""

from dataclasses import replace
from functools import partial
from typing import Any

from foreseal.evaluation.findings import Difference, Finding, Findings
from foreseal.plurals import counted
from foreseal.reporting.blocks import DisplayTable
from foreseal.reporting.figures import Format, decimals_for, number, p_value, percent
from foreseal.reporting.terms import score_name

SHARES: dict[str, Format] = dict.fromkeys(("accuracy", "coverage"), percent)


def standing(finding: Finding) -> str:
    """Its verdict, or the role that explains why it has none."""
    return finding.verdict or ("no verdict" if finding.role == "forecaster" else finding.role)


def compared(difference: Difference | None) -> dict[str, Any]:
    keys = ("n", "difference", "low", "high", "p")
    if difference is None or not difference.n:
        return dict.fromkeys(keys) | {"n": 0}
    return {key: getattr(difference, key) for key in keys}


def comparison_table(title: str, rows: list[dict[str, Any]], note: str = "") -> DisplayTable:
    """A table with the columns of `compared`, where a difference and its interval round alike."""
    keys = ("difference", "low", "high")
    decimals = decimals_for(row[key] for row in rows for key in keys)
    signed: dict[str, Format] = dict.fromkeys(keys, partial(number, decimals=decimals, sign="+"))
    return DisplayTable(title, rows, note, signed | {"p": p_value, "p_adjusted": p_value})


def verdicts(findings: Findings) -> DisplayTable:
    rows = [
        {"forecaster": name, "verdict": standing(finding)}
        | compared(finding.versus)
        | {"p_adjusted": finding.verdict and finding.versus and finding.versus.p_adjusted}
        for name, finding in findings.forecasters.items()
        if name != findings.baseline
    ]
    note = (
        f"The test behind each verdict: its mean {score_name(findings)} minus that of "
        f"{findings.baseline}, on the clean forecasts that both made. Negative is better. The "
        f"interval and the adjusted p allow for {counted(findings.trials, 'try')}."
    )
    # The plain p allows for nothing, and may seem to contradict the verdict.
    return replace(comparison_table("Verdicts", rows, note), unshown=["p"])


def leaderboard(findings: Findings) -> DisplayTable:
    rows = [
        {"place": rank.place, "forecaster": name, "could_be": f"{rank.low} to {rank.high}"}
        | {"adjusted_score": rank.adjusted, "questions": each.covered and each.covered.questions}
        | {"coverage": each.covered and each.covered.time}
        | {"spot_peer": each.peer and each.peer.spot, "peer": each.peer and each.peer.averaged}
        for name, each in findings.forecasters.items()
        if (rank := each.rank)
    ]
    note = (
        f"The adjusted score is the mean {score_name(findings)}, allowing for how hard each one's "
        "questions were. Lower is better. Coverage is the share of the questions' open time for "
        "which it had a forecast. A peer score is above zero where it did better than the others."
    )
    note += " It leaves out answers that may be remembered." * _has_cutoffs(findings)
    return DisplayTable("Places", rows if rows[1:] else [], note, SHARES)


def by_type(findings: Findings) -> list[DisplayTable]:
    rows: dict[str, list[dict[str, Any]]] = {}
    for name, finding in findings.forecasters.items():
        for kind, own in finding.types.items():
            rows.setdefault(kind, []).append({"forecaster": name, "n": own.n, **own.scores})
    return [
        DisplayTable(f"Scores on {kind} questions", each, "", SHARES) for kind, each in rows.items()
    ]


def scores(findings: Findings) -> DisplayTable:
    lapses = any(each.missing or each.late for each in findings.forecasters.values())
    rows = [
        {"forecaster": name, "n": each.n, **each.scores}
        | ({"missing": each.missing, "late": each.late} if lapses else {})
        | ({"abstained": each.abstained} if each.abstained else {})
        for name, each in findings.forecasters.items()
    ]
    note = "These include questions that a model may remember: compare clean scores instead."
    return DisplayTable("Scores", rows, note if _has_cutoffs(findings) else "", SHARES)


def clean_scores(findings: Findings) -> DisplayTable:
    rows = [
        {"forecaster": name, "asked_after": each.cutoff and each.cutoff.safe_after}
        | {"n": each.clean.n, **each.clean.scores}
        for name, each in findings.forecasters.items()
    ]
    note = "Only the questions that were asked too late to be remembered."
    return DisplayTable("Clean scores", rows if _has_cutoffs(findings) else [], note, SHARES)


def intervals(findings: Findings) -> DisplayTable:
    rows = [
        {"forecaster": name, "nominal": band.nominal, "coverage": band.observed}
        | {"low": band.low, "high": band.high, "width": band.width}
        | {"of_price": band.scaled_width}
        for name, each in findings.forecasters.items()
        if each.coverage
        for band in each.coverage.intervals
    ]
    note = "Of clean answers that came on time. Width buys coverage, so read the two together."
    formats = dict.fromkeys(("nominal", "coverage", "low", "high", "of_price"), percent)
    return DisplayTable("Coverage and width", rows, note, formats)


def masking(findings: Findings) -> DisplayTable:
    rows = [
        {"forecaster": name, "masked": twin.masked, "questions": part} | compared(difference)
        for name, each in findings.forecasters.items()
        if (twin := each.versus_masked)
        for part, difference in (("may be remembered", twin.remembered), ("clean", twin.clean))
        if difference
    ]
    note = (
        f"Mean {score_name(findings)} with names minus that with masks. Negative means that names "
        "help, which on remembered questions is a sign of memory. These are not adjusted."
    )
    return comparison_table("Named against masked", rows, note)


def usage(findings: Findings) -> DisplayTable:
    rows = [
        {"forecaster": name, **vars(each.usage)}
        for name, each in findings.forecasters.items()
        if each.usage
    ]
    return DisplayTable("Usage", rows)


def _has_cutoffs(findings: Findings) -> bool:
    return any(each.clean.n < each.n for each in findings.forecasters.values())


def breakdowns(findings: Findings) -> list[DisplayTable]:
    rows: dict[str, list[dict[str, Any]]] = {}
    for name, finding in findings.forecasters.items():
        for by, groups in finding.breakdowns.items():
            labelled = ({"forecaster": name, "group": one.value} | compared(one) for one in groups)
            rows.setdefault(by, []).extend(labelled)
    note = "These are not adjusted: among many groups, some differ by chance."
    return [comparison_table(f"By {by}", groups, note) for by, groups in rows.items()]
