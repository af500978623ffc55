from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import cryptobayes as cb
from tests.support import BRIEF, noise_frame, panel_frame, quick_fit

FRAME = panel_frame(60, 10, names=("a", "b", "late"))
DATES = pd.DatetimeIndex(FRAME["date"].unique())
LAST = DATES[29]
# `late` has too few values to be used at first, and the later returns are wilder.
FRAME.loc[FRAME["date"] < DATES[20], "late"] = np.nan
FRAME.loc[FRAME["date"] > LAST, "ret"] *= 3
OBSERVED = noise_frame(60, ["g", "h"], seed=3) / 100


def panel_of(frame=FRAME, start=DATES[0], end=DATES[-1], **options):
    rows = frame[frame["date"].between(start, end)]
    return cb.Panel(rows, **{"characteristics": ["a", "b", "late"], "lag": 1} | options)


def short_fit(model):
    return quick_fit(model, 10, tune=5, chains=1)


@pytest.fixture(scope="module")
def fit():
    return short_fit(cb.IPCA(panel_of(end=LAST), 1))


@pytest.fixture(scope="module")
def observed_fit():
    return short_fit(cb.IPCA(panel_of(end=LAST), 1, observed=OBSERVED[:LAST]))


def assert_same_forecast(one, other):
    xr.testing.assert_allclose(one.forecast(seed=1).draws, other.forecast(seed=1).draws)


def test_a_rerun_gives_the_same_answer(fit):
    assert_same_forecast(fit.update(panel_of(end=LAST)), fit)
    once = fit.update(panel_of())
    for again in (panel_of(), panel_of(start=DATES[50]), panel_of(end=DATES[40])):
        assert_same_forecast(once.update(again), once)


@given(start=st.integers(0, 29), seed=st.integers(0, 1000))
def test_the_latest_rows_alone_give_the_whole_panel(fit, start, seed):
    rng = np.random.default_rng(seed)
    later = FRAME[FRAME["date"] > LAST]
    entrant = later[later["asset"] == "c0"].assign(asset="b_new", a=rng.normal(size=30))
    frame = pd.concat([FRAME.drop(later.sample(30, random_state=seed).index), entrant])
    whole = panel_of(frame)
    joined = fit.update(panel_of(frame, start=DATES[start])).model.sample
    assert list(joined.assets) == list(whole.assets)
    for name in ("dates", "bounds", "returns", "instruments", "known"):
        np.testing.assert_array_equal(getattr(joined, name), getattr(whole, name))
    pd.testing.assert_frame_equal(joined.upcoming(), whole.upcoming())


def test_a_job_that_passes_two_days_at_a_time_keeps_up_through_the_week(fit):
    updated = fit
    for day in range(30, 38):
        updated = updated.update(panel_of(start=DATES[day - 1], end=DATES[day]))
        assert_same_forecast(updated, fit.update(panel_of(end=DATES[day])))


def test_the_latest_rows_may_bring_a_new_characteristic():
    fit = short_fit(cb.IPCA(panel_of(end=LAST, characteristics=["b", "a"]), 1))
    joined = fit.update(panel_of(start=LAST)).model.sample
    whole = panel_of(FRAME.assign(late=FRAME["late"].where(FRAME["date"] >= LAST)))
    np.testing.assert_array_equal(joined.instruments, whole.instruments)
    np.testing.assert_array_equal(joined.known, whole.known)


@pytest.mark.parametrize("start", [0, 20])
def test_revised_last_returns_and_a_stray_correction_are_taken(fit, start):
    revised = FRAME.copy()
    revised.loc[revised["date"].isin(DATES[28:30]), "ret"] += 0.2
    revised.loc[100, "ret"] = 0.5
    for end in (LAST, DATES[-1]):
        updated = fit.update(panel_of(revised, DATES[start], end))
        np.testing.assert_array_equal(
            updated.model.sample.window(DATES[20]).returns,
            panel_of(revised, end=end).window(DATES[20]).returns,
        )


