"""Would a fixed rule for selecting bets have paid, at the odds on offer at the seal?"""

import math
from dataclasses import replace

import polars as pl

from foreseal.core.protocol import Protocol
from foreseal.core.record import Record
from foreseal.errors import InputError
from foreseal.evaluation.findings import Finding, Findings
from foreseal.evaluation.profit.claims import ProfitClaim, hurdle_for, is_registered, rows_of_each
from foreseal.evaluation.profit.results import OddsStudy, Stakes
from foreseal.read.odds import decimal_odds
from foreseal.stats.mean import Estimate, estimate_mean
from foreseal.stats.panel import Panel
from foreseal.stats.profit import Hurdle, Range
from foreseal.study.model import OddsRules
from foreseal.study.settings import checked

_ROUNDING = 1e-12
_LEAST_BOOK = 0.5
_LISTED = ("question", "asked_at", "selection", "p", "odds", "edge", "result", "profit")


def study_odds(record: Record, protocol: Protocol, findings: Findings) -> OddsStudy:
    rules = checked(OddsRules, protocol.study["odds"], "[odds]")
    hurdle = hurdle_for(protocol, findings)
    each = rows_of_each(record, findings, _selections(record, rules))
    stakes = {finding.name: _stakes(finding, rows, hurdle, findings) for finding, rows in each}
    return OddsStudy(
        rules.model_dump(), is_registered(protocol.study, "odds"), hurdle.trials, stakes
    )


def _selections(record: Record, rules: OddsRules) -> pl.DataFrame:
    """Every row, with the outcome that expects most: null where none expects enough."""
    if not record.type.labels:
        raise InputError("An odds study needs probabilities, and these are forecasts of a price.")
    record = replace(record, frame=record.frame.with_columns(_prices(record)))
    offers = [_offer(record, rules, place) for place in range(len(record.type.labels))]
    best = pl.max_horizontal(offer["edge"] for offer in offers)
    is_selected = (best > rules.min_edge + _ROUNDING) & ~(pl.col("missing") | pl.col("late"))
    chosen = {
        key: pl.coalesce(pl.when(is_selected, one["edge"] == best).then(one[key]) for one in offers)
        for key in offers[0]
    }
    offered = pl.any_horizontal(
        _odds(record, f"odds_{each}").is_not_null() for each in record.type.labels
    )
    facts = ("forecaster", "question", "event", "status", "asked_at", "opens_at", "resolved_at")
    settled = pl.col("won").replace_strict({True: "won", False: "lost"}, default=None)
    return record.frame.select(*facts, offered=offered, **chosen).with_columns(
        result=pl.coalesce(settled, pl.col("status").cast(pl.String)),
        profit=pl.when("won").then("prize").when(~pl.col("won")).then(-1.0),
    )


def _prices(record: Record) -> pl.DataFrame:
    """The record's odds in decimal form. No bookmaker's imply much less than certainty in all."""
    offered, closing = ([f"{kind}_{x}" for x in record.type.labels] for kind in ("odds", "closing"))
    given = pl.selectors.by_name(*offered, *closing, require_all=False)
    prices = decimal_odds(record.frame.select(given.cast(pl.Float64, strict=False)))
    if set(offered) <= set(prices.columns):
        books = pl.sum_horizontal(1 / pl.col(offered), ignore_nulls=False)
        if 0 < (prices.select(books.median()).item() or 0) < _LEAST_BOOK:
            raise InputError(
                f"The columns {', '.join(offered)} hold neither decimal nor American odds: bets "
                "on all outcomes would double the stake. For a price in percent, write 100 / price."
            )
    return prices


def _offer(record: Record, rules: OddsRules, place: int) -> dict[str, pl.Expr]:
    labels, label = record.type.labels, record.type.labels[place]
    p = pl.col(f"p_{label}") if len(labels) > 2 else pl.col("p") if place else 1 - pl.col("p")
    odds = _odds(record, f"odds_{label}")
    prize = (odds - 1) * (1 - rules.commission)
    closing = [1 / _odds(record, f"closing_{each}") for each in labels]
    return {
        "selection": pl.lit(label),
        "p": p,
        "odds": odds,
        "prize": prize,
        "edge": pl.when(odds <= (rules.max_odds or math.inf)).then(p * (1 + prize) - 1),
        "won": pl.col("outcome") == place,
        "closing_value": odds * closing[place] / pl.sum_horizontal(closing, ignore_nulls=False) - 1,
    }


def _odds(record: Record, column: str) -> pl.Expr:
    """Null where there is no such price. Decimal odds are above 1."""
    if column not in record.frame:
        return pl.lit(None, pl.Float64)
    odds = pl.col(column)
    return pl.when(odds.is_finite() & (odds > 1)).then(odds)


def _stakes(finding: Finding, rows: pl.DataFrame, hurdle: Hurdle, findings: Findings) -> Stakes:
    judged = rows.filter("clean", status="scored")
    staked = judged.drop_nulls("profit")
    closed = staked.drop_nulls("closing_value")
    mean, safe = _mean_profit(staked), _mean_profit(staked.filter("safe"))
    verdict = ProfitClaim(finding, hurdle, mean, 1.0, safe, {}).verdict(findings)
    listed = rows.drop_nulls("selection").select(*_LISTED, "closing_value", "clean")
    return Stakes(
        n=judged.height,
        offered=int(judged["offered"].sum()),
        selected=staked.height,
        won=int(staked["won"].sum()),
        mean_odds=float(staked["odds"].sum()) / staked.height if mean else math.nan,
        profit=float(staked["profit"].sum()),
        per_stake=replace(verdict.mean, low=max(verdict.mean.low, -1.0)),
        p_adjusted=verdict.p_adjusted,
        closing_value=_closing_value(closed, hurdle),
        with_closing=closed.height,
        verdict=verdict.code,
        reasons=verdict.reasons,
        provisos=verdict.provisos,
        units=mean.units if mean else 0,
        selections=(listed if findings.record.timed else listed.drop("asked_at")).to_dicts(),
    )


def _mean_profit(staked: pl.DataFrame) -> Estimate | None:
    if not staked.height:
        return None
    profit, prize = staked["profit"].to_numpy(), staked["prize"].to_numpy()
    # Any stake could have been lost, or won. Long shots matter most to how high it could go.
    swings = float(profit.mean()) + 1, max(float(prize @ prize / prize.sum() - profit.mean()), 0)
    return estimate_mean(profit, _panel(staked), swings)


def _closing_value(closed: pl.DataFrame, hurdle: Hurdle) -> Range:
    if not closed.height:
        return Range()
    return hurdle.range(estimate_mean(closed["closing_value"].to_numpy(), _panel(closed)))


def _panel(rows: pl.DataFrame) -> Panel:
    unit, event, opens_at = (
        rows[key].to_physical() for key in ("resolved_at", "event", "opens_at")
    )
    return Panel(unit.to_numpy(), event.to_numpy(), opens_at.to_numpy())
