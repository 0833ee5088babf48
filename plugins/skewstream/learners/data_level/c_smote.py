"""C-SMOTE: continuous SMOTE (Bernardo, Gomes, Montiel, Pfahringer, Bifet & Della Valle 2020).

For each labelled instance:

1. Train the base learner, and add the instance to the window.
2. Update the ADWIN on the class labels, and shrink the window to its width.
3. If the window has more than `least_size` instances of each class, train the base learner on SMOTE instances
   until the minority class, synthetic instances included, reaches `target_share`.
4. If the drift detector signals drift, reset the base learner.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Detector, Floats, Schema, SearchRange
from skewstream.detectors.adwin import Adwin
from skewstream.fast.adwin import AdaptiveWindow
from skewstream.fast.model import Model, Row
from skewstream.fast.neighbours.smote import Smote, compute_retained_length
from skewstream.fast.structs import inlined
from skewstream.fast.watcher import DRIFT, Watcher, watcher_of
from skewstream.learners.data_level.balance import (
    LabelDelta,
    MaxWindow,
    TargetShare,
    compute_minority_deficit,
)
from skewstream.learners.declarations import (
    IN_SURVEY,
    TWO_CLASSES,
    BaseLearnerParameter,
    LearnerWithVariant,
    NeighbourCount,
)
from skewstream.learners.online_ensembles.forests import ARF
from skewstream.learners.resampling_wrapper import ResamplingWrapper


class CSmoteModel(ResamplingWrapper):
    """The state of `CSmote`. Step numbers refer to the module docstring."""

    class_windows: list[Smote]
    """The window, split by class. Each record counts the synthetic instances generated from it."""
    synthetic_counts: Floats
    """The number of synthetic instances of each class."""
    overflow: Floats
    """Per class, the count of instances that ADWIN covers but are not stored, plus their synthetic ones."""
    n_overflowing: int
    n_stored: int
    drift_detector: Watcher
    seen_count: int
    seed_pass: int
    """The index of the current pass over the seeds. Each record stores the last pass that used it."""
    delta: float
    max_window: int
    min_class_size: int
    target_share: float
    as_in_survey: bool
    label_adwin: AdaptiveWindow

    def __init__(self, settings: CSmote, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.propagate_variant(settings.base), schema, rng)
        self.class_windows = [Smote(schema, settings.k, rng) for _ in range(2)]
        self.synthetic_counts = np.zeros(2)
        self.drift_detector = watcher_of(settings.detector, schema, rng)
        self.as_in_survey = settings.as_in_survey
        self.overflow = np.zeros(2)
        self.delta = settings.delta
        self.max_window = settings.max_window
        self.min_class_size = settings.least_size
        self.target_share = settings.target_share

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.base.learn(x, y, weight)
        self.seen_count += 1
        self.class_windows[y].queue.push_row(x.values, y, weight, self.seen_count)
        self.label_adwin.add(float(y), self.delta)
        self._trim_window()
        negative_count = self.class_windows[0].queue.get_size()
        positive_count = self.class_windows[1].queue.get_size()
        if min(negative_count, positive_count) > self.min_class_size:
            negative_total = negative_count + self._count_unstored(0)
            positive_total = positive_count + self._count_unstored(1)
            self._oversample_class(
                *compute_minority_deficit(negative_total, positive_total, self.target_share)
            )
        self._reset_on_drift(x, y)

    @inlined
    def _reset_on_drift(self, x: Row, y: int) -> None:
        """Step 4: monitor the base learner's errors, or its correct predictions in the survey variant."""
        outcome = 1 - self.base.error(x, y) if self.as_in_survey else self.base.error(x, y)
        if self.drift_detector.update(outcome, self.base, x, y) == DRIFT:
            self.base.reset()
            self.drift_detector.reset()
            self.signal = DRIFT

    def _count_unstored(self, c: int) -> float:
        """Return the number of synthetic and evicted instances that count towards class `c`."""
        return float(self.synthetic_counts[c] + self.overflow[c])

    def _trim_window(self) -> None:
        """Step 2: evict the instances outside ADWIN's window or beyond `max_window`.

        The latter still count while ADWIN covers them. Otherwise each eviction would trigger more
        oversampling.
        """
        self.n_stored = compute_retained_length(
            min(self.n_stored + 1, self.label_adwin.width), self.max_window
        )
        n_overflowing = self.label_adwin.width - self.n_stored
        if n_overflowing < self.n_overflowing:
            for c in range(2):
                self.overflow[c] *= n_overflowing / self.n_overflowing
        self.n_overflowing = n_overflowing
        for c in range(2):
            queue = self.class_windows[c].queue
            while (
                queue.get_size() and queue.get_record(queue.first).arrival <= self.seen_count - self.n_stored
            ):
                generated_count = 0.0 if self.as_in_survey else queue.get_record(queue.first).user_value
                self.synthetic_counts[c] -= generated_count
                self.overflow[c] += 1 + generated_count if n_overflowing else 0.0
                self.class_windows[c].neighbours.drop_oldest()

    def _oversample_class(self, c: int, synthetic_count: int) -> None:
        """Step 3: train the base learner on `synthetic_count` SMOTE instances of class `c`.

        Seeds are drawn without replacement until all have been used.
        """
        pool = self.class_windows[c]
        self.synthetic_counts[c] += synthetic_count
        for generated_count in range(synthetic_count):
            self.seed_pass += generated_count % pool.queue.get_size() == 0
            seed_index = pool.draw_item()
            while pool.queue.get_record(seed_index).user_tag == self.seed_pass:
                seed_index = pool.draw_item()
            seed = pool.queue.get_record(seed_index)
            seed.user_tag = self.seed_pass
            seed.user_value += 1
            pool.choose_seed(seed_index)
            self.base.learn(pool.generate_point(), c, seed.weight)


class CSmote(LearnerWithVariant):
    """Continuous SMOTE: balances the classes with synthetic instances from an adaptive sliding window."""

    family = "data level: informed oversampling"
    paper = "Bernardo, Gomes, Montiel, Pfahringer, Bifet & Della Valle (2020)"
    presets = IN_SURVEY
    capabilities = TWO_CLASSES
    survey_quirks = (
        "Synthetic instances still count after their seed has left the window, and the "
        "base learner is reset when its accuracy rises."
    )

    base: BaseLearnerParameter = ARF()
    k: NeighbourCount = 5
    target_share: Annotated[TargetShare, SearchRange(0.1, 0.5)] = 0.5
    least_size: Annotated[
        int,
        Field(ge=1, description="Oversampling starts once each class has more than this many instances."),
        SearchRange(10, 500, log=True),
    ] = 100
    delta: LabelDelta = 0.002
    max_window: MaxWindow = 200_000
    detector: Annotated[
        Detector | None, Field(description="The drift detector. On drift, the base learner is reset.")
    ] = Adwin()

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return CSmoteModel(self, schema, rng)
