"""The commands that take a study from its file to its report and its proof."""

from collections.abc import Iterator
from pathlib import Path

import foreseal
from foreseal.api import studies
from foreseal.cli.output import Details, NoText, present, present_exhibit, print_json, prints_aside
from foreseal.engine.estimate import Calls
from foreseal.errors import CheckFailedError
from foreseal.ledger.checks import Verification
from foreseal.ledger.folder import LEDGER
from foreseal.ledger.store import reading
from foreseal.plurals import counted
from foreseal.reporting.figures import printable


def init(kind: str, path: Path = Path("study.toml")) -> None:
    """Write a commented study file and an empty record template.

    Parameters
    ----------
    kind
        football, market or questions.
    path
        The study file to write.
    """
    study, record = studies.init(kind, path)
    # The market's template is a live contest, and has no data to run on.
    command = "live --dry-run" if kind.strip().lower() == "market" else "run"
    print(f"Wrote {study}. Fill it in, then: foreseal {command} {study}")
    print(f"Wrote {record}, for forecasts made elsewhere: foreseal evaluate {record}")


def audit(study: Path, *, json: bool = False) -> None:
    """Check a study's data before any model sees it.

    Parameters
    ----------
    study
        The study file.
    json
        Print JSON.
    """
    present_exhibit(studies.audit(study), json=json)


def register(study: Path, *, json: bool = False) -> None:
    """Freeze a study's protocol in its ledger.

    Parameters
    ----------
    study
        The study file.
    json
        Print JSON.
    """
    version, ledger, head = studies.register(study)
    if json:
        print_json({"version": version, "ledger": str(ledger), "head": head.hash})
    else:
        print(f"Version {version} is registered in {ledger}.\nHead: {head.hash}")


def run(
    study: Path,
    *,
    no_text: NoText = False,
    details: Details = False,
    json: bool = False,
    report: Path | None = None,
    by: tuple[str, ...] = (),
    dry_run: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    scheduler: str | None = None,
) -> None:
    """Run or resume a backtest, and judge it.

    Parameters
    ----------
    study
        The study file.
    json
        Print JSON.
    report
        Write the HTML report to this file.
    by
        Break the scores down by a column, or by day, week, month, quarter or year.
    dry_run
        Print the prompts, estimate the calls, tokens and cost, and send nothing.
    max_calls
        Make at most this many calls to language models. The next run goes on from there.
    max_cost
        Put no further question to them once this run has cost so much.
    scheduler
        The address of a Dask scheduler to compute on.
    """
    if not dry_run:
        with prints_aside():
            evaluation = studies.run(
                study, scheduler=scheduler, max_calls=max_calls, max_cost=max_cost, by=by
            )
        present(evaluation, json=json, report=report, details=details, no_text=no_text)
    else:
        _print_calls(studies.dry_run(study), json)


def _print_calls(calls: Calls, json: bool) -> None:
    total = sum(int(usage["calls"] or 0) for usage in calls.usage.values())
    if json:
        print_json({"calls": total, "usage": calls.usage, "prompts": [c._asdict() for c in calls]})
        return
    for call in calls:
        print(f"--- {call.forecaster}, {call.question}\n{call.prompt}\n")
    for name, usage in calls.usage.items():
        cost = "at no known price" if usage["cost"] is None else f"costing {usage['cost']:,.4f}"
        tokens = "{input_tokens:,} tokens in and {output_tokens:,} out".format_map(usage)
        print(f"{name}: about {counted(int(usage['calls'] or 0), 'call')}, {tokens}, {cost}.")
    print(f"{counted(total, 'call')} would be made.")


def report(
    study: Path,
    *,
    no_text: NoText = False,
    details: Details = False,
    json: bool = False,
    report: Path | None = None,
    study_version: int | None = None,
    by: tuple[str, ...] = (),
) -> None:
    """Judge what a study's ledger holds, and write the report.

    Parameters
    ----------
    study
        The study file, or its ledger.
    json
        Print JSON.
    report
        Where the HTML goes. By default it is NAME.html beside the study, unless --json is given.
    study_version
        An earlier version of the study.
    by
        Break the scores down by a column, or by day, week, month, quarter or year.
    """
    evaluation = studies.report(study, version=study_version, by=by)
    report = report or (None if json else study.with_suffix(".html"))
    present(evaluation, json=json, report=report, details=details, no_text=no_text)


def export(
    study: Path,
    dir: Path,
    /,
    *,
    study_version: int | None = None,
    root: list[Path] | None = None,
    json: bool = False,
) -> None:
    """Write a study's record, protocol, report and proof to a folder.

    Parameters
    ----------
    study
        The study file, its ledger, or a contest's page.
    dir
        The folder to write. An earlier export there is replaced, and other files are left alone.
    study_version
        The version of the study to publish. The default is the latest.
    root
        A root certificate to trust for timestamps. It can be repeated.
    json
        Print the folder and the head's hash as JSON.
    """
    folder = foreseal.export(study, dir, version=study_version, roots=root or ())
    with reading(folder / LEDGER) as ledger:
        head = ledger.head()
    if json:
        print_json({"folder": str(folder), "head": {"entry": head.seq, "hash": head.hash}})
    else:
        print(f"Exported to {folder}. Anyone can check it with `foreseal verify`.")
        print(f"Publish its head somewhere that you cannot edit: {head.hash}")


def verify(
    path: Path,
    /,
    *,
    head: str | None = None,
    root: list[Path] | None = None,
    report: Path | None = None,
    json: bool = False,
) -> None:
    """Check a ledger or an export, offline. The exit status is 1 if a check fails.

    Parameters
    ----------
    path
        An export's folder, a contest's page, a ledger, or the study file beside one.
    head
        A hash that was published elsewhere. The chain must hold it, which exposes a cut tail.
    root
        A root certificate to trust for timestamps. It can be repeated.
    report
        Draw the page from the verified record, and write it here.
    json
        Print the checks as JSON.
    """
    found = foreseal.verify(path, head, roots=root or (), report=report)
    if json:
        print_json(found.to_dict())
    else:
        # A stranger's text must not move the cursor, and so paint over a failure.
        print(*map(printable, _lines(found)), sep="\n")
    for check in found.failures:
        failure = f"check {check.number} ({check.name}) failed: {check.detail}."
        raise CheckFailedError(printable(failure))


def _lines(found: "Verification") -> Iterator[str]:
    for check in found.checks:
        status = check.status.upper() if check.status == "failed" else check.status
        yield f"{check.number}. {check.name}: {status}"
        yield f"   {check.detail}"
    if found.verdicts:
        yield from ("", "Verdicts, worked out here:")
    for name, verdict, published in found.verdicts:
        aside = "" if verdict == published else f" (published as {published or 'unjudged'})"
        yield f"- {name}: {verdict or 'unjudged'}{aside}"
    for title, claims in (("Proven:", found.proven), ("Not proven:", found.not_proven)):
        if claims:
            yield from ("", title, *(f"- {claim}" for claim in claims))
    if found.ok and found.head:
        yield from ("", f"Head: {found.head.hash}")
