"""The online ensembles and wrappers: sampling rates, drift detectors, variants and Python base learners."""

import pickle

import numpy as np
import pytest

import skewstream as ss
from platform_core import NO_LABEL, Detector, Learner, Signal, SkewstreamError
from skewstream.learners.algorithm_level.naive_bayes import NaiveBayes
from skewstream.learners.online_ensembles.bagging import OOB
from support.rows import (
    RecordingLearner,
    create_schema,
    generate_drifting_rows,
    generate_mixed_rows,
    start_learner,
)

WITH_BASE = """oob uob online_bagging oba lb arf arfr srp csarf rose kue ouob osmote oada oadac2 orub smote_ob
    calmid micfoal c_smote vfc_smote irl drift_retrain""".split()  # noqa: SIM905
WITH_DETECTOR = "oba lb arf arfr srp csarf rose ouob oada calmid c_smote vfc_smote drift_retrain".split()  # noqa: SIM905


class PythonNaiveBayes(Learner):
    """Wraps `naive_bayes` in a plain Python learner."""

    def start(self, schema, rng):
        self.inner = start_learner("naive_bayes", schema)

    def predict_proba_one(self, x):
        return self.inner.predict_proba_one(x)

    def learn_one(self, x, y, weight=1.0):
        self.inner.learn_one(x, y, weight)


class ScheduledDetector(Detector):
    """Signals a warning from `warn_at` updates on, and drift at `drift_at`, after each start."""

    warn_at: int = 10**9
    drift_at: int = 300

    def start(self, schema, rng):
        self.seen = 0

    def update(self, x, y, proba):
        self.seen += 1
        if self.seen == self.drift_at:
            return Signal.DRIFT
        return Signal.WARNING if self.seen >= self.warn_at else Signal.STABLE


def measure_training_weights(spec, shares=(0.9, 0.1), n_rows=4000, **arguments):
    """Return the mean training weight per instance, indexed by member and class."""
    schema, X, y = generate_mixed_rows(n_rows, shares=shares)
    learner = start_learner(spec, schema, **{"base": RecordingLearner} | arguments)
    learner.learn(X, y)
    members = [member.learner for member in learner.model.members]
    weights = np.array([[member.get_class_weight(c) for c in range(len(shares))] for member in members])
    return weights / np.bincount(y)


def test_bagging_rates():
    assert measure_training_weights("online_bagging").mean(axis=0) == pytest.approx([1, 1], rel=0.06)
    assert measure_training_weights("lb", detector=None).mean(axis=0) == pytest.approx([6, 6], rel=0.03)
    assert measure_training_weights("oob(decay=0.998)").mean(axis=0) == pytest.approx([1, 9], rel=0.3)
    assert measure_training_weights("uob(decay=0.998)", n_rows=20_000)[:, 0].mean() == pytest.approx(
        1 / 9, rel=0.3
    )


def test_wang_pineau_bagging_rates():
    resampling_rates = np.arange(1, 11) / 10
    np.testing.assert_allclose(
        measure_training_weights("ouob", (0.5, 0.5), detector=None),
        np.c_[resampling_rates, 2 * resampling_rates],
        atol=0.12,
    )
    np.testing.assert_allclose(
        measure_training_weights("osmote(positive_rate=3)", (0.5, 0.5), detector=None),
        [[1, 3]] * 10,
        atol=0.15,
    )
    assert len(measure_training_weights("ouob(variant=survey)", n_rows=50)) == 20


def test_boosting_balances_the_weights_of_errors_and_correct_predictions():
    # The members always misclassify class 1.
    weights = measure_training_weights("oada(n_members=2)", detector=None, n_rows=20_000) * [0.9, 0.1]
    training_probability = 1 - np.exp(-1)  # P(k > 0); if k = 0, the rate stays 1
    assert weights[1] == pytest.approx(
        training_probability / 2 + (1 - training_probability) * np.array([0.9, 0.1]), rel=0.08
    )


@pytest.mark.parametrize(
    ("settings", "votes"), [("", [1, 2]), ("weighted_vote=true", [np.log(9), 2 * np.log(1.5)])]
)
def test_boosted_members_vote_only_if_better_than_chance(settings, votes):
    learner = start_learner(f"oada(n_members=4, {settings})", create_schema(1), base=RecordingLearner)
    for m, (answer, accuracy) in enumerate([(0, 0.9), (1, 0.6), (1, 0.6), (0, 0.3)]):
        learner.model.members[m].learner.proba = np.eye(2)[answer]
        learner.model.weight_sums[m].correct = accuracy
        learner.model.weight_sums[m].wrong = 1 - accuracy
    np.testing.assert_allclose(learner.predict_proba_one(np.zeros(1)), votes / np.sum(votes))


