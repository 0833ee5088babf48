"""Workers that start, and import modules, before their first job."""

import importlib

import skewstream as ss
from platform_core.runner.worker_pool import close_idle_workers, prestart_workers
from support.commands import wait_until
from support.lab import Coin

MODULE = """
from pathlib import Path
from support.lab import Guess

class Preloaded(Guess):
    def facts(self):
        return {{"version": {version}}}

Path(__file__).with_suffix(".imported").touch()
"""


def test_a_module_that_is_edited_after_its_preload_is_imported_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "preloaded.py").write_text(MODULE.format(version=1))
    close_idle_workers()
    prestart_workers(1, ("preloaded",))
    wait_until((tmp_path / "preloaded.imported").exists)

    (tmp_path / "preloaded.py").write_text(MODULE.format(version=22))
    [run] = ss.run(Coin(), importlib.import_module("preloaded").Preloaded, workers=1).runs
    assert run.facts["version"] == 22
