"""Stream learners on constant and binary columns and with either minority class, and their fallbacks."""

import numpy as np
import pytest

from platform_core import NO_LABEL, Feature, Schema
from platform_core.conformance.invariances import compute_scores
from platform_core.fallbacks import collect_fallbacks
from skewstream.fast.linear import Encoder
from skewstream.learners.algorithm_level.balanced_knn import BalancedKnn
from skewstream.learners.algorithm_level.gp_rules import GpRules
from skewstream.learners.algorithm_level.omcsl import Omcsl
from skewstream.learners.algorithm_level.one_class import HalfSpaceTrees, StreamOcsvm
from skewstream.learners.algorithm_level.os_elm import OsElmEnsemble, WeightedOsElm
from skewstream.learners.data_level.dynamic_embedding import DynamicEmbedding
from skewstream.learners.data_level.safe_sampling import Iosds
from skewstream.learners.label_access.abstaining_ensemble import AbstainingEnsemble
from skewstream.learners.label_access.cluster_label import ClusterLabel
from skewstream.learners.online_ensembles.random_projection import RandomProjection
from support.spies import Spy, make_blobs, make_numeric_schema, train_learner

X, Y = make_blobs(2000, [0.9, 0.1], [[0, 0, 0], [2, -2, 0]])


def predict_second_half(learner, X, y):
    return train_learner(learner, X[:1000], y[:1000]).test_then_train(X[1000:], y[1000:])


def measure_g_mean(learner, X, y):
    return compute_scores(y[1000:], predict_second_half(learner, X, y).argmax(axis=1), 2)[1]


def test_the_encoder_divides_a_two_valued_feature_by_its_range():
    rows = np.array([[5, 0, 7], [5, 0, 7], [np.nan, 1, 7], [5, 0, 7], [305, 2, 7]])
    encoder = Encoder(make_numeric_schema(3), True, detects_binary=True)
    for row in rows:
        encoder.learn(row)
    encoder.encode_row(rows[-1])
    assert encoder.values == pytest.approx([0.75, (2 - rows[:, 1].mean()) / rows[:, 1].std(), 0])
    assert encoder.compute_total_variance() == pytest.approx(0.25 * 0.75 + 1)


def test_one_hot_columns_equal_a_nominal_feature_in_balanced_knn():
    colours = np.arange(300) % 3
    schema = Schema((*make_numeric_schema(3).features, Feature("colour", ("r", "g", "b"))), ("0", "1"))
    nominal = np.c_[X[:300], colours]
    one_hot = np.c_[X[:300], np.eye(3)[colours]]
    expected = train_learner(BalancedKnn(), nominal, Y[:300], schema).predict_proba(nominal)
    assert train_learner(BalancedKnn(), one_hot, Y[:300]).predict_proba(one_hot) == pytest.approx(expected)


@pytest.mark.parametrize(
    "learner", [BalancedKnn(), OsElmEnsemble(n_members=2), RandomProjection(), StreamOcsvm()], ids=str
)
def test_thirty_binary_noise_features_barely_reduce_g_mean(learner):
    flags = np.random.default_rng(1).random((len(Y), 30)) < 0.03
    assert measure_g_mean(learner, np.c_[flags, X], Y) > measure_g_mean(learner, X, Y) - 0.1


@pytest.mark.parametrize("learner", [GpRules(), HalfSpaceTrees(height=6)], ids=str)
def test_constant_columns_change_no_prediction(learner):
    with_constants = np.c_[np.full((len(Y), 30), 0.1), X]
    assert predict_second_half(learner, with_constants, Y) == pytest.approx(
        predict_second_half(learner, X, Y)
    )


def test_os_elm_does_not_saturate_on_three_hundred_independent_features():
    wide, y = make_blobs(2000, [0.9, 0.1], [np.zeros(300), np.full(300, 0.3)])
    assert measure_g_mean(OsElmEnsemble(n_members=2), wide, y) > 0.55


@pytest.mark.parametrize("learner", [Omcsl(), StreamOcsvm(), HalfSpaceTrees(height=6)], ids=str)
def test_swapping_the_classes_swaps_the_probabilities(learner):
    swapped = predict_second_half(learner, X, 1 - Y)
    assert swapped[:, ::-1] == pytest.approx(predict_second_half(learner, X, Y))


@pytest.mark.parametrize(("target", "expected_class"), [(None, 1), (0, 0), (1, 1)])
def test_a_one_class_learner_describes_the_majority_unless_given_a_target(target, expected_class):
    y = 1 - Y[:600]
    y[:3] = 0
    learner = train_learner(StreamOcsvm(target=target), X[:600], y)
    far_row = np.array([[-4.0, 4.0, 4.0]])
    assert learner.predict_proba(far_row).argmax() == 1 - expected_class


def test_half_space_trees_use_a_feature_that_begins_to_vary_late():
    late = X[:1000, :2].copy()
    late[:300, 1] = 0
    learner = train_learner(HalfSpaceTrees(window=100, height=6), late, np.zeros(1000, int))
    assert learner.predict_proba(np.array([[0.0, 0.0], [0.0, 5.0]])).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("learner", "labels", "fact", "count"),
    [
        (WeightedOsElm(initial_batch=60), Y[:100], "warm_up_rows", 60),
        (HalfSpaceTrees(window=40, height=3), [0] * 100, "warm_up_rows", 41),
        (GpRules(chunk_size=50), [0] * 100, "skipped_chunks", 2),
        (DynamicEmbedding(chunk_size=50), [0] * 100, "skipped_chunks", 2),
        (ClusterLabel(chunk_size=50), [NO_LABEL] * 100, "skipped_chunks", 2),
        (Iosds(chunk_size=50, base=Spy()), ([0] * 49 + [1]) * 2, "unsafe_oversamplings", 2),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_fallback_is_counted(learner, labels, fact, count):
    with collect_fallbacks({}) as counts:
        train_learner(learner, X[:100], labels)
    assert counts[fact] == count


@pytest.mark.parametrize(("answer", "count"), [([0.5, 0.5], 20), ([1.0, 0.0], 0)])
def test_abstaining_ensemble_counts_the_rows_on_which_all_abstain(answer, count):
    learner = train_learner(AbstainingEnsemble(base=Spy(answer=answer)), X[:20], [0] * 20)
    assert learner.facts()["all_abstained_rows"] == count
