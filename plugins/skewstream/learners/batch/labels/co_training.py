"""Co-training (Blum & Mitchell 1998)."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

from platform_core import Floats, Schema, Unsupported
from skewstream.learners.batch.classic import GaussianNB
from skewstream.learners.batch.labels.semi_supervised import SEMI_SUPERVISED_FAMILY
from skewstream.tables import Table, find_smallest_indices
from skewstream.tables.learner import SemiSupervised, normalise_rows
from skewstream.tables.parameters import BaseBatchLearner, MaxRounds
from skewstream.tables.transformer import with_features


class CoTraining(SemiSupervised):
    """Co-training: two learners on disjoint feature views pseudo-label their most confident rows for both.

    In each round, each learner labels about `per_round` candidates, in the class proportions of the labelled
    rows. The prediction is the normalised product of the two learners' probabilities.
    """

    family = SEMI_SUPERVISED_FAMILY
    paper = "Blum & Mitchell (1998)"

    base: BaseBatchLearner = GaussianNB()
    view: Annotated[
        list[NonNegativeInt] | None,
        Field(
            min_length=1,
            description="Feature indices of the first view; by default a random half of the features.",
        ),
    ] = None
    rounds: MaxRounds = 30
    per_round: Annotated[
        int, Field(ge=1, description="Number of rows that each learner pseudo-labels per round.")
    ] = 4
    n_candidates: Annotated[int, Field(ge=1, description="Size of the pool of unlabelled candidates.")] = 75

    def check(self, schema: Schema) -> None:
        if self.view and max(self.view) >= schema.n_features:
            raise Unsupported(
                f"view has feature index {max(self.view)}, but the last index is {schema.n_features - 1}."
            )
        super().check(schema)

    def _fit(self, table: Table) -> None:
        all_features = np.arange(self.schema.n_features)[: self.schema.time_index]
        varying_features = np.intersect1d(table.varying_features, all_features)
        features = self.rng.permutation(varying_features if len(varying_features) else all_features)
        first_view = np.array(self.view or features[: (len(features) + 1) // 2])
        self._views = [view for view in (first_view, np.setdiff1d(features, first_view)) if len(view)]
        if self.schema.time_index is not None:
            self._views = [np.append(view, self.schema.time_index) for view in self._views]
        quotas = {
            label: max(1, round(self.per_round * len(rows) / len(table)))
            for label, rows in table.rows.items()
        }
        # No further rows can enter the pool.
        max_row_count = self.n_candidates + 2 * self.rounds * sum(quotas.values())
        unlabelled = self.unlabelled[self.rng.permutation(len(self.unlabelled))[:max_row_count]]
        self._fit_views(table)
        if not self.check_unlabelled_rows():
            return
        for _ in range(self.rounds):
            if len(unlabelled) == 0:
                return
            for view, model in zip(self._views, self._models, strict=True):
                for label, quota in quotas.items():
                    proba = model.predict_proba(unlabelled[: self.n_candidates].take(view, axis=1))
                    confident_rows = find_smallest_indices(-proba[:, label], quota, self.rng)
                    confident_rows = confident_rows[proba[confident_rows].argmax(axis=1) == label]
                    table = table.with_appended_rows(unlabelled[confident_rows], label)
                    unlabelled = np.delete(unlabelled, confident_rows, axis=0)
            self._fit_views(table)

    def _fit_views(self, table: Table) -> None:
        self._models = [self.fit_member(self.base, with_features(table, view)) for view in self._views]

    def _proba(self, X: Floats) -> Floats:
        view_proba = [
            model.predict_proba(X.take(view, axis=1))
            for view, model in zip(self._views, self._models, strict=True)
        ]
        return normalise_rows(np.prod(view_proba, axis=0))
