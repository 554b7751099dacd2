"""The sections on profit: trading, and the odds study."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from foreseal.evaluation.findings import Findings
from foreseal.evaluation.profit.results import OddsStudy, Profit, Run, Stakes, Trading
from foreseal.plurals import counted
from foreseal.reporting.blocks import DisplayTable, Section
from foreseal.reporting.figures import BASIS_POINTS, Format, is_finite, number, percent
from foreseal.reporting.sentences import profit_sentence
from foreseal.reporting.terms import called
from foreseal.stats.profit import Range

# With more forecasters than this, the tables speak for them.
_MOST_SENTENCES = 8
_POSITIONS = {
    "proportional": "The surer a forecast is, the larger its position.",
    "sign": "The position is long or short in full.",
    "threshold": "The position is long or short in full from a probability of {threshold:g}.",
}
_HOLDINGS = {
    ("seal", "next-entry"): "It runs from the first price after the seal to the next entry.",
    ("seal", "close"): "It runs from the first price after the seal to the close.",
    ("open", "close"): "It runs over each question's horizon.",
}


def trading(findings: Findings, *, is_focus: bool) -> Section:
    """Where it is the focus, the answer has said the words already."""
    if (found := findings.trading) is None:
        return Section("Trading", [])
    said: list[str | list[str]] = [trading_rules(found, findings), survivors(found)]
    said.append(_said(found.forecasters, findings))
    tables = [_returns(found), _per_trade(found), _sharpe(found), _alpha(found), *_signals(found)]
    tables += [reaction(found), _split(found), what_is_left(found)]
    return Section("Trading", [*said * (not is_focus), *tables], "Would it have paid, after costs?")


STEPS = {
    "claimed": "as claimed",
    "after_cutoff": "after the cutoff",
    "after_costs": "after costs",
    "after_market": "after the market",
    "after_selection": "after selection",
}


def allowances(profit: Profit, found: Trading) -> dict[str, float | str]:
    """The Sharpe ratio after each step, or why that step could take nothing off."""
    lacking = {
        "after_cutoff": "no cutoff is known" * (not (profit.safe_after or profit.after_fall)),
        "after_costs": "its trades are not known" * (not profit.turnover),
        "after_market": "its returns are not known" * (found.market is None),
        "after_selection": "no other try is known" * (found.trials == 1),
    }
    return {
        STEPS[step]: lacking.get(step) or (value if is_finite(value) else "nothing to measure")
        for step, value in profit.steps.items()
    }


def what_is_left(found: Trading) -> DisplayTable:
    rows = [
        {"forecaster": name, **each.steps} for name, each in found.forecasters.items() if each.steps
    ]
    note = (
        "The Sharpe ratio, with each allowance made on top of the last. Selection takes off the "
        f"best that luck gives in {counted(found.trials, 'try')}."
    )
    return DisplayTable(
        "What is left of the claim", rows, note, dict.fromkeys(STEPS, partial(number, decimals=2))
    )


def _alpha(found: Trading) -> DisplayTable:
    rows = [
        {"forecaster": name}
        | _ranged("alpha", each.alpha)
        | {"beta": each.beta.value}
        | {factor: loading.value for factor, loading in each.loadings.items()}
        for name, each in found.forecasters.items()
        if is_finite(each.alpha.value)
    ]
    market = (
        "`market_return`"
        if found.market == "market_return"
        else "the instruments, equally weighted"
    )
    span = "a year" if found.annual else "one period"
    note = (
        f"Beta is how much it moves with the market, here {market}. Alpha is what it earns "
        f"beyond that and any factors, after costs, in {span}."
    )
    return DisplayTable(
        "Alpha and beta",
        rows,
        note,
        _decimals(rows, 2) | dict.fromkeys(("alpha", "low", "high"), _gain),
    )


def _signals(found: Trading) -> list[DisplayTable]:
    signals = {name: each for name, each in found.forecasters.items() if is_finite(each.ic.value)}
    rows = [{"forecaster": name} | _ranged("IC", each.ic) for name, each in signals.items()]
    note = "The mean rank correlation of the signal with the returns of each date, before costs."
    fifths = [
        {"forecaster": name, **vars(one)}
        for name, each in signals.items()
        for one in each.quantiles
    ]
    formats = dict.fromkeys(("mean_return", "excess_return"), partial(_gain, places=3))
    return [
        DisplayTable("Information coefficient", rows, note),
        DisplayTable("Returns by quantile", fifths, "The first has the lowest signals.", formats),
    ]


def reaction(found: Trading) -> DisplayTable:
    rows = [
        {"forecaster": name, "move": part, "trades": own.trades, **vars(move)}
        for name, each in found.forecasters.items()
        if (own := each.reaction)
        for part, move in (("too soon to trade", own.untradable), ("tradable", own.tradable))
    ]
    note = (
        "The first move runs from the last price before the news to the first price after it. "
        "Nobody could have earned it, so no other figure includes it."
    )
    formats: dict[str, Format] = {"hit_rate": _gain, "gross_per_trade": partial(_gain, places=3)}
    return DisplayTable("The reaction to the news", rows, note, formats)


def survivors(found: Trading) -> str:
    if (found.instruments or 0) < 2 or found.vanished is None:
        return ""
    if found.vanished:
        return f"Of {found.instruments:,} instruments, {found.vanished:,} vanish before the end."
    return (
        f"None of the {found.instruments:,} instruments ever vanishes. Real ones are delisted, so "
        "these may have been picked for surviving."
    )


def odds(findings: Findings, *, is_focus: bool) -> Section:
    if (found := findings.odds) is None:
        return Section("Odds study", [])
    said: list[str | list[str]] = [odds_rules(found), _said(found.forecasters, findings)]
    tables = [_stakes(found), _closing(found), _selections(found)]
    about = "Would betting on it have paid?"
    return Section("Odds study", [*said * (not is_focus), *tables], about)


def odds_rules(found: OddsStudy) -> str:
    rules = found.rules
    limit = f" at odds of up to {rules['max_odds']:g}" if rules["max_odds"] else ""
    return (
        f"One unit goes on the outcome that a forecaster expects most from{limit}, if that is "
        f"more than {percent(rules['min_edge'])} after a commission of "
        f"{percent(rules['commission'])} on wins. Only odds on offer at the time count. "
        f"{_registration(found.registered)} This is an evaluation, and suggests no bets."
    )


def trading_rules(found: Trading, findings: Findings) -> str:
    rules, record = found.rules, findings.record
    if getattr(record.type, "is_series", False) and "turnover" not in record.frame:
        return "The returns are taken as given. With no column of turnover, no cost is charged."
    position = _POSITIONS[rules["position"] if record.type.labels else "sign"].format_map(rules)
    held = f"{position} {_HOLDINGS[rules['entry'], rules['exit']]}"
    if not record.type.is_forecast:
        held = "Positions are shares of the capital."
        held += " A signal is held long and short by rank." * ("signal" in record.frame)
    return (
        f"{held} Each change of position pays {found.cost_bp:g} bp, or hundredths of a percent: "
        f"a fee of {rules['fee_bp']:g}, half a spread of "
        f"{rules['spread_bp']:g} and slippage of {rules['slippage_bp']:g}. "
        f"{_registration(found.registered)}"
    )


def _registration(registered: bool) -> str:
    if registered:
        return "These rules are registered in the study."
    return "These rules were not registered, so nothing shows how many others were tried."


def _said(results: Mapping[str, Profit | Stakes], findings: Findings) -> list[str]:
    said = [
        f"{called(name, findings)}: {profit_sentence(each, findings.forecasters[name], findings)}"
        for name, each in results.items()
        if each.verdict
    ]
    return said if len(said) <= _MOST_SENTENCES else []


def _returns(found: Trading) -> DisplayTable:
    keys = ("gross", "net", "always_long", "max_drawdown")
    rows = [
        {"forecaster": name, "profit": each.verdict or "baseline"}
        | {key: getattr(each, key) for key in keys}
        | {"forecasts": each.forecast_verdict}
        for name, each in found.forecasters.items()
    ]
    note = (
        "Compounded, and after its cutoff where one is declared. Always long pays the same costs. "
        "The last column is the verdict on the forecasts themselves: being right and earning are "
        "two claims."
    )
    return DisplayTable("Returns", rows, note, dict.fromkeys(keys, _gain))


def _per_trade(found: Trading) -> DisplayTable:
    rows = [
        {"forecaster": name, "trades": each.trades, "gross": each.gross_per_trade * BASIS_POINTS}
        | _ranged("net", each.per_trade, BASIS_POINTS)
        | {"break_even_cost": each.break_even_bp}
        for name, each in found.forecasters.items()
    ]
    note = (
        f"The interval allows for dependence and for {counted(found.trials, 'try')}. The edge "
        "vanishes where each change of position pays the break-even cost."
    )
    return DisplayTable("Basis points a trade", rows, note, _decimals(rows, 2, but="trades"))


def _sharpe(found: Trading) -> DisplayTable:
    rows = [
        {"forecaster": name}
        | _ranged("sharpe", each.sharpe)
        | {"turnover": each.turnover}
        | {"deflated": each.deflated_sharpe.value if found.trials > 1 else None}
        for name, each in found.forecasters.items()
    ]
    span = "annual" if found.annual else "for one period, since the record has no times"
    note = f"The ratio is after costs, and {span}. Turnover is in multiples of the capital."
    if any(each.overlaps for each in found.forecasters.values()):
        note += (
            " Where holdings overlap there is no Sharpe ratio or drawdown: both need the value of "
            "each open holding on each day, which `prices` would give."
        )
    return DisplayTable("Sharpe ratio and turnover", rows, note, _decimals(rows, 2))


def _split(found: Trading) -> DisplayTable:
    rows = [
        {"forecaster": name, "part": part, "trades": run.trades, "net": run.net}
        | _ranged("per_trade", run.per_trade)
        for name, each in found.forecasters.items()
        for part, run in _sides(each).items()
    ]
    note = "After costs. Only the clean part is evidence of what it can earn."
    formats = {"net": _gain} | dict.fromkeys(("per_trade", "low", "high"), partial(_gain, places=2))
    return DisplayTable("Profit on each side of the cutoff", rows, note, formats)


def _sides(profit: Profit) -> dict[str, Run]:
    if profit.after_fall:
        return {"all rows": profit, "clean": profit.after_fall}
    return {"may be remembered": profit.before, "clean": profit} if profit.before else {}


def _stakes(found: OddsStudy) -> DisplayTable:
    rows = [
        {"forecaster": name, "verdict": each.verdict or "baseline"}
        | {"selected": each.selected, "won": each.won}
        | _ranged("return", each.per_stake)
        for name, each in found.forecasters.items()
    ]
    note = (
        "For each unit staked on a clean, settled question. The interval allows for dependence "
        f"and for {counted(found.trials, 'try')}."
    )
    return DisplayTable(
        "Return on stakes", rows, note, dict.fromkeys(("return", "low", "high"), _gain)
    )


def _closing(found: OddsStudy) -> DisplayTable:
    rows = [
        {"forecaster": name, "n": each.n, "with_odds": each.offered, "mean_odds": each.mean_odds}
        | _ranged("closing_value", each.closing_value)
        for name, each in found.forecasters.items()
    ]
    note = (
        "What its selections were worth if the closing odds, without their margin, were right. "
        "It is before commission, and has far less luck in it than the return."
    )
    formats = dict.fromkeys(("closing_value", "low", "high"), _gain)
    return DisplayTable("Closing-line value", rows, note, formats)


def _selections(found: OddsStudy) -> DisplayTable:
    rows = [
        {"forecaster": name, **selection}
        for name, each in found.forecasters.items()
        for selection in each.selections
    ]
    return DisplayTable("Selections", rows, folded=True)


def _ranged(key: str, found: Range, scale: float = 1) -> dict[str, float]:
    return {key: found.value * scale, "low": found.low * scale, "high": found.high * scale}


def _decimals(rows: Sequence[Mapping[str, Any]], places: int, but: str = "") -> dict[str, Format]:
    keys = {key for row in rows[:1] for key in row} - {"forecaster", but}
    return dict.fromkeys(keys, partial(number, decimals=places))


def _gain(value: float, places: int = 1) -> str:
    return number(100 * value, places) + "%" * is_finite(value)
