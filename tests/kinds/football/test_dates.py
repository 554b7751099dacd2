"""Dates and kick-off times in season files that a spreadsheet has saved again."""

from datetime import date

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


DAY_FIRST, US, PADDED_US = "{0:%d/%m/%Y}", "{0.month}/{0.day}/{0.year}", "{0:%m/%d/%Y}"


def seasons(folder, patterns, keys=""):
    """Two whole seasons, and an opening round on 5 August."""
    opening = [row | {"Date": "05/08/2023"} for row in generated([2023])[:4]]
    files = {"a.csv": generated([2021]), "b.csv": generated([2022]), "c.csv": opening}
    for (name, rows), pattern in zip(files.items(), patterns, strict=True):
        days = (date(*map(int, row["Date"].split("/")[::-1])) for row in rows)
        write_rows(
            folder / name,
            [r | {"Date": pattern.format(d)} for r, d in zip(rows, days, strict=True)],
        )
    data = load(folder, tuple(folder / name for name in files), keys)
    return data.matches["kickoff"].to_list(), data.fingerprints()


@pytest.mark.parametrize(
    ("patterns", "keys"),
    [
        ([US] * 3, ""),
        ([PADDED_US] * 3, ""),
        (["{0:%F}", US, US], ""),
        ([DAY_FIRST, DAY_FIRST, US], 'date_order = "mdy"'),
        ([DAY_FIRST, US, US], 'date_order = "mdy"'),
        ([US, US, DAY_FIRST], 'date_order = "dmy"'),
    ],
)
def test_an_opening_round_follows_the_other_files_or_the_stated_order(tmp_path, patterns, keys):
    expected = seasons(tmp_path, [DAY_FIRST] * 3)
    assert f"{max(expected[0]):%F}" == "2023-08-05"
    assert seasons(tmp_path, patterns, keys) == expected


@pytest.mark.parametrize(
    "patterns", [[DAY_FIRST, US, US], [US, DAY_FIRST, DAY_FIRST], [US, US, DAY_FIRST]]
)
def test_an_opening_round_among_unlike_files_is_ambiguous(tmp_path, patterns):
    with pytest.raises(InputError, match=r"c\.csv, row 2, column 'Date'.*ambiguous.*date_order"):
        seasons(tmp_path, patterns)
