import gzip
import json
import random
import re
from datetime import UTC, date, datetime, timedelta

import pytest

import foreseal
from foreseal import Forecast
from foreseal.api import exports
from foreseal.engine.probe import Recall
from foreseal.forecasters.language.prompts import Quiz
from foreseal.kinds.questions.quizzes import fact_quizzes
from foreseal.ledger.details import weights_id
from foreseal.ledger.replay import replay
from tests.forecasters.chat_server import chat_server, fault
from tests.kinds.questions.studies import HEADER, chat_table, generated_bank, write_study

MONTHS = [date(year, month, 28) for year in range(2019, 2025) for month in range(1, 13)]
LEVELS = {day: random.Random(day.toordinal()).uniform(3000, 4000) for day in MONTHS}
SERIES = [{"date": day, "Widget 50 index": level} for day, level in LEVELS.items()]


def remembering(until, truth):
    """A model that knows every level and outcome up to a day, and guesses after it."""

    def script(call):
        if asked := re.search(r"at the end of (\w+ \d+)", call.prompt):
            day = datetime.strptime(f"28 {asked[1]} +0000", "%d %B %Y %z").date()
            return f"The Widget 50 index ended {asked[1]} at {LEVELS[min(day, until)]:,.0f}."
        if "how did it turn out" in call.prompt:
            resolved, outcome = truth[int(re.search(r"lot n(\d+)", call.prompt)[1])]
            return "Yes." if outcome or resolved > until else "No."
        return "October 2021" if "training data" in call.prompt else "0.5"

    return script


def test_recall_past_the_declared_cutoff_narrows_the_clean_window(tmp_path):
    bank, truth = generated_bank(150, step=9)
    with chat_server(remembering(date(2022, 12, 28), truth)) as server:
        study = write_study(tmp_path, bank, "", chat_table(server, more="cutoff = 2021-10-31"))
        (exhibit,) = foreseal.probe(study, series=SERIES, limit=80)
        paid = len(server.calls)
        assert foreseal.probe(study, series=SERIES, limit=80) == [exhibit]
        assert len(server.calls) == paid
        result = foreseal.run(study)
    assert "2023-01-27" <= result.to_dict()["forecasters"]["m"]["cutoff"]["safe_after"] < "2023-12"
    assert exhibit.lines[1].startswith("It recalls Widget 50 index until 2023-")
    assert exhibit.lines[-1].endswith("unreliable and is not used: “October 2021”")
    assert exhibit.title in [shown.title for shown in result.protocol.exhibits]


def test_recall_with_no_end_gives_a_model_with_no_cutoff_no_clean_window(tmp_path):
    bank, truth = generated_bank(20, first=date(2025, 6, 1))
    with chat_server(remembering(date(2030, 1, 1), truth)) as server:
        study = write_study(tmp_path, bank, "", chat_table(server))
        (exhibit,) = foreseal.probe(study, series=SERIES)
        verdict = foreseal.run(study).to_dict()["forecasters"]["m"]["verdict"]
    assert "with no end by 2024-12-28" in exhibit.lines[1]
    assert verdict == "contaminated"


def test_skill_on_surprises_after_the_cutoff_is_memory(tmp_path):
    facts = [
        {"date": day, "question": f"Who won draw {n}?", "answer": f"w{n}", "unpredictable": "yes"}
        for n, day in enumerate(MONTHS)
    ]

    def script(call):
        return re.sub(r"(?s)Who won draw (\d+).*", r"It was W\1.", call.prompt)

    with chat_server(script) as server:
        table = chat_table(server, more="cutoff = 2023-12-31")
        study = write_study(tmp_path, generated_bank(2)[0], "", table)
        (exhibit,) = foreseal.probe(study, facts=facts)
    assert "after 2023-12-31, which only memory explains: 12 of 12" in exhibit.lines[2]
    assert "allows for recall until 2024-12-28" in exhibit.lines[3]


def test_wordings_show_what_masking_takes_away(tmp_path, cli):
    bank = f"{HEADER},context\nl,Will Lehman fail?,2008-09-01,2008-09-15,1,It holds subprime loans."

    def script(call):
        knows = re.search("Lehman|subprime", call.prompt)
        if "Which real company" in call.prompt:
            return "Lehman Brothers." if knows else "Enron."
        return ("2008" if knows else "2001") if "year" in call.prompt else "1" if knows else "0.5"

    with chat_server(script) as server:
        names = "name\nLehman Brothers Holdings"
        study = write_study(tmp_path, bank, 'entities = "e.csv"', chat_table(server), e=names)
        assert "10 calls would be made" in cli("probe", study, "--dry-run").out
        assert not server.calls
        (found,) = json.loads(cli("probe", study, "--json").out)["probes"]
    rows = [(r["brier"], r["year_right"], r["company_right"]) for r in found["tables"]["Wordings"]]
    assert rows == [(0, 1, None), (0, 1, 1), (0.25, 0, 0)]


def test_a_fault_is_never_marked_as_a_miss(tmp_path):
    with chat_server(lambda call: fault(503) if call.number == 3 else "no") as server:
        study = write_study(
            tmp_path, generated_bank(3)[0], "", chat_table(server, more="retries=0")
        )
        with pytest.raises(foreseal.InputError, match="run the probe again"):
            foreseal.probe(study)
        paid = len(server.calls)
        foreseal.probe(study)
    assert [call.prompt for call in server.calls[paid:]] == [server.calls[3].prompt]


