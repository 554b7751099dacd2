"""A record's forecasts, scored once and laid out for comparison."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foreseal.core.protocol import Protocol
from foreseal.core.record import Record
from foreseal.core.scores import Floats, Indices, Mask, Score, confidence, own_score
from foreseal.core.times import TIME
from foreseal.core.types.base import ForecastType, Rows, Schedule
from foreseal.core.types.mixed import STANDARDISED, Mixed
from foreseal.core.types.numeric import Point
from foreseal.errors import InputError
from foreseal.evaluation.schedule import (
    CATEGORY,
    Times,
    as_slice,
    base_questions,
    clusters,
    codes_of,
    first_column,
    schedule_of,
)
from foreseal.evaluation.standing import Overlaps, Standing, TimeAverages
from foreseal.read.headers import loose
from foreseal.stats.method import METHOD
from foreseal.stats.multiple_comparisons import cells_of
from foreseal.stats.panel import Panel

Columns = dict[str, NDArray[Any]]
# Some forecasts of one type, and their places among all that are scored together.
Batch = tuple[ForecastType, Rows, Floats]
_OWN = ("row", "slot", "answered", "forecast", "loss", "losses_if", "confidence", "informed_at")


class ScoreTable:
    """Every scored forecast of a record, by forecaster and then in order of asking."""

    def __init__(self, record: Record, protocol: Protocol) -> None:
        self.record, self.protocol, frame = record, protocol, record.frame
        self.score = _chosen_score(protocol.score, record.type.scores)
        self._is_own_score = self.score is protocol.score or self.score.name not in [
            each.name for each in record.type.scores
        ]
        self.schedule, self.row_of_slot, slot_of_row = schedule_of(record)
        if self.score.is_relative and not (self.schedule.last > 0).all():
            raise InputError(
                f"The score {self.score.name} needs a positive `last` price for every question. "
                "Name the column with --column last=HEADER, or use another score."
            )
        # Slots of one unit count as one observation: a resolution time, or a cluster.
        self.unit: Indices = self.schedule.clock
        self._question = base_questions(record, self.row_of_slot, self.schedule)
        if protocol.cluster:
            self.unit = clusters(frame, protocol.cluster)[self.row_of_slot]
        # None where all weigh the same.
        self.weight = weight if len(weight := self.schedule.weight) and np.ptp(weight) else None
        self.is_standing = protocol.align in ("standing", "last")
        self.baseline = baseline_name(protocol.baseline, record)
        self.names = list(dict.fromkeys([*record.forecasters, self.baseline]))
        self._given = frame.select(record.type.given(frame))
        self._slots = dict(self.parts(self.row_of_slot))
        row, self.spans = _in_order(record, slot_of_row)
        slot, answered = slot_of_row.take(row), ~(frame["missing"] | frame["late"]).to_numpy()[row]
        self._columns = {"row": row, "slot": slot, "answered": answered}
        self._columns |= self._scored(self._answers(), slot)

    @cached_property
    def everyone(self) -> "ScoreSeries":
        """All rows, one forecaster after another."""
        return ScoreSeries(self, "", self._columns, slice(0, len(self._columns["row"])))

    def forget_series(self) -> None:
        """They point back at the table, whose arrays would wait for a rare full collection."""
        for name in ("everyone", "baseline_series"):
            vars(self).pop(name, None)

    @cached_property
    def standing(self) -> Standing:
        rows = self._columns["row"], self._columns["slot"]
        if not isinstance(self.standing_place, slice):
            rows = self.row_of_slot, np.arange(len(self.schedule))
        return Standing(self.record, self.schedule, self.row_of_slot, *rows)

    @cached_property
    def standing_place(self) -> Rows:
        """Each row's place in `standing`, which a question's rows share if they stand together."""
        frame = self.record.frame
        has_own_times = frame["made_at"].count() or frame["late"].any() or "withdrawn_at" in frame
        is_revised = self.is_standing or np.bincount(self.schedule.event).max(initial=0) > 1
        return slice(None) if has_own_times or is_revised else self._columns["slot"]

    def by_forecaster(self, values: Floats | Mask) -> list[float]:
        """Add up a value for each row."""
        return [float(values[span].sum()) for span in self.spans.values()]

    @cached_property
    def informed_at(self) -> Floats:
        return self.everyone.informed_at.astype(np.float64)

    def parts(self, row: Indices) -> Iterator[tuple[ForecastType, Rows]]:
        """The types among some rows of the record, each with its places among them."""
        own = self.record.type
        return own.parts(self._given[row] if isinstance(own, Mixed) else self._given)

    def series(self, name: str) -> "ScoreSeries":
        """The rows of a forecaster, or of a built-in baseline."""
        if name in self.spans:
            return ScoreSeries(self, name, self._columns, self.spans[name])
        return self.baseline_series if name == self.baseline else self._named(name)

    def _named(self, name: str) -> "ScoreSeries":
        def forecasts(member: ForecastType, schedule: Schedule, _: Rows) -> Floats:
            return member.baselines.get(name, next(iter(member.baselines.values())))(schedule)

        return self.built_in(name, np.arange(len(self.schedule), dtype=np.int32), forecasts).known()

    def built_in(
        self, name: str, slot: Indices, forecasts: Callable[[ForecastType, Schedule, Rows], Floats]
    ) -> "ScoreSeries":
        """Score what each type forecasts for its part of some slots, given their places."""
        row = self.row_of_slot[slot]
        batches = (
            (each, own, forecasts(each, self.part(each, as_slice(slot[own])), own))
            for each, own in self.parts(row)
        )
        columns = {"row": row, "slot": slot, "answered": np.ones(len(slot), np.bool_)}
        return ScoreSeries(self, name, columns | self._scored(batches, slot), slice(0, len(slot)))

    @cached_property
    def baseline_series(self) -> "ScoreSeries":
        return (self.series if self.baseline in self.spans else self._named)(self.baseline)

    @cached_property
    def baseline_place(self) -> Indices:
        """Each slot's place in the baseline's series: −1 where the baseline has no row."""
        place = np.full(len(self.schedule), -1, dtype=np.int32)
        place[self.baseline_series.slot] = np.arange(len(self.baseline_series))
        return place

    @cached_property
    def answered_by_all(self) -> Mask:
        """For each slot, whether every forecaster with a scored row answered it on time."""
        answers = self.everyone.by_question
        asking = self.schedule.event if self.is_standing else np.arange(len(self.schedule))
        counts = np.zeros(asking.max(initial=0) + 1, np.intp)
        np.add.at(counts, asking, np.bincount(answers.slot[answers["answered"]], None, len(asking)))
        return np.asarray(
            counts[asking] == sum(span.stop > span.start for span in self.spans.values())
        )

    @cached_property
    def category_of_slot(self) -> Indices | None:
        column = first_column(self.record.frame, *CATEGORY)
        return None if column is None else codes_of(column[self.row_of_slot])

    @cached_property
    def cell_of_slot(self) -> Indices:
        return cells_of(self.unit)

    @cached_property
    def panel(self) -> Panel:
        return self.panel_of(slice(None))

    def panel_of(self, slots: Rows) -> Panel:
        event, opens_at = self.schedule.event[slots], self.schedule.opens_at[slots]
        question = None if self._question is None else self._question[slots]
        is_unordered = bool(self.protocol.cluster) or self.is_sorted
        return Panel(self.unit[slots], event, opens_at, is_unordered, question)

    @cached_property
    def is_sorted(self) -> bool:
        """With no times, file order stands for time, unless it is by outcome or probability."""
        if self.record.timed or not self.record.type.labels:
            return False
        forecasts = (self._columns["forecast"][span] for span in self.spans.values())
        columns = (column for each in forecasts for column in np.atleast_2d(each.T))
        return any(map(_is_sorted, chain([self.schedule.outcome], columns)))

    def part(self, member: ForecastType, slots: Rows) -> Schedule:
        """Among other types, the index of a label is kept as a float."""
        part = self.schedule[slots]
        return replace(part, outcome=part.outcome.astype(np.int32)) if member.labels else part

    def _answers(self) -> Iterator[Batch]:
        """A missing or late answer is scored as its type's fallback."""
        row, slot, answered = self._columns.values()
        is_baseline = np.zeros(len(row), np.bool_)
        is_baseline[self.spans.get(self.baseline, slice(0))] = True
        for member, own, forecasts in self.record.type.arrays(self._given[as_slice(row)]):
            if (lapsed := ~answered[own]).any():
                slots = np.arange(len(self.schedule))[self._slots[member]]
                place, forecasts = slots.searchsorted(slot[own]), forecasts.copy(order="F")
                fallback = np.array(member.fallback(self.part(member, slots)))
                if isinstance(member, Point):
                    # With no last price to stand in, skipping ties with the baseline or else with
                    # the worst answer, written last. A study's exports fix its rule as the first.
                    ties = np.flatnonzero(~lapsed & np.isnan(self.schedule.last[slot[own]]))
                    if self.baseline in self.spans or "computed_at" in self.record.frame:
                        ties = ties[is_baseline[own][ties]]
                    else:
                        outcome = self.schedule.outcome[slot[own][ties]]
                        ties = ties[np.argsort(member.scores[0].kernel(forecasts[ties], outcome))]
                    fallback[place[ties]] = forecasts[ties]
                forecasts[lapsed] = fallback[place[lapsed]]
            yield member, own, forecasts

    def _scored(self, batches: Iterable[Batch], slot: Indices) -> Columns:
        """A measure that a row's type lacks is NaN."""
        parts = [(own, self._measures(each, values, slot[own])) for each, own, values in batches]
        if not isinstance(self.record.type, Mixed):
            return parts[0][1]
        names = dict.fromkeys(name for _, found in parts for name in found)
        columns = {name: np.full(len(slot), np.nan) for name in (*names, "loss", "forecast")}
        widths = [found["losses_if"].shape[1] for _, found in parts if "losses_if" in found]
        columns["losses_if"] = np.full((len(slot), max(widths, default=1)), np.nan)
        for own, found in parts:
            for name in columns.keys() & found.keys():
                if found[name].ndim == columns[name].ndim:
                    columns[name][(own, *map(slice, found[name].shape[1:]))] = found[name]
        return columns

    def _measures(self, member: ForecastType, forecasts: Floats, slot: Indices) -> Columns:
        outcome, last = self.schedule.outcome.take(slot), self.schedule.last
        if member.labels:
            outcome, last = outcome.astype(np.int32, copy=False), last[:0]
        else:
            last = last.take(slot)
        score, unit = self.score_of(member), 1.0
        if self.score.name == STANDARDISED:
            unit = member.unit(self.part(member, self._slots[member]))
        found: Columns = member.measures(forecasts, outcome, last)
        if self.score.name not in found or self._is_own_score:
            found[self.score.name] = score(forecasts, outcome, last) / unit
        found |= {"forecast": forecasts, "loss": found[self.score.name]}
        if others := member.other_outcomes(outcome, score):
            found["losses_if"] = np.empty((len(slot), len(others)), order="F")
            for column, each in zip(found["losses_if"].T, others, strict=True):
                np.divide(score(forecasts, each, last), unit, out=column)
        return found | {"confidence": confidence(forecasts)} if member.labels else found

    @cached_property
    def partial_measures(self) -> set[str]:
        """Those that only some of a mixed record's types have."""
        if not isinstance(self.record.type, Mixed):
            return set()
        columns = self._columns.items()
        return {name for name, values in columns if name not in _OWN and np.isnan(values).any()}

    def score_of(self, member: ForecastType) -> Score:
        """What a type's forecasts are scored by, before any scaling across types."""
        if self._is_own_score:
            return self.score
        return next(
            (each for each in member.scores if each.name == self.score.name), member.scores[0]
        )


