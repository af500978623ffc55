"""What a table's headings say of its stamps, and of how its columns add up over time."""

import re
from collections.abc import Mapping
from typing import Literal

import pandas as pd

from cryptobayes.data.dating import Clues
from cryptobayes.data.read.headings import Role, role_of, simplified
from cryptobayes.data.read.table import Table

_PRICE = Role("close", 2)
_WITHIN_BAR = {"open": "first", "high": "max", "low": "min"}
_FLOW = re.compile(r"vol(?!at)|trades|tradecount|turnover|^count$")


def find_clues(table: Table, headings: Mapping[str, str]) -> Clues:
    """The clues in a table, whose ``headings`` for the columns of the result are known."""
    roles = [role_of(heading) for heading in table.value_columns]
    bars = any(
        role.name in _WITHIN_BAR or (role.name == "close" and role != _PRICE) for role in roles
    )
    bars = bars or not _WITHIN_BAR.keys().isdisjoint(headings)
    are_periods = isinstance(table.cells[table.date_column].dtype, pd.PeriodDtype)
    return Clues(
        name=table.name,
        bars=bars,
        lone_price=None if bars else _lone_price(table),
        heading_says="end" if are_periods else _heading_says(table.date_column),
        settled=table.settled,
    )


def _lone_price(table: Table) -> str | None:
    for heading in table.value_columns:
        if "price" in simplified(heading) or role_of(heading) == _PRICE:
            return heading
    # Snapshots of several coins have nothing but the coins' names over them.
    if simplified(table.date_column) in ("timestamp", "snappedat"):
        columns = table.numeric_columns
        is_named = any(role_of(each).name or simplified(each) == "value" for each in columns)
        if len(columns) > 1 and not is_named:
            return columns[0]
    return None


def _heading_says(heading: str) -> Literal["start", "end"] | None:
    if re.search("open|start|begin", simplified(heading)):
        return "start"
    if re.search("close|(?<![ck]al)end", simplified(heading)):
        return "end"
    return None


def how_to_combine(name: str, heading: str) -> str:
    """How the bars of a day give its value in a column: as pandas' aggregations are named."""
    role = name if name in (*_WITHIN_BAR, "close", "volume") else role_of(heading).name
    if role in _WITHIN_BAR:
        return _WITHIN_BAR[role]
    if "24h" in simplified(heading):
        return "last"
    return "sum" if role == "volume" or _FLOW.search(simplified(heading)) else "last"
