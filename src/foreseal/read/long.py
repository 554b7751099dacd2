"""Forecasts that take several rows, or whose type and options differ from row to row.

All are brought to one shape, with a row for each forecast: its `type`, its `options` (labels,
levels or a grid) and its `values`.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import polars as pl

from foreseal.core.groups import Groups
from foreseal.core.types.base import ForecastType, UnusableError
from foreseal.core.types.distribution import Distribution
from foreseal.core.types.mixed import VALUES
from foreseal.core.types.numeric import Point, Quantiles
from foreseal.core.types.probability import BINARY, Binary, Categorical, of_labels
from foreseal.core.types.samples import Samples
from foreseal.read.cells import by_distinct, coded, tidy, without_blanks
from foreseal.read.headers import loose
from foreseal.read.names import meaning, natural_order, number_in
from foreseal.read.roles import Roles
from foreseal.read.table import Table

OPTIONS = "options"
_NAMES: dict[type[ForecastType], str] = {
    Binary: "binary yesno boolean",
    Categorical: "categorical multiplechoice pmf option nominal",
    Point: "point numeric continuous discrete mean median",
    Quantiles: "quantiles quantile",
    Distribution: "distribution cdf",
    Samples: "samples sample",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# The role that says which number of a forecast a row holds, and that forecast's type.
_LONG_ROLES = {"quantile_level": "quantiles", "sample_id": "samples", "option": "categorical"}
_IDENTITY = ("question", "forecaster", "asked_at", "made_at")
# Levels that differ beyond this many decimals differ by rounding alone, as a float32's do.
_DECIMALS = 7


def from_long(roles: Roles) -> Table | None:
    """Gather a table with a row for each option, quantile or sample. None where it has not."""
    table, role = roles.table, _first_filled(roles, _LONG_ROLES)
    numbers = ("p", "forecast", "value") if role == "option" else ("value", "forecast")
    if role is None or (number := _first_filled(roles, numbers)) is None:
        return None
    level, value, outcome = roles.headers[role], roles.headers[number], roles.one("outcome")
    if roles.one("question"):
        same = [header for each in _IDENTITY for header in roles.all(each)]
    else:
        others = (each for each in table.headers if each not in (level, value, outcome))
        # A row's own number or score is no part of what it forecasts.
        same = [each for each in others if 2 * table.frame[each].n_unique() <= len(table)]
    group = table.groups(same)
    if group.max(initial=0) + 1 == len(table) and role not in roles.stated:
        return None
    if role == "quantile_level":
        table = table.without(is_blank(table, level), "rows with no quantile level")
        table = _without_open_ends(table, same, level, value)
    if role == "option" and outcome:
        table = _with_winners(table, group, level, outcome)
    found = gathered(table, same, level, table.numbers(value, strict=False))
    return found.without_columns(value).with_columns(type=pl.Series([_LONG_ROLES[role]]))


def with_types(roles: Roles) -> Table:
    """Where a long table has amounts beside chances and no `type`, each question's columns tell."""
    table = roles.table
    amounts = _first_filled(roles, ("quantile_level", "sample_id"))
    if not amounts or roles.one("type") or not roles.one("question"):
        return table
    if not _first_filled(roles, ("option", "p")):
        return table
    headers = {name: header for role, name in _LONG_ROLES.items() if (header := roles.one(role))}
    filled = pl.DataFrame({name: ~is_blank(table, header) for name, header in headers.items()})
    filled = filled.with_columns(question=table.groups(roles.all("question")))
    types = (pl.when(pl.col(name).any().over("question")).then(pl.lit(name)) for name in headers)
    found = filled.select(pl.coalesce(*types, pl.lit(Binary.name))).to_series()
    return table.with_columns(type=found) if found.n_unique() > 1 else table


def is_blank(table: Table, header: str) -> pl.Series:
    return by_distinct(table.frame[header], lambda cells: without_blanks(tidy(cells)).is_null())


def _first_filled(roles: Roles, wanted: Iterable[str]) -> str | None:
    """In a table of several types, each leaves the others' columns empty."""
    for role in wanted:
        if header := roles.one(role):
            cells = roles.table.frame[header].drop_nulls()
            if _has_text(cells[:1]) or _has_text(cells.unique()):
                return role
    return None


def _has_text(cells: pl.Series) -> bool:
    return bool(without_blanks(tidy(cells)).count())


def _without_open_ends(table: Table, same: Sequence[str], level: str, value: str) -> Table:
    """Levels 0 and 1 count only where every forecast has them, finite and beside other levels."""
    levels = table.numbers(level, strict=False)
    is_end = levels.is_in([0.0, 100.0 if (levels > 1).any() else 1.0]).fill_null(False)
    if is_end.all() or not is_end.any():
        return table
    is_finite = table.numbers(value, strict=False).is_finite().fill_null(False)
    rows = pl.DataFrame({"group": table.groups(same), "finite": is_end & is_finite, "end": is_end})
    counts = rows.group_by("group").agg(pl.sum("finite"), pl.all("end"))
    is_whole = (counts["finite"] == levels.filter(is_end).n_unique()) & ~counts["end"]
    reason = "rows at levels 0 and 1, which some forecasts lack"
    return table if is_whole.all() else table.without(is_end, reason)


