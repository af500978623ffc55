"""Which covariates can stand in for one another."""

import pandas as pd

from cryptobayes.models.base import check_model
from cryptobayes.models.series_model import SeriesModel


def covariate_correlations(model: SeriesModel) -> pd.DataFrame:
    """The correlations of a model's covariates over its modelled dates."""
    check_model(model, SeriesModel)
    return model.sample.covariates.corr()
