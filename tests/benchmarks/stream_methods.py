"""Times the taxonomy's further stream methods, each beside river's own where river has one.

    python tests/benchmarks/stream_methods.py [ROWS]

Both sides test, then train. river's wrappers hold its own Hoeffding trees, and get only the first rows.
"""

import sys
import time

import numpy as np
from river import ensemble, imblearn, multiclass, tree

import skewstream as ss
from platform_core.registry import get_default_registry

LEARNERS = (
    "stream_ros", "stream_rus", "stream_hybrid", "iosds", "sre", "window_smote", "one_vs_one",
    "dynamic_embedding", "prior_shift", "weighted_mlp", "qbr", "cbrs", "balanced_knn", "gp_rules", "cspt",
    "omcsl", "weighted_os_elm", "focal_loss", "stream_ocsvm", "half_space_trees", "one_class_decomposition",
    "online_boosting", "voting", "stream_stacking", "random_subspace", "random_projection", "dwm",
    "os_elm_ensemble", "online_tuning", "model_repository",
)  # fmt: skip
PEER_ROWS = 3000
BALANCED_DISTRIBUTION = {False: 0.5, True: 0.5}
Tree = tree.HoeffdingTreeClassifier
PEERS = {
    "stream_ros": imblearn.RandomOverSampler(Tree(), BALANCED_DISTRIBUTION, seed=1),
    "stream_rus": imblearn.RandomUnderSampler(Tree(), BALANCED_DISTRIBUTION, seed=1),
    "stream_hybrid": imblearn.RandomSampler(Tree(), BALANCED_DISTRIBUTION, seed=1),
    "one_vs_one": multiclass.OneVsOneClassifier(
        imblearn.RandomOverSampler(Tree(), BALANCED_DISTRIBUTION, seed=1)
    ),
    "online_boosting": ensemble.AdaBoostClassifier(Tree(), seed=1),
    "random_subspace": ensemble.SRPClassifier(
        Tree(), training_method="subspaces", disable_detector="drift", seed=1
    ),
}


def measure_peer_microseconds(model, X, y):
    rows = [(dict(enumerate(x)), bool(label)) for x, label in zip(X.tolist(), y, strict=True)]
    start_time = time.process_time()
    for x, label in rows:
        model.predict_one(x)
        model.learn_one(x, label)
    return (time.process_time() - start_time) / len(rows) * 1e6


def main(n_rows):
    stream = ss.stream(f"random_rbf(ratios=[0.95, 0.05], length={n_rows})")
    X, y = stream.to_arrays()
    print(f"{'learner':<25}{'µs a row':>10}{'G-mean':>8}{'river µs':>10}")
    for name in LEARNERS:
        learner = get_default_registry().find_entry(name, "learner").component
        trace = ss.test_then_train(learner(), stream, seed=1)
        is_correct = trace.proba.argmax(axis=1) == y
        g_mean = np.sqrt(is_correct[y == 0].mean() * is_correct[y == 1].mean())
        line = f"{learner.name:<25}{trace.cpu_seconds / n_rows * 1e6:>10.2f}{g_mean:>8.2f}"
        if learner.name in PEERS:
            line += f"{measure_peer_microseconds(PEERS[learner.name], X[:PEER_ROWS], y[:PEER_ROWS]):>10.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
