"""Test scores of batch ensembles as a function of ensemble size."""

from typing import Annotated, Any

from pydantic import Field

from platform_core import Metric, Unsupported
from platform_core.results import Results
from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list
from skewstream.reporters.base import MaxStreams, SelectingReporter
from skewstream.reporters.charts.style import (
    PanelGrid,
    build_facet_chart,
    encode_learner_colour,
    finalize_chart,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.rerun import repeat_run
from skewstream.reporters.selection import Selection
from skewstream.reporters.text_format import format_title


class MemberCurve(SelectingReporter):
    """The test score of each batch ensemble as a function of its number of members.

    It requires runs of the holdout protocol, and reruns them. An ensemble must implement `staged_proba`.
    """

    display_name = "Score by ensemble size"
    display_group = "Model inspection"
    family = "evaluation: charts"
    paper = "Liu, Cao, Gao, Bian, Chen, Chang & Liu (2020)"
    beyond_summary = "the trained model"

    metric: Annotated[
        Metric | None,
        Field(description="Any metric. By default AUCPRC, or PMAUC with more than two classes."),
    ] = None
    max_streams: MaxStreams = 12

    def build(self, selection: Selection) -> Any:
        streams = selection.limit_streams(self.max_streams)
        is_binary = all(len(selection.get_first_run(stream).classes) == 2 for stream in streams)
        metric = self.metric or selection.results.registry.build_component(
            Metric, "aucprc" if is_binary else "pmauc"
        )
        tables = []
        excluded: dict[str, None] = {}
        for index, stream in enumerate(streams):
            for learner, runs in selection.finished[stream].items():
                if not (first_curve := _compute_staged_scores(selection.results, runs[0], metric)):
                    excluded[learner] = None
                    continue
                curves = [
                    first_curve,
                    *(_compute_staged_scores(selection.results, run, metric) for run in runs[1:]),
                ]
                by_seed = pd.DataFrame(curves).ffill(axis=1)  # boosting may stop early
                spread = {"value": by_seed.median(), "low": by_seed.min(), "high": by_seed.max()}
                table = pd.DataFrame(spread).round(4)
                tables.append(table.assign(members=table.index + 1, learner=learner, panel=index))
        if not tables:
            raise Unsupported(
                f'{self.name} needs a batch ensemble, such as spe, run with protocol="holdout".'
            )
        if excluded:
            selection.add_note(
                f"Left out, not being a batch ensemble under holdout: {format_list(excluded)}."
            )
        plotted_learners = dict.fromkeys(table["learner"][0] for table in tables)
        title = format_title(metric.label)
        base = alt.Chart().encode(
            alt.X("members:Q", title="Members").scale(zero=False, nice=False).axis(tickMinStep=1, format="d"),
            encode_learner_colour(selection, plotted_learners),
        )
        band = base.mark_area(opacity=0.15).encode(alt.Y("low:Q", title=title, stack=None), y2="high:Q")
        line = base.mark_line(point=True).encode(alt.Y("value:Q", title=title).scale(zero=False))
        chart = build_facet_chart(
            [band, line], tables, streams, PanelGrid.from_panel_count(len(streams))
        ).resolve_scale(y="independent")
        notes = ["Lines are medians over seeds, and bands their range.", *selection.notes]
        return finalize_chart(chart, f"{title} by ensemble size", notes)


def _compute_staged_scores(results: Results, run: Run, metric: Metric) -> list[float]:
    """Return the score after each member, or an empty list unless `run` is an ensemble under holdout."""
    if run.parameters["protocol"]["name"] != "holdout":  # other protocols train on test rows
        return []
    rerun = repeat_run(results, run)
    if not hasattr(rerun.learner, "staged_proba"):
        return []
    X_test = rerun.learner_stream.to_arrays().X[rerun.rows]
    return [metric.score(rerun.y, proba) for proba in rerun.learner.staged_proba(X_test)]
