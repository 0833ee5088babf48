"""The multicategory proximal SVM (Fung & Mangasarian 2005)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats
from skewstream.learners.batch.kernels.svm import KERNEL_BRANCH
from skewstream.tables import Encoding, Table
from skewstream.tables.learner import TableLearner, compute_softmax
from skewstream.tables.parameters import ErrorPenalty


class ProximalSvm(TableLearner):
    """Linear proximal SVM: solves one regularised least-squares system per class, one against the rest.

    The paper's Newton refinement of the planes is omitted.
    """

    family = f"{KERNEL_BRANCH}: kernel modification"
    paper = "Fung & Mangasarian (2005)"

    penalty: ErrorPenalty = 100.0
    balanced: Annotated[
        bool, Field(description="Whether each class and the rest have equal total weight.")
    ] = True

    def _fit(self, table: Table) -> None:
        self._encoding = Encoding(self.schema, table.X)
        self._classes = table.classes
        points = self._build_inputs(table.X)
        planes = []
        for label in self._classes:
            is_positive = (table.y == label).astype(np.int64)
            total_weights = (
                np.bincount(is_positive, table.weights)[is_positive] if self.balanced else table.weights.sum()
            )
            weighted_points = points.T * (table.weights / total_weights)
            system = weighted_points @ points + np.eye(points.shape[1]) / self.penalty
            planes.append(np.linalg.solve(system, weighted_points @ (2.0 * is_positive - 1)))
        self.planes = np.transpose(planes)

    def _build_inputs(self, X: Floats) -> Floats:
        """Return the encoded rows of `X`, with a bias column appended."""
        return np.hstack([self._encoding.encode(X), np.ones((len(X), 1))])

    def _proba(self, X: Floats) -> Floats:
        proba = np.zeros((len(X), self.schema.n_classes))
        proba[:, self._classes] = compute_softmax(self._build_inputs(X) @ self.planes)
        return proba