def test_rusboost_samples_three_negatives_per_positive_except_in_the_survey_variant():
    for variant, low, high in (("default", 2.4, 3.6), ("survey", 0.08, 0.25)):
        negatives, positives = measure_training_weights(
            "orub(n_members=1)", (0.99, 0.01), 40_000, variant=variant, detector=None
        )[0]
        assert low < negatives * 99 / positives < high


def test_feature_subsets_are_independent_except_in_the_survey_variant():
    schema, X, y = generate_mixed_rows(5, n_numeric=10, cardinalities=())

    def get_root_features(variant):
        learner = start_learner("arf", schema, variant=variant)
        learner.learn(X, y)
        return {
            frozenset(j for j in m.model.observers.numeric[0].tolist() if j >= 0)
            for m in learner.model.members
        }

    assert get_root_features("survey") == {frozenset({5, 8, 7, 3, 4})}
    assert len(get_root_features("default")) > 5
    assert {len(features) for features in get_root_features("default")} == {6}
    assert (
        len({member.model.visible.tobytes() for member in start_learner("srp", schema).model.members}) == 10
    )
    for member in start_learner("rose(variant=survey)", schema).model.members:
        visible = np.flatnonzero(member.model.visible)
        assert set(visible) == set([5, 1, 4, 0, 6, 9, 3, 7, 8, 2][: len(visible)])


@pytest.mark.parametrize("name", ["arf", "srp", "rose", "kue", "csarf"])
@pytest.mark.parametrize("variant", ["default", "survey"])
def test_subspace_ensembles_learn_from_a_single_feature(name, variant):
    schema, X, y = generate_mixed_rows(3000, n_numeric=1, cardinalities=(), shares=(0.5, 0.5))
    proba = start_learner(name, schema, variant=variant).test_then_train(X, y)
    assert np.mean(proba[-1000:].argmax(axis=1) == y[-1000:]) > 0.68


@pytest.mark.parametrize("name", WITH_BASE)
def test_python_and_compiled_base_learners_agree(name):
    schema, X, y = generate_mixed_rows(1200, missing=0.05)
    size_arguments = {"n_members": 2} if "n_members" in start_learner(name, schema).arguments else {}
    compiled, python = (
        start_learner(name, schema, base=base, **size_arguments).test_then_train(X, y)
        for base in (NaiveBayes, PythonNaiveBayes)
    )
    # A compiled model can abstain, where a Python learner returns equal probabilities.
    assert np.mean(compiled.argmax(axis=1) == python.argmax(axis=1)) > 0.97


@pytest.mark.parametrize("name", WITH_DETECTOR)
def test_drift_signals_of_a_custom_detector_become_events(name):
    schema, X, y = generate_mixed_rows(1200)
    # rose reports drift when a warning starts a background ensemble.
    parameter = "warning_detector" if name == "rose" else "detector"
    without_drift, with_drift = (
        start_learner(name, schema, **{parameter: ScheduledDetector(drift_at=time)}) for time in (10**9, 250)
    )
    for learner in (without_drift, with_drift):
        learner.learn(X, y)
    assert not without_drift.events()
    assert {event.kind for event in with_drift.events()} == {"drift"}
    assert with_drift.events()[0].instance >= 250


@pytest.mark.parametrize(
    "name", ["oba", "lb", "arf", "srp", "rose", "kue", "oada(watch_errors=true)", "ouob"]
)
def test_recovery_from_a_reversal(name):
    schema, X, y = generate_drifting_rows(16_000)
    assert (
        np.mean(
            start_learner(name, schema).test_then_train(X, y)[11_000:12_000].argmax(axis=1)
            == y[11_000:12_000]
        )
        > 0.9
    )


@pytest.mark.parametrize("name", [*WITH_BASE, "hat", "esos_elm"])
def test_a_learner_pickled_during_drift_continues_identically(name):
    schema, X, y = generate_drifting_rows(6000)
    learner = start_learner(name, schema)
    learner.learn(X[:3200], y[:3200])
    restored = pickle.loads(pickle.dumps(learner))
    np.testing.assert_array_equal(
        restored.test_then_train(X[3200:], y[3200:]), learner.test_then_train(X[3200:], y[3200:])
    )
    assert restored.events() == learner.events()


