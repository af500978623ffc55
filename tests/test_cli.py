import re
import subprocess
import sys

import matplotlib.image
import numpy as np
import pandas as pd
import pytest

from cryptobayes.checks import label
from cryptobayes.cli import main
from cryptobayes.cli.inputs import price_and_covariates

pytestmark = pytest.mark.filterwarnings("ignore::cryptobayes.errors.ConvergenceWarning")


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cryptobayes", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def files(market, tmp_path):
    market.price[:300].to_csv(tmp_path / "coin.csv")
    market.covariates["equities"].cumsum().to_csv(tmp_path / "[bold]stocks.csv")
    market.covariates.to_csv(tmp_path / "many.csv")


def test_demo_prints_the_truth_beside_each_table_and_saves_figures(run, tmp_path):
    code, out, _ = run("demo", "--draws", 100)
    rows = re.findall(r"(?m)^ *([a-z]+) +\w+ +(in|out) +([\d.]+)", out)
    assert code == 0
    assert {equation for equation, _, _ in rows} == {
        "logit",
        "mean",
        "transition",
        "scale",
        "alpha",
        "beta",
    }
    assert all((truth == "in") == (float(chance) > 0.9) for _, truth, chance in rows)
    assert out.count("Forecast of") == 3
    images = [matplotlib.image.imread(path) for path in (tmp_path / "figures").iterdir()]
    assert len(images) == 7


@pytest.mark.parametrize(("command", "equation"), [("regimes", "mean"), ("logit", "logit")])
def test_commands_take_files_dates_and_transformations(run, files, command, equation):
    options = "--transform [bold]stocks=diff --read many:column=gold --start 2022-02-01 --draws 100"
    code, out, _ = run(command, "coin.csv", "[bold]stocks.csv", "many.csv", *options.split())
    assert code == 0
    assert "2022-02-01 to 2022-10-27" in out
    assert float(re.search(rf"{equation} +\[bold\]stocks +([\d.]+)", out)[1]) > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("regimes absent.csv", "absent.csv"),
        ("regimes coin.csv many.csv", "column"),
        ("regimes coin.csv --start 2031", "fewer than two"),
        ("regimes coin.csv --start soon", "not a date"),
        ("regimes coin.csv --states 7", "states"),
        ("regimes coin.csv --horizon 0", "--horizon"),
        ("regimes coin.csv --seed -1", "seed"),
        ("regimes coin.csv --figures coin.csv", "coin.csv"),
        ("logit coin.csv --threshold 4", "0.04 is 4%"),
        ("logit coin.csv coin.csv --transform coin", "NAME=VALUE"),
        ("logit coin.csv coin.csv --transform coin=square", "square"),
        ("logit coin.csv coin.csv --transform gold=pct", "gold"),
        ("logit coin.csv coin.csv coin.csv", "both called 'coin'"),
        ("logit coin.csv --read colour=red", "colour"),
        ("logit coin.csv --read gold:column=x", "gold"),
        ("logit \x1b[2Jcoin.csv", "\\x1b[2Jcoin.csv"),
        ("factors many.csv", "min_assets"),
    ],
)
def test_bad_input_gives_one_line(run, files, arguments, message):
    code, _, err = run(*arguments.split())
    assert (code, err.count("\n")) == (2, 1)
    assert message in err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "regimes series/btc_usd.csv series/sp500.csv series/vix.csv --transform sp500=pct",
            "1,020 daily",
        ),
        ("logit series/eth_usd.csv series/gold.csv --threshold 0.04", "1,020 daily"),
        ("factors panels/cryptocompare.parquet --frequency weekly", "R² in sample"),
    ],
)
@pytest.mark.slow
def test_commands_on_real_files(run, real_data, arguments, expected):
    words = [real_data / word if "/" in word else word for word in arguments.split()]
    code, out, _ = run(*words, "--start", "2017-01-01", "--end", "2019-10-17", "--draws", 50)
    assert code == 0
    assert expected in out


def test_a_fresh_process_runs_a_command_and_help_needs_no_pandas(files, tmp_path):
    def python(program, *arguments):
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    done = python("from cryptobayes.cli import main; main()", "logit", "coin.csv", "--draws", "20")
    assert done.returncode == 0, done.stderr
    assert python("import sys, cryptobayes.cli; print('pandas' in sys.modules)").stdout == "False\n"


def test_changes_cover_the_prices_own_periods_and_earlier_holes_do_not_matter(market, tmp_path):
    level = 100 + market.covariates["gold"]
    market.price.asfreq("W-FRI").to_csv(tmp_path / "weekly.csv")
    level.drop(level["2022-02":"2022-03"].index).to_csv(tmp_path / "gold.csv")
    paths = tmp_path / "weekly.csv", [tmp_path / "gold.csv"]
    _, X = price_and_covariates(*paths, ["gold=pct"], None, 7, ("2023-01-06", None), 1)
    np.testing.assert_allclose(X["gold"], level.asfreq("W-FRI").pct_change()["2022-12-30":])


def test_files_of_the_same_name_keep_their_own_figures(run, files, market, tmp_path):
    def figures_after(*arguments):
        assert run("logit", *arguments, "--draws", 10, "--no-own-history")[0] == 0
        return {path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()}

    for coin, rows in (("btc", 100), ("eth", 200)):
        (tmp_path / coin).mkdir()
        market.price[:rows].to_csv(tmp_path / coin / "price.csv")
    first = figures_after("btc/price.csv", "[bold]stocks.csv")
    assert set(first) == {"price_logit_inclusion.png", "price_logit_forecast.png"}
    both = figures_after("eth/price.csv")
    assert both.pop("eth_price_logit_forecast.png")
    assert both == first
    # The same file again, now with nothing to select.
    again = figures_after(tmp_path / "btc" / "price.csv")
    assert set(again) == {"price_logit_forecast.png", "eth_price_logit_forecast.png"}


@pytest.mark.parametrize(("freq", "name"), [("h", "hourly"), ("QE", "quarterly")])
def test_commands_take_any_calendar(run, market, tmp_path, freq, name):
    dates = pd.date_range("1990-01-01", periods=120, freq=freq, name="date")
    market.price[:120].set_axis(dates).to_csv(tmp_path / "coin.csv")
    market.covariates["gold"][:120].set_axis(dates).to_csv(tmp_path / "gold.csv")
    options = ["--start", dates[10], "--end", dates[109], "--draws", 10]
    if freq == "h":
        options += ["--read", "frequency=hourly", "--read", "stamp=instant"]
    code, out, err = run("logit", "coin.csv", "gold.csv", *options)
    assert code == 0, err
    assert f"100 {name} periods" in out
    assert label(dates[110]) in out
