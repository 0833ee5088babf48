"""Batch learners on streams, pipelines, and scikit-learn objects used as components."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import skewstream as ss
from platform_core import NO_LABEL, BatchLearner, Event, Learner, SpecError
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from support.tables import (
    InMemoryTableStream,
    fit_learner,
    make_blob_table,
    make_mixed_table,
    make_recording_learner,
    make_rng,
    make_table,
)


def run_on_stream(source, table, **arguments):
    learner = get_default_registry().build_component(Learner, source, **arguments)
    learner.start(table.schema, make_rng())
    return learner, learner.test_then_train(table.X, table.y)


class LabelRecordingLearner(Learner):
    def start(self, schema, rng):
        self.width = schema.n_features
        self.labels = []

    def predict_proba_one(self, x):
        assert len(x) == self.width
        return np.array([0.5, 0.5])

    def learn_one(self, x, y, weight=1.0):
        self.labels.append(y)


def test_sliding_window_contains_latest_labelled_rows():
    base, training_tables = make_recording_learner()
    y = [0, 1, NO_LABEL, 0, 1, 0, 1, 0, 1]
    _, proba = run_on_stream("sliding_window(size=4, every=3)", make_table(np.arange(9), y), base=base)
    assert [table.X[:, 0].tolist() for table in training_tables] == [[0, 1, 3], [3, 4, 5, 6]]
    assert_allclose(proba[:5, 1], [1 / 2, 1 / 3, 1 / 2, 1 / 2, 1])  # class shares until the first fit


def test_predictions_are_independent_of_block_size():
    stream = InMemoryTableStream(table=make_mixed_table((300, 60)))
    whole, single = (ss.test_then_train("decision_tree", stream, block_rows=n).proba for n in (4000, 1))
    assert_array_equal(whole, single)


@pytest.mark.parametrize(
    ("contract", "source", "label"),
    [
        (Learner, "knn(k=3)", "sliding_window(base=knn(k=3))"),
        (Learner, LogisticRegression(C=2), "sliding_window(base=LogisticRegression(C=2))"),
        (Learner, GaussianNB, "GaussianNB()"),
        (BatchLearner, GaussianNB(), "GaussianNB()"),
        (BatchLearner, LabelRecordingLearner, "one_pass(base=label_recording_learner)"),
        (Learner, "pipeline(steps=[rus])", "sliding_window(base=pipeline(steps=[rus]))"),
        (
            Learner,
            "pipeline(steps=[rus], base=sliding_window)",
            "stream_pipeline(steps=[rus], base=sliding_window)",
        ),
    ],
)
def test_label_includes_adapter(contract, source, label):
    assert get_default_registry().build_component(contract, source).label == label


def test_regressor_is_rejected():
    with pytest.raises(SpecError, match="LinearRegression"):
        get_default_registry().build_component(Learner, LinearRegression())


def test_pipeline_resamples_training_rows_but_only_maps_test_rows():
    base, training_tables = make_recording_learner()
    table = make_blob_table((80, 20), width=4)
    pipeline = fit_learner("pipeline(steps=[pca(n_components=1), smote])", table, base=base)
    assert training_tables[0].sizes.tolist() == [80, 80]
    assert pipeline.facts() == {"rows_used": 160}
    assert_allclose(pipeline.predict_proba(table.X)[:, 1], np.clip(training_tables[0].X[:100, 0], 0, 1))


def test_stream_pipeline_resamples_and_maps_each_chunk():
    table = make_table(make_rng().normal(size=(250, 4)), (np.arange(250) % 10 == 0).astype(int))
    learner, _ = run_on_stream(
        "stream_pipeline(steps=[pca, rus], chunk_size=100)", table, base=LabelRecordingLearner
    )
    assert learner.model.width == 2
    assert np.bincount(learner.model.labels).tolist() == [20, 20]


def test_stream_pipeline_event_indices_include_unlabelled_rows():
    class DriftEventLearner(LabelRecordingLearner):
        def events(self):
            return [Event(count, "drift") for count in range(2, len(self.labels) + 1, 2)]

    table = make_table(np.arange(8), [NO_LABEL, 0, NO_LABEL, 1] * 2)
    learner, _ = run_on_stream("stream_pipeline(chunk_size=2)", table, base=DriftEventLearner)
    assert [event.instance for event in learner.events()] == [4, 8]


def test_sklearn_ensemble_can_replace_experiment_learners():
    experiment = Experiment(streams="sea(length=200)", learners="oob", protocol="holdout", metrics="accuracy")
    [run] = ss.run(experiment, RandomForestClassifier(2), workers=1).runs
    assert (run.learner, run.status) == ("RandomForestClassifier(n_estimators=2)", "ok")


def test_pipeline_matches_imblearn_pipeline():
    from imblearn.pipeline import make_pipeline

    table = make_blob_table(width=4)
    steps = [PCA(2), SMOTE(random_state=3)]
    actual = fit_learner("pipeline", table, steps=steps, base=LogisticRegression())
    expected = make_pipeline(*steps, LogisticRegression()).fit(table.X, table.y)
    assert_allclose(actual.predict_proba(table.X), expected.predict_proba(table.X))


def test_partial_fit_estimator_learns_incrementally():
    table = make_blob_table((40, 20))
    _, proba = run_on_stream(GaussianNB(), table)
    assert_allclose(
        proba[-1], GaussianNB().fit(table.X[:-1], table.y[:-1]).predict_proba(table.X[-1:])[0], 1e-5
    )
    assert np.isfinite(run_on_stream(GaussianNB(), make_mixed_table((20, 10)))[1]).all()


def test_decision_function_preserves_predictions_and_absent_class_has_zero_probability():
    table = make_blob_table((40, 0, 30, 20))
    proba = fit_learner(LinearSVC(), table).predict_proba(table.X)
    assert_array_equal(proba.argmax(axis=1), LinearSVC().fit(table.X, table.y).predict(table.X))
    assert not proba[:, 1].any()


def test_unseeded_estimator_is_seeded_by_run():
    table = make_mixed_table()
    first, repeated, other = (
        fit_learner(RandomForestClassifier(3), table, s).predict_proba(table.X) for s in (1, 1, 2)
    )
    assert_array_equal(first, repeated)
    assert (first != other).any()


def test_size_bytes_reflects_latest_fit():
    small = make_blob_table((18, 2))
    large = make_blob_table((1800, 200))
    model = fit_learner("knn", small)
    before = model.size_bytes()
    model.fit(large.X, large.y)
    assert before < large.X.nbytes < model.size_bytes()


def test_hard_sampling_replays_instance_with_largest_loss():
    training_values = []

    class ConstantLearner(LabelRecordingLearner):
        def predict_proba_one(self, x):
            return np.array([0.9, 0.1])

        def learn_one(self, x, y, weight=1.0):
            training_values.append(x[0])

    run_on_stream(
        "hard_sampling(size=1, chance=1)", make_table(np.arange(5), [0, 1, 0, 0, 0]), base=ConstantLearner
    )
    assert training_values == [0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    "source", ["spe(base=hoeffding_tree)", "pipeline(steps=[pca, smote], base=naive_bayes)"]
)
def test_compiled_stream_learners_compose_with_batch_methods(source):
    table = make_blob_table((1100, 100), gap=8, width=1)
    proba = run_on_stream(source, table)[1][600:]
    assert (proba.argmax(axis=1) == table.y[600:]).mean() > 0.98
