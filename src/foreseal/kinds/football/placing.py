"""The competition of a match that names none, or names one under another title."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise, product
from pathlib import PurePath
from statistics import fmean
from typing import Any, NamedTuple

import polars as pl

from foreseal.kinds.football import names, places
from foreseal.kinds.football.competitions import find_leagues, linked_sets
from foreseal.kinds.football.history import ROLES
from foreseal.kinds.football.titles import (
    UNSTATED,
    circles,
    code_of,
    other_titles,
    played_titles,
    retitled,
    titles_in_doubt,
    with_titles,
)

# A side's season is over after this many days with no match, or the fewer if its label has turned.
_LONG_BREAK, _SHORT_BREAK = 90, 30
# About this share of a table goes up, and as much goes down.
_MOVING_SHARE = 0.11
# A league that a side still plays in comes before a cup that it played in this much later.
_LEAGUE_DAYS = 180
# Results may continue a league's after a gap of so many days.
_YEAR = 380
# So many matches among sides that meet each other are one competition's.
_SEASON_BEGUN = 20


class _Spell(NamedTuple):
    """A side's season in a competition."""

    last_day: date
    first_day: date
    side: str
    competition: str
    season: str
    # From 0 at the top of the table to 1 at its foot.
    place: float

    def is_over(self, day: date, season: str) -> bool:
        return (day - self.last_day).days > (_LONG_BREAK if season == self.season else _SHORT_BREAK)


def with_competitions(rows: pl.DataFrame, *, linked: bool = True) -> pl.DataFrame:
    """Give every row its competition. It is `guessed` where the sides' latest ones differ."""
    rows, shared = with_titles(rows)
    rows = (_with_continued(rows) if linked else rows).with_columns(guessed=False)
    played = played_titles(rows)
    unplayed = set(rows["competition"].drop_nulls().unique()) - played
    meanings = {t: others for t in unplayed if (others := other_titles(t, played))} | dict(shared)
    if (is_open := rows["competition"].is_in(list(meanings)).fill_null(False)).any():
        known = _Competitions(rows.filter(~is_open).drop_nulls("competition"))
        titled = rows.filter(is_open).iter_rows(named=True)
        found = [known.titled(row, meanings[row["competition"]]) for row in titled]
        rows = rows.with_columns(rows["competition"].scatter(is_open.arg_true(), found))
    if (is_open := rows["competition"].is_null()).any():
        if len(titles := rows["competition"].drop_nulls().unique()) < 2:
            rows = rows.with_columns(pl.col("competition").fill_null(next(iter(titles), UNSTATED)))
        else:
            placed = _Competitions(rows.filter(~is_open)).untitled(rows.filter(is_open).to_dicts())
            columns = zip(("competition", "guessed"), zip(*placed, strict=True), strict=True)
            rows = rows.with_columns(rows[c].scatter(is_open.arg_true(), v) for c, v in columns)
    if not rows["gender"].count():
        return rows
    usual = pl.col("gender").drop_nulls().first().over("competition")
    return rows.with_columns(pl.col("gender").fill_null(usual))


def _with_continued(rows: pl.DataFrame) -> pl.DataFrame:
    """Results join the league that most of their sides played in last, if they follow its own.

    So scores that are typed into a file of fixtures do not move them out of their league.
    """
    for title, others in titles_in_doubt(rows):
        results = rows.filter("scored", competition=title).sort("day", maintain_order=True)
        known = None
        for own in results.partition_by("source"):
            if names.squad_of(PurePath(own["source"][0]).name):
                continue
            parts = circles(own)
            # A round or two may hold several leagues, and are placed as fixtures are.
            few = [part for part in parts if part.height < _SEASON_BEGUN]
            whole = [part for part in parts if part.height >= _SEASON_BEGUN]
            for part in [*whole, *([pl.concat(few)] if few else [])]:
                known = known or _Competitions(
                    rows.filter("scored", pl.col("competition").is_in(list(others)))
                )
                votes = known.leagues_before(part)
                league = max(filter(None, votes), key=lambda each: (votes[each], each), default="")
                is_loose = title == UNSTATED and not any(part is each for each in whole)
                support = votes.total() - votes[None] if is_loose else votes[league]
                if 2 * support > votes.total():
                    found = dict.fromkeys(part["index"], None if is_loose else league)
                    rows, known = retitled(rows, found), None
    return rows


