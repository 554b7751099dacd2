"""Kills and a full disk lose nothing that was acknowledged."""

import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import time

import pytest

import foreseal
from foreseal.ledger.store import encoded, reading, writing
from tests.engine.lab import Lab, generated_bank
from tests.ledger.contest import Contest, rows_of, written

# For each line on stdin, a child resumes the ledger and is killed that many seconds later. This
# process has no threads, so it can fork; starting a new Python each time would take far longer.
KILLER = """
import os, signal, sys, time
from pathlib import Path
import filelock
from foreseal.ledger.store import encoded, writing

def write(path, acknowledge):
    while True:
        with writing(path) as ledger:
            for size in (1, 3000, 100):
                ledger.append([("packet", {"packet": "x" * size})] * 3)
                os.write(acknowledge, ledger.head().hash.encode())

for line in sys.stdin:
    path, seconds = line.rsplit(maxsplit=1)
    heard, acknowledge = os.pipe()
    if not (child := os.fork()):
        write(Path(path), acknowledge)
    os.close(acknowledge)
    with open(heard) as hashes:
        time.sleep(float(seconds))
        os.kill(child, signal.SIGKILL)
        print(os.waitpid(child, 0)[1], hashes.read()[-64:], flush=True)
"""
SLOW = """
import time
from pathlib import Path

def constant(question, view):
    Path(__file__).with_name("asked").touch()
    time.sleep(0.002)
    return view.counts[1] / (sum(view.counts) + 1)
"""


def command(*arguments, **options):
    line = [sys.executable, "-m", "foreseal", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)


def test_two_hundred_kills_lose_nothing_that_was_acknowledged(tmp_path):
    rng, acknowledged, lively = random.Random(8), {}, 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:
        # Kills that fall before a ledger is there at all are extra.
        kills, patience = 0, 0.02
        while kills < 200 or lively < 50:
            path = tmp_path / f"{kills // 10}.ledger"
            print(path, rng.random() * patience, file=killer.stdin, flush=True)
            status, *latest = killer.stdout.readline().split()
            assert status == "9"
            patience *= 0.9 if latest else 1.1
            if path.exists():
                acknowledged[path] = latest[0] if latest else acknowledged.get(path)
                found = foreseal.verify(path, acknowledged[path])
                # A ledger that was killed before its first entry proves nothing.
                assert found or not (acknowledged[path] or found.head.seq), found.failures
                assert found.head.seq % 3 == 0
                kills, lively = kills + 1, lively + len(latest)


def test_a_killed_run_verifies_and_resumes_to_the_same_result(tmp_path):
    whole, killed = (Lab(tmp_path / name, code=SLOW) for name in ("whole", "killed"))
    for lab in (whole, killed):
        lab.write_bank(generated_bank(range(730)))
    head = None
    for delay in (0, 0.05, 0.15):
        (asked := killed.folder / "asked").unlink(missing_ok=True)
        with command("run", killed.study) as run:
            while not asked.exists() and run.poll() is None:
                time.sleep(0.005)
            time.sleep(delay)
            run.kill()
        found = foreseal.verify(killed.study, head)
        assert found, found.failures
        head = found.head.hash
    assert foreseal.run(killed.study).to_dict() == foreseal.run(whole.study).to_dict()
    assert foreseal.verify(killed.study, head)


def test_a_terminated_run_leaves_every_entry_in_the_one_file(tmp_path):
    lab = Lab(tmp_path / "lab", code=SLOW.replace("0.002", "0.05"))
    with command("run", lab.study) as run:
        while not (lab.folder / "asked").exists():
            time.sleep(0.005)
        time.sleep(0.3)
        run.terminate()
        assert (run.wait(), b"Traceback" in run.stderr.read()) == (143, False)
    alone = shutil.copy(lab.folder / "study.ledger", tmp_path)
    assert rows_of(alone) == rows_of(lab.folder / "study.ledger")
    assert "forecast" in {entry_type for entry_type, _, _ in rows_of(alone)}


def test_a_ledger_with_no_entries_does_not_verify(tmp_path):
    (failure,) = foreseal.verify(written(tmp_path / "study.ledger", [])).failures
    assert "study.ledger-wal" in failure.detail


