"""Split the lines of a text file into cells."""

import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cryptobayes.data.long_frame import check_size
from cryptobayes.data.read.header import SAMPLE_ROWS, count_values, find_header
from cryptobayes.data.read.headings import distinct, role_of
from cryptobayes.data.read.numerals import needs_point
from cryptobayes.data.read.stamps import is_date
from cryptobayes.errors import InputError

# In a tie the comma loses, since it also appears inside numbers and dates.
_SEPARATORS = "\t;|,"


def split_text(data: bytes, path: Path, *, convert: bool) -> tuple[pd.DataFrame, str]:
    """The cells of UTF-8 text by line number, and their separator.

    With ``convert``, columns that hold only numbers with decimal points come as floats.
    """
    head = list(islice(io.BytesIO(data), SAMPLE_ROWS))
    lines = [line.decode() for line in head]
    separator = _separator(lines, path)
    rows = [_split(line, separator) for line in lines]
    header = find_header(rows)

    begin = sum(map(len, head[: header.rows]))
    end = len(data)
    while end > begin and data[end - 1] == ord("\n"):
        end -= 1
    if begin == end:
        raise _no_table(path)
    n_lines = data.count(b"\n", begin, end) + 1
    check_size(n_lines, len(header.headings), str(path))

    body = memoryview(data)[begin : end + 1]
    first_line = header.rows + 1
    frame = None
    if separator != " " and f'{separator} "'.encode() not in data:
        sample = rows[header.rows :]
        floats = _decimal_columns(sample, header.headings) if convert else set()
        frame = _regular_rows(body, separator, len(sample[0]) if sample else 0, floats)
    if frame is not None and len(frame) == n_lines:
        frame.index = pd.RangeIndex(first_line, first_line + n_lines)
    else:
        frame = _ragged_rows(str(body, "utf-8"), separator, first_line, path)
    return _headed(frame, header.headings, path), separator


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    return next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True), [])


def _separator(lines: list[str], path: Path) -> str:
    """The separator that frees the most dates and numbers; failing all others, the space."""
    scores = {separator: _count_freed(lines, separator) for separator in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    has_other_separator = any(separator in "".join(lines[:1]) for separator in "\t;|")
    if has_other_separator or not _count_freed(lines, " "):
        raise _no_table(path)
    return " "


def _count_freed(lines: list[str], separator: str) -> int:
    """A date beside a value counts double, since commas also free the groups of 1,000,000."""
    freed = 0
    for row in (_split(line, separator) for line in lines if separator in line):
        n_values = count_values(row) if len(row) > 1 else 0
        freed += 4 if n_values == 2 and any(map(is_date, row)) else n_values
    return freed


def _no_table(path: Path) -> InputError:
    return InputError(
        f"{path} has no rows of dates and numbers in its first {SAMPLE_ROWS} lines. "
        "It needs a line per date, with a separator between the fields."
    )


def _decimal_columns(sample: list[list[str]], headings: list[str]) -> set[int]:
    """The places of the columns with a number that only a decimal point explains."""
    places = {i for row in sample[::10] for i, cell in enumerate(row) if needs_point(cell)}
    # Dates such as 2024.10 and tickers such as 1.10 must keep their digits.
    labels = {i for i, heading in enumerate(headings) if role_of(heading).name in ("date", "asset")}
    unnamed = set(range(len(headings), max(places, default=0) + 1)) if headings else set()
    return places - labels - unnamed - {0}


def _regular_rows(
    body: memoryview, separator: str, width: int, floats: set[int]
) -> pd.DataFrame | None:
    """Split lines of equal width in compiled code; None if they are anything else."""
    if not width:
        return None
    types = {str(i): pa.float64() if i in floats else pa.large_string() for i in range(width)}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(column_names=list(types)),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
        )
    except pa.ArrowInvalid:
        return _regular_rows(body, separator, width, set()) if floats else None
    return table.to_pandas(split_blocks=True, self_destruct=True)


def _ragged_rows(body: str, separator: str, first_line: int, path: Path) -> pd.DataFrame:
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    rows = {}
    line = first_line
    try:
        for row in reader:
            rows[line] = row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is amiss ({error}).") from None
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    widest = max(widths, default=1)
    check_size(len(rows), widest, str(path))
    for line, row in rows.items():
        # Nothing says which field a short row lacks, so its values could land in the wrong column.
        if 1 < len(row) < usual and count_values(row) == 2 and any(map(is_date, row)):
            raise InputError(
                f"{path}, line {line} has {len(row)} fields where most have {usual}. "
                f"Complete it, and quote any number that contains {separator!r}."
            )
    padded = [row + [""] * (widest - len(row)) for row in rows.values()]
    return pd.DataFrame(padded, list(rows), dtype="str")


def _headed(frame: pd.DataFrame, headings: list[str], path: Path) -> pd.DataFrame:
    if not headings:
        return frame.set_axis(distinct([""] * frame.shape[1]), axis=1)
    width = max(i for i, heading in enumerate(headings) if heading) + 1
    if width == frame.shape[1]:
        return frame.set_axis(distinct(headings[:width]), axis=1)
    for _, extra in frame.iloc[:, width:].items():
        for line in extra.index[extra.fillna("").astype("str").str.strip() != ""]:
            if count_values(list(map(str, frame.loc[line]))):
                raise InputError(
                    f"{path}, line {line} has more fields than the {width} headings. "
                    "Name every column, and quote any number that contains the separator."
                )
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    frame = frame.reindex(columns=range(width), fill_value="")
    return frame.set_axis(distinct(headings[:width]), axis=1)
