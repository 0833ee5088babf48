"""The synthetic generators: determinism, reference statistics and parameter validation."""

import csv
from collections import defaultdict

import numpy as np
import pytest

import skewstream as ss
from platform_core import DataError, SpecError
from platform_core.specs import parse_value
from skewstream.streams.generators import register_generators
from skewstream.streams.generators.draws import GuideTable, create_rng_state, draw_items, draw_normal
from skewstream.streams.generators.java_random import JavaRandom

NAMES = [generator.name for generator in register_generators()]
VARIANTS = [
    "agrawal(balance=true, ratios=[9, 1])",
    "sea(balance=true)",
    "asset_negotiation(ratios=[1, 9])",
    "hyperplane(n_drifting=10, drift_step=0.1, ratios=[3, 1])",
    "random_tree(n_classes=3, ratios=[0, 1, 5])",
    'difficulty(rare=1, drifts=[{"kind": "jitter", "start": 90, "end": 400}, {"kind": "shapeshift"}])',
]
DRAWS_PER_MODEL = {1: 50_000, 20: 10_000, 200: 250}


@pytest.mark.parametrize("spec", NAMES + VARIANTS)
def test_rows_depend_on_the_seed_and_not_on_block_size_or_length(spec):
    stream = ss.stream(spec, length=700)
    X, y = stream.to_arrays()
    assert X.shape == (700, stream.schema.n_features)
    for size in (1, 333):
        blocks = list(stream.blocks(size))
        np.testing.assert_array_equal(np.concatenate([block.X for block in blocks]), X)
        np.testing.assert_array_equal(np.concatenate([block.y for block in blocks]), y)
    np.testing.assert_array_equal(stream.clone(length=300).to_arrays().X, X[:300])
    assert not np.array_equal(stream.clone(seed=2).to_arrays().X, X)
    assert ss.stream(stream.spec).fingerprint() == stream.fingerprint()
    for column, count in zip(X.T, stream.schema.cardinalities, strict=True):
        assert not count or set(column) <= set(range(count))


def count_neighbourhood_types(X, y):
    from scipy.spatial import KDTree

    minority_neighbours = y[KDTree(X).query(X[y == 1], k=6)[1][:, 1:]].sum(axis=1)
    counts = np.bincount(np.array([3, 2, 1, 1, 0, 0])[minority_neighbours], minlength=4)
    return dict(zip(("knn_safe", "knn_borderline", "knn_rare", "knn_outlier"), counts, strict=True))


def load_reference_designs(shared, generator):
    designs = defaultdict(list)
    with (shared / "reference" / "generator_stats.csv").open() as file:
        for row in csv.DictReader(file):
            if row["generator"] == generator:
                designs[row["setting"], int(row["models"])].append(row)
    return designs


@pytest.mark.parametrize("generator", [name for name in NAMES if name != "checkerboard"])
def test_statistics_match_the_reference(shared, generator):
    designs = load_reference_designs(shared, generator)
    assert designs
    for (setting, n_models), rows in designs.items():
        pairs = [pair.split("=") for pair in setting.split(";") if "=" in pair]
        parameters = {name: parse_value(value) for name, value in pairs}
        parameters |= {"n_features": 5, "uniform": True} if generator == "difficulty" else {}
        stream = ss.stream(generator, length=DRAWS_PER_MODEL[n_models], **parameters)
        seeds = range(7919, 7919 * (n_models + 1), 7919)  # Java's first draws correlate for adjacent seeds
        models = [stream.clone(seed=seed, model_seed=seed**2) for seed in seeds] if n_models > 1 else [stream]
        samples = [model.to_arrays() for model in models]
        X, y = map(np.concatenate, zip(*samples, strict=True))
        columns = {feature.name: X[:, j] for j, feature in enumerate(stream.schema.features)}
        columns["features_set"] = X.sum(axis=1)
        if any(row["quantity"].startswith("knn") for row in rows):
            types = [count_neighbourhood_types(*sample) for sample in samples]
        for row in rows:
            mask = np.full(len(y), True) if row["class"] == "all" else y == int(row["class"])
            if row["quantity"] == "class_share":
                actual = mask.mean()
            elif row["quantity"].startswith("knn"):
                actual = sum(counts[row["quantity"]] for counts in types) / mask.sum()
            else:
                values = columns[row["quantity"]][mask]
                actual = values.mean()
                if n_models == 1:
                    assert values.std() == pytest.approx(float(row["sd"]), rel=0.05, abs=1e-3), row
            assert actual == pytest.approx(float(row["mean"]), abs=6 * float(row["se"]) or 1e-3), row


def test_models_come_from_javas_generator():
    rng = JavaRandom(1)
    assert [rng.draw_uniform(), rng.draw_uniform()] == [0.7308781907032909, 0.41008081149220166]
    rng = JavaRandom(42)
    assert [rng.draw_integer(10) for _ in range(5)] == [0, 3, 8, 4, 0]


def test_guide_table_respects_groups_and_weights():
    table = GuideTable.from_weights([1, 5, 0, 3, 1e-300], groups=np.array([0, 2, 0, 0, 3]))
    drawn = np.tile([0, 0, 2, 3], 20_000)
    draw_items(create_rng_state(1, ""), table, drawn)
    np.testing.assert_allclose(np.bincount(drawn) / 20_000, [0.5, 1, 0, 1.5, 1], atol=0.02)


