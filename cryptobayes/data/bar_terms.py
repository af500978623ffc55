"""What a price's bars say about its coming volatility, beyond what its closes do."""

import numpy as np
import pandas as pd

from cryptobayes.checks import label
from cryptobayes.data.frames import as_pandas, checked_frame
from cryptobayes.errors import InputError

_VOLUME_HALF_LIVES = (3, 30)
# Each range is set against the mean absolute return at the second half-life. What is left does not
# move with the level of volatility, so a forecast can simulate it apart from the returns.
_RANGE_HALF_LIVES = ((0.5, 2), (3, 7), (15, 30))
# A bad print or a day with hardly a trade counts up to this, in logs.
_LARGEST = 3.0
_FIELDS = ("high", "low", "close", "volume")
FIELDS_OF_GROUP = {"range": ("high", "low"), "volume": ("volume",)}


def as_bars(price: object) -> pd.DataFrame | None:
    """``price`` as a frame, if it is a table. A lone column holds the closes."""
    table = as_pandas(price, index_by_date=True)
    if not isinstance(table, pd.DataFrame):
        return None
    return table.set_axis(["close"], axis=1) if table.shape[1] == 1 else table


def checked_bars(bars: pd.DataFrame, intraday: bool | None) -> pd.DataFrame:
    """The close, and whichever of high, low and volume the frame has, under any case."""
    if bars.columns.nlevels > 1:
        raise InputError(
            "The bars have two levels of headings. Choose one asset's, as with "
            "bars.xs(ticker, axis=1, level=1)."
        )
    named = bars.rename(columns=lambda name: str(name).lower())
    if "close" not in named:
        raise InputError(
            f"Bars need a column called close, but these have {', '.join(map(str, bars))}. "
            "Pass a Series of closes, or read the file with cb.read_bars."
        )
    fields = [name for name in _FIELDS if name in named]
    frame = checked_frame(named[fields], "the bars", intraday=intraday)
    if "high" in frame and "low" in frame and (frame["high"] < frame["low"]).mean() > 0.5:
        date = frame.index[frame["high"] < frame["low"]][0]
        raise InputError(f"The bars' high is below their low, first on {label(date)}. Swap them.")
    return frame


def bar_terms(bars: pd.DataFrame) -> pd.DataFrame:
    """The terms that the bars allow. Row t uses rows up to t, and is 0 until there are any.

    Each column's name is its group, an underscore and a half-life.
    """
    terms = {}
    if "volume" in bars:
        volume = np.log(bars["volume"].where(bars["volume"] > 0))
        for half_life in _VOLUME_HALF_LIVES:
            terms[f"volume_{half_life}"] = volume - volume.ewm(halflife=half_life).mean()
    if "high" in bars and "low" in bars:
        logs = np.log(bars[["high", "low", "close"]].where(lambda prices: prices > 0))
        width = (logs["high"] - logs["low"]).where(lambda width: width > 0)
        size = logs["close"].diff().abs().where(lambda size: (size > 0) & width.notna())
        for of_range, of_size in _RANGE_HALF_LIVES:
            ratio = width.ewm(halflife=of_range).mean() / size.ewm(halflife=of_size).mean()
            terms[f"range_{of_range}"] = np.log(ratio)
    return pd.DataFrame(terms, bars.index).clip(-_LARGEST, _LARGEST).fillna(0.0)
