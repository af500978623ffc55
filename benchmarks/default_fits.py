"""How long a user waits for each default fit on the real data, and how well it mixes.

    uv run python benchmarks/default_fits.py [logit|nhpg|ipca ...]

Each is timed on a new machine (empty caches), in a new process, and again in that process. The
first two run from the import of PyMC, and include reading the files.
"""

import os
import subprocess
import sys
import tempfile
import time

from vendor import FOLDER, PAPER_SPAN, coin

import cryptobayes as cb


def logit():
    paper = {"threshold": 0.04, "lag": 0, "own_history": False}
    return cb.Logit.from_prices(*coin("btc"), **paper, **PAPER_SPAN)


def nhpg():
    return cb.NHPG.from_prices(*coin("btc"), **PAPER_SPAN)


def ipca():
    market = cb.read_market(FOLDER / "panels" / "cryptocompare.parquet")
    return cb.IPCA(cb.build_panel(market, start="2018-04-01"), factors=8)


def fit_in_this_process(build, times):
    import pymc  # noqa: F401

    began = time.perf_counter()
    model = build()
    for _ in range(times):
        fit = model.fit(seed=1, progressbar=False)
        print(f"{time.perf_counter() - began:.1f} s", end=" | ")
        began = time.perf_counter()
    if times > 1:
        judged = fit.diagnostics.dropna(subset="ess")
        print(f"{judged['ess'].min():,.0f} | {judged['r_hat'].max():.3f} |")


if __name__ == "__main__":
    models = {build.__name__: build for build in (logit, nhpg, ipca)}
    if sys.argv[1:2] == ["--child"]:
        sys.exit(fit_in_this_process(models[sys.argv[2]], int(sys.argv[3])))
    print("| fit | new machine | new process | again | lowest ESS | highest R-hat |", flush=True)
    for name in sys.argv[1:] or models:
        print(f"| {name} | ", end="", flush=True)
        with tempfile.TemporaryDirectory() as cache:
            empty = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
            for times in "12":
                command = [sys.executable, __file__, "--child", name, times]
                subprocess.run(command, env=os.environ | empty, check=True)
