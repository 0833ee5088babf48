"""Start a process's first workers early, so that their imports overlap with loading the plugins."""

import os
from pathlib import Path

from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from platform_core.runner.worker_pool import prestart_workers

_PRELOADED_MODULES = ("skewstream.fast", "skewstream.metrics", "skewstream.protocols")


def prestart_study_workers(
    experiment: Experiment, store: str | os.PathLike[str] | None, workers: int | None, scheduler: str | None
) -> None:
    """Start the workers of a `Study` with these arguments, unless it may need none or is ready to plan."""
    has_loaded_plugins = get_default_registry.cache_info().currsize > 0
    if has_loaded_plugins or scheduler or (store is not None and Path(store).expanduser().exists()):
        return
    from loky import cpu_count

    job_count = len(experiment.streams) * len(experiment.learners) * len(experiment.seeds)
    worker_count = workers if isinstance(workers, int) else cpu_count()  # `Study` rejects invalid values
    prestart_workers(min(job_count, worker_count), _PRELOADED_MODULES)
