"""What users read of a Bayesian IPCA, in their units."""

import numpy as np
import xarray as xr

from cryptobayes.arrays import Floats
from cryptobayes.models.draws import by_draw
from cryptobayes.models.equation import Equation
from cryptobayes.models.ipca.normalise import normalise
from cryptobayes.models.ipca.specification import IPCASpecification


def derive(model: IPCASpecification, posterior: xr.Dataset) -> xr.Dataset:
    """Add the normalised coefficients, the expected returns and each group's share."""
    draws = [model.factor_draw(each) for each in model.each_draw(posterior)]
    scale = model.constants.scale
    terms = list(model.instruments)

    def stacked(field: str) -> Floats:
        return np.array([getattr(each, field) for each in draws])

    alpha = scale * stacked("gamma_alpha")
    beta = scale * stacked("gamma_beta")
    delta = scale * stacked("gamma_delta")
    transfer = stacked("transfer")
    observed_mean, observed_root = _mean_and_root(model.design.observed)
    premium = stacked("premium") + transfer @ observed_mean
    direct_mean = alpha + delta @ observed_mean
    priced = np.matvec(beta, premium)
    # The loadings, by way of the latent factors, on the standardised observed ones.
    indirect = beta @ transfer @ observed_root
    squares = {
        "alpha": alpha**2,
        "beta": (beta**2).sum(axis=-1) + (indirect**2).sum(axis=-1) + priced**2,
        "delta": (delta**2).sum(axis=1),
    }

    derived = {
        "sigma": scale * posterior["variance"] ** 0.5,
        "expected_return": by_draw(direct_mean + priced, posterior, beta_term=terms),
    }
    if model.factors:
        on_length = scale * stacked("clock_slope") * model.statistics.lengths.std()
        on_drivers = np.concatenate([indirect + delta @ observed_root, on_length], axis=-1)
        normalised = normalise(direct_mean, beta, premium, on_drivers)
        axes = normalised.gamma_beta
        factor = posterior["factor"].to_numpy()
        derived["beta_coefficient"] = by_draw(axes, posterior, beta_term=terms, factor=factor)
        derived["factor_mean"] = by_draw(normalised.factor_mean, posterior, factor=factor)
        derived["factor_sd"] = by_draw(normalised.factor_sd, posterior, factor=factor)
        alpha = alpha - np.matvec(axes, np.vecmat(alpha, axes))
        delta = delta - axes @ (axes.mT @ delta)
    if model.alpha:
        derived["alpha_coefficient"] = by_draw(alpha, posterior, alpha_term=terms)
    if model.observed_names:
        per_unit = (delta / model.constants.observed_scale).mT
        derived["delta_coefficient"] = by_draw(
            per_unit, posterior, delta_term=list(model.observed_names), instrument=terms
        )
    if model.tails == "student":
        derived["dof"] = by_draw(stacked("dof"), posterior)
    for equation in model.equations:
        if equation.candidates:
            derived[f"{equation.name}_share"] = _shares(equation, squares[equation.name], posterior)
    return posterior.assign(derived)


def _shares(equation: Equation, squares: Floats, posterior: xr.Dataset) -> xr.DataArray:
    """Each candidate's share of ``squares``, which are by (draw, term)."""
    members = equation.group[:, None] == np.arange(len(equation.candidates))
    total = np.maximum(squares.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
    coords = {equation.candidate_dim: list(equation.candidates)}
    return by_draw(squares @ members / total, posterior, **coords)


def _mean_and_root(observed: Floats) -> tuple[Floats, Floats]:
    """The mean of the rows, and S with S S' their covariance."""
    mean = observed.mean(axis=0)
    return mean, np.linalg.qr(observed - mean, mode="r").T / np.sqrt(len(observed))
