"""Fill a folder with series, equity factors and a coin panel from free sources."""

import os
import re
import tempfile
import time
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pandas as pd
from rich.console import Console

from cryptobayes.checks import check_amount, check_choice, label
from cryptobayes.data.download.sources import COINS, TERMS, Item, NotOffered, coin_item, fixed_items
from cryptobayes.data.download.transfer import Transfer
from cryptobayes.data.frames import checked_frame
from cryptobayes.data.read.factors import read_equity_factors
from cryptobayes.data.read.market import read_market
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

PANEL = "panels/coinmetrics.parquet"
# Revisions remove a few rows; a file that loses more than this share is incomplete.
_MAX_LOSS = 0.05


class DownloadError(OSError):
    """Some files could not be fetched. ``report`` is the table that :func:`download` returns."""

    report: pd.DataFrame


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
    is replaced only by one that has been checked. Each source's terms are printed, and saved in
    ``TERMS.txt``; most of them rule out commercial use.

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
        A row per file, with a ``status`` ("written", "fresh" or "skipped") and a ``note``.

    Raises
    ------
    DownloadError
        An ``OSError`` that names what failed, once every other file has been tried.
    """
    chosen = _names(TERMS if sources is None else sources, "sources")
    for source in chosen:
        check_choice(source, "A source", TERMS)
    wanted = _names(COINS.split() if coins is None else coins, "coins")
    check_amount(max_age, "max_age")
    check_amount(timeout, "timeout")
    if not 0 < timeout <= 3600:
        raise InputError(f"timeout must be above 0 and at most 3,600 seconds, not {timeout!r}.")
    root = _made(folder)
    console = Console(quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print("Terms of use:", *(TERMS[source] for source in chosen), sep="\n  ")
    # Inside the folder, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(prefix=".partial", dir=root) as scratch:
        run = _Run(
            root, Transfer(Path(scratch).resolve(), timeout, console), 0 if refresh else max_age
        )
        run.install("TERMS.txt", "".join(f"{terms}\n" for terms in TERMS.values()).encode())
        for item in fixed_items():
            if item.source in chosen:
                run.update(item)
        if "coinmetrics" in chosen:
            run.update_panel(wanted, optional=coins is None)
    return _report(run.outcomes)


def _names(names: Collection[str], argument: str) -> list[str]:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, Collection) or len(names) == 0:
        raise InputError(f"{argument} must be a list of one name or more, not {names!r}.")
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"\w{1,40}", name, re.ASCII):
            raise InputError(f"{argument} takes names of letters, digits and _, not {name!r}.")
    return list(dict.fromkeys(name.lower() for name in names))


def _made(folder: str | os.PathLike[str]) -> Path:
    try:
        root = Path(folder).expanduser()
        root.mkdir(parents=True, exist_ok=True)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{folder} cannot be used as a folder: {error}.") from None
    return root


def _today() -> pd.Timestamp:
    """The first day that is not over everywhere: New York's ends after the coins' UTC day."""
    return pd.Timestamp.now("America/New_York").tz_localize(None).normalize()


class _Run:
    """Brings files up to date, and keeps each one's status and note in ``outcomes``."""

    def __init__(self, root: Path, transfer: Transfer, max_age: float) -> None:
        self.root, self.transfer, self.max_age, self.today = root, transfer, max_age, _today()
        self.outcomes: dict[str, tuple[str, str]] = {}

    def update(self, item: Item, optional: bool = False) -> None:
        path = self.root / item.target
        fresh = path.is_file() and abs(time.time() - path.stat().st_mtime) < 3600 * self.max_age
        if fresh and (optional or path.stat().st_size):
            self._record(item.target, "fresh" if path.stat().st_size else "skipped")
            return
        try:
            self._record(item.target, "written", self._replace(item))
        except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            if skipped := optional and isinstance(error, NotOffered):
                # An empty file remembers the answer, and a withdrawn coin keeps its history.
                path.parent.mkdir(exist_ok=True)
                path.touch()
            self._record(item.target, "skipped" if skipped else "failed", self._reason(error))

    def update_panel(self, coins: list[str], optional: bool) -> None:
        items = {coin.upper(): coin_item(coin) for coin in coins}
        for item in items.values():
            self.update(item, optional)
        paths = {asset: self.root / item.target for asset, item in items.items()}
        paths = {
            asset: path for asset, path in paths.items() if path.is_file() and path.stat().st_size
        }
        failed = any(self.outcomes[item.target][0] == "failed" for item in items.values())
        # A coin that stopped early, or was missing, would pass for one that had been delisted.
        if failed or not paths:
            self._record(PANEL, "failed", "It needs every coin; try again, or choose the coins.")
            return
        try:
            tables = [
                pd.read_csv(path, parse_dates=["date"]).assign(asset=asset)
                for asset, path in paths.items()
            ]
            changed = self.install(
                PANEL, read_market(pd.concat(tables, ignore_index=True)).to_parquet()
            )
            self._record(PANEL, "written" if changed else "fresh", f"{len(paths)} coins")
        except (OSError, ValueError) as error:
            self._record(PANEL, "failed", f"{error} Delete .cache if a file in it is damaged.")

    def install(self, target: str, content: bytes) -> bool:
        """Replace a file in one step, and say whether its content changed."""
        path, staged = self.root / target, self.transfer.scratch / "staged"
        changed = not path.is_file() or path.read_bytes() != content
        with staged.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        path.parent.mkdir(exist_ok=True)
        staged.replace(path)
        return changed

    def _replace(self, item: Item) -> str:
        content = item.convert(self.transfer.fetch(item))
        if isinstance(content, pd.DataFrame):
            closed = checked_frame(content[content.index < self.today], "The answer")
            content = closed.to_csv(lineterminator="\n").encode()
        candidate = self.transfer.scratch / "answer"
        candidate.write_bytes(content)
        new, old = _dates(candidate, item), None
        with suppress(InputError):
            old = _dates(self.root / item.target, item)
        if old is not None and (new[-1] < old[-1] or len(new) < (1 - _MAX_LOSS) * len(old)):
            raise InputError("The answer is shorter than the file; delete the file to accept it.")
        self.install(item.target, content)
        return f"{label(new[0])} to {label(new[-1])}"

    def _reason(self, error: Exception) -> str:
        """One short line, without the scratch file's path, which will be gone when it is read."""
        scratch = re.escape(str(self.transfer.scratch)) + r".\w+"
        return " ".join(re.sub(scratch, "The answer", str(error)).split())[:200]

    def _record(self, target: str, status: str, note: str = "") -> None:
        self.outcomes[target] = status, note
        self.transfer.console.print(f"{status:8}{target}  {note}".rstrip())


def _dates(path: Path, item: Item) -> pd.DatetimeIndex:
    """The dates of a file, as the library's own readers see them."""
    dates = (read_equity_factors if item.source == "french" else read_series)(path).index
    if dates.empty:
        raise InputError("The answer has no rows.")
    return dates


def _report(outcomes: dict[str, tuple[str, str]]) -> pd.DataFrame:
    report = pd.DataFrame.from_dict(outcomes, "index", columns=["status", "note"])
    report = report.rename_axis("file")
    failed = report[report["status"] == "failed"]
    if failed.empty:
        return report
    causes = [
        f"{', '.join(Path(file).stem for file in files.index)} ({str(note).rstrip('.')})"
        for note, files in failed.groupby("note", sort=False)
    ]
    error = DownloadError(f"Could not get {'; '.join(causes)}. Earlier files are unchanged.")
    error.report = report
    raise error
