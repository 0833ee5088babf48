"""Infers identities for the runs of store format 1, whose one key covers data, code and settings together.

Equal keys prove equal inputs. Different parameters, class sizes or outcomes prove different ones.
"""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from platform_core.storage.identity.linking import label_components
from platform_core.storage.run_record import Run

_SEED_STRIDE = 1000
"""In format 1, `vary_streams` added this times the run's seed to each seed of the stream."""


def list_stream_keys(run: Run) -> Iterator[Hashable]:
    """Yield the stream keys of `run`. Runs that share a key have the same stream."""
    spec = run.specs.get("stream")
    yield "key", run.key
    yield "class sizes", run.stream, spec, get_class_sizes(run)
    parameters = run.parameters.get("stream")
    seeds = list(_find_seeds(parameters))
    if seeds and min(seeds) >= _SEED_STRIDE * run.seed:
        yield "varied", run.stream, json.dumps(_shift_seeds(parameters, -_SEED_STRIDE * run.seed))


def get_class_sizes(run: Run) -> tuple[Hashable, Hashable]:
    """Return the settings that select the tested rows of `run`, and the class sizes of those rows."""
    seed = None if run.protocol == "prequential" else run.seed
    return (run.specs.get("stream"), run.protocol, seed), (*run.classes, *map(sum, run.confusion))


@dataclass
class _LearnerVersion:
    """Consecutive runs of one learner on one stream that show no sign of an edit."""

    first_run: Run
    successes: dict[Hashable, Run] = field(default_factory=dict)

    def is_same_version(self, run: Run) -> bool:
        first = self.first_run
        if run.parameters.get("learner") != first.parameters.get("learner"):
            return False
        if run.versions.get("skewstream") != first.versions.get("skewstream"):
            return False
        earlier = self.successes.get(run.slot)
        if earlier is None or earlier.key == run.key:
            return True
        shared_metrics = earlier.scores.keys() & run.scores.keys()
        return run.confusion == earlier.confusion and all(
            run.scores[metric] == earlier.scores[metric] for metric in shared_metrics
        )


def infer_learner_versions(runs: Sequence[Run], stream_ids: Sequence[int]) -> list[int]:
    """Return a substitute learner fingerprint for each of `runs`, which are in chronological order."""
    versions: dict[Hashable, _LearnerVersion] = {}
    keys: list[tuple[Hashable, ...]] = []
    for run, stream_id in zip(runs, stream_ids, strict=True):
        if run.fingerprints:
            keys.append(())
            continue
        learner = stream_id, run.learner, run.specs.get("learner")
        if learner not in versions or not versions[learner].is_same_version(run):
            versions[learner] = _LearnerVersion(run)
        if run.status == "ok":
            versions[learner].successes[run.slot] = run
        keys.append(((stream_id, run.key), (learner, id(versions[learner].first_run))))
    return label_components(keys)


def _find_seeds(value: Any) -> Iterator[int]:
    if isinstance(value, dict) and isinstance(value.get("seed"), int):
        yield value["seed"]
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_seeds(item)


def _shift_seeds(value: Any, offset: int) -> Any:
    if isinstance(value, list):
        return [_shift_seeds(item, offset) for item in value]
    if not isinstance(value, dict):
        return value
    shifted = {name: _shift_seeds(item, offset) for name, item in value.items()}
    return shifted | ({"seed": value["seed"] + offset} if isinstance(value.get("seed"), int) else {})
