"""Categorical covariates, as a dummy for each level but the first."""

from collections.abc import Mapping

import pandas as pd

from cryptobayes.checks import label
from cryptobayes.errors import InputError

type Levels = Mapping[str, tuple[str, ...]]

MAX_LEVELS = 100


def find_levels(frame: pd.DataFrame | pd.Series) -> dict[str, tuple[str, ...]]:
    """The levels that occur in each column of dtype "category", in that column's order."""
    levels = {}
    for name, column in pd.DataFrame(frame).items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            used = tuple(map(str, column.cat.remove_unused_categories().cat.categories))
            if not 2 <= len(used) <= MAX_LEVELS:
                raise InputError(
                    f"The categorical {name!r} has {len(used):,} level(s), and needs from 2 to "
                    f"{MAX_LEVELS}."
                )
            levels[str(name)] = used
    return levels


def dummy_groups(levels: Levels) -> dict[str, str]:
    """The name of each dummy, and of the categorical that it comes from."""
    return {f"{name}[{level}]": name for name, known in levels.items() for level in known[1:]}


def dummies(frame: pd.DataFrame, levels: Levels | None) -> pd.DataFrame:
    """``frame`` with each column that ``levels`` names replaced by its dummies."""
    if not levels or not isinstance(frame, pd.DataFrame | pd.Series):
        return frame
    columns = []
    for name, column in pd.DataFrame(frame).items():
        columns += _dummies(column, levels[str(name)]) if str(name) in levels else [column]
    return pd.concat(columns, axis=1) if columns else frame


def _dummies(column: pd.Series, known: tuple[str, ...]) -> list[pd.Series]:
    text = column.astype(object).map(str)
    if len(unknown := text[column.notna() & ~text.isin(known)]):
        raise InputError(
            f"{column.name!r} is {unknown.iloc[0]!r} at {label(unknown.index[0])}, but the model "
            f"knows only {', '.join(known)}."
        )
    return [
        (text == level).astype(float).where(column.notna()).rename(f"{column.name}[{level}]")
        for level in known[1:]
    ]
