"""What a file's dates mean: whether the day or the month comes first, and a slip of a year."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from foreseal.read.times import Order

# 23-09-03 is left out, since it may start with its year.
_DAY_AND_MONTH = r"^(\d\d?)[/.-](\d\d?)(?:[/.]\d\d|-\d{4})"
_SEASON, _NEARLY_A_YEAR = timedelta(days=270), timedelta(days=320)


class DateStyle(NamedTuple):
    # None unless a day after the 12th shows it.
    order: Order | None
    has_leading_zeros: bool


def style_of(dates: pl.Series) -> DateStyle:
    first, second = dates.unique().str.extract_groups(_DAY_AND_MONTH).struct.unnest()
    lead = int((first.cast(pl.Int8) > 12).sum()) - int((second.cast(pl.Int8) > 12).sum())
    has_zeros = first.str.starts_with("0").any() or second.str.starts_with("0").any()
    return DateStyle("dmy" if lead > 0 else "mdy" if lead < 0 else None, has_zeros)


def season_file_order(own: DateStyle, others: Collection[DateStyle]) -> Order | None:
    """football-data.co.uk puts the day first, but a spreadsheet may have saved its files again."""
    shown = {each.order for each in others if each.order}
    if own.order or "mdy" not in shown:
        return own.order or "dmy"
    # Beside files that have 8/13/2021, one with 05/08/2022 may be a fresh download.
    is_alike = not own.has_leading_zeros or DateStyle("mdy", has_leading_zeros=True) in others
    return "mdy" if is_alike and "dmy" not in shown else None


def with_late_finish(rows: pl.DataFrame) -> pl.DataFrame:
    """openfootball dates the last rounds of some seasons that ran into July a year too early.

    They would be known before the season began. The file's order shows them, as `redated`.
    """
    day = pl.col("date")
    opening, reached = day.drop_nulls().first(), day.cum_max()
    has_slipped = (day < opening) & (reached - opening > _SEASON) & (reached - day > _NEARLY_A_YEAR)
    later = pl.when(has_slipped).then(day.dt.offset_by("1y")).otherwise(day)
    return rows.with_columns(date=later, redated=has_slipped)