def test_resetting_a_nested_ensemble_resets_all_members():
    schema, X, y = generate_mixed_rows(350)
    learner = start_learner(
        "drift_retrain", schema, base=OOB(base=RecordingLearner(), n_members=2), detector=ScheduledDetector()
    )
    learner.learn(X, y)
    for member in learner.model.model.members:
        assert 20 < len(member.learner.training_calls) <= 51


def test_drift_retrain_promotes_the_model_trained_since_the_warning():
    schema, X, y = generate_mixed_rows(310)
    learner = start_learner(
        "drift_retrain", schema, base=RecordingLearner, detector=ScheduledDetector(warn_at=250)
    )
    learner.learn(X, y)
    np.testing.assert_array_equal([x for x, _, _ in learner.model.model.learner.training_calls], X[249:])
    assert learner.events() == ((250, "warning"), (300, "drift"))


@pytest.mark.parametrize("name", ["c_smote", "oob(n_members=1)"])
def test_a_python_base_sees_unlabelled_rows(name):
    class ObservingRecorder(RecordingLearner):
        def observe_one(self, x):
            self.training_calls.append(x[0])

    learner = start_learner(name, create_schema(1), base=ObservingRecorder)
    learner.learn(np.array([[3.0], [4.0]]), np.full(2, NO_LABEL))
    inner = learner.model.base if name == "c_smote" else learner.model.members[0]
    assert inner.learner.training_calls == [3, 4]


def test_a_nested_learner_inherits_the_variant_unless_it_sets_one():
    for spec, inherits in (
        ("c_smote(variant=survey)", True),
        ("c_smote(variant=survey, base=arf(variant=default))", False),
    ):
        assert start_learner(spec, create_schema(5)).model.base.members[0].model.fixed_seed == inherits


def test_python_overrides_of_a_compiled_learner_are_called():
    class LabelFlippingNaiveBayes(NaiveBayes):
        def learn_one(self, x, y, weight=1.0):
            super().learn_one(x, 1 - y, weight)

    schema, X, y = generate_mixed_rows(500, shares=(0.5, 0.5))
    for learner in (
        start_learner(LabelFlippingNaiveBayes, schema),
        start_learner("oob", schema, base=LabelFlippingNaiveBayes),
    ):
        assert np.mean(learner.test_then_train(X, y).argmax(axis=1) == y) < 0.3


@pytest.mark.parametrize(("answer", "message"), [([0.5], "1 probabilities for 2"), ([-1, 2], "negative")])
def test_malformed_member_probabilities_raise_a_specific_error(answer, message):
    class MalformedOutputLearner(RecordingLearner):
        def predict_proba_one(self, x):
            return answer

    with pytest.raises(SkewstreamError, match=message):
        start_learner("oob", create_schema(1), base=MalformedOutputLearner).predict_proba_one(np.zeros(1))


def test_a_two_class_method_is_skipped_also_as_a_member():
    summary = ss.run("random_rbf(n_classes=3, length=500)", ["orub", "oob(base=c_smote)"]).summary()
    assert summary.status.tolist() == ["skipped"] * 2
    assert summary.error.str.contains("two classes only").all()


class UnlabelledRowRecorder(RecordingLearner):
    def observe_one(self, x):
        self.training_calls.append((x, NO_LABEL, 0.0))


@pytest.mark.parametrize("name", ["oob", "arf", "rose", "kue"])
def test_members_see_unlabelled_rows(name):
    schema, X, _ = generate_mixed_rows(3)
    learner = start_learner(name, schema, base=UnlabelledRowRecorder(), n_members=2)
    learner.learn(X, np.full(3, NO_LABEL))
    for member in learner.model.members:
        while not hasattr(member, "learner"):
            member = getattr(member, "model", None) or member.inner
        assert [y for _, y, _ in member.learner.training_calls] == [NO_LABEL] * 3


@pytest.mark.parametrize("name", ["variable_uncertainty", "micfoal"])
def test_the_base_of_an_active_learner_observes_unlabelled_rows(name):
    schema, X, _ = generate_mixed_rows(3)
    learner = start_learner(name, schema, base=UnlabelledRowRecorder())
    learner.learn(X, np.full(3, NO_LABEL))
    assert [y for _, y, _ in learner.model.base.learner.training_calls] == [NO_LABEL] * 3
