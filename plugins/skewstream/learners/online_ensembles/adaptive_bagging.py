"""ADWIN bagging (OBA) and leveraging bagging (LB).

For each labelled instance:

1. Train each member with a weight k ~ Poisson(λ), where λ is 1 for OBA and 6 for LB.
2. Update each member's drift detector with the member's error.
3. If any detector signals drift, reset the member with the highest estimated error.
"""

import numpy as np

from platform_core import Schema
from skewstream.detectors.adwin import Adwin
from skewstream.fast.ensemble import Ensemble, Supervisor
from skewstream.fast.model import Model, Row
from skewstream.learners.declarations import IN_BOTH_SURVEYS, MemberDetector, PoissonRate
from skewstream.learners.online_ensembles.bagging import EnsembleLearner


class AdaptiveBaggingModel(Ensemble):
    """The state of `OBA` and `LB`."""

    rate: float
    supervisor: Supervisor

    def __init__(self, settings: OBA, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.member_learner, settings.n_members, schema, rng)
        self.rate = settings.rate
        self.supervisor = Supervisor(settings.detector, settings.n_members, schema, rng)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.bag(x, y, weight, self.rate)
        self.supervisor.replace_worst(self, x, y)


class OBA(EnsembleLearner):
    """Online bagging with ADWIN: when any member's error rate rises, the worst member is reset."""

    family = "online ensembles: general purpose"
    paper = "Bifet, Holmes, Pfahringer, Kirkby & Gavaldà (2009)"
    presets = IN_BOTH_SURVEYS

    rate: PoissonRate = 1.0
    detector: MemberDetector = Adwin()

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return AdaptiveBaggingModel(self, schema, rng)


class LB(OBA):
    """Leveraging bagging: online bagging with ADWIN and a higher Poisson rate."""

    paper = "Bifet, Holmes & Pfahringer (2010)"

    rate: PoissonRate = 6.0
