"""Resamplers that combine oversampling with undersampling or cleaning."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Resampler, record_fallback
from skewstream.tables import Encoding, Table, find_smallest_indices, nearest, smote_rows
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.transformer import TableResampler, apply_resampler
from skewstream.transformers.cleaning import Enn, Tomek
from skewstream.transformers.oversampling import Ros, SmoteOversampler
from skewstream.transformers.undersampling import Rus, Undersampler

FAMILY = "batch resampling: hybrid"


class HybridSampling(TableResampler):
    """Undersamples to remove part of the class imbalance, then oversamples to remove the rest."""

    family = FAMILY
    paper = "Seiffert, Khoshgoftaar & Van Hulse (2009)"

    under: Annotated[
        Undersampler, Field(description="The undersampler. Its `ratio` is derived from `share`.")
    ] = Rus()
    over: Annotated[Resampler, Field(description="The oversampler.")] = Ros()
    share: Annotated[
        float,
        Field(
            ge=0, le=1, description="Fraction of the difference in class sizes that undersampling removes."
        ),
    ] = 0.5

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        minority_size = len(table.minority)
        majority_size = len(table.majority)
        undersampler = self.under.clone(
            ratio=minority_size / round(majority_size - self.share * (majority_size - minority_size))
        )
        return apply_resampler(self.over, apply_resampler(undersampler, table, rng), rng)


class SmoteEnn(SmoteOversampler):
    """SMOTE, then edited nearest neighbours on all classes."""

    family = FAMILY
    paper = "Batista, Prati & Monard (2004)"

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        return apply_resampler(self._build_cleaner(), super()._resample_table(table, rng), rng)

    def _build_cleaner(self) -> Resampler:
        return Enn(all_classes=True)


class SmoteTomek(SmoteEnn):
    """SMOTE, then removal of both rows of each Tomek link."""

    def _build_cleaner(self) -> Resampler:
        return Tomek(all_classes=True)


class CvHybrid(TableResampler):
    """A reconstruction of density-based hybrid sampling by the coefficient of variation.

    A row is sparse if the coefficient of variation of its `k` neighbour distances is above the mean, and
    otherwise dense. The half of the dense majority rows that is farthest from the minority class is removed.
    Borderline-SMOTE, seeded from sparse rows, then balances the classes. The authors combine it with a random
    forest.
    """

    family = FAMILY
    paper = "Zhang Ming et al., as Ma's review of imbalanced learning describes it"

    k: NearestNeighbourCount = 5

    def _resample_table(self, table: Table, rng: np.random.Generator) -> Table:
        encoding = Encoding(table.schema, table.X)
        points = encoding.encode(table.X)
        distances, neighbours = nearest(points, self.k, rng)
        variation = distances.std(axis=1) / np.maximum(distances.mean(axis=1), 1e-12)
        is_sparse = variation > variation.mean()
        dense_rows = table.majority[~is_sparse[table.majority]]
        minority_distances = nearest(points[table.minority], 1, queries=points[dense_rows])[0][:, 0]
        n_dropped = min(len(dense_rows) // 2, len(table.majority) - len(table.minority))
        result = table[
            np.delete(
                np.arange(len(table)), dense_rows[find_smallest_indices(-minority_distances, n_dropped, rng)]
            )
        ]
        other_class_share = (table.y[neighbours] != table.y[:, None]).mean(axis=1)
        is_borderline = (other_class_share >= 0.5) & (other_class_share < 1)
        for label, deficit in enumerate(result.sizes.max() - result.sizes):
            if (rows := table.rows.get(label)) is not None:
                seed_masks = (is_sparse[rows] & is_borderline[rows], is_sparse[rows], np.ones(len(rows)))
                seeds = next(np.flatnonzero(mask) for mask in seed_masks if mask.any())
                record_fallback("non_borderline_seed_rows", 0 if seed_masks[0].any() else deficit)
                synthetic = smote_rows(table.schema, table.X[rows], deficit, rng, self.k, encoding, seeds)
                result = result.with_appended_rows(synthetic, label)
        return result
