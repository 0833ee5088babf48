"""Conformance checks shared by stream learners and batch learners."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from platform_core.conformance.checklist import Checklist, CheckSkipped, expect_probabilities
from platform_core.conformance.samples import Sample
from platform_core.errors import Unsupported
from platform_core.schema import Floats, Ints


class MethodChecks(Checklist):
    """Checks on one sample with all supported `data_conditions`; if it fails, on each separately."""

    default_sample: ClassVar[Sample]
    data_conditions: ClassVar[tuple[str, ...]]

    def compute_predictions(self, sample: Sample) -> Floats:
        """Return the learner's class probabilities on `sample`."""
        raise NotImplementedError

    def start_learner(self, sample: Sample, method: Any = None) -> Any:
        """Start `method`, by default a clone of the component, on the schema of `sample`."""
        method = method or self.component.clone()
        method.check(sample.schema)
        method.start(sample.schema, np.random.default_rng(1))
        return method

    def supports_sample(self, sample: Sample) -> bool:
        """Return False if `check` raises `Unsupported` for `sample`. Any other error propagates."""
        try:
            self.call_cached(self.component.check, sample.schema)
        except Unsupported:
            return False
        return True

    @cached_property
    def baseline_sample(self) -> Sample:
        """The supported sample with the fewest data conditions."""
        sample = self.default_sample.with_changes(has_time=self.component.uses_time)
        return sample if self.supports_sample(sample) else sample.with_changes(multiclass=True)

    @cached_property
    def combined_sample(self) -> Sample:
        """The sample with every data condition that the learner declares supported."""
        supported_conditions = [
            name
            for name in self.data_conditions
            if self.supports_sample(self.baseline_sample.with_changes(**{name: True}))
        ]
        return self.baseline_sample.with_changes(**dict.fromkeys(supported_conditions, True))

    @cached_property
    def sample(self) -> Sample:
        """`combined_sample` if the learner's predictions on it are valid, else `baseline_sample`."""
        return (
            self.combined_sample
            if self.is_successful(self.validate_predictions, self.combined_sample)
            else self.baseline_sample
        )

    def validate_predictions(self, sample: Sample) -> None:
        expect_probabilities(
            self.call_cached(self.compute_predictions, sample), sample.n_rows, sample.schema.n_classes
        )

    def expect_support(self, condition: str) -> None:
        """Expect valid predictions under `condition`, or skip if it is declared unsupported."""
        if not getattr(self.combined_sample, condition):
            raise CheckSkipped("the learner declares this input unsupported.")
        if self.sample != self.combined_sample:
            self.require_check(self.check_probabilities)
            self.call_cached(
                self.validate_predictions, self.baseline_sample.with_changes(**{condition: True})
            )

    def check_probabilities(self) -> None:
        """Return one probability for each of `schema.classes`: none negative or NaN, and summing to 1."""
        self.call_cached(self.validate_predictions, self.sample)
        single_condition_samples = (
            self.baseline_sample.with_changes(**{name: True})
            for name in self.data_conditions
            if getattr(self.combined_sample, name)
        )
        if self.sample != self.combined_sample and all(
            self.is_successful(self.validate_predictions, sample) for sample in single_condition_samples
        ):
            # The defect needs all conditions at once, so no other check reports it.
            self.call_cached(self.validate_predictions, self.combined_sample)

    def check_multiclass(self) -> None:
        """Support `schema.n_classes`, or declare `capabilities = Capabilities(multiclass=False)`."""
        self.expect_support("multiclass")

    def check_missing_values(self) -> None:
        """Support NaN in a row, or declare `capabilities = Capabilities(missing_values=False)`."""
        self.expect_support("missing_values")

    def check_nominal_features(self) -> None:
        """Support features with `categories`, whose values are indices, or raise `Unsupported` for such
        a schema in `check`."""
        self.expect_support("nominal")


def generate_nonuniform_weights(y: Ints) -> Floats:
    """Return instance weights that vary both between and within the classes of `y`."""
    return np.where(y == 1, 4.0, 0.5) * np.random.default_rng(0).uniform(0.3, 1.7, len(y))
