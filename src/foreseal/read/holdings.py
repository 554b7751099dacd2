"""What vendors and quants keep in place of forecasts: returns, positions, trades and signals.

Each becomes a Record of positions, whose outcomes are returns.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from foreseal.core.groups import Origin
from foreseal.core.record import Record
from foreseal.core.types.holding import Holding
from foreseal.core.validation import make_record
from foreseal.errors import InputError
from foreseal.read import accounts, returns
from foreseal.read.cells import coded, stacked, tidy, tidy_names
from foreseal.read.exposure import long_short, of_peak_exposure
from foreseal.read.facts import Conventions, other_columns, read_price
from foreseal.read.headers import loose
from foreseal.read.roles import RUNNING, Roles, Stated
from foreseal.read.sides import (
    holds_sides,
    is_of_orders,
    read_sides,
    short_header,
    side_header,
    signed,
)
from foreseal.read.table import Table

_EXCESS_MARKET = "mktrf"
_log = logging.getLogger("foreseal")
# A `size` beyond this is a number of units, and no share of the capital.
_MOST_LEVERAGE = 3
# Positions that are usually larger than this are in percent, units or money.
_ABSURD_LEVERAGE = 20
_SAMPLE_ROWS = 2000
# Costs may move a stated profit by this share.
_COSTS = 0.2
# The share of trades that may be left out for having no exit.
_MOST_OPEN = 0.05
_DATED = (
    r"^\d{4}[-/Q]\d|^\d\d?[-/.]\w+[-/.]\d\d"
    r"|^(?i:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)\w*\W\d"
    r"|^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:\d\d)?$"
)
_FORMS = ("position", "signal", "entry", "strategy_return", "equity")


def holds_positions(roles: Roles) -> bool:
    """A table of forecasts may have such a column too, so outcomes count against it."""
    if any(any(roles.stated.get(role, ())) for role in _FORMS):
        return True
    is_forecast = roles.one("outcome") or roles.one("p")
    return not is_forecast and any(map(roles.one, (*_FORMS, "return")))


@dataclass(frozen=True)
class HoldingsReader:
    given: Conventions
    # Closes by `instrument`, `at` and `price`.
    prices: pl.DataFrame | None

    def record(self, table: Table, stated: Stated) -> Record:
        roles = Roles(table, stated)
        roles = Roles(returns.in_fractions(roles, self.given.percent), stated)
        is_trades = bool(
            roles.one("entry") and roles.one("exit") and not roles.one("strategy_return")
        )
        is_series = not is_trades and not self._has_positions(roles)
        parts = (
            self._series(roles)
            if is_series
            else [self._trades(roles) if is_trades else self._held(roles)]
        )
        frame = stacked([*parts])
        frame = frame.with_columns(
            question=pl.int_range(1, pl.len() + 1, dtype=pl.UInt32), outcome="return"
        )
        origin = Origin(
            lambda at, column: table.place(at % len(table), roles.headers.get(column, column))
        )
        found = make_record(frame, Holding(is_series), origin=origin)
        read = {
            role: header
            for role, header in roles.headers.items()
            if loose(role) != loose(header) and not (is_series and role == "return")
        }
        return replace(found, headers=read, prices=self.prices)

    def _has_positions(self, roles: Roles) -> bool:
        """Beside a strategy's own returns, its positions count only with their returns."""
        has_returns = roles.one("return") or self.prices is not None
        is_stated = "strategy_return" in roles.stated
        is_held = roles.one("position") or roles.one("signal")
        return (
            bool(is_held)
            and not is_stated
            and bool(has_returns or not roles.one("strategy_return"))
        )

    def _series(self, roles: Roles) -> Iterator[pl.DataFrame]:
        equity = None if roles.one("strategy_return") else roles.one("equity")
        headers = roles.all("strategy_return") or [equity or str(roles.one("return"))]
        roles.headers["return"] = headers[0]
        costs = {"turnover": read_price(roles, header)} if (header := roles.one("turnover")) else {}
        for header in headers:
            rows = self._rows(roles, headers, header).with_columns(position=1.0, **costs)
            rows = returns.with_market_levels(roles, rows.drop("instrument", strict=False))
            self._refuse_repeats(roles, rows, ["forecaster"])
            rows = rows.with_columns(read_price(roles, header).alias("return"))
            is_stated = {"strategy_return", "return"} & roles.stated.keys()
            if equity:
                rows = accounts.with_changes(roles, rows, equity)
            elif not is_stated or RUNNING.search(loose(header)):
                returns.refuse_running_totals(roles.table, rows, header)
            returns.refuse_yearly_interest(roles, rows)
            yield rows

    def _held(self, roles: Roles) -> pl.DataFrame:
        table = roles.table
        stated = {
            role: header for role in ("position", "signal", "return") if (header := roles.one(role))
        }
        delisted = roles.one("delisting_return")
        rows = self._rows(roles, [*stated.values()], stated.get("position") or stated["signal"])
        rows = rows.with_columns(**{role: _amounts(roles, h) for role, h in stated.items()})
        if "position" in rows:
            rows = _with_sides(roles, rows, stated["position"])
        if "asked_at" not in rows and "position" not in rows:
            raise table.lacks("date column", "Name it with --column asked_at=HEADER.")
        self._refuse_repeats(
            roles, rows, ["forecaster", "instrument"] if "instrument" in rows else []
        )
        if "return" not in rows:
            if "resolved_at" not in rows and "asked_at" in rows:
                dates = rows.select("forecaster", "asked_at").unique().sort("asked_at")
                dates = dates.with_columns(
                    resolved_at=pl.col("asked_at").shift(-1).over("forecaster")
                )
                rows = rows.join(dates, ["forecaster", "asked_at"], "left", maintain_order="left")
            rows = self._priced(roles, rows)
        if delisted:
            last = pl.lit(read_price(roles, delisted))
            whole = (1 + pl.col("return").fill_null(0)) * (1 + last) - 1
            rows = rows.with_columns(whole.fill_null(pl.col("return")).alias("return"))
        if "return" in stated and "return" not in roles.stated:
            rows = returns.after_each_position(roles, rows, stated)
        return rows if "position" in rows else rows.with_columns(position=long_short(rows))

    def _trades(self, roles: Roles) -> pl.DataFrame:
        """`entry` and `exit` are times, unless other columns are. Then they are prices."""
        table, ends = roles.table, {"entry": "asked_at", "exit": "resolved_at"}
        times, prices = {}, dict[str, pl.Series]()
        for end, role in ends.items():
            when, plain = str(roles.one(end)), table.find(end)
            price = roles.one(f"{end}_price") or (plain if plain != when else None)
            times[role] = self._times(roles, when)
            prices |= {end: table.numbers(price)} if price else {}
        table.refuse(
            times["resolved_at"] < times["asked_at"],
            roles.headers["exit"],
            "is before its entry. Correct it.",
        )
        sided = side_header(roles)
        sizes = {
            role: table.numbers(header)
            for role in ("position", "size", "quantity", "notional")
            if (header := roles.one(role)) and header != sided
        }
        roles.headers = {role: h for role, h in roles.headers.items() if h != sided}
        roles.headers |= {"side": sided} if sided else {}
        if fees := table.find("commission", "commissions", "fee", "fees"):
            _log.warning("%r is not charged: count it in the fee that you state.", fees)
        earned = roles.one("return")
        rows = self._rows(roles, [], "trades").with_columns(**times)
        if len(prices) == 2:
            rows = rows.with_columns(
                (prices["exit"] / prices["entry"] - 1).alias("return"), last=prices["entry"]
            )
        elif earned:
            rows = rows.with_columns(read_price(roles, earned).alias("return"))
        else:
            rows = self._priced(roles, rows)
        rows = self._with_open_trades(roles, rows)
        kind, size = next(iter(sizes.items()), ("notional", pl.Series([1.0] * len(table))))
        if kind == "size":
            kind = _meaning_of(size, table, rows)
            roles.headers[kind] = roles.headers.pop("size")
        held = (
            signed(size, table.filled(sided, read_sides(table, sided))) if sided else pl.lit(size)
        )
        money = held * pl.col("last") if kind == "quantity" and "last" in rows else held
        rows = rows.with_columns(position=money)
        if "last" not in rows and "return" not in roles.stated and (rows["position"] < 0).any():
            _log.warning(
                "%r is read as the price's own move, so a short trade gains where it is negative. "
                "If it is the trade's gain, give entry_price and exit_price.",
                earned,
            )
        rows = rows.drop("last", strict=False)
        return rows if kind == "position" else of_peak_exposure(rows)

    def _with_open_trades(self, roles: Roles, rows: pl.DataFrame) -> pl.DataFrame:
        """Whoever closes the winners and keeps the losers would seem to gain on every trade."""
        is_open = rows["resolved_at"].is_null() & rows["return"].is_null()
        if self.prices is not None and "instrument" in rows and is_open.any():
            latest = pl.max_horizontal(pl.col("asked_at").max(), pl.col("resolved_at").max())
            ends = pl.when(is_open).then(latest).otherwise("resolved_at")
            rows = rows.with_columns(resolved_at=ends)
            marked = self._priced(roles, rows)["return"]
            rows = rows.with_columns(
                pl.when(is_open).then(marked).otherwise("return").alias("return")
            )
            is_open &= marked.is_null()
        if is_open.sum() > max(_MOST_OPEN * len(rows), 1):
            raise roles.table.error(
                int(is_open.arg_true()[0]),
                roles.headers["exit"],
                f"this is one of {is_open.sum():,} trades with no exit, and those left open may be "
                "the losers. Give each its latest date and price, or pass --prices FILE.",
            )
        return rows

    def _rows(self, roles: Roles, own: Sequence[str], title: str) -> pl.DataFrame:
        """The columns that every form has. `own` are the headers that its form reads."""
        table, who = roles.table, roles.one("forecaster")
        named = table.find("strategy")
        who = who or (None if named in (*own, *Roles(table, {}).all("strategy_return")) else named)
        rows = {"forecaster": coded(pl.Series([title])).new_from_index(0, len(table))}
        if who:
            rows["forecaster"] = table.filled(who, tidy_names(table.frame[who]))
            if len(own) > 1 and "strategy_return" in roles.stated:
                rows["forecaster"] = rows["forecaster"].cast(pl.String) + f"/{title}"
        for role in ("asked_at", "opens_at", "resolved_at", "made_at"):
            if header := roles.one(role):
                rows[role] = self._times(roles, header)
        if rows.keys() == {"forecaster"} and not roles.one("entry"):
            rows |= self._unnamed_dates(roles)
        if header := roles.one("instrument"):
            cells = table.frame[header]
            names = tidy_names(coded(cells) if cells.dtype == pl.String else cells)
            rows["instrument"] = table.filled(header, names)
        for role in ("market_return", "risk_free"):
            if header := roles.one(role):
                rows[role] = read_price(roles, header)
        if "risk_free" in rows and loose(roles.one("market_return") or "") == _EXCESS_MARKET:
            rows["market_return"] += rows["risk_free"]
        factors = returns.factors(roles, own)
        rows |= {f"factor_{h.removeprefix('factor_')}": read_price(roles, h) for h in factors}
        return pl.DataFrame(other_columns(roles, [*own, *factors]) | rows)

    def _unnamed_dates(self, roles: Roles) -> dict[str, pl.Series]:
        table = roles.table
        if header := _dates(roles):
            roles.headers["asked_at"] = header
            return {"asked_at": self._times(roles, header)}
        if not ((year := table.find("year")) and (month := table.find("month"))):
            return {}
        day = table.text(header) if (header := table.find("day")) else "1"
        joined = table.text(year) + "-" + table.text(month) + "-" + day
        roles.headers["asked_at"] = year
        return {"asked_at": table.with_columns(**{year: joined}).times(year)}

    def _times(self, roles: Roles, header: str) -> pl.Series:
        order, zone = self.given.date_order, self.given.timezone
        return roles.table.times(header, order=order, zone=zone, option="--date-order")

    def _priced(self, roles: Roles, rows: pl.DataFrame) -> pl.DataFrame:
        """Add each row's return from the closes. An instrument that vanishes keeps its last."""
        if self.prices is None or not {"instrument", "asked_at", "resolved_at"} <= {*rows.columns}:
            fix = "Name it with --column return=HEADER, or give dates, tickers and --prices FILE."
            raise roles.table.lacks("return column", fix)
        first, last = (
            closes_at(self.prices, rows["instrument"], rows[end])
            for end in ("asked_at", "resolved_at")
        )
        if not first.count():
            roles.table.refuse(
                first.is_null(),
                roles.headers["instrument"],
                "has no price. Check its spelling in the file of prices.",
            )
        is_over = pl.col("resolved_at").dt.date() <= self.prices["at"].dt.date().max()
        return rows.with_columns(
            pl.when(is_over).then(last / first - 1).alias("return"), last=first
        ).pipe(lambda priced: priced if roles.one("entry") else priced.drop("last"))

    def _refuse_repeats(self, roles: Roles, rows: pl.DataFrame, keys: list[str]) -> None:
        if (
            keys
            and "asked_at" in rows
            and rows.select(*keys, "asked_at").hash_rows().n_unique() < len(rows)
        ):
            repeats = ~rows.select(*keys, "asked_at").to_struct().is_first_distinct()
            problem = (
                "has a row already. Remove one, or name what tells them apart: "
                "--column forecaster=HEADER or --column instrument=HEADER."
            )
            roles.table.refuse(repeats, roles.headers["asked_at"], problem)


