"""Knowing that a later deadline is likelier to be met is not memory."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from foreseal.kinds.questions.bank import BankRow
from foreseal.kinds.questions.recollections import marked
from foreseal.text.entities import Entities
from foreseal.text.masking import Masker

HORIZONS = {"two": (7, 30), "four": (4, 7, 14, 30), "any": range(1, 91), "month's end": None}


def recall_z(horizons, seed, remembered=0.0, subjects=12):
    """The z-score of recall, for a model that knows each deadline's chance and some outcomes."""
    rng, items, answers = np.random.default_rng(seed), [], []
    for n in range(300):
        at = datetime(2022, 1, 3, tzinfo=UTC) + timedelta(3 * n)
        days = int(rng.choice(horizons)) if horizons else 32 - at.day
        end, chance = at + timedelta(days), 1 - np.exp(-days / 16)
        text = f"Quake in zone z{n % subjects} by {end.date() if horizons else 'the month end'}?"
        yes = rng.random() < chance
        outcome, p = "yes" if yes else "no", float(yes) if rng.random() < remembered else chance
        items.append(BankRow(str(n), at, text, "", None, None, None, {}, outcome, end, {}))
        answers.append(("yes" if p > 0.5 else "no", abs(2 * p - 1)))
    found = marked(items, answers, Masker(Entities()))
    gains = np.prod(list(found["recalled"].values()), axis=1)
    return gains.mean() / gains.std() * len(gains) ** 0.5


@pytest.mark.parametrize("horizons", HORIZONS.values(), ids=HORIZONS)
def test_a_mix_of_horizons_shows_no_recall_and_hides_none(horizons):
    assert abs(np.mean([recall_z(horizons, seed) for seed in range(6)])) < 0.8
    assert np.mean([recall_z(horizons, seed, remembered=0.3) for seed in range(3)]) > 2.5
