"""What a column's heading says that it holds, whatever its case, accents, spacing or unit."""

import re
import unicodedata
from collections.abc import Iterable

from cryptobayes.errors import InputError

# Each role has tiers of headings, and a heading of an earlier tier wins.
_TIERS = {
    "date": (
        "date day data datum fecha dia tag observationdate tradedate",
        "time timestamp datetime ts dt period unix unixtime unixtimestamp epoch opentime timeopen "
        "snappedat",
    ),
    "asset": ("asset", "symbol ticker", "coin slug pair", "name id currency"),
    "open": ("open openprice abertura apertura eroffnung ouverture otwarcie",),
    "high": ("high highprice maxima maximo hoch plushaut najwyzszy",),
    "low": ("low lowprice minima minimo tief plusbas najnizszy",),
    "close": (
        "close closeprice closingprice closelast last ultimo fechamento cierre zuletzt schluss "
        "schlusskurs dernier cloture zamkniecie",
        "adjclose adjustedclose",
        "price prices preco precio preis prix kurs",
    ),
    "volume": (
        "volumeusd volumeusdt volumeto quotevolume quoteassetvolume",
        "volume vol totalvolume totalvolumes volume24h 24hvolume volumen wolumen",
    ),
    "market_cap": ("marketcap marketcaps marketcapusd marketcapitalization mcap cap",),
}
_ROLES = {
    word: (role, tier)
    for role, tiers in _TIERS.items()
    for tier, words in enumerate(tiers)
    for word in words.split()
}


def simplified(heading: str) -> str:
    """Keep only letters and digits, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", heading).casefold()))


def snake_case(heading: str) -> str:
    """Write "Active Addresses" and "activeAddresses" as "active_addresses"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading).lower()
    return re.sub(r"[\s-]+", "_", words)


def role_of(heading: str) -> tuple[str | None, int]:
    """The role that a heading names, if any, and its tier."""
    without_unit = re.sub(r"[(\[].*[)\]]", "", heading)
    return _ROLES.get(simplified(heading)) or _ROLES.get(simplified(without_unit), (None, 0))


def with_role(headings: Iterable[str], role: str) -> list[str]:
    """The headings that name ``role`` best."""
    tiers = {heading: role_of(heading)[1] for heading in headings if role_of(heading)[0] == role}
    return [heading for heading, tier in tiers.items() if tier == min(tiers.values())]


def find_heading(headings: Iterable[str], wanted: object, source: str) -> str:
    """The heading that the user means by ``wanted``."""
    headings = list(headings)
    if str(wanted) in headings:
        return str(wanted)
    alike = [heading for heading in headings if simplified(heading) == simplified(str(wanted))]
    if len(alike) != 1:
        raise InputError(f"{source} has no column {wanted!r}. Choose from {listed(headings)}.")
    return alike[0]


def listed(headings: Iterable[str]) -> str:
    """Show headings in a message."""
    shown = [repr(heading[:40]) for heading in headings]
    return ", ".join(shown[:60]) + (", ..." if len(shown) > 60 else "")
