"""A pool of members, of which a few active ones predict by soft voting and learn.

For each labelled instance:

1. If ADWIN detects a change in the ensemble's error, add a member that has learnt a class-balanced sample.
2. After a change, or `period` instances after the latest selection, test all members on the latest instances
   of each class. Activate an accurate and diverse subset, and train it on another class-balanced sample.
3. Train the active members on the instance, and store it in its class's window.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Ints, Schema, SearchRange, record_fallback
from skewstream.fast.adwin import AdaptiveWindow
from skewstream.fast.counters import Scorecard
from skewstream.fast.learner import CompiledLearner, build_models, model_of
from skewstream.fast.model import Model, Row
from skewstream.fast.random import draw_seed
from skewstream.fast.structs import Bools, Matrix, MemoryFootprint, interpreted
from skewstream.fast.votes import add_vote, fill
from skewstream.fast.watcher import DRIFT
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import MemberCount, MemberParameter
from skewstream.learners.online_ensembles.lsh_dyned.sampling import HashUndersampler
from skewstream.learners.online_ensembles.lsh_dyned.selection import select_members
from skewstream.learners.wrapping import ClassWindow

_INITIAL_ACCURACY_WEIGHT = 0.6
_ACCURACY_WEIGHT_STEP = 0.1
_TREND_WINDOW = 100
_MEMORY_CHECK_PERIOD = 10_000


class DiversifiedPoolModel(Model):
    """The state of `LshDyned`."""

    members: list[Model]
    scorecards: list[Scorecard]
    """By member, its prequential results while active."""
    active_members: Ints
    is_active: Bools
    """By member. Its length is the limit on the size of the pool."""
    sampler: HashUndersampler
    errors: AdaptiveWindow
    delta: float
    overall_scorecard: Scorecard
    recent_scorecard: Scorecard
    accuracy_weight: float
    period: int
    rows_since_selection: int
    max_bytes: float
    class_test_size: int
    hits: Matrix
    """By member and test instance, 1 if the prediction was correct."""

    def __init__(self, settings: LshDyned, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.base = settings.base
        self.schema = schema
        self.members = build_models(settings.base, settings.n_members, schema, rng)
        self.scorecards = [Scorecard(schema.n_classes) for _ in self.members]
        self.active_members = np.arange(settings.n_members)
        self.is_active = np.arange(settings.n_members + settings.max_reserve) < settings.n_members
        self.sampler = HashUndersampler(
            schema, settings.window, settings.n_train, settings.n_hyperplanes, rng
        )
        self.delta = settings.delta
        self.overall_scorecard = Scorecard(schema.n_classes)
        self.recent_scorecard = Scorecard(schema.n_classes, _TREND_WINDOW)
        self.accuracy_weight = _INITIAL_ACCURACY_WEIGHT
        self.period = settings.period
        self.max_bytes = settings.get_memory_budget() * 2**20
        self.class_test_size = max(1, settings.n_test // schema.n_classes)
        self.hits = np.zeros((len(self.is_active), self.class_test_size * schema.n_classes))
        self.member_seed = draw_seed(rng)

    def _predict(self, x: Row) -> None:
        for m in self.active_members:
            self.members[m].prefetch(x)
        fill(self.votes, 0.0)
        for m in self.active_members:
            add_vote(self.votes, self.members[m].votes_for(x), 1.0)

    def _observe(self, x: Row) -> None:
        for m in self.active_members:
            self.members[m].observe(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        prediction = self.predict(x)
        for m in self.active_members:
            self.scorecards[m].add(self.members[m].predict(x), y)
        self.rows_since_selection += 1
        has_drift = self.errors.add(self.error(x, y), self.delta)
        if has_drift:
            self.signal = DRIFT
            self.errors.clear_window()
            new_member = self._allocate_member()
            self.sampler.draw_sample()
            self._train_on_sample(self.members[new_member])
        has_reserve = len(self.members) > len(self.active_members)
        if has_drift or (has_reserve and self.rows_since_selection >= self.period):
            self._update_active_members()
        for m in self.active_members:
            self.members[m].learn(x, y, weight)
        self.sampler.store_row(x, y, weight)
        self.overall_scorecard.add(prediction, y)
        self.recent_scorecard.add(prediction, y)
        if self.overall_scorecard.row_count % _MEMORY_CHECK_PERIOD == 0:
            self._enforce_memory_budget()

    def _allocate_member(self) -> int:
        """Return an untrained member. In a full pool, it replaces the reserve member of the lowest Kappa."""
        if len(self.members) < len(self.is_active):
            self._append_member()
            return len(self.members) - 1
        worst_member = 0
        lowest_kappa = np.inf
        for m in range(len(self.members)):
            kappa = self._compute_kappa(m)
            if kappa < lowest_kappa and not self.is_active[m]:
                worst_member = m
                lowest_kappa = kappa
        self.members[worst_member].reset()
        self.scorecards[worst_member].clear_counts()
        return worst_member

    def _compute_kappa(self, member: int) -> float:
        return self.scorecards[member].kappa() if self.scorecards[member].row_count else 0.0

    @interpreted
    def _enforce_memory_budget(self) -> None:
        """Rebuild reserve members untrained, lowest Kappa first, until the pool fits `max_bytes`."""
        sizes = [MemoryFootprint(member).size_bytes() for member in self.members]
        for m in sorted(np.flatnonzero(~self.is_active[: len(sizes)]).tolist(), key=self._compute_kappa):
            if sum(sizes) <= self.max_bytes:
                break
            record_fallback("members_reset_at_memory_limit")
            self.members[m] = self._build_member(m)
            self.scorecards[m].clear_counts()
            sizes[m] = MemoryFootprint(self.members[m]).size_bytes()

    @interpreted
    def _build_member(self, index: int) -> Model:
        return model_of(self.base, self.schema, np.random.default_rng([self.member_seed, index]))

    @interpreted
    def _append_member(self) -> None:
        self.members = [*self.members, self._build_member(len(self.members))]
        self.scorecards = [*self.scorecards, Scorecard(self.schema.n_classes)]

    def _train_on_sample(self, member: Model) -> None:
        sampler = self.sampler
        for i in range(sampler.size):
            queue = sampler.buffers.queues[sampler.labels[i]]
            record = queue.get_record(sampler.items[i])
            member.learn(queue.get_row(sampler.items[i]), record.label, record.weight)

    def _update_active_members(self) -> None:
        self.rows_since_selection = 0
        is_improving = self.recent_scorecard.accuracy() >= self.overall_scorecard.accuracy()
        step = _ACCURACY_WEIGHT_STEP if is_improving else -_ACCURACY_WEIGHT_STEP
        self.accuracy_weight = min(1.0, max(0.0, self.accuracy_weight + step))
        self._select_active_members(self._test_members())
        self.sampler.draw_sample()
        for m in self.active_members:
            self._train_on_sample(self.members[m])

    def _test_members(self) -> int:
        """Fill `hits` from the latest instances of each class, and return their number."""
        count = 0
        for m in range(len(self.members)):  # member by member, so that each stays in the CPU cache
            count = 0
            for c in range(len(self.votes)):
                queue = self.sampler.buffers.queues[c]
                for item in range(max(queue.first, queue.stop - self.class_test_size), queue.stop):
                    self.hits[m, count] = 1 - self.members[m].error(queue.get_row(item), c)
                    count += 1
        return count

    @interpreted
    def _select_active_members(self, test_size: int) -> None:
        """Runs in Python: it is rare, and takes less time than `_test_members`."""
        order = np.argsort(~self.is_active[: len(self.members)], kind="stable")  # active members win ties
        hits = self.hits[order, :test_size]
        self.active_members[:] = order[select_members(hits, len(self.active_members), self.accuracy_weight)]
        self.is_active[:] = False
        self.is_active[self.active_members] = True

    def facts(self) -> dict[str, float]:
        return {"pool_size": float(len(self.members))}


class LshDyned(CompiledLearner):
    """LSH-DynED: selects accurate, diverse members from a pool, and trains them on hash-balanced samples."""

    family = "online ensembles: dynamic line-up"
    paper = "Abadifard & Can (2025)"
    presets = ("baselines",)

    base: MemberParameter = HoeffdingTree(grace_period=50, split_confidence=0.9, max_megabytes=16)
    n_members: Annotated[MemberCount, Field(description="The number of active members.")] = 10
    max_reserve: Annotated[
        int, Field(ge=1, le=10_000, description="The maximum number of inactive members.")
    ] = 500
    window: ClassWindow = 1000
    n_train: Annotated[
        int,
        Field(ge=1, description="The number of instances per class in a balanced training sample."),
        SearchRange(10, 200, log=True),
    ] = 20
    n_test: Annotated[
        int,
        Field(ge=1, le=10_000, description="The number of instances on which members are compared."),
        SearchRange(20, 200, log=True),
    ] = 50
    n_hyperplanes: Annotated[
        int, Field(ge=1, le=16, description="The number of bits in a hash."), SearchRange(2, 8)
    ] = 5
    delta: Annotated[
        float,
        Field(gt=0, lt=1, description="The confidence parameter δ of ADWIN."),
        SearchRange(0.002, 0.9, log=True),
    ] = 0.7
    period: Annotated[
        int, Field(ge=2, description="The maximum number of labelled instances between selections.")
    ] = 1000

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return DiversifiedPoolModel(self, schema, rng)
