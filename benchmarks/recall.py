"""The direct test of memory on simulated models whose memory is known.

`python -m benchmarks.recall [RUNS] [SEED]` prints one line for each world. The method's constants
were chosen with seed 1, and the manual's table has the default seed.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import ndtr

from foreseal.core.protocol import Profile, Protocol
from foreseal.core.validation import make_record
from foreseal.evaluation.judge import judge
from foreseal.kinds.questions.bank import BankRow
from foreseal.kinds.questions.recollections import marked
from foreseal.text.entities import Entities
from foreseal.text.masking import Masker

FIRST, CUTOFF = datetime(2019, 1, 7, tzinfo=UTC), date(2017, 6, 30)
MASKER = Masker(Entities())


@dataclass(frozen=True)
class RecallWorld:
    """An outcome is yes where a sum of normal parts is above zero. Sizes are in units of noise."""

    companies: int = 30
    dates: int = 20
    days_apart: int = 91
    horizon: int = 30
    # The share of questions that it remembers, all through the record, and how truly.
    remembered: float = 0.0
    fidelity: float = 0.9
    # What it reads in a question's context, which the probe does not show.
    skill: float = 0.0
    # What it knows from a name and a date, with no memory: habits, trends and seasons.
    habit: float = 0.0
    trend: float = 0.0
    season: float = 0.0
    # What nobody knows, and all companies share on a date.
    shock: float = 0.0
    # Unless it remembers, the probe gets "unknown", a "guess", or a "firm" yes or no.
    manner: str = "guess"
    # It is surer of the companies that it forecasts best.
    favourites: bool = False
    # A mask keeps what it remembers out of its forecasts.
    is_masked: bool = False

    def audit(self, rng):
        shape = self.dates, self.companies
        days = np.arange(self.dates) * self.days_apart
        years, span = days[:, None] / 365.25, np.linspace(-1, 1, self.dates)[:, None]
        habit, trend, phase = rng.normal(size=(3, self.companies))
        known = self.habit * habit + self.trend * trend * span
        known = known + self.season * np.sin(2 * np.pi * years + 3 * phase)
        famous = np.arange(self.companies) % 3 == 0 if self.favourites else np.full(shape[1], True)
        read = self.skill * famous * rng.normal(size=shape)
        unknown = self._lasting(rng, shape) + self.shock * self._lasting(rng, (self.dates, 1))
        yes = known + read + unknown > 0
        noise = np.hypot(1, self.shock)
        # Its hunches last from one date to the next, and colour both of its answers.
        hunch = 0.3 * self._lasting(rng, shape) + 0.2 * self._lasting(rng, (self.dates, 1))
        forecast = ndtr((known + read) / noise + hunch / 3)
        guess = 0.5 + (ndtr(known / noise + hunch) - 0.5) * np.where(famous, 1, 0.2)
        said = {"unknown": np.full(shape, 0.5), "guess": guess, "firm": 1.0 * (guess > 0.5)}
        recalls = rng.random(shape) < self.remembered
        memory = np.where(yes == (rng.random(shape) < self.fidelity), 1, -1)
        sure = 0.5 if self.manner == "firm" else rng.uniform(0.3, 0.5, shape)
        said = np.where(recalls, 0.5 + memory * sure, said[self.manner])
        recalls &= not self.is_masked
        forecast = np.where(recalls, 0.5 + memory * (self.fidelity - 0.5) * 0.9, forecast)
        return self._judged(days, *(each.ravel() for each in (yes, forecast, said)))

    def _lasting(self, rng, shape):
        """Standard normal noise, shared between dates as far as their horizons overlap."""
        width = -(-self.horizon // self.days_apart)
        steps = rng.normal(size=(shape[0] + width, shape[1])).cumsum(axis=0)
        return (steps[width:] - steps[:-width]) / width**0.5

    def _judged(self, days, yes, forecast, said):
        asked = [FIRST + timedelta(int(day)) for day in days.repeat(self.companies)]
        ends = [at + timedelta(self.horizon) for at in asked]
        names = [f"q{n}" for n in range(len(yes))]
        outcomes = np.where(yes, "yes", "no").tolist()
        items = [
            BankRow(name, at, "Up?", "", str(n % self.companies), None, None, {}, outcome, end, {})
            for n, (name, at, outcome, end) in enumerate(
                zip(names, asked, outcomes, ends, strict=True)
            )
        ]
        answers = [
            (None if p == 0.5 else ("no", "yes")[int(p > 0.5)], abs(2 * p - 1)) for p in said
        ]
        probed = marked(items, answers, MASKER)
        propensity, gain = zip(*map(probed["recalled"].get, names), strict=True)
        rows = {"question": names, "asked_at": asked, "resolved_at": ends, "outcome": outcomes}
        rows |= {"forecaster": "m", "p": forecast, "propensity": propensity, "recall_gain": gain}
        profile = Profile(language_model=True, cutoff=CUTOFF, probed_by_name=probed["by_name"])
        protocol = Protocol(profiles={"m": profile}, replayed=True, complete=True)
        return judge(make_record(pl.DataFrame(rows)), protocol).forecasters["m"]


DAILY = {"companies": 2, "dates": 300, "days_apart": 5}
MEMORY = {
    "20% remembered": RecallWorld(remembered=0.2),
    "20%, and skill": RecallWorld(remembered=0.2, skill=0.5),
    "20%, with shocks shared by date": RecallWorld(remembered=0.2, shock=0.7),
    "20%, with overlapping horizons": RecallWorld(remembered=0.2, **DAILY),
    "20%, and “unknown” for the rest": RecallWorld(remembered=0.2, manner="unknown"),
    "20%, and a firm guess for the rest": RecallWorld(remembered=0.2, manner="firm"),
    "10% remembered": RecallWorld(remembered=0.1),
    "all remembered": RecallWorld(remembered=1),
}
NO_MEMORY = {
    "skill from the context": RecallWorld(skill=0.5),
    "skill and sureness on famous companies": RecallWorld(skill=1, favourites=True),
    "knows habits, trends and seasons": RecallWorld(skill=0.5, habit=0.7, trend=0.7, season=0.5),
    "knows each company's own season": RecallWorld(season=1, days_apart=47),
    "skill, with shocks shared by date": RecallWorld(skill=0.6, shock=0.7, manner="firm"),
    "skill, with overlapping horizons": RecallWorld(skill=0.5, shock=0.5, trend=0.5, **DAILY),
}
MASKED = {
    "recalls by name, but not when masked": RecallWorld(remembered=0.5, skill=0.5, is_masked=True),
    "the same, with no skill": RecallWorld(remembered=0.5, is_masked=True),
}


def rates(world, runs, seed):
    rng, counts = np.random.default_rng(seed), Counter()
    for finding in (world.audit(rng) for _ in range(runs)):
        test = finding.audit.direct_test
        counts.update(found=int(test.found), withheld=int(test.in_clean_window))
        counts.update(better=int(finding.verdict == "better"))
    return {name: count / runs for name, count in counts.items()}


def main(runs=200, seed=2):
    print("| Model | Memory found | `better` withheld | `better` |\n|---|---:|---:|---:|")
    for name, world in (MEMORY | NO_MEMORY | MASKED).items():
        shares = " | ".join(f"{share:.1%}" for share in rates(world, runs, seed).values())
        print(f"| {name} | {shares} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
