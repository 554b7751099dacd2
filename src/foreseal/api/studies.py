"""From a study to a verdict, by a backtest."""

import inspect
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from foreseal.api.judging import judged, proven_replay
from foreseal.core.protocol import Exhibit
from foreseal.engine import registration
from foreseal.engine.backtest import backtest
from foreseal.engine.estimate import Calls, planned_calls
from foreseal.engine.executors import chosen_executor
from foreseal.engine.series import own_score_of, tuned_series
from foreseal.errors import InputError
from foreseal.kinds.interface import find_kind, load_kind
from foreseal.ledger.store import Head, reading, reading_if_any, writing
from foreseal.progress import progress
from foreseal.read.writing import template_bytes
from foreseal.reporting.evaluation import Evaluation
from foreseal.study import LedgerPlace, Study, StudyLike, find_ledger, load_study, template_path


class Registered(NamedTuple):
    version: int
    ledger: LedgerPlace
    head: Head


def init(kind: str, path: str | Path = "study.toml") -> list[Path]:
    """Write a commented study file and an empty record template beside it.

    Parameters
    ----------
    kind
        "football", "market" or "questions".
    path
        The study file to write, or a folder for study.toml. An existing file is never replaced.

    Returns
    -------
    list of Path
        The study file, in which each value to supply says FILL IN, and the template.

    Examples
    --------
    >>> [path.name for path in foreseal.init("football", "league.toml")]
    ['league.toml', 'league-record.csv']
    """
    kind, study = kind.strip().lower(), Path(path)
    found = find_kind(kind)
    text = Path(inspect.getfile(found)).with_name("template.toml").read_text("utf-8")
    study = study / "study.toml" if study.is_dir() else study.with_suffix(".toml")
    if study.exists():
        raise InputError(f"{study} exists already. Name another file: foreseal init {kind} FILE")
    study.parent.mkdir(parents=True, exist_ok=True)
    study.write_text(text, "utf-8")
    record = template_path(study)
    if not record.exists():
        record.write_bytes(template_bytes(found.target.columns))
    return [study, record]


@progress("Reading the data")
def audit(study: StudyLike) -> Exhibit:
    """Check a study's data, and count every row that it leaves out.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.

    Returns
    -------
    Exhibit
        What was read and what is wrong with it, as `lines` and `tables`.

    Examples
    --------
    >>> foreseal.audit("study.toml").tables["Outcomes"][-1]
    {'outcome': 'open', 'questions': 1}
    """
    return load_kind(load_study(study)).audit()


@progress("Registering")
def register(study: StudyLike) -> Registered:
    """Freeze a study's protocol in its ledger. Registering it again unchanged adds nothing.

    `run`, `live` and `tune` do this if need be.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.

    Returns
    -------
    Registered
        The study's `version`, its `ledger`, and the `head` whose hash can be published.

    Examples
    --------
    >>> foreseal.register("study.toml").version
    1
    """
    now = datetime.now(UTC)
    loaded = load_study(study)
    data = load_kind(loaded, live=loaded.plan.first > now)
    all_series = tuned_series(data, untuned_ok=True)
    with writing(loaded.ledger) as ledger:
        version = registration.register(ledger, data, all_series, now)
        if data.live or version.mode == "live":
            from foreseal.ledger.stamper import stamp_now

            stamp_now(ledger, loaded.plan.stamps)
        return Registered(version.number, loaded.ledger, ledger.head())


