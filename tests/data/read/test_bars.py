import json

import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.read.bars import read_bars
from cryptobayes.data.read.market import read_market
from cryptobayes.data.read.series import read_series
from cryptobayes.data.resample import resample
from cryptobayes.errors import InputError

HOUR = pd.Timedelta(hours=1)
HOW = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def bars_at(opens):
    level = 100.0 + np.arange(len(opens))
    columns = {"open": level, "high": level + 2, "low": level - 1, "close": level + 1}
    return pd.DataFrame(columns | {"volume": 10.0}, opens.rename("time"))


# Three days from the first of March, and five hours of the fourth.
HOURS = bars_at(pd.date_range("2024-03-01", periods=77, freq="h"))
DAYS = pd.DataFrame(
    [[100, 125, 99, 124, 240], [124, 149, 123, 148, 240], [148, 173, 147, 172, 240]],
    pd.date_range("2024-03-01", periods=3, name="date"),
    list(HOW),
    float,
)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_freq=False)


def stamped(heading, stamps):
    return HOURS.set_axis(pd.Index(stamps, name=heading))


EPOCHS = HOURS.index.as_unit("ms").asi8
FILES = {
    "epochs": stamped("open_time", EPOCHS).to_csv(),
    "newest first": HOURS[::-1].to_csv(),
    "no headings": stamped("", EPOCHS).to_csv(header=False),
    "at the close": stamped("close_time", HOURS.index + HOUR).to_csv(),
    "at the last moment": stamped("time", EPOCHS + 3_599_999).to_csv(),
    "with offsets": HOURS.tz_localize("UTC").tz_convert("Asia/Tokyo").to_csv(),
    "date and time apart": stamped("Date;Time", HOURS.index.strftime("%Y.%m.%d;%H:%M"))
    .to_csv(sep=";")
    .replace('"', ""),
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_hours_are_summed_up_to_finished_days(write, tmp_path, text):
    path = write(text, "AAA.csv")
    assert_same(read_bars(path), DAYS)
    assert_same(read_market(tmp_path).set_index("date").drop(columns="asset"), DAYS)
    assert read_series(path).tolist() == [124, 148, 172]
    assert read_series(path, "high").tolist() == [125, 149, 173]
    assert read_series(path, "volume").tolist() == [240] * 3


def test_no_argument_passes_off_an_hour_as_a_day(write):
    path = write(FILES["epochs"])
    assert_same(read_bars(path, duplicates="last"), DAYS)
    with pytest.raises(InputError, match="Leave out stamp='instant'"):
        read_bars(path, stamp="instant")
    with pytest.raises(InputError, match="stamp='start'"):
        read_bars(path, stamp="day", duplicates="last")
    assert_same(read_bars(path, stamp="start"), DAYS)
    assert_same(read_bars(HOURS.shift(freq="h"), stamp="instant"), DAYS)


def test_bars_without_their_times_point_to_the_column_that_has_them():
    frame = HOURS.reset_index().assign(date=HOURS.index.date)
    with pytest.raises(InputError, match="date_column=") as caught:
        read_bars(frame)
    assert "duplicates" not in str(caught.value)
    assert_same(read_bars(frame, date_column="time"), DAYS)


def test_a_first_day_that_is_joined_late_has_only_its_close():
    assert_same(read_bars(HOURS[5:]), DAYS[1:])
    assert read_series(HOURS[5:]).tolist() == [124, 148, 172]


def test_a_missing_bar_moves_no_other():
    bars = read_bars(HOURS.drop(HOURS.index[[23, 30]]))
    assert bars["close"].tolist() == [123, 148, 172]
    assert bars["volume"].tolist() == [230, 230, 240]


def test_an_exchanges_day_is_finished_at_the_end_of_its_session():
    hours = pd.date_range("2024-03-05 09:30", "2024-03-11 15:30", freq="h", tz="America/New_York")
    sessions = bars_at(hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 16)])
    # Summer time begins on the tenth, so the last session ends an hour earlier in UTC.
    assert read_bars(sessions).index.day.tolist() == [5, 6, 7, 8, 11]
    assert read_bars(sessions[:-1]).index.day.tolist() == [5, 6, 7, 8]
    assert read_bars(sessions, frequency="hourly").index[0] == pd.Timestamp("2024-03-05 15:30")


def test_days_of_another_zone():
    bars = read_bars(HOURS, timezone="Asia/Tokyo")
    assert bars["open"].to_dict() == {DAYS.index[1]: 115, DAYS.index[2]: 139}


def test_a_day_on_which_the_clocks_go_back_has_25_hours():
    hours = bars_at(pd.date_range("2024-10-26", periods=73, freq="h", tz="Europe/Berlin"))
    assert read_bars(hours, timezone="Europe/Berlin")["volume"].tolist() == [240, 250, 240]


def test_finer_frequencies_are_stamped_at_their_close():
    hourly = read_bars(HOURS.tz_localize("UTC").tz_convert("Asia/Tokyo"), frequency="hourly")
    assert_same(hourly, HOURS.shift(freq="h").rename_axis("date"))
    expected = HOURS[4:76].resample("4h", label="right").agg(HOW).rename_axis("date")
    assert_same(read_bars(HOURS[1:], frequency="4h"), expected)
    assert read_series(HOURS, frequency="hourly").equals(hourly["close"])
    assert_same(read_bars(hourly), DAYS)
    assert resample(hourly["close"], "daily").tolist() == [124, 148, 172]
    for frequency in ("15min", "90min"):
        with pytest.raises(InputError, match="60 minutes apart"):
            read_bars(HOURS, frequency=frequency)


def test_each_asset_of_a_table_is_summed_up_by_itself():
    frame = pd.concat({"A": HOURS, "B": HOURS[:50], "C": DAYS.rename_axis("time")}, names=["asset"])
    market = read_market(frame).set_index(["asset", "date"])
    for asset, expected in {"A": DAYS, "B": DAYS[:2], "C": DAYS}.items():
        assert_same(market.loc[asset], expected)
        assert_same(read_bars(frame, asset=asset), expected)


def test_arrays_in_another_order_need_their_columns_named(write):
    rows = HOURS[["low", "high", "open", "close", "volume"]].set_axis(EPOCHS // 1000)
    path = write(json.dumps(rows.reset_index().to_numpy(int).tolist()), "candles.json")
    with pytest.raises(InputError, match=r"date_column='\(1\)'"):
        read_bars(path)
    with pytest.raises(InputError, match="columns="):
        read_bars(path, date_column="(1)")
    places = {name: f"({place})" for place, name in enumerate(["date", *rows], 1)}
    assert_same(read_bars(path, places), DAYS)


def test_closes_alone_are_no_bars():
    with pytest.raises(InputError, match="read_series"):
        read_bars(DAYS[["close"]])


def test_real_hours_agree_with_pandas_and_with_another_vendor(real_data):
    path = real_data / "panels" / "binance_hourly.parquet"
    hours = pd.read_parquet(path).query("asset == 'BTC'").set_index("date")
    bars = read_bars(path, asset="BTC")
    assert_same(bars, hours.resample("D").agg(HOW)[:-1])
    other = read_series(real_data / "series" / "btc_usd.csv")
    assert bars["close"].pct_change().corr(other.pct_change()) > 0.99
