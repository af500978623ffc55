"""What the three models share."""

import dataclasses
import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from tests.support import graph_log_likelihood, panel_frame, quick_fit, switching_series

Y, X = switching_series(100)
PRICE, FRAME, CUT = 20 * np.exp(0.02 * Y.cumsum()), panel_frame(100, 8), pd.Timestamp("2020-03-15")


def build(kind, price=PRICE, X=X, frame=FRAME, **options):
    if kind is cb.IPCA:
        return cb.IPCA(cb.Panel(frame, "ret", ["a", "b"], lag=1), 2, **options)
    return kind.from_prices(price, X, **options)


each_model = pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG, cb.IPCA])


@each_model
def test_the_same_seed_gives_the_same_draws_on_any_cores(kind):
    serial, parallel = (quick_fit(build(kind), 20, cores=cores).posterior for cores in (1, 2))
    xr.testing.assert_equal(serial, parallel)
    assert (serial["loglik"][0] != serial["loglik"][1]).all()


@each_model
def test_stored_log_likelihood_is_the_graphs(kind):
    fit = quick_fit(build(kind), 5)
    *_, last = fit.model.each_draw(fit.posterior)
    assert float(fit.posterior["loglik"][-1, -1]) == pytest.approx(
        graph_log_likelihood(fit.model, last)
    )
    assert any(name.endswith("flip_acceptance") for name in fit.idata["sample_stats"])


@each_model
def test_nothing_after_the_end_reaches_a_fit_or_its_forecast(kind):
    changed = FRAME.copy()
    changed.loc[changed["date"] > CUT, ["ret", "a", "b"]] *= -3
    spoiled = (
        PRICE.mask(PRICE.index > CUT, -1.0),
        X.mask(X.index.to_series() > CUT, 99.0, axis=0),
        changed,
    )
    fits = [quick_fit(build(kind, *data, end=CUT), 20) for data in ((), spoiled)]
    xr.testing.assert_equal(*(fit.posterior for fit in fits))
    xr.testing.assert_equal(
        *(fit.forecast(1 if kind is cb.IPCA else 5, seed=1).draws for fit in fits)
    )


@each_model
def test_later_data_are_scored_one_date_at_a_time(kind):
    fit = quick_fit(build(kind, end=CUT), 10)
    scores = fit.log_predictive()
    assert list(scores.index) == list(PRICE.index[PRICE.index > CUT])
    pd.testing.assert_series_equal(fit.log_predictive("2020-03-20"), scores[:5])
    with pytest.raises(cb.InputError, match="no data to score"):
        fit.log_predictive(CUT)


@each_model
def test_a_window_is_a_fresh_model(kind):
    direct, windowed = build(kind, start="2020-02", end=CUT), build(kind).window("2020-02", CUT)
    assert (windowed.dates[0], windowed.dates[-1]) == (pd.Timestamp("2020-02-01"), CUT)
    assert "2020-02-01 to 2020-03-15" in repr(windowed)
    xr.testing.assert_equal(quick_fit(direct, 5).posterior, quick_fit(windowed, 5).posterior)


@each_model
def test_other_covariates(kind):
    other = (FRAME[["date", "asset", "a"]] if kind is cb.IPCA else X[["a"]]).rename(
        columns={"a": "z"}
    )
    candidates = build(kind).with_covariates(other).equations[-1].candidates
    assert candidates == (("z",) if kind is cb.IPCA else ("season", "leverage", "z"))


@each_model
@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_units_change_no_probability(kind, factor):
    if kind is cb.NHPG:
        models = cb.NHPG(Y, X), cb.NHPG(factor * Y + 7 * factor, X / factor + 3)
    else:
        models = (
            build(kind),
            build(kind, factor * PRICE, X / factor + 3, FRAME.assign(ret=factor * FRAME["ret"])),
        )
    # Chains that differ by rounding part company in time, so compare a short stretch.
    pd.testing.assert_frame_equal(
        *(cb.inclusion(quick_fit(each, 8, tune=0)) for each in models), rtol=1e-4
    )


