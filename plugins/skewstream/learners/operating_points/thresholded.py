"""An adaptive decision threshold on any binary learner's probabilities."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from platform_core import Schema, Unsupported
from skewstream.fast.decisions import AlertRateRule, CostRule, DecisionRule, MetricRule, ObjectiveRule
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.pending import PostProcessor
from skewstream.fast.structs import inlined, interpreted
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import TWO_CLASSES, BaseLearnerParameter
from skewstream.learners.operating_points.calibrated import Calibrated, MinorityMemory

SUSPENDED_ROWS = "suspended_alert_rows"
"""The name of the fact that counts the rows that were predicted while `alert_rate` suspended alerts."""


class ThresholdedModel(PostProcessor):
    """The state of `Thresholded`."""

    rule: DecisionRule
    alert_rules: list[AlertRateRule]
    """`rule` if it follows an alert rate; otherwise empty."""
    suspended_row_count: int

    def __init__(self, settings: Thresholded, schema: Schema, rng: np.random.Generator) -> None:
        base = settings.base
        if settings.metric == "balanced":
            base = Calibrated(base=base, memory=settings.memory)
        super().__init__(base, schema, rng)
        self.rule = settings.build_rule(schema)
        self.alert_rules = [self.rule] if isinstance(self.rule, AlertRateRule) else []

    @inlined
    def _count_suspended_rows(self, current_row_count: int) -> int:
        """Return the number of rows since the rule's latest update if alerts are suspended, otherwise 0."""
        for rule in self.alert_rules:
            if rule.row_count > 0 and rule.threshold == np.inf:
                return rule.backlog_count + current_row_count
        return 0

    @interpreted
    def facts(self) -> dict[str, float]:
        facts = super().facts()
        if self.alert_rules:
            facts[SUSPENDED_ROWS] = float(self.suspended_row_count + self._count_suspended_rows(0))
        return facts

    def _transform(self, x: Row) -> None:
        self.rule.write_votes(self.votes, x, self.base_proba)

    def _update(self, x: Row, y: int, weight: float) -> None:
        self.suspended_row_count += self._count_suspended_rows(0 if self.rule.has_late_labels else 1)
        self.rule.add_outcome(x, self.base_proba, y, weight, self.pending.has_ordered_labels())
        self.rule.has_late_labels = self.pending.has_late_labels


class Thresholded(CompiledLearner):
    """Moves a learner's decision threshold to follow an alert rate, costs or a metric of past predictions.

    Set `alert_rate`, costs or `metric`; by default it maximises Kappa. For a base probability p, the output
    is p / 3 below the threshold and (p + 2) / 3 above it, which preserves the ranking but is not calibrated.
    """

    family = "algorithm level: threshold moving"
    paper = "Sheng & Ling (2006)"
    capabilities = TWO_CLASSES

    base: BaseLearnerParameter = HoeffdingTree()
    alert_rate: Annotated[
        float | None, Field(ge=1e-5, lt=1, description="The fraction of instances to predict as positive.")
    ] = None
    false_positive_cost: Annotated[
        float | None,
        Field(gt=0, le=1e15, description="The cost of a false positive; 1 if only the other cost is set."),
    ] = None
    false_negative_cost: Annotated[
        float | None,
        Field(gt=0, le=1e15, description="The cost of a missed positive; by default the cost column, or 1."),
    ] = None
    metric: Annotated[
        Literal["kappa", "f_measure", "g_mean", "mcc", "balanced"] | None,
        Field(description="The metric that the threshold maximises. 'balanced' is Kappa + 0.6 G-mean."),
    ] = None
    memory: MinorityMemory = 200

    @property
    def _has_costs(self) -> bool:
        return self.false_positive_cost is not None or self.false_negative_cost is not None

    def validate(self) -> None:
        if (self.alert_rate is not None) + self._has_costs + (self.metric is not None) > 1:
            raise ValueError(
                "set only one of alert_rate, the costs (false_positive_cost, false_negative_cost) and metric."
            )

    def check(self, schema: Schema) -> None:
        super().check(schema)
        self._find_cost_index(schema)

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return ThresholdedModel(self, schema, rng)

    def build_rule(self, schema: Schema) -> DecisionRule:
        """Return the decision rule that the parameters select, for a stream with `schema`."""
        if self.alert_rate is not None:
            return AlertRateRule(self.alert_rate)
        if self._has_costs:
            return CostRule(
                self.false_positive_cost or 1.0,
                self.false_negative_cost or 1.0,
                self._find_cost_index(schema),
                self.memory,
            )
        if self.metric == "balanced":
            return ObjectiveRule(schema.n_classes, self.metric)
        return MetricRule(self.metric or "kappa", self.memory)

    def _find_cost_index(self, schema: Schema) -> int:
        """Return the index of the feature that gives the cost of a false negative, or -1 if none is used."""
        if not self._has_costs or self.false_negative_cost is not None or schema.cost_column is None:
            return -1
        for index, feature in enumerate(schema.features):
            if feature.name == schema.cost_column and not schema.cardinalities[index]:
                return index
        raise Unsupported(
            f"{self.name} reads the cost_column {schema.cost_column!r}, which is not one of its numeric "
            "features. Keep that column as a feature, or set false_negative_cost."
        )
