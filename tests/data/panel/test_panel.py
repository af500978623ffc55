import pickle

import numpy as np
import pandas as pd
import pytest

from cryptobayes.data.panel.panel import Panel
from cryptobayes.errors import InputError

NAMES = ["size", "tied"]


def make_frame(freq="D"):
    """Assets that come and go, with missing returns, missing characteristics and ties."""
    rng = np.random.default_rng(1)
    dates = pd.date_range("2024-01-01", periods=12, freq=freq)
    keys = pd.MultiIndex.from_product([dates, list("ABCDEFG")], names=["date", "asset"])
    frame = pd.DataFrame(rng.normal(size=(len(keys), 3)), keys, ["ret", *NAMES])
    frame = frame.assign(tied=frame["tied"].round(), unused=np.nan)
    return (
        frame.mask(rng.random(frame.shape) < 0.15).sample(frac=0.85, random_state=1).reset_index()
    )


def ranks_on(frame, date):
    values = frame[frame["date"] == date].set_index("asset").sort_index()[NAMES]
    return ((values.rank() - 1) / (values.count() - 1) - 0.5).fillna(0)


def assert_same(one, other):
    assert one.dates.equals(other.dates)
    assert list(one.assets) == list(other.assets)
    for name in ("bounds", "returns", "instruments", "coverage"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    pd.testing.assert_frame_equal(one.upcoming(), other.upcoming())


@pytest.fixture
def frame():
    return make_frame()


@pytest.fixture
def panel(frame):
    return Panel(frame, characteristics=NAMES, lag=1)


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("freq", ["D", "B", "W-FRI", "ME", "BME", "QE-DEC", "YE-DEC"])
def test_rows_match_a_direct_calculation(freq, lag):
    frame = make_frame(freq)
    panel = Panel(frame, characteristics=NAMES, lag=lag)
    calendar = sorted(set(frame["date"]))
    assert (list(panel.dates), panel.period.freqstr) == (calendar[lag:], freq)
    for t, date in enumerate(panel.dates):
        returns = frame[frame["date"] == date].set_index("asset")["ret"].dropna()
        expected = ranks_on(frame, calendar[t]).join(returns, how="inner")
        rows = slice(*panel.bounds[t : t + 2])
        assert list(panel.assets[rows]) == list(expected.index)
        np.testing.assert_array_equal(panel.returns[rows], expected["ret"])
        np.testing.assert_allclose(panel.instruments[rows, 1:], expected[NAMES], atol=1e-15)
    assert (panel.instruments[:, 0] == 1).all()


def test_order_index_and_unused_columns_change_nothing(frame, panel):
    before = frame.copy()
    tidy = frame.drop(columns="unused").sort_values(["asset", "date"])
    categories = tidy.astype({"asset": pd.CategoricalDtype(list("ZGFEDCBA")), "date": "category"})
    for other in (tidy.set_index(["date", "asset"]), tidy.astype({"date": str}), categories):
        assert_same(panel, Panel(other, characteristics=NAMES, lag=1))
    pd.testing.assert_frame_equal(frame, before)


def test_gaps_and_missing_values_are_counted():
    dates = pd.to_datetime([f"2024-01-0{day}" for day in (1, 2, 3, 5, 6)])
    frame = pd.DataFrame({"date": dates, "asset": "A", "ret": range(5), "x": [1, None, 1, 1, 1]})
    panel = Panel(frame, characteristics=["x"], lag=1)
    assert panel.returns.tolist() == [1, 2, 4]
    assert panel.faults["dropped"].to_dict() == {"no return": 1, "no row in the period before": 2}
    assert panel.coverage["x"] == 2 / 3
    assert panel.window("2024-01-06").coverage["x"] == 1
    assert panel.window("2024-01-06").faults.sum() == 0
    assert "3 daily periods from 2024-01-02 to 2024-01-06" in repr(panel)
    assert "most in x (33.3%)" in repr(panel)
    assert "follows a gap in its asset's rows (1)" in repr(Panel(frame, lag=0))


def test_a_window_is_a_view_that_knows_nothing_later(frame, panel):
    window = panel.window("2024-01-03", "2024-01-10").window(None, "2024-01-07")
    alone = frame[frame["date"].between("2024-01-02", "2024-01-07")]
    assert_same(window, Panel(alone, characteristics=NAMES, lag=1))
    assert np.shares_memory(window.instruments, panel.instruments)
    assert window.instruments.flags.c_contiguous
    with pytest.raises(InputError, match="runs from 2024-01-03 to 2024-01-07"):
        window.window("2024-01-08")


@pytest.mark.parametrize(("lag", "source"), [(1, "2024-01-07"), (0, "2024-01-08")])
def test_upcoming_holds_everyone_eligible(frame, lag, source):
    upcoming = Panel(frame, characteristics=NAMES, lag=lag).window(end="2024-01-07").upcoming()
    assert list(upcoming) == ["constant", *NAMES]
    pd.testing.assert_frame_equal(upcoming[NAMES], ranks_on(frame, source))


def test_upcoming_is_unknown_without_later_rows_at_lag_zero(frame):
    with pytest.raises(InputError, match="2024-01-12 are unknown: with lag=0"):
        Panel(frame, characteristics=NAMES, lag=0).upcoming()


def test_a_panel_cannot_be_changed_even_after_pickling(panel):
    copy = pickle.loads(pickle.dumps(panel))
    assert_same(copy, panel)
    with pytest.raises(AttributeError, match="cannot be changed"):
        copy.dates = None
    for array in (copy.returns, copy.instruments, copy.bounds):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    copy.groups.clear()
    assert copy.groups == {"size": ("size",), "tied": ("tied",)}


def test_with_returns(panel):
    values = np.arange(len(panel.returns), dtype=float)
    other = panel.with_returns(values)
    values[:] = np.nan
    assert other.window(panel.dates[1]).returns[0] == panel.bounds[1]
    assert other.instruments is panel.instruments
    with pytest.raises(InputError, match="on 2024-01-02 is not finite"):
        panel.with_returns(values)
    with pytest.raises(InputError, match="one per row"):
        panel.with_returns([1.0])


@pytest.mark.parametrize("lag", [0, 1])
def test_with_characteristics_ranks_as_a_new_panel_would(frame, lag):
    span = "2024-01-03", "2024-01-09"
    panel = Panel(frame, characteristics=NAMES, groups={"both": NAMES}, lag=lag).window(*span)
    frame = frame.assign(size=-frame["size"], new=frame["tied"])
    stranger = frame.assign(asset="Z").drop_duplicates("date")
    given = pd.concat([frame.dropna(subset=NAMES, how="all"), stranger])
    other = panel.with_characteristics(given[["date", "asset", "size", "new"]])
    assert_same(other, Panel(frame, characteristics=["size", "new"], lag=lag).window(*span))
    assert other.groups == {"both": ("size",), "new": ("new",)}
    with pytest.raises(InputError, match="none of the panel's dates and assets"):
        panel.with_characteristics(stranger)


@pytest.mark.parametrize("lag", [0, 1])
def test_unranked_characteristics_stay_as_they_are_and_incomplete_rows_are_counted(frame, lag):
    panel = Panel(frame, characteristics=NAMES, lag=lag, rank=False)
    complete = frame.dropna(subset=NAMES)
    explaining = complete.drop(columns="ret").assign(date=complete["date"] + pd.Timedelta(days=lag))
    expected = explaining.merge(frame[["date", "asset", "ret"]].dropna()).sort_values(
        ["date", "asset"]
    )
    np.testing.assert_array_equal(panel.instruments[:, 1:], expected[NAMES])
    np.testing.assert_array_equal(panel.returns, expected["ret"])
    incomplete = frame.drop(complete.index)
    due = incomplete["date"] + pd.Timedelta(days=lag) <= frame["date"].max()
    assert panel.faults["dropped", "a characteristic is missing"] == due.sum()

    ranked = panel.ranked()
    for t, date in enumerate(panel.dates):
        ranks = ranks_on(complete, date - pd.Timedelta(days=lag))
        rows = slice(*panel.bounds[t : t + 2])
        np.testing.assert_allclose(
            ranked.instruments[rows, 1:], ranks.loc[list(panel.assets[rows])], atol=1e-15
        )

    doubled = panel.with_characteristics(frame[["date", "asset"]].assign(x=2 * frame["size"]))
    np.testing.assert_array_equal(doubled.instruments[:, 1], 2 * expected["size"])
    with pytest.raises(InputError, match=r"no 'x' for B on .* rank=False"):
        panel.with_characteristics(frame[["date", "asset"]].assign(x=1).query("asset != 'B'"))


@pytest.mark.parametrize(("freq", "code"), [("YE", "%Y"), ("ME", "%Y%m"), ("D", "%Y%m%d")])
def test_an_entity_and_time_index_serves_for_asset_and_date(freq, code):
    frame = make_frame(freq)
    expected = Panel(frame, characteristics=NAMES, lag=1)
    renamed = frame.rename(columns={"asset": "firm", "date": "time"})
    coded = renamed.assign(time=renamed["time"].dt.strftime(code).astype(int))
    for indexed in (
        coded.set_index(["firm", "time"]),
        coded.astype({"time": float}).set_index(["firm", "time"]),
        renamed.set_index(["firm", "time"]),
        renamed.set_index(["time", "firm"]),
    ):
        assert_same(Panel(indexed, characteristics=NAMES, lag=1), expected)
    counted = renamed.assign(time=pd.factorize(renamed["time"], sort=True)[0])
    with pytest.raises(InputError, match=r"read as \(entity, time\)"):
        Panel(counted.set_index(["firm", "time"]), characteristics=NAMES, lag=1)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda f: f.drop(columns="asset"), {}, "column 'asset'"),
        (lambda f: f.iloc[:0], {}, "no rows"),
        (lambda f: pd.concat([f, f.query("asset == 'B'")]), {}, "more than one row for B on"),
        (lambda f: f.assign(size=np.inf), {}, "'size' is infinite for"),
        (lambda f: f.assign(size="big"), {}, "'size' holds str"),
        (lambda f: f.assign(ret=np.nan), {}, "no row .* a return"),
        (lambda f: f.assign(date=1), {}, "not dates"),
        (lambda f: f.assign(date=f["date"].shift()), {}, "no date"),
        (lambda f: f.assign(asset=f["asset"].shift()), {}, "no asset"),
        (lambda f: f, {"characteristics": "size"}, "list of column names"),
        (lambda f: f, {"characteristics": ["constant"]}, "reserved"),
        (lambda f: f, {"characteristics": ["ret"], "lag": 0}, "explain itself"),
        (lambda f: f, {"groups": {"constant": NAMES}}, "reserved"),
        (lambda f: f, {"groups": {"a": NAMES, "b": ["size"]}}, "'size' appears twice"),
        (lambda f: f, {"groups": {"a": ["mass"]}}, "holds 'mass'"),
        (lambda f: f, {"groups": {"size": ["tied"]}}, "names a group"),
        (lambda f: f, {"rank": "no"}, "rank must be"),
        (lambda f: f.assign(size=np.nan), {"rank": False}, "with every characteristic"),
        (lambda f: f, {"lag": -1}, "lag must be"),
    ],
)
def test_faults(frame, change, arguments, message):
    with pytest.raises(InputError, match=message):
        Panel(change(frame), **{"characteristics": NAMES, "lag": 1} | arguments)
