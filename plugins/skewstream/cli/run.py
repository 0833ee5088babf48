"""The `skewstream run` command."""

from __future__ import annotations

import signal
import sys
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from skewstream.cli import options
from skewstream.cli.options import OptionalStrings, add_table_options, create_option, drop_unset

if TYPE_CHECKING:
    from platform_core.runner.study import Study


@add_table_options
def run_experiment(
    experiment: Annotated[Path | None, Argument(help="A TOML file. Options override its settings.")] = None,
    stream: options.StreamsOption = None,
    suite: options.SuitesOption = None,
    learner: options.LearnersOption = None,
    seeds: options.SeedsOption = None,
    protocol: options.ProtocolOption = None,
    metric: Annotated[
        OptionalStrings, create_option("SPEC", "A metric, instead of the default ones. Repeatable.")
    ] = None,
    window: options.WindowOption = None,
    warmup: options.WarmupOption = None,
    cumulative: Annotated[bool | None, Option(help="Also compute whole-run scores.")] = None,
    scoring: Annotated[
        str | None, create_option("RULE", "The rule for scores: pooled, standard or survey.")
    ] = None,
    vary_streams: Annotated[bool | None, Option(help="Generate different rows for each seed.")] = None,
    keep_predictions: Annotated[
        bool | None, Option(help="Save every scored prediction in the store.")
    ] = None,
    allow_tuning_overlap: Annotated[
        bool | None, Option(help="Score tuned learners on their tuning rows too.")
    ] = None,
    time_limit: options.TimeLimitOption = None,
    memory_limit: options.MemoryLimitOption = None,
    store: options.StoreOption = None,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    among_survey: Annotated[
        bool, Option("--among-survey", help="Then rank the learners among the survey's shipped results.")
    ] = False,
    *,
    table_options: dict[str, Any],
) -> None:
    """Run every learner on every stream, and print the scores."""
    from platform_core import SpecError
    from platform_core.registry import get_default_registry
    from skewstream.cli.experiments import apply_table_options, parse_selection, read_experiment
    from skewstream.worker_startup import prestart_study_workers

    settings = parse_selection(stream, suite, learner, seeds) | drop_unset(
        protocol=protocol,
        metrics=metric,
        window=window,
        warmup=warmup,
        keep_predictions=keep_predictions,
        cumulative=cumulative,
        scoring=scoring,
        vary_streams=vary_streams,
        allow_tuning_overlap=allow_tuning_overlap,
        time_limit=time_limit,
        memory_limit=memory_limit,
    )
    parsed_experiment = read_experiment(experiment, settings)
    if parsed_experiment.keep_predictions and store is None:
        raise SpecError("keep_predictions needs --store, since the predictions would be lost on exit.")
    store = store and store.expanduser().absolute()
    # Nested specs may contain relative paths, so run in the directory of the file that lists the streams.
    with chdir(experiment.parent if experiment and "streams" not in settings else "."):
        prestart_study_workers(parsed_experiment, store, workers, scheduler)
        from platform_core.runner.study import Study
        from skewstream.cli import survey_ranking

        parsed_experiment = apply_table_options(parsed_experiment, table_options)
        study = Study(parsed_experiment, get_default_registry(), store, workers, scheduler)
        if among_survey:
            survey_ranking.require_comparable_study(study)
        exit_status = _run_study(study, store)
        if among_survey and exit_status != options.INTERRUPTED_STATUS and study.results.filter(status="ok"):
            survey_ranking.print_survey_ranking(study)
        raise typer.Exit(exit_status)


def _run_study(study: Study, store: Path | None) -> int:
    """Run `study`, print its scores, and return the exit status."""
    from skewstream.api.progress import run_with_progress
    from skewstream.cli.scores import print_scores

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # job schedulers interrupt with SIGTERM
    try:
        statuses = {run.status for run in run_with_progress(study).runs}
    except KeyboardInterrupt:
        hint = "Run the same command to resume." if store else "With --store, a study can be resumed."
        print(f"Interrupted. {hint}", file=sys.stderr)
        return options.INTERRUPTED_STATUS
    finally:
        print_scores(study.results)
    return 0 if "ok" in statuses and statuses <= {"ok", "skipped"} else 1
