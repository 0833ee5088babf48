"""Groups runs by the stream that they ran on."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from platform_core.storage.identity import format_1
from platform_core.storage.identity.linking import label_components
from platform_core.storage.identity.names import Attributes, describe_location, flatten_parameters
from platform_core.storage.run_record import Run

ClassSizesBySettings = dict[Hashable, Hashable]


def identify_streams(runs: Sequence[Run]) -> list[int]:
    """Return a stream id for each of `runs`, which are in chronological order."""
    stream_ids = label_components(map(_list_stream_keys, runs))
    groups = defaultdict(list)
    for stream_id, run in zip(stream_ids, runs, strict=True):
        groups[stream_id].append(run)
    merged_ids = _merge_unverified_groups(groups)
    return [merged_ids[stream_id] for stream_id in stream_ids]


def describe_stream(run: Run, positive: str | None) -> Attributes:
    """Return the attributes that may distinguish the stream of `run` from another of the same name.

    `positive` is the positive class of the stream, which an unfinished `run` does not record.
    """
    attributes = {} if run.fingerprints else {"format": "1"}
    attributes |= {"vary_streams": "true"} if run.vary_streams else {}
    attributes |= describe_location(run.source_path)
    attributes |= flatten_parameters(run.parameters.get("stream", {}))
    attributes |= {"target": str(run.tags["target"])} if "target" in run.tags else {}
    attributes |= {} if positive is None else {"positive": positive}
    attributes |= {"rows": str(sum(map(sum, run.confusion)))} if run.confusion else {}
    return attributes | ({"digest": run.fingerprints["data"][:8]} if "data" in run.fingerprints else {})


def _list_stream_keys(run: Run) -> Iterator[Hashable]:
    """Yield the stream keys of `run`. Runs that share a key have the same stream."""
    spec = run.specs.get("stream")
    # A declared duplicate is a separate benchmark, so that it stays in its family.
    scope = run.vary_streams, (spec or run.stream) if "duplicate_of" in run.tags else None
    if not run.fingerprints:
        yield from ((scope, key) for key in format_1.list_stream_keys(run))
    if "stream" in run.fingerprints:
        yield scope, run.fingerprints["stream"]
    if data := run.fingerprints.get("data"):  # equal across code versions and equivalent options
        yield scope, data, "name", run.stream
        yield scope, data, "source", run.parameters["stream"]["name"], run.source_path or spec


def _merge_unverified_groups(groups: dict[int, list[Run]]) -> dict[int, int]:
    """Map the id of each group to that of its stream.

    A group has no data fingerprint if its rows were never read, or if it is from format 1. It then joins the
    newest group that has the same name, spec, file and tags, and no conflicting class sizes.
    """
    is_verified = {key: any("data" in run.fingerprints for run in runs) for key, runs in groups.items()}
    if all(is_verified.values()):
        return {group_id: group_id for group_id in groups}
    sizes = {group_id: _collect_class_sizes(runs) for group_id, runs in groups.items()}
    candidates: dict[Hashable, dict[int, Run]] = defaultdict(dict)
    merged_ids = {}
    for group_id in sorted(groups, key=lambda i: (not is_verified[i], not sizes[i], groups[i][-1].finished)):
        examples = {(r.stream, r.specs.get("stream"), r.source_path): r for r in groups[group_id]}
        matches = (
            other_id
            for key, run in examples.items()
            for other_id, other in reversed(candidates[key].items())
            if run.status != "ok" or run.tags == other.tags
            if all(sizes[other_id].get(entry, size) == size for entry, size in sizes[group_id].items())
        )
        stream_id = group_id if is_verified[group_id] else next(matches, group_id)
        merged_ids[group_id] = stream_id
        sizes[stream_id] |= sizes[group_id]
        for key, run in examples.items():
            candidates[key].setdefault(stream_id, run)
    return merged_ids


def _collect_class_sizes(runs: list[Run]) -> ClassSizesBySettings:
    return dict(format_1.get_class_sizes(run) for run in runs if run.status == "ok")
