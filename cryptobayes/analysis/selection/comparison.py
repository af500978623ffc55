"""Inclusion probabilities of several fits side by side, for notebooks, papers and spreadsheets."""

import re
from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from cryptobayes.analysis.selection.inclusion import inclusion
from cryptobayes.display import NO_MATHS, printable
from cryptobayes.errors import InputError
from cryptobayes.models.fitting.evidence import AGAINST, FOR, bayes_factor, verdicts
from cryptobayes.models.fitting.fit import Fit

FULL_COLOUR = 30.0  # a Bayes factor

# A table that was made by hand is read as if from a default fit.
_EVEN = 0.5
_USUAL_DRAWS = 4_000
_FONTS = {FOR: "font-weight: bold", AGAINST: "font-style: italic"}
_MARKDOWN_MARKS = {FOR: "**{}**", AGAINST: "*{}*", "": "{}"}
_PLAIN_MARKS = {FOR: "{} +", AGAINST: "{} -", "": "{}  "}
_WRITER_OPTIONS = ("engine", "engine_kwargs", "storage_options")


class _Source(NamedTuple):
    """What a column needs of its fit, to be marked."""

    name: Hashable
    prior: pd.Series  # by (equation, term)
    draws: int


class InclusionTable(pd.DataFrame):
    """A data frame of probabilities, each marked by what it says against its prior.

    A term that the data speak for is bold, or has a + in plain text. One that they speak against is
    in italics, or has a -. For the others they cannot tell. The shading is white at the prior.

    ``to_latex``, ``to_markdown``, ``to_csv`` and ``to_excel`` keep names as text, in the labels
    and in the cells: they escape what each format, or a spreadsheet, would otherwise run.
    """

    _metadata: ClassVar[list[str]] = ["_sources"]
    _sources: tuple[_Source, ...] = ()

    @property
    def _constructor(self) -> type["InclusionTable"]:
        return InclusionTable

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> Self:
        """pandas calls this on each result. A join of several tables knows all their priors."""
        super().__finalize__(other, method, **options)
        if not isinstance(other, pd.DataFrame) and hasattr(other, "input_objs"):
            tables = other.input_objs
            self._sources = tuple(one for each in tables for one in getattr(each, "_sources", ()))
        return self

    def bayes_factors(self) -> pd.DataFrame:
        """Of each cell; NaN for text, and where a new shape hides which prior is whose."""
        priors = {}
        for source in self._sources:
            for row, prior in source.prior.items():
                priors[row, source.name] = priors[source.name, row] = prior
        distinct = set(priors.values()) or {_EVEN}
        common = distinct.pop() if len(distinct) == 1 else np.nan
        prior = [priors.get((row, name), common) for row in self.index for name in self.columns]
        draws = min((source.draws for source in self._sources), default=_USUAL_DRAWS)
        values = pd.DataFrame(self).map(lambda x: x if isinstance(x, float) else np.nan)
        probability = values.where((values >= 0) & (values <= 1))
        factors = bayes_factor(probability, np.reshape(prior, self.shape), draws)
        return pd.DataFrame(factors, self.index, self.columns)

    def _marked(self, change: Callable[[str], str], marks: Mapping[str, str]) -> pd.DataFrame:
        """As text, with each probability put into the template for its verdict."""

        def cell(value: Any, verdict: str) -> str:
            if not isinstance(value, float):
                return str(value)
            return "" if np.isnan(value) else marks.get(verdict, marks[""]).format(f"{value:.2f}")

        text = _with_text(self, change)
        cells = np.vectorize(cell, otypes=[object])(text.to_numpy(object), self._verdicts())
        return pd.DataFrame(cells, text.index, text.columns)

    def _verdicts(self) -> np.ndarray:
        return verdicts(self.bayes_factors())

    def _styled(self, escape: str) -> Any:
        styler = pd.DataFrame(self).style.format(precision=2, na_rep="", escape=escape)
        for axis in ("index", "columns"):
            styler.format_index(escape=escape, axis=axis)
            styler.format_index_names(escape=escape, axis=axis)
        fonts = np.vectorize(lambda verdict: _FONTS.get(verdict, ""), otypes=[object])
        return styler.apply(lambda _: fonts(self._verdicts()), axis=None)

    def as_text(self) -> pd.DataFrame:
        """Each probability as text, with its mark."""
        return self._marked(printable, _PLAIN_MARKS)

    def __repr__(self) -> str:
        return repr(self.as_text())

    def _repr_html_(self) -> str:
        shades = strength(self.bayes_factors()).map(_shade)
        styler = self._styled("html").apply(lambda _: shades, axis=None)
        return styler.to_html(table_attributes=f'class="{NO_MATHS}"')

    def to_latex(self, buf: Any = None, **options: Any) -> str | None:
        """A booktabs table; ``options`` go to ``Styler.to_latex``."""
        options = {"hrules": True, "convert_css": True, "multirow_align": "naive"} | options
        return self._styled("latex").to_latex(buf, **options)

    def to_markdown(self, buf: Any = None, *, index: bool = True, **options: Any) -> str | None:
        """A pipe table; ``options`` go to ``DataFrame.to_markdown``."""
        cells = self._marked(_escape_markdown, _MARKDOWN_MARKS)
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


def strength(factors: pd.DataFrame) -> pd.DataFrame:
    """Bayes factors on a log scale from -1 to 1, for colours."""
    return np.log(factors.clip(1 / FULL_COLOUR, FULL_COLOUR)) / np.log(FULL_COLOUR)


def _shade(strength: float) -> str:
    if np.isnan(strength):
        return ""
    colour = "0, 114, 178" if strength > 0 else "213, 94, 0"
    return f"background-color: rgba({colour}, {0.5 * abs(strength):.2f})"


def _escape_formula(text: str) -> str:
    return re.sub(r"^(?=\s*([=+\-@]|\{=))", "'", text)


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", " ".join(text.split()))


def _one_heading(levels: tuple[Any, ...]) -> str:
    return ", ".join(str(level) for level in levels if level != "")


def side_by_side(tables: Mapping[Any, pd.DataFrame]) -> InclusionTable:
    """Line up the results of :func:`inclusion`, keeping each equation's rows together."""
    joined = pd.concat({name: each["probability"] for name, each in tables.items()}, axis=1)
    equation = pd.factorize(joined.index.get_level_values("equation"))[0]
    table = InclusionTable(joined.iloc[np.argsort(equation, kind="stable")])
    table._sources = tuple(
        _Source(name, each["prior"], each.attrs.get("draws", _USUAL_DRAWS))
        for name, each in tables.items()
    )
    return table


def compare_inclusion(fits: Mapping[Any, Fit]) -> InclusionTable:
    """Inclusion probabilities of any fits: a column for each, NaN where a term is no candidate.

    Tuples as names, such as ``("BTC", "2017")``, give the columns several levels.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('Name the fits to compare, as in {"BTC": fit, "ETH": other_fit}.')
    return side_by_side({name: inclusion(fit) for name, fit in fits.items()})
