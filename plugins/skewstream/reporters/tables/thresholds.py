"""A table of decision thresholds."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Unsupported
from skewstream.reporters.base import titled
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.one_vs_rest import OneVsRestReporter
from skewstream.reporters.selection import Selection

Fractions = list[Annotated[float, Field(ge=0, le=1)]]


class ThresholdTable(OneVsRestReporter):
    """The alerts, precision, recall and false positive rate of each learner at several fixed thresholds."""

    display_name = "Decision thresholds"
    family = "evaluation: operating points"

    alert_rates: Annotated[
        Fractions, Field(min_length=1, description="Each gives the lowest threshold within that alert rate.")
    ] = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2]
    thresholds: Annotated[
        Fractions | None, Field(min_length=1, description="Probabilities to use instead of `alert_rates`.")
    ] = None

    def build(self, selection: Selection) -> pd.DataFrame:
        records = []
        for stream in selection.finished:
            example = selection.get_first_run(stream)
            target = self.find_target_class(example)
            for learner, is_positive, scores in self.iter_scores(selection, stream, target):
                names = {"stream": stream, "learner": learner, "class": example.classes[target]}
                records += [
                    names | _evaluate_threshold(is_positive, scores, threshold)
                    for threshold in self._list_thresholds(scores)
                ]
        if not records:
            raise Unsupported(selection.describe_omissions())
        caption = (
            "An alert is a probability above the threshold. Each threshold applies to all predictions of the "
            "first finished seed, so choosing one from this table uses hindsight."
        )
        return titled(pd.DataFrame(records), "Decision thresholds", [caption, *selection.notes])

    def _list_thresholds(self, scores: Floats) -> list[float]:
        """Return the distinct thresholds in descending order."""
        # The inverted CDF at 1 - rate is the lowest score that at most that fraction of `scores` exceed.
        levels = np.maximum(0, 1 - np.array(self.alert_rates) - 1e-12)
        thresholds = self.thresholds or np.quantile(scores, levels, method="inverted_cdf").tolist()
        return sorted(set(thresholds), reverse=True)


def _evaluate_threshold(is_positive: Any, scores: Floats, threshold: float) -> dict[str, Any]:
    is_alert = scores > threshold
    alert_count = int(is_alert.sum())
    true_positives = int(is_positive[is_alert].sum())
    return {
        "threshold": threshold,
        "alerts": alert_count,
        "alert_rate": alert_count / len(scores),
        "true_positives": true_positives,
        "precision": true_positives / alert_count if alert_count else np.nan,
        "recall": is_alert[is_positive].mean(),
        "fpr": is_alert[~is_positive].mean(),
    }
