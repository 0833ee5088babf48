"""scikit-learn classifiers as batch learners."""

from typing import ClassVar

from platform_core import Floats
from skewstream.bridges.sklearn_common import EstimatorBacked, count_warnings, predict_estimator_proba
from skewstream.bridges.sklearn_frames import FrameEncoding
from skewstream.tables import Encoding, Table
from skewstream.tables.learner import TableLearner


class SklearnLearner(EstimatorBacked, TableLearner):
    """Base class of batch learners that delegate to a scikit-learn classifier.

    A subclass implements `build`. Nominal features are one-hot encoded. Missing numbers are replaced by the
    mean unless the classifier supports NaN.
    """

    standardise: ClassVar[bool] = True

    def _fit(self, table: Table) -> None:
        from sklearn.utils.validation import has_fit_parameter

        self.model = self.build_seeded(table, self.rng)
        weight_arguments = {}
        original_rows = table.X
        if not has_fit_parameter(self.model, "sample_weight"):
            table = table.to_unweighted(self.rng)
        elif (table.weights != 1).any():
            weight_arguments["sample_weight"] = table.weights
        with count_warnings():
            self._fit_estimator(table, original_rows, weight_arguments)

    def _fit_estimator(
        self, table: Table, original_rows: Floats, weight_arguments: dict[str, Floats]
    ) -> None:
        """Fit `model` on `table`. `original_rows` are its rows before any were repeated for their weights."""
        from sklearn.utils import get_tags

        self.encoding: Encoding | FrameEncoding = Encoding(self.schema, original_rows, self.standardise)
        self._keep_missing = get_tags(self.model).input_tags.allow_nan
        self.model.fit(self.encoding.encode(table.X, self._keep_missing), table.y, **weight_arguments)

    def _proba(self, X: Floats) -> Floats:
        return predict_estimator_proba(
            self.model, self.encoding.encode(X, self._keep_missing), self.schema.n_classes
        )
