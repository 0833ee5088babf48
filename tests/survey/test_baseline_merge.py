"""Merging shipped runs. A small study replaces the shipped one, so a merge can be compared with a rerun."""

from dataclasses import replace

import pandas as pd
import pytest

import skewstream as ss
from platform_core import Unsupported
from platform_core.registry import get_default_registry
from skewstream.reporters.rerun import repeat_run
from skewstream.survey import baseline_merge, summary
from support.in_process import run_in_process
from support.spies import FirstLabelLearner

ORIGINAL = "bin_static/difficulty-p10"
COPY = "bin_difficulty/b0_r0-p10"
SEA = "bin_static/sea-p10"
OTHER = "bin_static/sine-p20"
MULTI = "multi_static/random_rbf"
BASELINES = ["naive_bayes", "hoeffding_tree"]
USER_LEARNER = {"mine": "hoeffding_tree(grace_period=50)"}


def run_suite(names, learners, length=4000, **settings):
    suite = ss.suite("survey", length=length)
    return run_in_process({name: suite[name] for name in names}, learners, **{"window": 50} | settings)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    results = run_suite([ORIGINAL, COPY, SEA, OTHER], BASELINES) + run_suite([MULTI], BASELINES[:1])
    path = tmp_path_factory.mktemp("study") / "summary.parquet"
    summary.write_summary(list(map(summary.to_row, results.runs)), path, "")
    return summary.read_summary(path)


@pytest.fixture(autouse=True)
def patch_shipped_runs(study, monkeypatch):
    monkeypatch.setattr(baseline_merge, "load_shipped_runs", lambda: study)


@pytest.fixture(scope="module")
def user_results():
    return run_suite([SEA, OTHER], USER_LEARNER)


def join_notes(table):
    return " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    "reporter", ["mean_rank", "post_hoc", "friedman", "wins_ties_losses(learner=mine)", "sweep_table"]
)
def test_merging_equals_running_all_learners(reporter):
    streams = [ORIGINAL, COPY, SEA]
    merged_results = ss.among_survey(run_suite(streams, USER_LEARNER))
    assert merged_results.streams == streams
    table = merged_results.report(reporter)
    pd.testing.assert_frame_equal(table, run_suite(streams, [USER_LEARNER, *BASELINES]).report(reporter))
    assert "counted once" in join_notes(table)
    assert "Run by you: mine. From the shipped study" in join_notes(table)


def test_a_users_variant_of_skew_stack_is_marked_as_outside_the_survey():
    merged = ss.among_survey(run_suite([SEA], "skew_stack(objective='kappa')"))
    assert "survey's 24 learners: skew_stack (Skewstream's own)" in join_notes(merged.report("summary"))


def test_seeds_may_differ_in_number_and_value():
    merged_results = ss.among_survey(run_suite([SEA], USER_LEARNER, seeds=[4, 5, 6]))
    table = merged_results.report("summary")
    assert table["seeds"].tolist() == [3, 1, 1]
    assert merged_results.report("problems").empty
    assert "median of up to 3 seeds" in join_notes(table)


def test_a_user_run_replaces_the_shipped_one():
    merged_results = ss.among_survey(
        run_suite([SEA], "naive_bayes", seeds=[7]) + run_suite([OTHER], USER_LEARNER)
    )
    seeds = {(run.stream, run.seed) for run in merged_results.filter(learners="naive_bayes").runs}
    assert seeds == {(SEA, 7), (OTHER, 1)}
    assert ss.among_survey(merged_results).runs == merged_results.runs


def test_a_stream_is_known_under_any_name_and_others_get_no_baselines():
    streams = {"renamed": ss.suite("survey", length=4000)[SEA], "foreign": "sea(length=500)"}
    merged_results = ss.among_survey(run_in_process(streams, USER_LEARNER, window=50))
    assert merged_results.filter(learners=BASELINES).streams == ["renamed"]
    assert "1 of 2 streams dropped" in join_notes(merged_results.report("mean_rank"))
    assert merged_results.report("problems").empty


def test_multi_class_streams_are_ranked_among_the_learners_that_ran_there():
    table = ss.among_survey(run_suite([SEA, MULTI], USER_LEARNER)).report("mean_rank")
    learner_sets = table.groupby("classes")["learner"].agg(set).to_dict()
    assert learner_sets == {"two": {"mine", *BASELINES}, "more": {"mine", "naive_bayes"}}


def test_the_wins_counted_are_the_users_own():
    merged_results = ss.among_survey(run_suite([SEA], {"worst": FirstLabelLearner}))
    assert merged_results.report("mean_rank")["learner"].iloc[-1] == "worst"
    assert set(merged_results.report("wins_ties_losses")["learner"]) == {"worst"}


