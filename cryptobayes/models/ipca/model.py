"""Bayesian instrumented principal components.

r_t = Z_t (Γα + Γβ f_t) + e_t
f_t ~ N(λ, I)
e_t ~ N(0, σ_in² P_t + σ_out² (I - P_t)), where P_t projects on the columns of Z_t
"""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from cryptobayes.data.calendar import DateLike, describe_period
from cryptobayes.data.checks import check_choice, check_count, label
from cryptobayes.data.panel import Panel
from cryptobayes.errors import InputError
from cryptobayes.models.base import Draw, Model
from cryptobayes.models.equation import Equation
from cryptobayes.models.fitting import check_storage
from cryptobayes.models.forecast import DRAW_DIMS, PanelForecast, by_draw
from cryptobayes.models.future import future_dates
from cryptobayes.models.ipca import graph
from cryptobayes.models.ipca.alternation import MAX_ITERATIONS, TOLERANCE, Problem
from cryptobayes.models.ipca.design import Design, Structure
from cryptobayes.models.ipca.least_squares import LeastSquares, fit_least_squares
from cryptobayes.models.ipca.normalise import normalise
from cryptobayes.models.priors import IPCAPriors, check_priors
from cryptobayes.samplers.ipca import IPCAStep
from cryptobayes.samplers.kernels import ipca
from cryptobayes.samplers.kernels.compiler import Floats

CONSTANT = "constant"
MIN_COVERAGE = 0.5
MAX_LOADINGS = 3_000


class Constants(NamedTuple):
    """What is measured once on the training window."""

    scale: float  # the returns' standard deviation
    characteristics: tuple[str, ...]  # those with enough data


