import gzip
import os
import zipfile
from datetime import UTC, datetime

import pandas as pd
import pytest
import xlsxwriter

import foreseal
from foreseal import InputError
from tests.kinds.market.candle_files import DAY, HEADER, loaded, outcomes, study, walk, write

ROWS = walk(hours=6)
PRICES = "open,high,low,close,volume"


def candles(folder, data="*.csv", **keys):
    data, questions = loaded(study(folder, data, **keys))
    return data.view(questions[-1]).candles.rows()


def expected(rows):
    return [(datetime.fromtimestamp(t, UTC), *prices) for t, *prices in rows]


def dump(rows, unit):
    return [[t * unit, *rest, (t + 300) * unit - 1, 0, 0, 0, 0, 0] for t, *rest in rows]


def dated(rows, pattern):
    return [[format(datetime.fromtimestamp(t, UTC), pattern), *rest] for t, *rest in rows]


def rounded(rows, spelling):
    pairs = zip(rows, dated(rows, "%F %H:%M"), strict=True)
    return [[spelling.format(float(f"{row[0] * 1000:.6g}")), *rest] for row, rest in pairs]


def forming(row):
    return [*row[:2], row[1], row[1], row[1], row[5] / 2]


def reordered(rows, order):
    return [[row[place] for place in order] for row in rows]


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        pytest.param(ROWS, HEADER, id="seconds"),
        pytest.param(dump(ROWS, 1000), None, id="dump in ms"),
        pytest.param(dump(ROWS, 1_000_000), None, id="dump in µs"),
        pytest.param(dump(ROWS, 1000), f"{HEADER},close_time,a,b,d,e,ignore", id="headed dump"),
        pytest.param(ROWS, None, id="ccxt's order"),
        pytest.param(reordered(ROWS, (0, 1, 4, 2, 3, 5)), None, id="Bitfinex's order"),
        pytest.param(reordered(ROWS, (0, 3, 2, 1, 4, 5)), None, id="Coinbase's order"),
        pytest.param(reordered(ROWS, (4, 5, 0, 2, 3, 1)), "Close,Vol,Timestamp,HIGH,low, Open"),
        pytest.param(dated(ROWS, "%FT%TZ"), "datetime,o,h,l,c,v", id="ISO times"),
        pytest.param(dated(ROWS, "%Y.%m.%d,%H:%M"), "Date,Time,Open,High,Low,Close,Volume"),
        pytest.param(ROWS, "Time (UTC),open,high,low,close,volume", id="another name for time"),
        pytest.param(dated(ROWS, "%Y.%m.%d,%H:%M"), None, id="MetaTrader 4"),
        pytest.param(
            [[*row, 0, 12] for row in dated(ROWS, "%Y.%m.%d,%H:%M:%S")],
            "<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<TICKVOL>,<VOL>,<SPREAD>",
            id="MetaTrader 5",
        ),
        pytest.param([[*row, 0] for row in dated(ROWS, "%Y.%m.%d %H:%M")], None, id="its chart"),
        pytest.param(
            dated(ROWS, "X,5,%Y%m%d,%H%M%S"),
            "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>",
            id="MetaStock",
        ),
        pytest.param(
            reordered(dated(ROWS, "%F %T+00:00"), (0, 4, 2, 3, 1, 5)),
            "Price,Close,High,Low,Open,Volume\nTicker,X,X,X,X,X\nDatetime,,,,,",
            id="yfinance",
        ),
        pytest.param(
            dated(ROWS, "%F %T+00:00"),
            "Ticker,X,X,X,X,X\nPrice,Open,High,Low,Close,Volume\nDatetime,,,,,",
            id="yfinance by ticker",
        ),
        pytest.param(
            [[row[0], *[1] * 5, *row[1:]] for row in dated(ROWS, "%F %T+00:00")],
            f"Datetime,{PRICES},{PRICES}\n,A,A,A,A,A,{','.join(['BTC/USDT'] * 5)}",
            id="yfinance with its index reset",
        ),
        pytest.param(rounded(ROWS, "{:.5E}"), f"unix,date,{PRICES}", id="rounded Unix times"),
        pytest.param(rounded(ROWS, "{:.0f}"), f"timestamp,Date,{PRICES}", id="and saved again"),
        pytest.param(ROWS[::-1], HEADER, id="newest first"),
        pytest.param(ROWS + ROWS[10:30], HEADER, id="rows listed twice"),
    ],
)
def test_layouts_give_the_same_candles(tmp_path, rows, header):
    write(tmp_path / "a.csv", rows, header)
    assert candles(tmp_path) == expected(ROWS)


