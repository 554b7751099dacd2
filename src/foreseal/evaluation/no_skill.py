"""The best that could have been done with no skill: a constant, a group's rate, a steady drift."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import scipy

from foreseal.core.scores import Floats, Indices
from foreseal.core.times import DAY
from foreseal.core.types.base import ForecastType, Rows, Schedule, flat
from foreseal.core.types.distribution import Distribution
from foreseal.core.types.mixed import Mixed
from foreseal.core.types.probability import Binary
from foreseal.evaluation.schedule import (
    CATEGORY,
    INSTRUMENT,
    PLACE,
    codes_of,
    first_column,
    horizons,
)
from foreseal.evaluation.scoring import ScoreSeries, ScoreTable
from foreseal.stats.dependence import dot
from foreseal.stats.method import METHOD

# Enough slots to see whether a column marks races, of whose candidates one wins.
_SAMPLED_SLOTS = 5000
_NEGLIGIBLE = 1e-300
# Lengths look scheduled where so many of them hold over this share of the questions.
_FEW_LENGTHS, _SCHEDULED_SHARE = 12, 0.75
# By how much, in logs, each option may be less likely than the one before.
_RATES = np.linspace(-3, 3, 121)


def before_fitting(loss: float, terms: int, events: int) -> float:
    """A mean loss, plus the most that fitting so many terms gains by chance."""
    return float(loss * (1 + scipy.special.chdtri(terms, METHOD.level) / events))


def _are_few(member: ForecastType, schedule: Schedule) -> bool:
    return len(np.unique(schedule.event)) < METHOD.fewest_in_group * len(member.columns)


def _within(member: Distribution, amounts: Floats) -> Floats:
    return (amounts - member.grid[0]) / (member.grid[-1] - member.grid[0])


def _declining(counts: Sequence[Indices]) -> list[Any]:
    """The likeliest shares of lists in which each option has one multiple of the last's chance."""

    def logs(rate: float) -> list[Floats]:
        return [scipy.special.log_softmax(-rate * np.arange(len(each))) for each in counts]

    best = max(map(logs, _RATES), key=lambda tried: sum(map(np.dot, tried, counts)))
    return [np.exp(each) for each in best]


def _mean_loss(rival: ScoreSeries) -> float:
    known = rival.known()
    return known.mean(known.loss)


