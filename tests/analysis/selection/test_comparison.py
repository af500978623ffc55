import io

import numpy as np
import pandas as pd

from cryptobayes.analysis.selection.comparison import InclusionTable

TERMS = ["USD/EUR", "$vol", "<b>", "a_b%|c", "=1+1", "Börse"]
INDEX = pd.MultiIndex.from_product([["mean"], TERMS], names=["equation", "term"])
TABLE = InclusionTable({"@fit & <i>": [0.9, 0.1, 0.2, 0.3, 0.4, np.nan]}, INDEX)


def test_html_is_shaded_and_escaped():
    html = TABLE.head()._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert "<i>" not in html
    assert "rgba(0, 114, 178, 0.45)" in html
    assert html.count("font-weight: bold") == 1


def test_latex_marks_the_median_model_and_is_escaped():
    latex = TABLE.to_latex()
    for expected in (r"\bfseries 0.90", r"\$vol", r"a\_b\%", r"@fit \& ", r"\toprule", "Börse"):
        assert expected in latex
    assert latex.count(r"\bfseries") == 1


def test_markdown_keeps_its_columns():
    lines = TABLE.to_markdown().splitlines()
    assert "**0.90**" in lines[2]
    assert r"\<b\>" in lines[4]
    assert {line.replace(r"\|", "").count("|") for line in lines} == {4}


def test_csv_holds_no_formula():
    back = pd.read_csv(io.StringIO(TABLE.to_csv()))
    assert back["term"].tolist() == [*TERMS[:4], "'=1+1", "Börse"]
    np.testing.assert_array_equal(back["'@fit & <i>"], TABLE.iloc[:, 0])
