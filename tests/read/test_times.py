from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import foreseal
from foreseal.errors import InputError
from foreseal.read.cells import CellError
from foreseal.read.table import read_table
from foreseal.read.times import parse_times

AFTERNOON = [
    "2024-03-31T14:05Z",
    "2024-03-31 14:05:00.000",
    "2024-03-31T10:35:00-03:30",
    "2024-03-31 16:05:00 +0200",
    "2024-03-31 14:05:00+00",
    "2024-03-31 11:05 GMT-3",
    "31/3/24 2:05 pm",
    "31/3/2024 2:05:00 p. m.",
    "Mar 31, 2024, 2:05\u202fPM",
    "31. März 2024 14:05",
    "31.03.2024 16:05 CEST",
    "Sun, 31 Mar 2024 14:05:00 GMT",
    "Sun Mar 31 14:05:00 UTC 2024",
    "Sun Mar 31 2024 16:05:00 GMT+0200 (Central European Summer Time)",
    "Sun Mar 31 2024 17:05:00 GMT+0300 (GMT+03:00)",
    "March 31st, 2024 at 2:05 PM",
    "31 de março de 2024 14:05",
    "31 de marzo de 2024, 14:05",
    "20240331T140500Z",
    "20240331140500",
    "45382.586806",
    "1711893900",
    "1711893900000",
    "1711893900000000",
    "1711893900000000000",
]


def times(cells, **options):
    return read_table(pl.DataFrame({"at": cells})).times("at", **options).to_list()


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize("cell", AFTERNOON)
def test_a_spelling(cell):
    assert times([cell]) == [utc(2024, 3, 31, 14, 5)]


def test_spellings_may_share_a_column():
    assert set(times(AFTERNOON)) == {utc(2024, 3, 31, 14, 5)}


@pytest.mark.parametrize(
    "written", ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d-%b-%y %H:%M", "%B %d, %Y %H:%M:%S"]
)
def test_random_times_read_back_as_python_wrote_them(written):
    minutes = np.random.default_rng(1).integers(0, 30 * 525_600, 300).tolist()
    moments = [utc(1995, 1, 1) + timedelta(minutes=count) for count in minutes]
    assert times([moment.strftime(written) for moment in moments]) == moments


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(InputError, match=r"row 2.*03 April 2024 or 04 March 2024.*--order"):
        times(["01/01/2024", "03/04/2024"], option="--order")
    assert times(["03/04/2024"], order="mdy") == [utc(2024, 3, 4)]
    assert times(["03/04/2024", "13/04/2024"])[0] == utc(2024, 4, 3)
    assert times(["03/04/2024", "04/13/2024"])[0] == utc(2024, 3, 4)


def test_two_digits_between_dashes_may_be_the_year():
    with pytest.raises(InputError, match="ambiguous"):
        times(["24-03-15"])
    assert times(["24-03-15"], order="ymd") == [utc(2024, 3, 15)]


def test_a_usual_order_yields_to_the_column_and_a_stated_one_does_not():
    assert times(["03/04/2024"], usual="dmy") == [utc(2024, 4, 3)]
    assert times(["03/04/2024", "04/13/2024"], usual="dmy")[0] == utc(2024, 3, 4)
    with pytest.raises(InputError, match="row 2"):
        times(["03/04/2024", "04/13/2024"], order="dmy")


@pytest.mark.parametrize(
    "cell", ["2024-02-30", "soon", "7", "1.71189E+12", "14:05", "2024-03-31 14:05 IST", "%Y 1"]
)
def test_what_is_no_time_is_refused_or_null(cell):
    with pytest.raises(InputError, match="row 2"):
        times(["2024-01-01", cell])
    assert times([cell, "2024-01-01"], strict=False) == [None, utc(2024, 1, 1)]


def test_a_zone_applies_only_where_there_is_no_offset():
    cells = ["2024-07-01 15:00", "2024-01-01 15:00", "2024-07-01 15:00Z", "2024-03-31 01:30", "-"]
    hours = [at and at.hour for at in times(cells, zone="Europe/London")]
    assert hours == [14, 15, 15, 1, None]


@pytest.mark.parametrize("cell", ["2024-03-05 14:05 (EST)", "2024-03-05 2:05 (PM)"])
def test_what_stands_in_brackets_is_not_dropped_from_a_time(cell):
    with pytest.raises(InputError, match="not a date or time"):
        times([cell])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((each, "2019-10-01 00:00") for each in ("2019Q4", "2019-q4", "Q4 2019", "4Q2019")),
        *((each, "2019-10-01 00:00") for each in ("2019Q04", "19Q4", "10/2019", "2019M10")),
        *((each, "2024-03-04 00:00") for each in ("2024-W10", "2024 kw10", "Week 10, 2024")),
        *((f"2024-03-01{each}", "2024-03-01 14:00") for each in (" 2pm", " 14h", "T14", " 14.00")),
        ("March 1, 2024, 9 AM EST", "2024-03-01 14:00"),
        ("14:30 1 March 2024", "2024-03-01 14:30"),
        ("2024-03-01 14h30", "2024-03-01 14:30"),
        ("2024-3-1 9:5", "2024-03-01 09:05"),
        *((f"2024-02-29{each}", "2024-03-01 00:00") for each in (" 24:00", "T24:00:00Z")),
        ("29/02/2024 24:00 CET", "2024-02-29 23:00"),
        ("2024-03-01 noon", "2024-03-01 12:00"),
        ("2024-03-01 10:00:00 +0100 CET", "2024-03-01 09:00"),
    ],
)
def test_periods_and_loosely_written_times(written, meant):
    assert f"{parse_times(pl.Series([written]))[0]:%Y-%m-%d %H:%M}" == meant


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        (["2019Q4", "2019-12", "Dec 2019", "12/2019", "2019-12-31"], "2019-12-31"),
        (["2024-W10", "10 March 2024"], "2024-03-10"),
        (["2019"], "2019-12-31"),
        (["202402"], "2024-02-29"),
    ],
)
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_a_period_that_is_a_deadline_stands_for_its_last_day(cells, last, zone):
    found = parse_times(pl.Series(cells), zone=zone, ends=True).dt.convert_time_zone(zone)
    assert set(found.dt.strftime("%F %H")) == {f"{last} 00"}


