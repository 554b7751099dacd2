"""Fills the templates: the page, the notebook display and charts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from foreseal import __version__
from foreseal.evaluation.findings import Findings
from foreseal.evaluation.leaderboard import head_to_head
from foreseal.plurals import counted
from foreseal.reporting import explainer, explorer, html_rows, own_words, pictures, sentences, terms
from foreseal.reporting.answer import answer_to
from foreseal.reporting.answer.parts import Focus, PlainAnswer
from foreseal.reporting.blocks import DisplayTable, Section, by_slug
from foreseal.reporting.charts import Chart
from foreseal.reporting.downloads import Beside, offered
from foreseal.reporting.figures import listed, printable
from foreseal.reporting.sections import sections

# These keep a page small, whatever the record.
_MOST_FEATURED, _MOST_CHARTED, _MOST_ROWS, _MOST_LISTED = 12, 100, 500, 10_000
_MOST_BYTES, _LEAST_EXPLORED, _MOST_EXPLORED = 9_000_000, 500_000, 4_500_000
_TEMPLATES = Path(__file__).with_name("templates")
# No text of a user's can hold it, since markup is escaped.
_DATA = "<!--data-->"


class Page(NamedTuple):
    html: str
    # A sentence on what of the user's it carries, and whether that includes their own words.
    carries: str
    has_text: bool


def report(
    findings: Findings,
    focus: Focus = None,
    *,
    text: bool = True,
    captions: Mapping[str, str] | None = None,
    links: Mapping[str, str] | None = None,
    beside: Beside | None = None,
) -> Page:
    """`captions` has the text of questions by id, where the record lacks it."""
    answer, matches = answer_to(findings, focus), head_to_head(findings)
    record = own_words.with_captions(findings.record, captions or {})
    record = record if text else own_words.without_text(record)
    shown = [findings.forecasters[each.name] for each in _ends(answer.contenders, _MOST_FEATURED)]
    parts = sections(findings, shown, answer.focus, matches)
    parts = (replace(each, blocks=[*_filled_blocks(each, text)]) for each in parts)
    downloads = offered(findings, focus, record, links or {}, beside)
    words = own_words.described(record)
    carried = listed([f"{'the record of ' * downloads.holds_record}who said what", *words])
    page = _fill(
        "report.html",
        findings,
        answer,
        charted=_charted(findings, answer),
        sections=by_slug((part.title, part) for part in parts if part.blocks),
        explainer=explainer.example(findings) if not answer.focus else None,
        downloads=downloads,
        carried=carried,
        data=Markup(_DATA),
    )
    room = min(max(_MOST_BYTES - len(page.encode()), _LEAST_EXPLORED), _MOST_EXPLORED)
    names = list(dict.fromkeys([*(each.name for each in answer.contenders), *record.forecasters]))
    data = explorer.explored(findings, record, names, room) | _entrants(answer, findings, names)
    data["pairs"] = {
        f"{names.index(one)} {names.index(other)}": sentences.meeting(match, findings)
        for match in matches
        for one, other in ((match.first, match.second), (match.second, match.first))
    }
    return Page(
        page.replace(_DATA, _script_data(data)), f"The page carries {carried}.", bool(words)
    )


def notebook(findings: Findings, focus: Focus) -> str:
    return _fill("notebook.html", findings, answer_to(findings, focus))


def svg(chart: Chart) -> str:
    return str(_environment().get_template("chart.svg").module.document(chart))  # type: ignore[attr-defined]


def _fill(template: str, findings: Findings, answer: PlainAnswer, **more: Any) -> str:
    lead = pictures.lead(findings, answer)
    page = _environment().get_template(template)
    return page.render(findings=findings, answer=answer, lead=lead, version=__version__, **more)


def _ends(ranked: Sequence[Any], most: int) -> Sequence[Any]:
    """Where there are too many to show, the worst are shown as fully as the best."""
    return ranked if len(ranked) <= most + 1 else [*ranked[: most // 2], *ranked[-most // 2 :]]


def _charted(findings: Findings, answer: PlainAnswer) -> Iterator[tuple[int, str, list[Any]]]:
    """Each one's place, name and charts. A lone forecaster's do not repeat the opening one."""
    places = list(enumerate(answer.contenders))
    featured = {place for place, _ in _ends(places, _MOST_FEATURED)}
    is_alone = sum(each.is_judged for each in answer.contenders) == 1
    for place, each in _ends(places, _MOST_CHARTED):
        own = pictures.of_forecaster(findings, each.name, answer.focus, in_full=place in featured)
        yield place, each.label, [one for one in own if not (is_alone and one.tells_story)]


def _filled_blocks(section: Section, text: bool) -> Iterator[Any]:
    for block in section.blocks:
        if isinstance(block, DisplayTable):
            if block.rows:
                unshown = [*block.unshown, *["question"] * (not text)]
                yield replace(block, unshown=unshown).top(_MOST_ROWS)
        elif block:
            yield block


def _entrants(answer: PlainAnswer, findings: Findings, names: Sequence[str]) -> dict[str, Any]:
    """A leaderboard of a few gives their reasons in full already."""
    return {
        "names": [printable(terms.called(name, findings)) for name in names],
        "reasons": [
            printable(each.reason) for each in answer.contenders[:_MOST_LISTED] if answer.is_crowded
        ],
        "baseline": names.index(findings.baseline) if findings.baseline in names else None,
    }


def _script_data(data: Mapping[str, Any]) -> str:
    """JSON that cannot end the script element which holds it."""
    return orjson.dumps(data).decode().replace("<", "\\u003c")


def _readable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text("utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_readable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=counted, body=html_rows.body, leaderboard=html_rows.leaderboard
    )
    environment.tests["table"] = lambda block: isinstance(block, DisplayTable)
    environment.globals.update(asset=_asset, terms=terms, most_listed=_MOST_LISTED)
    environment.globals.update(most_charted=_MOST_CHARTED)
    return environment
