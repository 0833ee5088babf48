"""The `skewstream` command. Each subcommand defers its imports, so that `--help` starts quickly."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from skewstream.cli import (
    catalog,
    check,
    new_plugin,
    predict,
    recommend,
    report,
    reproduce,
    run,
    studio,
    train,
    tune,
)

_IMPORT_BOUND_COMMANDS = ("run", "report", "recommend", "list", "describe")
"""The commands whose process spends most of its time on imports."""

app = typer.Typer(
    help="Fast, fair experiments on imbalanced, drifting data streams.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run.run_experiment)
app.command("tune")(tune.tune_experiment)
app.command("report")(report.create_report)
app.command("archive")(reproduce.create_archive)
app.command("reproduce")(reproduce.reproduce_runs)
app.command("recommend")(recommend.recommend_learners)
app.command("train")(train.train_and_save_model)
app.command("predict")(predict.predict_rows)
app.command("list")(catalog.list_components)
app.command("describe")(catalog.describe_target)
app.command("studio")(studio.open_studio)
app.command("new-plugin")(new_plugin.create_plugin)
app.command("check")(check.check_component)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"skewstream {version('skewstream')}")
        raise typer.Exit


@app.callback()
def prepare_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Declare the options that precede the subcommand, and shorten its imports."""
    if context.invoked_subcommand in ("report", "studio"):
        from platform_core.utils.slow_imports import block_iri_validator

        block_iri_validator()
    if context.invoked_subcommand in _IMPORT_BOUND_COMMANDS:
        from platform_core.utils.garbage_collection import throttle_garbage_collection

        context.with_resource(throttle_garbage_collection())


def main() -> None:
    """Run the command line.

    The exit status is 0 on success, 1 if a run failed, 2 if the request was rejected, and 130 on Ctrl-C.
    """
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # not Windows' legacy code page
    atexit.register(gc.freeze)  # skips the final collections, which traverse every imported module
    try:
        app()
    except Exception as error:
        if os.environ.get("SKEWSTREAM_TRACEBACK"):
            raise
        from platform_core.errors import SkewstreamError, describe_error

        hint = (
            ""
            if isinstance(error, SkewstreamError | OSError)
            else " (SKEWSTREAM_TRACEBACK=1 shows the traceback)"
        )
        print(f"Error: {describe_error(error)}{hint}", file=sys.stderr)
        sys.exit(2)
