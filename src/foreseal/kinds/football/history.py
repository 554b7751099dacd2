"""Results in the order they became known, and what was known of them at any moment."""

import hashlib
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import accumulate, chain
from math import ceil, log
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.core.scores import Floats
from foreseal.core.times import to_micros
from foreseal.kinds.football.markets import Market

Codes = NDArray[np.int64]

# What is counted for each side, in the order of the last axis of `KnownResults.tallies`.
TALLIES = ("goals", "shots_on_target", "shots", "corners", "red_cards", "xg")
ROLES = ("home", "away")
COUNT_COLUMNS = [f"{role}_{tally}" for role in ROLES for tally in TALLIES[:-1]]
XG_COLUMNS = ["home_xg", "away_xg"]
TALLY_COLUMNS = [*COUNT_COLUMNS, *XG_COLUMNS]
RESULT_COLUMNS = ["id", "kickoff", "available_at", "home", "away", "neutral", "result"]
RESULT_COLUMNS += COUNT_COLUMNS
# A side's one name across competitions, and the division or country that it belongs to.
SIDES, GROUPS = ("home_side", "away_side"), ("home_group", "away_group")
# This stands between the names of linked competitions.
LINK = "\x1f"
# This starts the name of each further column that forecasters are shown.
OWN = "own:"
# However short the half-life, no weight rounds to zero.
_LEAST_LOG_WEIGHT = -200.0
_HASH_BYTES = hashlib.sha256().digest_size


class Fixture(NamedTuple):
    competition: str
    home: str
    away: str
    neutral: bool
    home_side: str
    away_side: str
    home_group: str | None
    away_group: str | None


class Window(NamedTuple):
    """Recent results with their weights. `sides` and `goals` have a row for home, then away."""

    rows: NDArray[np.intp]
    sides: Codes
    goals: Floats
    weights: Floats


def weights_at(ages: Codes, half_life: float) -> Floats:
    return np.asarray(np.exp(np.maximum(ages * (-log(2) / half_life), _LEAST_LOG_WEIGHT)))


class Coding:
    """Names by order of first appearance, so that a code says nothing of the future."""

    def __init__(self, columns: pl.DataFrame) -> None:
        appearances = list(chain.from_iterable(columns.rows()))
        self.index = {name: code for code, name in enumerate(dict.fromkeys(appearances))}
        codes = np.fromiter(map(self.index.__getitem__, appearances), np.int64, len(appearances))
        # A row for each column.
        self.codes = _frozen(codes.reshape(-1, columns.width).T)
        # How many names there are after 0, 1, 2... matches.
        self.seen = np.maximum.accumulate(np.pad(self.codes.max(axis=0) + 1, (1, 0)))

    def names(self, matches: int) -> tuple[Any, ...]:
        """Return the names that appear in the first so many matches."""
        return tuple(self.index)[: self.seen[matches]]


class _ResultArrays:
    """All of a history's results. They stand apart from it so that its prefixes make no cycle."""

    def __init__(self, finished: pl.DataFrame, name: str, *, linked: bool) -> None:
        self.name, self.linked = name, linked
        self.own = [column for column in finished.columns if column.startswith(OWN)]
        kept = [*RESULT_COLUMNS, *XG_COLUMNS, "competition", *SIDES, *GROUPS, "seal", *self.own]
        self.matches = matches = finished.select(kept).sort("available_at", "id")
        self.sides = Coding(matches.select(SIDES if linked else ROLES))
        self.groups = Coding(matches.select(GROUPS))
        self.competitions = Coding(matches.select("competition"))
        self.days = _frozen(matches["kickoff"].dt.epoch("d").to_numpy().astype(np.int64))
        self.latest_days = _frozen(np.maximum.accumulate(self.days))
        self.hosted = _frozen(~matches["neutral"].to_numpy())
        tallies = matches.select(f"{role}_{tally}" for role in ROLES for tally in TALLIES)
        by_match = tallies.cast(pl.Float64).to_numpy().reshape(-1, 2, len(TALLIES))
        self.tallies = _frozen(by_match.transpose(1, 0, 2))
        self.goals = _frozen(self.tallies[:, :, 0])

    @cached_property
    def chain(self) -> bytes:
        """A running hash of the results: the link at n covers the first n."""
        more = [*self.own, *(("competition", *SIDES, *GROUPS) if self.linked else ())]
        links = accumulate(row_texts(self.matches, more), _linked, initial=bytes(_HASH_BYTES))
        return b"".join(links)


