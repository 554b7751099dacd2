"""A record whose questions differ in their type, or in their options."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foreseal.core.scores import Floats, Indices, Score
from foreseal.core.types.base import ForecastType, IncoherentError, Rows, Schedule, flat

# Each row's place among the members, and its numbers as a list.
TYPE, VALUES = "forecast_type", "values"
STANDARDISED = "standardised"


@dataclass(frozen=True)
class Mixed(ForecastType):
    """Each question is of one of the `members`, which validates and scores its forecasts."""

    members: tuple[ForecastType, ...]

    name = "mixed"

    @property
    def columns(self) -> list[str]:
        return [VALUES]

    @cached_property
    def scores(self) -> Sequence[Score]:
        """Those that all members have. Across types, the default is each one's over its `unit`."""
        first, *others = (member.scores for member in self.members)
        names = set.intersection(*({score.name for score in own} for own in (first, *others)))
        shared = [replace(score, bound=np.inf) for score in first if score.name in names]
        if len({member.name for member in self.members}) == 1:
            return shared
        return [Score(STANDARDISED, first[0].kernel, "standardised score"), *shared]

    @property
    def baselines(self) -> Mapping[str, Callable[[Schedule], Floats]]:
        """A member that lacks one uses its own default."""
        members = sorted(self.members, key=lambda member: not member.labels)
        return {name: own for member in members for name, own in member.baselines.items()}

    def fallback(self, schedule: Schedule) -> Floats:
        raise NotImplementedError("each member has its own")

    def summary(self, means: Mapping[str, float]) -> dict[str, float]:
        is_alike = self.scores[0].name != STANDARDISED
        return self.members[0].summary(means) if is_alike else dict(means)

    def parts(self, frame: pl.DataFrame) -> Iterator[tuple[ForecastType, Indices]]:
        codes = frame[TYPE].to_numpy()
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        members = (self.members[code] for code in present)
        return zip(members, np.split(order, starts[1:]), strict=False)

    def arrays(self, frame: pl.DataFrame) -> Iterator[tuple[ForecastType, Rows, Floats]]:
        """A list of the wrong length is no forecast."""
        lists = frame[VALUES].cast(pl.List(pl.Float64))
        lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        numbers = np.append(lists.filter(lengths > 0).explode().to_numpy(), np.nan)
        starts = lengths.cumsum() - lengths
        for member, rows in self.parts(frame):
            width = len(member.columns)
            places = starts[rows, None] + np.arange(width)
            yield member, rows, flat(numbers[np.where(lengths[rows, None] == width, places, -1)])

    def read(self, frame: pl.DataFrame) -> pl.DataFrame:
        tables = []
        for member, rows, values in self.arrays(frame):
            try:
                tables.append((rows, member.validated(values.reshape(len(values), -1))))
            except IncoherentError as error:
                raise IncoherentError(str(error), np.arange(len(frame))[rows][error.rows]) from None
        return pl.DataFrame([as_lists(tables, frame.height), frame[TYPE].cast(pl.UInt32)])

    def given(self, frame: pl.DataFrame) -> list[str]:
        return [VALUES, TYPE]

    def to_json(self) -> dict[str, Any]:
        members = [member.to_json() for member in self.members]
        return {"form": self.name, "labels": (), "levels": (), "members": members}


def typed(
    frame: pl.DataFrame, members: Sequence[ForecastType]
) -> tuple[pl.DataFrame, ForecastType]:
    """Take rows with a type's place and a list of numbers. One type gets its own columns."""
    if len(members) > 1:
        return frame, Mixed(tuple(members))
    columns = members[0].columns
    whole = frame.select(pl.when(pl.col(VALUES).list.len() == len(columns)).then(VALUES))[VALUES]
    numbers = whole.cast(pl.Array(pl.Float64, len(columns))).arr.to_struct(columns).struct.unnest()
    return frame.drop(VALUES, TYPE, strict=False).with_columns(numbers), members[0]


def as_lists(tables: Sequence[tuple[Rows, Floats]], height: int) -> pl.Series:
    """Gather tables of forecasts, each for some rows, in one column. NaN rows become null."""
    places = np.arange(height)
    kept = [(places[rows], table, ~np.isnan(table[:, 0])) for rows, table in tables]
    owners = [np.repeat(rows[known], table.shape[1]) for rows, table, known in kept]
    numbers = [table[known].ravel() for _, table, known in kept]
    long = {"row": np.concatenate([places[:0], *owners]), VALUES: np.concatenate([[], *numbers])}
    lists = pl.DataFrame(long).group_by("row").agg(VALUES)
    return pl.DataFrame({"row": places}).join(lists, "row", "left", maintain_order="left")[VALUES]
