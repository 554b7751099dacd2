"""A table's columns as a record's: its questions, times and prices, and its forecasts."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from foreseal.background import in_parallel
from foreseal.core.times import REST_OF_DAY, TIME
from foreseal.core.types.base import ForecastType
from foreseal.core.types.probability import BINARY
from foreseal.core.validation import TIME_COLUMNS
from foreseal.read.cells import (
    by_distinct,
    from_percent,
    is_text,
    keep,
    tidy,
    tidy_names,
    without_blanks,
)
from foreseal.read.headers import split_zone
from foreseal.read.names import matching_label, meaning
from foreseal.read.outcomes import meanings
from foreseal.read.roles import TIME_ROLES, Roles, says_percent
from foreseal.read.table import Table
from foreseal.read.times import Order, is_day_only

_ODDS = re.compile(r"(?i)odds[\s_]+(.+)")
# `make_record` would take a column of such a name for one of its own.
_RESERVED = re.compile(
    "|".join(["question|forecaster|outcome|p|value|last|return|weight|values|odds_.*", *TIME_ROLES])
)
_DEADLINES = ("resolved_at", "due_at", "resolves_by")
# Beside a time column: whether each cell gave a day alone.
_DAY_ONLY = "\0day of {}"


@dataclass(frozen=True)
class Conventions:
    """What a file cannot always say for itself."""

    percent: bool | None = None
    date_order: Order | None = None
    timezone: str = "UTC"


def question_ids(roles: Roles) -> pl.Series | None:
    parts = [tidy_names(roles.table.frame[header], _tidy_id) for header in roles.all("question")]
    return compound(parts) if len(parts) > 1 else next(iter(parts), None)


def _tidy_id(cells: pl.Series) -> pl.Series:
    """pandas writes 12 as 12.0 in a column with a gap, and it must still match 12."""
    ids = tidy(cells)
    return ids.str.replace(r"^(\d+)\.0$", "$1") if ids.str.ends_with(".0").any() else ids


def compound(parts: list[pl.Series]) -> pl.Series:
    """One id from several columns. Escapes keep ("a|b", "c") apart from ("a", "b|c")."""

    def escape(cells: pl.Series) -> pl.Series:
        return cells.cast(pl.String).fill_null("").str.replace_all(r"[|\\]", r"\$0")

    escaped = [by_distinct(part, escape) for part in parts]
    return pl.select(pl.concat_str(escaped, separator="|")).to_series()


def read_facts(roles: Roles, labels: tuple[str, ...], given: Conventions) -> dict[str, pl.Series]:
    """The time, price and odds columns that the table has, by role."""
    dated = {role: header for role in TIME_ROLES if (header := roles.one(role))}
    zones = {header: split_zone(header)[1] for header in dated.values()}
    named = set(filter(None, zones.values()))
    usual = named.pop() if len(named) == 1 and given.timezone == "UTC" else given.timezone

    def times(role: str, header: str) -> dict[str, pl.Series]:
        read = roles.table.times(
            header,
            order=given.date_order,
            zone=zones[header] or usual,
            option="--date-order dmy or --date-order mdy",
            strict=role in TIME_COLUMNS or role in roles.stated,
            ends=role in _DEADLINES,
        )
        is_day = by_distinct(roles.table.frame[header], is_day_only)
        return {role: read, _DAY_ONLY.format(role): is_day}

    facts = {k: v for each in in_parallel(times, dated, dated.values()) for k, v in each.items()}
    for role in ("category", "instrument"):
        if header := next(iter(roles.stated.get(role, ())), None):
            facts[role] = roles.table.text(roles.table.need(header))
    prices = {
        role: roles.one(role) for role in ("last", "return", "weight", "market_return")
    } | _odds_headers(roles, labels)
    for role, header in prices.items():
        # A column of surnames may be headed "last" too.
        if header and roles.table.numbers(header, strict=False).is_not_null().any():
            roles.headers[role] = header
            facts[role] = read_price(roles, header)
        else:
            roles.headers.pop(role, None)
    return facts | {f"factor_{each}": read_price(roles, each) for each in roles.all("factor")}


def other_columns(roles: Roles, forecasts: Iterable[str]) -> dict[str, pl.Series]:
    """The columns with no role, to group or cluster by. The parts of a compound id are too."""
    used = {*forecasts, *roles.headers.values()} - {roles.headers.get("type")}
    if len(parts := roles.all("question")) > 1:
        used -= set(parts)
    others = {}
    for column in roles.table.frame:
        if (header := column.name) not in used:
            name = f"input_{header}" if _RESERVED.fullmatch(header) else header
            others[name] = roles.table.text(header) if is_text(column) else column
    return others


def read_price(roles: Roles, header: str) -> pl.Series:
    numbers = roles.table.numbers(header)
    if not says_percent(header):
        return numbers
    return numbers.zip_with(roles.table.text(header).str.contains("%"), from_percent(numbers))


def _odds_headers(roles: Roles, labels: tuple[str, ...]) -> dict[str, str]:
    given = {match[1]: header for header in roles.free() if (match := _ODDS.fullmatch(header))}
    given |= {label: found[0] for label, found in roles.stated_labels("odds").items()}
    known = {
        meaning(text) if labels == BINARY else matching_label(text, labels): header
        for text, header in given.items()
    }
    return {f"odds_{label}": known[label] for label in labels if label in known}


def with_whole_days(frame: pl.DataFrame) -> pl.DataFrame:
    """Let a bare date mean the end of its day, where other columns tell the time of day.

    A forecast made at 10:00 on the day of resolution is then on time, and the base rate that it
    meets has not seen that day's outcomes.
    """
    flags = {role: _DAY_ONLY.format(role) for role in TIME_ROLES if role in frame.columns}
    clocked = [
        role for role in ("asked_at", "made_at") if role in flags and not frame[flags[role]].all()
    ]
    ends: dict[str, pl.Expr] = {
        role: _end_of_day(role, flags[role]) for role in _DEADLINES if role in flags
    }
    if "resolved_at" in flags:
        asked = pl.col("asked_at") if "asked_at" in flags else pl.lit(None, TIME)
        ends["asked_at"] = asked.fill_null(pl.col("resolved_at"))
    elif clocked == ["made_at"] and "asked_at" in flags:
        ends["resolved_at"] = _end_of_day("asked_at", flags["asked_at"])
    shifts = clocked and any(frame[flag].any() for flag in flags.values())
    return (frame.with_columns(**ends) if shifts else frame).drop(flags.values())


def _end_of_day(role: str, flag: str) -> pl.Expr:
    return pl.when(pl.col(flag)).then(pl.col(role) + REST_OF_DAY).otherwise(pl.col(role))


_log = logging.getLogger("foreseal")
# A few values above 1 are invalid answers. Many, or most, are a column in percent.
_MANY_VALUES = 5
_MANY_SHARE = 0.1


@dataclass
class Scale:
    """`percent` may be meant for only some forecasters, which shows once all files are read."""

    percent: bool | None
    in_fractions: list[str] = field(default_factory=list)
    seen: list[pl.DataFrame] = field(default_factory=list)

    def note(self, answers: pl.DataFrame) -> None:
        fractions = pl.col("value").is_between(0, 1, closed="none").sum()
        seen = answers.group_by("who", "file").agg(pl.max("value"), fractions=fractions)
        self.seen.append(seen.cast({"who": pl.String, "file": pl.String}))

    def spares_some(self) -> bool:
        """Find the forecasters that answer in fractions, although others answer in percent."""
        if not self.seen or not ((seen := pl.concat(self.seen))["value"] > 1).any():
            return False
        is_small, count = pl.max("value") <= 1, pl.sum("fractions")
        # One small answer says little, unless it stands in a file that has no large one.
        seen = seen.with_columns(apart=is_small.over("file"))
        is_spared = (is_small & (count + pl.all("apart") > 1)).over("who")
        self.in_fractions = sorted(set(seen.filter(is_spared)["who"]))
        for name in self.in_fractions:
            _log.warning("%r has no value above 1, so it is not read as percent.", name)
        if odd := sorted(seen.filter("apart", pl.col("fractions") > 1, ~is_spared)["file"]):
            _log.warning(
                "%s may hold fractions, but is read as percent like its forecaster's other files. "
                "If that is wrong, multiply its values by 100.",
                odd[0],
            )
        return bool(self.in_fractions)


def read_forecasts(
    table: Table, headers: Mapping[str, str], form: ForecastType, who: pl.Series, scale: Scale
) -> list[pl.Series]:
    """The columns for `make_record`, from the header of each role. `who` made each row."""
    numeric = {role: header for role, header in headers.items() if role != "answer"}
    values = pl.DataFrame({role: _numbers(table, header) for role, header in numeric.items()})
    if form.labels:
        values = _fractions(table, numeric, values, who, scale)
    if "answer" in headers:
        answers, p = meanings(table, headers["answer"]), pl.col("p")
        values = values.select(
            p=pl.when(answers == "yes").then(p).when(answers == "no").then(1 - p)
        )
    elif values.columns == ["p_no"]:
        values = values.select(p=1 - pl.col("p_no"))
    return values.get_columns()


def _numbers(table: Table, header: str) -> pl.Series:
    """A cell that is no number is a missing answer; a column with none is the wrong column."""
    numbers = table.numbers(header, strict=False)
    if numbers.null_count() == len(numbers):
        problem = "is not a number, and nor is any other cell. Name the forecasts with --column."
        table.refuse(without_blanks(table.text(header)).is_not_null(), header, problem)
    return numbers


def _fractions(
    table: Table,
    headers: Mapping[str, str],
    values: pl.DataFrame,
    who: pl.Series,
    scale: Scale,
) -> pl.DataFrame:
    percent = scale.percent
    declared = any(map(says_percent, headers.values()))
    largest = values.max_horizontal()
    if percent is False or not (percent or declared or (largest > 1).any()):
        return values
    signed = pl.DataFrame({role: _has_sign(table, header) for role, header in headers.items()})
    bare = pl.DataFrame([keep(column, ~signed[column.name]) for column in values])
    largest, header = bare.max_horizontal(), next(iter(headers.values()))
    if declared and not percent and not (largest > 1).any():
        problem = "is under a header that says percent, but no value is above 1."
        table.refuse(largest > 0, header, f"{problem} Pass --percent or --no-percent.")
    answers = pl.DataFrame({"value": largest, "who": who, "file": table.file_of_row})
    if percent:
        scale.note(answers.with_columns(value=100.0) if declared else answers)
        if scale.in_fractions:
            is_spared = who.cast(pl.String).is_in(scale.in_fractions)
            bare = pl.DataFrame([keep(column, ~is_spared) for column in bare])
    elif not declared:
        in_percent = _looks_like_percent(answers)
        if not in_percent.any():
            return values
        _refuse_percent(table, headers, bare, in_percent, marked=signed.max_horizontal().any())
    return pl.DataFrame([from_percent(bare[column.name]).fill_null(column) for column in values])


def _has_sign(table: Table, header: str) -> pl.Series:
    signed = by_distinct(table.frame[header], lambda cells: tidy(cells).str.contains("%"))
    return signed.fill_null(False)


def _looks_like_percent(answers: pl.DataFrame) -> pl.Series:
    """For each row, whether its forecaster seems to answer in percent in its file."""
    above = pl.col("value").is_between(1, 100, closed="right")
    share, distinct = above.mean(), pl.col("value").filter(above).n_unique()
    many = (distinct >= _MANY_VALUES) & (share > _MANY_SHARE)
    # One wild answer from a forecaster with a single row says nothing of its scale.
    most = (share > 0.5) & (pl.col("value").max() > 2)
    most &= (above.sum() > 1) | (answers["who"].n_unique() == 1)
    return answers.select((many | most).fill_null(False).over("who", "file")).to_series()


def _refuse_percent(
    table: Table, headers: Mapping[str, str], bare: pl.DataFrame, suspect: pl.Series, marked: bool
) -> None:
    """Stop, unless percent signs in other cells settle the scale of the whole column."""
    others = bare.max_horizontal().filter(~suspect).drop_nulls()
    if others.is_between(0, 1, closed="none").any() and not (others > 1).any():
        fix = "Others answer in fractions, so add % to these cells, or divide them by 100."
    elif marked:
        return
    else:
        fix = "Pass --percent, or --no-percent to count values above 1 as missing."
    for role, header in headers.items():
        problem = f"is not a probability from 0 to 1, and the column looks like percent. {fix}"
        table.refuse(suspect & (bare[role] > 1), header, problem)
