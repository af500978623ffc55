"""Bayesian instrumented principal components.

r_t = Z_t (Γα + Γβ f_t + Γδ g_t) + e_t
f_t ~ N(λ + C g_t, I)
e_t ~ N(0, σ_in² P_t + σ_out² (I - P_t)), where P_t projects on the columns of Z_t

That is a period of average length. On the clock, which is the default, one of length τ has τ
times that covariance inside the span of Z_t, and Z_t κ (τ - 1) added to its mean. With Student-t
tails, one random scale per period multiplies both covariances.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.checks import label
from cryptobayes.data.calendar import DateLike
from cryptobayes.data.panel.observed import covered
from cryptobayes.data.panel.panel import Panel
from cryptobayes.data.panel.updating import continued_factors, continued_panel
from cryptobayes.data.synthetic.surrogates import PREFIX, with_surrogate_characteristics
from cryptobayes.errors import InputError
from cryptobayes.models.draws import Draw
from cryptobayes.models.encoding import record
from cryptobayes.models.ipca import derive, graph
from cryptobayes.models.ipca.classical.alternation import MAX_ITERATIONS, TOLERANCE
from cryptobayes.models.ipca.classical.least_squares import LeastSquares, fit_least_squares
from cryptobayes.models.ipca.clock import unit_variance
from cryptobayes.models.ipca.forecast import PanelForecast, forecast_next_period
from cryptobayes.models.ipca.specification import IPCASpecification
from cryptobayes.samplers.ipca import IPCAStep
from cryptobayes.samplers.kernels.ipca.likelihood import (
    integrate_factors,
    period_log_densities,
)


@record("IPCA", added={"constant": True})
@dataclass(frozen=True, eq=False, repr=False)
class IPCA(IPCASpecification):
    """A factor model whose alphas and betas are linear in ranked characteristics.

    Γα is mispricing and Γβ is exposure to latent factors, whose means are risk compensation.
    Spike-and-slab priors select the rows of each, and the observed factors in Γδ.

    Parameters
    ----------
    panel
        The returns and characteristics. One that is known for less than half of the modelled
        rows, or never varies, is left out, and the summary names it.
    factors
        The number of latent factors; 0 gives the instrumented observable-factor model.
    alpha
        Whether to allow mispricing.
    constant
        Whether the instruments include a column of ones. Only least squares can do without it.
    observed
        Returns of observed factors by date, each explaining the returns of its own period. Daily
        ones are compounded over longer periods, and a day on which their market was closed has 0.
    tails
        How periods differ. On the "clock", each lasts as long as its dispersion across assets
        says, so that no factor is spent on one wild period. "normal" holds them all alike, which
        lets noise into Γβ on weekly data. "student" gives each a random scale. It fits densities
        best, but returns are skewed, so it moves the estimates away from the mean and finds too
        many alphas.
    select
        Select characteristics by "group", or each "characteristic" on its own.
    start, end
        The dates of the modelled returns.
    priors
        See :class:`IPCAPriors`.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> model = cb.IPCA(cb.simulate_market(seed=1).panel, factors=2)
    >>> model.least_squares().factors.shape == (len(model.dates), 2)
    True
    """

    headline = ("sigma", "expected_return", "dof")

    def with_covariates(self, X: pd.DataFrame) -> Self:
        """A fresh model of the same returns; ``X`` has date, asset and the new characteristics."""
        return self.varied(panel=self.panel.with_characteristics(X))

    def least_squares(
        self, *, tolerance: float = TOLERANCE, max_iterations: int = MAX_ITERATIONS
    ) -> LeastSquares[Self]:
        """The classical estimate, by accelerated alternating least squares. It uses no priors.

        It stops when a step moves no entry of the orthonormal Γβ by ``tolerance``, and gives a
        ``ConvergenceWarning`` if that has not happened after ``max_iterations`` steps.
        """
        return fit_least_squares(self.ready_to_fit(), tolerance, max_iterations)

    def step(self, sweeps: int = 1) -> IPCAStep:
        return IPCAStep(
            self.pymc.free_RVs,
            data=self.statistics,
            priors=self._kernel_priors,
            template=self._template,
            sweeps=sweeps,
            model=self.pymc,
        )

    def declare(self) -> None:
        self.check_bayesian()
        graph.declare(self)

    # What the shared routines need

    @property
    def default_sweeps(self) -> int:
        # In a short panel more groups are borderline, and weak factors slow their jumps.
        return int(np.clip(round(1500 / len(self.dates)), 1, min(2 + self.factors, 8)))

    def initial_values(self) -> dict[str, Any]:
        starts = super().initial_values() | {"variance": np.ones(2)}
        if self.factors:
            starts |= {"beta_slab": "prior", "beta_scale": np.ones(len(self.instruments))}
        return starts

    def derive(self, posterior: xr.Dataset) -> xr.Dataset:
        return derive.derive(self, posterior)

    @cached_property
    def _log_jacobians(self) -> Floats:
        return -self.statistics.n_rows * np.log(self.constants.scale)

    def total_log_likelihood(self, posterior: xr.Dataset, stats: xr.Dataset) -> Floats:
        return stats["loglik"].to_numpy() + self._log_jacobians.sum()

    def log_densities(self, draw: Draw) -> Floats:
        parameters = self.factor_draw(draw)
        posterior = integrate_factors(
            self.statistics, parameters.gamma_beta, parameters.variance[0]
        )
        return period_log_densities(self.statistics, parameters, posterior) + self._log_jacobians

    def replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        return self.constants.scale * self.design.replicate(rng, self.factor_draw(draw))

    def with_surrogates(self, rng: np.random.Generator) -> Self:
        self.check_bayesian()
        panel = with_surrogate_characteristics(self.sample, rng)
        chances = {
            PREFIX + name: chance
            for equation in self.ready_to_fit().equations
            for name, chance in zip(equation.candidates, equation.chances, strict=True)
        }
        # The real terms are held in, so only the surrogates are candidates.
        return self.varied(panel=panel).with_chances(
            lambda equation: [chances.get(name, 1.0) for name in equation.candidates]
        )

    def with_response(self, response: Floats) -> Self:
        return replace(self, panel=self.sample.with_returns(response))

    def updated(self, data: Panel, X: pd.DataFrame | None) -> Self:
        if not isinstance(data, Panel):
            raise InputError(f"Update an IPCA fit with a newer Panel, not {type(data).__name__}.")
        old = self.panel.window(end=self.dates[-1])
        panel = continued_panel(old, data, self.constants.characteristics)
        self._check_groups(data)
        observed = self._continued_observed(panel, X)
        model = self.held(panel=panel, observed=observed, start=self.dates[0], end=panel.dates[-1])
        _ = model.observed_returns  # refuses a hole in them now, and not at the first forecast
        return model

    def _check_groups(self, newer: Panel) -> None:
        """The draws have an indicator for each group, so those cannot change under them."""
        if self.select != "group":
            return
        group_of = {name: group for group, names in newer.groups.items() for name in names}
        for name in self.constants.characteristics:
            if group_of[name] != self.groups[name]:
                raise InputError(
                    f"The newer panel's groups put {name!r} in {group_of[name]!r}, and the fit "
                    f"selected it in {self.groups[name]!r}. Keep the groups, or fit a new model."
                )

    def _continued_observed(self, panel: Panel, newer: pd.DataFrame | None) -> pd.DataFrame | None:
        if self.observed is None:
            if newer is not None:
                raise InputError("This IPCA has no observed factors. Update it with a panel alone.")
            return None
        observed = self.observed if newer is None else continued_factors(self.observed, newer)
        if covered(observed, panel.schedule, panel.dates[-1:]).empty:
            raise InputError(
                f"The panel runs to {label(panel.dates[-1])}, past the observed factors, which end "
                f"on {label(observed.index[-1])}. Pass newer ones, as in fit.update(panel, "
                "factors), or shorten it with panel.window(end=...)."
            )
        return observed

    def extended(self, end: DateLike | None) -> Self:
        if end is None and self.observed is not None:
            end = covered(self.observed, self.panel.schedule, self.panel.dates).union(self.dates)[
                -1
            ]
        # Periods are independent given the parameters, so the earlier ones are not needed.
        return self.held(start=self.dates[-1], end=end)

    def held(self, **changes: Any) -> Self:
        # The modelled dates set the clock, and later ones must not change it.
        constants = self.constants
        if self.tails == "clock" and constants.unit_variance is None:
            data = self.statistics
            unit = unit_variance(data.outside, data.n_rows - data.rank)
            constants = constants._replace(unit_variance=unit)
        return super().held(constants=constants, **changes)

    def simulate_ahead(
        self,
        posterior: xr.Dataset,
        h: int,
        covariates: pd.DataFrame | None,
        rng: np.random.Generator,
    ) -> PanelForecast:
        if h > 1 or covariates is not None:
            raise InputError(
                "IPCA forecasts one period, from the characteristics at the panel's last close. "
                "Call forecast() with no h and no covariates."
            )
        return forecast_next_period(self, posterior, rng)
