"""Parameter types shared by the active learners."""

from typing import Annotated

from pydantic import Field

LabelBudgetParameter = Annotated[
    float,
    Field(
        gt=0,
        le=1,
        description="The labelling budget B: the target fraction of instances whose label is queried.",
    ),
]
RandomQueryRate = Annotated[
    float, Field(gt=0, le=1, description="The probability ρ of querying a label at random.")
]
WarmUpLength = Annotated[
    int, Field(ge=1, le=10_000_000, description="Every label is queried before this instance number.")
]
