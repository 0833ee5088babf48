"""The base of Wang & Pineau's (2016) online ensembles, in which each member has its own Poisson rate."""

import numpy as np

from platform_core import Schema
from skewstream.detectors.adwin import Adwin
from skewstream.fast.ensemble import Ensemble, Supervisor
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import inlined
from skewstream.learners.declarations import MemberDetector
from skewstream.learners.online_ensembles.bagging import EnsembleLearner

POSITIVE_CLASS = 1
SIZE_QUIRKS = "The ensemble has twice `n_members` members, and a Poisson draw of k causes k separate updates."


class WangPineauEnsemble(Ensemble):
    """An ensemble with per-member Poisson rates, whose worst member is reset on drift."""

    nominal_size: int
    """The parameter `n_members`, M. The actual number of members can be higher."""
    supervisor: Supervisor
    as_in_survey: bool

    def __init__(self, settings: WangPineauLearner, schema: Schema, rng: np.random.Generator) -> None:
        self.nominal_size = settings.n_members
        self.as_in_survey = settings.as_in_survey
        n_members = settings.count_members(schema)
        super().__init__(settings.member_learner, n_members, schema, rng)
        self.supervisor = Supervisor(
            settings.detector, n_members, schema, rng, counts_hits=settings.as_in_survey
        )

    @inlined
    def compute_resampling_rate(self, m: int) -> float:
        """Return the resampling rate a = (`m` + 1) / M of the member at index `m`."""
        return (m + 1) / self.nominal_size

    @inlined
    def train_member(self, member: Model, x: Row, y: int, weight: float, rate: float) -> int:
        """Draw k ~ Poisson(`rate`), train `member` on k copies of the instance, and return k."""
        k = self.poisson.draw(rate)
        # One call site, since `learn` is inlined: k updates in the survey variant, else one of k-fold weight.
        update_count = k if self.as_in_survey else min(1, k)
        for _ in range(update_count):
            member.learn(x, y, weight if self.as_in_survey else weight * k)
        return k


class WangPineauLearner(EnsembleLearner):
    """Base class of the online bagging and boosting ensembles of Wang & Pineau (2016)."""

    paper = "Wang & Pineau (2016)"
    survey_quirks = f"{SIZE_QUIRKS} The best member is replaced when accuracy rises."

    detector: MemberDetector = Adwin()

    def count_members(self, schema: Schema) -> int:
        """Return the actual number of members, which is at least the number of classes in `schema`."""
        return max(schema.n_classes, self.n_members * (2 if self.as_in_survey else 1))