def test_a_full_database_keeps_what_was_acknowledged(tmp_path):
    drafts, path = list(Contest(hours=200).drafts()), tmp_path / "study.ledger"

    def fill():
        with writing(path) as ledger:
            ledger.connection.execute("PRAGMA max_page_count = 5")
            while drafts:
                ledger.append(drafts[:4])
                del drafts[:4]

    with pytest.raises(foreseal.InputError, match="Free some disk space") as stop:
        fill()
    assert stop.value.__cause__.sqlite_errorcode == sqlite3.SQLITE_FULL
    assert len(rows_of(path)) + len(drafts) == 803
    with writing(path) as ledger:
        ledger.append(drafts)
    assert foreseal.verify(path).checks[4].detail == "200 rounds, 0 still open"


def test_a_run_that_cannot_write_says_so_and_resumes(tmp_path):
    """A limit on file sizes makes the kernel refuse writes, as a full disk does."""
    whole, starved = (Lab(tmp_path / name) for name in ("whole", "starved"))
    for limit in (5_000, 40_000, 120_000):

        def starve(limit=limit):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        with command("run", starved.study, preexec_fn=starve) as run:
            said = run.stderr.read().decode()
        assert (run.returncode, "Traceback" in said) == (2, False)
        assert not starved.study.with_suffix(".ledger").exists() or foreseal.verify(starved.study)
    with reading(starved.study.with_suffix(".ledger")) as ledger:
        head = ledger.head()
    assert head.seq > 0
    assert foreseal.run(starved.study).to_dict() == foreseal.run(whole.study).to_dict()
    assert foreseal.verify(starved.study, head.hash)


def test_a_reader_does_not_hold_up_a_study_that_resumes(tmp_path):
    contest = Contest()
    path = written(tmp_path / "study.ledger", contest.registration())
    with reading(path) as snapshot:
        written(path, contest.sealed(0))
        assert snapshot.head().seq == 2
    assert len(rows_of(path)) == 5


def test_a_new_ledger_ignores_the_log_of_one_that_was_deleted(tmp_path):
    with writing(tmp_path / "old.ledger") as ledger:
        ledger.append(Contest().drafts())
        (tmp_path / "new.ledger-wal").write_bytes((tmp_path / "old.ledger-wal").read_bytes())
    assert len(rows_of(written(tmp_path / "new.ledger", Contest().registration()))) == 2


def test_a_second_writer_is_refused_under_any_name(tmp_path):
    (tmp_path / "alias.ledger").symlink_to(tmp_path / "study.ledger")
    refused = pytest.raises(foreseal.InputError, match="another process")
    with writing(tmp_path / "study.ledger"), refused, writing(tmp_path / "alias.ledger"):
        pass


def test_writing_behind_makes_the_same_chain(tmp_path):
    drafts, rng = list(Contest(hours=3000).drafts()), random.Random(3)
    direct = written(tmp_path / "direct.ledger", drafts)
    with writing(tmp_path / "behind.ledger") as ledger:
        done = 0
        while done < len(drafts):
            size = rng.choice([0, 1, 7, 900])
            if rng.random() < 0.25:
                ledger.append(drafts[done : done + size])
            else:
                ledger.append_behind(map(encoded, drafts[done : done + size]))
            done = min(done + size, len(drafts))
            if rng.random() < 0.2:
                assert ledger.head().seq == done
    assert rows_of(tmp_path / "behind.ledger") == rows_of(direct)


def test_nothing_follows_a_write_that_failed_behind(tmp_path):
    path, registration = tmp_path / "study.ledger", list(Contest().registration())

    def overfill():
        with writing(path) as ledger:
            ledger.connection.execute("PRAGMA max_page_count = 5")
            ledger.append_behind(map(encoded, registration))
            ledger.append_behind([encoded(("packet", {"packet": "x" * 1_000_000}))])
            ledger.append_behind([encoded(("packet", {"packet": "small enough"}))])

    with pytest.raises(foreseal.InputError, match="Free some disk space"):
        overfill()
    assert len(rows_of(path)) == len(registration)
    assert foreseal.verify(path)


def test_what_waits_behind_is_written_with_no_further_call(tmp_path):
    path, drafts = tmp_path / "study.ledger", list(Contest(hours=3000).drafts())
    with writing(path) as ledger:
        for start in range(0, len(drafts), 200):
            ledger.append_behind(map(encoded, drafts[start : start + 200]))
        deadline = time.monotonic() + 30
        while len(rows_of(path)) < len(drafts) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert len(rows_of(path)) == len(drafts)
