import gzip

import pandas as pd
import polars as pl
import pytest

from cryptobayes.data import long_frame
from cryptobayes.data.read.market import read_market
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError


@pytest.fixture
def market(make_market):
    market = make_market(coins=3, days=15)
    return market[["date", "asset", "high", "low", "close", *market.columns[5:]]]


def test_every_source_gives_the_same_market(market, tmp_path):
    typed = market.sample(frac=1, random_state=0).iloc[:, ::-1]
    typed = typed.rename(columns=lambda name: name.replace("_", " ").title())
    typed.to_csv(tmp_path / "a.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    typed.to_excel(tmp_path / "a.xlsx", index=False)
    typed.to_parquet(tmp_path / "a.parquet")
    (folder := tmp_path / "coins").mkdir()
    (folder / ".hidden.csv").touch()
    for asset, rows in typed.groupby("Asset"):
        rows.drop(columns="Asset").to_csv(folder / f"{asset}.CSV", index=False)
    files = [tmp_path / name for name in ("a.csv", "a.xlsx", "a.parquet", "coins")]
    for source in (*files, typed, pl.from_pandas(typed), market.set_index(["asset", "date"])):
        result = read_market(source)
        assert list(result.columns[:7]) == list(market.columns[:7])
        pd.testing.assert_frame_equal(result, market, check_like=True, rtol=1e-14)


def test_the_callers_frame_is_left_alone(market):
    before = market.copy()
    result = read_market(market, exclude=["c01"])
    result.loc[:, "close"] = 0.0
    assert set(result["asset"]) == {"C00", "C02"}
    pd.testing.assert_frame_equal(market, before)


def test_tickers_stay_text_and_spellings_merge_unless_they_share_a_date(write):
    text = "date,symbol,close\n" + "".join(
        f"2024-01-0{day},{asset},1\n"
        for day, assets in enumerate(["BTC NA 007 x X", "BTC NA 007", "btc"], 1)
        for asset in assets.split()
    )
    counts = read_market(write(text))["asset"].value_counts().to_dict()
    assert counts == {"BTC": 3, "NA": 2, "007": 2, "x": 1, "X": 1}


def test_columns_names_what_is_not_recognised(write):
    path = write("When,Token,PriceUSD,Volume BTC,Volume USD\n2024-01-01,A,2,3,4\n")
    with pytest.raises(InputError, match=r"no column for 'asset'.*columns="):
        read_market(path)
    row = read_market(path, {"asset": "Token", "close": "PriceUSD"}).iloc[0]
    assert row.iloc[1:].to_dict() == {"asset": "A", "close": 2, "volume": 4, "volume_btc": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,asset,close\n2024-01-01,A,1\n2024-01-01,A,2\n", "A on 2024-01-01.*duplicates="),
        ("date,asset,close\n2024-01-01,,1\n", "line 2: 'asset' is empty"),
        ("date,asset,Close,Last\n2024-01-01,A,1,2\n", "more than one column for 'close'"),
        ("date,asset,close,volume\n2024-01-01,A,1,lots\n", "line 2: 'lots'"),
    ],
)
def test_faults(write, text, message):
    with pytest.raises(InputError, match=message):
        read_market(write(text))


def test_part_of_a_day_is_not_passed_off_as_a_day(write):
    path = write("time,asset,high,close\n2024-01-01 10:00,A,5,1\n2024-01-01 11:00,A,3,2\n")
    with pytest.raises(InputError, match="finishes no period"):
        read_market(path)


def closes(market):
    return {(f"{row.date:%m-%d}", row.asset): row.close for row in market.itertuples()}


WIDE = "Date,AAA,DIA,CAP\n2024-03-01,10.5,200.25,\n2024-03-02,11.5,201.25,3.5\n"
WIDE += "2024-03-03,12.5,199.25,3.25\n"


def test_a_column_per_coin(write):
    market = read_market(write(WIDE))
    assert list(market) == ["date", "asset", "close"]
    assert market["asset"].tolist() == ["AAA", "DIA", *["AAA", "CAP", "DIA"] * 2]
    assert market["close"].tolist() == [10.5, 200.25, 11.5, 3.5, 201.25, 12.5, 3.25, 199.25]
    assert set(read_market(write(WIDE), exclude=["dia"])["asset"]) == {"AAA", "CAP"}


def test_an_empty_column_of_a_coin_is_named(write):
    path = write("Date,AAA,BBB\n2024-03-01,10.5,\n")
    with pytest.raises(InputError, match=r"no values in column 'BBB'.*exclude=\['BBB'\]"):
        read_market(path)
    assert closes(read_market(path, exclude=["BBB"])) == {("03-01", "AAA"): 10.5}


