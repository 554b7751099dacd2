"""Generated inputs for every command. Each writer takes a folder and a scale."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from foreseal.kinds.market.candles import COLUMNS
from foreseal.kinds.market.generated import random_walk
from tests.kinds.football import leagues
from tests.kinds.market import candle_files

COMPANIES = 200
_QUESTIONS = """
kind = "questions"
data = "bank.csv"
entities = "entities.csv"
[forecasters.rate]
model = "base-rate"
"""
_MINE = '[forecasters.mine]\nmodel = "python"\nfunction = "mine:forecast"'
_CODE = "def forecast(question, view):\n    return 0.4 + len(view.text) % 20 / 100\n"
# It is only ever asked for its prompts.
_CHAT = '[forecasters.llm]\nmodel = "chat"\nurl = "http://127.0.0.1:9"\nid = "m"'
_FOOTBALL = """
[validation]
start = {}-08-01
end = {}-06-30
[forecasters.league]
model = "league-average"
[forecasters.dc]
model = "dixon-coles"
tune.half_life_days = [200, 400]
"""


def shares(folder, scale):
    """Closing prices for 250 sessions a scale, their companies, and two studies of a bank."""
    rng, sessions = np.random.default_rng(3), 250 * scale
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    names = ["".join(parts) for parts in rng.choice(syllables, (COMPANIES, 4))]
    tickers = [name[:5].upper() for name in names]
    companies = {"name": [f"{name.title()} Foods Inc." for name in names], "ticker": tickers}
    pl.DataFrame(companies).write_csv(folder / "entities.csv")
    closes = 50 * np.exp(rng.normal(0, 0.02, (sessions, COMPANIES)).cumsum(axis=0))
    days = np.busday_offset("2010-01-04", np.arange(sessions))
    prices = {"date": days.repeat(COMPANIES), "ticker": tickers * sessions, "close": closes.ravel()}
    pl.DataFrame(prices).write_csv(folder / "prices.csv", float_precision=2)
    (folder / "mine.py").write_text(_CODE)
    (folder / "study.toml").write_text(_QUESTIONS + _MINE)
    (folder / "chat.toml").write_text(_QUESTIONS + _CHAT)


def football(folder, scale):
    """Four leagues, with a season of history, and one a scale of both validation and test."""
    years = range(2023 - 2 * scale, 2024)
    rows = [row for n in range(4) for row in leagues.generated(years, n, f"X{n}")]
    test_from = years[1 + scale]
    forecasters = _FOOTBALL.format(years[1], test_from)
    leagues.write_study(folder, rows, "", forecasters, start=f"{test_from}-08-01")


def market(folder, scale):
    """Five-minute candles for 180 days a scale."""
    first, days = date(2020, 1, 1), 180 * scale
    candles = random_walk((first - date(1970, 1, 1)).days * 86_400, days * 288, 300)
    frame = pl.DataFrame(candles.rows, COLUMNS, orient="row")
    frame.insert_column(0, pl.Series("open_time", candles.times)).write_csv(folder / "candles.csv")
    candle_files.study(folder, "candles.csv", first, first + timedelta(days - 1))
