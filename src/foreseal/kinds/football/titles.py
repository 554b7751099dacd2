"""One title for each competition, and one competition under each title."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import PurePath

import polars as pl

from foreseal.kinds.football import names, places
from foreseal.kinds.football.competitions import appearances_in, find_leagues, linked_sets
from foreseal.kinds.football.history import ROLES
from foreseal.kinds.football.spellings import AGREEING_MATCHES, SAME_MATCH, counterparts, renamed
from foreseal.read.headers import loose

UNSTATED = "league"
# A column of countries names competitions, not venues, if this share of matches are in whole ones.
_WHOLE_SHARE = 0.9
_ORGANISERS = ("uefa", "fifa", "conmebol")
# How the titles of football-data.co.uk's divisions end.
_TITLES = {
    "E0": "premierleague epl",
    "E1": "championship",
    "E2": "leagueone league1",
    "E3": "leaguetwo league2",
    "SC0": "premiership",
    "D1": "bundesliga",
    "D2": "2bundesliga bundesliga2",
    "I1": "seriea",
    "I2": "serieb",
    "SP1": "laliga primeradivision primeradivisiondeespana",
    "SP2": "laliga2 segundadivision",
    "F1": "ligue1",
    "F2": "ligue2",
    "N1": "eredivisie",
    "B1": "proleague",
    "P1": "primeiraliga ligaportugal",
    "T1": "superlig",
    "G1": "superleague",
}


@cache
def code_of(title: str) -> str | None:
    """Return football-data.co.uk's code for a league's title.

    >>> code_of("Premier League"), code_of("2. Bundesliga"), code_of("Women's Super League")
    ('E0', 'D2', None)
    """
    endings = [(end, code) for code, ends in _TITLES.items() for end in ends.split()]
    found = [(len(end), code) for end, code in endings if loose(title).endswith(end)]
    code = max(found)[1] if found and not names.squad_of(title) else None
    return code if code and places.country_of(title) in (None, places.country_of(code)) else None


def other_titles(title: str, played: Iterable[str]) -> set[str]:
    """Return the competitions that a title may stand for.

    >>> sorted(other_titles("Bundesliga", ["D1", "D2", "Österr. Bundesliga", "2. Bundesliga"]))
    ['D1', 'Österr. Bundesliga']
    """

    def is_meant(other: str) -> bool:
        place, _, rest = other.partition(" ")
        if loose(rest) == loose(title):
            return loose(place) in _ORGANISERS or bool(places.country_of(place))
        return bool(code := code_of(title)) and code in (other, code_of(other))

    return set(filter(is_meant, set(played) - {title}))


def titles_in_doubt(rows: pl.DataFrame) -> Iterator[tuple[str, set[str]]]:
    """Yield each title of results that may be another's, with those that say more than it does."""
    played = played_titles(rows)
    for title in sorted(played):
        fuller = {each for each in other_titles(title, played) if _detail(each) > _detail(title)}
        if others := played - {title} if title == UNSTATED else fuller:
            yield title, others


def _detail(title: str) -> tuple[bool, bool, int, str]:
    return title in _TITLES, bool(places.country_of(title)), len(title), title


