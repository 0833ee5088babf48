"""Classification hardness of rows, and its bins (Liu et al. 2020)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints

HardnessFunction = Annotated[
    Literal["absolute", "squared", "cross_entropy"],
    Field(description="The hardness function: absolute error, squared error or cross-entropy."),
]
HardnessBinCount = Annotated[
    int, Field(ge=1, le=10_000, description="Number of equal-width bins over the range of hardness values.")
]


def compute_hardness(true_class_proba: Floats, function: str) -> Floats:
    """Return each row's hardness under the hardness `function`, from its `true_class_proba`."""
    if function == "cross_entropy":
        return -np.log(np.maximum(true_class_proba, 1e-7))
    return np.square(1 - true_class_proba) if function == "squared" else 1 - true_class_proba


def assign_bins(hardness: Floats, n_bins: int) -> Ints:
    """Return each row's index among `n_bins` equal-width bins that span the range of `hardness`.

    If all values are equal, every row is in bin 0.
    """
    low = hardness.min()
    high = hardness.max()
    scale = n_bins / (high - low) if high - low > 1e-12 else 0.0
    bins: Ints = ((hardness - low) * scale).astype(np.int64)
    return np.minimum(bins, n_bins - 1)
