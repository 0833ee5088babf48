"""The traits by which a stream is matched to benchmarks."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from platform_core import SpecError
from platform_core.errors import format_suggestion

RatioChange = Literal["steady", "changing", "flipping"]
DriftType = Literal["no", "yes", "sudden", "gradual"]
MAX_COUNT = 100_000
NUMBER_PATTERN = r"(?:\d{1,3}(?:,\d{3})+|\d*\.?\d+(?:e[+-]?\d+)?)"
"""A comma is accepted only as a thousands separator, because elsewhere it could be a decimal mark."""
_RATIO_PATTERN = re.compile(rf"\s*({NUMBER_PATTERN})\s*:\s*({NUMBER_PATTERN})\s*")


class StreamTraits(BaseModel):
    """The traits of a stream. A trait that is None is unknown, and matches every benchmark."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    classes: Annotated[int | None, Field(ge=2, le=MAX_COUNT, description="The number of classes.")] = None
    ratio: Annotated[
        float | None,
        Field(ge=1, description="Imbalance ratio (majority to minority class), as in 19 or 95:5."),
    ] = None
    ratio_change: Annotated[
        RatioChange | None, Field(description="Flipping means that the majority class changes.")
    ] = None
    drift: Annotated[
        DriftType | None, Field(description="Whether there is concept drift, and its speed.")
    ] = None
    difficulty: Annotated[
        float | None,
        Field(ge=0, le=1, description="Class overlap, from 0 (separable) to 1 (indistinguishable)."),
    ] = None
    features: Annotated[int | None, Field(ge=1, le=MAX_COUNT, description="The number of features.")] = None

    @classmethod
    def from_description(cls, traits: dict[str, Any]) -> Self:
        """Validate user-supplied `traits`. `drift` may be a bool, and `ratio` a string like "1:100"."""
        for name in traits.keys() - cls.model_fields.keys():
            raise SpecError(f"A scenario has no trait {name!r}. {format_suggestion(name, cls.model_fields)}")
        if isinstance(traits.get("drift"), bool):
            traits = traits | {"drift": "yes" if traits["drift"] else "no"}
        if sides := _RATIO_PATTERN.fullmatch(str(traits.get("ratio"))[:100]):
            low, high = sorted(float(side.replace(",", "")) for side in sides.groups())
            traits = traits | {"ratio": high / low if low else traits["ratio"]}
        try:
            return cls(**traits)
        except ValidationError as error:
            first_error = error.errors()[0]
            name = str(first_error["loc"][0])
            rule = first_error["msg"].removeprefix("Input ")
            description = cls.model_fields[name].description
            raise SpecError(f"{name} {rule}, got {first_error['input']!r:.80}. {description}") from None

    @property
    def known(self) -> dict[str, Any]:
        """The traits that are not None."""
        return self.model_dump(exclude_none=True)


def format_trait(trait: str, value: Any) -> str:
    """Format the `value` of `trait` for display."""
    if value is None:
        return "unknown"
    if trait == "ratio":
        return f"{value:,.0f}:1" if value >= 9.95 else f"{round(value, 1):g}:1"
    return f"{value:.2f}" if trait == "difficulty" else f"{value:,}" if isinstance(value, int) else str(value)
