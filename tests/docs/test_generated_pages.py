"""Test that the generated pages match the components' declarations."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from shutil import copy

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_generated_pages_are_up_to_date(tmp_path):
    for script in DOCS.glob("*.py"):
        copy(script, tmp_path)
    subprocess.run([sys.executable, tmp_path / "generate.py"], check=True)
    pages = list(tmp_path.glob("*.md"))
    stale = [page.name for page in pages if page.read_bytes() != (DOCS / page.name).read_bytes()]
    assert pages
    assert not stale, "run: python docs/generate.py"


def test_every_method_has_a_valid_import_path():
    page = (DOCS / "methods.md").read_text(encoding="utf-8")
    sections = re.findall(r"^### (\w+)\n\n`from (\S+) import (\w+)`$", page, re.MULTILINE)
    assert len(sections) == page.count("\n### ") > 0
    for name, module_name, class_name in sections:
        assert getattr(import_module(module_name), class_name).name == name
