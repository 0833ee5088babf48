"""Cost-sensitive AdaBoost, with a cost of 1 for minority rows and a lower cost for majority rows."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Capabilities, Floats
from skewstream.learners.batch.costs.costs import COST_SENSITIVE_BRANCH
from skewstream.learners.batch.ensembles.boosting import AdaBoost, compute_half_log_odds
from skewstream.tables import Table


class _CostBoosting(AdaBoost):
    """AdaBoost whose initial row weights are proportional to the misclassification costs."""

    family = f"{COST_SENSITIVE_BRANCH}: cost-sensitive boosting"
    paper = "Sun, Kamel, Wong & Wang (2007)"
    capabilities = Capabilities(multiclass=False)

    majority_cost: Annotated[
        float,
        Field(
            gt=0, le=1, description="Misclassification cost of a majority row; that of a minority row is 1."
        ),
    ] = 0.7

    def _get_row_costs(self, table: Table) -> Floats:
        return np.where(table.y == table.classes[0], 1.0, self.majority_cost)

    def _get_initial_weights(self, table: Table) -> Floats:
        return table.weights * self._get_row_costs(table)


class AdaC1(_CostBoosting):
    """AdaC1: AdaBoost with the cost inside the exponent of the weight update."""

    name = "adac1"

    def _compute_weight_update(self, table: Table, weights: Floats, signs: Floats) -> tuple[float, Floats]:
        costs = self._get_row_costs(table)
        alpha = compute_half_log_odds(weights @ (costs * signs))
        return alpha, np.exp(-alpha * costs * signs)


class AdaC2(_CostBoosting):
    """AdaC2: AdaBoost with the cost outside the exponent of the weight update."""

    name = "adac2"

    def _compute_weight_update(self, table: Table, weights: Floats, signs: Floats) -> tuple[float, Floats]:
        costs = self._get_row_costs(table)
        alpha = compute_half_log_odds(weights @ (costs * signs) / (weights @ costs))
        return alpha, costs * np.exp(-alpha * signs)


class AdaC3(_CostBoosting):
    """AdaC3: AdaBoost with the cost both inside and outside the exponent of the weight update."""

    name = "adac3"

    def _compute_weight_update(self, table: Table, weights: Floats, signs: Floats) -> tuple[float, Floats]:
        costs = self._get_row_costs(table)
        alpha = compute_half_log_odds(weights @ (costs**2 * signs) / (weights @ costs))
        return alpha, costs * np.exp(-alpha * costs * signs)


class AdaCost(_CostBoosting):
    """AdaCost: a costly row gains more weight when misclassified, and loses less when classified correctly.

    This is the paper's cost adjustment function. Correct predictions on costly rows add little to a member's
    weight, so boosting often stops after a few rounds.
    """

    name = "adacost"
    paper = "Fan, Stolfo, Zhang & Chan (1999)"

    def _compute_weight_update(self, table: Table, weights: Floats, signs: Floats) -> tuple[float, Floats]:
        cost_adjustment = (1 - signs * self._get_row_costs(table)) / 2
        alpha = compute_half_log_odds(weights @ (cost_adjustment * signs))
        return alpha, np.exp(-alpha * cost_adjustment * signs)
