"""Class-boundary alignment by a conformal transformation of the kernel (Wu & Chang 2003)."""

from collections.abc import Callable

import numpy as np

from platform_core import Capabilities, Floats
from skewstream.learners.batch.kernels.svm import KERNEL_BRANCH, RbfGamma
from skewstream.tables import Encoding, Table, nearest
from skewstream.tables.encoding import compute_total_variance
from skewstream.tables.learner import TableLearner, compute_softmax
from skewstream.tables.parameters import ErrorPenalty

_BLOCK_ROWS = 1000


class BoundaryAlignment(TableLearner):
    """A reconstruction of class-boundary alignment: refits an SVM with a conformally transformed kernel.

    The kernel K(a, b) becomes g(a) g(b) K(a, b), where the conformal function g is a sum of Gaussians centred
    on the support vectors of an initial SVM. The Gaussians of the minority class are wider, which moves the
    decision boundary away from that class.
    """

    family = f"{KERNEL_BRANCH}: kernel modification"
    paper = "Wu & Chang (2003)"
    capabilities = Capabilities(multiclass=False)

    penalty: ErrorPenalty = 1.0
    gamma: RbfGamma = None

    def _fit(self, table: Table) -> None:
        from sklearn.svm import SVC

        self._encoding = Encoding(self.schema, table.X)
        points = self._encoding.encode(table.X)
        self._gamma = self.gamma or 1 / compute_total_variance(points)
        working_set = SVC(C=self.penalty, gamma=self._gamma).fit(points, table.y, table.weights).support_
        self._fit_conformal_function(points[working_set], table.y[working_set] == table.classes[0])
        self._scale = 1.0
        self._scale = self.compute_conformal_factors(points).mean()
        # The full kernel matrix may not fit in memory. Adding margin violators to the working set until none
        # remain gives the same optimum.
        while True:
            self._basis = points[working_set]
            self._basis_factors = self.compute_conformal_factors(self._basis)
            self._svm = SVC(C=self.penalty, kernel="precomputed")
            self._svm.fit(self._compute_kernel(self._basis), table.y[working_set], table.weights[working_set])
            violators = np.flatnonzero(self._compute_margins(points) * (2 * table.y - 1) < 1 - self._svm.tol)
            if len(new_violators := np.setdiff1d(violators, working_set)) == 0:
                return
            working_set = np.append(working_set, new_violators)

    def _fit_conformal_function(self, vectors: Floats, is_minority: np.typing.NDArray[np.bool_]) -> None:
        """Centre a Gaussian on each support vector, with its width τ² from the nearest of the other class."""
        self._support_vectors = vectors
        self.widths = np.empty(len(vectors))
        for class_mask in (is_minority, ~is_minority):
            self.widths[class_mask] = (
                nearest(vectors[~class_mask], 1, queries=vectors[class_mask])[0][:, 0] ** 2 + 1e-12
            )
        self.widths[is_minority] *= (~is_minority).sum() / is_minority.sum()

    def compute_conformal_factors(self, points: Floats) -> Floats:
        """Return the conformal function g at `points`, scaled to a mean of 1 on the training rows."""

        def sum_gaussians(block: Floats) -> Floats:
            return np.asarray(
                np.exp(-_compute_squared_distances(block, self._support_vectors) / self.widths).sum(axis=1)
            )

        return _apply_blockwise(sum_gaussians, points) / self._scale

    def _compute_kernel(self, points: Floats) -> Floats:
        """Return the transformed kernel between `points` and the working set."""
        rbf_kernel = np.exp(-self._gamma * _compute_squared_distances(points, self._basis))
        return self.compute_conformal_factors(points)[:, None] * rbf_kernel * self._basis_factors

    def _compute_margins(self, points: Floats) -> Floats:
        return _apply_blockwise(
            lambda block: self._svm.decision_function(self._compute_kernel(block)), points
        )

    def _proba(self, X: Floats) -> Floats:
        return compute_softmax(np.outer(self._compute_margins(self._encoding.encode(X)), [0.0, 1.0]))


def _compute_squared_distances(a: Floats, b: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(a, b, "sqeuclidean"))


def _apply_blockwise(function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """Apply `function` to `points` in blocks of `_BLOCK_ROWS` rows, to bound the memory used."""
    return np.concatenate([function(points[i : i + _BLOCK_ROWS]) for i in range(0, len(points), _BLOCK_ROWS)])
