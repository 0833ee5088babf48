"""A real dask scheduler and two workers on loopback, each with a separate cache and working directory."""

import importlib
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import skewstream as ss
from platform_core import SkewstreamError
from platform_core.runner.study import Listener
from support.commands import TESTS_DIRECTORY, has_exited, start_command, wait_for_command, wait_until
from support.lab import Coin, Faulty, Guess, get_window_accuracies, list_start_pids

pytestmark = pytest.mark.xdist_group("cluster")  # the tests share one cluster; a late one kills a worker
PLUGIN = "from support.lab import Guess\nclass Extra(Guess):\n    threshold: float = {}\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import Client

    root = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:

        def launch_process(name, *arguments):
            (working_directory := root / name).mkdir()
            env = os.environ | {
                "PYTHONPATH": f"{working_directory}{os.pathsep}{TESTS_DIRECTORY}",
                "SKEWSTREAM_CACHE_DIR": str(working_directory),
            }
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [Path(sys.executable).with_name("dask"), *arguments, *loopback]
            log = stack.enter_context((root / f"{name}.log").open("w"))
            process = stack.enter_context(
                subprocess.Popen(command, cwd=working_directory, env=env, stderr=log)
            )
            stack.callback(process.kill)
            return process

        scheduler_file = root / "scheduler.json"
        launch_process("scheduler", "scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        workers = [
            launch_process(name, "worker", address, "--name", name, "--nthreads", "1", *extra)
            for name, extra in (("ann", []), ("bob", ["--no-nanny"]))
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
        yield SimpleNamespace(address=address, root=root, bob=workers[1])


def test_tuning_gives_the_same_trials_as_on_local_workers(cluster):
    settings = {"trial_count": 12, "search_spaces": {"guess": {"threshold": ss.SearchRange(0, 1)}}}
    expected = ss.tune_learners(Coin(), Guess, workers=1, **settings).trial_records
    assert ss.tune_learners(Coin(), Guess, scheduler=cluster.address, **settings).trial_records == expected


def test_scores_equal_those_of_a_local_run(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Coin(seed=5).to_frame().to_csv("rows.csv", index=False)
    Coin(seed=6).to_frame().to_csv(cluster.root / "bob/rows.csv", index=False)
    path = "/proc/self/cwd/rows.csv"  # as on other machines, it is missing for ann and another file for bob
    run = partial(ss.run, [Coin(), path, Coin(length=150_000).to_frame()], Guess, seeds=3, metrics="accuracy")
    assert get_window_accuracies(run(scheduler=cluster.address)) == get_window_accuracies(run())


def test_cli_runs_on_the_cluster_and_a_fault_fails_one_run(cluster, tmp_path):
    learners = [f"--learner={spec}" for spec in ("guess", "faulty(fault=segfault)", "faulty(fault=hang)")]
    options = ["--metric=accuracy", "--time-limit=3", "--store=runs", "--scheduler", cluster.address]
    assert (
        wait_for_command(start_command(tmp_path, "run", "--stream=coin", *learners, *options)).returncode == 1
    )
    assert [run.status for run in ss.load(tmp_path / "runs").runs] == ["ok", "failed", "timeout"]


def test_workers_without_the_plugin_are_reported_and_skipped(cluster, tmp_path, monkeypatch, caplog):
    (tmp_path / "extra_plugin.py").write_text(PLUGIN.format(0.5))
    (cluster.root / "bob/extra_plugin.py").write_text(PLUGIN.format(0.25))
    monkeypatch.syspath_prepend(tmp_path)
    learner = importlib.import_module("extra_plugin").Extra
    [run] = ss.run(Coin(), learner, metrics="accuracy", scheduler=cluster.address).runs
    assert run.error == (
        "The dask worker ann cannot find the module extra_plugin. "
        "The dask worker bob has a different version of extra_plugin."
    )
    caplog.clear()
    (cluster.root / "bob/extra_plugin.py").write_text(PLUGIN.format(0.5))
    assert (
        len(
            get_window_accuracies(
                ss.run(Coin(), learner, seeds=4, metrics="accuracy", scheduler=cluster.address)
            )
        )
        == 4
    )
    assert caplog.messages == ["The dask worker ann cannot find the module extra_plugin."]


def test_interrupting_ends_the_runs_on_the_cluster(cluster, tmp_path):
    class InterruptingListener(Listener):
        def on_run_progress(self, job, progress):
            wait_until(lambda: list_start_pids(tmp_path))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ss.run(
            Coin(),
            Faulty(fault="hang", marks=str(tmp_path)),
            scheduler=cluster.address,
            listener=InterruptingListener(),
        )
    wait_until(lambda: has_exited(list_start_pids(tmp_path)[0]))


def test_a_run_that_keeps_losing_its_worker_fails_and_the_study_goes_on(monkeypatch):
    from distributed import LocalCluster

    from platform_core.runner import dask_executor

    monkeypatch.setattr(dask_executor, "_MAX_ATTEMPTS", 1)

    class RetiringListener(Listener):
        """Replaces the worker in an orderly way, as at the end of its lifetime, during the first run."""

        has_retired = False

        def on_run_progress(self, job, progress):
            if job.learner.pause and not self.has_retired:
                self.has_retired = True
                cluster.scale(0)
                wait_until(lambda: not cluster.workers)
                cluster.scale(1)

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **options) as cluster:
        learners = {"endless": Guess(pause=60), "fast": Guess()}
        address = cluster.scheduler_address
        results = ss.run(Coin(), learners, metrics="accuracy", scheduler=address, listener=RetiringListener())
    assert {run.learner: run.status for run in results.runs} == {"endless": "failed", "fast": "ok"}
    assert any("lifetime must exceed" in (run.error or "") for run in results.runs)


def test_a_worker_killed_mid_study_loses_nothing(cluster, tmp_path):
    learner = {"slow": Guess(pause=0.5, marks=str(tmp_path))}
    options = {"seeds": 6, "metrics": "accuracy"}

    class KillingListener(Listener):
        def on_run_progress(self, job, progress):
            if cluster.bob.poll() is None:
                children = psutil.Process(cluster.bob.pid).children
                wait_until(lambda: any(child.pid in list_start_pids(tmp_path) for child in children()))
                cluster.bob.kill()
                cluster.bob.wait()

    remote = ss.run(Coin(), learner, scheduler=cluster.address, listener=KillingListener(), **options)
    assert cluster.bob.returncode == -9
    assert get_window_accuracies(remote) == get_window_accuracies(
        ss.run(Coin(), {"slow": Guess()}, **options)
    )


def test_an_address_without_a_scheduler_is_a_clear_error():
    import dask

    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(SkewstreamError, match="Cannot reach a dask scheduler"):
            ss.run(Coin(), Guess, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_predictions_are_kept_without_a_shared_file_system(cluster, tmp_path):
    run = partial(ss.run, Coin(), Guess, metrics="accuracy", keep_predictions=True)
    run(scheduler=cluster.address, store=tmp_path)
    assert ss.load(tmp_path).load_predictions().equals(run().load_predictions())


def test_an_adaptive_cluster_starts_from_zero_and_the_loss_of_all_workers_is_reported():
    from distributed import LocalCluster

    notices = []

    class ExpiringListener(Listener):
        """Removes every worker after the first run, and adapts again once the study reports the loss."""

        def on_run_finished(self, run, reused):
            if run.seed == 1:
                cluster.adapt(minimum=0, maximum=0, interval="1h")
                cluster.scale(0)

        def on_notice(self, text):
            notices.append(text)
            cluster.adapt(minimum=0, maximum=1, interval="50ms")

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=0, **options) as cluster:
        results = ss.run(
            Coin(),
            Guess(pause=0.5),
            seeds=3,
            metrics="accuracy",
            scheduler=cluster.scheduler_address,
            listener=ExpiringListener(),
        )
    assert [run.status for run in results.runs] == ["ok"] * 3
    assert [text.split(",")[0].split(".")[0] for text in notices] == [
        "The cluster has no workers yet",
        "The cluster lost its last worker",
    ]
