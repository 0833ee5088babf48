"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def create_option(metavar: str, help_text: str) -> Any:
    """Return a Typer option whose help shows `metavar` and `help_text`, and no default."""
    return Option(metavar=metavar, help=help_text, show_default=False)


def drop_unset(**options: Any) -> dict[str, Any]:
    """Return those of `options` whose value is not None."""
    return {name: value for name, value in options.items() if value is not None}


INTERRUPTED_STATUS = 130
OptionalStrings = list[str] | None
StreamsOption = Annotated[
    OptionalStrings, create_option("SPEC", "A stream's spec or a data file. Repeat for more.")
]
SuitesOption = Annotated[
    OptionalStrings, create_option("NAME", "A suite, or one family as in survey/bin_static.")
]
LearnersOption = Annotated[OptionalStrings, create_option("SPEC", "A learner's spec. Repeat for more.")]
SeedsOption = Annotated[str | None, create_option("N", "Seeds 1 to N, or a list such as 3,7 or [7].")]
ProtocolOption = Annotated[str | None, create_option("SPEC", "By default, prequential.")]
WindowOption = Annotated[
    str | None,
    create_option("N", "Instances per scored window, or a duration such as 1D; by default 500."),
]
WarmupOption = Annotated[
    str | None, create_option("N", "Initial instances, or a duration such as 7D, to learn but not score.")
]
TimeLimitOption = Annotated[float | None, create_option("SECONDS", "Stop a run that takes longer.")]
MemoryLimitOption = Annotated[float | None, create_option("GiB", "Stop a run that needs more.")]
StoreOption = Annotated[Path | None, create_option("DIR", "Save each run here. Running again resumes.")]
WorkersOption = Annotated[
    int | None, create_option("N", "Local cores to use, as processes or threads; by default all.")
]
SchedulerOption = Annotated[str | None, create_option("ADDRESS", "Run on this dask.distributed cluster.")]
_TABLE_OPTIONS = {
    "target": Annotated[
        str | None,
        create_option("COLUMN", "A data file's class column; by default class, label, target or the last."),
    ],
    "positive": Annotated[
        str | None, create_option("CLASS", "The positive class; by default the minority class.")
    ],
    "drop": Annotated[OptionalStrings, create_option("COLUMN", "A column to exclude. Repeat for more.")],
    "keep": Annotated[
        OptionalStrings,
        create_option("COLUMN", "An ID or time column to keep as a feature. Repeat for more."),
    ],
    "nominal": Annotated[
        OptionalStrings, create_option("COLUMN", "A column to read as categories. Repeat for more.")
    ],
    "missing": Annotated[
        OptionalStrings, create_option("VALUE", "A value that means missing. Repeat for more.")
    ],
    "decimal": Annotated[str | None, create_option("MARK", "The decimal separator, a point or a comma.")],
    "day_first": Annotated[bool | None, Option(help="Whether 01/02/2024 is in February.")],
    "time_column": Annotated[
        str | None, create_option("COLUMN", "The time of each row, which orders the rows.")
    ],
    "label_time_column": Annotated[
        str | None, create_option("COLUMN", "The time at which each label arrives.")
    ],
    "id_column": Annotated[str | None, create_option("COLUMN", "The identifier of each row.")],
    "cost_column": Annotated[str | None, create_option("COLUMN", "The cost of missing each row.")],
    "like": Annotated[
        str | None, create_option("STREAM", "An earlier file or spec whose encoding is reused.")
    ],
    "header": Annotated[bool | None, Option(help="Whether the first row names the columns.")],
    "header_rows": Annotated[int | None, create_option("N", "The number of header rows, with any units.")],
    "separator": Annotated[str | None, create_option("CHARACTER", "The delimiter of a CSV file.")],
    "escape": Annotated[bool | None, Option(help="Whether a backslash is the escape character.")],
    "encoding": Annotated[str | None, create_option("NAME", "The text encoding, such as cp1252.")],
    "sheet": Annotated[str | None, create_option("NAME", "The sheet of a workbook.")],
}


def add_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the `table_options` parameter of `command` with an option for each parameter of a data file."""

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _TABLE_OPTIONS}
        command(**arguments, table_options=drop_unset(**values))

    command_parameters = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [parameter for parameter in command_parameters if parameter.name != "table_options"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _TABLE_OPTIONS.items()
    ]
    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call_command