@dataclass(frozen=True, eq=False, repr=False)
class IPCA(Model):
    """A factor model whose alphas and betas are linear in ranked characteristics.

    Γα is mispricing and Γβ is exposure to latent factors, whose means are risk compensation.
    Spike-and-slab priors select the rows of each.

    Parameters
    ----------
    panel
        The returns and characteristics. One that is known for less than half of the modelled
        rows, or never varies, is left out, and the summary names it.
    factors
        The number of latent factors.
    alpha
        Whether to allow mispricing.
    select
        Select characteristics by "group", or each "characteristic" on its own.
    start, end
        The dates of the modelled returns.
    priors
        See :class:`IPCAPriors`.
    """

    panel: Panel
    factors: int = 3
    _: KW_ONLY
    alpha: bool = True
    select: Literal["group", "characteristic"] = "group"
    priors: IPCAPriors = field(default_factory=IPCAPriors)

    headline = ("sigma", "expected_return")

    def __post_init__(self) -> None:
        if not isinstance(self.panel, Panel):
            raise InputError("IPCA takes a Panel; make one with cb.build_panel or cb.Panel.")
        check_choice(self.select, "select", ("group", "characteristic"))
        check_priors(self.priors, IPCAPriors)
        if self.constants is None:
            object.__setattr__(self, "constants", _measure(self.sample))
        n = len(self.instruments)
        check_count(self.factors, f"factors (with {n} instruments)", 1, min(n, MAX_LOADINGS // n))
        check_storage(len(self.dates) * n * n, "The statistics of so many periods and instruments")
        _ = self.equations

    @cached_property
    def sample(self) -> Panel:
        """The panel over the modelled dates."""
        return self.panel.window(self.start, self.end)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.sample.dates

    @property
    def instruments(self) -> tuple[str, ...]:
        """The columns of Z: the constant, then the characteristics."""
        return (CONSTANT, *self.constants.characteristics)

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        priors, groups = self.priors, {name: name for name in self.constants.characteristics}
        if self.select == "group":
            group_of = {name: key for key, names in self.panel.groups.items() for name in names}
            groups = {name: group_of[name] for name in groups}
        market = {CONSTANT: priors.market_sd}
        beta = Equation.build("beta", market, groups, priors.beta_slab_sd, priors.beta)
        if not self.alpha:
            return (beta,)
        groups = {CONSTANT: CONSTANT} | groups
        return Equation.build("alpha", {}, groups, priors.alpha_slab_sd, priors.alpha), beta

    def with_covariates(self, X: pd.DataFrame) -> Self:
        """A fresh model of the same returns; ``X`` has date, asset and the new characteristics."""
        return replace(self, panel=self.panel.with_characteristics(X), constants=None)

    def least_squares(
        self, *, tolerance: float = TOLERANCE, max_iterations: int = MAX_ITERATIONS
    ) -> LeastSquares:
        """The classical estimate, by accelerated alternating least squares. It uses no priors.

        It stops when a step moves no entry of the orthonormal Γβ by ``tolerance``, and gives a
        ``ConvergenceWarning`` if that has not happened after ``max_iterations`` steps.
        """
        return fit_least_squares(self, tolerance, max_iterations)

    def step(self, sweeps: int = 1) -> IPCAStep:
        return IPCAStep(
            self.pymc.free_RVs,
            data=self._statistics,
            priors=self._kernel_priors,
            template=self._template,
            sweeps=sweeps,
            model=self.pymc,
        )

    def _declare(self) -> None:
        returns, scale = np.array(self.sample.returns), self.constants.scale
        graph.declare(self._design, returns, scale, self.equations, self.priors, self.factors)

    # The data

    @cached_property
    def _design(self) -> Design:
        instruments, names = self.sample.instruments, (CONSTANT, *self.panel.characteristics)
        if names != self.instruments:
            instruments = instruments.take([names.index(each) for each in self.instruments], axis=1)
        return Design(instruments, self.sample.bounds)

    @cached_property
    def _statistics(self) -> ipca.PanelStatistics:
        return self._design.statistics(self.sample.returns / self.constants.scale)

    @cached_property
    def _problem(self) -> Problem:
        gram, managed = self._design.gram, self._design.managed(self.sample.returns)
        drivers = np.ones((int(self.alpha), len(self.dates)))
        return Problem(gram.transpose(1, 2, 0).copy(), managed.T.copy(), drivers)

    @cached_property
    def _kernel_priors(self) -> ipca.Priors:
        *alpha, beta = (equation.kernel_prior() for equation in self.equations)
        priors = self.priors
        stacked = ipca.stack_priors(
            alpha[0] if alpha else None, beta, self.factors, priors.premium_sd
        )
        return ipca.Priors(*stacked, priors.beta_dof, priors.variance_shape, priors.variance_scale)

    @cached_property
    def _template(self) -> ipca.Parameters:
        """The values of the variables that this model may lack."""
        none, empty = np.empty(0, np.int64), np.empty(0)
        return ipca.Parameters(none, empty, none, empty, empty, empty, empty)

    def _structure(self, draw: Draw) -> Structure:
        theta, priors = self._template._replace(**draw), self._kernel_priors
        gammas = ipca.alphas(priors, theta), ipca.loadings(priors, theta)
        return Structure(*gammas, theta.premium, theta.variance)

    def _explained_shares(self, draw: Draw) -> list[float]:
        """Of the squared returns: with the factors' conditional means, then with λ for them."""
        data, theta = self._statistics, self._structure(draw)
        marginal = ipca.integrate_factors(data, theta.gamma_beta, theta.variance[0])
        no_noise = np.zeros((self.factors, len(self.dates)))
        parameters = self._template._replace(**draw)
        realised = ipca.recover_factors(self._kernel_priors, parameters, marginal, no_noise)
        inside, outside = data.total[-1, -1], data.outside.sum()
        residuals = (
            ipca.inside_squares(ipca.factor_moments(data, factors), *theta[:2])
            for factors in (realised, no_noise + theta.premium[:, None])
        )
        return [(inside - residual) / (inside + outside) for residual in residuals]

    # What the shared routines need

    def _describe(self) -> list[str]:
        panel, groups = self.sample, set(self.equations[-1].candidates)
        lines = [
            f"IPCA with {self.factors} factors, {'with' if self.alpha else 'without'} alpha",
            f"{len(self.dates):,} {describe_period(panel.period)} periods, {label(self.dates[0])} "
            f"to {label(self.dates[-1])}: {len(panel.returns):,} returns of "
            f"{len(panel.assets.categories):,} assets",
            f"{len(self.instruments) - 1} characteristics at t-1 explain the return at t; "
            f"{len(groups)} groups are candidates",
        ]
        if left_out := [name for name in panel.characteristics if name not in self.instruments]:
            lines.append(f"no data for {', '.join(left_out)}")
        return lines

    @property
    def _sweeps(self) -> int:
        # A short panel's sweeps are cheaper, and more of its groups are borderline.
        return 3 if len(self.dates) > 700 else 6

    def _starts(self) -> dict[str, Any]:
        return super()._starts() | {
            "beta_slab": "prior",
            "beta_scale": np.ones(len(self.instruments)),
            "variance": np.ones(2),
        }

    def _derive(self, posterior: xr.Dataset) -> xr.Dataset:
        draws = map(self._structure, self._each_draw(posterior))
        gamma_alpha, gamma_beta, premium, _ = map(np.array, zip(*draws, strict=True))
        gamma_alpha, gamma_beta = (
            self.constants.scale * gamma_alpha,
            self.constants.scale * gamma_beta,
        )
        identified = normalise(gamma_alpha, gamma_beta, premium)
        terms, factor = list(self.instruments), posterior["factor"].to_numpy()
        priced = np.matvec(gamma_beta, premium)
        derived = {
            "sigma": self.constants.scale * posterior["variance"] ** 0.5,
            "expected_return": by_draw(gamma_alpha + priced, posterior, beta_term=terms),
            "beta_coefficient": by_draw(
                identified.gamma_beta, posterior, beta_term=terms, factor=factor
            ),
            "factor_mean": by_draw(identified.factor_mean, posterior, factor=factor),
            "factor_sd": by_draw(identified.factor_sd, posterior, factor=factor),
        }
        if self.alpha:
            derived["alpha_coefficient"] = by_draw(
                identified.gamma_alpha, posterior, alpha_term=terms
            )
        sizes = {"alpha": gamma_alpha**2, "beta": (gamma_beta**2).sum(axis=-1) + priced**2}
        for equation in (each for each in self.equations if each.candidates):
            name, size = equation.name, sizes[equation.name]
            members = equation.group[:, None] == np.arange(len(equation.candidates))
            share = size @ members / np.maximum(size.sum(-1, keepdims=True), np.finfo(float).tiny)
            candidates = {f"{name}_candidate": list(equation.candidates)}
            derived[f"{name}_share"] = by_draw(share, posterior, **candidates)
        return posterior.assign(derived)

    @cached_property
    def _log_jacobians(self) -> Floats:
        return -self._statistics.n_rows * np.log(self.constants.scale)

    def _log_likelihood(self, posterior: xr.Dataset, stats: xr.Dataset) -> Floats:
        return stats["loglik"].to_numpy() + self._log_jacobians.sum()

    def _log_densities(self, draw: Draw) -> Floats:
        data, priors, theta = self._statistics, self._kernel_priors, self._template._replace(**draw)
        marginal = ipca.integrate_factors(data, ipca.loadings(priors, theta), theta.variance[0])
        return ipca.log_densities(data, priors, theta, marginal) + self._log_jacobians

    def _replicate(self, draw: Draw, rng: np.random.Generator) -> Floats:
        return self.constants.scale * self._design.replicate(rng, self._structure(draw))

    def _with_response(self, response: Floats) -> Self:
        return replace(self, panel=self.sample.with_returns(response))

    def _extended(self, end: DateLike | None) -> Self:
        # Periods are independent given the parameters, so the earlier ones are not needed.
        return replace(self, start=self.dates[-1], end=end)

    def _forecast(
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
        upcoming = self.sample.upcoming()[list(self.instruments)]
        check_storage(3 * len(upcoming) * posterior["loglik"].size, "The forecast's draws")
        design = Design(upcoming.to_numpy(), np.array([0, len(upcoming)]))
        date = future_dates(self.dates[-1], self.panel.period, 1)
        coords = {"date": date, "asset": upcoming.index.to_numpy()}
        returns = [
            design.replicate(rng, self._structure(each)) for each in self._each_draw(posterior)
        ]

        def by_asset(slopes: xr.DataArray) -> xr.DataArray:
            flat = slopes.transpose(*DRAW_DIMS, ...).to_numpy().reshape(len(returns), 1, -1)
            return by_draw(flat @ design.instruments.T, posterior, **coords)

        expected = by_asset(posterior["expected_return"])
        mispricing = by_asset(posterior["alpha_coefficient"]) if self.alpha else 0 * expected
        draws = by_draw(self.constants.scale * np.array(returns)[:, None], posterior, **coords)
        return PanelForecast(
            draws.rename("return"),
            mispricing.rename("mispricing"),
            (expected - mispricing).rename("risk_compensation"),
        )


def _measure(panel: Panel) -> Constants:
    if len(panel.dates) < 2 or not np.ptp(panel.returns) > 0:
        raise InputError("IPCA needs returns that vary, over at least two periods.")
    usable = (panel.coverage >= MIN_COVERAGE) & panel.instruments.any(axis=0)[1:]
    return Constants(float(panel.returns.std()), tuple(usable.index[usable]))
