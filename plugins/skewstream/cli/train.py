"""The `skewstream train` command."""

from pathlib import Path
from typing import Annotated, Any

from skewstream.cli.options import add_table_options, create_option


@add_table_options
def train_and_save_model(
    learner: Annotated[str, create_option("SPEC", "The learner's spec.")],
    stream: Annotated[str, create_option("SPEC", "A stream's spec or a data file.")],
    output: Annotated[Path, create_option("FILE", "The model file to write.")],
    seed: Annotated[int, create_option("N", "The learner's seed; by default 1.")] = 1,
    *,
    table_options: dict[str, Any],
) -> None:
    """Train a learner on a stream, and save the model for `skewstream predict`."""
    from platform_core import SpecError
    from platform_core.registry import get_default_registry
    from platform_core.runner.stream_lookup import build_single_stream
    from platform_core.utils.terminal_text import escape_lines
    from skewstream.cli.experiments import reject_python_references
    from skewstream.serving import save_model, train_model

    reject_python_references([learner])
    output = output.expanduser()
    if output.is_dir() or not output.parent.is_dir():
        raise SpecError(f"--output must be a file in an existing directory, got {output}.")
    source = build_single_stream(get_default_registry(), stream, **table_options)
    if (source_path := source.get_source_path()) and source_path.resolve() == output.resolve():
        raise SpecError(f"--output would overwrite the data file {output}.")
    model = train_model(learner, source, seed)
    save_model(model, output)
    notes = [f"Note: {note}" for note in source.notes()]
    print(escape_lines("\n".join([*notes, f"Trained {model} on {source.label}, and saved it to {output}."])))
