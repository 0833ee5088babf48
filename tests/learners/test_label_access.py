"""The active and semi-supervised learners."""

import numpy as np
import pytest

from platform_core import NO_LABEL, Learner, Unsupported
from support.chunks import start_stream_learner
from support.tables import make_blob_table, make_rng, make_table

ONE_FEATURE = make_table([0, 1], [0, 1])


def make_echo_learner():
    """Return a learner that predicts a feature value as P(class 1), and the list of what it learns.

    The n-th copy to start reads the n-th feature, or the last one if there are fewer.
    """
    learnt = []
    copies = []

    class Echo(Learner):
        def start(self, schema, rng):
            self.feature = min(len(copies), schema.n_features - 1)
            copies.append(self)

        def predict_proba_one(self, x):
            return np.array([1 - x[self.feature], x[self.feature]])

        def learn_one(self, x, y, weight=1.0):
            learnt.append((x[0], y))

    return Echo(), learnt


def learn_values(learner, values, label):
    learner.learn(np.array(values, float)[:, None], np.full(len(values), label))


def test_variable_uncertainty_updates_its_threshold_at_each_decision():
    base, learnt = make_echo_learner()
    learner = start_stream_learner("variable_uncertainty", ONE_FEATURE, base=base, budget=1, step=0.1)
    learn_values(learner, [0.95, 0.92, 0.02, 0.9, 0.85], 1)  # the threshold is 1, 0.9, 0.99, 0.891 and 0.9801
    assert [x for x, _ in learnt] == [0.95, 0.02, 0.85]
    assert learner.model.threshold == pytest.approx(0.9**3 * 1.1**2)


@pytest.mark.parametrize(
    ("wrapper", "base"),
    [
        ("stream_rus", "variable_uncertainty"),
        ("stream_ros", "entropy_sampler"),
        ("stream_hybrid", "calibrated(base=variable_uncertainty)"),
        ("window_smote", "micfoal"),
        *((name, "variable_uncertainty") for name in ("c_smote", "vfc_smote", "qbr", "areba", "cbrs")),
    ],
)
def test_a_resampling_wrapper_refuses_an_active_base(wrapper, base):
    with pytest.raises(Unsupported, match="Put the active learner outside"):
        start_stream_learner(wrapper, ONE_FEATURE, base=base)


@pytest.mark.parametrize("base", ["stream_rus(base=naive_bayes)", "stream_ros(base=naive_bayes)"])
def test_an_active_learner_keeps_its_budget_around_a_resampling_wrapper(base):
    table = make_blob_table((900, 100))
    learner = start_stream_learner("variable_uncertainty", table, base=base, budget=0.1)
    learner.learn(table.X, table.y)
    assert learner.model.seen_count == len(table)
    assert 0.09 <= learner.facts()["label_share"] <= 0.1


def test_variable_uncertainty_does_not_query_over_budget():
    learner = start_stream_learner("variable_uncertainty", ONE_FEATURE, base=make_echo_learner()[0])
    learn_values(learner, [0.5] * 100, 1)
    assert learner.facts()["label_share"] == 0.1
    assert learner.model.threshold == pytest.approx(0.99**10)


@pytest.mark.parametrize(("p", "probability"), [(0.5, 1.0), (0.11, 0.5**3), (0.0, 0.0)])
def test_entropy_sampler_query_probability_is_the_cubed_entropy(p, probability):
    base, learnt = make_echo_learner()
    learner = start_stream_learner("entropy_sampler", ONE_FEATURE, base=base, min_labels=0)
    query_count = 0
    for _ in range(1000):
        query_count += learner.wants_label(np.array([p]))
        learner.learn_one(np.array([p]), 1)
    assert query_count / 1000 == pytest.approx(probability, abs=0.03)
    assert learner.facts()["label_share"] * 1000 == pytest.approx(query_count) == len(learnt)


def test_entropy_sampler_queries_until_it_has_two_classes():
    base, learnt = make_echo_learner()
    learner = start_stream_learner("entropy_sampler", ONE_FEATURE, base=base)
    learn_values(learner, [0.0] * 50, 0)
    learn_values(learner, [0.0] * 50, 1)
    assert [y for _, y in learnt] == [0] * 50 + [1] * 10


