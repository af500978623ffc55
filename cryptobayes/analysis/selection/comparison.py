"""Inclusion probabilities of several fits side by side, for notebooks, papers and spreadsheets."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.display import NO_MATHS, printable
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.fit import Fit

_WRITER_OPTIONS = ("engine", "engine_kwargs", "storage_options")


class InclusionTable(pd.DataFrame):
    """A data frame of probabilities that displays shaded, with the median-probability model bold.

    ``to_latex``, ``to_markdown``, ``to_csv`` and ``to_excel`` keep names as text, in the labels
    and in the cells: they escape what each format, or a spreadsheet, would otherwise run.
    """

    @property
    def _constructor(self) -> type["InclusionTable"]:
        return InclusionTable

    def _styled(self, escape: str) -> Any:
        styler = pd.DataFrame(self).style.format(precision=2, na_rep="", escape=escape)
        for axis in ("index", "columns"):
            styler.format_index(escape=escape, axis=axis)
            styler.format_index_names(escape=escape, axis=axis)
        return styler.map(lambda value: "font-weight: bold" if _is_likely(value) else "")

    def __repr__(self) -> str:
        return repr(_with_text(self, printable))

    def _repr_html_(self) -> str:
        return self._styled("html").map(_shade).to_html(table_attributes=f'class="{NO_MATHS}"')

    def to_latex(self, buf: Any = None, **options: Any) -> str | None:
        """A booktabs table; ``options`` go to ``Styler.to_latex``."""
        options = {"hrules": True, "convert_css": True, "multirow_align": "naive"} | options
        return self._styled("latex").to_latex(buf, **options)

    def to_markdown(self, buf: Any = None, *, index: bool = True, **options: Any) -> str | None:
        """A pipe table; ``options`` go to ``DataFrame.to_markdown``."""
        cells = _with_text(self, _escape_markdown).map(_markdown_cell)
        if index and not isinstance(cells.index, pd.RangeIndex):
            cells = cells.reset_index(allow_duplicates=True)
        if cells.columns.nlevels > 1:
            cells.columns = [_one_heading(levels) for levels in cells.columns]
        return cells.to_markdown(buf, index=False, **{"disable_numparse": True} | options)

    def to_csv(self, *arguments: Any, **options: Any) -> str | None:
        """As for any data frame, but a name that would be a formula gets a leading apostrophe."""
        return _with_text(self, _escape_formula).to_csv(*arguments, **options)

    def to_excel(self, excel_writer: Any, *, sheet_name: str = "Sheet1", **options: Any) -> None:
        """As for any data frame, but a name that looks like a formula stays text."""
        if not isinstance(excel_writer, pd.ExcelWriter):
            opening = {name: options.pop(name) for name in _WRITER_OPTIONS if name in options}
            with pd.ExcelWriter(excel_writer, **opening) as writer:
                self.to_excel(writer, sheet_name=sheet_name, **options)
        elif excel_writer.engine == "openpyxl":
            _write_sheet(self, excel_writer, sheet_name, options)
        else:
            escaped = _with_text(self, _escape_formula)
            escaped.to_excel(excel_writer, sheet_name=sheet_name, **options)


def _write_sheet(
    table: pd.DataFrame, writer: pd.ExcelWriter, sheet_name: str, options: dict[str, Any]
) -> None:
    """Mark the table's names as text after openpyxl has guessed; the sheet's own formulas stay."""
    names = set()

    def noted(text: str) -> str:
        name = printable(text)  # A workbook cannot hold control characters.
        names.add(name)
        return name

    _with_text(table, noted).to_excel(writer, sheet_name=sheet_name, **options)
    for row in writer.sheets[sheet_name].iter_rows():
        for cell in row:
            if cell.value in names:
                cell.data_type = "s"


def _with_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """A plain frame, with ``change`` applied to the text of its cells, labels and axes' names."""

    def changed(value: Any) -> Any:
        return change(value) if isinstance(value, str) else value

    frame = pd.DataFrame(table).map(changed).rename(index=changed, columns=changed)
    if isinstance(table.index, pd.RangeIndex):
        frame.index = table.index
    return frame.rename_axis(index=changed, columns=changed)


def _is_likely(value: Any) -> bool:
    return isinstance(value, float) and value > 0.5


def _shade(value: Any) -> str:
    if isinstance(value, float) and 0 <= value <= 1:
        return f"background-color: rgba(0, 114, 178, {0.5 * value:.2f})"
    return ""


def _escape_formula(text: str) -> str:
    return re.sub(r"^(?=\s*([=+\-@]|\{=))", "'", text)


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", " ".join(text.split()))


def _markdown_cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return ""
    return f"**{value:.2f}**" if _is_likely(value) else f"{value:.2f}"


def _one_heading(levels: tuple[Any, ...]) -> str:
    return ", ".join(str(level) for level in levels if level != "")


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
