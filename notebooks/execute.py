"""Run the notebooks, all or those named, and save their outputs in place.

    CRYPTOBAYES_DATA=data uv run python notebooks/execute.py

A notebook that raises, warns or writes to stderr is not saved.
"""

import os
import sys
from pathlib import Path

import nbclient
import nbformat

FOLDER = Path(__file__).parent
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


def refuse_stderr(cell: nbformat.NotebookNode, **_: object) -> None:
    for output in cell.outputs:
        if output.get("name") == "stderr":
            raise RuntimeError(f"This cell wrote to stderr:\n{cell.source}\n\n{output.text}")


def execute(notebook: nbformat.NotebookNode) -> None:
    """Fill in the outputs, from a fresh kernel in this folder."""
    nbclient.execute(
        notebook, str(FOLDER), timeout=None, record_timing=False, on_cell_executed=refuse_stderr
    )


def main() -> None:
    if "CRYPTOBAYES_DATA" in os.environ:
        os.environ["CRYPTOBAYES_DATA"] = os.path.abspath(os.environ["CRYPTOBAYES_DATA"])
    for path in sys.argv[1:] or NOTEBOOKS:
        print(path, flush=True)
        notebook = nbformat.read(path, as_version=4)
        execute(notebook)
        nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
