import pandas as pd
import pytest

from cryptobayes.cli.inputs import price_and_covariates
from cryptobayes.errors import InputError

TO_SUNDAY = pd.Series(range(1, 15), pd.date_range("2024-01-01", periods=14), name="close")


def test_a_price_keeps_its_weekend_or_the_short_covariate_is_named(tmp_path):
    TO_SUNDAY.to_csv(tmp_path / "coin.csv")
    TO_SUNDAY[:-2].to_csv(tmp_path / "gold.csv.gz")

    def covariates(max_gap, end=None):
        files = (tmp_path / "coin.csv", [tmp_path / "gold.csv.gz"])
        return price_and_covariates(*files, None, ["gold:column=close"], max_gap, (None, end), 1)[1]

    assert covariates(max_gap=2)["gold"].tolist() == [*range(1, 13), 12, 12]
    with pytest.raises(InputError, match=r"'gold' ends on 2024-01-12.*end='2024-01-12'"):
        covariates(max_gap=1)
    assert len(covariates(max_gap=1, end="2024-01-12")) == 12


def test_an_hourly_price_gets_hourly_covariates(tmp_path):
    hours = pd.date_range("2024-01-02 20:00", periods=6, freq="h")
    pd.Series(1.0, hours, name="close").to_csv(tmp_path / "coin.csv")
    TO_SUNDAY.to_csv(tmp_path / "gold.csv")
    files = (tmp_path / "coin.csv", [tmp_path / "gold.csv"])
    price, X = price_and_covariates(*files, None, ["coin:frequency=hourly"], 7, (None, None), 1)
    assert X.index.equals(price.index)
    assert X["gold"].tolist() == [1, 1, 1, 2, 2, 2]
