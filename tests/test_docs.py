"""The examples in the README and the manual run as written."""

import contextlib
import re
import shutil
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pytest
from dask.distributed import Client

import cryptobayes as cb
from tests.api_page import PAGE, render
from tests.short_runs import short_runs
from tests.stand_ins import write_data_folder

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    path.relative_to(ROOT).as_posix(): "\n".join(blocks)
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL))
}
# These need no files, and must converge as written. The others get stand-ins and short chains.
IN_FULL = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ("extending", "fitting", "forecasting", "logit", "nhpg", "steps")
    ),
]
FILES = {
    "BTC-USD.csv": "series/btc_usd.csv",
    "ETH-USD.csv": "series/eth_usd.csv",
    "gold.csv": "series/gold.csv",
    "coins.parquet": "panels/coinmetrics.parquet",
    "factors": "equity_factors",
}


@contextlib.contextmanager
def readers_files():
    """The files, and the two frames, that the pages take their reader to have."""
    folder = write_data_folder(Path("stand_ins"))
    for name, source in FILES.items():
        (shutil.copytree if (folder / source).is_dir() else shutil.copy)(folder / source, name)
    market = cb.read_market("coins.parquet")
    mine = market[["date", "asset"]].assign(unlocks=np.random.default_rng(0).random(len(market)))
    download = mock.create_autospec(
        cb.download, side_effect=lambda target, *_, **__: shutil.copytree(folder, target)
    )
    local = {"processes": False, "dashboard_address": None}
    cluster = mock.patch("dask.distributed.Client", side_effect=lambda _: Client(**local))
    with short_runs(), mock.patch.object(cb, "download", download), cluster:
        yield {"market": market, "mine": mine}


# ArviZ's own check divides by zero on an indicator that never moves.
@pytest.mark.filterwarnings("ignore:invalid value encountered:RuntimeWarning:arviz_stats")
@pytest.mark.parametrize("page", sorted({*EXAMPLES, *IN_FULL}))
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    with contextlib.nullcontext({}) if page in IN_FULL else readers_files() as names:
        exec(compile(EXAMPLES[page], page, "exec"), {"__name__": "__main__", **names})
    plt.close("all")


def test_the_api_page_is_current():
    assert PAGE.read_text("utf-8") == render(), "Run: uv run python -m tests.api_page"
