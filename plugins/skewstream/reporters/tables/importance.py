"""A table of permutation feature importance."""

from __future__ import annotations

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Method, Metric, RowMetadata, Stream, Unsupported, Windows
from platform_core.results import Results
from platform_core.runner.evaluation import Evaluation
from platform_core.storage.cached_stream import CachedStream
from platform_core.storage.run_record import Run
from skewstream.reporters.base import SelectingReporter, titled
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.rerun import repeat_run
from skewstream.reporters.selection import Selection
from skewstream.tables.learner import normalise_rows


class _TestSet(NamedTuple):
    X: Floats
    y: Ints
    metadata: RowMetadata


class FeatureImportance(SelectingReporter):
    """Permutation feature importance: how much a metric worsens when one feature's values are shuffled.

    Each learner's first finished seed is rerun up to its last test rows, on which the model is then scored
    without learning them. Under `holdout`, they are the test set.
    """

    display_name = "Feature importance"
    display_group = "Model inspection"
    family = "evaluation: tables"
    paper = "Breiman (2001)"
    beyond_summary = "the trained model"

    metric: Annotated[str, Field(description="The spec of any metric, in the runs or not.")] = "aucprc"
    test_fraction: Annotated[
        float, Field(gt=0, lt=1, description="The fraction of a stream's tested rows to hold out.")
    ] = 0.2
    max_rows: Annotated[int, Field(ge=2, description="Maximum number of rows to score.")] = 50_000
    repeat_count: Annotated[int, Field(ge=1, le=1000, description="Permutations of each feature.")] = 5

    def build(self, selection: Selection) -> pd.DataFrame:
        metric = selection.results.registry.build_component(Metric, self.metric)
        tables = []
        for stream, learners in selection.finished.items():
            for learner, (run, *_) in learners.items():
                try:
                    table = self._tabulate_run(selection.results, run, metric)
                except Unsupported as error:
                    selection.add_note(str(error))
                else:
                    names = pd.DataFrame({"stream": stream, "learner": learner}, table.index)
                    tables.append(names.join(table))
        if not tables:
            raise Unsupported(selection.describe_omissions())
        caption = (
            f"`importance` is the mean loss of {metric.label} from `score` over {self.repeat_count} "
            "permutations, and `std` their standard deviation, on rows that the first finished seed had not "
            "learnt. Correlated features mask each other."
        )
        table = pd.concat(tables, ignore_index=True)
        return titled(table, "Permutation feature importance", [caption, *selection.notes])

    def _tabulate_run(self, results: Results, run: Run, metric: Metric) -> pd.DataFrame:
        """Return a row per feature, the most important first."""
        learner, stream, rows = self._train_learner(results, run)
        schema = stream.schema
        if not metric.applies(schema):
            raise Unsupported(f"{run.stream} is left out: {metric.label} does not apply to it.")
        test_set = _read_rows(stream, rows) if len(rows) else None
        score = _score_learner(learner, metric, test_set) if test_set else math.nan
        if test_set is None or math.isnan(score):
            raise Unsupported(
                f"{run.learner} on {run.stream} is left out: {metric.label} is undefined on its "
                f"{len(rows):,} held-out rows. Increase test_fraction or max_rows."
            )
        rng = np.random.default_rng(run.seed)
        permutations = [rng.permutation(len(rows)) for _ in range(self.repeat_count)]
        sign = 1 if metric.higher_is_better else -1
        records = []
        for index, feature in enumerate(schema.features[: schema.time_index]):
            column = test_set.X[:, index].copy()
            losses = []
            for permutation in permutations:
                test_set.X[:, index] = column[permutation]
                losses.append(sign * (score - _score_learner(learner, metric, test_set)))
            test_set.X[:, index] = column
            records.append((feature.name, np.mean(losses), np.std(losses), score))
        table = pd.DataFrame(records, columns=["feature", "importance", "std", "score"])
        return table.sort_values("importance", ascending=False, kind="stable")

    def _train_learner(self, results: Results, run: Run) -> tuple[Method, Stream, Ints]:
        """Return the trained learner, its view of the stream, and the sorted indices of unseen test rows."""
        rerun = repeat_run(results, run)
        stream = CachedStream.from_stream(rerun.stream)
        rows = np.sort(rerun.rows)
        row_count = min(self.max_rows, math.ceil(self.test_fraction * len(rows)))
        # The protocol can be stopped only between blocks.
        block_rows = min(stream.schema.block_rows, max(1, row_count // 20))
        evaluation = Evaluation(rerun.learner, stream, rerun.protocol, run.seed, block_rows)
        if not rerun.protocol.windowed:
            rows = np.sort(np.random.default_rng(run.seed).permutation(rows)[: self.max_rows])
            return rerun.learner, evaluation.trial.stream, rows
        rows = rows[-row_count:]
        for predictions in evaluation.protocol.evaluate(evaluation.trial):
            if (last_row := predictions.rows.max(initial=-1)) + 1 >= rows[0]:
                rows = rows[rows > last_row]
                break
        return evaluation.trial.learner, evaluation.trial.stream, rows


def _read_rows(stream: Stream, rows: Ints) -> _TestSet:
    """Return the rows of `stream` at the sorted indices `rows`, reading one block at a time."""
    parts = []
    start = 0
    for (X, y), metadata in stream.iter_blocks_with_metadata(stream.schema.block_rows):
        indices = rows[slice(*rows.searchsorted([start, start + len(y)]))] - start
        parts.append(_TestSet(X[indices], y[indices], metadata[indices]))
        start += len(y)
    features, labels, metadata_parts = zip(*parts, strict=True)
    return _TestSet(np.concatenate(features), np.concatenate(labels), RowMetadata.concatenate(metadata_parts))


def _score_learner(learner: Method, metric: Metric, test_set: _TestSet) -> float:
    """Return the value of `metric` with all of `test_set` as one window."""
    proba = normalise_rows(np.asarray(learner.predict_proba(test_set.X), np.float64))
    size = len(proba)
    windows = Windows(test_set.y, proba, np.array([0]), np.array([size]), size, metadata=test_set.metadata)
    return float(metric.score_windows(windows)[0])
