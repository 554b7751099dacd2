"""Who has skill, who is best, how sure that is, and what would change it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foreseal.evaluation.findings import Finding, Findings
from foreseal.evaluation.leaderboard import head_to_head
from foreseal.plurals import counted
from foreseal.reporting import sentences, terms
from foreseal.reporting.answer import parts
from foreseal.reporting.answer.parts import Contender, PlainAnswer
from foreseal.reporting.blocks import DisplayTable
from foreseal.reporting.figures import Format, between, gain, heading, listed, share
from foreseal.reporting.summary import standing
from foreseal.reporting.terms import called
from foreseal.stats.profit import Range

_SMALL_FIELD, _MOST_QUESTIONS = 4, 0.9


def on_skill(findings: Findings) -> PlainAnswer:
    everyone = list(findings.forecasters.values())
    judged = [each for each in everyone if each.role == "forecaster"]
    better = [each for each in judged if each.verdict == "better"]
    contenders, fallen = [_contender(each, findings) for each in everyone], _fallen(findings)
    points = {
        "Beyond the odds": _adds(judged, findings),
        "Memory": [*_memory(fallen, findings), _recall(judged)],
        "Who is best": [_best(findings), *_profits(findings)],
        "How sure": [_certainty(better, judged, findings), parts.timing(findings)],
        "What would change it": [
            parts.provisos(((each, each.provisos) for each in better), findings),
            _next_verdict(judged, findings),
        ],
        "Rows left out": [parts.left_out(findings)],
    }
    return PlainAnswer(
        focus=None,
        scope=parts.scope(findings),
        headline=_headline(contenders, judged, findings),
        points=parts.joined(points),
        cautions=[*parts.cautions(findings), *_uncompared(findings)],
        contenders=contenders,
        table=_leaderboard(contenders, findings),
        least_first=("place", heading(findings.score)),
        featured=fallen[0].name if fallen else None,
    )


def _contender(finding: Finding, findings: Findings) -> Contender:
    skill = finding.skill or Range()
    is_tested = finding.versus and finding.versus.terms
    return Contender(
        name=finding.name,
        label=called(finding.name, findings),
        standing=standing(finding),
        gist=sentences.gist(finding.reasons[0]),
        reason=sentences.reason(finding, findings) + _missed(finding),
        estimate=skill if is_tested else Range(skill.value),
        is_judged=finding.verdict is not None,
        missed=finding.missing + finding.late,
    )


def _missed(finding: Finding) -> str:
    missed = finding.missing + finding.late
    said = f" Missing or late, and so scored as knowing nothing: {counted(missed, 'answer')}."
    return said if missed else ""


def _uncompared(findings: Findings) -> Iterator[str]:
    """A built-in baseline has no forecast of a number without its last price."""
    table = findings.table
    if table.baseline not in table.spans and 0 < len(table.baseline_series) < len(table.schedule):
        compared = np.unique(table.schedule.event[table.baseline_series.slot])
        if others := len(np.unique(table.schedule.event)) - len(compared):
            yield (
                f"The verdicts leave out {counted(others, 'numeric question')}, for want of a "
                "`last` value. Add that column, or make a forecaster the `baseline`."
            )


def _headline(
    contenders: Sequence[Contender], judged: Sequence[Finding], findings: Findings
) -> str:
    rival = findings.baseline
    if terms.is_naive(findings):
        good, shown = ("shows real skill", "show real skill"), "shown real skill"
    else:
        good, shown = (
            (f"really beats {rival}", f"really beat {rival}"),
            f"shown that it beats {rival}",
        )
    claims = {
        "better": good,
        "worse": (f"does worse than {rival}", f"do worse than {rival}"),
        "undecided": (f"has not {shown}", ""),
        "none": (f"has {shown}", ""),
    }
    if findings.questions.scored and {each.reasons[0] for each in judged} == {"too_few_events"}:
        return "There are too few independent outcomes to judge yet."
    said = parts.headline(contenders, findings, claims)
    if not (terms.is_bookmaker(findings) and any(each.versus for each in judged)):
        return said
    if adding := [called(each.name, findings) for each in judged if _does_add(each)]:
        return f"The bookmaker's odds miss something that {listed(adding)} can see. {said}"
    if any(each.verdict == "better" for each in judged):
        return said
    return f"Nothing here clearly adds to the bookmaker's odds. {said}"


def _does_add(finding: Finding) -> bool:
    return finding.adds is not None and finding.adds.verdict == "better"


def _adds(judged: Sequence[Finding], findings: Findings) -> Iterator[str]:
    weights = [(each.adds, each) for each in judged if each.adds and each.adds.is_telling]
    if terms.is_bookmaker(findings) and weights:
        adds, best = max(weights, key=lambda pair: pair[0].low)
        yield "A model can lose to the odds and still know something that they do not."
        yield (
            f"The best mix of the odds and {called(best.name, findings)} gives it a weight of "
            f"{gain(adds.weight)}, likely {between((adds.low, adds.high))}."
        )


def _fallen(findings: Findings) -> list[Finding]:
    """Those whose skill falls so clearly that earlier questions were set aside, the best first."""
    fallen = [
        each
        for each in findings.forecasters.values()
        if each.verdict and each.audit.estimate and each.audit.safe_after and each.audit.periods
    ]
    return sorted(fallen, key=lambda each: _overall(each, findings))


def _overall(finding: Finding, findings: Findings) -> float:
    return math.inf if (score := findings.score_among(finding.scores)) is None else score


def _recall(judged: Sequence[Finding]) -> str:
    names = [each.name for each in judged if (test := each.audit.direct_test) and test.found]
    return f"A direct test found that {listed(names)} can recall outcomes." if names else ""


def _memory(fallen: Sequence[Finding], findings: Findings) -> Iterator[str]:
    if not fallen:
        return
    first, audit = fallen[0], fallen[0].audit
    name = called(first.name, findings, first=True)
    best = min(findings.forecasters.values(), key=lambda each: _overall(each, findings))
    looks = (
        "looks best when every question counts" if len(findings.forecasters) > 2 else "looks good"
    )
    yield (
        f"{name} {looks}, but its skill falls" if best is first else f"{name} loses its skill"
    ) + f" around {audit.estimate:%B %Y}, as it would if it remembered outcomes until then."
    before, after = (side and side.accuracy for side in (audit.before, audit.after))
    if before is not None and after is not None:
        yield f"It was right {before:.0%} of the time until {audit.split_at}, then {after:.0%}."
    if others := sorted(each.name for each in fallen[1:]):
        yield f"The skill of {listed(others)} falls too."


def _best(findings: Findings) -> str:
    ranks = {name: each.rank for name, each in findings.forecasters.items() if each.rank}
    if len(ranks) < 2 or len({rank.group for rank in ranks.values()}) > 1:
        return ""
    leader, *others = ranks
    has_memory = any(each.clean.n < each.n for each in findings.forecasters.values())
    said = "Once memory is left out, " * has_memory + f"{leader} scores best"
    close = [name for name in others if ranks[name].low == 1]
    if close and len(ranks) <= _SMALL_FIELD:
        # A test of the pair can settle what the ranking of all leaves open.
        beaten = {match.second for match in head_to_head(findings) if match.winner == leader}
        close = [name for name in close if name not in beaten]
    if close:
        return f"{said}, but {listed(close, most=3)} could be as good."
    is_clear = findings.forecasters[leader].verdict in ("better", None)
    return f"{said}, by more than luck explains." if is_clear else f"{said} so far."


def _profits(findings: Findings) -> Iterator[str]:
    for how, test in (("Trading", findings.trading), ("Betting", findings.odds)):
        if test and findings.questions.scored:
            paid = [name for name, own in test.forecasters.items() if own.verdict == "profitable"]
            whose = listed([called(name, findings) for name in paid])
            yield f"{how} on {whose} would have paid." if paid else f"{how} shows no clear profit."


def _certainty(better: Sequence[Finding], judged: Sequence[Finding], findings: Findings) -> str:
    if leads := [each.versus.p_adjusted for each in better if each.versus]:
        return parts.luck(max(leads), findings.trials, "leads" if leads[1:] else "a lead")
    reaches = [
        each.outlook.detectable / each.versus.baseline_score
        for each in judged
        if each.outlook and each.versus and each.versus.baseline_score > 0
        if each.outlook.detectable > 0
    ]
    if not reaches:
        return ""
    if (usual := sorted(reaches)[len(reaches) // 2]) >= 1:
        return "The record is so short that even great skill could have been missed."
    more = ", and more in some" * (max(reaches) > 2 * usual)
    return f"Skill of less than about {share(usual)} could have been missed{more}."


def _next_verdict(judged: Sequence[Finding], findings: Findings) -> str:
    """What it would take to settle the case of the one who is nearest to a `better`."""
    hopes = [
        (not each.versus.terms, each.outlook.more_questions, place)
        for place, each in enumerate(judged)
        if each.outlook and each.outlook.more_questions and each.versus
        if each.versus.difference < 0 or not each.versus.terms
    ]
    if not hopes:
        return ""
    nearest = judged[min(hopes)[-1]]
    if any(each.verdict == "better" for each in judged) and not sentences.is_within_reach(nearest):
        return ""
    return sentences.outlook(nearest, findings, called(nearest.name, findings))


def _leaderboard(contenders: Sequence[Contender], findings: Findings) -> DisplayTable:
    everyone = [findings.forecasters[each.name] for each in contenders]
    adds, score = terms.is_bookmaker(findings), heading(findings.score)
    shares = [each.covered.share for each in everyone if each.covered and each.rank]
    # Where all answered much the same questions, their skill says it.
    has_places = len(shares) > 2 and min(shares) < _MOST_QUESTIONS
    rows: list[dict[str, Any]] = [
        {"forecaster": own.label, "verdict": own.standing}
        | {"place": each.rank.place if each.rank and has_places else None}
        | {"adds": each.adds.weight if adds and each.adds and each.adds.is_telling else None}
        | {"skill": own.estimate.value, "likely_range": parts.span(own.estimate)}
        | {terms.units_of(findings): each.versus and each.versus.events}
        | {score: each.versus.score if each.versus else _own_score(each, findings)}
        for own, each in zip(contenders, everyone, strict=True)
    ]
    notes = [
        terms.skill(findings) * any(each.versus for each in everyone),
        "Its likely range is a 95% interval." * any(row["likely_range"] for row in rows),
        terms.error(findings),
        _own_questions(everyone, findings),
        "Places use all of each one's questions, and allow for how hard they were." * has_places,
        "Adds is its weight in the best mix with the odds, where the record can tell."
        * any(row["adds"] is not None for row in rows),
    ]
    formats: dict[str, Format] = {"skill": gain, "adds": gain, "likely_range": between}
    return DisplayTable("Leaderboard", rows, " ".join(filter(None, notes)), formats)


def _own_questions(everyone: Sequence[Finding], findings: Findings) -> str:
    """Why a forecaster's error may be above the baseline's, and its skill above zero."""
    if any(each.clean.n < each.n for each in everyone):
        return "Each is compared on the questions too recent for it to remember."
    versus = [each.versus for each in everyone if each.versus]
    if findings.table.is_standing and len({round(each.baseline_score, 9) for each in versus}) > 1:
        return (
            "Each is compared on its own questions, while its forecasts stood. The baseline's "
            "error over those times may differ from the one shown."
        )
    return "Each is compared on its own questions." * (len({each.events for each in versus}) > 1)


def _own_score(finding: Finding, findings: Findings) -> float | None:
    return None if finding.verdict == "contaminated" else findings.score_among(finding.clean.scores)
