"""The streaming ensemble algorithm (Street & Kim 2001)."""

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.learners.chunk_ensembles.ensemble import ChunkMember, MaxMembers, WeightedEnsemble
from skewstream.tables import Table


class Sea(WeightedEnsemble):
    """Streaming ensemble algorithm: a majority vote in which a candidate replaces a member of lower quality.

    The quality score emphasises the rows on which the vote is close. A candidate is evaluated on the chunk
    after its training chunk, so the first member is added after two chunks.
    """

    family = "chunk ensembles: blind to skew"
    paper = "Street & Kim (2001)"

    n_members: MaxMembers = 25

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self._candidate: ChunkMember | None = None

    def train_new_member(self, chunk: Table) -> ChunkMember | None:
        candidate = self._candidate
        self._candidate = super().train_new_member(chunk)
        return candidate

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        """Set each weight to the member's quality on `chunk`. It is used only for pruning."""
        if newcomer and self.n_members and len(self.members) > self.n_members:
            predictions = self._predict_member_labels(chunk.X)
            scores = compute_qualities(predictions, self._compute_vote_shares(predictions[:-1]), chunk.y)
            # Accuracy breaks ties, since every quality is 0 under a unanimous vote, even an incorrect one.
            scores += 1e-6 * (predictions == chunk.y).mean(axis=1)
            for member, score in zip(self.members, scores.tolist(), strict=True):
                member.weight = score
            if scores[-1] <= scores[:-1].min():  # a tied candidate is rejected
                newcomer.weight = -np.inf

    def combine_votes(self, X: Floats) -> Floats:
        return self._compute_vote_shares(self._predict_member_labels(X))

    def _predict_member_labels(self, X: Floats) -> Ints:
        """Return the predicted labels for `X`, with one row per member."""
        return np.array([member.predict(X) for member in self.members])

    def _compute_vote_shares(self, predictions: Ints) -> Floats:
        """Return, for each instance, the fraction of the members' `predictions` for each class."""
        n_rows = predictions.shape[1]
        n_classes = self.schema.n_classes
        counts = np.bincount(
            (predictions + n_classes * np.arange(n_rows)).ravel(), minlength=n_rows * n_classes
        )
        return counts.reshape(n_rows, n_classes) / len(predictions)


def compute_qualities(predictions: Ints, vote_shares: Floats, y: Ints) -> Floats:
    """Return each member's quality, summed over the instances with the labels `y`.

    `predictions` has one row of labels per member, and `vote_shares` one row of ensemble votes per instance.
    """
    rows = np.arange(len(y))
    second_share, largest_share = np.sort(vote_shares, axis=1)[:, -2:].T
    true_class_share = vote_shares[rows, y]
    # The gain of predicting each class, per instance.
    gains = np.abs(true_class_share[:, None] - vote_shares) - 1
    gains[rows, y] = 1 - (
        largest_share - np.where(vote_shares.argmax(axis=1) == y, second_share, true_class_share)
    )
    totals: Floats = gains.take(predictions + vote_shares.shape[1] * rows).sum(axis=1)
    return totals
