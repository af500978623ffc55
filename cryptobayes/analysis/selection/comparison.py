"""Inclusion probabilities of several fits side by side, for notebooks, papers and spreadsheets."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.display import NO_MATHS, printable
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.fit import Fit


class InclusionTable(pd.DataFrame):
    """A data frame of probabilities that displays shaded, with the median-probability model bold.

    ``to_latex``, ``to_markdown`` and ``to_csv`` keep names as text: they escape what each format,
    or a spreadsheet, would otherwise run.
    """

    @property
    def _constructor(self) -> type["InclusionTable"]:
        return InclusionTable

    def _styled(self, escape: str) -> Any:
        numbers = list(self.select_dtypes("number"))
        styler = pd.DataFrame(self).style.format(precision=2, na_rep="", escape=escape)
        for axis in (0, 1):
            styler.format_index(escape=escape, axis=axis).format_index_names(
                escape=escape, axis=axis
            )
        return styler.map(lambda value: "font-weight: bold" if value > 0.5 else "", subset=numbers)

    def __repr__(self) -> str:
        return repr(pd.DataFrame(_renamed(self, printable)))

    def _repr_html_(self) -> str:
        def shade(value: float) -> str:
            return (
                f"background-color: rgba(0, 114, 178, {0.5 * value:.2f})" if 0 <= value <= 1 else ""
            )

        styler = self._styled("html").map(shade, subset=list(self.select_dtypes("number")))
        return styler.to_html(table_attributes=f'class="{NO_MATHS}"')

    def to_latex(self, buf: Any = None, **options: Any) -> str | None:
        """A booktabs table; ``options`` go to ``Styler.to_latex``."""
        options = {"hrules": True, "convert_css": True, "multirow_align": "naive"} | options
        return self._styled("latex").to_latex(buf, **options)

    def to_markdown(self, buf: Any = None, **options: Any) -> str | None:
        """A pipe table; ``options`` go to ``DataFrame.to_markdown``."""
        cells = _renamed(
            self, lambda name: re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", " ".join(name.split()))
        )
        flat = cells.map(_markdown_cell).reset_index()
        return flat.to_markdown(buf, **{"index": False, "disable_numparse": True} | options)

    def to_csv(self, *arguments: Any, **options: Any) -> str | None:
        """As for any data frame, but a name that would be a formula gets a leading apostrophe."""
        guarded = _renamed(self, lambda name: re.sub(r"^(?=\s*[=+\-@])", "'", name))
        return guarded.to_csv(*arguments, **options)


def _renamed(table: pd.DataFrame, change: Any) -> pd.DataFrame:
    def rename(name: Hashable) -> Hashable:
        return change(name) if isinstance(name, str) else name

    return pd.DataFrame(table).rename(index=rename, columns=rename)


def _markdown_cell(value: Any) -> str:
    return "" if pd.isna(value) else f"**{value:.2f}**" if value > 0.5 else f"{value:.2f}"


def side_by_side(probabilities: Mapping[Any, pd.Series]) -> InclusionTable:
    """Line up series indexed by (equation, term), keeping each equation's rows together."""
    table = pd.concat(probabilities, axis=1)
    equation = pd.factorize(table.index.get_level_values("equation"))[0]
    return InclusionTable(table.iloc[np.argsort(equation, kind="stable")])


def compare_inclusion(fits: Mapping[Any, Fit]) -> InclusionTable:
    """Inclusion probabilities of any fits: a column for each, NaN where a term is no candidate.

    Tuples as names, such as ``("BTC", "2017")``, give the columns several levels.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('Name the fits to compare, as in {"BTC": fit, "ETH": other_fit}.')
    return side_by_side({name: inclusion(fit)["probability"] for name, fit in fits.items()})
