"""Every verdict in words, from its code and its reasons."""

import math
from collections.abc import Sequence

from foreseal.evaluation.findings import Finding, Findings, Versus
from foreseal.evaluation.leaderboard import Match
from foreseal.evaluation.memory import DirectTest, MemoryAudit
from foreseal.evaluation.profit.results import Profit, Stakes
from foreseal.plurals import counted
from foreseal.reporting import terms
from foreseal.reporting.figures import gain, is_finite, listed, share
from foreseal.reporting.terms import score_name as score_name
from foreseal.stats.method import METHOD

_LEAD = "It leads {baseline}{by}, but "
_NO_MEMORY = " If it could not have read the outcomes, name it in `no_memory`."
_REASONS = {
    "baseline": "The one that the others have to beat.",
    "benchmark": "A yardstick with no verdict: it uses what the others could not yet know.",
    "no_forecasts": "It holds positions, so only its profit is judged.",
    "search": "{memory}",
    "unknown_cutoff": "{memory}",
    "memory": "{memory}",
    "recall": "{memory}",
    "no_usable_answer": "It gave no usable answer to a question that counts, so is not compared.",
    "no_baseline_answer": "The baseline, {baseline}, gave no usable answer to compare it with.",
    "baseline_memory": "The baseline, {baseline}, may have known the outcome of every question.",
    "nothing_after_the_fall": "{memory} None of them is left to compare." + _NO_MEMORY,
    "no_last_price": (
        "Its questions have no `last` price to compare it with. Add or name that column, or make "
        "another forecaster the `baseline`."
    ),
    "nothing_shared": "It has no scored question that {baseline} was asked at the same time.",
    "infinite_score": (
        "{certain} gave probability 0 to something that happened, so the log loss is infinite and "
        "cannot be tested. The Brier score can judge this record."
    ),
    "too_few_events": (
        "There are too few independent events to judge: {units}, where a test needs "
        "{fewest}.{why_few}"
    ),
    "not_significant": "{could_be_luck}",
    "many_trials": "It {leads} {baseline}{by}, but among {trials:,} tries that could be luck.",
    "only_after_a_fall": "The difference shows only after a fall in skill that nobody declared.",
    "memory_may_explain": _LEAD + "memory may explain it. {memory}",
    "not_after_the_fall": _LEAD + "not clearly after {recheck_after}. {memory}" + _NO_MEMORY,
    "lost_rounds": _LEAD + "rounds that have neither an answer nor a stamp could explain it.",
    "not_on_time": _LEAD + "not clearly on the questions that both answered on time.",
    "no_release_date": (
        _LEAD
        + "a model often remembers for a year beyond its declared cutoff, and the lead is not "
        "clear after {recheck_after}. Give its release date, as `released`."
    ),
    "answered_later": _LEAD + "it answered later, and does not clearly lead forecasts of like age.",
    "early_resolution": (
        _LEAD
        + "questions that ended early, or that it withdrew from, weigh too much in that. It does "
        "not clearly lead once the time that they lost counts as a tie."
    ),
    "not_beyond_no_skill": _LEAD + "it does not clearly beat {no_skill}, which takes no skill.",
    "lean_on_few_dates": (
        "It {leads} {baseline}{by} through leaning one way on whole dates, and it has too few of "
        "them to tell that from luck."
    ),
    "may_have_stopped_ahead": (
        _LEAD + "with no registered end, stopping when ahead could give so small a lead. "
        "If the end was fixed beforehand, say so with `complete`."
    ),
    "significant_deficit": (
        "Worse than {baseline}. It trails{by} on {judged}, which is beyond luck."
    ),
    "significant_lead": (
        "Better than {baseline}{if_stated}. It leads{by} on {judged}, which is beyond luck."
    ),
}
_GAIN = "It returns {figures}, but "
_PROFIT_REASONS = _REASONS | {
    "nothing_staked": "It staked nothing that can be judged. {memory}",
    "too_few_periods": "A test needs {fewest} independent periods, and it has {units}.",
    "not_significant": "It returns {figures}, which could be luck{among}.",
    "memory_may_explain": _GAIN + "memory may explain it.",
    "not_after_the_fall": _GAIN
    + "its skill falls, and it does not clearly gain after {recheck_after}.",
    "no_release_date": _REASONS["no_release_date"].replace(_LEAD, _GAIN).replace("lead", "gain"),
    "may_have_stopped_ahead": _GAIN
    + "with no registered end, stopping when ahead could give as much.",
    "market_drift": _GAIN
    + "a fixed portfolio could have gained as much from the market's own drift.",
    "no_alpha": _GAIN + "not clearly more than its exposure to the market and to factors explains.",
    "compounds_to_a_loss": _GAIN + "its losses compound to more than its gains.",
    "answered_after_entry": _GAIN + "some answers came after the price that they are entered at.",
    "significant_loss": "Losing money. It returns {figures}, which is beyond luck.",
    "significant_gain": "Profitable{if_stated}. It returns {figures}, which is beyond luck.",
}
# The reasons in a few words, where the code itself does not say it.
_GISTS = {
    "baseline": "the one to beat",
    "benchmark": "uses later information",
    "search": "could search for the outcomes",
    "unknown_cutoff": "its cutoff is unknown",
    "memory": "may remember every outcome",
    "recall": "recalls the outcomes",
    "baseline_memory": "the baseline may remember the outcomes",
    "nothing_shared": "no question in common with the baseline",
    "not_significant": "could be luck",
    "many_trials": "could be luck, among so many tries",
    "memory_may_explain": "memory may explain it",
    "not_after_the_fall": "not clearly ahead since its skill fell",
    "lost_rounds": "lost rounds may explain it",
    "not_on_time": "not clearly ahead on answers that came on time",
    "early_resolution": "early endings or withdrawals may explain it",
    "no_release_date": "may remember past its cutoff",
    "not_beyond_no_skill": "a forecast that takes no skill does as well",
    "lean_on_few_dates": "rests on too few dates",
    "no_alpha": "the market may explain it",
    "market_drift": "the market's drift may explain it",
    "significant_deficit": "behind by more than luck",
    "significant_lead": "ahead by more than luck",
    "significant_loss": "a loss beyond luck",
    "significant_gain": "a gain beyond luck",
}
_PROVISOS = {
    "stated_times": "if made when stated",
    "no_lost_rounds": "if no answer was thrown away in a round that has no stamp",
    "file_order": "if the rows are in time order",
    "no_later_memory": "if it remembers nothing after {safe_after}",
    "complete": "if the record's end was fixed before its outcomes",
    "no_memory": "if it could not have read the outcomes",
    "no_undeclared_memory": "if it does not remember the outcomes throughout",
    "no_leak_in_context": "if nothing that it was shown gave outcomes away",
    "no_survivorship": "if the instruments were not picked for having survived",
    "net_of_costs": "if its returns are after all costs",
    "no_market": "if it did not simply follow a rising market",
    "no_interest": "if its gain is more than interest on cash",
    "no_unseen_crash": "if no crash is still to come that the record is too short to show",
    "no_duplicates": "if no event is in the record under several ids",
    "independent_questions": "if questions of one date share no cause but a common shock",
    "absent_rows": "if the questions that it has no row for were not picked by their outcome",
    "independent_clusters": "if the values of {cluster} are independent",
    "fresh_period": "if this period played no part in choosing it",
}
_NO_SKILL = {
    "constant": "always forecasting the sample's own {}",
    "category": "forecasting each category's own {}",
    "horizon": "forecasting each horizon's own {}",
    "instrument": "forecasting each instrument's own {}",
    "options": "saying one over the number of candidates",
}
_OPENINGS = {"undecided": "Undecided. ", "contaminated": "Contaminated. "}
# Where a record would have to grow more than this many times, a count would mislead.
_MOST_GROWTH = 100
# A record that could miss this much skill is too short to say that there is none.
_PLAIN_SKILL, _SLIGHT_SKILL = 0.15, 0.01


