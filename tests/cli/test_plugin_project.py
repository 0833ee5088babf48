"""Tests of a generated plugin, installed with pip into an environment that shares this one's packages."""

import os
import site
import subprocess
import venv

import pytest

from platform_core import SpecError
from skewstream.cli.new_plugin import create_plugin

INSTALL_ARGUMENTS = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
REFRESH_SCRIPT = """
import subprocess, sys
import skewstream as ss
from platform_core.registry import get_default_registry

assert not get_default_registry().has_component("learner", "near_mean")
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
ss.refresh()
assert get_default_registry().find_entry("near_mean").plugin == "skewstream-near-mean"
[run] = ss.run(["sea(length=500)"], ["near_mean(decay=0.9)"], metrics=["accuracy"]).runs
assert run.status == "ok", run.error
"""


@pytest.fixture
def python(tmp_path):
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    [packages] = (tmp_path / "env").glob("[Ll]ib/**/site-packages")
    site_statements = "; ".join(f"site.addsitedir({directory!r})" for directory in site.getsitepackages())
    (packages / "shared.pth").write_text(f"import site; {site_statements}\n")
    executable = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"

    def run_python(*arguments, status=0):
        process = subprocess.run([executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == status, process.stdout + process.stderr
        return process.stdout

    return run_python


def run_skewstream(python, *arguments, status=0):
    return python("-c", "from skewstream.cli import main; main()", *arguments, status=status)


def test_a_new_plugin_installs_into_a_running_session_and_passes_its_tests(python):
    run_skewstream(python, "new-plugin", "near-mean")
    python("-c", REFRESH_SCRIPT, *INSTALL_ARGUMENTS, "./near-mean")
    assert "2 passed" in python("-m", "pytest", "near-mean")
    assert "Decay factor of past instances" in run_skewstream(python, "describe", "near_mean")


def test_check_reloads_editable_plugin_and_ignores_other_broken_plugin(python, tmp_path):
    create_plugin(tmp_path / "near-mean")
    python("-c", REFRESH_SCRIPT, *INSTALL_ARGUMENTS, "-e", "./near-mean")
    source = tmp_path / "near-mean/src/skewstream_near_mean/learner.py"
    source.write_text(source.read_text().replace("similarities / similarities.sum()", "similarities"))
    assert "FAILED  probabilities" in run_skewstream(python, "check", "near_mean", status=1)
    source.write_text("import a_library_that_is_not_installed")
    assert "fails none" in run_skewstream(python, "check", "ddm(warm_start=50)")
    run_skewstream(python, "check", "near_mean", status=2)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("my plugin", "cannot name"), ("2fast", "cannot name"), ("lambda", "in a spec"), ("knn", "already has")],
)
def test_invalid_plugin_name_is_rejected(name, reason, tmp_path):
    with pytest.raises(SpecError, match=reason):
        create_plugin(tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_nonempty_directory_is_not_overwritten(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/README.md").write_text("my notes")
    with pytest.raises(SpecError, match="not empty"):
        create_plugin(tmp_path / "mine")
    assert (tmp_path / "mine/README.md").read_text() == "my notes"
