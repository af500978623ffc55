"""Fill a folder with series, equity factors and a coin panel from free sources."""

import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import requests
from rich.console import Console

from cryptobayes.checks import check_amount, check_choice
from cryptobayes.data.download.coinmetrics import COINS
from cryptobayes.data.download.errors import DownloadError
from cryptobayes.data.download.sources import SOURCES, fixed_items
from cryptobayes.data.download.transfer import Transfer
from cryptobayes.data.download.update import Updater
from cryptobayes.errors import InputError


def download(
    folder: str | os.PathLike[str],
    *,
    sources: Collection[str] | None = None,
    coins: Collection[str] | None = None,
    refresh: bool = False,
    max_age: float = 24.0,
    timeout: float = 30.0,
    quiet: bool = False,
) -> pd.DataFrame:
    """Fetch the regime paper's series, French's daily factors and a coin panel.

    They go to ``series``, ``equity_factors`` and ``panels``, without today's unfinished day. A file
    is replaced only by one that has been checked, and loses none of its dates. Each source's terms
    are printed, and saved in ``TERMS.txt``; most of them rule out commercial use.

    Parameters
    ----------
    folder
        Where the files go. It is created if need be.
    sources
        Any of "coinmetrics", "blockchain", "fred", "yahoo" and "french"; by default all. Yahoo
        needs the ``download`` extra.
    coins
        Coin Metrics' names of the panel's coins, such as "btc", in place of the built-in list.
    refresh
        Whether to fetch fresh files again too.
    max_age
        The hours for which a file stays fresh.
    timeout
        The seconds to wait for a silent server.
    quiet
        Whether to print nothing.

    Returns
    -------
    pandas.DataFrame
        A row per file, with a ``note`` and a ``status``: "written", "fresh" (not fetched again),
        "stale" (its data end longer ago than the source's usual delay) or "skipped".

    Raises
    ------
    DownloadError
        An ``OSError`` that names what failed, once every other file has been tried.

    Examples
    --------
    >>> report = download("data", sources=["fred"], quiet=True)  # doctest: +SKIP
    >>> report[report["status"] == "stale"]  # doctest: +SKIP
    """
    source_names = _checked_names(SOURCES if sources is None else sources, "sources")
    for name in source_names:
        check_choice(name, "A source", SOURCES)
    coin_names = _checked_names(COINS.split() if coins is None else coins, "coins")
    check_amount(max_age, "max_age")
    check_amount(timeout, "timeout")
    if not 0 < timeout <= 3600:
        raise InputError(f"timeout must be above 0 and at most 3,600 seconds, not {timeout!r}.")
    root = _create_folder(folder)

    console = Console(quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print("Terms of use:", *(SOURCES[name].terms for name in source_names), sep="\n  ")
    all_terms = "".join(f"{source.terms}\n" for source in SOURCES.values())
    with (
        # Inside the folder, because a rename is atomic only within one file system.
        tempfile.TemporaryDirectory(prefix=".partial", dir=root) as scratch,
        requests.Session() as session,
    ):
        transfer = Transfer(session, Path(scratch).resolve(), timeout)
        updater = Updater(root, transfer, console, max_age=0 if refresh else max_age)
        updater.install("TERMS.txt", all_terms.encode())
        for item in fixed_items():
            if item.source in source_names:
                updater.update(item)
        if "coinmetrics" in source_names:
            updater.update_panel(coin_names, optional=coins is None)

    files = pd.Index(list(updater.outcomes), name="file")
    report = pd.DataFrame(list(updater.outcomes.values()), files)
    stale = files[report["status"] == "stale"]
    if len(stale):
        console.print(f"Stale, with no recent data: {_stems(stale)}.")
    _check_none_failed(report)
    return report


def _checked_names(names: Collection[str], argument: str) -> list[str]:
    """The distinct names in lower case. They become file names, and parts of addresses."""
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, Collection) or len(names) == 0:
        raise InputError(f"{argument} must be a list of one name or more, not {names!r}.")
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"\w{1,40}", name, re.ASCII):
            raise InputError(f"{argument} takes names of letters, digits and _, not {name!r}.")
    return list(dict.fromkeys(name.lower() for name in names))


def _create_folder(folder: str | os.PathLike[str]) -> Path:
    try:
        root = Path(folder).expanduser()
        root.mkdir(parents=True, exist_ok=True)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{folder} cannot be used as a folder: {error}.") from None
    return root


def _check_none_failed(report: pd.DataFrame) -> None:
    failed = report[report["status"] == "failed"]
    if failed.empty:
        return
    causes = [
        f"{_stems(rows.index)} ({str(note).rstrip('.')})"
        for note, rows in failed.groupby("note", sort=False)
    ]
    error = DownloadError(f"Could not get {'; '.join(causes)}. Earlier files are unchanged.")
    error.report = report
    raise error


def _stems(files: pd.Index) -> str:
    return ", ".join(Path(file).stem for file in files)
