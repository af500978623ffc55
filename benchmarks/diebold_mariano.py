"""How often the Diebold-Mariano test rejects a true null at 5%, by horizon and length of sample.

The simulated score differences are those of the test suite. The real ones come from a backtest on
Bitcoin: each series is centred, and samples are pieced together from random spells of 180 days.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from vendor import FOLDER

import cryptobayes as cb

sys.path.append(str(Path(__file__).parents[1]))
from tests.analysis.backtests.test_scoring import SAMPLES, rejections, score_differences

HORIZONS = (1, 7, 30)
LENGTHS = (120, 365, 730, 1825)
SPELL = 180
SHORT = {"draws": 200, "tune": 40, "sweeps": 1, "seed": 1, "cores": 1, "progressbar": False}


def resampled(gains, n, rng):
    centred = (gains - gains.mean()).to_numpy()
    starts = rng.integers(len(centred), size=(n // SPELL + 1, SAMPLES))
    positions = starts.repeat(SPELL, axis=0)[:n] + np.arange(n)[:, None] % SPELL
    return pd.DataFrame(centred[positions % len(centred)])


def main():
    rng = np.random.default_rng(1)
    model = cb.NHPG.from_prices(cb.read_series(FOLDER / "series/btc_usd.csv"), start="2015")
    result = cb.backtest(model, "2017", refit_every=1461, horizons=HORIZONS, **SHORT)
    sizes = {}
    for h in HORIZONS:
        sizes["simulated", "log_score", h] = [
            rejections(score_differences(n, h, rng), h) for n in LENGTHS
        ]
        for score in ("log_score", "crps"):
            for baseline, gains in result.gains(score, h).items():
                sizes[baseline, score, h] = [
                    rejections(resampled(gains, n, rng), h) for n in LENGTHS
                ]
    print((100 * pd.DataFrame(sizes, LENGTHS).T.sort_index()).round(1))


if __name__ == "__main__":
    main()
