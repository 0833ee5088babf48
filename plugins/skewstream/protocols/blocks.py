"""The block loop of protocols that train on each row immediately after testing it."""

from collections.abc import Callable, Generator

import numpy as np

from platform_core import Floats, Ints, Predictions, Trial

GIVEN_LABEL_SHARE = "given_label_share"
"""The name of the fact that holds the number of released labels divided by the number of rows."""
LabelMask = Callable[[Ints, Ints], Ints]
"""Maps the labels and stream indices of the next rows to the labels that the learner receives.

It must return a copy, so that a learner cannot modify the labels that it is scored against.
"""


def copy_labels(y: Ints, rows: Ints) -> Ints:
    """The `LabelMask` that withholds no label."""
    return y.copy()


def evaluate_blocks(
    trial: Trial, test_then_train: Callable[[Floats, Ints], Floats], mask_labels: LabelMask = copy_labels
) -> Generator[Predictions, None, int]:
    """Pass each block of the stream to `test_then_train`, yield its predictions, and return the row count."""
    n_seen = 0
    for X, y in trial.stream.blocks(trial.block_rows):
        rows = np.arange(n_seen, n_seen + len(y))
        labels = mask_labels(y, rows)
        with trial.measure_cpu_time():
            proba = test_then_train(X, labels)
        yield Predictions(y, proba, rows)
        n_seen += len(y)
    return n_seen
