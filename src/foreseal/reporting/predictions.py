"""The forecasts of open questions, as tables for the terminal."""

import re
from typing import Any

import polars as pl

from foreseal.core.protocol import Exhibit
from foreseal.plurals import counted
from foreseal.reporting.figures import heading


def prediction_tables(frame: pl.DataFrame) -> Exhibit:
    """One table has every answer. What the kind derives from them follows, question by question."""
    end = frame.columns.index("problem") + 1
    titled = frame.select("question", "title").filter(pl.col("title") != pl.col("question"))
    answers = frame[:, :end].drop("title", "asked_at", "opens_at")
    tables = {
        "Questions": titled.unique(maintain_order=True).to_dicts(),
        "Forecasts": answers.select(each.name for each in answers if each.count()).to_dicts(),
    }
    answered = frame.filter(pl.col("problem").is_null())
    for (question,), rows in answered.group_by("question", maintain_order=True):
        tables[question] = _derived(question, rows["forecaster"], rows[:, end:])
    title = counted(frame["question"].n_unique(), "open question")
    return Exhibit(title, [], {caption: rows for caption, rows in tables.items() if rows})


def _derived(question: str, forecasters: pl.Series, added: pl.DataFrame) -> list[dict[str, Any]]:
    """Return a row for each figure, but none for what the question's id says already."""
    # The space keeps a name from being capitalised like other headings.
    names = [f" {name}" for name in forecasters]
    return [
        {" ": _label(column.name), **dict(zip(names, column, strict=True))}
        for column in added
        if column.count() and (column.dtype != pl.String or str(column[0]) not in question)
    ]


def _label(key: str) -> str:
    """
    >>> _label("over_2_5")
    'Over 2.5'
    """
    return re.sub(r"(?<=\d) (?=\d)", ".", heading(key))
