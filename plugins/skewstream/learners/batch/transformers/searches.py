"""Feature selectors that add or remove one feature at a time, by a classifier's validation score."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import BatchLearner, Ints, record_fallback
from skewstream.bridges.sklearn_common import EstimatorBacked, count_warnings
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.tables import Encoding, Table, find_smallest_indices
from skewstream.tables.learner import compute_recalls, predict_out_of_fold
from skewstream.tables.parameters import ErrorPenalty, FoldCount
from skewstream.tables.table import draw_stratified_quantiles
from skewstream.tables.transformer import FeatureSelector, with_features
from skewstream.transformers.filters import FEATURE_SELECTION_BRANCH


class WrapperSelect(FeatureSelector):
    """Forward selection: adds the feature that most raises a learner's cross-validated balanced accuracy."""

    family = f"{FEATURE_SELECTION_BRANCH}: wrapper"
    paper = "Kohavi & John (1997)"

    base: Annotated[BatchLearner, Field(description="The learner that evaluates each feature subset.")] = (
        DecisionTree()
    )
    folds: FoldCount = 3

    def _select_features(self, table: Table, count: int, rng: np.random.Generator) -> Ints:
        selected = np.empty(0, np.int64)
        seed = rng.integers(2**63)

        def score_feature(feature: int) -> float:
            subset = with_features(table, np.append(selected, feature))
            # The same folds for every subset.
            proba = predict_out_of_fold(self.base, subset, self.folds, np.random.default_rng(seed))
            return float(compute_recalls(table.y, proba.argmax(axis=1)).mean())

        while len(selected) < count:
            candidates = np.setdiff1d(np.arange(table.schema.n_features), selected)
            scores = np.array([score_feature(feature) for feature in candidates.tolist()])
            selected = np.append(selected, candidates[find_smallest_indices(-scores, 1, rng)])
        return selected


class HoldoutBfe(EstimatorBacked, FeatureSelector):
    """Holdout backward feature elimination: removes the feature that a linear SVM needs least.

    Each round draws a new stratified holdout set. The loss of a feature is the balanced error on that set,
    with the feature's term removed from the margin.
    """

    family = f"{FEATURE_SELECTION_BRANCH}: embedded"
    paper = "Maldonado, Weber & Famili (2014)"

    penalty: ErrorPenalty = 1.0
    held_out: Annotated[
        float, Field(gt=0, lt=0.5, description="Fraction of the rows in the holdout set.")
    ] = 0.3

    def build(self, table: Table) -> Any:
        from sklearn.svm import LinearSVC

        return LinearSVC(C=self.penalty, class_weight="balanced")

    def _select_features(self, table: Table, count: int, rng: np.random.Generator) -> Ints:
        encoding = Encoding(table.schema, table.X)
        points = encoding.encode(table.X)
        sources = encoding.source_features
        while len(remaining_features := np.unique(sources)) > count:
            is_held_out = draw_stratified_quantiles(table.y, rng) < self.held_out
            with count_warnings():
                svm = self.build_seeded(table, rng).fit(points[~is_held_out], table.y[~is_held_out])
            record_fallback("untuned_fits", not is_held_out.any())
            test_points, y = (
                (points[is_held_out], table.y[is_held_out]) if is_held_out.any() else (points, table.y)
            )
            margins = test_points @ svm.coef_.T + svm.intercept_
            scores = []
            for feature in remaining_features:
                reduced_margins = (
                    margins - test_points[:, sources == feature] @ svm.coef_.T[sources == feature]
                )
                class_indices = (
                    reduced_margins.argmax(axis=1)
                    if reduced_margins.shape[1] > 1
                    else (reduced_margins[:, 0] > 0).astype(np.int64)
                )
                scores.append(compute_recalls(y, svm.classes_[class_indices]).mean())
            is_retained = sources != remaining_features[find_smallest_indices(-np.array(scores), 1, rng)]
            points = points[:, is_retained]
            sources = sources[is_retained]
        return remaining_features
