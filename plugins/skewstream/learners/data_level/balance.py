"""Parameter types and arithmetic shared by the wrappers that oversample until two classes are balanced."""

from typing import Annotated

from pydantic import Field

from skewstream.fast.jit import inline

TargetShare = Annotated[
    float,
    Field(
        gt=0,
        le=0.5,
        description="The fraction τ of the instances to which the minority class is oversampled.",
    ),
]
LabelDelta = Annotated[
    float,
    Field(gt=0, lt=1, description="The confidence parameter δ of the ADWIN that monitors the class labels."),
]
MaxWindow = Annotated[int, Field(ge=1, description="The maximum number of instances stored.")]


@inline
def compute_minority_deficit(
    negative_count: float, positive_count: float, target_share: float
) -> tuple[int, int]:
    """Return the minority class, and the number of instances it needs to reach `target_share`."""
    minority_count = min(negative_count, positive_count)
    majority_count = max(negative_count, positive_count)
    deficit = target_share * majority_count / (1 - target_share) - minority_count
    return int(positive_count < negative_count), max(0, int(deficit + 1 - 1e-9))