def circles(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Split rows into sets of sides that never meet each other."""
    distinct = set(linked_sets(rows.select(ROLES).unique().rows()).values())
    circle = {side: number for number, sides in enumerate(distinct) for side in sides}
    labelled = rows.with_columns(circle=pl.col("home").replace_strict(circle))
    return labelled.partition_by("circle", include_key=False)


def retitled(rows: pl.DataFrame, titles: Mapping[int, str | None]) -> pl.DataFrame:
    """Change some rows' competitions, by their `index`."""
    if not titles:
        return rows
    found = pl.col("index").replace_strict(
        titles, default=pl.col("competition"), return_dtype=pl.String
    )
    return rows.with_columns(competition=found)


def with_titles(rows: pl.DataFrame) -> tuple[pl.DataFrame, Mapping[str, set[str]]]:
    """Return the rows, and the competitions under each title that countries share."""
    rows = rows.with_columns(
        pl.col("competition").fill_null(pl.when("scored").then(pl.lit(UNSTATED)))
    )
    titles = rows.drop_nulls("competition").group_by("competition").agg(pl.col("day").min())
    earliest: dict[str, str] = {}
    same = {t: earliest.setdefault(loose(t), t) for t in titles.sort("day", pl.first())[:, 0]}
    rows, shared = _by_country(_by_gender(rows.with_columns(pl.col("competition").replace(same))))
    return _with_relisted(rows), shared


def played_titles(rows: pl.DataFrame) -> set[str]:
    return set(rows["competition"].filter(rows["scored"]).unique())


def _by_gender(rows: pl.DataFrame) -> pl.DataFrame:
    """Where men and women share a title, the women's competition says so."""
    female = [each for each in rows["gender"].drop_nulls().unique() if names.squad_of("", each)]
    if not female:
        return rows
    title, is_female = pl.col("competition"), pl.col("gender").is_in(female).fill_null(False)
    # Results with no gender are taken for men's only beside women's results.
    are_beside = pl.col("scored") & (is_female & pl.col("scored")).any().over("competition")
    others = rows.filter(~is_female, pl.col("gender").is_not_null() | are_beside)
    named = others.select("competition", "source").drop_nulls().unique().rows()
    mens = [t for t, file in named if "women" not in names.squad_of(f"{t} {PurePath(file).name}")]
    is_shared = title.is_in(pl.Series(mens, dtype=pl.String).implode())
    changed = pl.when(is_female & is_shared).then("Women's " + title).otherwise(title)
    return rows.with_columns(competition=changed)


def _by_country(rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, set[str]]]:
    """Where countries share a title, put each one's name before it."""
    stated = rows.drop_nulls(["competition", "country"])
    stated = stated.filter(pl.col("country").n_unique().over("competition") > 1)
    shared = {}
    for (title,), own in stated.partition_by("competition", as_dict=True).items():
        titles = {c: f"{name} {title}" for c, name in _country_names(own["country"]).items()}
        whole = _whole(own.with_columns(competition=pl.col("country").replace(titles)))
        if len(whole) > 1:
            titles = {country: each for country, each in titles.items() if each in whole}
            found = pl.col("country").replace_strict(titles, default=title)
            changed = pl.when(competition=title).then(found).otherwise("competition")
            rows, shared[title] = rows.with_columns(competition=changed), whole
    return rows, shared


def _country_names(countries: pl.Series) -> dict[str, str]:
    """Spell each country one way. Two nations may share a code, as Iran and Iraq do."""
    first: dict[str, str] = {}
    found = {}
    for written in sorted(countries.unique(), key=lambda each: (not places.is_nation(each), each)):
        code = places.country_code(written)
        key = places.usual_name(written) if places.is_nation(written) else code
        found[written] = first.setdefault(key, written)
        first.setdefault(code, written)
    return found


def _whole(parts: pl.DataFrame) -> set[str]:
    """Return the parts that are competitions in themselves: leagues, or with sides of their own."""
    sides = appearances_in(parts).group_by("competition", "side").len()
    if 2 * sum(map(places.is_nation, clubs := sides["side"].unique())) > len(clubs):
        return set()
    sides = sides.with_columns(travels=pl.col("side").is_duplicated())
    is_closed = (pl.col("travels").mean() < 0.5) & (pl.col("len").max() > 2)
    closed = sides.group_by("competition").agg(is_closed=is_closed).filter("is_closed")
    # One league's country may be renamed between seasons.
    concurrent = parts.filter(pl.col("competition").n_unique().over("season") > 1)
    whole = {*closed["competition"], *find_leagues(concurrent)}
    inside = parts.filter(pl.col("competition").is_in(list(whole))) if whole else parts.clear()
    return whole if inside.height >= _WHOLE_SHARE * parts.height else set()


def _with_relisted(rows: pl.DataFrame) -> pl.DataFrame:
    """Results with no title, or a short one, join the competition that lists the same matches."""
    for title, others in titles_in_doubt(rows):
        theirs = rows.filter("scored", pl.col("competition").is_in(list(others)))
        found: dict[int, str] = {}
        for own in rows.filter(competition=title).partition_by("source"):
            twins = renamed(own, counterparts(theirs, own)).join(theirs, [*SAME_MATCH, *ROLES])
            if twins.height < AGREEING_MATCHES:
                continue
            listed = dict(twins.select("index", "competition_right").rows())
            for circle in circles(own):
                only = {listed[index] for index in circle["index"] if index in listed}
                found |= dict.fromkeys(circle["index"], *only) if len(only) == 1 else {}
            found |= listed
        rows = retitled(rows, found)
    return rows
