"""Each learner check fails for a learner with the matching defect, and no other check does."""

import threading

import numpy as np
import pytest

from platform_core import BatchLearner, Capabilities, Learner, SpecError
from platform_core.conformance import assert_conforms, check
from platform_core.conformance.batch_learners import BatchLearnerChecks
from platform_core.conformance.common import ComponentChecks
from platform_core.conformance.learners import LearnerChecks


class DecayingPriorLearner(Learner):
    def start(self, schema, rng):
        self.class_weights = np.ones(schema.n_classes)
        self.row_count = 0
        self.rng = rng
        self.schema = schema

    def predict_proba_one(self, x):
        return self.class_weights / self.class_weights.sum()

    def learn_one(self, x, y, weight=1.0):
        self.class_weights *= 0.99
        self.class_weights[y] += weight
        self.row_count += 1


class BadName(DecayingPriorLearner):
    name = "my-prior"


class ChangingIdentity(DecayingPriorLearner):
    def identity(self):
        return np.random.random()


class Unnormalised(DecayingPriorLearner):
    def predict_proba_one(self, x):
        return self.class_weights * (1 if self.row_count else 1 / len(self.class_weights))


class NanAtFirst(DecayingPriorLearner):
    def predict_proba_one(self, x):
        return super().predict_proba_one(x) * (1 if self.row_count else np.nan)


class NanForAbsentClass(DecayingPriorLearner):
    def predict_proba_one(self, x):
        absent = self.row_count > 10 and self.class_weights[-1] <= 0.99**self.row_count * 1.001
        return super().predict_proba_one(x) * (np.nan if absent else 1)


class TwoClasses(DecayingPriorLearner):
    def start(self, schema, rng):
        super().start(schema, rng)
        self.class_weights = np.ones(2)


class FailsOnNan(DecayingPriorLearner):
    def learn_one(self, x, y, weight=1.0):
        super().learn_one(x, y, weight + 0 * x[0])


class FailsOnNominal(DecayingPriorLearner):
    def learn_one(self, x, y, weight=1.0):
        assert not self.schema.cardinalities.any()
        super().learn_one(x, y, weight)


class FailsOnUnlabelled(DecayingPriorLearner):
    def test_then_train(self, X, y):
        np.bincount(y)
        return super().test_then_train(X, y)


class MutatesInput(DecayingPriorLearner):
    def learn_one(self, x, y, weight=1.0):
        x *= 2
        super().learn_one(x, y, weight)


class GlobalRandomness(DecayingPriorLearner):
    def learn_one(self, x, y, weight=1.0):
        super().learn_one(x, y, weight * np.random.random())


class LeaksLabelsAfterWarmUp(DecayingPriorLearner):
    def test_then_train(self, X, y):
        before = self.row_count
        proba = super().test_then_train(X, y)
        late = (before + np.arange(len(y)) > 1600) & (y >= 0)
        proba[late] = 0.99 * proba[late] + 0.01 * np.eye(len(self.class_weights))[y[late]]
        return proba


class CentresOnBlockMean(DecayingPriorLearner):
    def test_then_train(self, X, y):
        proba = super().test_then_train(X, y)
        proba[:, 0] *= np.exp(np.nan_to_num(X[:, 1]) - np.nan_to_num(X[:, 1]).mean())
        return proba / proba.sum(axis=1, keepdims=True)


class EncodesTargetsOfBlock(DecayingPriorLearner):
    def test_then_train(self, X, y):
        proba = super().test_then_train(X, y)
        for is_in_category in (X[:, 1] > 0, X[:, 1] <= 0):
            proba[is_in_category, 1] *= 1 + np.count_nonzero(y[is_in_category] == 1)
        return proba / proba.sum(axis=1, keepdims=True)


class SmoothsBlocks(DecayingPriorLearner):
    def test_then_train(self, X, y):
        return (super().test_then_train(X, y) + 1 / len(self.class_weights)) / 2


class ResetsAfterBlock(DecayingPriorLearner):
    def test_then_train(self, X, y):
        proba = super().test_then_train(X, y)
        self.class_weights += 1
        return proba


