"""What users stored with a released foreseal must verify and resume in every later one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import foreseal
from foreseal.ledger.folder import LEDGER
from tests.kinds.questions.studies import write_study
from tests.ledger.contest import rows_of

BACKTESTS = ("questions", "football", "quantiles")
VERIFY = """
import json, sys, foreseal
print(json.dumps([foreseal.verify(folder).to_dict() for folder in sys.argv[1:]]))
"""


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format-1-studies.zip"), tmp_path)
    monkeypatch.setenv("FORESEAL_ROOTS", str(tmp_path / "root.pem"))
    return tmp_path


@pytest.mark.parametrize("name", ["live", *BACKTESTS])
def test_a_stored_export_verifies_and_gives_its_ledgers_findings(stored, name):
    export = stored / name / "export"
    found = foreseal.verify(export, report=stored / "page.html")
    assert (found.failures, found.timing) == ([], "stamped" if name == "live" else "replayed")
    assert (stored / "page.html").read_text("utf-8").startswith("<!doctype html>")
    judged = foreseal.evaluate(export / "record.csv").to_dict()
    reported = foreseal.report(export / LEDGER).to_dict()
    # That release left what models used in the ledger, and out of record.csv.
    used = [each["usage"] for each in reported["forecasters"].values()]
    assert any(used) == (name in ("live", "questions"))
    for each in reported["forecasters"].values():
        each["usage"] = None
    assert judged == reported


@pytest.mark.parametrize("name", BACKTESTS)
def test_a_stored_study_resumes_without_asking_again(stored, name):
    ledger = shutil.copy(stored / name / "export" / LEDGER, stored / name)
    before = rows_of(ledger)
    assert not foreseal.dry_run(stored / name / "study.toml")
    foreseal.run(stored / name / "study.toml")
    assert rows_of(ledger)[: len(before)] == before
    assert {entry_type for entry_type, _, _ in rows_of(ledger)[len(before) :]} <= {"exhibit"}
    assert foreseal.verify(foreseal.export(ledger, stored / "again")).checks[7].status == "passed"


def test_the_stored_samples_of_format_2_verify_and_resume(tmp_path, monkeypatch):
    """A rehearsal with an amendment and a lost stamp, and a bank of three types of question."""
    shutil.unpack_archive(Path(__file__).with_name("format-2.zip"), tmp_path)
    monkeypatch.setenv("FORESEAL_ROOTS", str(tmp_path / "root.pem"))
    for name, questions in (("live", 4), ("typed", 24)):
        export = tmp_path / name / "export"
        assert foreseal.verify(export).failures == []
        assert foreseal.evaluate(export / "record.csv").findings.questions.total == questions
    assert foreseal.report(tmp_path / "live/export" / LEDGER).findings.proof.proven == 3
    before = rows_of(ledger := shutil.copy(export / LEDGER, export.parent))
    foreseal.run(export.with_name("study.toml"))
    assert {entry_type for entry_type, _, _ in rows_of(ledger)[len(before) :]} <= {"exhibit"}


@pytest.mark.parametrize(
    ("file", "old", "new", "flips"),
    [
        ("reporting/templates/report.css", "{", "{ /* reworded */", False),
        ("reporting/sentences.py", "Better than", "Ahead of", False),
        ("stats/method.py", "level: float = 0.05", "level: float = 1e-12", True),
    ],
)
def test_exports_verify_after_a_change_of_code(stored, file, old, new, flips):
    exports = [stored / name / "export" for name in ("live", "questions")]
    exports += [foreseal.export(each / LEDGER, each.with_name("today")) for each in exports]
    package = shutil.copytree(Path(foreseal.__file__).parent, stored / "later" / "foreseal")
    text = (package / file).read_text("utf-8")
    assert old in text
    (package / file).write_text(text.replace(old, new, 1), "utf-8")
    environment = {**os.environ, "PYTHONPATH": str(package.parent)}
    said = subprocess.check_output([sys.executable, "-c", VERIFY, *exports], env=environment)
    found = json.loads(said)
    assert [each["timing"] for each in found] == ["stamped", "replayed"] * 2
    assert {(each["ok"], each["checks"][7]["status"]) for each in found} == {(True, "not proven")}
    assert any(each["verdict"] != each["published"] for each in found[-1]["verdicts"]) == flips


def test_an_upgrade_is_named_where_it_may_be_why_rows_changed(tmp_path, monkeypatch, caplog):
    bank = "question,text,asked_at,resolved_at,outcome\nq,Up?,2020-07-10,2020-07-11,{}"
    with monkeypatch.context() as released:
        released.setattr("foreseal.engine.registration.__version__", "0.1.0")
        foreseal.run(write_study(tmp_path, bank.format("yes")))
    foreseal.run(write_study(tmp_path, bank.format("no")))
    assert "The data, or how it is read since 0.1.0, changed" in caplog.text
