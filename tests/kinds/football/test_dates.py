"""Dates and kick-off times in season files that a spreadsheet has saved again."""

from datetime import datetime

import pytest

from foreseal.errors import InputError
from tests.kinds.football.leagues import generated, load, write_rows


def kickoffs(folder, clocks):
    rows = [row | {"Time": clock} for row, clock in zip(generated([2023]), clocks, strict=False)]
    return load(folder, rows).matches.sort("home")["kickoff"].to_list()


@pytest.mark.parametrize(
    "clocks",
    [
        ["08:00:00 p. m.", "12:30:00 p. m.", "06:00:00 a. m.", "12:00:00\u202fp.\u00a0m."],
        ["8:00 P.M.", "12:30pm", "6:00 AM", "12:00 p.m."],
        ["0.833333333", "0.520833333", "0.25", "0.5"],
        ["0,8333", "0,5208", "0,25", "12:00"],
    ],
)
def test_kickoff_times_as_spreadsheets_write_them(tmp_path, clocks):
    assert kickoffs(tmp_path, clocks) == kickoffs(tmp_path, ["20:00", "12:30", "06:00", "12:00"])


def test_a_clock_with_a_point_is_no_share_of_a_day(tmp_path):
    assert kickoffs(tmp_path, ["0.25", "15.00"]) == kickoffs(tmp_path, ["00:25", "15:00"])


def test_a_share_of_a_day_that_was_rounded_off_its_minute_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 3, column 'Time': '0\.83' is not a time of day"):
        kickoffs(tmp_path, ["0.625", "0.83"])