@pytest.mark.parametrize("by_ticker", [False, True])
def test_a_frame_as_yfinance_returns_it(by_ticker):
    times = pd.date_range("2024-03-01", periods=12, freq="5min", tz="UTC", name="Datetime")
    rising = pd.DataFrame({"Open": range(100, 112), "Close": range(101, 113)}, times)
    frame = pd.concat({"DOWN": 300 - rising, "UP": rising}, axis=1)
    keys = {"kind": "market", "venue": "x", "start": "2024-03-01", "end": "2024-03-01"}
    keys |= {"data": frame if by_ticker else frame.swaplevel(axis=1)}
    keys |= {"forecasters": {"half": {"model": "uniform"}}}
    for ticker, says in (("UP", "1 up, 0 down"), ("DOWN", "0 up, 1 down")):
        assert says in foreseal.audit(foreseal.Study(**keys, instrument=ticker)).lines[1]
    with pytest.raises(InputError, match="holds DOWN, UP"):
        foreseal.audit(foreseal.Study(**keys, instrument="OTHER"))


def test_archives_that_overlap_and_agree(tmp_path):
    first = write(tmp_path / "a.txt", dump(ROWS[:40], 1000), None)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(first, "a.csv")
    second = write(tmp_path / "b.txt", dump(ROWS[30:], 1_000_000), None)
    (tmp_path / "b.gz").write_bytes(gzip.compress(second.read_bytes()))
    assert candles(tmp_path, ["b.gz", "a.zip"]) == expected(ROWS)
    assert "Rows left out, listed twice: 10." in foreseal.audit(tmp_path / "study.toml").lines


def test_a_five_minute_candle_needs_all_its_minutes(tmp_path):
    minutes = walk(hours=3, length=60)
    write(tmp_path / "a.csv", minutes[:67])
    write(tmp_path / "b.csv", minutes[67:92] + minutes[93:])
    found = candles(tmp_path)
    parts = list(zip(*minutes[65:70], strict=True))
    straddling = parts[1][0], max(parts[2]), min(parts[3]), parts[4][-1], sum(parts[5])
    assert found[13][1:] == pytest.approx(straddling)
    assert len(found) == 35
    assert outcomes(tmp_path / "study.toml")[1] == "void"


def test_an_unfinished_last_candle_is_never_used(tmp_path):
    rows = dump(ROWS, 1000)
    rows[-1][6] -= 120_000
    write(tmp_path / "a.csv", rows, None)
    assert candles(tmp_path) == expected(ROWS[:-1])
    saved_meanwhile = ROWS[-1][0] + 100
    os.utime(write(tmp_path / "a.csv", ROWS), (saved_meanwhile, saved_meanwhile))
    assert candles(tmp_path) == expected(ROWS[:-1])
    flagged = [[*row, row is not ROWS[-1]] for row in ROWS]
    write(tmp_path / "a.csv", flagged, f"{HEADER},is_closed")
    assert outcomes(study(tmp_path))[5] is None


