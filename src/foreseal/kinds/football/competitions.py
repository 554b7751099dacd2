"""Which competitions are leagues, and the group that each side is from."""

from collections.abc import Collection, Hashable, Iterable
from typing import TypeVar

import polars as pl

from foreseal.kinds.football import places
from foreseal.kinds.football.entrants import NATIONS
from foreseal.kinds.football.history import GROUPS, ROLES, SIDES
from foreseal.kinds.football.sources import FOOTBALL_DATA

T = TypeVar("T", bound=Hashable)
# In a league, the typical side has this many matches in a season, or meets every other twice.
_LEAGUE_MATCHES, _FEWEST_SIDES = 14, 4


def appearances_in(rows: pl.DataFrame, *more: str) -> pl.DataFrame:
    return pl.concat(rows.select("competition", "day", *more, side=role) for role in ROLES)


def linked_sets(links: Iterable[Collection[T]]) -> dict[T, frozenset[T]]:
    """Return, for each member of a link, all that a chain of links joins it to.

    >>> sorted(linked_sets(["ab", "cd", "bc", "xy"])["a"])
    ['a', 'b', 'c', 'd']
    """
    found: dict[T, frozenset[T]] = {}
    for link in links:
        if not any(found[each].issuperset(link) for each in link if each in found):
            whole = frozenset(link).union(*(found.get(each, ()) for each in link))
            found |= dict.fromkeys(whole, whole)
    return found


def find_leagues(rows: pl.DataFrame) -> set[str]:
    matches = appearances_in(rows, "season").group_by("competition", "season", "side").len()
    enough = pl.min_horizontal(_LEAGUE_MATCHES, 2 * (pl.len() - 1))
    seasons = matches.group_by("competition", "season").agg(
        is_league=(pl.col("len").median() >= enough) & (pl.len() >= _FEWEST_SIDES)
    )
    published = rows.filter(publisher=FOOTBALL_DATA)["competition"].unique()
    return {*seasons.filter("is_league")["competition"], *filter(places.country_of, published)}


def with_groups(rows: pl.DataFrame, leagues: set[str]) -> pl.DataFrame:
    """A side's group is the league of its latest league match, this one included.

    Before any, it is its country in a foreign competition, or else the cup that it first played in.
    A pool with no league or country, as of national teams, has no groups, nor has one competition.
    """
    is_league = pl.col("competition").is_in(list(leagues))
    home = pl.when(pl.col("group") != NATIONS).then("group")
    is_foreign = home.n_unique().over("competition") > 2
    group = pl.coalesce(
        pl.when(is_league).then("competition").forward_fill().over("side", order_by="kickoff"),
        pl.when(is_foreign).then(home),
        pl.col("competition").sort_by("kickoff").first().over("side"),
    )
    has_groups = (is_league | is_foreign).any().over("pool") & (
        pl.col("competition").n_unique().over("pool") > 1
    )
    appearances = pl.concat(
        rows.select("pool", "competition", "kickoff", side=side, group=group)
        for side, group in zip(SIDES, GROUPS, strict=True)
    )
    groups = appearances.select(group=pl.when(has_groups).then(group))["group"]
    return rows.with_columns(home_group=groups[: rows.height], away_group=groups[rows.height :])
