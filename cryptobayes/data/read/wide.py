"""Markets with a column per coin, or per coin and field, as in "Close BTC"."""

import re
from typing import NamedTuple

from cryptobayes.data.read.columns import STANDARD
from cryptobayes.data.read.headings import UNNAMED, role_of, simplified, with_role
from cryptobayes.data.read.samples import holds_numbers, sample
from cryptobayes.data.read.table import Table

type HeadingsByAsset = dict[str, dict[str, str]]

_FIELD_FIRST = re.compile(r"(?P<field>.+)[ _](?P<asset>[^ _]+)")
_ASSET_FIRST = re.compile(r"(?P<asset>[^ _]+)[ _](?P<field>.+)")
# Words that head a field, where other short words may be tickers.
_FIELD_WORDS = re.compile("price|close|volume|marketcap|^(open|high|low|value)$")


class _Field(NamedTuple):
    asset: str
    name: str
    tier: int


def wide_headings(table: Table) -> HeadingsByAsset | None:
    """Each asset's heading for each of its columns; None unless the table is laid out so."""
    headings = table.value_columns
    for pattern in (_FIELD_FIRST, _ASSET_FIRST):
        by_asset = _by_field(headings, pattern)
        if by_asset is not None:
            return by_asset
    if len(headings) < 2 or any(map(UNNAMED.fullmatch, headings)):
        return None
    has_fields = any(_FIELD_WORDS.search(simplified(heading)) for heading in headings)
    if has_fields or with_role(headings, "close"):
        return None
    for heading in headings:
        if not holds_numbers(table.cells[heading]) and sample(table.cells[heading]):
            return None
    return {heading: {"close": heading} for heading in headings}


def _by_field(headings: list[str], pattern: re.Pattern[str]) -> HeadingsByAsset | None:
    fields = {}
    for heading in headings:
        parts = pattern.fullmatch(heading)
        if parts is None:
            return None
        role = role_of(parts["field"])
        if role.name not in STANDARD:
            return None
        fields[heading] = _Field(parts["asset"], role.name, role.tier)
    by_asset: HeadingsByAsset = {}
    # A close comes before an adjusted close.
    for heading, field in sorted(fields.items(), key=lambda item: item[1].tier):
        by_asset.setdefault(field.asset, {}).setdefault(field.name, heading)
    has_closes = bool(by_asset) and all("close" in own for own in by_asset.values())
    return by_asset if has_closes else None
