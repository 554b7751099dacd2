"""The forecasters taken together: how many tries there were, and who may be the best."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foreseal.evaluation.cases import Case
from foreseal.evaluation.pairing import Comparison
from foreseal.evaluation.tracks import Sheet
from foreseal.stats import selection


class Rivals(NamedTuple):
    trials: int
    # For each forecaster that could be tested. Benchmarks are no tries, and are left out.
    p_adjusted: Mapping[str, float]
    confidence_set: set[str]


def weigh_rivals(sheet: Sheet, cases: Mapping[str, Case]) -> Rivals:
    tried = {name: case for name, case in cases.items() if case.role == "forecaster"}
    trials = max(sheet.protocol.trials, len(tried))
    compared = {name: case.main for name, case in tried.items() if case.main}
    tests = {name: test for name, test in compared.items() if test.estimate.terms}
    # A score that memory may explain neither enters the confidence set nor drives another out.
    rankable = {name for name in compared if not tried[name].audit.withholds_better}
    standing = rankable | {sheet.baseline} if rankable else set()
    if not tests:
        return Rivals(trials, {}, standing)

    sums = np.array([tried[name].cell_sums for name in tests])
    draws = selection.resample(sums, blocks=min(test.estimate.terms for test in tests.values()))
    p = np.array([test.p for test in tests.values()])
    interim = sheet.protocol.interim
    adjusted = selection.holm(p, trials) if interim else selection.step_down(p, draws, trials)
    contenders = {name: test for name, test in tests.items() if name in rankable}
    beaten = _beaten(contenders, sheet.baseline, draws[[name in rankable for name in tests]])
    return Rivals(trials, dict(zip(tests, adjusted.tolist(), strict=True)), standing - beaten)


def _beaten(tests: Mapping[str, Comparison], baseline: str, draws: selection.Draws) -> set[str]:
    if not tests:
        return set()
    level = min(test.level() for test in tests.values())
    kept = selection.confidence_set([test.estimate for test in tests.values()], draws, level)
    names = [*tests, baseline]
    return set(names) - {names[place] for place in kept}
