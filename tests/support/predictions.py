"""Random labels and probabilities for the tests of metrics and scoring."""

import numpy as np


def generate_predictions(n_records, n_classes, seed, tied=False):
    """Return imbalanced labels, and the probabilities of a classifier that is better than chance."""
    rng = np.random.default_rng(seed)
    shares = 0.4 ** np.arange(n_classes)
    y = rng.choice(n_classes, n_records, p=shares / shares.sum())
    votes = rng.random((n_records, n_classes)) + 0.3 * np.eye(n_classes)[y]
    votes = np.ceil(votes * 3) if tied else votes
    return y, votes / votes.sum(axis=1, keepdims=True)
