"""Advisory checks that a learner's scores do not depend on the representation of the data."""

import numpy as np

from platform_core.conformance import invariance_data
from platform_core.conformance.checklist import CheckFailure, Checklist, CheckSkipped, expect_probabilities
from platform_core.conformance.invariance_data import Transformation
from platform_core.conformance.samples import add_time_column, append_row_times
from platform_core.contracts import BatchLearner, Method
from platform_core.schema import Floats, Ints

STREAM_TRAINING_ROWS = 1000
BATCH_TRAINING_ROWS = 400
SCORED_ROWS = 1000
SEED_COUNTS = (1, 4, 8)
"""A comparison uses more seeds only while it shows a difference."""
MIN_TOLERANCE = 0.05
"""The tolerance for Kappa and G-mean when their spread between seeds is smaller."""
COLLAPSE_FRACTION = 1 / 3
"""A score has collapsed when it has lost more than this fraction of its reference value."""


class InvarianceChecks(Checklist):
    """Each check compares Kappa and G-mean on a dataset with those on a transformation of it."""

    contract = Method
    failure_status = "warning"

    def check_feature_scale(self) -> str:
        """Standardise the features before computing distances or gradients, and use no absolute epsilon."""
        return self.compare_scores("feature_scale", invariance_data.rescale_features)

    def check_feature_order(self) -> str:
        """Treat every feature alike, whatever its index."""
        return self.compare_scores("feature_order", invariance_data.reverse_features)

    def check_constant_features(self) -> str:
        """Ignore features with zero variance, also when sampling features or counting them."""
        return self.compare_scores("constant_features", invariance_data.add_constant_features)

    def check_class_order(self) -> str:
        """Identify the minority class from the class counts, not from its index."""
        return self.compare_scores("class_order", invariance_data.rotate_classes)

    def check_many_features(self) -> str:
        """Sum log-likelihoods instead of multiplying densities, and scale kernel widths and step sizes with
        the number of features."""
        return self.compare_scores(
            "many_features",
            invariance_data.expand_features,
            invariance_data.scale_to_large_unit,
            collapse_only=True,
        )

    def check_sparse_features(self) -> str:
        """Bound each variance from below: a 0/1 column is often constant within one class."""
        return self.compare_scores("sparse_features", invariance_data.add_sparse_features, collapse_only=True)

    def check_feature_missing_for_class(self) -> str:
        """Do not give a class zero likelihood for a feature that was never observed in it."""
        return self.compare_scores(
            "feature_missing_for_class", invariance_data.add_feature_missing_for_class, collapse_only=True
        )

    def compare_scores(
        self,
        invariance: str,
        transformation: Transformation,
        reference: Transformation = invariance_data.apply_identity,
        *,
        collapse_only: bool = False,
    ) -> str:
        """Describe the scores under `reference` and `transformation`; raise `CheckFailure` if they differ.

        The scores are means over datasets. The tolerance is the largest change that a second learner seed
        causes on one of them. With `collapse_only`, a score may also rise, or fall by `COLLAPSE_FRACTION`.
        """
        if reason := self.component.collect_invariance_exemptions(self.component.arguments).get(invariance):
            raise CheckSkipped(f"it declares an exemption. {reason}")
        for seed_count in SEED_COUNTS:
            before = self.collect_scores(reference, seed_count)
            after = self.collect_scores(transformation, seed_count)
            tolerance = np.full(2, MIN_TOLERANCE)
            if seed_count > 1:
                reseeded = self.collect_scores(reference, seed_count, learner_seed=1)
                tolerance = np.maximum(tolerance, np.abs(before - reseeded).max(axis=0))
            deviation = (before - after).mean(axis=0)
            if collapse_only:
                tolerance = np.maximum(tolerance, COLLAPSE_FRACTION * before.mean(axis=0))
            else:
                deviation = np.abs(deviation)
            if (deviation <= tolerance).all():
                if before[:, 0].mean() < MIN_TOLERANCE:
                    raise CheckSkipped(
                        "its Kappa is near 0 on the reference data, so the comparison shows nothing."
                    )
                return _format_scores(before, after, tolerance)
        raise CheckFailure(_format_scores(before, after, tolerance))

    def collect_scores(
        self, transformation: Transformation, seed_count: int, learner_seed: int = 0
    ) -> Floats:
        """Return a row of scores for each of `seed_count` datasets. Each run is cached."""
        data_seeds = range(seed_count)
        return np.array(
            [self.call_cached(self.measure_scores, transformation, s, learner_seed) for s in data_seeds]
        )

    def measure_scores(self, transformation: Transformation, data_seed: int, learner_seed: int) -> Floats:
        """Return Kappa and G-mean on the last `SCORED_ROWS` rows of one run."""
        learner = self.component.clone()
        is_batch = isinstance(learner, BatchLearner)
        training_rows = BATCH_TRAINING_ROWS if is_batch else STREAM_TRAINING_ROWS
        rng = np.random.default_rng([data_seed, 1])
        data = transformation(invariance_data.generate_data(training_rows + SCORED_ROWS, 2, rng), rng)
        schema = data.schema
        X = np.ascontiguousarray(data.X)
        if learner.uses_time:
            schema = add_time_column(schema)
            X = append_row_times(X)
        learner.check(schema)
        learner.start(schema, np.random.default_rng([data_seed, 2, learner_seed]))
        if is_batch:
            learner.fit(X[:training_rows], data.y[:training_rows])
            proba = learner.predict_proba(X[training_rows:])
        else:
            proba = learner.test_then_train(X, data.y)[training_rows:]
        expect_probabilities(proba, SCORED_ROWS, schema.n_classes)
        return compute_scores(data.y[training_rows:], np.argmax(proba, axis=1), schema.n_classes)


def compute_scores(y: Ints, predicted: Ints, class_count: int) -> Floats:
    """Return Cohen's Kappa and the geometric mean of the recalls."""
    confusion = np.bincount(y * class_count + predicted, minlength=class_count**2).reshape(class_count, -1)
    chance_agreement = confusion.sum(axis=0) @ confusion.sum(axis=1) / len(y) ** 2
    kappa = (confusion.trace() / len(y) - chance_agreement) / (1 - chance_agreement)
    recalls = confusion.diagonal() / confusion.sum(axis=1)
    return np.array([kappa, recalls.prod() ** (1 / class_count)])


def _format_scores(before: Floats, after: Floats, tolerance: Floats) -> str:
    """`before` and `after` have a row per seed and a column per score."""
    columns = zip(("Kappa", "G-mean"), before.mean(axis=0), after.mean(axis=0), tolerance, strict=True)
    return ", ".join(
        f"{name} {old:.2f} -> {new:.2f} (tolerance {limit:.2f})" for name, old, new, limit in columns
    )
