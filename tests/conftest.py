"""Fixtures shared by all tests."""

import os
import sys
from pathlib import Path

import pytest

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"
# An absent directory, so that no test or child process downloads a data set from the network.
os.environ["SKEWSTREAM_DATA_MIRROR"] = str(Path(__file__).with_name("absent-mirror"))
# Tests already run on every core, where idle BLAS and OpenMP threads spin for many times the useful CPU time.
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}


@pytest.fixture(scope="session")
def shared():
    """The directory of specifications and reference data next to the checkout."""
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED_DIRECTORY


@pytest.fixture
def tmp_path(tmp_path):
    """A temporary directory. Modules imported from it are unloaded, since later workers cannot find them."""
    initial_modules = set(sys.modules)
    yield tmp_path
    for name in sys.modules.keys() - initial_modules:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
