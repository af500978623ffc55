"""How models and results show themselves: as text in a terminal, and as HTML in a notebook."""

from __future__ import annotations

import html
import textwrap
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 100
_MAX_ROWS = 40
_ROWS_IF_CUT = 10
# Notebooks typeset whatever lies between two dollar signs, except under these classes.
NO_MATHS = "tex2jax_ignore mathjax_ignore"


class Summarised(ABC):
    """Shows a few lines and tables. Names in them stay text, whatever characters they hold."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The lines of the summary, of which the first is its title."""

    def _tables(self) -> dict[str, pd.DataFrame]:
        """The tables that follow the lines, by caption."""
        return {}

    def __repr__(self) -> str:
        return as_text(self.describe(), self._tables())

    def _repr_html_(self) -> str:
        return as_html(self.describe(), self._tables())


def as_text(lines: list[str], tables: dict[str, pd.DataFrame]) -> str:
    """A title, the other lines indented, and then each table under its caption."""
    title, *others = map(printable, lines)
    wrapper = textwrap.TextWrapper(_WIDTH, "  ", "    ", break_on_hyphens=False)
    parts = [title, *map(wrapper.fill, others)]
    for caption, table in tables.items():
        text = _shown(table).to_string(**_layout(table), line_width=_WIDTH)
        parts += ["", printable(caption), text]
    return "\n".join(parts)


def as_html(lines: list[str], tables: dict[str, pd.DataFrame]) -> str:
    """The same for a notebook."""
    title, *others = (html.escape(printable(line)) for line in lines)
    items = "".join(f"<li>{line}</li>" for line in others)
    parts = [f"<strong>{title}</strong>"]
    if items:
        parts.append(f"<ul>{items}</ul>")
    for caption, table in tables.items():
        markup = _shown(table).to_html(**_layout(table), border=0)
        parts += [f"<p><em>{html.escape(printable(caption))}</em></p>", markup]
    return f'<div class="{NO_MATHS}">{"".join(parts)}</div>'


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    def name(label: object) -> object:
        return printable(label) if isinstance(label, str) else label

    return table.rename(index=name, columns=name)


def _layout(table: pd.DataFrame) -> dict[str, object]:
    rows = _ROWS_IF_CUT if len(table) > _MAX_ROWS else None
    return {"float_format": _number, "na_rep": "", "max_rows": rows}


def _number(value: float) -> str:
    """Four significant digits, or all those before the point."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
