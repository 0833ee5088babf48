"""Prequential (test-then-train) evaluation."""

from collections.abc import Iterator
from typing import ClassVar, cast

from platform_core import Learner, Predictions, Protocol, Trial
from skewstream.protocols.blocks import evaluate_blocks
from skewstream.protocols.timed_labels import evaluate_with_timed_labels


class Prequential(Protocol):
    """Prequential evaluation: predict each instance, then learn it at once, or at its label time if any."""

    family = "evaluation: protocols"
    paper = "Gama, Sebastião & Rodrigues (2013)"
    supports_label_times = True
    has_immediate_labels: ClassVar[bool] = True
    """Without label times, each label precedes the next prediction, so runs record `no_change_accuracy`."""

    def evaluate(self, trial: Trial) -> Iterator[Predictions]:
        if trial.stream.schema.label_time_column is None:
            yield from evaluate_blocks(trial, cast(Learner, trial.learner).test_then_train)
        else:
            yield from evaluate_with_timed_labels(trial)
