"""Builds questions from headlines and prices, with returns that could really have been earned."""

import logging
import re
from collections import Counter
from datetime import time, timedelta
from functools import partial
from hashlib import sha256
from typing import Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

import polars as pl

from foreseal.core.times import TIME
from foreseal.errors import InputError
from foreseal.kinds.questions.building import LONGEST_BREAK, company_label, moves_of
from foreseal.kinds.questions.documents import later_times
from foreseal.kinds.questions.prices import NAMES, company, listing_frame
from foreseal.read.table import Table
from foreseal.read.times import Order
from foreseal.text.entities import TICKER, Entities, Listing
from foreseal.text.masking import Masker

HEADLINE = ("headline", "headlines", "title", "text", "titular", "manchete")
PUBLISHED = ("published_at", "published", "available_at", "timestamp", "datetime", "date", "time")
_FIX = "Headlines have published_at and headline, and may have ticker."
_HOURS = re.compile(r"(\d\d?):(\d\d) ?[-–] ?(\d\d?):(\d\d) +(\S+)")
# From the start of its date in UTC: how early any exchange opens, and how early any closes.
_EARLIEST_OPEN, _EARLIEST_CLOSE = timedelta(hours=-3), timedelta(hours=3)


class Hours(NamedTuple):
    """When an exchange trades."""

    opens: time
    closes: time
    zone: str

    @classmethod
    def read(cls, text: str) -> Self:
        try:
            ((*clock, zone),) = _HOURS.findall(text)
            opens, closes = (time(int(clock[at]), int(clock[at + 1])) for at in (0, 2))
            if opens < closes:
                return cls(opens, closes, ZoneInfo(zone).key)
        except (ValueError, KeyError, OSError):
            pass
        raise InputError("--hours are written as in '09:30-16:00 America/New_York'.")

    def on(self, day: pl.Expr, clock: time) -> pl.Expr:
        local = day.dt.combine(clock).dt.replace_time_zone(self.zone, non_existent="null")
        return local.cast(TIME)


def headline_questions(
    table: Table,
    closes: pl.DataFrame,
    entities: Entities,
    sessions: int,
    hours: Hours | None,
    order: Order | None,
) -> pl.DataFrame:
    """Ask of each headline and company whether the price rises from the first that follows it.

    Where the order of a headline and a price is in doubt, the price is passed over.
    """
    news, left_out = _about_companies(table, closes, entities, hours, order)
    prices = _tradable(closes, sessions, hours)

    def nearest(moment: str, key: str, side: Literal["backward", "forward"]) -> pl.DataFrame:
        moments = news.select("entity", pl.col(moment).alias(key)).with_row_index().sort(key)
        return moments.join_asof(
            prices.sort(key, maintain_order=True),
            on=key,
            by="entity",
            strategy=side,
            tolerance=LONGEST_BREAK,
            allow_exact_matches=False,
            check_sortedness=False,
        ).sort("index")

    entry = nearest("not_after", "earliest", "forward")
    before = nearest("not_before", "latest", "backward")
    bank = news.hstack(moves_of(entry["exit"], entry["price"])).with_columns(
        reaction=moves_of(entry["price"], before["price"])["return"],
        entered_at=entry["latest"],
        resolved_at=entry["exit_at"],
        is_priced=entry["price"].is_not_null() | before["price"].is_not_null(),
    )
    left_out["their company has no price near them"] = bank.height - int(bank["is_priced"].sum())
    if reasons := ", ".join(f"{count:,} as {why}" for why, count in (+left_out).items()):
        logging.getLogger("foreseal").warning(f"Headlines left out: {reasons}.")
    # A halt or a delisting stays in the bank, so that survivors are not all there is.
    overdue = pl.col("asked_at") + 2 * (LONGEST_BREAK + timedelta(sessions))
    is_void = pl.col("outcome").is_null() & (overdue < closes["at"].max())
    span = f"{sessions} trading session{'s' * (sessions > 1)}"
    question = f"Will {{}} rise over {span}, from the first price traded after the headline?"
    return bank.filter("is_priced").select(
        "question",
        pl.format(question, company_label()).alias("text"),
        pl.format("Headline: {}", "headline").alias("context"),
        "asked_at",
        pl.when(is_void).then("asked_at").otherwise("resolved_at").alias("resolved_at"),
        pl.when(is_void).then(pl.lit("void")).otherwise("outcome").alias("outcome"),
        *NAMES,
        "return",
        "reaction",
        "entered_at",
        may_abstain=pl.lit("yes"),
    )


