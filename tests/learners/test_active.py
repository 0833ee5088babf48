"""Label budgets of CALMID and MICFOAL."""

import numpy as np
import pytest

from support.rows import generate_mixed_rows, start_learner

pytestmark = pytest.mark.parametrize("name", ["calmid", "micfoal"])


@pytest.mark.parametrize("budget", [0.2, 0.4])
def test_label_share_is_reported_and_near_the_budget(name, budget):
    schema, X, y = generate_mixed_rows(20_000, shares=(0.6, 0.3, 0.1))
    learner = start_learner(name, schema, budget=budget)
    learner.learn(X, y)
    assert 0.7 * budget < learner.facts()["label_share"] < budget + 0.01


def test_unqueried_labels_do_not_affect_predictions(name):
    schema, X, y = generate_mixed_rows(7000, shares=(0.6, 0.3, 0.1))
    learner = start_learner(name, schema)
    proba = []
    query_count = 0
    for x, label in zip(X, y, strict=True):
        proba.append(learner.predict_proba_one(x))
        if learner.wants_label(x):
            learner.learn_one(x, label)
            query_count += 1
        else:
            learner.observe_one(x)
    np.testing.assert_array_equal(proba, start_learner(name, schema).test_then_train(X, y))
    assert learner.facts()["label_share"] == query_count / len(y)
