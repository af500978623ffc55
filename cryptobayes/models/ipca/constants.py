"""What an IPCA measures once on its training window, and then holds."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import InputError
from cryptobayes.models.encoding import record

MIN_COVERAGE = 0.5


@record("IPCAConstants")
class IPCAConstants(NamedTuple):
    """The units of the model, and the characteristics that it can use."""

    scale: float  # the returns' standard deviation
    characteristics: tuple[str, ...]  # those with enough data
    observed: tuple[str, ...] = ()
    observed_scale: tuple[float, ...] = ()  # each observed factor's standard deviation
    unit_variance: float | None = None  # the clock's, once the dates run past the window


def measure(panel: Panel, observed: pd.DataFrame) -> IPCAConstants:
    """From the modelled dates, and the observed factors' returns on them."""
    if len(panel.dates) < 2 or not np.ptp(panel.returns) > 0:
        raise InputError("IPCA needs returns that vary, over at least two periods.")
    flat = observed.columns[observed.nunique() < 2]
    if len(flat):
        raise InputError(f"The observed factor {flat[0]!r} never varies in this window. Drop it.")
    usable = (panel.coverage >= MIN_COVERAGE) & panel.instruments.any(axis=0)[1:]
    return IPCAConstants(
        scale=float(panel.returns.std()),
        characteristics=tuple(usable.index[usable]),
        observed=tuple(observed.columns),
        observed_scale=tuple(observed.std()),
    )
