"""Parameter types and class statistics shared by wrappers and cost-sensitive stream learners."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from platform_core import Method, Schema, Unsupported
from skewstream.fast.counters import ClassSizes, Scorecard
from skewstream.fast.jit import inline
from skewstream.fast.structs import inlined
from skewstream.fast.votes import largest

ClassWindow = Annotated[
    int, Field(ge=1, le=100_000, description="The number of most recent instances stored per class.")
]
UpdateChunkSize = Annotated[int, Field(ge=1, description="The number of labelled instances per chunk.")]
StepSize = Annotated[float, Field(gt=0, le=10, description="The learning rate of gradient descent.")]
ScoreWindow = Annotated[
    int,
    Field(
        ge=1, le=1_000_000, description="The number of most recent predictions on which a model is evaluated."
    ),
]


class ClassCosts(ClassSizes):
    """Time-decayed class sizes, initialised to 0 so that their ratios are unbiased from the start."""

    def __init__(self, n_classes: int, decay: float) -> None:
        super().__init__(n_classes, decay)
        self.shares[:] = 0.0

    @inlined
    def get_size(self, c: int) -> float:
        """Return the size of class `c` in instances; at least 1, which bounds an absent class's cost."""
        return max(1.0, float(self.shares[c]) / (1 - self.decay))

    @inlined
    def compute_cost(self, c: int) -> float:
        """Return the size of the largest class divided by the size of class `c`."""
        return max(1.0, largest(self.shares) / (1 - self.decay)) / self.get_size(c)


@inline
def compute_balanced_accuracy(scorecard: Scorecard) -> float:
    """Return the mean recall over the classes present in `scorecard`, or 0 if it is empty."""
    recall_sum = 0.0
    present_class_count = 0
    for c in range(len(scorecard.actual_counts)):
        if scorecard.actual_counts[c]:
            recall_sum += scorecard.recall(c)
            present_class_count += 1
    return recall_sum / max(1, present_class_count)


def to_binary_schema(schema: Schema) -> Schema:
    """Return `schema` with two classes, for the members of a binary decomposition."""
    return replace(schema, classes=("first", "second"))


def reject_time_use(wrapper: Method, inner: Method) -> None:
    """Raise `Unsupported` if `inner` uses time. `wrapper` replaces the features, of which the time is one."""
    if inner.uses_time:
        raise Unsupported(
            f"{inner.name} uses each row's time, but {wrapper.name} replaces the features and does not pass "
            f"the time on. Put {wrapper.name} inside it, or use a learner that does not use time."
        )
