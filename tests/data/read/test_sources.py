import gzip
import json
import struct
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryptobayes.data.read import files
from cryptobayes.data.read.series import read_series
from cryptobayes.errors import InputError

DAYS = pd.date_range("2024-03-01", periods=3, name="date")
SECONDS = DAYS.as_unit("s").asi8.tolist()
VALUES = [10.5, 11.5, 12.5]
FRAME = pd.DataFrame({"close": VALUES}, DAYS)


def assert_read(path, *arguments, **options):
    series = read_series(path, *arguments, **options)
    assert series.to_dict() == FRAME["close"].to_dict()
    return series


@pytest.mark.parametrize("ending", [".csv.gz", ".csv.bz2", ".csv.xz", ".zip", ".csv.tar.gz"])
def test_compressed_files(tmp_path, ending):
    path = tmp_path / f"rates{ending}"
    FRAME.to_csv(path)
    assert assert_read(path).name == "rates"
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match=f"rates{ending} cannot be"):
        read_series(path)


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", FRAME.to_csv())
        archive.writestr("b.csv", FRAME.to_csv())
    with pytest.raises(InputError, match=r"a\.csv.*b\.csv.*one whole file"):
        read_series(tmp_path / "two.zip")


def test_the_limit_applies_to_the_unpacked_data(tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"2024-03-01,1\n" * 1000))
    FRAME.to_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    for name in ("a.csv.gz", "a.xlsx"):
        assert (tmp_path / name).stat().st_size < 10_000
        with pytest.raises(InputError, match="limit of 10,000 bytes"):
            read_series(tmp_path / name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_usual_encodings_need_no_argument(write, encoding):
    text = FRAME.map("{} €".format).to_csv(sep=";", header=["Clôture"], lineterminator="\r\n")
    assert_read(write(text.replace(".", ","), encoding=encoding), "Clôture")


@pytest.mark.parametrize(
    ("heading", "encoding"),
    [("沪深指数", "gb18030"), ("日経平均", "cp932"), ("코스피", "cp949"), ("Индекс", "cp1251")],
)
def test_headings_in_other_scripts(write, heading, encoding):
    text = FRAME.assign(other=1).to_csv(header=[heading, "x"], index_label="?")
    assert_read(write(text), heading)
    with pytest.raises(InputError, match="encoding="):
        read_series(write(text, encoding=encoding), heading)
    assert_read(write(text, encoding=encoding), heading, encoding=encoding)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), min_size=1))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("text") / "x.csv"
    path.write_bytes(text.encode())
    assert files.read_text(path, None) == text


PAIRS = list(zip(SECONDS, VALUES, strict=True))
RECORDS = [{"value": str(value), "timestamp": str(time)} for time, value in PAIRS]
REPLIES = {
    "records": RECORDS,
    "wrapped records": {"name": "Fear", "data": RECORDS, "metadata": {"error": None}},
    "nested records": [{"time": time, "quote": {"USD": {"close": value}}} for time, value in PAIRS],
    "bars": [[1000 * time, "10.0", "13.0", "9.0", str(value), "7.0"] for time, value in PAIRS],
    "rows with headings": [["time", "close"], *PAIRS],
    "columns": {"status": "ok", "time": SECONDS, "close": VALUES},
    "points": {"unit": "USD", "values": [{"x": time, "y": value} for time, value in PAIRS]},
    "by date": {"Daily": {f"{day:%F}": {"close": value} for day, value in FRAME["close"].items()}},
    **{
        f"pandas' {orient}": json.loads(FRAME.to_json(orient=orient, date_format="iso"))
        for orient in ("columns", "index", "split", "table")
    },
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_json(write, reply):
    assert_read(write(json.dumps(reply), "reply.json"))


def test_json_lines(write):
    text = "\n".join(map(json.dumps, RECORDS))
    with pytest.raises(InputError, match=r"not whole JSON.*\.jsonl"):
        read_series(write(text, "reply.json"))
    assert_read(write(text, "reply.jsonl"))


def test_json_with_several_tables_or_with_snapshots(write):
    path = write(json.dumps({"BTC": RECORDS, "ETH": RECORDS[:1]}), "coins.json")
    with pytest.raises(InputError, match=r"'BTC', 'ETH'.*sheet="):
        read_series(path)
    assert_read(path, sheet="BTC")
    later = [(time + 86400, value) for time, value in PAIRS]
    path = write(json.dumps({"prices": later, "total_volumes": later}), "chart.json")
    with pytest.raises(InputError, match="stamp='instant'"):
        read_series(path)
    assert_read(path, stamp="instant")


CELLS = st.sampled_from([None, True, 1.5, 1709251200, "2024-03-01", "x"])
KEYS = st.sampled_from(["date", "close", "data", "columns", "index", "2024-03-01", "0"])


@given(
    st.recursive(
        CELLS,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
        max_leaves=9,
    )
)
def test_any_json_gives_a_series_or_an_input_error(tmp_path_factory, reply):
    path = tmp_path_factory.mktemp("json") / "x.json"
    path.write_text(json.dumps(reply))
    try:
        series = read_series(path)
    except InputError:
        return
    assert series.notna().all()


def old_workbook(rows):
    """A sheet of text and numbers in the binary format of Excel 97, in its container."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def cell(i, j, value):
        place = struct.pack("<HHH", i, j, 0)
        if isinstance(value, str):
            return record(0x204, place + struct.pack("<HB", len(value), 0) + value.encode())
        return record(0x203, place + struct.pack("<d", value))

    def substream(kind, body):
        return record(0x809, struct.pack("<HH12x", 0x600, kind)) + body + record(0x0A)

    def book(sheet_offset):
        return substream(0x05, record(0x85, struct.pack("<IHBB", sheet_offset, 0, 1, 0) + b"S"))

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", name, len(name), kind, 1, -1, -1, child, start, size)

    cells = b"".join(cell(i, j, each) for i, row in enumerate(rows) for j, each in enumerate(row))
    stream = (book(len(book(0))) + substream(0x10, cells)).ljust(4096, b"\0")
    # The sectors hold the allocation table, the directory, and then the stream.
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    allocation = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = header.ljust(512, b"\xff") + allocation.ljust(512, b"\xff")
    return sectors + directory.ljust(512, b"\0") + stream


def test_an_old_workbook_with_dates_in_parts(tmp_path):
    rows = [[2024, 3, day, value] for day, value in enumerate(VALUES, 1)]
    (tmp_path / "a.xls").write_bytes(old_workbook([["year", "month", "day", "index"], *rows]))
    assert_read(tmp_path / "a.xls")
