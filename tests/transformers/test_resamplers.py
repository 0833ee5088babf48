"""Oversampling, undersampling, cleaning and hybrid resamplers."""

import numpy as np
import pytest

from platform_core import Resampler
from platform_core.fallbacks import collect_fallbacks
from platform_core.registry import get_default_registry
from support.tables import (
    make_blob_table,
    make_mixed_table,
    make_recording_learner,
    make_rng,
    make_table,
    resample_table,
)

RESAMPLERS = [
    entry.component.name
    for entry in get_default_registry().iter_entries("transformer")
    if issubclass(entry.component, Resampler)
]


def make_univariate_table(majority, minority):
    return make_table([*majority, *minority], [0] * len(majority) + [1] * len(minority))


def get_class_values(table, label):
    return sorted(table.X[table.y == label, 0].round(6).tolist())


def generate_new_values(source, table):
    return resample_table(source, table).X[len(table) :, 0]


@pytest.mark.parametrize("name", RESAMPLERS)
@pytest.mark.parametrize("sizes", [(40, 12), (30, 0, 9, 2), (2, 2), (3, 1), (1, 1)])
def test_resampler_preserves_classes_and_valid_categories(name, sizes):
    table = make_mixed_table(sizes)
    result = resample_table(name, table)
    assert set(result.classes) == set(table.classes)
    assert set(np.nan_to_num(result.X[:, 2])) <= {0, 1, 2}


@pytest.mark.parametrize("name", ["near_miss_1", "enn", "all_knn", "oss", "cluster_nearest", "adasyn"])
def test_retained_rows_are_unchanged(name):
    table = make_mixed_table()
    retained = {row.tobytes() for row in resample_table(name, table).X}
    assert retained >= {row.tobytes() for row in table.X[table.minority]}


@pytest.mark.parametrize(
    ("source", "sizes"),
    [
        ("ros", [100, 100, 100]),
        ("smote(ratio=0.3)", [100, 40, 30]),
        ("rus", [10, 10, 10]),
        ("rus(ratio=0.2)", [50, 40, 10]),
        ("hybrid_sampling", [55, 55, 55]),
        ("hybrid_sampling(under=near_miss_1, over=smote, share=0.9)", [19, 19, 19]),
    ],
)
def test_class_sizes(source, sizes):
    assert resample_table(source, make_blob_table((100, 40, 10))).sizes.tolist() == sizes


def test_ros_duplicates_and_smote_interpolates():
    table = make_univariate_table(range(10, 40), [0, 1])
    assert set(generate_new_values("ros", table)) == {0, 1}
    synthetic = generate_new_values("smote", table)
    assert len(set(synthetic)) == 28
    assert ((synthetic > 0) & (synthetic < 1)).all()


# A safe minority cluster near 0, and borderline minority rows next to the majority class.
BORDERLINE_TABLE = make_univariate_table(100 + np.arange(60), [*np.arange(12) / 10, 99.6, 100.5, 101.5])


@pytest.mark.parametrize("source", ["borderline_smote(k=2)", "adasyn(k=2)"])
def test_adaptive_oversamplers_seed_from_borderline_rows(source):
    synthetic = generate_new_values(source, BORDERLINE_TABLE)
    assert len(synthetic) == 45
    assert synthetic.min() >= 99.6


def test_kmeans_smote_oversamples_only_minority_clusters():
    assert generate_new_values("kmeans_smote(n_clusters=2)", BORDERLINE_TABLE).max() <= 1.1


@pytest.mark.parametrize("sizes", [(950, 50), (900, 60, 40)])
def test_kmeans_smote_needs_no_plain_smote_when_classes_overlap(sizes):
    table = make_blob_table(sizes, gap=1.5, width=5)
    with collect_fallbacks({}) as counts:
        balanced = resample_table("kmeans_smote", table)
    assert balanced.sizes.tolist() == [sizes[0]] * len(sizes)
    assert "plain_smote_rows" not in counts


def test_kmeans_smote_weights_clusters_by_sparsity_and_skips_noise():
    dense = np.linspace(0, 1, 10)
    sparse = np.linspace(50, 54, 10)
    table = make_univariate_table(np.linspace(100, 101, 1022), [*dense, *sparse, 100.4, 100.6])
    counts, _ = np.histogram(generate_new_values("kmeans_smote(n_clusters=3)", table), [0, 1, 50, 54, 200])
    assert counts.tolist() == pytest.approx([200, 0, 800, 0], rel=0.2)


