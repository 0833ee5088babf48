"""One-class learners, which model a target class and assign outliers to the other class."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from platform_core import Capabilities, Floats, record_fallback
from skewstream.bridges.sklearn_common import EstimatorBacked
from skewstream.learners.batch.kernels.svm import RbfGamma, compute_centre_distances
from skewstream.tables import Encoding, Table
from skewstream.tables.encoding import compute_total_variance, standardise_rows
from skewstream.tables.learner import TableLearner, compute_softmax


class Ocsvm(EstimatorBacked, TableLearner):
    """One-class SVM: estimates the support of the target class, and needs no rows of the other class."""

    family = "batch learning from few labels: one-class learning"
    paper = "Schölkopf, Platt, Shawe-Taylor, Smola & Williamson (2001)"
    capabilities = Capabilities(multiclass=False)
    min_classes = 1

    target: Annotated[Literal["majority", "minority"], Field(description="The class to model.")] = "majority"
    nu: Annotated[
        float,
        Field(
            gt=0,
            lt=1,
            description="ν: approximately the fraction of the target class that is outside the boundary.",
        ),
    ] = 0.1
    gamma: RbfGamma = None

    def build(self, table: Table) -> Any:
        from sklearn.svm import OneClassSVM

        gamma = self.gamma or 1 / compute_total_variance(standardise_rows(table.schema, table.X))
        return OneClassSVM(nu=self.nu, gamma=gamma)

    def _fit(self, table: Table) -> None:
        self._target_label = table.classes[-1 if self.target == "majority" else 0]
        if len(table.classes) == 1 and self.target == "minority":
            record_fallback("single_class_tables")
            # The only class is the majority, so the target has no rows.
            self._constant_proba = np.eye(2)[self._target_label]
            return
        target_table = table[table.rows[self._target_label]]
        self._encoding = Encoding(self.schema, target_table.X)
        self.rows_used = len(target_table)
        points = self._encoding.encode(target_table.X)
        self.model = self.build(target_table).fit(
            points, sample_weight=target_table.weights * self._compute_weight_factors(points)
        )

    def _compute_weight_factors(self, points: Floats) -> Floats:
        """Return the factor that multiplies the weight of each of `points`."""
        return np.ones(len(points))

    def _proba(self, X: Floats) -> Floats:
        # Divided by the offset, the margin tends to −1 far from all training rows, for any table size.
        margins = self.model.decision_function(self._encoding.encode(X)) / self.model.offset_
        return compute_softmax(np.outer(4 * margins, np.eye(2)[self._target_label]))


class RobustOcsvm(Ocsvm):
    """A reconstruction of a robust one-class SVM: rows far from the class mean have lower weights."""

    paper = "Yin, Zhu & Jing (2014)"

    def _compute_weight_factors(self, points: Floats) -> Floats:
        distances = compute_centre_distances(points)
        return 1 / (1 + (distances / (float(np.median(distances)) or 1.0)) ** 2)
