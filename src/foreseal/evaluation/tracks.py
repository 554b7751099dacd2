"""Each forecaster's scored rows, as arrays, beside the baseline's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foreseal.errors import InputError
from foreseal.evaluation.forms import SCALED, scoring_for
from foreseal.evaluation.numeric import point_scores
from foreseal.evaluation.schedule import Times, as_slice, schedule_of
from foreseal.protocol import Protocol
from foreseal.read.headers import loose
from foreseal.record import Record
from foreseal.scores import probability
from foreseal.scores.probability import Floats, Indices
from foreseal.stats.comparison import Layout
from foreseal.stats.selection import cells_of

Mask = NDArray[np.bool_]


class Sheet:
    """A record's scored rows, laid out for comparison under a protocol."""

    def __init__(self, record: Record, protocol: Protocol) -> None:
        self.record, self.protocol = record, protocol
        self.scoring = scoring_for(record)
        self.score = _score_name(protocol.score, list(self.scoring.losses))
        self.kernel = self.scoring.losses[self.score]
        self.schedule, self._slot_of_row = schedule_of(record, protocol.cluster)
        if self.score.startswith(SCALED) and not (self.schedule.last > 0).all():
            raise InputError(
                f"The score {self.score} needs a positive `last` price for every question. "
                "Name the column with --column last=HEADER, or use another score."
            )
        self._rows = self._rows_by_forecaster()
        self.baseline = _baseline_name(protocol.baseline, [*self.scoring.baselines, *self._rows])
        self.names = list(dict.fromkeys([*self._rows, self.baseline]))

        frame = record.frame
        self._answers = [frame[column].to_numpy() for column in record.forecast_columns]
        self._unanswered = (frame["missing"] | frame["late"]).to_numpy()
        self.late = frame["late"].to_numpy()
        self.arrived = frame["made_at"].is_not_null().to_numpy()

    def track(self, name: str) -> "Track":
        """Gather the rows of a forecaster, or of a built-in baseline. Nothing is kept."""
        if name not in self._rows:
            everywhere = np.arange(len(self.schedule), dtype=np.int32)
            forecast = self.scoring.baselines[name](self.schedule)
            answered = np.ones(len(everywhere), dtype=np.bool_)
            whole = Track(self, name, self.schedule.row, everywhere, forecast, answered)
            return whole if self.record.labels else whole.where(np.isfinite(self.schedule.last))
        row = self._rows[name]
        slot = self._slot_of_row.take(row)
        if (slot[1:] < slot[:-1]).any():
            order = np.argsort(slot)
            row, slot = row[order], slot[order]
        forecast = self._forecasts(row)
        unanswered = self._unanswered[row]
        if unanswered.any():
            forecast[unanswered] = self._fallback[slot[unanswered]]
        return Track(self, name, row, slot, forecast, ~unanswered)

    @cached_property
    def baseline_track(self) -> "Track":
        return self.track(self.baseline)

    @cached_property
    def baseline_place(self) -> Indices:
        """Each slot's place in the baseline's track: −1 where the baseline has no row."""
        place = np.full(len(self.schedule), -1, dtype=np.int32)
        place[self.baseline_track.slot] = np.arange(len(self.baseline_track))
        return place

    @cached_property
    def answered_by_all(self) -> Mask:
        """For each slot, whether every forecaster with a scored row answered it on time."""
        answers = np.zeros(len(self.schedule), dtype=np.int32)
        for rows in self._rows.values():
            answers[self._slot_of_row[rows]] += ~self._unanswered[rows]
        return np.asarray(answers == sum(bool(len(rows)) for rows in self._rows.values()))

    @cached_property
    def cell_of_slot(self) -> Indices:
        return cells_of(self.schedule.unit)

    @cached_property
    def layout(self) -> Layout:
        return self.schedule.layout(slice(None))

    @cached_property
    def _fallback(self) -> Floats:
        fallback = self.scoring.fallback(self.schedule)
        if not self.record.labels and self.baseline in self._rows:
            # With no last price to stand in, skipping a question ties with the baseline.
            row = self._rows[self.baseline]
            row = row[~self._unanswered[row] & np.isnan(self.schedule.last[self._slot_of_row[row]])]
            fallback[self._slot_of_row[row]] = self._forecasts(row)
        return fallback

    def _forecasts(self, row: Indices) -> Floats:
        columns = [answers.take(row) for answers in self._answers]
        return columns[0] if len(columns) == 1 else np.array(columns).T

    def _rows_by_forecaster(self) -> dict[str, Indices]:
        names = self.record.forecasters
        codes = self.record.frame["forecaster"].to_physical().to_numpy()
        rows = np.argsort(codes, kind="stable").astype(np.int32)
        is_scored = self._slot_of_row >= 0
        if not is_scored.all():
            rows = rows[is_scored[rows]]
        ends = codes[rows].searchsorted(np.arange(len(names), dtype=codes.dtype), "right")
        return dict(zip(names, np.split(rows, ends)[:-1], strict=True))


