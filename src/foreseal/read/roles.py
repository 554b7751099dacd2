"""Which column plays which part in a record: as the user says, or by its common names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from foreseal.core.types import TYPES
from foreseal.core.validation import TIME_COLUMNS
from foreseal.errors import InputError
from foreseal.read.cells import tidy
from foreseal.read.headers import loose
from foreseal.read.table import Table

# For each role, its headers. An empty header says that no column has the role.
Columns = Mapping[str, str | Sequence[str]]
Stated = Mapping[str, Sequence[str]]

_WINDOW = ("informed_at", "withdrawn_at", "published_at", "closed_at", "closes_by", "spot_at")
_NAMES = {
    "question": "question question_id event_id match_id game_id market_id qid pregunta pergunta "
    "event id question_title question_text",
    "forecaster": "forecaster forecaster_name forecaster_id model model_name predictor username "
    "user user_id author pronosticador previsor modelo",
    "asked_at": "asked_at asked asked_on asked_date date_asked forecast_date forecast_time "
    "forecast_timestamp forecast_at predicted_at prediction_date prediction_time as_of timestamp "
    "datetime date fecha data created_at",
    "opens_at": "opens_at",
    "resolved_at": "resolved_at resolved_on actual_resolve_time resolution_date resolution_time "
    "resolved_date resolve_date resolve_time date_resolved outcome_date settled_at election_date "
    "event_date match_date game_date target_date target_end_date question.resolution_date resolved",
    "made_at": "made_at submitted_at answered_at",
    "due_at": "due_at deadline",
    "resolves_by": "resolves_by resolve_by question_resolve_by scheduled_resolution_date",
    # A tournament's times: when a question took forecasts, and when they count for a spot score.
    **{role: role for role in _WINDOW},
    "category": "category",
    "weight": "weight question_weight",
    "option": "option answer_option predicted_label",
    "quantile_level": "quantile_level quantile",
    "sample_id": "sample_id",
    "p": "p probability prob probability_yes prob_yes p_yes forecast_probability "
    "predicted_probability pred_prob y_prob y_proba proba probabilidad probabilidade",
    "answer": "answer prediction direction respuesta resposta",
    "confidence": "confidence conf confianza confianca",
    "value": "value point_forecast forecast_value predicted_value valor",
    # A probability where the outcomes are yes and no, and a point forecast otherwise.
    "forecast": "forecast prediction predicted pred y_pred y_hat pronostico previsao",
    "outcome": "outcome resolution resolved_to actual observed y_true truth ground_truth happened "
    "occurred actual_outcome actual_result final_outcome resolved_outcome true_outcome "
    "result resultado resolucion resolucao desfecho label y FTR",
    "resolved": "resolved is_resolved status",
    "type": "question_type type",
    "last": "last last_price",
    "return": "forward_return fwd_return fwd_ret next_return return asset_return ret returns",
    "instrument": "instrument ticker symbol asset entity permno",
    "market_return": "market_return benchmark_return index_return mkt_return mkt_ret mkt "
    "mkt_rf benchmark market",
    "risk_free": "risk_free risk_free_return rf",
    "factor": "",
    # What `trade` takes in place of forecasts.
    "strategy_return": "strategy_return strategy_returns portfolio_return daily_return net_return "
    "monthly_return strategy",
    "equity": "equity nav portfolio_value",
    "turnover": "turnover",
    "position": "position weight exposure",
    "signal": "signal score factor alpha",
    "delisting_return": "delisting_return dlret",
    "entry": "entry_time entry_date entry_at entry_timestamp open_time open_date opened_at entry",
    "exit": "exit_time exit_date exit_at exit_timestamp close_time close_date closed_at exit",
    "entry_price": "entry_price open_price avg_entry_price",
    "exit_price": "exit_price close_price avg_exit_price",
    "side": "side direction",
    "size": "size",
    "quantity": "quantity qty shares units",
    "notional": "notional amount",
}
COMMON_NAMES = {role: names.split() for role, names in _NAMES.items()}
EXPECTED = {name for names in COMMON_NAMES.values() for name in names}
TIME_ROLES = (*TIME_COLUMNS, "resolves_by", *_WINDOW)
# These two match a `loose` header.
RUNNING = re.compile("cum|running|todate|ytd|inception|total(?!ret)")
MARKET = re.compile(
    # A holding has a market value, and a share a book-to-market ratio.
    "(?!bm$|(?:market|mkt)(?:value|price)$)"
    "(?:bench(?:mark)?|bm|market|mkt|index|buy(?:and)?hold|spy|spx|sp500|qqq|nasdaq|msci[a-z]*?)"
    "(?:ret(?:urns?)?|tr|value|level|close|price|equity|nav)?"
)
_SAMPLE_ROWS = 2000
_JUDGED = ("p", "answer", "confidence", "value", "forecast", "outcome")
_NAMES_OR_RETURNS = ("strategy", "benchmark", "market")
# The roles of a forecast that has several columns.
PREFIXED = f"(?:{'|'.join(each.prefix or 'p' for each in TYPES.values())})_.+"
_LABELLED_ROLE = re.compile(f"(?:outcome|odds)_.+|{PREFIXED}")
_REPEATABLE = re.compile(f"question|p|value|strategy_return|factor|{PREFIXED}")
_PERCENT = re.compile(
    r"(?i)[\s_(\[]*(?:in |en |em )?(?:%|\bpct|_pct|percent(?:age)?)[\s)\]]*$|^%\s*"
)


def checked_columns(columns: Columns) -> dict[str, list[str]]:
    checked = {}
    for role, headers in columns.items():
        checked[role] = listed(headers)
        if role not in COMMON_NAMES and not _LABELLED_ROLE.fullmatch(role):
            known = ", ".join([*COMMON_NAMES, "p_LABEL", "outcome_LABEL", "q_LEVEL", "odds_LABEL"])
            raise InputError(f"--column: {role!r} is not a role. The roles are {known}.")
        if len(checked[role]) > 1 and not _REPEATABLE.fullmatch(role):
            raise InputError(f"--column: {role} takes one header. Give it once.")
    return checked


def listed(names: object) -> list[str]:
    """One name or several, as text: a data frame's may be numbers."""
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in (names if several else [names])]  # type: ignore[attr-defined]


