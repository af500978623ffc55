"""Numbers as people write them: decimal commas, thousands marks, currencies and missing marks."""

import numbers
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

_MISSING = (
    *("", ".", "..", "...", "-", "--", "---", "?", "na", "n/a", "n.a.", "n/d", "nd", "nan", "nat"),
    *("null", "none", "nil", "missing", "<na>", "\\n", "#n/a", "#na", "#n/a n/a", "#nv"),
    *("#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!"),
)
# Not Unicode normalisation, which would turn a footnote's superscript into a digit.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u00a0\u202f\u2009\u3000\u2212\u2013\u2014\u2019", "    ---'", "\u200b\u200e\u200f\ufeff"
)
_CURRENCY = r"(?:US|R|A|C|HK)?[$€£¥₹₩₽₺₿]|USDT?|EUR|GBP|JPY|CNY|CHF|BRL|PLN|zł"
_EXPONENTS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "T": "e12", "%": "e-2"}
_LOOKS_NUMERIC = re.compile(
    rf"[-+( ]*(?:{_CURRENCY})?[-+ ]*[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+|[kKMBT%])? ?(?:{_CURRENCY})?\)?"
    "|<1"
)


def _grammar(decimal: str, thousands: str) -> str:
    group = rf"[{thousands}' ][0-9]{{3}}"
    indian_group = rf"[{thousands}][0-9]{{2}}"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{group})*|(?:{indian_group})*){group})"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_GRAMMAR = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def plain(cell: str) -> str:
    """Replace full-width characters and typographic spaces and dashes with ASCII."""
    return (cell if cell.isascii() else cell.translate(_PLAIN)).strip()


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in any notation."""
    return _LOOKS_NUMERIC.fullmatch(plain(cell)) is not None


def as_text(column: pd.Series) -> pd.Series:
    """Return the cells as plain text, with NaN for every mark of a missing value."""
    text = column.astype("str").str.strip()
    foreign = text.notna() & ~text.str.isascii()
    if foreign.any():
        text = text.mask(foreign, text[foreign].map(plain))
    return text.mask(text.str.lower().isin(_MISSING))


def stated(cells: pd.Series) -> list[str]:
    """The cells of :func:`as_text` that are not missing. On a few cells this is much faster."""
    texts = (plain(cell) for cell in cells.astype("str").tolist() if isinstance(cell, str))
    return [text for text in texts if text.lower() not in _MISSING]


def split_typed(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Separate the cells that a spreadsheet or frame stores as numbers from those that are text."""
    if column.dtype.kind in "biuf":
        return column.astype(float), pd.Series(dtype="str")
    if column.dtype == "str":
        return pd.Series(np.nan, column.index), as_text(column).dropna()
    cells = column.astype(object)
    typed = cells.map(lambda cell: isinstance(cell, numbers.Real | Decimal)).astype(bool)
    return cells.where(typed).astype(float), as_text(cells[~typed]).dropna()


def bare(text: pd.Series) -> pd.Series:
    """Drop currency signs, and write brackets as a minus and K, M, B, T and % as exponents."""
    if text.str.fullmatch(r"[-+0-9.,eE]*").all():
        return text
    # Google Trends writes this for a share above 0 that would round to it.
    text = text.replace("<1", "5e-1")
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    text = text.str.replace(rf"^([-+]?) ?(?:{_CURRENCY}) *", r"\1", regex=True)
    text = text.str.replace(rf" *(?:{_CURRENCY})$", "", regex=True)
    for suffix, exponent in _EXPONENTS.items():
        text = text.str.replace(rf" ?{suffix}$", exponent, regex=True)
    return text


def currencies(text: pd.Series) -> list[str]:
    """Up to two different currency signs that appear in the cells."""
    found: list[str] = []
    text = text[text.str.contains(_CURRENCY)]
    while len(text) and len(found) < 2:
        found.append(re.findall(_CURRENCY, text.iloc[0])[0])
        text = text[~text.str.contains(found[-1], regex=False)]
    return found


def fits(text: pd.Series, decimal: str) -> pd.Series:
    """Which bare cells are numbers if ``decimal`` is the decimal mark."""
    return text.str.fullmatch(_GRAMMAR[decimal])


def decimal_mark(text: pd.Series) -> str | None:
    """The decimal mark that most bare cells insist on, or None if they all allow both."""
    with_point = fits(text, ".").sum()
    with_comma = fits(text, ",").sum()
    if with_point == with_comma:
        return None
    return "." if with_point > with_comma else ","


def to_floats(text: pd.Series, decimal: str) -> np.ndarray:
    """Convert bare cells that fit ``decimal``."""
    thousands = "[,' ]" if decimal == "." else "[.' ]"
    return _cast(text.str.replace(thousands, "", regex=True).str.replace(",", "."))


def clean_floats(column: pd.Series) -> np.ndarray | None:
    """Convert a text column at once if a program wrote it, and leaves no doubt; otherwise None."""
    if column.dtype != "str":
        return None
    try:
        values = _cast(column.mask(column == ""))
    except pa.ArrowInvalid:
        return None
    settled = any(map(needs_point, column.head(200).dropna().tolist()))
    return values if settled or not column.str.contains(".", regex=False).any() else None


def needs_point(cell: str) -> bool:
    """Whether a cell is a plain number only if the point is its decimal mark."""
    if "." not in cell or "," in cell:
        return False
    return bool(re.fullmatch(_GRAMMAR["."], cell)) and not re.fullmatch(_GRAMMAR[","], cell)


def _cast(text: pd.Series) -> np.ndarray:
    # Arrow rounds correctly, where pd.to_numeric can miss by one in the last place.
    return np.array(pa.array(text).cast(pa.float64()))
