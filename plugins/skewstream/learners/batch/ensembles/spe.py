"""The Self-paced Ensemble (Liu et al. 2020)."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import BatchLearner, Floats, Ints
from skewstream.learners.batch.ensembles.ensemble import BatchEnsemble
from skewstream.tables import Table, sample_without_replacement
from skewstream.tables.hardness import HardnessBinCount, HardnessFunction, assign_bins, compute_hardness


def draw_self_paced_sample(
    hardness: Floats, size: int, n_bins: int, self_paced_factor: float, rng: np.random.Generator
) -> Ints:
    """Return about `size` row indices, by self-paced undersampling across `n_bins` bins of `hardness`.

    A bin's sampling weight is 1 / (its mean hardness + `self_paced_factor`). The factor is the paper's α.
    """
    if np.ptp(hardness) <= 1e-12:
        return sample_without_replacement(np.arange(len(hardness)), size, rng)
    bins = assign_bins(hardness, n_bins)
    counts = np.bincount(bins)
    occupied_bins = np.flatnonzero(counts)
    mean_hardness = np.bincount(bins, hardness)[occupied_bins] / counts[occupied_bins]
    weights = (
        np.ones(len(occupied_bins))
        if np.isinf(self_paced_factor)
        else 1 / (mean_hardness + self_paced_factor)
    )
    quotas = (size * weights / weights.sum()).astype(np.int64) + 1
    return np.concatenate(
        [
            sample_without_replacement(np.flatnonzero(bins == bin_index), quota, rng)
            for bin_index, quota in zip(occupied_bins, quotas, strict=True)
        ]
    )


class SelfPacedEnsemble(BatchEnsemble):
    """Self-paced Ensemble: fits each member on the minority class and a hardness-aware undersample.

    Each round computes the classification hardness of the majority rows under the current ensemble, bins the
    rows by hardness, and samples from each bin. Initially every bin contributes the same total hardness
    (hardness harmonisation). As the self-paced factor grows, every bin tends to contribute the same number of
    rows. Hard rows thus gain weight, while the remaining easy rows keep the members from overfitting noise.

    With more than two classes, every class that is larger than the smallest is undersampled in this way.
    """

    name = "spe"
    family = "batch learners and ensembles: hard-example mining"
    paper = "Liu, Cao, Gao, Bian, Chen, Chang & Liu (2020)"

    n_bins: HardnessBinCount = 10
    hardness: HardnessFunction = "absolute"
    bootstrap: Annotated[
        bool, Field(description="Whether each member is fitted on a bootstrap sample of the minority class.")
    ] = False

    def _fit_members(self, table: Table) -> Iterator[tuple[BatchLearner, float]]:
        minority_size = len(table.minority)
        majority_rows = {label: rows for label, rows in table.rows.items() if len(rows) > minority_size}
        minority_rows = [rows for rows in table.rows.values() if len(rows) == minority_size]
        true_class_proba_sums = {label: np.zeros(len(rows)) for label, rows in majority_rows.items()}
        member = self._fit_sampled_member(
            table,
            minority_rows,
            [sample_without_replacement(rows, minority_size, self.rng) for rows in majority_rows.values()],
        )
        yield member, 1.0
        for member_index in range(1, self.n_members):
            progress = member_index / (self.n_members - 1)
            self_paced_factor = np.tan(np.pi / 2 * progress) if progress < 1 else np.inf
            proba = member.predict_proba(table.X)
            sampled_rows = []
            for label, rows in majority_rows.items():
                true_class_proba_sums[label] += proba[:, label].take(rows)
                hardness = compute_hardness(true_class_proba_sums[label] / member_index, self.hardness)
                sampled_rows.append(
                    rows[
                        draw_self_paced_sample(
                            hardness, minority_size, self.n_bins, self_paced_factor, self.rng
                        )
                    ]
                )
            member = self._fit_sampled_member(table, minority_rows, sampled_rows)
            yield member, 1.0

    def _fit_sampled_member(
        self, table: Table, minority_rows: list[Ints], sampled_rows: list[Ints]
    ) -> BatchLearner:
        """Return a member fitted on `minority_rows`, or a bootstrap of them, and on `sampled_rows`."""
        minority_sample = (
            [self.rng.choice(rows, len(rows)) for rows in minority_rows] if self.bootstrap else minority_rows
        )
        return self.fit_member(self.base, table[np.concatenate(minority_sample + sampled_rows)])
