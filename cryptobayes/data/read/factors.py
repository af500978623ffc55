"""Reading Kenneth French's files of factor returns."""

import io
import os
import re
from pathlib import Path

import pandas as pd

from cryptobayes.data.frames import checked_frame
from cryptobayes.errors import InputError

MAX_BYTES = 50_000_000
_MISSING = -99.99  # French writes this or -999
_DAILY_ROWS = re.compile(r"^,.*\n(?:\s*\d{8}\s*,.*\n)+", re.MULTILINE)


def read_equity_factors(*paths: str | os.PathLike[str]) -> pd.DataFrame:
    r"""Read daily CSV files of Kenneth French's data library, or every one in a folder.

    Parameters
    ----------
    *paths
        Files, or folders of them.

    Returns
    -------
    pandas.DataFrame
        A row per trading day that all the files have, and a column per factor, as fractions.
        ``Mkt-RF`` is named ``MKT``, other names are in capitals, and ``RF`` is left out.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "momentum.csv").write_text(",Mom\n20240301,0.50\n20240304,-1.00\n")
    ...     read_equity_factors(folder)["MOM"].tolist()
    [0.005, -0.01]
    """
    places = [Path(path).expanduser() for path in paths]
    files = [
        file
        for place in places
        for file in (sorted(place.glob("*.[cC][sS][vV]")) if place.is_dir() else [place])
    ]
    if not files:
        raise InputError("Give read_equity_factors at least one CSV file, or a folder with some.")
    table = pd.concat([_read_french(file) for file in files], axis=1, join="inner")
    table = checked_frame(table, "The set of factor files").dropna()
    if table.empty:
        names = ", ".join(file.name for file in files)
        raise InputError(f"The files {names} have no date in common. Read them one at a time.")
    return table.rename(columns={"MKT-RF": "MKT"})


def _read_french(path: Path) -> pd.DataFrame:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a file of at most {MAX_BYTES:,} bytes.")
    found = _DAILY_ROWS.search(path.read_text(encoding="latin-1") + "\n")
    try:
        # Some releases end each line with a comma.
        text = re.sub(r"[, \t]+$", "", found[0] if found else "", flags=re.MULTILINE)
        table = pd.read_csv(io.StringIO(text), index_col=0).astype(float)
        dates = pd.to_datetime(table.index.astype(str), format="%Y%m%d")
    except ValueError:
        raise InputError(
            f"{path.name} is not one of French's daily CSV files: it needs a heading row that "
            "starts with a comma, then rows of a YYYYMMDD date and numbers."
        ) from None
    table = table.set_axis(dates).rename(columns=lambda name: name.strip().upper())
    table = table.drop(columns="RF", errors="ignore")
    table = table.where(table > _MISSING).dropna()
    if table.empty:
        raise InputError(f"{path.name} has no row with a return for each of its factors.")
    return checked_frame(table / 100, path.name)
