"""An online bagging ensemble whose members abstain below a confidence threshold for each class."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.counters import ClassSizes
from skewstream.fast.ensemble import Ensemble
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import interpreted
from skewstream.fast.votes import add_vote, fill, largest, sum_of
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import MemberCount, MemberParameter, SizeDecay
from skewstream.learners.label_access.confidence import compute_confidence

_MIN_THRESHOLD = 0.5
_MAX_THRESHOLD = 0.99


class AbstainingModel(Ensemble):
    """The state of `AbstainingEnsemble`."""

    thresholds: Floats
    """For each class, the confidence that a member needs to vote for it."""
    step: float
    class_sizes: ClassSizes
    all_abstained: bool
    """Whether no member reached its threshold in the latest prediction, so that all voted."""
    all_abstained_rows: int

    def __init__(self, settings: AbstainingEnsemble, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.base, settings.n_members, schema, rng)
        self.thresholds = np.full(schema.n_classes, settings.threshold)
        self.step = settings.step
        self.class_sizes = ClassSizes(schema.n_classes, settings.decay)

    def _predict(self, x: Row) -> None:
        fill(self.votes, 0.0)
        for member in self.members:
            if compute_confidence(member, x) >= self.thresholds[member.predict(x)]:
                add_vote(self.votes, member.votes, 1.0)
        self.all_abstained = sum_of(self.votes) == 0
        if self.all_abstained:
            self.sum_member_votes(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.class_sizes.add(y)
        predicted = self.predict(x)
        thresholds = self.thresholds
        class_sizes = self.class_sizes.shares
        self.all_abstained_rows += self.all_abstained
        if predicted != y:
            thresholds[y] = max(thresholds[y] - self.step, _MIN_THRESHOLD)
            thresholds[predicted] = min(
                thresholds[predicted] + self.step * class_sizes[y] / largest(class_sizes), _MAX_THRESHOLD
            )
        self.bag(x, y, weight, 1.0)

    @interpreted
    def facts(self) -> dict[str, float]:
        return {"all_abstained_rows": float(self.all_abstained_rows)}


class AbstainingEnsemble(CompiledLearner):
    """A reconstruction of the abstaining ensemble: online bagging in which uncertain members abstain.

    An error lowers the confidence threshold of the true class, and raises that of the predicted class. It is
    implemented from a short description, so its scores are not the authors'.
    """

    family = "label access: semi-supervised"
    paper = "Korycki, Cano & Krawczyk (2019)"

    base: MemberParameter = HoeffdingTree()
    n_members: MemberCount = 10
    threshold: Annotated[
        float,
        Field(
            ge=_MIN_THRESHOLD,
            le=_MAX_THRESHOLD,
            description="The initial confidence that a member needs to vote.",
        ),
    ] = 0.65
    step: Annotated[float, Field(ge=0, lt=1, description="The change in a threshold after an error.")] = 0.01
    decay: SizeDecay = 0.99

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return AbstainingModel(self, schema, rng)
