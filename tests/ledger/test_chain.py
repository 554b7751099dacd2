import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import foreseal
from foreseal.ledger.store import writing
from foreseal.study import find_ledger
from tests.ledger.contest import Contest, overwrite, rehashed, rows_of, statuses, written

quickly = settings(
    max_examples=120,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@st.composite
def tampered(draw, rows):
    """An edit, deletion, insertion or reordering, and the first entry that it touches."""
    changed, places = list(rows), st.integers(0, len(rows) - 1)
    place, other = draw(places), draw(places)
    match draw(st.sampled_from(["edit", "delete", "insert", "move"])):
        case "edit":
            cells, column = list(rows[place]), draw(st.integers(0, 2))
            at = draw(st.integers(0, len(cells[column]) - 1))
            letters = draw(st.text("0a{ \n\0é", max_size=2))
            cells[column] = cells[column][:at] + letters + cells[column][at + 1 :]
            changed[place] = tuple(cells)
        case "delete":
            del changed[place : place + draw(st.integers(1, 3))]
        case "insert":
            changed.insert(place, rows[other])
        case "move":
            changed.insert(other, changed.pop(place))
    assume(changed != rows)
    pairs = enumerate(zip(rows, changed, strict=False), start=1)
    at_the_end = len(rows) + 1 if len(changed) > len(rows) else None
    return changed, next((seq for seq, (old, new) in pairs if old != new), at_the_end)


def sql(path, script):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(script)


def test_the_chain_is_the_documented_one(stamped):
    assert rehashed(rows_of(stamped)) == rows_of(stamped)


@quickly
@given(data=st.data())
def test_every_change_is_caught_and_its_first_entry_named(stamped_original, stamped, data):
    rows = rows_of(stamped_original)
    changed, first = data.draw(tampered(rows))
    overwrite(stamped, changed)
    chain = foreseal.verify(stamped, rows[-1][2]).checks[0]
    assert (chain.status, chain.entry) == ("failed", first)


@quickly
@given(data=st.data())
def test_a_chain_rebuilt_after_its_stamp_is_caught(stamped_original, stamped, trusted, data):
    rows = rows_of(stamped_original)
    # A stamp's own certificates may stand between it and the entry that it names.
    last = max(json.loads(body)["entry"] for kind, body, _ in rows if kind == "stamp")
    rebuilt = rehashed(data.draw(tampered(rows[:last]))[0] + rows[last:])
    assume(rebuilt != rows)
    overwrite(stamped, rebuilt)
    assert not foreseal.verify(stamped)


def test_a_sound_copy_checked_before_does_not_vouch_for_lost_certificates(stamped, trusted):
    rows = rows_of(stamped)
    first = next(place for place, row in enumerate(rows) if row[0] == "stamp")
    overwrite(stamped, rows[: first + 1])
    assert foreseal.verify(stamped)
    overwrite(stamped, rehashed([row for row in rows[: first + 1] if row[0] != "content"]))
    assert statuses(foreseal.verify(stamped))[:2] == ["passed", "failed"]


def test_a_chain_rebuilt_without_its_stamps_proves_nothing(stamped, trusted):
    head = rows_of(stamped)[-1][2]
    overwrite(stamped, rehashed([row for row in rows_of(stamped) if row[0] != "stamp"]))
    assert foreseal.verify(stamped).timing == "stated"
    assert not foreseal.verify(stamped, head)


def test_a_published_hash_may_be_earlier_and_exposes_a_cut_tail(cli, stamped):
    rows = rows_of(stamped)
    overwrite(stamped, rows[:-4])
    assert "unfinished" in cli("verify", stamped).out
    assert "is entry 10's" in cli("verify", stamped, "--head", f" {rows[9][2].upper()}").out
    cut = cli("verify", stamped, "--head", rows[-2][2])
    assert (cut.status, "tail was cut" in cut.err) == (1, True)
    assert cli("verify", stamped, "--head", rows[9][2][:8]).status == 2


def test_a_deleted_entry_is_named(cli, stamped):
    sql(stamped, "DELETE FROM entries WHERE seq = 12")
    done = cli("verify", stamped, "--json")
    assert done.status == 1
    assert json.loads(done.out)["checks"][0]["entry"] == 12
    assert "entry 12: it is missing" in done.err


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE entries RENAME TO kept; CREATE VIEW entries AS SELECT * FROM kept",
        "UPDATE entries SET type = CAST(type AS BLOB) WHERE seq = 5",
        # An index that leaves a forecast out, under the name and text of the true one.
        "DROP INDEX entries_by_type; CREATE INDEX entries_by_type ON entries (type) WHERE seq != 5;"
        "PRAGMA writable_schema = ON; UPDATE sqlite_master "
        "SET sql = 'CREATE INDEX entries_by_type ON entries (type)' WHERE type = 'index'",
        "DROP TABLE entries",
    ],
)
def test_the_file_cannot_hide_an_entry_from_the_report(stamped, script):
    sql(stamped, script)
    assert statuses(foreseal.verify(stamped))[0] == "failed"


