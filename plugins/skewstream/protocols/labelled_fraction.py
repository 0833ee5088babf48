"""Prequential evaluation of semi-supervised learning with randomly labelled instances."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, cast

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Ints, Learner, Predictions, Protocol, Trial
from skewstream.fast.learner import CompiledLearner
from skewstream.protocols.blocks import GIVEN_LABEL_SHARE, evaluate_blocks
from skewstream.protocols.timed_labels import evaluate_with_timed_labels
from skewstream.tables.periodic import PeriodicLearner

_TRUSTED_LOOPS = (CompiledLearner.test_then_train, PeriodicLearner.test_then_train)


class LabelledFraction(Protocol):
    """Test each instance, then train on it with its label with probability `share`, otherwise unlabelled.

    The random draws depend only on the seed, so all learners receive the same labels.
    """

    family = "label access: semi-supervised"
    paper = "Aguiar, Krawczyk & Cano (2024)"
    supports_label_times = True

    share: Annotated[float, Field(ge=0, le=1, description="Probability that an instance is labelled.")] = 0.1
    warm_up: Annotated[int, Field(ge=0, le=10**9, description="Number of initial labelled instances.")] = 0

    def validate(self) -> None:
        if self.share == self.warm_up == 0:
            raise ValueError("with share=0 the learner needs a warm_up, or it gets no label.")

    def evaluate(self, trial: Trial) -> Iterator[Predictions]:
        n_released = 0

        def mask_labels(y: Ints, rows: Ints) -> Ints:
            nonlocal n_released
            labels = np.where((trial.rng.random(len(y)) < self.share) | (rows < self.warm_up), y, NO_LABEL)
            n_released += int(np.count_nonzero(labels != NO_LABEL))
            return labels

        if trial.stream.schema.label_time_column is not None:
            yield from evaluate_with_timed_labels(trial, mask_labels=mask_labels)
            return
        learner = cast(Learner, trial.learner)
        loop = type(learner).test_then_train
        # An overridden `test_then_train` could read the labels of rows that it has not yet predicted.
        loop = loop if loop in _TRUSTED_LOOPS else Learner.test_then_train
        n_rows = yield from evaluate_blocks(trial, partial(loop, learner), mask_labels)
        trial.facts[GIVEN_LABEL_SHARE] = n_released / max(1, n_rows)
