import numpy as np
import pytest

from foreseal.kinds.market.candles import Candles


@pytest.mark.parametrize("share_kept", [0, 0.1, 0.7, 1])
def test_finished_candles_are_counted_as_by_looking_at_each(share_kept):
    grid = np.arange(-20, 60) * 300
    times = grid[np.random.default_rng(5).random(len(grid)) < share_kept]
    candles = Candles(300, times, np.ones((len(times), 5)), reach=18_000)
    for moment in np.add.outer(np.arange(-23, 63) * 300, [-1, 0, 1, 150]).ravel().tolist():
        assert candles.ended_by(moment) == sum(opening + 300 <= moment for opening in times)
