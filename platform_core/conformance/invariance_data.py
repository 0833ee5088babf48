"""The dataset of the invariance checks, and the transformations under which a learner's scores must hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from platform_core.schema import Feature, Floats, Ints, Schema

_CLASS_MEANS = np.array([[0, 0, 0, 0], [2.2, -1.6, 1, 0], [-1.5, -1.5, -2, 0]])
_SCALE_FACTORS = np.array([1e-6, 0.02, 1e3, 1e6])
_CONSTANTS = (0.0, 0.0, 1.0, 1.0, 0.1, -7.0, 2024.0, 1e9)
_WIDE_FEATURE_COUNT = 200
_LARGE_UNIT = 100.0
"""At this standard deviation, a product of `_WIDE_FEATURE_COUNT` Gaussian densities underflows."""


@dataclass(frozen=True)
class LabelledData:
    """Numeric features `X` and class indices `y`."""

    X: Floats
    y: Ints
    class_count: int

    @property
    def schema(self) -> Schema:
        features = tuple(Feature(f"x{index}") for index in range(self.X.shape[1]))
        classes = tuple(f"class{index}" for index in range(self.class_count))
        return Schema(features, classes, has_missing=bool(np.isnan(self.X).any()))


type Transformation = Callable[[LabelledData, np.random.Generator], LabelledData]


def generate_data(row_count: int, class_count: int, rng: np.random.Generator) -> LabelledData:
    """Generate stationary, overlapping Gaussian classes with 3 informative features and 1 noise feature.

    Each minority class has a prior of 15%.
    """
    minority_priors = [0.15] * (class_count - 1)
    y = rng.choice(class_count, row_count, p=[1 - sum(minority_priors), *minority_priors])
    return LabelledData(rng.normal(size=(row_count, 4)) + _CLASS_MEANS[y], y, class_count)


def apply_identity(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    return data


def rescale_features(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    """Scale the most informative feature by the smallest factor, and the noise feature by the largest."""
    return replace(data, X=data.X * _SCALE_FACTORS)


def reverse_features(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    return replace(data, X=data.X[:, ::-1])


def add_constant_features(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    return _prepend_columns(data, np.tile(_CONSTANTS, (len(data.y), 1)))


def rotate_classes(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    """Move the majority class from the first index to the last."""
    return replace(data, y=(data.y - 1) % data.class_count)


def scale_to_large_unit(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    return replace(data, X=data.X * _LARGE_UNIT)


def expand_features(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    """Return redundant noisy copies of the features, in the unit of `scale_to_large_unit`."""
    copies = np.tile(data.X, _WIDE_FEATURE_COUNT // data.X.shape[1])
    return scale_to_large_unit(replace(data, X=copies + rng.normal(scale=0.3, size=copies.shape)), rng)


def add_sparse_features(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    """Add 8 one-hot columns and 16 flags set in 0.3% of the rows, all independent of `y`."""
    row_count = len(data.y)
    one_hot = np.eye(8)[rng.integers(8, size=row_count)]
    return _prepend_columns(data, np.c_[one_hot, rng.random((row_count, 16)) < 0.003])


def add_feature_missing_for_class(data: LabelledData, rng: np.random.Generator) -> LabelledData:
    """Add a noise feature that is NaN in every row of the minority class 1."""
    return _prepend_columns(data, np.where(data.y == 1, np.nan, rng.normal(3, 1, len(data.y))))


def _prepend_columns(data: LabelledData, columns: Floats) -> LabelledData:
    return replace(data, X=np.c_[columns, data.X])
