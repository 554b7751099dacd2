"""Manifold's markets, and its bets, which take the markets as their file of outcomes.

A market's `p` is its pool's weight. The forecast is `probability`, or a bet's `probAfter`.
"""

from collections.abc import Sequence

import polars as pl

from foreseal.read.cells import without_blanks
from foreseal.read.headers import loose
from foreseal.read.layouts import Layout
from foreseal.read.table import Table


def _binary_markets(table: Table, _outcomes: Sequence[Table]) -> Table:
    is_other = pl.Series([loose(each or "") != "binary" for each in table.texts("outcomeType")])
    markets = table.without(is_other, "markets that are not yes or no")
    # MKT pays out at a share between yes and no.
    said = markets.text(header) if (header := markets.find("resolution")) else pl.Series([None])
    return markets.with_columns(outcome=said.cast(pl.String).str.replace("(?i)^mkt$", "push"))


def _bets_that_forecast(table: Table, _outcomes: Sequence[Table]) -> Table:
    """An order that waits, or a redemption, only shows the price that others left."""
    names = ("answerId", "isRedemption", "limitProb", "probBefore", "probAfter")
    answer, redeems, limit, before, after = (
        without_blanks(table.text(header))
        if (header := table.find(name))
        else pl.lit(None, pl.String)
        for name in names
    )
    is_idle = redeems.str.contains("(?i)^(true|1)$") | (limit.is_not_null() & (before == after))
    reasons = {
        "bets on markets that are not yes or no": answer.is_not_null(),
        "redemptions and waiting orders": is_idle,
    }
    table = table.with_columns(**table.frame.with_columns(**reasons)[[*reasons]].to_dict())
    for reason in reasons:
        table = table.without(table.frame[reason], reason).without_columns(reason)
    return table


LAYOUTS = [
    Layout(
        ["id", "outcomeType", "mechanism", "probability"],
        {
            "question": "id",
            "p": "probability",
            "outcome": "outcome",
            "resolved": "isResolved",
            "resolved_at": "resolutionTime",
        },
        _binary_markets,
    ),
    Layout(
        ["contractId", "probAfter", "createdTime"],
        {
            "question": "contractId",
            "forecaster": "userId",
            "p": "probAfter",
            "asked_at": "createdTime",
            # A bet's `outcome` is the side that it took.
            "outcome": "",
        },
        _bets_that_forecast,
    ),
]
