from pathlib import Path

import pytest
from hypothesis import settings

import cryptobayes as cb

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of vendor data, which is kept beside the repository and never in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the vendor data in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def market():
    return cb.simulate_market(seed=1)
