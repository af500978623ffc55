"""A table as coloured cells, with their numbers where those fit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar

from cryptobayes.analysis.plots.style import INK, name_rows

_MAX_NUMBERED = 1_000  # cells


def draw_heat_map(
    ax: Axes,
    table: pd.DataFrame,
    unit: str,
    *,
    signed: bool,
    numbered: bool = True,
    labels: pd.DataFrame | None = None,
) -> Colorbar:
    """Values from 0 to 1 in blues, or ``signed`` ones from -1, in red, to 1.

    ``labels`` are written in the cells in place of the values.
    """
    if signed:
        image = ax.imshow(table, "RdBu", aspect="auto", vmin=-1, vmax=1)
    else:
        image = ax.imshow(table, "Blues", aspect="auto", vmin=0, vmax=1)
    if numbered and table.size <= _MAX_NUMBERED:
        _write_labels(ax, table, table.map("{:z.2f}".format) if labels is None else labels)
    name_rows(ax, table.index)
    ax.set_xticks(range(table.shape[1]), map(str, table.columns), parse_math=False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(image, ax=ax, label=unit, aspect=40)
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize="small")
    return bar


def _write_labels(ax: Axes, table: pd.DataFrame, labels: pd.DataFrame) -> None:
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        if np.isfinite(value):
            ink = "white" if abs(value) > 0.6 else INK
            text = labels.iat[row, column]
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=7)
