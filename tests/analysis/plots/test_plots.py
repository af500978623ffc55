import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest

import cryptobayes as cb
from tests.support import BRIEF, quick_fit, small_panel, switching_series

plt.switch_backend("agg")
NAMES = [r"_$\frac$ <b>", "USD/EUR"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    y, X = switching_series()
    return quick_fit(cb.NHPG.from_prices(np.exp(0.01 * y.cumsum()), X.set_axis(NAMES, axis=1)))


def test_inclusion_bars_are_the_probabilities_and_names_stay_text(fit):
    figure, ax = plt.subplots()
    assert cb.plot_inclusion(fit, ax=ax) is figure
    np.testing.assert_allclose(
        [bar.get_width() for bar in ax.patches], cb.inclusion(fit)["probability"]
    )
    assert [label.get_text() for label in ax.get_yticklabels()] == [*NAMES, "season", "leverage"]
    figure.savefig(io.BytesIO())
    assert len(cb.plot_inclusion(fit.idata, "mean_included").axes[0].patches) == 2


def test_regimes_show_the_price_its_volatility_and_a_band_per_state(fit):
    price, volatility, states = cb.plot_regimes(fit, "filtered").axes
    np.testing.assert_array_equal(price.lines[0].get_ydata(), fit.model.y[fit.model.dates])
    np.testing.assert_allclose(price.collections[0].get_array()[0], cb.regimes(fit, "filtered")[1])
    np.testing.assert_array_equal(volatility.lines[-1].get_ydata(), cb.volatility(fit))
    assert len(states.collections) == 2


@pytest.mark.parametrize("h", [1, 5])
def test_fan_chart_is_of_prices(fit, h):
    forecast = fit.forecast(h, seed=1)
    (ax,) = cb.plot_forecast(forecast, fit.model.y).axes
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(float(forecast.prices[..., -1].median()))


def test_panel_forecast_ranks_the_assets():
    panel = small_panel(20, 30)
    forecast = quick_fit(cb.IPCA(panel, 1, end=panel.dates[-2])).forecast(seed=1)
    labels = [label.get_text() for label in cb.plot_forecast(forecast).axes[0].get_yticklabels()]
    assert (len(labels), labels[0]) == (20, forecast.summary()["mean"].idxmax()[1])


def test_heat_maps_hold_their_tables(fit):
    table = cb.compare_inclusion({NAMES[0]: fit, "other": fit})
    correlations = cb.plot_correlations(fit.model)
    np.testing.assert_array_equal(
        correlations.axes[0].images[0].get_array(), cb.covariate_correlations(fit.model)
    )
    evidence = cb.plot_sensitivity(table)
    ax = evidence.axes[0]
    np.testing.assert_array_equal(np.sign(ax.images[0].get_array()), np.sign(table - 0.5))
    assert [text.get_text()[:4] for text in ax.texts] == [f"{p:.2f}" for p in table.stack()]
    for figure in (correlations, evidence):
        figure.savefig(io.BytesIO())


def test_transitions_and_events(fit):
    staying = cb.plot_transitions(fit).axes[0].lines[1].get_ydata()
    np.testing.assert_array_equal(staying, cb.transition_probabilities(fit)[1, 1])
    logit = quick_fit(cb.Logit.from_prices(fit.model.y, fit.model.X))
    observed, _ = cb.plot_events(logit, seed=1).axes[0].collections
    assert len(observed.get_segments()) == logit.model.events.sum()


@pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")
@pytest.mark.parametrize("kind", [cb.Logit, cb.NHPG])
def test_backtest_figures_have_a_line_per_forecaster(fit, kind):
    result = cb.backtest(kind.from_prices(fit.model.y), "2020-04", **BRIEF)
    total = cb.plot_gains(result).axes[0].lines[0].get_ydata()[-1]
    assert total == pytest.approx(result.gains().iloc[:, 0].sum())
    labels = cb.plot_calibration(result).axes[0].get_legend_handles_labels()[1]
    assert labels == [*result.scores.index, "calibrated"]


def test_a_portfolio_has_a_fan_at_its_one_date():
    panel = small_panel(20, 30)
    forecast = quick_fit(cb.IPCA(panel, 1, end=panel.dates[-2])).forecast(seed=1)
    (ax,) = cb.plot_forecast(forecast.portfolio({"c0": 1})).axes
    assert [each.get_text() for each in ax.get_xticklabels()] == ["2020-01-20"]
    assert ax.lines[0].get_ydata()[0] == pytest.approx(float(forecast.draws[..., 0].median()))


@pytest.fixture(scope="module")
def arguments(fit):
    """What to give each plot, and the number of its panels. All hold the awkward name."""
    model = cb.IPCA(small_panel(60, 12, names=NAMES), 1)
    classic = model.least_squares()
    options = {"days": 40, "step": 10, "draws": 5, "posterior": False, "progressbar": False}
    rolling = cb.rolling_significance(model, "alpha", seed=1, cores=1, **options)
    logit = quick_fit(cb.Logit.from_prices(fit.model.y, fit.model.X))
    with warnings.catch_warnings(action="ignore", category=cb.ConvergenceWarning):
        backtest = cb.backtest(logit.model, "2020-04", **BRIEF)
    return {
        "plot_calibration": ([backtest], 1),
        "plot_correlations": ([fit.model], 1),
        "plot_events": ([logit], 1),
        "plot_forecast": ([fit.forecast(5, seed=1)], 1),
        "plot_gains": ([backtest], 1),
        "plot_importance": ([rolling], 1),
        "plot_inclusion": ([fit], 1),
        "plot_managed_portfolios": ([cb.managed_portfolios(classic)], 2),
        "plot_paths": ([cb.exposures(classic, "c0")], 2),
        "plot_regimes": ([fit, "smoothed"], 1),
        "plot_rolling_spanning": ([cb.rolling_spanning(classic, fit.model.X / 100, days=40)], 2),
        "plot_rolling_tests": ([rolling], 4),
        "plot_sensitivity": ([cb.compare_inclusion({NAMES[0]: fit})], 1),
        "plot_transitions": ([fit], 1),
    }


@pytest.mark.parametrize("name", [name for name in cb.__all__ if name.startswith("plot_")])
def test_every_plot_draws_into_the_given_axes_and_labels_them(arguments, name):
    given, n_panels = arguments[name]
    figure, ax = plt.subplots(n_panels)
    settings = dict(plt.rcParams)
    assert getattr(cb, name)(*given, ax=ax) is figure
    assert plt.get_fignums() == [figure.number]
    assert dict(plt.rcParams) == settings
    figure.canvas.draw()  # Parsed as mathematics, the awkward name would fail here.
    assert all(panel.has_data() for panel in np.ravel(ax))
    assert any(each.get_xlabel() or each.get_ylabel() for each in figure.axes)


def test_a_name_with_a_leading_underscore_stays_in_the_legend(fit):
    tree = fit.idata.copy()
    tree["posterior"] = fit.posterior.rename(mean_included=NAMES[0])
    (text,) = cb.plot_inclusion(tree, NAMES[0]).axes[0].get_legend().get_texts()
    assert (text.get_text(), text.get_parse_math()) == (NAMES[0], False)


def test_axes_of_the_wrong_number_are_refused(fit, arguments):
    _, axes = plt.subplots(3)
    with pytest.raises(cb.InputError, match="ax must hold 2 axes, not 3"):
        cb.plot_paths(*arguments["plot_paths"][0], ax=axes)
    with pytest.raises(cb.InputError, match="one matplotlib Axes"):
        cb.plot_inclusion(fit, ax=axes)
