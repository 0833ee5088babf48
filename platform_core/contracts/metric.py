"""The contract of metrics, and the windows of predictions that they score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, cast

import numpy as np
from pydantic import Field

from platform_core.component import Component
from platform_core.row_metadata import RowMetadata
from platform_core.schema import Floats, Ints, Schema

Scoring = Literal["pooled", "standard", "survey"]


@dataclass(frozen=True)
class Windows:
    """Labels and predictions, with windows over them: window `i` is `starts[i]:stops[i]`.

    At least `size` records precede each window, except at the start of the stream. The segments of a run's
    pooled score are also passed as windows, and may be longer or shorter than `size`.

    Attributes:
        y: The true class indices.
        proba: The predicted probabilities, of shape (len(y), n_classes).
        starts: The first index of each window.
        stops: The exclusive end index of each window, in ascending order.
        size: The experiment's window size, or 500 if its windows are durations.
        scoring: The experiment's `scoring` setting.
        metadata: The time, label time, cost and id of each record, aligned with `y`.
    """

    y: Ints
    proba: Floats
    starts: Ints
    stops: Ints
    size: int
    scoring: Scoring = "pooled"
    metadata: RowMetadata = field(default_factory=RowMetadata)
    _shared: dict[object, Any] = field(default_factory=dict, repr=False)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return int(self.proba.shape[1])

    @cached_property
    def predicted(self) -> Ints:
        """The most probable class of each record. Ties go to the lowest index."""
        if self.n_classes == 2:  # argmax is slow along an axis of length 2
            return cast(Ints, self._positive_masks[1].astype(np.int64))
        return self.proba.argmax(axis=1)

    @cached_property
    def lengths(self) -> Ints:
        """The number of records in each window."""
        return self.stops - self.starts

    @cached_property
    def classes_present(self) -> Ints:
        """The number of distinct true classes in each window."""
        return cast(Ints, np.count_nonzero(self.true_counts, axis=1))

    @property
    def true_counts(self) -> Ints:
        """The number of records of each true class, of shape (n_windows, n_classes)."""
        return self._counts[0]

    @property
    def predicted_counts(self) -> Ints:
        """The number of predictions of each class, of shape (n_windows, n_classes)."""
        return self._counts[1]

    @property
    def hit_counts(self) -> Ints:
        """The number of correct predictions of each class, of shape (n_windows, n_classes)."""
        return self._counts[2]

    def compute_confusion_matrix(self, start: int, stop: int) -> Ints:
        """Return the confusion matrix of the records `start:stop`, indexed by [true, predicted] class."""
        if self.n_classes == 2:
            is_positive, is_predicted_positive = (mask[start:stop] for mask in self._positive_masks)
            n_positive, n_predicted_positive, true_positives = map(
                np.count_nonzero, (is_positive, is_predicted_positive, is_positive & is_predicted_positive)
            )
            true_negatives = stop - start - n_positive - n_predicted_positive + true_positives
            return np.array(
                [
                    [true_negatives, n_predicted_positive - true_positives],
                    [n_positive - true_positives, true_positives],
                ]
            )
        cells = self.y[start:stop] * self.n_classes + self.predicted[start:stop]
        return np.bincount(cells, minlength=self.n_classes**2).reshape(self.n_classes, -1)

    def compute_once[T](self, compute: Callable[[Windows], T]) -> T:
        """Return `compute(self)`, cached by `compute` so that several metrics share one computation."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return cast(T, self._shared[compute])

    @cached_property
    def _positive_masks(self) -> tuple[Any, Any]:
        """The masks of the actual and the predicted positives, in binary classification."""
        return self.y == 1, self.proba[:, 1] > self.proba[:, 0]

    @cached_property
    def _counts(self) -> tuple[Ints, ...]:
        """The true, predicted and hit counts. Each interval between window edges is counted once."""
        edges = np.unique(np.concatenate([[0], self.starts, self.stops]))
        y = self.y[: edges[-1]]
        sizes = np.diff(edges)
        if self.n_classes == 2:  # summing masks is several times faster than bincount
            is_positive, is_predicted_positive = (mask[: len(y)] for mask in self._positive_masks)
            n_positive, n_predicted_positive, true_positives = (
                np.add.reduceat(mask, edges[:-1], dtype=np.int64)
                for mask in (is_positive, is_predicted_positive, is_positive & is_predicted_positive)
            )
            true_negatives = sizes - n_positive - n_predicted_positive + true_positives
            columns = [
                (sizes - n_positive, n_positive),
                (sizes - n_predicted_positive, n_predicted_positive),
                (true_negatives, true_positives),
            ]
            interval_counts = np.array(columns).transpose(2, 0, 1)
        else:
            predicted = self.predicted[: len(y)]
            n_cells = len(sizes) * self.n_classes
            offsets = np.repeat(np.arange(0, n_cells, self.n_classes), sizes)
            true_cells = offsets + y
            bincount_inputs = ((true_cells, None), (offsets + predicted, None), (true_cells, y == predicted))
            flat = np.array(
                [np.bincount(cells, weights, n_cells) for cells, weights in bincount_inputs], np.int64
            )
            interval_counts = flat.reshape(3, -1, self.n_classes).swapaxes(0, 1)
        cumulative_counts = np.cumulative_sum(interval_counts, axis=0, include_initial=True)
        window_counts = (
            cumulative_counts[edges.searchsorted(self.stops)]
            - cumulative_counts[edges.searchsorted(self.starts)]
        )
        return tuple(np.ascontiguousarray(window_counts.swapaxes(0, 1)))


