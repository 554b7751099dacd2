"""Which measure of skill to search for a fall, and how to tell one from a hard period."""

from datetime import date
from functools import partial

import numpy as np

from foreseal.evaluation.periods import Performance
from foreseal.record.moments import end_of
from foreseal.scores.probability import Floats
from foreseal.stats.cutoff import Fall, locate
from foreseal.stats.timeline import Series, Timeline, best_break, timeline

# Memory is expected of a model with a declared cutoff, so less evidence of its end will do.
_DECLARED_LEVEL, _UNDECLARED_LEVEL = 0.04, 0.01
# The score is searched second, at this share of the level. Most of its false alarms are also the
# first search's, and both are conservative: in simulations the two together keep the level.
_SCORE_SHARE = 0.5
# Difficulty is taken to change if a scan of the baseline says so at this level,
_GUIDE_LEVEL = 0.01
# or if the baseline has this much of the forecaster's fall.
_GUIDE_SHARE = 0.4
# A lead of this share of the baseline's score is what recall looks like, and gets a closer search.
_RECALL_GAIN = 0.3


def search(track: Performance, declared: date | None) -> Fall | None:
    """Search a track that is in order: its right answers first, since they place a fall best."""
    if not len(track.loss):
        return None
    line = timeline(track.resolved)
    level = _DECLARED_LEVEL if declared else _UNDECLARED_LEVEL
    find = partial(locate, line, declared=end_of(declared) if declared else None)
    their_hit, their_loss = _filled(track.baseline_hit), _filled(track.baseline_loss)
    if track.hit is None:
        skill, floor = _numeric_skill(track.loss, their_loss)
        return find(line.series(skill), level, floor=floor)

    # A leak can sharpen probabilities without changing one answer, as it does for rare events.
    on_score = level * _SCORE_SHARE
    if their_hit is None or their_loss is None:
        return find(line.series(track.hit), level) or find(line.series(-track.loss), on_score)
    guide = line.series(their_hit)
    hits, floor = _guided_hits(line, track.hit, their_hit, guide)
    if fall := find(hits, level, floor=floor):
        return fall
    gains = line.series(their_loss - track.loss)
    fall = find(gains, on_score, floor=0.0)
    if not fall and gains.mean > _RECALL_GAIN * their_loss.mean():
        # Rare, costly misses swamp a test of the mean, but not a count of the good scores.
        wins = line.series((track.loss < track.loss.mean()).astype(np.float64))
        fall = find(wins, on_score) if _halves(gains, wins) else None
    return None if fall and _got_harder(gains, guide, line.series(-their_loss)) else fall


def _halves(gains: Series, wins: Series) -> bool:
    """Whether the mean gain at least halves where the good scores stop."""
    if not (wins.falls > 0).any():
        return False
    before, after = gains.levels(int(wins.falls.argmax()) + 1)
    return after < before / 2


def _got_harder(gains: Series, *guides: Series) -> bool:
    """An edge in score shrinks where there is less to know, which shows in the baseline too."""
    return any(_falls_too(each, gains, 2) or best_break(each, _GUIDE_LEVEL) for each in guides)


def _guided_hits(
    line: Timeline, own: Floats, theirs: Floats, guide: Series
) -> tuple[Series, float]:
    """Right answers, and the level that they have without skill."""
    hits = line.series(own)
    # Subtracting the baseline adds its noise, so it is done only where difficulty does change.
    if _falls_too(guide, hits, 1) or _varies(guide):
        return line.series(own - theirs), 0.0
    return hits, guide.mean


def _numeric_skill(own: Floats, theirs: Floats | None) -> tuple[Floats, float | None]:
    """A bounded measure, since errors in a price have heavy tails and calm periods."""
    if theirs is None:
        return -np.searchsorted(np.sort(own), own) / len(own), None
    return (theirs - own) / np.maximum(theirs + own, np.finfo(float).tiny), 0.0


def _falls_too(guide: Series, skill: Series, standard_errors: float) -> bool:
    """Whether the baseline falls at the forecaster's likeliest break."""
    if not (skill.falls > 0).any():
        return False
    split = int(skill.falls.argmax()) + 1
    own, shared = (np.subtract(*series.levels(split)) for series in (skill, guide))
    return bool(guide.falls[split - 1] > standard_errors and shared > _GUIDE_SHARE * own)


def _varies(guide: Series) -> bool:
    return any(best_break(guide, _GUIDE_LEVEL, direction=way) for way in (1, -1))


def _filled(column: Floats | None) -> Floats | None:
    """The baseline's column, with its mean on the rows that it lacks."""
    if column is None or not np.isnan(column.sum()):
        return column
    absent = np.isnan(column)
    return None if absent.all() else np.where(absent, column[~absent].mean(), column)
