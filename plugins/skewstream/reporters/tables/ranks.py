"""Tables that compare learners over all streams."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from platform_core import Floats, Unsupported
from platform_core.utils.text_format import format_count, format_list
from skewstream.reporters.base import MetricName, Names, titled
from skewstream.reporters.groups import ComparingReporter
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.no_change import add_no_change_notes
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics import rank_tests as statistics
from skewstream.reporters.statistics.rank_tests import PostHocTest
from skewstream.reporters.text_format import format_title

Alpha = Annotated[float, Field(ge=1e-6, lt=1, description="The significance level.")]
_TEST_DESCRIPTION = "Nemenyi's test of mean ranks; or z-tests of them or Wilcoxon's, with Holm's correction."
TestName = Annotated[PostHocTest, Field(description=_TEST_DESCRIPTION)]
Control = Annotated[
    str | None, Field(description="The learner to compare with each other one; by default all pairs.")
]
TEST_TITLES = {
    "nemenyi": "Nemenyi's test",
    "holm": "z-tests of mean ranks with Holm's correction",
    "wilcoxon": "Wilcoxon's signed-rank test with Holm's correction",
}
MIN_RELIABLE_STREAMS = 10


class Ranking(NamedTuple):
    """Scores and ranks, with a row per stream and a column per learner, in order of mean rank."""

    metric: str
    scores: pd.DataFrame
    ranks: pd.DataFrame
    independent_scores: pd.DataFrame
    """`scores` with the streams of each data file averaged into one row. Significance tests use these."""

    @classmethod
    def from_selection(cls, selection: Selection, name: str | None) -> Ranking:
        metric = selection.resolve_metric(name)
        [scores] = selection.pooled(metric)
        add_no_change_notes(selection, metric)
        ranks = statistics.compute_ranks(scores, selection.is_higher_better(metric))
        order = ranks.mean().sort_index().sort_values(kind="stable").index
        return cls(metric, scores[order], ranks[order], _average_by_source(selection, scores[order]))

    def run_friedman_test(self) -> statistics.FriedmanResult:
        # The statistic does not depend on the direction of the ranks.
        return statistics.run_friedman_test(
            statistics.compute_ranks(self.independent_scores, higher_is_better=True)
        )

    def compute_critical_difference(self, alpha: float) -> float:
        n_streams, n_learners = self.independent_scores.shape
        return statistics.compute_critical_difference(n_streams, n_learners, alpha)

    def describe_friedman_test(self, alpha: float) -> str:
        """Return a sentence with the result of Friedman's test at the significance level `alpha`."""
        p_value = self.run_friedman_test().p_value
        finding = "the learners differ" if p_value < alpha else "no difference is shown"
        n_streams = len(self.independent_scores)
        caveat = " With so few streams, p is only a rough guide." if n_streams < MIN_RELIABLE_STREAMS else ""
        if limit := self.describe_friedman_limit(alpha):
            caveat = f" {limit}"
        streams = format_count(n_streams, "stream")
        p_text = f"p = {p_value:.2g}" if p_value else "p < 1e-300"  # it underflows on hundreds of streams
        return f"Friedman's test on {streams}: {p_text}, so {finding} at {alpha:g}.{caveat}"

    def describe_friedman_limit(self, alpha: float) -> str:
        """Explain why Friedman's test cannot be significant on so few streams, or return "" if it can."""
        n_streams, n_learners = self.independent_scores.shape
        if n_learners < 2:
            return ""
        return statistics.describe_sample_limit(
            lambda size: statistics.compute_min_friedman_p_value(size, n_learners), n_streams, "stream", alpha
        )

    def list_post_hoc_limits(self, test: PostHocTest, control: str | None, alpha: float) -> list[str]:
        """Return a note on why `test` cannot be significant on so few streams, or no note if it can."""
        n_streams, n_learners = self.independent_scores.shape
        pair_count = len(self.list_pairs(control))
        limit = statistics.describe_sample_limit(
            lambda size: statistics.compute_min_p_value(test, size, n_learners, pair_count),
            n_streams,
            "stream",
            alpha,
        )
        if not limit:
            return []
        note = f"The post-hoc test makes {format_count(pair_count, 'comparison')}. {limit}"
        if n_streams == 1:
            return [f"{note} On one stream, seed_comparison tests over seeds."]
        return [f"{note} With a control, post_hoc makes fewer." if pair_count >= n_learners else note]

    def list_pairs(self, control: str | None) -> list[tuple[str, str]]:
        if self.scores.shape[1] < 2:
            raise Unsupported(f"A comparison needs two learners or more, got {self.scores.shape[1]}.")
        return statistics.list_pairs(list(self.scores), control)

    def compute_advantages(self, learner: str, rival: str, is_higher_better: bool) -> Floats:
        """Return the score difference on each independent stream, positive where `learner` is better."""
        differences: Floats = (self.independent_scores[learner] - self.independent_scores[rival]).to_numpy()
        return differences if is_higher_better else -differences

    def compute_p_values(self, test: PostHocTest, control: str | None = None) -> dict[tuple[str, str], float]:
        return statistics.compute_pairwise_p_values(self.independent_scores, test, self.list_pairs(control))

    def find_significant_pairs(
        self, p_values: dict[tuple[str, str], float], alpha: float
    ) -> set[tuple[str, str]]:
        """Return the pairs that differ at `alpha`. There are none unless Friedman's test is significant."""
        is_significant = self.run_friedman_test().p_value < alpha
        return {pair for pair, p_value in p_values.items() if is_significant and p_value < alpha}


