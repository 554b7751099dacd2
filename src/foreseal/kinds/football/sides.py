"""Gives each side one name across competitions, and finds the competitions that share sides."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foreseal.kinds.football import names, places
from foreseal.kinds.football.competitions import (
    appearances_in,
    find_leagues,
    linked_sets,
    with_groups,
)
from foreseal.kinds.football.entrants import (
    NATIONS,
    Competition,
    Entrant,
    Side,
    earliest_of,
    join_namesakes,
    join_spellings,
    seniority,
)
from foreseal.kinds.football.history import GROUPS, LINK, ROLES, SIDES
from foreseal.kinds.football.sources import FOOTBALL_DATA

_PLACE = ["competition", "source", "country", "gender", "publisher"]


class Join(NamedTuple):
    spelling: str
    other: str
    treatment: str


def identify(rows: pl.DataFrame, *, linked: bool) -> tuple[pl.DataFrame, list[Join]]:
    """Add each side's one name and its group, and the `pool` of competitions that share sides.

    A side keeps, in each competition, the earliest of its spellings there.
    """
    rows = rows.with_columns(place=pl.struct(_PLACE).rank("dense"))
    listings, leagues = _entrants(rows)
    entrants = list(dict.fromkeys(listings.values()))
    sides = join_spellings(join_namesakes(entrants)) if linked else list(map(Side, entrants))
    sides.sort(key=lambda side: seniority(side.first))
    labels, pools = _labels(sides), _pools(sides)
    homes = _home_leagues(sides)
    facts = {
        entrant: (
            earliest_of(e for e in side.entrants if e.competition is entrant.competition).name,
            labels[side],
            homes.get((side.country, side.squad), side.country),
        )
        for side in sides
        for entrant in side.entrants
    }
    table = [(*key, *facts[entrant]) for key, entrant in listings.items()]
    for role in ROLES:
        texts = dict.fromkeys((role, "name", f"{role}_side", f"{role}_group"), pl.String)
        known = pl.DataFrame(table, {"place": pl.UInt32, **texts}, orient="row")
        rows = rows.join(known, ["place", role], maintain_order="left")
        rows = rows.with_columns(pl.col("name").alias(role)).drop("name")
    rows = rows.with_columns(pool=pl.col("competition").replace(pools))
    return _with_links(with_groups(rows, leagues)), list(_joins(sides) if linked else ())


def lookalikes(matches: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield the pairs of similar names in a pool and group that never play on the same day.

    Namesakes were kept apart on purpose, and no alias could join them.
    """
    appearances = pl.concat(
        matches.select("pool", "day", side=side, group=group, name=role)
        for side, group, role in zip(SIDES, GROUPS, ROLES, strict=True)
    )
    days = appearances.group_by("pool", "side").agg(
        pl.col("day").to_physical(), pl.col("group", "name").unique()
    )
    by_initial = defaultdict(list)
    for pool, side, played, groups, called in days.sort("pool", "side").iter_rows():
        by_initial[pool, names.bare(side)[0]].append((side, set(played), set(groups), set(called)))
    for sides in by_initial.values():
        for (one, played, groups, called), (other, also, theirs, too) in combinations(sides, 2):
            may_be_one = groups & theirs and played.isdisjoint(also) and called.isdisjoint(too)
            if may_be_one and names.look_alike(one, other):
                yield one, other


def _entrants(rows: pl.DataFrame) -> tuple[dict[tuple[int, str], Entrant], set[str]]:
    """Return the entrant for each name in each `place`, and the competitions that are leagues."""
    days = appearances_in(rows, "place", "source").group_by("place", "source", "side")
    listed = days.agg(pl.col("day").to_physical()).sort("place", "side")
    by_source = listed.group_by("source").agg(pl.col("side").unique()).rows()
    national = [
        s for s, sides in by_source if 2 * sum(map(places.is_nation, sides)) > len(sides) > 1
    ]
    leagues = find_leagues(rows.filter(~pl.col("source").is_in(national)))
    where = {place: facts for place, *facts in rows.select("place", *_PLACE).unique().rows()}
    competitions = {c: Competition(c, c in leagues) for c in rows["competition"].unique()}
    entrants: dict[Any, Entrant] = {}
    listings = {}
    for place, source, side, played in listed.iter_rows():
        title, _, stated, gender, publisher = where[place]
        file, (name, country) = PurePosixPath(source).name, names.untagged(side)
        # In a cup, a column of countries may say where each match was played.
        stated = places.country_code(stated) if stated and title in leagues else None
        country = country or stated or places.country_of(title, file)
        country = NATIONS if source in national else country
        squad = names.squad(name) | (names.squad_of(title, gender) or names.squad_of(file))
        new = Entrant(side, competitions[title], country, squad, names.without_squad(name))
        entrant = listings[place, side] = entrants.setdefault((title, side, country, squad), new)
        entrant.days = np.sort(np.concatenate([entrant.days, played]))
        entrant.lists.add(publisher if publisher == FOOTBALL_DATA else f"{publisher} {title}")
        entrant.competition.sides.add(names.bare(entrant.club))
    return listings, leagues


