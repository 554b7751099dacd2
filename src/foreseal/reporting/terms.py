"""What things are called, and what the terms mean, for a reader who is no statistician."""

from dataclasses import replace

from foreseal.core.types.base import ForecastType
from foreseal.core.types.numeric import LAST_PRICE
from foreseal.core.types.probability import BASE_RATE, UNIFORM
from foreseal.evaluation.evidence import model_of
from foreseal.evaluation.findings import Findings
from foreseal.plurals import counted
from foreseal.read.headers import loose
from foreseal.read.roles import COMMON_NAMES
from foreseal.reporting.blocks import DisplayTable
from foreseal.reporting.figures import written

_BASELINES = {
    BASE_RATE: "only says how often each outcome has happened so far",
    UNIFORM: "gives every outcome the same chance",
    LAST_PRICE: "only repeats the last known value",
}
_SCORES = {
    "brier": "the squared gap between a forecast and what happened",
    "log_loss": "which grows as the chance given to what happened shrinks",
    "rps": "or ranked probability score, which is smaller for a near miss than for a wild one",
    "mae": "the mean distance from the outcome",
    "mse": "the mean squared distance from the outcome",
    "pinball": "which is small when a forecast's range is narrow and holds the outcome",
    "wis": "which is small when a forecast's range is narrow and holds the outcome",
    "crps": "which is small when a forecast is bunched near the outcome",
    "standardised": "on which knowing nothing scores about 1 on every type of question",
}
EVIDENCE = (
    "In these tables, n counts forecasts. A clean question was asked too late to be remembered. "
    "95% low and high are the ends of a likely range. p is how often luck alone would give such a "
    "result: 0.050 is 1 time in 20."
)
_RESULTS = {"H": "home win", "D": "draw", "A": "away win"}
_ROLES = ("p", "confidence", "value", "forecast", "strategy_return", "equity", "position", "signal")
_COLUMN_NAMES = {loose(name) for role in _ROLES for name in COMMON_NAMES[role]} | {"trades"}


def called(name: str, findings: Findings, *, first: bool = False) -> str:
    """A lone forecaster with no name has its column's, such as `prob`, which means nothing.

    With `first`, it starts a sentence.
    """
    record = findings.record
    is_header = name in record.headers.values() and name.lower().startswith(("prob", "pred"))
    if not (is_header or loose(name) in _COLUMN_NAMES) or record.forecasters != [name]:
        return name
    noun = "forecaster" if record.type.is_forecast else "strategy"
    return f"{'The' if first else 'the'} {noun}"


def with_names(table: DisplayTable, findings: Findings) -> DisplayTable:
    """Show its forecasters as they are `called`. Its frame keeps the record's names."""
    names = {"forecaster": lambda name: written(name and called(name, findings))}
    is_alone = len(findings.record.forecasters) == 1
    return replace(table, formats={**table.formats, **names}) if is_alone else table


def outcome(label: str, kind: ForecastType) -> str:
    return _RESULTS.get(label, label) if kind.labels == tuple(_RESULTS) else label


def unit_of(findings: Findings) -> str:
    """What one of the record's questions is."""
    kind = findings.record.type
    if not kind.is_forecast:
        return "period" if getattr(kind, "is_series", False) else "holding"
    return "match" if kind.labels == tuple(_RESULTS) else "question"


def units_of(findings: Findings) -> str:
    return counted(0, unit_of(findings)).removeprefix("0 ")


def traded_unit(findings: Findings) -> str:
    return "period" if unit_of(findings) == "period" else "trade"


def score_name(findings: Findings) -> str:
    """The score that verdicts rest on, as it is written inside a sentence."""
    plain = findings.score.replace("_", " ").replace("pinball", "pinball loss")
    return findings.table.score.label or plain


def _built_in(findings: Findings) -> str | None:
    table = findings.table
    return model_of(table, table.baseline) if table.baseline in table.spans else table.baseline


def is_naive(findings: Findings) -> bool:
    """Whether the baseline stands for having no skill."""
    return _built_in(findings) in _BASELINES


def is_bookmaker(findings: Findings) -> bool:
    return findings.protocol.profile(findings.baseline).bookmaker


def skill(findings: Findings) -> str:
    table, used = findings.table, [_built_in(findings) or ""]
    if table.baseline not in table.spans:
        # A type that lacks the baseline has its own default in its place.
        types = (each.baselines for each, _ in table.parts(table.baseline_series["row"]))
        used = [used[0] if used[0] in own else next(iter(own)) for own in types] or used
    does = ", or on other questions ".join(_BASELINES[n] for n in _BASELINES if n in used)
    return (
        f"Skill is how much smaller the error is than that of {findings.baseline}"
        f"{f', which {does}' if does else ''}."
    )


def error(findings: Findings) -> str:
    meaning = _SCORES.get(findings.score.removeprefix("scaled_").removeprefix("relative_"))
    return f"The error is the {score_name(findings)}{f', {meaning}' if meaning else ''}."
