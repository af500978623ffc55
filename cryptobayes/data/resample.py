"""Dated values on a coarser calendar."""

import pandas as pd

from cryptobayes.checks import check_choice, label
from cryptobayes.data.calendar import DAY, WEEKDAYS, Calendar, check_span
from cryptobayes.data.frames import as_pandas, checked_frame
from cryptobayes.data.intraday import whole_days
from cryptobayes.data.known import Known, when_known
from cryptobayes.data.periods import settled
from cryptobayes.errors import InputError

_RULES = {"daily": "D", "weekly": "W", "monthly": "ME", "quarterly": "QE", "annual": "YE"}


def resample[Dated: (pd.Series, pd.DataFrame)](
    data: Dated,
    frequency: str = "weekly",
    how: str = "last",
    *,
    week_end: str = "SUN",
    stamp: str | None = None,
) -> Dated:
    """Keep one value per day, week, month, quarter or year, dated on the period's last day.

    A last period that the data do not see out is dropped. For sums and means, so is a first
    period that they join late. A period with no value gives NaN.

    Parameters
    ----------
    data
        A series or frame indexed by date or time.
    frequency
        "daily", "weekly", "monthly", "quarterly" or "annual". Days end at midnight UTC.
    how
        "last" for prices and levels, "sum" for log returns and volumes, or "mean".
    week_end
        The day on which weeks close, from "MON" to "SUN".
    stamp
        What the stamps mark, as in :func:`read_series`.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        Like ``data``, with a row per period.

    Examples
    --------
    >>> daily = pd.Series(range(10), pd.date_range("2024-01-01", periods=10))
    >>> resample(daily).to_dict()
    {Timestamp('2024-01-07 00:00:00'): 6.0}
    """
    check_choice(frequency, "frequency", _RULES)
    check_choice(how, "how", ("last", "sum", "mean"))
    check_choice(week_end, "week_end", WEEKDAYS)
    data = as_pandas(data, index_by_date=True)
    checked = checked_frame(data, "The data", intraday=True)
    if checked.dropna(how="all").empty:
        raise InputError("The data have no values to resample.")
    first, last = checked.index[[0, -1]]
    check_span(first, last, "The data")

    rule = f"W-{week_end}" if frequency == "weekly" else _RULES[frequency]
    columns = [data] if isinstance(data, pd.Series) else [values for _, values in data.items()]
    result = pd.DataFrame(
        {
            name: _by_period(when_known(values, name, stamp), rule, how)
            for name, values in zip(checked.columns, columns, strict=True)
        }
    ).rename_axis("date")
    if result.empty:
        raise InputError(
            f"The data run from {label(first)} to {label(last)}, "
            f"which completes no {frequency} period."
        )
    result = settled(result, result.index)
    return result.iloc[:, 0].rename(data.name) if isinstance(data, pd.Series) else result


def _by_period(known: Known, rule: str, how: str) -> pd.Series:
    values = known.values
    if known.intraday:
        days = whole_days(known.bars, from_open=how != "last")
        values = values.set_axis(days)[days.notna()]
    if values.empty:
        return values
    periods = values.resample(rule)
    result = periods.agg(how).where(periods.count() > 0)
    try:
        step = Calendar.infer(values.index.unique(), "The data").step
    except InputError:
        step = DAY
    # Judged by the series' own step, a business-day series has seen the week out on Friday.
    whole = result.index < values.index[-1] + step
    if how != "last":
        whole &= result.index.shift(-1) >= values.index[0] - step
    return result[whole]
