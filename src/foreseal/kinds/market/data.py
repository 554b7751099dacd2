"""The `market` kind: one question for each window of a fixed grid."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from foreseal.core.protocol import Exhibit
from foreseal.errors import InputError
from foreseal.forecasters.interface import Question
from foreseal.kinds.interface import FEED_ANSWER_TIME, Feed, Kind, Outcome
from foreseal.kinds.market.candles import (
    CLOSE,
    HISTORY_WINDOWS,
    MOVES,
    OPEN,
    VOLUME,
    Candles,
    MarketSettings,
    moment_of,
    stamp,
)
from foreseal.kinds.market.files import CandleFiles, read_candles
from foreseal.kinds.market.layouts import is_coherent
from foreseal.kinds.market.models import History, LastPrice, Momentum
from foreseal.kinds.market.venue import RECHECKED_INTERVALS, CandleFeed
from foreseal.kinds.market.view import PACKET_VERSION, MarketView, PriceHistory, decimal_text
from foreseal.plurals import counted
from foreseal.study import Study
from foreseal.study.model import ForecasterSpec, brief

MAX_QUESTIONS = 1_000_000
_DAY = 86_400
_VOID_FIELDS = dict.fromkeys(("open", "close", "return", "entry_price", "seal_return"))


class MarketKind(Kind[MarketSettings], Feed):
    settings_type = MarketSettings
    models: ClassVar[Mapping[str, Any]] = {
        "history": History,
        "momentum": Momentum,
        "last-price": LastPrice,
    }
    operational = frozenset({"venue_url"})

    def __init__(self, study: Study, settings: MarketSettings, *, live: bool = False) -> None:
        super().__init__(study, settings, live=live)
        plan = study.plan
        self.target, self.interval = settings.target, settings.interval
        if not plan.is_bounded:
            raise InputError(f"{study}: a market study needs both `start` and `end`. Add them.")
        if plan.odds:
            raise InputError(f"{study}: a market has no odds. Use [trading] in place of [odds].")
        if plan.trading and plan.trading.threshold and not self.target.labels:
            raise InputError(f"{study}: `threshold` is a probability, and a price has none.")
        if len(self._openings(plan.first, plan.stop)) > MAX_QUESTIONS:
            raise InputError(
                f"{study}: the period has over {MAX_QUESTIONS:,} windows. "
                "Shorten it, or lengthen `interval`."
            )
        if live and not settings.lead:
            raise InputError(f"{study}: a live study needs a `lead`, to seal in. Set one.")
        self._files = read_candles(study.sources(), settings, study.read)
        candles = self._files.candles
        if plan.training:
            candles = candles.since(ceil(plan.training.first.timestamp()))
        self._feed: CandleFeed | None = None
        self._use(PriceHistory(candles, settings, plan.live.answer_time or FEED_ANSWER_TIME))

    def questions(self, first: datetime, stop: datetime) -> Sequence[Question]:
        openings, candles = self._openings(first, stop), self._history.candles
        overlaps = len(candles.since(openings.start).until(openings.stop + openings.step))
        return list(self._questions(openings)) if self.live or overlaps else []

    def view(self, question: Question) -> MarketView:
        seal = int(question.asked_at.timestamp())
        return self._views.get(question.id) or MarketView(self._history, seal)

    def is_ready(self, question: Question) -> bool:
        return self.holds(question.asked_at)

    def outcome(self, question: Question) -> Outcome | None:
        history, opening = self._history, int(question.opens_at.timestamp())
        if opening >= history.windows.reach:
            return None
        resolved_at = self.resolves_at(question)
        if not (settled := history.settled(opening)):
            return Outcome("void", resolved_at, _VOID_FIELDS)
        move, open_, close, entry = settled
        fields = {
            "open": decimal_text(open_),
            "close": decimal_text(close),
            "return": close / open_ - 1,
            "entry_price": entry,
            "seal_return": close / entry - 1,
        }
        return Outcome(MOVES[move] if self.target.labels else close, resolved_at, fields)

    def fingerprints(self) -> Mapping[str, str]:
        """One for each day that is over. The questions' own hashes cover the last part of a day."""
        whole_days = min(self._history.candles.reach, ceil(self.study.plan.stop.timestamp()))
        candles = self._history.candles.until(whole_days // _DAY * _DAY)
        starts = np.flatnonzero(np.diff(candles.times // _DAY, prepend=-np.inf))
        days = candles.times[starts] // _DAY
        records = np.column_stack([candles.times, candles.rows])
        names = np.datetime_as_string(days.astype("datetime64[D]"))
        return {
            f"candles of {day}": sha256(records[first:stop].data).hexdigest()[:16]
            for day, (first, stop) in zip(names, pairwise([*starts, len(candles)]), strict=True)
        }

    def audit(self) -> Exhibit:
        plan, feed = self.study.plan, self._feed
        notes = []
        if feed and feed.venue.market:
            notes = [f"It is the venue's {feed.venue.market}. Candles are in {feed.path.name}."]
        # A live study's audit is stored at its start, and counts of windows would soon be stale.
        is_running = self.live and not self.holds(plan.stop)
        period = None if is_running else self._openings(plan.first, plan.stop)
        return describe(self._history, self._files, period, notes)

    def summary(self) -> str:
        rules = self.settings
        traded, every = f"{rules.instrument} on {rules.venue}", _in_words(rules.interval)
        question = f"Where will {traded} close in each window of {every}?"
        if rules.forecast == "direction":
            question = f"Will {traded} go up in each window of {every}?"
            unscored = ", and is not scored" if rules.outcomes == 2 else ""
            if rules.band_bp:
                question += f" A move of under {rules.band_bp / 100:f}% is a push{unscored}."
        return f"{question} Forecasts are sealed {_in_words(rules.lead)} before the window opens."

    def caption(self, question: Question, fields: Mapping[str, Any]) -> tuple[str, str]:
        opening = int(question.opens_at.timestamp())
        opens, closes = stamp(opening), stamp(opening + self.settings.interval)
        is_short = self.settings.interval < _DAY
        heading = f"{opens} to {closes.partition(' ')[2] if is_short else closes} UTC"
        if fields.get("return") is None:
            return heading, ""
        return heading, f"from {fields['open']} to {fields['close']} ({fields['return']:+.2%})"

    def known_at(self, moment: datetime) -> Self:
        return self._with(self._history.candles.until(int(moment.timestamp())))

    def scrambled(self, moment: datetime, rng: np.random.Generator) -> Self:
        candles = self._history.candles
        rows = candles.rows.copy()
        future = rows[candles.ended_by(int(moment.timestamp())) :]
        future *= rng.lognormal(0, 0.05, (len(future), 1))
        future[:, [OPEN, CLOSE, VOLUME]] *= rng.lognormal(0, 0.01, (len(future), 3))
        return self._with(Candles(candles.length, candles.times, rows, candles.reach))

    def for_forecaster(self, spec: ForecasterSpec) -> Self:
        if spec.mask in (None, self.settings.mask):
            return self
        own = copy(self)
        own.settings = self.settings.model_copy(update={"mask": spec.mask})
        return own._with(self._history.candles)

    def shaping(self) -> Mapping[str, Any]:
        keys = {"venue", "instrument", "interval", "lead", "band_bp", "gaps", "mask"}
        rules = self.settings.model_dump(mode="json", include=keys)
        packet = {"packet": PACKET_VERSION, "answer_time": self._history.answer_time}
        return {**rules, **packet, "candle": self.settings.step}

    def check_clock(self, clock: Callable[[], datetime]) -> None:
        self.clock_error = self._opened(clock()).venue.clock_error(clock)

    def refresh(self, now: datetime) -> None:
        feed = self._opened(now)
        # A clock that runs ahead of the venue's must not take a forming candle for a finished one.
        until = int(now.timestamp() + min(self.clock_error, 0))
        for history in feed.extensions(self._history, until):
            self._use(history)

    @property
    def memory(self) -> timedelta:
        rules = self.settings
        return timedelta(seconds=(RECHECKED_INTERVALS + 2) * rules.interval + rules.lead)

    def holds(self, moment: datetime) -> bool:
        return moment.timestamp() < self._history.candles.reach + self.settings.step

    def resolves_at(self, question: Question) -> datetime:
        return question.opens_at + timedelta(0, self.settings.interval)

    def _opened(self, now: datetime) -> CandleFeed:
        if self._feed is None:
            ledger, earliest = Path(str(self.study.ledger)), self._earliest(now)
            feed = CandleFeed(ledger, self.settings, earliest, keeps=self.keeps_history)
            self._use(self._history.overlaid(feed.stored()))
            self._feed = feed
        return self._feed

    def _use(self, history: PriceHistory) -> None:
        self._history = history
        self._views: dict[str, MarketView] = {}

    def _with(self, candles: Candles) -> Self:
        changed = copy(self)
        changed._use(PriceHistory(candles, self.settings, self._history.answer_time))
        return changed

    def _openings(self, first: datetime, stop: datetime) -> range:
        interval = self.settings.interval
        return range(
            ceil(first.timestamp() / interval) * interval, ceil(stop.timestamp()), interval
        )

    def _questions(self, openings: range) -> Iterator[Question]:
        history, views, lead = self._history, self._views, self.settings.lead
        times = np.arange(openings.start, openings.stop, openings.step).astype("datetime64[s]")
        names = np.datetime_as_string(times, timezone="UTC").tolist()
        early = timedelta(seconds=lead)
        for name, opening in zip(names, openings, strict=True):
            opens_at, seal = moment_of(opening), opening - lead
            view = views[name] = views.get(name) or MarketView(history, seal)
            last = view.last if self.live or seal <= history.candles.reach else None
            yield Question(name, opens_at - early, opens_at, {"last": last})

    def _earliest(self, now: datetime) -> int:
        """The first candle that any forecaster's window reaches back to, when it is tried too."""
        plan, rules = self.study.plan, self.settings
        asked = (spec.options.get("window") for spec in plan.forecasters.values())
        windows = max([HISTORY_WINDOWS, *(window for window in asked if isinstance(window, int))])
        first = self._openings(min(plan.first, now), plan.stop).start
        return max(first - rules.lead - (windows + 2) * rules.interval, 0)


def _in_words(seconds: int) -> str:
    """
    >>> _in_words(3600), _in_words(300)
    ('1 hour', '5 minutes')
    """
    count, unit = brief(seconds)[:-1], brief(seconds)[-1]
    name = {"d": "day", "h": "hour", "m": "minute", "s": "second"}[unit]
    return f"{count} {name}{'s' * (count != '1')}"


_GAPS_SHOWN = 10
_GAP_RULES = {"void": "A gap voids its window.", "no-trades": "A gap is a time without trades."}


def describe(
    history: PriceHistory, files: CandleFiles, openings: range | None, notes: Sequence[str]
) -> Exhibit:
    rules, candles = history.rules, history.candles
    extent, when = "no candles yet", ", at the start" if openings is None else ""
    if len(candles):
        first, last = stamp(candles.times.item(0)), stamp(candles.times.item(-1))
        extent = f"{counted(len(candles), 'candle')} of {brief(candles.length)}"
        extent += f", from {first} to {last} UTC"
    lines = [f"{rules.instrument} on {rules.venue}{when}: {extent}.", *notes]
    lines += [f"Rows left out, {reason}: {count:,}." for reason, count in files.left_out.items()]
    if incoherent := int((~is_coherent(candles.rows)).sum()):
        lines.append(
            f"The open or close is outside the range of {counted(incoherent, 'candle')}. "
            "Check the columns."
        )
    missing = np.diff(candles.times) // candles.length - 1
    if len(gaps := np.flatnonzero(missing)):
        said = f"Missing: {counted(missing.sum(), 'candle')}, in {counted(len(gaps), 'gap')}."
        lines.append(f"{said} {_GAP_RULES[rules.gaps]}")
    longest = [
        {"from": stamp(candles.times.item(gap) + candles.length), "candles": missing.item(gap)}
        for gap in gaps[np.argsort(-missing[gaps], kind="stable")[:_GAPS_SHOWN]]
    ]
    if openings is not None:
        lines.append(_period(history, openings))
    lines += files.notes
    tables = {"Files": files.files, "Longest gaps": longest}
    return Exhibit("Data audit", lines, {title: rows for title, rows in tables.items() if rows})


def _period(history: PriceHistory, openings: range) -> str:
    over = range(openings.start, min(openings.stop, history.windows.reach), openings.step)
    count = len(openings)
    down, push, up = history.tally(over.start + len(over) * over.step, len(over))
    return (
        f"The period has {count:,} window{'s' * (count != 1)} of {brief(openings.step)}: "
        f"{up:,} up, {down:,} down, {push:,} push{'es' * (push != 1)}, "
        f"{len(over) - up - down - push:,} void and {count - len(over):,} open."
    )
