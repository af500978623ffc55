"""What scaling.py times. A case's name begins with the public name that it covers, up to any
comma, and its parameters name sizes or functions of scaling_inputs.py.
"""

import contextlib
import inspect
import io
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import scaling_inputs as inputs
from scaling_inputs import SHORT, STUDY

import cryptobayes as cb
from cryptobayes.cli.commands import app
from cryptobayes.data.download.transfer import Transfer
from cryptobayes.models.base import Model

ONE_CORE = {"cores": 1, "progressbar": False}


def on(name, function):
    """A case that calls ``function`` with the input ``name``, and any others that it asks for."""
    _, *others = inspect.signature(function).parameters

    def case(*values):
        return function(*values)

    kind = inspect.Parameter.POSITIONAL_ONLY
    case.__signature__ = inspect.Signature(inspect.Parameter(n, kind) for n in (name, *others))
    return case


def for_each_model(cases, suffix=""):
    """Run each case on the three models, or with ``suffix="_fit"`` on their fits."""
    return {
        f"{name}, {kind}": on(kind.lower() + suffix, function)
        for name, function in cases.items()
        for kind in ("Logit", "NHPG", "IPCA")
    }


def fresh(model):
    """Without the statistics that earlier use has cached."""
    return model.window(model.start, model.end)


def drawn(figure):
    figure.savefig(io.BytesIO())
    plt.close(figure)


