"""The look-ahead audit: which of a forecaster's questions it could not have remembered."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from foreseal.evaluation.falls import search
from foreseal.evaluation.periods import Performance, Period, half_years, sides
from foreseal.protocol import MARGIN_DAYS, Profile
from foreseal.record.moments import DAY, day_of, end_of

# A record that ends this soon after a declared cutoff may be remembered from end to end.
_LONGEST_LAG_DAYS = 730
# Making under this share of the baseline's mistakes is what recall looks like.
_RECALL_MISTAKES = 0.3
_FEWEST_REMEMBERED = 20
# Horizons that are this many times as long make questions harder.
_FURTHER = 1.5
# A fall into a run of bad luck must be this clear to cut a record, or the bad run is all it keeps.
_BEYOND_DOUBT = 1e-6


@dataclass(frozen=True)
class Lookahead:
    """What one forecaster may have remembered, and what that leaves to judge."""

    status: Literal["identified", "not identified", "not searched"] = "not searched"
    declared: date | None = None
    # The likeliest single break; then the median and upper bound of the end of the fall.
    simple_break: date | None = None
    estimate: date | None = None
    upper: date | None = None
    p: float | None = None
    recalls_until: date | None = None
    safe_after: date | None = None
    # Why nothing at all can be judged.
    tainted_by: Literal["search", "unknown cutoff", "memory"] | None = None
    # Only a fall that nobody declared narrows the window. It can cost a `better`, and no more.
    undeclared: bool = False
    # After any fall that nobody declared, a lead must hold on the questions asked after this too.
    recheck_after: date | None = None
    # The clean rows may look better, but memory would explain that as well as skill.
    withholds_better: bool = False
    # Each side of the declared cutoff, or else of the estimated one.
    split_at: date | None = None
    before: Period | None = None
    after: Period | None = None
    periods: tuple[Period, ...] = ()

    @property
    def contaminated(self) -> bool:
        return self.tainted_by is not None

    @property
    def clean_from(self) -> int | None:
        """The first clean time of asking, in microseconds. None leaves every row clean."""
        return end_of(self.safe_after) if self.safe_after else None

    @property
    def recheck_from(self) -> int | None:
        return end_of(self.recheck_after) if self.recheck_after else None

    @property
    def applies(self) -> bool:
        """Whether there is any cutoff to speak of."""
        return bool(self.safe_after or self.upper or self.contaminated or self.withholds_better)

    @property
    def sentence(self) -> str:
        if self.tainted_by == "search":
            return "It could search the web after the outcomes were known, so no question is clean."
        if self.tainted_by == "unknown cutoff":
            return "Its cutoff is neither declared nor identified, so no question is clean."
        return " ".join(filter(None, [self._known(), self._found(), self._left()]))

    def _known(self) -> str:
        declared = f"Its declared cutoff is {self.declared}." if self.declared else ""
        probed = f" A probe found recall until {self.recalls_until}." if self.recalls_until else ""
        return (declared + probed).strip()

    def _found(self) -> str:
        if self.status == "not searched":
            return "It was not searched for a fall in skill."
        if self.status == "not identified" and self.withholds_better:
            return (
                "It is as accurate as recall would make it, with no fall after that date, and the "
                "record ends too soon to tell skill from a later cutoff."
            )
        if self.status == "not identified":
            return "No fall in skill was found: an effective cutoff is not identified."
        if self.estimate is None:
            return "Its skill falls part-way through the file, as it would where memory ends."
        return f"Its skill falls until about {self.estimate}, and at the latest {self.upper}."

    def _left(self) -> str:
        if self.tainted_by:
            return f"No question was asked after {self.safe_after}, so none is clean."
        if self.safe_after:
            return f"Questions asked after {self.safe_after} are clean."
        return "That may be chance, so no question is left out." if self.recheck_after else ""


def audit(
    track: Performance,
    profile: Profile,
    *,
    timing: str,
    timed: bool = True,
    is_baseline: bool = False,
) -> Lookahead:
    """Find the clean window of one forecaster."""
    known = Lookahead(declared=profile.cutoff, recalls_until=profile.recalls_until)
    if not len(track.loss):
        return _with_window(known)
    track = track.in_order()
    backtest = timing not in ("stamped", "stated")
    dated = bool(profile.cutoff or profile.recalls_until)
    remembers = dated or (profile.language_model and backtest and not profile.point_in_time)
    exempt = timing == "stamped" or (profile.statistical and timing == "replayed")
    if not exempt and (remembers or not is_baseline):
        known = _searched(known, track, remembers=remembers, timed=timed)
    found = _with_window(known)
    if profile.searches and backtest:
        found = replace(found, tainted_by="search", undeclared=False)
    elif remembers and found.clean_from is None:
        found = replace(found, tainted_by="unknown cutoff")
    elif remembers and track.asked.max() < (found.clean_from or 0):
        found = replace(found, tainted_by="memory")
    return _with_summaries(found, track) if timed else found


def _searched(known: Lookahead, track: Performance, *, remembers: bool, timed: bool) -> Lookahead:
    # A model that declines what it cannot recall shows its cutoff by that; an outage shows none.
    if not remembers and not track.answered.all():
        track = track.take(track.answered)
    fall = search(track, known.declared)
    if fall is None or (not remembers and _only_further_ahead(track, fall.simple)):
        return replace(known, status="not identified")
    if not timed:
        return replace(known, status="identified", p=fall.p, withholds_better=True)
    return replace(
        known,
        status="identified",
        simple_break=day_of(fall.simple),
        estimate=day_of(fall.estimate),
        upper=day_of(fall.upper),
        p=fall.p,
        undeclared=not remembers and (fall.looks_like_memory or fall.p < _BEYOND_DOUBT),
        recheck_after=None if remembers else _with_margin(day_of(fall.upper)),
    )


def _only_further_ahead(track: Performance, split: int) -> bool:
    """Whether the outcomes after a fall are the far, hard ones of questions asked before it."""
    horizon, late = track.resolved - track.asked, track.resolved > split
    is_further = horizon[late].mean() > _FURTHER * horizon[~late].mean()
    return bool(is_further and track.asked.max() <= split)


def _with_window(found: Lookahead) -> Lookahead:
    bounds = [day for day in (found.declared, found.recalls_until, found.upper) if day]
    if not bounds or (found.recheck_after and not found.undeclared):
        return found
    return replace(found, safe_after=_with_margin(max(bounds)))


def _with_margin(day: date) -> date:
    return day_of(end_of(day) + MARGIN_DAYS * DAY - 1)


def _with_summaries(found: Lookahead, track: Performance) -> Lookahead:
    split = found.declared or found.estimate
    before, after = sides(track, split) if split else (None, None)
    found = replace(found, split_at=split, before=before, after=after, periods=half_years(track))
    if found.status == "not identified" and not found.contaminated:
        return replace(found, withholds_better=_recalls_to_the_end(track, before, after))
    return found


def _recalls_to_the_end(track: Performance, before: Period | None, after: Period | None) -> bool:
    """Memory that outlasts the record shows no fall: only skill that stays at recall's level."""
    if not (before and after) or before.n < _FEWEST_REMEMBERED:
        return False
    if (after.end - before.end).days > _LONGEST_LAG_DAYS:
        return False
    if track.hit is None:
        own, theirs = before.loss, before.baseline_loss
    else:
        guessed = 0.5 if before.baseline_accuracy is None else before.baseline_accuracy
        own, theirs = 1 - float(track.hit.mean()), 1 - guessed
    return own is not None and theirs is not None and own < _RECALL_MISTAKES * theirs
