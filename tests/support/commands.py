"""Runs the `skewstream` command as a real process, with `support.lab` installed as a plugin."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

TESTS_DIRECTORY = Path(__file__).resolve().parents[1]
TIMEOUT_SECONDS = 180


def write_plugin_metadata(directory, name, module):
    """Write the distribution metadata by which the registry discovers `module` as a plugin."""
    metadata_directory = directory / f"{name}-1.0.dist-info"
    metadata_directory.mkdir(parents=True, exist_ok=True)
    (metadata_directory / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(f"[skewstream]\n{name} = {module}\n")


def start_command(directory, *arguments, env=None, **options):
    write_plugin_metadata(directory / "site", "lab", "support.lab")
    return subprocess.Popen(
        [sys.executable, "-m", "skewstream", *map(str, arguments)],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": f"{directory / 'site'}{os.pathsep}{TESTS_DIRECTORY}"} | (env or {}),
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True} | options,
    )


def wait_for_command(process):
    try:
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met before the timeout"
        time.sleep(0.02)


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
