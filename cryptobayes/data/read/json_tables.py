"""The table in a saved reply of a web service, or in a frame that was saved as JSON."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from cryptobayes.data.read.files import unpacked_name
from cryptobayes.data.read.header import count_values
from cryptobayes.data.read.headings import listed
from cryptobayes.errors import InputError

_DEEPEST = 6


def json_table(text: str, path: Path, sheet: str | int | None) -> pd.DataFrame:
    """Find the one table in JSON or JSON Lines. ``sheet`` names it if there are several."""
    tables = _tables(_parse(text, path), "", _DEEPEST)
    if not tables:
        raise InputError(f"{path} holds no table. It needs a list of records or of arrays.")
    chosen = [name for i, name in enumerate(tables) if sheet in (None, i, name)]
    if len(chosen) != 1:
        raise InputError(f"{path} has the tables {listed(tables)}. Choose one with sheet=.")
    # A list in a cell is no number, and as text it gets the error that other such cells get.
    return tables[chosen[0]].map(lambda cell: str(cell) if isinstance(cell, list | dict) else cell)


def _parse(text: str, path: Path) -> Any:
    try:
        if unpacked_name(path).suffix.lower() != ".json":
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not whole JSON ({error}). If it has a record on each line, "
            "end its name with .jsonl."
        ) from None


def _tables(node: Any, name: str, depth: int) -> dict[str, pd.DataFrame]:
    """The tables in ``node``, by the keys that lead to them."""
    table = _from_list(node) if isinstance(node, list) else _from_object(node)
    if table is not None:
        return {name: table}
    found: dict[str, pd.DataFrame] = {}
    if isinstance(node, dict) and depth:
        for key, child in node.items():
            found |= _tables(child, f"{name}.{key}".lstrip("."), depth - 1)
    return found


def _all_are(kind: type, values: Any) -> bool:
    return len(values) > 0 and all(isinstance(value, kind) for value in values)


def _is_data(cells: Any) -> bool:
    """Whether a row has a date or number in it, unlike headings and descriptions of fields."""
    return count_values([str(cell) for cell in cells]) > 0


def _from_list(rows: list[Any]) -> pd.DataFrame | None:
    if _all_are(dict, rows) and _is_data(rows[0].values()):
        # "quote.USD.close" becomes "close", unless that makes two headings alike.
        table = pd.json_normalize(rows)
        short = table.columns.map(lambda heading: heading.rpartition(".")[2])
        return table if short.has_duplicates else table.set_axis(short, axis=1)
    if not _all_are(list, rows):
        return None
    table = pd.DataFrame(rows)
    if _is_data(rows[0]):
        return table.set_axis([f"({i + 1})" for i in table.columns], axis=1)
    return table.iloc[1:].set_axis(table.iloc[0].map(str), axis=1).reset_index(drop=True)


def _from_object(node: Any) -> pd.DataFrame | None:
    if not isinstance(node, dict) or not node:
        return None
    if {"columns", "data"} <= node.keys() and isinstance(node["data"], list):
        return _from_split(node)
    if _are_dates(node):
        rows = [row if isinstance(row, dict) else {"value": row} for row in node.values()]
        return pd.DataFrame(rows, pd.Index(list(node), name="date"))
    if all(map(_is_column, node.values())):
        return _indexed(pd.DataFrame(node))
    lists = {key: value for key, value in node.items() if isinstance(value, list) and value}
    if len(lists) < 2:
        return None
    if all(_are_pairs(pairs) for pairs in lists.values()):
        columns = {key: {str(at): each for at, each in pairs} for key, pairs in lists.items()}
        return _indexed(pd.DataFrame(columns))
    is_flat = not any(isinstance(column[0], list | dict) for column in lists.values())
    if is_flat and len(set(map(len, lists.values()))) == 1:
        return pd.DataFrame(lists)
    return None


def _are_dates(node: dict[str, Any]) -> bool:
    """Whether the keys are dates, epochs or the numbers of rows."""
    return bool(node) and all(_is_data([key]) for key in node)


def _is_column(node: Any) -> bool:
    return isinstance(node, dict) and _are_dates(node) and not _all_are(dict, node.values())


def _are_pairs(rows: list[Any]) -> bool:
    return _all_are(list, rows) and all(len(row) == 2 and _is_data(row[:1]) for row in rows)


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    """Keep an index that holds stamps, and drop one that counts rows."""
    are_row_numbers = all(len(str(key)) < 8 and str(key).isdigit() for key in table.index)
    if are_row_numbers:
        return table.reset_index(drop=True)
    return table.rename_axis("timestamp")


def _from_split(node: dict[str, Any]) -> pd.DataFrame | None:
    """pandas' orient="split": the headings, the rows and the index in separate lists."""
    if not _all_are(list, node["data"]) or not isinstance(node["columns"], list):
        return None
    table = pd.DataFrame(node["data"])
    index = node.get("index", table.index.tolist())
    if not isinstance(index, list) or table.shape != (len(index), len(node["columns"])):
        return None
    table = table.set_axis(list(map(str, node["columns"])), axis=1)
    return _indexed(table.set_axis(list(map(str, index))))
