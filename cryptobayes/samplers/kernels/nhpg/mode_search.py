"""Find the modes of a regime model's posterior.

When the states are persistent they cut the calendar into segments, and many segmentations are
local optima that Gibbs sweeps never leave. Every chain searches by itself, so R-hat can expose a
search that missed a mode.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels.nhpg import mode_settings as settings
from cryptobayes.samplers.kernels.nhpg import sweep
from cryptobayes.samplers.kernels.nhpg.filtering import log_likelihood, run_filter, smoothed
from cryptobayes.samplers.kernels.nhpg.mode_jumps import Mixture
from cryptobayes.samplers.kernels.nhpg.mode_survey import short_run, weigh
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab, masked


class Modes(NamedTuple):
    """What a search found."""

    start: RegimeParameters  # a point in the heaviest mode
    mixture: Mixture | None  # None if there is one mode


class _Candidate(NamedTuple):
    """Where a short chain ended."""

    score: float  # roughly, the log of the mass around it
    theta: RegimeParameters
    states: Floats  # (state, date): smoothed probabilities


def search(
    rng: np.random.Generator, data: Observations, priors: RegimePriors, theta: RegimeParameters
) -> Modes:
    """Run many short chains, then survey and weigh the distinct places where they end."""
    if len(theta.variance) == 1:
        return Modes(theta, None)
    chains = _ShortChains(rng, data, priors, theta)
    first = _best_first([chains.run(chains.random_path()) for _ in range(settings.FIRST_STARTS)])
    best = first[0]
    agreed = np.mean([_same_mode(best, each) for each in first]) >= settings.AGREEMENT
    if agreed or _sharpness(rng, data, priors, best.theta) < settings.SHARP:
        # A warm start, which has the transitions' terms too, is usually the better point.
        def fit(point: RegimeParameters) -> float:
            return log_likelihood(run_filter(data, priors, point))

        return Modes(max(theta, best.theta, key=fit), None)

    pool: list[_Candidate] = []
    for candidate in first:
        pool = _admit(pool, candidate)
    for chance in np.linspace(*settings.VARYING_CHANCE, settings.STARTS, endpoint=False):
        path = chains.varied_path(pool) if rng.random() < chance else chains.random_path()
        pool = _admit(pool, chains.run(path))
    return Modes(*weigh(rng, data, priors, [each.theta for each in pool]))


def paired_states(first: Floats, second: Floats) -> Floats | None:
    """``second`` in ``first``'s labels, if these probabilities (state, date) are of one mode."""
    _, partner = linear_sum_assignment(first @ second.T, maximize=True)
    clashes = (np.abs(first - second[partner]).max(axis=0) > settings.CLASH).sum()
    return second[partner] if clashes <= max(1, settings.MOST_CLASHES * first.shape[1]) else None


def _same_mode(first: _Candidate, second: _Candidate) -> bool:
    return paired_states(first.states, second.states) is not None


