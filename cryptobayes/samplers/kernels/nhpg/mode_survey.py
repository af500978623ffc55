"""Survey a regime model's modes, and build from them the proposal that jumps between them."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logsumexp, softmax

from cryptobayes.arrays import Floats, Ints
from cryptobayes.samplers.kernels import hmm
from cryptobayes.samplers.kernels.nhpg import mode_settings as settings
from cryptobayes.samplers.kernels.nhpg import sweep
from cryptobayes.samplers.kernels.nhpg.filtering import FilterPass
from cryptobayes.samplers.kernels.nhpg.hamiltonian import first_tuning
from cryptobayes.samplers.kernels.nhpg.mode_jumps import Mixture, StandIns, log_importance
from cryptobayes.samplers.kernels.nhpg.state import Observations, RegimeParameters, RegimePriors
from cryptobayes.samplers.kernels.regression.conjugate import CrossProducts, cross_products
from cryptobayes.samplers.kernels.regression.selection import new_tally


def build_mixture(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    starts: list[RegimeParameters],
) -> Mixture:
    """An evenly weighted proposal around each of ``starts``, which move on as they are surveyed."""
    means, stays = zip(*(_survey(rng, data, priors, theta) for theta in starts), strict=True)
    n_states = len(starts[0].variance)
    return Mixture(
        weight=np.full(len(starts), 1 / len(starts)),
        mean=StandIns(*map(np.array, zip(*means, strict=True))),
        transition=StandIns(*map(np.array, zip(*stays, strict=True))),
        labellings=np.array(list(itertools.permutations(range(n_states)))),
    )


def weigh(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    starts: list[RegimeParameters],
) -> tuple[RegimeParameters, Mixture | None]:
    """A point in the heaviest mode, and a proposal over those that hold any mass, if several do."""
    mixture = build_mixture(rng, data, priors, starts)
    log_weights = log_importance(rng, data, priors, starts[0], mixture, settings.IMPORTANCE_DRAWS)
    log_mass = logsumexp(log_weights, axis=1)
    heaviest = starts[log_mass.argmax()]
    kept = log_mass > log_mass.max() - settings.MASS_WINDOW
    if kept.sum() < 2:
        return heaviest, None
    return heaviest, mixture._replace(
        weight=softmax(settings.EVENING * log_mass[kept]),
        mean=StandIns(*(part[kept] for part in mixture.mean)),
        transition=StandIns(*(part[kept] for part in mixture.transition)),
    )


def short_run(
    rng: np.random.Generator,
    data: Observations,
    priors: RegimePriors,
    theta: RegimeParameters,
    draws: int,
) -> Iterator[FilterPass]:
    """Warm up and then sample on from ``theta``, in place; yield the filter at each draw."""
    tally = new_tally(2)
    for sweeps in settings.WARM_UP_RUNS:
        sweep.run(rng, data, priors, theta, first_tuning(data, priors, theta), tally, sweeps)
    tuning = first_tuning(data, priors, theta)
    for _ in range(draws):
        filtered, _ = sweep.run(rng, data, priors, theta, tuning, tally, settings.SWEEPS_PER_DRAW)
        yield filtered


def _survey(
    rng: np.random.Generator, data: Observations, priors: RegimePriors, theta: RegimeParameters
) -> tuple[StandIns, StandIns]:
    """The mean's and the transitions' stand-ins at one mode, from a run that stays in it."""
    mean, stay = _Average(), _Average()
    for filtered in short_run(rng, data, priors, theta, settings.SURVEY_DRAWS):
        path = hmm.sample_path(rng, filtered.forward, filtered.transition)
        mean.add(theta.mean_included, sweep.mean_regressions(rng, data, theta, filtered, path))
        stay.add(theta.transition_included, _expanded_logits(data, priors, filtered, path))
    return mean.stand_in(), stay.stand_in()


class _Average:
    """One equation's indicators and regressions, averaged over a survey."""

    def __init__(self) -> None:
        self.included: Floats = np.zeros(())
        self.matrix: Floats = np.zeros(())
        self.n_rows: Floats = np.zeros(())

    def add(self, included: Ints, regressions: CrossProducts) -> None:
        self.included = self.included + included / settings.SURVEY_DRAWS
        self.matrix = self.matrix + regressions.matrix / settings.SURVEY_DRAWS
        self.n_rows = self.n_rows + regressions.n_rows / settings.SURVEY_DRAWS

    def stand_in(self) -> StandIns:
        return StandIns(
            chance=np.clip(self.included, settings.LEAST_CHANCE, 1 - settings.LEAST_CHANCE),
            matrix=settings.FLATTENING * self.matrix,
            n_rows=settings.FLATTENING * self.n_rows,
        )


def _expanded_logits(
    data: Observations, priors: RegimePriors, filtered: FilterPass, path: Ints
) -> CrossProducts:
    """Each state's logit for staying along ``path``, to second order at the current draw."""
    origin = np.append(-1, path[:-1])
    logit = filtered.stay_logit[origin, np.arange(len(path))]
    curvature = np.maximum(expit(logit) * expit(-logit), 1e-12)
    working_response = logit - priors.stay_offset + ((path == origin) - expit(logit)) / curvature
    n_states = len(filtered.stay_logit)
    stays = cross_products(data.transition_design, working_response, curvature, origin, n_states)
    stays.matrix[:, -1, -1] = 0  # It would cancel, but can be huge.
    return stays
