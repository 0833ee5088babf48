"""Granular SVM with repetitive undersampling (Tang & Zhang 2006)."""

import numpy as np
from numpy.typing import NDArray

from platform_core import Capabilities, Ints
from skewstream.learners.batch.kernels.svm import KERNEL_BRANCH, Svm, SvmKernel
from skewstream.tables import Table
from skewstream.tables.learner import compute_recalls, fit_callback, fit_clone
from skewstream.tables.parameters import FoldCount, MaxRounds


class GsvmRu(Svm):
    """GSVM-RU: an SVM fitted on the minority class and on granules of majority support vectors.

    Each round fits an SVM on the minority class and the remaining majority rows, and extracts its majority
    support vectors as an information granule. Granules are aggregated while the cross-validated G-mean rises.
    """

    family = f"{KERNEL_BRANCH}: kernel with sampling"
    paper = "Tang & Zhang (2006)"
    capabilities = Capabilities(multiclass=False)

    kernel: SvmKernel = "linear"
    rounds: MaxRounds = 10
    folds: FoldCount = 3

    def _fit(self, table: Table) -> None:
        folds = list(table.folds(self.folds, self.rng))
        best_score = -1.0
        is_minority = table.y == table.classes[0]
        self.is_selected = is_minority
        for _ in range(self.rounds):
            if self.is_selected.all():
                break
            remaining = np.flatnonzero(is_minority | ~self.is_selected)
            super()._fit(table[remaining])
            aggregated = self.is_selected.copy()
            aggregated[remaining[self.model.support_]] = True
            if (score := self._score_selection(table, aggregated, folds)) <= best_score:
                break
            self.is_selected = aggregated
            best_score = score
        training_table = table[self.is_selected]
        fit_callback.get()(training_table)
        super()._fit(training_table)
        self.rows_used = len(training_table)

    def _score_selection(
        self, table: Table, is_selected: NDArray[np.bool_], folds: list[tuple[Ints, Ints]]
    ) -> float:
        """Return the squared cross-validated G-mean on all rows, of SVMs fitted only on the selected rows."""
        svm = Svm(kernel=self.kernel, penalty=self.penalty, gamma=self.gamma)
        predicted = np.empty_like(table.y)
        for train, test in folds:
            model = fit_clone(svm, table[train[is_selected[train]]], self.rng)
            predicted[test] = model.predict_proba(table.X[test]).argmax(axis=1)
        return float(compute_recalls(table.y, predicted).prod())
