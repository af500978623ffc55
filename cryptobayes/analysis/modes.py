"""The modes that a regime model's chains visited."""

import numpy as np
import pandas as pd

from cryptobayes.models.fitting import Fit, check_fit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.samplers.mode_search import paired_states

_DRAWS = 2_000
_MAX_MODES = 50


def modes(fit: Fit[NHPG]) -> pd.DataFrame:
    """Group the draws by how their states carve up the calendar, the heaviest mode first.

    Returns
    -------
    pandas.DataFrame
        ``weight`` is the share of draws in the mode, and ``lowest`` and ``highest`` are that
        share's range over the chains. ``loglik`` and each ``sigma`` are means within the mode.
        ``switches`` are the dates on which its most probable state changes.
    """
    check_fit(fit, NHPG)
    model, posterior = fit.model, fit.thinned(_DRAWS).posterior
    totals: list[np.ndarray] = []
    counts: list[int] = []
    members = []
    for draw in model.each_draw(posterior):
        states = model.state_probabilities(draw, "smoothed").T
        # The heaviest first: a draw on the edge of two modes joins that one.
        for mode in map(int, np.argsort(counts)[::-1]):
            if (paired := paired_states(totals[mode] / counts[mode], states)) is not None:
                totals[mode], counts[mode] = totals[mode] + paired, counts[mode] + 1
                break
        else:
            mode = len(counts) if len(counts) < _MAX_MODES else -1
            if mode >= 0:
                totals.append(states)
                counts.append(1)
        members.append(mode)

    rows = []
    for mode in np.argsort(counts, kind="stable")[::-1]:
        inside = np.reshape(members, posterior["loglik"].shape) == mode
        sigma = posterior["sigma"].to_numpy()[inside].mean(axis=0)
        switches = model.dates[1:][np.diff(totals[mode].argmax(axis=0)) != 0]
        rows.append(
            {
                "weight": inside.mean(),
                "lowest": inside.mean(1).min(),
                "highest": inside.mean(1).max(),
            }
            | {"loglik": posterior["loglik"].to_numpy()[inside].mean()}
            | {f"sigma_{k}": value for k, value in enumerate(sigma)}
            | {"switches": tuple(switches.strftime("%Y-%m-%d"))}
        )
    return pd.DataFrame(rows).rename_axis("mode")
