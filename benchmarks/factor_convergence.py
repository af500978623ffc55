"""Default 8-factor fits of the four real panels, from two seeds each."""

import time

from factor_data import PANELS, default_fit

import cryptobayes as cb

for vendor, frequency in PANELS:
    fits = {}
    for seed in (1, 2):
        started = time.process_time()
        fit = fits[f"seed {seed}"] = default_fit(vendor, frequency, seed)
        print(vendor, frequency, repr(fit).splitlines()[-1], end="; ")
        print(f"{fit.posterior.attrs['sweeps']} sweeps, {time.process_time() - started:.0f} s")
    table = cb.compare_inclusion(fits)
    print(table.round(2).T.to_string())
    print(f"largest gap between seeds: {table.diff(axis=1).abs().max(axis=None):.3f}", flush=True)
