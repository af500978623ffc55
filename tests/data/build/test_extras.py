import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.build.extras import lay_out_extra

DAYS = pd.date_range("2024-01-01", "2024-04-30", unit="us")


@pytest.mark.parametrize(
    ("freq", "first_known"),
    [("D", "2024-01-01"), ("W-SUN", "2024-01-07"), ("W-MON", "2024-01-07"), ("MS", "2024-01-31")],
)
def test_a_row_counts_from_the_end_of_the_period_that_its_date_opens(freq, first_known):
    extra = pd.DataFrame(
        {"date": pd.date_range("2024", periods=4, freq=freq), "asset": "A", "x": 1}
    )
    (values,) = lay_out_extra(extra, DAYS, pd.Index(["A"]), ()).values()
    assert DAYS[np.isfinite(values[:, 0])][0] == pd.Timestamp(first_known)
