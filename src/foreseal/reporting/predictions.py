"""The forecasts of open questions, as tables for the terminal."""

import re
import shutil
from collections import defaultdict
from typing import Any

import polars as pl

from foreseal.core.protocol import Exhibit
from foreseal.plurals import counted
from foreseal.reporting.figures import heading, width

# What a figure and the gaps before it take of a line.
_FIGURE_WIDTH = 14


def prediction_tables(frame: pl.DataFrame) -> Exhibit:
    """One table has every answer, and what the kind derives from them follows question by question.

    Where a match has several questions, or ids are too long, the answers go there too.
    """
    start, end = frame.columns.index("opens_at") + 1, frame.columns.index("problem")
    answers, derived = frame.columns[start:end], frame.columns[end + 1 :]
    titled = frame.select("question", "title").filter(pl.col("title") != pl.col("question"))
    tables = {"Questions": titled.unique(maintain_order=True).to_dicts()}
    answered = frame.filter(pl.col("problem").is_null())
    subject = "match" if "match" in derived else "question"
    if subject == "question" and _fits(frame):
        tables["Forecasts"], answers = (
            frame.select("question", "forecaster", *answers).to_dicts(),
            [],
        )
    for (caption,), rows in answered.group_by(subject, maintain_order=True):
        tables[caption] = _figures(caption, rows, answers, derived)
    failed = frame.drop_nulls("problem").group_by("forecaster", "problem", maintain_order=True)
    tables["No answer"] = failed.agg(questions=pl.len()).to_dicts()
    title = counted(frame["question"].n_unique(), "open question")
    return Exhibit(title, [], {caption: rows for caption, rows in tables.items() if rows})


def _fits(frame: pl.DataFrame) -> bool:
    widest = (max(map(width, [name, *frame[name]])) for name in ("question", "forecaster"))
    return sum(widest) + _FIGURE_WIDTH <= shutil.get_terminal_size().columns


def _figures(
    caption: str, rows: pl.DataFrame, answers: list[str], derived: list[str]
) -> list[dict[str, Any]]:
    """Return a row for each figure, but none for what the caption says already."""
    figures = defaultdict[str, dict[str, Any]](dict)
    for columns in (answers, derived):
        for row in rows.iter_rows(named=True):
            market = row["question"].removeprefix(caption).lstrip(":") if columns is answers else ""
            for column in columns:
                if (value := row[column]) is not None and not (
                    type(value) is str and value in caption
                ):
                    # The space keeps a name from being capitalised like other headings.
                    figures[_label(column) + market].setdefault(f" {row['forecaster']}", value)
    blank = dict.fromkeys(f" {name}" for name in rows["forecaster"])
    return [{" ": label, **blank, **cells} for label, cells in figures.items()]


def _label(key: str) -> str:
    """
    >>> _label("over_2_5")
    'Over 2.5'
    """
    return re.sub(r"(?<=\d) (?=\d)", ".", heading(key))
