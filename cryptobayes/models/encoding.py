"""A model as JSON and plain arrays, and back. Decoding builds records, and imports nothing."""

import dataclasses
import datetime
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from cryptobayes.data.calendar import Calendar
from cryptobayes.data.panel.cross_sections import CrossSections, Rows
from cryptobayes.data.panel.pairing import Contents
from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import InputError
from cryptobayes.models.own_classes import UnknownClassError, is_full_name, own_class, own_name

# The records' names and fields are the file format. Where their classes live is not.
RECORDS: dict[str, Any] = {}
_NAMES: dict[type, str] = {}
_ADDED: dict[str, Mapping[str, Any]] = {}

_BUILDERS: dict[str, Any] = {
    "Panel": lambda contents: Panel._of(contents),
    "DataFrame": pd.DataFrame,
    "MixedFrame": lambda parts, columns: pd.concat(parts, axis=1).set_axis(columns, axis=1),
    "Series": pd.Series,
    "MultiIndex": pd.MultiIndex.from_arrays,
    "Index": pd.Index,
    "Timestamp": lambda text: pd.Timestamp(text),
    "Timedelta": lambda text: pd.Timedelta(text),
    "Offset": lambda code: to_offset(code),
    "Dates": lambda ticks, unit: ticks.view(unit),
    "Labels": lambda items: pd.Index(list(items), tupleize_cols=False).to_numpy(),
    "List": lambda items: list(items),
    "Mapping": lambda items: dict(items),
}


def record[T: type](name: str, added: Mapping[str, Any] | None = None) -> Callable[[T], T]:
    """Register a dataclass or a named tuple, so that saved fits may hold it.

    A user's own classes need no registering, unless their files should survive a move to another
    module.

    Parameters
    ----------
    name
        What files call it.
    added
        For each field that older files lack, the value that stands for what they meant.
    """

    def register(kind: T) -> T:
        holder = RECORDS.get(name, kind)
        is_same = (holder.__module__, holder.__qualname__) == (kind.__module__, kind.__qualname__)
        if not is_same or name in _BUILDERS or name == "Array" or is_full_name(name):
            raise InputError(f"The record name {name!r} is taken. Choose another, with no colon.")
        RECORDS[name] = kind
        _NAMES[kind] = name
        _ADDED[name] = added or {}
        return kind

    return register


# The data layer knows nothing of saved fits, so its records are registered here.
record("Calendar")(Calendar)
record("PanelContents", added=Contents._field_defaults)(Contents)
record("CrossSections")(CrossSections)
record("Rows")(Rows)


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Describe ``value`` in JSON's types. Its numeric arrays are added to ``arrays``, by name."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"type": "Array", "name": name}
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in (tuple, range):
        return [encode(item, arrays) for item in value]
    kind, fields = _parts(value)
    return {"type": kind, "fields": {key: encode(part, arrays) for key, part in fields.items()}}


def _parts(value: Any) -> tuple[str, Mapping[str, Any]]:
    """The name of a value's builder, and that builder's arguments."""
    name = _NAMES.get(type(value)) or own_name(type(value))
    if name is not None:
        return name, _fields(value)
    match value:
        case Panel():
            return "Panel", {"contents": value.contents}
        case pd.DataFrame() if value.dtypes.nunique() > 1:
            parts = tuple(column for _, column in value.items())
            return "MixedFrame", {"parts": parts, "columns": value.columns}
        case pd.DataFrame():
            return "DataFrame", {
                "data": value.to_numpy(),
                "index": value.index,
                "columns": value.columns,
            }
        case pd.Series():
            return "Series", {"data": value.to_numpy(), "index": value.index, "name": value.name}
        case pd.MultiIndex():
            levels = tuple(value.get_level_values(i) for i in range(value.nlevels))
            return "MultiIndex", {"arrays": levels}
        case pd.Index():
            return "Index", {"data": value.to_numpy(), "name": value.name}
        case datetime.date() | np.datetime64():
            return "Timestamp", {"text": pd.Timestamp(value).isoformat()}
        case datetime.timedelta():
            return "Timedelta", {"text": pd.Timedelta(value).isoformat()}
        case pd.offsets.BaseOffset():
            return "Offset", {"code": value.freqstr}
        case np.ndarray() if value.dtype.kind in "Mm":
            return "Dates", {"ticks": value.view(np.int64), "unit": str(value.dtype)}
        case np.ndarray() if value.ndim == 1:
            return "Labels", {"items": tuple(value.tolist())}
        case list():
            return "List", {"items": tuple(value)}
        case Mapping():
            return "Mapping", {"items": tuple(value.items())}
    raise InputError(f"The model holds a {type(value).__name__}, which cannot be saved: {value!r}.")


def _fields(value: Any) -> dict[str, Any]:
    """The arguments that would build a named tuple or a dataclass again."""
    if not dataclasses.is_dataclass(value):
        return value._asdict()
    fields = dataclasses.fields(value)
    return {field.name: getattr(value, field.name) for field in fields if field.init}


def decode(description: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo :func:`encode`."""
    if isinstance(description, list):
        return tuple(decode(item, arrays) for item in description)
    if not isinstance(description, dict):
        return description
    if description["type"] == "Array":
        return arrays[description["name"]]
    fields = {key: decode(part, arrays) for key, part in description["fields"].items()}
    name = description["type"]
    if name in RECORDS:
        return RECORDS[name](**{**_ADDED[name], **fields})
    if is_full_name(name):
        return own_class(name)(**fields)
    if name not in _BUILDERS:
        raise UnknownClassError(
            f"It holds the record {name!r}. Import the module that registers that before cb.load; "
            "if none does, the file is damaged."
        )
    return _BUILDERS[name](**fields)
