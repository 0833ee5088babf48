"""The SMOTE-based stream learners."""

import numpy as np
import pytest

from support.rows import RecordingLearner, create_schema, generate_mixed_rows, start_learner


def get_training_data(learner):
    X, y, _ = zip(*learner.model.base.learner.training_calls, strict=True)
    return np.array(X), np.array(y)


@pytest.mark.parametrize("name", ["c_smote", "vfc_smote"])
@pytest.mark.parametrize("share", [0.5, 0.3])
def test_oversampling_reaches_the_target_share_and_preserves_moments(name, share):
    schema, X, y = generate_mixed_rows(5000, shares=(0.9, 0.1))
    X[:, :3] += 50
    learner = start_learner(name, schema, base=RecordingLearner, target_share=share, detector=None)
    learner.learn(X, y)
    training_rows, labels = get_training_data(learner)
    assert labels.mean() == pytest.approx(share, abs=0.01)
    np.testing.assert_allclose(
        training_rows[labels == 1, :3].mean(axis=0), X[y == 1, :3].mean(axis=0), atol=0.2
    )
    np.testing.assert_allclose(training_rows[labels == 1, :3].std(axis=0), 1, atol=0.25)


def test_the_survey_sketch_has_the_wrong_variance_for_offset_features():
    schema, X, y = generate_mixed_rows(5000, shares=(0.9, 0.1))
    X[:, :3] += 50
    learner = start_learner("vfc_smote(variant=survey)", schema, base=RecordingLearner, detector=None)
    learner.learn(X, y)
    training_rows, labels = get_training_data(learner)
    assert abs(training_rows[labels == 1, :3].std(axis=0) - 1).max() > 0.25


def test_c_smote_discounts_evicted_seeds_except_in_the_survey_variant():
    schema, X, y = generate_mixed_rows(9000, shares=(0.9, 0.1))
    _, later_X, later_y = generate_mixed_rows(2000, shares=(0.7, 0.3), seed=1)
    for variant, is_balanced in (("default", True), ("survey", False)):
        learner = start_learner("c_smote(detector=None)", schema, base=RecordingLearner, variant=variant)
        learner.learn(X, y)
        n_before = len(get_training_data(learner)[1])
        learner.learn(later_X, later_y)
        assert (get_training_data(learner)[1][n_before:].mean() > 0.45) == is_balanced


def test_c_smote_oversampling_rate_is_unchanged_by_a_full_window():
    schema, X, y = generate_mixed_rows(12_000, shares=(0.8, 0.2))
    learner = start_learner("c_smote(max_window=4000, detector=None)", schema, base=RecordingLearner)
    learner.learn(X, y)
    labels = get_training_data(learner)[1]
    assert len(labels) == pytest.approx(2 * len(y), rel=0.05)
    assert labels[-4000:].mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("spec", ["c_smote(max_window=2000)", "osmote(window=2000)", "irl(max_window=2000)"])
def test_memory_is_bounded_by_the_window(spec):
    schema, X, y = generate_mixed_rows(60_000)
    learner = start_learner(spec, schema, base="naive_bayes")
    learner.learn(X[:20_000], y[:20_000])
    size = learner.size_bytes()
    learner.learn(X[20_000:], y[20_000:])
    assert learner.size_bytes() == size


def test_irl_rebalances_on_a_class_ratio_change_except_in_the_survey_variant():
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < np.repeat([0.03, 0.15], 2000)).astype(np.int64)
    X = rng.normal(size=(4000, 2)) + y[:, None]
    recalls = {}
    for variant in ("default", "survey"):
        learner = start_learner("irl(base=naive_bayes)", create_schema(2), variant=variant)
        proba = learner.test_then_train(X, y)[2100:2600]
        assert bool(learner.events()) == (variant == "default")
        recalls[variant] = proba.argmax(axis=1)[y[2100:2600] == 1].mean()
    assert recalls["default"] > 2 * recalls["survey"]


def test_irl_gives_its_base_the_previous_labels():
    schema, X, y = generate_mixed_rows(50)
    learner = start_learner("irl(variant=survey, lags=2)", schema, base=RecordingLearner)
    learner.learn(X, y)
    training_rows = np.array([x for x, _, _ in learner.model.inner.learner.training_calls])
    np.testing.assert_array_equal(training_rows[2:], np.c_[y[:-2], y[1:-1], X[2:]])
