import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryptobayes.data.read import delimited, files
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

EXPECTED = {"2024-01-30": 1234.5, "2024-01-31": 987.25}


def by_day(series):
    return {f"{date:%Y-%m-%d}": value for date, value in series.items()}


def test_result_is_a_sorted_float_series_named_after_the_file(write):
    series = read_series(write("date,value\n2024-01-31,2\n2024-01-30,1\n2024-01-29,\n", "gold.csv"))
    index = pd.DatetimeIndex(["2024-01-30", "2024-01-31"], name="date")
    pd.testing.assert_series_equal(series, pd.Series([1.0, 2.0], index, name="gold"))


SPELLINGS = {
    "times apart": "<DATE>\t<TIME>\tx\n2024.01.30\t00:00\t1234.5\n2024.01.31\t00:00\t987.25\n",
    "chinese": "日期,开盘,收盘\n2024年1月30日,1,1234.5\n2024年1月31日,1,987.25\n",
    "korean": "날짜,종가,시가\n2024년 01월 30일,1234.5,1\n2024년 01월 31일,987.25,1\n",
    "named months": "Year,Month,Day,x\n2024,Jan,30,1234.5\n2024,Jan,31,987.25\nSource: us,,,\n",
    "no headings": "2024-01-30,1234.5\n2024-01-31,987.25",
    "byte-order mark": "\ufeffdate,x\r\n2024-01-30,1234.5\r\n2024-01-31,987.25\r\n",
    "old line ends": "date,x\r2024-01-30,1234.5\r2024-01-31,987.25\r",
    "german": "Datum;Schluss;Hoch\n31.01.2024;987,25 €;1\n30.01.2024;1.234,50 €;2\n",
    "french": "Date\tDernier\n30/01/2024\t1\u202f234,5\n31/01/2024\t987,25\n",
    "swiss": "Date;x\n30.1.2024;CHF 1'234.50\n31.1.2024;CHF 987.25\n",
    "american": 'Date, Close\n1/30/24, "$1,234.50"\n1/31/24, $987.25\n',
    "month names": 'DATE,x\n"Tue, January 30th, 2024",1.2345K\n"Wed, Jan 31st, 2024",987.25\n',
    "markdown": "| date | x |\n|---|---|\n| 2024-01-30 | 1234.5 |\n| 2024-01-31 | 987.25 |\n",
    "spaces": "date   x\n2024-01-30   1234.5\n2024-01-31    987.25\n",
    "title and footer": "Gold, daily\nExported,2024-02-01\nRows,2\n\ndate,x\n,USD\n"
    "2024-01-30,1234.5\n\n2024-01-31,987.25\nTotal,2221.75\nSource: a bank (2024)\n",
    "stacked": "Price,Close,Open\nTicker,X,X\nDate,,\n2024-01-30,1234.5,1\n2024-01-31,987.25,1\n",
    "pasted twice": "date,x\n2024-01-30,1234.5\ndate,x\n2024-01-30,1234.5\n2024-01-31,987.25\n",
    "row counter": ",date,x\n0,2024-01-30,1234.5\n1,2024-01-31,987.25\n",
    "unnamed series": ",0\n2024-01-30,1234.5\n2024-01-31,987.25\n",
    "mixed epochs": "unix,close\n1706572800,1234.5\n1706659200000,987.25\n",
    "serial days": "date,x\n45321,1234.5\n45322,987.25\n",
    "compact": "date,x\n20240130,1234.5\n20240131,987.25\n",
    "offsets": "date,x\n2024-01-30 00:00:00+09:00,1234.5\n2024-01-31T16:00:00-05:00,987.25\n",
    "half days": "date,x\n1/30/2024 4:00 PM,1234.5\n1/31/2024 12:00 AM,987.25\n",
    "summer time": "time,x\n2024-01-30 00:00:00,1234.5\n2024-01-30 23:00:00,987.25\n",
    "missing marks": "date,x\n2024-01-27,.\n2024-01-28,#N/A\n2024-01-29,null\n"
    "2024-01-30,1234.5\n2024-01-31,９８７.２５\n",
    "close first": "Date,Adj Close,CLOSE*,Price\n2024-01-30,1,1234.5,1\n2024-01-31,1,987.25,1\n",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_of_one_table_agree(write, text):
    assert by_day(read_series(write(text))) == EXPECTED


@pytest.mark.parametrize(
    ("cell", "value"),
    [("(1,200.5)", -1200.5), ("−$3.5", -3.5), ("1.5%", 0.015), ("1,23,456", 123456), ("2M", 2e6)],
)
def test_notations(write, cell, value):
    assert read_series(write(f"date;x\n2024-01-30;{cell}\n")).item() == value


DOUBTS = [
    ("date,x\n01/02/2024,1\n", "line 2.*dayfirst=", {"dayfirst": True}, {"2024-02-01": 1}),
    ("date,x\n01/02/2024,1\n", "dayfirst=", {"dayfirst": False}, {"2024-01-02": 1}),
    ("date,x\n24/01/30,1\n", "date_format=", {"date_format": "%y/%m/%d"}, {"2024-01-30": 1}),
    ("date;x\n2024-01-30;1.234\n", "decimal=", {"decimal": ","}, {"2024-01-30": 1234}),
    ("date,x\n30.01.2024,1.234\n", "decimal=", {"decimal": "."}, {"2024-01-30": 1.234}),
    ('date,x\n2024-01-30,"1,234"\n', "decimal=", {"decimal": ","}, {"2024-01-30": 1.234}),
    ("date,a,b\n2024-01-30,1,2\n", "'a', 'b'.*column=", {"column": "B"}, {"2024-01-30": 2}),
    (
        "Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-30,1,2\n",
        "'Close A', 'Close B'",
        {"column": "Close B"},
        {"2024-01-30": 2},
    ),
    (
        "date,x\n2024-01-30,2\n2024-01-30,1\n",
        "line 2 and 3.*2024-01-30.*duplicates=",
        {"duplicates": "last"},
        {"2024-01-30": 1},
    ),
    ("time,price\n2024-01-30 00:00 UTC,1\n", "stamp=", {"stamp": "instant"}, {"2024-01-29": 1}),
    ("time,price\n1706572800000,1\n", "stamp=", {"stamp": "day"}, {"2024-01-30": 1}),
    ("time,price\n2024-01-30 00:05,1\n", "stamp=", {"stamp": "next_day"}, {"2024-01-29": 1}),
    ("time,x\n2024-01-29T23:00Z,1\n", "timezone=", {"timezone": "Europe/Rome"}, {"2024-01-30": 1}),
    (
        "from,to,x\n2024-01-29,2024-01-30,1\n",
        "date_column=",
        {"date_column": "to"},
        {"2024-01-30": 1},
    ),
    ("1706572800,1\n", "date_column='\\(1\\)'", {"date_column": "(1)"}, {"2024-01-30": 1}),
]


@pytest.mark.parametrize(("text", "message", "argument", "expected"), DOUBTS)
def test_a_doubt_is_refused_until_an_argument_settles_it(write, text, message, argument, expected):
    with pytest.raises(InputError, match=message):
        read_series(write(text))
    assert by_day(read_series(write(text), **argument)) == expected


@pytest.mark.parametrize("first", ["1.234", "1234.5"])
def test_a_column_with_points_is_not_read_with_decimal_commas_in_silence(write, first):
    path = write(f"date,x\n2024-01-30,{first}\n2024-01-31,2.5\n")
    with pytest.raises(InputError, match="with ',' as the decimal mark"):
        read_series(path, decimal=",")


def test_other_columns_settle_the_decimal_mark(write):
    assert read_series(write("date;close;change\n2024-01-30;1.234;0,5%\n")).item() == 1234
    assert read_series(write("date;close;change\n2024-01-30;1.234;0.5%\n")).item() == 1.234
    assert read_series(write("date,close\n2024-01-30,1.234\n")).item() == 1.234


def test_snapshots_close_their_day_and_an_unfinished_day_is_dropped():
    hours = pd.date_range("2024-01-01 01:00", "2024-01-04 07:00", freq="h")
    prices = pd.Series(np.arange(1.0, len(hours) + 1), hours, name="price")
    with pytest.raises(InputError, match="stamp='instant'"):
        read_series(prices)
    closes = read_series(prices[::-1], stamp="instant")
    assert by_day(closes) == {"2024-01-01": 24, "2024-01-02": 48, "2024-01-03": 72}


def test_dates_in_columns_of_days_months_and_years(write):
    days = write("day,month,year,index\n30,1,2024,101.5\n31,1,2024,99.25\n1,2,2024,120.75\n")
    assert by_day(read_series(days)) == {
        "2024-01-30": 101.5,
        "2024-01-31": 99.25,
        "2024-02-01": 120.75,
    }
    months = write("Year,Month,Index\n2023,11,101.5\n2024,1,120.75\n")
    assert by_day(read_series(months)) == {"2023-11-30": 101.5, "2024-01-31": 120.75}
    quarters = write("Year,Quarter,Index\n2023,3,1\n2023,Q4,2\n")
    assert by_day(read_series(quarters)) == {"2023-09-30": 1, "2023-12-31": 2}


@pytest.mark.parametrize(
    ("text", "form", "date"),
    [
        ("year,x\n2023,1", None, "2023-12-31"),
        ("date,x\n2023,1", "%Y", "2023-12-31"),
        ("period,x\n2023-Q2,1", None, "2023-06-30"),
    ],
)
def test_a_quarter_or_year_is_dated_at_its_end(write, text, form, date):
    assert by_day(read_series(write(text), date_format=form)) == {date: 1}


def test_a_share_below_one(write):
    text = "Category: All\n\nMonth,coin: (Worldwide)\n2012-01,0\n2012-02,<1\n2012-03,2\n"
    assert by_day(read_series(write(text))) == {"2012-01-31": 0, "2012-02-29": 0.5, "2012-03-31": 2}


@pytest.mark.parametrize("first", ["日期", "Fixing"])
def test_terms_are_headings_and_not_millions(write, first):
    path = write(f"{first},O/N,1W,1M,3M\n2024-03-05,1.5050,2,3,4\n2024-03-04,1.4050,5,6,7\n")
    assert by_day(read_series(path, "O/N")) == {"2024-03-04": 1.405, "2024-03-05": 1.505}
    assert read_series(path, "1M").tolist() == [6, 3]


def test_one_asset_of_several(write):
    path = write("date,symbol,close\n2024-01-01,A,1\n2024-01-02,B,2\n")
    with pytest.raises(InputError, match="asset='A'"):
        read_series(path)
    assert by_day(read_series(path, asset="b")) == {"2024-01-02": 2}
    with pytest.raises(InputError, match="no asset 'C'"):
        read_series(path, asset="C")


@pytest.mark.parametrize(
    ("cell", "form"),
    [("2024-02", None), ("Feb 2024", None), ("2024M02", None), ("202402", "%Y%m")],
)
def test_a_month_is_dated_at_its_end(write, cell, form):
    assert by_day(read_series(write(f"date,x\n{cell},1\n"), date_format=form)) == {"2024-02-29": 1}


def test_short_years_run_from_1950(write):
    series = read_series(write("date,x\n1/31/50,1\n1/31/49,2\n"))
    assert by_day(series) == {"1950-01-31": 1, "2049-01-31": 2}


GOOD = "".join(f"2024-01-{day},1.5\n" for day in range(13, 17))
FAULTS = [
    ("", "no rows"),
    ("date,x\n", "no rows"),
    ("date,x\n2024-01-30,n/a\n", "no values in column 'x'"),
    (f"date,x\n{GOOD}2024-01-30,about 5\n", "line 6: 'about 5'"),
    (f"date,x\n{GOOD}2024-01-30,12²\n", "line 6: '12²'"),
    (f'date,x\n{GOOD}2024-01-30,"1,5"\n', "line 6: '1,5'.*decimal mark"),
    (f"date,x\n{GOOD}2024-01-30,inf\n", "line 6.*infinite"),
    (f"date,x\n{GOOD}2024-01-30,1,234.5\n", "line 6 has more fields"),
    (f"date,x\n{GOOD}2024-02-30,1\n", "line 6: '2024-02-30'"),
    (f"date,x\n{GOOD}13/02/2024,1\n", "line 6: '13/02/2024'"),
    (f"date,x\n{GOOD},7\n", "line 6: ''"),
    (f"date,x\n{GOOD}2024-01-30;7\n", "line 6"),
    (f"date,x\nyesterday,1\n{GOOD}", "line 2: 'yesterday'"),
    (f"date,x\n{GOOD}9999-12-31,1\n", "line 6: the year 9999"),
    (f'date,x,note\n2024-01-01,1,"oh\n{GOOD.replace("5\n", "5,\n")}', "line 2: a quotation"),
    ("date,open,close\n2024-01-01,1,2\n2024-01-02,1,2\n2024-01-03,2\n", "line 4 has 2 fields"),
    ("date,x\n13/01/2024,1\n01/14/2024,1\n", "is not a date"),
    ("date,x\n2024-01-01,$5\n2024-01-02,€5\n", "mixes"),
    ("date,symbol,close\n2024-01-01,A,1\n2024-01-02,B,2\n", "several assets"),
    (f"date,close\n{GOOD}date,volume\n2024-01-30,9\n", "line 6 starts a table"),
    (f"date,open,close\n{GOOD}", "no values in column 'close'"),
    ("a,b\n1,2\n", "no column of dates"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS)
def test_a_fault_is_named_in_one_line(write, text, message):
    with pytest.raises(InputError, match=rf"prices\.csv.*{message}") as caught:
        read_series(write(text))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "argument",
    [
        {"column": "y"},
        {"column": "date"},
        {"decimal": ";"},
        {"stamp": "open"},
        {"frequency": "weekly"},
        {"frequency": "7h"},
        {"frequency": "hourly"},
        {"asset": "BTC"},
        {"dayfirst": "yes"},
        {"timezone": "Mars/Olympus"},
        {"encoding": "klingon"},
        {"date_format": "%Q"},
    ],
)
def test_a_bad_argument_is_named(write, argument):
    with pytest.raises(InputError, match=next(iter(argument))):
        read_series(write(f"date,x\n{GOOD}"), **argument)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.xls"])
def test_a_file_that_is_not_what_its_name_says(write, name):
    with pytest.raises(InputError, match=name):
        read_series(write(f"date,x\n{GOOD}", name))


def test_absent_and_oversized_files(write, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent\.csv is not a file"):
        read_series(tmp_path / "absent.csv")
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="limit of 10 bytes"):
        read_series(write(f"date,x\n{GOOD}"))


def test_a_clean_file_is_not_split_in_python(write, monkeypatch):
    monkeypatch.delattr(delimited, "_ragged_rows")
    monkeypatch.delattr("cryptobayes.data.read.table.Table._parse")
    assert len(read_series(write(f"date,x\n{GOOD}2024-01-30,\n"))) == 4


def test_workbooks(tmp_path):
    rows = [
        ["Gold", None],
        ["Date", "Price"],
        [datetime.datetime(2024, 1, 30), "1,234.5"],
        [datetime.datetime(2024, 1, 31), 987.25],
        ["Total", 2221.75],
    ]
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["read me"]]).to_excel(book, sheet_name="notes")
        pd.DataFrame(rows).to_excel(book, sheet_name="gold", header=False, index=False)
    with pytest.raises(InputError, match=r"'notes', 'gold'.*sheet="):
        read_series(path)
    assert by_day(read_series(path, sheet="gold")) == by_day(read_series(path, sheet=1)) == EXPECTED


