"""The ways in which a download fails."""

import pandas as pd

from cryptobayes.errors import InputError


class DownloadError(OSError):
    """Some files could not be fetched. ``report`` is the table that :func:`download` returns."""

    report: pd.DataFrame


class NotOffered(InputError):
    """The source answered, and has no such data."""


class Rejected(OSError):
    """An API itself, and no firewall before it, calls a request invalid or not free."""


class Unavailable(OSError):
    """The host is silent or out of order, so its other files may fail too."""


class RateLimited(Unavailable):
    """The host asks for no more requests."""
