"""The classic and heterogeneous ensembles, and the drift handling wrappers."""

import numpy as np
import pytest

from platform_core import Detector, Feature, Learner, Schema, Signal, Unsupported, append_time_feature
from platform_core.registry import get_default_registry
from skewstream.learners.drift_handling.model_repository import ModelRepository
from skewstream.learners.drift_handling.online_tuning import OnlineTuning
from skewstream.learners.online_ensembles.classic import OnlineBoosting, RandomSubspace
from skewstream.learners.online_ensembles.dwm import Dwm
from skewstream.learners.online_ensembles.mixed import StreamStacking, Voting
from skewstream.learners.online_ensembles.random_projection import RandomProjection
from support.spies import FirstLabelLearner, Spy, make_blobs, train_learner

ANY_ROW = np.zeros(1)


class AnyErrorDetector(Detector):
    def update_error(self, error):
        return Signal.DRIFT if error else Signal.STABLE


def get_spies(members):
    return [member.learner for member in members]


def test_boosting_gives_misclassified_instances_half_of_the_next_members_weight():
    y = np.tile([0] * 9 + [1], 300)
    learner = train_learner(OnlineBoosting(base=Spy(answer=[1, 0]), n_members=2), np.zeros(3000), y)
    first, second = (np.average(spy.y, weights=spy.weights) for spy in get_spies(learner.model.members))
    assert (first, second) == pytest.approx((0.1, 0.5), abs=0.03)


def test_online_boosting_has_n_members_even_with_more_classes():
    learner = OnlineBoosting(base=Spy(), n_members=2)
    learner.start(Schema((Feature("x"),), tuple("abcde")), np.random.default_rng(0))
    assert len(learner.model.members) == 2


def test_subspace_members_learn_every_instance_on_distinct_subspaces():
    learner = RandomSubspace(base=Spy(), n_members=6, n_features=2)
    train_learner(learner, np.arange(1, 81).reshape(20, 4), [0, 1] * 10)
    seen = [np.array(member.model.inner.learner.X) != 0 for member in learner.model.members]
    assert all(X.shape == (20, 4) and X.sum() == 40 and (X[0] == X).all() for X in seen)
    assert len({tuple(X[0]) for X in seen}) == 6


def test_voting_averages_probabilities_and_trains_all_members():
    learner = train_learner(Voting(members=[Spy(answer=[0.9, 0.1]), Spy(answer=[0.3, 0.7])]), [5, 6], [0, 1])
    assert learner.predict_proba_one(ANY_ROW) == pytest.approx([0.6, 0.4])
    assert [spy.y for spy in get_spies(learner.model.members)] == [[0, 1], [0, 1]]


@pytest.mark.parametrize("with_features", [False, True])
def test_the_combiner_learns_probabilities_predicted_before_training(with_features):
    members = [FirstLabelLearner(), Spy(answer=[0.25, 0.75])]
    combiner = Spy(answer=[0.1, 0.9])
    learner = StreamStacking(members=members, combiner=combiner, with_features=with_features)
    train_learner(learner, [5, 6], [1, 0])
    expected = np.array([[0.5, 0.5, 0.25, 0.75, 5], [0, 1, 0.25, 0.75, 6]])[:, : 4 + with_features]
    assert np.array_equal(learner.model.combiner.learner.X, expected)
    assert learner.predict_proba_one(ANY_ROW) == pytest.approx([0.1, 0.9])


def test_random_projections_differ_and_preserve_norms_on_average():
    X, y = make_blobs(12, [0.5, 0.5], np.zeros((2, 30)))
    learner = train_learner(RandomProjection(base=Spy(), n_members=50, n_components=8), 100 * X + 7, y)
    projections = np.array([spy.X[-1] for spy in get_spies(learner.model.members)])
    standardised = (X[-1] - X.mean(axis=0)) / X.std(axis=0)
    assert projections.shape == (50, 8) and len(set(projections[:, 0])) == 50
    assert (projections**2).sum(axis=1).mean() == pytest.approx(standardised @ standardised, rel=0.2)


