"""Figures of the factor analyses. Each takes the table that its analysis returns.

Where a figure has several panels, ``ax`` holds as many axes.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots import style
from cryptobayes.analysis.plots.heat_map import draw_heat_map
from cryptobayes.analysis.plots.style import COLOURS, INK, Panels
from cryptobayes.checks import check_choice
from cryptobayes.errors import InputError

_FACTORS_NUMBERED = 5
_WINDOW = "end of the window"
_BANDS = {"99%": "0.9", "95%": "0.78", "90%": "0.66"}
_ROLLING = ["date", "equation", "term"]


def plot_rolling_tests(
    table: pd.DataFrame,
    equation: str = "alpha",
    terms: Sequence[str] | None = None,
    *,
    ax: Panels = None,
) -> Figure:
    """Each term's statistic over its bootstrap bands, from :func:`rolling_significance`.

    The inclusion probability, if there is one, is on the right-hand axis.
    """
    rows = _equation(table, equation)
    shown = _chosen(terms, rows.index.unique("term"), "terms")
    figure, axes = _dated_panels(ax, shown, _WINDOW, "sum of squares")
    for term, panel in zip(shown, axes, strict=True):
        part = rows.xs(term, level="term")
        handles: list[Artist] = []
        for band, shade in _BANDS.items():
            label = f"{band} of the bootstrap"
            handles.append(
                panel.fill_between(part.index, part[band], color=shade, lw=0, label=label)
            )
        handles += panel.plot(part["statistic"], color=INK, label="statistic")
        panel.set_ylim(bottom=0)
        panel.ticklabel_format(axis="y", scilimits=(-2, 3))
        panel.yaxis.get_offset_text().set_fontsize("small")
        if "probability" in part:
            _, twin = style.prepare(panel.twinx(), grid=None)
            label = "inclusion probability (right)"
            handles += twin.plot(part["probability"], color=COLOURS[0], ls="--", label=label)
            twin.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1], xmargin=0)
            twin.tick_params(colors=COLOURS[0])
    style.shared_legend(axes, handles)
    return figure


def plot_importance(
    table: pd.DataFrame, equation: str = "alpha", *, ax: Axes | None = None
) -> Figure:
    """The terms' shares stacked over time, from :func:`rolling_significance`.

    What is left below 1 belongs to the constant, which is not tested in Γβ.
    """
    shares = _equation(table, equation)["share"].dropna().unstack("term", sort=False).fillna(0)
    if shares.empty:
        raise InputError(f"The {equation} equation has no shares; plot alpha or beta.")
    figure, ax = style.prepare(ax, 8, 4.2, grid=None)
    layers = ax.stackplot(shares.index, shares.to_numpy().T, edgecolor="white", linewidth=0.5)
    looks = style.distinct(["", "///", "...", "xxx"])
    for layer, term, (hatch, colour) in zip(layers, shares, looks, strict=False):
        layer.set(facecolor=colour, hatch=hatch, label=term)
    ax.set(ylabel=f"share of {equation}", xlabel=_WINDOW, ylim=(0, 1))
    style.in_percent(ax.yaxis)
    style.date_axis(ax)
    style.legend_below(ax, layers)
    return figure


def plot_paths(table: pd.DataFrame, *, ax: Panels = None) -> Figure:
    """A panel per series of :func:`factor_paths`, or of one asset's :func:`exposures`."""
    is_exposures = isinstance(table, pd.DataFrame) and "exposure" in table.index.names
    first = "exposure" if is_exposures else "factor"
    _check_table(table, [first, "date"], "factor_paths, or of exposures for one asset")
    names = table.index.unique(first)
    titles = [f"factor {name}" if first == "factor" else name for name in names]
    figure, axes = _dated_panels(ax, titles, "", "")
    for name, panel in zip(names, axes, strict=True):
        part = table.loc[name]
        handles: list[Artist] = [*panel.plot(part["estimate"], c=INK, lw=0.5, label="estimate")]
        if "lower" in part:
            band = part.index, part["lower"], part["upper"]
            handles += [panel.fill_between(*band, color=COLOURS[5], lw=0, label="90% interval")]
        if first == "factor" or name == "alpha":
            panel.set_ylabel("return per period")
            style.in_percent(panel.yaxis)
        else:
            panel.set_ylabel("loading")
    style.shared_legend(axes, handles)
    return figure


