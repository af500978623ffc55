"""The examples in the README and the manual run as written."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("fitting", "forecasting", "logit", "nhpg", "steps")),
]


# ArviZ's own check divides by zero on an indicator that never moves.
@pytest.mark.filterwarnings("ignore:invalid value encountered:RuntimeWarning:arviz_stats")
@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {})
    plt.close("all")
