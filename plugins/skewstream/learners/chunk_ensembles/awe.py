"""The accuracy-weighted ensemble (Wang, Fan, Yu & Han 2003)."""

from skewstream.learners.chunk_ensembles.ensemble import ChunkMember, WeightedEnsemble
from skewstream.learners.chunk_ensembles.skill import compute_squared_error
from skewstream.tables import Table
from skewstream.tables.parameters import FoldCount


class Awe(WeightedEnsemble):
    """Accuracy-weighted ensemble: a member's weight is the MSE of a random classifier minus its own MSE.

    The mean squared errors are computed on the newest chunk. That of the new member is cross-validated.
    """

    family = "chunk ensembles: blind to skew"
    paper = "Wang, Fan, Yu & Han (2003)"

    n_folds: FoldCount = 5

    def weigh(self, chunk: Table, newcomer: ChunkMember | None) -> None:
        class_priors = chunk.sizes / len(chunk)
        random_mse = float(class_priors @ (1 - class_priors) ** 2)
        for member in self.members:
            proba = (
                self.predict_held_out_proba(chunk, self.n_folds)
                if member is newcomer
                else member.predict_proba(chunk.X)
            )
            member.weight = random_mse - compute_squared_error(chunk, proba)
