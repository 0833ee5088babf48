"""The contracts of preprocessing steps."""

import numpy as np

from platform_core.component import Component
from platform_core.schema import Block, Floats, Ints, Schema


class Transformer(Component):
    """Base class of preprocessing steps. Subclass `Resampler` or `FeatureMap` instead."""

    kind = "transformer"


class Resampler(Transformer):
    """Base class of oversampling and undersampling methods. They never receive test rows."""

    def resample(self, schema: Schema, X: Floats, y: Ints, rng: np.random.Generator) -> Block:
        """Return the resampled training set.

        Args:
            schema: The schema of the rows.
            X: Feature values of shape (n_rows, n_features).
            y: The class indices.
            rng: The only permitted source of randomness.
        """
        raise NotImplementedError


class FeatureMap(Transformer):
    """Base class of feature selection and extraction, fitted on training rows and applied to all rows."""

    def fit(self, schema: Schema, X: Floats, y: Ints, rng: np.random.Generator) -> Schema:
        """Fit the mapping on training rows.

        Args:
            schema: The schema of the input.
            X: Feature values of shape (n_rows, n_features).
            y: The class indices.
            rng: The only permitted source of randomness.

        Returns:
            The schema of the output of `transform`.
        """
        raise NotImplementedError

    def transform(self, X: Floats) -> Floats:
        """Return the output features for each row of `X`, which has the schema passed to `fit`."""
        raise NotImplementedError
