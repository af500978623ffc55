"""Simulated files in the layout that ``cb.download`` writes, for the manual and the notebooks."""

from pathlib import Path

import numpy as np
import pandas as pd

from cryptobayes.data.download.sources import fixed_items

_DAYS = pd.date_range("2016-06-01", "2025-01-31", name="date")
_PANEL_DAYS = pd.date_range("2017-12-01", "2020-08-15", name="date")
_N_COINS = 40


def write_data_folder(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    for item in fixed_items():
        path = folder / item.target
        path.parent.mkdir(parents=True, exist_ok=True)
        if item.source == "french":
            _write_factors(path, rng)
        else:
            _write_series(path, rng)
    (folder / "panels").mkdir()
    _coins(rng).to_parquet(folder / "panels" / "coinmetrics.parquet")
    return folder


def _write_factors(path, rng):
    names = ["Mom"] if "Momentum" in path.name else ["Mkt-RF", "SMB", "HML", "RF"]
    days = _DAYS[_DAYS.day_of_week < 5].rename(None)
    percent = pd.DataFrame(rng.normal(size=(len(days), len(names))), days, names)
    percent.to_csv(path, date_format="%Y%m%d", float_format="%.2f")


def _write_series(path, rng):
    volatility = 0.025 if path.stem.endswith("_usd") else 0.005
    walk = np.cumsum(volatility * rng.standard_t(5, len(_DAYS)))
    pd.Series(5000 * np.exp(walk), _DAYS, name="value").to_csv(path)


def _coins(rng):
    """Eight factors of falling strength, so that least squares with eight is quick to converge."""
    shape = len(_PANEL_DAYS), _N_COINS
    factors = rng.normal(size=(shape[0], 8)) * 0.03 * 0.7 ** np.arange(8)
    returns = factors @ rng.normal(size=(8, _N_COINS)) + rng.normal(0, 0.002, shape)
    close = rng.uniform(5, 500, _N_COINS) * np.exp(returns.cumsum(axis=0))
    cap = close * rng.lognormal(15, 1, _N_COINS)
    columns = {
        "close": close,
        "volume": cap * rng.lognormal(-3, 0.5, shape),
        "market_cap": cap,
        "active_addresses": rng.lognormal(8, 1, shape),
    }
    assets = pd.Index([f"coin{i}" for i in range(_N_COINS)], name="asset")
    index = pd.MultiIndex.from_product([_PANEL_DAYS, assets])
    return pd.DataFrame(
        {name: values.ravel() for name, values in columns.items()}, index
    ).reset_index()
