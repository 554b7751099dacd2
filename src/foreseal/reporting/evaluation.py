"""The result of an evaluation, and the ways to show and save it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from foreseal.background import refuse_broken_fork
from foreseal.core.protocol import Protocol
from foreseal.core.record import Record
from foreseal.errors import is_command
from foreseal.evaluation.findings import Findings, plain
from foreseal.evaluation.rows import scored_rows
from foreseal.reporting import sentences, summary, terminal
from foreseal.reporting.answer.parts import Focus
from foreseal.reporting.caveats import ask_next, checklists, limits

Place = str | PathLike[str]
_log = logging.getLogger("foreseal")
_ON_FIRST_USE = ("peer", "calibration", "coverage")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Forecasts, the rules that they were judged by, and what was found.

    `evaluate`, `run` and `report` return one. Printed, it is the command's text, and in a notebook
    it shows the answer, its chart and the leaderboard. It can be pickled.

    Examples
    --------
    >>> result = foreseal.evaluate("forecasts.csv")
    >>> result.verdicts.filter(verdict="better")["forecaster"].to_list()
    ['bureau']
    >>> result.save("report.html").name
    'report.html'
    """

    findings: Findings
    # The test of profit that it leads with, where it answers that narrower question.
    focus: Focus = None
    # The text of questions by id, where a study has it and its ledger does not.
    captions: Mapping[str, str] = field(default_factory=dict)

    @property
    def record(self) -> Record:
        return self.findings.record

    @property
    def protocol(self) -> Protocol:
        return self.findings.protocol

    @property
    def verdicts(self) -> pl.DataFrame:
        """Each forecaster's difference from the baseline, with its interval and verdict."""
        return summary.verdicts(self.findings).frame()

    @property
    def scores(self) -> pl.DataFrame:
        """Each forecaster's mean scores, over all of its scored forecasts."""
        return summary.scores(self.findings).frame()

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One row for each forecast, with its scores and the input's own columns.

        `clean` says that the verdict could use the row, and `baseline_score` and `difference` are
        in the score that verdicts rest on. A row that is not scored has nulls there.
        """
        refuse_broken_fork()
        return scored_rows(self.findings)

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table of the report, whole and unrounded, by name."""
        from foreseal.reporting.files import tables

        refuse_broken_fork()
        return {name: each.frame() for name, each in tables(self.findings).items()}

    def to_dict(self) -> dict[str, Any]:
        """Return the findings as plain JSON values: what `--json` prints.

        What does not apply is None, and an infinite score is the text "inf".

        - `questions`: the counts `total`, `scored`, `push`, `void` and `open`.
        - `baseline`, `score`, `align`, `trials`, `interim`, `method`: how the record was judged.
        - `forecasters`: an object for each by name, the baseline included.
        - `proof`: a live study's scored `rounds`, and how many of them are `proven`.
        - `confidence_set`: those that cannot be told from the best.
        - `left_out`: the rows that were set aside, by reason.
        - `resolved_early`: how many questions wait for their `resolves_by`.
        - `limits`: the limits of this evidence, in words.
        - `trading`, `odds`: the tests of profit.

        Each forecaster has these keys:

        - `verdict`, `sentence`: better, worse, undecided or contaminated, and why, in words.
        - `reasons`: the codes of the checks that decided it.
        - `rests_on`: what a `better` takes on trust.
        - `timing`: stamped, stated, replayed or unknown.
        - `outlook`: `detectable`, the edge that this record would show with 80% power, and
          `more_questions`, those needed if the difference seen is the true one.
        - `n`, `missing`, `late`, `scores`: counts and mean scores, over all of its scored rows.
        - `cutoff`: the search for memory. Its `status` is identified, not identified or not
          searched. `estimate` and `upper` date the end of a fall, and `p` is the evidence for one.
          Clean questions come after `safe_after`, and a lead must hold after `recheck_after` too.
          `before`, `after` and the half-year `periods` have scores and a `confident_share` of
          answers at 0.8 or more. No test rests on that, or on `simple_break`, the likeliest single
          break.
        - `clean`: `n` and `scores`, over the rows asked after `safe_after`.
        - `versus`: on the clean rows that the baseline shares: `n`, `difference` (negative is
          better), `low`, `high`, the plain comparison's `p`, and `p_adjusted`. Also the test's
          `units` and `terms`, and `effective_n`, the independent questions that would be as
          precise.
        - `skill`: `value`, `low` and `high` of 1 minus its score over the baseline's.
        - `adds`: `weight`, `low`, `high` and `verdict` of what it adds to the baseline.
        - `views`: the plain comparison on all shared rows (`schedule`), on those that both answered
          `on_time`, and on those that everyone did (`common`).
        - `breakdowns`: the plain comparison in each group of `by`.
        - `versus_constant`, `no_skill`: the comparison with the best that takes no skill.
        - `rank`: `place`, the `low` and `high` that it could be, its `adjusted` mean score, and its
          `group`.
        - `peer`: the `spot` and `averaged` peer scores.
        - `covered`: the questions that it answered, and the share of their open time.
        - `types`: its results for each type of question, in that type's own scores.
        - `calibration`, `coverage`: how well its probabilities or quantiles match what happened.
        - `usage`: a language model's `calls`, `input_tokens`, `output_tokens` and `cost`.
        - `abstained`, `versus_masked`: the questions that it declined; the comparison with its
          masked twin.
        - `accuracy`, `checklist`: its share of right answers; the backtest checklist.

        Examples
        --------
        >>> found = foreseal.evaluate("forecasts.csv").to_dict()
        >>> round(found["forecasters"]["bureau"]["skill"]["value"], 2)
        0.2
        """
        refuse_broken_fork()
        found = worded(self.findings, in_full=not self.focus)
        return {"questions": found["questions"], **found[self.focus]} if self.focus else found

    def details(self) -> str:
        """The answer that `print` shows, followed by the evidence for it."""
        return "\n".join(terminal.account(self.findings, self.focus, details=True))

    def to_html(self, *, text: bool = True) -> str:
        """The report: one page that needs no network. `text` is as in `save`."""
        from foreseal.reporting import page

        return page.report(self.findings, self.focus, text=text, captions=self.captions).html

    def save(
        self, path: Place, *, text: bool = True, links: Mapping[str, str] | None = None
    ) -> Path:
        """Write the report, and log what it carries. A reader never sees part of a page.

        Parameters
        ----------
        path
            The page. A record too large to embed is written beside it, in NAME_files.
        text
            Whether the page may carry the text of questions and the forecasters' reasoning.
        links
            Relative paths for any of "record", "protocol" and "template", to link to instead.
        """
        from foreseal.reporting.files import save_report

        path = Path(path).expanduser()
        options = {"text": text, "captions": self.captions, "links": links}
        drawn = save_report(self.findings, path, self.focus, **options)
        if drawn.has_text:
            option = "--no-text" if is_command() else "text=False"
            _log.warning("%s Pass %s to leave the words out.", drawn.carries, option)
        else:
            _log.info(drawn.carries)
        return path

    def save_tables(self, folder: Place, format: str = "csv") -> list[Path]:
        """Write every table as "csv", "markdown" or "latex", and return the paths."""
        from foreseal.reporting.files import save_tables

        return save_tables(self.findings, Path(folder).expanduser(), format)

    def save_charts(self, folder: Place, format: str = "svg") -> list[Path]:
        """Write every chart of every forecaster as "svg" or "png", and return the paths."""
        from foreseal.reporting.files import save_charts

        return save_charts(self.findings, self.focus, Path(folder).expanduser(), format)

    def __repr__(self) -> str:
        return "\n".join(terminal.account(self.findings, self.focus))

    def _repr_html_(self) -> str:
        from foreseal.reporting.page import notebook

        return notebook(self.findings, self.focus)


def worded(findings: Findings, *, in_full: bool = True) -> dict[str, Any]:
    """The findings as plain JSON values, with their sentences."""
    found: dict[str, Any] = plain(findings) | {"limits": limits(findings)}
    checked = checklists(findings)
    for name, finding in findings.forecasters.items():
        own = found["forecasters"][name]
        if in_full:
            own |= {key: plain(getattr(finding, key)) for key in _ON_FIRST_USE}
        own["sentence"] = sentences.sentence(finding, findings)
        own["rests_on"] = sentences.rests_on(finding, findings)
        own["checklist"] = plain(checked.get(name, ()))
        if finding.cutoff:
            own["cutoff"]["sentence"] = sentences.memory(finding.cutoff)
        for key, test in (("trading", findings.trading), ("odds", findings.odds)):
            if test and (result := test.forecasters.get(name)):
                said = sentences.profit_sentence(result, finding, findings)
                found[key]["forecasters"][name] |= {
                    "sentence": said,
                    "rests_on": sentences.rests_on(finding, findings, result.provisos),
                    "cutoff": own["cutoff"],
                    "checklist": own["checklist"],
                    "ask_next": ask_next(finding, findings) if key == "trading" else [],
                }
    return found