def _dates(roles: Roles) -> str | None:
    """The first column holds the dates if it looks so, whatever its header: pandas writes none."""
    header = roles.table.headers[0]
    cells = tidy(roles.table.frame[header].head(_SAMPLE_ROWS)).drop_nulls()
    is_dated = len(cells) and cells.str.contains(_DATED).all()
    return header if is_dated and header in roles.free(with_id=True) else None


def _amounts(roles: Roles, header: str) -> pl.Series:
    is_worded = holds_sides(roles.table, header)
    return read_sides(roles.table, header) if is_worded else read_price(roles, header)


def _with_sides(roles: Roles, rows: pl.DataFrame, header: str) -> pl.DataFrame:
    """Where no position is negative, another column may say which are short."""
    table, sizes = roles.table, rows["position"]
    if returns.usual_size(sizes.filter(sizes != 0)) > _ABSURD_LEVERAGE:
        raise InputError(
            f"{table.name}, column {header!r}: a position is a share of capital, such as 0.5. "
            "Put % in the header if these are percent, or divide their value by the capital."
        )
    if (sizes < 0).any() or not (sided := short_header(roles, header)):
        return rows
    sides = read_sides(table, sided, needed=sizes != 0)
    changes = sizes - returns.previous(sizes, rows)
    if "side" not in roles.stated and is_of_orders(table, sided, sides * changes):
        roles.headers.pop("side", None)
        return rows
    roles.headers["side"] = sided
    return rows.with_columns(position=signed(sizes, sides))


def _meaning_of(size: pl.Series, table: Table, rows: pl.DataFrame) -> str:
    """The profit of each trade tells, where there is one."""
    if (profit := table.find("pnl", "profit")) and "last" in rows:
        ratio = table.numbers(profit, strict=False) / (size * rows["return"] * rows["last"])
        if abs(returns.usual_size(ratio.filter(ratio.is_finite())) - 1) < _COSTS:
            return "quantity"
    if not ((size.abs() > _MOST_LEVERAGE).any() or (size == size.round()).all()):
        return "position"
    return "notional" if size.abs().n_unique() == 1 else "quantity"


def closes_at(prices: pl.DataFrame, instrument: pl.Series, times: pl.Series) -> pl.Series:
    """The last close by the end of each time's day."""
    wanted = pl.DataFrame({"instrument": instrument.cast(pl.String), "day": times.dt.date()})
    known = prices.select("instrument", "price", day=pl.col("at").dt.date()).sort("day")
    found = (
        wanted.with_row_index()
        .sort("day")
        .join_asof(known, on="day", by="instrument", check_sortedness=False)
    )
    return found.sort("index")["price"]
