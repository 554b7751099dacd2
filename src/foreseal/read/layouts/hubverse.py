"""The model output of forecast hubs, with the hub's target data as the file of outcomes.

A file has one row for each quantile, sample or category, and is named for its round and its model.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath

import polars as pl

from foreseal.background import in_background, wait_for
from foreseal.errors import InputError
from foreseal.read.cells import by_distinct, coded, tidy, tidy_names
from foreseal.read.facts import compound
from foreseal.read.headers import loose
from foreseal.read.ids import ZEROS
from foreseal.read.layouts import Layout
from foreseal.read.long import gathered
from foreseal.read.table import Table

_ROUND = ("reference_date", "origin_date", "forecast_date")
_DAY = ("target_end_date", "date")
_OBSERVED = ("oracle_value", "observation", "value")
_NOT_TASKS = {"output_type", "output_type_id", "value", "model_id", "model", "horizon", *_ROUND}
# The types of output that are judged. Of those that a target has, the first counts.
_OUTPUTS = ("quantile", "sample", "pmf", "median", "mean")
# Counts and shares of one disease lie much further apart than this.
_LIKE_SCALE = 10


def _output_types(table: Table) -> Table:
    """Each target in the best of the ways in which it is stated."""
    ranks = {name: rank for rank, name in enumerate(_OUTPUTS)}
    rank = by_distinct(
        table.frame[table.need("output_type")],
        lambda cells: (
            tidy(cells)
            .str.to_lowercase()
            .replace_strict(ranks, default=len(ranks), return_dtype=pl.UInt8)
        ),
    )
    target = table.frame.get_column(table.find("target") or "", default=rank * 0)
    rows = pl.DataFrame({"rank": rank, "target": target})
    best = rows.select(pl.min("rank").over("target").clip(upper_bound=len(ranks) - 1)).to_series()
    return table.without(rank != best, "rows of other output types")


def _models(table: Table) -> pl.Series:
    if header := table.find("model_id", "model"):
        return table.frame[header]

    def named(paths: pl.Series) -> pl.Series:
        files = pl.Series([PurePath(path).name for path in paths], dtype=pl.String)
        pattern = r"^(?:\d{4}-\d\d-\d\d-)?(.+?)(?:\.(?:csv|gz|parquet|arrow|zip))*$"
        return coded(files.str.extract(pattern))

    return by_distinct(table.file_of_row, named)


def _observed(forecasts: Table, truth: Table, tasks: Sequence[str]) -> pl.Series:
    """Join on the day, and on each other task column that both tables have."""
    names = {task: found for task in tasks if (found := truth.find(task))}
    day, is_known = forecasts.find(*_DAY), truth.find(*_DAY)
    names |= {day: is_known} if day and is_known else {}
    if not names:
        raise truth.lacks("column that the forecasts have", f"Add {', '.join(tasks)}.")

    def key(table: Table, header: str) -> pl.Series:
        if header == table.find(*_DAY):
            return table.times(header, strict=False)
        return by_distinct(table.frame[header], lambda x: tidy(x).str.replace(ZEROS, "$1"))

    outcome = truth.numbers(truth.need(*_OBSERVED), strict=False).cast(pl.String)
    known = pl.DataFrame({ours: key(truth, theirs) for ours, theirs in names.items()})
    if output := truth.find("output_type"):
        is_label = truth.text(output) == "pmf"
        label = pl.when(outcome == "1.0").then(truth.text(truth.need("output_type_id")))
        is_number = ~is_label & (truth.text(output) != "cdf")
        outcome = pl.select(pl.when(is_label).then(label).when(is_number).then(outcome)).to_series()
    known = known.with_columns(outcome=outcome).drop_nulls("outcome")
    if revised := truth.find("as_of"):
        known = known.sort(truth.text(revised).filter(outcome.is_not_null()), maintain_order=True)
    asked = pl.DataFrame({ours: key(forecasts, ours) for ours in names})
    latest = known.unique(list(names), keep="last", maintain_order=True)
    return asked.join(latest, list(names), "left", maintain_order="left")["outcome"]


def _of_the_measured_target(table: Table, truth: Table) -> Table:
    """Target data that names no target holds the one that is forecast in its own units."""
    target = table.find("target")
    if target is None or truth.find("target"):
        return table
    rows = pl.DataFrame(
        {
            "target": table.text(target),
            "middle": table.frame["values"].list.median(),
            "outcome": table.frame["outcome"].cast(pl.Float64, strict=False),
        }
    ).filter(table.frame["type"] != "pmf", pl.col("outcome").is_not_null())
    ratios = rows.group_by("target").agg(ratio=pl.mean("middle") / pl.mean("outcome"))
    alike = ratios.filter(
        pl.col("ratio").is_between(1 / _LIKE_SCALE, _LIKE_SCALE) | (pl.len() == 1)
    )
    if len(alike) != 1 and len(ratios):
        raise InputError(
            f"{truth.name}: it could hold the outcomes of {' or '.join(sorted(ratios['target']))}. "
            "Add a `target` column that says which."
        )
    is_other = ~table.text(target).is_in(alike["target"].implode())
    return table.without(is_other, "forecasts of targets that the file of outcomes lacks")


def _forecasts(table: Table, outcomes: Sequence[Table]) -> Table:
    if not outcomes:
        raise table.lacks("outcome column", "Pass the hub's target data with --outcomes FILE.")
    table, truth = _output_types(table), Table.stacked(outcomes)
    tasks = sorted(
        header for header in table.headers if loose(header) not in map(loose, _NOT_TASKS)
    )
    kind, level, value = map(table.need, ("output_type", "output_type_id", "value"))
    numbers = in_background(partial(table.numbers, strict=False), value)
    table = table.without_columns(value).with_columns(forecaster=_models(table))
    same = [header for header in table.headers if header != level]
    table = gathered(table, same, level, wait_for(numbers))
    table = table.with_columns(type=table.text(kind), outcome=_observed(table, truth, tasks))
    table = _of_the_measured_target(table, truth)
    asked_at = table.times(table.need(*_ROUND))
    if day := table.find(*_DAY):
        # A nowcast's week is over when it is asked, but its count is not yet known.
        table = table.with_columns(
            resolved_at=pl.select(pl.max_horizontal(table.times(day), asked_at)).to_series()
        )
    else:
        tasks += filter(None, [table.find(*_ROUND), table.find("horizon")])
    return table.with_columns(
        question=compound([tidy_names(table.frame[task]) for task in tasks]), asked_at=asked_at
    )


def _before_the_hubverse(table: Table, outcomes: Sequence[Table]) -> Table:
    """The COVID-19 hubs had other headers, and put the horizon in the target's name."""
    kind, level, target = map(table.need, ("type", "quantile", "target"))
    names = {kind: "output_type", level: "output_type_id"}
    cells = table.frame.with_columns(
        table.text(kind).replace("point", "median"),
        table.text(target).str.replace(r"^-?\d+ \w+ ahead ", ""),
    )
    return _forecasts(replace(table, frame=cells.rename(names)), outcomes)


_ROLES = {"question": "question", "forecaster": "forecaster", "outcome": "outcome"}
_OLDER = ["forecast_date", "target", "target_end_date", "location", "type", "quantile", "value"]
_GATHERED = ("output_type_id", "quantile", "value")
_HUB = partial(Layout, columns=_ROLES, reshapes=lambda _: _GATHERED, joins=True, drops_zeros=True)
LAYOUTS = [
    _HUB(["output_type", "output_type_id", "value"], prepare=_forecasts),
    _HUB(_OLDER, prepare=_before_the_hubverse),
    Layout(["date", "location", "location_name", "value"], is_key=True),
    Layout(["target_end_date", "location", "observation"], is_key=True),
    Layout(["target", "location", "oracle_value"], is_key=True),
]
