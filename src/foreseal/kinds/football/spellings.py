"""One name for each side within a competition, where the matches themselves show it."""

from collections.abc import Mapping
from itertools import combinations

import polars as pl

from foreseal.kinds.football.history import ROLES
from foreseal.kinds.football.names import bare
from foreseal.read.headers import loose

SAME_MATCH = ["day", "home_goals", "away_goals"]
# Two names are one side if this share of its results, and this many, agree in day and score.
_AGREEING_SHARE, AGREEING_MATCHES = 0.7, 4


def unify(rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    """Give each side one name. Return the rows, and the name now used for each other spelling."""
    spellings: dict[str, str] = {}
    # Each competition on its own, so that adding a league renames nobody in another.
    competitions = []
    for competition in rows.partition_by("competition"):
        for find in (_respelled, _relisted):
            found = find(competition)
            competition, spellings = renamed(competition, found), spellings | found
        competitions.append(competition)
    return pl.concat(competitions or [rows], rechunk=True), spellings


def renamed(rows: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    return rows.with_columns(pl.col(ROLES).replace(names)) if names else rows


def counterparts(first: pl.DataFrame, second: pl.DataFrame) -> dict[str, str]:
    """Return the first source's name for each side of the second, by days and scores alone."""
    ours = _appearances(first.drop_nulls(SAME_MATCH))
    theirs = _appearances(second.drop_nulls(SAME_MATCH)).join(ours, on="day", how="semi")
    pairs = (
        theirs.with_columns(matches=pl.len().over("side"))
        .join(ours, on=[*SAME_MATCH, "role"], suffix="_first")
        .group_by("side", "side_first", "matches")
        .len()
        .filter(pl.col("len") >= AGREEING_MATCHES)
        .filter(pl.col("len") >= _AGREEING_SHARE * pl.col("matches"))
        .filter(pl.col("side").is_unique(), pl.col("side_first").is_unique())
    )
    return dict(pairs.select("side", "side_first").sort("side").iter_rows())


def _appearances(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        rows.select(
            "source", "competition", *SAME_MATCH, role=pl.lit(own), side=own, opponent=other
        )
        for own, other in (ROLES, ROLES[::-1])
    )


def _respelled(rows: pl.DataFrame) -> dict[str, str]:
    """Names that differ in case, accents, punctuation or "FC" become the earliest of them."""
    earliest: dict[str, str] = {}
    spellings = {}
    for side in _appearances(rows).sort("day", "side")["side"].unique(maintain_order=True):
        name = earliest.setdefault(bare(side), side)
        if name != side and (loose(name) == loose(side) or not _apart(rows, name, side)):
            spellings[side] = name
    return spellings


def _apart(rows: pl.DataFrame, one: str, other: str) -> bool:
    """Two sides, such as Bury and Bury AFC, that meet, or play different opponents on one day."""
    ours, theirs = (_appearances(rows).filter(side=side) for side in (one, other))
    met = ours.join(theirs, ["source", "day"]).select("opponent", "opponent_right").rows()
    return any(bare(a) != bare(b) or bare(a) == bare(one) for a, b in met)


def _relisted(rows: pl.DataFrame) -> dict[str, str]:
    """Where two files hold the same matches under other names, the names of the first count."""
    overlap = rows.filter(pl.col("source").n_unique().over("day") > 1)
    spellings: dict[str, str] = {}
    for first, second in combinations(overlap.partition_by("source"), 2):
        taken = set(_appearances(first)["side"])
        found = counterparts(first, second)
        spellings = {a: spellings.get(b, b) for a, b in found.items() if a not in taken} | spellings
    return spellings