@progress("Running the study")
def run(
    study: StudyLike,
    *,
    executor: Executor | None = None,
    scheduler: str | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    by: Sequence[str] = (),
) -> Evaluation:
    """Run or resume a backtest, and judge it. Only what the ledger lacks is asked.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    executor
        Any `concurrent.futures` executor to compute on. By default, built-in models move to local
        processes where that pays.
    scheduler
        The address of a Dask scheduler to compute on.
    max_calls
        The most calls to `chat` and `local` models in this run. Each sample and search is one.
    max_cost
        No further question is put to them once this run's answers have cost so much.
    by
        Columns to break the scores down by, or day, week, month, quarter or year.

    Returns
    -------
    Evaluation
        Each forecaster's verdict and scores, and the report.

    Raises
    ------
    InputError
        Where the study cannot be run, or a forecaster keeps failing. Answers so far are kept.

    Notes
    -----
    Without an executor, built-in models move to local processes once more than three seconds of
    work are left. Each forecaster's whole walk goes to one worker, and one process writes the
    ledger, so the record is the same either way. Workers are sent the data. They need the same
    foreseal, and any file that the study names for a function at the same path. Language models
    are always called from the process that writes the ledger.

    polars does not survive a fork. A worker that was forked after polars had been used raises
    `InputError`, so start workers with `multiprocessing.get_context("spawn")`.

    Examples
    --------
    >>> foreseal.run("study.toml").verdicts["forecaster", "verdict"].rows()
    [('mine', 'better')]
    """
    check_budget(max_calls, max_cost)
    data = load_kind(load_study(study))
    all_series = tuned_series(data)
    with chosen_executor(executor, scheduler) as workers, writing(data.study.ledger) as ledger:
        backtest(ledger, data, all_series, workers, max_calls, max_cost)
    loaded, score, captions = data.study, own_score_of(data)[0], data.texts()
    # The views of a large study take as much memory as its record, which is read next.
    del data, all_series
    return replace(judged(*proven_replay(loaded, None, score), by), captions=captions)


def check_budget(max_calls: int | None, max_cost: float | None) -> None:
    for flag, limit in {"--max-calls": max_calls, "--max-cost": max_cost}.items():
        if limit is not None and not limit >= 0:
            raise InputError(f"{flag} cannot be negative.")


@progress("Writing prompts")
def dry_run(study: StudyLike) -> Calls:
    """Return the calls to language models that `run` would make. Nothing is sent or written.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.

    Returns
    -------
    list of Call
        Each has its `forecaster`, `question` and `prompt`. The list's `usage` estimates each
        forecaster's `calls`, `input_tokens`, `output_tokens` and `cost`.

    Examples
    --------
    >>> gpt = {"model": "chat", "url": "https://api.openai.com/v1", "id": "gpt-4o-2024-08-06"}
    >>> study = foreseal.Study("study.toml", forecasters={"gpt": gpt})
    >>> calls = foreseal.dry_run(study)
    >>> len(calls), "Will it rain tomorrow?" in calls[0].prompt
    (366, True)
    """
    data = load_kind(load_study(study))
    with reading_if_any(data.study.ledger) as ledger:
        return planned_calls(ledger, data, tuned_series(data))


@progress("Reading the ledger")
def report(study: StudyLike, *, version: int | None = None, by: Sequence[str] = ()) -> Evaluation:
    """Judge what a study's ledger holds. This runs none of its code and contacts no host.

    A score that is the study's own code gives way to the default, with a warning.

    Parameters
    ----------
    study
        A `Study`, a study file or a ledger.
    version
        An earlier version of the study. The default is the latest.
    by
        Columns to break the scores down by, or day, week, month, quarter or year.

    Returns
    -------
    Evaluation
        Each forecaster's verdict and scores, and the report.

    Examples
    --------
    >>> _ = foreseal.run("study.toml")
    >>> foreseal.report("study.ledger").save("report.html").name
    'report.html'
    """
    evaluation = judged(*proven_replay(study, version), by)
    sealed = {} if evaluation.protocol.replayed else _sealed_words(study)
    return replace(evaluation, captions={**_captions(study), **sealed})


def _sealed_words(study: StudyLike) -> Mapping[str, str]:
    with reading(find_ledger(study)) as ledger:
        asked = (body for _, body in ledger.entries("question"))
        return {body["question"]: str(body["text"]) for body in asked if "text" in body}


def _captions(study: StudyLike) -> Mapping[str, str]:
    """A backtest's ledger lacks its questions' wording. Reading a bank runs no study's code."""
    if isinstance(study, Study) or Path(study).suffix == ".toml":
        with suppress(InputError, OSError):
            loaded = load_study(study)
            return load_kind(loaded).texts() if loaded.plan.kind == "questions" else {}
    return {}
