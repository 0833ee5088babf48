"""Runs with synthetic scores on some of the survey's streams, as evidence for recommendations."""

from platform_core.registry import get_default_registry
from platform_core.results import Results
from platform_core.storage.run_record import Run

GENERATORS = ("agrawal", "random_rbf", "random_tree", "sine")
STEADY = [f"bin_static/{name}-p05" for name in GENERATORS]
BALANCED = [f"bin_static/{name}-p50" for name in GENERATORS]
DRIFTING = [f"bin_drift_static/{name}-p05-sudden" for name in GENERATORS]
FLIPPING = [f"bin_flipping/{name}-sudden" for name in GENERATORS]
MULTICLASS = [f"multi_static/{name}" for name in ("hyperplane_multiclass", "random_rbf", "random_tree")]
MICROSECONDS = {"oob": 1.0, "uob": 0.5, "arf": 4.0, "rose": 3.0, "hoeffding_tree": 0.1}


def make_benchmark_run(stream, learner, kappa=0.5, g_mean=None, **fields):
    scores = {"kappa": kappa, "g_mean": kappa if g_mean is None else g_mean}
    family, _, name = stream.partition("/")
    defaults = {
        "key": f"{learner} on {stream}",
        "seed": 1,
        "protocol": "prequential",
        "window": 500,
        "scoring": "standard",
        "status": "ok",
        "scores": scores,
        "higher_is_better": dict.fromkeys(scores, True),
        "facts": {"instances": 200_000, "cpu_seconds": 0.2 * MICROSECONDS.get(learner, 1.0)},
        "tags": {"family": family, "generator": name.split("-")[0]},
        "specs": {"learner": learner},
    }
    return Run(stream=stream, learner=learner, **defaults | fields)


def make_evidence(runs):
    return Results(runs, get_default_registry())


def make_specialist_evidence():
    """Return evidence with a different best learner per stream type; `hoeffding_tree` is always second."""
    winners = {"oob": STEADY, "uob": BALANCED + MULTICLASS, "arf": DRIFTING, "rose": FLIPPING}
    return make_evidence(
        make_benchmark_run(
            stream, learner, 0.9 if learner == winner else 0.6 if learner == "hoeffding_tree" else 0.3
        )
        for winner, streams in winners.items()
        for stream in streams
        for learner in MICROSECONDS
    )
