import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from tests.support import noise_frame, panel_frame, quick_fit


@pytest.fixture(scope="session")
def make_frame():
    """`a` sets the betas on two factors, `b` the alpha and `c` the loading on the observed `g`."""

    def make(periods=90, assets=21, seed=0, alpha=0.04, delta=0.0):
        frame, rng = (
            panel_frame(periods, assets, seed, ("a", "b", "c")),
            np.random.default_rng(seed + 1),
        )
        z = (frame.groupby("date")[["a", "b", "c"]].rank() - 1) / (assets - 1) - 0.5
        second = rng.normal(0, 0.15, periods).repeat(assets)
        g = noise_frame(periods, ["g", "h"], seed=99)["g"].to_numpy().repeat(assets)
        frame["ret"] += z["a"] * second + alpha * z["b"] + delta * z["c"] * g
        return frame.assign(
            cap=rng.uniform(1, 9, len(frame)), volume=rng.uniform(0, 2e6, len(frame))
        )

    return make


@pytest.fixture(scope="session")
def as_panel():
    def make(frame):
        return cb.Panel(frame, "ret", ["a", "b", "c"], lag=0, market_cap="cap", volume="volume")

    return make


@pytest.fixture(scope="session")
def model(make_frame, as_panel):
    return cb.IPCA(
        as_panel(make_frame()),
        2,
        priors=cb.IPCAPriors(alpha_slab_sd=0.5, beta_slab_sd=0.5, delta_slab_sd=0.5),
    )


@pytest.fixture(scope="session")
def classic(model):
    return model.least_squares()


@pytest.fixture(scope="session")
def bayes(model):
    return quick_fit(model, 60)


@pytest.fixture(scope="session")
def rows(model):
    """The instruments by (date, asset), and the returns."""
    panel = model.sample
    index = pd.MultiIndex.from_arrays(
        [panel.dates[panel.periods], list(panel.assets)], names=["date", "asset"]
    )
    return pd.DataFrame(panel.instruments, index, model.instruments), pd.Series(
        panel.returns, index
    )
