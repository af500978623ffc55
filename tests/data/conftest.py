import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(text, name="prices.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture(scope="session")
def make_market():
    """A faultless daily market that starts on a Monday, with coins C00, C01 and so on."""

    def make(coins=8, days=230, seed=0):
        rng = np.random.default_rng(seed)
        shape = (days, coins)
        moves = rng.normal(0, 0.04, shape) + rng.normal(0, 0.03, (days, 1))
        close = rng.uniform(20, 90, coins) * np.exp(moves.cumsum(axis=0))
        cap = close * rng.uniform(1e6, 1e7, coins)
        columns = {
            "close": close,
            "high": close * np.exp(rng.uniform(0, 0.08, shape)),
            "low": close * np.exp(-rng.uniform(0, 0.08, shape)),
            "volume": cap * rng.uniform(0.01, 0.2, shape),
            "market_cap": cap,
            "new_addresses": rng.integers(0, 6, shape).astype(float),
            "active_addresses": rng.integers(1, 900, shape).astype(float),
            "total_addresses": rng.integers(1, 900, shape).cumsum(axis=0).astype(float),
        }
        keys = pd.MultiIndex.from_product(
            [pd.date_range("2021-01-04", periods=days), [f"C{i:02}" for i in range(coins)]],
            names=["date", "asset"],
        )
        return pd.DataFrame({k: v.ravel() for k, v in columns.items()}, keys).reset_index()

    return make