def test_a_column_per_coin_and_field(market, tmp_path):
    market = market[["date", "asset", "high", "low", "close", "volume"]]
    stacked = market.pivot(index="date", columns="asset").rename_axis(columns=["Price", "Ticker"])
    stacked.to_csv(tmp_path / "stacked.csv")
    joined = stacked.set_axis([f"{asset}_{field}" for field, asset in stacked], axis=1)
    for source in (stacked, stacked.swaplevel(axis=1), joined, tmp_path / "stacked.csv"):
        pd.testing.assert_frame_equal(read_market(source), market)


@pytest.mark.parametrize("headings", ["PriceUSD,AdrActCnt", "Open,High", "Last,Trades"])
def test_the_fields_of_one_coin_are_not_taken_for_coins(write, headings):
    with pytest.raises(InputError, match="no column for 'asset'"):
        read_market(write(f"date,{headings}\n2024-03-01,1,2\n"))


def test_snapshots_with_a_column_per_coin_close_the_day_before(write):
    rows = "".join(f"2024-03-0{day} 00:00:00,{day}.5,2{day}.5\n" for day in (1, 2, 3))
    path = write(f"timestamp,aaa,bbb\n{rows}")
    with pytest.raises(InputError, match="stamp='instant'"):
        read_market(path)
    with pytest.raises(InputError, match="stamp='instant'"):
        read_series(path, "bbb")
    found = closes(read_market(path, stamp="instant"))
    assert (len(found), found["02-29", "aaa"], found["03-02", "bbb"]) == (6, 1.5, 23.5)


def test_an_excluded_name_must_match(market, write, tmp_path):
    wide = write(WIDE, "coins.csv")
    for source in (market, wide, tmp_path):
        with pytest.raises(InputError, match="exclude= names 'WBTC'"):
            read_market(source, exclude=["WBTC"])


def test_every_data_file_of_a_folder_is_read_or_named(write, tmp_path):
    write("date,close\n2024-03-01,1.5\n", "AAA.csv")
    (tmp_path / "BBB.csv.gz").write_bytes(gzip.compress(b"date,close\n2024-03-01,2.5\n"))
    write('[{"date": "2024-03-01", "close": 3.5}]', "CCC.json")
    for name in ("README.txt", "notes.md", "chart.png", ".DS_Store", "~$AAA.xlsx", "Thumbs.db"):
        write("\0", name)
    expected = {("03-01", "AAA"): 1.5, ("03-01", "BBB"): 2.5, ("03-01", "CCC"): 3.5}
    assert closes(read_market(tmp_path)) == expected
    for name in ("DDD.feather", "DDD.csv.xz", "DDD.zip"):
        path = write("\0\1\2", name)
        with pytest.raises(InputError, match=rf"{name}.*exclude=\['DDD'\]"):
            read_market(tmp_path)
        assert closes(read_market(tmp_path, exclude=["DDD"])) == expected
        path.unlink()


def test_folder_faults(write, tmp_path):
    with pytest.raises(InputError, match="no CSV"):
        read_market(tmp_path)
    write("date,close\n2024-01-01,1\n", "A.csv")
    write("nothing here", "B.csv")
    with pytest.raises(InputError, match=r"B\.csv.*exclude=\['B'\]"):
        read_market(tmp_path)
    assert read_market(tmp_path, exclude=["B"])["asset"].tolist() == ["A"]
    write("date,close\n2024-01-01,1\n", "A.txt")
    with pytest.raises(InputError, match=r"both A\.csv and A\.txt"):
        read_market(tmp_path)


def test_an_oversized_parquet_file_is_refused_unread(market, tmp_path, monkeypatch):
    market.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(long_frame, "MAX_ROWS", 10)
    monkeypatch.delattr(pd, "read_parquet")
    with pytest.raises(InputError, match="45 rows"):
        read_market(tmp_path / "a.parquet")


def test_real_folders_agree_with_the_real_panel(real_data):
    folder = real_data / "coin_folders" / "coinmarketcap"
    with pytest.raises(InputError, match=r"ZEN\.csv"):
        read_market(folder)
    btc = read_market(folder, exclude=["ZEN"]).query("asset == 'BTC'").reset_index(drop=True)
    path = real_data / "panels" / "coinmarketcap.parquet"
    pd.testing.assert_frame_equal(btc, pd.read_parquet(path, filters=[("asset", "=", "BTC")]))

    folder = real_data / "coin_folders" / "coingecko"
    with pytest.raises(InputError, match="stamp="):
        read_market(folder)
    snapshots = read_market(folder, stamp="instant").pivot(index="date", columns="asset")["close"]
    assert snapshots["initia"].count() == len(
        snapshots.loc[snapshots["initia"].first_valid_index() :]
    )
    closes = btc.set_index("date")["close"]["2019":]
    assert snapshots["bitcoin"].pct_change().corr(closes.pct_change()) > 0.95
