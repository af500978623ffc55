"""The built-in candidates, trending and categorical covariates, and what the scale finds."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cryptobayes as cb
from tests.support import fit_at, noise_frame, quick_fit

N = 700
X = noise_frame(N)
WALK = X.assign(b=100 + X["b"].cumsum())
CUT = X.index[-30]

each_model = pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG])
each_seed = pytest.mark.parametrize("seed", range(2))


def price_with(log_scale=0.0, seed=0, index=X.index):
    shocks = np.random.default_rng(seed + 50).standard_t(6, len(index))
    return pd.Series(np.exp(np.cumsum(0.02 * np.exp(log_scale) * shocks)), index)


def bars_of(price, log_range=0.0, seed=0):
    noise = noise_frame(N, seed=seed + 70)
    half = 0.02 * np.exp(log_range + 0.1 * noise["a"])
    volume = 1e6 * np.exp(noise["b"])
    return pd.DataFrame(
        {"High": price * (1 + half), "Low": price / (1 + half), "Close": price, "Volume": volume}
    )


def scale_table(model):
    return cb.inclusion(quick_fit(model, 150, sweeps=2)).loc["scale", "probability"]


@each_seed
def test_a_covariate_that_moves_the_spread_is_found_in_the_scale(seed):
    fit = quick_fit(cb.NHPG.from_prices(price_with(0.3 * X["a"].shift(fill_value=0), seed), X), 150)
    table = cb.effects(fit)
    assert table.loc[("scale", "a"), "probability"] > 0.9
    assert table.loc[("scale", "a"), "per_unit"] == pytest.approx(0.3, abs=0.12)
    assert table.loc[("mean", "a"), "probability"] < 0.5


@each_seed
def test_calm_weekends_are_found_and_forecast(seed):
    fit = quick_fit(cb.NHPG.from_prices(price_with(-0.7 * (X.index.day_of_week > 4), seed)), 300)
    assert cb.inclusion(fit).loc[("scale", "season"), "probability"] > 0.9
    sizes = np.abs(fit.forecast(14, seed=1).draws).median(["chain", "draw"]).to_series()
    weekend = sizes.index.day_of_week > 4
    assert np.log(sizes[weekend].mean() / sizes[~weekend].mean()) == pytest.approx(-0.7, abs=0.3)


def test_a_busy_hour_is_found():
    hours = pd.date_range("2024", periods=1500, freq="h")
    price = price_with(1.0 * np.isin(hours.hour, [14, 15, 16]), index=hours)
    fit = quick_fit(cb.NHPG.from_prices(price, states=1))
    by_hour = cb.volatility(fit).groupby(hours.hour[1:]).mean()
    assert sorted(by_hour.nlargest(3).index) == [14, 15, 16]


@each_seed
def test_a_range_that_foretells_the_spread_is_found(seed):
    warning = 0.5 * noise_frame(N, seed=seed + 30)["a"]
    bars = bars_of(price_with(warning.shift(fill_value=0), seed), warning, seed)
    table = scale_table(cb.NHPG.from_prices(bars, states=1))
    assert list(table.index) == ["season", "leverage", "volume", "range"]
    assert table["range"] > 0.9 > table["volume"]


def test_leverage_is_a_weighted_mean_of_signed_returns():
    model = cb.NHPG.from_prices(price_with())
    returns = model.sample.response
    start = pd.Series([model.constants.history.start[3]])
    slow = pd.concat([start, returns.abs()]).ewm(halflife=30, adjust=False).mean()
    signed = np.r_[0, (returns.to_numpy() / slow.to_numpy()[:-1]).clip(-5, 5)]
    expected = pd.Series(signed).ewm(halflife=20, adjust=False).mean()[:-1]
    term = model.design.observed.scale_design[model.equations[-1].terms.index("leverage_20")]
    np.testing.assert_allclose(term, (expected - expected.mean()) / expected.std(ddof=0))


@each_model
def test_no_term_sees_its_own_date_or_a_later_one(kind):
    def terms(bars, covariates):
        later = kind.from_prices(bars, covariates, end=CUT).extended(None)
        if kind is cb.Logit:
            return later.design
        data = later.design.observed
        return np.vstack([data.mean_design, data.transition_design, data.scale_design]).T

    bars, changed = bars_of(price_with()), X.index >= X.index[-10]
    other_bars = bars.copy()
    other_bars[changed] *= [1.3, 0.9, 1.1, 5]
    first, second = terms(bars, WALK), terms(other_bars, WALK.add(3.0 * changed, axis=0))
    np.testing.assert_array_equal(first[:-9], second[:-9])
    assert (first[-9] != second[-9]).sum() >= 10


@each_model
def test_a_model_of_bars_is_updated_with_bars(kind, tmp_path):
    bars = bars_of(price_with())
    quick_fit(kind.from_prices(bars[:CUT], WALK[:CUT]), 10).save(tmp_path / "fit.nc")
    fit = cb.load(tmp_path / "fit.nc")
    whole, rows = fit.update(bars, WALK), fit.update(bars[CUT:], WALK[CUT:])
    xr.testing.assert_equal(*(each.forecast(5, seed=1).draws for each in (whole, rows)))
    with pytest.raises(cb.InputError, match="fitted on bars, but the newer data have no volume"):
        fit.update(bars["Close"], WALK)


def test_a_trending_covariate_enters_as_its_distance_from_its_trailing_mean():
    model = cb.NHPG.from_prices(price_with(), WALK, start="2020-06")
    distance = (WALK["b"] - WALK["b"].ewm(halflife=60).mean()).shift()[model.dates]
    np.testing.assert_allclose(
        model.design.observed.mean_design[-1], (distance - distance.mean()) / distance.std(ddof=0)
    )
    assert "(half-life 60 days): b; the others as given" in " ".join(repr(model).split())


def test_a_scenario_enters_as_the_same_values_would_in_an_update():
    model = cb.NHPG.from_prices(price_with(), WALK, end=CUT)
    dates = X.index[X.index > CUT]
    scenario = next(model.term_table.paths(dates, WALK, np.random.default_rng(0)))
    np.testing.assert_allclose(scenario, model.extended(None).term_table.on_dates[-len(dates) :])


def test_a_column_of_x_takes_the_place_of_a_built_in_candidate():
    model = cb.NHPG.from_prices(price_with(), X.rename(columns={"a": "season"}))
    assert model.equations[-1].candidates == ("leverage", "season", "b")
    assert "season_weekday" not in model.equations[-1].terms
    narrowed = cb.NHPG.from_prices(price_with(), X, scale_terms=["b", "season"])
    assert narrowed.equations[-1].candidates == ("season", "b")
    with pytest.raises(cb.InputError, match="scale_terms names 'range'"):
        cb.NHPG.from_prices(price_with(), X, scale_terms=["range"])


def test_a_categorical_is_selected_as_a_group(tmp_path):
    mood = pd.Series(np.random.default_rng(3).choice(["flat", "glum", "keen"], N), X.index)
    price = price_with(0.8 * (mood.shift() == "keen").to_numpy())
    covariates = X.assign(mood=mood.astype("category"))
    quick_fit(cb.NHPG.from_prices(price, covariates, end=CUT, states=1)).save(tmp_path / "fit.nc")
    fit = cb.load(tmp_path / "fit.nc").update(price, X.assign(mood=mood))
    assert cb.inclusion(fit).loc[("scale", "mood"), "probability"] > 0.9
    effects = cb.effects(fit).loc["scale", "per_unit"]
    np.testing.assert_allclose(effects[["mood[glum]", "mood[keen]"]], [0, 0.8], atol=0.3)

    row = X[-1:].shift(1, "D")
    flat, keen = (fit.forecast(2, row.assign(mood=x), seed=1).draws for x in ("flat", "keen"))
    assert keen[..., 1].std() > 1.5 * flat[..., 1].std()
    with pytest.raises(cb.InputError, match=r"'sad' at .* knows only flat, glum, keen"):
        fit.forecast(2, row.assign(mood="sad"))


def test_the_placebo_counts_no_built_in_candidate():
    model = cb.Logit.from_prices(price_with(), X)
    table = cb.placebo(model, 1, seed=1, cores=1, progressbar=False)
    assert list(table.index.get_level_values("term")) == ["a", "b"]


def test_a_priori_states_last_a_month():
    fit = fit_at(cb.NHPG.from_prices(price_with()), transition_slab=0)
    np.testing.assert_allclose(cb.durations(fit)["50%"], 30)


@pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")
def test_choose_tells_whether_regimes_are_needed(market):
    model = cb.NHPG.from_prices(market.price, market.covariates[["fear"]])
    table = cb.choose(
        model, "2023-06", states=[1, 2], seed=1, cores=1, draws=100, progressbar=False
    )
    assert table.index[0] == 2
    assert table.loc[1, "p_value"] < 0.05


def test_a_term_that_training_never_saw_move_stays_out_of_forecasts():
    bars = bars_of(price_with())
    bars.loc[:CUT, "Volume"] = 0.0
    mood = pd.Series(np.where(X.index > CUT, "new", np.resize(["flat", "glum"], N)), X.index)
    model = cb.NHPG.from_prices(bars, mood.astype("category").to_frame("mood"), end=CUT)
    later = model.extended(None).term_table
    names = [name for name in later.names if name.startswith(("volume", "mood[new"))]
    exogenous = later.on_dates[:, later.positions(names) - len(model.constants.history.names)]
    assert (len(names), np.abs(exogenous).max()) == (3, 0)


@pytest.mark.parametrize(
    ("options", "newer"),
    [
        ({"scale_terms": ["season"]}, lambda bars: bars["Close"]),
        ({"scale_terms": ["range"]}, lambda bars: bars.drop(columns="Volume")),
        ({}, lambda bars: bars.assign(Volume=np.nan)),
    ],
)
def test_an_update_needs_only_the_columns_that_the_model_uses(options, newer):
    bars = bars_of(price_with())
    model = cb.NHPG.from_prices(bars[:CUT], **options)
    assert model.updated(newer(bars[CUT:]), None).dates[-1] == X.index[-1]


def test_other_closes_do_not_keep_the_first_ones_bars():
    model = cb.NHPG.from_prices(bars_of(price_with())).varied(y=price_with(seed=1))
    assert model.equations[-1].candidates == ("season", "leverage")


def test_a_change_that_is_carried_forward_does_not_trend():
    monthly = X[["a"]].where(X.index.to_series().dt.day == 1, axis=0).ffill()
    model = cb.NHPG.from_prices(price_with(), monthly)
    assert not model.term_table.exogenous.detrended.any()
    far = np.array([[-40.0]])
    assert model.constants.carried(far) == model.constants.covariates.standardise(far)
