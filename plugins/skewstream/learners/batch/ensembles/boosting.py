"""AdaBoost, and its variants that resample the training set in each round."""

from collections.abc import Iterator

import numpy as np

from platform_core import BatchLearner, Floats, record_fallback
from skewstream.learners.batch.classic import PLAIN_ENSEMBLES
from skewstream.learners.batch.ensembles.ensemble import BatchEnsemble
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.tables import Encoding, Table, smote_rows
from skewstream.tables.learner import predict_labels
from skewstream.tables.parameters import BaseBatchLearner, NearestNeighbourCount
from skewstream.tables.table import concatenate_tables

_BOOSTING_WITH_SAMPLING = "batch learners and ensembles: boosting with sampling"


def compute_half_log_odds(edge: float | Floats) -> float:
    """Return ½ ln((1 + edge) / (1 − edge)), with `edge` clipped so that the result is finite.

    For a weighted error ε and `edge` = 1 − 2ε, this is AdaBoost's α = ½ ln((1 − ε) / ε).
    """
    return float(np.arctanh(np.clip(edge, -1 + 2e-6, 1 - 2e-6)))


def _draw_bootstrap(table: Table, rng: np.random.Generator) -> Table:
    """Return `len(table)` rows of weight 1, drawn with replacement in proportion to their weights."""
    rows = rng.choice(len(table), len(table), p=table.weights / table.weights.sum())
    return table[rows].with_weights(np.ones(len(table)))


class AdaBoost(BatchEnsemble):
    """AdaBoost: fits each member with more weight on the rows that the previous member misclassified.

    Prediction is a weighted vote of the members' labels. Boosting stops at a member that is no better than
    chance. With more than two classes, the algorithm is SAMME.

    A member with zero training error changes no weight, so the next member would be identical. From then on,
    each member is fitted on a weighted bootstrap sample, as in Freund & Schapire's boosting by resampling.
    """

    name = "adaboost"
    family = PLAIN_ENSEMBLES
    paper = "Freund & Schapire (1997)"

    base: BaseBatchLearner = DecisionTree(max_depth=5)

    def _fit_members(self, table: Table) -> Iterator[tuple[BatchLearner, float]]:
        weights = self._get_initial_weights(table)
        is_resampling = False
        for round_index in range(self.n_members):
            weights = weights / weights.sum()
            # A mean weight of 1 preserves the strength of a member's regularisation.
            sample = self._sample_training_set(table.with_weights(weights * len(table)))
            if is_resampling:
                record_fallback("resampled_boosting_rounds")
                sample = _draw_bootstrap(sample, self.rng)
            member = self.fit_member(self.base, sample)
            is_correct = predict_labels(member.predict_proba(table.X)) == table.y
            alpha, weight_factors = self._compute_weight_update(
                table, weights, np.where(is_correct, 1.0, -1.0)
            )
            if alpha <= 0:
                record_fallback("boosting_early_stops")
                if round_index == 0:  # the ensemble needs at least one member
                    yield member, 1.0
                return
            if is_correct.all():
                is_resampling = True
                # Cap alpha at its value for an error of half a row, so that other members can outvote it.
                alpha = min(alpha, np.log((2 * len(table) - 1) * (len(table.classes) - 1)) / 2)
            yield member, alpha
            weights = weights * weight_factors

    def _get_initial_weights(self, table: Table) -> Floats:
        """Return the unnormalised row weights of the first round."""
        return table.weights

    def _sample_training_set(self, table: Table) -> Table:
        """Return the training set of one round, given the weighted `table`."""
        return table

    def _compute_weight_update(self, table: Table, weights: Floats, signs: Floats) -> tuple[float, Floats]:
        """Return the member's weight α, and the factor that updates each row's weight.

        `signs` is 1 for a correctly classified row, and −1 otherwise.
        """
        alpha = compute_half_log_odds(weights @ signs) + np.log(len(table.classes) - 1) / 2
        return alpha, np.exp(-alpha * signs)

    def _predict_votes(self, member: BatchLearner, X: Floats) -> Floats:
        return np.eye(self.schema.n_classes).take(predict_labels(member.predict_proba(X)), axis=0)


class RusBoost(AdaBoost):
    """RUSBoost: AdaBoost that randomly undersamples the weighted rows to balance in each round."""

    family = _BOOSTING_WITH_SAMPLING
    paper = "Seiffert, Khoshgoftaar, Van Hulse & Napolitano (2010)"

    base: BaseBatchLearner = DecisionTree()

    def _sample_training_set(self, table: Table) -> Table:
        sample = table[table.balanced_rows(self.rng)]
        return sample.with_weights(sample.weights / sample.weights.mean())


class SmoteBoost(AdaBoost):
    """SMOTEBoost: AdaBoost that doubles each minority class with new SMOTE rows in each round.

    The error is computed on the real rows only, and as in AdaBoost.M1 instead of by the paper's pseudo-loss.
    """

    family = _BOOSTING_WITH_SAMPLING
    paper = "Chawla, Lazarevic, Hall & Bowyer (2003)"

    k: NearestNeighbourCount = 5

    def _sample_training_set(self, table: Table) -> Table:
        encoding = Encoding(table.schema, table.X)
        parts = [table]
        for label in table.classes[:-1]:
            class_X = table.X[table.rows[label]]
            synthetic = smote_rows(table.schema, class_X, len(class_X), self.rng, self.k, encoding)
            parts.append(table.with_rows(synthetic, label))
        return concatenate_tables(*parts)
