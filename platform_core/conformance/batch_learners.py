"""Conformance checks of batch learners."""

import numpy as np

from platform_core.conformance.checklist import (
    CheckSkipped,
    copy_by_pickling,
    expect_probabilities,
    expect_same,
    expect_true,
    find_differing_rows,
)
from platform_core.conformance.methods import MethodChecks, generate_nonuniform_weights
from platform_core.conformance.samples import Sample
from platform_core.contracts import BatchLearner
from platform_core.schema import Block, Floats


class BatchLearnerChecks(MethodChecks):
    contract = BatchLearner
    default_sample = Sample(120)
    data_conditions = ("multiclass", "nominal", "missing_values")

    def fit_learner(self, sample: Sample) -> tuple[BatchLearner, Block]:
        learner = self.start_learner(sample)
        table = sample.generate_block()
        learner.fit(*table)
        return learner, table

    def compute_predictions(self, sample: Sample) -> Floats:
        return np.array(
            self.call_cached(self.fit_learner, sample)[0].predict_proba(_generate_test_features(sample))
        )

    @property
    def fitted_learner(self) -> BatchLearner:
        self.require_check(self.check_probabilities)
        return self.call_cached(self.fit_learner, self.sample)[0]

    def expect_reference_predictions(self, learner: BatchLearner, description: str) -> None:
        expect_same(
            self.call_cached(self.compute_predictions, self.sample),
            learner.predict_proba(_generate_test_features(self.sample)),
            description,
        )

    def check_absent_class(self) -> None:
        """Return a column for each of `schema.classes`, even if a class is absent from the training data."""
        self.require_check(self.check_probabilities)
        X, y = self.sample.generate_block()
        for row_mask in (y == 0, y != 1)[: self.sample.schema.n_classes - 1]:
            learner = self.start_learner(self.sample)
            learner.fit(X[row_mask], y[row_mask])
            expect_probabilities(learner.predict_proba(X), len(y), self.sample.schema.n_classes)

    def check_inputs_unmodified(self) -> None:
        """Other learners get the same arrays. Work on a copy: `X = X.copy()`."""
        X = _generate_test_features(self.sample)
        self.fitted_learner.predict_proba(X)
        expect_same(_generate_test_features(self.sample), X, "predict_proba changed the features")
        for original, passed in zip(
            self.sample.generate_block(), self.call_cached(self.fit_learner, self.sample)[1], strict=True
        ):
            expect_same(original, passed, "fit modified X or y")

    def check_prediction_changes_nothing(self) -> None:
        """In `predict_proba`, change no state, draw no random numbers, and treat each row by itself."""
        self.expect_reference_predictions(self.fitted_learner, "a second call differs")
        subset_proba = self.fitted_learner.predict_proba(_generate_test_features(self.sample)[:3])
        expect_same(
            self.call_cached(self.compute_predictions, self.sample)[:3],
            subset_proba,
            "predictions for a subset of the rows differ",
        )

    def check_same_seed(self) -> None:
        """Draw all randomness from the `rng` that `start` gets, and seed libraries from it."""
        self.require_check(self.check_prediction_changes_nothing)
        self.expect_reference_predictions(self.fit_learner(self.sample)[0], "two fits differ")

    def check_pickling(self) -> None:
        """Keep all state in attributes that can be pickled: no open files, locks or generator objects."""
        self.require_check(self.check_prediction_changes_nothing)
        self.expect_reference_predictions(copy_by_pickling(self.fitted_learner), "the copy differs")

    def check_fit_forgets(self) -> None:
        """Reset the model in each call of `fit`."""
        self.require_check(self.check_same_seed)
        X, y = self.sample.generate_block()
        learner = self.start_learner(self.sample)
        learner.fit(X.copy(), (y + 1) % self.sample.schema.n_classes)
        learner.fit(X, y)
        # A tolerance is needed because the first fit has advanced the random generator.
        proba = learner.predict_proba(_generate_test_features(self.sample))
        mean_difference = np.abs(proba - self.call_cached(self.compute_predictions, self.sample)).mean()
        expect_true(
            mean_difference < 0.15,
            f"after an earlier fit, the probabilities differ by {mean_difference:.2f} on average.",
        )

    def check_weights(self) -> None:
        """Use `weights` in `fit`, or declare `capabilities = Capabilities(weights=False)`."""
        self.require_check(self.check_probabilities)
        X, y = self.sample.generate_block()
        learner = self.start_learner(self.sample)
        learner.fit(X, y, generate_nonuniform_weights(y))
        proba = learner.predict_proba(_generate_test_features(self.sample))
        expect_probabilities(proba, len(y), self.sample.schema.n_classes)
        if not self.component.capabilities.weights:
            raise CheckSkipped("the learner declares that it ignores weights.")
        changed = find_differing_rows(proba, self.call_cached(self.compute_predictions, self.sample))
        expect_true(len(changed), "fit gives the same predictions with and without weights.")


def _generate_test_features(sample: Sample) -> Floats:
    return sample.with_changes(seed=1).generate_block().X
