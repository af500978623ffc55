import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cryptobayes as cb
from tests.support import Z_LIMIT, noise_frame, panel_frame

QUIET = {"seed": 1, "cores": 1, "progressbar": False}
SHORT = {"draws": 40, "tune": 30, "chains": 2, "sweeps": 1}
short_chains = pytest.mark.filterwarnings("ignore::cryptobayes.ConvergenceWarning")


@pytest.mark.parametrize(("equation", "term"), [("alpha", "(all)"), ("beta", "c"), ("delta", "g")])
def test_p_values_are_uniform_under_the_null(make_frame, as_panel, equation, term):
    observed, p = noise_frame(60, ["g"], seed=99), []
    for seed in range(40):
        model = cb.IPCA(as_panel(make_frame(60, 15, 2 * seed, alpha=0)), 2, observed=observed)
        test = cb.bootstrap_test(model.least_squares(), equation, draws=9, **QUIET | {"seed": seed})
        p.append(test.p_value[term])
    # Uniform on 0.1, 0.2, ..., 1.
    assert abs(np.mean(p) - 0.55) < Z_LIMIT * 0.287 / np.sqrt(len(p))


@short_chains
def test_both_methods_find_exactly_what_was_planted(make_frame, as_panel, model):
    panel, observed = as_panel(make_frame(150, delta=0.03)), noise_frame(150, ["g", "h"], seed=99)
    planted = cb.IPCA(panel, 2, observed=observed, priors=model.priors)
    table = cb.significance(planted, factors=[2], draws=199, posterior=SHORT, **QUIET).loc[2]
    found = {("alpha", "(all)"), ("alpha", "b"), ("beta", "a"), ("delta", "g")}
    assert set(table.index[table["p_value"] < 0.01]) == found | {("delta", "(all)")}
    assert set(table.index[table["probability"] > 0.9]) == found


def test_the_statistic_and_the_seed(classic):
    test = cb.bootstrap_test(classic, draws=101, **QUIET)
    assert test.statistic["(all)"] == pytest.approx((classic.gamma_alpha**2).sum())
    pd.testing.assert_frame_equal(test.draws, cb.bootstrap_test(classic, draws=101, **QUIET).draws)
    assert test.draws["b"].is_unique
    overall = cb.bootstrap_test(classic, "beta", "overall", draws=5, **QUIET)
    assert overall.p_value.isna().all()


@short_chains
def test_each_rolling_window_is_the_model_of_its_dates(model):
    table = cb.rolling_significance(model, days=60, step=20, draws=9, posterior=SHORT, **QUIET)
    assert list(table.index.unique("date")) == [model.dates[69], model.dates[89]]
    squares = model.window(model.dates[10], model.dates[69]).least_squares().gamma_alpha ** 2
    row = table.loc[model.dates[69], "alpha", "b"]
    np.testing.assert_allclose(
        row[["statistic", "share"]], [squares["b"], squares["b"] / squares.sum()]
    )
    awkward = r"_$\x$"
    table = table.rename({"b": awkward})
    for figure in (cb.plot_rolling_tests(table, terms=[awkward]), cb.plot_importance(table)):
        figure.canvas.draw()
        assert awkward in [text.get_text() for text in figure.findobj(plt.Text)]
        plt.close(figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: cb.bootstrap_test(m), "least_squares"),
        (lambda m: cb.bootstrap_test(m.least_squares(), "delta"), "equation must be"),
        (lambda m: cb.bootstrap_test(m.least_squares(), draws=10**9), "draws must be"),
        (lambda m: cb.significance(m, factors=3), "must list"),
        (lambda m: cb.significance(m, factors=range(1, 10**9)), "factors .with 4 instruments"),
        (lambda m: cb.rolling_significance(m), "730 days does not fit"),
        (lambda m: cb.plot_rolling_tests(m), "result of rolling_significance"),
    ],
)
def test_faults(model, call, message):
    with pytest.raises(cb.InputError, match=message):
        call(model)


def test_wild_periods_do_not_make_noise_significant_in_the_betas():
    # One real factor, and two more that can only fit the wild periods' noise.
    p_values = []
    for seed in range(12):
        frame = panel_frame(80, 60, seed, names=tuple("abcdefgh"))
        wild = np.arange(80).repeat(60) % 40 == 0
        frame["ret"] += wild * np.random.default_rng(seed + 99).normal(0, 0.4, len(frame))
        fit = cb.IPCA(cb.Panel(frame, "ret", list("abcdefgh"), lag=0), 3).least_squares()
        test = cb.bootstrap_test(fit, "beta", draws=19, seed=seed, cores=1, progressbar=False)
        p_values.append(test.p_value.mean())
    # With 19 draws, a uniform p-value averages 0.525 and has an sd of 0.29.
    assert abs(np.mean(p_values) - 0.525) < 3 * 0.29 / np.sqrt(8 * 12)
