"""Covariates that look like the real ones, but have no link to any response."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cryptobayes.data.panel.panel import Panel

PREFIX = "surrogate "
_ORDER = 5


def surrogate_series(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Run each column's autoregression on its own shocks, in a random order and with random signs.

    A date's shocks stay together, which keeps the columns' correlation. Unlike randomising Fourier
    phases, this does not copy the real trends, which the response may share.
    """
    values = frame.to_numpy(float)
    centre = values.mean(axis=0)
    order = min(_ORDER, len(values) // 4)
    filters = [_autoregression(column, order) for column in (values - centre).T]
    pairs = zip(filters, (values - centre).T, strict=True)
    shocks = np.array([lfilter(each, 1, column)[order:] for each, column in pairs]).T
    # The first half is warm-up, so that a persistent series does not start at its mean.
    drawn = rng.choice(shocks, 2 * len(values)) * rng.choice([-1, 1], (2 * len(values), 1))
    paths = [lfilter([1], each, column) for each, column in zip(filters, drawn.T, strict=True)]
    return pd.DataFrame(np.transpose(paths)[len(values) :] + centre, frame.index, frame.columns)


def _autoregression(x: np.ndarray, order: int) -> np.ndarray:
    """The least-squares lag polynomial, with any explosive root pulled back to the unit circle."""
    lagged = np.lib.stride_tricks.sliding_window_view(x, order + 1)[:, ::-1]
    roots = np.roots(np.append(1, -np.linalg.lstsq(lagged[:, 1:], lagged[:, 0])[0]))
    return np.atleast_1d(np.poly(roots / np.maximum(np.abs(roots), 1)).real)


def with_surrogate_characteristics(panel: Panel, rng: np.random.Generator) -> Panel:
    """Give each asset another's characteristics too, in groups whose names begin with PREFIX.

    The real ones stay: without them, any persistent surrogate would pick up the true betas. In
    each period the assets stand in one fixed random circle, and each takes its neighbour's row.
    A pairing lasts until an asset enters or leaves between them, so persistence mostly survives.
    """
    assets = panel.assets
    period = panel.periods
    circle = np.lexsort((rng.permutation(len(assets.categories))[assets.codes], period))
    neighbour = np.arange(len(period)) + 1
    neighbour[panel.bounds[1:] - 1] = panel.bounds[:-1]
    own, other = (
        pd.DataFrame(panel.instruments[rows, 1:], columns=panel.characteristics)
        for rows in (circle, circle[neighbour])
    )
    measured = panel.schedule.measured_on(panel.dates)
    frame = own.join(other.add_prefix(PREFIX))
    groups = {
        PREFIX + key: [PREFIX + name for name in names] for key, names in panel.groups.items()
    }
    return panel.with_characteristics(
        frame.assign(date=measured[period], asset=np.asarray(assets)[circle]),
        {**panel.groups, **groups},
    )
