"""Online hard-example mining, which delegates to river."""

from typing import Annotated, Any

from pydantic import Field

from platform_core import Learner, Schema
from skewstream.bridges.river.learners import RiverLearner, as_river
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree


class HardSampling(RiverLearner):
    """Buffers the instances with the largest loss, and at random replays one instead of the new instance."""

    family = "batch learners and ensembles: hard-example mining"
    provider = "river.imblearn.HardSamplingClassifier"

    base: Annotated[Learner, Field(description="The base stream learner.")] = HoeffdingTree()
    size: Annotated[int, Field(ge=1, description="Number of hard instances in the buffer.")] = 30
    chance: Annotated[
        float, Field(ge=0, le=1, description="Probability of training on a buffered instance.")
    ] = 0.1

    def build(self, schema: Schema) -> Any:
        return self.create_river_model(classifier=as_river(self.base, schema), size=self.size, p=self.chance)
