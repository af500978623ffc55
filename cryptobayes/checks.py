"""Checks on arguments, and limits that refuse a request before its arrays fill the memory."""

import numbers
from collections.abc import Collection

import numpy as np
import pandas as pd

from cryptobayes.errors import InputError

# As 8-byte numbers this is 400 MB, and a job holds a few copies.
MAX_STORED_VALUES = 50_000_000
MAX_HORIZON = 10_000


def label(value: object) -> str:
    """Show an index entry in a message."""
    if not isinstance(value, pd.Timestamp):
        return f"row {value!r}"
    if value == value.normalize():
        return f"{value:%Y-%m-%d}"
    return f"{value:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def check_count(value: object, name: str, lowest: int, highest: int) -> None:
    """Refuse anything but a whole number from ``lowest`` to ``highest``."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (whole and lowest <= value <= highest):  # type: ignore[operator]
        raise InputError(
            f"{name} must be a whole number from {lowest:,} to {highest:,}, not {value!r}."
        )


def check_amount(value: object, name: str) -> None:
    """Refuse anything but a finite number that is not negative."""
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Real) and 0 <= float(value) < np.inf
    ):
        raise InputError(f"{name} must be a number, 0 or above, not {value!r}.")


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    """Refuse anything but one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_positive(value: object, name: str) -> None:
    """Refuse anything but a finite number above 0."""
    if not (isinstance(value, numbers.Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")


def check_storage(n_values: int, what: str) -> None:
    """Refuse an array of more than ``MAX_STORED_VALUES``."""
    if n_values > MAX_STORED_VALUES:
        raise InputError(
            f"{what} would hold {n_values:,} values; the limit is {MAX_STORED_VALUES:,}. "
            "Ask for fewer."
        )
