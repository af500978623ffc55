import numpy as np
import xarray as xr

import cryptobayes as cb
from cryptobayes.models.fitting.indicators import describe_selection

SHARES = {"always": 1.0, "even": 0.52, "likely": 0.8, "never": 0.0}
DRAWS = xr.DataArray(
    (np.arange(300)[None, :, None] < 300 * np.array([*SHARES.values()])).astype(int),
    {"term": list(SHARES)},
    ("chain", "draw", "term"),
)


def test_a_factor_beyond_the_draws_reach_is_a_bound():
    tree = xr.DataTree.from_dict({"posterior": DRAWS.to_dataset(name="included")})
    table = cb.inclusion(tree, "included", prior=0.5)
    np.testing.assert_allclose(table["bayes_factor"], [99, 0.52 / 0.48, 4, 1 / 99])
    assert table["evidence"].tolist() == ["for", "cannot tell", "for", "against"]


def test_the_summary_reads_each_probability_against_its_prior():
    assert describe_selection("mean", DRAWS, np.array([0.5, 0.5, 0.7, 0.5])) == (
        "mean: evidence for always 1.00; cannot tell for likely 0.80, even 0.52; evidence against 1"
    )