def _about_companies(
    table: Table, closes: pl.DataFrame, entities: Entities, hours: Hours | None, order: Order | None
) -> tuple[pl.DataFrame, Counter[str]]:
    """One row for each headline and company: those of its `ticker`, or else those that it names."""
    header, total = table.need(*HEADLINE, fix=_FIX), len(table)
    table = table.filter(table.text(header).is_not_null())
    rows = _published(table, hours, order).with_columns(headline=table.text(header))
    priced = [Listing(*names) for names in closes.select(*NAMES).unique().sort(*NAMES).rows()]
    unlisted = [each for each in priced if each.entity not in entities.by_entity]
    known = Entities([*entities.listings, *unlisted])
    masker, places, listings, nameless = Masker(known), [], [], 0
    cells = zip(rows["headline"], rows["asked_at"].dt.date(), table.texts(*TICKER), strict=True)
    for place, (headline, day, tickers) in enumerate(cells):
        if tickers:
            own = [company(entities, ticker, day) for ticker in re.findall(r"[^\s,;|]+", tickers)]
        else:
            spells = (known.by_entity[entity] for entity in masker.named(headline, day))
            own = [next((x for x in each if x.holds(day)), each[0]) for each in spells if each]
        places += [place] * len(own)
        listings += own
        nameless += not own
    news = rows[places].hstack(listing_frame(listings))
    marks = [sha256(headline.encode()).hexdigest()[:8] for headline in news["headline"]]
    parts = "entity", pl.col("asked_at").dt.date(), pl.Series(marks, dtype=pl.String)
    news = news.with_columns(question=pl.format("{}/{}/{}", *parts)).sort("asked_at", "question")
    once = news.filter(pl.col("question").is_first_distinct())
    left_out = {"they are empty": total - len(table), "they name no company": nameless}
    return once, Counter({**left_out, "repeats": len(news) - len(once)})


def _published(table: Table, hours: Hours | None, order: Order | None) -> pl.DataFrame:
    """When each is asked, and the times before and after which it cannot have appeared.

    A time with no zone may be in UTC or in the exchange's, and a date may mean any time on it.
    """
    header = table.need(*table.zoned(*PUBLISHED), fix=_FIX)
    utc, local = (
        table.filled(header, table.times(header, order=order, zone=zone, option="--date-order"))
        for zone in ("UTC", hours.zone if hours else "UTC")
    )
    read = partial(table.times, order=order, option="--date-order")
    others = [each for each in table.headers if each not in (header, table.find(*HEADLINE))]
    if later := list(later_times(table, others, utc, read)):
        last = pl.select(pl.max_horizontal(utc, *later)).to_series()
        utc, local = last, last + (local - utc)
    is_bare = (utc == utc.dt.truncate("1d")).cast(pl.Int64)
    latest = pl.max_horizontal(utc, local) + pl.lit(timedelta(days=1, seconds=-1)) * is_bare
    # With no hours, a date is taken to be the exchange's own, so the next date's open follows it.
    not_after = latest if hours else latest + pl.lit(_EARLIEST_OPEN) * is_bare
    return pl.select(asked_at=latest, not_before=pl.min_horizontal(utc, local), not_after=not_after)


def _tradable(closes: pl.DataFrame, sessions: int, hours: Hours | None) -> pl.DataFrame:
    """Each open and close, the `earliest` and `latest` that it may be from, and its `exit`."""
    at, day = pl.col("at"), pl.col("at").dt.date()
    start, fair = at.dt.truncate("1d"), pl.col("adjusted")
    is_timed = at.dt.time() != time(23, 59, 59)
    if hours:
        open_times = (hours.on(day, hours.opens),) * 2
        close_times = (hours.on(day, hours.closes),) * 2
    else:
        open_times, close_times = (start + _EARLIEST_OPEN, at), (start + _EARLIEST_CLOSE, at)
    stated = tuple(pl.when(is_timed).then(at).otherwise(each) for each in close_times)

    def priced(price: pl.Expr, times: tuple[pl.Expr, ...], ahead: int) -> pl.DataFrame:
        exit_at = at.shift(-ahead).over("entity")
        in_time = exit_at - at <= 2 * timedelta(sessions) + LONGEST_BREAK
        return closes.select(
            "entity",
            price=price,
            earliest=times[0],
            latest=times[1],
            exit=pl.when(in_time).then(fair.shift(-ahead).over("entity")),
            exit_at=pl.when(in_time).then(exit_at),
        ).drop_nulls(["price", "earliest"])

    # An open is adjusted as its day's close is.
    ratio = fair.cast(pl.Float64) / pl.col("price").cast(pl.Float64)
    opening = pl.when(pl.col("open") > 0).then((pl.col("open") * ratio).round_sig_figs(12))
    opens = priced(opening.cast(pl.String), open_times, sessions - 1)
    return pl.concat([opens, priced(fair, stated, sessions)])
