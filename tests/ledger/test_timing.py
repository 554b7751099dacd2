"""What counts as proven, and what a forger with a sound chain can and cannot gain."""

from datetime import UTC, datetime

import numpy as np
import pytest

import foreseal
from foreseal.ledger.entries import outcome_entry, question_entry
from foreseal.ledger.stamper import stamp_now
from foreseal.ledger.stamps import Stamps, remembering
from foreseal.ledger.store import writing
from foreseal.study.model import Stamping
from tests.ledger.contest import (
    HOUR,
    LEAD,
    Contest,
    overwrite,
    rehashed,
    rows_of,
    statuses,
    written,
)

CONTEST = Contest(hours=2)
FIRST_HOUR = [*CONTEST.registration(), *CONTEST.sealed(0), CONTEST.outcome(0)]
ASKED, ANSWER, BASELINE = CONTEST.sealed(1)
OUTCOME = CONTEST.outcome(1)
LATE = CONTEST.answer(1, "model", delay=LEAD / 2)
TUNING = "forecast", {**CONTEST.answer(-9, "model")[1], "made_at": None, "due_at": None}


def timings(path):
    found = {each.timing for each in foreseal.report(path).findings.forecasters.values()}
    assert found == {foreseal.verify(path).timing}
    return found.pop()


def failure(tmp_path, drafts):
    (check,) = foreseal.verify(written(tmp_path / "study.ledger", drafts)).failures
    return check.number, check.entry


def test_a_contest_that_was_stamped_in_time_is_proven(cli, stamped, trusted):
    assert statuses(foreseal.verify(stamped)) == ["passed"] * 5
    assert timings(stamped) == "stamped"
    said = cli("verify", stamped).out
    assert "In 6 of 6 rounds" in said
    assert "rival ledger" in said.partition("Not proven:")[2]


def test_stamps_prove_nothing_until_the_reader_trusts_their_root(cli, stamped, tsa):
    assert statuses(foreseal.verify(stamped))[1:4] == ["not proven"] * 3
    assert timings(stamped) == "stated"
    assert '"timing": "stamped"' in cli("verify", stamped, "--root", tsa.root, "--json").out


def test_an_outage_is_mended_by_a_stamp_before_the_window_opens(tmp_path, trusted):
    assert (
        timings(Contest().play(tmp_path / "s.ledger", trusted.url, unstamped={2, 3})) == "stamped"
    )


def test_a_stamp_after_the_window_opened_proves_nothing_of_that_round(tmp_path, trusted):
    contest = Contest(first=datetime.now(UTC) - HOUR / 2)
    path = contest.play(tmp_path / "study.ledger", trusted.url)
    found = foreseal.verify(path)
    assert statuses(found) == ["passed", "passed", "not proven", "not proven", "passed"]
    assert found.checks[3].detail.startswith("5 of 6 rounds")
    assert timings(path) == "stated"
    assert "In 5 of 6 rounds" in foreseal.report(path).to_html()


@pytest.mark.parametrize(
    ("before", "after", "timing"),
    [
        pytest.param([ASKED, BASELINE], [OUTCOME], "stamped", id="a silence that was stamped"),
        pytest.param([ASKED, BASELINE], [LATE, OUTCOME], "stamped", id="a late answer"),
        pytest.param([ANSWER, ASKED, BASELINE, ASKED], [OUTCOME], "stamped", id="asked in steps"),
        pytest.param([], [TUNING], "stamped", id="an answer from tuning"),
        pytest.param([], [ASKED, ANSWER], "stamped", id="a round that is still open"),
        pytest.param([], [ASKED, CONTEST.outcome(1, "push")], "stamped", id="a missed push"),
        pytest.param([], [ASKED, OUTCOME], "stated", id="an hour dropped or slept through"),
        pytest.param([ASKED, BASELINE], [ANSWER, OUTCOME], "stated", id="an answer added"),
        pytest.param([ASKED, ANSWER], [BASELINE, OUTCOME], "stated", id="a baseline added"),
        pytest.param([ASKED, ANSWER], [ASKED, OUTCOME], "stated", id="a question's facts changed"),
    ],
)
def test_only_what_a_stamp_fixed_counts(tmp_path, trusted, before, after, timing):
    with writing(tmp_path / "study.ledger") as ledger:
        ledger.append([*FIRST_HOUR, *before])
        stamp_now(ledger, Stamping(authorities=trusted.url))
        ledger.append(after)
    assert timings(ledger.path) == timing


def test_a_backtest_passes_and_never_as_prospective_even_if_stamped(tmp_path, trusted):
    path = written(tmp_path / "study.ledger", CONTEST.drafts("backtest"))
    assert statuses(foreseal.verify(path)) == ["passed", *["does not apply"] * 3, "passed"]
    with writing(path) as ledger:
        stamp_now(ledger, Stamping(authorities=trusted.url))
    assert timings(path) == "replayed"


def test_a_ledger_that_fails_is_judged_as_stated_with_a_warning(stamped, trusted, caplog):
    written(stamped, [Contest().answer(3, "model", (0.99,))])
    assert not foreseal.report(stamped).protocol.stamped
    assert "does not verify" in caplog.text


