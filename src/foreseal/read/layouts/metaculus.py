"""Metaculus's forecasts: its own download, and tables that have the question in each row.

A forecast of a number or a date is a CDF, at points that span the question's range.
"""

import ast
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import orjson
import polars as pl

from foreseal.read.cells import without_blanks
from foreseal.read.layouts import Layout
from foreseal.read.table import Table

_FORECASTS = ("probability_yes", "probability_yes_per_category", "continuous_cdf")
# Each column's name here, and its headers in the two kinds of table.
_COLUMNS = {
    "forecaster": ("forecaster", "Forecaster Username", "Forecaster (Anonymized)", "author_id"),
    "asked_at": ("forecast_timestamp", "Start Time"),
    "withdrawn_at": ("End Time",),
    "published_at": ("Open Time", "published_at"),
    "closed_at": ("actual_close_time",),
    "closes_by": ("scheduled_close_time",),
    "spot_at": ("spot_scoring_time", "cp_reveal_time"),
    "resolves_by": ("scheduled_resolve_time",),
    "resolved_at": ("actual_resolve_time", "Resolution Known Time"),
    "weight": ("question_weight",),
    "type": ("type", "Question Type"),
    "options": ("options", "MC Options (All)", "MC Options", "MC Options (Current)"),
    "range_min": ("range_min", "Lower Bound"),
    "range_max": ("range_max", "Upper Bound"),
}
_SHAPE = ("type", "options", "range_min", "range_max", "zero_point", "Continuous Range")


def _number(text: object) -> float | None:
    """A date counts in seconds since 1970, as Metaculus keeps it."""
    with suppress(ValueError):
        return float(str(text))
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(text))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _listed(text: str | None) -> list[object]:
    """The download writes lists as Python does."""
    for parse in (orjson.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return list(parse(text or "[]"))
    return []


def _grid(shape: Sequence[str | None], points: int) -> list[float]:
    low, high, zero = map(_number, shape[2:5])
    listed = [each for each in _listed(shape[5]) if isinstance(each, int | float)]
    if len(listed) == points or low is None or high is None:
        return [float(each) for each in listed]
    if zero is None:
        return np.linspace(low, high, points).tolist()  # type: ignore[no-any-return]
    return (zero + np.geomspace(low - zero, high - zero, points)).tolist()  # type: ignore[no-any-return]


def _question(*shape: str | None) -> tuple[str, str, str | None]:
    """A question's type, its options or grid, and its outcome."""
    kind, options, *_, points, outcome = shape
    if kind == "binary":
        return kind, "", outcome
    if kind == "multiple_choice":
        return kind, orjson.dumps(list(map(str, _listed(options)))).decode(), outcome
    grid = [float(f"{point:.12g}") for point in _grid(shape, int(points or 2))] or [0.0, 1.0]
    span = grid[-1] - grid[0]
    tails = {"below_lower_bound": grid[0] - span, "above_upper_bound": grid[-1] + span}
    number = tails.get(outcome or "", _number(outcome))
    return "distribution", orjson.dumps(grid).decode(), outcome if number is None else str(number)


def _forecasts(table: Table, questions: Sequence[Table]) -> Table:
    if questions:
        table = table.joined(Table.stacked(questions), "question_id")
    elif not table.find("resolution"):
        raise table.lacks("resolution column", "Pass question_data.csv with --outcomes FILE.")
    named = {name: table.find(*headers) for name, headers in _COLUMNS.items()}
    table = table.with_columns(**{k: table.frame[v] for k, v in named.items() if v})
    table = table.without_columns(*{v for k, v in named.items() if v and v != k})
    p, shares, cdf = (without_blanks(table.text(table.need(name))) for name in _FORECASTS)
    # An option that was not on offer at the time has None.
    values = pl.select(pl.coalesce("[" + p + "]", shares, cdf)).to_series()
    shapes = pl.DataFrame(
        {name: pl.Series(table.texts(name), dtype=pl.String) for name in (*_SHAPE, "resolution")}
    ).insert_column(len(_SHAPE), (cdf.str.count_matches(",") + 1).cast(pl.String).alias("points"))
    shapes = shapes.with_columns(pl.max("points").over(table.text(table.need("question_id"))))
    distinct = shapes.unique()
    read = pl.DataFrame(
        [_question(*shape) for shape in distinct.iter_rows()],
        dict.fromkeys(("kind", "listed", "outcome"), pl.String),
        orient="row",
    )
    read = shapes.join(
        distinct.hstack(read), shapes.columns, nulls_equal=True, maintain_order="left"
    )
    if crowd := table.find("Forecaster Count"):
        table = table.with_columns(aggregate=without_blanks(table.text(crowd)).is_not_null())
    return table.without_columns(
        *filter(None, map(table.find, (*_FORECASTS, _SHAPE[-1])))
    ).with_columns(
        type=read["kind"],
        options=read["listed"],
        values=values.str.replace_all("None|null", "0"),
        outcome=read["outcome"],
    )


def _reshaped(_table: Table) -> list[str]:
    return [*_FORECASTS, *(h for name, headers in _COLUMNS.items() for h in headers if h != name)]


LAYOUTS = [
    Layout(
        ["question_id", *_FORECASTS],
        {"question": "question_id", "outcome": "outcome", "resolved": ""},
        _forecasts,
        _reshaped,
        joins=True,
        beside="question_data.csv",
    ),
    Layout(["Question ID", "Question Type", "Resolution", "Question URL"], is_key=True),
]
