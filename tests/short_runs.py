"""Cut every chain and bootstrap short, so that examples run quickly as they are written."""

import contextlib
import warnings
from unittest import mock

import joblib
import pymc as pm
import pytensor

import cryptobayes as cb
from cryptobayes.models.base import Model
from cryptobayes.samplers.base import INTERPRETED

_SHORT = {"draws": 10, "tune": 10, "chains": 2, "cores": 1}
_SHORT_NUTS = {"nuts_sampler": "pymc", "nuts": {"max_treedepth": 3, "early_max_treedepth": 3}}


@contextlib.contextmanager
def short_runs():
    """Chains this short cannot converge, so that one warning is silenced."""
    fit, sample = Model.fit, pm.sample

    def short_fit(model, draws=None, **options):
        # An NHPG's warm-up starts with a search for modes, which no setting shortens.
        tune = {"tune": 0} if isinstance(model, cb.NHPG) else {}
        return fit(model, **options | _SHORT | {"sweeps": 1} | tune)

    def short_sample(draws=None, **options):
        if draws is not None:
            return sample(draws, **options)
        # For so few draws of NUTS, compiling costs more than it saves.
        with pytensor.config.change_flags(mode=INTERPRETED):
            return sample(**options | _SHORT | ({} if "step" in options else _SHORT_NUTS))

    def few_draws(test):
        return lambda *arguments, **options: test(*arguments, **options | {"draws": 3})

    tests = ("bootstrap_test", "significance", "rolling_significance")
    with (
        mock.patch.object(Model, "fit", short_fit),
        mock.patch.object(pm, "sample", short_sample),
        mock.patch.multiple(cb, **{name: few_draws(getattr(cb, name)) for name in tests}),
        # Worker processes would not see the patches.
        joblib.parallel_config(backend="sequential"),
        warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning),
    ):
        yield
