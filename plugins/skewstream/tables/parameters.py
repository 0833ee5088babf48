"""Hyperparameter declarations that several batch methods share."""

from typing import Annotated

from pydantic import Field

from platform_core import BatchLearner

BaseBatchLearner = Annotated[
    BatchLearner, Field(description="The base batch learner, which is cloned for each fit.")
]
BatchEnsembleSize = Annotated[int, Field(ge=1, le=10_000, description="Number of ensemble members.")]
NearestNeighbourCount = Annotated[int, Field(ge=1, description="Number of nearest neighbours.")]
MaxRounds = Annotated[int, Field(ge=1, le=10_000, description="Maximum number of iterations.")]
FoldCount = Annotated[int, Field(ge=2, le=100, description="Number of cross-validation folds.")]
ErrorPenalty = Annotated[
    float,
    Field(gt=0, description="Penalty C on training errors: the inverse of the regularisation strength."),
]
