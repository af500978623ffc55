"""Standardise terms by their training window, and undo that in the coefficients."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cryptobayes.arrays import Floats
from cryptobayes.errors import InputError
from cryptobayes.models.encoding import record


@record("Scaling")
class Scaling(NamedTuple):
    """Each column's mean, standard deviation and range over the training window."""

    centre: Floats
    spread: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def measure(cls, frame: pd.DataFrame, least_spread: ArrayLike = 0.0) -> Self:
        """Measure the columns, skipping missing values. A spread is at least ``least_spread``."""
        centre = frame.mean().to_numpy(float)
        spread = np.maximum(frame.std(ddof=0).to_numpy(float), least_spread)
        constant = frame.columns[~(spread > 1e-12 * np.abs(centre))]
        if len(constant):
            raise InputError(f"{constant[0]!r} is constant over the modelled dates; drop it.")
        return cls(centre, spread, frame.min().to_numpy(float), frame.max().to_numpy(float))

    def within_range(self, values: Floats) -> Floats:
        return values.clip(self.lowest, self.highest)

    def standardise(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread


def in_raw_units(coefficients: Floats, centre: Floats, spread: Floats) -> Floats:
    """Convert coefficients (..., 1 + column), intercept first, to the columns' own units."""
    slopes = coefficients[..., 1:] / spread
    return np.concatenate([coefficients[..., :1] - (slopes @ centre)[..., None], slopes], axis=-1)
