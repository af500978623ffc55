import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.read.factors import read_equity_factors
from cryptobayes.errors import InputError


def test_frenchs_files_are_joined_as_fractions(write):
    first = write(
        "A note, too\r\n\r\n,Mkt-RF,RF\r\n20210104, 1.5, 0.1\r\n20210105,-2,0.1\r\n\r\nEnd",
        "a.csv",
    )
    write("Note\n,Mom   \n20201231, 9\n20210104, 0.25\n20210105, -99.99", "b.CSV")
    table = read_equity_factors(first.parent)
    assert table.to_dict("index") == {pd.Timestamp("2021-01-04"): {"MKT": 0.015, "MOM": 0.0025}}
    with pytest.raises(InputError, match=r"monthly\.csv is not one of French's daily"):
        read_equity_factors(write(",Mom\n202101, 1\n", "monthly.csv"))


@pytest.mark.parametrize("ending", [",\n", ", \r\n", ",,\n"])
def test_commas_at_the_ends_of_lines_are_no_column(write, ending):
    lines = [",Mom", "20240301,0.35", "20240304,-0.61", "20240305,1.15"]
    table = read_equity_factors(
        write("A note.\n\n" + ending.join(lines) + ending + "\nCopyright\n")
    )
    assert list(table) == ["MOM"]
    assert table.index.day.tolist() == [1, 4, 5]
    np.testing.assert_allclose(table["MOM"], [0.0035, -0.0061, 0.0115])


@pytest.mark.parametrize(
    "text",
    [",Mom\n20240301,-99.99\n", ",Mom,HML\n20240301,1,\n20240304,2,\n", ",RF\n20240301,0.01\n"],
)
def test_a_file_that_gives_no_rows_is_named(write, text):
    with pytest.raises(InputError, match=r"empty\.csv has no row"):
        read_equity_factors(write(",SMB\n20240301,1\n", "good.csv"), write(text, "empty.csv"))


def test_files_with_no_common_date_are_named(write):
    files = write(",SMB\n20240301,1\n", "a.csv"), write(",Mom\n20240304,1\n", "b.csv")
    with pytest.raises(InputError, match=r"a\.csv, b\.csv have no date in common"):
        read_equity_factors(*files)
