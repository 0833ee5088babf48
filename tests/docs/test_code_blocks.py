"""Run the Python blocks of each page, in order, in one new process and an empty directory.

A comment on the line above a block changes that: `<!-- not run -->` skips it, and `<!-- file: name.csv -->`
writes the block, in any language, to that file first.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from support.pages import read_page

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXECUTE_STDIN = "import sys; exec(compile(sys.stdin.read(), sys.argv[1], 'exec'))"


def run_page(page, directory):
    code, files = read_page(page)
    for name, body in files.items():
        (directory / name).write_text(body, encoding="utf-8")
    command = [sys.executable, "-c", EXECUTE_STDIN, str(page)]
    return subprocess.run(
        command, input=code, cwd=directory, capture_output=True, encoding="utf-8", timeout=900
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path):
    process = run_page(page, tmp_path)
    assert process.returncode == 0, process.stderr[-4000:]


def test_markers_apply_and_traceback_has_page_line_number(tmp_path):
    page = tmp_path / "page.md"
    blocks = [
        "<!-- file: divisor.txt -->\n```text\n0\n```",
        "<!-- not run -->\n```python\nraise SystemExit\n```",
        "```python\ndivisor = int(open('divisor.txt').read())\n```",
        "```python\n1 / divisor\n```",
    ]
    page.write_text("\n\n".join(blocks))
    errors = run_page(page, tmp_path).stderr
    assert 'page.md", line 16' in errors
    assert "ZeroDivisionError" in errors
