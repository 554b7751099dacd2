"""An instrument's candles under a study's rules: the windows that they settle, and their hash."""

import threading
from fractions import Fraction
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreseal.kinds.market.candles import CLOSE, OPEN, Candles, Prices
from foreseal.kinds.market.rules import MOVES, MarketRules

DOWN, PUSH, UP = range(len(MOVES))
_BASIS_POINTS = 10_000
# Floating point is far more exact than this, so only returns this near the band are in doubt.
_DOUBT = 1e-12
_DIGEST_LENGTH = 32


def moves(opens: Prices, closes: Prices, band: Fraction) -> NDArray[np.int64]:
    """Return DOWN, PUSH or UP for each window, comparing with the band in exact decimals.

    >>> moves(np.full(3, 1e5), np.array([100010, 100009.99, 99990]), Fraction(1, 10_000)).tolist()
    [2, 1, 0]
    """
    size = np.abs(closes / opens - 1)
    moved = size >= float(band)
    for index in np.flatnonzero(np.abs(size - float(band)) < _DOUBT):
        # A float's shortest text is the decimal that was read, up to 15 significant digits.
        exact = Fraction(repr(closes.item(index))) / Fraction(repr(opens.item(index)))
        moved[index] = abs(exact - 1) >= band
    return np.asarray(PUSH + np.sign(closes - opens) * moved, dtype=np.int64)


class Tape:
    """It never changes: new candles make a new one, and views of the old one stay as they were."""

    def __init__(self, candles: Candles, rules: MarketRules, answer_time: int) -> None:
        self.candles = candles
        self.rules = rules
        self.answer_time = answer_time
        self._hasher = _Hasher()

    @cached_property
    def windows(self) -> Candles:
        """One candle for each window that is over and not void."""
        return self.candles.coarsened(self.rules.interval, whole=self.rules.gaps == "void")

    @cached_property
    def moves(self) -> NDArray[np.int64]:
        band = Fraction(self.rules.band_bp) / _BASIS_POINTS
        return moves(self.windows.rows[:, OPEN], self.windows.rows[:, CLOSE], band)

    @cached_property
    def tallies(self) -> list[memoryview]:
        """For each of `MOVES`, item k counts it among the first k windows."""
        return [np.r_[0, self.moves == move].cumsum().data for move in range(len(MOVES))]

    @cached_property
    def growth(self) -> Prices:
        """Each window's close over the last price at its seal, or NaN where there was none."""
        candles = self.candles
        seen = candles.times.searchsorted(self.windows.times - self.rules.lead)
        last = np.where(seen > 0, candles.rows[seen - 1, CLOSE], np.nan)
        return np.asarray(self.windows.rows[:, CLOSE] / last)

    def settled(self, opening: int) -> tuple[int, float, float, float] | None:
        """Return a window's move, open, close and first price after its seal. None if void."""
        windows, candles = self.windows, self.candles
        place = windows.ended_by(opening)
        if place == windows.ended_by(opening + windows.length):
            return None
        price = windows.rows.item
        entry = candles.rows.item(candles.ended_by(opening - self.rules.lead), OPEN)
        return self.moves.item(place), price(place, OPEN), price(place, CLOSE), entry

    def latest(self, moment: int, count: int) -> slice:
        """Find the windows that ended in the `count` intervals up to a moment."""
        windows = self.windows
        return slice(windows.ended_by(moment - count * windows.length), windows.ended_by(moment))

    def tally(self, moment: int, count: int) -> tuple[int, int, int]:
        """Count each of `MOVES` among the `latest` windows."""
        span, (downs, pushes, ups) = self.latest(moment, count), self.tallies
        first, stop = span.start, span.stop
        return downs[stop] - downs[first], pushes[stop] - pushes[first], ups[stop] - ups[first]

    def digest(self, count: int) -> str:
        """Hash the first candles."""
        return self._hasher.of_first(count, self.candles)

    def with_candles(self, candles: Candles) -> "Tape":
        return Tape(candles, self.rules, self.answer_time)

    def overlaid(self, newer: Candles) -> "Tape":
        tape = self.with_candles(self.candles.overlaid(newer))
        hasher = self._hasher.copy()
        if not len(newer) or self.candles.times.searchsorted(newer.times[0]) >= hasher.count:
            tape._hasher = hasher
        return tape

    def __reduce__(self) -> tuple[Any, ...]:
        return Tape, (self.candles, self.rules, self.answer_time)


class _Hasher:
    """Asked for ever more candles, as a walk through time does, it reads each one once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._restart()

    def _restart(self) -> None:
        self.count, self._times, self._rows = 0, sha256(), sha256()

    def of_first(self, count: int, candles: Candles) -> str:
        with self._lock:
            if count < self.count:
                self._restart()
            self._times.update(candles.times[self.count : count].data)
            self._rows.update(candles.rows[self.count : count].data)
            self.count = count
            return sha256(self._times.digest() + self._rows.digest()).hexdigest()[:_DIGEST_LENGTH]

    def copy(self) -> "_Hasher":
        twin = _Hasher()
        with self._lock:
            twin.count, twin._times, twin._rows = self.count, self._times.copy(), self._rows.copy()
        return twin
