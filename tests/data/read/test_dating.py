"""No value is dated before it was known, and every remedy that an error offers is right."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cryptobayes.data.read.market import read_market
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

DAY = pd.Timedelta(days=1)


def table(stamps, headings="Date,Open,Close"):
    """Text with a row per stamp, whose values count the rows from 1."""
    cells = headings.count(",")
    rows = (f"{stamp}{f',{i}' * cells}\n" for i, stamp in enumerate(stamps, 1))
    return f"{headings}\n{''.join(rows)}"


def dates(series):
    return series.index.strftime("%m-%d").tolist()


OFFSET_BARS = [f"2024-03-0{day}T17:00:00-07:00" for day in (1, 2, 3)]
TOKYO_WEEKDAYS = pd.bdate_range("2024-01-08", periods=10, tz="Asia/Tokyo")
NEW_YORK_WEEKDAYS = pd.bdate_range("2024-03-07", periods=4, tz="America/New_York")
THURSDAY_TO_TUESDAY = ["03-07", "03-08", "03-11", "03-12"]
MONDAYS = ["2024-03-04", "2024-03-11", "2024-03-18"]
SUNDAYS = ["2024-03-03", "2024-03-10", "2024-03-17"]

CLEAR = {
    "bars that open at midnight UTC": (table(OFFSET_BARS), ["03-02", "03-03", "03-04"]),
    "week starts": (table(MONDAYS), ["03-10", "03-17", "03-24"]),
    "a week that starts after a holiday": (
        table([*MONDAYS, "2024-03-26", "2024-04-01", "2024-04-08"]),
        ["03-10", "03-17", "03-24", "03-31", "04-07", "04-14"],
    ),
    "a week that is still running": (table([*MONDAYS, "2024-03-20"]), ["03-10", "03-17"]),
    "week ends": (table(["2024-03-15", "2024-03-22", "2024-03-28"]), ["03-15", "03-22", "03-28"]),
    "headed as ends": (table(MONDAYS, "Week ending,x"), ["03-04", "03-11", "03-18"]),
    "headed as starts": (table(SUNDAYS, "week_start,x"), ["03-09", "03-16", "03-23"]),
    "month starts": (
        table(["2024-01-01", "2024-02-01", "2024-03-01"], "DATE,INDEX"),
        ["01-31", "02-29", "03-31"],
    ),
    "first trading days": (
        table(["2024-05-01", "2024-06-03", "2024-07-01"]),
        ["05-31", "06-30", "07-31"],
    ),
    "a month that is still running": (
        table(["2024-01-01", "2024-02-01", "2024-03-01", "2024-03-19"]),
        ["01-31", "02-29"],
    ),
    "month ends": (table(["2024-01-31", "2024-02-29", "2024-03-28"]), ["01-31", "02-29", "03-28"]),
    "quarter starts": (table(["2024-01-01", "2024-04-01"]), ["03-31", "06-30"]),
    "year starts": (table(["2023-01-01", "2024-01-01"]), ["12-31", "12-31"]),
    "sessions at a western midnight": (table(NEW_YORK_WEEKDAYS), THURSDAY_TO_TUESDAY),
    "sessions at their close": (
        table(NEW_YORK_WEEKDAYS.tz_localize(None) + pd.Timedelta(hours=16)),
        THURSDAY_TO_TUESDAY,
    ),
    "last moments": (table(f"{day} 23:59:59.999" for day in SUNDAYS), ["03-03", "03-10", "03-17"]),
    "a western evening": (table(["2024-01-31T21:07:00-05:00"]), ["02-01"]),
}


@pytest.mark.parametrize(("text", "expected"), CLEAR.values(), ids=CLEAR)
def test_clear_stamps_need_no_argument(write, text, expected):
    series = read_series(write(text))
    assert dates(series) == expected
    assert series.tolist() == list(range(1, len(expected) + 1))


TOKYO_DAYS = TOKYO_WEEKDAYS.strftime("%m-%d").tolist()
DOUBTS = {
    "eastern midnights in UTC": (
        table(TOKYO_WEEKDAYS.tz_convert("UTC")),
        [
            ({"timezone": "Asia/Tokyo"}, TOKYO_DAYS),
            ({"stamp": "start"}, TOKYO_DAYS),
            ({"stamp": "instant"}, (TOKYO_WEEKDAYS - DAY).strftime("%m-%d").tolist()),
        ],
    ),
    "western midnights in UTC": (
        table(["2024-03-01 05:00", "2024-03-02 05:00"]),
        [({"stamp": "start"}, ["03-02", "03-03"]), ({"stamp": "instant"}, ["03-01", "03-02"])],
    ),
    "western midnights on every day": (
        table(pd.date_range("2024-03-01", periods=2, tz="America/New_York")),
        [({"stamp": "start"}, ["03-02", "03-03"]), ({"stamp": "day"}, ["03-01", "03-02"])],
    ),
    "western week starts": (
        table(pd.to_datetime(MONDAYS).tz_localize("America/New_York")),
        [
            ({"stamp": "start"}, ["03-11", "03-18", "03-25"]),
            ({"timezone": "America/New_York"}, ["03-10", "03-17", "03-24"]),
        ],
    ),
    "sundays": (
        table(SUNDAYS, "Week,x"),
        [
            ({"stamp": "start"}, ["03-09", "03-16", "03-23"]),
            ({"stamp": "day"}, ["03-03", "03-10", "03-17"]),
        ],
    ),
    "bars on thursdays": (
        table(["2024-03-07", "2024-03-14"]),
        [({"stamp": "start"}, ["03-13", "03-20"]), ({"stamp": "day"}, ["03-07", "03-14"])],
    ),
    "closes at midnight": (
        table(["2024-03-02 00:00", "2024-03-03 00:00"], "close_time,open,close"),
        [({"stamp": "instant"}, ["03-01", "03-02"]), ({"stamp": "day"}, ["03-02", "03-03"])],
    ),
    "prices at the midnights of month starts": (
        table(["2024-01-01 00:00", "2024-02-01 00:00"], "time,price"),
        [({"stamp": "start"}, ["01-31", "02-29"]), ({"stamp": "instant"}, ["12-31", "01-31"])],
    ),
}


@pytest.mark.parametrize(("text", "remedies"), DOUBTS.values(), ids=DOUBTS)
def test_every_remedy_for_a_doubtful_stamp_gives_the_right_dates(write, text, remedies):
    path = write(text)
    with pytest.raises(InputError) as caught:
        read_series(path)
    offered = set(re.findall(r"stamp='\w+'|timezone=", str(caught.value)))
    tried = {f"stamp={each['stamp']!r}" if "stamp" in each else "timezone=" for each, _ in remedies}
    assert offered == tried
    for argument, expected in remedies:
        assert dates(read_series(path, **argument)) == expected


def test_the_wrong_zone_settles_nothing(write):
    with pytest.raises(InputError, match="stamp='start'"):
        read_series(write(table(OFFSET_BARS)), timezone="America/Denver")


def test_a_market_is_dated_like_a_series_and_only_once():
    frame = pd.DataFrame({"date": MONDAYS * 2, "asset": [*"AAABBB"], "close": range(6)})
    market = read_market(frame)
    assert market["date"].dt.day.tolist() == [10, 10, 17, 17, 24, 24]
    pd.testing.assert_frame_equal(read_market(market), market)


ZONES = ["UTC", "Asia/Hong_Kong", "Asia/Tokyo", "Asia/Kolkata", "Australia/Sydney"]
ZONES += ["Europe/London", "Europe/Berlin", "America/New_York", "America/Los_Angeles"]
NOTATIONS = {
    "with offsets": lambda times: times.map(pd.Timestamp.isoformat),
    "in UTC": lambda times: times.tz_convert("UTC").astype(str),
    "without a zone": lambda times: times.tz_convert(None).strftime("%m/%d/%Y %H:%M:%S"),
    "as epochs": lambda times: times.as_unit("ms").asi8,
    "on a western clock": lambda times: times.tz_convert("America/Denver").astype(str),
    "in a frame": lambda times: times,
}


@settings(max_examples=150)
@given(
    zone=st.sampled_from(ZONES),
    rule=st.sampled_from(["h", "4h", "D", "3D", "W-MON", "W-SUN", "W-THU", "MS", "QS", "YS"]),
    convention=st.sampled_from(["start", "end", "last second"]),
    notation=st.sampled_from(sorted(NOTATIONS)),
    headings=st.sampled_from([("open", "close"), ("close",), ("value",)]),
    offset=st.integers(0, 400),
)
def test_no_value_is_dated_before_it_was_known(
    tmp_path_factory, zone, rule, convention, notation, headings, offset
):
    first = pd.Timestamp("2010-01-01") + offset * DAY
    edges = pd.date_range(first, periods=80 if "h" in rule else 15, freq=rule, tz=zone)
    ends = edges[1:]
    stamps = {"start": edges[:-1], "end": ends, "last second": ends - pd.Timedelta(seconds=1)}
    # Each value is the number of its bar, and so tells when it was known.
    source = pd.DataFrame({"time": NOTATIONS[notation](stamps[convention])})
    source = source.assign(**dict.fromkeys(headings, np.arange(len(ends))))
    if notation != "in a frame":
        path = tmp_path_factory.mktemp("dating") / "x.csv"
        source.to_csv(path, index=False)
        source = path
    known = (ends.tz_convert(None) - pd.Timedelta(seconds=1)).normalize()

    def delays(**arguments):
        series = read_series(source, dayfirst=False, **arguments)
        assert len(series) >= 2
        return (series.index - known[series.to_numpy(int)]).days

    assert (delays(stamp="start" if convention == "start" else "instant") == 0).all()
    refusal = "stamp="
    try:
        assert (delays() >= 0).all()
    except InputError as error:
        refusal = str(error)
    assert "stamp=" in refusal
