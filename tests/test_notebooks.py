"""The notebooks run top to bottom with no warning, and their saved outputs are fit to publish."""

import json
import re

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook

from notebooks.execute import FOLDER, NOTEBOOKS, execute
from tests.stand_ins import write_data_folder

MAX_BYTES = 700_000
PRELUDE = f"""
import sys, warnings
sys.path.append({str(FOLDER.parent)!r})
from tests.short_runs import short_runs
warnings.simplefilter("error")
shortened = short_runs()
shortened.__enter__()
"""
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def figures(cell):
    return sum("image/png" in output.get("data", ()) for output in cell.outputs)


@pytest.fixture(scope="module")
def data_folder(tmp_path_factory):
    return write_data_folder(tmp_path_factory.mktemp("data"))


@pytest.fixture(autouse=True)
def inline_figures(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)


def test_there_are_five():
    assert len(NOTEBOOKS) == 5


@each_notebook
@pytest.mark.slow
def test_runs_and_shows_each_figure_once(path, data_folder, monkeypatch):
    monkeypatch.setenv("CRYPTOBAYES_DATA", str(data_folder))
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, new_code_cell(PRELUDE))
    execute(notebook)
    for cell in code_cells(notebook):
        assert figures(cell) == cell.source.count("cb.plot_"), cell.source


@each_notebook
def test_saved_outputs_are_whole_small_and_clean(path):
    cells = code_cells(nbformat.read(path, as_version=4))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert path.stat().st_size < MAX_BYTES
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = json.dumps([output.get("text"), output.get("data", {}).get("text/plain")])
        assert not re.search(r"/(tmp|home|work|Users)/|\\u001b|\\u2501", text)


@pytest.mark.parametrize(
    ("source", "error"),
    [("1 / 0", CellExecutionError), ("import warnings; warnings.warn('Mind.')", RuntimeError)],
)
def test_an_error_or_a_warning_stops_a_run(source, error):
    with pytest.raises(error, match=r"division by zero|Mind"):
        execute(new_notebook(cells=[new_code_cell(source)]))