@pytest.mark.parametrize("kept", [0, 10, 100, 4096, 20_000, -4096, -1])
def test_a_truncated_ledger_fails(cli, stamped, kept):
    stamped.write_bytes(stamped.read_bytes()[:kept])
    assert cli("verify", stamped).status == 1


@pytest.mark.parametrize("body", ["", "[]", "{}", "not json", '{"question": 1, "entry": "x"}'])
@pytest.mark.parametrize("entry_type", ["study", "question", "outcome", "stamp", "amendment"])
def test_a_malformed_entry_in_a_sound_chain_fails_cleanly(cli, stamped, entry_type, body):
    overwrite(stamped, rehashed([*rows_of(stamped), (entry_type, body, "")]))
    assert cli("verify", stamped).status == 1


def test_a_newer_format_is_refused(cli, stamped):
    sql(stamped, "PRAGMA user_version = 3")
    done = cli("verify", stamped)
    assert (done.status, "Upgrade foreseal" in done.err) == (2, True)


def test_a_path_that_is_neither_is_bad_input(cli, tmp_path):
    (tmp_path / "notes.ledger").write_text("2024-01-01 rent 900")
    sql(tmp_path / "other.db", "CREATE TABLE t (a)")
    for name in ("notes.ledger", "other.db", "absent", "absent.toml", "."):
        assert cli("verify", tmp_path / name).status == 2


def test_a_study_file_stands_for_its_ledger_and_is_not_read(stamped):
    stamped.with_suffix(".toml").write_text("not even TOML")
    assert foreseal.verify(stamped.with_suffix(".toml"))


def test_a_running_study_verifies_and_exports(tmp_path):
    contest = Contest()
    with writing(tmp_path / "study.ledger") as ledger:
        assert foreseal.verify(ledger.path).timing is None
        ledger.append([*contest.registration(), *contest.sealed(0)])
        assert (
            "1 still open; the study is unfinished" in foreseal.verify(ledger.path).checks[4].detail
        )
        assert foreseal.verify(foreseal.export(ledger.path, tmp_path / "out"))


def test_verifying_leaves_the_file_as_it_was(tmp_path):
    path = written(tmp_path / "study.ledger", Contest(hours=1500).drafts())
    (tmp_path / "copy").mkdir()
    copy = shutil.copy(path, tmp_path / "copy/study.ledger")
    assert foreseal.verify(copy).checks[4].detail.startswith("1,500 rounds")
    assert [each.read_bytes() for each in copy.parent.iterdir()] == [path.read_bytes()]


@pytest.mark.parametrize("entry_type", ["study", "question", "forecast"])
@pytest.mark.parametrize("body", ["x", "{x"])
def test_reporting_on_a_damaged_entry_gives_one_message(cli, stamped, entry_type, body):
    sql(stamped, f"UPDATE entries SET body = '{body}' WHERE type = '{entry_type}'")
    done = cli("report", stamped)
    assert done.status in (1, 2)
    assert "is damaged" in done.err


def test_a_reader_in_another_process_leaves_the_writers_log(tmp_path):
    path = tmp_path / "study.ledger"
    reader = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); "
    reader += "c.execute('SELECT * FROM entries').fetchall(); c.close()"
    with writing(path) as ledger:
        ledger.append([("note", {})])
        assert find_ledger(path) == path
        subprocess.run([sys.executable, "-c", reader, path], check=True)
        assert path.with_name("study.ledger-wal").exists()
