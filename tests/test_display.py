"""Summaries say the same in a terminal and in a notebook, and names in them stay text."""

import html
import io
import re

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import cryptobayes as cb
from cryptobayes.display import as_html, as_text
from tests.support import fit_at, noise_frame, panel_frame, quick_fit, switching_series

NAME = "<i>[bold]$a$&\x1b[2J"
SHOWN = r"<i>[bold]$a$&\x1b[2J"


def panel():
    frame = panel_frame(30, names=("a", NAME)).replace({"asset": {"c0": NAME}})
    frame.loc[:3, NAME] = np.nan
    return cb.Panel(frame, "ret", ["a", NAME], lag=0)


def logit_fit():
    X = noise_frame(200, [NAME, "noise"])
    return quick_fit(cb.Logit(X[NAME] > 0, X))


def factor_model():
    return cb.IPCA(panel(), 1, observed=noise_frame(30, [NAME]) / 100, end="2020-01-29")


NAMED = {
    "panel": panel,
    "model": factor_model,
    "fit": logit_fit,
    "forecast": lambda: quick_fit(factor_model(), 10).forecast(seed=1),
}


@pytest.mark.parametrize("kind", NAMED)
def test_names_stay_text(kind):
    result, terminal = NAMED[kind](), io.StringIO()
    Console(file=terminal, width=200).print(result)
    for text in (repr(result), terminal.getvalue()):
        assert SHOWN in text
        assert "\x1b" not in text
    page = result._repr_html_()
    assert html.escape(SHOWN) in page
    assert "<i>" not in page
    assert re.match(r'<div class="[^"]*mathjax_ignore', page)


def test_a_fit_names_its_evidence_in_both_forms():
    fit = logit_fit()
    assert f"logit: evidence for {SHOWN} 1.00; evidence against 1\n" in repr(fit)
    items = re.findall(r"<(?:strong|li)>(.*?)<", fit._repr_html_())
    assert [html.unescape(each) for each in items] == [
        line.strip() for line in repr(fit).splitlines()
    ]


def test_a_fit_with_many_terms_counts_the_rest():
    X = noise_frame(50, [f"x{i}" for i in range(15)])
    # A slab this narrow lets the data say nothing of any term.
    fit = quick_fit(cb.Logit(X["x0"] > 0, X, priors=cb.LogitPriors(slab_sd=1e-3)))
    assert "and 7 more" in " ".join(repr(fit).split())


def test_a_price_forecast_shows_prices_from_its_first_date_to_its_last():
    y, X = switching_series()
    model = cb.NHPG.from_prices(5000 * np.exp(0.01 * y.cumsum()), X)
    forecast = fit_at(model, 50).forecast(30, seed=1)
    title, *_, last = repr(forecast).splitlines()
    assert title == "Forecast for 2020-04-30 to 2020-05-29, from 50 draws"
    date, _, _, median, _, _ = last.replace(",", "").split()
    assert date == "2020-05-29"
    assert float(median) == pytest.approx(float(forecast.prices[..., -1].median()), rel=1e-3)


def test_a_simulated_market_states_its_truth(market):
    assert "truly in beta: size, momentum" in repr(market)


@pytest.mark.parametrize("show", [as_text, as_html])
def test_a_long_table_is_cut_to_its_ends(show):
    table = pd.DataFrame({"value": np.arange(100) + 12345.6})
    text = show(["Title"], {"Caption": table})
    assert ["12,346" in text, "12,396" in text, "12,445" in text] == [True, False, True]
