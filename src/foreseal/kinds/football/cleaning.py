"""From rows as read to one audited table of matches, with one name for each side."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property

import polars as pl

from foreseal.kinds.football.history import (
    COUNT_COLUMNS,
    ROLES,
    TALLY_COLUMNS,
    XG_COLUMNS,
    row_texts,
)
from foreseal.kinds.football.listings import completed, with_twins_joined
from foreseal.kinds.football.placing import with_competitions
from foreseal.kinds.football.prices import PREFIX, without_prices
from foreseal.kinds.football.settings import FootballSettings
from foreseal.kinds.football.sides import Join, identify, lookalikes
from foreseal.kinds.football.spellings import renamed, unify
from foreseal.read.headers import loose

GOALS = ("home_goals", "away_goals")
_FIRST_YEAR = 1860
_MOST_GOALS = 40
_BETWEEN_LEGS = timedelta(days=60)
_PAIRING = ["competition", "season", *ROLES]
_UNUSABLE = {
    "a row of units, totals or notes": pl.col("aside"),
    "a side is missing": pl.any_horizontal(pl.col(ROLES).is_null()),
    "a side plays itself": pl.col("home") == pl.col("away"),
    "no date, or one that does not exist": pl.col("kickoff").is_null(),
    f"a date before {_FIRST_YEAR}": pl.col("kickoff").dt.year() < _FIRST_YEAR,
}


@dataclass(frozen=True)
class CleanMatches:
    # One row a match, in order of seal. `state` is finished, open or void; `why` explains a void.
    matches: pl.DataFrame
    # The rows that are not in `matches`, each with its `why`.
    left_out: pl.DataFrame
    joins: list[Join]

    @cached_property
    def lookalikes(self) -> list[tuple[str, str]]:
        return list(lookalikes(self.matches))

    def fingerprints(self) -> dict[str, str]:
        settled = without_prices(self.matches).filter(pl.col("state") != "open")
        hashes = (hashlib.sha256(row).hexdigest()[:12] for row in row_texts(settled))
        return dict(zip(settled["id"].to_list(), hashes, strict=True))

    def since(self, first: datetime) -> "CleanMatches":
        early = {"before the training period": pl.col("kickoff") < first}
        matches, dropped = _split(self.matches, early)
        left_out = pl.concat([self.left_out, dropped.select(self.left_out.columns)])
        return replace(self, matches=matches, left_out=left_out)


def clean(rows: pl.DataFrame, settings: FootballSettings) -> CleanMatches:
    prices = rows.select("row", pl.col(f"^{PREFIX}.*$"))
    rows = without_prices(rows).with_row_index("index")
    # With no time of day, a match in the far east starts on the UTC evening before its date.
    day = pl.col("kickoff") + pl.when("timed").then(timedelta(0)).otherwise(timedelta(hours=12))
    rows, unusable = _split(rows.with_columns(day=day.dt.date()), _UNUSABLE)
    rows, joins = _with_names(_with_scores(rows), settings)
    differs = (pl.col(goals).min().over("id") != pl.col(goals).max().over("id") for goals in GOALS)
    conflict = _first_reason({"its listings give different scores": pl.any_horizontal(differs)})
    rows = _with_schedule(_with_finals(rows), settings).with_columns(
        why=pl.coalesce("why", conflict),
        # The fullest of a match's listings stands for it.
        fullness=pl.sum_horizontal(pl.col(TALLY_COLUMNS).is_not_null()) * 2 + pl.col("timed"),
    )
    rows = with_twins_joined(rows.sort("scored", "fullness", descending=True, maintain_order=True))
    rows = rows.with_columns(pl.col("why").drop_nulls().first().over("id"))
    rows, repeats = _split(rows, {"listed twice": ~pl.col("id").is_first_distinct()})
    rows, moved = _split(rows, _moved())
    named = ["source", "row", "day", *ROLES, "why"]
    left_out = pl.concat(part.select(named) for part in (unusable, repeats, moved))
    states = {"void": pl.col("why").is_not_null(), "finished": pl.col("scored")}
    rows = rows.with_columns(state=_first_reason(states).fill_null("open"))
    rows = rows.sort("seal", "kickoff", "id")
    matches = completed(_with_prices(rows, prices), _with_prices(repeats, prices), settings)
    matches = matches.with_columns(
        pl.when(state="finished").then(pl.col(TALLY_COLUMNS)), pl.col("neutral").fill_null(False)
    )
    return CleanMatches(
        matches.with_columns(result=result()), left_out.sort("source", "row"), joins
    )


def _with_prices(rows: pl.DataFrame, prices: pl.DataFrame) -> pl.DataFrame:
    odds = pl.exclude("row")
    prices = prices[rows["index"]].select(pl.when((odds > 1) & odds.is_finite()).then(odds))
    return rows.hstack(prices.get_columns())


def _with_names(rows: pl.DataFrame, settings: FootballSettings) -> tuple[pl.DataFrame, list[Join]]:
    declared = {loose(other): name for other, name in settings.aliases.items()}
    names = pl.concat(rows[role] for role in ROLES).unique().sort()
    aliases = {side: declared[loose(side)] for side in names if loose(side) in declared}
    rows = renamed(rows, aliases).with_columns(pl.col("season").fill_null(_season(pl.col("day"))))
    rows, spellings = unify(with_competitions(rows, linked=settings.link_competitions))
    rows, joins = identify(rows, linked=settings.link_competitions)
    merged = sorted((aliases | spellings).items())
    return rows, joins + [Join(other, name, "merged") for other, name in merged if other != name]


def result() -> pl.Expr:
    lead = (pl.col("home_goals").cast(pl.Int64) - pl.col("away_goals").cast(pl.Int64)).sign()
    return lead.replace_strict({1: "H", 0: "D", -1: "A"}, default=None, return_dtype=pl.String)


def _split(rows: pl.DataFrame, why: dict[str, pl.Expr]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows that stay, and those that have a reason to go."""
    reasons = rows.select(_first_reason(why)).to_series()
    return rows.filter(reasons.is_null()), rows.with_columns(why=reasons).drop_nulls("why")


