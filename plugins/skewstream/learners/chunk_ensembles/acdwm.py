"""Adaptive chunk-based dynamic weighted majority (Lu, Cheung & Tang 2020)."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Capabilities, Floats, Schema
from skewstream.learners.batch.trees import cart
from skewstream.learners.chunk_ensembles.dwmil import Dwmil
from skewstream.tables import Table, sample_without_replacement
from skewstream.tables.table import concatenate_tables, create_empty_table

_PROBE_COUNT = 10
_MIN_CLASS_SIZE = 5


class Acdwm(Dwmil):
    """A reconstruction of ACDWM: DWMIL with a chunk that grows while that makes predictions more stable.

    Stability is measured by the prediction variance, on ten recent minority rows, of decision stumps fitted
    on subsamples. It follows the authors' published program instead of their paper, with fewer stumps, so its
    scores are not the authors'.
    """

    paper = "Lu, Cheung & Tang (2020)"
    capabilities = Capabilities(multiclass=False)

    chunk_size: Annotated[
        int,
        Field(
            ge=2,
            le=10_000_000,
            description="Number of labelled instances by which a chunk grows in each increment.",
        ),
    ] = 100
    max_chunk_size: Annotated[
        int, Field(ge=2, description="Number of instances at which a chunk stops growing.")
    ] = 10_000
    n_stumps: Annotated[
        int,
        Field(
            ge=2, le=10_000, description="Number of decision stumps that estimate the prediction variance."
        ),
    ] = 100
    significance: Annotated[
        float,
        Field(
            gt=0, lt=1, description="Significance level of the test that a larger chunk has a lower variance."
        ),
    ] = 0.05

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self._empty_table = create_empty_table(schema)
        self._chunk = self._empty_table
        self._increment = self._empty_table
        self._probes = self._empty_table.X
        self._variances = np.empty(0)
        self._n_chunks = 0
        self._n_rows = 0
        compute_stability_p_value(np.ones(1), np.ones(1), 2)  # so that importing scipy is not timed

    def update(self, chunk: Table) -> None:
        increment = concatenate_tables(self._increment, chunk)
        self._increment = increment
        if len(self._chunk) + len(increment) >= self.max_chunk_size:
            self._finish_chunk(concatenate_tables(self._chunk, increment))
        elif not self.members:
            if increment.sizes.all():
                self._finish_chunk(concatenate_tables(self._chunk, increment))
        elif increment.sizes.min() >= _MIN_CLASS_SIZE:
            self._extend_chunk(increment)

    def _extend_chunk(self, increment: Table) -> None:
        """Append `increment` to the chunk if that lowers the variance significantly.

        Otherwise train on the chunk, and start the next chunk with `increment`.
        """
        extended_chunk = concatenate_tables(self._chunk, increment)
        variances = self.estimate_variances(extended_chunk)
        if (
            len(self._chunk)
            and compute_stability_p_value(self._variances, variances, self.n_stumps) >= self.significance
        ):
            self._finish_chunk(self._chunk)
            extended_chunk = increment
            variances = self.estimate_variances(increment)
        self._chunk = extended_chunk
        self._variances = variances
        self._increment = self._empty_table

    def _finish_chunk(self, chunk: Table) -> None:
        """Train on `chunk` as DWMIL does, update the probe rows, and clear the buffers."""
        super().update(chunk)
        if not len(self._probes):
            self._probes = chunk.X[sample_without_replacement(np.arange(len(chunk)), _PROBE_COUNT, self.rng)]
        elif len(chunk.classes) > 1:
            self._probes = np.vstack([self._probes, chunk.X[chunk.minority]])[-_PROBE_COUNT:]
        self._chunk = self._empty_table
        self._increment = self._empty_table
        self._n_chunks += 1
        self._n_rows += len(chunk)

    def estimate_variances(self, table: Table) -> Floats:
        """Return the prediction variance at each probe row, among `n_stumps` decision stumps.

        Each stump is fitted on the minority rows of `table` and on √len(table) random majority rows.
        """
        sample_size = math.isqrt(len(table))
        counts = []
        for _ in range(self.n_stumps):
            sample = table[
                np.append(table.minority, sample_without_replacement(table.majority, sample_size, self.rng))
            ]
            stump = cart.grow_tree(sample, cart.GINI, 1, 1, self.rng)
            counts.append(cart.lookup_leaf_values(stump.nodes, stump.counts, self._probes))
        variances: Floats = (np.array(counts)[:, :, 1] / np.sum(counts, axis=2)).var(axis=0)
        return variances

    def facts(self) -> dict[str, float]:
        return super().facts() | {"mean_chunk_size": self._n_rows / max(1, self._n_chunks)}


def compute_stability_p_value(before: Floats, after: Floats, n_samples: int) -> float:
    """Return the p-value for a decrease in variance from `before` to `after`.

    Each probe row with a non-zero variance `after` gets an F-test, and Fisher's method combines the tests.
    """
    from scipy.special import chdtrc, fdtrc

    has_variance = after > 1e-20
    p_values = fdtrc(n_samples - 1, n_samples - 1, before[has_variance] / after[has_variance])
    statistic = -2 * np.log(np.maximum(p_values, 1e-300)).sum()
    return float(chdtrc(2 * len(p_values), statistic)) if has_variance.any() else 1.0
