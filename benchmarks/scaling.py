"""CPU time and peak memory of everything public, on a usual input and on larger ones.

uv run python benchmarks/scaling.py [PATTERN]

PATTERN is a regular expression that chooses cases by name. Each measurement runs in a forked
process, with its inputs made and its kernels loaded, so this needs Linux.
"""

import ctypes
import gc
import inspect
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import scaling_inputs
from scaling_cases import CASES
from threadpoolctl import threadpool_limits

import cryptobayes as cb
from cryptobayes.cli.commands import app
from cryptobayes.models.base import Model

# `states` counts IPCA's factors too, and `covariates` its characteristics.
USUAL = {"dates": 1_000, "covariates": 6, "coins": 100, "states": 2, "draws": 400}
LARGER = {name: 10 * size for name, size in USUAL.items()} | {"states": 6}  # NHPG's limit
WARM_UP = USUAL | {"dates": 300, "coins": 50, "draws": 20}
LARGEST_PANEL = "largest panel"

# Settings, which do no work; and what a model supplies to the routines that are timed.
NO_WORK = """ConvergenceWarning FailedFitWarning InputError IPCAPriors LogitPriors NHPGPriors
    Selection samplers"""
HOOKS = """chances check_bayesian continuations declare derive derive_fitted describe describe_data
    design_for each_draw extended factor_draw forecast_dates held initial_values log_densities
    measure measure_history modelled_series observed_part on_calendar parameters ready_to_fit
    replicate replications run_filter sample_prior set_constants simulate_ahead state_means
    state_probabilities state_scales step total_log_likelihood updated varied with_chances
    with_response with_surrogates"""


def public_names():
    names = {*cb.__all__, *cb.samplers.__all__} - {*NO_WORK.split()}
    names |= {f"cryptobayes {each.callback.__name__}" for each in app.registered_commands}
    for kind in (cb.Logit, cb.NHPG, cb.IPCA, cb.Fit, cb.Panel, *cb.Forecast.__subclasses__()):
        for name, member in inspect.getmembers(kind):
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            if is_method and not name.startswith("_") and name not in HOOKS.split():
                names.add(f"{owner(kind, name).__name__}.{name}")
    return names


def owner(kind, method):
    """The class under whose name a method is timed."""
    if issubclass(kind, cb.Forecast):
        return cb.Forecast
    if issubclass(kind, Model) and hasattr(Model, method):
        return Model
    return kind


def needs(function):
    return list(inspect.signature(function).parameters)


def dimensions(function):
    """The sizes that a case or an input depends on."""
    made = [getattr(scaling_inputs, n) for n in needs(function) if n not in (*USUAL, "folder")]
    return (USUAL.keys() & needs(function)).union(*map(dimensions, made))


class Inputs(dict):
    """Sizes, and the inputs at those sizes, made when first needed."""

    def __missing__(self, name):
        make = getattr(scaling_inputs, name)
        return self.setdefault(name, make(*self.of(make)))

    def of(self, function):
        return [self[name] for name in needs(function)]


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def measure(function, arguments):
    """CPU seconds, and the megabytes by which the call raises the resident memory at its peak."""

    def child():
        before = peak_megabytes()
        began = time.process_time()
        function(*arguments)
        results.put((time.process_time() - began, peak_megabytes() - before))

    # Otherwise the child would fill freed memory unseen, and copy every object it inspects.
    ctypes.CDLL(None).malloc_trim(0)
    gc.freeze()
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    process = context.Process(target=child)
    process.start()
    process.join()
    gc.unfreeze()
    if process.exitcode:
        return float("nan"), float("nan")
    return results.get()


def each_case(cases, sizes):
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(sizes, folder=Path(folder))
        for name, function in cases.items():
            yield name, function, inputs.of(function)


def measure_all(cases):
    """Seconds and megabytes (columns), by case and by the dimension that is enlarged."""
    for _, function, arguments in each_case(cases, WARM_UP):
        function(*arguments)
    rows = {}
    for larger in ("usual", *USUAL):
        sizes = USUAL | {name: size for name, size in LARGER.items() if name == larger}
        chosen = {n: case for n, case in cases.items() if larger in {"usual", *dimensions(case)}}
        for name, function, arguments in each_case(chosen, sizes):
            seconds, megabytes = measure(function, arguments)
            rows[name, larger] = (seconds, megabytes)
            print(f"{name}: {larger}, {seconds:.2f} s, {megabytes:.0f} MB", file=sys.stderr)
    return pd.DataFrame(rows, ["seconds", "megabytes"]).T


def report(results):
    cells = results["seconds"].map("{:.2f}".format) + results["megabytes"].map(" / {:.0f}".format)
    table = cells.unstack(fill_value="", sort=False)
    print("CPU seconds / MB added at the peak", table.to_markdown(), sep="\n\n")
    # Below these floors, a measurement is mostly the cost of the fork.
    floored = results.clip(lower=[0.05, 20], axis=1)
    growth = floored.div(floored.xs("usual", level=1), level=0)
    steep = growth[(growth > 12).any(axis=1)]
    print("\nGrowing more than twelvefold:", steep.round(0).to_string() if len(steep) else "none")


def main(pattern=""):
    if missing := public_names() - {name.partition(",")[0] for name in CASES}:
        sys.exit(f"scaling_cases.py has no case for {', '.join(sorted(missing))}.")
    cases = {name: case for name, case in CASES.items() if re.search(pattern, name)}
    largest = re.search(pattern, LARGEST_PANEL)
    if not cases and not largest:
        sys.exit(f"No case matches {pattern!r}.")
    if largest:
        # In a process of its own, whose whole memory counts.
        subprocess.run([sys.executable, Path(__file__).with_name("scaling_panel.py")], check=True)
    if cases:
        results = measure_all(cases)
        report(results)
        if results.isna().any(axis=None):
            sys.exit("The cases marked nan failed.")


if __name__ == "__main__":
    plt.switch_backend("agg")
    warnings.simplefilter("ignore", cb.ConvergenceWarning)
    with threadpool_limits(1):
        main(*sys.argv[1:])
