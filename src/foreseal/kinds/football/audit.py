"""The data audit: what was read, what is doubtful, and how a second source differs."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from foreseal.core.protocol import Exhibit
from foreseal.kinds.football import names
from foreseal.kinds.football.cleaning import CleanMatches
from foreseal.kinds.football.history import ROLES, SIDES
from foreseal.kinds.football.listings import meets_once
from foreseal.kinds.football.prices import without_prices
from foreseal.kinds.football.settings import FootballSettings
from foreseal.kinds.football.spellings import counterparts, renamed
from foreseal.plurals import counted

Rows = list[dict[str, Any]]
# Counts are always whole. Lists stop here.
LISTED = 200
_NAMED = 8
# Sides that start within this time of their pool's first match have no history to miss.
_FOUNDING = timedelta(days=60)
_STRAY = timedelta(days=250)
_PLACE = pl.concat_str("source", "row", separator=", row ", ignore_nulls=True)
_TIME = "%Y-%m-%d %H:%M"
_SCORE = pl.format("{}-{}", "home_goals", "away_goals")
_LISTING = pl.format("{} {} v {}", *(pl.coalesce(c, pl.lit("?")) for c in ("day", *ROLES)))


def audit(
    cleaned: CleanMatches,
    second: CleanMatches | None,
    settings: FootballSettings,
    unused: Sequence[str],
    now: datetime,
) -> Exhibit:
    matches, left_out = without_prices(cleaned.matches), cleaned.left_out
    doubts = _doubts(matches, now)
    lines = [*_summary(cleaned), *_unused(unused), *_counted(doubts, "To check")]
    tables = {
        "Competitions": _competitions(matches),
        "Rows left out": _listed(left_out, _LISTING),
        "Void matches": _listed(matches.filter(state="void")),
        "To check": _listed(doubts),
        "One side, two spellings": _spellings(cleaned),
        "Sample to check against the source": _sample(matches, settings),
    }
    if second:
        shared, differences = compare(matches, second.matches)
        counts = counted(shared, "shared match"), counted(len(differences), "difference")
        lines.append(f"Second source: {', '.join(counts)}.")
        tables["Differences from the second source"] = differences[:LISTED]
    return Exhibit("Data audit", lines, {caption: rows for caption, rows in tables.items() if rows})


def cautions(cleaned: CleanMatches, unused: Sequence[str]) -> Iterator[str]:
    """Yield what a user should hear of the data without asking for the audit."""
    left_out, void = cleaned.left_out.height, (cleaned.matches["state"] == "void").sum()
    if left_out or void:
        yield (
            f"Rows left out: {left_out:,}. Void matches: {void:,}. "
            "`foreseal audit` gives the reasons."
        )
    if withheld := cleaned.matches["withheld"].sum():
        yield (
            f"Matches without another listing's odds or `known_before` cells: {withheld:,}. "
            "That listing's times put them after the seal. Check its kick-offs and `timezone`."
        )
    if (guessed := cleaned.matches.filter("guessed")).height:
        where = guessed.select(pl.format("{} v {} in {}", *ROLES, "competition")).to_series()
        yield (
            f"These fixtures' competitions are guesses: {_first_few(where.to_list())}. "
            "Give them a `competition`."
        )
    if alike := cleaned.lookalikes:
        pairs = _first_few([f"{one} and {other}" for one, other in alike])
        yield f"These may be one side each: {pairs}. If so, join them with `aliases`."
    yield from _unused([header for header in unused if "xg" in header.lower()])


def without_history(matches: pl.DataFrame, ids: Sequence[str]) -> list[str]:
    """Name the sides that have no result before one of these matches, open fixtures first."""
    sides = pl.concat(
        matches.select("id", "pool", "seal", "state", "available_at", side=side, name=role)
        for role, side in zip(ROLES, SIDES, strict=True)
    )
    known = pl.when(state="finished").then("available_at").min()
    sides = sides.with_columns(first=known.over("pool", "side"), founded=known.over("pool"))
    is_open, is_late = pl.col("state") == "open", pl.col("seal") > pl.col("founded") + _FOUNDING
    new = sides.filter((pl.col("first") > pl.col("seal")).fill_null(True), is_open | is_late)
    new = new.filter(pl.col("id").is_in(set(new["id"]).intersection(ids))).sort(
        ~is_open, "seal", "name"
    )
    new = new.unique("side", keep="first", maintain_order=True)
    if new.is_empty():
        return []
    debuts = sides.select("pool", "side", "name", "first").drop_nulls().unique().sort("name")
    found = new["name"].to_list()
    for place, row in enumerate(new.head(_NAMED).iter_rows(named=True)):
        earlier = debuts.filter(pl.col("first") <= row["seal"])
        others = earlier.filter(pool=row["pool"])["name"].to_list() or earlier["name"].to_list()
        if nearest := names.nearest(row["name"], others):
            found[place] += f" (nearest: {nearest})"
    return [
        f"These sides have no history, so their first forecasts are guesses: {_first_few(found)}. "
        "Add their earlier matches to `data`, or join a spelling with `aliases`."
    ]


def _first_few(items: Sequence[str]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return "; ".join(items[:_NAMED]) + more


def _unused(headers: Sequence[str]) -> list[str]:
    fix = "To show one to forecasters, list it in `known_before` or `known_after`."
    return [f"Columns not used: {_first_few(headers)}. {fix}"] if headers else []


def _summary(cleaned: CleanMatches) -> list[str]:
    matches, left_out = cleaned.matches, cleaned.left_out
    states = (f"{(matches['state'] == s).sum():,} {s}" for s in ("finished", "open", "void"))
    lines = [
        f"{counted(len(matches) + len(left_out), 'row')} read: {counted(len(matches), 'match')} "
        f"({', '.join(states)}), and {len(left_out):,} left out.",
        *_counted(left_out, "Left out"),
        *_counted(matches.filter(state="void"), "Void"),
    ]
    if untimed := (~matches["timed"]).sum():
        lines.append(f"No kick-off time, so the result counts from the next day: {untimed:,}.")
    if unzoned := (~matches["zoned"]).sum():
        lines.append(f"No known time zone, so any is allowed for: {unzoned:,}. Set `timezone`.")
    return lines


def _counted(rows: pl.DataFrame, heading: str) -> list[str]:
    counts = rows.group_by("why").len().sort("why")
    return [f"{heading}, {why}: {count:,}." for why, count in counts.iter_rows()]


def _listed(rows: pl.DataFrame, match: pl.Expr | str = "id") -> Rows:
    """The rarest reasons come first, so that a common one does not crowd them out."""
    rows = rows.sort(pl.len().over("why"), maintain_order=True)
    return rows.head(LISTED).select(match=match, reason="why", where=_PLACE).to_dicts()


def _competitions(matches: pl.DataFrame) -> Rows:
    summary = matches.group_by("competition").agg(
        files=pl.col("source").n_unique(),
        seasons=pl.col("season").n_unique(),
        sides=pl.col("home").append(pl.col("away")).n_unique(),
        matches=pl.len(),
        finished=(pl.col("state") == "finished").sum(),
        first=pl.col("day").min().cast(pl.String),
        last=pl.col("day").max().cast(pl.String),
        pool=pl.col("pool").first(),
    )
    # Competitions that are fitted together go by the name of one of them.
    summary = summary if summary["pool"].is_duplicated().any() else summary.drop("pool")
    return summary.sort("competition").to_dicts()


def _doubts(matches: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Return the matches that are kept as they stand, but may be wrong, once for each doubt."""
    kickoff, finished = pl.col("kickoff"), pl.col("state") == "finished"
    overdue = kickoff < pl.when(finished).then(kickoff).max().over("competition")
    gaps = ((kickoff - kickoff.shift(n).over("source", order_by="kickoff")).abs() for n in (1, -1))
    has_shots = pl.col("home_shots").is_not_null()
    rematch = pl.struct("competition", "season", *ROLES, "home_goals", "away_goals").is_duplicated()
    sides = matches.unpivot(list(ROLES), index=["id", "day", "competition"])
    double_booked = sides.filter(pl.struct("day", "competition", "value").is_duplicated())
    tests = {
        "no score, though later matches have one": (pl.col("state") == "open") & overdue,
        "a score, though the date is still to come": finished & (kickoff > now),
        "a date far from the rest of its file": pl.min_horizontal(gaps) > _STRAY,
        "dated a year before its round, so moved on a year": pl.col("redated"),
        "a side plays twice that day": pl.col("id").is_in(double_booked["id"].implode()),
        "the same fixture and score on two dates": finished & rematch & meets_once(),
        "no shots, so perhaps awarded": finished
        & ~has_shots
        & (has_shots.mean().over("source") > 0.5),
        "a neutral ground, so no home advantage": pl.col("neutral"),
        "no competition is given, so it is a guess": pl.col("guessed"),
        "another listing has cells that were known only after the seal": pl.col("withheld"),
    }
    places, flags = matches.select("id", "source", "row"), matches.select(**tests)
    return pl.concat(places.filter(flag).with_columns(why=pl.lit(flag.name)) for flag in flags)


