"""The questions of `foreseal bank`, from pandas: in floats, with no ticker history and no voids."""

import sys

import numpy as np
import pandas as pd

SESSIONS = 21

prices = pd.read_csv(sys.argv[1], parse_dates=["date"]).sort_values(["ticker", "date"])
by_ticker = prices.groupby("ticker")
later = by_ticker[["date", "close"]].shift(-SESSIONS)
bank = prices.assign(resolved_at=later.date, change=later.close / prices.close - 1)
bank = bank[by_ticker.cumcount() % SESSIONS == 0].merge(pd.read_csv(sys.argv[2]))
wording = f") close higher {SESSIONS} trading sessions from now than its last close of "
bank = bank.assign(
    question=bank["name"] + "/" + bank.date.dt.strftime("%Y-%m-%d"),
    text="Will " + bank["name"] + " (" + bank.ticker + wording + bank.close.astype(str) + "?",
    outcome=np.sign(bank.change).map({1: "yes", 0: "push", -1: "no"}),
)
bank.sort_values(["date", "question"]).to_csv(sys.stdout, index=False)
