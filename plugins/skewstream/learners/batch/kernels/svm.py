"""Support vector machines that differ only in their row weights."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from platform_core import Floats
from skewstream.bridges.sklearn_learners import SklearnLearner
from skewstream.learners.batch.costs import costs
from skewstream.tables import Table, standardise_rows
from skewstream.tables.encoding import compute_total_variance
from skewstream.tables.parameters import ErrorPenalty

KERNEL_BRANCH = "batch kernel methods"
SvmKernel = Annotated[Literal["rbf", "linear"], Field(description="The kernel function.")]
RbfGamma = Annotated[
    float | None,
    Field(
        gt=0,
        description="Coefficient γ of the RBF kernel; by default 1 / the total variance of the features.",
    ),
]


class Svm(SklearnLearner):
    """Support vector machine: the maximum-margin classifier.

    Its probabilities are a sigmoid of the margin, and are not calibrated.
    """

    family = f"{KERNEL_BRANCH}: kernel framework"
    paper = "Cortes & Vapnik (1995)"

    kernel: SvmKernel = "rbf"
    penalty: ErrorPenalty = 1.0
    gamma: RbfGamma = None

    def build(self, table: Table) -> Any:
        from sklearn.svm import SVC

        gamma = self.gamma or 1 / compute_total_variance(standardise_rows(table.schema, table.X))
        return SVC(C=self.penalty, kernel=self.kernel, gamma=gamma)

    def compute_margins(self, X: Floats) -> Floats:
        """Return the decision values for `X`. In binary classification, a positive value favours class 1."""
        return np.asarray(self.model.decision_function(self.encoding.encode(X)))


class CostSvm(costs.CostSensitive, Svm):
    """A support vector machine whose penalty for each class is scaled by its misclassification cost."""

    family = f"{costs.COST_SENSITIVE_BRANCH}: other cost models"
    paper = "Veropoulos, Campbell & Cristianini (1999)"

    def _fit(self, table: Table) -> None:
        super()._fit(self.apply_cost_weights(table))


class FuzzySvm(CostSvm):
    """A reconstruction of a fuzzy SVM: each row's cost is multiplied by its fuzzy class membership.

    Membership decreases linearly with distance, from 1 at the class centre to almost 0 at the farthest row.
    """

    family = f"{KERNEL_BRANCH}: kernel modification"
    paper = "Lin & Wang (2002); Batuwita & Palade (2010)"

    def apply_cost_weights(self, table: Table) -> Table:
        points = standardise_rows(table.schema, table.X)
        weights = super().apply_cost_weights(table).weights
        for rows in table.rows.values():
            distances = compute_centre_distances(points[rows])
            weights[rows] *= 1 - distances / (distances.max() + 1e-6)
        return table.with_weights(weights)


def compute_centre_distances(points: Floats) -> Floats:
    """Return the Euclidean distance of each of `points` from their mean."""
    return np.asarray(np.linalg.norm(points - points.mean(axis=0), axis=1))
