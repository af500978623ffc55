"""Find the modes of a regime model's posterior, and build the proposal that jumps between them.

When the states are persistent they carve the calendar into segments, and many carvings are local
optima that Gibbs sweeps never leave. Every chain searches by itself, so R-hat can expose a search
that missed a mode.
"""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logsumexp, softmax

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.nhpg import sweep as nhpg
from cryptobayes.samplers.kernels.nhpg.hamiltonian import first_tuning
from cryptobayes.samplers.kernels.nhpg.mode_jumps import Mixture, StandIns, log_importance
from cryptobayes.samplers.kernels.nhpg.switching import (
    Chain,
    Observations,
    Parameters,
    Priors,
    run_filter,
)
from cryptobayes.samplers.kernels.regression.conjugate import SpikeSlab, cross_products, masked
from cryptobayes.samplers.kernels.regression.selection import new_tally

_FIRST_STARTS = 20
# Some heavy modes turn up in only one random start of 300.
_STARTS = 2000
_SWEEPS_PER_START = 30
_MAX_MODES = 30
_SCORE_WINDOW = 25.0  # nats below the best start
_MASS_WINDOW = 12.0  # nats below the heaviest mode
_SURVEY_DRAWS = 150
_IMPORTANCE_DRAWS = 500
# The stand-in likelihoods are flattened by this power, so that the proposal covers each mode.
_FLATTENING = 0.85
# States known this surely, on average, can trap a chain. Vaguer ones let the path move freely.
_SHARP = 0.9
_SHARPNESS_DRAWS = 50


class Modes(NamedTuple):
    """What a search found."""

    start: Parameters  # a point in the heaviest mode
    mixture: Mixture | None  # None if there is one mode


class _Candidate(NamedTuple):
    score: float
    theta: Parameters
    states: Floats  # (state, date): smoothed probabilities


