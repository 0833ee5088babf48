"""The sampling, member selection and pool of LSH-DynED."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from platform_core.fallbacks import collect_fallbacks
from skewstream.fast.model import Row
from skewstream.learners.online_ensembles.lsh_dyned.sampling import HashUndersampler
from skewstream.learners.online_ensembles.lsh_dyned.selection import compute_pairwise_kappas, select_members
from support.rows import create_schema, generate_drifting_rows, start_learner


def test_pairwise_kappas_equal_scikit_learns():
    hits = (np.random.default_rng(0).random((4, 30)) < 0.7).astype(float)
    expected = [[cohen_kappa_score(a, b) for b in hits] for a in hits]
    np.testing.assert_allclose(compute_pairwise_kappas(hits), expected, atol=1e-12)


@pytest.mark.parametrize(("accuracy_weight", "expected"), [(1.0, [1, 2]), (0.5, [1, 0])])
def test_selection_trades_accuracy_for_diversity(accuracy_weight, expected):
    hits = np.array([[0, 0, 1, 1, 1], [1, 1, 1, 1, 0], [1, 1, 1, 1, 0]], float)
    assert select_members(hits, 2, accuracy_weight).tolist() == expected


def test_identical_members_are_selected_in_order():
    assert select_members(np.ones((5, 4)), 3, 0.6).tolist() == [0, 1, 2]


def test_the_majority_is_sampled_by_bucket_and_the_minority_by_recency():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3)) * [1, 1e3, 1e-3] + 7
    y = (np.arange(500) % 10 == 0).astype(int)
    sampler = HashUndersampler(create_schema(3), 1000, 20, 4, rng)
    x = Row(3)
    for values, label in zip(X, y, strict=True):
        x.take(values)
        sampler.store_row(x, label, 1.0)
    with np.errstate(over="ignore"):  # uncompiled, the random generator wraps around with a warning
        sampler.draw_sample()
    labels = sampler.labels[: sampler.size]
    items = sampler.items[: sampler.size]
    assert sorted(items[labels == 1]) == list(range(30, 50))
    buckets = (((X - X.mean(axis=0)) / X.std(axis=0))[y == 0] @ sampler.hyperplanes[:, :3].T > 0) @ [
        8,
        4,
        2,
        1,
    ]
    sizes = np.bincount(buckets, minlength=16)
    expected = np.maximum(sizes > 0, np.round(20 * sizes / sizes.sum()))
    np.testing.assert_array_equal(np.bincount(buckets[items[labels == 0]], minlength=16), expected)
    assert np.count_nonzero(np.diff(labels)) > 5, "the sample is not shuffled"


def test_a_full_pool_still_recovers_from_drift():
    schema, X, y = generate_drifting_rows(2000)
    learner = start_learner("lsh_dyned", schema, n_members=2, max_reserve=1, window=100)
    for _ in range(3):
        hits = learner.test_then_train(X, y).argmax(axis=1) == y
    assert hits[-500:].mean() > 0.9
    assert learner.facts()["pool_size"] == 3
    assert len(learner.events()) >= 5


def test_a_pool_above_the_memory_budget_discards_only_reserve_members():
    schema, X, y = generate_drifting_rows(2500)
    node_counts = {}
    fallbacks = {}
    for max_bytes in (np.inf, 0):
        learner = start_learner("lsh_dyned", schema, n_members=2)
        learner.model.max_bytes = max_bytes
        with collect_fallbacks(fallbacks):
            learner.learn(np.tile(X, (4, 1)), np.tile(y, 4))
        node_counts[max_bytes] = np.array([member.n_nodes for member in learner.model.members])
    is_active = learner.model.is_active[: len(learner.model.members)]
    np.testing.assert_array_equal(node_counts[0], np.where(is_active, node_counts[np.inf], 2))
    assert node_counts[np.inf][~is_active].max() > 2
    assert fallbacks["members_reset_at_memory_limit"] == (~is_active).sum()