def test_a_habit_that_fits_the_era_is_not_recall():
    rng, false_alarms = random.Random(2), 0
    for _ in range(100):
        shares = [0.9 if day.year < 2022 else 0.2 for day in MONTHS]
        truths, replies = ([str(rng.random() < share) for share in shares] for _ in range(2))
        quizzes = [Quiz(None, None, truth.__eq__) for truth in truths]
        false_alarms += Recall.mark(quizzes, replies).beats_chance
    assert false_alarms <= 3


@pytest.mark.parametrize(
    ("model", "earliest", "latest"),
    [("gemini-3.1-pro", "2024-11", "2025-06"), ("gpt-5.5", "2025-09", "2026-04")],
)
def test_real_replies_end_where_real_accuracy_falls(shared, model, earliest, latest):
    folder = shared / "llm/cutoff"
    events = map(json.loads, (folder / "events.jsonl").read_text("utf-8").splitlines())
    ids = [event["id"] for event in events if event["category"] in ("death", "office_change")]
    answers = json.loads(gzip.decompress((folder / "report_answers.json.gz").read_bytes()))
    pairs = zip(fact_quizzes(folder / "events.jsonl"), ids, strict=True)
    quizzes, ids = zip(*sorted(pairs, key=lambda pair: pair[0].at), strict=True)
    recorded = [answers[model]["mcq"][name] for name in ids]
    recall = Recall.mark(quizzes, [Forecast(None, {"reply": a.get("r", "")}) for a in recorded])
    assert recall.hits == [answer["l"] == "c" for answer in recorded]
    assert earliest < recall.end().isoformat() < latest
    assert quizzes[0].at > datetime(2024, 1, 1, tzinfo=UTC)


COMPANIES = ("Orvale", "Brenwick", "Kestrin", "Talmora", "Quillon", "Dunmere")
RISES = {
    str(date(2022, 1, 3) + timedelta(3 * n)): random.Random(n).random() < 0.5 for n in range(90)
}


@pytest.fixture
def remembers(tmp_path):
    """A model that knows every outcome by its date, and a way to make studies of one ledger."""
    bank = [
        {"question": day, "text": f"Will {COMPANIES[n % 6]} rise?", "asked_at": day}
        | {"resolved_at": day, "outcome": rises}
        for n, (day, rises) in enumerate(RISES.items())
    ]

    def script(call):
        day = re.search(r"\d{4}-\d\d-\d\d", call.prompt)
        knows = day and call.body["model"] == "m"
        return ("0.9" if RISES[day[0]] else "0.1") if knows else "0.5"

    def study(forecasters, **keys):
        keys |= {"kind": "questions", "data": bank, "mask": False}
        return foreseal.Study(forecasters=forecasters, ledger=tmp_path / "s.ledger", **keys)

    with chat_server(script) as server:
        yield {"model": "chat", "url": server.url, "id": "m", "cutoff": "2019-01-01"}, study


def verdicts(study):
    return dict(foreseal.run(study).verdicts["forecaster", "verdict"].rows())


def test_memory_holds_for_every_series_of_the_model_and_for_no_other(remembers):
    model, study = remembers
    retired = {"old": model | {"max_tokens": 50}, "c": {"model": "council", "members": ["old"]}}
    assert set(verdicts(study(retired)).values()) == {"better"}
    # This series is never registered, and the quick probe undoes nothing.
    foreseal.probe(study({"m": model}))
    foreseal.probe(study({"m": model}), limit=10)
    later = {
        "edited": model | {"system": "Be careful.", "samples": 2},
        "family": {"model": "family", "members": [model]},
        "masked": model | {"mask": True},
        "other": model | {"id": "other"},
    }
    found = verdicts(study(later, context_items=5))
    accused = {name.partition("@")[0] for name, each in found.items() if each == "contaminated"}
    assert accused == {"old", "c", "edited", "family"}
    assert "better" not in found.values()


def test_a_checkpoint_s_recall_counts_only_where_its_family_asked_it(remembers):
    model, study = remembers
    members = [model | {"id": "other"}, model | {"cutoff": "2022-06-30"}]
    both = study({"m": model, "f": {"model": "family", "members": members}})
    foreseal.probe(both)
    rows = foreseal.run(both).rows.filter(forecaster="f")
    assert rows.drop_nulls("propensity")["question"].to_list() == [
        day for day in RISES if day > "2022-07-30"
    ]


def test_weights_are_known_by_their_files_or_their_commit():
    files = {"model.safetensors": "ab", "config.json": "cd"}
    folder = {"id": "here", "revision": "main", "files": files}
    assert weights_id(folder) == weights_id(folder | {"id": "moved", "dtype": "float16"})
    assert weights_id(folder) != weights_id(folder | {"files": {"model.safetensors": "ef"}})
    assert weights_id({"id": "a/b", "revision": "1"}) != weights_id({"id": "a/b", "revision": "2"})


def test_an_export_that_kept_a_probe_to_its_series_verifies_and_is_judged_anew(
    remembers, tmp_path, monkeypatch
):
    model, study = remembers
    foreseal.probe(study({"m": model}))
    foreseal.run(edited := study({"m": model | {"max_tokens": 50}}))
    foreseal.export(edited, tmp_path / "now")
    with monkeypatch.context() as early:
        early.setattr(exports, "replay", lambda *given, **_: replay(*given, early=True))
        foreseal.export(edited, tmp_path / "early")
    for name, stated in {"now": "contaminated", "early": "better"}.items():
        found = foreseal.verify(tmp_path / name)
        assert not found.failures
        assert [tuple(each) for each in found.verdicts] == [("m", "contaminated", stated)]
