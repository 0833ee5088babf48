"""Tests of the names that the `skewstream` package exports, and of their docstrings."""

import inspect
import subprocess
import sys

import pytest

import platform_core
import skewstream as ss
from platform_core.results import Results
from skewstream import api


def test_contracts_are_exported():
    for name in platform_core.__all__:
        assert getattr(ss, name) is getattr(platform_core, name)
    assert ss.Results is Results


def test_every_export_resolves():
    assert [name for name in ss.__all__ if not hasattr(ss, name)] == []
    assert set(api.__all__) <= set(dir(ss))


def test_importing_the_package_imports_no_export():
    script = "import sys, skewstream; print({'numpy', 'platform_core', 'skewstream.api'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("name", [*api.__all__, "export"])
def test_docstring_lists_parameters_and_has_an_example(name):
    function = getattr(ss, name)
    for parameter in inspect.signature(function).parameters:
        assert f"{parameter}: " in function.__doc__
    assert ">>> " in function.__doc__
