"""Least squares and the bootstrap beside the `ipca` package, each from a data frame."""

import contextlib
import io

import ipca
import numpy as np
import pandas as pd
from factor_data import real_panel
from timing import timed

import cryptobayes as cb

FACTORS = 8
BOOTSTRAP = {"draws": 200, "seed": 1, "cores": 1, "progressbar": False}


def as_frame(panel):
    """The usable characteristics, already lagged and ranked, since the package does neither."""
    model = cb.IPCA(panel, FACTORS)
    frame = pd.DataFrame(model.design.instruments, columns=model.instruments)
    return frame.assign(date=panel.dates[panel.periods], asset=panel.assets.codes, r=panel.returns)


def ranked_frame(frequency):
    """Ranked once more as `cb.Panel` will, so that both libraries see the same numbers."""
    return as_frame(as_panel(as_frame(real_panel("cryptocompare", frequency))))


def as_panel(frame):
    return cb.Panel(frame, "r", list(frame.columns.drop(["constant", "date", "asset", "r"])), lag=0)


def ours(frame, alpha):
    return cb.IPCA(as_panel(frame), FACTORS, alpha=alpha).least_squares()


def package(frame, alpha, **options):
    indexed = frame.assign(date=frame["date"].factorize()[0]).set_index(["asset", "date"])
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return ipca.InstrumentedPCA(FACTORS, alpha, **options).fit(
            indexed.drop(columns="r"), indexed["r"], data_type="portfolio", quiet=True
        )


def package_draws(fit, draws):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return fit.BS_Walpha(ndraws=draws)


def speed():
    """Both libraries stop at their default tolerances."""
    frame = ranked_frame("daily")
    # Both compile on first use.
    ours(frame[:9000], True)
    package(frame[:9000], True, max_iter=2)
    fit, fast = timed(ours, frame, True)
    theirs, slow = timed(package, frame, True)
    without_ranking = timed(cb.IPCA(fit.model.panel, FACTORS).least_squares)[1]
    gap = np.abs(fit.solution.gamma - theirs.Gamma).max()
    yield (
        f"least squares, {len(frame):,} rows",
        f"{fast:.2f} s",
        "ipca",
        f"{slow:.0f} s",
        slow / fast,
        f"Γ to {gap:.2g}",
    )
    yield (
        "the same, once ranked",
        f"{without_ranking:.2f} s",
        "ipca",
        "",
        slow / without_ranking,
        "",
    )
    # On the daily panel, one of the package's draws can take over three minutes.
    frame = ranked_frame("weekly")
    fit = ours(frame, True)
    theirs = package(frame, True)
    fast = timed(cb.bootstrap_test, fit, "alpha", "overall", **BOOTSTRAP)[1] / BOOTSTRAP["draws"]
    slow = timed(package_draws, theirs, 3)[1] / 3
    yield "a bootstrap draw, weekly", f"{fast:.4f} s", "ipca", f"{slow:.1f} s", slow / fast, ""
