"""The cache of compiled kernels can be missing or damaged. Each test starts from a fresh copy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastlogreg

# One small kernel stands for all: they share the cache's code, and compiling is slow.
SIGMOID = "import fastlogreg; assert fastlogreg.sigmoid([0.0, 800.0]).tolist() == [0.5, 1]"
FIT = """
import fastlogreg, numpy
model = fastlogreg.LogisticRegression(C=numpy.inf).fit([[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1])
assert abs(model.coef_[0, 0] - numpy.log(2)) < 1e-9
"""


@pytest.fixture
def install(tmp_path):
    package, caches = Path(fastlogreg.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(package, tmp_path / "fastlogreg", ignore=caches)
    return tmp_path


def run(script, install):
    """Whether the script had to save a compiled kernel."""
    home = str(install / "home")
    own = {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": "", "NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=install, env=os.environ | own, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return b"data saved" in done.stdout


def test_nowhere_to_write(install):
    """Files stand where the folders would go, since permissions do not bind root."""
    for module in install.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    (install / "home").touch()
    assert not run(FIT, install)


def test_a_truncated_or_stale_cache_is_replaced(install):
    assert run(SIGMOID, install)
    for pattern in "*.nbc", "*.nbi":
        for file in install.rglob(pattern):
            os.truncate(file, file.stat().st_size // 2)
        assert run(SIGMOID, install)
    assert not run(SIGMOID, install)
    with (install / "fastlogreg" / "kernels" / "simd.py").open("a") as callee:
        callee.write("# a change\n")
    assert run(SIGMOID, install)
