"""VFC-SMOTE: very fast continuous SMOTE (Bernardo & Della Valle 2021).

For each labelled instance:

1. Train the base learner, and update the class counts.
2. Add the instance to the sketch if it is misclassified. Add the fraction `correct_share` of the others.
3. On drift, renew the class counts and reset the base learner.
4. Train the base learner on synthetic instances from the sketch until the minority class reaches
   `target_share`.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema, SearchRange
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import inlined, interpreted
from skewstream.fast.tree.sketch import TreeSketch
from skewstream.fast.votes import fill, smallest
from skewstream.fast.watcher import DRIFT
from skewstream.learners.data_level.balance import TargetShare, compute_minority_deficit
from skewstream.learners.data_level.sketching import SKETCH_QUIRKS, ClassCountMonitor, SketchingLearner
from skewstream.learners.declarations import BaseLearnerParameter
from skewstream.learners.online_ensembles.forests import ARF
from skewstream.learners.resampling_wrapper import ResamplingWrapper


class VfcSmoteModel(ResamplingWrapper):
    """The state of `VfcSmote`. Step numbers refer to the module docstring."""

    sketch: TreeSketch
    class_monitor: ClassCountMonitor
    synthetic_counts: Floats
    target_share: float
    correct_share: float
    n_correct: int
    n_correct_sketched: int
    resets_base: bool
    keeps_synthetic_counts: bool
    unsampled_rows: int
    """The number of rows after which oversampling failed because no leaf of the sketch could be sampled."""

    def __init__(self, settings: VfcSmote, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.propagate_variant(settings.base), schema, rng)
        self.synthetic_counts = np.zeros(2)
        self.sketch = settings.build_sketch(schema, rng)
        self.class_monitor = ClassCountMonitor(settings, schema, rng)
        self.target_share = settings.target_share
        self.correct_share = settings.correct_share
        self.resets_base = settings.reset_on_drift
        self.keeps_synthetic_counts = settings.as_in_survey

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.base.learn(x, y, weight)
        self.class_monitor.counts[y] += 1
        if self.base.predict(x) != y or self._select_correct_instance():
            self.sketch.tree.learn(x, y, weight)
        if self.class_monitor.detect_drift(self.base, x, y):
            self._handle_drift()
        self._oversample_minority()

    @inlined
    def _oversample_minority(self) -> None:
        """Step 4: train the base learner on synthetic instances until `target_share` is reached."""
        counts = self.class_monitor.counts
        synthetic_counts = self.synthetic_counts
        minority, synthetic_count = compute_minority_deficit(
            counts[0] + synthetic_counts[0], counts[1] + synthetic_counts[1], self.target_share
        )
        if not synthetic_count or smallest(counts) <= self.sketch.min_weight:
            return
        if self.sketch.prepare_sampling(minority):
            synthetic_counts[minority] += synthetic_count
            for _ in range(synthetic_count):
                self.base.learn(self.sketch.sample_point(), minority, 1.0)
        else:
            self.unsampled_rows += 1

    @interpreted
    def facts(self) -> dict[str, float]:
        return {"unsampled_rows": float(self.unsampled_rows)}

    def _select_correct_instance(self) -> bool:
        """Step 2: count a correctly classified instance, and return whether it is added to the sketch."""
        self.n_correct += 1
        is_selected = math.floor(self.correct_share * self.n_correct) > self.n_correct_sketched
        self.n_correct_sketched += is_selected
        return is_selected

    def _handle_drift(self) -> None:
        """Step 3: signal drift, and reset the base learner and the synthetic counts as configured."""
        self.signal = DRIFT
        if self.resets_base:
            self.base.reset()
        if self.class_monitor.were_counts_replaced and not self.keeps_synthetic_counts:
            fill(self.synthetic_counts, 0.0)


class VfcSmote(SketchingLearner):
    """Very fast continuous SMOTE: oversamples from a sketch of the misclassified instances."""

    family = "data level: informed oversampling"
    paper = "Bernardo & Della Valle (2021b)"
    survey_quirks = f"{SKETCH_QUIRKS} The count of synthetic instances is not reset on drift."

    base: BaseLearnerParameter = ARF()
    target_share: Annotated[TargetShare, SearchRange(0.1, 0.5)] = 0.5
    correct_share: Annotated[
        float,
        Field(
            ge=0,
            le=1,
            description="The fraction of correctly classified instances that is also added to the sketch.",
        ),
        SearchRange(0, 1),
    ] = 0.0
    reset_on_drift: Annotated[bool, Field(description="Reset the base learner on drift.")] = True

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return VfcSmoteModel(self, schema, rng)
