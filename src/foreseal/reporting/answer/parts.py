"""What an answer is made of, and the sentences that answers on skill and on profit share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from foreseal.evaluation.findings import Finding, Findings
from foreseal.plurals import counted
from foreseal.reporting.blocks import DisplayTable
from foreseal.reporting.figures import listed
from foreseal.reporting.sentences import ended_early, proven_rounds, rests_on
from foreseal.reporting.terms import called, unit_of
from foreseal.stats.profit import Range

Focus = Literal["trading", "odds"] | None
_MOST_IN_FULL = 13
_TIMINGS = {
    "stamped": "Outside timestamps prove that {} came before the outcomes.",
    "stated": "Only the record itself says when {} were made.",
    "replayed": "This is a backtest: {} were computed after the outcomes.",
    "unknown": "Nothing shows that {} came before the outcomes.",
}


class Contender(NamedTuple):
    """A line of the leaderboard."""

    name: str
    # As a reader knows it, which differs where it has only a column's name.
    label: str
    # Its verdict, or the role that explains why it has none.
    standing: str
    # Why, in a few words and in full.
    gist: str
    reason: str
    # The figure that the verdict is about. More is better.
    estimate: Range
    is_judged: bool
    # Its missing and late answers.
    missed: int = 0


@dataclass(frozen=True)
class PlainAnswer:
    focus: Focus
    scope: str
    headline: str
    # Short paragraphs, by the question that each answers.
    points: Mapping[str, str]
    # What changes the reading of every verdict.
    cautions: Sequence[str]
    contenders: Sequence[Contender]
    # One row for each of the contenders.
    table: DisplayTable
    # The forecaster whose story it tells: its fall in skill, or what is left of its profit.
    featured: str | None = None
    asks: Sequence[str] = ()
    # The table's columns in which less is better.
    least_first: Sequence[str] = ()

    @property
    def is_crowded(self) -> bool:
        """Whether a page's leaderboard has room only for the gist of each reason."""
        return len(self.contenders) > _MOST_IN_FULL


def scope(findings: Findings) -> str:
    counts, record = dict(vars(findings.questions)), findings.record
    total = counted(counts.pop("total"), unit_of(findings))
    parts = ", ".join(f"{n:,} {status}" for status, n in counts.items() if n)
    aside = f" ({parts})" if findings.questions.scored < findings.questions.total else ""
    asked = record.frame["asked_at"]
    if not record.timed or asked.is_empty():
        return f"{total}{aside}"
    ends = asked.gather([asked.arg_min() or 0, asked.arg_max() or 0]).dt.date()
    return f"{total}{aside}, {' to '.join(dict.fromkeys(map(str, ends)))}"


def cautions(findings: Findings) -> list[str]:
    protocol = findings.protocol
    end = f", {protocol.ends_at:%Y-%m-%d}" if protocol.ends_at else ""
    groups = len({each.rank.group for each in findings.forecasters.values() if each.rank})
    is_cut_short = any(each["stop"] for each in protocol.study.get("amendments", ()))
    remarks = {
        f"Interim: the study has not reached its registered end{end}. The verdicts allow for "
        "looking early.": findings.interim and not is_cut_short,
        f"The host brought forward the registered end{end}. The verdicts allow for stopping at "
        "any time.": is_cut_short,
        ended_early(findings): bool(ended_early(findings)),
        "Development: this period was looked at before these forecasters or rules were chosen, "
        "so it is no longer a fresh test.": protocol.development,
        f"The forecasters fall into {groups:,} groups that share no question, so places in "
        "different groups cannot be compared.": groups > 1,
    }
    return [remark for remark, applies in remarks.items() if applies]


def left_out(findings: Findings) -> str:
    reasons = "; ".join(f"{why} ({n:,})" for why, n in findings.left_out.items())
    return reasons and f"{reasons}."


