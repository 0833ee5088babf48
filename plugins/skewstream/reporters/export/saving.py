"""Saves reports to files."""

import json
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from platform_core import SkewstreamError, SpecError
from platform_core.storage.atomic_write import replace_atomically
from skewstream.reporters.charts.style import get_chart_notes
from skewstream.reporters.export import table_text
from skewstream.reporters.export.document import Document, Section, build_chart_spec, get_vega_lite_version
from skewstream.reporters.export.latex import to_latex
from skewstream.reporters.export.options import CHART_OPTIONS, TABLE_OPTIONS, ExportOptions
from skewstream.reporters.export.paper_layout import fit_chart
from skewstream.reporters.export.table_cells import list_table_notes
from skewstream.reporters.lazy_imports import alt, pd

PNG_DOTS_PER_INCH = 144
PAPER_DOTS_PER_INCH = 600


def save(report: Any, path: str | os.PathLike[str], **options: Any) -> Path:
    """Write a report to a file atomically, in the format given by the file extension.

    Tables support .csv, .md, .tex and .html. Charts support .svg, .pdf, .png, .html and .json. The `html`
    report supports .html, and the `references` table also .bib.
    A CSV file and a chart in the paper style have no notes, so these are logged.

    Args:
        report: A table, chart or page, as returned by `Results.report`.
        path: The output file. Missing parent directories are created.
        **options: `style="paper"` formats the report for print. A chart also takes `width_mm`, `font_size`,
            `highlight`, `panel_height_mm` and `columns`, each of which implies that style. A table takes
            `width_mm`, `digits`, `intervals`, `latex_names` and `notes`.

    Returns:
        The path of the file.

    Raises:
        SpecError: If the report does not support the format or an option.
        SkewstreamError: If the file cannot be written.
    """
    file = Path(path).expanduser()
    content = to_bytes(report, file.suffix, **options)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(file) as temporary_path:
            temporary_path.write_bytes(content)
    except OSError as error:
        raise SkewstreamError(f"Cannot write {file}: {error.strerror or error}.") from None
    for note in _list_omitted_notes(report, file, ExportOptions(**options)):
        logging.getLogger("skewstream").warning("%s: %s", file.name, note)
    return file


def to_bytes(report: Any, format: str, **options: Any) -> bytes:
    """Return the content of the file that `save` would write.

    Args:
        report: A table, chart or page, as returned by `Results.report`.
        format: One of `formats(report)`, such as "svg".
        **options: The options of `save`.

    Raises:
        SpecError: If the report does not support `format` or an option.

    Example:
        >>> import pandas as pd
        >>> to_bytes(pd.DataFrame({"kappa": [0.5]}), "csv").decode().splitlines()
        ['kappa', '0.5']
    """
    writers = _get_writers(report, ExportOptions(**options))
    name = format.lower().removeprefix(".")
    if name not in writers:
        extensions = ", ".join(f".{extension}" for extension in writers)
        raise SpecError(
            f"This report cannot be saved as {format or 'a file with no extension'}. Use {extensions}."
        )
    content = writers[name](report)
    return content.encode() if isinstance(content, str) else content


def formats(report: Any) -> list[str]:
    """Return the formats in which a report can be saved.

    Args:
        report: A table, chart or page, as returned by `Results.report`.

    Example:
        >>> import pandas as pd
        >>> formats(pd.DataFrame({"kappa": [0.5]}))
        ['csv', 'md', 'tex', 'html']
    """
    return list(_get_writers(report, ExportOptions()))


def _list_omitted_notes(report: Any, file: Path, options: ExportOptions) -> list[str]:
    if file.suffix.lower() == ".csv":
        return list_table_notes(report, options)
    if not options.is_paper or isinstance(report, pd.DataFrame):
        return []
    parts = [report, *getattr(report, "vconcat", ()), *getattr(report, "hconcat", ())]
    return list(dict.fromkeys(note for part in parts for note in get_chart_notes(part)))


def _reject_options(options: ExportOptions, names: tuple[str, ...], report_kind: str) -> None:
    if changed := options.list_changed(names):
        raise SpecError(f"The option {changed[0]} does not apply to {report_kind}.")


def _get_writers(report: Any, options: ExportOptions) -> dict[str, Callable[[Any], str | bytes]]:
    if isinstance(report, Document):
        _reject_options(options, ("style",) * options.is_paper + CHART_OPTIONS + TABLE_OPTIONS, "a page")
        return {"html": Document.to_html}
    if isinstance(report, pd.DataFrame):
        _reject_options(options, tuple(name for name in CHART_OPTIONS if name != "width_mm"), "a table")
        return {
            **({"bib": lambda table: table.attrs["bibtex"]} if "bibtex" in report.attrs else {}),
            "csv": partial(table_text.to_csv, options=options),
            "md": partial(table_text.to_markdown, options=options),
            "tex": partial(to_latex, options=options),
            "html": partial(_render_page, options=options),
        }
    if isinstance(report, alt.TopLevelMixin):
        import vl_convert as vl

        _reject_options(options, TABLE_OPTIONS, "a chart")
        if options.is_paper:
            return {
                "svg": lambda chart: fit_chart(chart, options).to_physical_svg(),
                "pdf": lambda chart: vl.svg_to_pdf(fit_chart(chart, options).svg),
                "png": lambda chart: vl.svg_to_png(fit_chart(chart, options).svg, ppi=PAPER_DOTS_PER_INCH),
                "html": lambda chart: _render_page(fit_chart(chart, options).spec),
                "json": lambda chart: json.dumps(fit_chart(chart, options).spec),
            }
        return {
            "svg": _make_image_writer(vl.vegalite_to_svg),
            "pdf": _make_image_writer(vl.vegalite_to_pdf),
            "png": _make_image_writer(vl.vegalite_to_png, ppi=PNG_DOTS_PER_INCH),
            "html": _render_page,
            "json": lambda chart: json.dumps(build_chart_spec(chart)),
        }
    raise SpecError(
        f"A {type(report).__name__} cannot be saved. Save a report, such as results.report('summary')."
    )


def _make_image_writer(convert: Callable[..., str | bytes], **options: Any) -> Callable[[Any], str | bytes]:
    return lambda chart: convert(build_chart_spec(chart), vl_version=get_vega_lite_version(), **options)


def _render_page(report: Any, options: ExportOptions | None = None) -> str:
    return Document("Skewstream report", [Section("", [report])]).to_html(options)
