"""The standings in plain words, and what a contest's amendments changed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from foreseal.evaluation.findings import Finding, Findings
from foreseal.ledger.entries import Version
from foreseal.plurals import counted
from foreseal.reporting.figures import listed, number, written
from foreseal.reporting.sentences import reason

_TOO_FEW = ("too_few_events", "nothing_shared")
_IF_STATED = ", if the unproven rounds were made when stated"
_LUCK = ("not_significant", "many_trials")


@dataclass(frozen=True)
class Ruling:
    """A forecaster's verdict when the record was last judged, and its score then."""

    verdict: str | None
    sentence: str
    score: float | None


class ShownStanding(NamedTuple):
    name: str
    # Its verdict, or else its role.
    badge: str
    sentence: str
    figures: str
    score: float | None
    is_playing: bool


def rulings(findings: Findings) -> dict[str, Ruling]:
    return {
        name: Ruling(
            each.verdict or each.role, _sentence(each, findings), findings.score_among(each.scores)
        )
        for name, each in findings.forecasters.items()
    }


def _sentence(finding: Finding, findings: Findings) -> str:
    baseline, versus = findings.baseline, finding.versus
    if finding.role == "baseline":
        return "The simple guess that the others have to beat."
    if finding.role == "benchmark":
        return "A yardstick: it uses what was not known at the seal."
    if finding.verdict == "better":
        doubt = _IF_STATED * ("stated_times" in finding.provisos)
        return f"Better than {baseline}, by more than luck explains{doubt}."
    if finding.verdict == "worse":
        return f"Worse than {baseline}, by more than luck explains."
    if finding.verdict == "contaminated":
        return "It may have known the outcomes, so it is not judged."
    if finding.reasons[0] in _TOO_FEW:
        return "Too few rounds to tell."
    if versus is None or finding.reasons[0] not in _LUCK:
        return reason(finding, findings)
    if not versus.difference:
        return f"Level with {baseline}."
    side = "Ahead of" if versus.difference < 0 else "Behind"
    return f"{side} {baseline}, but that could be luck."


def standings(
    judged: Mapping[str, Ruling], sums: Mapping[str, Mapping[str, float]], version: Version
) -> list[ShownStanding]:
    """Those who still play come first, each group from the lowest score up."""
    known, table = {each["name"]: each for each in version.series}, []
    for name in filter(None, {**judged, **sums}):
        ruling = judged.get(name, Ruling("undecided", "Too few rounds to tell.", None))
        own, series = sums.get(name, {}), known.get(name, {})
        # A built-in baseline has no rows of its own, so its score is that of the last verdict.
        score = own["loss"] / own["scored"] if own else ruling.score
        figures = ", ".join(_figures(score, own, series))
        is_playing = ruling.verdict == "baseline" or bool(series and "until" not in series)
        if not (series or is_playing):
            figures += f", in which another model answered for {name.rpartition('@')[0]}"
        badge = ruling.verdict or ""
        table.append(ShownStanding(name, badge, ruling.sentence, figures, score, is_playing))
    return sorted(table, key=lambda each: (not each.is_playing, each.score is None, each.score))


def headline(table: Iterable[ShownStanding], baseline: str) -> str:
    if not (better := [each for each in table if each.badge == "better"]):
        return f"Nobody has beaten {baseline} by more than luck explains."
    who = listed([each.name for each in better]) + (" has" if len(better) == 1 else " have")
    doubt = _IF_STATED * any(_IF_STATED in each.sentence for each in better)
    return f"{who} beaten {baseline} by more than luck explains{doubt}."


def _figures(
    score: float | None, sums: Mapping[str, float], series: Mapping[str, Any]
) -> Iterator[str]:
    if score is not None:
        yield f"Score {number(score)}"
    if sums.get("called"):
        yield f"right {sums['right'] / sums['called']:.0%} of the time"
    if sums:
        missed = f" ({sums['missed']:,.0f} unanswered)" * bool(sums["missed"])
        yield counted(int(sums["scored"]), "round") + missed
    for key, word in (("since", "joined"), ("until", "retired")):
        if key in series:
            yield f"{word} {series[key]:%Y-%m-%d}"


def amendment_sentence(amendment: Mapping[str, Any]) -> str:
    """Say what an `amendment` entry changed."""
    joined, retired = [each["name"] for each in amendment["joined"]], amendment["retired"]
    said = [f"{name} was replaced by a new series" for name in retired if name in joined]
    said += [f"{name} retired" for name in retired if name not in joined]
    said += [f"{name} joined" for name in joined if name not in retired]
    if stop := amendment["stop"]:
        said.append(f"the end was brought forward to {stop[:19].replace('T', ' ')} UTC")
    moved = tuple(f"forecasters.{name}." for name in (*joined, *retired))
    for key, value in amendment["keys"].items():
        if not (key.startswith(moved) or (stop and key == "end")):
            what = re.sub(r"^forecasters\.(.+)\.", r"\1's ", key)
            said.append(f"{what} {'was removed' if value is None else f'became {written(value)}'}")
    return "; ".join(said) + "."
