"""The summary file, and the command that writes it."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skewstream as ss
from platform_core import SpecError, Unsupported
from skewstream.survey import summary
from support.in_process import run_in_process

STUDY = Path(__file__).resolve().parents[1] / "benchmarks" / "study.py"


@pytest.fixture(scope="module")
def runs():
    """The rarest class is absent from some windows, and the streams have different metrics."""
    names = ("bin_drift_static/sea-p01-sudden", "multi_static/random_rbf")
    streams = {name: ss.suite("survey", length=4000)[name] for name in names}
    return run_in_process(streams, "naive_bayes", window=20).runs


def test_a_run_round_trips_with_exact_scores_and_downsampled_windows(runs, tmp_path):
    summary.write_summary(list(map(summary.to_row, runs)), tmp_path / "s.parquet", "a command")
    for run, loaded in zip(runs, summary.read_summary(tmp_path / "s.parquet"), strict=True):
        for name in ("slot", "scores", "confusion", "classes", "drift_points", "tags", "parameters", "specs"):
            assert getattr(loaded, name) == getattr(run, name)
        assert loaded.facts == pytest.approx({n: v for n, v in run.facts.items() if v is not None}, rel=1e-6)
        fine = run.windows()
        coarse = loaded.windows()
        for name in {*summary.CURVE_METRICS, "instance"} & fine.keys():
            means = pd.Series(fine[name]).groupby(np.arange(200) // 5).mean()
            np.testing.assert_allclose(coarse[name], means, atol=0.00501)
        assert (coarse["true_counts"] == fine["true_counts"].reshape(40, 5, -1).sum(axis=1)).all()
    assert np.isnan(summary.read_summary(tmp_path / "s.parquet")[0].windows()["auc"]).any()


def test_runs_of_different_settings_make_no_summary(runs, tmp_path):
    with pytest.raises(SpecError, match="differ in window"):
        summary.write_summary(
            [summary.to_row(replace(runs[0], window=n)) for n in (1, 2)], tmp_path / "s.parquet", ""
        )


def test_the_shipped_file_is_small_and_pandas_reads_it():
    table = pd.read_parquet(summary.SYNTHETIC_PATH)
    assert summary.SYNTHETIC_PATH.stat().st_size < 2.5e6
    assert table.attrs["command"] == "python tests/benchmarks/study.py STORE"
    assert table.attrs["versions"]["skewstream"]
    columns = ["stream", "learner", "kappa"]
    assert ss.survey_results().summary()[columns].to_numpy().tolist() == table[columns].to_numpy().tolist()


def test_a_part_is_named_as_in_a_suite():
    static = ss.survey_results("survey/bin_static")
    assert (static.streams, len(static.learners)) == (list(ss.suite("survey/bin_static")), 25)
    assert ss.survey_results("bin_static/sea-p10").streams == ["bin_static/sea-p10"]
    assert set(ss.survey_results("survey_quick").streams) <= set(ss.suite("survey_quick"))
    with pytest.raises(SpecError, match="bin_static"):
        ss.survey_results("bin_statik")
    with pytest.raises(Unsupported, match="No results are shipped"):
        ss.survey_results("survey/bin_real")
    with pytest.raises(Unsupported, match="200,000"):
        ss.survey_results("survey(length=1000)")


def test_the_study_resumes_and_a_trial_does_not_overwrite_the_shipped_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main = runpy.run_path(str(STUDY))["main"]

    def run_study(*options):
        with pytest.raises(SystemExit) as stop:
            main(["runs", "--length=300", "--part=multi_static", "--workers=1", *options])
        return stop.value.code, [line.split()[:2] for line in capsys.readouterr().out.splitlines()]

    assert run_study() == (2, [])
    code, lines = run_study("--output=a.parquet")
    assert (code, lines[1]) == (None, ["multi_static", "48"])
    assert run_study("--output=b.parquet")[1][1] == ["all", "0"]
    run_study("--output=c.parquet", "--summary-only")
    assert len(summary.read_summary("a.parquet")) == 48
    assert len({Path(f"{name}.parquet").read_bytes() for name in "abc"}) == 1
