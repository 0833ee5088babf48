"""The settings of tuning, shared by the Python API, the `[tuning]` table of a TOML file and the command."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from platform_core import SearchChoices, SearchRange, SpecError
from platform_core.errors import format_suggestion
from platform_core.search_spaces import SearchSpace

MAX_TRIAL_COUNT = 10_000
SpaceOverrides = dict[str, SearchSpace | None]
"""Search spaces by dotted parameter path, such as `base.grace_period`. None excludes a parameter."""


class TuningSettings(BaseModel):
    """What to optimise, and the budget. The experiment supplies the streams, learners and evaluation.

    Raises:
        SpecError: From the constructor, if a setting is unknown or invalid.
    """

    model_config = ConfigDict(frozen=True)

    trial_count: Annotated[int, Field(ge=1, le=MAX_TRIAL_COUNT, description="Trials per learner.")] = 30
    metric: Annotated[Any, Field(description="The metric to optimise.")] = "kappa"
    row_count: Annotated[int | None, Field(ge=1, description="Tune on this prefix of each stream.")] = None
    search_seed: Annotated[int, Field(ge=0, lt=2**32, description="The seed of the sampler.")] = 1
    batch_size: Annotated[int, Field(ge=1, description="Trials per learner that run concurrently.")] = 5
    search_spaces: dict[str, Any] = {}
    """The `SpaceOverrides` of each learner, by its name in the results or its component name."""

    def __init__(self, /, **settings: Any) -> None:
        known_names = type(self).model_fields
        if unknown_names := settings.keys() - known_names.keys():
            name = min(unknown_names)
            raise SpecError(f"Tuning has no setting {name!r}. {format_suggestion(name, known_names)}")
        try:
            super().__init__(**settings)
        except ValidationError as error:
            details = error.errors()[0]
            message = details["msg"].removeprefix("Value error, ").removesuffix(".")
            raise SpecError(f"{details['loc'][0]}: {message}.") from None

    @field_validator("search_spaces")
    @classmethod
    def _parse_search_spaces(cls, spaces: dict[str, Any]) -> dict[str, SpaceOverrides]:
        for name, overrides in spaces.items():
            if not isinstance(overrides, Mapping):
                raise ValueError(
                    f'expected spaces by learner and parameter, as in {{"rose": {{{name!r}: ...}}}}'
                )
        return {name: dict(iter_overrides(overrides)) for name, overrides in spaces.items()}


def iter_overrides(
    overrides: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, SearchSpace | None]]:
    """Yield the path and space of each entry of `overrides`, which may have the plain form of TOML."""
    for name, value in overrides.items():
        path = f"{prefix}{name}"
        if value is None or value is False:
            yield path, None
        elif isinstance(value, SearchSpace):
            yield path, value
        elif isinstance(value, list):  # not a tuple, which could be meant as a range
            yield path, SearchChoices(*value)
        elif isinstance(value, Mapping) and value.keys() - {"log"} == {"low", "high"}:
            yield path, SearchRange(**value)
        elif isinstance(value, Mapping) and value.keys().isdisjoint({"low", "high"}):
            yield from iter_overrides(value, f"{path}.")
        else:
            raise SpecError(
                f"the search space of {path} must be a range with low and high, a list of choices "
                f"or false, got {value!r}."
            )
