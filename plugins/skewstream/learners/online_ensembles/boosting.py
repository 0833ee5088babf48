"""Online AdaBoost (OADA), AdaC2 (OADAC2) and RUSBoost (ORUB) of Wang & Pineau (2016).

Each labelled instance starts with the weight λ = 1. For each member in turn:

1. Train the member k ~ Poisson(λ) times. ORUB first rescales this rate to undersample the negative class.
2. Add λ to the member's sum of correctly or of wrongly classified weight.
3. Decrease λ if the member classifies the instance correctly, and otherwise increase it. OADAC2 also
   multiplies λ by the misclassification cost of the class.

OADA and OADAC2 skip steps 2 and 3 if k = 0. If a member's detector then signals drift, the worst member is
reset.
"""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema, SearchChoices, SearchRange
from skewstream.fast.ensemble import NO_MEMBER
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Pool, Record, inlined
from skewstream.fast.votes import add_vote, clip_negative, fill
from skewstream.learners.declarations import (
    ASSUMES_POSITIVE_MINORITY,
    IN_BOTH_SURVEYS,
    IN_SURVEY,
    TWO_CLASSES,
)
from skewstream.learners.online_ensembles.graded import (
    POSITIVE_CLASS,
    SIZE_QUIRKS,
    WangPineauEnsemble,
    WangPineauLearner,
)

_MIN_ERROR = 1e-6
_SCHEMES = ("class_ratio", "example_distribution", "sampling_rate")
_CLASS_RATIO, _EXAMPLE_DISTRIBUTION, _SAMPLING_RATE = range(3)


class BoostingWeightSums(Record):
    """One member's sums of the instance weights λ, by outcome and by class."""

    correct: float
    wrong: float
    positive: float
    negative: float

    def clear(self) -> None:
        self.correct = 0.0
        self.wrong = 0.0
        self.positive = 0.0
        self.negative = 0.0

    @inlined
    def add_class_weight(self, y: int, rate: float) -> None:
        """Add `rate` to the sum of class `y`."""
        self.positive += rate * (y == POSITIVE_CLASS)
        self.negative += rate * (y != POSITIVE_CLASS)

    @inlined
    def add_outcome_weight(self, is_correct: bool, rate: float) -> float:
        """Add `rate` to the sum of the outcome `is_correct`, and return that sum."""
        self.correct += rate * is_correct
        self.wrong += rate * (not is_correct)
        return self.correct if is_correct else self.wrong

    @inlined
    def update_rate(self, is_correct: bool, rate: float) -> float:
        """Record the outcome, and return the next member's λ: λ / 2(1 − ε) if correct, else λ / 2ε."""
        outcome_sum = self.add_outcome_weight(is_correct, rate)
        return rate * (self.correct + self.wrong) / (2 * outcome_sum) if rate else 0.0


class OnlineBoostingModel(WangPineauEnsemble):
    """Base class of the boosting models. Subclasses implement `_learn`."""

    weight_sums: Pool[BoostingWeightSums]
    weighted_vote: bool

    def __init__(self, settings: BoostingLearner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings, schema, rng)
        self.weight_sums = Pool(BoostingWeightSums, len(self.members))
        self.weighted_vote = settings.weighted_vote
        self.supervisor.counts_hits = not settings.watch_errors

    def _predict(self, x: Row) -> None:
        self.ask_members(x)
        fill(self.votes, 0.0)
        has_weighted_vote = False
        for m in range(len(self.members)):
            vote_weight = self._compute_vote_weight(self.weight_sums[m])
            if vote_weight:
                add_vote(self.votes, self.members[m].votes_for(x), vote_weight)
                has_weighted_vote = True
        if has_weighted_vote:
            clip_negative(self.votes)
        elif not self.as_in_survey:
            self.sum_member_votes(x)

    @inlined
    def _compute_vote_weight(self, sums: BoostingWeightSums) -> float:
        """Return the vote weight of a member with the weighted error ε.

        It is 0 if ε ≥ 1/2, and otherwise ln((1 − ε) / ε) with `weighted_vote` or 1 without. In the survey
        variant without `weighted_vote`, it is the sign of that logarithm.
        """
        if self.as_in_survey and not self.weighted_vote:
            return float(np.sign(sums.correct - sums.wrong)) if sums.correct and sums.wrong else 0.0
        if sums.correct <= sums.wrong:
            return 0.0
        if not self.weighted_vote:
            return 1.0
        error = max(_MIN_ERROR, sums.wrong / (sums.correct + sums.wrong))
        return math.log((1 - error) / error)

    def replace_worst_member(self, x: Row, y: int) -> None:
        """On drift, reset the worst member and, if the detectors monitor errors, its weight sums."""
        replaced_index = self.supervisor.replace_worst(self, x, y)
        if replaced_index != NO_MEMBER and not self.supervisor.counts_hits:
            self.weight_sums[replaced_index].clear()


class OnlineAdaBoostModel(OnlineBoostingModel):
    """The state of `OADA`."""

    def _learn(self, x: Row, y: int, weight: float) -> None:
        rate = 1.0
        for m in range(len(self.members)):
            member = self.members[m]
            sums = self.weight_sums[m]
            if self.train_member(member, x, y, weight, rate):
                next_rate = sums.update_rate(member.predict(x) == y, rate)
                rate = next_rate if sums.wrong else rate
        self.replace_worst_member(x, y)


