"""Parameter types, constants and the base class shared by the declarations of compiled learners."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from platform_core import Capabilities, Detector, InvarianceExemptions, Learner, SearchChoices, SearchRange
from skewstream.fast.learner import CompiledLearner

BaseLearnerParameter = Annotated[Learner, Field(description="The base learner that this learner wraps.")]
MemberParameter = Annotated[Learner, Field(description="The base learner; each member is a copy of it.")]
MemberCount = Annotated[int, Field(ge=1, le=10_000, description="The number of ensemble members.")]
PoissonRate = Annotated[
    float,
    Field(gt=0, description="The rate λ of the Poisson distribution of each member's instance weights."),
    SearchRange(0.5, 10, log=True),
]
SizeDecay = Annotated[
    float,
    Field(
        gt=0,
        lt=1,
        description="The time decay factor θ of the class sizes; higher values forget more slowly.",
    ),
    SearchChoices(0.8, 0.9, 0.95, 0.99, 0.995, 0.999),
]
NeighbourCount = Annotated[
    int,
    Field(ge=1, le=1000, description="The number of nearest neighbours from which SMOTE draws one."),
    SearchRange(1, 15),
]
MemberDetector = Annotated[
    Detector | None,
    Field(
        description="The drift detector of each member. Drift replaces a member; None disables replacement."
    ),
]
WarningDetector = Annotated[
    Detector | None,
    Field(description="The warning detector of each member. Its signal starts a background learner."),
]

ESTIMATION_QUIRKS = (
    "Likelihoods can underflow, and a class gets probability 0 if a feature has zero "
    "variance or no observed value in it."
)
ASSUMES_POSITIVE_MINORITY = InvarianceExemptions(
    class_order="Its fixed rates or costs assume that the positive class is the minority class."
)
TWO_CLASSES = Capabilities(multiclass=False)
IN_SURVEY: tuple[str, ...] = ("survey",)
IN_BOTH_SURVEYS: tuple[str, ...] = ("survey", "survey_multiclass")


class LearnerWithVariant(CompiledLearner):
    """Base class of the learners that the survey of Aguiar, Krawczyk & Cano (2024) also implements."""

    survey_quirks: ClassVar[str] = ""
    """A description of what `variant="survey"` changes."""

    variant: Annotated[
        Literal["default", "survey"],
        Field(description="'survey' reproduces the quirks of the survey's implementation."),
    ] = "default"

    @property
    def as_in_survey(self) -> bool:
        """Whether `variant` is "survey"."""
        return self.variant == "survey"

    def propagate_variant(self, inner: Learner) -> Learner:
        """Return the nested learner `inner` with this learner's `variant`, unless it sets one explicitly."""
        inherits = (
            self.as_in_survey and isinstance(inner, LearnerWithVariant) and "variant" not in inner._given
        )
        return inner.clone(variant="survey") if inherits else inner
