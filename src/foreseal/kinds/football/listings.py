"""A match that is listed more than once takes what it lacks from its other listings."""

from collections.abc import Sequence

import polars as pl

from foreseal.kinds.football.history import OWN, TALLY_COLUMNS
from foreseal.kinds.football.prices import price_columns
from foreseal.kinds.football.settings import FootballSettings

_OTHER = ":other"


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
