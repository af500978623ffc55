import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cryptobayes.data.prices import Moves


def closes(values):
    return pd.Series(values, pd.date_range("2024", periods=len(values), unit="us"), float)


def test_repeats_halts_and_gaps():
    moves = Moves.of(closes([5, 5, 6, 7, 7, 7, 7, 7, 8, np.nan, 9]))
    assert np.flatnonzero(moves.halted).tolist() == [1, 6, 7]
    assert np.flatnonzero(moves.returns.isna()).tolist() == [0, 1, 6, 7, 9]
    repeats = moves.returns.iloc[[4, 5]]
    assert ((repeats != 0) & (repeats.abs() < np.log(7 / 6))).all()
    np.testing.assert_allclose(
        moves.returns.iloc[[2, 3, 8, 10]],
        np.log([6 / 5, 7 / 6, 8 / 7, 9 / 8]) / np.sqrt([2, 1, 3, 2]),
    )


@given(st.lists(st.sampled_from([1.0, 1.0, 1.01, 1.5, np.nan]), min_size=3, max_size=40), st.data())
def test_no_move_is_zero_and_none_depends_on_later_closes(values, data):
    price = closes(values)
    returns = Moves.of(price).returns
    assert (returns != 0).all()
    cut = data.draw(st.integers(1, len(values)))
    pd.testing.assert_series_equal(Moves.of(price[:cut]).returns, returns[:cut])


def test_moves_within_a_tick_spread_evenly_over_it():
    price = closes(np.tile([100, 100, 101, 101], 1000))
    ticks = Moves.of(price).returns[3::2] / np.log(1.01)
    np.testing.assert_allclose(np.quantile(ticks, [0, 0.25, 0.5, 1]), [-1, -0.5, 0, 1], atol=0.09)
    assert abs(ticks.autocorr()) < 0.1
