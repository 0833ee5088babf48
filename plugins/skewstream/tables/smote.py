"""SMOTE interpolation (Chawla et al. 2002) for rows with nominal features and missing values."""

import numpy as np

from platform_core import Floats, Ints, Schema, record_fallback
from skewstream.tables.encoding import Encoding
from skewstream.tables.neighbours import nearest


def smote_rows(
    schema: Schema,
    X: Floats,
    count: int,
    rng: np.random.Generator,
    k: int = 5,
    encoding: Encoding | None = None,
    seeds: Ints | None = None,
) -> Floats:
    """Generate synthetic rows, each interpolated between a seed row and one of its nearest neighbours.

    A nominal value, or a value that is missing at either endpoint, is copied from the nearer endpoint. If `X`
    has only one row, that row is duplicated.

    Args:
        schema: The schema of `X`.
        X: The rows of one class.
        count: The number of rows to generate.
        rng: The random generator.
        k: The number of nearest neighbours in `X` from which the second endpoint is drawn.
        encoding: The encoding in which distances are measured, usually that of the whole table. By default it
            is fitted on `X`.
        seeds: The indices of the rows that may be seed rows. By default, all rows.

    Returns:
        `count` synthetic rows, or none if `X` is empty.
    """
    if count <= 0 or len(X) == 0:
        return X[:0]
    seed_rows = rng.integers(len(X), size=count) if seeds is None else rng.choice(seeds, count)
    if len(X) == 1:
        record_fallback("smote_copied_rows", count)
        return X[seed_rows]
    _, neighbours = nearest((encoding or Encoding(schema, X)).encode(X), k, rng)
    start = X[seed_rows]
    end = X[neighbours[seed_rows, rng.integers(neighbours.shape[1], size=count)]]
    gap = rng.random((count, 1))
    with np.errstate(invalid="ignore"):
        interpolated = start + gap * (end - start)
    is_copied = (schema.cardinalities > 0) | ~np.isfinite(interpolated)
    if not is_copied.any():
        return interpolated
    return np.where(is_copied, np.where(gap < 0.5, start, end), interpolated)