def test_frames_and_parquet(tmp_path):
    days = pd.to_datetime(list(EXPECTED))
    frame = pd.DataFrame({"Close": EXPECTED.values(), "Open": 1}, days.tz_localize("Asia/Tokyo"))
    before = frame.copy()
    frame.to_parquet(tmp_path / "a.parquet")
    stacked = frame.set_axis(pd.MultiIndex.from_product([["Close", "Open"], ["X"]]), axis=1)
    indexes = (days.date, days.to_period("D"), list(EXPECTED), pd.CategoricalIndex(days))
    others = [frame.set_axis(index) for index in indexes]
    others.append(pl.DataFrame({"day": days.date.tolist(), "x": list(EXPECTED.values())}))
    for source in (frame, frame["Close"], stacked, tmp_path / "a.parquet", *others):
        assert by_day(read_series(source)) == EXPECTED
    pd.testing.assert_frame_equal(frame, before)


@given(
    cents=st.dictionaries(
        st.dates(datetime.date(1990, 1, 1), datetime.date(2040, 1, 1)),
        st.integers(-(10**11), 10**11),
        min_size=1,
        max_size=12,
    ),
    form=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d"]),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]),
    places=st.sampled_from([0, 2, 3]),
    title=st.sampled_from(["", "Prices\n\n", "Made on,2024-01-01\n"]),
)
def test_any_notation_is_read_right_or_refused(
    tmp_path_factory, cents, form, separator, marks, places, title
):
    values = {day: amount / 10**places for day, amount in cents.items()}
    table = str.maketrans({",": marks[0], ".": marks[1]})
    cells = [(f"{d:{form}}", f"{v:,.{places}f}".translate(table)) for d, v in values.items()]
    path = tmp_path_factory.mktemp("notation") / "x.csv"
    text = pd.DataFrame(cells, columns=["Date", "x"]).to_csv(sep=separator, index=False)
    path.write_text(title + text)
    expected = {str(day): value for day, value in values.items()}
    settled = read_series(path, dayfirst=form.startswith("%d"), decimal=marks[1], stamp="day")
    assert by_day(settled) == expected
    refusal = None
    try:
        assert by_day(read_series(path, stamp="day")) == expected
    except InputError as error:
        refusal = str(error)
    except AssertionError:
        # The one documented reading: between commas, 1.234 has a decimal point.
        assert (separator, marks[0], places) == (",", ".", 0)
    assert refusal is None or "dayfirst=" in refusal or "decimal=" in refusal


@given(st.text('0123456789-/.,;: "\n\tex', max_size=40))
def test_noise_gives_a_series_or_an_input_error(tmp_path_factory, noise):
    path = tmp_path_factory.mktemp("noise") / "x.csv"
    path.write_text(f"date,x\n2024-01-13,1.5\n{noise}\n2024-01-14,2.5\n")
    try:
        series = read_series(path)
    except InputError:
        return
    assert by_day(series).items() >= {"2024-01-13": 1.5, "2024-01-14": 2.5}.items()


def test_real_downloads(real_data):
    arguments = {"coingecko": {"stamp": "next_day"}, "coinmetrics": {"column": "PriceUSD"}}
    for case in pd.read_csv(real_data / "downloads" / "expected.csv").itertuples():
        path = real_data / "downloads" / case.file
        needed = arguments.get(case.file.split("_")[0], {})
        for name in needed:
            with pytest.raises(InputError, match=f"{name}="):
                read_series(path)
        days = by_day(read_series(path, **needed))
        assert (len(days), min(days), max(days)) == (case.values, case.first, case.last), case.file
        assert days[case.probe_date] == pytest.approx(case.probe_value, rel=1e-14), case.file
