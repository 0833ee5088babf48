"""The base class of learners with per-class misclassification costs."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema, Unsupported
from skewstream.tables import Table
from skewstream.tables.learner import TableLearner

COST_SENSITIVE_BRANCH = "batch cost-sensitive learning"


class CostSensitive(TableLearner):
    """Base class of learners with a misclassification cost for each class."""

    costs: Annotated[
        list[Annotated[float, Field(gt=0)]] | None,
        Field(
            description="Misclassification cost of each class; by default the size of the majority "
            "class divided by the size of that class."
        ),
    ] = None

    def check(self, schema: Schema) -> None:
        if self.costs is not None and len(self.costs) != schema.n_classes:
            raise Unsupported(
                f"{self.name} has {len(self.costs)} costs for {schema.n_classes} classes; "
                "costs must have one value per class."
            )
        super().check(schema)

    def compute_class_costs(self, table: Table) -> Floats:
        """Return the cost of each class, scaled so that the smallest is 1. Only ratios matter."""
        return (
            table.compute_balancing_costs() if self.costs is None else np.divide(self.costs, min(self.costs))
        )

    def apply_cost_weights(self, table: Table) -> Table:
        """Return `table` with each row's weight multiplied by the cost of its class."""
        return table.with_weights(table.weights * self.compute_class_costs(table)[table.y])