class Metric(Component):
    """Base class of metrics. Implement `score`, or `score_windows` to vectorise over windows.

    Example:
        >>> class ErrorRate(Metric):
        ...     higher_is_better = False
        ...     def score(self, y, proba):
        ...         return (proba.argmax(axis=1) != y).mean()
        >>> y = np.array([0, 1, 1, 1])
        >>> proba = np.eye(2)[[0, 0, 1, 1]]
        >>> windows = Windows(y, proba, starts=np.array([0, 2]), stops=np.array([2, 4]), size=2)
        >>> ErrorRate().score_windows(windows).tolist()
        [0.5, 0.0]
    """

    kind = "metric"
    higher_is_better: ClassVar[bool] = True
    """Whether reports rank higher values first."""
    by_default: ClassVar[bool] = False
    """Whether an experiment that names no metrics computes this one."""
    synonyms: ClassVar[tuple[str, ...]] = ()
    """The metric's names in other libraries, in lower case. The error for such a name suggests this one."""
    is_pooled: ClassVar[bool] = True
    """Whether pooled scoring may merge windows into segments. If False, the run's score is the mean over
    windows, as a metric needs whose meaning depends on the window's length."""

    cumulative: Annotated[bool, Field(description="Score all records so far, not the latest window.")] = False

    @property
    def label(self) -> str:
        """The metric's column name in results."""
        explicit_arguments = {
            name: value
            for name, value in self.arguments.items()
            if name != "cumulative" and name in self._given
        }
        return ("cumulative_" if self.cumulative else "") + type(self)(**explicit_arguments).spec

    def applies(self, schema: Schema) -> bool:
        """Return whether the metric is defined for a stream with `schema`. If not, runs omit its column."""
        return True

    def score(self, y: Ints, proba: Floats) -> float:
        """Score one window.

        Args:
            y: The true class indices.
            proba: The predicted probabilities, of shape (len(y), n_classes).

        Returns:
            The score, or NaN if it is undefined for this window.
        """
        raise NotImplementedError(f"{type(self).__name__} must define score(y, proba).")

    def score_windows(self, windows: Windows) -> Floats:
        """Return one score for each window of `windows`. The default calls `score` on each."""
        spans = map(slice, windows.starts, windows.stops, strict=True)
        return np.array([self.score(windows.y[span], windows.proba[span]) for span in spans], dtype=float)
