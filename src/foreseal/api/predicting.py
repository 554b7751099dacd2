"""A study's forecasts of the questions that are still open."""

import logging
from typing import Any

import polars as pl

from foreseal.api.studies import check_budget
from foreseal.core.times import TIME
from foreseal.engine.prediction import Prediction, predictions
from foreseal.kinds.interface import Kind
from foreseal.progress import progress
from foreseal.study import StudyLike, load_study

log = logging.getLogger("foreseal")


@progress("Predicting")
def predict(
    study: StudyLike, *, max_calls: int | None = None, max_cost: float | None = None
) -> pl.DataFrame:
    """Return each forecaster's answer to each open question of a study.

    Those are the test period's or, if it has none, the ones after it. Nothing is judged, and the
    period's other questions are not asked.

    Parameters
    ----------
    study
        A `Study`, or the path of a study file.
    max_calls
        The most calls to `chat` and `local` models.
    max_cost
        Start no further call once the answers have cost this much.

    Returns
    -------
    polars.DataFrame
        `question`, its `title`, `forecaster`, `asked_at`, `opens_at`, the forecast's columns as
        in a record, such as `p` or `p_H`, the `problem` if there is no answer, and what the kind
        adds, such as fair odds.

    Examples
    --------
    >>> foreseal.predict("study.toml")["question", "forecaster"].rows()
    [('rain-2024-12-31', 'mine')]
    """
    check_budget(max_calls, max_cost)
    data, found = predictions(load_study(study), max_calls, max_cost)
    questions = {each.question.id: each.question for each in found}
    for caution in data.cautions(list(questions.values())):
        log.warning(caution)
    if not found and max_calls != 0 and max_cost != 0:
        log.warning("No question is open. Add some with no outcome to the data, or move `end`.")
    types = (each.question.type or data.target for each in found)
    answers = [*data.target.columns, *(column for own in types for column in own.columns)]
    schema: dict[str, Any] = dict.fromkeys(("question", "title", "forecaster"), pl.String)
    schema |= dict.fromkeys(("asked_at", "opens_at"), TIME)
    schema |= dict.fromkeys(answers, pl.Float64) | {"problem": pl.String}
    rows = [_row(data, each) for each in found]
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return pl.concat([pl.DataFrame(schema=schema), frame], how="diagonal_relaxed")


def _row(data: Kind[Any], prediction: Prediction) -> dict[str, Any]:
    question, forecaster, forecast = prediction
    columns = (question.type or data.target).columns
    return {
        "question": question.id,
        "title": data.caption(question, {})[0],
        "forecaster": forecaster,
        "asked_at": question.asked_at,
        "opens_at": question.opens_at,
        **dict(zip(columns, forecast.values or (), strict=False)),
        "problem": forecast.problem,
        **data.quotes(question, forecast),
    }