def test_dwm_discounts_adds_and_drops_experts():
    learner = train_learner(
        Dwm(base=FirstLabelLearner(), period=2, theta=0.2, max_members=3), np.zeros(3), [0, 0, 1]
    )
    history = []
    for _ in range(4):
        learner.learn(np.zeros((2, 1)), np.ones(2, int))
        history.append(learner.model.weights.tolist())
    # Each of the first two errors adds an expert. The first expert's weight halves until it is removed.
    assert history == [[1, 1, 0], [0.5, 1, 1], [0.25, 1, 1], [0, 1, 1]]


def test_a_full_dwm_replaces_its_weakest_expert():
    learner = train_learner(Dwm(base=FirstLabelLearner(), period=1, max_members=2), np.zeros(3), [0, 1, 1])
    assert learner.predict_proba_one(ANY_ROW).tolist() == [0, 1]


def test_tuning_follows_the_best_of_the_window():
    learner = OnlineTuning(candidates=[Spy(answer=[1, 0]), Spy(answer=[0, 1])], window=10)
    assert train_learner(learner, np.zeros(100), [1] * 100).predict_proba_one(ANY_ROW).tolist() == [0, 1]
    learner.learn(np.zeros((10, 1)), np.zeros(10, int))
    assert learner.predict_proba_one(ANY_ROW).tolist() == [1, 0]


def test_tuning_trains_other_candidates_at_the_exploration_rate():
    learner = OnlineTuning(candidates=[Spy(answer=[1, 0]), Spy(answer=[0, 1])], exploration=0.2)
    best, other = get_spies(train_learner(learner, np.zeros(1000), [0] * 1000).model.candidates)
    assert len(best.y) == 1000 and len(other.y) == pytest.approx(200, abs=40)


class SlowStartLearner(FirstLabelLearner):
    """Is wrong after its first two updates, so that a new copy scores below a stored model."""

    def start(self, schema, rng):
        super().start(schema, rng)
        self.seen = 0

    def predict_proba_one(self, x):
        return np.roll(super().predict_proba_one(x), 0 < self.seen < 3 and x[0] > 0)

    def learn_one(self, x, y, weight=1.0):
        super().learn_one(x, y)
        self.seen += 1


@pytest.mark.parametrize(("capacity", "restored_count"), [(3, 1), (2, 0)])
def test_the_repository_restores_a_stored_model_unless_it_was_evicted(capacity, restored_count):
    learner = ModelRepository(
        base=SlowStartLearner(), detector=AnyErrorDetector(), capacity=capacity, trial_length=5
    )
    train_learner(learner, np.repeat([0, 1, 1, 1], 10), np.repeat([0, 1, 2, 0], 10))
    assert [event.instance for event in learner.events()] == [11, 21, 31]
    assert learner.facts()["models_recalled"] == restored_count
    assert learner.model.base.learner.seen == (15 if restored_count else 10)


TIMED_SCHEMA = append_time_feature(Schema((Feature("x"),), ("a", "b"), time_column="time"))


class TimedSpy(Spy):
    uses_time = True


@pytest.mark.parametrize(
    "spec",
    [
        "random_projection(base=calendar_features)",
        "dynamic_embedding(base=calendar_features)",
        "stream_stacking(combiner=calendar_features)",
        "pipeline(steps=[pca], base=calendar_features)",
        "stream_pipeline(steps=[filter_select], base=sliding_window(size='7D'))",
    ],
)
def test_a_wrapper_that_replaces_the_features_refuses_a_base_that_uses_time(spec):
    learner = get_default_registry().build_component(Learner, spec)
    with pytest.raises(Unsupported, match="does not pass the time on"):
        learner.check(TIMED_SCHEMA)


def test_the_combiner_of_stacking_has_no_time_feature_if_only_a_member_uses_time():
    learner = StreamStacking(members=[TimedSpy()], combiner=Spy())
    learner.check(TIMED_SCHEMA)
    learner.start(TIMED_SCHEMA, np.random.default_rng(0))
    assert learner.model.combiner.learner.schema.time_index is None


def test_only_the_members_that_use_time_get_it():
    learner = Voting(members=[TimedSpy(), Spy()])
    learner.start(TIMED_SCHEMA, np.random.default_rng(0))
    learner.learn_one(np.array([5.0, 1e9]), 1)
    timed_member, other_member = learner.model.members
    np.testing.assert_array_equal(timed_member.learner.X, [[5.0, 1e9]])
    np.testing.assert_array_equal(other_member.inner.learner.X, [[5.0]])
