"""The figure of the covariates' correlations."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cryptobayes.analysis.plots.heat_map import draw_heat_map
from cryptobayes.analysis.plots.style import prepare
from cryptobayes.analysis.series.correlations import covariate_correlations
from cryptobayes.errors import InputError
from cryptobayes.models.series_model import SeriesModel


def plot_correlations(model: SeriesModel, *, ax: Axes | None = None) -> Figure:
    """A heat map of :func:`covariate_correlations`."""
    table = covariate_correlations(model)
    if table.empty:
        raise InputError("This model has no covariates to correlate.")
    figure, ax = prepare(
        ax, width=2.5 + 0.4 * len(table), height=1.4 + 0.28 * len(table), grid=None
    )
    draw_heat_map(ax, table, "correlation", signed=True)
    ax.tick_params(axis="x", rotation=90)
    return figure
