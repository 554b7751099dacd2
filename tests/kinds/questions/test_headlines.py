import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import foreseal
from tests.forecasters.chat_server import chat_server

HOURS = "09:30-16:00 America/New_York"
# Thursday, Friday, Monday and Tuesday.
DAYS = ["2024-01-04", "2024-01-05", "2024-01-08", "2024-01-09"]
PRICES = pl.DataFrame(
    {"date": DAYS, "ticker": "BA", "open": [99, 101, 120, 119], "close": [100, 110, 121, 133]}
)


def bank(published, prices=PRICES, **options):
    news = [{"published_at": published, "ticker": "BA", "headline": "Boeing wins"}]
    return foreseal.bank(prices, headlines=news, **options)


@pytest.mark.parametrize(
    ("published", "hours", "before", "entry", "leave"),
    [
        ("2024-01-05 08:00-05:00", HOURS, 100, 101, 110),
        ("2024-01-05 15:59-05:00", HOURS, 101, 110, 121),
        ("2024-01-05 16:00-05:00", HOURS, 101, 120, 121),
        ("2024-01-06 12:00-05:00", HOURS, 110, 120, 121),
        # In UTC this is before the close, and in New York after it.
        ("2024-01-05 17:00", HOURS, 101, 120, 121),
        ("2024-01-05", HOURS, 100, 120, 121),
        ("2024-01-05 08:00-05:00", None, 100, 120, 121),
        ("2024-01-04", None, None, 101, 110),
    ],
)
def test_the_return_starts_at_the_first_price_after_publication(
    published, hours, before, entry, leave
):
    (row,) = bank(published, hours=hours).to_dicts()
    assert row["return"] == pytest.approx(leave / entry - 1)
    assert row["reaction"] == (before and pytest.approx(entry / before - 1))
    assert row["asked_at"] < row["entered_at"] <= row["resolved_at"]


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "Asia/Tokyo", "Europe/London", "US/Pacific"])
def test_with_or_without_hours_no_entry_precedes_its_headline(zone):
    rng, days = random.Random(1), [date(2024, 3, 1) + timedelta(n) for n in range(45)]
    prices = [{"date": d, "open": 2 * n + 1, "close": 2 * n + 2} for n, d in enumerate(days)]
    clocks = time(10), time(16)
    traded = [datetime.combine(day, clock, ZoneInfo(zone)) for day in days for clock in clocks]
    start = datetime(2024, 3, 3, 0, 0, 30, tzinfo=UTC)
    times = sorted(start + timedelta(minutes=n) for n in rng.sample(range(50_000), 200))
    news = [{"time": t.isoformat(), "ticker": "ASSET", "headline": str(t)} for t in times]
    first = [next(n + 1 for n, at in enumerate(traded) if at > t) for t in times]
    for hours in (f"10:00-16:00 {zone}", None):
        returns = foreseal.bank(prices, headlines=news, hours=hours)["return"]
        # An open is 1 below its exit, and a close 2, so each return names its entry.
        entries = [(n, n + 2 - n % 2) for n in range(1, 90)]
        found = [[n for n, to in entries if abs(to / n - 1 - r) < 1e-9] for r in returns]
        assert all(
            n in own if hours else n <= max(own) for n, own in zip(first, found, strict=True)
        )


def test_an_empty_headline_is_counted_and_left_out(caplog):
    news = [{"date": DAYS[1], "ticker": "BA", "headline": text} for text in ("", "Boeing wins")]
    assert len(foreseal.bank(PRICES, headlines=news)) == 1
    assert "1 as they are empty" in caplog.text
    with pytest.raises(foreseal.InputError, match="no row holds a headline"):
        foreseal.bank(PRICES, headlines=news[:1])


def test_a_split_is_no_reaction():
    split = PRICES.with_columns(adj_close="close").with_columns(
        pl.col("open", "close") * pl.Series([2, 2, 1, 1])
    )
    assert bank("2024-01-05 08:00-05:00", split, hours=HOURS)["return", "reaction"].row(0) == (
        pytest.approx((110 / 101 - 1, 0.01))
    )