def test_borderline_smote_falls_back_to_smote_without_borderline_rows():
    assert resample_table("borderline_smote", make_blob_table((50, 20), gap=50)).sizes.tolist() == [50, 50]


@pytest.mark.parametrize(
    ("source", "retained"),
    [
        ("near_miss_1(k=1)", [-1, 11]),
        ("near_miss_2(k=1)", [4, 5.5]),
        ("near_miss_3(k=1)", [-1, 11]),
        ("most_distant", [-20, 30]),
    ],
)
def test_undersampling_by_distance(source, retained):
    assert (
        get_class_values(resample_table(source, make_univariate_table([-20, -1, 4, 5.5, 11, 30], [0, 10])), 0)
        == retained
    )


def test_cluster_undersamplers_return_centroids_or_nearest_rows():
    table = make_univariate_table([0, 1, 5, 100, 101, 105], [50, 51])
    assert get_class_values(resample_table("cluster_centroids", table), 0) == [2, 102]
    assert get_class_values(resample_table("cluster_nearest", table), 0) == [1, 101]


NOISY_TABLE = make_univariate_table([0, 1, 2, 3, 4, 5, 21.1], [20, 21, 22.5, 24])


@pytest.mark.parametrize("name", ["enn", "all_knn", "tomek"])
def test_cleaning_removes_noisy_majority_row_and_preserves_minority(name):
    cleaned = resample_table(name, NOISY_TABLE)
    assert (get_class_values(cleaned, 0), get_class_values(cleaned, 1)) == (
        [0, 1, 2, 3, 4, 5],
        [20, 21, 22.5, 24],
    )


def test_ncl_removes_neighbours_of_misclassified_minority_row():
    assert get_class_values(
        resample_table("ncl", make_univariate_table(range(10), [4.1, 50, 51, 52, 53])), 0
    ) == [
        0,
        1,
        2,
        6,
        7,
        8,
        9,
    ]


def test_oss_removes_redundant_majority_rows():
    assert len(get_class_values(resample_table("oss", make_univariate_table(range(20), [100, 101])), 0)) == 1


@pytest.mark.parametrize("name", ["smote_enn", "smote_tomek"])
def test_cleaning_after_smote_removes_rows_of_both_classes(name):
    table = make_blob_table((150, 30), gap=1.0)
    oversampled = resample_table("smote", table)
    cleaned = resample_table(name, table)
    assert (cleaned.sizes < 150).all()
    assert {row.tobytes() for row in cleaned.X} < {row.tobytes() for row in oversampled.X}
    # A Tomek link has one row of each class.
    assert (cleaned.sizes[0] == cleaned.sizes[1]) == (name == "smote_tomek")


def test_cbo_matches_worked_example():
    # The largest majority cluster has 20 rows, so each class grows to 60.
    table = make_univariate_table(np.repeat([0, 10, 20], [20, 10, 8]), np.repeat([30, 40, 50], [8, 5, 2]))
    assert np.unique(resample_table("cbo", table).X, return_counts=True)[1].tolist() == [20] * 6


def test_cv_hybrid_removes_distant_dense_rows_and_seeds_from_sparse_rows():
    # Evenly spaced rows have the lowest coefficient of variation, and isolated close pairs a high one.
    majority = [*range(40), 200, 200.01, 230, 230.01]
    table = make_univariate_table(majority, [*range(50, 60), 100, 100.01, 110, 110.01])
    result = resample_table("cv_hybrid(k=2)", table)
    retained = get_class_values(result, 0)
    assert retained == [0, *range(20, 40), 200, 200.01, 230, 230.01]
    assert result.sizes[0] == result.sizes[1]
    assert result.X[len(retained) + 14 :].min() >= 50


def test_dsus_selects_all_minority_rows_and_sensitive_majority_rows_first():
    # The recording learner's probability varies only between 0 and 1, in standardised units.
    table = make_table(make_rng().uniform(-1, 1, 1100), np.repeat([0, 1], [1000, 100]))
    base, training_tables = make_recording_learner()
    result = resample_table(get_default_registry().build_component(Resampler, "dsus", base=base), table)
    assert result.sizes.tolist() == [100, 100]
    first_added = np.setdiff1d(training_tables[1].X, training_tables[0].X)
    assert len(first_added) == 20
    assert ((first_added > 0) & (first_added < 1)).all()
