import subprocess
import sys
from pathlib import Path

import pytest

SCALING = Path(__file__).parents[1] / "benchmarks" / "scaling.py"


@pytest.mark.skipif(sys.platform != "linux", reason="The scaling benchmark needs Linux.")
def test_the_scaling_benchmark_has_a_case_for_everything_public():
    done = subprocess.run([sys.executable, SCALING, "^$"], capture_output=True, text=True)
    assert "No case matches" in done.stderr
