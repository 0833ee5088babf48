"""Dynamic ensemble selection for imbalanced streams (Zyblewski, Sabourin & Woźniak 2021)."""

import numpy as np

from platform_core import Floats, record_fallback
from skewstream.learners.chunk_ensembles.ensemble import ChunkMember, WeightedEnsemble
from skewstream.learners.chunk_ensembles.skill import balanced_accuracy
from skewstream.tables import Encoding, Table, nearest
from skewstream.tables.learner import normalise_rows
from skewstream.tables.parameters import NearestNeighbourCount
from skewstream.tables.transformer import apply_resampler
from skewstream.transformers.oversampling import Ros


class ChunkDes(WeightedEnsemble):
    """Dynamic ensemble selection: a member gets one vote per correctly classified neighbour of the query.

    This is KNORA-Union, with the randomly oversampled newest chunk as the dynamic selection set. Members are
    pruned by balanced accuracy. A chunk with a single class is skipped.
    """

    family = "chunk ensembles: dynamic selection"
    paper = "Zyblewski, Sabourin & Woźniak (2021)"

    k: NearestNeighbourCount = 7

    def balance(self, chunk: Table) -> list[Table]:
        oversampled = apply_resampler(Ros(), chunk, self.rng)
        # Shuffled, so that ties between neighbours are broken at random.
        self._selection_set = oversampled[self.rng.permutation(len(oversampled))]
        return [oversampled]

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        """Set each weight to the member's balanced accuracy on `chunk`. It is used only for pruning."""
        for member in self.members:
            member.weight = balanced_accuracy(chunk, member.predict(chunk.X))

    def update(self, chunk: Table) -> None:
        if len(chunk.classes) > 1:
            super().update(chunk)
            self._encoding = Encoding(self.schema, chunk.X)
            self._points = self._encoding.encode(self._selection_set.X)
            self._is_correct = np.array(
                [member.predict(self._selection_set.X) == self._selection_set.y for member in self.members],
                float,
            ).T
        else:
            record_fallback("skipped_chunks")

    def combine_votes(self, X: Floats) -> Floats:
        _, neighbours = nearest(self._points, self.k, queries=self._encoding.encode(X))
        vote_shares = normalise_rows(self._is_correct[neighbours].sum(axis=1))
        proba = np.zeros((len(X), self.schema.n_classes))
        for member, share in zip(self.members, vote_shares.T, strict=True):
            proba += share[:, None] * member.predict_proba(X)
        return proba
