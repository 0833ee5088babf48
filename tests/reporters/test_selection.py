"""The runs that a report uses, and its notes on the excluded runs."""

import pytest

from platform_core import SpecError, Unsupported
from support.reports import get_chart_rows, get_notes, make_kappa_results, make_results, make_run

POOLING = ["mean_rank", "friedman", "post_hoc", "wins_ties_losses", "sweep_table", "metric_scatter"]


def test_summary_takes_the_median_of_the_finished_seeds():
    runs = [make_run("s", "a", seed, kappa) for seed, kappa in enumerate([0.1, 0.2, 0.9], 1)]
    table = make_results(*runs, make_run("s", "a", 4, status="timeout"), make_run("s", "b", 1)).report(
        "summary"
    )
    assert table["kappa"].tolist() == [0.2, 0.5]
    assert table["seeds"].tolist() == [3, 1]
    assert table["left_out"].tolist() == ["timeout (seed 4)", "missing (seed 2, 3, 4)"]
    for shown in (repr(table), table._repr_html_(), repr(table.sort_values("kappa").head(1))):
        assert "Timed out, and left out: a on s (seed 4)" in shown


@pytest.mark.parametrize("reporter", [*POOLING, "metric_over_time", "score_table", "confusion_matrix"])
def test_failed_and_missing_runs_are_named(reporter):
    results = make_kappa_results({"one": {"a": 0.9, "b": 0.1}, "two": {"a": 0.1}, "three": {"b": 0.9}})
    results += make_results(make_run("two", "b", status="failed", error="boom"))
    notes = get_notes(results.report(reporter))
    assert "Failed, and left out: b on two" in notes
    assert "Missing, and left out: a on three" in notes
    assert ("2 of 3 streams dropped" in notes) == (reporter in POOLING)


def test_ranks_use_only_streams_that_every_learner_finished():
    results = make_kappa_results({"one": {"a": 0.9, "b": 0.1}, "two": {"b": 0.8}})
    table = (results + make_results(make_run("one", "broken", status="failed"))).report("mean_rank")
    assert table.to_numpy().tolist() == [["a", 1, 0.9, 1], ["b", 2, 0.1, 1]]
    assert "Not compared, having no Kappa on any stream: broken" in get_notes(table)
    with pytest.raises(Unsupported, match="no stream on which every learner"):
        make_kappa_results({"one": {"a": 0.9}, "two": {"b": 0.8}}).report("mean_rank")


@pytest.mark.parametrize("setting", [{"window": 100}, {"scoring": "survey"}, {"protocol": "holdout"}])
def test_runs_with_other_settings_are_never_mixed(setting):
    [(name, value)] = setting.items()
    default_results = make_kappa_results({"s": {"a": 0.9, "b": 0.8}, "t": {"a": 0.7, "b": 0.6}})
    results = default_results + make_results(
        *(make_run("s", learner, kappa=0.1, **setting) for learner in "ab")
    )
    summary = results.report("summary")
    assert summary.loc[summary["stream"] == f"s [{name}={value}]", "kappa"].tolist() == [0.1, 0.1]
    assert sorted(get_chart_rows(results.report("metric_over_time"), "line")["value"]) == [
        0.1,
        0.1,
        0.6,
        0.7,
        0.8,
        0.9,
    ]
    for reporter, column in {"mean_rank": "kappa", "sweep_table": "mean"}.items():
        table = results.report(reporter)
        assert table[column].tolist() == pytest.approx([0.8, 0.7])
        assert f"not those with {name}={value}" in get_notes(table)
    assert results.filter(**setting).report("mean_rank")["kappa"].tolist() == [0.1, 0.1]
    assert name in results.windows()


def test_older_runs_are_excluded_and_an_edited_stream_is_listed_separately():
    old = make_run("s", "a", kappa=0.1, finished=1.0)
    new = make_run("s", "a", kappa=0.9, finished=3.0)
    before_the_edit = make_run("s", "b", minority=10, finished=2.0)
    results = make_results(new, old, before_the_edit)
    rows = [row.dropna().to_dict() for _, row in results.report("score_table").iterrows()]
    assert rows == [{"a": 0.9}, {"b": 0.5}]


def test_a_duplicate_counts_once_overall_but_stays_in_its_family():
    kappas = {"copy": {"a": 0.9, "b": 0.1}, "first": {"a": 0.9, "b": 0.1}, "other": {"a": 0.2, "b": 0.3}}
    tags = {
        "copy": {"duplicate_of": "first", "family": "y"},
        "first": {"family": "x"},
        "other": {"family": "y", "hidden_drift": True},
    }
    results = make_kappa_results(kappas, tags)
    table = results.report("mean_rank")
    assert table["mean_rank"].tolist() == [1.5, 1.5]
    assert "counted once: copy" in get_notes(table)
    assert "class ratio in other" in get_notes(table)
    assert results.filter(family="y").report("mean_rank")["streams"].tolist() == [2, 2]
    by_family = results.report("sweep_table", by="family").set_index("learner")
    assert by_family.loc["a"].to_dict() == pytest.approx(
        {"x": 0.9, "y": 0.55, "mean": 0.55, "mean_rank": 1.5}
    )


def test_a_cost_ranks_the_lowest_first():
    results = make_results(make_run("s", "slow", cpu_seconds=9.0), make_run("s", "quick", cpu_seconds=1.0))
    assert results.report("mean_rank", metric="cpu_seconds")["learner"].tolist() == ["quick", "slow"]


def test_wrong_names_get_the_nearest_match():
    results = make_kappa_results({"weather": {"rose": 0.5}}, {"weather": {"family": "real"}})
    for call, hint in [
        (lambda: results.report("metric_over_time", metric="gmean"), "g_mean"),
        (lambda: results.report("summary", learners="roze"), "rose"),
        (lambda: results.report("metric_sweep", by="famly"), "family"),
        (lambda: results.filter(famly="real"), "family"),
        (lambda: results.filter(family="rael"), "real"),
    ]:
        with pytest.raises(SpecError, match=f"Did you mean {hint}"):
            call()


def test_results_without_a_finished_run_report_the_cause():
    results = make_results(make_run("s", "a", status="failed", error="out of <memory>"))
    assert "Failed, and left out: a on s" in results._repr_html_()
    with pytest.raises(Unsupported, match="out of <memory>"):
        results.report("metric_over_time")
    assert make_results().report("summary").empty


def test_summary_names_the_seeds_that_did_not_compute_a_metric():
    runs = [make_run("s", "a", 1), *(make_run("s", "a", seed, scores={"g_mean": 0.5}) for seed in (2, 3))]
    assert make_results(*runs).report("summary")["left_out"].tolist() == ["kappa not computed (seed 2, 3)"]
    assert "left_out" not in make_results(*runs).report("summary", metrics="g_mean")
