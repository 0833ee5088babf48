"""Nearest-neighbour search against brute force, and SMOTE."""

import numpy as np
import pytest

from platform_core import Floats
from skewstream.fast import Neighbours, Smote, Struct
from skewstream.fast.structs import entry, get_compiled_method
from support.naive import compute_squared_distances
from support.rows import create_schema, generate_mixed_rows


class SlidingPool(Struct):
    neighbours: Neighbours

    def __init__(self, schema):
        self.neighbours = Neighbours(schema)

    @entry
    def push_and_search(self, values: Floats, length: int, k: int) -> int:
        """Add `values`, keep the latest `length` rows, and search from the new row unless `k` is 0."""
        queue = self.neighbours.queue
        queue.push_row(values, 0, 1.0, 0)
        while queue.get_size() > length:
            self.neighbours.drop_oldest()
        return self.neighbours.find_nearest(values, k, queue.stop - 1) if k else 0


def make_rows(kind):
    if kind == "words":
        X = (np.random.default_rng(0).random((2500, 71)) < 1 / np.arange(2, 73)).astype(float)
        return create_schema(1, (2,) * 70), X
    if kind == "categories":  # few enough to pack, and too many
        rng = np.random.default_rng(0)
        cardinalities = (2, 30, 7, 40, 500)
        X = rng.integers(0, (3, *cardinalities), (2500, 6)).astype(float)
        return create_schema(1, cardinalities), np.where(rng.random(X.shape) < 0.1, np.nan, X)
    if kind == "wide":
        return create_schema(40), np.random.default_rng(0).lognormal(0, 2, (2500, 40))
    if kind == "duplicates":
        return create_schema(1, (2,)), (np.random.default_rng(0).random((2500, 2)) < 0.1).astype(float)
    schema, X, _ = generate_mixed_rows(2500, missing=0.1 if kind == "missing" else 0.0)
    if kind == "drifting":
        X[:, 0] += np.arange(len(X)) / 20
    if kind == "tied":
        X[:, :3] = X[:, :3] > 1
    if kind == "past single precision":
        X[:, :3] *= (1e200, 1e-200, 1)
        X[300:, 2] += 1e9
    return schema, X


EXACT_KINDS = ("tied", "words", "categories", "duplicates")


@pytest.mark.parametrize(
    "kind", ["plain", "missing", "drifting", "wide", "past single precision", *EXACT_KINDS]
)
def test_search_matches_brute_force_on_a_sliding_pool(kind):
    schema, X = make_rows(kind)
    pool = SlidingPool(schema)
    push_and_search = get_compiled_method(SlidingPool, "push_and_search")
    n_ties = 0
    for item, x in enumerate(X):
        length = 30 if 1500 < item < 1520 else 900
        should_search = item > 20 and item % 7 == 0
        n_found = push_and_search(pool, x, length, 5 * should_search)
        if should_search:
            first = pool.neighbours.queue.first
            distances = compute_squared_distances(X[first : item + 1], x, schema.cardinalities > 0)[:-1]
            radius = np.sort(distances)[4]
            found = pool.neighbours.found[:n_found] - first
            assert set(np.flatnonzero(distances < radius - 1e-9)) <= set(found)
            np.testing.assert_allclose(pool.neighbours.distances[:n_found], distances[found], atol=1e-9)
            assert distances[found].max() == pytest.approx(radius)
            if kind in EXACT_KINDS:
                assert n_found == np.sum(distances <= radius)
            n_ties += n_found > 5
    assert n_ties > 100 or kind != "tied"


def test_cells_are_reused_under_continuous_drift():
    pool = SlidingPool(create_schema(2))
    push_and_search = get_compiled_method(SlidingPool, "push_and_search")
    for item in range(30_000):
        push_and_search(pool, np.array([item, item % 17], float), 500, 1)
    assert pool.neighbours.cells.n_cells <= 16


def test_rounding_to_single_precision_loses_no_tie():
    """The first row sets an origin so far away that the grid's steps are lost in rounding."""
    pool = SlidingPool(create_schema(1))
    push_and_search = get_compiled_method(SlidingPool, "push_and_search")
    push_and_search(pool, np.array([-1e9]), 1000, 1)
    for value in range(0, 1200, 2):
        push_and_search(pool, np.array([float(value)]), 1000, 0)
    for value in range(1, 600, 4):
        assert push_and_search(pool, np.array([float(value)]), 1000, 1) == 2


@pytest.mark.parametrize("kind", ["duplicates", "rare values"])
def test_cell_occupancy_stays_high_without_a_balanced_cut(kind):
    X = np.zeros((5000, 200))
    X[np.arange(len(X)), np.arange(len(X)) % 200] = kind == "rare values"
    pool = SlidingPool(create_schema(200))
    push_and_search = get_compiled_method(SlidingPool, "push_and_search")
    for item, x in enumerate(X):
        push_and_search(pool, x, len(X), int(item % 500 == 499))
    assert pool.neighbours.cells.n_cells <= len(X) / 100


def test_search_stops_after_k_duplicates_of_the_seed():
    with np.errstate(all="ignore"):
        smote = Smote(create_schema(1, (3,)), 3, np.random.default_rng(0))
        for row in [[5, 2], [6, 1]] * 30:
            smote.queue.push_row(np.array(row, float), 1, 1.0, 0)
        smote.choose_seed(0)
        assert list(smote.generate_point().values) == [5, 2]
    assert smote.neighbours.n_found == 3


def test_smote_interpolates_numbers_and_takes_the_modal_category():
    with np.errstate(all="ignore"):
        smote = Smote(create_schema(2, (3,)), 3, np.random.default_rng(0))
        for row in ([0, 0, 0], [1, 2, 2], [1, 2, 2], [-1, -2, np.nan], [90, 90, 1]):
            smote.queue.push_row(np.array(row, float), 1, 1.0, 0)
        smote.choose_seed(0)
        points = np.array([smote.generate_point().values.copy() for _ in range(300)])
    assert (points[:, 2] == 2).all()
    assert (abs(points[:, :2]) <= [1, 2]).all()
    assert (points[:, 0] * points[:, 1] > 0).all()
    assert np.mean(points[:, 0] > 0) == pytest.approx(2 / 3, abs=0.1)
    assert np.corrcoef(abs(points[:, :2]).T)[0, 1] < 0.2  # one independent draw per feature


@pytest.mark.parametrize("n_categories", [4, 100_000])
def test_smote_breaks_mode_ties_by_the_lowest_category(n_categories):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=40), rng.integers(4, size=(40, 2))])
    X[:, 1:][rng.random((40, 2)) < (0.2, 0.8)] = np.nan
    with np.errstate(all="ignore"):
        smote = Smote(create_schema(1, (n_categories,) * 2), 3, rng)
        for row in X:
            smote.queue.push_row(row, 1, 1.0, 0)
        for seed in range(len(X)):
            smote.choose_seed(seed)
            neighbourhood = X[[seed, *smote.neighbours.found[: smote.neighbours.n_found]], 1:]
            counts = (neighbourhood[..., None] == np.arange(4)).sum(axis=0)
            expected = np.where(counts.any(axis=1), counts.argmax(axis=1), np.nan)
            np.testing.assert_array_equal(smote.generate_point().values[1:], expected)
