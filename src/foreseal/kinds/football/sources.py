"""Reads a study's files of matches, whoever published them, into one shape."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from foreseal.background import in_parallel
from foreseal.core.times import TIME
from foreseal.errors import InputError
from foreseal.kinds.football import layouts, places, prices, seasons
from foreseal.kinds.football.columns import (
    LABELS,
    is_extra_league,
    labels_of,
    numbers_of,
    tallies_of,
    xg_pair,
)
from foreseal.kinds.football.dates import DateStyle, season_file_order, style_of, with_late_finish
from foreseal.kinds.football.history import OWN, ROLES, TALLIES, TALLY_COLUMNS
from foreseal.kinds.football.kickoffs import times_of_day, with_kickoffs
from foreseal.kinds.football.layouts import HEADERS, tally_headers
from foreseal.kinds.football.openfootball import read_text
from foreseal.kinds.football.places import Zones
from foreseal.kinds.football.settings import FootballSettings
from foreseal.progress import progress
from foreseal.read.headers import loose
from foreseal.read.odds import decimal_odds
from foreseal.read.table import Source, Table
from foreseal.study import Study
from foreseal.study.settings import suggestion

FOOTBALL_DATA = "football-data.co.uk"
# By openfootball's title: football-data.co.uk's code for the same league.
_CODES = {
    "englishpremierleague": "E0",
    "englishchampionship": "E1",
    "deutschebundesliga": "D1",
    "deutsche2bundesliga": "D2",
    "italianseriea": "I1",
}
# Columns that no model reads, and that only the match itself can fill.
_AFTER_KICKOFF = "xG HTHG HTAG HTR HF AF HY AY HO AO HHW AHW HFKC AFKC HBP ABP"
_SEASON = re.compile(r"\s*(\d{4}(?:[/-]\d\d)?)$")
_OPTIONAL = pl.Schema(
    dict.fromkeys(TALLY_COLUMNS, pl.Float64)
    | dict.fromkeys((*LABELS, "status"), pl.String)
    | dict.fromkeys(("neutral", "final", "extended", "aside", "redated"), pl.Boolean)
    | dict.fromkeys(("available_at", "priced_at"), TIME)
    | {"clock": pl.Duration("us")}
)


class Publisher(NamedTuple):
    """What a file leaves unsaid, because its publisher says it once for all."""

    zones: Zones
    # The files with one of these spell each side in one way.
    name: str
    # The competition and the season, where a title gives them.
    labels: Mapping[str, str] = {}


class MatchRows(NamedTuple):
    """The files' rows, typed but not yet judged."""

    rows: pl.DataFrame
    # The headers in the user's own tables that nothing reads.
    unused: list[str]
    has_scores: bool


class _MatchFile(NamedTuple):
    rows: pl.DataFrame
    zones: Zones
    unused: list[str]
    date_style: DateStyle


