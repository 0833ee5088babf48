"""`skewstream check` with a file or a module, and `skewstream --version`."""

import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from platform_core import SpecError
from skewstream.cli import app

SOURCE = """
import numpy as np
from platform_core import Capabilities, Learner

class Valid(Learner):
    capabilities = Capabilities(weights=False)

    def start(self, schema, rng):
        self.proba = np.full(schema.n_classes, 1 / schema.n_classes)

    def predict_proba_one(self, x):
        return self.proba

    def learn_one(self, x, y, weight=1.0):
        pass

class Unnormalised(Valid):
    def predict_proba_one(self, x):
        return 2 * self.proba
"""


@pytest.fixture(autouse=True)
def write_modules(tmp_path, monkeypatch):
    (tmp_path / "my_learners.py").write_text(SOURCE)
    (tmp_path / "no_learners.py").write_text("from platform_core import Learner")
    (tmp_path / "sys.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for name in ("my_learners", "no_learners"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("target", "expected_names", "exit_code"),
    [
        ("my_learners.py", ["unnormalised", "valid"], 1),
        ("my_learners.py:Unnormalised", ["unnormalised"], 1),
        ("my_learners:Valid", ["valid"], 0),
        ("metric:kappa", ["kappa"], 0),
    ],
)
def test_check_reports_each_class_of_the_target(target, expected_names, exit_code):
    result = CliRunner().invoke(app, ["check", target])
    assert [line.split()[1] for line in result.output.splitlines() if line[0] != " "] == expected_names
    assert result.exit_code == exit_code


@pytest.mark.parametrize(
    ("target", "error_type", "message"),
    [
        ("absent.py", FileNotFoundError, "absent.py"),
        ("lerner:knn", SpecError, "neither a module nor a kind: .*learner"),
        ("my_learners:Vallid", SpecError, "no component class 'Vallid'.*Valid"),
        ("no_learners.py", SpecError, "defines no public component class"),
        ("sys.py", SpecError, "already named 'sys'"),
    ],
)
def test_an_invalid_target_is_rejected(target, error_type, message):
    with pytest.raises(error_type, match=message):
        CliRunner().invoke(app, ["check", target], catch_exceptions=False)


def test_the_version_option_prints_the_installed_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"skewstream {version('skewstream')}\n")
