"""Least squares and the bootstrap against the `ipca` package: agreement, and CPU seconds.

Usage: factor_speed.py daily|weekly
"""

import contextlib
import io
import sys
import time

import ipca
import numpy as np
from factor_data import real_panel

import cryptobayes as cb


def timed(function, *arguments, **options):
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return function(*arguments, **options), time.process_time() - started


def package_fit(model: cb.IPCA, **options) -> ipca.InstrumentedPCA:
    panel = model.sample
    rows = model.design.instruments, panel.returns, np.c_[panel.assets.codes, panel.periods]
    theirs = ipca.InstrumentedPCA(model.factors, model.alpha, **options)
    return theirs.fit(*(each.copy() for each in rows), data_type="portfolio", quiet=True)


def compare(panel: cb.Panel, alpha: bool) -> None:
    ours, fast = timed(lambda: cb.IPCA(panel, 8, alpha=alpha).least_squares())
    theirs, slow = timed(package_fit, ours.model, iter_tol=1e-6)
    Z, r, slopes = ours.model.design.instruments, panel.returns, theirs.Gamma @ theirs.Factors
    total = 1 - ((r - np.vecdot(Z, slopes.T[panel.periods])) ** 2).sum() / (r @ r)
    print(
        f"alpha={alpha}: {fast:.3f} s in {ours.solution.iterations} steps against {slow:.1f} s, "
        f"{slow / fast:.0f} times; largest gaps: "
        f"Γ {np.abs(ours.solution.gamma - theirs.Gamma).max():.0e}, "
        f"factors {np.abs(ours.factors - theirs.Factors[:8].T).max(axis=None):.0e}, "
        f"R² {abs(cb.r_squared(ours).total - total):.0e}",
        flush=True,
    )
    if alpha:
        quiet = {"draws": 100, "seed": 1, "cores": 1, "progressbar": False}
        fast = timed(cb.bootstrap_test, ours, "alpha", "overall", **quiet)[1] / quiet["draws"]
        theirs.iter_tol = 1e-5  # its default
        slow = timed(theirs.BS_Walpha, ndraws=1)[1]
        print(f"a bootstrap draw: {fast:.3f} s against {slow:.1f} s, {slow / fast:.0f} times")


if __name__ == "__main__":
    panel = real_panel("cryptocompare", sys.argv[1])
    # Both libraries compile on first use.
    warm_up = cb.IPCA(panel, 2, end=panel.dates[30])
    warm_up.least_squares()
    timed(package_fit, warm_up, max_iter=2)
    for alpha in (True, False):
        compare(panel, alpha)
