"""How each chunk ensemble weights and prunes its members.

A `ThresholdClassifier` fitted on `make_threshold_chunk(t)` predicts class 1 for values of at least t.
"""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from skewstream.learners.chunk_ensembles import skill
from skewstream.learners.chunk_ensembles.acdwm import compute_stability_p_value
from skewstream.learners.chunk_ensembles.sea import compute_qualities
from support.chunks import (
    ThresholdClassifier,
    get_member_thresholds,
    get_member_weights,
    make_chunk,
    make_threshold_chunk,
    start_stream_learner,
    train_on_chunks,
)
from support.tables import make_blob_table, make_rng


def train_on_thresholds(name, thresholds, size=10, **arguments):
    return train_on_chunks(
        name,
        [make_threshold_chunk(threshold, size) for threshold in thresholds],
        base=ThresholdClassifier(),
        **arguments,
    )


def predict_positive_proba(learner, x):
    return learner.predict_proba_one(np.array([float(x)]))[1]


def test_scores_match_sklearn():
    table = make_blob_table((30, 12, 8))
    predicted = make_rng().integers(3, size=50)
    class_recalls = metrics.recall_score(table.y, predicted, average=None)
    assert skill.f1(table, predicted) == pytest.approx(
        metrics.f1_score(table.y, predicted, labels=[1, 2], average="macro")
    )
    assert skill.g_mean(table, predicted) == pytest.approx(stats.gmean(class_recalls))
    assert skill.balanced_accuracy(table, predicted) == pytest.approx(class_recalls.mean())


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("eamids", 8 / 10, 6 / 7), ("chunk_smote", 8 / 10, 6 / 7), ("idsl", 18 / 20, 19 / 20)],
)
def test_old_members_are_scored_on_chunk_and_new_member_out_of_fold(name, old, new):
    """The old member has two false positives. The new one misses its lowest positive when held out."""
    past = make_chunk(range(14), [14, 90, 91])
    learner = start_stream_learner(name, past, base=ThresholdClassifier())
    learner.members = train_on_chunks(
        name, [past], base=ThresholdClassifier()
    ).members  # without the stored rows
    learner.update(make_threshold_chunk(16, 20))
    assert get_member_weights(learner) == pytest.approx([old, new])
    assert predict_positive_proba(learner, 15) == pytest.approx(old / (old + new))


def test_new_member_gets_mean_weight_with_fewer_than_three_positives():
    learner = train_on_thresholds("chunk_smote", [14, 16], 20)
    before = get_member_weights(learner)
    learner.update(make_threshold_chunk(18, 20))
    assert get_member_weights(learner) == pytest.approx([*before, np.mean(before)])


def test_member_with_lowest_f1_is_pruned():
    assert get_member_thresholds(train_on_thresholds("chunk_smote", [15, 11, 16], 20, n_members=2)) == [
        15,
        16,
    ]


def test_awe_weight_is_mse_gain_and_negative_weights_do_not_vote():
    learner = train_on_thresholds("awe", [1, 5, 6])
    random_mse = 0.6 * 0.4**2 + 0.4 * 0.6**2
    assert get_member_weights(learner) == pytest.approx(
        [random_mse - 0.5, random_mse - 0.1, random_mse - 0.1]
    )
    assert predict_positive_proba(learner, 3) == 0
    assert predict_positive_proba(learner, 5) == pytest.approx(0.5)


@pytest.mark.parametrize("name", ["musera", "rea"])
def test_member_weight_is_log_inverse_mse(name):
    assert get_member_weights(train_on_thresholds(name, [8, 7, 6])) == pytest.approx(
        [math.log(5), math.log(10), math.log(20)]
    )


def test_sea_quality_matches_its_three_cases():
    shares = np.array([[0.5, 0.3, 0.2], [0.1, 0.6, 0.3]])  # the ensemble is correct, then incorrect
    predictions = np.array([[0, 2], [0, 1], [2, 0]])
    expected = [(1 - 0.2) + (1 - 0.3), (1 - 0.2) - (1 - 0.3), -(1 - 0.3) - (1 - 0.2)]
    assert compute_qualities(predictions, shares, np.array([0, 2])) == pytest.approx(expected)


def test_sea_evaluates_candidate_on_next_chunk_and_votes_unweighted():
    assert get_member_thresholds(train_on_thresholds("sea", [2])) == []
    assert get_member_thresholds(train_on_thresholds("sea", [2, 5, 6, 1, 1], n_members=3)) == [2, 5, 1]
    assert get_member_thresholds(train_on_thresholds("sea", [2, 5, 6, 9, 2], n_members=3)) == [2, 5, 6]
    assert predict_positive_proba(
        train_on_thresholds("sea", [2, 5, 6, 1, 1], n_members=3), 3
    ) == pytest.approx(2 / 3)


def test_sea_rejects_tied_candidate():
    learner = train_on_thresholds("sea", [5, 5], n_members=1)
    [member] = learner.members
    for _ in range(10):
        learner.update(make_threshold_chunk(5))
    assert learner.members == [member]


