"""A file's name, its unpacked bytes and its text."""

import io
import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

import charset_normalizer
from pandas.io.common import get_handle

from cryptobayes.errors import InputError

MAX_BYTES = 2_000_000_000

_PACKED = (".gz", ".bz2", ".xz", ".zip", ".tar")
_DAMAGE = (EOFError, ValueError, RuntimeError, lzma.LZMAError, tarfile.TarError, zlib.error)
# In order of preference. A row of headings is too little to tell legacy encodings apart by.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".prn")
JSON = (".json", ".jsonl", ".ndjson")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def unpacked_name(path: Path) -> Path:
    """The name without the endings of compression: "BTC.csv" for "BTC.csv.gz"."""
    while path.suffix.lower() in _PACKED:
        path = path.with_suffix("")
    return Path(path.name)


def stem(path: Path) -> str:
    """What a file is called: "BTC" for "BTC.csv" and "BTC.csv.gz", and "BTC.X" for "BTC.X.zip"."""
    name = unpacked_name(path)
    has_ending = name.name == path.name or name.suffix.lower() in TEXT + JSON + WORKBOOK + PARQUET
    return name.stem if has_ending else name.name


def check_bytes(size: int, limit: int, path: Path) -> None:
    """Refuse a file that is too large."""
    if size > limit:
        raise InputError(f"{path} is over the limit of {limit:,} bytes, unpacked. Keep fewer rows.")


def read_bytes(path: Path, limit: int) -> bytes:
    """The contents of a file, unpacked if its name says that it is compressed."""
    check_bytes(path.stat().st_size, limit, path)
    contents = io.BytesIO()
    try:
        with get_handle(path, "rb", compression="infer", is_text=False) as file:
            while contents.tell() <= limit and (block := file.handle.read(2**22)):
                contents.write(block)
    except (*_DAMAGE, zipfile.BadZipFile, ImportError) as error:
        raise InputError(
            f"{path} cannot be unpacked ({first_line(error)}). It must hold one whole file."
        ) from None
    check_bytes(contents.tell(), limit, path)
    return contents.getvalue()


def read_text(path: Path, encoding: str | None) -> str:
    """The text of a file, without a byte-order mark."""
    data = read_bytes(path, MAX_BYTES)
    try:
        text = _decoded(data, encoding)
    except (LookupError, TypeError):
        raise InputError(f"encoding={encoding!r} is not the name of a text encoding.") from None
    if text is not None and "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{path}, line {line} has a NUL character, so the file is damaged, is not text, or "
            "needs an argument such as encoding='utf-16-le'."
        )
    if text is None:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. If it is text, "
            "name its encoding, as in encoding='cp932'. If not, save it as CSV, Excel or Parquet."
        )
    return text.removeprefix("\ufeff")


def _decoded(data: bytes, encoding: str | None) -> str | None:
    if encoding is None:
        # Tables are full of digits and signs, which the default threshold takes for garbled text.
        readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=99)
        best = min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
        return None if best is None else str(best)
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None


def first_line(error: Exception) -> str:
    """A library's error, short enough for one of ours."""
    return str(error).partition("\n")[0][:200]
