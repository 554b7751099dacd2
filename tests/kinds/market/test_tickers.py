"""Tables that name their tickers, as pandas saves yfinance's."""

from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest

from foreseal import InputError
from tests.kinds.market.candle_files import HEADER, loaded, study, walk, write

# LOW is a real ticker, and the name of a price.
ROWS = {"ZZZ": walk(2, seed=1), "LOW": walk(2, seed=2), "0700.HK": walk(2, seed=3)}


def download(tickers, by_ticker=False):
    frames = {}
    for ticker in tickers:
        frame = pd.DataFrame(
            ROWS[ticker], columns=["Datetime", "Open", "High", "Low", "Close", "Volume"]
        )
        frames[ticker] = frame.set_index(pd.to_datetime(frame.pop("Datetime"), unit="s"))
    frame = pd.concat(frames, axis=1, names=["Ticker", "Price"])
    return frame if by_ticker else frame.swaplevel(axis=1).sort_index(axis=1)


def candles(folder, instrument):
    data, questions = loaded(study(folder, "data*", instrument=f'"{instrument}"'))
    return data.view(questions[-1]).candles.rows()


def expected(ticker):
    return [(datetime.fromtimestamp(t, UTC), *prices) for t, *prices in ROWS[ticker]]


def appended(frame, path, **options):
    for part in (frame[:14], frame[12:]):
        part.to_csv(path, mode="a", **options)


def as_parquet(frame, path):
    columns = {str(name): cells.to_numpy() for name, cells in frame.items()}
    pl.DataFrame(columns | {"Datetime": frame.index.to_numpy()}).write_parquet(path)


def joined(mark):
    return lambda frame, path: frame.set_axis(frame.columns.map(mark.join), axis=1).to_csv(path)


def as_workbook(frame, path):
    frame.to_excel(path.with_suffix(".xlsx"), engine="xlsxwriter")


WAYS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "unnamed index": lambda frame, path: frame.rename_axis(index=None).to_csv(path),
    "unnamed levels": lambda frame, path: frame.rename_axis(columns=[None, None]).to_csv(path),
    "reset": lambda frame, path: frame.reset_index().to_csv(path, index=False),
    "reset, with row numbers": lambda frame, path: frame.reset_index().to_csv(path),
    "appended": appended,
    "reset and appended": lambda frame, path: appended(frame.reset_index(), path, index=False),
    "numbered and appended": lambda frame, path: appended(frame.reset_index(), path),
    "parquet": as_parquet,
    "workbook": as_workbook,
    "reset workbook": lambda frame, path: as_workbook(frame.reset_index(), path),
    "underscores": joined("_"),
    "points": joined("."),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("by_ticker", [False, True])
@pytest.mark.parametrize("tickers", [["LOW"], ["ZZZ", "0700.HK"], list(ROWS)])
def test_each_ticker_is_found_however_its_download_was_saved(tmp_path, way, by_ticker, tickers):
    WAYS[way](download(tickers, by_ticker), tmp_path / "data")
    for ticker in tickers:
        assert candles(tmp_path, ticker) == expected(ticker)


def test_another_tickers_download_under_the_first_is_refused(tmp_path):
    download(["LOW"])[:12].to_csv(tmp_path / "data")
    download(["ZZZ"])[12:].to_csv(tmp_path / "data", mode="a")
    with pytest.raises(InputError, match="row 17: a header with other tickers"):
        candles(tmp_path, "LOW")


@pytest.mark.parametrize("way", [way for way in WAYS if "appended" not in way])
@pytest.mark.parametrize("by_ticker", [False, True])
def test_downloads_of_two_tickers_are_not_spliced(tmp_path, way, by_ticker):
    WAYS[way](download(["LOW"], by_ticker)[:12], tmp_path / "data1")
    WAYS[way](download(["ZZZ"], by_ticker)[12:], tmp_path / "data2")
    with pytest.raises(InputError, match=r"data1.* holds LOW, but .*data2.* holds ZZZ"):
        candles(tmp_path, "LOW")


def write_symbols(folder, *files):
    """Each file is given as the places of the rows that go by each of its symbols."""
    for number, file in enumerate(files):
        rows = [[*ROWS["ZZZ"][at], symbol] for symbol, places in file.items() for at in places]
        write(folder / f"data{number}", rows, f"{HEADER},symbol")


EARLY, LATE = range(12), range(12, 24)


@pytest.mark.parametrize(
    ("instrument", "files"),
    [
        ("BTC/USDT", [{"BTC-USD": EARLY}, {"btcusd": LATE}]),
        ("BTC/USDT", [{"BTCUSDT": EARLY}, {"": LATE}]),
        ("POL/USDT", [{"MATIC-USD": EARLY}, {"POL-USD": LATE}]),
        ("META", [{"FB": range(8)}, {"FB": range(8, 12), "META": [12]}, {"META": LATE}]),
    ],
)
def test_files_of_one_instrument_under_other_names(tmp_path, instrument, files):
    write_symbols(tmp_path, *files)
    assert candles(tmp_path, instrument) == expected("ZZZ")


@pytest.mark.parametrize(
    ("instrument", "files"),
    [
        ("ABC", [{"ZZZ": EARLY}, {"ABC": LATE}]),
        ("BTC/USDT:USDT", [{"BTCUSDT": EARLY}, {"ETHUSDT": LATE}]),
        ("BTC/USDT", [{"BTC-USD": range(13)}, {"ETH-USD": LATE}]),
    ],
)
def test_files_of_different_symbols_are_refused(tmp_path, instrument, files):
    write_symbols(tmp_path, *files)
    with pytest.raises(InputError, match="A study follows one instrument: take the other's"):
        candles(tmp_path, instrument)


def audit_of(folder, **keys):
    return " ".join(loaded(study(folder, "data*", **keys))[0].audit().lines)


@pytest.mark.parametrize("file", [{"ZZZ": range(24)}, {"ABC": EARLY, "ZZZ": LATE}])
def test_the_audit_names_the_tickers_that_were_read(tmp_path, file):
    write_symbols(tmp_path, file)
    said = audit_of(tmp_path, instrument='"ABC"')
    assert f"Read as ABC: the candles of {', '.join(file)}." in said


def test_the_audit_says_where_a_time_zone_had_no_effect(tmp_path):
    write(tmp_path / "data", ROWS["ZZZ"], HEADER)
    assert "time_zone" not in audit_of(tmp_path)
    assert "`time_zone` has no effect on data:" in audit_of(tmp_path, time_zone='"Europe/Athens"')
    download(["ZZZ"]).to_csv(tmp_path / "data")
    assert "time_zone" not in audit_of(tmp_path, time_zone='"Africa/Accra"')
