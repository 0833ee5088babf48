"""The result of a recommendation, and its rendering as text and HTML."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from platform_core.utils.terminal_text import escape_control_characters
from skewstream.reporters.export.terminal import format_paragraph, format_table, get_terminal_width
from skewstream.reporters.text_format import format_title
from skewstream.survey.recommendation.profile import StreamTraits, format_trait

_WIDE_TERMINAL_COLUMNS = 140
_COST_NOTE = (
    "Times are to predict and learn, on one core of the machine that made the evidence, and are scaled to "
    "your features and classes where those are known. Yours may differ severalfold."
)


class AdviceSection(NamedTuple):
    """A titled table of formatted cells, with notes."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int | None = None
    """The number of leading text columns; the others are numeric. None means that all are text."""
    notes: tuple[str, ...] = ()

    def to_text(self) -> str:
        table = format_table(self.header, self.rows, self.text_columns)
        return "\n".join([self.title.upper(), table, *map(format_paragraph, self.notes)])

    def to_html(self) -> Markup:
        def format_row(tag: str, cells: list[str]) -> Markup:
            n_text_columns = self.text_columns or len(cells)
            cell = Markup('<{0} style="text-align:{1}">{2}</{0}>')
            parts = (
                cell.format(tag, "left" if index < n_text_columns else "right", text)
                for index, text in enumerate(cells)
            )
            return Markup("<tr>{}</tr>").format(Markup().join(parts))

        return Markup("<table><thead>{}</thead><tbody>{}</tbody></table>{}").format(
            format_row("th", self.header),
            Markup().join(format_row("td", row) for row in self.rows),
            Markup().join(Markup("<p><small>{}</small></p>").format(note) for note in self.notes),
        )


@dataclass(frozen=True, repr=False, eq=False)
class Advice:
    """The result of `recommend`: a short list of learners with its evidence. Print it, or display it."""

    learners: list[Any]
    """The recommended learners, best first, in a form that `run` accepts."""
    profile: StreamTraits
    """The traits of the stream by which benchmarks were matched."""
    origins: dict[str, str]
    """For each trait, whether it was measured or described, with details of the measurement."""
    ranking: pd.DataFrame
    """Every learner that supports the stream and meets the budget, with its weighted mean scores."""
    benchmarks: pd.DataFrame
    """The nearest benchmarks, with their weights and traits."""
    scores: pd.DataFrame
    """The scores, rank and cost of every learner on each of `benchmarks`."""
    metrics: list[str]
    warnings: list[str]
    notes: list[str]
    command: str
    """The shell command that evaluates `learners` on the stream."""
    call: str
    """The Python call that evaluates `learners` on the stream."""

    def build_sections(self, narrow: bool = False) -> list[AdviceSection]:
        """Return the tables. With `narrow`, benchmarks are numbered so that their ids are not wrapped."""
        return [
            self._build_traits_section(),
            self._build_short_list_section(),
            self._build_benchmarks_section(narrow),
            self._build_scores_section(narrow),
        ]

    def to_text(self, last_line: str) -> str:
        """Return the advice as terminal text that ends with `last_line`, the command or call to run."""
        traits, *others = (
            section.to_text()
            for section in self.build_sections(narrow=get_terminal_width() < _WIDE_TERMINAL_COLUMNS)
        )
        warnings = (format_paragraph(f"Warning: {warning}") for warning in self.warnings)
        return "\n\n".join(
            [traits, *warnings, *others, f"TEST THEM ON YOUR DATA\n{escape_control_characters(last_line)}"]
        )

    def __repr__(self) -> str:
        return self.to_text(self.call)

    def _repr_html_(self) -> str:
        traits, *others = (
            Markup("<h4>{}</h4>{}").format(section.title, section.to_html())
            for section in self.build_sections()
        )
        warnings = (Markup("<p><b>Warning: {}</b></p>").format(warning) for warning in self.warnings)
        call_section = Markup("<h4>Test them on your data</h4><pre>{}</pre>").format(self.call)
        # These CSS classes stop MathJax from parsing dollar signs in names.
        frame = Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>')
        return str(frame.format(Markup().join([traits, *warnings, *others, call_section])))

    def _build_traits_section(self) -> AdviceSection:
        rows = [[trait, format_trait(trait, value), self.origins[trait]] for trait, value in self.profile]
        return AdviceSection("Your stream", ["trait", "value", "source"], rows)

    def _build_short_list_section(self) -> AdviceSection:
        rows = [
            [
                name,
                *(_format_number(row[metric], ".3f") for metric in self.metrics),
                f"{row['mean_rank']:.1f}",
                format_duration(row["microseconds"]),
                _format_number(float(f"{1e6 / row['microseconds']:.2g}"), ",.0f"),
                f"{row['benchmarks']:.0f} of {len(self.benchmarks)}",
            ]
            for name, row in self.ranking.head(len(self.learners)).iterrows()
        ]
        numeric_headers = [
            *map(format_title, self.metrics),
            "mean rank",
            "time an instance",
            "instances/s",
            "benchmarks",
        ]
        return AdviceSection("Short list", ["learner", *numeric_headers], rows, 1, (*self.notes, _COST_NOTE))

    def _build_benchmarks_section(self, narrow: bool) -> AdviceSection:
        traits = ["ratio", "drift"] if narrow else list(StreamTraits.model_fields)
        rows = [
            [
                f"{index:2} {name}" if narrow else name,
                f"{row['weight']:.0%}",
                *(format_trait(trait, row[trait]) for trait in traits),
            ]
            for index, (name, row) in enumerate(self.benchmarks.iterrows(), 1)
        ]
        return AdviceSection("Nearest benchmarks", ["benchmark", "weight", *traits], rows, 1)

    def _build_scores_section(self, narrow: bool) -> AdviceSection:
        cells = {
            (row["benchmark"], row["learner"]): self._format_cell(row, narrow)
            for row in self.scores.to_dict("records")
        }
        names = list(self.ranking.index[: len(self.learners)])
        rows = [
            [
                f"{index:2}" if narrow else benchmark,
                *(cells.get((benchmark, name), "not run") for name in names),
            ]
            for index, benchmark in enumerate(self.benchmarks.index, 1)
        ]
        titles = ", ".join(map(format_title, self.metrics))
        caption = f"Each cell holds {titles}, the rank and the time an instance."
        return AdviceSection(
            "Scores on them", ["" if narrow else "benchmark", *names], rows, None, (caption,)
        )

    def _format_cell(self, row: dict[str, Any], narrow: bool) -> str:
        if all(math.isnan(row[metric]) for metric in self.metrics):
            return "failed"
        scores = (_format_number(row[metric], "z.2f") for metric in self.metrics)
        others = f"{row['rank']:2}/{row['rivals']}", format_duration(row["microseconds"])
        return " ".join([*scores, *others]) if narrow else " · ".join([", ".join(scores), *others])


def format_duration(microseconds: float) -> str:
    """Format `microseconds` in µs or ms, or as "-" if it is NaN."""
    if math.isnan(microseconds):
        return "-"
    value, unit = (microseconds, "µs") if microseconds < 1000 else (microseconds / 1000, "ms")
    return f"{value:,.0f} {unit}" if value >= 9.95 else f"{value:.2g} {unit}"


def _format_number(value: float, format_spec: str) -> str:
    return "-" if math.isnan(value) else format(value, format_spec)
