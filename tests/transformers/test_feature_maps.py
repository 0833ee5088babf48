"""Feature selection and feature extraction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import normalized_mutual_info_score

from platform_core import FeatureMap
from platform_core.registry import get_default_registry
from skewstream.transformers.filters import compute_symmetrical_uncertainties
from support.tables import fit_feature_map, make_mixed_table, make_rng, make_table

FEATURE_MAPS = [
    entry.component.name
    for entry in get_default_registry().iter_entries("transformer")
    if issubclass(entry.component, FeatureMap)
]
SELECTORS = [name for name in FEATURE_MAPS if name not in ("pca", "svd", "nmf")]


def select_features(source, table):
    return fit_feature_map(source, table)[0].selected_features.tolist()


@pytest.mark.parametrize("name", FEATURE_MAPS)
@pytest.mark.parametrize("sizes", [(30, 0, 9, 2), (3, 1), (1, 1), (1, 0)])
def test_feature_map_handles_tiny_mixed_tables(name, sizes):
    step, schema = fit_feature_map(name, make_mixed_table(sizes))
    assert step.transform(make_mixed_table().X).shape == (120, schema.n_features)


@pytest.mark.parametrize("name", [*SELECTORS, "filter_select(criterion=information)"])
def test_selector_selects_informative_numeric_and_nominal_features(name):
    generator = make_rng()
    y = np.repeat([0, 1], [450, 150])
    X = generator.normal(size=(600, 4))
    X[:, 1] += 2 * y
    X[:, 3] = np.where(generator.random(600) < 0.85, y, 1 - y) + 1
    table = make_table(X, y, nominal={3: 3})
    step, schema = fit_feature_map(name, table)
    assert [feature.name for feature in schema.features] == ["x1", "x3"]
    assert_array_equal(step.transform(X), X[:, [1, 3]])


def make_duplicate_feature_table():
    """Return a table in which feature 1 duplicates feature 0, and feature 2 is weaker but independent."""
    y = np.repeat([0, 1], 500)
    X = make_rng().normal(size=(1000, 4)) + np.outer(y, [1.5, 1.5, 1.3, 0])
    X[:, 1] = X[:, 0]
    return make_table(X, y)


def test_only_multivariate_selectors_skip_duplicate_feature():
    assert select_features("filter_select", make_duplicate_feature_table()) == [0, 1]
    assert select_features("multivariate_filter", make_duplicate_feature_table()) in ([0, 2], [1, 2])
    assert select_features("wrapper_select(base=logistic)", make_duplicate_feature_table()) in (
        [0, 2],
        [1, 2],
    )


def test_ensemble_select_keeps_most_frequently_selected_features():
    selectors = "[filter_select(n_features=3), filter_select(n_features=2)]"
    assert select_features(f"ensemble_select(selectors={selectors})", make_duplicate_feature_table()) == [
        0,
        1,
    ]


def test_symmetrical_uncertainty():
    halves = np.array([0, 0, 1, 1])
    quarters = np.arange(4)
    others = np.array([1 - halves, quarters % 2, quarters, 0 * halves])
    assert compute_symmetrical_uncertainties(others, halves) == pytest.approx([1, 0, 2 / 3, 0])
    codes = make_rng().integers(7, size=(4, 60))
    expected = [normalized_mutual_info_score(row, codes[0]) for row in codes]
    assert compute_symmetrical_uncertainties(codes, codes[0]) == pytest.approx(expected)


STEPS = np.arange(1.0, 21)
RANK_ONE = make_table(np.outer(STEPS, [3, 4]), np.arange(20) % 2)


@pytest.mark.parametrize(
    ("name", "expected"), [("pca", 2**0.5 * (STEPS - 10.5) / STEPS.std()), ("svd", 2**0.5 * STEPS / 20)]
)
def test_one_component_represents_rank_one_table(name, expected):
    assert_allclose(fit_feature_map(name, RANK_ONE)[0].transform(RANK_ONE.X)[:, 0], expected)


def test_nmf_accepts_negative_features_and_returns_non_negative_factors():
    table = make_table(RANK_ONE.X - 30, RANK_ONE.y)
    factor = fit_feature_map("nmf", table)[0].transform(table.X)[:, 0]
    assert_allclose(factor / factor[-1], (STEPS - 1) / 19, atol=1e-6)
