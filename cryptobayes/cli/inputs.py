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
    for option in options or ():
        if "=" not in option:
            raise InputError(f"{flag} takes NAME=VALUE, not {option!r}.")
    return dict(option.rsplit("=", 1) for option in options or ())


def read_files(
    reader: Callable[..., Any], paths: Sequence[Path], options: Sequence[str] | None
) -> list[Any]:
    """Call ``reader`` on each path, with the ``--read`` options that are meant for it."""
    known = list(inspect.signature(reader).parameters)[1:]
    arguments: list[dict[str, Any]] = [{} for _ in paths]
    for key, text in pairs(options, "--read").items():
        name, _, argument = key.rpartition(":")
        if argument not in known:
            raise InputError(f"--read knows {', '.join(known)}; not {argument!r}.")
        chosen = [
            each for each, path in zip(arguments, paths, strict=True) if name in ("", path.stem)
        ]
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
    names = [path.stem for path in covariates]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"Two covariate files are both called {name!r}. Rename one.")
    series, *others = read_files(cb.read_series, [price, *covariates], read)
    if not others and not transform:
        return series, None
    from cryptobayes.data.sample import covariate_dates

    named, dates = dict(zip(names, others, strict=True)), covariate_dates(series, *span, lag)
    return series, cb.align(named, pairs(transform, "--transform"), max_gap, on=dates)
