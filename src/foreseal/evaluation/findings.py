"""What an evaluation found, as plain values that need no further statistics to show."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from functools import cache, cached_property
from typing import Any, Literal

from foreseal.core.protocol import Protocol, ProvenRounds
from foreseal.core.record import Record
from foreseal.evaluation.calibration import Calibration, Coverage
from foreseal.evaluation.memory import MemoryAudit
from foreseal.evaluation.profit.results import OddsStudy, Trading
from foreseal.evaluation.scoring import ScoreTable
from foreseal.stats.power import Accuracy, Outlook
from foreseal.stats.profit import Range

Role = Literal["forecaster", "baseline", "benchmark"]
VerdictCode = Literal["better", "worse", "undecided", "contaminated"]
Timing = Literal["stamped", "stated", "replayed", "unknown"]
Scores = Mapping[str, float]


@dataclass(frozen=True)
class QuestionCounts:
    total: int
    scored: int
    push: int
    void: int
    open: int


@dataclass(frozen=True)
class Clean:
    """The rows asked after `safe_after`: all of them, where there is no cutoff."""

    n: int
    scores: Scores


@dataclass(frozen=True)
class Difference:
    """A mean score minus the baseline's on shared rows, with a 95% interval. Negative is better."""

    n: int
    # NaN where there is no shared row, or where both log losses are infinite.
    difference: float
    low: float
    high: float
    p: float
    # The two mean scores, on those rows.
    score: float
    baseline_score: float
    events: int
    # The number of independent questions that would give the same precision.
    effective_n: float


@dataclass(frozen=True)
class Versus(Difference):
    """The comparison that the verdict rests on.

    `low`, `high` and `p_adjusted` allow for every trial and every check, and so agree with it.
    """

    p_adjusted: float
    # Distinct resolution times, or clusters.
    units: int
    # The degrees of freedom of the variance. Zero where there are too few units to judge.
    terms: int
    # It comes from the anytime-valid test, since the record is still growing or ended early.
    anytime: bool = False


# A mix gives weights from 0 to 1, so a range this wide says nothing about one.
_WIDEST_WEIGHTS = 4


@dataclass(frozen=True)
class Adds:
    """The weight that it earns beside the baseline. It is `better` if clearly above 0."""

    weight: float = math.nan
    low: float = math.nan
    high: float = math.nan
    verdict: VerdictCode = "undecided"

    @property
    def is_telling(self) -> bool:
        """A forecaster that all but repeats the baseline could take any weight."""
        return self.verdict == "better" or self.high - self.low < _WIDEST_WEIGHTS


@dataclass(frozen=True)
class Rank:
    """Its place, from 1, and the 95% interval of that place."""

    place: int
    low: int
    high: int
    # Its mean score, had it answered every question.
    adjusted: float
    # From 1. Different groups share no question, so their places cannot be compared.
    group: int


@dataclass(frozen=True)
class Peer:
    """Metaculus's peer scores, summed over questions. Higher is better."""

    spot: float
    averaged: float


@dataclass(frozen=True)
class Covered:
    """The scored questions that it answered on time, their share, and that of their open time."""

    questions: int
    share: float
    time: float


@dataclass(frozen=True)
class TypeResult:
    """In a mixed record, its clean questions of one type, in that type's own scores."""

    n: int
    scores: Scores
    # In the score that verdicts rest on. It is not adjusted.
    versus: Difference | None


@dataclass(frozen=True)
class Views:
    """The clean comparison, three ways."""

    # Missing and late answers count as uniform. The verdict rests on this one.
    schedule: Difference
    # Only the rows that it and the baseline both answered on time.
    on_time: Difference
    # Only the rows that every forecaster answered on time.
    common: Difference


@dataclass(frozen=True)
class Usage:
    """What its answers in the record used. A figure is None unless every answer states it."""

    calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


@dataclass(frozen=True)
class VersusMasked:
    """Its score minus that of its masked twin. It is not adjusted, and is no claim of skill."""

    masked: str
    # On the questions that either may remember, and on the rest.
    remembered: Difference | None
    clean: Difference | None


@dataclass(frozen=True)
class Group(Difference):
    """The clean comparison on one value of a column, or one period. It is not adjusted."""

    value: str


@dataclass(frozen=True)
class RunningTotal:
    """A point on the running sum of score differences, over all shared rows."""

    # The time of asking. None where the record has no times.
    at: datetime | None
    n: int
    total: float


@dataclass(frozen=True)
class Look:
    """A point of the 95% confidence sequence for the clean mean difference."""

    # The resolution time. None where the record has no times.
    at: datetime | None
    n: int
    difference: float
    low: float
    high: float


