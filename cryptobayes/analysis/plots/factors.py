"""Figures of the factor analyses. Each takes the table that its analysis returns."""

import math
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots.style import COLOURS, INK, date_axis, name_rows, prepare
from cryptobayes.data.checks import check_choice
from cryptobayes.errors import InputError

MAX_PANELS = 60
_BANDS = {"99%": "0.9", "95%": "0.78", "90%": "0.66"}
_ROLLING = ["date", "equation", "term"]


def plot_rolling_tests(
    table: pd.DataFrame, equation: str = "alpha", terms: Sequence[str] | None = None
) -> Figure:
    """Each term's statistic over its bootstrap bands, from :func:`rolling_significance`.

    The inclusion probability, if there is one, is on the right-hand axis.
    """
    rows = _equation(table, equation)
    figure, axes = _panels(_chosen(terms, rows.index.unique("term"), "terms"))
    for term, ax in axes.items():
        part = rows.xs(term, level="term")
        handles: list[Artist] = []
        for band, shade in _BANDS.items():
            label = f"{band} of the bootstrap"
            handles.append(ax.fill_between(part.index, part[band], color=shade, lw=0, label=label))
        handles += ax.plot(part["statistic"], color=INK, label="statistic")
        ax.set_ylim(bottom=0)
        ax.ticklabel_format(axis="y", scilimits=(-2, 3))
        if "probability" in part:
            twin = ax.twinx()
            label = "inclusion probability (right)"
            handles += twin.plot(part["probability"], color=COLOURS[0], ls="--", label=label)
            twin.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1], xmargin=0)
            twin.tick_params(colors=COLOURS[0])
            twin.spines["top"].set_visible(False)
    figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel("end of the window", fontsize="medium")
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
    figure, ax = prepare(ax)
    colours = plt.get_cmap("tab10" if shares.shape[1] <= 10 else "tab20")(np.arange(20))
    layers = ax.stackplot(shares.index, shares.to_numpy().T, colors=colours)
    _legend(ax, layers[::-1], shares.columns[::-1])
    ax.set(ylabel=f"share of {equation}", xlabel="end of the window", ylim=(0, None))
    date_axis(ax)
    return figure


def plot_paths(table: pd.DataFrame) -> Figure:
    """A panel per series of :func:`factor_paths`, or of one asset's :func:`exposures`."""
    names = getattr(getattr(table, "index", None), "names", [])
    first = "exposure" if "exposure" in names else "factor"
    _check_table(table, [first, "date"], "factor_paths, or of exposures for one asset")
    figure, axes = _panels(table.index.unique(first), "factor " * (first == "factor"))
    for name, ax in axes.items():
        part = table.loc[name]
        if "lower" in part:
            ax.fill_between(part.index, part["lower"], part["upper"], color=COLOURS[5], lw=0)
        ax.plot(part["estimate"], color=INK, linewidth=0.6)
    return figure


def plot_managed_portfolios(table: pd.DataFrame) -> Figure:
    """Heat maps of the marginal R² and the coefficients of :func:`managed_portfolios`."""
    _check_table(table, ["measure", "portfolio", "factor"], "managed_portfolios")
    names, factors = table.index.unique("portfolio"), table.index.unique("factor")
    size = 9, 1.6 + 0.2 * len(names)
    figure, axes = plt.subplots(1, 2, figsize=size, layout="constrained", sharey=True)
    grids = table["estimate"].to_numpy().reshape(2, len(names), len(factors))
    styles = (("Blues", 0), ("RdBu_r", -1))
    for ax, title, grid, (colours, low) in zip(
        axes, table.index.unique("measure"), grids, styles, strict=True
    ):
        figure.colorbar(ax.imshow(grid, colours, vmin=low, vmax=1, aspect="auto"), shrink=0.6)
        ax.set(title=title, xticks=factors, xlabel="factor")
        name_rows(ax, names)
        ax.spines[:].set_visible(False)
    return figure


def plot_rolling_spanning(
    table: pd.DataFrame, terms: Sequence[str] | None = None, factors: Sequence[int] | None = None
) -> Figure:
    """The p-values of :func:`rolling_spanning`: a panel per term and a line per latent factor."""
    _check_table(table, ["date", "factor", "term"], "rolling_spanning")
    shown = _chosen(factors, table.index.unique("factor"), "factors")
    figure, axes = _panels(_chosen(terms, table.index.unique("term")[1:], "terms"))
    for term, ax in axes.items():
        values = table["p_value"].xs(term, level="term").unstack("factor")
        for i, k in enumerate(shown):
            colour, style = COLOURS[i % len(COLOURS)], "-" if i < len(COLOURS) else "-."
            ax.plot(values[k], color=colour, linestyle=style, linewidth=1, label=f"factor {k}")
        for level, style in ((0.05, "--"), (0.1, ":")):
            ax.axhline(level, color=INK, linestyle=style, linewidth=0.8, label=f"{level:.0%}")
        ax.set(ylim=(0, 1), ylabel="p-value")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    figure.supxlabel("end of the window", fontsize="medium")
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


def _panels(names: Sequence[object], prefix: str = "") -> tuple[Figure, dict[object, Axes]]:
    """A titled panel with a date axis for each name."""
    if len(names) > MAX_PANELS:
        raise InputError(f"{len(names)} panels are over the limit of {MAX_PANELS}. Choose some.")
    columns = min(len(names), 3 if len(names) > 4 else 2)
    rows = math.ceil(len(names) / columns)
    figure = plt.figure(figsize=(max(4 * columns, 7), 0.9 + 2.1 * rows), layout="constrained")
    axes = {name: figure.add_subplot(rows, columns, i + 1) for i, name in enumerate(names)}
    for name, ax in axes.items():
        prepare(ax)
        ax.xaxis_date()
        date_axis(ax, most=7)
        ax.set_title(f"{prefix}{name}", fontsize="medium", parse_math=False)
    return figure, axes


def _legend(ax: Axes, handles: Sequence[Artist], names: pd.Index) -> None:
    """Beside the axes. The names are set afterwards, as one with a leading _ would be hidden."""
    blank = [" "] * len(names)
    legend = ax.legend(
        handles,
        blank,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=1 + len(names) // 16,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False)
