"""One record, as people save it. Every spelling must give the rows that were written."""

import csv
import gzip
import io
import json
import unicodedata
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from foreseal.errors import InputError
from foreseal.read.records import read_record
from tests.read.samples import HEADERS, as_csv, essence, sample_rows

ROWS = sample_rows()
CLEAN = as_csv(ROWS)
OBJECTS = [dict(zip(HEADERS, row, strict=True)) for row in ROWS]
LINES = [json.dumps(row, default=str) for row in OBJECTS]

CROWD = ["aB3x", "Ab3X", *(f"user{n}" for n in range(50))]


def spelled(kind, write, **dialect):
    return as_csv(ROWS, cell=lambda v: write(v) if isinstance(v, kind) else v, **dialect)


def worded(yes, no):
    return spelled(str, lambda text: {"yes": yes, "no": no}.get(text, text))


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/record.csv", text)
        archive.writestr("__MACOSX/._record.csv", "resource fork")
    return packed.getvalue()


def workbook():
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Read me", "first"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Forecasts of 2024")
        for number, row in enumerate([HEADERS, *ROWS], start=2):
            sheet.write_row(number, 1, row)
    return packed.getvalue()


def parquet():
    packed = io.BytesIO()
    pl.DataFrame(OBJECTS).write_parquet(packed)
    return packed.getvalue()


def frame_json(orient):
    return pd.read_csv(io.StringIO(CLEAN)).to_json(orient=orient)


VARIANTS = {
    "clean": CLEAN,
    "tabs": as_csv(ROWS, delimiter="\t"),
    "decimal commas": spelled(float, lambda p: str(p).replace(".", ","), delimiter=";"),
    "quoted decimal commas": spelled(float, lambda p: str(p).replace(".", ",")),
    "percent signs": spelled(float, lambda p: f"{100 * p:.1f} %"),
    "percent header": spelled(float, lambda p: f"{100 * p:.1f}").replace(",p,", ",P (%),"),
    "no leading zero": CLEAN.replace(",0.", ",."),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "title": "Forecasts, 2024\nModel,gpt\n\n" + CLEAN,
    "padded title": "Outcome,,,,,\n,,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + as_csv(ROWS, delimiter=";"),
    "empty rows": CLEAN.replace("\nq3,", "\n\n,,,,,\n   \nq3,") + "\n\n",
    "repeated header": as_csv(ROWS[:10]) + as_csv(ROWS[10:]),
    "total and source": CLEAN + "Total,,,,19.3,\nSource: our own work\n",
    "a name in other letters": CLEAN.replace("q3,José Müller", "q3,JOSÉ MÜLLER.").replace(
        "q5,José Müller", "q5,josé müller"
    ),
    "units": CLEAN.replace("\n", "\n,,(UTC),(UTC),-,\n", 1),
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "surplus empty fields": CLEAN.replace("no\n", "no,,,\n"),
    "padding around quotes": as_csv(ROWS, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "loose headers": as_csv(
        ROWS, [" Question", "FORECASTER ", "Asked At", "resolvedAt", "P", "Outcome"]
    ),
    "common headers": as_csv(ROWS, ["id", "model", "date", "resolution_date", "prob", "result"]),
    "spanish": worded("Sí", "NO"),
    "portuguese": worded(" sim", "Não"),
    "booleans": worded("TRUE", "False"),
    "floats": worded("1.0", "0.0"),
    "directions": worded("up", "down"),
    "day first": spelled(date, lambda day: f"{day:%d/%m/%y}"),
    "month first": spelled(date, lambda day: f"{day.month}/{day.day}/{day.year}"),
    "month names": spelled(date, lambda day: f"{day:%b %d, %Y}"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "workbook": workbook(),
    "parquet": parquet(),
    "json": json.dumps(OBJECTS, default=str, indent=2),
    "json in an object": json.dumps({"version": 1, "data": OBJECTS}, default=str),
    "json lines": "\n\n".join(LINES),
    "json by column": frame_json("columns"),
    "json by row": frame_json("index"),
    "json split": frame_json("split"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it(saved, variant):
    content = VARIANTS[variant]
    path = saved(content if isinstance(content, bytes) else content.encode(), "record.txt")
    assert essence(read_record(path)) == ROWS


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(OBJECTS),
        pl.LazyFrame(OBJECTS).cast({"forecaster": pl.Categorical, "p": pl.Float32}),
        pd.DataFrame(OBJECTS),
        pd.DataFrame(OBJECTS).astype({"outcome": "category", "p": "Float64"}).set_index("question"),
        pd.read_csv(io.StringIO(CLEAN), parse_dates=["asked_at", "resolved_at"]),
        pa.Table.from_pylist(OBJECTS),
        OBJECTS,
    ],
)
def test_a_data_frame(frame):
    assert essence(read_record(frame)) == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["gzip"])))
    assert essence(read_record("-")) == ROWS


