"""BalanceCascade (Liu, Wu & Zhou 2009)."""

import math
from collections.abc import Iterator

import numpy as np

from platform_core import BatchLearner
from skewstream.learners.batch.ensembles.ensemble import BatchEnsemble
from skewstream.tables import Table, find_smallest_indices, sample_without_replacement


class BalanceCascade(BatchEnsemble):
    """BalanceCascade: fits each member on a balanced sample, then removes the easiest majority rows.

    Each round keeps the same fraction of the majority rows: those with the lowest summed probability of their
    true class. The fraction leaves the last member as many rows as the minority class has.
    """

    family = "batch learners and ensembles: hybrid ensembles"
    paper = "Liu, Wu & Zhou (2009)"

    def _fit_members(self, table: Table) -> Iterator[tuple[BatchLearner, float]]:
        minority_size = len(table.minority)
        remaining = dict(table.rows)
        true_class_proba_sums = np.zeros(len(table))
        for _ in range(self.n_members):
            sample = np.concatenate(
                [sample_without_replacement(rows, minority_size, self.rng) for rows in remaining.values()]
            )
            member = self.fit_member(self.base, table[sample])
            yield member, 1.0
            for label in table.classes[1:]:
                rows = remaining[label]
                keep_rate = (minority_size / table.sizes[label]) ** (1 / max(self.n_members - 1, 1))
                true_class_proba_sums[rows] += member.predict_proba(table.X[rows])[:, label]
                remaining[label] = rows[
                    find_smallest_indices(
                        true_class_proba_sums[rows], math.ceil(keep_rate * len(rows)), self.rng
                    )
                ]
