from typing import NamedTuple

import numpy as np
import pymc as pm
import pytest
from pymc.logprob.transforms import LogTransform

import cryptobayes as cb
from cryptobayes.samplers.base import INTERPRETED, SweepStep

TARGET = np.array([0.2, 0.3, 0.5])


class OneVariable(NamedTuple):
    x: np.ndarray


class MoveToTarget(SweepStep):
    equations = ()

    def advance(self, theta, tally):
        self.seen = theta.x.copy()
        theta.x[:] = TARGET
        return []


class LogOfDouble(LogTransform):
    def backward(self, value, *inputs):
        return super().backward(value, *inputs) / 2


def step_over(declare):
    with pm.Model() as model:
        return MoveToTarget([declare()], template=OneVariable(TARGET), sweeps=1, model=model), model


@pytest.mark.parametrize(
    "declare",
    [
        lambda: pm.Normal("x", shape=3),
        lambda: pm.Gamma("x", 2, 1, shape=3),
        lambda: pm.Dirichlet("x", np.ones(3)),
        lambda: pm.Beta("x", 2, 2, shape=3, default_transform=None),
    ],
)
def test_the_kernel_sees_and_sets_the_variable_that_pymc_means(declare):
    step, model = step_over(declare)
    (value,) = model.value_vars
    (variable,) = model.replace_rvs_by_values([model["x"]])
    start = np.linspace(0.1, 0.4, value.type.shape[0] or 2)
    point = {value.name: start.copy()}
    moved, _ = step.step(point)
    for held, meant in ((start, step.seen), (moved[value.name], TARGET)):
        np.testing.assert_allclose(variable.eval({value: held}, mode=INTERPRETED), meant)
    np.testing.assert_array_equal(point[value.name], start)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: pm.Uniform("x", 0, 1, shape=3),
        lambda: pm.Beta("x", 2, 2, shape=3),
        lambda: pm.Gamma("x", 2, 1, shape=3, transform=pm.distributions.transforms.ordered),
        lambda: pm.Gamma("x", 2, 1, shape=3, default_transform=LogOfDouble()),
    ],
)
def test_an_unknown_transform_is_refused(declare):
    with pytest.raises(cb.InputError, match="'x' has the transform"):
        step_over(declare)
