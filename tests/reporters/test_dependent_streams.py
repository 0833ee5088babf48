"""Versions and overlapping copies of a table in reports."""

import numpy as np
import pandas as pd
import pytest

import skewstream as ss
from platform_core import Unsupported
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from platform_core.runner.recording import create_experiment_record
from platform_core.storage.cached_stream import CachedStream
from support.in_process import run_in_process
from support.reports import get_notes, make_kappa_results, make_results, make_run

LEARNERS = ["naive_bayes", "no_change"]


def make_table(seed=0, row_count=600):
    rng = np.random.default_rng(seed)
    labels = np.random.default_rng(0).choice(["no", "yes"], row_count, p=[0.7, 0.3])
    features = rng.normal(size=(row_count, 3)) + (labels == "yes")[:, None]
    return pd.DataFrame(features, columns=["a", "b", "c"]).assign(**{"class": labels})


def get_overlap_keys(source):
    return set(CachedStream.from_stream(ss.stream(source)).overlap_keys)


def run_recorded(streams, **settings):
    results = run_in_process(streams, LEARNERS, **settings)
    experiment = Experiment(streams=streams, learners=LEARNERS, **settings)
    results.experiments = [
        create_experiment_record(experiment, [*results.jobs.values()], get_default_registry())
    ]
    return results


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_copies_and_extensions_of_a_table_share_overlap_keys():
    table = make_table()
    copies = [
        table[:300],
        table.rename(columns=str.upper),
        table[["c", "a", "class"]],
        table.assign(a=table.a * 1e3, b=table.b * 1.8 + 32, c=table.c / 1e6),
        table.replace({"no": "z", "yes": "a"}),
    ]
    for copy in copies:
        assert get_overlap_keys(copy) & get_overlap_keys(table)


@pytest.mark.parametrize("labels", [np.arange(600) % 2, np.arange(600) > 500, make_table()["class"]])
def test_equal_labels_and_regular_columns_are_no_overlap(labels):
    rows = np.arange(600)
    shared_columns = {"hour": rows % 24, "age": rows / 7, "flag": rows % 97 == 5, "class": labels}
    first, second = (get_overlap_keys(make_table(seed).assign(**shared_columns)) for seed in (1, 2))
    assert first and second and first.isdisjoint(second)


def test_generators_have_no_overlap_keys():
    assert not get_overlap_keys("sea(length=600)")


def test_overlapping_exports_count_once():
    for row_count in (400, 500, 600):
        make_table()[:row_count].to_csv(f"{row_count}.csv", index=False)
    make_table(seed=1).to_csv("other.csv", index=False)
    results = run_recorded(["400.csv", "500.csv", "600.csv", "other.csv"])
    scores = results.report("score_table")["naive_bayes"].to_numpy()
    expected = (scores[:3].mean() + scores[3]) / 2
    assert set(results.report("friedman")["streams"]) == {2}
    for reporter in ("mean_rank", "ablation", "cost_summary"):
        table = results.report(reporter)
        assert table.set_index("learner")["kappa"]["naive_bayes"] == pytest.approx(expected)
        assert "400.csv, 500.csv, 600.csv." in get_notes(table)


def test_only_the_newest_version_of_a_file_is_ranked():
    table = make_table()
    table.assign(leak=table.a / 100 + (table["class"] == "yes")).to_csv("bank.csv", index=False)
    fixed_stream = ss.stream("bank.csv", drop=["leak"])
    leaking_results = run_recorded(["bank.csv"])
    fixed_results = run_recorded([fixed_stream])
    results = leaking_results + fixed_results
    ranks = results.report("mean_rank")
    pd.testing.assert_frame_equal(ranks, fixed_results.report("mean_rank"))
    assert "left out of means and ranks: bank.csv." in get_notes(ranks)
    assert f"The newest version of bank.csv is {fixed_stream.label}" in get_notes(ranks)
    assert results.report("summary")["version"].tolist() == ["older"] * 2 + ["newest"] * 2
    assert results.filter(newest=True).streams == [fixed_stream.label]
    assert results.report("mean_rank", streams="bank.csv")["kappa"].max() > 0.9
    assert (results + run_recorded(["bank.csv"])).superseded_streams == [fixed_stream.label]
    joint_results = run_recorded(["bank.csv", fixed_stream])
    assert joint_results.superseded_streams == []
    assert set(joint_results.report("mean_rank")["streams"]) == {1}


def test_versions_with_different_positive_classes_are_named():
    table = make_table()
    table[:300].to_csv("grow.csv", index=False)
    results = run_recorded(["grow.csv"])
    pd.concat([table[:300], make_table(seed=1).assign(**{"class": "yes"})]).to_csv("grow.csv", index=False)
    results += run_recorded(["grow.csv"])
    assert results.streams == ["grow.csv [positive=yes]", "grow.csv [positive=no]"]
    note = "The positive class is 'yes' in grow.csv [positive=yes]; 'no' in grow.csv [positive=no]."
    assert note in get_notes(results.report("summary"))
    assert note in get_notes(results.report("score_table", metric="recall"))
    assert note not in get_notes(results.report("score_table", metric="kappa"))
    assert "positive class is" in get_notes(results.report("metric_over_time", metric="recall"))
    assert b"The positive class is" in ss.to_bytes(results.report("summary"), "tex")


def test_reports_explain_the_streams_that_they_rank_on():
    results = make_kappa_results({"one": {"a": 0.9, "b": 0.1}, "two": {"a": 0.8, "b": 0.2}})
    notes = get_notes((results + make_results(make_run("one", "mine"))).report("mean_rank"))
    assert "there: two. It is missing for mine." in notes
    page = (results + make_results(make_run("three", "mine"))).report("html")
    assert "each experiment has its own sections" in page.sections[0].parts[1]


def test_error_of_a_changed_file_starts_with_its_cause():
    make_table().to_csv("t.csv")
    results = make_results(*run_recorded(["t.csv"]).runs)
    make_table(seed=1).to_csv("t.csv")
    with pytest.raises(Unsupported, match=r"^Cannot repeat naive_bayes on t\.csv"):
        results.report("roc_curve", learners="naive_bayes")
