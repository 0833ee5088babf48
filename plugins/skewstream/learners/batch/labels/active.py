"""Pool-based active learners, which select the rows whose labels are queried."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Floats, Ints, Pool, Schema
from skewstream.learners.batch.kernels.svm import Svm
from skewstream.tables import Table, nearest, sample_without_replacement, standardise_rows
from skewstream.tables.learner import TableLearner, fit_clone, normalise_rows
from skewstream.tables.parameters import BaseBatchLearner, NearestNeighbourCount
from skewstream.tables.transformer import apply_resampler
from skewstream.transformers.oversampling import SmoteOversampler


class PoolActiveLearner(TableLearner):
    """Queries one label at a time from random candidates. A subclass implements `_select_candidate`.

    A protocol that withholds labels sets the budget. On a fully labelled table, the learner masks the labels
    and queries only `share` of them, which is a form of undersampling.
    """

    family = "batch learning from few labels: active learning"
    takes_weights = False

    base: BaseBatchLearner = Svm()
    share: Annotated[
        float,
        Field(gt=0, le=1, description="Fraction of the labels to query if the table is fully labelled."),
    ] = 0.1
    n_initial: Annotated[
        int, Field(ge=2, description="Number of labels before the query strategy replaces random selection.")
    ] = 10
    n_candidates: Annotated[int, Field(ge=1, description="Number of unlabelled candidates per query.")] = 59

    def _select_candidate(self, pool: Pool, candidates: Ints) -> int:
        """Return the index into `candidates` of the row to query."""
        raise NotImplementedError

    @property
    def uses_unlabelled(self) -> bool:
        return False  # unlabelled rows are useful only if their labels can be queried

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self.label_share = 0.0

    def fit_pool(self, pool: Pool) -> None:
        if len(pool.unlabelled) == 0:
            self.fit(pool.X, pool.y)
        else:
            self.reset()
            self._query_labels(pool)

    def _fit(self, table: Table) -> None:
        budget = max(round(self.share * len(table)), self.n_initial, len(table.classes))
        pool = Pool(table.X, np.full(len(table), NO_LABEL), budget, table.y.take)
        pool.ask(np.array([self.rng.choice(rows) for rows in table.rows.values()]))
        self._query_labels(pool)

    def _query_labels(self, pool: Pool) -> None:
        """Query labels until the budget of `pool` is spent, then fit the model."""
        self._prepare_queries(pool)
        while pool.budget and len(unlabelled := pool.unlabelled):
            candidates = self.rng.permutation(
                sample_without_replacement(unlabelled, self.n_candidates, self.rng)
            )
            known_labels = pool.y[pool.y != NO_LABEL]
            can_use_strategy = len(known_labels) >= self.n_initial and known_labels.min() < known_labels.max()
            pool.ask(candidates[[self._select_candidate(pool, candidates) if can_use_strategy else 0]])
        self.queried_rows = np.flatnonzero(pool.y != NO_LABEL)
        self.label_share = len(self.queried_rows) / len(pool.y)
        self.model = self.fit_member(self.base, self._build_training_table(pool))

    def _prepare_queries(self, pool: Pool) -> None:
        """Initialise the query strategy for `pool`. It is called before the first query."""

    def _build_training_table(self, pool: Pool) -> Table:
        """Return the training set for the labels that `pool` currently has."""
        return Table.from_arrays(self.schema, pool.X, pool.y)

    def _proba(self, X: Floats) -> Floats:
        return self.model.predict_proba(X)

    def facts(self) -> dict[str, float]:
        return super().facts() | {"label_share": self.label_share}


def compute_probability_margins(proba: Floats) -> Floats:
    """Return the difference between the two largest probabilities in each row of `proba`."""
    return np.diff(np.sort(proba, axis=1)[:, -2:], axis=1)[:, 0]


class MarginActive(PoolActiveLearner):
    """Margin sampling: queries the candidate nearest to the decision boundary, then refits."""

    paper = "Ertekin, Huang, Bottou & Giles (2007)"

    smote_start: Annotated[
        bool, Field(description="Whether to balance the initial labelled rows with SMOTE.")
    ] = False

    def _prepare_queries(self, pool: Pool) -> None:
        self._synthetic: Table | None = None

    def _build_training_table(self, pool: Pool) -> Table:
        table = super()._build_training_table(pool)
        if not self.smote_start:
            return table
        if self._synthetic is None:
            balanced = apply_resampler(SmoteOversampler(), table, self.rng)
            self._synthetic = balanced[np.arange(len(table), len(balanced))]
        return table.with_appended_rows(*self._synthetic.block)

    def _select_candidate(self, pool: Pool, candidates: Ints) -> int:
        model = fit_clone(self.base, self._build_training_table(pool), self.rng)
        return int(compute_probability_margins(model.predict_proba(pool.X[candidates])).argmin())


class Cbal(PoolActiveLearner):
    """A reconstruction of certainty-based active learning: queries where the labelled neighbours disagree.

    A candidate's query probability is proportional to its uncertainty: 1 minus the margin between the
    class-balanced votes of its `k` nearest labelled rows.
    """

    paper = "Fu & Lee (2013)"

    k: NearestNeighbourCount = 5

    def _prepare_queries(self, pool: Pool) -> None:
        self._points = standardise_rows(self.schema, pool.X)

    def _select_candidate(self, pool: Pool, candidates: Ints) -> int:
        labelled_table = Table.from_arrays(self.schema, self._points, pool.y)
        _, neighbours = nearest(labelled_table.X, self.k, self.rng, self._points[candidates])
        votes = np.diag(labelled_table.compute_balancing_costs())[labelled_table.y[neighbours]].sum(axis=1)
        uncertainty = 1 - compute_probability_margins(normalise_rows(votes))
        return int(self.rng.choice(len(candidates), p=normalise_rows(uncertainty[None])[0]))
