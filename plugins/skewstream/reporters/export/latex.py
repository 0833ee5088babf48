"""Renders a table as LaTeX that compiles with pdfLaTeX, XeLaTeX and LuaLaTeX, whatever its text."""

import re
import unicodedata

from skewstream.reporters.export.options import ExportOptions
from skewstream.reporters.export.table_cells import Markup, format_cells, normalise_text
from skewstream.reporters.lazy_imports import pd

_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
_ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
_ESCAPES |= {"`": r"\textasciigrave{}", "−": "$-$"}
_MATH_SYMBOLS = "†±µ×↑↓→≤≥≈∞αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_MATH_COMMANDS = (
    "dagger pm mu times uparrow downarrow rightarrow leq geq approx infty alpha beta gamma delta "
    "varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi chi psi omega "
    "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_ESCAPES |= {char: f"$\\{name}$" for char, name in zip(_MATH_SYMBOLS, _MATH_COMMANDS.split(), strict=True)}
_PDFLATEX_SYMBOLS = "ßæÆœŒøØłŁ°–—‘’“”…"
_PDFLATEX_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
"""The combining accents that LaTeX's default font encoding, OT1, supports on Latin letters."""
_FITTING_STEPS = (r"\tabcolsep=3pt", r"\footnotesize", r"\tabcolsep=2pt", r"\scriptsize")


def to_latex(table: pd.DataFrame, options: ExportOptions) -> str:
    """Return a booktabs `tabular` and its notes, for inclusion in a `table` environment."""
    raw_names = {normalise_text(name): latex for name, latex in (options.latex_names or {}).items()}
    markup = Markup(
        escape_latex,
        bold=r"\textbf{{{}}}",
        minus="$-$",
        interval=r"\,{{\scriptsize {}}}",
        mark=r"\rlap{{\textsuperscript{{{}}}}}",
        escape_name=lambda name: raw_names[name] if name in raw_names else escape_latex(name),
    )
    cells = format_cells(table, markup, options)
    alignment = "".join("r" if numeric else "l" for numeric in cells.is_numeric)
    if options.is_paper:  # no outer padding, which a narrow column cannot spare
        alignment = f"@{{}}{alignment}@{{}}"
    lines = [
        f"\\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(cells.header) + r" \\",
        r"\midrule",
    ]
    for row, is_rank_row in zip(cells.rows, cells.is_rank_row, strict=True):
        lines += [*[r"\midrule"] * is_rank_row, " & ".join(row) + r" \\"]
    lines += [r"\bottomrule", r"\end{tabular}"]
    if options.is_paper:
        lines = _fit_tabular(lines, cells.notes, options)
        lines += [f"% {normalise_text(note)}" for note in table.attrs.get("notes", ())]
    else:
        lines += [f"\\par{{\\footnotesize {note}}}" for note in cells.notes]
    return "\n".join([f"% {cells.title}", *lines] if cells.title else lines) + "\n"


def _fit_tabular(tabular: list[str], notes: list[str], options: ExportOptions) -> list[str]:
    """Return the lines `tabular` and `notes` in a box of `options.width_mm`, or else of the line's width.

    Only TeX knows the document's font, so it measures the table and applies `_FITTING_STEPS` until it fits.
    """
    width = f"{options.width_mm:g}mm" if options.list_changed(("width_mm",)) else r"\linewidth"
    return [
        rf"\noindent\begin{{minipage}}{{{width}}}\centering\def\skewstreamtable{{%",
        *tabular,
        r"}\sbox0{\skewstreamtable\unskip}",
        *(rf"\ifdim\wd0>\linewidth{step}\sbox0{{\skewstreamtable\unskip}}\fi" for step in _FITTING_STEPS),
        r"\usebox0",
        *([rf"\par\smallskip\footnotesize\raggedright {' '.join(notes)}"] if notes else []),
        r"\end{minipage}",
    ]


def escape_latex(text: str) -> str:
    """Return LaTeX that typesets `text` literally."""
    return re.sub("-(?=-)", "-{}", "".join(map(_escape_character, unicodedata.normalize("NFC", text))))


def _escape_character(char: str) -> str:
    if char in _ESCAPES or char.isascii() or char in _PDFLATEX_SYMBOLS:
        return _ESCAPES.get(char, char)
    decomposed = unicodedata.normalize("NFD", char)
    if char < "\u0180" and decomposed[0].isascii() and decomposed[-1] in _PDFLATEX_ACCENTS:
        return char
    # pdfLaTeX stops at a character that it has no font for, so it gets the code point instead.
    return f"\\ifdefined\\Umathchar {char}\\else U+{ord(char):04X}\\fi{{}}"
