"""A table of matches, column by column: its sides, scores, counts and states."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from foreseal.kinds.football import layouts, places, prices
from foreseal.kinds.football.history import ROLES, TALLIES
from foreseal.kinds.football.layouts import HEADERS, tally_headers
from foreseal.read.headers import loose
from foreseal.read.table import Table

# FBref puts a shoot-out around the score: (4) 1–1 (3).
_SCORE = r"^(?<kicks>\(\d+\))?\W*(?<home>\d+)\s*[-–—:,x]\s*(?<away>\d+)(?<rest>.*)$"
# FBref's flags leave a country's code after the home side and before the away side.
_FLAGGED = {
    "home": re.compile(r"(?P<name>.+) (?P<code>[a-z]{2,3})"),
    "away": re.compile(r"(?P<code>[a-z]{2,3}) (?P<name>.+)"),
}
# These are played in a host country, and openfootball does not say which.
_FINALS = re.compile(r"(?i)(fifa |uefa )?(club )?(world cup|euro|copa am[eé]rica)\b(?!.*qual)")
_YES = ["true", "yes", "y", "1", "neutral", "si", "sí", "sim"]
LABELS = ("competition", "season", "stated_result", "country", "gender")


def is_extra_league(table: Table) -> bool:
    """football-data.co.uk's results or fixtures of the leagues outside its main ones."""
    fixtures = ("Country", "League", "Date", "Time", "Home", "Away")
    return all(map(table.find, ("Country", "HG", "Res"))) or (
        tuple(table.headers[:6]) == fixtures and prices.has_published_prices(table)
    )


def numbers_of(table: Table, headers: Mapping[str, str]) -> list[pl.Series]:
    """Return the columns under these headers by their new names, null where they have no number."""
    columns = [table.frame[header].cast(pl.String).alias(name) for name, header in headers.items()]
    # A season file has a hundred columns of plain numbers, which need no more than a cast.
    numbers = {column.name: column.cast(pl.Float64, strict=False) for column in columns}
    if odd := [each for each in columns if numbers[each.name].null_count() > each.null_count()]:
        again = replace(table, frame=pl.DataFrame(odd))
        numbers |= {name: again.numbers(name, strict=False) for name in again.headers}
    return list(numbers.values())


def tallies_of(table: Table) -> Iterator[pl.Series]:
    """Only goals must be readable: the other counts merely refine `blend`."""
    named = {f"{role}_{t}": table.find(*tally_headers(role, t)) for role in ROLES for t in TALLIES}
    named |= zip(("home_xg", "away_xg"), xg_pair(table), strict=False)
    if named["home_goals"] or named["away_goals"]:
        for role in ROLES:
            table.need(f"{role}_goals", *tally_headers(role, "goals"))
    elif score := table.find(*HEADERS["score"]) or _result_as_score(table):
        yield from _score(table, score)
    headers = {name: header for name, header in named.items() if header}
    for column in numbers_of(table, headers):
        in_doubt = column.name.endswith("goals") and column.is_finite().sum() < len(column)
        yield table.numbers(headers[column.name]).alias(column.name) if in_doubt else column


def xg_pair(table: Table) -> list[str]:
    """FBref calls both sides' columns xG, and pandas or R numbers the repeat."""
    found = [header for header in table.headers if re.fullmatch(r"(?i)xg(′|[._]+\d)?", header)]
    return found if len(found) == 2 else []


def _result_as_score(table: Table) -> str | None:
    header = table.find("result")
    return header if header and table.text(header).str.contains(_SCORE).any() else None


def _score(table: Table, header: str) -> Iterator[pl.Series]:
    # Beside {"ft": [2, 1]}, openfootball writes a goalless draw as a bare list.
    mixed = header == "score.ft" and "score" in table.headers
    written = {h: table.text(h) for h in ([header, "score"] if mixed else [header])}
    for source, text in written.items():
        unread = ~text.str.contains(_SCORE) & text.str.contains(r"\d")
        table.refuse(unread, source, "is not a score. Write it like 2-1, or leave it empty.")
    parts = pl.select(pl.coalesce(*written.values())).to_series().str.extract_groups(_SCORE).struct
    yield from (parts.field(role).cast(pl.Float64).alias(f"{role}_goals") for role in ROLES)
    # A shoot-out may have followed extra time, unless there are notes that would say so.
    unexplained = parts.field("kicks").is_not_null() & (not table.find(*HEADERS["notes"]))
    yield (parts.field("rest").str.contains(r"(?i)e\.?t|pen|pso") | unexplained).alias("extended")


def labels_of(table: Table, usual: Mapping[str, str]) -> Iterator[pl.Series]:
    """Yield the columns of words. `usual` holds the labels of a file that has no such column."""
    yield from _sides(table)
    for column in LABELS:
        if header := table.find(*HEADERS[column]):
            text = table.text(header)
            if column == "competition" and is_extra_league(table):
                text = table.text(table.need("Country")) + " " + text
            yield text.alias(column)
        elif default := usual.get(column):
            yield pl.repeat(default, len(table), eager=True).alias(column)
    if header := table.find(*HEADERS["neutral"]):
        yield table.text(header).str.to_lowercase().is_in(_YES).alias("neutral")
    elif _FINALS.match(usual.get("competition", "")):
        yield pl.repeat(True, len(table), eager=True).alias("neutral")
    elif table.find("team1") and (header := table.find("round")):
        yield table.text(header).str.contains(r"(?i)(^|, )final$").alias("final")
    elif header := table.find("venue"):
        yield table.text(header).str.contains(r"(?i)\(neutral site\)").alias("neutral")
    if table.find(*HEADERS["status"]) or table.find(*HEADERS["notes"]):
        yield _status(table)


def _sides(table: Table) -> Iterator[pl.Series]:
    sides = {role: table.text(table.need(*HEADERS[role])).alias(role) for role in ROLES}
    flagged = all(sides[r].str.contains(f"^{_FLAGGED[r].pattern}$").all() for r in ROLES)
    for role, names in sides.items():
        found: Any = map(_FLAGGED[role].fullmatch, names.drop_nulls().unique() if flagged else ())
        tagged = {m[0]: _tagged(m["name"], m["code"]) for m in found}
        yield names.replace(tagged) if tagged else names


def _tagged(name: str, code: str) -> str:
    return name if places.is_listed_nation(name) else f"{name} ({places.country_code(code)})"


def _status(table: Table) -> pl.Series:
    found = []
    if header := table.find(*HEADERS["status"]):
        text = table.text(header)
        states = {word: layouts.STATES.get(loose(word)) for word in text.drop_nulls().unique()}
        status = text.replace_strict(states, default=None, return_dtype=pl.String)
        known = "finished, scheduled, postponed, awarded, abandoned or cancelled"
        unread = status.is_null() & text.is_not_null()
        table.refuse(unread, header, f"is not a status. Use {known}.")
        found.append(pl.lit(status))
    if header := table.find(*HEADERS["notes"]):
        notes = table.text(header)
        found += [pl.when(notes.str.contains(w)).then(pl.lit(s)) for s, w in layouts.NOTES.items()]
    status = pl.select(status=pl.coalesce(found)).to_series()
    # These publishers give the score after ninety minutes, whatever followed.
    is_regulation = table.find("FTHG") or (table.find("score.ft") and "rows" in table.about)
    return status.replace("extended", "finished") if is_regulation else status
