"""A calibrated stack of dissimilar learners, followed by a decision rule for class imbalance."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Floats, Learner, Schema
from skewstream.fast.lanes import LANES, load, log, padded, store
from skewstream.fast.learner import CompiledLearner, model_of
from skewstream.fast.model import Model, Row
from skewstream.fast.pending import EVICTED_ROWS, PendingPredictions, hash_row
from skewstream.fast.priors import WeightNormaliser
from skewstream.fast.structs import interpreted
from skewstream.fast.votes import fill, normalise_votes
from skewstream.learners.online_ensembles.mixed import MemberListParameter
from skewstream.learners.stacking.boosting import ReplayBoosting
from skewstream.learners.stacking.combiner import Head, LabelHistory
from skewstream.learners.stacking.neighbours import ReplayKnn
from skewstream.learners.stacking.network import ReplayNetwork

_PROBABILITY_OFFSET = 0.004
"""Added to a member's probability before the logarithm, which bounds an overconfident member's effect."""
_DEFAULT_MEMBERS: list[Learner] = [
    ReplayNetwork(),
    ReplayNetwork(n_units=32, memory=256, interval=8, n_replays=24, step_size=0.007, averaged_steps=3),
    ReplayBoosting(),
    ReplayKnn(),
]


class SkewStackModel(Model):
    """The state of `SkewStack`."""

    members: list[Model]
    member_proba: Floats
    history: LabelHistory
    uses_history: bool
    inputs: Floats
    """For each class in turn, the logarithms of the members' probabilities, of its share and of the two
    ratios of `history`. The last item is the previous label."""
    pending: PendingPredictions
    """The `inputs` of the rows that await their labels."""
    normaliser: WeightNormaliser
    heads: list[Head]
    """The first is for a row that follows the latest label, and the last for any other, such as one of a
    batch. Both learn every row. The last ignores `history`, so it is the only one unless `uses_history`."""

    def __init__(self, settings: SkewStack, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        member_count = len(settings.members)
        self.members = [model_of(member, schema, rng) for member in settings.members]
        self.member_proba = np.zeros(schema.n_classes)
        self.history = LabelHistory(schema.n_classes)
        self.uses_history = settings.previous_label
        # The built-in members learn the square root of the class shares, so the other half is added here.
        initial_weights = np.r_[np.full(member_count, 1 / member_count), 0.5, 0, 0]
        width = padded(len(initial_weights))
        self.heads = [Head(initial_weights[:-2], width, schema.n_classes, settings.objective)]
        if settings.previous_label:
            self.heads = [Head(initial_weights, width, schema.n_classes, settings.objective), *self.heads]
        self.inputs = np.zeros(schema.n_classes * width + 1)
        self.pending = PendingPredictions(len(self.inputs))

    def _predict(self, x: Row) -> None:
        key = hash_row(x)
        self._compute_inputs(x, self.uses_history)
        self.pending.store_prediction(key, self.inputs)
        index = 0 if self.history.register_next_row(key) else len(self.heads) - 1
        self.heads[index].write_votes(self.votes, x, self.inputs)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self._restore_inputs(x)
        relative_weight = self.normaliser.normalise_weight(weight)
        for head in self.heads:
            head.add_outcome(x, self.inputs, y, weight, relative_weight)
        self.history.add_label(y, int(self.inputs[-1]))
        self.pending.is_updated = True
        for member in self.members:
            member.signal = 0
            member.learn(x, y, weight)
            self.signal = max(self.signal, member.signal)

    def _observe(self, x: Row) -> None:
        self.pending.pop_late_prediction(hash_row(x), self.inputs)
        self.history.previous_label = NO_LABEL
        for member in self.members:
            member.observe(x)

    @interpreted
    def facts(self) -> dict[str, float]:
        return {EVICTED_ROWS: float(self.pending.evicted_count)}

    def _restore_inputs(self, x: Row) -> None:
        """Set `inputs` to their values when `x` was predicted."""
        is_restored = self.pending.pop_late_prediction(hash_row(x), self.inputs)
        if not is_restored and self.cached_row_serial != x.serial:
            # If labels are late, the current history is more recent than a prediction could have known.
            self._compute_inputs(x, self.uses_history and not self.pending.has_late_labels)

    def _compute_inputs(self, x: Row, uses_history: bool) -> None:
        inputs = self.inputs
        history = self.history
        proba = self.member_proba
        shares = self.heads[0].rule.priors.shares
        width = len(self.heads[0].combiner.weights)
        previous_label = history.previous_label if uses_history else NO_LABEL
        fill(inputs, 1.0)
        for index in range(len(self.members)):
            normalise_votes(proba, self.members[index].votes_for(x))
            for c in range(len(proba)):
                inputs[c * width + index] = proba[c] + _PROBABILITY_OFFSET
        for c in range(len(proba)):
            start = c * width + len(self.members)
            inputs[start] = shares[c]
            if previous_label != NO_LABEL:
                inputs[start + 1] = history.compute_transition_ratio(c, shares[c])
                inputs[start + 2] = history.compute_burst_ratio(c, shares[c])
        for start in range(0, len(inputs) - 1, LANES):
            store(inputs, start, log(load(inputs, start)))
        inputs[-1] = previous_label


class SkewStack(CompiledLearner):
    """Skewstream's own learner, not one of the survey's 24: a stack of networks, trees and neighbours.

    It decides for Kappa, G-mean or both. Its output is a calibrated probability only if `objective` is
    "probability". Otherwise it is a third of that, plus 2/3 for the chosen class.
    """

    family = "online ensembles: mixed pool"

    objective: Annotated[
        Literal["balanced", "kappa", "g_mean", "probability"],
        Field(description="What the predictions maximise. 'balanced' is Kappa + 0.6 G-mean."),
    ] = "balanced"
    members: MemberListParameter = _DEFAULT_MEMBERS
    previous_label: Annotated[
        bool,
        Field(description="Whether the latest labels are inputs of the combiner for the next row."),
    ] = True

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return SkewStackModel(self, schema, rng)
