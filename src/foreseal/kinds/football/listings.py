"""Finds a match's other listings, and takes from them what it lacks."""

from collections.abc import Sequence

import polars as pl

from foreseal.kinds.football.history import OWN, ROLES, TALLY_COLUMNS
from foreseal.kinds.football.prices import price_columns
from foreseal.kinds.football.settings import FootballSettings

_OTHER = ":other"
_PAIRING = ["competition", *ROLES]
# Files differ by a day over time zones, and by up to this where one has missed a change of date.
_MOST_DAYS_MOVED, _SOONEST_REMATCH = 90, 14
# Play-offs repeat a smaller share of a league's fixtures than this.
_RARE_REMATCHES = 0.1


def meets_once() -> pl.Expr:
    """Whether, in a match's competition, a side hosts each other side once a season."""
    fixtures = pl.struct("season", *ROLES).filter(pl.col("id").is_first_distinct())
    return fixtures.is_duplicated().mean().over("competition") < _RARE_REMATCHES


def with_twins_joined(rows: pl.DataFrame) -> pl.DataFrame:
    """Give a match that files date differently the id of its first listing among the rows.

    As two matches, the earlier would show the later its own result.
    """
    twins = _twins(rows)
    if twins.is_empty():
        return rows
    first = pl.col("id").first().over("twin")
    latest = pl.when("scored").then("available_at").max().over("twin")
    is_twin = pl.col("twin").is_not_null()
    return (
        rows.with_columns(twin=pl.col("id").replace_strict(*twins, default=None))
        .with_columns(
            pl.when(is_twin).then(first).otherwise("id").alias("id"),
            pl.when(is_twin & pl.col("scored"))
            .then(latest)
            .otherwise("available_at")
            .alias("available_at"),
        )
        .drop("twin")
    )


def _twins(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the ids of each result's two dates, beside the earlier id.

    No file has both. They are a day apart, or one's file runs over the other's date.
    """
    rows, day = rows.filter(pl.col("why").is_null()), pl.col("day")
    dates = rows.select("id", "day", *_PAIRING).unique("id").sort(*_PAIRING, "day")
    is_same = pl.all_horizontal(pl.col(_PAIRING) == pl.col(_PAIRING).shift(-1))
    near = dates.with_columns(later=pl.col("id").shift(-1), gap=-day.diff(-1).dt.total_days())
    near = near.filter(is_same, pl.col("gap") <= _MOST_DAYS_MOVED).select("id", "later", "gap")
    if near.is_empty():
        return near
    listings = rows.select(
        *("id", "day", "source", "scored"),
        score=pl.struct("home_goals", "away_goals"),
        begins=day.min().over("source", "competition"),
        ends=day.max().over("source", "competition"),
        meets_once=meets_once(),
    )
    pairs = near.join(listings, "id").join(listings, left_on="later", right_on="id", suffix=_OTHER)
    is_spanned = (_other("day") <= pl.col("ends")) | (day >= _other("begins"))
    # An earlier date with no score was postponed, and a later one may be a rematch.
    is_too_soon = _other("scored") & (pl.col("gap") <= _SOONEST_REMATCH)
    has_moved = pl.col("scored") & is_spanned & (is_too_soon | pl.col("meets_once"))
    is_one = has_moved | ((pl.col("gap") == 1) & (pl.col("scored") | _other("scored")))
    differs = pl.col("scored") & _other("scored") & (pl.col("score") != _other("score"))
    is_apart = differs | (pl.col("source") == _other("source"))
    found = pairs.filter((is_one.any() & ~is_apart.any()).over("id")).unique("id")
    found = found.filter(~pl.col("id").is_in(found["later"].implode()))
    return pl.concat(found.select(own=column, twin="id") for column in ("id", "later"))


def completed(
    matches: pl.DataFrame, repeats: pl.DataFrame, settings: FootballSettings
) -> pl.DataFrame:
    """Fill empty cells, so that none is known earlier than its own listing said.

    `withheld` marks a match that went without a cell, as it was known only after the seal.
    """
    matches = matches.with_columns(withheld=False)
    if repeats.is_empty():
        return matches
    is_repeated = matches["id"].is_in(repeats["id"].implode())
    kept = matches.filter(is_repeated)
    while repeats.height:
        is_next = repeats["id"].is_first_distinct()
        both = kept.join(repeats.filter(is_next), "id", "left", suffix=_OTHER)
        kept = both.with_columns(_filled(kept, settings)).select(kept.columns)
        repeats = repeats.filter(~is_next)
    return pl.concat([matches.filter(~is_repeated), kept]).sort("seal", "kickoff", "id")


def _filled(matches: pl.DataFrame, settings: FootballSettings) -> list[pl.Expr]:
    before = [OWN + name for name in dict.fromkeys(settings.known_before)]
    after = [*TALLY_COLUMNS, *(OWN + name for name in dict.fromkeys(settings.known_after))]
    early, closing = (price_columns(matches, early=each) for each in (True, False))
    is_sealed = _other("seal") <= pl.col("seal")
    # A match's early prices share one time, which may move only if it hides none at the seal.
    own, theirs = pl.col("priced_at"), _other("priced_at")
    is_unpriced = pl.all_horizontal(True, *(pl.col(column).is_null() for column in early))
    is_priced = is_unpriced | own.is_null() | (theirs <= pl.max_horizontal(own, "seal"))
    is_priced = is_priced.fill_null(False)
    priced_at = pl.when(is_unpriced).then(theirs).when(own < theirs).then(theirs).otherwise(own)
    allowed = dict.fromkeys([*after, *closing, "neutral"], pl.lit(True))
    allowed |= dict.fromkeys(before, is_sealed) | dict.fromkeys(early, is_priced)
    too_late = (_gains(before) & ~is_sealed) | (_gains(early) & ~is_priced)
    return [
        *(pl.coalesce(c, pl.when(is_allowed).then(_other(c))) for c, is_allowed in allowed.items()),
        pl.max_horizontal("available_at", pl.when(_gains(after)).then(_other("available_at"))),
        pl.when(_gains(early) & is_priced).then(priced_at).otherwise(own).alias("priced_at"),
        pl.col("withheld") | too_late,
    ]


def _other(column: str) -> pl.Expr:
    return pl.col(column + _OTHER)


def _gains(columns: Sequence[str]) -> pl.Expr:
    return pl.any_horizontal(
        False, *(pl.col(c).is_null() & _other(c).is_not_null() for c in columns)
    )