def compute_learnpp_weight(errors):
    errors = np.clip(errors, 0.01, 0.5)
    sigmoid_weights = 1 / (1 + np.exp(-0.5 * (np.arange(len(errors)) - 10)))
    return -math.log(np.average(errors / (1 - errors), weights=sigmoid_weights))


def test_cds_penalty_weights_emphasise_misclassified_rows():
    """The first member misclassifies 2 of 10 rows, so its error is 2 / (2 + 8 × 0.2), capped at 0.5."""
    learner = train_on_thresholds("learnpp_cds", [6, 8])
    assert get_member_weights(learner) == pytest.approx(
        [compute_learnpp_weight([0, 0.5]), compute_learnpp_weight([0])]
    )
    # The ensemble misclassifies row 7; the first member row 6, of penalty weight 0.1.
    learner.update(make_threshold_chunk(7))
    assert get_member_weights(learner)[0] == pytest.approx(compute_learnpp_weight([0, 0.5, 0.1 / 1.9]))


@pytest.mark.parametrize(
    ("measure", "errors"),
    [
        ("f1", [1 / 7, 1 / 3]),
        ("g_mean", [1 - (6 / 7) ** 0.5, 1 - 0.75**0.5]),
        ("balanced_accuracy", [1 / 14, 1 / 8]),
    ],
)
def test_nie_averages_member_errors_by_age(measure, errors):
    learner = train_on_thresholds("learnpp_nie", [6, 7, 8], measure=measure)
    assert get_member_weights(learner)[0] == pytest.approx(compute_learnpp_weight([0, *errors]))


def test_learnpp_refits_new_member_once_if_error_exceeds_half():
    inverted_chunk = make_chunk(range(1, 9), [0, 0.5])
    assert (
        train_on_chunks("learnpp_cds", [inverted_chunk], base=ThresholdClassifier()).facts()["rows_used"]
        == 2 * 16
    )
    assert (
        train_on_chunks("learnpp_cds", [make_threshold_chunk(8)], base=ThresholdClassifier()).facts()[
            "rows_used"
        ]
        == 16
    )


def test_dwmil_multiplies_weights_by_g_mean_and_prunes_below_threshold():
    first = make_chunk(range(4), [4])
    second = make_chunk([0, 1, 2, 5], [9])
    learner = train_on_chunks("dwmil", [first, second, second], base=ThresholdClassifier())
    assert get_member_weights(learner) == pytest.approx([0.75, 1, 1])
    learner.update(make_chunk(range(8)))
    assert get_member_weights(learner) == pytest.approx([0.75, 1, 1])
    learner.update(make_chunk([0, 1], [6]))
    assert get_member_thresholds(learner) == [4, 6]


def test_chunk_des_gives_one_vote_per_correctly_classified_neighbour():
    learner = train_on_thresholds("chunk_des", [2, 5], k=3)
    # The first member is correct on one of rows 1, 2 and 3.
    assert predict_positive_proba(learner, 2) == pytest.approx(1 / 4)
    assert predict_positive_proba(learner, 3) == 0
    assert get_member_thresholds(train_on_thresholds("chunk_des", [4, 1, 5], n_members=2)) == [4, 5]


def test_stability_p_value_matches_fisher_method_over_f_tests():
    before = np.array([1.0, 2.0, 0.5, 3.0])
    current = np.array([0.9, 1.5, 0.6, 0.0])
    expected = stats.combine_pvalues(stats.f.sf(before[:3] / current[:3], 99, 99)).pvalue
    assert compute_stability_p_value(before, current, 100) == pytest.approx(expected)
    assert compute_stability_p_value(current * 0, current * 0, 100) == 1


def test_acdwm_grows_chunk_while_variance_decreases(monkeypatch):
    learner = start_stream_learner("acdwm", make_threshold_chunk(5), base=ThresholdClassifier())
    monkeypatch.setattr(
        learner, learner.estimate_variances.__name__, lambda table: np.full(10, 1 / min(len(table), 30))
    )
    n_members = []
    for _ in range(8):
        learner.update(make_threshold_chunk(5))
        n_members.append(len(learner.members))
    assert n_members == [1, 1, 1, 1, 2, 2, 2, 3]
    assert learner.facts()["mean_chunk_size"] == pytest.approx((10 + 30 + 30) / 3)


def test_acdwm_variance_is_positive_only_if_classes_overlap():
    separable = make_blob_table((90, 10), gap=50)
    overlapping = make_blob_table((90, 10), gap=0.5)
    assert train_on_chunks("acdwm", [separable]).estimate_variances(separable).max() == 0
    assert train_on_chunks("acdwm", [overlapping]).estimate_variances(overlapping).min() > 0.001


def test_acdwm_finishes_single_class_chunk_at_max_size():
    learner = train_on_chunks(
        "acdwm", [make_threshold_chunk(5)] + [make_chunk(range(10))] * 6, max_chunk_size=30
    )
    assert learner.facts()["mean_chunk_size"] == pytest.approx((10 + 30 + 30) / 3)
