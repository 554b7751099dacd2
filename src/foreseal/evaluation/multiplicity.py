"""How much luck the number of forecasters allows for, and who cannot be told from the best."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foreseal.evaluation.comparison import Comparison, compare, differences
from foreseal.evaluation.evidence import Evidence
from foreseal.evaluation.scoring import ScoreTable
from foreseal.stats import multiple_comparisons as many
from foreseal.stats.dependence import dot
from foreseal.stats.distributions import normal_isf
from foreseal.stats.method import METHOD

_CHALLENGERS = 5


class Multiplicity(NamedTuple):
    trials: int
    # For each forecaster that could be tested. Benchmarks are no tries, and are left out.
    p_adjusted: Mapping[str, float]
    confidence_set: set[str]


def allow_for_trials(
    table: ScoreTable, evidence: Mapping[str, Evidence], others: int
) -> Multiplicity:
    """`others` is the number of forecasters for which there is no evidence."""
    tried = {name: each for name, each in evidence.items() if each.role == "forecaster"}
    trials = max(table.protocol.trials, len(tried) + others)
    compared = {name: each.main for name, each in tried.items() if each.main}
    tests = {name: test for name, test in compared.items() if test.estimate.df}
    # A score that memory may explain neither enters the confidence set nor drives another out.
    rankable = {name for name in compared if not tried[name].audit.withholds_better}
    standing = rankable | {table.baseline} if rankable else set()
    if not tests:
        return Multiplicity(trials, {}, standing)
    sums = np.array([tried[name].cell_sums for name in tests])
    draws = many.resample(sums, blocks=min(test.estimate.df for test in tests.values()))
    p = np.array([test.p for test in tests.values()])
    is_anytime = any(test.interim for test in tests.values())
    adjusted = many.holm(p, trials) if is_anytime else many.step_down(p, draws, trials)
    # Nor does a lead that comes of answering later, though that forecaster stays in the set.
    later = {name: each.retests.get("answered_later") for name, each in tried.items()}
    rankable -= {name for name, test in later.items() if test and _loses_lead(tried[name], test)}
    contenders = {name: test for name, test in tests.items() if name in rankable}
    if not table.is_standing and all(
        test.estimate.n == len(table.baseline_series) for test in contenders.values()
    ):
        beaten = _beaten(contenders, table.baseline, draws[[name in rankable for name in tests]])
    else:
        beaten = _beaten_head_to_head(table, {name: tried[name] for name in contenders})
    return Multiplicity(trials, dict(zip(tests, adjusted.tolist(), strict=True)), standing - beaten)


def _loses_lead(found: Evidence, retest: Comparison) -> bool:
    had_lead = found.main and found.main.estimate.mean < 0 and found.main.p < METHOD.level
    return bool(had_lead and not (retest.estimate.mean < 0 and retest.p < METHOD.level))


def _beaten(tests: Mapping[str, Comparison], baseline: str, draws: many.Draws) -> set[str]:
    if not tests:
        return set()
    level = min(test.level() for test in tests.values())
    kept = many.confidence_set([test.estimate for test in tests.values()], draws, level)
    names = [*tests, baseline]
    return set(names) - {names[place] for place in kept}


def _beaten_head_to_head(table: ScoreTable, contenders: Mapping[str, Evidence]) -> set[str]:
    """Where they answered different questions, only the shared ones can tell two apart.

    Each meets the baseline and the few that lead it most surely. The best meets every other at
    most once, so Bonferroni's rule keeps it in the set.
    """
    if not contenders:
        return set()
    series = {name: each.clean(table.series(name)) for name, each in contenders.items()}
    series[table.baseline] = table.baseline_series
    tests = {name: each.main.estimate for name, each in contenders.items() if each.main}
    leaders = sorted(tests, key=lambda name: tests[name].mean * tests[name].n)[:_CHALLENGERS]
    level, beaten = METHOD.level / len(contenders), set[str]()
    asking = table.schedule.event if table.is_standing else np.arange(len(table.schedule))
    for challenger in (*leaders, table.baseline):
        theirs, answers = np.full(asking.max() + 1, np.nan), series[challenger].by_question
        theirs[asking[answers.slots]] = answers.loss
        for name in series.keys() - beaten - {challenger}:
            # A plain test costs little, and one that allows for dependence is only stricter.
            own = series[name].by_question
            gaps = differences(own.loss, theirs[asking[own.slots]])
            gaps = gaps[np.isfinite(gaps)]
            if gaps.sum() > normal_isf(level) * np.sqrt(dot(gaps, gaps)):
                is_built_in = name not in table.spans
                one, other = (challenger, name) if is_built_in else (name, challenger)
                test = compare(*series[one].beside(series[other])[:: -1 if is_built_in else 1])
                beaten |= {name} if test.estimate.mean > 0 and test.p / 2 < level else set()
    return beaten