class OnlineAdaC2Model(OnlineBoostingModel):
    """The state of `OADAC2`."""

    costs: Floats

    def __init__(self, settings: OADAC2, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings, schema, rng)
        self.costs = np.array([settings.negative_cost, settings.positive_cost])

    def _learn(self, x: Row, y: int, weight: float) -> None:
        rate = 1.0
        for m in range(len(self.members)):
            member = self.members[m]
            sums = self.weight_sums[m]
            sums.add_class_weight(y, rate)
            if self.train_member(member, x, y, weight, rate):
                outcome_sum = sums.add_outcome_weight(member.predict(x) == y, self.costs[y] * rate)
                # The cost-weighted accuracy if the member is correct, and otherwise its cost-weighted error.
                outcome_share = outcome_sum / (sums.positive + sums.negative)
                rate *= self.costs[y] / (2 * outcome_share)
        self.replace_worst_member(x, y)


class OnlineRusBoostModel(OnlineBoostingModel):
    """The state of `ORUB`."""

    ratio: float
    scheme: int
    n_positives: float
    n_negatives: float

    def __init__(self, settings: ORUB, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings, schema, rng)
        self.ratio = settings.ratio
        self.scheme = _SCHEMES.index(settings.scheme)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.n_positives += y == POSITIVE_CLASS
        self.n_negatives += y != POSITIVE_CLASS
        rate = 1.0
        for m in range(len(self.members)):
            member = self.members[m]
            sums = self.weight_sums[m]
            sums.add_class_weight(y, rate)
            self.train_member(
                member, x, y, weight, self._compute_undersampled_rate(rate, sums, y == POSITIVE_CLASS)
            )
            rate = sums.update_rate(member.predict(x) == y, rate)
        self.replace_worst_member(x, y)

    @inlined
    def _compute_undersampled_rate(self, rate: float, sums: BoostingWeightSums, is_positive: bool) -> float:
        """Return the Poisson rate for an instance of weight `rate`, after undersampling by `scheme`."""
        if self.scheme == _SAMPLING_RATE:
            return rate if is_positive else rate / self.ratio
        positive_sum = sums.positive
        negative_sum = sums.negative
        scale = (
            rate * (positive_sum + negative_sum) * self.n_positives / (self.n_positives + self.n_negatives)
        )
        if self.scheme == _EXAMPLE_DISTRIBUTION:
            return scale / positive_sum if is_positive else scale * self.ratio / negative_sum
        if not (self.n_positives and self.n_negatives):
            return 1.0
        negative_sampling_rate = self.ratio * self.n_positives / self.n_negatives
        if is_positive:
            return scale * (self.ratio + 1) / (positive_sum + negative_sum * negative_sampling_rate)
        denominator = (
            positive_sum + negative_sum / negative_sampling_rate
            if self.as_in_survey
            else negative_sum + positive_sum / negative_sampling_rate
        )
        return scale * (self.ratio + 1) / denominator


class BoostingLearner(WangPineauLearner):
    """Base class of the online boosting ensembles.

    The paper's weighted vote and replacement rule are off by default, because both score lower than the
    survey's versions.
    """

    survey_quirks = f"{SIZE_QUIRKS} A member whose weighted error exceeds 1/2 has a negative vote weight."

    weighted_vote: Annotated[
        bool,
        Field(
            description="Weight votes by accuracy, as in the paper. If false, all members that are better "
            "than chance have equal weight."
        ),
        SearchChoices(False, True),
    ] = False
    watch_errors: Annotated[
        bool,
        Field(
            description="The detectors monitor errors, as in the paper. If false, they monitor correct "
            "predictions."
        ),
    ] = False


class OADA(BoostingLearner):
    """Online AdaBoost: a member's error on an instance raises the next member's Poisson rate for it.

    With more classes than `n_members`, it has one member per class.
    """

    family = "online ensembles: general purpose"
    presets = IN_BOTH_SURVEYS

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return OnlineAdaBoostModel(self, schema, rng)


class OADAC2(BoostingLearner):
    """Online AdaC2: boosting whose Poisson rate is also multiplied by the class's misclassification cost."""

    family = "online ensembles: cost-sensitive ensemble"
    presets = IN_SURVEY
    capabilities = TWO_CLASSES
    invariance_exemptions = ASSUMES_POSITIVE_MINORITY

    positive_cost: Annotated[float, Field(gt=0, le=1, description="The cost of a false negative.")] = 1.0
    negative_cost: Annotated[
        float, Field(gt=0, le=1, description="The cost of a false positive."), SearchRange(0.01, 1, log=True)
    ] = 0.1

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return OnlineAdaC2Model(self, schema, rng)


class ORUB(BoostingLearner):
    """Online RUSBoost: boosting with random undersampling of the negative class before each member."""

    family = "online ensembles: boosting with resampling"
    presets = IN_SURVEY
    capabilities = TWO_CLASSES
    invariance_exemptions = ASSUMES_POSITIVE_MINORITY
    survey_quirks = (
        f"{BoostingLearner.survey_quirks} Two weight sums are swapped, so far too few negatives are sampled."
    )

    ratio: Annotated[
        float,
        Field(
            gt=0, le=1000, description="The sampling rate C: the number of negatives sampled per positive."
        ),
        SearchRange(1, 10, log=True),
    ] = 3
    scheme: Annotated[
        Literal["class_ratio", "example_distribution", "sampling_rate"],
        Field(description="The quantity that undersampling holds fixed: the paper's variants 1 to 3."),
        SearchChoices("class_ratio", "example_distribution", "sampling_rate"),
    ] = "class_ratio"

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return OnlineRusBoostModel(self, schema, rng)
