"""Rows that hold an outcome and no forecast."""

from collections.abc import Sequence

import polars as pl

from foreseal.read.facts import question_ids
from foreseal.read.forms import Form, find_forms
from foreseal.read.ids import ID_NAMES, matched
from foreseal.read.long import is_blank
from foreseal.read.outcomes import sampled_outcomes
from foreseal.read.roles import Roles
from foreseal.read.table import Table
from foreseal.read.times import Order

BARE = "rows with an outcome and no forecast"


def bare_rows(roles: Roles) -> pl.Series | None:
    """Those that name no forecaster and hold no forecast."""
    who = roles.one("forecaster")
    if not (who and is_blank(roles.table, who).any()):
        return None
    forms = find_forms(roles, sampled_outcomes(roles), None)
    return _blank_rows(roles.table, [who, *forms[0].headers]) if forms else None


def history_rows(
    roles: Roles, form: Form, facts: pl.DataFrame, *, is_alone: bool
) -> pl.Series | None:
    """With no column of names, a series' numbers from before its first forecast.

    Any later row with no forecast is one that was passed over. So that skipping does not pay, a
    series that starts late has no more history than the earliest has, and none beside other
    files, which may forecast those rows.
    """
    dated = [role for role in ("asked_at", "resolved_at") if role in facts]
    if form.labels or roles.one("forecaster") or not dated:
        return None
    if (is_empty := _blank_rows(roles.table, form.headers)) is None:
        return None
    times = facts[dated[0]]
    is_early = (times < (times.filter(~is_empty).min() or times.min())).fill_null(False) & is_empty
    if not (is_alone and is_early.any() and (headers := _series_headers(roles, form, times))):
        return is_early
    series = roles.table.groups(headers)
    rows = pl.DataFrame({"series": series, "at": times, "empty": is_empty, "early": is_early})
    at = pl.col("at")
    start = at.filter(~pl.col("empty")).min().over("series")
    most = pl.sum("early").over("series").filter(start == start.min()).min()
    is_history = (at < start) & (at.rank("max").over("series") <= most)
    return is_early | rows.select(is_history.fill_null(False)).to_series()


def _series_headers(roles: Roles, form: Form, times: pl.Series) -> list[str]:
    """The instrument, the id less its time, or the coarsest column that parts a time's rows."""
    table, used = roles.table, {h for role, h in roles.headers.items() if role != "question"}
    parts = [header for header in roles.all("question") if header not in used]
    if named := roles.all("instrument") or (parts if roles.all("question")[1:] else []):
        return named
    if times.n_unique() == len(times):
        return []
    others = (table.frame[h] for h in table.headers if h not in used and h not in form.headers)
    apt = (x for x in others if pl.DataFrame({"a": x, "b": times}).n_unique() == len(times))
    return [each.name for each in sorted(apt, key=pl.Series.n_unique)[:1]]


def _blank_rows(table: Table, headers: Sequence[str]) -> pl.Series | None:
    found = pl.repeat(True, len(table), eager=True)
    for header in headers:
        if not (found := found & is_blank(table, header)).any():
            return None
    return found


def by_id(truths: Sequence[Roles], forecasts: Sequence[Roles]) -> dict[str, list[str]]:
    """Name the column of ids, where the truths have several for one title."""
    tables = [each.table for each in (*truths, *forecasts)]
    for name in (name for name in ID_NAMES if all(table.has(name) for table in tables)):
        for each in (each for each in truths if "question" not in each.stated):
            titles, ids = question_ids(each), each.table.text(each.table.need(name))
            if titles is not None and titles.n_unique() < ids.n_unique():
                return {"question": [name]}
    return {}


def as_keys(truths: Sequence[Roles], forecasts: Roles, order: Order | None) -> list[Roles]:
    """The truths about a table's questions, as if each were a file of outcomes."""
    keys = []
    if truths and (asked := question_ids(forecasts)) is not None:
        for each in truths:
            if (ids := question_ids(each)) is not None and each.one("outcome"):
                wanted, ids = matched(asked.unique(), ids, order)
                table = each.table.filter(ids.is_in(wanted.implode()))
                empty = {header for header in table.headers if is_blank(table, header).all()}
                table = table.without_columns(*empty - {*each.all("question")})
                stated = {k: v for k, v in each.stated.items() if table.has(*filter(None, v))}
                keys.append(Roles(table, stated))
    return [key for key in keys if key.one("outcome")]
