import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cryptobayes as cb
from cryptobayes.analysis.asset_pricing.walk import walk_forward, walk_static
from cryptobayes.models.ipca.classical import static
from tests.support import quick_fit

START = pd.Timestamp("2020-03-15")
DAY = pd.Timedelta(days=1)


def errors(fit, Z, r):
    """One period's errors with the realised factors, and with their mean."""
    betas, surprise = Z @ fit.gamma_beta, r - Z @ fit.gamma_alpha
    total = surprise - betas @ np.linalg.lstsq(betas, surprise)[0]
    return pd.DataFrame({"total": total, "predictive": surprise - betas @ fit.factors.mean()})


def all_errors(fits, rows):
    return pd.concat(
        [errors(fit, *(each.loc[[date]] for each in rows)) for date, fit in fits.items()]
    )


def share(errors, returns):
    return 1 - (errors**2).sum() / (returns[errors.index] ** 2).sum()


@pytest.fixture(scope="module")
def refits(model):
    return {date: model.window(end=date - DAY).least_squares() for date in model.dates[74:]}


def test_in_sample_and_by_quartile(classic, rows):
    left = all_errors(dict.fromkeys(classic.model.dates, classic), rows)
    ours = cb.r_squared(classic)
    np.testing.assert_allclose([ours.total, ours.predictive], share(left, rows[1]))
    table = cb.r_squared_by_quartile(classic, ["b"])["estimate"]
    for quartile, inside in {
        "lowest": rows[0]["b"] < -0.25,
        "highest": rows[0]["b"] >= 0.25,
    }.items():
        np.testing.assert_allclose(table["b"][quartile], share(left[inside], rows[1]))


def test_out_of_sample_matches_a_fresh_fit_each_period(model, rows, refits):
    expected = share(all_errors(refits, rows), rows[1])
    np.testing.assert_allclose(cb.out_of_sample(model, START)["estimate"], expected, atol=1e-5)
    held = share(all_errors(dict.fromkeys(refits, refits[START]), rows), rows[1])
    for table in (cb.out_of_sample(refits[START]), cb.out_of_sample(model, START, refit_every=99)):
        np.testing.assert_allclose(table["estimate"], held, atol=1e-5)


def test_a_bayesian_fit_is_scored_with_intervals_around_the_classical_figure(model, refits):
    fit = quick_fit(model.window(end=START - DAY), 60)
    ours, theirs = cb.out_of_sample(fit), cb.out_of_sample(refits[START])["estimate"]
    assert (ours["lower"] < ours["upper"]).all()
    np.testing.assert_allclose(ours["estimate"], theirs, atol=0.03)
    table = cb.pure_alpha(fit).table.loc["paper"]
    assert 0 < table["sharpe_lower"] < table["sharpe"] < table["sharpe_upper"]
    with pytest.raises(cb.InputError, match="has seen the data up to 2020-03-14"):
        cb.out_of_sample(fit, "2020-03-01")


def test_later_data_change_no_earlier_result(make_frame, as_panel):
    frame, cut = make_frame(), pd.Timestamp("2020-03-22")
    other = frame.copy()
    other.loc[other["date"] > cut, ["ret", "a"]] *= -3
    other.loc[other["date"] > cut, "asset"] += "_new"
    results = []
    for panel in map(as_panel, (frame, other)):
        model = cb.IPCA(panel, 2)
        parts = walk_forward(model, START, 1).explained[0], walk_static(panel, 2, 74, 1)
        results.append(np.vstack([*parts, cb.pure_alpha(model, START).returns.T]))
    np.testing.assert_allclose(results[0][:, :8], results[1][:, :8], rtol=1e-7)
    assert (results[0][:, 9] != results[1][:, 9]).all()


def test_the_loss_difference_test_is_newey_wests(model, classic, rows):
    table = cb.compare_factor_models(model, START, observable=3, cores=1, progressbar=False)
    plain = cb.IPCA(model.panel, 2, alpha=False).least_squares()
    first, second = (all_errors(dict.fromkeys(model.dates, fit), rows) for fit in (plain, classic))
    loss = (first**2 - second**2)["predictive"].groupby("date").sum().to_numpy()
    centred, lags = loss - loss.mean(), len(loss) // 4
    kernel = np.maximum(1 - np.abs(np.subtract.outer(*[np.arange(len(loss))] * 2)) / (lags + 1), 0)
    t = loss.sum() / np.sqrt(centred @ kernel @ centred)
    expected = [share(first, rows[1])["predictive"], t, 2 * stats.norm.sf(t)]
    np.testing.assert_allclose(table.loc["IPCA, no alpha", "in", "predictive"], expected, rtol=1e-4)
    assert t > 2
    assert table["r_squared"].notna().sum() == 20


