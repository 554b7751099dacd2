"""Dates and times of day, as spreadsheets store them."""

from datetime import UTC, datetime, time, timedelta
from random import Random

import pytest
import xlsxwriter

from foreseal.read.table import read_table

DAYS = [datetime.fromisoformat("2023-08-01") + timedelta(3 * n) for n in range(60)]


def sheet_of(folder, cells, **options):
    with xlsxwriter.Workbook(
        folder / "a.xlsx", {"default_date_format": "m/d/yy"} | options
    ) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["when", *cells])
        sheet.write_column(0, 1, ["n", *range(len(cells))])
    return read_table(folder / "a.xlsx", ["when"])


def opened_the_other_way(moment, pattern):
    return (
        moment.replace(month=moment.day, day=moment.month)
        if moment.day <= 12
        else format(moment, pattern)
    )


def times_in(table):
    return [moment.astimezone(UTC).replace(tzinfo=None) for moment in table.times("when")]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "pattern",
    ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%m-%Y", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"],
)
def test_dates_that_a_spreadsheet_swapped_are_read_as_written(tmp_path, pattern, shuffled):
    moments = [day + timedelta(hours=n % 24 * (":" in pattern)) for n, day in enumerate(DAYS)]
    if shuffled:
        Random(0).shuffle(moments)
    cells = [opened_the_other_way(moment, pattern) for moment in moments]
    assert times_in(sheet_of(tmp_path, cells)) == moments


@pytest.mark.parametrize(
    ("moments", "typed"),
    [
        pytest.param(DAYS[:6][::-1], DAYS[:5], id="a date cell after the 12th"),
        pytest.param([*DAYS[4:6], *DAYS[:4]], DAYS[:3], id="text before the 13th"),
        pytest.param(DAYS[:8], DAYS[:4], id="date cells continued with text"),
        pytest.param(DAYS[:4], DAYS[:4], id="no text"),
        pytest.param([DAYS[3], DAYS[8]], DAYS[:4], id="too few to tell"),
    ],
)
def test_sound_date_cells_are_not_swapped(tmp_path, moments, typed):
    cells = [day if day in typed else f"{day:%d/%m/%Y}" for day in moments]
    assert times_in(sheet_of(tmp_path, cells)) == moments


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("clocks", [[time(0), time(0, 5), time(20)], [time(0), time(0)]])
def test_a_time_of_day_has_no_date(tmp_path, clocks, date_1904):
    table = sheet_of(tmp_path, clocks, date_1904=date_1904)
    assert table.text("when").to_list() == list(map(str, clocks))
