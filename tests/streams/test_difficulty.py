"""The geometry and drifts of the `difficulty` generator."""

import numpy as np
import pytest

import skewstream as ss
from platform_core import DataError
from skewstream.streams.generators.difficulty.clusters import create_clusters, is_inside


def draw_minority_phases(drift, length=6000, **parameters):
    """Return the minority points before, during and after `drift`."""
    drifts = [{"start": length // 3, "end": 2 * length // 3} | drift]
    stream = ss.stream(
        "difficulty", length=length, drifts=drifts, **{"positive_share": 1, "uniform": True} | parameters
    )
    assert stream.drift_points == (length // 3,)
    return np.split(stream.to_arrays().X, 3)


def compute_half_range(points):
    return np.ptp(points, axis=0) / 2


def is_inside_reference(offset, radii):
    directional_radius = radii[0]
    span = np.hypot(*offset[:2])
    for delta, radius in zip(offset[1:], radii[1:], strict=True):
        if abs(sine := delta / span) > 1:
            return False
        directional_radius *= radius / np.sqrt(radius**2 * (1 - sine**2) + directional_radius**2 * sine**2)
        span = np.hypot(span, delta)
    return np.linalg.norm(offset, len(offset)) < directional_radius


@pytest.mark.parametrize("n_features", [2, 5])
def test_the_geometry_matches_its_definition(n_features):
    rng = np.random.default_rng(1)
    centre = rng.uniform(-0.5, 0.5, n_features)
    radii = rng.uniform(0.3, 0.6, n_features)
    offsets = rng.uniform(-0.7, 0.7, (2000, n_features))
    expected = [is_inside_reference(offset, radii + 0.1) for offset in offsets]
    assert [is_inside(centre + offset, centre, radii, 0.1) for offset in offsets] == expected
    assert 0.05 < np.mean(expected) < 0.95


def test_normal_safe_points_have_n_sigmas_in_a_radius():
    _, [radii], _ = create_clusters(1, 2, 1)
    X, _ = ss.stream("difficulty(positive_share=1, n_sigmas=5, length=9000)").to_arrays()
    np.testing.assert_allclose(X.std(axis=0), radii / 5, rtol=0.03)


def test_rare_points_come_in_triples():
    X, _ = ss.stream("difficulty(positive_share=1, safe=0, rare=1, length=300)").to_arrays()
    steps = np.diff(X.reshape(100, 3, 2), axis=1)
    assert ((steps >= 0) & (steps < 0.02)).all()
    assert X[::3].std() > 0.3


@pytest.mark.parametrize(
    ("drift", "expected"),
    [
        ({"kind": "minority_share", "value_start": 0, "value_end": 0.5}, [0.8, 0.1, 0.3, 0.4]),
        ({"kind": "minority_share", "progression": "periodic"}, [0.8, 0.4, 0.4, 0]),
        ({"kind": "minority_share", "progression": "sudden", "value_end": 0.25}, [0.8, 0.2, 0.2, 0.2]),
        ({"kind": "appearing_minority"}, [0.8, 0.2, 0.6, 0.8]),
        ({"kind": "disappearing_minority"}, [0.8, 0.6, 0.2, 0]),
    ],
)
def test_minority_frequency_drifts(drift, expected):
    stream = ss.stream(
        "difficulty", ratios=[1, 4], length=20_000, drifts=[drift | {"start": 5000, "end": 15_000}]
    )
    np.testing.assert_allclose(stream.to_arrays().y.reshape(4, -1).mean(axis=1), expected, atol=0.02)
    assert "imbalance_ratio" not in stream.tags()


@pytest.mark.parametrize(
    ("kind", "after"), [("safe", 0.75), ("borderline", 0.25), ("rare", 0.25), ("outlier", 0.25)]
)
def test_point_type_drifts(kind, after):
    [centre], [radii], _ = create_clusters(1, 2, 1)
    weights = {"outlier" if kind == "safe" else kind: 1}
    phases = draw_minority_phases({"kind": f"{kind}_ratio", "value_start": 1, "value_end": 3}, **weights)
    safe = [(np.linalg.norm((points - centre) / radii, axis=1) < 1).mean() for points in phases]
    np.testing.assert_allclose(safe[::2], [0.5, after], atol=0.04)


def test_shapeshift_and_borderline_resize_the_cluster():
    _, [radii], [border] = create_clusters(1, 2, 1)
    before, _, after = draw_minority_phases({"kind": "shapeshift"})
    np.testing.assert_allclose(
        [compute_half_range(before), compute_half_range(after)], [radii, radii * [1.5, 0.5]], rtol=0.03
    )
    np.testing.assert_allclose(
        compute_half_range(draw_minority_phases({"kind": "borderline"})[2]), radii - border / 2, rtol=0.03
    )


def test_a_cluster_moves_in_a_straight_line():
    before, during, after = (
        X.mean(axis=0) for X in draw_minority_phases({"kind": "clusters_movement"}, n_features=5)
    )
    assert np.linalg.norm(after - before) > 0.2
    np.testing.assert_allclose(during, (before + after) / 2, atol=0.04)


def test_clusters_merge_and_appear():
    centres, radii, _ = create_clusters(1, 5, 3)
    parameters = {"n_features": 5, "n_clusters": 3}
    before, _, after = draw_minority_phases(
        {"kind": "splitting_clusters", "value_start": 1, "value_end": 0}, **parameters
    )
    assert (compute_half_range(after) <= radii.max(axis=0)).all() and (
        compute_half_range(before) > radii.max(axis=0)
    ).any()
    _, _, after = draw_minority_phases(
        {"kind": "appearing_clusters", "value_start": 3, "value_end": 1}, **parameters
    )
    np.testing.assert_allclose(after.mean(axis=0), centres[0], atol=0.03)


def test_jitter_is_a_random_walk_of_the_centre():
    _, during, after = draw_minority_phases({"kind": "jitter"}, uniform=False, n_sigmas=1e6)
    np.testing.assert_allclose(np.diff(during, axis=0).std(axis=0), 50 / 2000 / np.sqrt(3), rtol=0.05)
    assert compute_half_range(after).max() < 1e-4


def test_two_jitters_add_up():
    drifts = [{"kind": "jitter", "end": 2000}] * 2
    X, _ = ss.stream("difficulty(positive_share=1, n_sigmas=1e6, length=2000)", drifts=drifts).to_arrays()
    np.testing.assert_allclose(np.diff(X, axis=0).std(axis=0), 50 / 2000 * np.sqrt(2 / 3), rtol=0.05)


def test_a_drift_that_empties_a_region_ends_in_an_error():
    with pytest.raises(DataError, match="empty"):
        draw_minority_phases({"kind": "borderline", "value_end": 0, "progression": "sudden"}, borderline=1)
