"""Wrappers that make a learner cost-sensitive through its row weights, labels or predicted probabilities."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, record_fallback
from skewstream.learners.batch.classic import GaussianNB
from skewstream.learners.batch.costs.costs import COST_SENSITIVE_BRANCH, CostSensitive
from skewstream.learners.batch.ensembles.bagging import Bagging
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.tables import Table
from skewstream.tables.learner import normalise_rows, predict_labels, predict_out_of_fold
from skewstream.tables.parameters import BaseBatchLearner, BatchEnsembleSize, FoldCount


class CostWeighting(CostSensitive):
    """Cost-proportionate weighting: multiplies each row's weight by the cost of its class."""

    family = f"{COST_SENSITIVE_BRANCH}: data-space weighting"
    paper = "Zadrozny, Langford & Abe (2003)"

    base: BaseBatchLearner = DecisionTree()

    def _fit(self, table: Table) -> None:
        self.model = self.fit_member(self.base, self.apply_cost_weights(table))

    def _proba(self, X: Floats) -> Floats:
        return self.model.predict_proba(X)


class MetaCost(CostWeighting):
    """MetaCost: relabels each row with the class of minimum expected cost under bagging, then refits."""

    name = "metacost"
    family = f"{COST_SENSITIVE_BRANCH}: cost meta-learning"
    paper = "Domingos (1999)"

    n_members: BatchEnsembleSize = 50

    def _fit(self, table: Table) -> None:
        bagging = self.fit_member(Bagging(base=self.base, n_members=self.n_members), table)
        # Predicting a class avoids only that class's expected cost, so the largest one minimises the risk.
        labels = predict_labels(bagging.predict_proba(table.X) * self.compute_class_costs(table))
        self.model = self.fit_member(self.base, replace(table, y=labels))


class ThresholdMoving(CostWeighting):
    """Moves the decision threshold of any learner to minimise the misclassification cost.

    The probabilities are rescaled so that the threshold is at 0.5. If `tune` is false, or there are more than
    two classes, each probability is multiplied by the cost of its class, which is optimal for a calibrated
    learner.
    """

    family = f"{COST_SENSITIVE_BRANCH}: cost-sensitive trees"
    paper = "Elkan (2001)"

    tune: Annotated[bool, Field(description="Whether to select the threshold by cross-validation.")] = True
    folds: FoldCount = 5

    def _fit(self, table: Table) -> None:
        self.probability_scales = self.compute_class_costs(table)
        if self.tune:
            if (threshold := self._tune_threshold(table)) is None:
                record_fallback("untuned_fits")
            else:
                self.probability_scales = np.array([threshold, 1 - threshold])
        self.model = self.fit_member(self.base, table)

    def _tune_threshold(self, table: Table) -> float | None:
        """Return the threshold of minimum cross-validated cost, or None if `table` does not determine one."""
        if self.schema.n_classes != 2 or len(table.minority) < 2:
            return None
        scores = predict_out_of_fold(self.base, table, self.folds, self.rng)[:, 1]
        unique_scores, score_indices = np.unique(scores, return_inverse=True)
        if len(unique_scores) < 2:
            return None
        # Raising the threshold past a score adds the cost of its positives and removes that of its negatives.
        cost_changes = np.bincount(score_indices, self.apply_cost_weights(table).weights * (2 * table.y - 1))
        best_index = np.cumsum(cost_changes)[:-1].argmin()
        return float(unique_scores[best_index : best_index + 2].mean())

    def _proba(self, X: Floats) -> Floats:
        return normalise_rows(self.model.predict_proba(X) * self.probability_scales)


class CostBayes(CostSensitive, GaussianNB):
    """Gaussian naive Bayes whose class priors are scaled by the misclassification costs."""

    family = f"{COST_SENSITIVE_BRANCH}: other cost models"
    paper = "He & Garcia (2009)"

    def _fit(self, table: Table) -> None:
        super()._fit(self.apply_cost_weights(table))
