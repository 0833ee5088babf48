"""Conformance checks of reporters."""

from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import cast

from platform_core.conformance.checklist import Checklist, expect_true
from platform_core.conformance.samples import SampleLearner, SampleStream
from platform_core.contracts import Metric, Reporter
from platform_core.errors import SkewstreamError
from platform_core.fingerprints.digests import compute_fingerprint
from platform_core.hookspecs import PROJECT_NAME
from platform_core.registry import Registry
from platform_core.results import Results
from platform_core.runner.execution import execute_job
from platform_core.runner.experiment import Experiment
from platform_core.storage.run_record import Run


class ReporterChecks(Checklist):
    contract = Reporter

    def run_reporter(self, runs: list[Run] | None = None) -> Results:
        """Run the reporter on `runs`, by default all sample runs, and return the results that it received."""
        results = Results(runs or _copy_sample_runs(), _get_sample_registry())
        report = self.component.clone().report(results)
        if any(kind.__module__.startswith("altair") for kind in type(report).__mro__):
            report.to_dict()  # validates it
        else:
            expect_true(hasattr(report, "to_html"), f"report returned a {type(report).__name__}.")
        return results

    def check_report(self) -> None:
        """Return a DataFrame, a valid Altair chart, or a page with a `to_html` method."""
        self.call_cached(self.run_reporter)

    def check_results_unmodified(self) -> None:
        """Other reports are made from the same results. Work on copies."""
        self.require_check(self.check_report)
        expect_true(
            _compute_runs_digest(self.call_cached(self.run_reporter).runs)
            == _compute_runs_digest(_copy_sample_runs()),
            "the runs were modified.",
        )

    def check_failed_runs(self) -> None:
        """A run whose status is not "ok" has no scores or windows. Leave it out, or raise `Unsupported`."""
        self.require_check(self.check_report)
        runs = _copy_sample_runs()
        with suppress(SkewstreamError):
            self.run_reporter([_make_failed_run(runs[0]), *runs[1:-1], _make_failed_run(runs[-1])])

    def check_few_runs(self) -> None:
        """Results may hold one run, or none that finished. If that is insufficient, raise `Unsupported`."""
        self.require_check(self.check_report)
        for runs in (_copy_sample_runs()[:1], [_make_failed_run(_copy_sample_runs()[0])]):
            with suppress(SkewstreamError):
                self.run_reporter(runs)


@cache
def _get_sample_registry() -> Registry:
    """Return a registry that includes the sample components, since a reporter may repeat a run."""
    registry = Registry().load_entry_points()
    registry.register(SampleStream)
    registry.register(SampleLearner)
    return registry


@cache
def _compute_sample_runs() -> list[Run]:
    built_in_metrics = [
        cast(type[Metric], entry.component)
        for entry in _get_sample_registry().iter_entries("metric")
        if entry.plugin == PROJECT_NAME
    ]
    experiment = Experiment(
        streams=[SampleStream(length=300, seed=seed) for seed in range(4)],
        learners=[SampleLearner(feature=feature) for feature in range(3)],
        metrics=[metric for metric in built_in_metrics if metric.by_default],
        seeds=2,
        window=50,
    )
    return [execute_job(job, lambda _: None) for job in experiment.plan_jobs(_get_sample_registry())]


def _copy_sample_runs() -> list[Run]:
    return deepcopy(_compute_sample_runs())


def _make_failed_run(run: Run) -> Run:
    names = (
        "key",
        "stream",
        "learner",
        "seed",
        "protocol",
        "window",
        "scoring",
        "tags",
        "parameters",
        "specs",
    )
    return Run(**{name: getattr(run, name) for name in names}, status="failed", error="It failed.")


def _compute_runs_digest(runs: list[Run]) -> str:
    return compute_fingerprint([(run.to_header(), run.windows()) for run in runs])
