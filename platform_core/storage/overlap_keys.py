"""Keys that tables share if they start with the same rows, whatever their names, units and column order."""

import hashlib
import zlib
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from platform_core.schema import Block, Schema

PREFIX_ROWS = 256
_MAX_KEYS = 8
_MIN_COMPRESSED_BYTES = 48
"""A more regular column, such as a counter, a calendar field or a rare flag, also occurs in other data."""


def compute_overlap_keys(schema: Schema, prefix: Block) -> list[str]:
    """Return digests of the labels in `prefix`, each combined with the pattern of one irregular feature.

    Labels alone would not do: rare, sorted and cyclic ones recur by chance, and generators share theirs.
    """
    labels = _renumber_by_appearance(prefix.y).tobytes()
    patterns = {}
    for feature, column in zip(schema.features, prefix.X.T, strict=True):
        values = column if feature.categories is None else _renumber_by_appearance(column)
        # Whether a value exceeds the previous one depends on neither the unit nor the origin.
        pattern = ((values[1:] > values[:-1]) + 2 * (values[1:] < values[:-1])).astype(np.uint8).tobytes()
        patterns[hashlib.sha256(labels + pattern).hexdigest()[:16]] = pattern
    # The smallest digests are a MinHash sample, so tables with mostly equal columns share some.
    keys = (key for key in sorted(patterns) if len(zlib.compress(patterns[key])) >= _MIN_COMPRESSED_BYTES)
    return list(islice(keys, _MAX_KEYS))


def _renumber_by_appearance(codes: NDArray[np.float64] | NDArray[np.int64]) -> NDArray[np.int64]:
    """Replace each of `codes` with the index of its first occurrence."""
    _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first_indices[inverse].astype(np.int64)
