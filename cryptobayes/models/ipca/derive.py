"""What users read of a Bayesian IPCA, in their units, and its forecast."""

import numpy as np
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_storage
from cryptobayes.data.calendar import Calendar
from cryptobayes.models.draws import DRAW_DIMS, by_draw
from cryptobayes.models.ipca.design import Design
from cryptobayes.models.ipca.forecast import PanelForecast
from cryptobayes.models.ipca.normalise import normalise
from cryptobayes.models.ipca.specification import IPCASpecification
from cryptobayes.samplers.kernels.ipca.likelihood import Structure


def derive(model: IPCASpecification, posterior: xr.Dataset) -> xr.Dataset:
    """Add the normalised coefficients, the expected returns and each group's share."""
    draws = map(model.structure, model.each_draw(posterior))
    raw, scale = Structure(*map(np.array, zip(*draws, strict=True))), model.constants.scale
    alpha, beta, delta = scale * raw.gamma_alpha, scale * raw.gamma_beta, scale * raw.gamma_delta
    terms, (mean, root) = list(model.instruments), _mean_and_root(model.design.observed)
    premium, driven = raw.premium + raw.transfer @ mean, beta @ raw.transfer @ root
    priced = np.matvec(beta, premium)
    derived = {
        "sigma": scale * posterior["variance"] ** 0.5,
        "expected_return": by_draw(alpha + delta @ mean + priced, posterior, beta_term=terms),
    }
    sizes = {
        "alpha": alpha**2,
        "beta": (beta**2).sum(axis=-1) + (driven**2).sum(axis=-1) + priced**2,
        "delta": (delta**2).sum(axis=1),
    }
    if model.factors:
        clocked = scale * raw.clock_slope * model.statistics.lengths.std()
        spread = np.concatenate([driven + delta @ root, clocked], axis=-1)
        _, axes, *moments = normalise(alpha + delta @ mean, beta, premium, spread)
        factor = posterior["factor"].to_numpy()
        derived["beta_coefficient"] = by_draw(axes, posterior, beta_term=terms, factor=factor)
        for name, values in zip(("factor_mean", "factor_sd"), moments, strict=True):
            derived[name] = by_draw(values, posterior, factor=factor)
        alpha = alpha - np.matvec(axes, np.vecmat(alpha, axes))
        delta = delta - axes @ (axes.mT @ delta)
    if model.alpha:
        derived["alpha_coefficient"] = by_draw(alpha, posterior, alpha_term=terms)
    if names := list(model.observed_names):
        per_unit = (delta / model.constants.observed_scale).mT
        derived["delta_coefficient"] = by_draw(
            per_unit, posterior, delta_term=names, instrument=terms
        )
    if model.tails == "student":
        derived["dof"] = by_draw(raw.dof[:, 0], posterior)
    for equation in (each for each in model.equations if each.candidates):
        name, size = equation.name, sizes[equation.name]
        members = equation.group[:, None] == np.arange(len(equation.candidates))
        share = size @ members / np.maximum(size.sum(-1, keepdims=True), np.finfo(float).tiny)
        candidates = {f"{name}_candidate": list(equation.candidates)}
        derived[f"{name}_share"] = by_draw(share, posterior, **candidates)
    return posterior.assign(derived)


def _mean_and_root(observed: Floats) -> tuple[Floats, Floats]:
    """The mean of the rows, and S with S S' their covariance."""
    mean = observed.mean(axis=0)
    return mean, np.linalg.qr(observed - mean, mode="r").T / np.sqrt(len(observed))


def forecast(
    model: IPCASpecification, posterior: xr.Dataset, rng: np.random.Generator
) -> PanelForecast:
    """The next period's returns. Its length and observed factors are a random earlier period's."""
    upcoming = model.sample.upcoming()[list(model.instruments)]
    check_storage(3 * len(upcoming) * posterior["loglik"].size, "The forecast's draws")
    history, lengths = model.design.observed, model.statistics.lengths
    design = Design(upcoming.to_numpy(), np.array([0, len(upcoming)]), history[-1:])
    date = Calendar(model.panel.period).after(model.dates[-1], 1)
    coords = {"date": date, "asset": upcoming.index.to_numpy()}

    def draw(theta: Structure) -> Floats:
        t, loadings = rng.integers(len(history)), theta.unclocked.mean_loadings
        mean = design.instruments @ loadings @ np.append(history[t], 1)
        shock = design.replicate(rng, theta.unclocked, history[[t]]) - mean
        drift = design.instruments @ theta.clock_slope.sum(axis=1) * (lengths[t] - lengths.mean())
        return mean + drift + np.sqrt(lengths[t]) * shock

    returns = [draw(model.structure(each)) for each in model.each_draw(posterior)]

    def by_asset(slopes: xr.DataArray) -> xr.DataArray:
        flat = slopes.transpose(*DRAW_DIMS, ...).to_numpy().reshape(len(returns), 1, -1)
        return by_draw(flat @ design.instruments.T, posterior, **coords)

    expected = by_asset(posterior["expected_return"])
    mispricing = by_asset(posterior["alpha_coefficient"]) if model.alpha else 0 * expected
    draws = by_draw(model.constants.scale * np.array(returns)[:, None], posterior, **coords)
    return PanelForecast(
        draws.rename("return"),
        mispricing.rename("mispricing"),
        (expected - mispricing).rename("risk_compensation"),
    )
