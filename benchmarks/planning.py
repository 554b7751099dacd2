"""The commands that come before a study, as whole processes: `power` and `bank`."""

import sys
import tempfile
from pathlib import Path

from benchmarks import generated_studies
from benchmarks.evaluate import PEERS, quickest
from benchmarks.harness import FORESEAL, Ratio

_POWER = """
from statsmodels.stats.power import normal_sample_size_one_tail
print(normal_sample_size_one_tail(0.05, 0.8, 0.05, 0.5, (0.55 * 0.45) ** 0.5))
"""


def measure():
    ours, theirs = (
        quickest(FORESEAL, "power", "--accuracy", 0.55),
        quickest(sys.executable, "-c", _POWER),
    )
    yield Ratio("power", ours.seconds, "statsmodels", theirs.seconds, 2)
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            generated_studies.shares(Path(name), scale)
            prices, entities = Path(name, "prices.csv"), Path(name, "entities.csv")
            ours = quickest(FORESEAL, "bank", prices, "--entities", entities)
            theirs = quickest(sys.executable, PEERS / "banked.py", prices, entities)
        yield Ratio(f"bank of {50_000 * scale:,} prices", ours.seconds, "pandas", theirs.seconds, 2)
