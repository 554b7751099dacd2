"""What happened, in the Record's words: a label, a number, "push", "void", or null while open."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from foreseal.core.groups import Groups
from foreseal.core.types.base import ForecastType
from foreseal.core.types.mixed import Mixed
from foreseal.core.types.probability import BINARY
from foreseal.errors import InputError
from foreseal.read.cells import by_distinct, coded, keep, tidy
from foreseal.read.forms import Form
from foreseal.read.headers import loose
from foreseal.read.names import matching_label, meaning, number_in
from foreseal.read.roles import COMMON_NAMES, Roles
from foreseal.read.table import Table

_SAMPLED_ROWS = 20_000
_SAMPLED_OUTCOMES = 200
_UNSCORED = ("push", "void", "open")
_WORDS = pl.Enum([*BINARY, *_UNSCORED])
# What a cell says to void its question, and the headers under which it does.
_VOIDING = {
    ("void",): re.compile(
        "(?:question|resolution|market|event|match|game|outcome|result|bet|settlement)?"
        "(?:status|state)"
    ),
    ("void", "yes"): re.compile("(?:is|was)?(?:void(?:ed)?|annulled|cancell?ed|ambiguous)"),
}
_TICKS = ("x", "✓", "✔")


def meanings(table: Table, header: str) -> pl.Series:
    """Each cell as yes, no, push, void or open; null where it is empty or none of them."""
    return _translated(table, header, meaning, _WORDS)


def yes_or_no(table: Table, header: str) -> pl.Series:
    """A column of outcomes as "yes", "no", "push", "void" or null. Other words are refused.

    A row is open, whatever it holds, where a `resolved` or `status` column says so.
    """
    flag = table.find(*COMMON_NAMES["resolved"])
    return _labelled(table, header, BINARY, _overrides(table, flag, header)).cast(pl.String)


def sampled_outcomes(roles: Roles) -> list[str]:
    header = roles.one("outcome")
    if header is None:
        return []
    cells = roles.table.frame[header].drop_nulls().head(_SAMPLED_ROWS)
    return tidy(cells.unique(maintain_order=True).head(_SAMPLED_OUTCOMES)).drop_nulls().to_list()


def read_outcomes(roles: Roles, form: Form) -> pl.Series | None:
    """None where the table has no outcomes."""
    table = roles.table
    indicators = _indicator_headers(roles, form)
    header = None if indicators else roles.one("outcome")
    overrides = _overrides(table, roles.one("resolved"), header)
    if indicators:
        roles.headers |= {f"outcome_{label}": name for label, name in indicators.items()}
        roles.headers["outcome"] = next(iter(indicators.values()))
        return _from_indicators(table, indicators, form.labels, overrides)
    if header is None:
        return None
    if isinstance(form.type, Mixed):
        return _settled(table.text(header), overrides)
    if form.labels:
        return _labelled(table, header, form.labels, overrides)
    return _numeric(table, header, overrides)


def _translated(
    table: Table, header: str, translate: Callable[[str], str | None], words: pl.Enum
) -> pl.Series:
    def convert(cells: pl.Series) -> pl.Series:
        return pl.Series([text and translate(text) for text in tidy(cells)], dtype=words)

    column = table.frame[header]
    if not isinstance(column.dtype, pl.Categorical):
        column = coded(column.cast(pl.String))
    return by_distinct(column, convert)


def _overrides(table: Table, flag: str | None, outcome: str | None) -> pl.Series | None:
    """Open, void or push where a column beside the outcome says so, and otherwise null."""
    voids = [
        pl.when(_translated(table, header, _flag, _WORDS).is_in(words)).then(pl.lit("void"))
        for words, headers in _VOIDING.items()
        for header in table.headers
        if headers.fullmatch(loose(header)) and header != outcome
    ]
    others = []
    if flag:
        said = meanings(table, flag).cast(pl.String)
        said = said if loose(flag).endswith("status") else said.replace("no", "open")
        others.append(keep(said, said.is_in(_UNSCORED)))
    return pl.select(pl.coalesce(*voids, *others)).to_series() if voids or others else None


def _flag(text: str) -> str | None:
    return "yes" if text.lower() in _TICKS else meaning(text)


def _settled(outcomes: pl.Series, overrides: pl.Series | None) -> pl.Series:
    return outcomes if overrides is None else overrides.cast(outcomes.dtype).fill_null(outcomes)


def _outcome(text: str, labels: Sequence[str]) -> str | None:
    if tuple(labels) == BINARY:
        return meaning(text)
    word = meaning(text)
    return matching_label(text, labels) or (word if word in _UNSCORED else None)


def in_own_words(
    outcomes: pl.Series, places: pl.Series, types: Sequence[ForecastType]
) -> pl.Series:
    """Spell each outcome as the type at its place does. What that does not know stays as it is."""

    def spelled(text: str | None, own: ForecastType) -> str | None:
        if text is None or (not own.labels and (number := number_in(text)) is not None):
            return text and str(number)
        word = _outcome(text, own.labels) or text
        return None if word == "open" and word not in own.labels else word

    rows = pl.DataFrame({"text": outcomes.cast(pl.String), "place": places})
    codes = Groups.of_rows(rows)
    distinct = rows[np.unique(codes, return_index=True)[1]].iter_rows()
    words = pl.Series([spelled(text, types[place]) for text, place in distinct], dtype=pl.String)
    return words.gather(codes)


def _labelled(
    table: Table, header: str, labels: Sequence[str], overrides: pl.Series | None
) -> pl.Series:
    translate = partial(_outcome, labels=labels)
    words = pl.Enum(list(dict.fromkeys([*labels, *_UNSCORED])))
    outcomes = _settled(_translated(table, header, translate, words), overrides)
    allowed = "1 or 0, yes or no" if tuple(labels) == BINARY else ", ".join(labels)
    _refuse_unknown(table, header, outcomes, allowed)
    if tuple(labels) == BINARY:
        _refuse_three_signs(table, header, outcomes == "no")
    return outcomes if "open" in labels else keep(outcomes, outcomes != "open")


def _refuse_three_signs(table: Table, header: str, is_no: pl.Series) -> None:
    """Either of 0 and -1 means no, but beside the other it may mean a tie or an open question."""
    spellings = tidy(table.frame[header].filter(is_no).unique())
    if {0, -1} <= set(map(number_in, spellings)):
        problem = "is ambiguous in a column that also has 0. Write no, push or void, or empty it."
        table.refuse(is_no & table.text(header).str.starts_with("-"), header, problem)


def _numeric(table: Table, header: str, overrides: pl.Series | None) -> pl.Series:
    numbers = table.numbers(header, strict=False)
    if overrides is None and numbers.null_count() == table.frame[header].null_count():
        return numbers
    words = _translated(
        table, header, lambda text: None if text[-1].isdigit() else meaning(text), _WORDS
    )
    words = keep(words, words.is_in(_UNSCORED)).cast(pl.String)
    outcomes = _settled(numbers.cast(pl.String).fill_null(words), overrides)
    _refuse_unknown(table, header, outcomes, "a number")
    return keep(outcomes, outcomes != "open")


def _refuse_unknown(table: Table, header: str, outcomes: pl.Series, allowed: str) -> None:
    if outcomes.null_count():
        table.refuse(
            outcomes.is_null() & table.text(header).is_not_null(),
            header,
            f"is an unknown outcome. Use {allowed}, push or void, or leave it empty while open.",
        )


def _indicator_headers(roles: Roles, form: Form) -> dict[str, str]:
    """The 0/1 column of each label, unless one column holds the outcome."""
    labels, table = form.labels, roles.table
    stated = {label: found[0] for label, found in roles.stated_labels("outcome").items()}
    if not labels or (not stated and ("outcome" in roles.stated or table.find("outcome"))):
        return {}
    found, *others = (_indicators_beside(table, one) for one in form.forecasters.values())
    if not stated and any(other != found for other in others):
        raise InputError(
            f"{table.name}: the columns {', '.join(form.headers)} do not share one outcome. "
            "Evaluate them apart, or name theirs with --column outcome=HEADER."
        )
    for label, header in stated.items():
        found[_label_of(label, labels, lone=len(stated) == 1)] = header
    if found and len(labels) > 2 and (absent := [label for label in labels if label not in found]):
        raise table.lacks(
            f"outcome_{absent[0]} column", f"Pass --column outcome_{absent[0]}=HEADER."
        )
    return found


def _indicators_beside(table: Table, forecasts: Mapping[str, str]) -> dict[str, str]:
    found = {}
    for role, header in forecasts.items():
        label = role.removeprefix("p_") if role != "p" else "yes"
        names = [f"outcome_{label}", f"outcome_{header.split('_', 1)[-1]}", f"{header}_outcome"]
        if role != "answer" and (indicator := table.find(*names)):
            found[label] = indicator
    return found


def _label_of(text: str, labels: Sequence[str], lone: bool) -> str:
    if tuple(labels) != BINARY:
        label = matching_label(text, labels)
    else:
        label = word if (word := meaning(text)) in BINARY else "yes" if lone else None
    if label is None:
        raise InputError(f"--column outcome_{text}: the labels are {', '.join(labels)}. Use one.")
    return label


def _from_indicators(
    table: Table, headers: Mapping[str, str], labels: Sequence[str], overrides: pl.Series | None
) -> pl.Series:
    said = pl.DataFrame(
        {label: _labelled(table, header, BINARY, overrides) for label, header in headers.items()}
    )
    if said.width == 1:
        (label,) = headers
        other = labels[1 - labels.index(label)]
        return said.to_series().cast(pl.String).replace({"yes": label, "no": other})

    def count(word: str) -> pl.Expr:
        return pl.sum_horizontal(pl.all() == word)

    winner = pl.coalesce(pl.when(pl.col(c) == "yes").then(pl.lit(c)) for c in headers)
    outcomes = said.select(
        pl.when((count("yes") == 1) & (count("push") + count("void") == 0)).then(winner)
        .when((count("yes") == 0) & (count("void") > 0)).then(pl.lit("void"))
        .when((count("yes") == 0) & (count("push") > 1)).then(pl.lit("push"))
    ).to_series()  # fmt: skip
    # All zeros is how an open question looks when it is split into 0/1 columns.
    bad = outcomes.is_null() & said.select(count("yes") + count("push") > 0).to_series()
    problem = f"conflicts with its row. Exactly one of {', '.join(headers.values())} must be 1."
    table.refuse(bad, next(iter(headers.values())), problem)
    return outcomes
