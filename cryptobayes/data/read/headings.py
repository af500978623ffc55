"""What a column's heading says that it holds, whatever its case, accents, spacing or unit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from cryptobayes.errors import InputError

# Each role has tiers of headings, and a heading of an earlier tier wins.
_TIERS = {
    "date": (
        "date day data datum fecha dia tag observationdate tradedate 日期 日付 날짜 일자",
        "time timestamp datetime ts dt period unix unixtime unixtimestamp epoch opentime timeopen "
        "snappedat closetime timeclose starttime endtime weekstart weekstarting weekbeginning "
        "weekend weekending periodstart periodend 时间 時間 日時",
    ),
    "asset": ("asset", "symbol ticker", "coin slug pair", "name id currency"),
    "open": (
        "open openprice abertura apertura eroffnung ouverture otwarcie 开盘 开盘价 始値 시가",
    ),
    "high": ("high highprice maxima maximo hoch plushaut najwyzszy 最高 最高价 高値 고가",),
    "low": ("low lowprice minima minimo tief plusbas najnizszy 最低 最低价 安値 저가",),
    "close": (
        "close closeprice closingprice closelast last ultimo fechamento cierre zuletzt schluss "
        "schlusskurs dernier cloture zamkniecie 收盘 收盘价 終値 종가",
        "adjclose adjustedclose",
        "price prices preco precio preis prix kurs",
    ),
    "volume": (
        "volumeusd volumeusdt volumeto quotevolume quoteassetvolume",
        "volume vol totalvolume totalvolumes volume24h 24hvolume volumen wolumen "
        "成交量 出来高 거래량",
    ),
    "market_cap": ("marketcap marketcaps marketcapusd marketcapitalization mcap cap",),
}
# Headings that are made up for columns without one.
UNNAMED = re.compile(r"\(\d+\)|Unnamed: \d+|index")


class Role(NamedTuple):
    """What a heading names, such as "close", and how well: tier 0 is best."""

    name: str | None
    tier: int


def simplified(heading: str) -> str:
    """Keep only letters and digits, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", heading).casefold()))


def snake_case(heading: str) -> str:
    """Write "Active Addresses" and "activeAddresses" as "active_addresses"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading).lower()
    return re.sub(r"[\s-]+", "_", words)


_ROLES = {
    simplified(word): Role(name, tier)
    for name, tiers in _TIERS.items()
    for tier, words in enumerate(tiers)
    for word in words.split()
}


@lru_cache(1024)
def role_of(heading: str) -> Role:
    """The role that a heading names. Its name is None if there is none."""
    without_unit = re.sub(r"[(\[].*[)\]]", "", heading)
    return _ROLES.get(simplified(heading)) or _ROLES.get(simplified(without_unit), Role(None, 0))


def with_role(headings: Iterable[str], role: str) -> list[str]:
    """The headings that name ``role`` best."""
    tiers = {each: role_of(each).tier for each in headings if role_of(each).name == role}
    return [heading for heading, tier in tiers.items() if tier == min(tiers.values())]


def find_heading(headings: Iterable[str], wanted: object, source: str) -> str:
    """The heading that the user means by ``wanted``, which may be a place such as "(2)"."""
    headings = list(headings)
    if str(wanted) in headings:
        return str(wanted)
    alike = [heading for heading in headings if simplified(heading) == simplified(str(wanted))]
    if len(alike) == 1:
        return alike[0]
    by_place = {f"({place})": heading for place, heading in enumerate(headings, 1)}
    if str(wanted) in by_place:
        return by_place[str(wanted)]
    raise InputError(f"{source} has no column {wanted!r}. Choose from {listed(headings)}.")


def distinct(headings: list[str]) -> list[str]:
    """Number blank and repeated headings by their place."""
    headings = [" ".join(heading.split()) for heading in headings]
    counts = Counter(headings)
    return [
        heading if heading and counts[heading] == 1 else f"{heading} ({place})".lstrip()
        for place, heading in enumerate(headings, 1)
    ]


def listed(headings: Iterable[str]) -> str:
    """Show headings in a message."""
    shown = [repr(heading[:40]) for heading in headings]
    text = ", ".join(shown[:60]) + (", ..." if len(shown) > 60 else "")
    # Other legacy encodings come out of Windows-1252 as runs of accents and signs.
    if re.search("[\xa1-\xff][\xa1-\u2122]{2}", text):
        return f"{text} (if these are garbled, pass encoding=, such as 'gb18030' or 'cp1251')"
    return text
