"""Semi-supervised learners. Without unlabelled rows, each is equivalent to its supervised base learner."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Floats
from skewstream.bridges.sklearn_learners import SklearnLearner
from skewstream.learners.batch.classic import GaussianNB, Logistic
from skewstream.tables import Table
from skewstream.tables.learner import SemiSupervised
from skewstream.tables.neighbours import limit_neighbour_count
from skewstream.tables.parameters import BaseBatchLearner, MaxRounds, NearestNeighbourCount

SEMI_SUPERVISED_FAMILY = "batch learning from few labels: semi-supervised learning"


class _PseudoLabelLearner(SemiSupervised):
    """Refits `base` repeatedly, with pseudo-labels from the previous fit, until they converge."""

    family = SEMI_SUPERVISED_FAMILY

    base: BaseBatchLearner
    rounds: MaxRounds = 10

    def _proba(self, X: Floats) -> Floats:
        return self.model.predict_proba(X)

    def _fit(self, table: Table) -> None:
        self.model = self.fit_member(self.base, table)
        label_weights = np.zeros((len(self.unlabelled), self.schema.n_classes))
        if not self.check_unlabelled_rows():
            return
        for _ in range(self.rounds):
            previous_weights = label_weights
            label_weights = self._compute_label_weights(
                label_weights, self.model.predict_proba(self.unlabelled)
            )
            if np.abs(label_weights - previous_weights).max() < 1e-4:
                return
            rows, labels = np.nonzero(label_weights)
            pseudo_labelled = table.with_appended_rows(
                self.unlabelled[rows], labels, label_weights[rows, labels]
            )
            self.model = self.fit_member(self.base, pseudo_labelled)

    def _compute_label_weights(self, previous_weights: Floats, proba: Floats) -> Floats:
        """Return the training weight of each unlabelled row for each class."""
        raise NotImplementedError


class SelfTraining(_PseudoLabelLearner):
    """Self-training: permanently adds its confident predictions as pseudo-labels, and refits."""

    paper = "Yarowsky (1995)"

    base: BaseBatchLearner = Logistic()
    threshold: Annotated[
        float, Field(ge=0.5, lt=1, description="Probability above which a prediction becomes a pseudo-label.")
    ] = 0.75

    def _compute_label_weights(self, previous_weights: Floats, proba: Floats) -> Floats:
        return np.where(previous_weights.any(axis=1, keepdims=True), previous_weights, proba > self.threshold)


class EmMixture(_PseudoLabelLearner):
    """Expectation-maximisation on labelled and unlabelled rows, with one mixture component per class.

    The paper's components are multinomial distributions over words. With the default `base`, they are
    Gaussian.
    """

    paper = "Nigam, McCallum, Thrun & Mitchell (2000)"

    base: BaseBatchLearner = GaussianNB()
    rounds: MaxRounds = 30
    unlabelled_weight: Annotated[float, Field(gt=0, le=1, description="Weight of an unlabelled row.")] = 1.0

    def _compute_label_weights(self, previous_weights: Floats, proba: Floats) -> Floats:
        return self.unlabelled_weight * proba


class LabelSpreading(SemiSupervised, SklearnLearner):
    """Label spreading: propagates labels over the k-nearest-neighbour graph of all rows."""

    family = SEMI_SUPERVISED_FAMILY
    paper = "Zhou, Bousquet, Lal, Weston & Schölkopf (2004)"
    takes_weights = False

    k: NearestNeighbourCount = 7
    alpha: Annotated[
        float,
        Field(
            gt=0,
            lt=1,
            description="Clamping factor α: the weight of the neighbours relative to a row's initial label.",
        ),
    ] = 0.2

    def build(self, table: Table) -> Any:
        from sklearn import semi_supervised

        return semi_supervised.LabelSpreading(
            "knn", n_neighbors=limit_neighbour_count(self.k, len(table)), alpha=self.alpha
        )

    def _fit(self, table: Table) -> None:
        super()._fit(
            table.with_appended_rows(self.unlabelled, NO_LABEL) if self.check_unlabelled_rows() else table
        )
