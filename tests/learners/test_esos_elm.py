"""ESOS-ELM against a naive implementation that refits by batch least squares."""

import numpy as np
from scipy.special import expit

from support.rows import generate_drifting_rows, generate_mixed_rows, start_learner

UNIT_COUNT = 6
MEMBER_COUNT = 3
BATCH_SIZE = 100
PERIOD = 400
SPEC = (
    f"esos_elm(n_units={UNIT_COUNT}, n_members={MEMBER_COUNT}, initial_batch={BATCH_SIZE}, period={PERIOD})"
)


def compute_hidden_outputs(layer, X):
    return expit(X @ layer[:-1, :UNIT_COUNT] + layer[-1, :UNIT_COUNT])


def fit_least_squares(layer, X, y, weights):
    roots = np.sqrt(weights)[:, None]
    return np.linalg.lstsq(compute_hidden_outputs(layer, X) * roots, np.eye(2)[y] * roots, rcond=None)[0]


def compute_g_mean(pairs):
    predicted, actual = np.array(pairs).T
    return np.sqrt(np.mean(predicted[actual == 0] == 0) * np.mean(predicted[actual == 1] == 1))


def compute_naive_votes(layers, store_layer, X, y):
    """Return the votes and the count of G-mean drops, refitting every member from scratch at each row."""
    start = MEMBER_COUNT * BATCH_SIZE
    next_members = [0, 0]
    training_sets = [[] for _ in layers]

    def assign_row(row, counts, max_count):
        is_minority = int(y[row] == counts.argmin())
        for _ in range(min(max_count, counts.max() // counts.min()) if is_minority else 1):
            training_sets[next_members[is_minority]].append((row, 1.0))
            next_members[is_minority] = (next_members[is_minority] + 1) % MEMBER_COUNT

    counts = np.bincount(y[:start])
    stored = list(range(start))
    for row in stored:
        assign_row(row, counts, start)
    weights = np.ones(MEMBER_COUNT)
    is_voting = np.ones(MEMBER_COUNT, bool)
    previous_g_mean = 0
    records = []
    votes = []
    drop_count = 0
    for row in range(start - 1, len(y)):
        outputs = []
        for layer, training_set in zip(layers, training_sets, strict=True):
            rows, row_weights = (np.array(column) for column in zip(*training_set, strict=True))
            outputs.append(
                compute_hidden_outputs(layer, X[row])
                @ fit_least_squares(layer, X[rows], y[rows], row_weights)
            )
        votes.append((weights * is_voting) @ outputs)
        records.append([(int(vote[1] >= vote[0]), y[row]) for vote in (votes[-1], *outputs)])
        stored.append(row)
        counts[y[row]] += 1
        assign_row(row, counts, MEMBER_COUNT)
        if len(records) == PERIOD:
            ensemble_g_mean, *member_g_means = map(compute_g_mean, zip(*records, strict=True))
            weights *= member_g_means
            weights /= weights.max()
            is_voting |= np.array(member_g_means) >= np.array(member_g_means)[is_voting].min()
            if ensemble_g_mean < 0.9 * previous_g_mean:
                worst = np.argmin(member_g_means)
                sizes = np.bincount(y[stored])
                layers[worst], store_layer = store_layer, layers[np.argmax(member_g_means)]
                training_sets[worst] = [(i, 1 / sizes[y[i]]) for i in stored]
                stored = []
                weights[worst] = 1
                is_voting = np.arange(MEMBER_COUNT) == worst
                drop_count = drop_count + 1
            previous_g_mean = ensemble_g_mean
            records = []
    return np.array(votes[1:]), drop_count


def test_votes_equal_batch_least_squares_across_a_drift():
    schema, X, y = generate_drifting_rows(2000)
    X = 2 * X - 2.5  # keeps all singular values above the cut-off of the pseudo-inverse
    learner = start_learner(SPEC, schema, standardise=False)
    layers = [member.layer.weights.copy() for member in learner.model.members]
    votes, drop_count = compute_naive_votes(layers, learner.model.store_layer.weights.copy(), X, y)
    proba = learner.test_then_train(X, y)
    assert drop_count == len(learner.events()) >= 1
    np.testing.assert_array_equal(proba[MEMBER_COUNT * BATCH_SIZE :].argmax(axis=1), votes.argmax(axis=1))
    positive = votes.max(axis=1) > 0
    clipped = votes.clip(0)[positive]
    np.testing.assert_allclose(
        proba[MEMBER_COUNT * BATCH_SIZE :][positive], clipped / clipped.sum(axis=1, keepdims=True), atol=1e-5
    )


def test_the_warm_up_predicts_class_frequencies_but_abstains_in_the_survey_variant():
    schema, X, y = generate_drifting_rows(MEMBER_COUNT * BATCH_SIZE)
    counts = np.eye(2)[y].cumsum(axis=0)[:-1]
    proba = start_learner(SPEC, schema).test_then_train(X, y)
    np.testing.assert_allclose(proba[1:], counts / counts.sum(axis=1, keepdims=True))
    assert (start_learner(SPEC, schema, variant="survey").test_then_train(X, y) == 0.5).all()


def test_accuracy_is_robust_to_missing_values_and_absent_classes():
    schema, X, y = generate_mixed_rows(6000, shares=(0.5, 0.5), missing=0.1)
    is_retained = (y == 0) | (np.arange(6000) // 1000 % 3 != 0)
    X = X[is_retained]
    y = y[is_retained]
    proba = start_learner(SPEC, schema, n_units=20).test_then_train(X, y)
    assert np.isfinite(proba).all()
    assert np.mean(proba[-800:].argmax(axis=1) == y[-800:]) > 0.7


def test_standardisation_prevents_saturation_on_large_inputs():
    schema, X, y = generate_mixed_rows(3000, cardinalities=(), shares=(0.5, 0.5))
    is_correct = {
        scaled: start_learner(SPEC, schema, standardise=scaled)
        .test_then_train(X + 1e5, y)
        .argmax(axis=1)[-1000:]
        == y[-1000:]
        for scaled in (True, False)
    }
    assert is_correct[True].mean() > 0.75 > 0.6 > is_correct[False].mean()