def sentence(finding: Finding, findings: Findings) -> str:
    """A forecaster's verdict, its grounds, and what would settle an open case."""
    said = _OPENINGS.get(finding.verdict or "", "") + reason(finding, findings)
    return f"{said} {outlook(finding, findings, 'it')}".strip()


def reason(finding: Finding, findings: Findings) -> str:
    return _REASONS[finding.reasons[0]].format_map(_facts(finding, findings, finding.provisos))


def gist(code: str) -> str:
    return _GISTS.get(code, code.replace("_", " "))


def is_within_reach(finding: Finding) -> bool:
    more = finding.outlook and finding.outlook.more_questions
    return bool(more and finding.versus and more <= _MOST_GROWTH * finding.versus.events)


def outlook(finding: Finding, findings: Findings, name: str) -> str:
    more, versus = finding.outlook and finding.outlook.more_questions, finding.versus
    if not (more and versus):
        return ""
    if not versus.terms:
        return f"A test of {name} needs at least {counted(more, 'more independent event')}."
    if not is_within_reach(finding):
        if abs(versus.difference) > _SLIGHT_SKILL * versus.baseline_score:
            return f"A verdict on {name} needs a much longer record."
        return f"The gap between {name} and {findings.baseline} is too small to settle."
    unit = terms.units_of(findings) if more > 1 else terms.unit_of(findings)
    return f"If {name} keeps this up, a verdict needs about {_rough(more)} more {unit}."


