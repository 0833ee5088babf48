"""Times the chunk ensembles beside stream-learn's, and the protocols that withhold labels.

    python tests/benchmarks/chunks.py [--peer-python PATH]

Both sides test on each chunk of 500 rows and then train on it, with trees of depth 10 and as many members.
The peer runs in another environment: that of `--peer-python`, or else one that uv makes.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

# stream-learn does not declare what it imports.
PEER_REQUIREMENTS = "stream-learn==0.9.2,imbalanced-learn,matplotlib,pandas,requests,tqdm,wget"
UV = ["uv", "run", "--quiet", "--isolated", "--no-project", "--with", PEER_REQUIREMENTS, "python"]
CHUNK_SIZE = 500
N_CHUNKS = 60
N_FEATURES = 10
PAIRS = {
    "sea(n_members=10)": ("SEA", 10),
    "awe": ("AWE", 10),
    "rea(n_members=10)": ("REA", 10),
    "learnpp_cds(n_members=10)": ("CDS", 10),
    "learnpp_nie(n_members=5)": ("NIE", 5),
    "ucb(n_models=10, memory=250)": ("OUSE", 10),  # which keeps the positives of ten chunks
}
SPECS_WITHOUT_PEER = ["eamids", "idsl", "chunk_smote", "ucb", "sera", "musera", "dwmil", "acdwm", "chunk_des"]


def generate_chunks():
    """Return chunks of normal features. One row in 20 is positive, shifted by 1.5 in three features."""
    rng = np.random.default_rng(0)
    y = (rng.random((N_CHUNKS, CHUNK_SIZE)) < 0.05).astype(np.int64)
    X = rng.normal(size=(N_CHUNKS, CHUNK_SIZE, N_FEATURES))
    X[y == 1, :3] += 1.5
    return list(zip(X, y, strict=True))


def measure_learner(factory, repeats=2):
    """Return the minimum CPU microseconds per row, and the G-mean.

    `factory` returns predict and learn functions.
    """
    data = generate_chunks()
    seconds = []
    for _ in range(repeats):
        predict, learn = factory()
        predicted = []
        start_time = time.process_time()
        learn(*data[0])
        for X, y in data[1:]:
            predicted.append(predict(X))
            learn(X, y)
        seconds.append(time.process_time() - start_time)
    y = np.concatenate([y for _, y in data[1:]])
    predicted = np.concatenate(predicted)
    g_mean = np.sqrt(np.mean(predicted[y == 1] == 1) * np.mean(predicted[y == 0] == 0))
    return 1e6 * min(seconds) / (CHUNK_SIZE * N_CHUNKS), g_mean


def create_peer_learner(name, n_members):
    from sklearn.tree import DecisionTreeClassifier
    from strlearn import ensembles

    model = getattr(ensembles, name)(DecisionTreeClassifier(max_depth=10), n_estimators=n_members)
    return model.predict, partial(model.partial_fit, classes=np.arange(2))


def create_our_learner(spec):
    from platform_core import Feature, Learner, Schema
    from platform_core.registry import get_default_registry

    learner = get_default_registry().build_component(Learner, spec)
    learner.start(
        Schema(tuple(Feature(f"x{i}") for i in range(N_FEATURES)), ("0", "1")), np.random.default_rng(0)
    )
    return lambda X: learner.predict_proba(X).argmax(axis=1), learner.learn


def compare_ensembles(python):
    print(f"{N_CHUNKS} chunks of {CHUNK_SIZE} x {N_FEATURES}; CPU microseconds a row, ours / stream-learn's")
    measurements = json.loads(subprocess.check_output([*python, __file__, "--as-peer"], text=True))
    for spec, (name, _) in PAIRS.items():
        (our_time, our_score) = measure_learner(partial(create_our_learner, spec))
        (peer_time, score) = measurements[name]
        print(
            f"{spec} / {name}: {our_time:.1f} / {peer_time:.1f} ({peer_time / our_time:.1f}x), "
            f"G-mean {our_score:.2f} / {score:.2f}"
        )
    for spec in SPECS_WITHOUT_PEER:
        print("{}: {:.1f}, G-mean {:.2f}".format(spec, *measure_learner(partial(create_our_learner, spec))))


def compare_protocols():
    import skewstream as ss
    from platform_core import Learner, Protocol
    from platform_core.registry import get_default_registry
    from platform_core.runner.evaluation import Evaluation

    print("100,000 rows of sea; CPU microseconds a row")
    stream = ss.stream("sea(length=100000)")
    for spec in ("hoeffding_tree", "oob", "variable_uncertainty", "chunk_smote"):
        learner = get_default_registry().build_component(Learner, spec)
        measurements = []
        for name in (
            "prequential",
            "chunk_prequential",
            "delayed_labels",
            "labelled_fraction",
            "label_budget",
        ):
            trace = Evaluation(
                learner, stream, get_default_registry().build_component(Protocol, name), seed=1
            ).collect_trace()
            measurements.append(f"{name} {10 * trace.cpu_seconds:.2f}")
        print(f"{spec}: {', '.join(measurements)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has stream-learn")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        np.seterr(divide="ignore")
        json.dump(
            {name: measure_learner(partial(create_peer_learner, name, n)) for name, n in PAIRS.values()},
            sys.stdout,
        )
    else:
        compare_ensembles([options.peer_python] if options.peer_python else UV)
        compare_protocols()
