"""A compiled function's cache key depends on everything that it can reach, and on nothing else."""

import importlib
import re
import sys

import pytest
from numba.core.typing.templates import builtin_registry

from platform_core.fingerprints.module_versions import collect_module_versions
from skewstream.fast.compiler.dependencies import _TOOLCHAIN_FILES, Dependencies
from skewstream.fast.compiler.lowering import RecordType

SETTINGS = """
import enum, os
import numpy as np
from numba import njit
from skewstream.fast import Record, inline
SCALE = 1.5
UNUSED = 100
ALIASED = 101
PAIR = (102, "mean")
TABLE = np.array([103.0])
FROM_ENVIRONMENT = float(os.environ.get("KEY_TEST_VALUE", 1))
INNER = 104
class Counter(Record):
    count: int
    def add(self): self.count += 105
    def clear(self): self.count = 106
@inline
def get_inner(): return INNER
@njit(fastmath=False)
def shift(value=107): return value + 108
def make_getter(value):
    return inline(lambda: value)
get_first, get_second = make_getter(109), make_getter(110)
"""
PLUGIN = """
import key_settings
from key_settings import PAIR, Counter, get_first, get_inner, get_second, shift
from skewstream.fast import Struct, interpreted, virtual
class Mine(Struct):
    counter: Counter
    def __init__(self): self.note = 111
    @virtual
    def dispatch(self, value: float) -> float: return 112
    @interpreted
    def call_back(self) -> int: return 113
    def run(self):
        self.counter.add()
        alias = key_settings
        total = key_settings.SCALE + key_settings.TABLE[0] + key_settings.FROM_ENVIRONMENT + alias.ALIASED
        total += PAIR[0] + get_inner() + shift() + get_first() - get_second()
        return total + self.dispatch(self.call_back())
"""
OVERLOAD = """
import math
from numba.extending import overload
from skewstream.fast import Struct
@overload(math.comb)
def compile_comb(n, k): return lambda n, k: 114
class Mine(Struct):
    def run(self): return math.comb(1, 1)
"""


@pytest.fixture
def find_dependencies(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def find_after_edit(old="", new="", plugin=PLUGIN, include_locations=False):
        for name, source in {"key_settings": SETTINGS, "key_plugin": plugin}.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return describe_run_method(include_locations)

    return find_after_edit


def describe_run_method(include_locations=False):
    cls = importlib.import_module("key_plugin").Mine
    return Dependencies(cls._methods["run"].dispatcher, (RecordType(cls),), include_locations)


@pytest.mark.parametrize(
    ("old", "new"),
    [(str(number), "999") for number in (1.5, 101, 102, 103, 104, 105, 107, 108, 109)]
    + [
        ('"mean"', '"median"'),
        ("fastmath=False", "fastmath=True"),
        ("count: int", "padding: int\n    count: int"),
        ("count: int", "count: float"),
        ("-> int", "-> float"),
        ("@virtual", "@interpreted"),
        ("get_first, get_second =", "get_second, get_first ="),
    ],
)
def test_an_edit_that_the_function_can_reach_changes_its_key(find_dependencies, old, new):
    assert find_dependencies(old, new).compute_key() != find_dependencies().compute_key()


@pytest.mark.parametrize(
    ("old", "new"), [(str(number), "999") for number in (100, 106, 111, 112, 113)] + [("class ", "\nclass ")]
)
def test_any_other_edit_keeps_the_key(find_dependencies, old, new):
    assert find_dependencies(old, new).compute_key() == find_dependencies().compute_key()


def test_every_module_that_emits_llvm_code_is_in_the_key():
    fast_directory = _TOOLCHAIN_FILES[0].parents[1]
    emitting_files = {
        path
        for path in fast_directory.rglob("*.py")
        if re.search(r"(define|register)_primitive\(", path.read_text(encoding="utf-8"))
    }
    assert emitting_files
    assert emitting_files <= set(_TOOLCHAIN_FILES)


def test_checked_code_is_keyed_on_its_line_numbers(find_dependencies):
    moved = find_dependencies("class ", "\nclass ", include_locations=True)
    assert moved.compute_key() != find_dependencies(include_locations=True).compute_key()


def test_a_constant_that_no_source_file_holds_is_in_the_key(find_dependencies, monkeypatch):
    key = find_dependencies().compute_key()
    monkeypatch.setenv("KEY_TEST_VALUE", "2")
    assert find_dependencies().compute_key() != key


def test_code_is_not_saved_once_a_constant_has_changed_in_memory(find_dependencies):
    """A callee that is already compiled still holds the earlier value."""
    before = find_dependencies()
    sys.modules["key_settings"].INNER = 0
    after = describe_run_method()
    assert after.compute_key() != before.compute_key()
    assert after.has_changed
    assert not before.has_changed


def test_an_overload_of_a_library_function_is_in_the_key(find_dependencies, monkeypatch):
    keys = set()
    for value in ("114", "999"):
        with monkeypatch.context() as patch:
            patch.setattr(builtin_registry, "functions", list(builtin_registry.functions))
            patch.setattr(builtin_registry, "globals", list(builtin_registry.globals))
            keys.add(find_dependencies("114", value, OVERLOAD).compute_key())
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("source", "is_imported"),
    [
        ("import os, \\\n    key_helper as helper", True),
        ("from \\\n    key_helper import (\n\n    VALUE)", True),
        ("def load():\n    try:\n        import key_helper.part\n\n    finally:\n        pass", True),
        ("import importlib\n\nhelper = importlib.import_module(\n    'key_helper'\n)", True),
        ("helper = __import__('key_helper')", True),
        ('"""Usage:\nimport key_helper\n\n"""\n# import key_helper', False),
        ("from .key_helper import VALUE", False),
    ],
)
def test_imports_are_found_by_parsing(tmp_path, monkeypatch, source, is_imported):
    (tmp_path / "key_helper.py").write_text("VALUE = 1")
    (tmp_path / "key_importer.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert ("key_helper" in collect_module_versions("key_importer")) == is_imported
