"""Encoding, neighbour search, SMOTE interpolation and sampling of tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skewstream.tables import Encoding, find_smallest_indices, nearest, neighbours, smote_rows
from support.tables import make_blob_table, make_rng, make_table


def test_encoding_standardises_imputes_and_one_hot_encodes():
    table = make_table([[1, 0, 5], [3, 2, 5], [np.nan, np.nan, 5]], [0, 1, 0], nominal={1: 3})
    encoding = Encoding(table.schema, table.X)
    points = encoding.encode(table.X)
    assert_array_equal(points, [[-1, 0, 1, 0], [1, 0, 0, 1], [0, 0, 0, 0]])
    assert_array_equal(encoding.decode(points[:2]), table.X[:2])


def test_identifier_feature_is_limited_to_max_categories():
    table = make_table(np.arange(5000), np.arange(5000) % 2, nominal={0: 5000})
    assert Encoding(table.schema, table.X).encode(table.X).shape == (5000, 100)


@pytest.mark.parametrize("max_pairs", [0, 10**9])
def test_neighbours_match_full_distance_matrix(max_pairs, monkeypatch):
    monkeypatch.setattr(neighbours, "_MAX_BRUTE_FORCE_PAIRS", max_pairs)
    points = make_rng().normal(size=(60, 3))
    queries = make_rng(1).normal(size=(9, 3))
    distances, indices = nearest(points, 4, make_rng(), queries)
    assert_array_equal(indices, cdist(queries, points).argsort(axis=1)[:, :4])
    assert_allclose(distances, np.sort(cdist(queries, points), axis=1)[:, :4])
    assert_array_equal(nearest(points, 99, make_rng())[1], cdist(points, points).argsort(axis=1)[:, 1:])


def test_duplicated_point_is_not_its_own_neighbour():
    assert (nearest(np.zeros((9, 2)), 2, make_rng())[1] != np.arange(9)[:, None]).all()
    assert nearest(np.zeros((1, 2)), 2)[1].shape == (1, 0)


def test_ties_are_broken_at_random():
    assert {find_smallest_indices(np.zeros(3), 1, make_rng(seed))[0] for seed in range(20)} == {0, 1, 2}


def test_smote_interpolates_numbers_and_copies_categories():
    table = make_table([[0, 0, 0], [1, 2, 2], [100, 0, 0], [101, 2, 2]], [1] * 4, nominal={2: 3})
    encoding = Encoding(table.schema, table.X, standardise=False)
    synthetic = smote_rows(table.schema, table.X, 200, make_rng(), k=1, encoding=encoding)
    assert_allclose(synthetic[:, 1], 2 * (synthetic[:, 0] % 100))
    assert_array_equal(synthetic[:, 2], np.where(synthetic[:, 1] < 1, 0, 2))
    assert_array_equal(smote_rows(table.schema, table.X[:1], 2, make_rng()), table.X[[0, 0]])


def test_weights_are_converted_to_repeated_rows():
    table = make_table([0, 1, 2, 3], [0, 0, 1, 1], weights=[3, 1e-9, 1e-9, 1])
    assert_array_equal(table.to_unweighted(make_rng()).X[:, 0], [0, 0, 0, 3])


def test_folds_are_stratified_and_test_each_row_once():
    table = make_blob_table((50, 10))
    folds = list(table.folds(5, make_rng()))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(60))
    assert all(table.y[test].sum() == 2 and not set(train) & set(test) for train, test in folds)
