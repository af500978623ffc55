"""Wild-bootstrap tests of the blocks of Γα, Γβ and Γδ."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cryptobayes.analysis.asset_pricing.null_worlds import OVERALL, TOLERANCE, World, null_worlds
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
    model, rng = fit.model, generator(seed)
    blocks = tested_blocks(model, equation, by)
    weights = {term: block * _units(model) for term, block in blocks.items()}
    sizes = np.diff([*range(0, draws, _DRAWS_PER_TASK), draws])
    tasks, names = [], []
    for world, terms in null_worlds(fit, blocks, equation, by):
        chosen, streams = np.array([weights[term] for term in terms]), rng.spawn(len(sizes))
        tasks += [(world, chosen, *each) for each in zip(sizes, streams, strict=True)]
        names.append(terms)
    results = run_all(_refit, tasks, cores=cores, progressbar=progressbar, description="Bootstrap")
    warn_unconverged(sum(failures for _, failures in results))
    table = pd.DataFrame(np.nan, pd.RangeIndex(draws, name="draw"), pd.Index(blocks, name="term"))
    for i, terms in enumerate(names):
        table[terms] = np.vstack([each for each, _ in results[i * len(sizes) :][: len(sizes)]])
    observed = [(each * fit.solution.gamma**2).sum() for each in weights.values()]
    return BootstrapTest(pd.Series(observed, table.columns, name="statistic"), table)


def tested_blocks(model: IPCA, equation: str, by: str) -> dict[str, Flags]:
    """By term, the entries of [Γβ, Γδ, Γα] that its null hypothesis sets to zero."""
    check_choice(equation, "equation", [each.name for each in model.equations])
    check_choice(by, "by", ("overall", "group", "characteristic"))
    names = (
        ["beta"] * model.factors + ["delta"] * len(model.observed_names) + ["alpha"] * model.alpha
    )
    instruments = np.array(model.instruments)
    whole = np.outer((instruments != CONSTANT) | (equation != "beta"), np.array(names) == equation)
    blocks = {OVERALL: whole} if equation != "beta" or by == "overall" else {}
    if (equation, by) == ("delta", "group"):
        columns = np.eye(len(names), dtype=bool)[model.factors :]
        return blocks | dict(zip(model.observed_names, whole & columns[:, None], strict=False))
    labels = np.array(list(model.groups.values())) if by == "group" else instruments
    for term in dict.fromkeys(labels.tolist()) if by != "overall" else ():
        if (block := whole & (labels == term)[:, None]).any():
            blocks[term] = block
    return blocks


def _units(model: IPCA) -> Floats:
    """Each column's weight in a statistic, so that no observed factor's unit matters."""
    variances = np.square(model.constants.observed_scale)
    return np.r_[np.ones(model.factors), variances, np.ones(int(model.alpha))]


def _refit(
    world: World, weights: Floats, draws: int, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Statistics by (draw, term), and how many refits did not converge."""
    statistics, failures = [], 0
    shape = draws, *world.noise[:, 0].shape
    for multipliers in rng.standard_normal(shape) if world.normal else rng.choice([-1, 1], shape):
        noise = (multipliers[:, None] * world.noise).sum(axis=0)
        problem = world.problem._replace(managed=world.problem.managed + noise)
        solution = alternate(problem, world.gamma, TOLERANCE, root=world.root)
        statistics.append(np.tensordot(weights, (solution.gamma - world.centre) ** 2))
        failures += not solution.converged
    return np.array(statistics), failures