@dataclass(frozen=True, eq=False)
class ScoreSeries:
    """One forecaster's scored rows, in order of asking. Each column is taken on first use.

    row         places in the record's frame
    slot        places in the schedule
    answered    false where the answer was missing or late
    forecast    as scored. Among several types, only those that are one number
    loss        the score that the verdict rests on, and `losses_if` that under each outcome
    """

    table: ScoreTable
    name: str
    columns: Mapping[str, NDArray[Any]]
    index: Rows
    # Where rows are averages over time: the name and the columns of what they were paired with.
    rival: tuple[str, Mapping[str, NDArray[Any]]] | None = None

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column][self.index]

    def __len__(self) -> int:
        return len(self.slot)

    def where(self, keep: Mask | Rows) -> Self:
        if isinstance(keep, np.ndarray) and keep.dtype == np.bool_ and keep.all():
            return self
        if not isinstance(self.index, slice):
            return replace(self, index=self.index[keep])
        if isinstance(keep, slice):
            kept = range(self.index.start, self.index.stop)[keep]
            return replace(self, index=slice(kept.start, kept.stop))
        return replace(self, index=np.arange(self.index.start, self.index.stop)[keep])

    def known(self) -> Self:
        """Without the rows that a built-in forecaster has no forecast for."""
        return self.where(~np.isnan(self.loss))

    def after(self, moment: int | None) -> Self:
        """The rows asked from a time on, in microseconds. None keeps them all."""
        start = 0 if moment is None else int(self.asked_at.searchsorted(moment))
        return self.where(slice(start, None)) if start else self

    def shared(self) -> "ScoreSeries":
        """The rows for which the baseline has a row too."""
        if self.rival is not None or not self.table.is_standing:
            return self.where(self.paired)
        return self.beside(self.table.baseline_series)[0]

    def beside(self, other: "ScoreSeries") -> "tuple[ScoreSeries, ScoreSeries]":
        """The rows of each that the other has too. Standing ones are averaged by question."""
        table = self.table
        if not table.is_standing:
            both = np.intersect1d(self.slot, other.slot, True, return_indices=True)
            return self.where(both[1]), other.where(both[2])
        if other.name in table.spans:
            overlaps = table.standing.overlaps(self._places, other._places)
            theirs = overlaps.theirs
        else:
            # A built-in forecaster answers whenever this one does.
            overlaps = table.standing.alone(self.where(np.isin(self.slot, other.slot))._places)
            theirs = other._places[other.slot.searchsorted(self.columns["slot"][overlaps.own])]
        mine = self._averaged(overlaps)
        rival = TimeAverages(other.columns, theirs, overlaps, {"slot": mine.columns["slot"]})
        if other.name in table.spans:
            rival.known["informed_at"] = rival.mean(table.informed_at)
        paired = replace(mine, rival=(other.name, rival))
        return paired, paired.baseline

    @property
    def by_question(self) -> "ScoreSeries":
        """Where forecasts stand, a row for each question with its averages over time."""
        is_averaged = isinstance(self.columns, TimeAverages)
        if (
            is_averaged
            or not self.table.is_standing
            or self.columns is not self.table.everyone.columns
        ):
            return self
        return self._by_question

    @cached_property
    def _by_question(self) -> "ScoreSeries":
        return self._averaged(self.table.standing.alone(self._places))

    def averaged(self, values: Floats) -> Floats:
        """Turn a value for each of the table's rows into one for each of these."""
        means = self.columns.mean(values) if isinstance(self.columns, TimeAverages) else values
        return means[self.index]

    def _averaged(self, overlaps: Overlaps) -> "ScoreSeries":
        columns = TimeAverages(self.columns, overlaps.own, overlaps)
        columns.known["informed_at"] = columns.mean(self.table.informed_at)
        who = self.table.standing.who[overlaps.own[overlaps.runs]]
        return replace(self, columns=columns, index=np.lexsort((columns["slot"], who)))

    @property
    def _places(self) -> Indices:
        is_span = isinstance(self.index, slice)
        return np.arange(self.index.start, self.index.stop) if is_span else self.index  # type: ignore[union-attr, return-value]

    @cached_property
    def who(self) -> Indices:
        """Each row's forecaster, as its place among the record's."""
        codes: Indices = self.table.record.frame["forecaster"].to_physical().to_numpy()
        return codes.take(self["row"])

    @cached_property
    def weight(self) -> Floats | None:
        return None if self.table.weight is None else self.table.weight[self.slots]

    def mean(self, values: Floats) -> float:
        if self.weight is None or not self.weight.any():
            return float(values.mean()) if len(values) else np.nan
        return float(np.average(values[self.weight > 0], weights=self.weight[self.weight > 0]))

    def weighed(self, values: Floats) -> Floats:
        """Values whose plain mean, and its error, are those of the weighted mean."""
        if self.weight is None or not (
            self.weight.any() and np.isfinite(mean := self.mean(values))
        ):
            return values
        apart: Floats = np.where(self.weight > 0, values - mean, 0) * self.weight
        return mean + apart / float(self.weight.mean())

    @property
    def is_whole(self) -> bool:
        """It has a row for each slot, in order."""
        return isinstance(self.slots, slice) and len(self) == len(self.table.schedule)

    @cached_property
    def slot(self) -> Indices:
        return self["slot"]

    @cached_property
    def slots(self) -> Rows:
        """`slot`, in the form that is quickest to index by."""
        return as_slice(self.slot)

    @cached_property
    def loss(self) -> Floats:
        return self["loss"]

    @cached_property
    def paired(self) -> Mask:
        return (self.table.baseline_place[self.slots] >= 0) | (self.rival is not None)

    @cached_property
    def baseline(self) -> "ScoreSeries":
        """The baseline's rows, aligned with `shared()`."""
        if self.rival is not None:
            return ScoreSeries(self.table, *self.rival, self.index)
        if self.is_whole:
            return self.table.baseline_series
        place = self.table.baseline_place[self.slots]
        return self.table.baseline_series.where(as_slice(place[self.paired]))

    @cached_property
    def panel(self) -> Panel:
        return self.table.panel if self.is_whole else self.table.panel_of(self.slots)

    @cached_property
    def asked_at(self) -> Times:
        return self.table.schedule.asked_at[self.slots]

    @cached_property
    def resolved_at(self) -> Times:
        """When it was to resolve, where the record says so."""
        return self.table.schedule.clock[self.slots]

    @cached_property
    def outcome(self) -> NDArray[Any]:
        return self.table.schedule.outcome[self.slots]

    @cached_property
    def informed_at(self) -> Times:
        """The latest time of what each forecast could use. A deadline puts all answers on a par."""
        frame = self.table.record.frame
        if "informed_at" in self.columns:
            return self["informed_at"]
        if self.name and self.name not in self.table.spans:
            return self.asked_at
        stated = [pl.col("informed_at")] if frame.schema.get("informed_at") == TIME else []
        made_at = pl.when(pl.col("due_at").is_null()).then("made_at")
        times = frame.select(pl.coalesce(*stated, made_at, "asked_at").gather(self["row"]))
        return times.to_series().to_physical().to_numpy()

    @cached_property
    def measures(self) -> Columns:
        """Each row's values of all that is reported."""
        found = {name: self[name] for name in self.columns if name not in _OWN}
        record, last = self.table.record, self.table.schedule.last
        if not record.value_beside:
            return found
        # A point forecast beside quantiles takes the place of their median.
        value = last[self.slots]
        if self.name in self.table.spans or not self.name:
            given, late = (record.frame[name].to_numpy()[self["row"]] for name in ("value", "late"))
            if np.isnan(given).all():
                return found
            value = np.where(np.isnan(given) | late, value, given)
        return found | Point().measures(value, self.outcome, last[self.slots])

    @cached_property
    def scores(self) -> dict[str, float]:
        """Every mean score. Empty where there are no rows."""
        if not len(self):
            return {}
        own, partial = self.by_question, self.table.partial_measures
        means = {
            name: own.mean(values) for name, values in own.measures.items() if name not in partial
        }
        return self.table.record.type.summary(means)


