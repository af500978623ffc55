"""Bring each file of a folder up to date, and say what became of it."""

import os
import re
import time
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from rich.console import Console

from cryptobayes.checks import label
from cryptobayes.data.download.coinmetrics import with_panel_columns
from cryptobayes.data.download.errors import NotOffered
from cryptobayes.data.download.merge import count_values, merge
from cryptobayes.data.download.sources import SOURCES, Item, coin_item
from cryptobayes.data.download.transfer import Transfer
from cryptobayes.data.frames import checked_frame
from cryptobayes.data.read.factors import read_equity_factors
from cryptobayes.data.read.market import read_market
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

PANEL = "panels/coinmetrics.parquet"
_FAILURES = (OSError, ValueError, zipfile.BadZipFile, zlib.error)
_LONGEST_NOTE = 200  # characters


class Outcome(NamedTuple):
    """A row of the report."""

    status: str  # "written", "fresh", "stale", "skipped" or "failed"
    note: str = ""


def first_open_day() -> pd.Timestamp:
    """The first day that is not over everywhere: New York's ends after the coins' UTC day."""
    return pd.Timestamp.now("America/New_York").tz_localize(None).normalize()


class Updater:
    """Updates the files under ``root`` that are older than ``max_age`` hours.

    ``outcomes`` holds what became of each, by its path in the folder.
    """

    def __init__(self, root: Path, transfer: Transfer, console: Console, max_age: float) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self._root = root
        self._transfer = transfer
        self._console = console
        self._max_age = max_age
        self._today = first_open_day()

    def update(self, item: Item, optional: bool = False) -> None:
        """Update one file. An ``optional`` one is skipped if its source does not offer it."""
        try:
            with self._console.status(item.target):
                outcome = self._update(item, optional)
        except _FAILURES as error:
            outcome = Outcome("failed", self._reason(error))
        self._record(item.target, outcome)

    def update_panel(self, coins: list[str], optional: bool) -> None:
        """Update each coin's file, and then the panel that joins them."""
        try:
            self._restore_coin_files()
            for coin in coins:
                self.update(coin_item(coin), optional)
            outcome = self._write_panel(coins)
        except _FAILURES as error:
            outcome = Outcome("failed", self._reason(error))
        self._record(PANEL, outcome)

    def install(self, target: str, content: bytes) -> None:
        """Replace a file in one step."""
        staged = self._transfer.scratch / "staged"
        with staged.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        path = self._root / target
        path.parent.mkdir(exist_ok=True)
        staged.replace(path)

    def _update(self, item: Item, optional: bool) -> Outcome:
        stored = self._stored(item)
        if self._is_fresh(item):
            if stored is not None:
                return self._dated_outcome("fresh", stored.index, item)
            if optional:
                return Outcome("skipped")
        try:
            answer = item.convert(self._transfer.fetch(item))
        except NotOffered as error:
            if not optional:
                raise
            # The file's age remembers the refusal, and a withdrawn coin keeps its history.
            self.install(item.target, b"" if stored is None else _as_csv(stored))
            return Outcome("skipped", str(error))
        if isinstance(answer, bytes):
            return self._write_factors(item, answer, stored)
        return self._write_table(item, answer, stored)

    def _is_fresh(self, item: Item) -> bool:
        path = self._root / item.target
        if not path.is_file() or abs(time.time() - path.stat().st_mtime) >= 3600 * self._max_age:
            return False
        if _is_coin(item) and path.stat().st_size > 0:
            # Without this column, the file has no market caps of the circulating supply.
            return "onchain_value" in pd.read_csv(path, nrows=0)
        return True

    def _stored(self, item: Item) -> pd.DataFrame | None:
        """The rows that the item's file holds, if any."""
        path = self._root / item.target
        if not path.is_file() or path.stat().st_size == 0:
            return None
        try:
            if item.source == "french":
                return read_equity_factors(path)
            if _is_coin(item):
                table = pd.read_csv(path, index_col="date", parse_dates=True)
                return checked_frame(with_panel_columns(table), item.target)
            return read_series(path, stamp="day").to_frame("value")
        except ValueError as error:
            raise InputError(f"The file is damaged; move it away. {error}") from None

    def _write_table(
        self, item: Item, answer: pd.DataFrame, stored: pd.DataFrame | None
    ) -> Outcome:
        answer = checked_frame(answer, "The answer").shift(item.delay, freq="D")
        answer = answer[answer.index < self._today]
        if answer.empty:
            raise InputError("The answer has no rows.")
        table = answer if stored is None else merge(answer, stored, item.delay)
        self.install(item.target, _as_csv(table))
        outcome = self._dated_outcome("written", table.index, item)
        n_kept = count_values(table) - count_values(answer)
        if n_kept > 0:
            note = f"{outcome.note}; kept {n_kept:,} value(s) that the answer lacks"
            return Outcome(outcome.status, note)
        return outcome

    def _write_factors(self, item: Item, answer: bytes, stored: pd.DataFrame | None) -> Outcome:
        """French's files are kept byte for byte, so a shorter one cannot be merged."""
        candidate = self._transfer.scratch / "candidate"
        candidate.write_bytes(answer)
        dates = read_equity_factors(candidate).index
        if dates.empty:
            raise InputError("The answer has no rows.")
        if stored is not None and not stored.index.isin(dates).all():
            raise InputError(
                "The answer is shorter than the file. Move the file away to accept the answer."
            )
        self.install(item.target, answer)
        return self._dated_outcome("written", dates, item)

    def _restore_coin_files(self) -> None:
        """Take deleted coin files from the panel, which may hold the only copy of their rows."""
        path = self._root / PANEL
        if not path.is_file():
            return
        try:
            panel = pd.read_parquet(path).set_index(["asset", "date"])
        except (ValueError, KeyError) as error:
            raise InputError(f"The file is damaged; move it away. {error}") from None
        for asset, rows in panel.groupby("asset"):
            item = coin_item(str(asset).lower())
            coin_path = self._root / item.target
            if re.fullmatch(r"\w+", item.request) and not coin_path.exists():
                self.install(item.target, _as_csv(with_panel_columns(rows.droplevel("asset"))))
                os.utime(coin_path, (0, 0))  # so that it does not pass for fresh

    def _write_panel(self, coins: list[str]) -> Outcome:
        items = [coin_item(coin) for coin in coins]
        # A coin that stopped early, or was missing, would pass for one that had been delisted.
        if any(self.outcomes[item.target].status == "failed" for item in items):
            raise InputError("It needs every coin; try again, or choose the coins.")
        stored = {item.request.upper(): self._stored(item) for item in items}
        tables = {asset: table for asset, table in stored.items() if table is not None}
        if not tables:
            raise InputError("Coin Metrics offers none of the coins.")
        rows = pd.concat(tables, names=["asset"]).dropna(axis=1, how="all").reset_index()
        market = read_market(rows, stamp="day")
        if "onchain_value" not in market:
            market["onchain_value"] = float("nan")  # with_panel_columns goes by this heading
        content = market.to_parquet()
        path = self._root / PANEL
        is_unchanged = path.is_file() and path.read_bytes() == content
        self.install(PANEL, content)
        dates = pd.Index(market["date"])
        outcome = self._dated_outcome("fresh" if is_unchanged else "written", dates, items[0])
        return Outcome(outcome.status, f"{len(tables)} coins, {outcome.note}")

    def _dated_outcome(self, status: str, dates: pd.Index, item: Item) -> Outcome:
        """``status`` and the span of the sorted ``dates``, unless they end too long ago."""
        span = f"{label(dates[0])} to {label(dates[-1])}"
        age = (self._today - dates[-1]).days
        is_complete = item.complete_on is not None and dates[-1] >= item.complete_on
        if age > SOURCES[item.source].stale_after and not is_complete:
            return Outcome("stale", f"{span}, which is {age:,} days ago")
        return Outcome(status, span)

    def _reason(self, error: Exception) -> str:
        """One short line, without the scratch file's path, which will be gone when it is read."""
        scratch_file = re.escape(str(self._transfer.scratch)) + r".\w+"
        message = re.sub(scratch_file, "The answer", str(error))
        return " ".join(message.split())[:_LONGEST_NOTE]

    def _record(self, target: str, outcome: Outcome) -> None:
        self.outcomes[target] = outcome
        self._console.print(f"{outcome.status:8}{target}  {outcome.note}".rstrip())


def _is_coin(item: Item) -> bool:
    return item == coin_item(item.request)


def _as_csv(table: pd.DataFrame) -> bytes:
    return table.to_csv(index_label="date", lineterminator="\n").encode()
