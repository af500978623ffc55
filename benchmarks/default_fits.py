"""How long each default fit takes on the real data once compiled, and how well it mixes.

uv run python benchmarks/default_fits.py
"""

import time

from vendor import FOLDER, PAPER_SPAN, coin

import cryptobayes as cb


def models():
    paper = {"threshold": 0.04, "lag": 0, "own_history": False}
    yield "Logit, BTC", cb.Logit.from_prices(*coin("btc"), **paper, **PAPER_SPAN)
    for name in ("btc", "eth"):
        yield f"NHPG, {name.upper()}", cb.NHPG.from_prices(*coin(name), **PAPER_SPAN)
    market = cb.read_market(FOLDER / "panels" / "cryptocompare.parquet")
    yield "IPCA, 8 factors", cb.IPCA(cb.build_panel(market, start="2018-04-01"), factors=8)


if __name__ == "__main__":
    for name, model in models():
        model.step().compile(model.pymc.initial_point())
        began = time.perf_counter()
        fit = model.fit(seed=1, progressbar=False)
        seconds, judged = time.perf_counter() - began, fit.diagnostics.dropna(subset="ess")
        print(
            f"{name}: {seconds:.1f} s, lowest ESS {judged['ess'].min():,.0f}, highest R-hat "
            f"{judged['r_hat'].max():.3f}, converged {fit.converged}",
            flush=True,
        )
