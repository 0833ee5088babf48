"""The `--among-survey` option of `skewstream run`."""

from functools import cache

from platform_core.runner.job import describe_component
from platform_core.runner.study import Study
from skewstream.reporters.export.terminal import print_report
from skewstream.survey.baseline_merge import among_survey, find_baseline_runs


def require_comparable_study(study: Study) -> None:
    """Raise before `study` runs, which may take hours, if it is not comparable with the shipped results."""
    describe_cached = cache(describe_component)
    find_baseline_runs(
        job.create_record("cancelled", describe=describe_cached)
        for job in study.experiment.plan_jobs(study.registry)
    )


def print_survey_ranking(study: Study) -> None:
    """Print the mean ranks of the learners of `study` among the survey's learners."""
    table = among_survey(study.results).report("mean_rank")
    print(f"\n{table.attrs['title']}")
    print_report(table)
