"""The base class of the built-in metrics, and helpers for undefined values."""

from typing import Any, ClassVar

import numpy as np

from platform_core import Floats, Ints, Metric, Windows


class ArrayMetric(Metric):
    """A metric that scores all windows in one vectorised call. Subclasses implement `compute_scores`."""

    survey_fallback: ClassVar[float | None] = None
    """The value that replaces NaN under `scoring="survey"`, as in the survey's code."""

    def compute_scores(self, windows: Windows) -> Floats:
        """Return one score for each of `windows`. Here 0 / 0 gives NaN without a warning."""
        raise NotImplementedError

    def score_windows(self, windows: Windows) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.compute_scores(windows)
        if windows.scoring == "survey" and self.survey_fallback is not None:
            return np.nan_to_num(values, nan=self.survey_fallback)
        return values

    def score(self, y: Ints, proba: Floats) -> float:
        bounds = np.array([0]), np.array([len(y)])
        records = np.ascontiguousarray(y, np.int64), np.ascontiguousarray(proba, np.float64)
        return float(self.score_windows(Windows(*records, *bounds, size=len(y)))[0])


def mask_single_class_windows(windows: Windows, values: Any) -> Floats:
    """Return `values` with NaN for each window that contains fewer than two classes."""
    return np.where(windows.classes_present >= 2, values, np.nan)


def average_over_classes(class_scores: Floats) -> Floats:
    """Return the mean of each row of `class_scores`, ignoring NaN."""
    mean: Floats = np.nansum(class_scores, axis=1) / (~np.isnan(class_scores)).sum(axis=1)
    return mean


def average_over_records(windows: Windows, values: Floats) -> Floats:
    """Return the mean of `values`, which has one item per record, in each of `windows`."""
    # Sums between window edges are combined, so overlapping windows read each record only once.
    edges = np.unique(np.concatenate([windows.starts, windows.stops]))
    interval_sums = np.add.reduceat(values[: edges[-1]], edges[:-1])
    spans = map(slice, edges.searchsorted(windows.starts), edges.searchsorted(windows.stops), strict=True)
    means: Floats = np.array([interval_sums[span].sum() for span in spans]) / windows.lengths
    return means
