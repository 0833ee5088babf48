"""Build an experiment from a command's TOML file and options."""

import re
import shlex
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platform_core import DataError, SpecError, Stream
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from platform_core.specs import parse_value
from platform_core.utils.text_format import format_list
from skewstream.cli.options import drop_unset

_COLUMN_OPTIONS = (
    "target",
    "drop",
    "keep",
    "nominal",
    "time_column",
    "label_time_column",
    "id_column",
    "cost_column",
)


def parse_selection(
    streams: list[str] | None, suites: list[str] | None, learners: list[str] | None, seeds: str | None
) -> dict[str, Any]:
    """Return the settings that the options `--stream`, `--suite`, `--learner` and `--seeds` give."""
    reject_python_references(learners or ())
    return drop_unset(
        streams=[*(streams or ()), *(f"suite:{name}" for name in suites or ())] or None,
        learners=learners,
        seeds=None if seeds is None else parse_value(seeds),
    )


def read_experiment(file: Path | None, settings: dict[str, Any]) -> Experiment:
    """Return the experiment in the TOML `file`, if any, with `settings` overriding its values."""
    if file is None:
        if not {"streams", "learners"} <= settings.keys():
            raise SpecError("Give at least one --stream (or --suite) and one --learner, or a TOML file.")
        return Experiment(**settings)
    if file.suffix.lower() != ".toml":
        raise SpecError(f"{file} is not a .toml file. To run on a data file, write --stream {file}.")
    try:
        return Experiment.from_toml(file.read_text("utf-8-sig"), **settings)
    except OSError as error:
        raise SpecError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SpecError(f"Cannot read {file}: save it as UTF-8, which TOML requires.") from None


def read_tuning_table(file: Path | None) -> dict[str, Any]:
    """Return the `[tuning]` table of `file`, which `read_experiment` has accepted."""
    table = tomllib.loads(file.read_text("utf-8-sig")).get("tuning", {}) if file else {}
    if not isinstance(table, dict):
        raise SpecError(f"{file}: tuning must be a table, got {table!r}.")
    return table


def reject_python_references(learners: Iterable[str]) -> None:
    """Raise `SpecError` for a `--learner` value that is an import path or a Python file, not a spec."""
    for learner in learners:
        name = learner.partition("(")[0].strip()
        if re.fullmatch(r"[^\W\d]\w*([.:]\w+)*\.\w+(:\w+)?|.*\.py(:+\w+)?|(?!learner:)\w+:+\w+", name):
            raise SpecError(
                f"--learner takes the spec of an installed learner, but {name!r} is a Python path. "
                "The command line imports no files or modules. Pass the class to skewstream.run or "
                "skewstream.tune_learners in Python, or install it as a plugin (skewstream new-plugin NAME) "
                "and give its name, as in `skewstream list learner`."
            )


def apply_table_options(experiment: Experiment, options: dict[str, Any]) -> Experiment:
    """Return `experiment` with `options` applied to the streams that declare those parameters."""
    if not options:
        return experiment
    registry = get_default_registry()
    streams = experiment.build_streams(registry)
    table_names = [
        name for name, stream in streams.items() if options.keys() <= stream.get_parameters().keys()
    ]
    if not table_names:
        flag = next(iter(options)).replace("_", "-")
        raise SpecError(f"--{flag} applies to data files, but no stream of the experiment is a data file.")
    _reject_partly_absent_columns({name: streams[name] for name in table_names}, options)
    named_streams = [
        {name: registry.build_component(Stream, stream, **options) if name in table_names else stream}
        for name, stream in streams.items()
    ]
    return experiment.model_copy(update={"streams": named_streams})


def _reject_partly_absent_columns(streams: dict[str, Stream], options: dict[str, Any]) -> None:
    """Raise `SpecError` if one of `options` names a column that only some of the tables `streams` have."""
    column_options = {option: options[option] for option in _COLUMN_OPTIONS if option in options}
    if len(streams) < 2 or not column_options:
        return
    columns = {}
    for name, stream in streams.items():
        with suppress(DataError):  # the run reports an unreadable file
            columns[name] = getattr(stream.clone(**options), "columns", ())
    for option, value in column_options.items():
        for column in value if isinstance(value, list) else [value]:
            matching = [name for name in columns if column in columns[name]]
            if matching and (others := [name for name in columns if name not in matching]):
                spec = (
                    streams[matching[0]]
                    .clone(**{option: [column] if isinstance(value, list) else column})
                    .spec
                )
                raise SpecError(
                    f"--{option.replace('_', '-')} applies to every data file, but there is no column "
                    f"{column!r} in {format_list(others)}. "
                    f"Set it for one file with --stream {shlex.quote(spec)}."
                )
