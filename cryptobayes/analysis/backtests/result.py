"""The forecasts of a backtest, and the tables that sum them up."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cryptobayes.analysis.backtests.scoring import MODEL, Scoring, diebold_mariano
from cryptobayes.checks import check_choice, label
from cryptobayes.display import Summarised
from cryptobayes.errors import InputError
from cryptobayes.parallel.failures import list_names


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Summarised):
    """Out-of-sample forecasts of a model and its baselines.

    Attributes
    ----------
    forecasts
        Indexed by (forecaster, horizon, date), the date being the target's: the point
        ``forecast``, what was ``observed``, and the scores.
    refits
        The worst R-hat of each fit, by its last training date.
    failed
        The reason for each refit that failed, likewise. No forecaster is scored on its dates.
    """

    forecasts: pd.DataFrame
    refits: pd.Series
    scoring: Scoring
    failed: dict[pd.Timestamp, str]

    @property
    def horizons(self) -> list[int]:
        return self.forecasts.index.unique("horizon").tolist()

    @cached_property
    def scores_by_horizon(self) -> pd.DataFrame:
        """The mean scores, with a row per (horizon, forecaster)."""
        groups = self.forecasts.groupby(["horizon", "forecaster"], sort=False)
        rows = {key: {**self.scoring.summary(table), "n": len(table)} for key, table in groups}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["horizon", "forecaster"])

    @property
    def scores(self) -> pd.DataFrame:
        """The mean scores at the shortest horizon, with a row per forecaster."""
        return self.scores_by_horizon.loc[self.horizons[0]]

    def at(self, horizon: int | None = None) -> pd.DataFrame:
        """The forecasts at one horizon, by default the shortest."""
        if horizon is not None and horizon not in self.horizons:
            raise InputError(f"The backtest's horizons are {self.horizons}, not {horizon!r}.")
        return self.forecasts.xs(horizon or self.horizons[0], level="horizon")

    def gains(self, score: str | None = None, horizon: int | None = None) -> pd.DataFrame:
        """How much better the model scored than each baseline (columns) on each date."""
        if score is None:
            score = next(iter(self.scoring.signs))
        check_choice(score, "score", self.scoring.signs)
        totals = self.at(horizon)[score].groupby(["date", "forecaster"]).sum().unstack()
        return self.scoring.signs[score] * totals.drop(columns=MODEL).rsub(totals[MODEL], axis=0)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Diebold-Mariano tests of the mean ``gain`` per date; positive favours the model."""
        rows = {
            (horizon, score, baseline): diebold_mariano(gains, horizon)
            for horizon in self.horizons
            for score in self.scoring.signs
            for baseline, gains in self.gains(score, horizon).items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(
            ["horizon", "score", "baseline"]
        )

    def describe(self) -> list[str]:
        dates = self.forecasts.index.get_level_values("date")
        lines = [f"Backtest, {label(dates.min())} to {label(dates.max())}, {len(self.refits)} fits"]
        if self.failed:
            lines.append(f"left out: the failed refits of {list_names(list(self.failed))}")
        return lines

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"Mean scores": self.scores_by_horizon, "The model's gain per date": self.tests}
