"""The transductive support vector machine (Joachims 1999)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Capabilities, Floats, Ints, record_fallback
from skewstream.learners.batch.kernels.svm import Svm, SvmKernel
from skewstream.learners.batch.labels.semi_supervised import SEMI_SUPERVISED_FAMILY
from skewstream.tables import Table, find_smallest_indices
from skewstream.tables.learner import SemiSupervised

_DOUBLINGS = 10
_MAX_REFITS = 20
"""The limit per weight. Each swap lowers the objective, but within the solver's tolerance swaps can cycle."""


class S3vm(SemiSupervised, Svm):
    """Transductive SVM: pseudo-labels the unlabelled rows to maximise the margin over all rows.

    The pseudo-labels have the class proportions of the labelled rows. Their weight doubles at each step, and
    within a step, pairs of them are swapped while that lowers the loss. Unlike in the paper, all such pairs
    are swapped at once.
    """

    name = "s3vm"
    family = SEMI_SUPERVISED_FAMILY
    paper = "Joachims (1999)"
    capabilities = Capabilities(multiclass=False)

    kernel: SvmKernel = "linear"
    unlabelled_weight: Annotated[
        float, Field(gt=0, le=1, description="Final weight of a pseudo-labelled row.")
    ] = 1.0

    def _fit(self, table: Table) -> None:
        super()._fit(table)
        if not self.check_unlabelled_rows():
            return
        self.rows_used = len(table) + len(self.unlabelled)
        pseudo_labels = np.zeros(len(self.unlabelled), np.int64)
        positive_count = round(table.y.mean() * len(pseudo_labels))
        margins = self.compute_margins(self.unlabelled)
        pseudo_labels[find_smallest_indices(-margins, positive_count, self.rng)] = 1
        for halvings in range(_DOUBLINGS, -1, -1):
            weight = self.unlabelled_weight / 2**halvings
            for _ in range(_MAX_REFITS):
                super()._fit(table.with_appended_rows(self.unlabelled, pseudo_labels, weight))
                swapped_rows = _find_label_swaps(self.compute_margins(self.unlabelled), pseudo_labels)
                if len(swapped_rows) == 0:
                    break
                pseudo_labels[swapped_rows] ^= 1
            else:
                record_fallback("convergence_warnings")


def _find_label_swaps(margins: Floats, pseudo_labels: Ints) -> Ints:
    """Return the rows of the (negative, positive) pairs whose slacks are both positive and sum to over 2."""
    slack = 1 - margins * (2 * pseudo_labels - 1)
    rows_by_slack = np.argsort(-slack)
    negatives, positives = (
        rows_by_slack[(pseudo_labels[rows_by_slack] == label) & (slack[rows_by_slack] > 0)]
        for label in (0, 1)
    )
    n_pairs = min(len(negatives), len(positives))
    pairs = np.array([negatives[:n_pairs], positives[:n_pairs]])
    return pairs[:, slack[pairs].sum(axis=0) > 2 + 1e-6].ravel()