def _first_reason(reasons: dict[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(test).then(pl.lit(reason)) for reason, test in reasons.items())


def _with_scores(rows: pl.DataFrame) -> pl.DataFrame:
    """Blank the score of a match that is not over, and say why any other cannot be trusted."""
    over = pl.col("status").is_in(["scheduled", "postponed"]).not_().fill_null(True)
    scored = over & pl.all_horizontal(pl.col(GOALS).is_not_null())
    counts, xg = pl.col(COUNT_COLUMNS), pl.col(XG_COLUMNS)
    # A file of xG or shots need not repeat the scores.
    rows = rows.with_columns(
        pl.when(over & counts.is_between(0, 1000) & (counts % 1 == 0)).then(counts).cast(pl.Int64),
        pl.when(over & xg.is_between(0, _MOST_GOALS)).then(xg),
        scored=scored,
    ).with_columns(pl.when("scored").then(pl.col(GOALS)))
    stated = pl.col("stated_result").str.to_uppercase().replace({"1": "H", "X": "D", "2": "A"})
    possible = pl.all_horizontal((pl.col(GOALS) <= _MOST_GOALS).fill_null(False))
    reasons = {
        "awarded, abandoned or cancelled": pl.col("status") == "void",
        "the score includes extra time": pl.col("extended") | (pl.col("status") == "extended"),
        "an impossible score": pl.col("scored") & ~possible,
        "the result contradicts the score": stated.is_in(["H", "D", "A"]) & (stated != result()),
    }
    return rows.with_columns(why=_first_reason(reasons))


def _with_finals(rows: pl.DataFrame) -> pl.DataFrame:
    """A final is on neutral ground, unless each side hosts a leg."""
    finals = rows.filter("final").select("index", "competition", "day", *ROLES)
    returns = finals.select("competition", home="away", away="home", other_day="day")
    legs = finals.join(returns, ["competition", *ROLES])
    legs = legs.filter((pl.col("day") - pl.col("other_day")).abs() < _BETWEEN_LEGS)
    is_single = pl.col("final") & ~pl.col("index").is_in(legs["index"].implode())
    return rows.with_columns(pl.col("neutral").fill_null(is_single))


def _with_schedule(rows: pl.DataFrame, settings: FootballSettings) -> pl.DataFrame:
    """Add the id, seal and the time of the result."""
    return rows.with_columns(
        id=pl.format("{} {} {} v {}", "day", "competition", "home", "away"),
        seal=settings.seal_of(pl.col("kickoff")),
        available_at=pl.max_horizontal("available_at", "ends"),
    )


def _season(day: pl.Expr) -> pl.Expr:
    """Seasons turn on 1 July, but 2019/20 ran into August."""
    late_finish = day.is_between(date(2020, 7, 1), date(2020, 8, 4))
    year = day.dt.year() - ((day.dt.month() < 7) | late_finish)
    return pl.format("{}/{}", year, ((year + 1) % 100).cast(pl.String).str.zfill(2))


def _moved() -> dict[str, pl.Expr]:
    """A listing with no score gives way to the same fixture, played or rescheduled later."""
    kickoff, unplayed = pl.col("kickoff"), ~pl.col("scored")
    played_later = kickoff < pl.when("scored").then(kickoff).max().over(_PAIRING)
    listed_later = (pl.col("status") == "postponed") & (kickoff < kickoff.max().over(_PAIRING))
    return {"moved to a later date": unplayed & (played_later | listed_later)}