@dataclass(frozen=True)
class Charts:
    """Series for a report, each of a few hundred points at most."""

    # Only for a study that is read before its end.
    sequence: Sequence[Look] = ()
    # By day, week, month, quarter or year, whichever gives a readable number of groups.
    periods: Sequence[Group] = ()


@dataclass(frozen=True)
class Finding:
    """All that was found about one forecaster."""

    name: str
    role: Role
    n: int
    missing: int
    late: int
    scores: Scores
    # None where it has no cutoff, declared or found. `audit` holds the search all the same.
    cutoff: MemoryAudit | None
    clean: Clean
    timing: Timing
    _audit: MemoryAudit = field(repr=False)
    # None for the baseline, and where no clean row is shared with it.
    versus: Versus | None = None
    verdict: VerdictCode | None = None
    # One minus its mean score over the baseline's, on the rows of `versus`.
    skill: Range | None = None
    adds: Adds | None = None
    rank: Rank | None = None
    covered: Covered | None = None
    types: Mapping[str, TypeResult] = field(default_factory=dict)
    # The codes of the checks that decided it, and of what a `better` takes on trust.
    reasons: Sequence[str] = ()
    provisos: Sequence[str] = ()
    # For an `undecided`. `detectable` is NaN where no test was possible.
    outlook: Outlook | None = None
    # Where it leads: the comparison with the best that takes no skill, and what that one knows.
    versus_constant: Difference | None = None
    no_skill: str | None = None
    views: Views | None = None
    # By the name of the column or period.
    breakdowns: Mapping[str, Sequence[Group]] = field(default_factory=dict)
    # Of the clean rows, counting each event once.
    accuracy: Accuracy | None = None
    # Answers in which it declined to forecast. They count as even odds, and are not missing.
    abstained: int = 0
    # Of a language model in a study.
    usage: Usage | None = None
    versus_masked: VersusMasked | None = None
    # No verdict needs what these give, so each is called on first use.
    _calibrate: Callable[[], Sequence[Calibration]] = field(
        default=tuple, repr=False, compare=False
    )
    _cover: Callable[[], Coverage] | None = field(default=None, repr=False, compare=False)
    _draw: Callable[[], Charts] = field(default=Charts, repr=False, compare=False)
    _score_peers: Callable[[str], Peer | None] | None = field(
        default=None, repr=False, compare=False
    )

    @property
    def audit(self) -> MemoryAudit:
        return self._audit

    @cached_property
    def calibration(self) -> Sequence[Calibration]:
        """Of the clean answers: one for two outcomes, else one for each."""
        return self._calibrate()

    @cached_property
    def coverage(self) -> Coverage | None:
        """Of the clean answers, where they are quantiles."""
        return self._cover() if self._cover else None

    @property
    def peer(self) -> Peer | None:
        return self._score_peers(self.name) if self._score_peers else None

    @cached_property
    def charts(self) -> Charts:
        """They are not part of the JSON."""
        return self._draw()


@dataclass(frozen=True)
class Findings:
    questions: QuestionCounts
    baseline: str
    # The name of the score that verdicts rest on.
    score: str
    align: str
    # By place, best first. Those with none follow, by their difference from the baseline.
    forecasters: Mapping[str, Finding]
    # Those that cannot be told from the best, at 95%. It may hold the baseline.
    confidence_set: Sequence[str]
    # The number of tries that `p_adjusted` allows for.
    trials: int
    # The study was read before its end, so intervals and p-values are anytime-valid.
    interim: bool
    # Rows of the input that are not in the record, by reason.
    left_out: Mapping[str, int]
    # Questions that count as open although they have resolved, since they were not yet due to.
    resolved_early: int
    method: int
    _table: ScoreTable = field(repr=False, compare=False)
    # Of a live study.
    proof: ProvenRounds | None = None
    # Where the protocol has rules for them.
    trading: Trading | None = None
    odds: OddsStudy | None = None

    @property
    def table(self) -> ScoreTable:
        return self._table

    def score_among(self, scores: Mapping[str, float]) -> float | None:
        """The score that verdicts rest on. The squared error is reported by its root."""
        root = scores.get("rmse") if self.score == "mse" else None
        return scores.get(self.score, root and root**2)

    @property
    def protocol(self) -> Protocol:
        return self._table.protocol

    @property
    def record(self) -> Record:
        return self._table.record


def plain(value: Any) -> Any:
    """Turn findings into strict JSON values. Fields that start with an underscore stay out.

    >>> plain({"a": (math.inf, math.nan), "b": date(2023, 4, 30)})
    {'a': ['inf', None], 'b': '2023-04-30'}
    """
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, date):
        return value.isoformat()
    return {name: plain(getattr(value, name)) for name in _public_fields(value.__class__)}


@cache
def _public_fields(kind: Any) -> list[str]:
    return [each.name for each in fields(kind) if not each.name.startswith("_")]
