"""A panel of 3,000 coins over ten years, from a file to a reloaded fit, within 8 GB.

uv run python benchmarks/scaling.py "largest panel"
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import scaling_inputs as inputs
from threadpoolctl import threadpool_limits

import cryptobayes as cb

DAYS = 3_653
COINS = 3_000
FACTORS = 8
LIMIT_GB = 8


def write_market(folder):
    inputs.market(inputs.calendar(DAYS), COINS).to_parquet(folder / "market.parquet")


def timed(step, function, *arguments, **options):
    began = time.process_time()
    result = function(*arguments, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"| {step} | {time.process_time() - began:.1f} | {peak:.1f} |", flush=True)
    if peak > LIMIT_GB:
        sys.exit(f"That is over {LIMIT_GB} GB.")
    return result


def with_default_draws(fit):
    """As large as a default fit, by repeating the draws."""
    tree = fit.idata.isel(chain=[0, 1] * 2, draw=[*range(20)] * 50)
    return cb.Fit(fit.model, tree)


def build_and_fit(folder):
    print("| step | CPU seconds | peak GB so far |\n|---|---|---|")
    # The market stays in memory throughout, as it would in a notebook.
    market = timed("`read_market`", cb.read_market, folder / "market.parquet")
    equity = inputs.equity(inputs.calendar(DAYS))["MKT"]
    panel = timed("`build_panel`", cb.build_panel, market, equity=equity)
    model = timed("`IPCA`", cb.IPCA, panel, FACTORS)
    timed("`least_squares`", model.least_squares)
    fit = with_default_draws(timed("`fit`, 80 sweeps", model.fit, **inputs.STUDY))
    timed("`save`, with 4,000 draws", fit.save, folder / "fit.nc")


def reload(folder):
    fit = timed("`load`, in a new process", cb.load, folder / "fit.nc")
    timed("`forecast`", fit.forecast)
    timed("`r_squared`", cb.r_squared, fit)
    timed("`r_squared_by_quartile`", cb.r_squared_by_quartile, fit)
    print(f"\n{fit.model!r}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cb.ConvergenceWarning)
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        for stage in (write_market, build_and_fit, reload):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                process.submit(stage, Path(name)).result()
