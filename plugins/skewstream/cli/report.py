"""The `skewstream report` command."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skewstream.cli.options import OptionalStrings, create_option, drop_unset


def create_report(
    store: Annotated[Path, Argument(help="The directory that `run --store` wrote.")],
    reporter: Annotated[str, Argument(help="A reporter's spec; see `skewstream list reporter`.")] = "html",
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The output file; its suffix selects the format."),
    ] = None,
    among_survey: Annotated[
        bool, Option("--among-survey", help="Add the shipped runs of the survey's learners on these streams.")
    ] = False,
    learner: Annotated[
        OptionalStrings, create_option("NAME", "A learner to report. Repeat, in order.")
    ] = None,
    stream: Annotated[OptionalStrings, create_option("NAME", "A stream to report. Repeat, in order.")] = None,
    newest: Annotated[bool, Option("--newest", help="Omit the older versions of each data file.")] = False,
    rename: Annotated[
        OptionalStrings, create_option("OLD=NEW", "Another name for a learner or stream. Repeat for more.")
    ] = None,
    style: Annotated[str | None, create_option("NAME", "screen, or paper for print.")] = None,
    width_mm: Annotated[
        float | None,
        create_option("MM", "The width of a chart on paper, by default 84, or of a LaTeX table."),
    ] = None,
    panel_height_mm: Annotated[
        float | None, create_option("MM", "The height of each panel on paper.")
    ] = None,
    columns: Annotated[int | None, create_option("N", "Panels per row on paper.")] = None,
    font_size: Annotated[
        float | None, create_option("POINTS", "The font size on paper; by default 8.")
    ] = None,
    highlight: Annotated[OptionalStrings, create_option("LEARNER", "A learner to draw in bold.")] = None,
    digits: Annotated[int | None, create_option("N", "Decimal places of scores in a table.")] = None,
    intervals: Annotated[str | None, create_option("NOTATION", "brackets or plus_minus.")] = None,
    latex_name: Annotated[
        OptionalStrings, create_option("NAME=LATEX", "Raw LaTeX for a name in a table. Repeat for more.")
    ] = None,
    notes: Annotated[bool | None, Option(help="Whether a saved table includes its notes.")] = None,
) -> None:
    """Create a report from a result store: by default, one HTML page.

    Without --output, a table is printed, and any other report is saved as HTML in the working directory.
    --rename applies first, so the reporter and all other options take the new names.
    With --output FILE.bib, the references of the methods and data are saved.
    """
    import pandas as pd

    import skewstream as ss
    from platform_core import Reporter, StoreError
    from platform_core.utils.terminal_text import escape_control_characters
    from skewstream.api.stored_results import log_notes, read_results
    from skewstream.reporters.export.terminal import print_report

    if reporter == "html" and output and output.suffix.lower() == ".bib":
        reporter = "references"
    results = read_results(store)
    load_notes = results.identity_notes
    if not results.runs:
        log_notes(load_notes)
        raise StoreError(f"{store} holds no runs. Create them with `skewstream run --store`.")
    try:
        if among_survey:
            results = ss.among_survey(results)
        new_names = _parse_assignments("--rename", rename, [*results.learners, *results.streams])
        results = results.rename(
            {name: new_names[name] for name in results.learners if name in new_names},
            {name: new_names[name] for name in results.streams if name in new_names},
        ).filter(stream, learner, newest=newest)
        reporter_component = results.registry.build_component(Reporter, reporter)
        rendered = results.report(reporter_component)
        if isinstance(rendered, pd.DataFrame):  # a table is printed or saved with its own notes
            table_notes = rendered.attrs.get("notes", ())
            load_notes = [note for note in load_notes if escape_control_characters(note) not in table_notes]
    finally:  # the notes may also explain why a report fails
        log_notes(load_notes)
    latex_names = _parse_assignments("--latex-name", latex_name, [*results.learners, *results.streams])
    options = drop_unset(
        style=style,
        width_mm=width_mm,
        panel_height_mm=panel_height_mm,
        columns=columns,
        font_size=font_size,
        highlight=highlight,
        digits=digits,
        intervals=intervals,
        latex_names=latex_names or None,
        notes=notes,
    )
    if output is None and isinstance(rendered, pd.DataFrame):
        if options:
            print(ss.to_bytes(rendered, "tex" if latex_names else "md", **options).decode(), end="")
        else:
            print_report(rendered)
        return
    output = output or Path(
        f"{'report' if reporter_component.name == 'html' else reporter_component.name}.html"
    )
    ss.save(rendered, output, **options)
    print(escape_control_characters(f"Saved {output}"))


def _parse_assignments(option: str, assignments: OptionalStrings, names: Collection[str]) -> dict[str, str]:
    """Split each `NAME=VALUE` after its longest prefix among `names`, as both sides may contain =."""
    from platform_core.errors import SpecError, format_suggestion

    values = {}
    for text in assignments or ():
        name = max((name for name in names if text.startswith(f"{name}=")), key=len, default=None)
        if name is None:
            hint = format_suggestion(text.rpartition("=")[0] or text, names)
            raise SpecError(f"{option} {text!r} must start with a learner or stream, followed by =. {hint}")
        values[name] = text.removeprefix(f"{name}=")
    return values