def _average_by_source(selection: Selection, scores: pd.DataFrame) -> pd.DataFrame:
    """Average the rows of `scores` whose streams read the same data file, and add a note if there are any."""
    paths = pd.Series({stream: selection.get_first_run(stream).source_path for stream in scores.index})
    counts = paths.value_counts()
    shared = [f"{Path(path).name} ({count} streams)" for path, count in counts.items() if count > 1]
    if not shared:
        return scores
    selection.add_note(
        "Streams from one file are not independent, so significance tests average them into one: "
        f"{format_list(shared)}."
    )
    return pd.concat([scores[paths.isna()], scores.groupby(paths).mean()])


class RankingReporter(ComparingReporter):
    """The base of reporters that compare learners by their ranks over streams."""

    display_group = "Ranks and significance"
    family = "evaluation: statistics"
    paper = "Demšar (2006)"


class MeanRank(RankingReporter):
    """A table of each learner's mean rank and mean score over the streams, with Friedman's test."""

    display_name = "Mean ranks"

    metric: MetricName = None
    alpha: Alpha = 0.05

    def build(self, selection: Selection) -> pd.DataFrame:
        ranking = Ranking.from_selection(selection, self.metric)
        metric, scores, ranks, _ = ranking
        table = pd.DataFrame({"mean_rank": ranks.mean(), metric: scores.mean(), "streams": len(ranks)})
        note = ranking.describe_friedman_test(self.alpha)
        if len(ranks) > 1:
            note += (
                f" Nemenyi's critical difference is {ranking.compute_critical_difference(self.alpha):.2f}."
            )
        return titled(
            table.reset_index(names="learner"),
            f"Mean rank by {format_title(metric)}",
            [*([note] if len(table) > 1 else []), *selection.notes],
            best={"mean_rank": False, metric: selection.is_higher_better(metric)},
        )


