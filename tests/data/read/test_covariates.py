import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.read.covariates import regime_covariates
from cryptobayes.errors import InputError

FILES = {
    **{name: f"usd_{name}" for name in ("eur", "gbp", "jpy", "cny")},
    "russell": "russell2000",
    **{name: name for name in ("sp500", "nasdaq", "dow", "oil", "gold", "vix", "eui")},
    "hash": "btc_hashrate",
    "block": "btc_blocksize",
}


def test_levels_stay_and_a_zero_block_size_is_carried_over(tmp_path):
    for level, (name, stem) in enumerate(FILES.items(), 1):
        values = [2, 0, 0, 3] if name == "block" else [level, level, level, 2 * level]
        series = pd.Series(
            values, pd.date_range("2024-01-01", periods=4, name="date"), name="value"
        )
        series.to_csv(tmp_path / f"{stem}.csv")
    frame = regime_covariates(tmp_path, "BTC")
    assert list(frame) == list(FILES)
    assert frame.iloc[0].tolist() == [*range(1, 13), 0, 0]
    assert frame.iloc[-1, -2:].tolist() == [1, 0.5]
    with pytest.raises(InputError, match=r"lacks eth_hashrate\.csv, eth_blocksize\.csv"):
        regime_covariates(tmp_path, "eth")
    with pytest.raises(InputError, match="not a folder"):
        regime_covariates(tmp_path / "gold.csv")


def test_an_end_on_sunday_carries_fridays_values(tmp_path):
    days = pd.date_range("2024-01-01", "2024-01-07", name="date")
    for name, stem in FILES.items():
        series = pd.Series(np.arange(1.0, 8.0), days, name="value")
        series[: 7 if name in ("hash", "block") else 5].to_csv(tmp_path / f"{stem}.csv")
    frame = regime_covariates(tmp_path, end="2024-01-07")
    assert frame.index[-1] == days[-1]
    assert frame.iloc[-1].tolist() == pytest.approx([5] * 12 + [1 / 6] * 2)


@pytest.mark.parametrize(
    ("coin", "start", "end"),
    [("btc", "2014-01-01", "2024-12-31"), ("eth", "2015-08-01", "2022-09-14")],
)
def test_real_covariates_are_whole(real_data, coin, start, end):
    frame = regime_covariates(real_data / "series", coin)
    assert np.isfinite(frame.reindex(pd.date_range(start, end))).all(axis=None)
