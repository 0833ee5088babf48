"""Measures the traits of a stream in bounded time and memory."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from platform_core import NO_LABEL, DataError, Floats, Ints, Stream
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.reporters.statistics.intervals import compute_count_bounds
from skewstream.survey.recommendation.profile import RatioChange, StreamTraits

MAX_ROWS = 2_000_000
MAX_CELLS = 100_000_000
MAX_FEATURES = 500
"""For a stream with more features, the trees use an evenly spaced subset of this size."""
MAX_SEGMENTS = 10
_SAMPLE_ROWS = 24_000
_SAMPLE_CELLS = 1_500_000
_MIN_CLASS_ROWS = 10
"""The minimum number of rows of a class in a segment for the trees to be scored on it."""
_DRIFT_Z_SCORE = 3.0
_MIN_RECALL_LOSS = 0.02
_MIN_COUNT_RATIO = 1.5


@dataclass(frozen=True)
class Measurement:
    profile: StreamTraits
    remarks: dict[str, str]
    """Details of the measurement, by trait."""


class _TransferScores(NamedTuple):
    """Macro-averaged recall of trees that were each trained on one segment of the stream."""

    in_segment_recall: float
    recall_loss: float
    standard_error: float
    n_classes: int


def measure_stream(stream: Stream) -> Measurement:
    """Measure the class imbalance, concept drift and difficulty of `stream`.

    Raises `DataError` if the rows that are read contain fewer than two classes.
    """
    schema = stream.schema
    y, is_complete = _read_labels(stream)
    sizes = np.bincount(y[y != NO_LABEL], minlength=schema.n_classes)
    extent = f"{'' if is_complete else 'the first '}{len(y):,} rows"
    if np.count_nonzero(sizes) < 2:
        raise DataError(f"{stream.label} has fewer than two classes in {extent}, so it cannot be measured.")
    ratio, change, ratios = _measure_imbalance(y)
    minority_class = int(np.where(sizes > 0, sizes, len(y)).argmin())
    n_nominal = np.count_nonzero(schema.cardinalities)
    remarks = {
        "classes": f"{np.count_nonzero(sizes):,} seen in {extent}",
        "ratio": ("" if change == "steady" else "the mean over time; in all, ")
        + f"the rarest class, {schema.classes[minority_class]!r}, has {sizes[minority_class]:,} rows",
        "ratio_change": "" if change == "steady" else f"from {ratios.min():,.0f}:1 to {ratios.max():,.0f}:1",
        "features": f"{n_nominal:,} nominal" + (", some values missing" if schema.has_missing else ""),
    }
    profile = StreamTraits.model_construct(
        classes=schema.n_classes, ratio=round(ratio, 2), ratio_change=change, features=schema.n_features
    )
    transfer = _measure_transfer(stream, y)
    if transfer is None:
        return Measurement(profile, remarks | dict.fromkeys(("drift", "difficulty"), "too few rows to tell"))
    recall, loss, error, n_classes = transfer
    has_drift = loss > max(_MIN_RECALL_LOSS, _DRIFT_Z_SCORE * error)
    difficulty = round(min(1.0, (1 - recall) / (1 - 1 / n_classes)), 3)
    remarks["difficulty"] = f"a tree has a mean recall of {recall:.2f} in the part that it learnt from"
    remarks["drift"] = f"a tree loses {loss:z.2f} ± {error:.2f} of mean recall in the other parts"
    result = {"drift": "yes" if has_drift else "no", "difficulty": difficulty}
    return Measurement(profile.model_copy(update=result), remarks)


def _read_labels(stream: Stream) -> tuple[Ints, bool]:
    """Return the labels of the first rows, up to the size limits, and whether they cover the whole stream."""
    limit = min(MAX_ROWS, MAX_CELLS // max(1, stream.schema.n_features))
    blocks = [np.empty(0, np.int64)]
    n_seen = 0
    for _, y in stream.blocks(stream.schema.block_rows):
        if n_seen >= limit:
            return np.concatenate(blocks), False
        blocks.append(y)
        n_seen += len(y)
    return np.concatenate(blocks), True


def _measure_imbalance(y: Ints) -> tuple[float, RatioChange, Floats]:
    """Return the typical imbalance ratio, the type of its change, and its value in each segment."""
    classes, labels = np.unique(y[y != NO_LABEL], return_inverse=True)
    segments = np.array_split(labels, min(2 * MAX_SEGMENTS, len(labels) // 100 + 1))
    counts = np.array([np.bincount(segment, minlength=len(classes)) for segment in segments])
    # In a segment with one class, the minority class is assumed to have one row.
    smallest = np.array([row[row > 0].min() if np.count_nonzero(row) > 1 else 1 for row in counts])
    ratios = counts.max(axis=1) / smallest
    low, high = compute_count_bounds(counts)
    if not (low.max(axis=0) > _MIN_COUNT_RATIO * high.min(axis=0)).any():
        sizes = counts.sum(axis=0)
        return float(sizes.max() / sizes.min()), "steady", ratios
    majority_classes = counts.argmax(axis=1)
    dominates = (
        low.max(axis=1)[:, None] > _MIN_COUNT_RATIO * high[:, majority_classes]
    )  # [i, j]: majority of i over j's
    return (
        float(np.exp(np.log(ratios).mean())),
        "flipping" if (dominates & dominates.T).any() else "changing",
        ratios,
    )


def _measure_transfer(stream: Stream, y: Ints) -> _TransferScores | None:
    """Train a tree on each segment and score it on all segments. Return None if there are too few rows.

    Recall is computed per class, so a change of class proportions alone does not count as concept drift.
    """
    schema = stream.schema
    columns = np.linspace(0, schema.n_features - 1, min(schema.n_features, MAX_FEATURES)).astype(int)
    rows, segment_ids, is_test = _sample_rows(y, min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(columns))))
    classes, labels = np.unique(y[rows], return_inverse=True)
    if len(classes) < 2 or not len(columns):
        return None
    X = _read_features(stream, rows, columns)
    X[:, (X[1:] >= X[:-1]).all(axis=0) | (X[1:] <= X[:-1]).all(axis=0)] = 0  # a timestamp or row index
    features = tuple(schema.features[column] for column in columns)
    tree = DecisionTree(criterion="entropy", max_depth=12, min_leaf=2)
    tree.start(replace(schema, features=features, classes=tuple(map(str, classes))), np.random.default_rng(0))
    is_correct = np.zeros((MAX_SEGMENTS, np.count_nonzero(is_test)))
    for segment in np.unique(segment_ids):
        is_train = (segment_ids == segment) & ~is_test
        tree.fit(X[is_train], labels[is_train], 1 / np.bincount(labels[is_train])[labels[is_train]])
        is_correct[segment] = tree.predict_proba(X[is_test]).argmax(axis=1) == labels[is_test]
    class_results = [
        _compare_segment_recalls(is_correct[:, is_class], segment_ids[is_test][is_class])
        for is_class in np.equal.outer(np.arange(len(classes)), labels[is_test])
    ]
    recall, loss, variance = np.mean(class_results, axis=0).tolist()
    return _TransferScores(recall, loss, (variance / len(classes)) ** 0.5, len(classes))


def _compare_segment_recalls(is_correct: Floats, segment_ids: Ints) -> tuple[float, float, float]:
    """Return one class's in-segment recall, the recall loss of other segments' trees, and its variance.

    `is_correct` has one row per tree. Segments are weighted equally, so that the effect of a weak tree or a
    difficult segment cancels out.
    """
    segments = np.unique(segment_ids)
    in_segment_hits = [is_correct[segment, segment_ids == segment] for segment in segments]
    other_recalls = [
        is_correct[segments[segments != segment]][:, segment_ids == segment].mean(axis=0)
        for segment in segments
    ]
    segment_losses = list(map(np.subtract, in_segment_hits, other_recalls, strict=True))
    variance = fmean(losses.var(ddof=1) / len(losses) for losses in segment_losses) / len(segments)
    # Autocorrelation reduces the effective sample size.
    residuals = np.concatenate([losses - losses.mean() for losses in segment_losses])
    autocorrelation = max(0.0, residuals[1:] @ residuals[:-1] / max(residuals @ residuals, 1e-9))
    return (
        fmean(hits.mean() for hits in in_segment_hits),
        fmean(losses.mean() for losses in segment_losses),
        variance * (1 + autocorrelation) / (1 - autocorrelation),
    )


def _sample_rows(y: Ints, size: int) -> tuple[Ints, Ints, NDArray[np.bool_]]:
    """Return up to `size` sorted row indices, the segment of each, and a mask of the test rows.

    The sample is as balanced over classes and segments as the data allows.
    """
    sizes = np.bincount(y[y != NO_LABEL])
    by_size = np.argsort(-sizes, kind="stable")
    n_segments = int(np.clip(sizes[by_size[1]] // (5 * _MIN_CLASS_ROWS), 2, MAX_SEGMENTS))
    n_classes = min(int(np.count_nonzero(sizes)), size // (n_segments * _MIN_CLASS_ROWS))
    class_rows = (np.flatnonzero(y == label) for label in by_size[:n_classes])
    cells = [
        np.split(indices, np.searchsorted(indices * n_segments // len(y), range(1, n_segments)))
        for indices in class_rows
    ]
    usable = np.array([[len(cell) >= _MIN_CLASS_ROWS for cell in row] for row in cells])
    usable &= usable.sum(axis=0) > 1  # a segment needs two classes
    usable &= usable.sum(axis=1, keepdims=True) > 1  # a class needs two segments
    rng = np.random.default_rng(0)
    samples = [np.empty((2, 0), np.int64)]
    for cell in (cells[label][segment] for label, segment in np.argwhere(usable)):
        sampled = np.sort(rng.choice(cell, min(len(cell), size // (n_segments * n_classes)), replace=False))
        # Test on the middle third in time: with a random split, bursts of similar rows look like drift.
        samples.append(np.stack([sampled, np.arange(len(sampled)) * 3 // len(sampled) == 1]))
    result = np.hstack(samples)
    rows, is_test = result[:, result[0].argsort()]
    return rows, rows * n_segments // len(y), is_test == 1


def _read_features(stream: Stream, rows: Ints, columns: Ints) -> Floats:
    """Return the values of `stream` at the sorted indices `rows` and at `columns`."""
    blocks = []
    n_seen = 0
    for X, _ in stream.blocks(stream.schema.block_rows):
        start, stop = np.searchsorted(rows, [n_seen, n_seen + len(X)])
        blocks.append(X[np.ix_(rows[start:stop] - n_seen, columns)])
        n_seen += len(X)
        if stop == len(rows):
            break
    return np.concatenate(blocks)