class MatchHistory:
    """The finished matches of one competition, or of several that are `linked` by their sides."""

    def __init__(self, finished: pl.DataFrame, name: str = "", *, linked: bool = False) -> None:
        self._all = _ResultArrays(finished, name, linked=linked)
        self._known_at: list[int] = self._all.matches["available_at"].dt.epoch("us").to_list()
        self._prefixes: dict[int, KnownResults] = {}
        self._by_moment: dict[datetime, KnownResults] = {}
        self._parts: dict[str, MatchHistory] = {}

    def until(self, moment: datetime) -> "KnownResults":
        """Return the results that were available at or before a moment."""
        if moment not in self._by_moment:
            known = bisect_right(self._known_at, to_micros(moment))
            prefix = self._prefixes.setdefault(known, KnownResults(self._all, known))
            self._by_moment[moment] = prefix
        return self._by_moment[moment]

    def of(self, competition: str) -> "MatchHistory":
        """Return one competition's part."""
        if self._all.linked and competition not in self._parts:
            self._parts[competition] = MatchHistory(
                self._all.matches.filter(competition=competition), competition
            )
        return self._parts.get(competition, self)


class KnownResults:
    """The results that were known at some moment, oldest first, as read-only arrays."""

    def __init__(self, history: _ResultArrays, count: int) -> None:
        self._history, self._count = history, count
        self.name, self.linked = history.name, history.linked

    def __len__(self) -> int:
        return self._count

    @property
    def matches(self) -> pl.DataFrame:
        return self._history.matches.head(self._count)

    @property
    def names(self) -> tuple[str, ...]:
        """The sides, by their codes."""
        return self._history.sides.names(self._count)

    @property
    def sides(self) -> Codes:
        """The codes of the home sides, then those of the away sides."""
        return self._history.sides.codes[:, : self._count]

    @property
    def groups(self) -> tuple[Codes, tuple[str | None, ...]]:
        """The codes of each side's division or country, and their names."""
        groups = self._history.groups
        return groups.codes[:, : self._count], groups.names(self._count)

    @property
    def has_groups(self) -> bool:
        """False for one competition, and for several with no league or country among them."""
        return any(self._history.groups.names(self._count))

    @property
    def competitions(self) -> tuple[Codes, tuple[str, ...]]:
        competitions = self._history.competitions
        return competitions.codes[0, : self._count], competitions.names(self._count)

    @property
    def days(self) -> Codes:
        """The days since 1970 of each kick-off."""
        return self._history.days[: self._count]

    @property
    def latest_days(self) -> Codes:
        """The latest of those days so far."""
        return self._history.latest_days[: self._count]

    @property
    def hosted(self) -> NDArray[np.bool_]:
        """False on a neutral ground."""
        return self._history.hosted[: self._count]

    @property
    def tallies(self) -> Floats:
        """By role, match and tally. Only goals are never NaN."""
        return self._history.tallies[:, : self._count]

    def goals(self, rows: NDArray[np.intp]) -> Floats:
        """Return the home sides' goals in some matches, then the away sides'."""
        return self._history.goals.take(rows, axis=1)

    def head(self, count: int) -> "KnownResults":
        return KnownResults(self._history, min(count, self._count))

    def code(self, side: str) -> int:
        """Return a side's place in `names`, or -1 if it has yet to play."""
        code = self._history.sides.index.get(side, -1)
        return code if code < self._history.sides.seen[self._count] else -1

    def counts(self, market: Market) -> tuple[int, ...]:
        outcomes = market.settle(*self.tallies[:, :, 0])
        return tuple(np.bincount(outcomes, minlength=len(market.type.labels)).tolist())

    def digest(self, matches: int | None = None) -> bytes:
        """Return the hash of all these results, or of the first so many."""
        start = _HASH_BYTES * (self._count if matches is None else matches)
        return self._history.chain[start : start + _HASH_BYTES]

    def extends(self, earlier: "KnownResults") -> bool:
        """Say whether these results start with all of some others."""
        count, is_same_history = earlier._count, earlier._history is self._history
        return count <= self._count and (is_same_history or self.digest(count) == earlier.digest())

    def window(self, today: int, days: float, half_life: float = np.inf) -> Window:
        """Return the results at most `days` old, each weighing half as much per half-life."""
        rows = self.recent(today, days)
        weights = weights_at(today - self.days[rows], half_life)
        return Window(rows, self.sides[:, rows], self.goals(rows), weights)

    def recent(self, today: int, days: float) -> NDArray[np.intp]:
        """Return the rows of the results at most `days` old."""
        oldest = ceil(today - days)
        first = self.latest_days.searchsorted(oldest)
        # A result that arrived very late can be older than those before it.
        return np.asarray(first + (self.days[first:] >= oldest).nonzero()[0])


def row_texts(matches: pl.DataFrame, more: Sequence[str] = ()) -> list[bytes]:
    """Return each result, and `more` columns, as bytes to hash. xG is there only where known."""
    plain = matches.with_columns(pl.col(pl.Datetime).dt.epoch("us"))
    cells = pl.col(*RESULT_COLUMNS, *more).cast(pl.String).fill_null("")
    text = pl.concat_str(cells, *XG_COLUMNS, separator="\x1f", ignore_nulls=True)
    return plain.select(text.cast(pl.Binary)).to_series().to_list()


def _linked(link: bytes, row: bytes) -> bytes:
    return hashlib.sha256(link + row).digest()


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array = np.ascontiguousarray(array)
    array.flags.writeable = False
    return array