def test_pure_alpha_matches_a_direct_calculation(make_frame, model, rows, refits):
    Z, r = rows
    volume = make_frame().set_index(["date", "asset"])["volume"]
    weights, liquid = {}, []
    for date, fit in refits.items():
        z = Z.loc[date]
        weights[date] = z @ np.linalg.solve(z.T @ z, fit.gamma_alpha)
        kept = weights[date][volume[date] >= 1e6]
        betas = z.loc[kept.index] @ fit.gamma_beta
        liquid.append((kept - betas @ np.linalg.lstsq(betas, kept)[0]) @ r[date][kept.index])
    w, r = pd.DataFrame(weights).T, r.unstack().loc[START:]
    traded = (w - (w * (1 + r)).shift(fill_value=0)).abs().sum(axis=1)
    paper = (w * r).sum(axis=1)
    expected = [paper, paper - 0.01 * traded, (w.shift() * r).sum(axis=1), liquid]
    ours = cb.pure_alpha(model, START, cost=0.01)
    np.testing.assert_allclose(ours.returns.T[:4], np.array(expected), atol=1e-7)
    table = ours.table.loc["paper"]
    assert table["sharpe"] == pytest.approx(paper.mean() / paper.std(), 1e-4)
    assert table["turnover"] == pytest.approx(traded.sum() / w.abs().sum(axis=None), 1e-4)
    market = cb.factor_portfolios(model.panel)["market"][START:]
    assert table["alpha, market"] == pytest.approx(np.polyfit(market, paper, 1)[1], 1e-4)
    assert cb.pure_alpha(model, START, liquid=1e9).table.loc["liquid only"].isna().all()


def test_skipping_a_day_of_a_week_removes_price_bounce():
    rng, dates = np.random.default_rng(0), pd.date_range("2020-01-01", periods=900)
    walk = rng.normal(0, 0.01, (900, 60)).cumsum(axis=0) + rng.normal(0, 0.04, (900, 1)).cumsum(
        axis=0
    )
    close = pd.DataFrame(
        np.exp(3 + np.arange(60) / 4 + walk + rng.normal(0, 0.05, walk.shape)), dates
    )
    market = close.rename_axis(index="date", columns="asset").stack().rename("close").reset_index()
    panel = cb.build_panel(market, "weekly", start="2020-05-01")
    sharpe = cb.pure_alpha(cb.IPCA(panel, 1), "2021-06-01", refit_every=99).table["sharpe"]
    assert sharpe["paper"] > 2
    assert abs(sharpe["skip a day"]) < 4.5 / np.sqrt(55)


def test_factor_portfolios_match_a_direct_calculation(make_frame, model):
    ours = cb.factor_portfolios(model.panel)
    for date, day in list(make_frame().groupby("date"))[::30]:
        spread = day.nlargest(5, "b")["ret"].mean() - day.nsmallest(5, "b")["ret"].mean()
        expected = np.average(day["ret"], weights=day["cap"]), spread
        np.testing.assert_allclose(ours.loc[date, ["market", "b"]], expected)


def test_observable_factors_are_chosen_by_what_they_add(model):
    portfolios, chosen = cb.factor_portfolios(model.panel), ["market"]
    while len(chosen) < 4:
        fits = {
            name: cb.IPCA(model.panel, 0, observed=portfolios[[*chosen, name]], end=START)
            for name in portfolios.columns.difference(chosen)
        }
        chosen.append(max(fits, key=lambda name: cb.r_squared(fits[name].least_squares()).total))
    assert list(cb.observable_factors(model.panel, end=START)) == chosen
    assert list(cb.observable_factors(model.panel, 2, always=["c"])) == ["c", "market"]


@pytest.mark.parametrize("shape", [(40, 7), (7, 40)])
def test_static_pca_starts_at_the_svd_of_a_long_or_wide_table(shape):
    returns = np.random.default_rng(0).normal(size=shape)
    _, sizes, axes = np.linalg.svd(returns)
    start = static.first_loadings(static.Grid(returns, np.ones(shape)), 2)
    np.testing.assert_allclose(start.T @ start, axes[:2].T * sizes[:2] @ axes[:2], atol=1e-12)


def test_static_pca_is_the_svd_when_balanced_and_fills_gaps_when_not(model, rows):
    fit, (_, sizes, axes) = cb.static_pca(model.panel, 1), np.linalg.svd(rows[1].unstack())
    assert abs(fit.loadings[0] @ axes[0]) == pytest.approx(1)
    assert cb.r_squared(fit).total == pytest.approx(sizes[0] ** 2 / (sizes**2).sum(), abs=0.005)
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.normal(size=(90, 2)) @ rng.normal(size=(2, 30)), model.dates)
    long = truth.rename_axis(columns="asset").stack().rename("ret").sample(frac=0.6, random_state=0)
    fit = cb.static_pca(cb.Panel(long.reset_index(), lag=0), 2, shrinkage=0.001)
    np.testing.assert_allclose(fit.factors @ fit.loadings.T, truth, atol=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: cb.out_of_sample(m), "Give start"),
        (lambda m: cb.out_of_sample(m, "2019"), "must leave periods"),
        (lambda m: cb.out_of_sample(m.least_squares()), "has seen the data"),
        (lambda m: cb.r_squared(m), "model.least_squares"),
        (lambda m: cb.pure_alpha(cb.IPCA(m.panel, 1, alpha=False), START), "alpha=True"),
        (lambda m: cb.pure_alpha(m, START, cost=-1), "cost must be"),
        (lambda m: cb.r_squared_by_quartile(m.least_squares(), "x"), "has no 'x'"),
        (lambda m: cb.static_pca(m.panel, 40), "factors must be"),
    ],
)
def test_faults(model, call, message):
    with pytest.raises(cb.InputError, match=message):
        call(model)