@pytest.mark.parametrize("names", ["ab", "ba", "aa"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_later_download_completes_an_unfinished_candle(tmp_path, names, step):
    early, later = [*ROWS[:30], forming(ROWS[30])][::step], ROWS[25:][::step]
    write(tmp_path / f"{names[0]}.csv", early)
    write(tmp_path / f"{names[1]}.csv", later if names != "aa" else early + later)
    assert candles(tmp_path) == expected(ROWS)
    assert "Rows left out, unfinished: 1." in foreseal.audit(tmp_path / "study.toml").lines


def test_minutes_complete_an_unfinished_candle_too(tmp_path):
    write(tmp_path / "minutes.csv", walk(hours=6, length=60))
    whole = candles(tmp_path)
    rows = [[int(time.timestamp()), *prices] for time, *prices in whole[:20]]
    write(tmp_path / "early.csv", [*rows[:-1], forming(rows[-1])])
    assert candles(tmp_path) == whole


def test_another_instruments_last_candle_is_not_taken_for_an_unfinished_one(tmp_path):
    write(tmp_path / "a.csv", [[ROWS[0][0], *(price + 0.01 for price in forming(ROWS[0])[1:])]])
    write(tmp_path / "b.csv", ROWS)
    with pytest.raises(InputError, match="do not mix spot with futures"):
        candles(tmp_path)


def test_a_brokers_times_are_read_in_its_zone(tmp_path):
    local = [[time + 2 * 3600, *prices] for time, *prices in ROWS]
    write(tmp_path / "a.csv", dated(local, "%Y.%m.%d,%H:%M"), None)
    assert candles(tmp_path, time_zone='"Etc/GMT-2"') == expected(ROWS)


def test_the_instrument_is_picked_from_several_tickers(tmp_path):
    rows = [[t, 1, close, 1, open_] for t, open_, _, _, close, _ in dated(ROWS, "%FT%TZ")]
    write(tmp_path / "a.csv", rows, "Price,Close,Close,Open,Open\nTicker,A,B-C,A,B-C\nDatetime,,,,")
    found = candles(tmp_path, instrument='"B/C"')
    assert [(row[1], row[4]) for row in found] == [(row[1], row[4]) for row in ROWS]
    with pytest.raises(InputError, match="it holds A, B-C"):
        candles(tmp_path)


def test_empty_and_stray_rows_are_counted(tmp_path):
    write(tmp_path / "a.csv", [*ROWS[1:], [DAY, "", "", "", "", 0], [DAY + 307, 1, 1, 1, 1, 1]])
    assert candles(tmp_path) == expected(ROWS[1:])
    lines = foreseal.audit(tmp_path / "study.toml").lines
    assert "Rows left out, no open or close: 1." in lines
    assert "Rows left out, not at the start of a candle: 1." in lines


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ([*ROWS, [DAY, 1, 1, 1, 1, 1]], HEADER, r"a.csv, row 2 and .*a.csv, row 74 disagree"),
        ([[DAY, 0, 1, 0, 1, 1], *ROWS[1:]], HEADER, "row 2, column 'open': '0' is no price"),
        ([[DAY, "x", 1, 1, 1, 1], *ROWS[1:]], HEADER, "row 2, column 'open': 'x' is not a number"),
        (ROWS[::12], HEADER, "its candles are 1h long, but the protocol needs 5m"),
        (reordered(dump(ROWS, 1000), (6, 1, 2, 3, 4, 5)), HEADER, "opening time, not its close"),
        (reordered(ROWS, (0, 2, 3, 1, 4, 5)), None, "in no venue's order of columns"),
        (reordered(rounded(ROWS, "{:.5E}"), (0, 2, 3, 4, 5, 6)), HEADER, "has rounded these"),
        ([*ROWS, forming(ROWS[9]), ROWS[10]], HEADER, "disagree"),
        (reordered(ROWS, (0, 1, 4)), None, "too few columns"),
        (reordered(ROWS, (0, 1, 2)), "time,open,price", "no 'close' column"),
    ],
)
def test_bad_files_get_a_message(tmp_path, rows, header, message):
    write(tmp_path / "a.csv", rows, header)
    with pytest.raises(InputError, match=message):
        candles(tmp_path)


def test_minutes_of_another_instrument_are_refused(tmp_path):
    write(tmp_path / "a.csv", ROWS)
    write(tmp_path / "b.csv", walk(hours=1, length=60, seed=1))
    with pytest.raises(InputError, match="disagree"):
        candles(tmp_path)


def test_a_row_that_breaks_off_within_its_close_settles_nothing(tmp_path):
    file = write(tmp_path / "a.csv", ROWS)
    file.write_text(file.read_text().rpartition(",")[0][:-4])
    assert outcomes(path := study(tmp_path))[5] is None
    assert "Rows left out, cut short: 1." in foreseal.audit(path).lines


def test_a_folder_of_downloads_may_hold_their_checksums(tmp_path):
    write(tmp_path / "BTC.csv", ROWS)
    (tmp_path / "BTC.csv.CHECKSUM").write_text(f"{'0' * 64}  BTC.csv\n")
    assert candles(tmp_path, "BTC*") == expected(ROWS)


def test_closing_times_are_never_taken_for_openings(tmp_path):
    write(tmp_path / "a.csv", ROWS, "end_time,open,high,low,close,volume")
    with pytest.raises(InputError, match="no 'open_time' column"):
        candles(tmp_path)


