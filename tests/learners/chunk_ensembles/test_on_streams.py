"""Properties that every chunk ensemble must have."""

import numpy as np
import pytest

from skewstream.learners.chunk_ensembles import register_learners
from skewstream.tables.learner import compute_recalls
from support.chunks import start_stream_learner
from support.tables import make_blob_table, make_mixed_table, make_table

parametrize_methods = pytest.mark.parametrize("method", register_learners(), ids=lambda method: method.name)


def start_small_ensemble(method, table, **arguments):
    small_parameters = {"n_stumps": 5, "n_models": 2, "chunk_size": 40}
    return start_stream_learner(
        method,
        table,
        **{name: value for name, value in small_parameters.items() if name in method.get_parameters()}
        | arguments,
    )


@parametrize_methods
def test_block_predictions_match_row_by_row_predictions(method):
    table = make_mixed_table((170, 50))
    row_learner = start_small_ensemble(method, table)
    expected = []
    for x, label in zip(table.X, table.y, strict=True):
        expected.append(row_learner.predict_proba_one(x))
        row_learner.learn_one(x, label)
    for size in (7, 40, 1000):
        learner = start_small_ensemble(method, table)
        block_starts = range(0, len(table), size)
        proba = [learner.test_then_train(table.X[i : i + size], table.y[i : i + size]) for i in block_starts]
        np.testing.assert_allclose(np.vstack(proba), expected, atol=1e-12)


@parametrize_methods
@pytest.mark.parametrize("base", ["decision_tree", "naive_bayes"])
def test_ensemble_adapts_to_swapped_classes(method, base):
    table = make_blob_table((600, 200), gap=10)
    X = np.where(np.arange(800)[:, None] < 200, table.X, 10 - table.X)
    short_memory = {"memory": 5, "n_members": 3}
    learner = start_small_ensemble(
        method,
        table,
        base=base,
        **{name: value for name, value in short_memory.items() if name in method.get_parameters()},
    )
    is_correct = learner.test_then_train(X, table.y).argmax(axis=1) == table.y
    assert is_correct[200:220].mean() < 0.2
    assert is_correct[-200:].mean() > 0.9


@parametrize_methods
@pytest.mark.parametrize("chunk_size", [2, 5])
def test_ensemble_handles_tiny_chunks_and_absent_classes(method, chunk_size):
    y = np.repeat([0, 1, 0, 1, 0, 1, 0], [11, 1, 12, 14, 1, 1, 5])
    table = make_table(np.c_[y % 2, np.ones(len(y))], y)
    proba = start_small_ensemble(method, table, chunk_size=chunk_size).test_then_train(table.X, y)
    # The class priors, since there is no member yet.
    assert proba[10].tolist() == pytest.approx([11 / 12, 1 / 12])
    np.testing.assert_allclose(proba.sum(axis=1), 1)


@parametrize_methods
def test_memory_is_bounded_by_default(method):
    """The classes are separable, so no member is pruned for its errors."""
    table = make_blob_table((35, 5), gap=50)
    learner = start_small_ensemble(
        method, table, **({"memory": 50} if "memory" in method.get_parameters() else {})
    )
    sizes = []
    for _ in range(2):
        learner.learn(np.tile(table.X, (55, 1)), np.tile(table.y, 55))
        sizes.append(learner.size_bytes())
    assert sizes[1] < 1.05 * sizes[0]


def test_ucb_recalls_both_classes_on_long_stream():
    table = make_blob_table((18_000, 2000), gap=2)
    predicted = start_stream_learner("ucb", table).test_then_train(table.X, table.y).argmax(axis=1)
    assert compute_recalls(table.y[-3000:], predicted[-3000:]).min() > 0.7  # at best 0.84
