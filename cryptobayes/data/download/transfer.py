"""Ask the hosts for their answers: at their pace, with retries, and not once they refuse."""

import math
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from cryptobayes.data.download.coinmetrics import fetch_metrics
from cryptobayes.data.download.errors import RateLimited, Rejected, Unavailable
from cryptobayes.data.download.sources import ADDRESSES, MAX_BYTES, Item
from cryptobayes.errors import InputError

# Seconds between requests. Coin Metrics allows 10 in any 6 seconds.
_INTERVALS = {"coinmetrics": 0.65}
_LONGEST_WAIT = 120  # seconds
# Without a limit, a dead host would cost every coin its retries.
_MAX_FAILURES_IN_A_ROW = 2


class _BoundedRetry(Retry):
    """Gives up when Retry-After asks for a long wait, where its parent would sleep for hours."""

    def increment(self, *arguments: Any, **options: Any) -> Any:
        response = options.get("response")
        wait = None if response is None else self.get_retry_after(response)
        if wait is not None and wait > _LONGEST_WAIT:
            return Retry(total=0).increment(*arguments, **options)
        return super().increment(*arguments, **options)


# Waits of 0, 2, 4 and 8 seconds, which outlast the window of Coin Metrics' limit.
_RETRY = _BoundedRetry(
    total=4,
    connect=2,
    read=1,
    other=0,
    backoff_factor=1,
    status_forcelist=(429, 500, 502, 503, 504),
    raise_on_status=False,
)


class Transfer:
    """Fetches answers into the folder ``scratch``, each once however many files need it."""

    def __init__(self, session: requests.Session, scratch: Path, timeout: float) -> None:
        for scheme in ("https://", "http://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
        self.scratch = scratch
        self._session = session
        self._timeout = timeout
        self._answers: dict[tuple[str, str], Path] = {}
        self._last_asked: dict[str, float] = {}
        self._failures_in_a_row: Counter[str] = Counter()
        self._given_up: dict[str, str] = {}  # the reason, by host

    def fetch(self, item: Item) -> Path:
        """Return the path of the answer to the item's request, which is still unchecked."""
        key = (item.host, item.request)
        if key not in self._answers:
            path = self.scratch / f"answer_{len(self._answers)}"
            path.write_bytes(self._ask_unless_given_up(item.host, item.request))
            self._answers[key] = path
        return self._answers[key]

    def _ask_unless_given_up(self, host: str, request: str) -> bytes:
        if host in self._given_up:
            raise Unavailable(self._given_up[host])
        failures = self._failures_in_a_row.pop(host, 0)
        try:
            return self._ask(host, request)
        except Unavailable as error:
            self._failures_in_a_row[host] = failures + 1
            if isinstance(error, RateLimited) or failures + 1 >= _MAX_FAILURES_IN_A_ROW:
                self._given_up[host] = str(error)
            raise

    def _ask(self, host: str, request: str) -> bytes:
        if host == "yahoo":
            return _from_yahoo(request, self._timeout)
        try:
            if host == "coinmetrics":
                return fetch_metrics(partial(self._get, host), request).to_csv().encode()
            return self._get(host, request)
        except (requests.ConnectionError, requests.Timeout):
            raise Unavailable(f"No answer from {host}.") from None
        except requests.RequestException:
            raise Unavailable(f"The transfer from {host} broke off.") from None

    def _get(self, host: str, request: str) -> bytes:
        self._wait_for_turn(host)
        url = ADDRESSES[host] + request
        with self._session.get(url, timeout=self._timeout, stream=True) as response:
            if not response.ok:
                raise _status_error(host, response)
            body = bytearray()
            for chunk in response.iter_content(chunk_size=65_536):
                body += chunk
                if len(body) > MAX_BYTES:
                    raise InputError(f"The answer is over the limit of {MAX_BYTES:,} bytes.")
        return bytes(body)

    def _wait_for_turn(self, host: str) -> None:
        elapsed = time.monotonic() - self._last_asked.get(host, -math.inf)
        wait = _INTERVALS.get(host, 0) - elapsed
        if wait > 0:
            time.sleep(wait)
        self._last_asked[host] = time.monotonic()


def _status_error(host: str, response: requests.Response) -> OSError:
    message = f"HTTP status {response.status_code} from {host}."
    if "Retry-After" in response.headers:
        return RateLimited(f"{message} It asks for a pause: try again later.")
    if response.status_code == requests.codes.too_many_requests:
        return RateLimited(f"{message} It has had too many requests: try again later.")
    if response.status_code == requests.codes.not_found:
        return OSError(message)
    is_json = "json" in response.headers.get("Content-Type", "")
    if is_json and response.status_code in (requests.codes.bad_request, requests.codes.forbidden):
        return Rejected(message)
    return Unavailable(message)


def _from_yahoo(ticker: str, timeout: float) -> bytes:
    try:
        import yfinance
    except ImportError:
        raise InputError("Needs yfinance, the download extra: pip install yfinance.") from None
    try:
        bars = yfinance.Ticker(ticker).history("max", auto_adjust=False, timeout=timeout)
    except yfinance.exceptions.YFRateLimitError:
        raise RateLimited("Yahoo has had too many requests: try again later.") from None
    except Exception as error:  # yfinance and its HTTP client share no base class.
        raise Unavailable(f"yfinance failed: {error}") from None
    if bars.empty:
        raise OSError("Yahoo sent no rows.")
    return bars.tz_localize(None).to_csv().encode()
