"""Text files, spreadsheets, Parquet files and data frames as a frame of cells with headings."""

import csv
import io
import os
import re
import warnings
import zipfile
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from cryptobayes.data.long_frame import check_size
from cryptobayes.data.read.headings import listed, role_of
from cryptobayes.data.read.layout import SAMPLE_ROWS, count_values, find_layout
from cryptobayes.data.read.stamps import is_date
from cryptobayes.errors import InputError

type Source = str | os.PathLike[str] | pd.DataFrame | pd.Series

MAX_BYTES = 2_000_000_000
MAX_EXCEL_BYTES = 100_000_000
_EXCEL, _PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".ods", *_EXCEL, *_PARQUET)
# In a tie the comma loses, since it also appears inside numbers and dates.
_SEPARATORS = "\t;|,"


class Cells(NamedTuple):
    """Unparsed cells, indexed by the number of their line or row (as ``unit`` says).

    ``separator`` is None unless the source is a text file.
    """

    frame: pd.DataFrame
    name: str
    unit: str = "row"
    separator: str | None = None


def read_cells(source: Source, encoding: str, sheet: str | int | None) -> Cells:
    """Load a source, and give each column a distinct heading."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return _from_frame(pd.DataFrame(source), "The data frame")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"source must be a path or a data frame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            raise InputError(f"{source} is not a file. Check the path.")
        if suffix in (".xls", ".ods"):
            raise InputError(f"{path} is in a format that is not read. Save it as .xlsx or .csv.")
        limit = MAX_EXCEL_BYTES if suffix in _EXCEL else MAX_BYTES
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over the limit of {limit:,} bytes. Keep fewer rows.")
        if suffix in _PARQUET:
            return _from_parquet(path)
        return _from_excel(path, sheet) if suffix in _EXCEL else _from_text(path, encoding)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {_first_line(error)}") from None


def _from_frame(frame: pd.DataFrame, name: str) -> Cells:
    check_size(len(frame), frame.shape[1], name)
    frame = frame.set_axis(_flattened(frame.columns), axis=1)
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index):
        levels = [i for i, level in enumerate(index.names) if level not in frame.columns]
        frame = frame.reset_index(levels, allow_duplicates=True)
    headings = _distinct([str(heading) for heading in frame.columns])
    return Cells(frame.set_axis(headings, axis=1).reset_index(drop=True), name)


def _flattened(columns: pd.Index) -> list[str]:
    """Join stacked headings, leaving out levels that are the same for every column."""
    levels = [columns.get_level_values(i).map(str) for i in range(columns.nlevels)]
    telling = [
        level
        for level in levels
        if level[level != ""].nunique() > 1 or any(role_of(cell)[0] for cell in level)
    ]
    return [" ".join(parts).strip() for parts in zip(*(telling or levels[:1]), strict=True)]


def _from_parquet(path: Path) -> Cells:
    try:
        about = pyarrow.parquet.read_metadata(path)
        check_size(about.num_rows, about.num_columns, str(path))
        return _from_frame(pd.read_parquet(path), str(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {_first_line(error)}") from None


def _from_excel(path: Path, sheet: str | int | None) -> Cells:
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions, which hold no data.
            warnings.filterwarnings("ignore", module="openpyxl")
            sheets = pd.read_excel(
                path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a whole Excel workbook: {_first_line(error)}") from None
    if sheet is None:
        chosen = [name for name, cells in sheets.items() if not cells.empty]
    else:
        chosen = [name for i, name in enumerate(sheets) if sheet in (i, name)]
    if len(chosen) != 1:
        raise InputError(f"{path} has the sheets {listed(sheets)}. Choose one with data by sheet=.")
    grid = sheets[chosen[0]].fillna("")
    headings, skip = find_layout([list(map(str, row)) for row in grid.head(SAMPLE_ROWS).to_numpy()])
    body = grid.iloc[skip:].set_axis(grid.index[skip:] + 1)
    return Cells(body.set_axis(_distinct(headings or [""] * grid.shape[1]), axis=1), str(path))


def _from_text(path: Path, encoding: str) -> Cells:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    except (LookupError, TypeError):
        raise InputError(f"encoding={encoding!r} is not the name of a text encoding.") from None
    if "\0" in text:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, "
            "as in encoding='cp1252' or encoding='utf-16'."
        )
    lines = [line[0] for line in islice(re.finditer(r".*\n|.+", text), SAMPLE_ROWS)]
    separator = _separator(lines, path)
    headings, skip = find_layout([_split(line, separator) for line in lines])
    body = text[sum(map(len, lines[:skip])) :].rstrip("\n")
    if not body:
        raise _no_table(path)
    check_size(body.count("\n") + 1, len(headings), str(path))
    width = len(_split(body[: body.find("\n")] if "\n" in body else body, separator))
    frame = _regular_rows(body, separator, width, skip)
    if frame is None:
        frame = _ragged_rows(body, separator, skip, path)
    return Cells(_headed(frame, headings, path), str(path), "line", separator)


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    return next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True), [])


def _separator(lines: list[str], path: Path) -> str:
    """The separator that frees the most dates and numbers; failing all others, the space."""
    for choices in (_SEPARATORS, " "):
        scores = {}
        for separator in choices:
            rows = (_split(line, separator) for line in lines if separator in line)
            scores[separator] = sum(count_values(row) for row in rows if len(row) > 1)
        if any(scores.values()):
            return max(scores, key=scores.__getitem__)
        if any(separator in line for line in lines[:1] for separator in "\t;|"):
            break
    raise _no_table(path)


def _no_table(path: Path) -> InputError:
    return InputError(
        f"{path} has no rows of dates and numbers in its first {SAMPLE_ROWS} lines. "
        "It needs a line per date, with a separator between the fields."
    )


def _regular_rows(body: str, separator: str, width: int, skip: int) -> pd.DataFrame | None:
    """Split lines of equal width in compiled code; None if they are anything else."""
    names = list(map(str, range(width)))
    if separator == " " or not names:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(f"{body}\n".encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != body.count("\n") + 1 or f'{separator} "' in body:
        return None
    return table.to_pandas().set_axis(pd.RangeIndex(skip + 1, skip + 1 + len(table)))


def _ragged_rows(body: str, separator: str, skip: int, path: Path) -> pd.DataFrame:
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = {}, skip + 1
    try:
        for row in reader:
            rows[line], line = row, skip + reader.line_num + 1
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
        return frame.set_axis(_distinct([""] * frame.shape[1]), axis=1)
    width = max(i for i, heading in enumerate(headings) if heading) + 1
    for _, extra in frame.iloc[:, width:].items():
        for line in extra.index[extra.str.strip() != ""]:
            if count_values(frame.loc[line].tolist()):
                raise InputError(
                    f"{path}, line {line} has more fields than the {width} headings. "
                    "Name every column, and quote any number that contains the separator."
                )
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    return frame.reindex(columns=range(width), fill_value="").set_axis(
        _distinct(headings[:width]), axis=1
    )


def _distinct(headings: list[str]) -> list[str]:
    """Number blank and repeated headings by their place."""
    headings = [" ".join(heading.split()) for heading in headings]
    counts = Counter(headings)
    return [
        f"({i})" if not heading else f"{heading} ({i})" if counts[heading] > 1 else heading
        for i, heading in enumerate(headings, 1)
    ]


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
