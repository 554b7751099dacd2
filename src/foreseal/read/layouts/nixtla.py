"""The table of Nixtla's `cross_validation`: a column for each model, and one for each bound."""

import logging
import re
from collections.abc import Sequence
from itertools import takewhile

import polars as pl

from foreseal.read.facts import question_ids
from foreseal.read.forms import find_forms
from foreseal.read.layouts import Layout
from foreseal.read.outcomes import sampled_outcomes
from foreseal.read.roles import Roles
from foreseal.read.table import Table

_log = logging.getLogger("foreseal")
_OWN = ("unique_id", "ds", "cutoff", "y")
_COUNTERS = ("fold", "window", "h", "horizon", "step")
# R writes dots for the dashes.
_QUANTILE = re.compile(r"(?i)(.+)[-._ ](lo|hi|q|ql)[-._ ]?(\d+(?:\.\d+)?)")
# A header's number makes a level by a start and a step: lo-80, hi-80, q-10 and ql0.1.
_LEVELS = {"lo": (0.5, -0.005), "hi": (0.5, 0.005), "q": (0, 0.01), "ql": (0, 1)}
# Whole numbers that are times: years, a spreadsheet's days from 1970, and 202403 or longer.
_CALENDARS = ((1900, 2099), (25_569, 80_000), (190_001, 2**31 - 1))


def _series_headers(table: Table) -> list[str]:
    """Under any other name than `unique_id`, a series' id still stands before `ds`."""
    if header := table.find("unique_id"):
        return [header]
    own, roles = {*map(table.find, _OWN)}, Roles(table, {})
    taken = {*map(roles.one, ("forecaster", "forecast", "value")), *map(table.find, _COUNTERS)}
    others = (h for h in takewhile(lambda h: h not in own, table.headers) if h not in taken)
    return [h for h in others if not (table.numbers(h, strict=False) % 1 > 0).any()]


def _model_headers(table: Table) -> list[str]:
    """None where the table names its forecasts itself, as Prophet's does or a melted one."""
    own = {*map(table.find, (*_OWN, *_COUNTERS)), *_series_headers(table)}
    others = (h for h in table.headers if h not in own and not table.frame[h].dtype.is_temporal())
    found = [h for h in others if _QUANTILE.fullmatch(h) or table.numbers(h, strict=False).count()]
    if any(map(_QUANTILE.fullmatch, found)):
        return found
    roles, points = Roles(table, {}), [h for h in found if not h.endswith(("_lower", "_upper"))]
    is_single = len(points) < 2 or roles.one("forecaster")
    return [] if is_single and find_forms(roles, sampled_outcomes(roles), None) else found


def _prepared(table: Table, _outcomes: Sequence[Table]) -> Table:
    series, models = _series_headers(table), _model_headers(table)
    if not table.has("unique_id"):
        ids = question_ids(Roles(table, {"question": series}))
        if series:
            _log.warning("Series are told apart by %s.", " and ".join(map(repr, series)))
        table = table.with_columns(unique_id=pl.Series(["series"]) if ids is None else ids)
    table = _with_days(table.with_columns(instrument=table.text(table.need("unique_id"))))
    return _by_model(table, models) if models else table


def _by_model(table: Table, columns: Sequence[str]) -> Table:
    """Intervals are judged as quantiles, at the levels that every model has."""
    models: dict[str, dict[str, str]] = {}
    for header in columns:
        if found := _QUANTILE.fullmatch(header):
            start, step = _LEVELS[found[2].lower()]
            models.setdefault(found[1], {})[f"q_{start + step * float(found[3]):g}"] = header
        elif header.lower().endswith(("-median", ".median", " median")):
            models.setdefault(header[: -len("-median")], {})["q_0.5"] = header
        else:
            models.setdefault(header, {})["value"] = header
    if not all("q_0.5" in model for model in models.values()):
        # Beside models with no median, one stands for its model's point.
        for model in (each for each in models.values() if "q_0.5" in each):
            model.setdefault("value", model.pop("q_0.5"))
    shared = [
        role for role in next(iter(models.values()), ()) if all(role in m for m in models.values())
    ]
    if not shared:
        raise table.lacks("column for each model", "Give every model a point, or the same bounds.")
    if unshared := [h for model in models.values() for r, h in model.items() if r not in shared]:
        _log.warning("Left out, since not every model has them: %s.", ", ".join(unshared))
    rows = table.without_columns(*columns)
    return Table.stacked(
        [
            rows.with_columns(
                forecaster=pl.Series([name]),
                type=pl.Series(["numeric"]),
                **{role: table.numbers(headers[role], strict=False) for role in shared},
            )
            for name, headers in models.items()
        ]
    )


def _with_days(table: Table) -> Table:
    """A series with no calendar counts its steps, and their order is all that matters."""
    steps = {h: table.text(h).cast(pl.Int32, strict=False) for h in map(table.need, _OWN[1:3])}
    ds = steps[table.need("ds")]
    is_dated = any(ds.is_between(*each).all() for each in _CALENDARS)
    if is_dated or any(each.has_nulls() for each in steps.values()):
        return table
    _log.warning("`ds` counts steps, which are shown as days from 1970.")
    return table.with_columns(**{header: each.cast(pl.Date) for header, each in steps.items()})


LAYOUTS = [
    Layout(
        _OWN[1:],
        {
            "question": ["unique_id", "ds"],
            "asked_at": "cutoff",
            "resolved_at": "ds",
            "outcome": "y",
        },
        _prepared,
        _model_headers,
    )
]
