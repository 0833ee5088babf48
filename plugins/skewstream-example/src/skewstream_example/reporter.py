"""An example reporter."""

from typing import Annotated, Any

from pydantic import Field

from platform_core import Reporter, Unsupported
from skewstream import Results


class Podium(Reporter):
    """The three best learners on each stream, by the median over seeds."""

    metric: Annotated[str, Field(description="The metric to rank by.")] = "g_mean"

    def report(self, results: Results) -> Any:
        if self.metric not in results.metrics:
            raise Unsupported(f"No finished run has the metric {self.metric}.")
        by_seed = results.summary().groupby(["stream", "learner"], as_index=False)[self.metric]
        medians = by_seed.median().dropna()
        higher_is_better = results.metrics[self.metric]
        medians["place"] = medians.groupby("stream")[self.metric].rank("min", ascending=not higher_is_better)
        top = medians[medians["place"] <= 3].astype({"place": int})
        return top.sort_values(["stream", "place"], ignore_index=True)
