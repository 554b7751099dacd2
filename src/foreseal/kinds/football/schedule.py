"""Matches as questions, with their views and outcomes. Only what is asked for is worked out."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from itertools import count
from typing import Any, NamedTuple

import polars as pl

from foreseal.forecasters.interface import Question
from foreseal.kinds.football import prices
from foreseal.kinds.football.history import GROUPS, LINK, OWN, Fixture, MatchHistory
from foreseal.kinds.football.markets import MARKETS, RESULT, Market
from foreseal.kinds.football.prices import OWN_CLOSING, OWN_OFFER
from foreseal.kinds.football.settings import FootballSettings
from foreseal.kinds.football.view import MatchView
from foreseal.kinds.interface import Outcome
from foreseal.read.cells import shared_cells

_FIELDS = ("competition", "season", "home", "away")
# Two sides do not meet twice within this time.
_NEAR = timedelta(hours=60)


class _Listed(NamedTuple):
    """Columns, since the garbage collector would watch an object for each match."""

    id: list[str]
    season: list[str]
    linked: list[str]
    seal: list[datetime]
    kickoff: list[datetime]
    available_at: list[datetime]
    # When its early prices were known.
    priced_at: list[datetime | None]
    state: list[str]
    home_goals: list[int]
    away_goals: list[int]
    row: list[int]
    fixture: list[Fixture]
    # Its own columns that are known before it.
    known: list[dict[str, Any] | None]


class FixtureList:
    def __init__(
        self, matches: pl.DataFrame, settings: FootballSettings, *, past_odds: bool
    ) -> None:
        self._matches, self._settings, self._past_odds = matches, settings, past_odds
        self._markets = [MARKETS[name] for name in settings.markets]
        # Those that kick off from `_first` on, and the place of each id among them.
        self._listed, self._places = _Listed._make([] for _ in _Listed._fields), dict[str, int]()
        self._first = datetime.max.replace(tzinfo=UTC)
        self._questions: dict[tuple[datetime, datetime], list[Question]] = {}
        self._views: tuple[dict[str, MatchView], ...] = ({}, {})
        self._offers = [prices.Offers(matches, early_only=early) for early in (True, False)]
        self._histories: dict[str, MatchHistory] = {}

    def questions(self, first: datetime, stop: datetime) -> list[Question]:
        if (first, stop) not in self._questions:
            self._load(first)
            listed = self._matches["kickoff"].is_between(first, stop, closed="left")
            places = map(self._places.__getitem__, self._matches["id"].filter(listed).to_list())
            self._questions[first, stop] = [
                self._question(place, market) for place in places for market in self._markets
            ]
        return list(self._questions[first, stop])

    def view(self, question: Question, *, hindsight: bool) -> MatchView:
        view, seal = self._views[hindsight].get(question.id), question.asked_at
        if view is None or view.seal != seal:
            market, listed = question.fields.get("market", RESULT.name), self._listed
            if (place := self._place(question)) is None:
                view = MatchView(*self._unlisted(question), market, [b"{}"] if hindsight else None)
            else:
                is_priced = hindsight or self._is_priced(place, seal)
                view = MatchView(
                    listed.fixture[place],
                    seal,
                    self._history(listed.linked[place]),
                    market,
                    self._offers[hindsight] if is_priced else None,
                    listed.row[place],
                    listed.known[place],
                )
            self._views[hindsight][question.id] = view
        return view

    def outcome(self, question: Question) -> Outcome | None:
        if (place := self._place(question)) is None:
            return self._replayed(question)
        listed = self._listed
        state, available_at = listed.state[place], listed.available_at[place]
        if state != "finished":
            return Outcome("void", available_at, {}) if state == "void" else None
        market = MARKETS[question.fields.get("market", RESULT.name)]
        home, away = listed.home_goals[place], listed.away_goals[place]
        fields = {"home_goals": home, "away_goals": away}
        self._add_book(fields, place, market, OWN_CLOSING)
        return Outcome(market.type.labels[market.settle(home, away)], available_at, fields)

    def _place(self, question: Question) -> int | None:
        if (match := question.fields.get("match", question.id)) not in self._places:
            self._load(question.asked_at)
        return self._places.get(match)

    def _load(self, first: datetime) -> None:
        if first >= self._first:
            return
        is_new = pl.col("kickoff").is_between(first, self._first, closed="left")
        new = prices.without_prices(self._matches).with_columns(row=pl.int_range(pl.len()))
        new = new.filter(is_new)
        self._first = first
        before = {name: OWN + name for name in self._settings.known_before}
        known: Any = new.select(**before).to_dicts() if before else [None] * new.height
        columns = [shared_cells(new[name]) for name in _Listed._fields[:-2]]
        # The same sides meet season after season.
        fixtures = map(cache(Fixture), *(shared_cells(new[name]) for name in Fixture._fields))
        places = count(len(self._places))
        listed: Sequence[list[Any]] = self._listed
        for column, more in zip(listed, [*columns, fixtures, known], strict=True):
            column.extend(more)
        self._places.update(zip(columns[0], places, strict=False))

    def _question(self, place: int, market: Market) -> Question:
        listed = self._listed
        match, season, seal = listed.id[place], listed.season[place], listed.seal[place]
        competition, home, away = listed.fixture[place][:3]
        fields = {"competition": competition, "season": season, "home": home, "away": away}
        if self._markets != [RESULT]:
            fields |= {"market": market.name, "match": match}
        if self._is_priced(place, seal):
            self._add_book(fields, place, market, OWN_OFFER)
        own_type = None if market is self._markets[0] else market.type
        return Question(match + market.suffix, seal, listed.kickoff[place], fields, own_type)

    def _is_priced(self, place: int, seal: datetime) -> bool:
        priced_at = self._listed.priced_at[place]
        return priced_at is not None and priced_at <= seal

    def _add_book(self, fields: dict[str, Any], place: int, market: Market, own: str) -> None:
        names, books = self._books[market.name, own]
        book = books[self._listed.row[place]].tolist()
        if book[0] > 1:
            fields.update(zip(names, book, strict=True))

    @cached_property
    def _books(self) -> dict[tuple[str, str], tuple[list[str], Any]]:
        """The Record's odds, on offer and closing, by market: their names, and a row a match."""
        books = {}
        for market in self._markets:
            for own in (OWN_OFFER, OWN_CLOSING):
                odds = self._matches.select("id", *self._recorded(market, own)).drop("id")
                books[market.name, own] = odds.columns, odds.to_numpy(order="c")
        return books

    def _recorded(self, market: Market, own: str) -> list[pl.Expr]:
        code = self._settings.bookmaker + "C" * (own == OWN_CLOSING)
        return prices.recorded_book(self._matches, market, own, code)

    def _history(self, pool: str) -> MatchHistory:
        if pool not in self._histories:
            books = ((m, own) for m in self._markets for own in (OWN_OFFER, OWN_CLOSING))
            odds = [each.name.prefix(OWN) for book in books for each in self._recorded(*book)]
            is_own = pl.col("competition").is_in(pool.split(LINK)) & (pl.col("state") == "finished")
            matches = self._matches.lazy().with_columns(odds if self._past_odds else [])
            own = prices.without_prices(matches).filter(is_own).collect()
            linked = LINK in pool
            own = own if linked else own.with_columns(pl.when(False).then(pl.col(GROUPS)))
            self._histories[pool] = MatchHistory(own, pool, linked=linked)
        return self._histories[pool]

    def _unlisted(self, question: Question) -> tuple[Fixture, datetime, MatchHistory]:
        """What is known of a fixture that was asked about, and has since left the files."""
        competition, _, *names = (question.fields[field] for field in _FIELDS)
        own = self._matches.filter(competition=competition)
        found = [own.filter(home=name).select("home_side", "home_group").rows() for name in names]
        home, away = (r[-1] if r else (name, None) for name, r in zip(names, found, strict=True))
        fixture = Fixture._make([competition, *names, False, home[0], away[0], home[1], away[1]])
        history = self._history(own["linked"][-1] if own.height else competition)
        return fixture, question.asked_at, history

    def _replayed(self, question: Question) -> Outcome | None:
        """A fixture that was asked about and then played on another day, or ground, is void."""
        competition, season, home, away = (question.fields[field] for field in _FIELDS)
        shift = pl.col("kickoff") - question.opens_at
        is_moved = (pl.col("home") == home) & (pl.col("away") == away) & (shift > -_NEAR)
        is_switched = (pl.col("home") == away) & (pl.col("away") == home) & (shift.abs() < _NEAR)
        same = {"state": "finished", "competition": competition, "season": season}
        later = self._matches.filter(is_moved | is_switched, **same)
        return Outcome("void", later["available_at"][0], {}) if later.height else None
