"""How often covariates that cannot matter are selected."""

from functools import partial
from typing import Any

import pandas as pd

from cryptobayes.analysis.refits import fit_each
from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.checks import check_count
from cryptobayes.display import as_html, as_text
from cryptobayes.errors import InputError
from cryptobayes.models.base import Model, check_model
from cryptobayes.models.fitting.fit import Fit
from cryptobayes.models.logit.model import Logit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.seeds import Seed, generator


class PlaceboTable(pd.DataFrame):
    """A row per (set, equation, term) of the surrogates, with its inclusion ``probability``."""

    def summary(self) -> pd.DataFrame:
        """By equation: the surrogates' mean probability, and the shares above 0.5 and above 0.9."""
        probability = self["probability"]
        columns = pd.DataFrame(
            {"mean": probability, "above_0.5": probability > 0.5, "above_0.9": probability > 0.9}
        )
        by_equation = columns.groupby("equation", sort=False)
        table = by_equation.mean()
        table.insert(0, "surrogates", by_equation.size())
        return table

    def _parts(self) -> tuple[list[str], dict[str, pd.DataFrame]]:
        lines = ["How often noise gets in", f"this table has a row for each of {len(self):,} terms"]
        return lines, {"The surrogates' inclusion probabilities": self.summary()}

    def __repr__(self) -> str:
        return as_text(*self._parts())

    def _repr_html_(self) -> str:
        return as_html(*self._parts())


def placebo(model: Model, sets: int = 10, *, seed: Seed = None, **options: Any) -> PlaceboTable:
    """Refit with surrogate covariates, which look like the real ones but cannot matter.

    For a series, the surrogates follow autoregressions fitted to the covariates, driven by their
    own shocks in a random order and with random signs. For a panel, each asset also gets
    another's history of characteristics, beside its own. Either way, persistence and mutual
    correlation stay. A real probability means little in an equation that noise enters often.

    Parameters
    ----------
    model
        A model that selects terms.
    sets
        The number of refits, each with a full set of surrogates.
    seed
        Of the surrogates and of the fits.
    options
        ``cores`` and ``progressbar``, and the settings of :meth:`Model.fit`.

    Returns
    -------
    pandas.DataFrame
        The surrogates' inclusion tables by (set, equation, term), with a ``summary()``. A set
        whose fit failed is left out, and ``attrs["failed"]`` has the reason.

    Examples
    --------
    >>> import cryptobayes as cb
    >>> market = cb.simulate_market(seed=1)
    >>> model = cb.Logit(market.events, market.covariates)
    >>> cb.placebo(model, 2, seed=1, cores=1, progressbar=False).summary()["surrogates"].item()
    10
    """
    check_model(model)
    check_count(sets, "sets", 1, 1_000)
    candidates = {name for equation in model.equations for name in equation.candidates}
    if not candidates - _built_in(model):
        raise InputError("This model selects nothing, so there is nothing to test.")
    rng = generator(seed)
    streams = enumerate(rng.spawn(sets))
    models = {number: partial(model.with_surrogates, stream) for number, stream in streams}
    tables = fit_each(models, _of_surrogates, description="Placebo", seed=rng, **options)
    table = PlaceboTable(pd.concat(tables, names=["set"]))
    table.attrs["failed"] = tables.failed
    return table


def _built_in(model: Model) -> set[str]:
    """Candidates that come from the response itself, and so are real in every set."""
    return set(model.term_table.built_in.values()) if isinstance(model, NHPG | Logit) else set()


def _of_surrogates(fit: Fit) -> pd.DataFrame:
    table = inclusion(fit)
    return table[~table.index.isin(_built_in(fit.model), level="term")]