def test_registering_after_the_first_question_fails(tmp_path):
    late = CONTEST.registration(registered_at=CONTEST.first + LEAD)
    assert failure(tmp_path, [*late, *CONTEST.sealed(0)]) == (3, 1)


@pytest.mark.parametrize(
    ("drafts", "expected"),
    [
        pytest.param([ASKED, OUTCOME, ANSWER], (4, 9), id="an answer after its outcome"),
        pytest.param(
            [ASKED, ("forecast", {**ANSWER[1], "made_at": None})], (4, 8), id="an undated answer"
        ),
        pytest.param(
            [ASKED, outcome_entry("hour-1", "up", CONTEST.first, {})], (4, 8), id="an early outcome"
        ),
        pytest.param(
            [("question", {**ASKED[1], "asked_at": CONTEST.first + 2 * HOUR})],
            (4, 7),
            id="late seal",
        ),
        pytest.param([ASKED, ANSWER, LATE], (5, 9), id="an answer withdrawn as late"),
        pytest.param(
            [ASKED, ("forecast", {**ANSWER[1], "series": "retired"})], (5, 8), id="a stranger"
        ),
        pytest.param([ANSWER], (5, 7), id="a dropped question's answer"),
        pytest.param(
            [ASKED, ("outcome", {**OUTCOME[1], "void_seals": [ASKED[1]["asked_at"]]})],
            (5, 8),
            id="an hour set aside",
        ),
        pytest.param([OUTCOME], (5, 7), id="a dropped question's outcome"),
        pytest.param([CONTEST.finish()], (5, 7), id="stopping early"),
        pytest.param(
            [ASKED, CONTEST.answer(1, "model", None, absent=True)], (5, 8), id="a row left out"
        ),
        pytest.param(
            [ASKED, question_entry(CONTEST.question(2), None)], (5, 8), id="an hour beyond the end"
        ),
        pytest.param(
            [ASKED, ("question", {**ASKED[1], "question": "twin"})], (5, 8), id="an hour twice"
        ),
    ],
)
def test_a_sound_chain_that_breaks_the_rules_fails(tmp_path, drafts, expected):
    number, entry = failure(tmp_path, [*FIRST_HOUR, *drafts])
    assert (number, entry) == expected


@pytest.mark.parametrize(("mode", "hour"), [("live", 0), ("live", 3), ("backtest", 3)])
def test_a_dropped_hour_fails(tmp_path, mode, hour):
    kept = [d for d in Contest().drafts(mode) if d[1].get("question") != f"hour-{hour}"]
    (check,) = foreseal.verify(written(tmp_path / "study.ledger", kept)).failures
    assert (check.number, check.entry) == (5, 3 + 4 * hour)
    assert f"2090-01-01 0{hour}:00" in check.detail


def test_a_replacement_is_caught_far_from_the_answer(tmp_path):
    contest = Contest(hours=1200)
    drafts = [*contest.drafts(), contest.answer(0, "model", None)]
    assert failure(tmp_path, drafts) == (5, len(drafts))


def test_an_answer_cannot_slip_into_the_place_of_a_blank_entry(tmp_path):
    rows = rows_of(written(tmp_path / "study.ledger", [*FIRST_HOUR, ASKED, ANSWER, BASELINE]))
    shifted = [("forecast", "", ""), ("forecast", f"{rows[-2][1]}\n{rows[-1][1]}", "")]
    overwrite(tmp_path / "study.ledger", rehashed([*rows[:-2], *shifted]))
    assert "one line" in foreseal.verify(tmp_path / "study.ledger").failures[0].detail


def test_cover_matches_its_naive_twin():
    rng = np.random.default_rng(3)
    times, entries = rng.integers(50, size=(2, 30)).tolist()
    pairs = list(zip(times, entries, strict=True))
    naive = [max([0, *(entry for time, entry in pairs if time < moment)]) for moment in range(55)]
    assert Stamps(times, entries).existing_before(np.arange(55)).tolist() == naive


def test_only_a_live_run_relies_on_the_signatures_that_the_last_one_checked(
    stamped, trusted, monkeypatch
):
    with remembering(stamped):
        assert foreseal.verify(stamped).timing == "stamped"
    checked = []
    # What the stand-in returns must not stay in the cache for other tests.
    monkeypatch.setattr("foreseal.ledger.stamps._CHECKED", {})
    monkeypatch.setattr("foreseal.ledger.stamps._trusted_time", lambda *a: checked.append(a))
    with remembering(stamped):
        assert (foreseal.verify(stamped).timing, checked) == ("stamped", [])
        monkeypatch.delenv("FORESEAL_ROOTS")
        assert foreseal.verify(stamped).timing == "stated"
    monkeypatch.setenv("FORESEAL_ROOTS", str(trusted.root))
    assert foreseal.verify(stamped).timing == "stated"


@pytest.mark.parametrize("entry_type", ["question", "outcome"])
def test_a_field_cannot_set_a_round_aside(tmp_path, entry_type):
    seals = {"void_seals": [CONTEST.question(0).asked_at]}
    drafts = [
        (kind, {**body, "fields": seals} if kind == entry_type else body)
        for kind, body in FIRST_HOUR
    ]
    assert len(foreseal.report(written(tmp_path / "study.ledger", drafts)).record.frame) == 2