@pytest.mark.parametrize("cell", ["2019 H1", "2019-P03", "2019 S2", "spring 2019"])
def test_a_period_that_is_not_known_is_no_month(cell):
    with pytest.raises(CellError):
        parse_times(pl.Series([cell]))


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2019", "2020"], "2019-01-01 00"),
        (["201003", "201004"], "2010-03-01 00"),
        (["2024030412", "2024030512"], "2024-03-04 12"),
        (["20240304 130000", "20240304 140000"], "2024-03-04 13"),
        (["Q4 '99", "Q1 ’00", "2Q '00"], "1999-10-01 00"),
        (["4Q19", "Q1-20"], "2019-10-01 00"),
        (["Nov-10", "Dec-10", "Jan-11"], "2010-11-01 00"),
        (["2000000000", "2000000060"], "2033-05-18 03"),
    ],
)
def test_periods_in_few_characters(cells, first):
    times = parse_times(pl.Series(cells))
    assert f"{times[0]:%F %H}" == first
    assert times.is_sorted()
    assert not times.has_nulls()


def test_days_of_one_month_are_no_years():
    assert parse_times(pl.Series(["Jan-10", "Jan-11", "Jan-12"]), strict=False).count() == 0


def test_the_same_day_of_several_months_is_no_year():
    assert parse_times(pl.Series(["Jan 15", "Feb 15", "Mar 15"]), strict=False).count() == 0


@pytest.mark.parametrize("saved_as", ["%Y-%m-%d", "%d-%b-%y"])
def test_dates_that_a_spreadsheet_swapped_and_saved_as_text_are_refused(saved_as):
    days = pl.date_range(date(2023, 8, 1), date(2024, 5, 1), "5d", eager=True)
    cells = [
        format(day.replace(month=day.day, day=day.month), saved_as)
        if day.day <= 12
        else f"{day:%d/%m/%Y}"
        for day in days
    ]
    with pytest.raises(CellError) as refusal:
        parse_times(pl.Series(cells))
    assert "swapped" in refusal.value.problem
    mixed = [format(day, saved_as if n % 2 else "%d/%m/%Y") for n, day in enumerate(days)]
    assert parse_times(pl.Series(mixed)).dt.date().to_list() == days.to_list()


@pytest.mark.parametrize("header", ["Asked at (ET)", "asked_at_EST", "Timestamp [Eastern Time]"])
def test_a_zone_that_ends_a_header_is_that_of_its_clocks(header):
    cells = ["2024-07-01 15:00", "2024-01-01 00:00", "2024-07-01 15:00Z", "2024-07-01"]
    frame = pl.DataFrame({"question": list("abcd"), header: cells, "p": 0.6, "outcome": 1})

    def hours(**options):
        rows = foreseal.evaluate(frame, **options).rows.unique("question").sort("question")
        return rows["asked_at"].dt.hour().to_list()

    assert hours()[:3] == hours(timezone="Asia/Tokyo")[:3] == [19, 5, 15]


@pytest.mark.parametrize("resolved", ["Resolved at", "Resolved at ({})"])
@pytest.mark.parametrize(
    ("zone", "asked", "is_late"), [("JST", "03-02 07:30", True), ("ET", "03-01 21:00", False)]
)
def test_a_bare_date_ends_in_the_zone_that_a_header_names(resolved, zone, asked, is_late):
    times = {f"Asked at ({zone})": f"2024-{asked}", resolved.format(zone): "2024-03-01"}
    frame = pl.DataFrame({"question": "a", **times, "p": 0.6, "outcome": 1})
    assert foreseal.evaluate(frame).record.frame["late"].to_list() == [is_late]


@pytest.mark.parametrize("header", ["resolution_date_est", "resolution_date_utc", "data_pt"])
def test_a_header_that_only_adds_a_zone_yields_to_a_plain_one(header):
    times = {"created_at": "2024-03-01", "settled_at": "2024-03-20", header: "2024-06-30"}
    frame = pl.DataFrame({"question": "a", **times, "p": 0.6, "outcome": 1})
    assert foreseal.evaluate(frame).record.frame["resolved_at"][0].date() == date(2024, 3, 20)
