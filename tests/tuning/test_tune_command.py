"""Tests of `skewstream tune`, and of scoring its output with `skewstream run`."""

import tomllib

import pytest
from typer.testing import CliRunner

from platform_core import SpecError
from skewstream.cli import app
from skewstream.cli.experiments import parse_selection

EXPERIMENT = """
streams = ["sea(length=1000)"]
learners = ["oob(n_members=2)"]

[tuning]
trial_count = 3
row_count = 500

[tuning.search_spaces.oob]
base.grace_period = { low = 30, high = 40 }
decay = false
"""


def test_tuned_experiment_is_scored_only_after_its_tuning_rows(tmp_path, monkeypatch):
    def invoke(command):
        return CliRunner().invoke(app, [*command.split(), "--workers", "1", "--store", "runs"])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    (tmp_path / "study.toml").write_text(EXPERIMENT)
    tuning = invoke("tune study.toml --space oob.n_members=range(low=3,high=4) --output tuned.toml")
    assert tuning.exit_code == 0, tuning.exception
    document = tomllib.loads((tmp_path / "tuned.toml").read_text())
    assert document["warmup"] == 500
    assert "decay" not in document["learners"][0]

    scoring = invoke("run tuned.toml")
    assert scoring.exit_code == 0, scoring.exception
    assert "oob(n_members=2): Tuned for kappa in 3 trials on 500 rows" in scoring.stdout
    error = invoke("run tuned.toml --warmup 0").exception
    assert isinstance(error, SpecError)
    assert "Pass warmup=500" in str(error)


def test_tuned_holdout_experiment_has_no_warmup(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    (tmp_path / "study.toml").write_text(EXPERIMENT)
    command = "tune study.toml --protocol holdout --trial-count 1 --workers 1 --output tuned.toml"
    assert CliRunner().invoke(app, command.split()).exit_code == 0
    assert tomllib.loads((tmp_path / "tuned.toml").read_text()).keys() == {"learners", "protocol"}


@pytest.mark.parametrize("is_absolute", [True, False])
def test_output_in_another_directory_keeps_absolute_paths(tmp_path, monkeypatch, is_absolute):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    (tmp_path / "study.toml").write_text(EXPERIMENT)
    (tmp_path / "t.csv").write_text("a,class\n" + "".join(f"{row / 7},{row % 2}\n" for row in range(600)))
    (tmp_path / "out").mkdir()
    path = str(tmp_path / "t.csv") if is_absolute else "t.csv"
    command = "tune study.toml --trial-count 1 --workers 1 --output out/tuned.toml --stream"
    assert CliRunner().invoke(app, [*command.split(), path]).exit_code == 0
    document = tomllib.loads((tmp_path / "out/tuned.toml").read_text())
    assert document.get("streams") == ([path] if is_absolute else None)


@pytest.mark.parametrize("reference", ["module.py:Method", "module:Method", "package.module:Method"])
def test_python_reference_is_explained(reference):
    with pytest.raises(SpecError, match="install it as a plugin"):
        parse_selection(["sea"], None, ["learner:oob", reference], None)
