"""A forecast stands until it is revised. This says when each stood, and averages over that time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.core.groups import UNSET
from foreseal.core.record import Record
from foreseal.core.scores import Floats, Indices, Mask
from foreseal.core.times import TIME
from foreseal.core.types.base import Rows, Schedule
from foreseal.evaluation.schedule import Times

_NEVER = np.iinfo(np.int64).max
# A share of a question's time that is too small to count.
INSTANT = 1e-6


class Overlaps(NamedTuple):
    """Stretches of time in which two rows both stood, in runs of one forecaster and question."""

    own: Indices
    theirs: Indices
    length: Floats
    runs: Indices


class Standing:
    """The time for which each scored row stood, as the moments at which it starts and stops.

    Moments are the times at which anything changes, numbered by question and then in order. A
    question's last moment lasts an instant after its close, and is where late answers stand.
    """

    def __init__(
        self, record: Record, schedule: Schedule, row_of_slot: Indices, row: Indices, slot: Indices
    ) -> None:
        self._frame, self._schedule, self._row_of_slot = record.frame, schedule, row_of_slot
        self.event, self._row = schedule.event[slot], row
        self.who = record.frame["forecaster"].to_physical().to_numpy()[row]
        is_late = record.frame["late"].to_numpy()[row]
        # Without times of their own, the rows of a slot start together.
        has_own = record.frame["made_at"].count() or is_late.any()
        event, each = (self.event, slice(None)) if has_own else (schedule.event, slot)
        starts = schedule.asked_at
        if has_own:
            starts = self._times("made_at", row, starts[slot])
        self._set_windows(event, starts, ~is_late if has_own else slice(None))
        starts = starts.clip(self.opens[event], self.closes[event] - 1)
        starts = np.where(is_late, self.closes[event], starts) if has_own else starts
        withdrawn = self._times("withdrawn_at", row, np.broadcast_to(_NEVER, len(row)))
        gone = np.flatnonzero(withdrawn < self.closes[self.event] - 1)
        asked = np.flatnonzero(self.opens != _NEVER)
        events = np.concatenate([event, asked, self.event[gone]]).astype(np.int64)
        times = np.concatenate([starts, self.closes[asked] + 1, withdrawn[gone]])
        distinct, when = np.unique(times, return_inverse=True)
        keys, moment = np.unique(events * len(distinct) + when, return_inverse=True)
        self._event_of, self.time = keys // len(distinct), distinct[keys % len(distinct)]
        cuts = [len(event), len(event) + len(asked)]
        start, ends, withdrawals = np.split(moment.astype(np.int32), cuts)
        end_of = np.zeros(len(self.opens), np.int32)
        end_of[asked] = ends
        self.start, self.stop = start[each], end_of[self.event]
        self.stop[gone] = np.maximum(withdrawals, self.start[gone])
        if has_own or len(asked) < len(schedule):
            self._stop_at_revisions()

    def of_events(self, column: str, default: Times) -> Times:
        """A time that the record may state for each question."""
        event, found = self._schedule.event, default.copy()
        found[event] = self._times(column, self._row_of_slot, default[event])
        return found

    def stands_at(self, times: Times) -> Mask:
        """For each row, whether it stood at its question's time, or else at the close."""
        is_past = self.time <= np.minimum(times, self.closes - 1)[self._event_of]
        return np.asarray(is_past[self.start] & ~is_past[self.stop])

    def totals(self, values: Floats | Mask) -> Floats:
        """For each moment, the sum over the rows that stand in it."""
        begin, end = (np.bincount(at, values, len(self.time)) for at in (self.start, self.stop))
        return np.asarray((begin - end).cumsum())

    def integral(self, by_moment: Floats) -> Floats:
        """For each row, the integral over its time, which counts in shares of its question's."""
        running = np.concatenate([[0], (by_moment * self._share).cumsum()])
        integrals: Floats = running[self.stop]
        integrals -= running[self.start]
        return integrals

    def alone(self, own: Indices) -> Overlaps:
        """Each row beside itself."""
        own = self._in_order(own)
        return self._with_runs(own, own, self.start[own], self.stop[own])

    def overlaps(self, own: Indices, theirs: Indices) -> Overlaps:
        """`theirs` are the rows of one forecaster."""
        own, theirs = self._in_order(own), self._in_order(theirs)
        first = self.stop[theirs].searchsorted(self.start[own], "right")
        counts = (self.start[theirs].searchsorted(self.stop[own]) - first).clip(min=0)
        places = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        own, theirs = own.repeat(counts), theirs[places]
        start = np.maximum(self.start[own], self.start[theirs])
        return self._with_runs(own, theirs, start, np.minimum(self.stop[own], self.stop[theirs]))

    def _with_runs(self, own: Indices, theirs: Indices, start: Indices, stop: Indices) -> Overlaps:
        pair = self.who[own] * np.int64(len(self.opens)) + self.event[own]
        length = (self.time[stop] - self.time[start]).astype(np.float64)
        return Overlaps(own, theirs, length, np.flatnonzero(np.diff(pair, prepend=-1)))

    def _in_order(self, rows: Indices) -> Indices:
        rows = rows[self.start[rows] < self.stop[rows]]
        return rows[self._by_forecaster_and_start(rows)]

    def _by_forecaster_and_start(self, rows: Rows) -> Indices:
        keys = self.who[rows] * np.int64(len(self.time)) + self.start[rows]
        return np.argsort(keys, kind="stable")

    @cached_property
    def _share(self) -> Floats:
        event = self._event_of
        lengths = np.diff(self.time, append=0) * (np.diff(event, append=-1) == 0)
        return np.asarray(lengths / (self.closes - self.opens + 1)[event])

    def _set_windows(self, event: Indices, starts: Times, on_time: Mask | slice) -> None:
        size = int(self._frame["event"].max() or 0) + 1  # type: ignore[arg-type]
        first, last = np.full(size, _NEVER), np.full(size, UNSET)
        np.minimum.at(first, event, starts)
        np.maximum.at(last, event[on_time], starts[on_time])
        resolved = self.of_events("resolved_at", np.zeros(size, np.int64))
        closes = self.of_events("closed_at", resolved)
        # Nothing stands once the outcome is known. An unstated time is that of the last forecast.
        closes = np.where(resolved > last, np.minimum(closes, resolved), closes)
        asked = first != _NEVER
        if (closes == last)[asked].all():
            # With no time of resolution, the last forecast stands for as long as others did.
            askings = np.bincount(self._schedule.event, minlength=size)
            closes = closes + np.where(asked, last - first, 0) // (askings - 1).clip(min=1)
        self.closes = closes + 1
        opens = np.minimum(self.of_events("published_at", first), closes)
        self.opens = np.where(asked, opens, _NEVER)

    def _stop_at_revisions(self) -> None:
        order = self._by_forecaster_and_start(slice(None))
        earlier, later = order[:-1], order[1:]
        revised = (self.who[earlier] == self.who[later]) & (self.start[later] < self.stop[earlier])
        self.stop[earlier[revised]] = self.start[later[revised]]

    def _times(self, column: str, rows: Indices, default: Times) -> Times:
        if self._frame.schema.get(column) != TIME:
            return default
        stated = self._frame[column].to_physical().gather(rows)
        return stated.fill_null(pl.Series(default)).to_numpy()


@dataclass(frozen=True, eq=False)
class TimeAverages(Mapping[str, NDArray[Any]]):
    """Columns with a row for each run of overlaps. Each is averaged on first use."""

    columns: Mapping[str, NDArray[Any]]
    # Each overlap's place in the columns.
    places: Indices
    overlaps: Overlaps
    known: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.known:
            self.known[name] = self.mean(self.columns[name])
        return self.known[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns or name in self.known

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def lengths(self) -> Floats:
        """The time that each row is an average over."""
        return np.add.reduceat(self.overlaps.length, self.overlaps.runs)

    def mean(self, column: NDArray[Any]) -> NDArray[Any]:
        """Places are those of a run's first overlap, and a flag must hold throughout."""
        runs, length = self.overlaps.runs, self.overlaps.length
        if column.dtype.kind in "iu" or not len(runs):
            return column[self.places[runs]]
        sums = np.add.reduceat(column[self.places].T * length, runs, axis=-1)
        means = (sums / self.lengths).T
        return np.asarray(means > 1 - INSTANT if column.dtype == np.bool_ else means)
