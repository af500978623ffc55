"""Default 8-factor fits of the four real panels, from two seeds each; then two options."""

from factor_data import PANELS, default_fit, equity_factors, real_panel
from timing import timed

import cryptobayes as cb


def report(name, fit, seconds):
    print(
        f"{name}: converged {fit.converged}, lowest ESS {fit.diagnostics['ess'].min():,.0f}, "
        f"{fit.posterior.attrs['sweeps']} sweeps, {seconds:.0f} s",
        flush=True,
    )
    return fit


for panel in PANELS:
    fits = {f"seed {seed}": report(panel, *timed(default_fit, *panel, seed)) for seed in (1, 2)}
    table = cb.compare_inclusion(fits)
    print(table.round(2).T.to_string())
    print(f"largest gap between seeds: {table.diff(axis=1).abs().max(axis=None):.3f}", flush=True)

for options in ({"observed": equity_factors()}, {"tails": "student"}):
    model = cb.IPCA(real_panel("cryptocompare", "daily"), 8, **options)
    fit = report(*options, *timed(model.fit, seed=1, cores=1, progressbar=False))
    print(cb.inclusion(fit)["probability"].round(2).to_dict(), flush=True)