class _Competitions:
    """Where each side has played, and how it fared."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._leagues = find_leagues(rows)
        self._spells = defaultdict[frozenset[str], dict[str, list[_Spell]]](dict)
        self._countries: dict[str, str | None] = {}
        self._spellings: dict[str, str] = {}
        self._found: dict[tuple[str, str | None], list[_Spell]] = {}
        facts = rows.group_by("competition").agg(
            pl.col("gender", "country").drop_nulls().mode().sort().first()
        )
        squads = {}
        for title, gender, country in facts.rows():
            squads[title] = names.squad_of(title, gender)
            stated = places.country_code(country) if country else None
            self._countries[title] = stated or places.country_of(code_of(title) or title)
        for spell in _spells(rows):
            name = names.untagged(spell.side)[0]
            club, squad = names.without_squad(name), names.squad(name) | squads[spell.competition]
            self._spells[squad].setdefault(names.bare(club), []).append(spell)
            self._spellings[names.bare(club)] = club

    def titled(self, row: Mapping[str, Any], meanings: set[str]) -> str:
        """Return the meaning of its title that most of its sides have played in, or next to."""
        gender = row["gender"] or ("women" if "women" in names.squad_of(row["competition"]) else "")
        played = [{s.competition for s in self._of(row[role], gender)} for role in ROLES]
        lands = [{self._countries[title] for title in each} - {None} for each in played]

        def support(title: str) -> tuple[int, int]:
            country = self._countries[title]
            return sum(title in each for each in played), sum(country in each for each in lands)

        best = max(sorted(meanings), key=support)
        return best if any(support(best)) else str(row["competition"])

    def leagues_before(self, rows: pl.DataFrame) -> Counter[str | None]:
        """Count the sides of the first weeks by a league whose results end shortly before them."""
        start: Any = rows["day"].min()
        first = rows.filter(pl.col("day") <= start + timedelta(_SHORT_BREAK))
        sides = pl.concat(first.select("gender", side=role) for role in ROLES).unique()

        def league(side: str, gender: str | None) -> str | None:
            spells = self._of(side, gender) if self._leagues else ()
            begun = (s for s in spells if s.competition in self._leagues and s.first_day <= start)
            last = max(begun, default=None)
            return last.competition if last and 0 <= (start - last.last_day).days < _YEAR else None

        return Counter(league(side, gender) for gender, side in sides.rows())

    def untitled(self, rows: Sequence[Mapping[str, Any]]) -> list[tuple[str, bool]]:
        """Return each fixture's competition, and whether it is a guess.

        Sides that meet as a new season starts are in one division, so they are placed together.
        """
        found = []
        pending: dict[int, tuple[_Spell, ...]] = {}
        over: set[_Spell] = set()
        for number, row in enumerate(rows):
            played = [spells for role in ROLES if (spells := self._of(row[role], row["gender"]))]
            # A row from the past belongs where its sides were then.
            played = [[s for s in each if s.first_day <= row["day"]] or each for each in played]
            common, pair = self._common(played, row["country"]), self._divisions(played)
            ended = {spell for spell in pair if spell.is_over(row["day"], row["season"])}
            if pair and (ended or not common):
                pending[number], over = pair, over | ended
            latest = list(map(self._latest_leagues, played))
            differ = all(latest) and len({s.competition for s in pair}) != 1 and len(played) > 1
            # Between two countries' leagues, neither will do.
            other = max(map(max, played)).competition if not all(latest) else UNSTATED
            # Sides with no league, as nations are, meet in several competitions.
            has_choice = not any(latest) and len({s.competition for own in played for s in own}) > 1
            found.append((common or other, differ or has_choice or not common))
        meeting = linked_sets(pending.values())
        divisions = {each: self._division(each, over) for each in set(meeting.values())}
        for number, pair in pending.items():
            division = divisions[meeting[pair[0]]]
            found[number] = division, any(spell.competition != division for spell in pair)
        return found

    def _of(self, side: str, gender: str | None) -> list[_Spell]:
        """Return the spells under a name, or else under the names that it is likest."""
        if (side, gender) not in self._found:
            name = names.untagged(side)[0]
            club, squad = names.without_squad(name), names.squad(name) | names.squad_of("", gender)
            own = self._spells.get(squad, {})
            others = () if gender or squad else self._spells.values()
            exact = [each[key] for each in (own, *others) if (key := names.bare(club)) in each]
            self._found[side, gender] = exact[0] if exact else self._likest(club, own)
        return self._found[side, gender]

    def _likest(self, club: str, known: Mapping[str, list[_Spell]]) -> list[_Spell]:
        clubs = () if places.is_nation(club) else known
        likeness = {key: names.likeness(club, self._spellings[key]) for key in clubs}
        best = max(likeness.values(), default=0)
        return [spell for key in likeness if 0 < best == likeness[key] for spell in known[key]]

    def _common(self, played: Sequence[list[_Spell]], country: str | None) -> str | None:
        """Return the competition that all these sides were in most lately."""
        latest = [{s.competition: s.last_day for s in sorted(spells)} for spells in played]

        def rank(title: str) -> tuple[bool, int, str]:
            is_league, day = title in self._leagues, min(each[title] for each in latest)
            is_there = bool(country and places.country_code(country) == self._countries[title])
            return is_league and is_there, day.toordinal() + _LEAGUE_DAYS * is_league, title

        return max(set.intersection(*map(set, latest)) if latest else (), key=rank, default=None)

    def _latest_leagues(self, spells: Iterable[_Spell]) -> list[_Spell]:
        """Return a name's latest spell in each country's leagues, the latest first."""
        own = sorted(s for s in spells if s.competition in self._leagues)
        return sorted({self._countries[s.competition]: s for s in own}.values(), reverse=True)

    def _divisions(self, played: Sequence[list[_Spell]]) -> tuple[_Spell, ...]:
        """Return both sides' latest spells in one country's leagues, unless that is in doubt."""
        pairs = [
            pair
            for pair in product(*map(self._latest_leagues, played))
            if len({self._countries[spell.competition] for spell in pair} - {None}) < 2
        ]
        return pairs[0] if len(pairs) == 1 and len(played) == 2 else ()

    def _division(self, sides: frozenset[_Spell], over: set[_Spell]) -> str:
        """Return the league that takes the likeliest promotions and relegations to hold them."""

        def surprise(league: str) -> float:
            moving = sorted(spell for spell in sides if spell.competition != league)
            rises = {c: self._is_above(league, c) for c in {spell.competition for spell in moving}}
            return sum(
                (s.place if rises[s.competition] else 1 - s.place) - _MOVING_SHARE + (s not in over)
                for s in moving
            )

        own = {spell.competition for spell in sides}
        next_to = {league for league in self._leagues for c in own if (c, league) in self._moves}
        return min([*sorted(own), *sorted(next_to - own)], key=surprise)

    @cached_property
    def _moves(self) -> dict[tuple[str, str], list[float]]:
        """For each side that went between two leagues, how much lower it stood in the first."""
        moved = defaultdict(list)
        for spells in (each for squad in self._spells.values() for each in squad.values()):
            for pair in pairwise(s for s in spells if s.competition in self._leagues):
                countries = {self._countries[spell.competition] for spell in pair} - {None}
                if pair[0].season != pair[1].season and len(countries) < 2:
                    for one, other in (pair, pair[::-1]):
                        moved[one.competition, other.competition].append(one.place - other.place)
        return moved

    def _is_above(self, one: str, other: str) -> bool:
        """Sides stand lower in the higher league. Failing any move, E0 comes before E1."""
        moves = self._moves.get((one, other))
        return fmean(moves) > 0 if moves else (code_of(one) or one) < (code_of(other) or other)


def _spells(rows: pl.DataFrame) -> list[_Spell]:
    season = ["competition", "season"]
    lead = pl.col("home_goals") - pl.col("away_goals")
    appearances = pl.concat(
        rows.select(*season, "day", side=role, lead=lead * sign)
        for role, sign in zip(ROLES, (1, -1), strict=True)
    )
    points = pl.col("lead").sign().replace(1, 2).mean()
    tables = appearances.group_by("side", *season).agg(
        first_day=pl.col("day").min(), last_day=pl.col("day").max(), points=points
    )
    place = (pl.col("points").rank(descending=True) - 1) / (pl.len() - 1)
    tables = tables.with_columns(place=place.over(season).fill_nan(None).fill_null(0.5))
    return sorted(map(_Spell._make, tables.select(_Spell._fields).rows()))
