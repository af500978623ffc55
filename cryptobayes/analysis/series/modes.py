"""The modes that a regime model's chains visited."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cryptobayes.arrays import Floats
from cryptobayes.models.fitting.fit import Fit, check_fit
from cryptobayes.models.nhpg.model import NHPG
from cryptobayes.samplers.kernels.nhpg.mode_search import paired_states

_DRAWS = 2_000
_MAX_MODES = 50


class _Group(NamedTuple):
    states: Floats  # (state, date): mean smoothed probabilities
    size: int


def modes(fit: Fit[NHPG]) -> pd.DataFrame:
    """Group the draws by how their states divide the calendar, the heaviest mode first.

    Returns
    -------
    pandas.DataFrame
        ``weight`` is the share of draws in the mode, and ``lowest`` and ``highest`` are that
        share's range over the chains. ``loglik`` and each ``sigma`` are means within the mode.
        ``switches`` are the dates on which its most probable state changes.
    """
    check_fit(fit, NHPG)
    model, posterior = fit.model, fit.thinned(_DRAWS).posterior
    paths = (model.state_probabilities(draw, "smoothed").T for draw in model.each_draw(posterior))
    # An odd first draw can split a mode in two, so the groups' averages are then grouped in turn.
    parts, part = _grouped(_Group(states, 1) for states in paths)
    groups, group = _grouped(parts)
    members = np.append(group, -1)[part].reshape(posterior["loglik"].shape)

    rows = []
    for mode in _heaviest_first(groups):
        inside = members == mode
        sigma = posterior["sigma"].to_numpy()[inside].mean(axis=0)
        switches = model.dates[1:][np.diff(groups[mode].states.argmax(axis=0)) != 0]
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


def _grouped(items: Iterable[_Group]) -> tuple[list[_Group], list[int]]:
    """The modes, and which of them each item joined: -1 if there are too many for another."""
    groups: list[_Group] = []
    members = []
    for item in items:
        for mode in _heaviest_first(groups):
            states, size = groups[mode]
            if (paired := paired_states(states, item.states)) is not None:
                size += item.size
                groups[mode] = _Group(states + (paired - states) * item.size / size, size)
                break
        else:
            mode = len(groups) if len(groups) < _MAX_MODES else -1
            if mode >= 0:
                groups.append(item)
        members.append(mode)
    return groups, members


def _heaviest_first(groups: list[_Group]) -> list[int]:
    return sorted(range(len(groups)), key=lambda mode: -groups[mode].size)
