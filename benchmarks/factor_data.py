"""The real panels of the factor benchmarks. Set CRYPTOBAYES_DATA to the folder of vendor data.

With CRYPTOBAYES_CACHE set to a folder, the scripts share their panels and default fits through it.
"""

import os
from functools import cache
from pathlib import Path

import joblib
import pandas as pd
import xarray as xr

import cryptobayes as cb

FOLDER = Path(os.environ.get("CRYPTOBAYES_DATA", Path(__file__).parents[2] / "shared" / "data"))
STARTS = {"cryptocompare": "2018-04-01", "coinmarketcap": "2017-09-01"}
PANELS = [(vendor, frequency) for vendor in STARTS for frequency in ("daily", "weekly")]

_memory = joblib.Memory(os.environ.get("CRYPTOBAYES_CACHE"), verbose=0)


@cache
def equity_factors() -> pd.DataFrame:
    return cb.read_equity_factors(FOLDER / "equity_factors")


@_memory.cache
def real_panel(vendor: str, frequency: str) -> cb.Panel:
    """With every characteristic that the data allow."""
    return cb.build_panel(
        cb.read_market(FOLDER / "panels" / f"{vendor}.parquet"),
        frequency,
        STARTS[vendor],
        equity=equity_factors()["MKT"],
        extra=pd.read_parquet(FOLDER / "panels" / "social.parquet"),
    )


@_memory.cache
def _draws(vendor: str, frequency: str, seed: int) -> xr.DataTree:
    model = cb.IPCA(real_panel(vendor, frequency), 8)
    return model.fit(seed=seed, cores=1, progressbar=False).idata


def default_fit(vendor: str, frequency: str, seed: int = 1) -> cb.Fit:
    return cb.Fit(cb.IPCA(real_panel(vendor, frequency), 8), _draws(vendor, frequency, seed))
