import random

import pytest
from polars.testing import assert_frame_equal

from foreseal.errors import InputError
from foreseal.kinds.football import seasons
from tests.kinds.football.leagues import generated, load, write_rows

# What may befall one line of a season file.
MISHAPS = {
    "none": lambda line: line,
    "empty rows": lambda line: f",,,,\n\n{line}",
    "a note": lambda line: f"Source: the club's own records\n{line}",
    "a short year": lambda line: line.replace("/20", "/", 2) if "/20/" not in line else line,
    "an impossible day": lambda line: f"{line[:3]}32{line[5:]}",
    "a decimal comma": lambda line: line.rsplit(",", 1)[0] + ',"2,5"',
    "a cell of two lines": lambda line: line.rsplit(",", 1)[0] + ',"see\nbelow"',
    "an accent": lambda line: line.replace("e", "é"),
    "a word for goals": lambda line: ",".join([*line.split(",")[:5], "x", *line.split(",")[6:]]),
}


def read_both_ways(folder, files, monkeypatch, **period):
    def read():
        try:
            data = load(folder, files, **period)
        except InputError as error:
            return str(error)
        return data._reader.read(data.study.sources()).rows, data.fingerprints(), data.audit()

    together = read()
    monkeypatch.setattr(seasons, "batches", lambda sources: [{n: sources[n]} for n in sources])
    return together, read()


def assert_alike(together, alone):
    if isinstance(alone, str):
        assert together == alone
    else:
        assert_frame_equal(together[0], alone[0], check_column_order=False)
        assert together[1:] == alone[1:]


def test_swapped_dates_in_one_season_file_do_not_hide_among_the_others(tmp_path):
    for year in (2021, 2022, 2023):
        rows = generated([year])
        for row in rows if year == 2022 else ():
            day, month, rest = row["Date"].split("/")
            row["Date"] = f"{rest}-{day}-{month}" if int(day) <= 12 else row["Date"]
        write_rows(tmp_path / f"{year}.csv", rows)
    with pytest.raises(InputError, match=r"2022\.csv, row \d+, column 'Date': .* swapped"):
        load(tmp_path, (tmp_path / "*.csv",))


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_season_files_read_together_are_as_if_read_alone(tmp_path, monkeypatch, mishap, encoding):
    rng, files = random.Random(mishap + encoding), []
    for year in (2021, 2022, 2023):
        write_rows(path := tmp_path / f"{year}.csv", generated([year], seed=year))
        files.append(path)
    lines = (odd := rng.choice(files)).read_text().splitlines()
    at = rng.choice([1, 50, -1])
    lines[at] = MISHAPS[mishap](lines[at])
    odd.write_text("\n".join(lines), encoding)
    assert_alike(*read_both_ways(tmp_path, tuple(files), monkeypatch))


def test_real_season_files_read_together_are_as_if_read_alone(shared, tmp_path, monkeypatch):
    leagues = ("premier-league", "championship", "bundesliga", "serie-a")
    files = tuple(shared / "football" / league / "season-*" for league in leagues)
    sources = {str(each): each for pattern in files for each in pattern.parent.glob(pattern.name)}
    batches = [batch for batch in seasons.batches(sources) if len(batch) > 1]
    assert len(batches) > 3
    assert all(len(seasons.read_batch(batch)) > 600 for batch in batches)
    assert_alike(*read_both_ways(tmp_path, files, monkeypatch))
