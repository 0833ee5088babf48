"""Times `spe` beside imbalanced-ensemble's and on five million rows, and the tree beside scikit-learn's.

    python tests/benchmarks/spe.py [--peer-python PATH]

The peer needs an older scikit-learn, so this script runs itself in another environment: that of
`--peer-python`, or else one that uv makes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from functools import partial

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

# The peer's scikit-learn has no wheel for a recent Python.
PEER_ENVIRONMENT = ["--python", "3.11", "--with", "imbalanced-ensemble==0.2.3"]
UV = ["uv", "run", "--quiet", "--isolated", "--no-project", *PEER_ENVIRONMENT, "python"]


def generate_imbalanced_data(n_rows, seed):
    """Return 30 normal features and labels. One row in 579 is positive, shifted by 1 in ten features."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 30))
    y = np.zeros(n_rows, np.int64)
    positives = rng.choice(n_rows, round(n_rows / 579), replace=False)
    y[positives] = 1
    X[positives, :10] += 1
    return X, y


def measure_seconds(call):
    start_time = time.process_time()
    call()
    return time.process_time() - start_time


def measure_model(factory, n_rows=284_807, seeds=3):
    """Return the medians of the fit time, the prediction time and AUCPRC on new rows."""
    measurements = []
    (X_test, y_test) = generate_imbalanced_data(284_807, 99)
    factory(0).fit(*generate_imbalanced_data(5000, 0))  # imports and compilation
    for seed in range(seeds):
        model = factory(seed)
        (X, y) = generate_imbalanced_data(n_rows, seed)
        times = measure_seconds(partial(model.fit, X, y)), measure_seconds(partial(model.predict_proba, X))
        measurements.append([*times, average_precision_score(y_test, model.predict_proba(X_test)[:, 1])])
    return np.median(measurements, axis=0).tolist()


def create_peer_ensemble(n_members, seed):
    from imbens.ensemble import SelfPacedEnsembleClassifier

    tree = DecisionTreeClassifier(max_depth=10)
    return SelfPacedEnsembleClassifier(tree, n_estimators=n_members, k_bins=5, random_state=seed)


def create_our_ensemble(n_members, seed):
    from skewstream.estimators import SelfPacedEnsemble

    return SelfPacedEnsemble(n_members=n_members, n_bins=5, bootstrap=True, random_state=seed)


def compare_ensembles(python):
    print("284,807 x 30; CPU seconds, ours / imbalanced-ensemble's")
    for n_members in (10, 50):
        output = subprocess.check_output([*python, __file__, "--as-peer", str(n_members)], text=True)
        theirs = json.loads(output)
        ours = measure_model(partial(create_our_ensemble, n_members))
        times = [f"{ours[i]:.3f} / {theirs[i]:.3f} ({theirs[i] / ours[i]:.1f}x)" for i in (0, 1)]
        print(
            f"{n_members} members: fit {times[0]}, predict {times[1]}, AUCPRC {ours[2]:.2f} / {theirs[2]:.2f}"
        )
    fit, predict, _ = measure_model(partial(create_our_ensemble, 10), 5_000_000, seeds=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"5,000,000 x 30 (1.1 GiB), 10 members: fit {fit:.2f}, predict {predict:.2f}, peak {peak:.1f} GiB")


def compare_trees():
    from platform_core import Feature, Schema
    from skewstream.learners.batch.trees.decision_tree import DecisionTree

    print("One tree on 10 features; CPU milliseconds, ours / scikit-learn's")
    for n_rows, repeats in ((500, 100), (100_000, 1)):
        X = np.random.default_rng(0).normal(size=(n_rows, 11))
        y = (X[:, -4:].sum(axis=1) > 2.5).astype(np.int64)
        X = X[:, :10].copy()
        ours = DecisionTree()
        theirs = DecisionTreeClassifier(max_depth=10)
        ours.start(Schema(tuple(map(Feature, "abcdefghij")), ("0", "1")), np.random.default_rng(0))
        for method, arguments in (("fit", (X, y)), ("predict_proba", (X,))):
            calls = [partial(getattr(tree, method), *arguments) for tree in (ours, theirs)]
            our_time, peer_time = (
                1000 * np.median([measure_seconds(call) for _ in range(repeats)]) for call in calls
            )
            print(
                f"{n_rows:,} rows, {method}: {our_time:.3f} / {peer_time:.3f} ({peer_time / our_time:.1f}x)"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has imbalanced-ensemble")
    parser.add_argument("--as-peer", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        json.dump(measure_model(partial(create_peer_ensemble, options.as_peer)), sys.stdout)
    else:
        compare_ensembles([options.peer_python] if options.peer_python else UV)
        compare_trees()
