"""The cache, in a small installation that has the real compiler and three toy kernels."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cryptobayes.samplers.kernels import compiler

HEADER = "from cryptobayes.samplers.kernels.compiler import kernel\n"
SHARED = HEADER + "@kernel\ndef shared():\n    return {}\n"
SWEEP = HEADER + (
    "from cryptobayes.samplers.kernels.numerics.shared import shared\n"
    "from .constants import OWN\n"
    "@kernel\ndef sweep():\n    return shared() + OWN\n"
)
PROGRAM = """
import json
from cryptobayes.samplers.kernels.ipca.sweep import sweep as ipca
from cryptobayes.samplers.kernels.nhpg.sweep import sweep as nhpg
print(json.dumps([[each(), bool(each.stats.cache_hits)] for each in (ipca, nhpg)]))
"""
COMPILED, LOADED = False, True


class Installation:
    def __init__(self, folder):
        self.site, self.home = folder / "site", folder / "home"
        self.kernels = self.site / "cryptobayes" / "samplers" / "kernels"
        self.write("numerics/shared.py", SHARED.format(1))
        for model, own in (("ipca", 10), ("nhpg", 20)):
            self.write(f"{model}/sweep.py", SWEEP)
            self.write(f"{model}/constants.py", f"OWN = {own}")
        shutil.copy(compiler.__file__, self.kernels)
        (self.site / "cryptobayes" / "__init__.py").touch()

    def write(self, name, source):
        (self.kernels / name).parent.mkdir(parents=True, exist_ok=True)
        (self.kernels / name).write_text(source)

    def make_read_only(self):
        """A file in the place of each cache folder stops root too, which permissions do not."""
        for folder in [path for path in self.site.rglob("*") if path.is_dir()]:
            (folder / "__pycache__").touch()

    def run(self, **variables):
        """For IPCA and the NHPG: the kernel's result, and whether it came from the cache."""
        home = {"HOME": str(self.home), "XDG_CACHE_HOME": str(self.home), "NUMBA_CACHE_DIR": ""}
        output = subprocess.check_output(
            [sys.executable, "-B", "-c", PROGRAM], cwd=self.site, env=os.environ | home | variables
        )
        return json.loads(output)


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


def test_an_upgrade_of_a_read_only_installation_runs_the_new_kernels(installation):
    installation.make_read_only()
    assert installation.run() == [[11, COMPILED], [21, COMPILED]]
    assert installation.run() == [[11, LOADED], [21, LOADED]]
    installation.write("numerics/shared.py", SHARED.format(2))
    assert installation.run() == [[12, COMPILED], [22, COMPILED]]


def test_an_edit_of_one_model_recompiles_only_that_model(installation):
    installation.run()
    installation.write("ipca/constants.py", "OWN = 30")
    assert installation.run() == [[31, COMPILED], [21, LOADED]]
    folders = {
        path.parent.relative_to(installation.site) for path in installation.site.rglob("*.nbc")
    }
    assert max(len(str(folder)) for folder in folders) < 50


def test_the_users_choice_of_folder_comes_first(installation, tmp_path):
    installation.run(NUMBA_CACHE_DIR=str(tmp_path / "chosen"))
    assert {path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nbc")} == {"chosen"}


def test_kernels_run_where_nothing_can_be_written(installation):
    installation.make_read_only()
    installation.home.touch()
    assert installation.run() == [[11, COMPILED], [21, COMPILED]]


@pytest.mark.parametrize("model", compiler.MODEL_FOLDERS)
def test_no_kernel_imports_what_its_cache_does_not_watch(model):
    kernels = Path(compiler.__file__).parent
    imports_model = re.compile(rf"^\s*(from|import) .*\b{model}\b", re.MULTILINE)
    outsiders = set(kernels.rglob("*.py")) - set((kernels / model).rglob("*.py"))
    assert not [path for path in outsiders if imports_model.search(path.read_text("utf-8"))]