def holds_probabilities(table: Table, header: str) -> bool:
    numbers = _first_numbers(table, header)
    return 2 * (numbers.is_between(0, 1, closed="none") & (numbers != 0.5)).sum() > len(numbers)


def _holds_returns(table: Table, header: str) -> bool:
    """Neither a name, a price nor a probability is ever negative."""
    return bool((_first_numbers(table, header) < 0).any())


def _first_numbers(table: Table, header: str) -> pl.Series:
    top = replace(table, frame=table.frame.select(header).head(_SAMPLE_ROWS))
    try:
        return top.numbers(header, strict=False)
    except InputError:
        return pl.Series(dtype=pl.Float64)


def without_percent(header: str) -> str:
    """
    >>> [without_percent(header) for header in ("p (%)", "prob_pct", "% yes", "p_H")]
    ['p', 'prob', 'yes', 'p_H']
    """
    return _PERCENT.sub("", header)


def says_percent(header: str) -> bool:
    return without_percent(header) != header


@dataclass
class Roles:
    """Hands out a table's headers, each for one role."""

    table: Table
    stated: Stated
    # The header of each role that has been looked up and found.
    headers: dict[str, str] = field(default_factory=dict)

    def all(self, role: str) -> list[str]:
        if role in self.stated:
            found = [self._stated(role, name) for name in self.stated[role] if name]
        else:
            found = self._common(role)
        if found:
            self.headers[role] = found[0]
        return found

    def one(self, role: str) -> str | None:
        return next(iter(self.all(role)), None)

    def stated_labels(self, prefix: str) -> dict[str, list[str]]:
        """The headers that the user gave for `p_H`, `p_D` and so on, by label."""
        roles = [role for role in self.stated if role.startswith(f"{prefix}_")]
        return {role.split("_", 1)[1]: found for role in roles if (found := self.all(role))}

    def free(self, *, with_id: bool = False) -> list[str]:
        """The headers that the user has not given a role, and `with_id` those of the question."""
        roles = (role for role in self.stated if not (with_id and role == "question"))
        names = [name for role in roles for name in self.stated[role]]
        taken = {self.table.find(name) for name in names if name}
        return [header for header in self.table.headers if header not in taken]

    def _stated(self, role: str, name: str) -> str:
        return self.table.need(name, fix=f"Correct --column {role}={name}.")

    def _common(self, role: str) -> list[str]:
        # Part of an id may be a time or a ticker too, but never what is judged.
        free = self.free(with_id=role not in _JUDGED)
        in_percent = {loose(without_percent(h)): h for h in free if says_percent(h)}
        names = COMMON_NAMES.get(role, [role])
        for name in self.table.zoned(*names) if role in TIME_ROLES else names:
            header = self.table.find(name) or in_percent.get(loose(name))
            if header and header in free and (name == role or self._suits(role, header)):
                return [header]
        markets = (h for h in free if MARKET.fullmatch(loose(h)) and role == "market_return")
        return [h for h in markets if _holds_returns(self.table, h)][:1]

    def _suits(self, role: str, header: str) -> bool:
        """A common name is only a guess: "model" may head probabilities, and "data" any text."""
        if role == "forecaster":
            return not holds_probabilities(self.table, header)
        if loose(header) in _NAMES_OR_RETURNS and role.endswith("_return"):
            return _holds_returns(self.table, header)
        if role in TIME_ROLES:
            cells = self.table.frame[header].drop_nulls().head(_SAMPLE_ROWS)
            return bool(tidy(cells).str.contains(r"\d\d").any())
        return True