@each_model
def test_simulation_keeps_the_constants_and_reports_the_truth(kind):
    model = build(kind)
    name = model.equations[-1].indicator
    given = [1, 0] * (len(model.equations[-1].candidates) // 2)
    simulated, truth = model.simulate({name: given}, seed=1)
    assert simulated.constants is model.constants
    assert simulated.dates.equals(model.dates)
    assert truth[name].to_numpy().tolist() == given
    fits = [
        quick_fit(each, 5).posterior
        for each in (simulated, model.simulate({name: given}, seed=1).model, model)
    ]
    assert fits[0].equals(fits[1])
    assert not fits[0].equals(fits[2])
    with pytest.raises(cb.InputError, match="not a parameter"):
        model.simulate({"typo": 1})


@each_model
def test_a_model_is_frozen_and_owns_its_data(kind):
    data = PRICE.copy(), X.copy(), FRAME.copy()
    model = build(kind, *data)
    fit = quick_fit(model, 5)
    assert all(a.equals(b) for a, b in zip(data, (PRICE, X, FRAME), strict=True))
    data[0].iloc[:], data[1].iloc[:], data[2]["ret"] = 1.0, 1.0, 1.0
    xr.testing.assert_equal(quick_fit(model.window(), 5).posterior, fit.posterior)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.start = CUT


@each_model
def test_a_fit_can_be_sent_to_another_process(kind):
    fit = quick_fit(build(kind), 5)
    xr.testing.assert_equal(
        pickle.loads(pickle.dumps(fit)).forecast(seed=1).draws, fit.forecast(seed=1).draws
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda market: cb.Logit(market.events, market.covariates),
        lambda market: cb.NHPG.from_prices(market.price, market.covariates),
        lambda market: cb.IPCA(market.panel, 2),
    ],
    ids=["logit", "nhpg", "ipca"],
)
@pytest.mark.slow
def test_default_fits_converge_and_find_the_planted_effects(make, market):
    table = cb.inclusion(make(market).fit(seed=1, progressbar=False))
    planted = np.array([term in market.effects[equation] for equation, term in table.index])
    assert (table["probability"][planted] > 0.9).all()
    # Chance lifts an idle term past 0.5 in many markets, but hardly ever this far.
    assert (table["probability"][~planted] < 0.9).all()
    assert table["probability"][~planted].median() < 0.35


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"price": pd.concat([PRICE, PRICE[:1]])}, "more than one row for 2020-01-01"),
        ({"price": PRICE.mask(PRICE.index == CUT, -2.0)}, "-2 on 2020-03-15"),
        ({"price": PRICE.mask(PRICE.index == CUT, np.inf)}, "infinite at 2020-03-15"),
        ({"price": PRICE.to_numpy()}, "pandas Series"),
        ({"price": PRICE * 0 + 5}, "constant|happens"),
        ({"X": X.assign(b=3.3)}, "'b' is constant"),
        ({"X": X.assign(b="text")}, "'b' holds"),
        ({"X": X.drop(CUT)}, "'a' has no value at 2020-03-15"),
        ({"X": X.shift(400, "D")}, "share too few dates"),
        ({"X": X[30:], "start": "2020-01-10"}, "'a' has no value at 2020-01-09"),
        ({"X": X[:50], "end": CUT}, "'a' has no value at 2020-02-20"),
        ({"X": X.rename(columns={"a": "intercept"})}, "its own 'intercept'"),
        ({"start": "2021"}, "fewer than two values"),
        ({"start": "01/02/2020"}, "not a date"),
        ({"lag": -1}, "lag must be"),
        ({"priors": cb.IPCAPriors()}, "priors must be"),
    ],
)
@pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG])
def test_bad_input_names_its_cause(kind, change, message):
    with pytest.raises(cb.InputError, match=message):
        build(kind, **change)


def test_the_span_is_what_all_inputs_cover_in_any_order():
    model = cb.NHPG.from_prices(PRICE[::-1], X[10:60].sample(frac=1, random_state=0))
    assert (model.dates[0], model.dates[-1]) == (X.index[11], X.index[59])
    assert cb.NHPG.from_prices(PRICE, X[10:], start=X.index[10]).dates[0] == X.index[11]


def test_oversized_requests_are_refused():
    with pytest.raises(cb.InputError, match="the limit is"):
        build(cb.NHPG).fit(10_000_000)
    with pytest.raises(cb.InputError, match="h must be"):
        quick_fit(build(cb.Logit), 5).forecast(10**6)


def test_reading_data_does_not_import_pymc():
    program = (
        "import sys, cryptobayes as cb; cb.read_series, cb.Panel; print('pymc' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@each_model
def test_a_discarded_fit_frees_its_data(kind):
    design = weakref.ref(quick_fit(build(kind), 10).model.design)
    gc.collect()
    assert design() is None
