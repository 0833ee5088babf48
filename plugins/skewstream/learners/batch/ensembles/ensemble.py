"""The base class of the batch ensembles."""

from collections.abc import Iterator

import numpy as np

from platform_core import BatchLearner, Floats
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.tables import Table
from skewstream.tables.learner import TableLearner
from skewstream.tables.parameters import BaseBatchLearner, BatchEnsembleSize

_BLOCK_VALUE_COUNT = 100_000
"""The number of values of `X` that all members predict on in turn, so that they stay in the CPU cache."""


class BatchEnsemble(TableLearner):
    """A weighted average of the votes of clones of `base`. A subclass implements `_fit_members`."""

    base: BaseBatchLearner = DecisionTree()
    n_members: BatchEnsembleSize = 10

    def _fit_members(self, table: Table) -> Iterator[tuple[BatchLearner, float]]:
        """Yield each member, fitted with `fit_member`, and its weight."""
        raise NotImplementedError

    def _predict_votes(self, member: BatchLearner, X: Floats) -> Floats:
        """Return the votes of `member` for `X`: by default, its probabilities."""
        return member.predict_proba(X)

    def _fit(self, table: Table) -> None:
        self.members = list(self._fit_members(table))

    def _proba(self, X: Floats) -> Floats:
        votes = np.zeros((len(X), self.schema.n_classes))
        block_rows = max(1000, _BLOCK_VALUE_COUNT // X.shape[1])
        total_weight = sum(weight for _, weight in self.members)
        for start in range(0, len(X), block_rows):
            for member, weight in self.members:
                votes[start : start + block_rows] += weight * self._predict_votes(
                    member, X[start : start + block_rows]
                )
        votes /= total_weight
        return votes

    def staged_proba(self, X: Floats) -> Iterator[Floats]:
        """Yield the probabilities for `X` from the first member, the first two members, and so on."""
        if self._constant_proba is not None:
            return
        votes = np.zeros((len(X), self.schema.n_classes))
        total_weight = 0.0
        for member, weight in self.members:
            votes = votes + weight * self._predict_votes(member, X)
            total_weight = total_weight + weight
            yield votes / total_weight
