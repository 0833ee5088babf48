"""Finds the streams that are versions of one file, such as before and after an edit or a dropped column."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from platform_core.storage.experiment_record import ExperimentRecord
from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list


class FileVersions(NamedTuple):
    """The stream names of the versions of the file `path`. Several are newest if one experiment ran them."""

    path: str
    newest: list[str]
    older: list[str]


def get_version_key(run: Run) -> Hashable:
    """Return the key shared by the versions of the stream of `run`, or None if it reads no file.

    Another target or sheet is another data set, and so is a scenario with other parameters.
    """
    resolved = run.parameters.get("stream")
    if not (run.source_path and resolved):
        return None
    parameters = resolved["parameters"]
    variant = parameters.get("sheet") if "path" in parameters else run.specs.get("stream")
    return run.source_path, str(run.tags.get("target")), str(variant)


def list_file_versions(runs: Iterable[Run], experiments: Iterable[ExperimentRecord]) -> list[FileVersions]:
    """Return the files that have superseded versions among the finished `runs`.

    The newest version is that of the latest of `experiments`, or else the one that finished last.
    """
    start_times = {
        fingerprint: experiment.started
        for experiment in sorted(experiments, key=lambda experiment: experiment.started)
        for fingerprint in experiment.streams.values()
    }
    times_by_key: dict[tuple[str, Hashable], dict[str, float]] = defaultdict(dict)
    for run in runs:
        if run.source_path and run.status == "ok" and (key := get_version_key(run)):
            times = times_by_key[run.source_path, key]
            run_time = start_times.get(run.fingerprints.get("stream", ""), run.finished)
            times[run.stream] = max(run_time, times.get(run.stream, -math.inf))
    files = []
    for (path, _), times in times_by_key.items():
        latest_time = max(times.values())
        if older := [name for name in times if times[name] < latest_time]:
            files.append(FileVersions(path, [name for name in times if name not in older], older))
    return files


def describe_file_versions(runs: Sequence[Run], experiments: Iterable[ExperimentRecord]) -> Iterator[str]:
    """Yield a note on each file that has superseded versions among `runs`."""
    for path, newest, older in list_file_versions(runs, experiments):
        names = {*newest, *older}
        positives = {run.positive for run in runs if run.stream in names} - {None}
        difference = " Their positive classes differ." if len(positives) > 1 else ""
        yield (
            f"The newest version of {Path(path).name} is {format_list(newest)}, "
            f"which supersedes {format_list(older)}.{difference} "
            "Choose with results.filter(newest=True) or --newest to omit older versions."
        )
