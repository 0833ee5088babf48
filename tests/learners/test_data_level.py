"""The resampling, decomposition and embedding wrappers."""

import numpy as np
import pytest

from platform_core import Unsupported
from skewstream.learners.algorithm_level.omcsl import Omcsl
from skewstream.learners.data_level.blind import StreamHybrid, StreamRos, StreamRus
from skewstream.learners.data_level.dynamic_embedding import DynamicEmbedding, Fisher
from skewstream.learners.data_level.one_vs_one import OneVsOne
from skewstream.learners.data_level.safe_sampling import Iosds, SafeRos, SafeRus, Sre
from skewstream.learners.data_level.window_smote import WindowSmote
from skewstream.learners.drift_handling.drift_retrain import DriftRetrain
from skewstream.tables import sample_without_replacement
from support.spies import Spy, make_blobs, make_numeric_schema, train_learner

ONE_IN_TEN = np.tile([0] * 9 + [1], 400)


def collect_training_data(wrapper, y):
    """Train `wrapper` on rows numbered from 0, and return the rows and labels that its base learnt."""
    spy = train_learner(wrapper, np.arange(len(y)), y).model.base.learner
    return np.ravel(spy.X), np.array(spy.y)


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [
        (StreamRos(base=Spy()), [3600, 3600]),
        (StreamRus(base=Spy()), [400, 400]),
        (StreamRus(base=Spy(), ratios=[3, 1]), [1200, 400]),
        (StreamHybrid(base=Spy()), [2000, 2000]),
        (StreamHybrid(base=Spy(), ratios=[0.25, 0.75], sampling_rate=0.5), [500, 1500]),
    ],
)
def test_blind_resamplers_reach_the_target_class_ratios(wrapper, expected):
    assert np.bincount(collect_training_data(wrapper, ONE_IN_TEN)[1]) == pytest.approx(expected, rel=0.12)


def test_oversampling_loses_no_instance_and_undersampling_repeats_none():
    rows, y = collect_training_data(StreamRos(base=Spy()), ONE_IN_TEN)
    assert len(set(rows)) == 4000 and (y == 0).sum() == 3600
    rows, y = collect_training_data(StreamRus(base=Spy()), ONE_IN_TEN)
    assert len(set(rows)) == len(rows) and (y == 1).sum() == 400


def test_an_unseen_class_does_not_stop_undersampling():
    assert len(collect_training_data(StreamRus(base=Spy()), np.zeros(50, int))[1]) == 50


def test_ratios_must_match_the_classes():
    with pytest.raises(Unsupported, match="2 ratios; this stream has 3"):
        StreamRos(ratios=[1, 1]).check(make_numeric_schema(1, 3))


def test_a_wrapper_propagates_drift_events():
    X, y = make_blobs(1500, [0.5, 0.5], [[0], [6]])
    y[1000:] = 1 - y[1000:]
    drift_instances = [
        e.instance for e in train_learner(StreamRus(base=DriftRetrain()), X, y).events() if e.kind == "drift"
    ]
    assert 1000 < drift_instances[0] < 1200


def test_window_smote_adds_points_within_the_class_window_until_balance():
    rows, y = collect_training_data(WindowSmote(base=Spy(), window=3), np.tile([0, 0, 0, 0, 1], 100))
    assert (y == 0).sum() == 400
    groups = rows[y == 1][-200:].reshape(50, 4)  # each instance, then 4 - 1 points
    assert groups[:, 0].tolist() == list(range(254, 500, 5))
    offsets = groups[:, :1] - groups[:, 1:]
    assert offsets.min() > 0 and 5 < offsets.max() <= 10


def test_window_smote_respects_max_points():
    assert (collect_training_data(WindowSmote(base=Spy()), [0] * 300 + [1])[1] == 1).sum() == 11


def test_one_vs_one_trains_each_pair_on_its_classes_and_sums_the_votes():
    learner = train_learner(OneVsOne(base=Spy(answer=[0.75, 0.25])), [10, 11, 12], [0, 1, 2])
    spies = [member.learner for member in learner.model.members]
    assert [np.ravel(spy.X).tolist() for spy in spies] == [[10, 11], [10, 12], [11, 12]]
    assert all(spy.y == [0, 1] for spy in spies)
    assert learner.predict_proba_one(np.zeros(1)) == pytest.approx(np.array([1.5, 1, 0.5]) / 3)


