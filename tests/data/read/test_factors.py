import numpy as np
import pandas as pd
import pytest
from pandas.tseries.frequencies import to_offset

from cryptobayes.data.read.factors import per_period, read_equity_factors
from cryptobayes.errors import InputError

FACTORS = pd.DataFrame({"g": np.arange(1, 41) / 100}, pd.bdate_range("2021-01-04", periods=40))
DAYS = pd.date_range("2021-01-08", "2021-02-08")


def test_frenchs_files_are_joined_as_fractions(write):
    first = write(
        "A note, too\r\n\r\n,Mkt-RF,RF\r\n20210104, 1.5, 0.1\r\n20210105,-2,0.1\r\n\r\nEnd",
        "a.csv",
    )
    write("Note\n,Mom   \n20201231, 9\n20210104, 0.25\n20210105, -99.99", "b.CSV")
    table = read_equity_factors(first.parent)
    assert table.to_dict("index") == {pd.Timestamp("2021-01-04"): {"MKT": 0.015, "MOM": 0.0025}}
    with pytest.raises(InputError, match=r"monthly\.csv is not one of French's daily"):
        read_equity_factors(write(",Mom\n202101, 1\n", "monthly.csv"))


def test_closed_days_are_missing_and_weeks_compound():
    daily = per_period(FACTORS, DAYS, to_offset("D"), "g")["g"]
    np.testing.assert_allclose(daily[:4], [0.05, np.nan, np.nan, 0.06])
    weekly = per_period(FACTORS, DAYS[DAYS.day_of_week == 6], to_offset("W-SUN"), "g")["g"]
    assert weekly["2021-01-17"] == pytest.approx(1.06 * 1.07 * 1.08 * 1.09 * 1.10 - 1)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        (FACTORS[:20], "must cover 2021-01-08 to 2021-02-08"),
        (FACTORS[::5], "too far apart for a daily panel"),
        (FACTORS.drop(FACTORS.index[8:16]), "no row between 2021-01-13 and 2021-01-26"),
        (FACTORS.assign(h=FACTORS["g"][:10]), "no 'h' on 2021-01-18"),
    ],
)
def test_faults(factors, message):
    with pytest.raises(InputError, match=message):
        per_period(factors, DAYS, to_offset("D"), "g")
