"""Ask a source for one answer, with progress and a time-out."""

from collections import Counter
from pathlib import Path

import pooch
import requests
from rich.console import Console
from rich.status import Status

from cryptobayes.data.download.sources import ADDRESSES, Item, NotOffered
from cryptobayes.errors import InputError

# Without a limit, a dead host would cost a time-out for every coin.
_MAX_SILENCES = 3


class Transfer:
    """Fetches into ``scratch``, where files that share an answer find it again."""

    def __init__(self, scratch: Path, timeout: float, console: Console) -> None:
        self.scratch, self.timeout, self.console = scratch, timeout, console
        self.silences: Counter[str] = Counter()

    def fetch(self, item: Item) -> Path:
        """Return the path of the source's answer, which is still unchecked."""
        if self.silences[item.source] >= _MAX_SILENCES:
            raise OSError(f"No answer from {item.source}.")
        with self.console.status(item.target) as status:
            if item.source == "yahoo":
                return self._from_yahoo(item.request)
            try:
                path = self._retrieve(ADDRESSES[item.source] + item.request, _Meter(status))
            except requests.HTTPError as error:
                code = getattr(error.response, "status_code", None)
                raise (NotOffered if code == 404 else OSError)(f"HTTP status {code}.") from None
            except (requests.ConnectionError, requests.Timeout):
                self.silences[item.source] += 1
                raise OSError(f"No answer from {item.source}.") from None
            except requests.RequestException:
                raise OSError("The transfer broke off.") from None
        self.silences[item.source] = 0
        return path

    def _retrieve(self, url: str, meter: "_Meter") -> Path:
        downloader = pooch.HTTPDownloader(meter, chunk_size=16_384, timeout=self.timeout)
        # pooch would advise pinning a hash, which files that grow daily cannot have.
        logger = pooch.get_logger()
        level = logger.level
        logger.setLevel("WARNING")
        try:
            return Path(pooch.retrieve(url, None, _file_name(url), self.scratch, None, downloader))
        finally:
            logger.setLevel(level)

    def _from_yahoo(self, ticker: str) -> Path:
        try:
            import yfinance
        except ImportError:
            raise InputError("Needs yfinance, the download extra: pip install yfinance.") from None
        try:
            bars = yfinance.Ticker(ticker).history("max", auto_adjust=False, timeout=self.timeout)
        except Exception as error:  # yfinance and its HTTP client share no base class.
            raise OSError(f"yfinance failed: {error}") from None
        if bars.empty:
            raise OSError("Yahoo sent no rows.")
        path = self.scratch / _file_name(ticker)
        bars.tz_localize(None).to_csv(path)
        return path


def _file_name(request: str) -> str:
    return "".join(c if c.isalnum() else "_" for c in request)


class _Meter:
    """The progress bar that pooch expects, shown as a status line."""

    def __init__(self, status: Status) -> None:
        self.status, self.name, self.done, self.total = status, status.status, 0, 0

    def update(self, size: int) -> None:
        self.done += size
        self.status.update(f"{self.name}: {self.done / 1e6:.1f} MB")

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
