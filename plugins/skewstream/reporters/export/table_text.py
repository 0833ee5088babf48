"""Renders tables as CSV, Markdown and HTML, escaping user-supplied text for each format."""

import re
from collections.abc import Sequence
from html import escape

from skewstream.reporters.export.options import ExportOptions
from skewstream.reporters.export.table_cells import Markup, flatten_index, format_cells, normalise_text
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.text_format import shorten_names
from skewstream.streams.readers.tokens import escape_formula

MAX_NAME_LENGTH = 40
_NAME_COLUMNS = ("stream", "learner", "rival")
_TABLE_STYLE = (
    "<style>"
    ".report-table .grid{overflow:auto;max-width:100%}"
    ".report-table th,.report-table td:first-child{position:sticky;"
    "background:var(--table-background,var(--jp-layout-color0,Canvas))}"
    ".report-table th{top:0;z-index:2}"
    ".report-table th:first-child,.report-table td:first-child{left:0}"
    ".report-table th:first-child{z-index:3}"
    ".report-table .table-title{font-weight:bold}"
    ".report-table abbr{white-space:nowrap}"
    "</style>"
)


def to_csv(table: pd.DataFrame, options: ExportOptions) -> str:
    flat = flatten_index(table if options.digits is None else table.round(options.digits))
    escaped = flat.rename(columns=_escape_cell)
    for index, (_, column) in enumerate(flat.items()):
        if column.dtype.kind not in "biufmM":  # numbers and times cannot be formulas
            escaped.isetitem(index, column.map(_escape_cell))
    return str(escaped.to_csv(index=False, lineterminator="\n"))


def to_markdown(table: pd.DataFrame, options: ExportOptions) -> str:
    cells = format_cells(table, Markup(_escape_markdown, bold="**{}**"), options)
    rule = ["---:" if numeric else ":---" for numeric in cells.is_numeric]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in [cells.header, rule, *cells.rows])
    return "\n\n".join([*([f"**{cells.title}**"] if cells.title else []), grid, *cells.notes]) + "\n"


def to_html(table: pd.DataFrame, max_rows: int | None = None, options: ExportOptions | None = None) -> str:
    """Return the first `max_rows` rows of `table` as HTML, below its title and notes.

    Long names are shortened, with the full name as a tooltip. The header and the first column stay in view.
    """
    flat = flatten_index(table).iloc[:max_rows]
    names = [*flat.columns, *flat.loc[:, flat.columns.isin(_NAME_COLUMNS)].to_numpy().flat]
    short_names = shorten_names(map(normalise_text, set(names)), MAX_NAME_LENGTH)

    def escape_name(name: str) -> str:
        if short_names.get(name, name) == name:
            return escape(name)
        return f'<abbr title="{escape(name)}">{escape(short_names[name])}</abbr>'

    markup = Markup(escape, "<b>{}</b>", "−", interval=" <small>{}</small>", escape_name=escape_name)
    cells = format_cells(table, markup, options or ExportOptions(), max_rows)
    styles = [
        "text-align:right;white-space:nowrap" if numeric else "text-align:left"
        for numeric in cells.is_numeric
    ]

    def format_row(tag: str, row: Sequence[str]) -> str:
        parts = (f'<{tag} style="{style}">{text}</{tag}>' for style, text in zip(styles, row, strict=True))
        return f"<tr>{''.join(parts)}</tr>"

    truncation_notes = (
        [f"The first {len(cells.rows):,} of {len(table):,} rows."] if len(cells.rows) < len(table) else []
    )
    notes = "".join(
        f'<p class="note"><small>{note}</small></p>' for note in [*truncation_notes, *cells.notes]
    )
    # The two ignore classes stop MathJax from parsing dollar signs in names.
    return (
        f'<div class="report-table tex2jax_ignore mathjax_ignore">{_TABLE_STYLE}'
        f'<p class="table-title">{cells.title}</p>{notes}'
        f'<div class="grid"><table aria-label="{cells.title}"><thead>{format_row("th", cells.header)}</thead>'
        f"<tbody>{''.join(format_row('td', row) for row in cells.rows)}</tbody></table></div></div>"
    )


def _escape_cell(value: object) -> object:
    return escape_formula(value) if isinstance(value, str) else value


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
