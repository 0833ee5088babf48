"""The confidence of a model's prediction."""

from skewstream.fast.jit import inline
from skewstream.fast.model import Model, Row
from skewstream.fast.votes import sum_of


@inline
def compute_confidence(model: Model, x: Row) -> float:
    """Return the probability of the class that `model` predicts for `x`, or 0 if it abstains."""
    vote_sum = sum_of(model.votes_for(x))
    return float(model.votes[model.predict(x)] / vote_sum) if vote_sum > 0 else 0.0