@dataclass(frozen=True)
class MatchReader:
    study: Study
    settings: FootballSettings
    # Odds are read only from the files that reach this time: known columns, and the `named`.
    priced_from: datetime | None
    named: Collection[str] = ()
    # Those of all the files, once one has shown that its months come first.
    date_styles: Collection[DateStyle] = ()

    def read(self, sources: Mapping[str, Source]) -> MatchRows:
        # What a user's own columns hold is decided file by file.
        has_own = self.study.plan.columns or self.settings.known_before or self.settings.known_after
        is_one_by_one = has_own or self.date_styles
        batches = [{n: sources[n]} for n in sources] if is_one_by_one else seasons.batches(sources)
        files = []
        with progress("Reading matches", len(sources)) as step:
            for batch, found in zip(batches, in_parallel(self._files, batches), strict=True):
                files += found
                step.done += len(batch)
        styles = {file.date_style for file in files}
        orders = {style.order for style in styles}
        if "mdy" in orders and not (self.date_styles or self.settings.date_order):
            return replace(self, date_styles=styles).read(sources)
        parts = (
            with_kickoffs(_stacked(pl.DataFrame(schema=_OPTIONAL), *(f.rows for f in alike)), zones)
            for zones, alike in groupby(files, lambda file: file.zones)
        )
        rows = _stacked(*parts).with_columns(priced_at=self._priced_at())
        if len(files) < len(sources):
            rows = rows.sort(pl.col("source").cast(pl.Enum([*sources])), maintain_order=True)
        unused = dict.fromkeys(header for file in files for header in file.unused)
        return MatchRows(rows, list(unused), any("home_goals" in file.rows for file in files))

    def _files(self, batch: Mapping[str, Source]) -> list[_MatchFile]:
        """Where any of a batch is not as published, each file is read on its own terms."""
        with suppress(InputError):
            if len(batch) > 1 and (table := seasons.read_batch(batch)):
                return [self._file(table, table.name)]
        return [self._file(self._table(source), name) for name, source in batch.items()]

    def _table(self, source: Source) -> Table:
        text = read_text(source) if isinstance(source, Path) else None
        return self.study.read(source, layouts.EXPECTED) if text is None else text

    def _file(self, table: Table, name: str) -> _MatchFile:
        publisher = self._publisher(table, name)
        columns = list(labels_of(table, publisher.labels))
        style = style_of(table.text(_date_header(table)))
        columns += self._times(table, publisher, style)
        columns += [*tallies_of(table), *self._own(table)]
        frame = pl.DataFrame([table.rows.alias("row"), *columns])
        source = table.file_of_row.cast(pl.String) if table.files is not None else name
        frame = frame.with_columns(source=pl.lit(source))
        frame = with_late_finish(frame) if "season" in publisher.labels else frame
        if (is_priced := self._are_priced(frame)).any():
            keys = prices.known_keys(self.settings.markets) | set(map(prices.key_of, self.named))
            headers = {prices.key_of(header): header for header in reversed(table.headers)}
            found = {prices.PREFIX + key: headers[key] for key in keys & set(headers)}
            odds = decimal_odds(pl.DataFrame(numbers_of(table, found)))
            frame = frame.hstack(odds.select(pl.when(is_priced).then(pl.all())) if found else [])
        if table.notes:
            frame = _stacked(frame, pl.DataFrame({"aside": [True] * table.notes, "source": name}))
        facts = {
            "publisher": publisher.name,
            "zoned": publisher.zones != places.ANYWHERE,
            "pricing": _pricing(table),
        }
        frame = frame.with_columns(pl.lit(value).alias(column) for column, value in facts.items())
        is_own = publisher.name != FOOTBALL_DATA and not publisher.labels
        return _MatchFile(frame, publisher.zones, self._unused(table) if is_own else [], style)

    def _are_priced(self, frame: pl.DataFrame) -> pl.Series:
        since = self.priced_from and self.priced_from - timedelta(2)
        reaches = (pl.col("date") >= since).any().over("source") if since else pl.lit(True)
        return frame.select(reaches).to_series()

    def _publisher(self, table: Table, name: str) -> Publisher:
        if (table.find("Div", "FTHG") and table.find("HomeTeam", "HT")) or is_extra_league(table):
            return Publisher(Zones(places.UK, places.UK), FOOTBALL_DATA)
        zone = self.settings.timezone
        own = Zones(zone or "UTC", zone or "UTC")
        if not (table.find("team1") and isinstance(title := table.about.get("name"), str)):
            return Publisher(own, " ".join(sorted(map(loose, table.headers))))
        season, competition = _SEASON.search(title), _SEASON.sub("", title)
        zones = own if zone else places.zones_of(title, Path(table.name).name)
        labels = {"competition": _CODES.get(loose(competition), competition)}
        return Publisher(zones, name, labels | ({"season": season[1]} if season else {}))

    def _times(self, table: Table, publisher: Publisher, style: DateStyle) -> Iterator[pl.Series]:
        is_season_file, stated = publisher.name == FOOTBALL_DATA, self.settings.date_order
        usual = season_file_order(style, self.date_styles) if is_season_file else None
        # Files are read together only in the order that each would get if it showed none.
        are_several = table.files is not None
        read = partial(
            table.times,
            order=(stated or "dmy") if are_several else stated and (style.order or stated),
            usual=usual,
            zone=publisher.zones.east,
            option='`date_order = "dmy"` or `"mdy"` in the study file',
        )
        headers = {column: table.find(*HEADERS[column]) for column in ("available_at", "priced_at")}
        headers["date"] = _date_header(table)
        for column, header in headers.items():
            if header:
                times = read(header, strict=are_several)
                # A few impossible dates are the audit's to count. Many need a message.
                yield (read(header) if times.null_count() > len(times) / 4 else times).alias(column)
        if (clock := table.find(*HEADERS["time"])) and clock != headers["date"]:
            yield times_of_day(table, clock)

    def _own(self, table: Table) -> Iterator[pl.Series]:
        """Yield the declared columns: as numbers if they hold any and no words, else as text."""
        for name in dict.fromkeys((*self.settings.known_before, *self.settings.known_after)):
            if header := name if name in table.headers else table.find(name):
                column = table.frame[header]
                try:
                    column = column if column.dtype == pl.Boolean else table.numbers(header)
                except InputError:
                    column = table.text(header)
                yield column.alias(OWN + name)

    def _unused(self, table: Table) -> list[str]:
        tallies = (name for role in ROLES for t in TALLIES for name in tally_headers(role, t))
        usual = (name for names in HEADERS.values() for name in names)
        declared = (*self.settings.known_before, *self.settings.known_after, *self.named)
        read = set(map(prices.key_of, [*tallies, *usual, *declared, *xg_pair(table)]))
        read |= prices.known_keys(self.settings.markets)
        return [header for header in table.headers if prices.key_of(header) not in read]

    def _priced_at(self) -> pl.Expr:
        """Return when a row's early prices were known, or null if that was not before kick-off."""
        kickoff, pricing = pl.col("kickoff"), pl.col("pricing")
        return (
            pl.when(pricing == "collected")
            .then(prices.collected_at(kickoff))
            .when(pricing == "at the seal")
            .then(self.settings.seal_of(kickoff))
            .otherwise("priced_at")
        )


