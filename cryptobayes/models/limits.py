"""Limits on size, which refuse a request before its arrays fill the memory."""

from cryptobayes.errors import InputError

# As 8-byte numbers this is 400 MB, and a job holds a few copies.
MAX_STORED_VALUES = 50_000_000
MAX_HORIZON = 10_000


def check_storage(n_values: int, what: str) -> None:
    """Refuse an array of more than ``MAX_STORED_VALUES``."""
    if n_values > MAX_STORED_VALUES:
        raise InputError(
            f"{what} would hold {n_values:,} values; the limit is {MAX_STORED_VALUES:,}. "
            "Ask for fewer."
        )
