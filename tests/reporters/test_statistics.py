"""Statistical tests against SciPy and published values, and drift detection scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skewstream.reporters.statistics import rank_tests as statistics
from support.reports import get_chart_rows, get_notes, make_kappa_results, make_results, make_run


def make_random_scores(seed, n_streams=14):
    values = np.random.default_rng(seed).random((n_streams, 4)) * 0.5 + [0.45, 0.3, 0.1, 0]
    return pd.DataFrame(values, [f"s{i}" for i in range(n_streams)], list("abcd"))


@pytest.mark.parametrize("seed", range(3))
def test_friedman_and_ranks_equal_scipy_with_ties(seed):
    scores = make_random_scores(seed).round(1)
    results = make_kappa_results(scores.to_dict("index"))
    expected = stats.friedmanchisquare(*scores.to_numpy().T)
    row = results.report("friedman", metrics="kappa").iloc[0]
    assert (row["statistic"], row["p_value"]) == pytest.approx(tuple(expected))
    ranks = results.report("mean_rank").set_index("learner")["mean_rank"].sort_index()
    assert ranks.tolist() == pytest.approx(stats.rankdata(-scores, axis=1).mean(axis=0))


@pytest.mark.parametrize(("n_learners", "quantile"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_critical_difference_follows_the_published_quantiles(n_learners, quantile):
    expected = quantile * (n_learners * (n_learners + 1) / (6 * 14)) ** 0.5
    assert statistics.compute_critical_difference(14, n_learners, 0.05) == pytest.approx(expected, rel=1e-3)


def test_nemenyi_finds_the_pairs_beyond_the_critical_difference():
    table = make_kappa_results(make_random_scores(1).to_dict("index")).report("post_hoc")
    assert 0 < table["significant"].sum() < 6
    assert (
        table["significant"].tolist()
        == (table["rank_lead"] > statistics.compute_critical_difference(14, 4, 0.05)).tolist()
    )


def test_wilcoxon_is_corrected_by_holm():
    assert statistics.apply_holm_correction(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx(
        [0.09, 0.04, 0.09, 0.6]
    )
    scores = make_random_scores(2)
    table = make_kappa_results(scores.to_dict("index")).report("post_hoc", test="wilcoxon")
    raw = [
        stats.wilcoxon(scores[a], scores[b]).pvalue for a, b in zip(table.learner, table.rival, strict=True)
    ]
    assert table["p_value"].tolist() == pytest.approx(statistics.apply_holm_correction(np.array(raw)))


@pytest.mark.parametrize("test", ["nemenyi", "wilcoxon"])
def test_equal_learners_do_not_differ(test):
    results = make_kappa_results({stream: {"a": 0.1 + 0.2, "b": 0.3} for stream in "stu"})
    assert results.report("post_hoc", test=test)[["p_value", "significant"]].to_numpy().tolist() == [
        [1, False]
    ]


def test_diagram_joins_the_learners_that_do_not_differ():
    # Ranks 1 to 4 on each of 12 streams: the critical difference is 1.35, so only neighbours are joined.
    results = make_kappa_results({f"s{i}": {"a": 0.9, "b": 0.8, "c": 0.7, "d": 0.6} for i in range(12)})
    bars = get_chart_rows(results.report("critical_difference"), "bar")
    assert bars[["rank", "to"]].to_numpy().tolist() == [[1, 2], [2, 3], [3, 4]]
    assert statistics.find_cliques(list("abcd"), {("b", "c")}) == [(0, 1), (2, 3)]


def test_wins_ties_losses():
    results = make_kappa_results(
        {"s": {"a": 0.9, "b": 0.1}, "t": {"a": 0.5, "b": 0.5}, "u": {"a": 0.52, "b": 0.5}}
    )
    assert results.report("wins_ties_losses").to_numpy().tolist() == [["a", "b", 2, 1, 0]]
    assert results.report("wins_ties_losses", learner="b", margin=0.05).to_numpy().tolist() == [
        ["b", "a", 0, 2, 1]
    ]


def test_pareto_front_holds_the_learners_that_no_cheaper_one_matches():
    points = {"a": (1, 0.3), "b": (2, 0.2), "c": (3, 0.8), "d": (3, 0.7), "e": (9, 0.8)}
    runs = [make_run("s", name, kappa=kappa, cpu_seconds=cost) for name, (cost, kappa) in points.items()]
    assert get_chart_rows(make_results(*runs).report("pareto_front"), "front")["learner"].tolist() == [
        "a",
        "c",
    ]


@pytest.mark.parametrize(
    ("options", "detected", "delay"),
    [({}, 2, 400), ({"max_delay": 500}, 1, 100), ({"lead": 50}, 2, 350)],
)
def test_alarms_are_scored_against_drift_points(options, detected, delay):
    run = make_run("s", "a", drift_points=[1000, 2000, 3000], events={"drift": [400, 1000, 1100, 1200, 3700]})
    row = make_results(run).report("drift_detection", **options).iloc[0]
    assert row[["detected", "missed", "false_alarms", "mean_delay"]].tolist() == [
        detected,
        3 - detected,
        5 - detected,
        delay,
    ]


@pytest.mark.parametrize("test", ["nemenyi", "wilcoxon"])
def test_streams_from_one_file_count_once_in_significance_tests(test):
    def make_study(paths):
        return make_results(
            *(
                make_run(f"s{index}", learner, kappa=kappa, source_path=path)
                for index, path in enumerate(paths)
                for learner, kappa in {"a": 0.9, "b": 0.1}.items()
            )
        )

    assert make_study([f"/data/{n}.csv" for n in range(8)]).report("post_hoc", test=test)["significant"].all()
    variants = make_study(["/data/bank.csv"] * 6 + [None, None])
    independent = make_study([None] * 3)
    for reporter, options in {"post_hoc": {"test": test}, "friedman": {}}.items():
        pd.testing.assert_frame_equal(
            variants.report(reporter, **options), independent.report(reporter, **options)
        )
    table = variants.report("mean_rank")
    assert table["streams"].tolist() == [8, 8]
    assert "bank.csv (6 streams)" in get_notes(table)
    assert "no difference is shown" in get_notes(table)
