"""Wild-bootstrap tests of the blocks of Γα, Γβ and Γδ."""

from dataclasses import dataclass
from itertools import batched

import numpy as np
import pandas as pd

from cryptobayes.analysis.asset_pricing.null_data import (
    OVERALL,
    TOLERANCE,
    NullData,
    null_data_sets,
)
from cryptobayes.analysis.asset_pricing.walk import warn_unconverged
from cryptobayes.arrays import Flags, Floats
from cryptobayes.checks import check_choice, check_count
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.models.ipca.classical.alternation import alternate
from cryptobayes.models.ipca.classical.least_squares import LeastSquares
from cryptobayes.models.ipca.model import IPCA
from cryptobayes.models.ipca.specification import CONSTANT
from cryptobayes.parallel import run_all
from cryptobayes.seeds import Seed, generator

BANDS = (0.5, 0.9, 0.95, 0.99)
MAX_DRAWS = 100_000
_DRAWS_PER_TASK = 100


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapTest(Summarised):
    """Each term's ``statistic``, and its ``draws`` under the null hypothesis, a column per term."""

    statistic: pd.Series
    draws: pd.DataFrame

    @property
    def p_value(self) -> pd.Series:
        """The share of statistics that reach the observed one, counting that one too."""
        reached = (self.draws >= self.statistic).sum()
        return (
            ((1 + reached) / (1 + len(self.draws))).where(self.draws.count() > 0).rename("p_value")
        )

    @property
    def table(self) -> pd.DataFrame:
        """By term: the statistic, its p-value and quantiles of the draws."""
        bands = self.draws.quantile(BANDS).T.rename(columns="{:.0%}".format)
        return pd.concat([self.statistic, self.p_value, bands], axis=1)

    def describe(self) -> list[str]:
        return [f"Wild bootstrap, {len(self.draws):,} draws"]

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"Sums of squares, and their quantiles under the null": self.table}


def bootstrap_test(
    fit: LeastSquares,
    equation: str = "alpha",
    by: str = "group",
    *,
    draws: int = 1000,
    seed: Seed = None,
    cores: int | None = None,
    progressbar: bool = True,
) -> BootstrapTest:
    """Test that blocks of coefficients are zero. The statistic is their sum of squares.

    Each draw rebuilds the managed portfolios without the tested coefficients, adds each period's
    own residuals with a random sign, and refits. For Γβ it replaces only the part of the portfolios
    that the tested instruments alone see, with normal noise of each period's own variance.

    Parameters
    ----------
    equation
        "alpha", "beta" or "delta". Each test of Γβ needs draws of its own. Those of Γα, and of rows
        of Γδ, share theirs: nothing is removed, and a draw's distance from the estimate counts.
    by
        "overall", "group" or "characteristic". The groups of Γδ are its observed factors. The
        overall test, named "(all)", comes with the others for Γα and Γδ. A test of Γβ that leaves
        fewer instruments than factors cannot hold, and has no p-value.
    seed
        The same seed gives the same draws, whatever ``cores`` is.
    """
    if not isinstance(fit, LeastSquares):
        raise InputError(f"Pass the result of model.least_squares(), not {type(fit).__name__}.")
    check_count(draws, "draws", 1, MAX_DRAWS)
    rng = generator(seed)
    tested = tested_entries(fit.model, equation, by)
    weights = {term: entries * _units(fit.model) for term, entries in tested.items()}
    sizes = np.diff([*range(0, draws, _DRAWS_PER_TASK), draws])
    tasks = []
    terms_served = []
    for null, terms in null_data_sets(fit, tested, equation, by):
        chosen = np.array([weights[term] for term in terms])
        streams = rng.spawn(len(sizes))
        tasks += [(null, chosen, *each) for each in zip(sizes, streams, strict=True)]
        terms_served.append(terms)
    results = run_all(_refit, tasks, cores=cores, progressbar=progressbar, description="Bootstrap")
    warn_unconverged(sum(failures for _, failures in results))

    table = pd.DataFrame(np.nan, pd.RangeIndex(draws, name="draw"), pd.Index(tested, name="term"))
    for terms, batch in zip(terms_served, batched(results, len(sizes)), strict=True):
        table[terms] = np.vstack([statistics for statistics, _ in batch])
    observed = [(each * fit.solution.gamma**2).sum() for each in weights.values()]
    return BootstrapTest(pd.Series(observed, table.columns, name="statistic"), table)


def tested_entries(model: IPCA, equation: str, by: str) -> dict[str, Flags]:
    """By term, the least-squares coefficients that its null hypothesis sets to zero."""
    check_choice(equation, "equation", [each.name for each in model.equations])
    check_choice(by, "by", ("overall", "group", "characteristic"))
    blocks = model.classical_blocks
    instruments = np.array(model.instruments)
    whole = np.zeros((len(instruments), blocks.n_columns), bool)
    whole[:, getattr(blocks, equation)] = True
    if equation == "beta":
        whole[instruments == CONSTANT] = False
    if by == "overall":
        return {OVERALL: whole}

    tested = {} if equation == "beta" else {OVERALL: whole}
    if equation == "delta" and by == "group":
        columns = np.eye(blocks.n_columns, dtype=bool)[blocks.delta]
        for name, column in zip(model.observed_names, columns, strict=True):
            tested[name] = whole & column
        return tested
    labels = np.array(list(model.groups.values())) if by == "group" else instruments
    for term in dict.fromkeys(labels.tolist()):
        entries = whole & (labels == term)[:, None]
        if entries.any():
            tested[term] = entries
    return tested


def _units(model: IPCA) -> Floats:
    """Each column's weight in a statistic, so that no observed factor's unit matters."""
    units = np.ones(model.classical_blocks.n_columns)
    units[model.classical_blocks.delta] = np.square(model.constants.observed_scale)
    return units


def _refit(
    null: NullData, weights: Floats, draws: int, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Statistics by (draw, term), and how many refits did not converge."""
    statistics = []
    failures = 0
    shape = draws, *null.noise[:, 0].shape
    by_draw = rng.standard_normal(shape) if null.normal else rng.choice([-1, 1], shape)
    for multipliers in by_draw:
        noise = (multipliers[:, None] * null.noise).sum(axis=0)
        problem = null.problem._replace(managed=null.problem.managed + noise)
        solution = alternate(problem, null.gamma, TOLERANCE, root=null.root)
        statistics.append(np.tensordot(weights, (solution.gamma - null.centre) ** 2))
        failures += not solution.converged
    return np.array(statistics), failures