def _spellings(cleaned: CleanMatches) -> Rows:
    advice = "kept apart: if they are one side, add it to `aliases`"
    alike = [(one, other, advice) for one, other in cleaned.lookalikes]
    keys = ("spelling", "other spelling", "treatment")
    return [dict(zip(keys, row, strict=True)) for row in [*alike[:LISTED], *cleaned.joins]]


def _sample(matches: pl.DataFrame, settings: FootballSettings) -> Rows:
    rows = (matches["state"] == "finished").arg_true()
    finished = rows.gather(matches["id"].gather(rows).arg_sort())
    rng = np.random.default_rng(settings.audit_seed)
    drawn = rng.choice(len(finished), min(settings.audit_sample, len(finished)), replace=False)
    columns = {
        "match": pl.col("id"),
        "start (UTC)": pl.when("timed").then(pl.col("kickoff").dt.strftime(_TIME)),
        "score": _SCORE,
        "result available": pl.col("available_at").dt.strftime(_TIME),
        "where": _PLACE,
    }
    return matches[finished.gather(np.sort(drawn))].select(**columns).to_dicts()


def compare(first: pl.DataFrame, second: pl.DataFrame) -> tuple[int, Rows]:
    """Return how many matches both sources hold, and each way in which they differ.

    Sides are paired by their results, so the sources need not spell them alike. A match counts
    as lacking only from a source that covers its day and its sides.
    """
    ours, theirs = _comparable(first), _comparable(renamed(second, counterparts(first, second)))
    key = [*ROLES, "day"]
    only_ours, only_theirs = ours.join(theirs, key, "anti"), theirs.join(ours, key, "anti")
    other_day = only_ours.join(only_theirs, [*ROLES, "season"], coalesce=False)
    both = pl.concat([ours.join(theirs, key, coalesce=False), other_day])
    differences = [
        *_differing(both, "score"),
        *_differing(both, "day"),
        *_differing(both.filter(day=pl.col("day_right")), "time"),
        *_lacking(only_ours, other_day["id"], theirs, first="listed", second="absent"),
        *_lacking(only_theirs, other_day["id_right"], ours, first="absent", second="listed"),
    ]
    return both.height, sorted(differences, key=lambda row: row["match"])


def _comparable(matches: pl.DataFrame) -> pl.DataFrame:
    return matches.select(
        "id",
        *ROLES,
        "season",
        day=pl.col("day").cast(pl.String),
        time=pl.when("timed").then(pl.col("kickoff").dt.strftime("%H:%M UTC")),
        score=_SCORE.fill_null(pl.col("state")),
    )


def _differing(both: pl.DataFrame, field: str) -> Rows:
    columns = {
        "differs in": pl.lit(field),
        "first": pl.col(field),
        "second": pl.col(f"{field}_right"),
    }
    return both.select(match="id", **columns).filter(pl.col("first") != pl.col("second")).to_dicts()


def _lacking(rows: pl.DataFrame, paired: pl.Series, other: pl.DataFrame, **said: str) -> Rows:
    begins, ends = pl.col("day").min().over("season"), pl.col("day").max().over("season")
    covered = other.select("season", "home", begins=begins, ends=ends).unique()
    rows = rows.join(covered, on=["season", "home"]).filter(
        pl.col("day").is_between("begins", "ends"), ~pl.col("id").is_in(paired.implode())
    )
    return [{"match": match, "differs in": "listing", **said} for match in rows["id"]]