def test_a_delisting_is_void_and_a_recent_headline_open():
    later = pl.concat(
        [
            PRICES,
            PRICES.with_columns(
                ticker=pl.lit("F"), date=pl.col("date").str.replace("-01-", "-06-")
            ),
        ]
    )
    assert [bank("2024-01-09", p)["outcome"].item() for p in (later, PRICES)] == ["void", None]


def test_real_headlines_go_to_the_companies_that_they_name(shared, cli):
    built = cli(
        "bank",
        shared / "market/us-stocks/sp500_dataset.csv.gz",
        *("--headlines", shared / "llm/headlines/reuters_headlines.csv"),
        *("--entities", shared / "llm/companies/constituents.csv"),
    )
    apple = pl.read_csv(built.out.encode()).filter(ticker="AAPL")
    assert len(apple) == 17
    assert "they name no company" in built.err
    assert "before they could be traded" in built.err


@pytest.mark.parametrize(
    ("options", "message"),
    [({"hours": "16:00 New York"}, "09:30-16:00"), ({"prices": []}, "needs a file of prices")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(foreseal.InputError, match=message):
        bank("2024-01-05", **options)


def test_the_reaction_is_shown_apart_from_what_could_be_earned():
    times = "2024-01-05 08:00-05:00", "2024-01-09 08:00-05:00"
    questions = pl.concat([bank(published, hours=HOURS) for published in times])
    study = foreseal.Study(kind="questions", data=questions, forecasters={"up": lambda q, view: 1})
    foreseal.run(study)
    traded = foreseal.trade(study, 0, 0, 0)
    found = traded.to_dict()["forecasters"]["up"]
    assert list(found["reaction"]["untradable"].values()) == pytest.approx(
        [0.5, (101 / 100 + 119 / 121) / 2 - 1]
    )
    assert list(found["reaction"]["tradable"].values()) == pytest.approx(
        [1, (110 / 101 + 133 / 119) / 2 - 1]
    )
    assert found["gross"] == pytest.approx(110 / 101 * 133 / 119 - 1)
    assert "too soon to trade" in repr(traded)


def test_abstaining_holds_nothing_and_is_no_fault():
    questions = pl.concat([bank(day) for day in DAYS[:2]])
    with chat_server(lambda call: '{"probability": null}' if call.number else "UNKNOWN") as server:
        chat = {"model": "chat", "url": server.url, "id": "m", "cutoff": "2020-01-01"}
        forecasters = {"chat": chat, "mine": lambda question, view: None}
        study = foreseal.Study(kind="questions", data=questions, forecasters=forecasters)
        result = foreseal.run(study)
    assert result.rows["p", "missing", "abstained"].rows() == [(0.5, False, True)] * 4
    assert result.to_dict()["forecasters"]["mine"]["abstained"] == 2
    assert "reaction" not in server.calls[0].prompt
    traded = foreseal.trade(study, 5, 1, 1).to_dict()["forecasters"]
    assert {traded[name]["trades"] for name in forecasters} == {0}
    with pytest.raises(foreseal.InputError, match="'reaction' is not known"):
        foreseal.run(
            foreseal.Study(
                kind="questions", data=questions, forecasters=forecasters, known="reaction"
            )
        )


def test_a_headline_that_was_edited_is_asked_after_the_edit():
    published, edited = (bank(f"{DAYS[1]}T{clock}Z", hours=HOURS) for clock in ("15:00", "23:00"))
    news = {
        "published_at": f"{DAYS[1]}T15:00Z",
        "modified_gmt": f"{DAYS[1]}T23:00Z",
        "ticker": "BA",
    }
    found = foreseal.bank(PRICES, headlines=[news | {"headline": "Boeing wins"}], hours=HOURS)
    times = ["asked_at", "entered_at"]
    assert found[times].rows() == edited[times].rows() != published[times].rows()
