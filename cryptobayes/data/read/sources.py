"""Text files, JSON, spreadsheets, Parquet files and data frames as cells with headings."""

import io
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import python_calamine

from cryptobayes.data.frames import as_pandas, type_name
from cryptobayes.data.long_frame import check_size
from cryptobayes.data.periods import settled_spacing
from cryptobayes.data.read import files
from cryptobayes.data.read.delimited import split_text
from cryptobayes.data.read.header import SAMPLE_ROWS, find_header
from cryptobayes.data.read.headings import distinct, listed, role_of
from cryptobayes.data.read.json_tables import json_table
from cryptobayes.data.read.options import Options
from cryptobayes.errors import InputError

type Source = str | os.PathLike[str] | pd.DataFrame | pd.Series

MAX_WORKBOOK_BYTES = 100_000_000


class Cells(NamedTuple):
    """A source's cells, indexed by the number of their line or row (as ``unit`` says)."""

    frame: pd.DataFrame
    name: str
    unit: str = "row"
    separator: str | None = None  # of a text file
    settled: str | None = None  # the spacing at which a frame's stamps are known to be closes


def read_cells(source: Source, options: Options) -> Cells:
    """Load a source, and give each column a distinct heading."""
    source = as_pandas(source)
    if isinstance(source, pd.DataFrame | pd.Series):
        return _from_frame(source, "The data frame")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"source must be a path or a data frame, not {type_name(source)}.")
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            raise InputError(f"{source} is not a file. Check the path.")
        return _from_file(path, options)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {files.first_line(error)}") from None


def _from_file(path: Path, options: Options) -> Cells:
    suffix = files.unpacked_name(path).suffix.lower()
    if suffix in files.PARQUET:
        return _from_parquet(path)
    if suffix in files.WORKBOOK:
        return _from_workbook(path, options.sheet)
    if suffix in files.JSON:
        table = json_table(files.read_text(path, options.encoding), path, options.sheet)
        return _from_frame(table, str(path))
    # The text is encoded at once, so that a large file is not held twice while it is split.
    data = files.read_text(path, options.encoding).encode(errors="replace")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
        data = data.replace(b"\r", b"\n")
    frame, separator = split_text(data, path, convert=options.decimal != ",")
    # Arrow would keep the memory that it parsed in, where NumPy cannot use it.
    pa.default_memory_pool().release_unused()
    return Cells(frame, str(path), "line", separator)


def _from_frame(data: pd.DataFrame | pd.Series, name: str) -> Cells:
    frame = pd.DataFrame(data)
    check_size(len(frame), frame.shape[1], name)
    frame = frame.set_axis(_flattened(frame.columns), axis=1)
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index):
        levels = [i for i, level in enumerate(index.names) if level not in frame.columns]
        frame = frame.reset_index(levels, allow_duplicates=True)
    frame = frame.set_axis(distinct([str(heading) for heading in frame.columns]), axis=1)
    return Cells(frame.reset_index(drop=True), name, settled=settled_spacing(data))


def _flattened(columns: pd.Index) -> list[str]:
    """Join stacked headings, leaving out levels that are the same for every column."""
    levels = [columns.get_level_values(i).map(str) for i in range(columns.nlevels)]
    informative = [
        level
        for level in levels
        if level[level != ""].nunique() > 1 or any(role_of(cell).name for cell in level)
    ]
    return [" ".join(parts).strip() for parts in zip(*(informative or levels[:1]), strict=True)]


def _from_parquet(path: Path) -> Cells:
    files.check_bytes(path.stat().st_size, files.MAX_BYTES, path)
    is_packed = files.unpacked_name(path).name != path.name
    file = io.BytesIO(files.read_bytes(path, files.MAX_BYTES)) if is_packed else path
    try:
        about = pyarrow.parquet.read_metadata(file)
        check_size(about.num_rows, about.num_columns, str(path))
        return _from_frame(pd.read_parquet(file), str(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {files.first_line(error)}") from None


def _from_workbook(path: Path, sheet: str | int | None) -> Cells:
    file = io.BytesIO(files.read_bytes(path, MAX_WORKBOOK_BYTES))
    try:
        if zipfile.is_zipfile(file):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            files.check_bytes(unpacked, files.MAX_BYTES, path)
        file.seek(0)
        book = python_calamine.load_workbook(file)
        chosen = _chosen_sheet(book, sheet, path)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole workbook ({files.first_line(error)}). "
            "If it is text, end its name with .csv."
        ) from None
    check_size(chosen.total_height + 1, chosen.total_width + 1, str(path))
    rows = [list(map(_as_typed, row)) for row in chosen.to_python(skip_empty_area=False)]
    header = find_header([list(map(str, row)) for row in rows[:SAMPLE_ROWS]])
    grid = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
    headings = distinct(header.headings or [""] * grid.shape[1])
    return Cells(grid.iloc[header.rows :].set_axis(headings, axis=1), str(path))


def _chosen_sheet(
    book: python_calamine.CalamineWorkbook, sheet: str | int | None, path: Path
) -> python_calamine.CalamineSheet:
    names = [name for i, name in enumerate(book.sheet_names) if sheet in (None, i, name)]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = [each for each in sheets if each.height]
    if len(filled) != 1:
        raise InputError(
            f"{path} has the sheets {listed(book.sheet_names)}. Choose one with data by sheet=."
        )
    return filled[0]


def _as_typed(cell: object) -> object:
    """Workbooks store every number as a float, even a year or a ticker such as 42."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
