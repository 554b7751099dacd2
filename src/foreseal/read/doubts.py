"""Refusals of a table whose forecasts cannot be found, or could be read in another way."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from foreseal.core.types.probability import BINARY
from foreseal.errors import InputError, is_command
from foreseal.read.files import STDIN, name_of
from foreseal.read.forms import Form
from foreseal.read.headers import loose
from foreseal.read.names import meaning
from foreseal.read.outcomes import meanings
from foreseal.read.roles import COMMON_NAMES, Roles, holds_probabilities
from foreseal.read.table import FRAME, Table

_SAMPLE_ROWS = 2000
_FEWEST_RANKED = 3
_UNKNOWN = "HEADER"
_OUTCOME_WORDS = "outcome|result|resol|actual|happen|occur|truth|observ|settle|^won$"
_OUTCOME = re.compile(f"^(?!.*(?:pred|forecast|expect|guess|pick|my)).*(?:{_OUTCOME_WORDS})")
_AFTER_THE_FACT = re.compile(
    f"{_OUTCOME_WORDS}|brier|score|loss|err|rps|return|^ret|pnl|profit|roi|payo|gain|correct|accura"
    "|reali[sz]ed|final|clos|kelly|stake|weight"
)


def no_forecasts(roles: Roles, is_numeric: bool) -> InputError:
    role = "confidence" if "answer" in roles.stated else "value" if is_numeric else "p"
    outcome = roles.one("outcome")
    columns = {
        role: [] if is_numeric else _likely_forecasts(roles, outcome or likely_outcome(roles))
    }
    columns[role] = columns[role] or [_UNKNOWN]
    if not outcome:
        columns["outcome"] = [likely_outcome(roles)]
    what = "forecast column" if is_numeric else "probability column"
    return roles.table.lacks(what, f"Name it:\n  {_command(roles, columns)}")


def _likely_forecasts(roles: Roles, outcome: str) -> list[str]:
    """The columns of probabilities, but for any that could have been worked out from outcomes."""
    table = replace(roles.table, frame=roles.table.frame.head(_SAMPLE_ROWS))
    if outcome not in table.headers:
        return []
    said = meanings(table, outcome).cast(pl.String)
    happened = said.replace_strict({"yes": 1.0, "no": 0.0}, default=None)
    columns = [
        table.numbers(header, strict=False)
        for header in roles.free()
        if header != outcome and holds_probabilities(table, header)
    ]
    columns = [column for column in columns if column.is_between(0, 1).all()]
    return [
        column.name
        for column in columns
        if not _AFTER_THE_FACT.search(loose(column.name))
        and not any(_is_score(column, other, happened) for other in columns if other is not column)
    ]


def _is_score(column: pl.Series, forecast: pl.Series, happened: pl.Series) -> bool:
    """A score of any name is a monotone function of a forecast's error."""
    rows = pl.DataFrame({"a": column, "b": (forecast - happened).abs().round(9)}).drop_nulls()
    ranks = rows.select(pl.corr("a", "b", method="spearman")).item()
    return len(rows) > _FEWEST_RANKED and abs(ranks or 0) > 0.99


def no_outcomes(roles: Roles) -> InputError:
    command = _command(roles, {"outcome": [likely_outcome(roles)]})
    return roles.table.lacks("outcome column", f"Pass --outcomes FILE, or name it:\n  {command}")


def likely_outcome(roles: Roles) -> str:
    """A column of yes and no may as well be a forecaster's own pick, so its name must say more."""
    for header in roles.free():
        words = roles.table.text(header).head(_SAMPLE_ROWS).drop_nulls().unique().to_list()
        senses = set(map(meaning, words))
        if {"yes", "no"} <= senses and None not in senses and _OUTCOME.search(loose(header)):
            return header
    return _UNKNOWN


def refuse_two_candidates(roles: Roles, form: Form) -> None:
    """A market's `p` may be a pool's weight, beside the `probability` that it quotes."""
    (chosen, *more), table = form.headers, roles.table
    if more or form.type.prefix or chosen not in roles.free():
        return
    role = "p" if form.labels else "value"
    for other in filter(None, map(table.find, [*COMMON_NAMES[role], *COMMON_NAMES["forecast"]])):
        if other == chosen or other not in roles.free():
            continue
        own, theirs = (table.numbers(header, strict=False) for header in (chosen, other))
        is_forecast = holds_probabilities(table, other) if form.labels else theirs.count()
        if is_forecast and (own != theirs).any():
            raise InputError(
                f"{table.name}: either {chosen!r} or {other!r} could be the forecast, and they "
                f"differ. Pass --column {role}={chosen} or --column {role}={other}, or both."
            )


def refuse_mixed_forms(roles: Roles, form: Form, others: Sequence[Form]) -> None:
    """A forecaster that answers only in a form that was passed over would seem to miss all."""
    table, who = roles.table, roles.one("forecaster")
    for other in others:
        if who and other.is_standard and bool(other.labels) == bool(form.labels):
            rows = pl.DataFrame({"who": table.text(who), "read": is_filled(table, form)})
            unread = rows.select(~pl.col("read").any().over("who")).to_series()
            table.refuse(
                unread & is_filled(table, other),
                other.headers[0],
                f"is a forecast in another form than {form.headers[0]!r}, which its forecaster "
                "leaves empty. Give all forecasts in one form, or evaluate each form apart.",
            )


def refuse_hidden_confidence(roles: Roles, form: Form) -> None:
    """Beside "no", a probability of 0.9 is likelier that of the answer than that of yes."""
    (header, *more), table = form.headers, roles.table
    if more or form.is_standard or form.labels != BINARY or header not in roles.free():
        return
    if answer := Roles(table, roles.stated).one("answer"):
        said_no = (meanings(table, answer) == "no").fill_null(False)
        high = table.numbers(header, strict=False).filter(said_no) > 0.5
        if high.sum() > 0.9 * high.count():
            table.refuse(
                said_no,
                answer,
                f"stands beside a high {header!r}. Pass --column confidence={header} if that is "
                f"the probability of the answer, or --column p={header} if it is that of yes.",
            )


def refuse_other_answers(roles: Roles, form: Form) -> None:
    """A column headed "prediction" may say what is predicted, and not whether it will happen."""
    table = roles.table
    for own in (each for each in form.forecasters.values() if "answer" in each):
        answers = meanings(table, header := own["answer"])
        if not answers.is_in(["yes", "no"]).any():
            stated = {k: v for k, v in roles.stated.items() if k not in ("answer", "confidence")}
            command = _command(Roles(table, stated), {"question": [header], "p": [own["p"]]})
            problem = f"is not yes or no. If it is the question, say so:\n  {command}"
            table.refuse(answers.is_null() & table.text(header).is_not_null(), header, problem)


def is_filled(table: Table, form: Form) -> pl.Series:
    numbers = [table.numbers(header, strict=False) for header in form.headers]
    return pl.DataFrame(numbers).max_horizontal().is_not_null()


def _command(roles: Roles, columns: dict[str, list[str]]) -> str:
    """A command to copy, which keeps the columns that the user has named already."""
    named, name = {**roles.stated, **columns}, roles.table.name
    if not is_command():
        return f"foreseal.evaluate({'frame' if name == FRAME else repr(name)}, columns={named})"
    flags = [word for role in named for h in named[role] for word in ("--column", f"{role}={h}")]
    return shlex.join(["foreseal", "evaluate", STDIN if name == name_of(STDIN) else name, *flags])