def test_one_vs_one_extends_a_binary_learner_to_at_most_100_classes():
    OneVsOne(base=Omcsl()).check(make_numeric_schema(1, 3))
    with pytest.raises(Unsupported, match="at most 100 classes"):
        OneVsOne().check(make_numeric_schema(1, 101))


def test_iosds_copies_the_cluster_and_not_the_noise():
    X = np.r_[np.arange(30.0), 100, 101, 102, 103, 14.5]
    spy = train_learner(Iosds(base=Spy(), chunk_size=35), X, [0] * 30 + [1] * 5).model
    assert np.bincount(spy.y).tolist() == [30, 30]
    assert np.ravel(spy.X).tolist().count(14.5) == 1


def test_safe_ros_copies_any_minority_row_if_none_is_safe():
    X = np.r_[np.arange(30.0), 4.5, 20.5][:, None]
    y = np.repeat([0, 1], [30, 2])
    X, y = SafeRos().resample(make_numeric_schema(), X, y, np.random.default_rng(0))
    assert set(X[y == 1, 0]) == {4.5, 20.5} and (y == 1).sum() == 30


def test_sre_stops_at_balance_and_keeps_the_border():
    X = np.r_[np.arange(100.0), 99.5, 200 + np.arange(29)]
    spy = train_learner(Sre(base=Spy(), chunk_size=130), X, [0] * 100 + [1] * 30).model
    assert np.bincount(spy.y).tolist() == [30, 30]
    assert {97, 98, 99} <= set(np.ravel(spy.X))


def test_safe_rus_equals_a_full_search_in_every_iteration():
    X, y = make_blobs(200, [0.9, 0.1], [[0, 0], [1.5, 0]])
    points = X / X.std(axis=0)
    retained = np.arange(200)
    rng = np.random.default_rng(3)
    while True:
        order = np.linalg.norm(points[retained, None] - points[retained], axis=2).argsort(axis=1)
        safe = retained[(y[retained][order[:, :6]] == 0).all(axis=1)]
        count = min(int(np.ceil(0.1 * len(safe))), (y[retained] == 0).sum() - y.sum())
        if count == 0:
            break
        retained = np.setdiff1d(retained, sample_without_replacement(safe, count, rng))
    assert 2 * y.sum() < len(retained) < 150
    assert (
        SafeRus().resample(make_numeric_schema(2), X, y, np.random.default_rng(3)).X.tolist()
        == X[retained].tolist()
    )


def test_fisher_finds_the_direction_of_scikit_learn():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    X, y = make_blobs(400, [0.9, 0.1], [[0, 0, 0], [2, 1, 0]])
    X = X @ np.array([[1, 0.8, 0], [0, 5, 1], [0.3, 0, 1]])
    fisher = Fisher(shrinkage=1e-6)
    assert fisher.fit(make_numeric_schema(3), X, y, None).n_features == 1
    reference = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.5, 0.5]).fit(X, y).decision_function(X)
    assert abs(np.corrcoef(fisher.transform(X)[:, 0], reference)[0, 1]) > 1 - 1e-8


def test_the_embedding_adapts_to_concept_drift():
    learner = train_learner(
        DynamicEmbedding(window=40, chunk_size=400), *make_blobs(400, [0.8, 0.2], [[0, 0], [6, 0]])
    )
    queries = np.array([[6.0, 0], [0, 6]])
    assert learner.predict_proba(queries).argmax(axis=1).tolist() == [1, 0]
    learner.learn(*make_blobs(400, [0.8, 0.2], [[0, 0], [0, 6]]))
    assert learner.predict_proba(queries).argmax(axis=1).tolist() == [0, 1]


def test_sre_finds_a_minority_that_overlaps_the_majority():
    X, y = make_blobs(6000, [0.97, 0.03], [[0, 0], [1.5, 0]])
    predicted = train_learner(Sre(), X[:4000], y[:4000]).predict_proba(X[4000:]).argmax(axis=1)
    assert predicted[y[4000:] == 1].mean() > 0.3 > predicted[y[4000:] == 0].mean()


def test_fisher_on_fewer_rows_than_features_equals_the_full_solution():
    X, y = make_blobs(12, [0.5, 0.5], [np.zeros(30), np.ones(30)])
    on_few_rows = Fisher()
    on_repeated_rows = Fisher()
    on_few_rows.fit(make_numeric_schema(30), X, y, None)
    on_repeated_rows.fit(make_numeric_schema(30), np.tile(X, (3, 1)), np.tile(y, 3), None)
    assert np.abs(on_few_rows.directions) == pytest.approx(np.abs(on_repeated_rows.directions))