def test_a_large_file_whose_columns_are_kept_as_codes(saved, monkeypatch):
    monkeypatch.setattr("foreseal.read.delimited._LARGE_BYTES", 1 << 20)
    rows = sample_rows(12_000)
    assert essence(read_record(saved(as_csv(rows).replace("\nq9,", "\n\n q9 ,").encode()))) == rows


def test_rows_that_are_set_aside_are_counted(saved):
    record = read_record(saved(VARIANTS["total and source"]))
    assert record.left_out == {"rows of units, totals or notes": 2}


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("1,gpt 1,GPT 2,gpt", ["gpt", "GPT"]),
        ("1,ChatGPT 2,chatGPT 3,ChatGpt", ["ChatGPT"]),
        (" ".join(f"{n},{name}" for n, name in enumerate(CROWD)), CROWD),
        ("1,GPT 2,gpt 3,gpt 1,ref 1,Ref", ["gpt", "ref", "Ref"]),
    ],
)
def test_names_that_differ_in_case_stay_apart_where_they_must_be_two(saved, rows, names):
    lines = ["question,forecaster,p,outcome", *(f"{row},0.6,1" for row in rows.split())]
    assert read_record(saved("\n".join(lines))).forecasters == names


@pytest.mark.parametrize(
    ("footer", "questions"),
    [("Total,1.8,2", 3), ("Sum,1.8,2\nAverage,0.60,0.67", 3), ("Total,0.3,1", 4)],
)
def test_a_full_last_row_is_a_total_only_if_it_adds_up(saved, footer, questions):
    record = read_record(saved(f"question,p,outcome\na,0.5,1\nb,0.9,1\nc,0.4,0\n{footer}\n"))
    assert record.frame.height == questions


@pytest.mark.parametrize("frequency", ["Q-JAN", "Q", "Y-JUN", "W", "M"])
def test_a_pandas_period_is_asked_at_its_start_and_resolved_on_its_last_day(frequency):
    periods = pd.period_range("2020-03-15", periods=3, freq=frequency)
    frame = pd.DataFrame({"asked_at": periods, "resolved_at": periods, "p": 0.6, "outcome": 1})
    found = read_record(frame).frame
    assert found["asked_at"].dt.date().to_list() == list(periods.start_time.date)
    assert found["resolved_at"].dt.date().to_list() == list(periods.end_time.date)


@pytest.mark.parametrize("cell", [list, tuple, np.array, lambda each: list(np.array(each))])
def test_pandas_cells_that_hold_lists(cell):
    columns = {"options": [cell(["red", "green", "blue"])], "values": [cell([0.5, 0.3, 0.2])]}
    frame = pd.DataFrame(columns | {"question": "a", "type": "multiple_choice", "outcome": "red"})
    assert read_record(frame).frame["p_red", "p_green", "p_blue"].rows() == [(0.5, 0.3, 0.2)]


@pytest.mark.parametrize("kind", ["samples", "quantiles"])
def test_values_with_no_levels_are_refused(kind):
    with pytest.raises(InputError, match="row 1: this forecast needs `options`"):
        read_record([{"question": "a", "type": kind, "values": "[1, 2]", "outcome": 1.5}])


@pytest.mark.parametrize(
    "text",
    [
        "forecaster,question,p,outcome\nMae,1,0.6,1\nMae,2,,0\nMae,3,,1",
        "category,source,title,p_a,outcome\nrain,web,A,0.1,0\n,,B,0.2,1\n,,C,0.3,",
    ],
)
def test_sparse_last_rows_are_no_footers(saved, text):
    assert (
        read_record(
            saved(text.encode()), columns={"p": "p_a"} if "p_a" in text else {}
        ).frame.height
        == 3
    )
