"""The command that shows the forecasts of open questions."""

from pathlib import Path

from foreseal.api import predicting
from foreseal.cli.output import note, present_exhibit, print_json, prints_aside
from foreseal.errors import InputError
from foreseal.hashing import as_json
from foreseal.read.writing import csv_bytes
from foreseal.reporting.predictions import prediction_tables
from foreseal.study import load_study


def predict(
    study: Path,
    *,
    json: bool = False,
    csv: Path | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> None:
    """Show each forecaster's answer to the questions that are still open.

    Parameters
    ----------
    study
        The study file.
    json
        Print JSON.
    csv
        Write the table to this CSV file too.
    max_calls
        Make at most this many calls to language models.
    max_cost
        Start no further call once the answers have cost this much.
    """
    loaded = load_study(study)
    own = (study, Path(str(loaded.ledger)), *loaded.files())
    if csv and csv.resolve() in (path.resolve() for path in own):
        raise InputError(f"{csv} is one of the study's own files. Give --csv another name.")
    with prints_aside():
        frame = predicting.predict(loaded, max_calls=max_calls, max_cost=max_cost)
    if json:
        print_json({"forecasts": as_json(frame.to_dicts())})
    else:
        present_exhibit(prediction_tables(frame))
    if csv:
        csv.write_bytes(csv_bytes(frame))
        note(f"Table: {csv}")
