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
from cryptobayes.seeds import Seed, generator


class PlaceboTable(pd.DataFrame):
    """A row per (set, equation, term) of the surrogates, with its inclusion ``probability``."""

    def summary(self) -> pd.DataFrame:
        """By equation: the surrogates' mean probability, and the shares above 0.5 and above 0.9."""
        by_equation = self["probability"].groupby("equation", sort=False)
        shares = {f"above_{x}": by_equation.agg(lambda p, x=x: (p > x).mean()) for x in (0.5, 0.9)}
        return pd.DataFrame({"surrogates": by_equation.size(), "mean": by_equation.mean()} | shares)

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
    sets
        The number of refits, each with a full set of surrogates.
    options
        ``cores`` and ``progressbar``, and the settings of :meth:`Model.fit`.
    """
    check_model(model)
    check_count(sets, "sets", 1, 1_000)
    if not any(equation.candidates for equation in model.equations):
        raise InputError("This model selects nothing, so there is nothing to test.")
    rng = generator(seed)
    models = [partial(model.with_surrogates, each) for each in rng.spawn(sets)]
    tables = fit_each(models, inclusion, description="Placebo", seed=rng, **options)
    return PlaceboTable(pd.concat(dict(enumerate(tables)), names=["set"]))
