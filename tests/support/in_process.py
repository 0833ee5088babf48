"""Runs experiments without worker processes, whose start-up takes longer than a small run."""

from platform_core.registry import get_default_registry
from platform_core.results import Results
from platform_core.runner.execution import execute_job
from platform_core.runner.experiment import Experiment


def run_in_process(streams, learners, **settings):
    jobs = Experiment(streams=streams, learners=learners, **settings).plan_jobs(get_default_registry())
    return Results([execute_job(job, lambda progress: None) for job in jobs], get_default_registry(), jobs)
