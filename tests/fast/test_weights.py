"""Learners reject instance weights that are negative or not finite."""

import numpy as np
import pytest
from river.naive_bayes import GaussianNB
from sklearn.linear_model import SGDClassifier

from platform_core import BatchLearner, DataError
from platform_core.registry import get_default_registry
from support.rows import RecordingLearner, generate_mixed_rows, start_learner

SCHEMA, X, LABELS = generate_mixed_rows(2)
invalid_weights = pytest.mark.parametrize("weight", [np.inf, np.nan, -1.0])


@invalid_weights
@pytest.mark.parametrize(
    "source", ["naive_bayes", "sliding_window", GaussianNB(), SGDClassifier(loss="log_loss")]
)
def test_a_stream_learner_rejects_an_invalid_weight(source, weight):
    with pytest.raises(DataError, match=f"finite and not negative, got {weight}"):
        start_learner(source, SCHEMA).learn_one(X[0], 1, weight)


@invalid_weights
def test_a_python_learner_gets_no_row_of_a_block_with_an_invalid_weight(weight):
    learner = start_learner(RecordingLearner(), SCHEMA)
    with pytest.raises(DataError, match="finite and not negative"):
        learner.learn(X, LABELS, np.array([1.0, weight]))
    assert not learner.training_calls


@invalid_weights
def test_a_batch_learner_rejects_an_invalid_weight(weight):
    learner = get_default_registry().build_component(BatchLearner, "decision_tree")
    learner.start(SCHEMA, np.random.default_rng(0))
    with pytest.raises(DataError, match="finite and not negative"):
        learner.fit(X, LABELS, np.array([1.0, weight]))