def test_self_training_pseudo_labels_confident_rows_within_each_class_quota():
    base, learnt = make_echo_learner()
    learner = start_stream_learner("stream_self_training", ONE_FEATURE, base=base, min_labels=3)
    learn_values(learner, [0.5, 0.5], 0)
    learn_values(learner, [0.01], NO_LABEL)  # fewer than min_labels true labels
    learn_values(learner, [0.5], 1)
    learn_values(learner, [0.89, 0.9, 0.99, 0.2, 0.02, 0.03, 0.04], NO_LABEL)
    assert learnt[3:] == [(0.9, 1), (0.02, 0), (0.03, 0)]
    assert learner.facts()["pseudo_labels"] == 3


def test_an_active_base_of_self_training_keeps_querying_after_an_unlabelled_row():
    learner = start_stream_learner("stream_self_training", ONE_FEATURE, base="variable_uncertainty")
    query_count = 0
    for x in make_rng().random((200, 1)):
        if learner.wants_label(x):
            query_count += 1
            learner.learn_one(x, int(x[0] > 0.5))
        else:
            learner.observe_one(x)
    assert query_count >= 10


def test_uncertain_members_abstain_unless_all_are_uncertain():
    learner = start_stream_learner(
        "abstaining_ensemble", make_blob_table(width=3), base=make_echo_learner()[0], n_members=3
    )
    proba = learner.predict_proba(np.array([[0.7, 0.36, 0.36], [0.6, 0.4, 0.38], [0.7, 0.1, 0.5]]))
    assert proba[:, 1] == pytest.approx([0.7, 0.46, 0.4])


def test_an_error_lowers_the_true_class_threshold_and_raises_the_predicted_one():
    learner = start_stream_learner("abstaining_ensemble", ONE_FEATURE, base=make_echo_learner()[0], decay=0.9)
    learn_values(learner, [0.1] * 10, 0)
    assert learner.model.thresholds.tolist() == [0.65, 0.65]
    learn_values(learner, [0.1], 1)
    minority_size = 0.5 * 0.9**11 + 0.1
    assert learner.model.thresholds == pytest.approx(
        [0.65 + 0.01 * minority_size / (1 - minority_size), 0.64]
    )
    learn_values(learner, [0.1] * 100, 1)
    assert learner.model.thresholds.tolist() == [0.99, 0.5]


def generate_rotating_classes(n_rows=4000):
    """Return two classes on opposite sides of a circle, which rotate by 180 degrees."""
    y = (make_rng().random(n_rows) < 0.3).astype(np.int64)
    angles = np.linspace(0, np.pi, n_rows) + np.pi * y
    return make_table(np.c_[np.cos(angles), np.sin(angles)] + make_rng(1).normal(0, 0.1, (n_rows, 2)), y)


def test_cluster_label_tracks_rotating_classes_without_labels():
    table = generate_rotating_classes()
    partial_labels = np.where(np.arange(len(table)) < 100, table.y, NO_LABEL)
    tracking = start_stream_learner("cluster_label", table, chunk_size=100)
    baseline = start_stream_learner("sliding_window", table)
    is_correct = [
        (learner.test_then_train(table.X, partial_labels).argmax(axis=1) == table.y)[-500:]
        for learner in (tracking, baseline)
    ]
    assert is_correct[0].mean() > 0.95
    assert is_correct[1].mean() < 0.05


def test_an_empty_cluster_keeps_its_centroid_and_labels_reinitialise_it():
    learner = start_stream_learner("cluster_label", ONE_FEATURE, chunk_size=4, n_clusters=1)
    learner.learn(np.array([[-1.0], [-1], [1], [1]]), np.array([0, 0, 1, 1]))  # already standardised
    learn_values(learner, [-5, -4, -2, -1], NO_LABEL)
    assert {label: centroids.item() for label, centroids in learner.centroids.items()} == {0: -3, 1: 1}
    learner.learn(np.array([[-9.0], [-8], [3], [4]]), np.array([1, NO_LABEL, 0, NO_LABEL]))
    assert {label: centroids.item() for label, centroids in learner.centroids.items()} == {0: 3.5, 1: -8.5}
