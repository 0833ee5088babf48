"""A row's feature values in the layout that a tree's leaves use."""

import numpy as np

from platform_core import Floats
from skewstream.fast.lanes import padded
from skewstream.fast.structs import Indices, Struct


class FeatureCache(Struct):
    """The numeric and nominal values of one row, filled by `FeatureObservers.read_features`."""

    key: int
    """Identifies the cached row and the feature layout."""
    numeric: Floats
    """Padded to a multiple of `LANES`. Missing values and padding are NaN."""
    n_nominal: int
    """The number of nominal values that are not missing. Each has one item in the arrays below."""
    features: Indices
    values: Indices
    feature_offsets: Indices
    """The offset of each feature's first row within a block of `CategoryCounts`."""
    value_offsets: Indices
    """The offset of each value's row within that block."""

    def __init__(self, n_features: int) -> None:
        self.numeric = np.zeros(padded(n_features))
        self.features = np.zeros(n_features, np.uint32)
        self.values = np.zeros(n_features, np.uint32)
        self.feature_offsets = np.zeros(n_features, np.uint32)
        self.value_offsets = np.zeros(n_features, np.uint32)
