"""Assigns to each record the current names of its stream, learner and protocol."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from platform_core.storage.identity.format_1 import infer_learner_versions
from platform_core.storage.identity.names import Attributes, compute_suffixes, flatten_parameters
from platform_core.storage.identity.streams import describe_stream, identify_streams
from platform_core.storage.run_record import Run


class LabelledRun(NamedTuple):
    """A `run` in which each name denotes one stream or learner, across all its code versions."""

    run: Run
    original: Run
    """The record with its original names."""
    input_index: int
    learner_version: Hashable
    settings_version: Hashable


def label_runs(runs: Sequence[Run]) -> list[LabelledRun]:
    """Return `runs` labelled, in chronological order. Unattempted runs sort first and supersede nothing."""
    order = sorted(range(len(runs)), key=lambda i: (_is_attempted(runs[i]), runs[i].finished))
    originals = [runs[index].remove_name_suffixes() for index in order]
    stream_ids = identify_streams(originals)
    inferred_versions = infer_learner_versions(originals, stream_ids)
    learner_versions = [
        run.fingerprints.get("learner", inferred)
        for run, inferred in zip(originals, inferred_versions, strict=True)
    ]
    settings = [(run.protocol, run.settings) for run in originals]
    settings_versions = [
        run.fingerprints.get("settings", name) for run, name in zip(originals, settings, strict=True)
    ]
    settings_names = _assign_names(zip(settings_versions, settings, strict=True))
    learner_names = _assign_names(
        (version, (run.learner, run.specs.get("learner")))
        for version, run in zip(learner_versions, originals, strict=True)
    )

    newest_by_learner = {learner_names[v]: run for v, run in zip(learner_versions, originals, strict=True)}
    learner_suffixes = compute_suffixes(
        {name: name[0] for name in newest_by_learner}, lambda name: _describe_learner(newest_by_learner[name])
    )
    newest_by_stream = dict(zip(stream_ids, originals, strict=True))
    # The record of a run that never read its rows has less information about the stream.
    newest_by_stream |= {
        stream_id: run
        for stream_id, run in zip(stream_ids, originals, strict=True)
        if "data" in run.fingerprints
    }
    positives = {key: run.positive for key, run in zip(stream_ids, originals, strict=True) if run.classes}
    stream_suffixes = compute_suffixes(
        {stream_id: run.stream for stream_id, run in newest_by_stream.items()},
        lambda stream_id: describe_stream(newest_by_stream[stream_id], positives.get(stream_id)),
    )

    labelled = []
    for index, run, stream_id, learner_version, settings_version in zip(
        order, originals, stream_ids, learner_versions, settings_versions, strict=True
    ):
        newest = newest_by_stream[stream_id]
        learner = learner_names[learner_version]
        suffixes = {"stream": stream_suffixes[stream_id], "learner": learner_suffixes[learner]}
        fields: dict[str, Any] = {
            "stream": newest.stream + suffixes["stream"],
            "learner": learner[0] + suffixes["learner"],
            "protocol": settings_names[settings_version][0],
            "name_suffixes": {role: suffix for role, suffix in suffixes.items() if suffix},
        }
        if newest.fingerprints and not newest.vary_streams:
            fields |= {"tags": newest.tags, "notes": newest.notes}
        is_unchanged = all(getattr(run, name) == value for name, value in fields.items())
        renamed = run if is_unchanged else replace(run, **fields)
        labelled.append(LabelledRun(renamed, run, index, learner_version, settings_version))
    return labelled


def _is_attempted(run: Run) -> bool:
    is_stream_unavailable = bool(run.fingerprints) and "stream" not in run.fingerprints
    return run.status != "cancelled" and not is_stream_unavailable


def _assign_names[N: Hashable](history: Iterable[tuple[Hashable, N]]) -> dict[Hashable, N]:
    """Return the current name of each code version, given (version, name) pairs in chronological order.

    Renaming the newest version of a name also renames its predecessors. Renaming an older one separates it.
    """
    names: dict[Hashable, N] = {}
    versions_by_name: dict[N, dict[Hashable, None]] = defaultdict(dict)  # ordered sets, oldest first
    for version, name in history:
        old_name = names.get(version, name)
        old_versions = versions_by_name[old_name]
        is_renamed_whole = old_name != name and next(reversed(old_versions)) == version
        for renamed_version in list(old_versions) if is_renamed_whole else [version]:
            old_versions.pop(renamed_version, None)
            versions_by_name[name][renamed_version] = None
            names[renamed_version] = name
    return names


def _describe_learner(run: Run) -> Attributes:
    resolved = run.parameters.get("learner", {})
    return (
        {"type": resolved.get("name", "")}
        | flatten_parameters(resolved)
        | {"spec": run.specs.get("learner", "")}
    )
