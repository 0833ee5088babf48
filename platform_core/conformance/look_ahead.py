"""The check that no prediction depends on a later row or on a label that has not been released."""

from collections.abc import Callable

import numpy as np

from platform_core.conformance.checklist import expect_same
from platform_core.conformance.samples import Sample
from platform_core.contracts import Learner
from platform_core.schema import NO_LABEL, Block, Floats

LATE_BLOCK_ROWS = 50
"""With late labels, a block of this many rows is tested before any of its labels is released."""


def expect_no_look_ahead(start_learner: Callable[[], Learner], sample: Sample) -> None:
    """Raise `CheckFailure` if replacing the end of `sample` changes a prediction before it.

    Args:
        start_learner: Returns an untrained learner, always with the same seed.
        sample: The rows. They are evaluated with immediate labels and with late labels.
    """
    other_rows = sample.with_changes(seed=sample.seed + 1).generate_block()
    for predict_rows in (_predict_with_immediate_labels, _predict_with_late_labels):
        are_labels_late = predict_rows is _predict_with_late_labels
        expected = predict_rows(start_learner(), sample.generate_block())
        for block_index in (1, sample.n_rows * 9 // 10 // LATE_BLOCK_ROWS):
            row = block_index * LATE_BLOCK_ROWS + LATE_BLOCK_ROWS // 2
            first_unreleased_row = block_index * LATE_BLOCK_ROWS if are_labels_late else row
            X, y = sample.generate_block()
            X[row:] = other_rows.X[row:]
            y[first_unreleased_row:] = other_rows.y[first_unreleased_row:]
            expect_same(
                expected[:row],
                predict_rows(start_learner(), Block(X, y))[:row],
                f"with other features from row {row} on and other labels from row {first_unreleased_row} on, "
                "an earlier prediction changed",
            )


def _predict_with_immediate_labels(learner: Learner, rows: Block) -> Floats:
    return np.array(learner.test_then_train(*rows))


def _predict_with_late_labels(learner: Learner, rows: Block) -> Floats:
    proba = []
    for start in range(0, len(rows.y), LATE_BLOCK_ROWS):
        X = rows.X[start : start + LATE_BLOCK_ROWS]
        proba.append(np.array(learner.test_then_train(X.copy(), np.full(len(X), NO_LABEL))))
        y = rows.y[start : start + LATE_BLOCK_ROWS]
        learner.learn(X[y != NO_LABEL], y[y != NO_LABEL])
    return np.concatenate(proba)