class NoSkill:
    """Forecasts that are fitted to a record's own outcomes, and know nothing else."""

    def __init__(self, table: ScoreTable) -> None:
        self.table = table

    @cached_property
    def constant(self) -> ScoreSeries:
        """On the baseline's slots."""
        slot = self.table.baseline_series.slot
        return self._fitted("constant", slot, np.zeros(len(slot), np.intp))

    def toughest(self, series: ScoreSeries) -> tuple[ScoreSeries, Indices]:
        """The best of them on a series' slots, named for its kind, and each slot's group in it."""
        return self._everywhere if series.is_whole else self._best(series.slot)

    @cached_property
    def _everywhere(self) -> tuple[ScoreSeries, Indices]:
        return self._best(np.arange(len(self.table.schedule)))

    def _best(self, slot: Indices) -> tuple[ScoreSeries, Indices]:
        """Groups count only where they gain more than fitting so many rates does by chance."""
        together: Indices = np.zeros(len(slot), np.intp)
        best = self._fitted("constant", slot, together), together
        event = self.table.schedule.event[slot]
        lowest = _mean_loss(best[0]) if np.isfinite(best[0].loss).any() else 0
        events, firsts = np.unique(event, return_index=True)
        for name, codes in self._groupings:
            sizes = self._sizes(codes, slot[firsts])
            kept = np.where(sizes[codes[slot]] < METHOD.fewest_in_group, -1, codes[slot])
            groups = np.unique(kept, return_inverse=True)[1]
            if not (extra := int(groups.max())) or not lowest:
                continue
            rival = self._fitted(name, slot, groups)
            if (loss := before_fitting(_mean_loss(rival), extra, len(events))) < lowest:
                lowest, best = loss, (rival, groups)
        return best

    def _sizes(self, codes: Indices, slot: Indices) -> Any:
        """Each group's events. The horizons of one path of amounts count as one."""
        schedule, worth = self.table.schedule, np.ones(len(slot))
        if not self.table.record.type.labels and not isinstance(self.table.record.type, Mixed):
            times = {"at": schedule.asked_at[slot], "end": schedule.clock[slot]}
            paths = pl.DataFrame({"group": codes[slot], **times})
            worth /= paths.select(pl.n_unique("end").over("group", "at")).to_series().to_numpy()
        return np.bincount(codes[slot], worth, codes.max() + 1).round(6)

    def _fitted(self, name: str, slot: Indices, groups: Indices) -> ScoreSeries:
        table = self.table

        def forecasts(member: ForecastType, schedule: Schedule, places: Rows) -> Floats:
            # For a question with options of its own, hindsight would be the outcome itself.
            if isinstance(table.record.type, Mixed) and _are_few(member, schedule):
                if (usual := self._by_position(member)) is not None:
                    return usual.repeat(len(schedule), axis=0)
                return next(iter(member.baselines.values()))(schedule)
            # A group whose questions all weigh nothing needs a forecast too.
            weight = schedule.weight + _NEGLIGIBLE
            grouped = replace(schedule, series=groups[places], weight=weight)
            score = table.score_of(member)
            return grouped.by_series(lambda part: member.hindsight(part, score))

        return table.built_in(name, slot, forecasts)

    def _by_position(self, member: ForecastType) -> Floats | None:
        """The best one forecast by an option's place in its list, or an amount's in its grid."""
        if isinstance(member, Distribution):
            places = self._places_in_grids
            below = places.searchsorted(_within(member, np.array(member.grid)), "right")
            return below[None] / len(places) if len(places) >= METHOD.fewest_in_group else None
        return self._by_option.get(len(member.labels))

    @cached_property
    def _rare_types(self) -> list[tuple[ForecastType, Any]]:
        parts, schedule = self.table.parts(self.table.row_of_slot), self.table.schedule
        return [(member, slots) for member, slots in parts if _are_few(member, schedule[slots])]

    @cached_property
    def _places_in_grids(self) -> Floats:
        grids = ((each, own) for each, own in self._rare_types if isinstance(each, Distribution))
        outcome = self.table.schedule.outcome
        return np.sort(np.concatenate([[], *(_within(each, outcome[own]) for each, own in grids)]))

    @cached_property
    def _by_option(self) -> dict[int, Floats]:
        """For each number of options. Those with few questions share one rate of decline."""
        table, alike = self.table, defaultdict(list)
        for member, slots in self._rare_types:
            if member.labels:
                alike[len(member.labels)].append((member, slots))
        found, rest = {}, {}
        for size, parts in alike.items():
            member, pooled = parts[0][0], np.concatenate([slots for _, slots in parts])
            if _are_few(member, schedule := table.part(member, pooled)):
                rest[member] = np.bincount(schedule.outcome, minlength=size)
            else:
                found[size] = member.hindsight(schedule, table.score_of(member))[:1]
        if sum(map(np.sum, rest.values())) >= METHOD.fewest_in_group:
            for member, shares in zip(rest, _declining(list(rest.values())), strict=True):
                found[len(shares)] = flat(np.array([member.values(shares)]))
        return found

    @cached_property
    def _groupings(self) -> list[tuple[str, Indices]]:
        """Ways to sort the slots that take no skill to know."""
        record, row, schedule = self.table.record, self.table.row_of_slot, self.table.schedule
        columns = (first_column(record.frame, name) for name in (*CATEGORY, *PLACE))
        found = [("category", codes_of(column[row])) for column in columns if column is not None]
        if len(found) > 1:
            found.append(("category", codes_of(*(codes for _, codes in found))))
        # How long a question stayed open can depend on its outcome, unless it was scheduled.
        lengths = schedule.clock - schedule.asked_at
        is_fixed = (
            not record.type.labels
            or first_column(record.frame, "resolves_by", "horizon") is not None
            or (isinstance(record.type, Binary) and _look_scheduled(lengths, schedule.outcome))
        )
        horizon = horizons(record, row, lengths * is_fixed)
        found += [(name, codes_of(codes, horizon)) for name, codes in found if horizon.any()]
        found.append(("horizon", horizon))
        if (instrument := first_column(record.frame, *INSTRUMENT)) is not None:
            found.append(("instrument", codes_of(instrument[row], horizon)))
        found += [("options", sizes) for _, sizes in races(self.table)]
        return [(name, codes) for name, codes in found if codes.any()]


def _look_scheduled(lengths: Indices, outcome: Indices) -> bool:
    """Most questions last one of a few lengths, each with both outcomes, and no YES is hasty."""
    rows = pl.DataFrame({"days": lengths // DAY, "yes": outcome})
    by_length = rows.group_by("days").agg(pl.len(), pl.mean("yes"))
    commonest = by_length.top_k(_FEW_LENGTHS, by=["len", "days"])
    mixed = commonest.filter(pl.col("yes").is_between(0, 1, closed="none"))["len"].sum()
    is_sooner = dot(lengths - lengths.mean(), outcome.astype(np.float64)) < 0
    return bool(mixed > _SCHEDULED_SHARE * len(rows) and not is_sooner)


def race_of(question: pl.Expr) -> pl.Expr:
    """An id without its last word, which may name a candidate."""
    return question.str.replace(r"[\W_]+[^\W_]*$", "")


def races(table: ScoreTable) -> Iterator[tuple[str, Indices]]:
    """The columns that put yes-or-no questions in races, each with the size of a slot's race."""
    if not isinstance(table.record.type, Binary):
        return
    frame, schedule = table.record.frame, table.schedule
    others = frame.drop("forecaster", "event", "outcome", "status", "missing", "late", "p")
    others = others.select(~pl.selectors.nested() & ~pl.selectors.float())

    def of_slots(slots: Rows) -> pl.DataFrame:
        return others[table.row_of_slot[slots]].with_columns(race_of(pl.col("question")))

    sampled = np.unique(schedule.event[:_SAMPLED_SLOTS], return_index=True)[1]
    for column in of_slots(sampled):
        race = np.unique(column.hash().to_numpy(), return_inverse=True)[1]
        winners = np.bincount(race, schedule.outcome[sampled])
        # Each early YES has a time of resolution to itself, which makes it no winner of a race.
        contested = winners[np.bincount(race) > 1]
        is_usual = all(2 * each.sum() > len(each) for each in (winners, contested))
        if is_usual and (winners <= 1).all():
            whole = of_slots(slice(None))[column.name]
            rows = pl.DataFrame({"race": whole, "event": schedule.event})
            sizes = rows.select(pl.col("event").n_unique().over("race")).to_series()
            yield column.name, codes_of(sizes)
