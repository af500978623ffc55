import io
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cryptobayes.analysis.selection.comparison import InclusionTable, side_by_side

TERMS = ["USD/EUR", "$vol", "<b>", "a_b%|c", "=1+1", "Börse"]
INDEX = pd.MultiIndex.from_product([["mean"], TERMS], names=["equation", "term"])
TABLE = InclusionTable({"@fit & <i>": [0.9, 0.1, 0.2, 0.3, 0.4, np.nan]}, INDEX)


def test_html_is_shaded_and_escaped():
    html = TABLE.head()._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert "<i>" not in html
    assert "rgba(0, 114, 178, 0.32)" in html
    assert "rgba(213, 94, 0, 0.32)" in html
    assert html.count("font-weight: bold") == 1


def test_latex_marks_the_evidence_and_is_escaped():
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


def test_names_stay_text_once_they_are_cells():
    flat = TABLE.reset_index()
    assert flat.to_markdown() == TABLE.to_markdown()
    assert flat.to_csv(index=False) == TABLE.to_csv()
    assert r"a\_b\%" in flat.to_latex()
    assert "<b>" not in flat._repr_html_()


def test_markdown_joins_the_levels_of_a_heading():
    table = TABLE.set_axis(pd.MultiIndex.from_tuples([("BTC", 2017)]), axis=1)
    for each in (table, table.reset_index()):
        headings = each.to_markdown().splitlines()[0].split("|")[1:-1]
        assert [heading.strip() for heading in headings] == ["equation", "term", "BTC, 2017"]


@pytest.mark.parametrize("table", [TABLE, TABLE.reset_index(), TABLE.T.rename_axis("=2+2")])
def test_a_workbook_holds_the_names_as_text(tmp_path, table):
    table.to_excel(tmp_path / "table.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    types = {cell.value: cell.data_type for row in sheet for cell in row}
    assert (types["=1+1"], types[0.9]) == ("s", "n")
    assert "f" not in types.values()


def test_a_shared_sheet_keeps_its_own_formulas(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx", engine="openpyxl") as writer:
        pd.DataFrame({"total": ["=SUM(C4:C9)"]}).to_excel(writer)
        TABLE.to_excel(writer, startrow=2)
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    assert [cell.value for row in sheet for cell in row if cell.data_type == "f"] == ["=SUM(C4:C9)"]


def test_a_probability_is_marked_against_its_own_prior():
    def result(prior):
        return pd.DataFrame({"probability": [0.52, 0.9, 0.15], "prior": prior}, INDEX[:3])

    table = side_by_side({"even": result(0.5), "sceptical": result(0.2)})
    expected = [["0.52  ", "0.52 +"], ["0.90 +", "0.90 +"], ["0.15 -", "0.15  "]]
    assert table.as_text().to_numpy().tolist() == expected
    assert table.T.iloc[::-1].as_text().to_numpy().T[:, ::-1].tolist() == expected
    latex = table.to_latex()
    assert (latex.count(r"\bfseries"), latex.count(r"\itshape")) == (3, 1)
    assert "| *0.15*" in table.to_markdown()
    joined = pd.concat([table[["even"]], side_by_side({"sceptical": result(0.2)})], axis=1)
    assert pickle.loads(pickle.dumps(joined)).as_text().to_numpy().tolist() == expected
    assert np.isfinite((0 * table + 1).bayes_factors()).all(axis=None)