def _best_first(candidates: list[_Candidate]) -> list[_Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _sharpness(
    rng: np.random.Generator, data: Observations, priors: RegimePriors, start: RegimeParameters
) -> float:
    """The mean chance of each date's likeliest state, over a short run of the whole model.

    A short chain overstates it: its constant transitions have barely left a persistent first path.
    """
    run = short_run(rng, data, priors, copy.deepcopy(start), settings.SHARPNESS_DRAWS)
    return np.mean([smoothed(filtered).max(axis=0) for filtered in run])


def _admit(pool: list[_Candidate], candidate: _Candidate) -> list[_Candidate]:
    """Keep the best candidate of each mode, for the best few modes."""
    if len(pool) == settings.MAX_MODES and candidate.score < pool[-1].score:
        return pool
    others = []
    for each in pool:
        if not _same_mode(each, candidate):
            others.append(each)
        elif each.score > candidate.score:
            return pool
    ranked = _best_first([candidate, *others])[: settings.MAX_MODES]
    return [each for each in ranked if each.score > ranked[0].score - settings.SCORE_WINDOW]


class _ShortChains:
    """Runs short chains from given state paths, with constant transition probabilities."""

    def __init__(
        self,
        rng: np.random.Generator,
        data: Observations,
        priors: RegimePriors,
        theta: RegimeParameters,
    ) -> None:
        self.rng = rng
        self.theta = theta
        self.n_states = len(theta.variance)
        self.n_dates = len(data.response)
        self.data = data._replace(transition_design=data.transition_design[:1])
        intercept_alone = SpikeSlab(
            group=priors.transition.group[:1],
            mean=priors.transition.mean[:1],
            sd=priors.transition.sd[:1],
            log_odds=np.empty(0),
            families=np.zeros(2, np.int64),
            log_size=np.zeros((1, 1)),
        )
        self.priors = priors._replace(transition=intercept_alone)

    def random_path(self) -> Ints:
        """A few segments, each in another state than the last."""
        fewest, most = settings.SEGMENTS
        segments = fewest * (most / fewest) ** self.rng.random()
        rate = min(segments / self.n_dates, settings.HIGHEST_SWITCH_RATE)
        switches = self.rng.random(self.n_dates) < rate
        moves = switches * self.rng.integers(1, self.n_states, self.n_dates)
        return np.cumsum(moves) % self.n_states

    def varied_path(self, pool: list[_Candidate]) -> Ints:
        """A good path with one stretch relabelled, taken from another path, or made one state."""
        rng = self.rng
        ranks = (len(pool) * rng.random(2) ** 2).astype(int)  # Squaring favours the best.
        path, donor = (pool[rank].states.argmax(axis=0) for rank in ranks)
        switches = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
        at_switch = rng.random(2) < settings.END_AT_SWITCH
        ends = np.where(at_switch, rng.choice(switches, 2), rng.integers(self.n_dates, size=2))
        stretch = slice(*sorted(ends))
        source = (path, donor, np.zeros_like(path))[rng.integers(3)]
        path[stretch] = (source[stretch] + rng.integers(self.n_states)) % self.n_states
        return path

    def run(self, path: Ints) -> _Candidate:
        """Run a short chain from ``path``, and score where it ends."""
        whole = copy.deepcopy(self.theta)
        stay_logit = math.log(self.n_dates / (1 + np.count_nonzero(np.diff(path))))
        # The other arrays are shared, so the sweeps move `whole` too.
        theta = whole._replace(
            transition_included=np.empty(0, np.int64),
            transition_slab=np.full((self.n_states, 1), stay_logit - self.priors.stay_offset),
        )
        filtered, mean_log_likelihood = sweep.settle(
            self.rng, self.data, self.priors, theta, path, settings.SWEEPS_PER_START
        )
        whole.transition_slab[:] = 0
        whole.transition_slab[:, :1] = theta.transition_slab
        states = smoothed(filtered)
        return _Candidate(
            mean_log_likelihood + self._log_occam_factor(theta, states), whole, states
        )

    def _log_occam_factor(self, theta: RegimeParameters, states: Floats) -> float:
        """What the mean equation pays for its terms, and for narrowing their prior to the data."""
        prior = self.priors.mean
        sd = masked(prior, theta.mean_included, prior.sd[None])[0]
        scaled = sd[:, None] * self.data.mean_design
        precisions = scaled * states[:, None] @ scaled.T + np.eye(len(sd))
        narrowing = np.linalg.slogdet(precisions).logabsdet.sum()
        distance = (((theta.mean_slab / prior.sd) ** 2 @ (sd > 0)) / theta.variance).sum()
        n_coefficients = self.n_states * np.count_nonzero(sd)
        log_odds = prior.log_odds[theta.mean_included == 1].sum()
        return 0.5 * (n_coefficients - narrowing - distance) + log_odds
