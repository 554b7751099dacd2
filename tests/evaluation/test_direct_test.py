"""The direct test of memory, on simulated models and through a scripted server."""

import random
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import foreseal
from benchmarks.recall import MASKED, MEMORY, NO_MEMORY, rates
from foreseal.stats.method import METHOD
from foreseal.stats.panel import Panel
from foreseal.stats.recall import recall_test, unexpected
from tests.forecasters.chat_server import chat_server

COMPANIES = ["Orvale", "Brenwick", "Kestrin", "Talmora", "Quillon"]
FIRST = date(2021, 1, 4)


def test_memory_of_a_fifth_is_found_and_skill_is_not_accused():
    assert rates(MEMORY["20%, and skill"], 15, seed=3)["found"] > 0.9
    knowing = rates(NO_MEMORY["knows habits, trends and seasons"], 15, seed=3)
    assert knowing["found"] < 0.1 < 0.8 < knowing["better"]


def test_recall_that_gains_its_forecasts_nothing_is_no_accusation():
    unused = rates(MASKED["the same, with no skill"], 15, seed=3)
    assert unused["found"] < 0.1 < 0.9 < unused["withheld"]


def test_unexpected_is_the_residual_of_one_joint_regression():
    rng = np.random.default_rng(1)
    day, subject = np.sort(rng.integers(3000, size=240)), np.arange(240) % 20
    happened, dates = rng.normal(size=(240, 2)), [date(1970, 1, 1) + timedelta(int(d)) for d in day]
    terms = [[at.month == month for at in dates] for month in range(1, 13)]
    terms += [[at.weekday() == weekday for at in dates] for weekday in range(7)]
    months = np.array([at.month for at in dates])
    angle = 2 * np.pi * months / 12
    for own in np.equal.outer(range(20), subject):
        terms += [own, own * np.arange(240), own * np.sin(angle), own * np.cos(angle)]
        crowded = np.flatnonzero(np.bincount(months[own]) >= METHOD.fewest_in_month)
        terms += [own * (months == month) for month in crowded]
    design = np.array(terms, float).T
    expected = happened - design @ np.linalg.lstsq(design, happened)[0]
    found = unexpected(happened, day, subject * 0, subject)
    for own in np.equal.outer(range(20), subject):
        assert np.corrcoef(found[own].ravel(), expected[own].ravel())[0, 1] > 0.995


def audited(wording, remembers, *, uses_it=True, export=None, **keys):
    """A model that recalls some outcomes, and else follows a hint that is right 85% of the time."""
    rng, bank = random.Random(5), {}
    for n in range(150):
        day, yes = FIRST + timedelta(7 * n), rng.random() < 0.5
        bank[str(day)] = {
            "question": n,
            "text": wording.format(n=n, company=COMPANIES[n % 5], last=100 + n),
            "context": "Orders rise." if yes == (rng.random() < 0.85) else "Orders fall.",
            "asked_at": day,
            "resolved_at": day + timedelta(3),
            "outcome": yes,
        }

    def script(call):
        day = re.search(r"\d{4}-\d\d-\d\d", call.prompt)
        row = bank[day[0]] if day else {}
        is_probe = "how did it turn out" in call.prompt
        if row and remembers(row["question"]) and (is_probe or uses_it):
            return "0.98" if row["outcome"] else "0.02"
        return "null" if is_probe else "0.8" if "rise." in call.prompt else "0.2"

    with chat_server(script) as server:
        model = {"model": "chat", "url": server.url, "id": "m", "cutoff": "2019-01-01", **keys}
        data = list(bank.values())
        study = foreseal.Study(kind="questions", data=data, mask=False, forecasters={"m": model})
        foreseal.run(study)
        foreseal.probe(study)
    if export:
        foreseal.export(study, export)
    return foreseal.report(study).to_dict()["forecasters"]["m"]


BY_NAME = "Will {company} close higher than its last close of {last}?"


def test_memory_that_covers_the_whole_record_contaminates_it(tmp_path):
    found = audited(BY_NAME, lambda n: n % 3 == 0, export=tmp_path / "out")
    assert not foreseal.verify(tmp_path / "out").failures
    assert foreseal.evaluate(tmp_path / "out/record.csv").to_dict()["forecasters"]["m"] == found
    assert (found["verdict"], found["reasons"]) == ("contaminated", ["recall"])
    assert found["cutoff"]["status"] == "not identified"
    assert "That is memory." in found["sentence"]


def test_a_model_that_remembers_everything_is_contaminated():
    assert audited(BY_NAME, lambda n: True)["reasons"] == ["recall"]


def test_skill_with_no_memory_stays_better():
    found = audited(BY_NAME, lambda n: False)
    assert (found["verdict"], found["cutoff"]["direct_test"]["found"]) == ("better", False)


def test_recall_that_its_forecasts_do_not_use_is_no_accusation():
    found = audited(BY_NAME, lambda n: n % 3 == 0, uses_it=False)
    assert (found["verdict"], found["reasons"]) == ("undecided", ["memory_may_explain"])


@pytest.mark.parametrize("wording", ["Will bill {n} pass?", "Will {company} close above ${last}?"])
def test_questions_that_knowledge_could_answer_are_no_accusation(wording):
    found = audited(wording, lambda n: n % 3 == 0)
    assert (found["verdict"], found["reasons"]) == ("undecided", ["memory_may_explain"])
    assert "may be memory or general knowledge" in found["sentence"]


def test_skill_after_the_release_is_still_judged():
    found = audited(BY_NAME, lambda n: n < 40 and n % 3 != 0, released="2021-10-15")
    assert found["cutoff"]["direct_test"]["found"]
    assert (found["verdict"], found["cutoff"]["safe_after"]) == ("better", "2021-10-15")


@pytest.mark.parametrize(
    ("model", "recalls"), [("gpt-5.5", True), ("claude-haiku-4-5", True), ("llama-3.1-8b", False)]
)
def test_real_models_recall_the_index_unless_they_are_at_chance(shared, model, recalls):
    """Their published hits are 239 of 240, 164 of 238 and 115 of 230."""
    folder, side = shared / "llm/hindsight", {"up": 1, "down": -1}
    said = pl.read_ndjson(folder / f"{model}.lap_probe_results.jsonl.gz")
    leans = said.group_by(date=pl.col("decision_date").str.to_date()).agg(
        pl.col("answer").replace_strict(side, default=0).mean()
    )
    moves = pl.read_parquet(folder / "spx_target_new.parquet").select(
        pl.col("date").cast(pl.Date), up=pl.col("forward_return_20d") >= 0
    )
    rows = leans.sort("date").join_asof(moves, on="date", strategy="forward").drop_nulls()
    day, lean, up = (column.to_physical().to_numpy().astype(float) for column in rows)
    day, same = day.astype(int), np.zeros(len(day), int)
    right = np.sign(lean) * unexpected(up[:, None] - 0.5, day, same, same)[:, 0]
    panel = Panel(day + 28, np.arange(len(day)), day)
    assert recall_test(abs(lean), right, right, panel, by_name=True).recalls == recalls