@dataclass(frozen=True, eq=False)
class Track:
    """One forecaster's scored rows, in order of asking. Derived arrays are made on first use."""

    sheet: Sheet
    name: str
    # Positions in the record's frame, for any other column.
    row: Indices
    # Positions in the sheet's schedule.
    slot: Indices
    # As scored: (n,) where the record has one forecast column, else (n, columns).
    forecast: Floats
    # False where the answer was missing or late, and so `forecast` is the fallback.
    answered: Mask

    def __len__(self) -> int:
        return len(self.row)

    def where(self, keep: Mask | slice | Indices) -> Self:
        if isinstance(keep, np.ndarray) and keep.dtype == np.bool_ and keep.all():
            return self
        fields = ("row", "slot", "forecast", "answered")
        return replace(self, **{name: getattr(self, name)[keep] for name in fields})

    def after(self, moment: int | None) -> Self:
        """The rows asked from a time on, in microseconds. None keeps them all."""
        start = 0 if moment is None else int(self.asked_at.searchsorted(moment))
        return self.where(slice(start, None)) if start else self

    def shared(self) -> Self:
        """The rows for which the baseline has a row too."""
        return self.where(self.paired)

    @cached_property
    def slots(self) -> Indices | slice:
        """`slot`, in the form that is quickest to index by."""
        return as_slice(self.slot)

    @cached_property
    def paired(self) -> Mask:
        return self.sheet.baseline_place[self.slots] >= 0

    @cached_property
    def baseline(self) -> "Track":
        """The baseline's rows, aligned with `shared()`."""
        if len(self) == len(self.sheet.schedule):
            return self.sheet.baseline_track
        place = self.sheet.baseline_place[self.slots]
        return self.sheet.baseline_track.where(as_slice(place[self.paired]))

    @property
    def unanswered(self) -> tuple[int, int]:
        """The numbers of missing and of late answers."""
        late = self.sheet.late[self.row[~self.answered]]
        return int((~late).sum()), int(late.sum())

    @cached_property
    def layout(self) -> Layout:
        whole = len(self) == len(self.sheet.schedule)
        return self.sheet.layout if whole else self.sheet.schedule.layout(self.slots)

    @cached_property
    def asked_at(self) -> Times:
        return self.sheet.schedule.asked_at[self.slots]

    @cached_property
    def resolved_at(self) -> Times:
        return self.sheet.schedule.resolved_at[self.slots]

    @cached_property
    def outcome(self) -> NDArray[Any]:
        return self.sheet.schedule.outcome[self.slots]

    @cached_property
    def last(self) -> Floats:
        return self.sheet.schedule.last[self.slots]

    @cached_property
    def loss(self) -> Floats:
        """Each row's value of the score that the verdict rests on."""
        return self.loss_of(self.forecast)

    def loss_of(self, forecast: Floats) -> Floats:
        loss = self.sheet.kernel(forecast, self.outcome)
        return loss / self.last if self.sheet.score.startswith(SCALED) else loss

    @cached_property
    def brier(self) -> Floats:
        if self.sheet.kernel is probability.brier:
            return self.loss
        return probability.brier(self.forecast, self.outcome)

    @cached_property
    def hit(self) -> Floats:
        return probability.accuracy(self.forecast, self.outcome)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Every mean score. Empty where there are no rows."""
        if not len(self):
            return {}
        scores = self.sheet.scoring.summary(self.forecast, self.outcome, self.last)
        return scores | self._scores_of_value()

    def _scores_of_value(self) -> dict[str, float]:
        """A point forecast beside quantiles takes the place of their median."""
        record = self.sheet.record
        if not record.value_beside:
            return {}
        value = self.last
        if self.name in record.forecasters:
            given = record.frame["value"].to_numpy()[self.row]
            if np.isnan(given).all():
                return {}
            value = np.where(np.isnan(given) | self.sheet.late[self.row], self.last, given)
        return point_scores(value, self.outcome, self.last)


def _score_name(wanted: str | None, known: list[str]) -> str:
    if wanted is None:
        return known[0]
    for name in known:
        # The root of a mean has no value for each row. It ranks as the mean does.
        if loose(name) == loose(wanted).replace("rmse", "mse"):
            return name
    raise InputError(f"A verdict cannot rest on the score {wanted!r}. Use {' or '.join(known)}.")


def _baseline_name(wanted: str | None, known: list[str]) -> str:
    if wanted is None:
        return known[0]
    if wanted in known:
        return wanted
    alike = {name for name in known if loose(name) == loose(wanted)}
    if len(alike) == 1:
        return alike.pop()
    listed = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
    raise InputError(f"The baseline {wanted!r} is not in the record. Use one of: {listed}.")