@pytest.mark.parametrize("layout", ["tickers on top", "a column of symbols"])
def test_other_layouts_of_several_tickers(tmp_path, layout):
    times = pd.date_range("2024-03-01", periods=12, freq="5min", tz="UTC", name="Datetime")
    rising = pd.DataFrame({"Open": range(100, 112), "Close": range(101, 113)}, times)
    both = {"DOWN": 300 - rising, "UP": rising}
    if layout == "tickers on top":
        frame = pd.concat(both, axis=1, names=["Ticker", "Price"])
    else:
        frame = pd.concat(both, names=["symbol"])
    frame.to_csv(tmp_path / "a.csv")
    keys = {"kind": "market", "venue": "x", "start": "2024-03-01", "end": "2024-03-01"}
    keys |= {"data": str(tmp_path / "a.csv"), "forecasters": {"half": {"model": "uniform"}}}
    for ticker, says in (("UP", "1 up, 0 down"), ("DOWN", "0 up, 1 down")):
        assert says in foreseal.audit(foreseal.Study(**keys, instrument=ticker)).lines[1]


def test_a_renamed_ticker_keeps_its_earlier_candles(tmp_path):
    times = pd.date_range("2024-03-01", periods=12, freq="5min", tz="UTC", name="Datetime")
    prices = {"Open": range(100, 112), "Close": range(101, 113)}
    pd.DataFrame(prices | {"symbol": ["FB"] * 6 + ["META"] * 6}, times).to_csv(tmp_path / "a.csv")
    keys = {"kind": "market", "venue": "x", "start": "2024-03-01", "end": "2024-03-01"}
    keys |= {"data": str(tmp_path / "a.csv"), "forecasters": {"half": {"model": "uniform"}}}
    assert "1 up, 0 down" in foreseal.audit(foreseal.Study(**keys, instrument="META")).lines[1]


def spreadsheet_rounded(spelling, first, stop):
    whole = [
        [row[0] * 1000, *rest] for row, rest in zip(ROWS, dated(ROWS, "%F %H:%M"), strict=True)
    ]
    return [*whole[:first], *rounded(ROWS, spelling)[first:stop], *whole[stop:]]


@pytest.mark.parametrize(
    ("spelling", "first", "stop"),
    [("{:.5E}", 0, 10), ("{:.5E}", 60, 72), ("{:.5E}", 71, 72), ("{:.0f}", 55, 72)],
)
def test_unix_times_that_are_rounded_in_part_give_way_to_dates(tmp_path, spelling, first, stop):
    write(tmp_path / "a.csv", spreadsheet_rounded(spelling, first, stop), f"unix,date,{PRICES}")
    assert candles(tmp_path) == expected(ROWS)
    with pytest.raises(InputError, match=r"column 'date'.*not the time under 'unix'.*time_zone"):
        candles(tmp_path, time_zone='"Europe/Athens"')


def test_a_lone_rounded_time_gives_way_to_its_date(tmp_path):
    write(tmp_path / "a.csv", ROWS[:-1])
    write(tmp_path / "b.csv", rounded(ROWS, "{:.5E}")[-1:], f"unix,date,{PRICES}")
    assert candles(tmp_path) == expected(ROWS)


def test_unix_times_that_happen_to_be_round_are_kept(tmp_path):
    rows = walk(hours=12)
    assert any(row[0] % 10_000 == 0 for row in rows)
    twice = [[*row, day] for day in ("2025-02-01", "2025-02-02") for row in rows]
    write(tmp_path / "a.csv", twice, f"{HEADER},updated")
    assert candles(tmp_path) == expected(rows)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("place", [30, 31])
def test_an_unfinished_candle_is_found_among_sorted_downloads(tmp_path, place, step):
    write(tmp_path / "a.csv", [*ROWS[:place], forming(ROWS[30]), *ROWS[place:]][::step])
    assert candles(tmp_path) == expected(ROWS)
    assert "Rows left out, unfinished: 1." in foreseal.audit(tmp_path / "study.toml").lines


@pytest.mark.parametrize("header", [[], ["<DATE>", "<TIME>", *PRICES.upper().split(",")]])
@pytest.mark.parametrize("day", [datetime.date, "{:%Y.%m.%d}".format])
def test_metatrader_in_a_workbook_with_cells_of_time(tmp_path, header, day):
    rows = [[day(at), at.time(), *prices] for at, *prices in expected(ROWS)]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "m/d/yy h:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(filter(None, [header, *rows])):
            sheet.write_row(number, 0, row)
    assert candles(tmp_path, "a.xlsx") == expected(ROWS)
