"""The `football` kind: audited matches as questions, views and outcomes."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from foreseal.core.protocol import Exhibit
from foreseal.errors import InputError
from foreseal.forecasters.interface import Forecast, Question
from foreseal.kinds.football import prices
from foreseal.kinds.football.audit import audit, cautions, without_history
from foreseal.kinds.football.cleaning import CleanMatches, clean, result
from foreseal.kinds.football.history import COUNT_COLUMNS, OWN, TALLY_COLUMNS, XG_COLUMNS
from foreseal.kinds.football.markets import MARKETS, RESULT
from foreseal.kinds.football.models import GOAL_MODELS
from foreseal.kinds.football.models.combined import WithOdds
from foreseal.kinds.football.models.odds import Odds
from foreseal.kinds.football.prices import PREFIX, price_columns
from foreseal.kinds.football.quotes import quotes
from foreseal.kinds.football.schedule import FixtureList
from foreseal.kinds.football.settings import FootballSettings
from foreseal.kinds.football.sources import MatchReader, check_declared
from foreseal.kinds.football.view import MatchView
from foreseal.kinds.interface import Kind, Outcome
from foreseal.read.headers import loose
from foreseal.study import Study
from foreseal.study.settings import suggestion

log = logging.getLogger("foreseal")


class FootballKind(Kind[FootballSettings]):
    settings_type = FootballSettings
    asks_once = True
    target = RESULT.type
    models: ClassVar[Mapping[str, Any]] = {**GOAL_MODELS, "odds": Odds, "with-odds": WithOdds}

    def __init__(self, study: Study, settings: FootballSettings, *, live: bool = False) -> None:
        super().__init__(study, settings, live=live)
        _check_keys(study, settings)
        plan, self.target = study.plan, MARKETS[settings.markets[0]].type
        combines = any(spec.model == "with-odds" for spec in plan.forecasters.values())
        self._past_odds = settings.past_odds or combines
        priced_from = None if self._past_odds else self._judged_from
        named = [column for _, column in self._odds_columns()]
        self._reader, sources = MatchReader(study, settings, priced_from, named), study.sources()
        found = self._reader.read(sources)
        if not (live or found.has_scores):
            raise InputError(
                f"{next(iter(sources))}: no column of scores. Name two `home_goals` and "
                "`away_goals`, or one `score`, written 2-1, or say which they are with `columns`."
            )
        check_declared(study, settings, found)
        self._unused, cleaned = found.unused, clean(found.rows, settings)
        for caution in () if live else cautions(cleaned, found.unused):
            log.warning(caution)
        self._use(cleaned.since(plan.training.first) if plan.training else cleaned)
        if not live:
            self._check_odds_columns()

    @property
    def matches(self) -> pl.DataFrame:
        return self._cleaned.matches

    def questions(self, first: datetime, stop: datetime) -> list[Question]:
        return self._fixtures.questions(first, stop)

    def view(self, question: Question) -> MatchView:
        return self._fixtures.view(question, hindsight=False)

    def hindsight(self, question: Question) -> MatchView:
        """Return the view with every price of the match, closing ones too."""
        return self._fixtures.view(question, hindsight=True)

    def outcome(self, question: Question) -> Outcome | None:
        return self._fixtures.outcome(question)

    def cautions(self, questions: Sequence[Question]) -> Sequence[str]:
        return without_history(self.matches, [q.fields.get("match", q.id) for q in questions])

    def quotes(self, question: Question, forecast: Forecast) -> Mapping[str, Any]:
        return quotes(question, forecast)

    def fingerprints(self) -> Mapping[str, str]:
        return self._cleaned.fingerprints()

    def audit(self) -> Exhibit:
        second, settings = None, self.settings
        if settings.compare:
            second = clean(self._reader.read(self.study.sources(settings.compare)).rows, settings)
        return audit(self._cleaned, second, settings, self._unused, datetime.now(UTC))

    def known_at(self, moment: datetime) -> Self:
        known = pl.col("available_at") <= moment
        later = [OWN + name for name in self.settings.known_after]
        hidden = [*TALLY_COLUMNS, "result", *price_columns(self.matches, early=False), *later]
        return self._with(
            self.matches.with_columns(
                pl.when(known).then(pl.col(hidden)),
                state=pl.when(known).then("state").otherwise(pl.lit("open")),
            )
        )

    def scrambled(self, moment: datetime, rng: np.random.Generator) -> Self:
        matches, settings = self.matches, self.settings
        unplayed = pl.col("available_at") > moment
        unpriced = (pl.col("priced_at") > moment).fill_null(unplayed)
        unknown = dict.fromkeys([*TALLY_COLUMNS, *price_columns(matches, early=False)], unplayed)
        unknown |= dict.fromkeys(price_columns(matches, early=True), unpriced)
        unknown |= {OWN + name: unplayed for name in settings.known_after}
        unknown |= {OWN + name: pl.col("seal") > moment for name in settings.known_before}
        changed = (
            pl.when(when).then(_changed(matches[column], rng)).otherwise(column).alias(column)
            for column, when in unknown.items()
        )
        return self._with(matches.with_columns(changed).with_columns(result=result()))

    def shaping(self) -> Mapping[str, Any]:
        return {"seal": self.settings.seal, "mask": False}

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts afresh, and reads nothing."""
        fresh = FixtureList(self.matches, self.settings, past_odds=self._past_odds)
        own = {"_fixtures": fresh, "_reader": None, "_cleaned": replace(self._cleaned)}
        return vars(self) | own

    @property
    def _judged_from(self) -> datetime:
        return (self.study.plan.validation or self.study.plan).first

    def _use(self, cleaned: CleanMatches) -> None:
        self._cleaned = cleaned
        self._fixtures = FixtureList(cleaned.matches, self.settings, past_odds=self._past_odds)

    def _with(self, matches: pl.DataFrame) -> Self:
        other = copy(self)
        other._reader = self._reader
        other._use(replace(self._cleaned, matches=matches))
        return other

    def _odds_columns(self) -> Iterator[tuple[str, str]]:
        """Yield each column that an `odds` forecaster names, after the forecaster's name."""
        for name, spec in self.study.plan.forecasters.items():
            for book in [spec.options.get("columns"), *spec.tune.get("columns", ())]:
                if spec.model == "odds" and isinstance(book, list):
                    yield from ((name, str(column)) for column in book)

    def _check_odds_columns(self) -> None:
        plan, is_judged = self.study.plan, self.matches["kickoff"] >= self._judged_from
        for name, column in self._odds_columns() if is_judged.any() else ():
            key, place = PREFIX + prices.key_of(column), f"{self.study}, [forecasters.{name}]"
            if key not in self.matches or not self.matches[key].filter(is_judged).count():
                raise InputError(
                    f"{place}: the study's matches have no decimal odds in a column `{column}`. "
                    "Check `columns` against the files' headers."
                )
            claimed_early = prices.is_early(column) and not plan.forecasters[name].benchmark
            priced = self.matches.select(key, "priced_at").filter(is_judged)
            if claimed_early and priced.drop_nulls().is_empty():
                raise InputError(
                    f"{place}: in these files, `{column}` holds closing prices, or prices with no "
                    "time. They were not known at the seal, so add `benchmark = true`."
                )


