"""A table of the posterior probabilities that one learner is better than another."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core.utils.text_format import format_count
from skewstream.reporters.base import MetricName, titled
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.bayesian import compute_region_probabilities, sample_posterior_weights
from skewstream.reporters.tables.ranks import MIN_RELIABLE_STREAMS, Control, Ranking, RankingReporter
from skewstream.reporters.text_format import format_title

_OUTCOMES = ("better", "equivalent", "worse")


class BayesianComparison(RankingReporter):
    """A table of the probabilities that a learner is better than, equivalent to or worse than a rival."""

    display_name = "Bayesian signed-rank test"
    paper = "Benavoli et al. (2017)"

    metric: MetricName = None
    rope: Annotated[
        float, Field(ge=0, description="Region of practical equivalence: the largest negligible difference.")
    ] = 0.01
    control: Control = None
    threshold: Annotated[
        float, Field(gt=0.5, lt=1, description="The probability that a decision requires.")
    ] = 0.95

    def build(self, selection: Selection) -> pd.DataFrame:
        ranking = Ranking.from_selection(selection, self.metric)
        selection.validate_learner(self.control, ranking.scores)
        stream_count = len(ranking.independent_scores)
        weights = sample_posterior_weights(stream_count)
        rows = []
        for pair in ranking.list_pairs(self.control):
            advantages = ranking.compute_advantages(*pair, selection.is_higher_better(ranking.metric))
            probabilities = compute_region_probabilities(advantages, self.rope, weights)
            is_decided = probabilities.max() >= self.threshold
            rows.append(
                [*pair, *probabilities, _OUTCOMES[probabilities.argmax()] if is_decided else "undecided"]
            )
        streams = format_count(stream_count, "stream")
        notes = [
            f"Posterior probabilities over {streams}. Differences within ±{self.rope:g} are practically "
            f"equivalent, and a decision needs a probability of {self.threshold:g}."
        ]
        if stream_count < MIN_RELIABLE_STREAMS:
            max_advantages = np.full(stream_count, np.inf)
            max_probability = compute_region_probabilities(max_advantages, self.rope, weights)[0]
            notes.append(
                f"With {streams}, the probability of a difference cannot exceed {max_probability:.2f}."
                if max_probability < self.threshold
                else "With so few streams, the probabilities are only a rough guide."
            )
        return titled(
            pd.DataFrame(
                rows, columns=["learner", "rival", *(f"p_{name}" for name in _OUTCOMES), "decision"]
            ),
            f"{format_title(ranking.metric)}: Bayesian signed-rank test",
            [*notes, *selection.notes],
        )