@pytest.mark.parametrize(
    ("newer", "message"),
    [
        (
            lambda: panel_of(panel_frame(60, 10, 1, ("a", "b", "late"))),
            "shared returns: that of c0",
        ),
        (lambda: panel_of(FRAME.assign(ret=100 * FRAME["ret"])), "shared returns"),
        (lambda: panel_of(FRAME.assign(ret=np.log1p(FRAME["ret"]))), "shared returns"),
        (lambda: panel_of(FRAME.assign(asset="x" + FRAME["asset"]), DATES[40]), "none of the"),
        (lambda: panel_of(FRAME[FRAME["asset"] < "c3"]), "other assets"),
        (lambda: panel_of(FRAME.assign(b=-FRAME["b"])), "ranks of 'b'"),
        (lambda: panel_of(FRAME.assign(b=np.nan)), "ranks of 'b'"),
        (lambda: panel_of(lag=0), "lag=0, and the fitted one has lag=1"),
        (lambda: panel_of(rank=False), "rank=False"),
        (lambda: panel_of(FRAME[FRAME["date"].dt.day_of_week == 4]), "weekly.*daily"),
        (lambda: panel_of(FRAME[FRAME["date"].dt.day_of_week < 5]), "business-day.*daily"),
        (lambda: panel_of(characteristics=["a"]), "lacks the characteristic 'b'"),
        (lambda: panel_of(groups={"both": ["a", "b"]}), "groups put 'a' in 'both'"),
        (lambda: FRAME, "newer Panel, not DataFrame"),
    ],
)
def test_a_panel_that_disagrees_is_refused(fit, newer, message):
    with pytest.raises(cb.InputError, match=message):
        fit.update(newer())


def test_changed_groups_are_honoured_where_the_draws_do_not_depend_on_them():
    fit = short_fit(cb.IPCA(panel_of(end=LAST), 1, select="characteristic"))
    updated = fit.update(panel_of(groups={"both": ["a", "b"]}))
    assert cb.importance(updated).loc["beta"].index.tolist() == ["constant", "both"]


def coin_panel(end, **options):
    rng = np.random.default_rng(0)
    closes = pd.DataFrame(50 * np.exp(rng.normal(0, 0.04, (60, 12)).cumsum(axis=0)), DATES)
    market = closes.rename_axis("date").reset_index().melt("date", None, "asset", "close")
    return market, cb.build_panel(market, end=end, min_assets=2, **options)


def test_a_saved_fit_remembers_how_its_panel_was_built(tmp_path):
    market, panel = coin_panel(DATES[45], skip=1)
    short_fit(cb.IPCA(panel, 1)).save(tmp_path / "fit.nc")
    fit = cb.load(tmp_path / "fit.nc")
    assert fit.update(coin_panel(None, skip=1)[1]).model.dates[-1] == DATES[-1]
    with pytest.raises(cb.InputError, match="skip=0, and the fitted one has skip=1"):
        fit.update(coin_panel(None)[1])
    with pytest.raises(cb.InputError, match="returns='scaled'"):
        fit.update(coin_panel(None, skip=1, returns="scaled")[1])
    change = market.assign(close=market.groupby("asset")["close"].pct_change())
    np.testing.assert_array_equal(
        fit.model.with_covariates(change).sample.instruments[:, 1],
        panel.instruments[:, 1 + panel.characteristics.index("r2_1")],
    )


def test_a_panel_saved_without_its_settings_is_judged_by_its_rows():
    panel = coin_panel(DATES[45], skip=1)[1]
    unrecorded = cb.Panel._of(panel.contents._replace(ends=None, skip=None, scaled=None))
    model = cb.IPCA(unrecorded, 1)
    assert model.updated(coin_panel(None, skip=1)[1], None).dates[-1] == DATES[-1]
    for options in ({}, {"skip": 1, "returns": "scaled"}):
        with pytest.raises(cb.InputError, match="disagree"):
            model.updated(coin_panel(None, **options)[1], None)


def test_a_fit_of_format_1_takes_its_own_panel():
    fit = cb.load(Path(__file__).parents[1] / "saved" / "format_1" / "ipca_observed.nc")
    assert fit.update(fit.model.sample).model.dates.equals(fit.model.dates)


