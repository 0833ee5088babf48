"""The examples in the docstrings of all source modules run and print what they show."""

import doctest
import importlib
from pathlib import Path

import pytest

import platform_core
import skewstream
from platform_core.registry import Registry, get_default_registry

PACKAGE_DIRECTORIES = [Path(package.__file__).parent for package in (platform_core, skewstream)]
MODULE_NAMES = sorted(
    ".".join(path.relative_to(directory.parent).with_suffix("").parts).removesuffix(".__init__")
    for directory in PACKAGE_DIRECTORIES
    for path in directory.rglob("*.py")
    if any(line.lstrip().startswith(">>> ") for line in path.read_text(encoding="utf-8").splitlines())
)


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_docstring_examples_pass(module_name, monkeypatch, tmp_path):
    # An example may write a file or register a component.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(get_default_registry(), "__dict__", vars(Registry().load_entry_points()))
    outcome = doctest.testmod(importlib.import_module(module_name))
    assert outcome.attempted > 0
    assert outcome.failed == 0
