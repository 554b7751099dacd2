"""The commands that prepare questions: bank and mask."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from cyclopts import Parameter

from foreseal.api import questions
from foreseal.cli.output import note
from foreseal.plurals import counted
from foreseal.progress import progress
from foreseal.read.writing import csv_bytes

_CLUES_SHOWN = 50


def mask(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    *,
    entities: list[Path] | None = None,
    column: list[str] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    all_clues: bool = False,
) -> None:
    """Print a file as CSV with its text masked, and list on stderr what could still identify it.

    Parameters
    ----------
    file
        A table with a `text` column, or - for standard input.
    entities
        Companies, with entity, name, ticker, and optionally from, to and aliases. Repeatable.
    column
        A column to mask in place of `text`. Repeatable.
    date_order
        How 03/04/2024 is written, where the file does not show it.
    all_clues
        List all that is left, and not only the commonest.
    """
    masked = questions.mask(file, entities or (), columns=column or (), date_order=date_order)
    _print_csv(masked.frame)
    if not entities:
        note("No companies were masked. List them with --entities.")
    shown = masked.clues if all_clues else masked.clues.head(_CLUES_SHOWN)
    lines = [f"  {clue} ({_rows(rows, first)})" for clue, rows, first in shown.iter_rows()]
    if hidden := len(masked.clues) - len(shown):
        lines.append(f"  and {hidden:,} more: --all-clues lists them")
    heading = "Left in the text, and could identify a question:"
    note("\n".join([heading, *lines]) if lines else "No name or event was found left in the text.")


def bank(
    *prices: Path,
    consensus: Path | None = None,
    headlines: Path | None = None,
    entities: list[Path] | None = None,
    sessions: int | None = None,
    every: int | None = None,
    measure: str = "a figure",
    hours: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
) -> None:
    """Print a bank of questions as CSV, from prices, consensus figures or headlines.

    Parameters
    ----------
    prices
        Files of closing prices, with date, ticker and close.
    consensus
        A table with ticker, reported_at, consensus and actual, to ask about in place of prices.
    headlines
        A table with published_at, headline and optionally ticker, to ask what follows each.
    entities
        The ticker history: entity, name, ticker, from and to; or date, old_ticker and new_ticker.
        Repeatable.
    sessions
        How many trading sessions ahead a question looks: by default 21, or 1 after a headline.
    every
        Sessions between one company's questions. By default, they do not overlap.
    measure
        What the consensus is of, such as "sales".
    hours
        When the exchange trades, as "09:30-16:00 America/New_York", to place headlines by.
    date_order
        How 03/04/2024 is written, where the file does not show it.
    """
    frame = questions.bank(
        prices,
        consensus=consensus,
        headlines=headlines,
        entities=entities or (),
        sessions=sessions,
        every=every,
        measure=measure,
        hours=hours,
        date_order=date_order,
    )
    _print_csv(frame)
    counts = frame["outcome"].fill_null("open").value_counts(sort=True).iter_rows()
    total = counted(len(frame), "question")
    note(", ".join([total, *(f"{n:,} {name}" for name, n in counts)]) + ".")
    if headlines:
        sizes = (frame[name].abs().mean() or 0 for name in ("reaction", "return"))
        note(
            "Prices moved {:.2%} on average before they could be traded (`reaction`), and {:.2%} "
            "afterwards (`return`). Outcomes rest on the return alone.".format(*sizes)
        )
    unlisted = frame["ticker"].filter(frame["entity"].str.contains(r" \(unlisted \d+\)$"))
    if tickers := ", ".join(unlisted.unique(maintain_order=True)):
        note(f"Priced on days when no listed company held the ticker, so kept apart: {tickers!r}.")


def _print_csv(frame: pl.DataFrame) -> None:
    with progress("Writing CSV"):
        content = csv_bytes(frame)
    sys.stdout.buffer.write(content)
    sys.stdout.flush()


def _rows(count: int, first: int) -> str:
    return f"row {first}" if count == 1 else f"{count:,} rows, from row {first}"