class LearnsFromPredicting(DecayingPriorLearner):
    def predict_proba_one(self, x):
        self.class_weights[0] += 0.1
        return super().predict_proba_one(x)


class LearnsHalfABlock(DecayingPriorLearner):
    def learn(self, X, y, weights=None):
        super().learn(X[::2], y[::2], None if weights is None else weights[::2])


class StartsOnce(DecayingPriorLearner):
    def start(self, schema, rng):
        if not hasattr(self, "class_weights"):
            super().start(schema, rng)


class HoldsALock(DecayingPriorLearner):
    def start(self, schema, rng):
        super().start(schema, rng)
        self.lock = threading.Lock()


class LosesBlocksInPickle(DecayingPriorLearner):
    def test_then_train(self, X, y):
        self.had_block = True
        return super().test_then_train(X, y)

    def __getstate__(self):
        return vars(self) | ({"class_weights": self.class_weights + 1} if hasattr(self, "had_block") else {})


class IgnoresWeights(DecayingPriorLearner):
    def learn_one(self, x, y, weight=1.0):
        super().learn_one(x, y)


class TextFacts(DecayingPriorLearner):
    def facts(self):
        return {"mood": "good"}


class CentroidBatchLearner(BatchLearner):
    def start(self, schema, rng):
        self.n_classes = schema.n_classes

    def fit(self, X, y, weights=None):
        self.class_weights = np.bincount(y, weights, self.n_classes) + 0.01
        self.means = np.bincount(y, np.nan_to_num(X[:, 1]), self.n_classes) / self.class_weights

    def predict_proba(self, X):
        votes = self.class_weights / (1 + (np.nan_to_num(X[:, 1:2]) - self.means) ** 4)
        return votes / votes.sum(axis=1, keepdims=True)


def make_centroids_variant(fit=None, predict=None):
    """Return a subclass that calls `fit` after fitting and `predict` on its probabilities."""

    class CentroidsVariant(CentroidBatchLearner):
        def start(self, schema, rng):
            super().start(schema, rng)
            self.schema = schema
            self.previous_tables = []

        def fit(self, X, y, weights=None):
            super().fit(X, y, weights)
            if fit:
                fit(self, X, y)

        def predict_proba(self, X):
            return predict(self, X, super().predict_proba(X)) if predict else super().predict_proba(X)

    return CentroidsVariant


def refit_on_all(self, X, y):
    self.previous_tables.append((X, y))
    if len(self.previous_tables) > 1:
        CentroidBatchLearner.fit(self, *map(np.concatenate, zip(*self.previous_tables, strict=True)))


BROKEN_LEARNERS = [
    (BadName, {"name"}),
    (ChangingIdentity, {"copies"}),
    (Unnormalised, {"probabilities"}),
    (NanAtFirst, {"untrained", "probabilities"}),
    (NanForAbsentClass, {"late_class"}),
    (TwoClasses, {"multiclass"}),
    (FailsOnNan, {"missing_values"}),
    (FailsOnNominal, {"nominal_features"}),
    (FailsOnUnlabelled, {"unlabelled_rows"}),
    (MutatesInput, {"inputs_unmodified"}),
    (GlobalRandomness, {"same_seed"}),
    (LeaksLabelsAfterWarmUp, {"no_peeking", "rows_match_block"}),
    (CentresOnBlockMean, {"no_look_ahead", "rows_match_block"}),
    (EncodesTargetsOfBlock, {"no_look_ahead", "no_peeking", "rows_match_block"}),
    (SmoothsBlocks, {"rows_match_block"}),
    (ResetsAfterBlock, {"any_block_size"}),
    (LearnsFromPredicting, {"prediction_changes_nothing"}),
    (LearnsHalfABlock, {"predict_and_learn_apart"}),
    (StartsOnce, {"start_forgets"}),
    (HoldsALock, {"pickling"}),
    (LosesBlocksInPickle, {"habits_together"}),
    (IgnoresWeights, {"weights"}),
    (TextFacts, {"reports"}),
]
BROKEN_BATCH_LEARNERS = [
    (make_centroids_variant(predict=lambda self, X, proba: proba * 2), {"probabilities"}),
    (make_centroids_variant(predict=lambda self, X, proba: proba[:, :2]), {"multiclass"}),
    (make_centroids_variant(predict=lambda self, X, proba: proba + 0 * X[:, :1]), {"missing_values"}),
    (
        make_centroids_variant(lambda self, X, y: 1 / (self.schema.features[3].categories is None)),
        {"nominal_features"},
    ),
    (make_centroids_variant(lambda self, X, y: np.unique(y)[1]), {"absent_class"}),
    (make_centroids_variant(lambda self, X, y: X[:, 0].fill(0)), {"inputs_unmodified"}),
    (make_centroids_variant(predict=lambda self, X, proba: proba[::-1]), {"prediction_changes_nothing"}),
    (make_centroids_variant(lambda self, X, y: self.means.put(0, np.random.random())), {"same_seed"}),
    (make_centroids_variant(lambda self, X, y: setattr(self, "lock", threading.Lock())), {"pickling"}),
    (make_centroids_variant(refit_on_all), {"fit_forgets"}),
    (make_centroids_variant(CentroidBatchLearner.fit), {"weights"}),
]


