"""Tells a forecaster that misses a few questions from one that is broken."""

import logging
from collections import Counter
from collections.abc import Callable

from foreseal.engine.asking import Batch
from foreseal.errors import InputError
from foreseal.forecasters.interface import NoAnswerError

log = logging.getLogger("foreseal")

MAX_IN_A_ROW = 50


class Faults:
    """Counts the questions that were left with no answer, by series id, or with no usable one."""

    def __init__(self) -> None:
        self._total: Counter[str] = Counter()
        self._in_a_row: Counter[str] = Counter()
        self._unusable: Counter[str] = Counter()
        self._problems: dict[str, str | None] = {}
        self._latest: dict[str, tuple[str, NoAnswerError]] = {}

    def note(self, batch: Batch) -> None:
        for job, reply in batch:
            if isinstance(reply, NoAnswerError):
                self._total[job.series.id] += 1
                self._in_a_row[job.series.id] += 1
                self._latest[job.series.id] = job.series.name, reply
                continue
            if self._in_a_row:
                del self._in_a_row[job.series.id]
            if reply.values is None and not reply.absent:
                self._unusable[job.series.name] += 1
                self._problems[job.series.name] = reply.problem

    def stop_if_broken(self) -> None:
        for series_id, count in self._in_a_row.items():
            if count >= MAX_IN_A_ROW:
                raise self._broken(series_id)

    def report(self, has_answered: Callable[[str], bool]) -> None:
        """Warn of each series' faults, and stop where one has never answered at all."""
        for series_id, count in self._total.items():
            if not has_answered(series_id):
                raise self._broken(series_id)
            name, fault = self._latest[series_id]
            log.warning(
                f"`{name}` left {count} of its questions unanswered. They count as missing, and "
                f"the next run asks them again. The last fault: {fault}"
            )
        for name, count in self._unusable.items():
            log.warning(
                f"`{name}` gave no usable answer to {count} of its questions. They count as "
                f"missing. The last cause: {self._problems[name]}"
            )
        self._total.clear()
        self._unusable.clear()

    def _broken(self, series_id: str) -> InputError:
        name, fault = self._latest[series_id]
        return InputError(
            f"forecaster `{name}` keeps failing: {str(fault).rstrip('.')}. "
            "Any answers so far are kept: mend the cause and run again."
        )