def _with_winners(table: Table, group: Any, option: str, outcome: str) -> Table:
    """Where each row says whether its own option happened, name the one that did."""
    said = by_distinct(
        coded(table.text(outcome)),
        lambda cells: pl.Series([each and meaning(each) for each in cells], dtype=pl.String),
    )
    rows = pl.DataFrame({"said": said, "option": table.text(option), "text": table.text(outcome)})
    is_winner, group = pl.col("said") == "yes", pl.Series(group)
    is_marked = (is_winner.sum() == 1) & (pl.col("said") == "no").any()
    winner = pl.when(is_marked).then(pl.col("option").filter(is_winner).first())
    named = rows.select(winner.otherwise("text").over(group)).to_series()
    return table.with_columns(**{outcome: named})


def gathered(table: Table, same: Sequence[str], level: str, numbers: pl.Series) -> Table:
    """One row for those that agree in the `same` columns, with levels and numbers as lists."""
    group = table.groups(same)
    levels = by_distinct(table.frame[level], lambda cells: coded(tidy(cells).fill_null("")))
    rows = pl.DataFrame({"group": group, OPTIONS: levels, VALUES: numbers}).with_row_index()
    rows = rows.set_sorted("group") if rows["group"].is_sorted() else rows
    lists = (
        rows.rechunk()
        .group_by("group", maintain_order=True)
        .agg(pl.first("index"), OPTIONS, VALUES)
    )
    firsts = table.take(lists["index"]).without_columns(level)
    return firsts.with_columns(**{OPTIONS: lists[OPTIONS], VALUES: lists[VALUES]})


def from_wide(table: Table, labels: Sequence[str], values: pl.DataFrame) -> Table:
    """Columns such as `p_Red`, of which each row fills those of its own question."""
    names = (pl.when(pl.nth(at).is_not_null()).then(pl.lit(x)) for at, x in enumerate(labels))
    lists = values.select(
        pl.concat_list(names).list.drop_nulls().alias(OPTIONS),
        pl.concat_list(pl.all()).list.drop_nulls().alias(VALUES),
    )
    return table.with_columns(type=pl.Series([Categorical.name]), **lists.to_dict())


def read_typed(table: Table, question: Any) -> tuple[list[ForecastType], pl.Series, pl.Series]:
    """The types of a table's questions, each row's place among them, and its numbers.

    `question` has a code for each row. A question's options are all that any forecast of it names,
    and its levels those that most give. An option that a forecast leaves out has no chance.
    """
    kinds = table.filled(table.need("type"))
    listed = table.frame.get_column(table.find(OPTIONS) or "", default=pl.Series([""] * len(table)))
    codes = Groups.of(pl.DataFrame({"a": kinds, "b": listed}).hash_rows()).codes
    firsts = np.unique(codes, return_index=True)[1].tolist()
    shapes = [_shape(table, at, kinds[at], listed[at]) for at in firsts]
    pairs = (
        pl.DataFrame({"question": question, "shape": codes})
        .group_by(pl.all(), maintain_order=True)
        .len()
    )
    pairs = pairs.sort("len", descending=True, maintain_order=True)
    offered = pairs.group_by("question", maintain_order=True).agg("shape")
    types = {
        own: _agreed([shapes[at] for at in own])
        for own in map(tuple, offered["shape"].unique(maintain_order=True))
    }
    members = _as_one(list(dict.fromkeys(types.values())))
    distinct = list(dict.fromkeys(members.values()))
    place = {member: at for at, member in enumerate(distinct)}
    of_question = np.zeros(int(question.max()) + 1, np.uint32)
    of_question[offered["question"].to_numpy()] = [
        place[members[types[tuple(own)]]] for own in offered["shape"].to_list()
    ]
    member = of_question[question]
    return distinct, pl.Series(member), _arranged(table, shapes, codes, distinct, member)


Shape = tuple[type[ForecastType], tuple[Any, ...]]


