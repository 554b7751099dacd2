"""Dates and times of day, as spreadsheets store them."""

from datetime import UTC, datetime, time, timedelta
from random import Random

import pytest
import xlsxwriter

from foreseal.errors import InputError
from foreseal.read.records import read_record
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


MONTHS = [DAYS[0].replace(year=2021 + n // 12, month=n % 12 + 1) for n in range(36)]


@pytest.mark.parametrize("layout", ["sorted", "shuffled", "twice"])
def test_one_text_date_does_not_swap_the_first_of_each_month(tmp_path, layout):
    moments = [*MONTHS[:20], MONTHS[20].replace(day=28), *MONTHS[21:]] * (1 + (layout == "twice"))
    if layout == "shuffled":
        Random(0).shuffle(moments)
    cells = [day if day.day == 1 else f"{day:%d/%m/%Y}" for day in moments]
    assert times_in(sheet_of(tmp_path, cells)) == moments


def test_a_few_unsorted_dates_on_both_sides_show_a_swap(tmp_path):
    moments = Random(0).sample(DAYS[::3], 20)
    cells = [opened_the_other_way(moment, "%d/%m/%Y") for moment in moments]
    assert times_in(sheet_of(tmp_path, cells)) == moments


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param([DAYS[1], "25/08/2023", "14/07/2023"], id="few"),
        pytest.param([day for day in DAYS if day.day <= 12] + ["14/07/2023"], id="one text"),
        pytest.param([*MONTHS[1:12], "15/01/2021"], id="months, or the days of one"),
    ],
)
def test_dates_that_may_be_swapped_are_refused_if_needed(tmp_path, cells):
    with pytest.raises(InputError, match=r"row 2, column 'when': this date may be \S+ or \S+"):
        sheet_of(tmp_path, cells)
    assert len(read_table(tmp_path / "a.xlsx", ["n"])) == len(cells)


def journal(folder, below=(), sheets=("2023",), formula="Brier"):
    rows = [["Question", "Probability", "Outcome", formula], ["a", 0.8, "yes", 0.04]]
    with xlsxwriter.Workbook(folder / "a.xlsx") as book:
        for sheet in map(book.add_worksheet, sheets):
            for number, row in enumerate([*rows, ["b", 0.4, "no", 0.16], *below]):
                sheet.write_row(number, 0, row)
    return read_record(folder / "a.xlsx")


@pytest.mark.parametrize("formula", ["Brier", "Score"])
@pytest.mark.parametrize(
    "below",
    [
        [["", "", "Mean Brier", 0.1]],
        [["Average score:", "", "", 0.1]],
        [["", "", "", 0]] * 40,
        [["", "", "", 0]] * 3 + [["", "", "Brier score", 0.1]],
    ],
)
def test_footers_and_formulas_below_the_data_are_set_aside(tmp_path, below, formula):
    record = journal(tmp_path, below, formula=formula)
    assert record.frame["p"].to_list() == [0.8, 0.4]
    assert record.left_out == {"rows of units, totals or notes": len(below)}


def test_last_rows_that_are_data_stay(tmp_path):
    assert len(journal(tmp_path, [["Total goals over 2", 0.5]]).frame) == 3
    with pytest.raises(InputError, match=r"row 4.*is empty"):
        journal(tmp_path, [["", "", "yes", 1]] * 2)


def test_another_sheet_of_forecasts_is_named(tmp_path, caplog):
    journal(tmp_path)
    assert not caplog.text
    journal(tmp_path, sheets=("2023", "2024"))
    assert "only the sheet '2023' is read, and not '2024'" in caplog.text
