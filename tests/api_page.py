"""Write docs/api.md from the signatures and docstrings: ``uv run python -m tests.api_page``."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import cryptobayes as cb
from cryptobayes.analysis.asset_pricing.bootstrap import BootstrapTest
from cryptobayes.analysis.asset_pricing.pure_alpha import PureAlpha
from cryptobayes.analysis.asset_pricing.r_squared import RSquared
from cryptobayes.analysis.backtests.run import Backtest
from cryptobayes.models.base import Model
from cryptobayes.models.ipca.forecast import PanelForecast
from cryptobayes.models.logit.forecast import EventForecast
from cryptobayes.models.nhpg.forecast import RegimeForecast

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """# API reference

Every public name, after `import cryptobayes as cb`. `help(cb.NHPG)` and the like give the
arguments in full. `uv run python -m tests.api_page` writes this page from the code.
"""
# A name goes under the longest of these that its module starts with.
SECTIONS = {
    "data": "Data",
    "models": "Models, priors and fits",
    "analysis": "Analyses of a fit",
    "analysis.backtests": "Backtests",
    "analysis.asset_pricing": "Factor analyses",
    "analysis.plots": "Plots",
    "samplers": "Step methods",
    "": "Other",
}
# Results and their members. What a model supplies to the shared routines is in extending.md.
MEMBERS = {
    "model": (Model, "dates pymc step fit window with_covariates simulate prior_predictive"),
    "cb.NHPG": (cb.NHPG, "from_prices"),
    "cb.Logit": (cb.Logit, "from_prices"),
    "cb.IPCA(...)": (cb.IPCA, "least_squares"),
    "fit": (cb.Fit, None),
    "classic": (cb.LeastSquares, None),
    "forecast": (cb.Forecast, None),
    "nhpg_forecast": (RegimeForecast, None),
    "logit_forecast": (EventForecast, None),
    "ipca_forecast": (PanelForecast, None),
    "panel": (cb.Panel, None),
    "backtest": (Backtest, None),
    "bootstrap_test": (BootstrapTest, None),
    "pure_alpha": (PureAlpha, None),
    "r_squared": (RSquared, None),
}
_INTERNAL = {"constants", "simulated", "describe", "shown", "scoring", "solution", "contents"}


def _signature(value):
    if isinstance(value, property | cached_property):
        return ""
    if isinstance(value, type) and issubclass(value, Exception):
        return ""
    # A PyMC distribution or step shows its arguments in dist or __init__, not in __new__.
    named = hasattr(value, "dist")
    call = value.dist if named else value.__init__ if isinstance(value, type) else value
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(call).parameters.values()
        if each.name not in {"self", *_INTERNAL}
    ]
    text = str(inspect.Signature(parameters))
    text = re.sub(r"<factory>|Selection\(.*?always=\(\)\)", "...", text).replace("'", '"')
    return text.replace("(", "(name, ", 1) if named else text


def _row(name, value):
    if not (doc := inspect.getdoc(value)):
        raise ValueError(f"{name} is public, and needs a docstring.")
    line = " ".join(doc.split("\n\n")[0].split())
    line = re.sub(r":\w+:", "", line).replace("``", "`").replace("|", r"\|")
    return f"| `{name}{_signature(value)}` | {line} |"


def _table(title, rows):
    return "\n".join([f"## {title}", "", "| name | what it is |", "|---|---|", *rows, ""])


def _member_rows():
    for owner, (kind, chosen) in MEMBERS.items():
        members = chosen.split() if chosen else [*inspect.get_annotations(kind), *vars(kind)]
        public = [name for name in members if name[0] != "_" and name not in _INTERNAL]
        described = [n for n in public if hasattr(kind, n) and inspect.getdoc(getattr(kind, n))]
        if plain := [f"`{owner}.{name}`" for name in public if name not in described]:
            yield f"| {', '.join(plain)} | Attributes of `{kind.__name__}`. |"
        yield from (_row(f"{owner}.{name}", getattr(kind, name)) for name in described)


def render():
    public = {f"cb.{name}": getattr(cb, name) for name in cb.__all__ if name != "samplers"}
    public |= {f"cb.samplers.{name}": getattr(cb.samplers, name) for name in cb.samplers.__all__}
    rows = {prefix: [] for prefix in SECTIONS}
    for name, value in public.items():
        module = value.__module__.removeprefix("cryptobayes.")
        rows[max(filter(module.startswith, SECTIONS), key=len)].append(_row(name, value))
    tables = [_table(SECTIONS[prefix], each) for prefix, each in rows.items()]
    return "\n".join([INTRODUCTION, *tables, _table("Methods and attributes", _member_rows())])


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
