"""From a user's seed to a generator."""

import numpy as np

from cryptobayes.checks import check_count

type Seed = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """The generator for a user's seed."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        check_count(seed, "seed", 0, 2**128)
    return np.random.default_rng(seed)
