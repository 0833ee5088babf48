"""Stacked generalisation (Wolpert 1992)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import BatchLearner, Floats, Schema, remove_time_feature
from skewstream.learners.batch.classic import PLAIN_ENSEMBLES, Knn, Logistic
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.learners.wrapping import reject_time_use
from skewstream.tables import Table
from skewstream.tables.encoding import build_numeric_schema
from skewstream.tables.learner import TableLearner, predict_out_of_fold
from skewstream.tables.parameters import FoldCount


class Stacking(TableLearner):
    """Stacked generalisation: fits a combiner on the members' out-of-fold probabilities."""

    family = PLAIN_ENSEMBLES
    paper = "Wolpert (1992)"

    members: Annotated[list[BatchLearner], Field(min_length=1, description="The level-0 learners.")] = [
        DecisionTree(),
        Knn(),
        Logistic(),
    ]
    combiner: Annotated[
        BatchLearner, Field(description="The level-1 learner, fitted on the members' probabilities.")
    ] = Logistic()
    folds: FoldCount = 5

    def check(self, schema: Schema) -> None:
        super().check(schema)
        reject_time_use(self, self.combiner)

    def _select_features(self, member: BatchLearner, X: Floats) -> Floats:
        """Return `X` without the time feature, unless `member` uses it."""
        return X if member.uses_time else np.ascontiguousarray(X[:, : self.schema.time_index])

    def _select_table(self, member: BatchLearner, table: Table) -> Table:
        schema = self.schema if member.uses_time else remove_time_feature(self.schema)
        return Table(schema, self._select_features(member, table.X), table.y, table.weights)

    def _fit(self, table: Table) -> None:
        member_tables = [(member, self._select_table(member, table)) for member in self.members]
        member_proba = np.hstack(
            [predict_out_of_fold(member, rows, self.folds, self.rng) for member, rows in member_tables]
        )
        schema = build_numeric_schema(remove_time_feature(self.schema), "probability", member_proba.shape[1])
        self._combiner = self.fit_member(self.combiner, Table(schema, member_proba, table.y, table.weights))
        self._members = [self.fit_member(member, rows) for member, rows in member_tables]

    def _proba(self, X: Floats) -> Floats:
        member_proba = [member.predict_proba(self._select_features(member, X)) for member in self._members]
        return self._combiner.predict_proba(np.hstack(member_proba))
