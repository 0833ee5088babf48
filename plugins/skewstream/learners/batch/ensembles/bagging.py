"""Bagging ensembles, whose members are fitted on independent samples."""

from collections.abc import Iterator

from platform_core import BatchLearner
from skewstream.learners.batch.classic import PLAIN_ENSEMBLES
from skewstream.learners.batch.ensembles.boosting import AdaBoost
from skewstream.learners.batch.ensembles.ensemble import BatchEnsemble
from skewstream.tables import Encoding, Table, smote_rows
from skewstream.tables.parameters import BaseBatchLearner, NearestNeighbourCount
from skewstream.tables.table import concatenate_tables

_BAGGING_WITH_SAMPLING = "batch learners and ensembles: bagging with sampling"


class Bagging(BatchEnsemble):
    """Bootstrap aggregating: averages members that are each fitted on a bootstrap sample."""

    family = PLAIN_ENSEMBLES
    paper = "Breiman (1996)"

    def _fit_members(self, table: Table) -> Iterator[tuple[BatchLearner, float]]:
        return ((self.fit_member(self.base, sample), 1.0) for sample in self._draw_samples(table))

    def _draw_samples(self, table: Table) -> Iterator[Table]:
        """Yield the training set of each member."""
        return (table[self.rng.integers(len(table), size=len(table))] for _ in range(self.n_members))


class UnderBagging(Bagging):
    """UnderBagging: fits each member on the minority class and equally many rows of each other class."""

    family = _BAGGING_WITH_SAMPLING
    paper = "Barandela, Valdovinos & Sánchez (2003)"

    def _draw_samples(self, table: Table) -> Iterator[Table]:
        return (table[table.balanced_rows(self.rng)] for _ in range(self.n_members))


class EasyEnsemble(UnderBagging):
    """EasyEnsemble: averages AdaBoost ensembles that are each fitted on a balanced random undersample."""

    family = "batch learners and ensembles: hybrid ensembles"
    paper = "Liu, Wu & Zhou (2009)"

    base: BaseBatchLearner = AdaBoost()


class SmoteBagging(Bagging):
    """SMOTEBagging: bagging on balanced samples that differ in their share of SMOTE rows.

    The resampling rate, the share of real rows in each minority class, cycles through 10%, 20%, ..., 100%.
    """

    family = _BAGGING_WITH_SAMPLING
    paper = "Wang & Yao (2009)"

    k: NearestNeighbourCount = 5

    def _draw_samples(self, table: Table) -> Iterator[Table]:
        encoding = Encoding(table.schema, table.X)
        majority_size = len(table.majority)
        for member_index in range(self.n_members):
            real_row_count = round(majority_size * (member_index % 10 + 1) / 10)
            counts = dict.fromkeys(table.classes[:-1], real_row_count) | {table.classes[-1]: majority_size}
            parts = [table[self.rng.choice(table.rows[label], count)] for label, count in counts.items()]
            for label in table.classes[:-1]:
                class_table = table[table.rows[label]]
                synthetic = smote_rows(
                    table.schema, class_table.X, majority_size - real_row_count, self.rng, self.k, encoding
                )
                parts.append(table.with_rows(synthetic, label, class_table.weights.mean()))
            yield concatenate_tables(*parts)
