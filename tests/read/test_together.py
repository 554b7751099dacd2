"""Many files with one header are parsed as one, and must read as a few do."""

import pytest

import foreseal
from foreseal.errors import InputError
from foreseal.read import sources
from tests.read.test_layouts import judged, only


def points(n):
    rows = "\n".join(f"q{q},{10 + n},{q}" for q in range(4))
    return f"question,value,outcome\n{rows}\n"


def long(column, keys, values):
    def text(n):
        rows = [f"q{q},{k},{v}" for q in range(3) for k, v in zip(keys, values(n), strict=True)]
        outcome = keys[0] if column == "option,p" else 10
        return f"question,{column},outcome\n" + "".join(f"{row},{outcome}\n" for row in rows)

    return text


def dated(write_p, write_day):
    def text(n):
        rows = (f"q{n}-{q},ann,{write_day(n, 13 + q)},{write_p(n, q)},{q % 2}" for q in range(3))
        return "\n".join(["question,forecaster,asked_at,p,outcome", *rows])

    return text


def iso(n, day):
    return f"2024-03-{day}"


def in_percent_but_one(n, q):
    return 0.6 + q / 10 if n == 4 else 60 + 10 * q


FOLDERS = {
    **{
        total: lambda n, total=total: points(n) + f"{total},{40 + 4 * n},6\n"
        for total in ("Grand Total", "Subtotal", '"Totals:"')
    },
    "blank rows": lambda n: points(n).replace("\nq2", "\n,,\n\nq2"),
    "samples": long("sample_id,value", (1, 2, 3), lambda n: (8, 9 + n, 20)),
    "quantiles": long("quantile,value", (0.25, 0.5, 0.75), lambda n: (8, 9 + n, 20)),
    "options": long("option,p", "abc", lambda n: (0.2 + n / 100, 0.3, 0.5 - n / 100)),
    "one is day first": dated(
        lambda n, q: 0.6, lambda n, day: f"{day}/03/2024" if n == 4 else f"03/{day}/2024"
    ),
    "one in fractions": dated(in_percent_but_one, iso),
}


def folder_of(path, text, count=10):
    for n in range(count):
        (path / f"m{n}.csv").write_text(text(n))
    return path


@pytest.mark.parametrize("name", FOLDERS)
def test_many_files_read_as_few_do(tmp_path, monkeypatch, name):
    folder, percent = folder_of(tmp_path, FOLDERS[name]), name == "one in fractions" or None
    together = judged(folder, percent=percent)
    monkeypatch.setattr(sources, "_FEW_FILES", 100)
    assert together == judged(folder, percent=percent)


def test_one_file_in_percent_among_many_is_named(tmp_path):
    folder_of(tmp_path, dated(lambda n, q: 60 + q if n == 4 else 0.6, iso), count=40)
    with pytest.raises(InputError, match=r"m4\.csv, row 2, .*looks like percent"):
        foreseal.evaluate(tmp_path)


@pytest.mark.parametrize("count", [3, 10])
@pytest.mark.parametrize("small", [(1, 0, 1), (1, 0.5, 0), (0.2, 0.5, 1)])
def test_percent_holds_for_all_of_a_forecaster_s_files(tmp_path, caplog, count, small):
    def chance(n, q):
        return small[q] if n == 1 else 60 + q

    found = judged(folder_of(tmp_path, dated(chance, iso), count), percent=True)
    errors = [(chance(n, q) / 100 - q % 2) ** 2 for n in range(count) for q in range(3)]
    assert only(found)["scores"]["brier"] == pytest.approx(sum(errors) / len(errors))
    assert "not read as percent" not in caplog.text
    assert ("m1.csv may hold fractions" in caplog.text) == (0.2 in small)


def test_a_listed_chance_of_one_percent_is_no_certainty(tmp_path):
    (tmp_path / "a.csv").write_text("question,type,values,outcome\na,binary,[1],0\nb,binary,[1],0")
    assert only(judged(tmp_path, percent=True))["scores"]["brier"] == pytest.approx(0.0001)