def check_declared(study: Study, settings: FootballSettings, found: MatchRows) -> None:
    """Refuse a name that no column has or nothing reads, and one not known before its match."""
    for name in set(study.plan.columns).intersection(found.unused):
        fix = suggestion(name, [*HEADERS, *TALLY_COLUMNS])
        raise InputError(f"{study}: `columns.{name}` is no column of a table of matches. {fix}")
    for name in (*settings.known_before, *settings.known_after):
        if OWN + name not in found.rows:
            fix = suggestion(name, found.unused)
            raise InputError(f"{study}: no table of matches has the column `{name}`. {fix}")
    later = [name for role in ROLES for tally in TALLIES for name in tally_headers(role, tally)]
    later += [*HEADERS["score"], *HEADERS["stated_result"], *HEADERS["status"], *HEADERS["notes"]]
    keys = {
        *map(prices.key_of, [*later, *_AFTER_KICKOFF.split(), *settings.known_after]),
        *prices.known_keys(),
    }
    for name in settings.known_before:
        if prices.key_of(name) in keys:
            raise InputError(
                f"{study}: `{name}` is not known at a match's seal. Put it in `known_after` alone. "
                "`view.odds` gives the odds that were on offer by then."
            )


def _date_header(table: Table) -> str:
    return table.need(*HEADERS["date"], *HEADERS["time"])


def _stacked(*frames: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)


def _pricing(table: Table) -> str:
    """Say when a table's early prices date from. An extra league's results have closing ones."""
    if table.find(*HEADERS["priced_at"]) or (is_extra_league(table) and table.find("HG")):
        return "as stated"
    return "collected" if prices.has_published_prices(table) else "at the seal"
