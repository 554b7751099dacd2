"""A run's limit on calls to language models."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

from foreseal.engine.dispatch import Dispatcher, Job, Reply
from foreseal.engine.series import Series
from foreseal.errors import InputError


class CallBudget:
    """Lets an answer start only if it can finish, and takes back the calls that it did not use."""

    def __init__(self, prompted: Sequence[Series], jobs: Sequence[Job], limit: int | None) -> None:
        self.waiting, self._left = deque(jobs), math.inf if limit is None else limit
        self._most = {s.id: s.forecaster.expected_usage("")["calls"] or 1 for s in prompted}
        too_dear = (job.series for job in jobs if self._most[job.series.id] > self._left)
        if limit and (series := next(too_dear, None)):
            most = f"{self._most[series.id]:g} calls"
            raise InputError(f"one answer of `{series.name}` may take {most}. Raise --max-calls.")

    def next_queues(self) -> list[list[Job]]:
        queues: dict[str, list[Job]] = {series: [] for series in self._most}
        while self.waiting and self._most[series := self.waiting[0].series.id] <= self._left:
            self._left -= self._most[series]
            queues[series].append(self.waiting.popleft())
        return list(queues.values())

    def run(self, dispatcher: Dispatcher, queues: Sequence[Sequence[Job]]) -> Iterator[list[Reply]]:
        while any(queues):
            for batch in dispatcher.run(queues):
                if self.waiting:
                    self._left += sum(map(self._unused, batch))
                yield batch
            queues = self.next_queues()

    def close(self) -> None:
        """Start no further answer, whatever is given back."""
        self._left = -math.inf

    def _unused(self, reply: Reply) -> float:
        most = self._most.get(reply.job.series.id, 1)
        if most <= 1 or reply.fault:
            return 0
        return float(most - (reply.forecast.detail or {}).get("usage", {}).get("calls", most))
