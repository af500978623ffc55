"""Out of sample: each period meets parameters estimated before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cryptobayes.analysis.asset_pricing.r_squared import explained, explained_by_row
from cryptobayes.arrays import Floats
from cryptobayes.checks import check_count, label
from cryptobayes.data.calendar import DateLike, parse_span
from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import ConvergenceWarning, InputError, warn_caller
from cryptobayes.models.ipca.classical import static
from cryptobayes.models.ipca.classical.alternation import Solution, alternate, best_slopes
from cryptobayes.models.ipca.classical.least_squares import LeastSquares
from cryptobayes.models.ipca.estimates import FactorFit, check_factor_fit, each_estimate, loadings
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.models.ipca.problem import Problem

_TOLERANCE = 1e-5


class Walk(NamedTuple):
    """For D estimates over the T periods of ``model``, all out of sample."""

    model: IPCA
    gamma_alpha: Floats  # (D, T, L), or (D, 1, L) if it is never refitted
    gamma_beta: Floats  # (T, L, K) or (1, L, K), averaged over the estimates
    explained: Floats  # (D, measure, T): the fall in each period's squares


def walk_forward(source: IPCA | FactorFit, start: DateLike | None, refit_every: int) -> Walk:
    """Refit a model by least squares on an expanding window, or hold a fit as it is."""
    check_count(refit_every, "refit_every", 1, 1_000_000)
    if not isinstance(source, IPCA):
        return _held(source, start)
    first = first_period(source.dates, start)
    # Which characteristics have enough data is settled before the first period, too.
    trained = source.window(source.dates[0], source.dates[first - 1])
    whole = trained.held(end=source.dates[-1])
    # On matrices this small, NumPy's and SciPy's threads only get in each other's way.
    with threadpool_limits(1):
        steps = list(_refits(whole.problem, trained.least_squares().solution, first, refit_every))
    gammas = np.concatenate([gamma for gamma, _ in steps])
    gains = np.concatenate([gain for _, gain in steps], axis=-1)
    blocks = source.classical_blocks
    alphas = gammas[..., blocks.alpha.start] if source.alpha else np.zeros(gammas.shape[:2])
    return Walk(
        model=whole.held(start=source.dates[first]),
        gamma_alpha=alphas[None],
        gamma_beta=gammas[..., blocks.beta],
        explained=gains[None],
    )


def first_period(dates: pd.DatetimeIndex, start: DateLike | None) -> int:
    """The position of the first date out of sample."""
    if start is None:
        raise InputError("Give start, the first date that is out of sample.")
    first = int(dates.searchsorted(parse_span(start, None)[0]))
    if not 2 <= first < len(dates):
        raise InputError(
            f"start={start} must leave periods to train on and to test on; the model runs from "
            f"{label(dates[0])} to {label(dates[-1])}."
        )
    return first


def _refits(
    problem: Problem, solution: Solution, first: int, every: int
) -> Iterator[tuple[Floats, Floats]]:
    """For each run of periods: Γ by period, and the explained squares by (measure, period)."""
    failures = 0
    for t in range(first, problem.managed.shape[1], every):
        solution = alternate(problem.periods(slice(t)), solution.gamma, _TOLERANCE)
        failures += not solution.converged
        gains = _score(problem.periods(slice(t, t + every)), solution)
        yield solution.gamma[None].repeat(gains.shape[1], axis=0), gains
    warn_unconverged(failures)


def warn_unconverged(failures: int) -> None:
    if failures:
        message = f"{failures:,} least-squares refits have not converged. Use fewer factors."
        warn_caller(message, ConvergenceWarning)


def _score(later: Problem, solution: Solution) -> Floats:
    expected = solution.gamma @ solution.factors.mean(axis=1)
    return explained(later, expected, best_slopes(later, solution.gamma))


def _held(fit: FactorFit, start: DateLike | None) -> Walk:
    check_factor_fit(fit)
    extended = fit.model.extended(None)
    last = fit.model.dates[-1]
    first = parse_span(start, None)[0] or fit.model.panel.schedule.following(last)
    if not last < first <= extended.dates[-1]:
        raise InputError(
            f"This fit has seen the data up to {label(last)}, and its panel ends on "
            f"{label(extended.dates[-1])}. Fit model.window(end=...) before start, or pass the "
            "model."
        )
    later = extended.held(start=first)
    estimates = loadings(fit)
    if isinstance(fit, LeastSquares):
        gains = [_score(later.problem, fit.solution)]
    else:
        gains = [
            explained(later.problem, each.expected, each.slopes)
            for each in each_estimate(fit, model=later)
        ]
    return Walk(
        model=later,
        gamma_alpha=estimates.gamma_alpha[:, None],
        gamma_beta=estimates.gamma_beta.mean(axis=0, keepdims=True),
        explained=np.array(gains),
    )


def walk_static(panel: Panel, n_factors: int, first: int, every: int) -> Floats:
    """The squares that static PCA explains, by (measure, period). A new asset has no loadings."""
    grid = static.Grid.of(panel)
    betas = static.first_loadings(grid.periods(slice(first)), n_factors)
    gains = []
    for t in range(first, len(panel.dates), every):
        past = grid.periods(slice(t))
        later = grid.periods(slice(t, t + every))
        penalty = past.penalty(static.SHRINKAGE)
        betas, paths = static.factorise(past, betas, penalty)
        realised, _ = static.regress_rows(later, betas, penalty)
        total = realised.T @ betas * later.present
        predicted = paths.mean(axis=1) @ betas * later.present
        gains.append(explained_by_row(later.returns, np.array([total, predicted])).sum(axis=-1))
    return np.concatenate(gains, axis=1)