def timing(findings: Findings) -> str:
    """How far the times can be trusted, and whose they are where that differs."""
    if proven := proven_rounds(findings):
        return proven
    what = "forecasts" if findings.record.type.is_forecast else "positions"
    names: dict[str, list[str]] = {}
    for each in findings.forecasters.values():
        if each.role == "forecaster":
            names.setdefault(each.timing, []).append(each.name)
    return " ".join(
        _TIMINGS[kind].format(f"the {what}" + f" of {listed(who)}" * (len(names) > 1))
        for kind, who in names.items()
    )


def luck(p: float, trials: int, what: str) -> str:
    """An adjusted p-value below one in twenty, as a frequency that is never too flattering.

    >>> luck(0.004, 1, "a lead")
    'Luck alone gives a lead like this less than 1 time in 100.'
    """
    times = next(each for each in (1000, 100, 50, 20) if p * each < 1 or each == 20)
    tries = f", even in {trials:,} tries" * (trials > 1)
    return f"Luck alone gives {what} like this less than 1 time in {times:,}{tries}."


def provisos(claims: Iterable[tuple[Finding, Sequence[str]]], findings: Findings) -> str:
    """What claims with these provisos take on trust. Timing has a sentence of its own."""
    claims = [(each, [code for code in codes if code != "stated_times"]) for each, codes in claims]
    grounds = dict.fromkeys(
        one for each, codes in claims for one in rests_on(each, findings, codes)
    )
    if not grounds:
        return ""
    first, *others = (called(each.name, findings) for each, codes in claims if codes)
    subject = "A verdict in a forecaster's favour" if others else f"The verdict on {first}"
    if sum(each.role == "forecaster" for each in findings.forecasters.values()) == 1:
        subject = "The verdict"
    return f"{subject} holds only {listed(list(grounds), most=12)}."


def headline(
    contenders: Sequence[Contender], findings: Findings, claims: Mapping[str, tuple[str, str]]
) -> str:
    """`claims` has what to say of one and of several, by verdict and with the good one first."""
    judged = [each for each in contenders if each.is_judged]
    if not judged:
        return "There is no forecaster to judge but the baseline."
    if findings.resolved_early and not findings.questions.scored:
        return (
            "Every question resolved before a deadline that the record does not reach, so there is "
            "nothing to judge. If none was left out for being open, drop the deadlines' column."
        )
    if not findings.questions.scored:
        return "No outcome is known yet, so there is nothing to judge."
    claims = {**claims, "contaminated": _CONTAMINATED}
    if len(judged) == 1:
        subject = called(judged[0].name, findings, first=True)
        return f"{subject} {claims[judged[0].standing][0]}."
    noun = "forecaster" if findings.record.type.is_forecast else "strategy"
    field = counted(len(judged), noun)
    good, (one, several) = next(iter(claims.items()))
    standings = {each.standing for each in judged}
    winners = [each.label for each in judged if each.standing == good]
    if len(standings) == 1 and standings != {"undecided"}:
        everyone = field.replace("2", "Both") if len(judged) == 2 else f"All {field}"
        return f"{everyone} {claims[standings.pop()][1]}."
    if not winners:
        nobody = f"Neither {noun}" if len(judged) == 2 else f"None of the {field}"
        return f"{nobody} {claims['none'][0]}."
    if len(winners) == 1:
        return f"Of {field}, only {winners[0]} {one}."
    return f"Of {field}, {listed(winners) if len(winners) <= 3 else f'{len(winners):,}'} {several}."


_CONTAMINATED = (
    "may have known the outcomes, so it cannot be judged",
    "may have known the outcomes, so they cannot be judged",
)


def span(found: Range) -> tuple[float, float] | None:
    return None if math.isnan(found.low) or math.isnan(found.high) else (found.low, found.high)


def joined(points: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Each point's sentences as a paragraph. One with none is left out."""
    paragraphs = {label: " ".join(filter(None, said)) for label, said in points.items()}
    return {label: text for label, text in paragraphs.items() if text}