def _check_keys(study: Study, settings: FootballSettings) -> None:
    if not study.plan.data:
        raise InputError(f'{study}: `data` is missing. Add data = ["seasons/*.csv"].')
    if study.plan.trading:
        raise InputError(f"{study}: a match has no return. Use [odds] in place of [trading].")
    if study.plan.odds and len(settings.markets) > 1:
        raise InputError(f"{study}: [odds] selects bets in one market. Leave one in `markets`.")
    if loose(settings.bookmaker) not in map(loose, prices.BOOKMAKERS):
        fix = suggestion(settings.bookmaker, [*prices.BOOKMAKERS])
        raise InputError(f"{study}: `bookmaker` is not a bookmaker's code. {fix}")


def _changed(column: pl.Series, rng: np.random.Generator) -> pl.Series:
    """Return other values of the same sort."""
    if column.name in COUNT_COLUMNS:
        return (column + rng.integers(1, 5, len(column))) % 5
    if column.dtype.is_numeric():
        return (column + (column.name not in XG_COLUMNS) / 4) * rng.uniform(1.1, 3, len(column))
    if column.dtype == pl.Boolean:
        return ~column
    shuffled = column.shuffle(int(rng.integers(1 << 31)))
    return shuffled.zip_with(shuffled.ne_missing(column), column + "?")
