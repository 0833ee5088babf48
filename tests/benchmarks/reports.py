"""Times loading, summarising and reporting a large store.

python tests/benchmarks/reports.py [streams]

Each stream has 25 learners, 5 seeds and 400 windows, so the default 80 streams make 10,000 runs.
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import skewstream as ss
from platform_core.storage.store import Store

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.reports import make_large_study


@contextmanager
def report_time(title):
    wall = time.perf_counter()
    cpu = time.process_time()
    yield
    print(f"{title:<28}{time.perf_counter() - wall:8.2f} s{time.process_time() - cpu:8.2f} CPU s", flush=True)


def main(n_streams=80):
    with tempfile.TemporaryDirectory() as directory:
        store = Store(directory)
        for run in make_large_study(n_streams, n_learners=25, n_seeds=5).runs:
            store.save_run(run)
        with report_time(f"load {125 * n_streams:,} runs, summary()"):
            results = ss.load(directory)
            results.summary()
        for reporter in ("summary", "mean_rank", "sweep_table", "critical_difference", "metric_over_time"):
            with report_time(reporter):
                results.report(reporter)
        with report_time("html, saved"):
            ss.save(results.report("html"), Path(directory) / "report.html")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
