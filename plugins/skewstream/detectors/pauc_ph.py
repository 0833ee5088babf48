"""The Page-Hinkley test on prequential AUC (Brzeziński & Stefanowski 2017)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.counters import EMPTY_SLOT, LabelWindow
from skewstream.fast.lanes import LANES, count_true, load, padded
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix
from skewstream.fast.votes import fill, normalise_votes
from skewstream.fast.watcher import DRIFT, STABLE, CompiledDetector, Watcher


class AucWatcher(Watcher):
    """The compiled state of `PaucPh`: a sliding window of scores, and the Page-Hinkley statistic."""

    tolerance: float
    threshold: float
    labels: LabelWindow
    scores: Matrix
    """One row of scores per label, indexed like the window. NaN where the instance has the other label."""
    proba: Floats
    concordant_pairs: float
    n_losses: float
    mean_loss: float
    page_hinkley_statistic: float
    """The Page-Hinkley statistic: the cumulative deviation minus its minimum so far."""

    def __init__(self, config: PaucPh, schema: Schema) -> None:
        self.tolerance = config.tolerance
        self.threshold = config.threshold
        self.labels = LabelWindow(2, config.window)
        self.proba = np.zeros(schema.n_classes)
        self.scores = np.full((2, padded(config.window)), np.nan)

    def _update(self, error: float, model: Model, x: Row, y: int) -> int:
        normalise_votes(self.proba, model.votes_for(x))
        slot = self.labels.oldest_index
        label = int(y == 1)
        evicted_label = self.labels.push_label(label)
        if evicted_label != EMPTY_SLOT:
            self.concordant_pairs -= self._count_concordant_pairs(
                evicted_label, self.scores[evicted_label, slot]
            )
            self.scores[evicted_label, slot] = np.nan
        self.scores[label, slot] = self.proba[1]
        self.concordant_pairs += self._count_concordant_pairs(label, self.proba[1])
        n_pairs = self.labels.counts[0] * self.labels.counts[1]
        if n_pairs:
            loss = 1 - self.concordant_pairs / n_pairs
            self.n_losses += 1
            self.mean_loss += (loss - self.mean_loss) / self.n_losses
            self.page_hinkley_statistic = max(
                0.0, self.page_hinkley_statistic + loss - self.mean_loss - self.tolerance
            )
        if self.page_hinkley_statistic > self.threshold:
            self._reset()
            return DRIFT
        return STABLE

    def _count_concordant_pairs(self, label: int, score: float) -> float:
        """Return the number of concordant pairs of `score` with the other class. A tie counts 0.5."""
        other_scores = self.scores[1 - label]
        half_pair_count = 0
        for start in range(0, len(other_scores), LANES):
            margin = (score - load(other_scores, start)) * (2 * label - 1)
            half_pair_count += count_true(margin > 0.0) + count_true(margin >= 0.0)
        return half_pair_count / 2

    def _reset(self) -> None:
        self.concordant_pairs = 0.0
        self.n_losses = 0.0
        self.mean_loss = 0.0
        self.page_hinkley_statistic = 0.0
        self.labels.clear_window()
        fill(self.scores[0], np.nan)
        fill(self.scores[1], np.nan)


class PaucPh(CompiledDetector):
    """The Page-Hinkley test on the prequential AUC of a sliding window.

    It cannot detect a drop in AUC below `tolerance`. With more than two classes, it tests class 1 against the
    rest.
    """

    family = "drift handling: explicit, skew-aware"
    paper = "Brzeziński & Stefanowski (2017)"

    window: Annotated[
        int, Field(ge=2, le=1_000_000, description="Number of instances in the sliding window.")
    ] = 1000
    tolerance: Annotated[float, Field(ge=0, description="Tolerated drop in AUC, δ.")] = 0.1
    threshold: Annotated[float, Field(gt=0, description="Cumulative drop in AUC that signals drift, λ.")] = (
        100.0
    )

    def build(self, schema: Schema, rng: np.random.Generator) -> Watcher:
        return AucWatcher(self, schema)