def _shape(table: Table, at: int, kind: str, listed: Any) -> Shape:
    """Options are a list, its JSON, or text such as red|green|blue."""
    if isinstance(listed, str):
        text, listed = listed, [each.strip() for each in listed.split("|") if listed]
        with suppress(orjson.JSONDecodeError):
            listed = orjson.loads(text) if text.startswith("[") else listed
    options = tuple(map(str, [] if listed is None else listed))
    if (found := KINDS.get(loose(kind))) is None:
        known = ", ".join(names.split()[0] for names in _NAMES.values())
        raise table.error(at, "type", f"{kind!r} is not a type of question. Use one of: {known}.")
    if found in (Quantiles, Distribution, Samples) and not options:
        problem = (
            "this forecast needs `options`: a level, or a draw's number, for each of its values."
        )
        raise table.error(at, None, problem)
    if found in (Quantiles, Distribution):
        numbers: list[Any] = [number_in(each.rstrip("% ")) for each in options]
        if None in numbers:
            raise table.error(
                at, None, f"{options[numbers.index(None)]!r} is not a level. Give a number."
            )
        options = tuple(round(x, _DECIMALS) if found is Quantiles else x for x in numbers)
    if len(set(options)) < len(options):
        twice = next(each for each in options if options.count(each) > 1)
        raise table.error(
            at,
            None,
            f"this forecast has {twice!r} twice. Remove one row, or name what tells them apart "
            "with --column forecaster=HEADER or --column asked_at=HEADER.",
        )
    try:
        _agreed([(found, options)])
    except UnusableError as error:
        raise table.error(at, None, f"this forecast cannot be read: {error}.") from None
    return found, options


def _agreed(shapes: Sequence[Shape]) -> ForecastType:
    """The type of a question whose forecasts have these shapes, the commonest first."""
    kind, options = shapes[0]
    if kind in (Binary, Point):
        return Binary(options) if kind is Binary and len(options) == 2 else kind()
    if kind is not Categorical:
        return kind.numbered(sorted(options))
    labels = natural_order(list(dict.fromkeys(each for _, own in shapes for each in own)))
    if len(labels) < 2 or sorted(map(str, map(meaning, labels))) == list(BINARY):
        return Binary()
    return Categorical(tuple(labels), ordered=False)


def _as_one(types: Sequence[ForecastType]) -> dict[ForecastType, ForecastType]:
    """The order in which options are listed makes no new type. If all share them, it is theirs."""
    first: dict[Any, ForecastType] = {}
    same = {each: first.setdefault(frozenset(each.labels) or each, each) for each in types}
    if len(first) == 1 and types[0].labels:
        return dict.fromkeys(types, of_labels(types[0].labels))
    return same


def _arranged(
    table: Table, shapes: Sequence[Shape], codes: Any, members: Sequence[ForecastType], member: Any
) -> pl.Series:
    """Each row's numbers, in the order of its question's own columns."""
    values = table.frame[table.need(VALUES)]
    if not values.dtype.is_nested():
        cells = tidy(values).str.strip_chars("[]").str.replace_all(r"\s", "").str.split(",")
        values = cells.cast(pl.List(pl.Float64), strict=False)
    pair = Groups.of(pl.Series(codes.astype(np.int64) * len(members) + member)).codes
    firsts = np.unique(pair, return_index=True)[1]
    places = [_places(shapes[codes[at]], members[member[at]]) for at in firsts]
    if not any(places):
        return values
    wanted = pl.Series([each or None for each in places], dtype=pl.List(pl.Int64)).gather(pair)
    padded = pl.concat_list(values, pl.lit(0.0))
    moved = padded.list.gather(wanted.fill_null([]), null_on_oob=True)
    return pl.select(pl.when(wanted.is_null()).then(values).otherwise(moved)).to_series()


def _places(shape: Shape, member: ForecastType) -> list[int]:
    """Where a row has each of its question's numbers. Empty where they are in place already.

    Place −1 holds a zero, and one beyond that holds nothing.
    """
    kind, options = shape
    if kind in (Binary, Point, Samples) or not options:
        return []
    wanted: Sequence[Any] = member.labels[-len(member.columns) :]
    if member.labels == BINARY:
        options = tuple(map(meaning, options))
        if len(options) == 1:
            # A lone row gives the chance of yes. Beside "no", it could be either's.
            return [len(options) + 1] if options == ("no",) else []
    elif isinstance(member, Quantiles):
        scale = 100 if max(options) > 1 else 1
        options, wanted = tuple(round(x / scale, _DECIMALS) for x in options), member.levels
    elif isinstance(member, Distribution):
        wanted = member.grid
    place = {option: at for at, option in enumerate(options)}
    found = [place.get(each, -1 if member.labels else len(options) + 1) for each in wanted]
    return [] if found == list(range(len(options))) else found


def in_fractions(values: pl.Series, percent: bool | None) -> pl.Series:
    """Probabilities that add up to 100 are in percent."""
    values = values.cast(pl.List(pl.Float64))
    adds_to_100 = values.list.sum().is_between(95, 105).sum() > len(values) / 2
    # A lone chance of yes may well be 1%.
    is_whole = values.list.sum().is_between(0.95, 1.05) & (values.list.len() > 1)
    adds_to_1 = is_whole.sum() > len(values) / 2
    is_percent = adds_to_100 if percent is None else percent and not adds_to_1
    return values.list.eval(pl.element() / 100) if is_percent else values
