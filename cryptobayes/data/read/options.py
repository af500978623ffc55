"""The readers' arguments."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cryptobayes.checks import check_choice
from cryptobayes.data.calendar import DAY
from cryptobayes.data.dating import STAMPS
from cryptobayes.errors import InputError

_CHOICES = {"decimal": (".", ","), "stamp": STAMPS, "duplicates": ("first", "last")}
_STEPS = {"daily": DAY, "hourly": pd.Timedelta(hours=1)}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments that settle what a file leaves in doubt; see :func:`read_series`."""

    frequency: str = "daily"
    date_column: str | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    decimal: str | None = None
    stamp: str | None = None
    timezone: str | None = None
    duplicates: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(getattr(self, name), name, allowed)
        if not isinstance(self.dayfirst, bool | None):
            raise InputError(f"dayfirst must be True or False, not {self.dayfirst!r}.")
        try:
            pd.Timestamp(0, tz=self.timezone)
        except (KeyError, TypeError, ValueError, OSError):
            raise InputError(
                f"timezone={self.timezone!r} is unknown. Write it like 'Europe/Berlin'."
            ) from None
        if not self.step >= pd.Timedelta(seconds=1) or DAY % self.step:
            raise InputError(
                "frequency must be 'daily', 'hourly' or a step that divides a day, such as '15min' "
                f"or '4h', not {self.frequency!r}. For longer periods, use cb.resample."
            )

    @cached_property
    def step(self) -> pd.Timedelta:
        """The length of a row of the result."""
        text = str(self.frequency)
        # The second form is that of a calendar's name, such as "15-minute".
        return _STEPS.get(text) or pd.to_timedelta(text.replace("-", " "), errors="coerce")
