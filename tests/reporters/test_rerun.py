"""Reports that rerun a run."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import skewstream as ss
from platform_core import BatchLearner, Unsupported
from platform_core.results import Results
from skewstream.learners.batch.ensembles.bagging import Bagging
from skewstream.reporters.charts.curves import CostCurve
from skewstream.reporters.classes.instance_types import compute_type_shares
from skewstream.reporters.rerun import collect_predictions, rebuild_stream, repeat_run
from support.in_process import run_in_process
from support.reports import Centroids, get_chart_rows, get_notes


def make_table(seed=0):
    rng = np.random.default_rng(seed)
    is_rare = rng.random(700) < 0.2
    return pd.DataFrame(
        {"x": rng.normal(is_rare), "z": rng.normal(is_rare), "y": np.where(is_rare, "rare", "usual")}
    )


@pytest.fixture(scope="module")
def local_results():
    """Runs on a DataFrame, with learners that cannot be rebuilt from a spec."""

    class InACell(Centroids):
        pass

    class Unseeded(Centroids):
        def start(self, schema, rng):
            super().start(schema, np.random.default_rng())

    results = ss.run([make_table()], [InACell, Unseeded], workers=1)
    assert [run.status for run in results.runs] == ["ok", "ok"]
    return results, ss.test_then_train(InACell, make_table())


def test_a_rerun_returns_every_prediction(local_results):
    results, trace = local_results
    rerun = repeat_run(results.filter(learners="in_a_cell"), results.runs[0])
    np.testing.assert_array_equal(rerun.proba, trace.proba)
    np.testing.assert_array_equal(rerun.learner.means, trace.learner.means)


@pytest.mark.parametrize(
    ("reporter", "area"), [("roc_curve", sk.roc_auc_score), ("pr_curve", sk.average_precision_score)]
)
def test_curves_equal_scikit_learn_and_name_a_run_that_does_not_repeat(local_results, reporter, area):
    results, trace = local_results
    chart = results.report(reporter)
    points = get_chart_rows(chart, "curve")
    expected = area(trace.y, trace.proba[:, 1])
    assert points["area"].unique() == pytest.approx([expected])
    assert abs(np.trapezoid(points["y"], points["x"])) == pytest.approx(expected, abs=0.005)
    assert "Cannot repeat unseeded" in get_notes(chart)


@pytest.mark.parametrize("reporter", ["cost_curve", "instance_types", "stream_profile"])
def test_rerun_charts_render_with_default_options(local_results, reporter):
    chart = local_results[0].report(reporter)
    chart.to_dict()
    assert ("Area 0." if reporter == "cost_curve" else "borderline") in ss.to_bytes(chart, "svg").decode()


def test_kept_predictions_replace_the_rerun_unless_their_file_is_damaged(tmp_path):
    results = ss.run([make_table()], Centroids, keep_predictions=True, warmup=50, store=tmp_path, workers=1)
    [run] = results.runs
    rerun = repeat_run(results, run)
    expected = (rerun.y, rerun.proba, rerun.rows)
    loaded = Results(results.runs, results.registry)  # without its job, the run cannot be repeated
    np.testing.assert_equal(tuple(collect_predictions(loaded, run)), expected)
    areas = get_chart_rows(loaded.report("roc_curve"), "curve")["area"].unique()
    assert areas == pytest.approx([sk.roc_auc_score(rerun.y, rerun.proba[:, 1])])
    assert loaded.report("hardness")["rows"].sum() == 650
    run.predictions_path.write_bytes(b"damaged")
    np.testing.assert_equal(tuple(collect_predictions(results, run)), expected)


class TimeAsProbability(BatchLearner):
    """Predicts a row's time, in thousands of seconds, as the probability of class 1."""

    uses_time = True

    def fit(self, X, y, weights=None):
        pass

    def predict_proba(self, X):
        assert X.shape[1] == 3
        return np.column_stack([1 - X[:, 2] / 1000, X[:, 2] / 1000])


def test_model_inspection_passes_the_time_to_a_learner_that_uses_it():
    table = make_table().assign(time=pd.to_datetime(np.arange(700), unit="s"))
    learner = Bagging(base=TimeAsProbability(), n_members=2)
    results = run_in_process(ss.stream(table, target="y", time_column="time"), learner, protocol="holdout")
    rerun = repeat_run(results, results.runs[0])
    curve = get_chart_rows(results.report("member_curve"))
    assert curve["value"].unique() == pytest.approx(
        [sk.average_precision_score(rerun.y, rerun.rows)], abs=1e-4
    )
    surface = results.report("decision_surface", cells=2)
    scatter, cells = surface.concat
    assert scatter.title.subtitle.endswith("training rows")
    assert get_chart_rows(cells)["p"].unique() == pytest.approx([rerun.rows.max() / 1000])


def test_a_stored_run_of_a_dataframe_is_refused_with_the_remedy(local_results):
    loaded = Results(local_results[0].runs, local_results[0].registry)
    with pytest.raises(Unsupported, match="Call run again with the same store"):
        loaded.report("roc_curve")


def test_a_stored_run_is_rebuilt_from_specs_until_its_file_changes(tmp_path):
    file = tmp_path / "rows.csv"
    make_table().to_csv(file, index=False)
    ss.run([file], ["naive_bayes"], store=tmp_path / "runs", workers=1)
    results = ss.load(tmp_path / "runs")
    [run] = results.runs
    rerun = repeat_run(results, run)
    assert sk.confusion_matrix(rerun.y, rerun.proba.argmax(axis=1)).tolist() == run.confusion
    make_table(seed=1).to_csv(file, index=False)
    for rebuild in (repeat_run, rebuild_stream):
        with pytest.raises(Unsupported, match="changed"):
            rebuild(results, run)


@pytest.mark.parametrize("skill", [0.0, 1.0, 50.0, -50.0])
def test_cost_curve_is_the_lower_envelope_of_all_roc_points(skill):
    rng = np.random.default_rng(3)
    y = rng.random(300) < 0.3
    scores = rng.normal(skill * y).round(1)
    false_rate, true_rate, _ = sk.roc_curve(y, scores, drop_intermediate=False)
    grid = np.linspace(0, 1, 2001)
    envelope = (np.outer(1 - true_rate, grid) + np.outer(false_rate, 1 - grid)).min(axis=0)
    curve = CostCurve().compute_curve(y, scores)
    np.testing.assert_allclose(np.interp(grid, curve.x, curve.y), envelope, atol=1e-9)
    assert curve.area == pytest.approx(np.trapezoid(envelope, grid), abs=1e-6)


def test_instance_types_on_clusters_of_known_sizes():
    # Tight minority clusters of 6, 3, 2 and 1, far apart within an even spread of the majority.
    minority = [
        100.5 * (index + 1) + 0.01 * i for index, size in enumerate([6, 3, 2, 1]) for i in range(size)
    ]
    rows = pd.DataFrame({"x": [*minority, *range(500)], "y": ["rare"] * 12 + ["usual"] * 500})
    assert compute_type_shares(ss.stream(rows), 1000) == pytest.approx(np.array([6, 3, 2, 1]) / 12)