def _is_sorted(values: NDArray[Any]) -> bool:
    """In one direction, and with too many unlike values for that to be chance."""
    steps, few = np.diff(values), METHOD.fewest_in_group
    varies = len(values) >= METHOD.fewest_blocks and values[few] != values[-few - 1]
    return bool(varies and not (steps.min() < 0 < steps.max()))


def baseline_name(wanted: str | None, record: Record) -> str:
    known = [*record.type.baselines, *record.forecasters]
    if wanted is None or wanted in known:
        return known[0] if wanted is None else wanted
    alike = {name for name in known if loose(name) == loose(wanted)}
    if len(alike) == 1:
        return alike.pop()
    listed = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
    raise InputError(f"The baseline {wanted!r} is not in the record. Use one of: {listed}.")


def _chosen_score(wanted: str | Score | None, known: Sequence[Score]) -> Score:
    if not isinstance(wanted, str):
        return wanted or known[0]
    for score in known:
        # The root of a mean has no value for each row. It ranks as the mean does.
        if loose(score.name) == loose(wanted).replace("rmse", "mse"):
            return score
    from importlib.metadata import entry_points

    for installed in entry_points(group="foreseal.scores", name=wanted):
        return replace(own_score(installed.load()), name=wanted)
    names = " or ".join(score.name for score in known)
    raise InputError(f"A verdict cannot rest on the score {wanted!r}. Use {names}.")


def _in_order(record: Record, slot_of_row: Indices) -> tuple[Indices, dict[str, slice]]:
    """The scored rows by forecaster and slot, and each forecaster's span among them."""
    codes = record.frame["forecaster"].to_physical().to_numpy()
    rows = np.argsort(codes, kind="stable").astype(np.int32)
    rows = rows if (slot_of_row >= 0).all() else rows[slot_of_row[rows] >= 0]
    who, slot, names = codes.take(rows), slot_of_row.take(rows), record.forecasters
    if ((slot[1:] < slot[:-1]) & (who[1:] == who[:-1])).any():
        rows = rows[np.argsort(who.astype(np.int64) << 32 | slot)]
    ends = [0, *who.searchsorted(np.arange(len(names), dtype=who.dtype), "right").tolist()]
    return rows, dict(zip(names, map(slice, ends, ends[1:]), strict=True))
