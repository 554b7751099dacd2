"""Rows that hold an outcome and no forecast."""

from collections.abc import Sequence

import polars as pl

from foreseal.read.facts import Conventions, question_ids, read_facts
from foreseal.read.forms import find_forms
from foreseal.read.ids import ID_NAMES
from foreseal.read.long import is_blank
from foreseal.read.outcomes import sampled_outcomes
from foreseal.read.roles import Roles


def bare_rows(roles: Roles, given: Conventions) -> pl.Series | None:
    """Those that name no forecaster or, with no column of names, a series' earlier history."""
    table, who = roles.table, roles.one("forecaster")
    is_bare = is_blank(table, who) if who else pl.repeat(True, len(table), eager=True)
    if not (is_bare.any() and (forms := find_forms(roles, sampled_outcomes(roles), None))):
        return None
    if not who and (forms[0].labels or roles.one("type")):
        return None
    for header in forms[0].headers:
        if not (is_bare := is_bare & is_blank(table, header)).any():
            return None
    if not who:
        facts = read_facts(roles, (), given)
        if (times := facts.get("asked_at", facts.get("resolved_at"))) is None:
            return None
        # Any later row is one that the forecaster passed over.
        is_bare &= (times < (times.filter(~is_bare).min() or times.min())).fill_null(False)
    return is_bare if is_bare.any() else None


def by_id(truths: Sequence[Roles], forecasts: Sequence[Roles]) -> dict[str, list[str]]:
    """Name the column of ids, where the truths have several for one title."""
    tables = [each.table for each in (*truths, *forecasts)]
    for name in (name for name in ID_NAMES if all(table.has(name) for table in tables)):
        for each in (each for each in truths if "question" not in each.stated):
            titles, ids = question_ids(each), each.table.text(each.table.need(name))
            if titles is not None and titles.n_unique() < ids.n_unique():
                return {"question": [name]}
    return {}


def as_keys(truths: Sequence[Roles], forecasts: Roles) -> list[Roles]:
    """The truths about a table's questions, as if each were a file of outcomes."""
    keys = []
    if truths and (asked := question_ids(forecasts)) is not None:
        wanted = asked.unique().cast(pl.String).implode()
        for each in truths:
            if (ids := question_ids(each)) is not None and each.one("outcome"):
                table = each.table.filter(ids.cast(pl.String).is_in(wanted))
                empty = {header for header in table.headers if is_blank(table, header).all()}
                table = table.without_columns(*empty - {*each.all("question")})
                stated = {k: v for k, v in each.stated.items() if table.has(*filter(None, v))}
                keys.append(Roles(table, stated))
    return [key for key in keys if key.one("outcome")]
