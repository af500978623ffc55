"""Turn the command line's files and NAME=VALUE options into series and tables."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cryptobayes as cb
from cryptobayes.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def pairs(options: Sequence[str] | None, flag: str) -> dict[str, str]:
    """Split repeated NAME=VALUE options."""
    values = {}
    for option in options or ():
        name, equals, value = option.rpartition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, not {option!r}.")
        values[name] = value
    return values


def file_names(paths: Sequence[Path]) -> list[str]:
    """What the files are called in options and results: "gold" for "data/gold.csv.gz"."""
    # Imported here, so that --help does not wait for pandas.
    from cryptobayes.data.read.files import stem

    return [stem(path) for path in paths]


def read_files(
    reader: Callable[..., Any], paths: Sequence[Path], options: Sequence[str] | None
) -> list[Any]:
    """Call ``reader`` on each path, with the ``--read`` options that are meant for it."""
    known = list(inspect.signature(reader).parameters)[1:]
    names = file_names(paths)
    arguments: list[dict[str, Any]] = [{} for _ in paths]
    for key, text in pairs(options, "--read").items():
        name, _, argument = key.rpartition(":")
        if argument not in known:
            raise InputError(f"--read knows {', '.join(known)}; not {argument!r}.")
        chosen = [each for each, own in zip(arguments, names, strict=True) if name in ("", own)]
        if not chosen:
            raise InputError(f"--read names {name!r}, but no file is called that.")
        for each in chosen:
            each[argument] = _value(argument, text)
    return [reader(path, **each) for path, each in zip(paths, arguments, strict=True)]


def _value(argument: str, text: str) -> Any:
    if argument == "dayfirst":
        return {"true": True, "false": False}.get(text.lower(), text)
    if argument == "exclude":
        return text.split(",")
    if argument == "columns":
        return pairs([each.replace(":", "=", 1) for each in text.split(",")], "--read columns")
    return text


def price_and_covariates(
    price: Path,
    covariates: Sequence[Path],
    transform: Sequence[str] | None,
    read: Sequence[str] | None,
    max_gap: int,
    span: tuple[str | None, str | None],
    lag: int,
) -> tuple[pd.Series, pd.DataFrame | None]:
    """Read the files, and align the covariates on the price's calendar, named after their files."""
    from cryptobayes.data.sample import covariate_dates

    names = file_names(covariates)
    repeated = [name for name in names if names.count(name) > 1]
    if repeated:
        raise InputError(f"Two covariate files are both called {repeated[0]!r}. Rename one.")
    series, *others = read_files(cb.read_series, [price, *covariates], read)
    if not others and not transform:
        return series, None
    named = dict(zip(names, others, strict=True))
    dates = covariate_dates(series, *span, lag)
    return series, cb.align(named, pairs(transform, "--transform"), max_gap, on=dates)
