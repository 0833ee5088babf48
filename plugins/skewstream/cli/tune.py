"""The `skewstream tune` command."""

from __future__ import annotations

import shlex
import signal
import sys
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from skewstream.cli import options
from skewstream.cli.options import OptionalStrings, add_table_options, create_option, drop_unset

if TYPE_CHECKING:
    from platform_core.runner.experiment import Experiment
    from skewstream.tuning import Tuner, TuningResults


@add_table_options
def tune_experiment(
    experiment: Annotated[
        Path | None, Argument(help="A TOML file, optionally with a [tuning] table. Options override it.")
    ] = None,
    stream: options.StreamsOption = None,
    suite: options.SuitesOption = None,
    learner: options.LearnersOption = None,
    trial_count: Annotated[int | None, create_option("N", "Trials per learner; by default 30.")] = None,
    metric: Annotated[str | None, create_option("SPEC", "The metric to optimise; by default kappa.")] = None,
    space: Annotated[
        OptionalStrings,
        create_option(
            "LEARNER.PARAMETER=SPACE",
            "Override a search space with range(low=1, high=6, log=true), [1, 2, 4] or false. Repeatable.",
        ),
    ] = None,
    row_count: Annotated[int | None, create_option("N", "Tune on the first N rows of each stream.")] = None,
    search_seed: Annotated[int | None, create_option("N", "The seed of the sampler; by default 1.")] = None,
    batch_size: Annotated[
        int | None, create_option("N", "Concurrent trials per learner; by default 5.")
    ] = None,
    output: Annotated[
        Path | None, create_option("FILE", "Write the tuned experiment to this TOML file, for `run`.")
    ] = None,
    seeds: options.SeedsOption = None,
    protocol: options.ProtocolOption = None,
    window: options.WindowOption = None,
    warmup: options.WarmupOption = None,
    time_limit: options.TimeLimitOption = None,
    memory_limit: options.MemoryLimitOption = None,
    store: options.StoreOption = None,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    *,
    table_options: dict[str, Any],
) -> None:
    """Tune every learner with the same budget of trials, and print the best settings."""
    from platform_core import SpecError
    from platform_core.registry import get_default_registry
    from skewstream.api.tuning import tune_with_progress
    from skewstream.cli.experiments import (
        apply_table_options,
        parse_selection,
        read_experiment,
        read_tuning_table,
    )
    from skewstream.tuning import Tuner, TuningSettings

    settings = parse_selection(stream, suite, learner, seeds) | drop_unset(
        protocol=protocol, window=window, warmup=warmup, time_limit=time_limit, memory_limit=memory_limit
    )
    parsed_experiment = read_experiment(experiment, settings)
    tuning_table = read_tuning_table(experiment) | drop_unset(
        trial_count=trial_count,
        metric=metric,
        row_count=row_count,
        search_seed=search_seed,
        batch_size=batch_size,
    )
    search_spaces = TuningSettings(**tuning_table).search_spaces
    for name, path, value in map(_parse_space_option, space or ()):
        search_spaces[name] = search_spaces.get(name, {}) | {path: value}
    tuning_settings = TuningSettings(**tuning_table | {"search_spaces": search_spaces})
    store = store and store.expanduser().absolute()
    output = output and output.expanduser().absolute()
    if output and (output.suffix.lower() != ".toml" or not output.parent.is_dir()):
        raise SpecError(f"--output must be a .toml file in an existing directory, got {output}.")
    if output and experiment and output.resolve() == experiment.resolve():
        raise SpecError(f"--output would overwrite the experiment {experiment}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # job schedulers interrupt with SIGTERM
    with chdir(experiment.parent if experiment and "streams" not in settings else "."):
        parsed_experiment = apply_table_options(parsed_experiment, table_options)
        tuner = Tuner(parsed_experiment, tuning_settings, get_default_registry(), store, workers, scheduler)
        try:
            tuning = tune_with_progress(tuner)
        except KeyboardInterrupt:
            hint = "Run the same command to resume." if store else "With --store, tuning can be resumed."
            print(f"Interrupted. {hint}", file=sys.stderr)
            raise typer.Exit(options.INTERRUPTED_STATUS) from None
        _print_tuning(tuning, with_specs=output is None)
        if output:
            _write_tuned_experiment(output, tuner, tuning, store)
    raise typer.Exit(int(any(trial.score is None for trial in tuning.best_trials.values())))


def _parse_space_option(text: str) -> tuple[str, str, Any]:
    """Return the learner name, parameter path and space in the value `text` of `--space`."""
    from platform_core import SpecError
    from platform_core.specs import Spec, parse_value

    target, _, space_text = text.partition("=")
    name, _, path = target.strip().partition(".")
    if not (path and space_text):
        raise SpecError(f"--space must be LEARNER.PARAMETER=SPACE, as in rose.rate=[1,2,4], got {text!r}.")
    value = parse_value(space_text)
    if isinstance(value, list):
        value = [str(item) if isinstance(item, Spec) else item for item in value]
    return name, path, value.arguments if isinstance(value, Spec) and value.name == "range" else value


def _print_tuning(tuning: TuningResults, with_specs: bool) -> None:
    from platform_core.utils.terminal_text import escape_control_characters
    from skewstream.reporters.export.terminal import format_table

    header = ["learner", "trials", f"untuned {tuning.metric}", f"best {tuning.metric}"]
    print(format_table(header, [row[:-1] for row in tuning.format_summary_rows()], text_columns=1))
    print("\nThese scores are from the tuning rows, so the best ones are optimistic.")
    if with_specs:
        print("Pass each whole spec to `skewstream run --learner`, or write them to a file with --output:\n")
        for learner in tuning.best_learners:
            print(escape_control_characters(learner.spec))


def _has_equal_streams_in(directory: Path, experiment: Experiment) -> bool:
    """Return whether the streams of `experiment` read the same rows if paths are relative to `directory`."""
    from platform_core import SkewstreamError
    from platform_core.registry import get_default_registry

    def compute_fingerprints() -> list[str]:
        streams = type(experiment)(**experiment.to_dict()).build_streams(get_default_registry())
        return [stream.fingerprint() for stream in streams.values() if stream.get_source_path()]

    try:
        expected = compute_fingerprints()
        with chdir(directory):
            return compute_fingerprints() == expected
    except SkewstreamError:
        return False


def _write_tuned_experiment(path: Path, tuner: Tuner, tuning: TuningResults, store: Path | None) -> None:
    """Write the experiment with the best learners, and with its streams if they have rows left to score."""
    import tomli_w

    from platform_core import Protocol
    from platform_core.registry import get_default_registry
    from platform_core.storage.atomic_write import replace_atomically

    document = tuner.experiment.model_copy(update={"learners": tuning.best_learners}).to_dict()
    protocol = get_default_registry().build_component(Protocol, tuner.experiment.protocol)
    warmup = tuner.settings.row_count if protocol.windowed else None
    if warmup:
        document["warmup"] = warmup
    if not warmup or not _has_equal_streams_in(path.parent, tuner.experiment):
        del document["streams"]
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(tomli_w.dumps(document), "utf-8")
    stream_option = "" if "streams" in document else " --stream ..."
    command = shlex.join(["skewstream", "run", str(path), *(("--store", str(store)) if store else ())])
    print(f"Score the tuned learners with: {command}{stream_option}")
