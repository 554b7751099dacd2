"""Outcomes that come in a file of their own."""

from collections.abc import Sequence

import polars as pl

from foreseal.errors import InputError
from foreseal.read.doubts import likely_outcome
from foreseal.read.facts import Conventions, other_columns, question_ids, read_facts
from foreseal.read.forms import Form
from foreseal.read.ids import matched
from foreseal.read.outcomes import read_outcomes
from foreseal.read.roles import COMMON_NAMES, Roles, Stated
from foreseal.read.table import Table
from foreseal.read.times import Order


def share_roles(
    table: Table, key: Table, stated: Stated, own: Stated, published: Stated
) -> tuple[Stated, Roles]:
    """The columns stated for the forecasts, and the roles in a file of outcomes.

    A `--column` applies to whichever of the two files has that header. `own` and `published` are
    what the layouts of the two say.
    """
    if not any("question" in each for each in (stated, own, published)):
        stated = {**stated, **_shared_id(table, key)}
    theirs = {role: names for role, names in stated.items() if _has(key, names)}
    ours = {
        role: names for role, names in stated.items() if role not in theirs or _has(table, names)
    }
    ours, theirs = {**own, **ours}, {**published, **theirs}
    if "outcome" in theirs or "outcome" not in stated:
        # Beside a file of outcomes, a column such as "result" is unlikely to be one.
        ours["outcome"] = own.get("outcome", [table.find("outcome") or ""])
    if "asked_at" not in theirs and not Roles(key, theirs).one("resolved_at"):
        # In a file of outcomes, a plain date is the day on which they became known.
        theirs["resolved_at"] = [key.find("date", "fecha", "timestamp") or ""]
    return ours, Roles(key, theirs)


def _shared_id(table: Table, key: Table) -> Stated:
    """An id that both files have, or else all the columns that they share.

    `id` may also be a forecast's own number.
    """
    names = COMMON_NAMES["question"]
    for name in names:
        if (ours := table.find(name)) and (theirs := key.find(name)):
            own, ids = table.text(table.need(*names)), key.text(theirs).implode()
            if not own.equals(table.text(ours)) and 2 * own.is_in(ids).sum() > len(own):
                raise InputError(
                    f"{table.name}: either {own.name!r} or {ours!r} could be the {theirs!r} of "
                    f"{key.name}. Pass --column question={own.name} or --column question={ours}."
                )
            return {"question": [name]}
    if table.find(*names):
        return {}
    taken = {*map(Roles(table, {}).one, ("value", "p", "forecast", "outcome", "forecaster"))}
    shared = [header for header in table.headers if header not in taken and key.has(header)]
    return {"question": shared} if shared else {}


def _has(table: Table, names: Sequence[str]) -> bool:
    return all(table.find(name) for name in names if name)


def about(keys: Sequence[Roles], some: Roles, whole: Roles, order: Order | None) -> list[Roles]:
    """The outcomes of some of a table's questions: those of other types cannot be read alike."""

    def shared(key: Roles, forecasts: Roles) -> pl.Series:
        theirs, ours = question_ids(key), question_ids(forecasts)
        if theirs is None or ours is None:
            return pl.repeat(False, len(key.table), eager=True)
        ours, theirs = matched(ours.unique(), theirs, order)
        return theirs.is_in(ours.implode())

    if not any(shared(key, whole).any() for key in keys):
        return [*keys]
    return [Roles(key.table.filter(shared(key, some)), key.stated) for key in keys]


def join_outcomes(
    rows: pl.DataFrame, roles: Roles, keys: Sequence[Roles], form: Form, given: Conventions
) -> pl.DataFrame:
    """Add each question's outcome, and what else the rows lack. With no outcome, it is open."""
    key = keys[0]
    known = pl.concat((_results(each, form, given) for each in keys), how="diagonal_relaxed")
    ids, theirs = matched(rows["question"], known["question"], given.date_order)
    known = known.with_columns(question=theirs)
    earliest = pl.col("outcome").drop_nulls().first().over("question")
    problem = "conflicts with an earlier outcome of the same question. Correct one of them."
    differs = known.select(pl.col("outcome") != earliest).to_series()
    for each in keys:
        each.table.refuse(differs.head(len(each.table)), each.headers["outcome"], problem)
        differs = differs.slice(len(each.table))
    known = known.drop_nulls("question").sort(pl.col("outcome").is_null(), maintain_order=True)
    known = known.unique("question", keep="first", maintain_order=True)
    indices = range(len(known))
    places = ids.replace_strict(known["question"], indices, default=None, return_dtype=pl.UInt32)
    if places.null_count() == len(places) and len(known):
        raise InputError(
            f"{key.table.name}: none of its questions, such as {known['question'][0]!r}, is among "
            f"the forecasts', such as {ids[0]!r}. Name the id with --column question=HEADER."
        )
    found = known.drop("question").select(pl.all().gather(places))
    if "outcome" in rows.columns:
        differs = rows["outcome"].cast(pl.String) != found["outcome"]
        problem = f"conflicts with the outcome in {key.table.name}. Correct one of them."
        roles.table.refuse(differs, roles.headers["outcome"], problem)
    added = []
    for column in found:
        if column.name not in rows.columns:
            added.append(column)
        elif column.name.endswith(("outcome", "resolved_at")):
            added.append(column.fill_null(rows[column.name].cast(column.dtype)))
    return rows.with_columns(added)


def _results(key: Roles, form: Form, given: Conventions) -> pl.DataFrame:
    table, ids = key.table, question_ids(key)
    if ids is None:
        raise table.lacks("question column", "Name it with --column question=HEADER.")
    outcomes = read_outcomes(key, form)
    if outcomes is None:
        raise table.lacks("outcome column", f"Pass --column outcome={likely_outcome(key)}.")
    facts = read_facts(key, form.labels, given)
    known = pl.DataFrame({"question": ids, "outcome": outcomes, **facts})
    known = known.cast({"question": pl.String, "outcome": pl.String})
    return known.with_columns(**other_columns(key, ()))