def rests_on(finding: Finding, findings: Findings, codes: Sequence[str] | None = None) -> list[str]:
    """What a `better` takes on trust, or what a claim with these provisos does."""
    facts = {"safe_after": finding.audit.safe_after, "cluster": findings.protocol.cluster}
    return [
        _PROVISOS[code].format_map(facts) for code in (finding.provisos if codes is None else codes)
    ]


def proven_rounds(findings: Findings) -> str:
    """How much of a live record is proven, and which leads that proves. Empty for any other."""
    if not ((proof := findings.proof) and proof.rounds):
        return ""
    if not proof.proven:
        return "No outside timestamp proves that the forecasts came before the outcomes."
    said = (
        f"In {proof.proven:,} of {counted(proof.rounds, 'round')}, outside timestamps prove that "
        "the forecasts came before the outcomes."
    )
    better = [each for each in findings.forecasters.values() if each.verdict == "better"]
    if stated := [each.name for each in better if "stated_times" in each.provisos]:
        return f"{said} The lead of {listed(stated)} holds only if the rest were made when stated."
    if better and proof.proven < proof.rounds:
        return f"{said} Even the worst case on the rest would change no verdict of better."
    return said


def ended_early(findings: Findings) -> str:
    """Who is judged by the anytime-valid test in a study that reached its end."""
    if findings.interim or not (names := findings.protocol.ended_early):
        return ""
    return (
        f"Retired, or silent for long or at the end: {listed(names)}. Their verdicts "
        "allow for stopping at any time."
    )


def profit_sentence(result: Profit | Stakes, finding: Finding, findings: Findings) -> str:
    return _OPENINGS.get(result.verdict or "", "") + profit_reason(result, finding, findings)


def profit_reason(result: Profit | Stakes, finding: Finding, findings: Findings) -> str:
    test = findings.odds if isinstance(result, Stakes) else findings.trading
    facts = _facts(finding, findings, result.provisos) | {
        "units": result.units,
        "among": f" among {test.trials:,} tries" if test and test.trials > 1 else "",
        "figures": _profit_figures(result, findings),
    }
    facts["memory"] = facts["memory"] if finding.audit.applies else ""
    said = _PROFIT_REASONS[result.reasons[0]].format_map(facts).strip()
    if isinstance(result, Profit) and result.no_return:
        said += f" Rows with no return were not traded: {result.no_return:,}."
    return said


def meeting(match: Match, findings: Findings) -> str:
    """How two forecasters compare with each other."""
    on = f"on the {counted(match.difference.events, terms.unit_of(findings))} that count for both"
    if not match.difference.difference:
        return f"They are level {on}."
    ahead, behind = match[:2] if match.difference.difference < 0 else match[1::-1]
    if match.winner:
        return f"{ahead} beats {behind} {on}, by more than luck explains."
    return (
        f"{ahead} scores better than {behind} {on}, but not clearly enough to call it the winner."
    )


def memory(audit: MemoryAudit) -> str:
    """What a forecaster may have remembered, and what that leaves to judge."""
    if audit.tainted_by == "search":
        return "It could search the web after the outcomes were known, so no question tests it."
    if audit.tainted_by == "unknown cutoff":
        return "Nothing shows where its training data ends, so it may remember every outcome."
    declared = f"Its declared cutoff is {audit.declared}." * bool(audit.declared)
    probed = f"A probe found recall until {audit.recalls_until}." * bool(audit.recalls_until)
    released = f"It was released by {audit.released}." * bool(audit.released)
    if (test := audit.direct_test) and test.in_clean_window and not audit.released:
        end = "so no question tests it." if audit.tainted_by else "so it needs a `released` date."
        parts = [declared, _direct_test(test), f"Its recall is not seen to end, {end}"]
    else:
        parts = [declared, released, probed, _direct_test(test), _fall(audit), _clean_window(audit)]
    return " ".join(filter(None, parts))


