"""How the rows of a series hang together: by time, event, question, cluster and scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foreseal.core.scores import Floats, Indices
from foreseal.stats.dependence import (
    CosineBasis,
    LongRun,
    dot,
    effective_count,
    whole_df,
)
from foreseal.stats.method import METHOD

# The places of the rows whose horizons are sampled: multiples of the golden ratio.
_SPREAD = np.sort(np.arange(512) * (math.sqrt(5) - 1) / 2 % 1)
# Gives what each row stakes on its outcome: a position, or a forecast less its rival's.
Lean = Callable[[], Floats]


@dataclass(frozen=True, eq=False)
class Panel:
    """How the rows of a series hang together. Each array has one value for each row."""

    # Rows of one unit count as one observation: a resolution time, or a cluster's code.
    unit: Indices
    event: Indices
    # The start of each row's horizon, on the clock of `unit`.
    opens_at: Indices
    # Units are clusters: independent of each other, and in no order.
    clustered: bool = False
    # A code for the question that each event is one horizon of, where any has several.
    question: Indices | None = None
    # How large each row's value tends to be, with a mean of one. None where all are alike.
    scale: Floats | None = None

    def scaled_by(self, amounts: Floats) -> "Panel":
        """Let the scale follow the slow changes of some positive amount."""
        rows = len(amounts)
        blocks = min(METHOD.short_record_df, len(self.starts), rows // METHOD.fewest_blocks)
        if blocks < 2 or self.clustered or not 0 < amounts.sum() < math.inf:
            return self
        edges = np.linspace(0, rows, blocks + 1).astype(np.intp)
        means = np.add.reduceat(amounts[self.order], edges[:-1]) / np.diff(edges)
        if not means.min() > 0:
            return self
        scale = np.empty(rows)
        scale[self.order] = np.interp(np.arange(rows), (edges[1:] + edges[:-1]) / 2, means)
        return replace(self, scale=scale / scale.mean())

    def sums(self, values: Floats) -> Floats:
        """Add up the rows of each unit, in order."""
        ordered = values[self.order]
        return ordered if len(self.starts) == len(values) else np.add.reduceat(ordered, self.starts)

    @cached_property
    def by_question(self) -> "Panel":
        question = self.event if self.question is None else self.question
        return Panel(question, self.event, self.opens_at, clustered=True)

    @cached_property
    def rounds(self) -> "Panel":
        """Each crowded date, with the thin ones that lead up to it.

        A YES is often known before its deadline and a NO only then, so the dates alone would sort
        the questions by outcome. Within a round, the questions of a thin date count as one.
        """
        dates = self.unit[self.order][self.starts]
        usual = dot(self.sizes, self.sizes) / max(len(self.unit), 1)
        crowded = dates[self.sizes * METHOD.fewest_in_group >= usual]
        date = dates.searchsorted(self.unit)
        question = np.where(np.isin(self.unit, crowded), self.by_question.unit, -1 - date)
        return Panel(crowded.searchsorted(self.unit), self.event, self.opens_at, question=question)

    @cached_property
    def by_event(self) -> "Panel":
        return Panel(self.event, self.event, self.opens_at, clustered=True)

    @cached_property
    def most_df(self) -> int:
        """The degrees of freedom of a test on units, at best."""
        if len(self.starts) < METHOD.fewest_units:
            return 0
        return whole_df(self.windows - 1) if self.clustered else self._axis.most_df

    @cached_property
    def has_few_dates(self) -> bool:
        """Events share so few times that a test on those alone is weak."""
        dates = effective_count(self.sizes) if len(self.unit) else math.inf
        is_crowded = len(self.starts) < self.events and not self.clustered
        return is_crowded and dates < METHOD.fewest_blocks

    def unit_means(self, values: Floats) -> Floats:
        """For each row, the mean over its unit. `values` may have several columns."""
        means = np.empty_like(values)
        means[self.order] = (self.sums(values).T / self.sizes).T.repeat(self.sizes.astype(int), 0)
        return means

    def is_fleeting(self, lean: Lean | None) -> bool:
        """Whether two forecasts differ in no lasting way. It matters only in a short record."""
        if not lean or self.clustered or self.most_df >= METHOD.fewest_blocks:
            return False
        return self._axis.is_fleeting(self.sums(lean().reshape(len(self.unit), -1)))

    def long_run(self, residuals: Floats, *, is_fleeting: bool) -> LongRun:
        if self.clustered:
            return LongRun(0.0, self.most_df)
        return self._axis.long_run(residuals, is_fleeting=is_fleeting)

    @cached_property
    def order(self) -> Indices | slice:
        is_sorted = (self.unit[1:] >= self.unit[:-1]).all()
        return slice(None) if is_sorted else np.argsort(self.unit, kind="stable")

    @cached_property
    def starts(self) -> Indices:
        """Where each unit begins, among the rows in order."""
        unit = self.unit[self.order]
        return np.flatnonzero(np.concatenate([np.ones(len(unit[:1]), bool), unit[1:] != unit[:-1]]))

    @cached_property
    def sizes(self) -> Floats:
        return np.diff(self.starts, append=len(self.unit)).astype(np.float64)

    @cached_property
    def bulk(self) -> Floats:
        """Each unit's size, with its rows counted by their scale."""
        return self.sizes if self.scale is None else self.sums(self.scale)

    @cached_property
    def askings(self) -> Indices | None:
        """Where each time of asking begins, if rows come in rounds that resolve on many dates."""
        steps = np.diff(self.opens_at)
        starts = np.append(0, np.flatnonzero(steps) + 1)
        are_rounds = METHOD.fewest_units <= len(starts) < len(self.starts) and steps.min() >= 0
        return starts if are_rounds and not self.clustered else None

    @cached_property
    def repeats(self) -> Floats:
        """The number of rows of each event."""
        if len(self.event) and (self.event[1:] > self.event[:-1]).all():
            return np.ones(len(self.event))
        event = np.sort(self.event, kind="stable")
        changes = np.flatnonzero(event[1:] != event[:-1]) + 1
        return np.diff(changes, prepend=0, append=len(event)).astype(np.float64)

    @cached_property
    def rows_per_event(self) -> float:
        return len(self.event) / effective_count(self.repeats)

    @cached_property
    def leverage(self) -> Floats:
        """A large unit pulls the mean towards itself. This measures each from the others' mean."""
        return (1 - 1 / len(self.sizes)) / (1 - self.bulk / len(self.unit))

    @property
    def events(self) -> int:
        return len(self.repeats) if len(self.event) else 0

    @cached_property
    def windows(self) -> float:
        """One over the share of rows that resolve within a typical row's horizon."""
        if self.clustered:
            return effective_count(self.sizes)
        ends = self.unit[self.order]
        # An even stride could meet the same horizon of every series.
        some = (_SPREAD * len(ends)).astype(np.intp) if len(ends) > len(_SPREAD) else slice(None)
        within = ends.searchsorted(self.unit[some], "right")
        within -= ends.searchsorted(self.opens_at[some], "right")
        # Where a few of them hold most of the scale, the others count for little.
        even = min(effective_count(self.bulk) / effective_count(self.sizes), 1)
        return even * min(len(ends) / max(float(within.mean()), 1), effective_count(self.sizes))

    @cached_property
    def _axis(self) -> CosineBasis:
        return CosineBasis(self.bulk, self.windows)