@pytest.mark.parametrize(
    ("learner", "settings", "reason"),
    [
        (USER_LEARNER, {"length": 2000}, "length=2000, and they have length=4000"),
        (USER_LEARNER, {"window": 100}, "window=100, and they have window=50"),
        (USER_LEARNER, {"scoring": "survey"}, "scoring='survey'"),
        (USER_LEARNER, {"protocol": "delayed_labels"}, "protocol='delayed_labels'"),
        (USER_LEARNER, {"vary_streams": True}, "other seeds"),
        (USER_LEARNER, {"metrics": ["mcc"]}, "none of the shipped scores"),
        ({"naive_bayes": "hoeffding_tree"}, {}, "Give it another name"),
    ],
)
def test_runs_that_are_not_comparable_are_refused(learner, settings, reason):
    with pytest.raises(Unsupported, match=reason):
        ss.among_survey(run_suite([SEA], learner, **settings))


def test_other_rows_and_other_streams_are_refused():
    results = run_suite([SEA], USER_LEARNER)
    with pytest.raises(Unsupported, match="class counts"):
        ss.among_survey(results.with_runs([replace(results.runs[0], confusion=[[2000, 0], [0, 2000]])]))
    with pytest.raises(Unsupported, match="No results are shipped"):
        ss.among_survey(run_in_process("sea(length=500)", USER_LEARNER))


def test_the_default_score_is_one_that_the_user_has():
    table = ss.among_survey(run_suite([SEA], USER_LEARNER, metrics=["recall"])).report("mean_rank")
    assert "recall" in table
    assert len(table) == 3


def test_only_times_get_a_machine_note():
    merged_results = ss.among_survey(run_suite([SEA], USER_LEARNER))
    with_note = [
        name
        for name in ("summary", "run_time", "memory")
        if "another machine" in join_notes(merged_results.report(name))
    ]
    assert with_note == ["summary", "run_time"]


def test_lines_over_time_are_smoothed_equally():
    merged_results = ss.among_survey(run_suite([SEA], {"mine": "naive_bayes"}))
    for points in (None, 25):
        rows = pd.DataFrame(merged_results.report("metric_over_time", points=points).data.values)
        lines = rows.dropna(subset="value").pivot(index="instance", columns="learner", values="value")
        assert lines["mine"].tolist() == pytest.approx(lines["naive_bayes"].tolist(), abs=0.0051)
    recall = merged_results.report("metric_over_time", metric="recall")
    assert "Only your own runs" in " ".join(recall.title.subtitle)


@pytest.mark.parametrize(
    "name", [entry.component.name for entry in get_default_registry().iter_entries("reporter")]
)
def test_every_reporter_accepts_shipped_runs_or_names_the_missing_data(name, study, user_results):
    merged_results = ss.among_survey(user_results)
    if name not in ("member_curve", "rows_used"):  # these are for batch learners
        report = merged_results.report(name)
        if name not in ("html", "problems"):
            assert "shipped" in (
                join_notes(report) if "csv" in ss.formats(report) else str(report.title.subtitle)
            )
    if missing_data := get_default_registry().find_entry(name, "reporter").component.beyond_summary:
        with pytest.raises(Unsupported, match=missing_data):
            merged_results.with_runs(study).report(name)


def test_a_shipped_run_is_neither_repeated_nor_taken_for_single_windows(study):
    results = run_suite([SEA], USER_LEARNER).with_runs(study)
    with pytest.raises(Unsupported, match="shipped run"):
        repeat_run(results, study[0])
    assert results.report("imbalance_ratio")["window_max"].isna().all()


def test_a_real_data_set_is_compared_on_the_same_rows_and_all_shipped_seeds(tmp_path, monkeypatch):
    shipped = run_in_process({"phishing": "phishing(length=600)"}, BASELINES, seeds=3)
    summary.write_summary(list(map(summary.to_row, shipped.runs)), tmp_path / "real.parquet", "")
    monkeypatch.setattr(
        baseline_merge, "load_shipped_runs", lambda: summary.read_summary(tmp_path / "real.parquet")
    )
    table = ss.among_survey(
        run_in_process("real(length=600, select='binary/phishing')", USER_LEARNER)
    ).report("summary")
    assert table["seeds"].tolist() == [1, 3, 3]
    assert table["kappa"].tolist()[1:] == shipped.report("summary")["kappa"].tolist()
    with pytest.raises(Unsupported, match=r"they ran on phishing\(length=600\)"):
        ss.among_survey(run_in_process("phishing", USER_LEARNER))