def _direct_test(test: DirectTest | None) -> str:
    if test is None:
        return ""
    if not test.recalls:
        return "Asked for the outcomes directly, it does no better than chance."
    said = f"Asked for the outcomes directly, it beats chance by {100 * test.recall:.0f} points"
    if not test.gains_by_it:
        return f"{said}, though its forecasts are not seen to gain by that."
    cause = "That is memory." if test.found else "That may be memory or general knowledge."
    return f"{said}, and its forecasts gain where it is sure. {cause}"


def _fall(audit: MemoryAudit) -> str:
    if audit.status == "not searched":
        return "It was not searched for a fall in skill."
    if audit.status == "not identified" and audit.withholds_better:
        return (
            "It is as accurate as recall would make it, with no fall after that date, and the "
            "record ends too soon to tell skill from a later cutoff."
        )
    if audit.status == "not identified":
        return "No fall in its skill was found."
    if audit.estimate is None:
        return "Its skill falls part-way, as it would where memory ends or questions get harder."
    return f"Its skill falls until about {audit.estimate}, and at the latest {audit.upper}."


def _clean_window(audit: MemoryAudit) -> str:
    if audit.tainted_by:
        return f"No question was asked after {audit.safe_after}, so it may remember them all."
    if audit.needs_release:
        return f"Without a release date, a lead must also hold after {audit.recheck_after}."
    if audit.safe_after:
        return f"Only questions asked after {audit.safe_after} count."
    return "That may be chance, so no question is left out." if audit.recheck_after else ""


def _facts(finding: Finding, findings: Findings, provisos: Sequence[str]) -> dict[str, object]:
    facts: dict[str, object] = {
        "baseline": findings.baseline,
        "memory": memory(finding.audit),
        "recheck_after": finding.audit.recheck_after,
        "fewest": METHOD.fewest_units,
        "trials": findings.trials,
        "no_skill": _NO_SKILL[finding.no_skill or "constant"].format(
            "frequencies" if findings.record.type.labels else "drift and spread"
        ),
        "if_stated": f", {_PROVISOS['stated_times']}" * ("stated_times" in provisos),
    }
    if (found := finding.versus) is None:
        return facts
    scores = {"It": found.score, findings.baseline: found.baseline_score}
    why_few = f" Its {found.events:,} questions share their dates or horizons."
    if not findings.record.identified:
        why_few += " If they are separate events, name the column of their ids as `question`."
    why_few *= found.events != found.units
    cluster = findings.protocol.cluster
    skill = finding.skill and finding.skill.value
    judged = counted(found.events, terms.unit_of(findings))
    lead = {
        "leads": "leads" if found.difference < 0 else "trails",
        "by": f" by {share(abs(skill))}" if skill and is_finite(skill) else "",
        "judged": judged + " too recent to remember" * (finding.clean.n < finding.n),
    }
    return (
        facts
        | lead
        | {
            "could_be_luck": _could_be_luck(finding, found, findings).format_map(facts | lead),
            "certain": " and ".join(name for name, score in scores.items() if math.isinf(score)),
            "units": found.units,
            "why_few": f" Each value of {cluster} counts as one." if cluster else why_few,
        }
    )


def _could_be_luck(finding: Finding, versus: Versus, findings: Findings) -> str:
    no_sign = "No sign of skill yet. " * terms.is_naive(findings)
    reach = finding.outlook.detectable if finding.outlook else 0
    if finding.clean.n < finding.n / 2 and reach > _PLAIN_SKILL * versus.baseline_score:
        noun = terms.units_of(findings) if versus.n == versus.events else "forecasts"
        return (
            f"{no_sign}Only {finding.clean.n:,} of its {finding.n:,} {noun} were too recent to "
            "remember, which is too few to tell."
        )
    if not versus.difference:
        return no_sign + "It is level with {baseline} on {judged}."
    said = "It {leads} {baseline}{by} on {judged}, which could be luck."
    return said if versus.difference < 0 else no_sign + said


def _profit_figures(result: Profit | Stakes, findings: Findings) -> str:
    if isinstance(result, Stakes):
        return f"{gain(result.per_stake.value)} a bet on {counted(result.selected, 'bet')}"
    unit = terms.traded_unit(findings)
    recent = " too recent to remember" * bool(result.before)
    return f"{gain(result.per_trade.value)} a {unit} on {counted(result.trades, unit)}{recent}"


def _rough(count: int) -> str:
    """Round up to two significant digits.

    >>> _rough(7), _rough(1234)
    ('7', '1,300')
    """
    step = 10 ** max(len(str(count)) - 2, 0)
    return f"{-(-count // step) * step:,}"
