import csv
import io
import random
from datetime import date, timedelta

import polars as pl
import pytest

import foreseal
from foreseal.kinds.questions.entities import read_entities

HISTORY = pl.DataFrame(
    [
        ("trane", "Trane", "IR", None, "2020-03-02"),
        ("trane", "Trane", "TT", "2020-03-03", None),
        ("gardner", "Gardner Denver", "IR", "2020-03-03", None),
    ],
    ["entity", "name", "ticker", "from", "to"],
    orient="row",
)
PRICES = pl.DataFrame(
    [
        ("2020-03-02", "IR", "100.00"),
        ("2020-03-03", "TT", "110.00"),
        ("2020-03-04", "TT", "110.0"),
        ("2020-03-05", "TT", "99.00"),
        ("2020-03-03", "IR", "30.00"),
        ("2020-03-04", "IR", "27.00"),
    ],
    ["date", "ticker", "close"],
    orient="row",
)


def test_a_company_is_followed_through_a_rename_and_a_reused_ticker():
    bank = foreseal.bank(PRICES, entities=HISTORY, sessions=1).sort("entity", "asked_at")
    assert bank["entity", "ticker", "outcome"].rows() == [
        ("gardner", "IR", "no"),
        ("gardner", "IR", None),
        ("trane", "IR", "yes"),
        ("trane", "TT", "push"),
        ("trane", "TT", "no"),
        ("trane", "TT", None),
    ]
    assert bank["return"].drop_nulls().to_list() == pytest.approx([-0.1, 0.1, 0, -0.1])


def test_a_list_of_renames_gives_the_same_questions():
    renames = [{"date": "2020-03-03", "old_ticker": "IR", "new_ticker": "TT"}]
    today = [{"Symbol": "TT", "Security": "Trane"}, {"Symbol": "IR", "Security": "Gardner Denver"}]
    banks = (foreseal.bank(PRICES, entities=e, sessions=1) for e in (HISTORY, [today, renames]))
    by_spells, by_renames = (bank["text", "outcome", "return"].sort("text") for bank in banks)
    assert by_spells.equals(by_renames)


def test_a_split_is_no_fall_and_a_delisting_is_void():
    prices = [
        {"date": "2020-01-02", "ticker": "AAA", "close": 100, "adj close": 50},
        {"date": "2020-01-03", "ticker": "AAA", "close": 55, "adj close": 55},
        {"date": "2020-06-01", "ticker": "BBB", "close": 10, "adj close": 10},
    ]
    assert foreseal.bank(prices, sessions=1)["outcome"].to_list() == ["yes", "void", None]


def test_a_consensus_question_hides_the_actual_and_carries_the_return():
    figures = [{"ticker": "TT", "reported_at": "2020-03-03", "consensus": 2.5, "actual": 2.75}]
    bank = foreseal.bank(PRICES, consensus=figures, entities=HISTORY, measure="sales")
    (row,) = bank.to_dicts()
    assert row["text"].startswith("Will Trane (IR) report sales above the consensus of 2.5 in")
    assert (row["asked_at"].date(), row["outcome"]) == (date(2020, 3, 2), "yes")
    assert (row["last"], row["return"]) == (100, pytest.approx(0.1))


def test_two_prices_for_one_day_are_refused():
    with pytest.raises(foreseal.InputError, match=r"row 7.*two prices on 2020-03-02"):
        foreseal.bank(pl.concat([PRICES, PRICES.head(1).with_columns(close=pl.lit("1"))]))


def test_real_renames_chain(shared):
    folder = shared / "llm/companies"
    history = read_entities([folder / "constituents.csv", folder / "ticker_renames.csv"])
    held = [
        ("CBS", 2018),
        ("VIAC", 2021),
        ("PARA", 2023),
        ("PSKY", 2026),
        ("IR", 2019),
        ("IR", 2021),
    ]
    names = [history.holder(ticker, date(year, 1, 1)).name for ticker, year in held]
    assert names == [
        *["Paramount Skydance Corporation"] * 4,
        "Trane Technologies",
        "Ingersoll Rand",
    ]


def test_real_index_prices_give_the_published_log_returns(shared):
    path = shared / "llm/hindsight/spx_target_new.parquet"
    ours = foreseal.bank(path, sessions=20, every=1)["return"].drop_nulls().log1p().to_list()
    assert ours == pytest.approx(pl.read_parquet(path)["forward_return_20d"].drop_nulls().to_list())


def test_the_commands_build_and_mask_a_bank(tmp_path, cli):
    PRICES.write_csv(prices := tmp_path / "prices.csv")
    HISTORY.write_csv(history := tmp_path / "history.csv")
    built = cli("bank", prices, "--entities", history, "--sessions", 2)
    (bank := tmp_path / "bank.csv").write_text(built.out.replace("Will", "Asks Jane Roe: will"))
    masked = cli("mask", bank, "--entities", history)
    assert {row["text"] for row in csv.DictReader(io.StringIO(masked.out))} == {
        "Asks Jane Roe: will [company_a] ([company_a]) close higher 2 trading sessions from now "
        "than its last close of 100?"
    }
    assert "Jane Roe (3 rows, from row 2)" in masked.err


def test_generated_spells_give_each_price_to_its_holder_on_the_day():
    rng = random.Random(4)
    days = [date(2020, 1, 1) + timedelta(n) for n in range(40)]
    spells = []
    for ticker in ("AA", "BB", "CC"):
        cuts = sorted(rng.sample(days, 4))
        spells += [
            {"entity": f"{ticker}{n}", "ticker": ticker, "from": cuts[n], "to": cuts[n + 1]}
            for n in (0, 2)
        ]
    prices = [{"date": d, "ticker": t, "close": 5} for d in days for t in ("AA", "bb", "CC", "DD")]
    rng.shuffle(prices)
    bank = foreseal.bank(prices, entities=spells, sessions=1)
    assert len(bank) == len(prices)
    for ticker, asked_at, entity in bank["ticker", "asked_at", "entity"].rows():
        own = [spell for spell in spells if spell["ticker"] == ticker]
        holders = [s["entity"] for s in own if s["from"] <= asked_at.date() <= s["to"]]
        gone = sum(spell["to"] < asked_at.date() for spell in own)
        assert [entity] == (holders or [f"{ticker} (unlisted {gone + 1})" if own else ticker])


@pytest.mark.parametrize("offset", ["-05:00", "+09:00"])
def test_midnight_at_the_exchange_is_a_date(offset):
    zoned = PRICES.with_columns(pl.col("date") + f" 00:00:00{offset}")
    assert foreseal.bank(zoned, sessions=1).equals(foreseal.bank(PRICES, sessions=1))


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ([("2024-01-03", "2024-01-03 16:00", 2)], "row 1.*not surely before the report"),
        ([("2024-01-02", "2024-01-03", actual) for actual in (2, 0)], "row 2.*other figures"),
    ],
)
def test_consensus_rows_that_contradict_themselves_are_refused(rows, problem):
    table = pl.DataFrame(rows, ["asked_at", "reported_at", "actual"], orient="row")
    with pytest.raises(foreseal.InputError, match=problem):
        foreseal.bank(consensus=table.with_columns(ticker=pl.lit("A"), consensus=1))


def test_two_prices_on_one_day_are_refused():
    prices = [{"date": f"2024-01-02 {hour}:00", "ticker": "A", "close": hour} for hour in (12, 16)]
    with pytest.raises(foreseal.InputError, match=r"row 2.*two prices on 2024-01-02"):
        foreseal.bank(prices)