@pytest.mark.parametrize(("learner", "expected_failures"), BROKEN_LEARNERS + BROKEN_BATCH_LEARNERS)
def test_a_defect_fails_the_matching_check(learner, expected_failures):
    report = check(learner)
    assert {failure.check for failure in report.failures} == expected_failures, report
    for failure in report.failures:
        is_general_exception = failure.check == "probabilities" and failure.message.startswith("it raised")
        assert failure.message and bool(failure.advice) != is_general_exception, report


def test_every_check_has_a_learner_that_breaks_it():
    covered_checks = set().union(*(expected_failures for _, expected_failures in BROKEN_LEARNERS))
    assert covered_checks == {*LearnerChecks.list_checks(), *ComponentChecks.list_checks()}
    assert set().union(*(expected_failures for _, expected_failures in BROKEN_BATCH_LEARNERS)) == {
        *BatchLearnerChecks.list_checks()
    }


@pytest.mark.parametrize("learner", [DecayingPriorLearner, CentroidBatchLearner])
def test_a_conforming_learner_passes_every_check(learner):
    assert {outcome.status for outcome in check(learner, advisory=False).outcomes} == {"passed"}


@pytest.mark.parametrize(
    ("learner", "limit"),
    [(TwoClasses, "multiclass"), (FailsOnNan, "missing_values"), (IgnoresWeights, "weights")],
)
def test_a_declared_limit_does_not_fail(learner, limit):
    assert_conforms(type("DeclaresLimit", (learner,), {"capabilities": Capabilities(**{limit: False})}))


def test_assert_conforms_reports_the_location_and_advice():
    with pytest.raises(AssertionError, match=r"(?s)IndexError.*test_learner_checks.py.*multiclass=False"):
        assert_conforms(TwoClasses)


def test_an_exception_on_every_input_is_reported_once_without_advice():
    class FailsToStart(DecayingPriorLearner):
        def start(self, schema, rng):
            raise KeyError("size")

    [failure] = check(FailsToStart).failures
    assert "KeyError" in failure.message
    assert not failure.advice


def test_an_attribute_without_an_annotation_gets_a_hint():
    class Unannotated(DecayingPriorLearner):
        member_count = 5

    with pytest.raises(SpecError, match="annotate it: `member_count: int"):
        Unannotated(member_count=3)
    for name in ("name", "start", "members"):
        with pytest.raises(SpecError, match="There are none"):
            Unannotated(**{name: 3})


def test_a_parameter_without_a_default_must_be_given():
    class Costly(DecayingPriorLearner):
        cost: float

    with pytest.raises(SpecError, match=r"costly\(cost=...\)"):
        check(Costly)
    assert_conforms(Costly(cost=2))
