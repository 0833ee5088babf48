"""The adapter that fits a stream learner on a table."""

from typing import Annotated

from pydantic import Field

from platform_core import Floats, Learner
from skewstream.learners.batch.sliding_window import SlidingWindow
from skewstream.tables import Table
from skewstream.tables.learner import TableLearner, normalise_rows


class OnePass(TableLearner):
    """Trains a stream learner with one pass over the rows of a table, in random order.

    A stream learner is wrapped in it automatically wherever a batch learner is required.
    """

    family = "composition: stream learners on tables"

    base: Annotated[Learner, Field(description="The base stream learner.")] = SlidingWindow()

    def _fit(self, table: Table) -> None:
        shuffled = table[self.rng.permutation(len(table))]  # a resampled table is often sorted by class
        self.model = self.base.clone()
        self.model.start(self.schema, self.rng.spawn(1)[0])
        self.model.learn(shuffled.X, shuffled.y, shuffled.weights)

    def _proba(self, X: Floats) -> Floats:
        return normalise_rows(self.model.predict_proba(X))