def paired_states(first: Floats, second: Floats) -> Floats | None:
    """``second`` in ``first``'s labels, if these probabilities (state, date) are of one mode.

    They are unless, however the states are paired, they clash outright on 1% of the dates.
    """
    _, partner = linear_sum_assignment(first @ second.T, maximize=True)
    clashes = (np.abs(first - second[partner]).max(axis=0) > 0.8).sum()
    return second[partner] if clashes <= max(1, first.shape[1] // 100) else None


def _same_mode(first: _Candidate, second: _Candidate) -> bool:
    return paired_states(first.states, second.states) is not None


def search(
    rng: np.random.Generator, data: Observations, priors: Priors, theta: Parameters
) -> Modes:
    """Settle many short chains, then survey and weigh the distinct places where they end."""
    scout = _Scout(rng, data, priors, theta)
    found = sorted((scout.settle(scout.random_path()) for _ in range(_FIRST_STARTS)), key=_worse)
    agreement = np.mean([_same_mode(found[0], each) for each in found])
    if agreement >= 0.9 or _sharpness(rng, data, priors, found[0].theta) < _SHARP:
        # A warm start, which has the transitions' terms too, is usually the better point.
        def fit(point: Parameters) -> float:
            return run_filter(data, priors, point).forward.log_density.sum()

        return Modes(max(theta, found[0].theta, key=fit), None)
    pool: list[_Candidate] = []
    for candidate in found:
        pool = _admit(pool, candidate)
    for i in range(_STARTS):
        # Later starts mostly vary the best carvings so far, which finds their near rivals.
        vary = rng.random() < 1.5 * i / _STARTS - 0.2
        path = scout.varied_path(pool) if vary else scout.random_path()
        pool = _admit(pool, scout.settle(path))
    return _weigh(rng, data, priors, [each.theta for each in pool])


def _sharpness(
    rng: np.random.Generator, data: Observations, priors: Priors, start: Parameters
) -> float:
    """The mean chance of each date's likeliest state, over a short run of the whole model.

    A scout overstates it: its constant transitions have barely left a persistent first path.
    """
    run = _chains(rng, data, priors, copy.deepcopy(start), _SHARPNESS_DRAWS)
    return np.mean([hmm.smooth(each.forward, each.transition).max(axis=0) for each in run])


def _worse(candidate: _Candidate) -> float:
    return -candidate.score


def _admit(pool: list[_Candidate], candidate: _Candidate) -> list[_Candidate]:
    """Keep the best candidate of each mode, for the best few modes."""
    if len(pool) == _MAX_MODES and candidate.score < pool[-1].score:
        return pool
    twins = [_same_mode(each, candidate) for each in pool]
    if any(twin and each.score > candidate.score for each, twin in zip(pool, twins, strict=True)):
        return pool
    others = (each for each, twin in zip(pool, twins, strict=True) if not twin)
    ranked = sorted([candidate, *others], key=_worse)[:_MAX_MODES]
    return [each for each in ranked if each.score > ranked[0].score - _SCORE_WINDOW]


class _Scout:
    """Runs short chains from given state paths, with constant transition probabilities."""

    def __init__(
        self, rng: np.random.Generator, data: Observations, priors: Priors, theta: Parameters
    ) -> None:
        self.rng, self.theta = rng, theta
        self.n_states, self.n_dates = len(theta.variance), len(data.response)
        self.data = data._replace(transition_design=data.transition_design[:1])
        intercept = (each[:1] for each in priors.transition[:3])
        no_groups = np.empty(0), np.zeros(2, np.int64), np.zeros((1, 1))
        self.priors = priors._replace(
            transition=SpikeSlab._make([*intercept, *no_groups, 0.0, 0.0])
        )

    def random_path(self) -> Ints:
        """Between about 3 and 25 segments, each in another state than the last."""
        segments = 3 * (25 / 3) ** self.rng.random()
        switches = self.rng.random(self.n_dates) < min(segments / self.n_dates, 0.25)
        return (
            np.cumsum(switches * self.rng.integers(1, self.n_states, self.n_dates)) % self.n_states
        )

    def varied_path(self, pool: list[_Candidate]) -> Ints:
        """A good carving with one stretch relabelled, overwritten, or taken from another."""
        rng = self.rng
        ranks = (len(pool) * rng.random(2) ** 2).astype(int)
        path, donor = (pool[rank].states.argmax(axis=0) for rank in ranks)
        edges = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
        ends = np.where(
            rng.random(2) < 0.6, rng.choice(edges, 2), rng.integers(self.n_dates, size=2)
        )
        stretch, source = slice(*sorted(ends)), (path, donor, 0 * path)[rng.integers(3)]
        path[stretch] = (source[stretch] + rng.integers(self.n_states)) % self.n_states
        return path

    def settle(self, path: Ints) -> _Candidate:
        """Run a short chain from ``path``, and score where it ends by its approximate evidence."""
        data, priors, full = self.data, self.priors, copy.deepcopy(self.theta)
        stay_logit = math.log(self.n_dates / (1 + np.count_nonzero(np.diff(path))))
        theta = full._replace(
            transition_included=np.empty(0, np.int64),
            transition_slab=np.full((self.n_states, 1), stay_logit),
        )
        chain, log_likelihood = nhpg.settle(self.rng, data, priors, theta, path, _SWEEPS_PER_START)
        states = hmm.smooth(chain.forward, chain.transition)
        # Occam's factor: how far the data narrow each state's coefficients from their prior.
        sd = masked(priors.mean, theta.mean_included, priors.mean.sd[None])[0]
        scaled = sd[:, None] * data.mean_design
        narrowing = np.linalg.slogdet(scaled * states[:, None] @ scaled.T + np.eye(len(sd)))[
            1
        ].sum()
        distance = (((theta.mean_slab / priors.mean.sd) ** 2 @ (sd > 0)) / theta.variance).sum()
        score = log_likelihood + 0.5 * (self.n_states * np.count_nonzero(sd) - narrowing - distance)
        full.transition_slab[:] = 0
        full.transition_slab[:, :1] = theta.transition_slab
        return _Candidate(
            score + priors.mean.log_odds[theta.mean_included == 1].sum(), full, states
        )


def _weigh(
    rng: np.random.Generator, data: Observations, priors: Priors, starts: list[Parameters]
) -> Modes:
    """Survey each mode under the full model, and keep those that hold any mass."""
    mixture = build_mixture(rng, data, priors, starts)
    mass = logsumexp(
        log_importance(rng, data, priors, starts[0], mixture, _IMPORTANCE_DRAWS), axis=1
    )
    kept, best = mass > mass.max() - _MASS_WINDOW, starts[mass.argmax()]
    if kept.sum() < 2:
        return Modes(best, None)
    # The masses are noisy, and a mode proposed too rarely is a trap, so the weights are evened out.
    mean, transition = (StandIns(*(part[kept] for part in each)) for each in mixture[1:3])
    return Modes(best, Mixture(softmax(0.5 * mass[kept]), mean, transition, mixture.labellings))


def build_mixture(
    rng: np.random.Generator, data: Observations, priors: Priors, starts: list[Parameters]
) -> Mixture:
    """An evenly weighted proposal around each of ``starts``, which move on as they are surveyed."""
    surveys = [_survey(rng, data, priors, theta) for theta in starts]
    parts = [np.array(part) for part in zip(*surveys, strict=True)]
    labellings = np.array(list(itertools.permutations(range(len(starts[0].variance)))))
    weight = np.full(len(starts), 1 / len(starts))
    return Mixture(weight, StandIns(*parts[:3]), StandIns(*parts[3:]), labellings)


def _survey(
    rng: np.random.Generator, data: Observations, priors: Priors, theta: Parameters
) -> list[Floats]:
    """Both equations' ``StandIns`` fields at one mode: averages over a run that stays in it."""
    totals = [np.zeros(())] * 6
    for chain in _chains(rng, data, priors, theta, _SURVEY_DRAWS):
        terms = _stand_in_terms(rng, data, theta, chain)
        totals = [total + term / _SURVEY_DRAWS for total, term in zip(totals, terms, strict=True)]
    return [
        np.clip(total, 0.01, 0.99) if i % 3 == 0 else _FLATTENING * total
        for i, total in enumerate(totals)
    ]


def _chains(
    rng: np.random.Generator, data: Observations, priors: Priors, theta: Parameters, draws: int
) -> Iterator[Chain]:
    """Sample on from ``theta``, in place, after two short runs of warm-up."""
    for sweeps in (40, 60):
        nhpg.run(rng, data, priors, theta, first_tuning(data, priors, theta), new_tally(2), sweeps)
    tuning = first_tuning(data, priors, theta)
    for _ in range(draws):
        yield nhpg.run(rng, data, priors, theta, tuning, new_tally(2), 2)[0]


def _stand_in_terms(
    rng: np.random.Generator, data: Observations, theta: Parameters, chain: Chain
) -> list[np.ndarray]:
    """The regressions given one path; the logit's is its second-order expansion at this draw."""
    path = hmm.sample_path(rng, chain.forward, chain.transition)
    means = nhpg.mean_regressions(rng, data, theta, chain, path)
    origin = np.append(-1, path[:-1])
    logit = chain.stay_logit[origin, np.arange(len(path))]
    curvature = np.maximum(expit(logit) * expit(-logit), 1e-12)
    working = logit + ((path == origin) - expit(logit)) / curvature
    stays = cross_products(data.transition_design, working, curvature, origin, len(theta.variance))
    stays.matrix[:, -1, -1] = 0  # It would cancel, but can be huge.
    return [theta.mean_included, *means, theta.transition_included, *stays]
