"""CPU time and peak memory of turning 10 million minute bars into days.

uv run python benchmarks/reading.py

Each file is written and read in a process of its own, whose whole memory counts. This needs Linux.
"""

import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import timed

import cryptobayes as cb

BARS = 10_000_000
MINUTES_PER_DAY = 1440
LIMIT_SECONDS = 60
LIMIT_GB = 3

FILES = {
    "CSV, epochs": "epochs.csv",
    "CSV, ISO times": "iso.csv",
    "CSV, times like 01/31/2024 13:05": "american.csv",
    "Parquet": "bars.parquet",
}


def write(path):
    rng = np.random.default_rng(0)
    opens = pd.date_range("2005-01-01", periods=BARS, freq="min", unit="s")
    level = 20_000 * np.exp(rng.normal(0, 2e-4, BARS + 1).cumsum())
    prices = {
        "open": level[:-1],
        "high": np.maximum(level[:-1], level[1:]) + 1,
        "low": np.minimum(level[:-1], level[1:]) - 1,
        "close": level[1:],
    }
    bars = pd.DataFrame(prices).round(2).assign(volume=rng.exponential(30, BARS).round(5))
    if path.stem == "epochs":
        bars.insert(0, "time", opens.as_unit("ms").asi8)
    elif path.stem == "american":
        bars.insert(0, "time", pd.Series(opens, dtype="timestamp[s][pyarrow]"))
        bars["time"] = bars["time"].dt.strftime("%m/%d/%Y %H:%M")
    else:
        bars.insert(0, "time", opens)
    if path.suffix == ".parquet":
        bars.to_parquet(path)
    else:
        pyarrow.csv.write_csv(pa.table(bars), path)


def read(path):
    days, seconds = timed(cb.read_bars, path)
    assert len(days) == BARS // MINUTES_PER_DAY
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def in_new_process(function, path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, path).result()


def main():
    print("| File | MB | CPU seconds | Peak GB |\n|---|---|---|---|")
    for description, name in FILES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / name
            in_new_process(write, path)
            seconds, peak = in_new_process(read, path)
            size = path.stat().st_size / 1e6
        print(f"| {description} | {size:.0f} | {seconds:.0f} | {peak:.1f} |", flush=True)
        if seconds > LIMIT_SECONDS or peak > LIMIT_GB:
            sys.exit(f"That is over {LIMIT_SECONDS} seconds or {LIMIT_GB} GB.")


if __name__ == "__main__":
    main()
