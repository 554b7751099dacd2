"""Betting odds, as people write them."""

import polars as pl

_EVENS = 100


def decimal_odds(prices: pl.DataFrame) -> pl.DataFrame:
    """Convert the columns of American odds, which are never between −100 and 100.

    One such column with no favourite in it may be the decimal odds of long shots.

    >>> decimal_odds(pl.DataFrame({"yes": [-200.0, 150.0], "closing": [1.5, 120.0]})).rows()
    [(1.5, 1.5), (2.5, 120.0)]
    """
    sizes = prices.select(pl.all().abs().replace(0, None).min() >= _EVENS)
    american = [column.name for column in sizes if column[0]]
    if len(american) < 2 and not any((prices[name] < 0).any() for name in american):
        return prices
    odds = pl.col(american)
    prize = pl.when(odds >= 0).then(odds / _EVENS).otherwise(-_EVENS / odds)
    return prices.with_columns(prize + 1)