def _labels(sides: Sequence[Side]) -> dict[Side, str]:
    """A side goes by its earliest name, and a later namesake by that and its competition."""
    taken: dict[str, Side] = {}
    for side in sides:
        label = side.first.name
        while label in taken:
            label += f" ({side.first.competition.name})"
        taken[label] = side
    return {side: label for label, side in taken.items()}


def _pools(sides: Iterable[Side]) -> dict[str, str]:
    """Return, for each competition, the one with most sides among those that sides link it to."""
    pools = linked_sets({frozenset(e.competition for e in side.entrants) for side in sides})
    return {c.name: max((len(o.sides), o.name) for o in pool)[1] for c, pool in pools.items()}


def _with_links(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `linked`: the competitions that sides had joined to a match's own by its kick-off.

    So no later match changes a forecast. A competition that joins several with its first match is
    listed among them from the start, which changes nothing and spares them a fit from scratch.
    """
    appearances = pl.concat(rows.select("competition", "kickoff", side=side) for side in SIDES)
    debuts = (
        appearances.group_by("competition", "side").min().sort("kickoff", "competition", "side")
    )
    pools: dict[str, set[str]] = {}
    first_of, began, changes = dict[str, str](), dict[str, Any](), []
    for title, side, kickoff in debuts.iter_rows():
        if title not in pools:
            pools[title], began[title] = {title}, kickoff
            changes.append((title, kickoff, pools[title]))
        own, other = pools[title], pools[first_of.setdefault(side, title)]
        if own is other:
            continue
        if len(own) == 1 < len(other) and began[title] == kickoff:
            other.add(title)
            joined, moved = other, own
        else:
            joined = moved = own | other
        pools |= dict.fromkeys(moved, joined)
        changes += [(each, kickoff, joined) for each in moved]
    schema = rows.select("competition", "kickoff", linked="competition").schema
    listed = [(title, since, LINK.join(sorted(pool))) for title, since, pool in changes]
    found = (
        rows.select("competition", "kickoff")
        .with_row_index()
        .sort("kickoff")
        .join_asof(
            pl.DataFrame(listed, schema, orient="row"),
            on="kickoff",
            by="competition",
            check_sortedness=False,
        )
    )
    return rows.with_columns(found.sort("index")["linked"])


def _home_leagues(sides: Sequence[Side]) -> dict[tuple[str | None, frozenset[str]], str]:
    """Return the league that most of a country's sides in foreign competitions come from."""
    countries = defaultdict(set)
    for side in sides:
        for entrant in side.entrants:
            countries[entrant.competition].add(entrant.country)
    votes = Counter(
        (side.country, side.squad, entrant.competition.name)
        for side in sides
        if side.country and any(len(countries[e.competition]) > 2 for e in side.entrants)
        for entrant in side.entrants
        if entrant.competition.is_league
    )
    return {(country, squad): name for (country, squad, name), _ in reversed(votes.most_common())}


def _joins(sides: Sequence[Side]) -> Iterator[Join]:
    namesakes = defaultdict(list)
    for side in sides:
        first = side.first
        namesakes[names.bare(first.club)].append(first)
        others = {e.name: e for e in sorted(side.entrants, key=seniority, reverse=True)}
        yield from (
            Join(str(e), str(first), "joined") for n, e in others.items() if n != first.name
        )
    for first, *others_named_so in namesakes.values():
        yield from (Join(str(e), str(first), "namesakes, kept apart") for e in others_named_so)
