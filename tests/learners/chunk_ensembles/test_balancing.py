"""The training sets that each chunk ensemble builds for its new member."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from skewstream.learners.chunk_ensembles.selective import compute_squared_mahalanobis
from support.chunks import (
    ThresholdClassifier,
    get_training_values,
    make_chunk,
    start_stream_learner,
    train_on_chunks,
)
from support.tables import make_blob_table, make_rng, make_table


def test_eamids_adds_nearest_past_neighbours_up_to_deficit():
    past = make_chunk(range(9), [10, 21, 23, 28.5, 50])
    learner = train_on_chunks(
        "eamids", [past, make_chunk(range(4), [20, 30])], base=ThresholdClassifier(), k=2
    )
    assert get_training_values(learner, 1) == [20, 30, 21, 28.5]


def test_eamids_reuses_shared_neighbour_once_and_fills_deficit_with_smote():
    chunks = [make_chunk(range(9), [25, 90]), make_chunk(range(9), [80]), make_chunk(range(20), [20, 30])]
    positives = get_training_values(train_on_chunks("eamids", chunks, base=ThresholdClassifier(), k=1), 1)
    assert positives[:3] == [20, 30, 25]
    assert len(set(positives)) == len(positives) == 20
    assert all(20 < value < 30 for value in positives[3:])


def test_eamids_reuses_newest_rows_for_chunk_without_positives():
    chunks = [make_chunk(range(9), [50, 60]), make_chunk(range(9), [70]), make_chunk(range(2))]
    assert get_training_values(train_on_chunks("eamids", chunks, base=ThresholdClassifier()), 1) == [60, 70]


def test_ratio_determines_deficit():
    assert (
        len(
            get_training_values(
                train_on_chunks(
                    "eamids", [make_chunk(range(100), [200, 201])], base=ThresholdClassifier(), ratio=0.07
                ),
                1,
            )
        )
        == 7
    )


def test_idsl_duplicates_rows_and_reuses_only_previous_chunk():
    chunks = [make_chunk(range(9), [21]), make_chunk(range(9), [40]), make_chunk(range(30), [20])]
    positives = get_training_values(train_on_chunks("idsl", chunks, base=ThresholdClassifier()), 1)
    assert set(positives) == {20, 40}
    assert len(positives) == 30


@pytest.mark.parametrize("name", ["chunk_smote", "learnpp_cds"])
def test_smote_methods_use_only_current_chunk(name):
    positives = get_training_values(
        train_on_chunks(
            name, [make_chunk(range(9), [50, 60]), make_chunk(range(9), [20, 30])], base=ThresholdClassifier()
        ),
        1,
    )
    assert len(set(positives)) == 9
    assert (min(positives), max(positives)) == (20, 30)


@pytest.mark.parametrize(("n_negatives", "subset_size"), [(100, 10), (30, 6)])
def test_ucb_models_have_disjoint_negatives_and_all_positives(n_negatives, subset_size):
    learner = train_on_chunks(
        "ucb",
        [make_chunk(range(9), [200, 201]), make_chunk(range(n_negatives), [202, 203])],
        base=ThresholdClassifier(),
    )
    subsets = [get_training_values(learner, 0, model) for model in range(5)]
    assert len(learner.members) == 1
    assert np.shape(subsets) == (5, subset_size)
    assert len(np.unique(subsets)) == 5 * subset_size
    assert all(sorted(get_training_values(learner, 1, model)) == [200, 201, 202, 203] for model in range(5))


def test_mahalanobis_distance_matches_scipy():
    reference = make_rng().normal(size=(40, 3)) @ make_rng(1).normal(size=(3, 3))
    queries = make_rng(2).normal(size=(5, 3))
    inverse = np.linalg.inv(np.cov(reference.T))
    expected = cdist(queries, [reference.mean(axis=0)], "mahalanobis", VI=inverse)[:, 0]
    assert compute_squared_mahalanobis(queries, reference) == pytest.approx(expected**2)


@pytest.mark.parametrize("reference_size", [1, 2, 4])
def test_mahalanobis_distance_handles_singular_covariance(reference_size):
    mixing = make_rng(1).normal(size=(6, 6)) * np.geomspace(1, 0.1, 6)[:, None]
    queries = make_rng(2).normal(size=(2000, 6)) @ mixing
    reference = make_rng(3).normal(size=(reference_size, 6)) @ mixing
    centre = [reference.mean(axis=0)]
    expected = cdist(queries, centre, "mahalanobis", VI=np.linalg.inv(mixing.T @ mixing))[:, 0]
    euclidean = cdist(queries, centre, "seuclidean", V=queries.var(axis=0))[:, 0]
    distances = compute_squared_mahalanobis(queries, reference)
    assert spearmanr(distances, expected).statistic > max(
        0.75, spearmanr(euclidean, expected).statistic + 0.2
    )
    rescaled = [np.c_[rows * np.geomspace(1e-6, 1e6, 6), np.ones(len(rows))] for rows in (queries, reference)]
    assert compute_squared_mahalanobis(*rescaled) == pytest.approx(distances)


def test_musera_selects_by_mahalanobis_instead_of_euclidean_distance():
    negatives = [(x, 9 - x) for x in range(10)]
    past = make_chunk(negatives, [(0.5, -0.5), (5, 5)])
    current = make_chunk(negatives, [(-2, -2), (-1, -1.1), (1, 1.1), (2, 2)])
    learner = train_on_chunks(
        "musera", [past, current], base=ThresholdClassifier()
    )  # (0.5 − 0.4) × 14 rounds to one row
    assert get_training_values(learner, 1) == [-2, -1, 1, 2, 5]


def test_rea_selects_by_minority_neighbour_count():
    current = make_chunk(range(-5, 5), [-21, -20, 20, 21])
    learner = train_on_chunks(
        "rea", [make_chunk(range(9), [0.5, 22, 6]), current], base=ThresholdClassifier(), k=2
    )
    assert get_training_values(learner, 1) == [-21, -20, 20, 21, 22]


def test_sera_draws_positives_with_double_probability_and_replaces_models():
    chunks = [make_chunk(range(400), range(1000, 1300)), make_chunk(range(400), range(500, 540))]
    learner = train_on_chunks("sera", chunks, base=ThresholdClassifier())
    positives = np.concatenate([get_training_values(learner, 1, model) for model in range(10)])
    assert len(learner.members) == 1
    assert positives.max() == 1175  # the nearest (0.5 − 0.1) × 440 = 176
    assert len(positives) / (10 * 616) == pytest.approx(2 * 216 / (2 * 216 + 400), abs=0.02)


def test_nie_models_train_on_all_positives_and_negative_subsample():
    learner = train_on_chunks(
        "learnpp_nie", [make_chunk(range(47), [50, 51, 52])], base=ThresholdClassifier()
    )
    assert all(get_training_values(learner, 1, model) == [50, 51, 52] for model in range(5))
    assert [len(set(get_training_values(learner, 0, model))) for model in range(5)] == [10] * 5
    assert get_training_values(learner, 0, 0) != get_training_values(learner, 0, 1)


def test_dwmil_bootstraps_both_classes_at_minority_size():
    learner = train_on_chunks("dwmil", [make_chunk(range(44), range(50, 56))], base=ThresholdClassifier())
    bags = np.array([[get_training_values(learner, label, model) for label in (0, 1)] for model in range(11)])
    assert bags.shape == (11, 2, 6)
    assert any(len(set(bag)) < 6 for bag in bags[:, 1])


def test_minority_class_is_determined_per_chunk():
    chunks = [make_chunk(range(9), [20]), make_chunk([1], range(20, 29)), make_chunk([2], range(20, 22))]
    assert get_training_values(train_on_chunks("eamids", chunks, base=ThresholdClassifier()), 0) == [2, 1]


def test_every_minority_class_is_balanced():
    table = make_blob_table((50, 10, 4))
    [balanced] = start_stream_learner("eamids", table).balance(table)
    assert balanced.sizes.tolist() == [50, 50, 50]


def test_minority_store_retains_newest_rows():
    chunks = [make_table([0, 1, first, first + 1, 2], [0, 0, 1, 1, 0]) for first in (10, 20, 30)]
    assert train_on_chunks("rea", chunks, memory=3).past[1].X[:, 0].tolist() == [21, 30, 31]