def test_normal_draws_are_normal():
    from scipy.stats import kstest

    rng = create_rng_state(1, "")
    assert kstest([draw_normal(rng) for _ in range(20_000)], "norm").pvalue > 0.01


@pytest.mark.parametrize("function", [1, 2, 3, 4, 6, 7, 8, 9, 10])  # river has another rule 5
def test_agrawal_follows_its_rules_as_river_does(function):
    from river.datasets.synth import Agrawal

    rule = Agrawal()._classification_functions[function - 1]
    X, y = ss.stream("agrawal", function=function, perturbation=0, length=3000).to_arrays()
    swapped = function <= 6  # river inverts these labels relative to MOA
    np.testing.assert_array_equal(y, [rule(*row) ^ swapped for row in X])


def test_the_waves_are_sines():
    X, y = ss.stream("sine(function=3)").to_arrays()
    np.testing.assert_array_equal(y, X[:, 1] >= 0.5 + 0.3 * np.sin(3 * np.pi * X[:, 0]))
    X, y = ss.stream("mixed").to_arrays()
    below = X[:, 3] < 0.5 + 0.3 * np.sin(3 * np.pi * X[:, 2])
    np.testing.assert_array_equal(y, X[:, 0] + X[:, 1] + below < 2)


@pytest.mark.parametrize(
    "spec", ["random_rbf(n_classes=3)", "random_tree(n_classes=3)", "hyperplane", "agrawal"]
)
def test_ratios_preserve_the_class_conditional_distributions(spec):
    natural = ss.stream(spec, length=60_000)
    ratios = np.array([1, 8, 3][: natural.schema.n_classes])
    (X, y) = natural.to_arrays()
    (X_skewed, y_skewed) = natural.clone(ratios=list(ratios), seed=2).to_arrays()
    np.testing.assert_allclose(np.bincount(y_skewed) / 60_000, ratios / ratios.sum(), atol=0.01)
    for label in range(len(ratios)):
        mean_difference = X[y == label].mean(axis=0) - X_skewed[y_skewed == label].mean(axis=0)
        assert (abs(mean_difference) < 0.07 * X.std(axis=0)).all()


def test_noise_comes_before_the_ratios():
    X, y = ss.stream("sea(ratios=[0.99, 0.01], length=50000)").to_arrays()
    noisy_fraction = (X[y == 0, 0] + X[y == 0, 1] > 8).mean()
    assert noisy_fraction == pytest.approx(0.68 * 0.1 / (0.68 * 0.1 + 0.32 * 0.9), abs=0.01)


def test_discarded_draws_advance_the_alternation_of_asset_negotiation():
    X, y = ss.stream("asset_negotiation(function=2, ratios=[0.99, 0.01])").to_arrays()
    is_match = (X[:, [1, 3, 4]] == [3, 4, 3]).all(axis=1)
    assert is_match[y == 1].mean() < 0.025  # 5% if the labels were flipped independently


def test_balance_alternates_the_labels_before_noise():
    X, y = ss.stream("sea(balance=true, length=10000)").to_arrays()
    clean = X[:, 0] + X[:, 1] > 8
    assert clean.tolist() == [True, False] * 5000
    assert (clean != y).mean() == pytest.approx(0.1, abs=0.01)


def test_a_drifting_hyperplane_leaves_its_first_plane():
    weights = np.array([rng.draw_uniform() for rng in [JavaRandom(1)] for _ in range(10)])
    X, y = ss.stream("hyperplane(n_drifting=1, drift_step=0.01, reversal=0, noise=0, length=999)").to_arrays()
    drifted_weights = weights + np.outer(np.arange(999), np.eye(10)[0]) * 0.01
    np.testing.assert_array_equal(y, (X * drifted_weights).sum(axis=1) >= drifted_weights.sum(axis=1) / 2)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sea(ratios=[1, 2, 3])", "each of 2 classes"),
        ("sea(ratios=[0, 0])", "above 0"),
        ("sea(ratios=[-1, 2])", "must be from 0"),
        ("random_rbf(n_classes=3, n_centroids=2, ratios=[1, 1, 1])", "never produces class"),
        ("random_tree(n_classes=9, max_depth=1, ratios=[1, 1, 1, 1, 1, 1, 1, 1, 1])", "never produces class"),
        ("random_tree(n_nominal=0, n_numeric=0)", "one feature"),
        ("random_tree(n_numeric=3000, max_depth=60)", "leaves"),
        ("text(n_words=2)", "polarity"),
        ("hyperplane(n_features=3, n_drifting=4, drift_step=0.1)", "n_features is 3"),
        ("difficulty(safe=0)", "above 0"),
        ("difficulty(n_clusters=100)", "no free position"),
        ('difficulty(drifts=[{"kind": "appearing_clusters"}])', "at least 1 cluster"),
        ('difficulty(drifts=[{"kind": "jitter", "start": 5, "end": 5}])', "end after their start"),
    ],
)
def test_invalid_generator_parameters_are_rejected(spec, message):
    with pytest.raises(SpecError, match=message):
        ss.stream(spec)


def test_a_class_that_is_too_rare_to_draw_ends_in_an_error():
    stream = ss.stream("hyperplane_multiclass", n_classes=30, ratios=[0] * 29 + [1])
    with pytest.raises(DataError, match="class 29 too rarely"):
        next(stream.blocks(10))