class Friedman(RankingReporter):
    """A table of Friedman's test of whether the learners differ, with a row per score."""

    display_name = "Friedman's test"

    metrics: Annotated[Names, Field(description="By default, all scores that every learner has.")] = None
    alpha: Alpha = 0.05

    def build(self, selection: Selection) -> pd.DataFrame:
        rows = []
        for name in self.metrics or selection.list_common_metrics():
            ranking = Ranking.from_selection(selection, name)
            n_streams, n_learners = ranking.independent_scores.shape
            critical_difference = ranking.compute_critical_difference(self.alpha)
            test = ranking.run_friedman_test()
            if limit := ranking.describe_friedman_limit(self.alpha):
                selection.add_note(limit)
            sizes = {"metric": ranking.metric, "streams": n_streams, "learners": n_learners}
            rows.append(
                sizes
                | test._asdict()
                | {"significant": test.p_value < self.alpha, "critical_difference": critical_difference}
            )
        return titled(pd.DataFrame(rows), f"Friedman's test at {self.alpha:g}", selection.notes)


class PostHoc(RankingReporter):
    """A table of which pairs of learners differ, or which differ from a control, with effect sizes."""

    display_name = "Post-hoc tests"

    metric: MetricName = None
    test: Annotated[
        PostHocTest | None,
        Field(description=f"{_TEST_DESCRIPTION} By default nemenyi, or holm with a control."),
    ] = None
    alpha: Alpha = 0.05
    control: Control = None

    def build(self, selection: Selection) -> pd.DataFrame:
        ranking = Ranking.from_selection(selection, self.metric)
        selection.validate_learner(self.control, ranking.scores)
        test = self.test or ("nemenyi" if self.control is None else "holm")
        p_values = ranking.compute_p_values(test, self.control)
        mean_ranks = ranking.ranks.mean()
        mean_scores = ranking.scores.mean()
        is_higher_better = selection.is_higher_better(ranking.metric)
        significant_pairs = ranking.find_significant_pairs(p_values, self.alpha)
        rows = [
            {
                "learner": a,
                "rival": b,
                "rank_lead": mean_ranks[b] - mean_ranks[a],
                "p_value": p_value,
                "significant": (a, b) in significant_pairs,
                "difference": mean_scores[a] - mean_scores[b],
                "effect_size": statistics.compute_rank_biserial(
                    ranking.compute_advantages(a, b, is_higher_better)
                ),
            }
            for (a, b), p_value in p_values.items()
        ]
        notes = [
            f"Tested by {TEST_TITLES[test]}.",
            ranking.describe_friedman_test(self.alpha),
            *ranking.list_post_hoc_limits(test, self.control, self.alpha),
            f"The difference in mean score and the effect size (rank-biserial correlation, from −1 to 1) "
            f"are those of {self.control or 'the learner'} against the rival.",
        ]
        title = f"{format_title(ranking.metric)}: {TEST_TITLES[test]}"
        return titled(pd.DataFrame(rows), title, [*notes, *selection.notes])


class WinsTiesLosses(RankingReporter):
    """A table of the streams on which one learner beats, ties with and loses to each of the others."""

    display_name = "Wins, ties and losses"

    metric: MetricName = None
    learner: Annotated[
        str | None, Field(description="The learner to compare; by default the best ranked that you ran.")
    ] = None
    margin: Annotated[float, Field(ge=0, description="Maximum score difference that counts as a tie.")] = 0.0

    def build(self, selection: Selection) -> pd.DataFrame:
        metric, scores, ranks, _ = Ranking.from_selection(selection, self.metric)
        user_learners = (name for name in scores if name in selection.user_learners)
        learner = next(user_learners, scores.columns[0]) if self.learner is None else self.learner
        selection.validate_learner(learner, scores)
        is_close = scores.sub(scores[learner], axis=0).abs() <= self.margin
        outcomes = np.sign(ranks.sub(ranks[learner], axis=0)) * ~is_close
        counts = {name: (outcomes == sign).sum() for name, sign in (("wins", 1), ("ties", 0), ("losses", -1))}
        table = pd.DataFrame({"learner": learner, "rival": scores.columns.to_series(), **counts}).drop(
            learner
        )
        title = f"Wins, ties and losses by {format_title(metric)} on {format_count(len(scores), 'stream')}"
        return titled(table.reset_index(drop=True), title, selection.notes)
