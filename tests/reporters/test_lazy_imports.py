"""Loading the reporters imports neither pandas nor Altair."""

import subprocess
import sys

SCRIPT = """
import sys
from platform_core.registry import get_default_registry
from skewstream.reporters.lazy_imports import alt, pd

assert list(get_default_registry().iter_entries("reporter"))
assert not {"pandas", "altair"} & sys.modules.keys()
assert pd.DataFrame is sys.modules["pandas"].DataFrame
assert alt.Chart is sys.modules["altair"].Chart
"""


def test_pandas_and_altair_are_imported_on_first_use():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
