"""Timing for the benchmarks: every figure is a ratio to a peer in the same run."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FORESEAL = Path(sys.executable).with_name("foreseal")


@dataclass(frozen=True)
class Ratio:
    """One comparison. The target is the least `theirs / ours` that meets the goal."""

    HEADING = (
        "| Job | foreseal | Compared with | Its figure | Ratio | Goal | Met |\n"
        "|---|---:|---|---:|---:|---:|---|"
    )

    job: str
    ours: float
    peer: str
    theirs: float
    target: float
    unit: str = "s"

    @property
    def cells(self):
        ours, theirs = (f"{figure:.4g} {self.unit}" for figure in (self.ours, self.theirs))
        ratios = (f"{ratio:.3g}×" for ratio in (self.theirs / self.ours, self.target))
        is_met = self.theirs / self.ours >= self.target
        return [self.job, ours, self.peer, theirs, *ratios, met(is_met)]


def met(is_met):
    return "yes" if is_met else "**no**"


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def best_seconds(work, repeats=3, clock=time.perf_counter):
    """The fastest of a few runs. Pass `clock=time.process_time` for CPU time."""
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


# A child's peak memory starts at its parent's, so a small process does the launching.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def process_usage(*command, cwd=None):
    """Run a whole process, and return what it used."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    return Usage(*map(float, subprocess.check_output(launch, cwd=cwd).split()))
