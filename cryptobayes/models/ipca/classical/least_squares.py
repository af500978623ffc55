"""The classical estimate of an IPCA model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.checks import check_amount, check_count
from cryptobayes.display import Summarised
from cryptobayes.errors import ConvergenceWarning, InputError
from cryptobayes.models.ipca.classical.alternation import Solution, alternate, first_guess
from cryptobayes.models.ipca.problem import Problem
from cryptobayes.models.ipca.specification import IPCASpecification
from cryptobayes.samplers.kernels.ipca.blocks import FactorBlocks

_COLLINEAR = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares[M: IPCASpecification](Summarised):
    """An IPCA model and its least-squares estimate, in the returns' units.

    Γβ is orthonormal, and Γα and Γδ are orthogonal to it. The factors are numbered from 0 by
    falling second moment, and their means are positive.
    """

    model: M
    solution: Solution

    @property
    def converged(self) -> bool:
        return self.solution.converged

    @property
    def gamma_alpha(self) -> pd.Series:
        """Mispricing per unit of each instrument; zeros if the model has no alpha."""
        values = self.solution.gamma[:, self._blocks.alpha.start] if self.model.alpha else 0.0
        return pd.Series(values, self._instruments, name="gamma_alpha")

    @property
    def gamma_beta(self) -> pd.DataFrame:
        """Loadings by instrument and latent factor."""
        values = self.solution.gamma[:, self._blocks.beta]
        return pd.DataFrame(values, self._instruments, self.factors.columns)

    @property
    def gamma_delta(self) -> pd.DataFrame:
        """Loadings by instrument and observed factor."""
        names = pd.Index(self.model.observed_names, name="observed")
        values = self.solution.gamma[:, self._blocks.delta]
        return pd.DataFrame(values, self._instruments, names)

    @property
    def factors(self) -> pd.DataFrame:
        """The latent factors' returns by date."""
        values = self.solution.factors[self._blocks.beta].T
        return pd.DataFrame(values, self.model.dates).rename_axis(columns="factor")

    @property
    def expected_return(self) -> pd.Series:
        """By instrument: Γα, plus the loadings times the factors' means."""
        values = self.solution.gamma @ self.solution.factors.mean(axis=1)
        return pd.Series(values, self._instruments, name="expected_return")

    @property
    def _blocks(self) -> FactorBlocks:
        return self.model.classical_blocks

    @property
    def _instruments(self) -> pd.Index:
        return pd.Index(self.model.instruments, name="instrument")

    def describe(self) -> list[str]:
        verdict = "converged" if self.converged else "NOT converged"
        steps = self.solution.iterations
        return [*self.model.describe(), f"least squares, {verdict} after {steps} steps"]

    def _tables(self) -> dict[str, pd.DataFrame]:
        moments = pd.DataFrame({"mean": self.factors.mean(), "sd": self.factors.std()}).T
        return {"Latent factors, per period": moments} if self.model.factors else {}


def fit_least_squares[M: IPCASpecification](
    model: M, tolerance: float, max_iterations: int
) -> LeastSquares[M]:
    """See :meth:`IPCA.least_squares`."""
    check_amount(tolerance, "tolerance")
    check_count(max_iterations, "max_iterations", 1, 1_000_000)
    problem = model.problem
    check_identified(problem, model)
    solution = alternate(problem, first_guess(problem, model.factors), tolerance, max_iterations)
    if not solution.converged:
        message = (
            f"Least squares has not converged after {max_iterations:,} steps. "
            "Raise max_iterations, or use fewer factors."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return LeastSquares(model, solution)


def check_identified(problem: Problem, model: IPCASpecification) -> None:
    """Refuse data that leave some loadings open, which only a prior could settle."""
    check_independent(problem.gram.sum(axis=-1), model.instruments, "characteristics")
    names = [*model.observed_names, "constant"][: len(problem.drivers)]
    check_independent(problem.drivers @ problem.drivers.T, names, "observed factors")
    n_periods = problem.managed.shape[1]
    width = model.classical_blocks.n_columns
    if n_periods <= width:
        raise InputError(f"Least squares needs over {width} periods here, and has {n_periods}.")


def check_independent(gram: Floats, names: Sequence[str], kind: str) -> None:
    """Refuse collinear series, given their cross products, and name them."""
    size = np.sqrt(np.maximum(np.diag(gram), np.finfo(float).tiny))
    values, vectors = np.linalg.eigh(gram / size / size[:, None])
    involved = np.linalg.norm(vectors[:, values < _COLLINEAR], axis=1) > 1e-4
    if involved.any():
        listed = ", ".join(repr(name) for name, flag in zip(names, involved, strict=True) if flag)
        raise InputError(f"The {kind} {listed} are collinear. Drop one of them.")