def test_newer_observed_factors_come_whole_or_as_new_rows(observed_fit):
    whole = observed_fit.update(panel_of(), OBSERVED)
    assert whole.model.dates[-1] == DATES[-1]
    pd.testing.assert_frame_equal(whole.model.observed, OBSERVED, check_freq=False)
    assert_same_forecast(observed_fit.update(panel_of(), OBSERVED[30:][["h", "g"]]), whole)
    one_more = observed_fit.update(panel_of(end=DATES[30]), OBSERVED[30:31])
    assert_same_forecast(one_more.update(panel_of(), OBSERVED[31:]), whole)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        (None, "runs to 2020-02-29, past the observed factors, which end on 2020-01-30"),
        (OBSERVED[:40], "past the observed factors, which end on 2020-02-09"),
        (OBSERVED[["g"]], "lack the column 'h'"),
        (100 * OBSERVED, "'g' disagrees"),
        (OBSERVED[45:], "no row between 2020-01-30 and 2020-02-15"),
    ],
)
def test_factors_that_fall_short_or_disagree_are_refused(observed_fit, factors, message):
    with pytest.raises(cb.InputError, match=message):
        observed_fit.update(panel_of(), factors)


def test_factors_are_refused_by_a_model_that_has_none(fit):
    with pytest.raises(cb.InputError, match="no observed factors"):
        fit.update(panel_of(), OBSERVED)


def test_fridays_factors_carry_a_panel_through_the_weekend():
    weekdays = OBSERVED[OBSERVED.index.day_of_week < 5]
    fit = short_fit(cb.IPCA(panel_of(end=LAST), 1, observed=weekdays[:LAST]))
    sunday = fit.update(panel_of(end="2020-02-09"), weekdays[:"2020-02-07"])
    assert sunday.forecast(seed=1).draws["date"] == pd.Timestamp("2020-02-10")
    with pytest.raises(cb.InputError, match="past the observed factors"):
        sunday.update(panel_of(end="2020-02-10"))


QUIET = {"cores": 1, "progressbar": False}
SHORT = BRIEF | {"draws": 10, "tune": 5, "chains": 2}
ESTIMATES = {
    "fit": lambda model: short_fit(model).posterior["expected_return"],
    "least_squares": lambda model: model.least_squares().gamma_beta,
    "surrogates": lambda model: (
        model.with_surrogates(np.random.default_rng(1)).equations[0].chances
    ),
    "out_of_sample": lambda model: cb.out_of_sample(model, DATES[50], refit_every=5),
    "pure_alpha": lambda model: cb.pure_alpha(model, DATES[50], refit_every=5).returns,
    "compare": lambda model: cb.compare_factor_models(
        model, DATES[50], observable=2, refit_every=10, **QUIET
    ),
    "significance": lambda model: cb.significance(model, draws=3, posterior=False, seed=1, **QUIET),
    "backtest": lambda model: cb.backtest(model, DATES[50], refit_every=None, **SHORT).scores,
}


@pytest.mark.filterwarnings("ignore::cryptobayes.ConvergenceWarning")
@pytest.mark.parametrize("name", ESTIMATES)
def test_an_updated_model_is_estimated_as_a_fresh_one(observed_fit, name):
    updated = observed_fit.update(panel_of(start=DATES[25]), OBSERVED[30:]).model
    fresh = cb.IPCA(panel_of(), 1, observed=OBSERVED)
    assert updated.instruments != fresh.instruments
    np.testing.assert_allclose(ESTIMATES[name](updated), ESTIMATES[name](fresh), atol=1e-9)


@pytest.mark.filterwarnings("ignore::cryptobayes.ConvergenceWarning")
def test_a_refit_of_an_updated_fit_measures_the_new_data(fit):
    refit = fit.update(panel_of()).refit("median", **SHORT)
    fresh = cb.IPCA(panel_of(), 1, priors=refit.model.priors)
    assert refit.model.constants == fresh.constants
    xr.testing.assert_allclose(refit.posterior, fresh.fit(**SHORT).posterior)
