"""The regime paper's 14 covariates, from a folder of series."""

import os
from pathlib import Path

import pandas as pd

from cryptobayes.data.align import align
from cryptobayes.data.calendar import DateLike
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

# The stem of each covariate's file. Those of the changes follow the coin's name.
_LEVELS = {
    "eur": "usd_eur",
    "gbp": "usd_gbp",
    "jpy": "usd_jpy",
    "cny": "usd_cny",
    "russell": "russell2000",
    "sp500": "sp500",
    "nasdaq": "nasdaq",
    "dow": "dow",
    "oil": "oil",
    "gold": "gold",
    "vix": "vix",
    "eui": "eui",
}
_CHANGES = {"hash": "hashrate", "block": "blocksize"}


def regime_covariates(
    folder: str | os.PathLike[str],
    coin: str = "btc",
    *,
    max_gap: int = 7,
    start: DateLike | None = None,
    end: DateLike | None = None,
) -> pd.DataFrame:
    """Read the covariates of Koki, Leonardos and Piliouras onto one daily calendar.

    Parameters
    ----------
    folder
        Holds ``usd_eur``, ``usd_gbp``, ``usd_jpy``, ``usd_cny``, ``russell2000``, ``sp500``,
        ``nasdaq``, ``dow``, ``oil``, ``gold``, ``vix``, ``eui``, ``<coin>_hashrate`` and
        ``<coin>_blocksize``, each as a ``.csv`` file.
    coin
        Whose hash rate and block size to take.
    max_gap, start, end
        As in :func:`align`.

    Returns
    -------
    pandas.DataFrame
        Unscaled levels of eur, gbp, jpy, cny, russell, sp500, nasdaq, dow, oil, gold, vix and eui,
        then the daily relative changes (0.01 is 1%) of hash and block. A hash rate or block size
        of zero means that nothing was measured, so the last value is carried over it.

    Examples
    --------
    >>> X = regime_covariates("data/series", coin="btc", start="2017")  # doctest: +SKIP
    """
    if not isinstance(folder, str | os.PathLike) or not Path(folder).expanduser().is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds the covariates.")
    stems = _LEVELS | {name: f"{str(coin).lower()}_{stem}" for name, stem in _CHANGES.items()}
    paths = {name: Path(folder).expanduser() / f"{stem}.csv" for name, stem in stems.items()}
    absent = [path.name for path in paths.values() if not path.is_file()]
    if absent:
        raise InputError(f"{folder} lacks {', '.join(absent)}. Add them, or check coin={coin!r}.")
    series = {name: read_series(path) for name, path in paths.items()}
    for name in _CHANGES:
        series[name] = series[name][series[name] > 0]
    return align(series, dict.fromkeys(_CHANGES, "pct"), max_gap=max_gap, start=start, end=end)