def command(*arguments):
    """Run a command in this process, with short chains."""
    fit = Model.fit
    with (
        mock.patch.object(Model, "fit", lambda model, draws, **_: fit(model, draws, **SHORT)),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        app([str(each) for each in arguments], standalone_mode=False)


def offline(answer, function, *arguments, **options):
    """Call ``function`` with every request answered from memory."""

    def fetch(transfer, item):
        (path := transfer.scratch / "fetched").write_text(answer)
        return path

    with mock.patch.object(Transfer, "fetch", fetch):
        function(*arguments, **options)


def sample_with(step, model, draws):
    with model:
        options = {"tune": 0, "chains": 1, "quiet": True, "compute_convergence_checks": False}
        pm.sample(draws, step=step(model.free_RVs), random_seed=1, **options)


def polya_gamma(X, draws):
    with pm.Model() as model:
        beta = pm.Normal("beta", shape=X.shape[1])
        pm.Bernoulli("y", logit_p=X.to_numpy() @ beta, observed=np.arange(len(X)) % 2)
    sample_with(cb.samplers.PolyaGammaStep, model, draws)


def backtest(model, split):
    """Four fits, which together forecast the last fifth of the dates."""
    every = len(model.dates) // 16 + 1
    return repr(cb.backtest(model, split, refit_every=every, **STUDY))


DATA = {
    "read_series": lambda price_file: cb.read_series(price_file),
    "read_bars": lambda hourly_file: cb.read_bars(hourly_file),
    "read_market, Parquet": lambda parquet_file: cb.read_market(parquet_file),
    "read_market, CSV": lambda csv_file: cb.read_market(csv_file),
    "read_market, folder": lambda coin_folder: cb.read_market(coin_folder),
    "read_equity_factors": lambda french_file: cb.read_equity_factors(french_file),
    "regime_covariates": lambda paper_folder: cb.regime_covariates(paper_folder),
    "download": lambda vendor_answer, folder, coins: offline(
        vendor_answer,
        cb.download,
        folder / "downloaded",
        sources=["coinmetrics"],
        coins=[f"c{i}" for i in range(coins // 10)],
        quiet=True,
    ),
    "align": lambda X: cb.align(dict(X.items()), dict.fromkeys(X, "diff")),
    "resample": lambda X: cb.resample(X),
    "simulate_market": lambda: cb.simulate_market(1),
    "build_panel": lambda market, equity: repr(
        cb.build_panel(market, min_assets=10, equity=equity["MKT"])
    ),
    "Panel": inputs.panel,
    "Panel.ranked": lambda unranked_panel: unranked_panel.ranked(),
    "Panel.window": lambda panel, split: panel.window(split),
    "Panel.with_returns": lambda panel: panel.with_returns(-panel.returns),
    "Panel.with_characteristics": lambda panel, frame: panel.with_characteristics(frame),
    "Panel.upcoming": lambda ipca: ipca.sample.upcoming(),
    "Panel.eligible": lambda panel: sum(1 for _ in panel.eligible()),
}

MODELS = {
    "Logit": lambda X: cb.Logit(X["x0"] > 0, X.drop(columns="x0")),
    "Logit.from_prices": inputs.logit,
    "NHPG": lambda X, states: cb.NHPG(X["x0"], X, states=states),
    "NHPG.from_prices": inputs.nhpg,
    "IPCA": inputs.ipca,
    "IPCA.least_squares": lambda ipca: fresh(ipca).least_squares(),
    "LeastSquares": lambda classic: (repr(classic), classic.gamma_beta, classic.factors),
    "static_pca": lambda panel, states: cb.static_pca(panel, states),
    "Model.with_covariates, NHPG": lambda nhpg, X: nhpg.with_covariates(X),
    "Model.with_covariates, IPCA": lambda ipca, frame: ipca.with_covariates(frame),
    **for_each_model(
        {
            "Model.window": fresh,
            "Model.fit": lambda model, draws: inputs.logit_fit(fresh(model), draws),
            "Model.simulate": lambda model: model.simulate(seed=1),
            "Model.prior_predictive": lambda model: model.prior_predictive(20, seed=1),
        }
    ),
    "HiddenMarkov, 100 gradients": lambda gradient, price, states: [
        gradient(np.diff(np.log(price)), np.linspace(0.01, 0.05, states)) for _ in range(100)
    ],
    "PolyaGammaStep": polya_gamma,
    "ReversibleJumpStep": lambda own_logit, draws: sample_with(
        cb.samplers.ReversibleJumpStep, own_logit, draws
    ),
    "BetaBernoulli": inputs.own_logit,
}

FITS = {
    **for_each_model(
        {
            "Fit": lambda fit: repr(cb.Fit(fit.model, fit.idata)),
            "Fit.save": lambda fit, folder: fit.save(folder / "fit.nc"),
            "Fit.forecast": lambda fit: fit.forecast(1 if type(fit.model) is cb.IPCA else 30),
            "Fit.posterior_predictive": lambda fit: fit.posterior_predictive(40),
            "Fit.log_likelihood": lambda fit: fit.log_likelihood(),
            "Fit.log_predictive": lambda fit: fit.log_predictive(),
            "coefficients": lambda fit: cb.coefficients(fit),
        },
        "_fit",
    ),
    "Fit.extend": lambda logit_fit: logit_fit.extend(20, **ONE_CORE),
    "Fit.refit": lambda logit_fit: logit_fit.refit("top", **STUDY),
    "Fit.thinned": lambda nhpg_fit: nhpg_fit.thinned(100),
    "Fit.update, NHPG": lambda nhpg_fit, price, X: nhpg_fit.update(price, X),
    "Fit.update, IPCA": lambda ipca_fit, panel: ipca_fit.update(panel),
    "load, NHPG": lambda nhpg_file: cb.load(nhpg_file),
    "load, IPCA": lambda ipca_file: cb.load(ipca_file),
    "Forecast": lambda forecast: (repr(forecast), forecast.regimes, forecast.cumulative_returns),
    "Forecast.summary": lambda panel_forecast: panel_forecast.summary(),
    "Forecast.value_at_risk": lambda forecast: forecast.value_at_risk(),
    "Forecast.expected_shortfall": lambda forecast: forecast.expected_shortfall(),
    "Forecast.crossing": lambda forecast: forecast.crossing(100),
    "Forecast.expected": lambda panel_forecast: panel_forecast.expected(),
    "Forecast.portfolio": lambda panel_forecast: panel_forecast.portfolio({"C0001": 1.0}),
}

ANALYSES = {
    "inclusion": lambda nhpg_fit: cb.inclusion(nhpg_fit),
    "joint_inclusion": lambda nhpg_fit: cb.joint_inclusion(nhpg_fit),
    "median_model": lambda nhpg_fit: cb.median_model(nhpg_fit),
    "model_size": lambda nhpg_fit: cb.model_size(nhpg_fit),
    "top_models": lambda nhpg_fit: cb.top_models(nhpg_fit),
    "compare_inclusion": lambda nhpg_fit, logit_fit: cb.compare_inclusion(
        {"regimes": nhpg_fit, "logit": logit_fit}
    ),
    "regimes": lambda nhpg_fit: cb.regimes(nhpg_fit, "smoothed"),
    "fitted": lambda nhpg_fit: cb.fitted(nhpg_fit, "smoothed"),
    "transition_probabilities": lambda nhpg_fit: cb.transition_probabilities(nhpg_fit),
    "volatility": lambda nhpg_fit: cb.volatility(nhpg_fit),
    "residuals": lambda nhpg_fit: cb.residuals(nhpg_fit),
    "effects": lambda nhpg_fit: cb.effects(nhpg_fit),
    "changes": lambda nhpg_fit, draws: cb.changes(
        nhpg_fit.model,
        nhpg_fit.model.dates[100],
        draws=draws // 2,
        tune=50,
        chains=2,
        cores=1,
        sweeps=1,
        seed=1,
        progressbar=False,
    ),
    "durations": lambda nhpg_fit: cb.durations(nhpg_fit),
    "modes": lambda nhpg_fit: cb.modes(nhpg_fit),
    "predictive_check": lambda nhpg_fit: cb.predictive_check(nhpg_fit),
    "covariate_correlations": lambda logit: cb.covariate_correlations(logit),
    "event_probabilities": lambda logit_fit: cb.event_probabilities(logit_fit),
    "replication_error": lambda logit_fit: cb.replication_error(logit_fit),
}

REFITS = {
    "fit_all": lambda logit, coins: cb.fit_all(dict.fromkeys(range(coins // 50), logit), **STUDY),
    "logit_thresholds": lambda logit: cb.logit_thresholds(logit, (0, 0.01), **STUDY),
    "prior_sensitivity": lambda logit: cb.prior_sensitivity(logit, (1, 3), 0.5, **STUDY),
    "placebo, Logit": lambda logit: cb.placebo(logit, 2, **STUDY),
    "placebo, IPCA": lambda ipca: cb.placebo(ipca, 1, **STUDY),
    "choose": lambda logit, split: cb.choose(logit, split, lag=[1, 2], **STUDY),
    **for_each_model({"backtest": backtest}),
}

ASSET_PRICING = {
    "r_squared": lambda ipca_fit: cb.r_squared(ipca_fit),
    "r_squared_by_quartile": lambda ipca_fit: cb.r_squared_by_quartile(ipca_fit),
    "factor_paths": lambda ipca_fit: cb.factor_paths(ipca_fit),
    "exposures, all assets": lambda ipca_fit: cb.exposures(ipca_fit),
    "exposures, one asset": lambda ipca_fit: cb.exposures(ipca_fit, "C0001"),
    "importance": lambda ipca_fit: cb.importance(ipca_fit),
    "mispricing": lambda ipca_fit: cb.mispricing(ipca_fit),
    "managed_portfolios": lambda ipca_fit: cb.managed_portfolios(ipca_fit),
    "spanning": lambda ipca_fit, equity: cb.spanning(ipca_fit, equity),
    "rolling_spanning": inputs.rolling_regressions,
    "factor_portfolios": lambda panel: cb.factor_portfolios(panel),
    "observable_factors": lambda panel: cb.observable_factors(panel, 5),
    "out_of_sample, held": lambda ipca_fit: cb.out_of_sample(ipca_fit),
    "out_of_sample, 20 refits": lambda panel, states, split, dates: cb.out_of_sample(
        cb.IPCA(panel, states), split, refit_every=dates // 100
    ),
    "pure_alpha, Bayesian": lambda ipca_fit: cb.pure_alpha(ipca_fit),
    "pure_alpha, least squares": lambda classic: cb.pure_alpha(classic),
    "compare_factor_models": lambda panel, states, split, dates: cb.compare_factor_models(
        cb.IPCA(panel, states), split, observable=3, refit_every=dates // 25, **ONE_CORE
    ),
    "bootstrap_test": lambda classic, draws: cb.bootstrap_test(
        classic, draws=draws // 4, seed=1, **ONE_CORE
    ),
    "significance": lambda ipca: cb.significance(
        ipca, factors=[ipca.factors], draws=10, posterior=STUDY, seed=1, **ONE_CORE
    ),
    "rolling_significance": inputs.rolling_tests,
}

PLOTS = {
    "plot_inclusion": lambda nhpg_fit: drawn(cb.plot_inclusion(nhpg_fit)),
    "plot_regimes": lambda nhpg_fit: drawn(cb.plot_regimes(nhpg_fit, "smoothed")),
    "plot_transitions": lambda nhpg_fit: drawn(cb.plot_transitions(nhpg_fit)),
    "plot_forecast, NHPG": lambda forecast, price: drawn(cb.plot_forecast(forecast, price)),
    "plot_forecast, IPCA": lambda panel_forecast: drawn(cb.plot_forecast(panel_forecast)),
    "plot_events": lambda logit_fit: drawn(cb.plot_events(logit_fit)),
    "plot_correlations": lambda logit: drawn(cb.plot_correlations(logit)),
    "plot_sensitivity": lambda logit_fit: drawn(
        cb.plot_sensitivity(cb.compare_inclusion(dict.fromkeys("abc", logit_fit)))
    ),
    "plot_gains": lambda backtest: drawn(cb.plot_gains(backtest)),
    "plot_calibration": lambda backtest: drawn(cb.plot_calibration(backtest)),
    "plot_paths": lambda paths: drawn(cb.plot_paths(paths)),
    "plot_managed_portfolios": lambda managed: drawn(cb.plot_managed_portfolios(managed)),
    "plot_importance": lambda rolling_tests: drawn(cb.plot_importance(rolling_tests)),
    "plot_rolling_tests": lambda rolling_tests: drawn(cb.plot_rolling_tests(rolling_tests)),
    "plot_rolling_spanning": lambda rolling_regressions: drawn(
        cb.plot_rolling_spanning(rolling_regressions)
    ),
}


def reported(*arguments, draws, folder):
    command(*arguments, "--draws", draws // SHORT["chains"], "--figures", folder)


COMMANDS = {
    "cryptobayes demo": lambda draws, folder: reported("demo", draws=draws, folder=folder),
    "cryptobayes logit": lambda price_file, covariate_files, draws, folder: reported(
        "logit", price_file, *covariate_files, draws=draws, folder=folder
    ),
    "cryptobayes regimes": lambda price_file, covariate_files, states, draws, folder: reported(
        "regimes", price_file, *covariate_files, "--states", states, draws=draws, folder=folder
    ),
    "cryptobayes factors": lambda parquet_file, states, draws, folder: reported(
        "factors", parquet_file, "--factors", states, "--min-assets=10", draws=draws, folder=folder
    ),
    "cryptobayes download": lambda vendor_answer, folder: offline(
        vendor_answer, command, "download", folder / "cli", "--source=coinmetrics", "--coin=btc"
    ),
}

CASES = DATA | MODELS | FITS | ANALYSES | REFITS | ASSET_PRICING | PLOTS | COMMANDS