def plot_managed_portfolios(table: pd.DataFrame, *, ax: Panels = None) -> Figure:
    """Heat maps of the marginal R² and the coefficients of :func:`managed_portfolios`."""
    _check_table(table, ["measure", "portfolio", "factor"], "managed_portfolios")
    measures, names, factors = map(table.index.unique, table.index.names)
    figure, axes = style.prepare_panels(ax, measures, 0.5 + 0.17 * len(names), grid=None)
    grids = table["estimate"].to_numpy().reshape(2, len(names), len(factors))
    units = {"share of the portfolio's variance": False, "standardised slope": True}
    for panel, grid, (unit, signed) in zip(axes, grids, units.items(), strict=True):
        cells = pd.DataFrame(grid, names, factors)
        draw_heat_map(panel, cells, unit, signed=signed, numbered=len(factors) <= _FACTORS_NUMBERED)
        panel.set_xlabel("factor")
    axes[0].set_ylabel("managed portfolio")
    return figure


def plot_rolling_spanning(
    table: pd.DataFrame,
    terms: Sequence[str] | None = None,
    factors: Sequence[int] | None = None,
    *,
    ax: Panels = None,
) -> Figure:
    """The p-values of :func:`rolling_spanning`: a panel per term and a line per latent factor."""
    _check_table(table, ["date", "factor", "term"], "rolling_spanning")
    lines = _chosen(factors, table.index.unique("factor"), "factors")
    shown = _chosen(terms, table.index.unique("term")[1:], "terms")
    figure, axes = _dated_panels(ax, shown, _WINDOW, "p-value")
    for term, panel in zip(shown, axes, strict=True):
        values = table["p_value"].xs(term, level="term").unstack("factor")
        for k, (dashes, colour) in zip(lines, style.distinct(["-", "-."]), strict=False):
            panel.plot(values[k], color=colour, linestyle=dashes, linewidth=1, label=f"factor {k}")
        for level, dashes in ((0.05, "--"), (0.1, ":")):
            panel.axhline(level, color=INK, linestyle=dashes, linewidth=0.8, label=f"p = {level}")
        panel.set_ylim(-0.02, 1.02)
    style.shared_legend(axes, axes[-1].get_legend_handles_labels()[0])
    return figure


def _check_table(table: object, levels: list[str], source: str) -> None:
    if not isinstance(table, pd.DataFrame) or list(table.index.names) != levels:
        raise InputError(f"Pass the result of {source}.")


def _equation(table: pd.DataFrame, equation: str) -> pd.DataFrame:
    _check_table(table, _ROLLING, "rolling_significance")
    check_choice(equation, "equation", list(table.index.unique("equation")))
    return table.xs(equation, level="equation")


def _chosen(asked: Sequence[object] | None, known: pd.Index, argument: str) -> list[object]:
    chosen = list(known if asked is None else np.atleast_1d(np.array(asked, object)))
    if not chosen or not all(each in known for each in chosen):
        raise InputError(f"{argument} must be among {', '.join(map(str, known))}, not {asked!r}.")
    return chosen


def _dated_panels(
    ax: Panels, titles: Sequence[object], xlabel: str, ylabel: str
) -> tuple[Figure, list[Axes]]:
    figure, axes = style.prepare_panels(ax, titles)
    for panel in axes:
        panel.xaxis_date()
        style.date_axis(panel, most=6)
        panel.set_xlabel(xlabel, fontsize="small")
        panel.set_ylabel(ylabel, fontsize="small")
    return figure, axes
