"""The regime-switching regression as arrays: its data, its unknowns and their priors."""

from typing import NamedTuple

from cryptobayes.arrays import Flags, Floats, Ints
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab


class Observations(NamedTuple):
    """A standardised series. Column t of each design is what is known when y_t is explained."""

    response: Floats  # (date,), 0 where not present
    present: Flags  # (date,)
    mean_design: Floats  # (term, date)
    transition_design: Floats  # (term, date): column t governs the move from t - 1 to t
    scale_design: Floats  # (term, date): of the log scale, with slopes that all states share
    volatility_design: Floats  # (term, date): likewise, with each state's own slopes


class RegimeParameters(NamedTuple):
    """One draw, from the sampler to the forecast. The fields are the PyMC model's variables."""

    mean_included: Ints  # (candidate,)
    mean_slab: Floats  # (state, term)
    variance: Floats  # (state,)
    scale_included: Ints  # (candidate,)
    scale_slab: Floats  # (term,): on scale_design
    scale_slope: Floats  # (state, term): on volatility_design
    excess_dof: Floats  # (1,): degrees of freedom above LOWEST_DOF; empty for normal tails
    transition_included: Ints  # (candidate,)
    transition_slab: Floats  # (state, term): of the log odds of staying
    destination: Floats  # (state, state - 1): where a leaver goes, among the other states


class RegimePriors(NamedTuple):
    """The priors of ``RegimeParameters``."""

    mean: SpikeSlab
    transition: SpikeSlab
    scale: SpikeSlab
    stay_offset: float  # added to the log odds of staying, which centres their prior
    scale_sd: float  # of each scale_slope
    dof_shape: float  # excess_dof is gamma
    dof_rate: float
    concentration: float  # of the symmetric Dirichlet on each row of destination
