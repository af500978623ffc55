"""The commands and their options."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import cryptobayes as cb
from cryptobayes.cli import inputs

if TYPE_CHECKING:
    from cryptobayes.cli.report import Report

app = typer.Typer(
    help="Find what drives cryptocurrency returns, how sure that is, and what comes next.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_FIGURES = Path("figures")

Price = Annotated[Path, Argument(help="A file of dated prices.")]
Covariates = Annotated[
    list[Path] | None, Argument(help="A file per covariate; each is named after its file.")
]
Start = Annotated[
    str | None, Option(metavar="DATE", help="The first modelled date, or date and time.")
]
End = Annotated[
    str | None, Option(metavar="DATE", help="The last modelled date, or date and time.")
]
Transform = Annotated[
    list[str] | None,
    Option(metavar="NAME=HOW", help="Use a covariate's pct, diff or log_diff. Repeatable."),
]
Read = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME:]ARGUMENT=VALUE",
        help="Settle a doubt about one file or all, as in gold:column=Close. Repeatable.",
    ),
]
MaxGap = Annotated[int, Option(help="Days for which a covariate's value may be carried forward.")]
Lag = Annotated[int, Option(help="Periods by which the covariates lead.")]
OwnHistory = Annotated[bool, Option(help="Control for the price's own recent behaviour.")]
Horizon = Annotated[int, Option(help="Periods to forecast.")]
Figures = Annotated[Path, Option(help="The folder for the figures.")]
Draws = Annotated[int, Option(help="Draws in each of four chains.")]
Seed = Annotated[int, Option(help="The random seed.")]


def _report(figures: Path, draws: int, seed: int, source: Path | None = None) -> "Report":
    # It brings in PyMC, which --help should not wait for.
    from cryptobayes.cli.report import Report

    return Report(figures=figures, draws=draws, seed=seed, source=source)


@app.command()
def demo(figures: Figures = _FIGURES, draws: Draws = 1000, seed: Seed = 1) -> None:
    """Fit all three models to a simulated market, and compare them with the truth."""
    print("The first run on a machine compiles the samplers, which takes about a minute.")
    market = cb.simulate_market(seed)
    output = _report(figures, draws, seed)
    output.run(cb.Logit(market.events, market.covariates), "logit", 5, market.effects)
    regime_model = cb.NHPG.from_prices(market.price, market.covariates)
    output.run(regime_model, "regimes", 30, market.effects)
    output.run(cb.IPCA(market.panel, factors=2), "factors", 1, market.effects)


@app.command()
def regimes(
    price: Price,
    covariates: Covariates = None,
    start: Start = None,
    end: End = None,
    transform: Transform = None,
    read: Read = None,
    max_gap: MaxGap = 7,
    states: Annotated[int, Option(help="Hidden states.")] = 2,
    response: Annotated[Literal["log_return", "log_price"], Option()] = "log_return",
    tails: Annotated[
        Literal["normal", "student"] | None, Option(help="By default student, with own history.")
    ] = None,
    lag: Lag = 1,
    own_history: OwnHistory = True,
    horizon: Horizon = 30,
    figures: Figures = _FIGURES,
    draws: Draws = 1000,
    seed: Seed = 1,
) -> None:
    """Fit the regime-switching regression to a price."""
    data = inputs.price_and_covariates(
        price, covariates or [], transform, read, max_gap, (start, end), lag
    )
    options = {"states": states, "tails": tails, "lag": lag, "own_history": own_history}
    model = cb.NHPG.from_prices(*data, response=response, start=start, end=end, **options)
    _report(figures, draws, seed, price).run(model, "regimes", horizon)


@app.command()
def logit(
    price: Price,
    covariates: Covariates = None,
    start: Start = None,
    end: End = None,
    transform: Transform = None,
    read: Read = None,
    max_gap: MaxGap = 7,
    threshold: Annotated[float, Option(help="The return that is an event; 0.04 is 4%.")] = 0.0,
    lag: Lag = 1,
    own_history: OwnHistory = True,
    horizon: Horizon = 5,
    figures: Figures = _FIGURES,
    draws: Draws = 1000,
    seed: Seed = 1,
) -> None:
    """Model the chance that a price's return reaches a threshold."""
    data = inputs.price_and_covariates(
        price, covariates or [], transform, read, max_gap, (start, end), lag
    )
    model = cb.Logit.from_prices(
        *data, threshold=threshold, lag=lag, own_history=own_history, start=start, end=end
    )
    _report(figures, draws, seed, price).run(model, "logit", horizon)


@app.command()
def factors(
    market: Annotated[Path, Argument(help="Daily data on many coins: a file, or a file each.")],
    start: Start = None,
    end: End = None,
    read: Read = None,
    factors: Annotated[int, Option(help="Latent factors.")] = 3,
    alpha: Annotated[bool, Option(help="Allow mispricing.")] = True,
    frequency: Annotated[Literal["daily", "weekly", "monthly"], Option()] = "daily",
    min_assets: Annotated[int, Option(help="Drop periods with fewer coins.")] = 30,
    min_volume: Annotated[float, Option(help="Drop coins that trade less a day.")] = 0.0,
    min_cap: Annotated[float, Option(help="Drop coins with a smaller market cap.")] = 0.0,
    skip: Annotated[int, Option(help="Days between the characteristics and the return.")] = 0,
    figures: Figures = _FIGURES,
    draws: Draws = 1000,
    seed: Seed = 1,
) -> None:
    """Split many coins' returns into mispricing and risk compensation."""
    (table,) = inputs.read_files(cb.read_market, [market], read)
    panel = cb.build_panel(table, frequency, start, end, min_assets, min_volume, min_cap, skip)
    print(panel)
    model = cb.IPCA(panel, factors, alpha=alpha)
    _report(figures, draws, seed, market).run(model, "factors", 1)


@app.command()
def download(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the files go.")],
    source: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="coinmetrics, blockchain, fred, yahoo or french. Repeatable."),
    ] = None,
    coin: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A coin for the panel, in place of the list. Repeatable."),
    ] = None,
    refresh: Annotated[bool, Option("--refresh", help="Fetch fresh files again too.")] = False,
    max_age: Annotated[float, Option(help="Hours for which a file stays fresh.")] = 24.0,
    timeout: Annotated[float, Option(help="Seconds to wait for a silent server.")] = 30.0,
) -> None:
    """Fetch the regime covariates, the equity factors and a coin panel from free sources."""
    cb.download(
        folder, sources=source, coins=coin, refresh=refresh, max_age=max_age, timeout=timeout
    )
