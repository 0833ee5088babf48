"""Times whole jobs on a small and a large input, through Python, the command line and the Studio's widgets.

    python tests/benchmarks/features.py [GROUP ...] [--cpu] [--interfaces command studio]

Python and the Studio share this process, whose imports and compilation are not timed. A command is a new
process. The log has new random rows on each call, so its first read is never cached. `electricity` is
downloaded.
"""

import argparse
import io
import logging
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing, redirect_stderr
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn import metrics as sk

import skewstream as ss

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.widgets import click_button

TITLES_BY_INTERFACE = {"python": "Python", "command": "Command line", "studio": "Studio"}
FILE_COUNT = 30
COLUMNS = {"target": "fraud", "time_column": "time", "id_column": "id", "cost_column": "amount"}
METRICS = [
    "precision_at_k(k=50)",
    "recall_at_fpr(fpr=0.001)",
    "expected_cost",
    "brier",
    "log_loss",
    "kappa_t",
]
NEW_LEARNERS = ["no_change", "majority_class", "efdt", "sam_knn", "sgbt", "orb", "areba", "lsh_dyned"]


def read_cpu_seconds():
    """Return the CPU seconds of this process and of all its descendants, running or not."""
    process = psutil.Process()
    return sum(sum(member.cpu_times()[:4]) for member in [process, *process.children(recursive=True)])


def create_log(row_count):
    """Return 30 days of transactions with 1% fraud, whose labels take two days on average."""
    rng = np.random.default_rng()
    is_fraud = rng.random(row_count) < 0.01
    log = pd.DataFrame(rng.normal(size=(row_count, 12)) + is_fraud[:, None]).round(4).add_prefix("x")
    log["id"] = pd.Series(rng.permutation(row_count)).map("T{:08x}".format)
    log["merchant"] = pd.Series(rng.zipf(1.5, row_count) % 500).map("m{}".format)
    log["amount"] = rng.lognormal(3, 1, row_count).round(2)
    seconds = np.sort(rng.integers(30 * 86_400, size=row_count))
    log["time"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(seconds, "s")
    log["label_time"] = log["time"] + pd.to_timedelta(rng.exponential(2 * 86_400, row_count).round(), "s")
    return log.assign(fraud=is_fraud.astype(int))


def create_directory():
    return tempfile.mkdtemp(dir=".")


def write_log(directory, row_count):
    """Write a new log as CSV files in `directory`, and return their stream's spec."""
    log = create_log(row_count)
    for index, rows in enumerate(np.array_split(log.index, FILE_COUNT)):
        log.loc[rows].to_csv(f"{directory}/{index:02}.csv", index=False)
    return ss.stream(f"{directory}/*.csv", label_time_column="label_time", **COLUMNS).spec


def format_options(**options):
    """Return command line options. A list repeats its option, and True is a flag."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]


def run_command(*arguments, input_path=None, **options):
    command = [sys.executable, "-m", "skewstream", *arguments, *format_options(**options)]
    content = Path(input_path).read_bytes() if input_path else b""
    process = subprocess.run(command, input=content, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()


def show_report(studio, name, download_label=None, **arguments):
    tab = studio.results_tab
    tab.select_reporter(name)
    if arguments:
        tab.panel._set_arguments(arguments)
    studio.wait()
    if download_label:
        click_button(tab, download_label)
        studio.wait()
    assert not tab.panel.banner.value and not tab.panel.download_banner.value, name


class Benchmark:
    """The jobs on one input size. They write to the working directory."""

    def __init__(self, is_large, interfaces, clock):
        self.is_large = is_large
        self.row_count = 150_000 if is_large else 6_000
        self.interfaces = interfaces
        self.clock = clock
        self.rows = []
        self.input_description = ""

    def measure_seconds(self, action):
        start_time = self.clock()
        action()
        return self.clock() - start_time

    def measure_job(self, title, floor=None, **actions):
        """Time the action of each interface. `floor` returns the name and the seconds of a peer or floor."""
        cells = [
            f"{self.measure_seconds(actions[name]):.2f}" if name in actions else ""
            for name in self.interfaces
        ]
        self.rows.append(
            [title, self.input_description, *cells, "{}: {:.2f}".format(*floor()) if floor else ""]
        )

    def create_peer(self, name, action):
        return lambda: (name, self.measure_seconds(action))

    def open_studio(self, *arguments, **settings):
        studio = ss.Studio(*arguments, store=create_directory(), **settings)
        if "studio" in self.interfaces:
            studio.wait()
        return studio

    def measure_study(self, title, streams, learners, metrics=None, **settings):
        """Time an experiment, and return the store of its Python runs."""
        store = create_directory()
        studio = self.open_studio(streams, learners, metrics=metrics, **settings)
        options = {"stream": streams, "learner": learners, "metric": metrics or [], **settings}

        def sum_learner_seconds():
            runs = ss.load(store).runs
            assert all(run.status == "ok" for run in runs), [run.error for run in runs]
            return "learners", sum(run.facts["cpu_seconds"] for run in runs)

        with closing(studio):
            self.measure_job(
                title,
                sum_learner_seconds,
                python=lambda: ss.run(streams, learners, metrics=metrics, store=store, **settings).summary(),
                command=lambda: run_command("run", store=create_directory(), **options),
                studio=lambda: (studio.run(), studio.wait()),
            )
        return store

    def measure_time(self):
        self.input_description = f"{self.row_count:,} rows"
        directories = {name: Path(create_directory()) for name in self.interfaces}
        specs = {name: write_log(directory, self.row_count) for name, directory in directories.items()}
        read_csv = partial(pd.read_csv, parse_dates=["time", "label_time"])
        self.measure_job(
            f"First read of {FILE_COUNT} time-stamped CSV files",
            self.create_peer("pandas", lambda: pd.concat(map(read_csv, directories["python"].iterdir()))),
            python=lambda: ss.stream(specs["python"]).schema,
            command=lambda: run_command("describe", specs["command"]),
            studio=lambda: self.open_studio(specs["studio"]).close(),
        )
        stream = specs["python"]
        durations = {"window": "1h", "warmup": "3D"}
        self.measure_study("Late labels, hourly windows, six metrics", stream, "oob", METRICS, **durations)
        wrappers = ["calibrated(base=oob)", "thresholded(base=oob, alert_rate=0.01)"]
        self.measure_study("`calibrated` and `thresholded`", stream, wrappers)
        features = (
            "target_encoded(base=rolling_aggregates(key=merchant, column=amount, duration='1D', base=oob))"
        )
        self.measure_study("Online features", stream, features)
        store = self.measure_study("Kept predictions", stream, "oob", keep_predictions=True)
        predictions = ss.load(store).load_predictions()
        with closing(self.open_studio()) as studio:
            studio.results_tab.open_store(store)
            studio.wait()
            self.measure_job(
                "Exporting them as CSV",
                self.create_peer("pandas", predictions.to_csv),
                python=lambda: ss.save(ss.load(store).load_predictions(), "predictions.csv"),
                studio=lambda: show_report(studio, "predictions", "CSV"),
            )
            curve = partial(sk.precision_recall_curve, predictions["label"] == "1", predictions["proba_1"])
            self.measure_report(
                studio, store, "threshold_table", floor=self.create_peer("scikit-learn", curve)
            )
            self.measure_report(studio, store, "reliability", "svg")

    def measure_report(self, studio, store, name, extension="tex", floor=None, **arguments):
        spec = f"{name}({', '.join(f'{key}={value}' for key, value in arguments.items())})"
        path = f"report.{extension}"
        label = "LaTeX" if extension == "tex" else extension.upper()
        self.measure_job(
            f"`{name}` as {label}",
            floor,
            python=lambda: ss.save(ss.load(store).report(spec), path, style="paper"),
            command=lambda: run_command("report", store, spec, output=path, style="paper"),
            studio=lambda: show_report(studio, name, label, **arguments),
        )

    def measure_serving(self):
        self.input_description = f"{self.row_count:,} rows"
        log = create_log(2 * self.row_count).drop(columns="label_time")
        log[: self.row_count].to_parquet("history.parquet")
        today = log[self.row_count :]
        today.to_csv("today.csv", index=False)
        stream = ss.stream("history.parquet", **COLUMNS)
        with closing(self.open_studio(stream.spec, "oob")) as studio:
            studio.run()
            [run] = studio.wait().runs
            self.measure_job(
                "Training and saving `oob`",
                lambda: ("learner", run.facts["cpu_seconds"]),
                python=lambda: ss.save_model(ss.train_model("oob", stream), "oob.model"),
                command=lambda: run_command("train", learner="oob", stream=stream.spec, output="oob.model"),
                studio=lambda: show_report(studio, "model", "Trained model"),
            )
        predict = partial(run_command, "predict", "oob.model", output="scores.csv")
        self.measure_job(
            "Scoring a CSV file",
            self.create_peer(
                "pandas, input and output", lambda: pd.read_csv("today.csv").iloc[:, 11:14].to_csv()
            ),
            python=lambda: ss.load_model("oob.model").predict_proba_many(pd.read_csv("today.csv")).to_csv(),
            command=lambda: predict("today.csv"),
        )
        self.measure_job(
            "Scoring and learning it",
            lambda: ("learner", run.facts["cpu_seconds"]),
            python=lambda: ss.load_model("oob.model").test_then_train_many(today, today["fraud"]),
            command=lambda: predict("today.csv", learn=True, checkpoint="checkpoint.model"),
        )
        today = today[: self.row_count // 10]
        self.input_description = f"{len(today):,} rows"
        today.to_json("today.jsonl", orient="records", lines=True, date_format="iso")
        rows = today.to_dict("records")
        model = ss.load_model("oob.model")
        self.measure_job(
            "Scoring single rows; from standard input",
            python=lambda: list(map(model.predict_proba_one, rows)),
            command=lambda: predict(input_path="today.jsonl"),
        )
        self.measure_job(
            "Scoring and learning them",
            python=lambda: [
                (model.predict_proba_one(row), model.learn_one(row, row["fraud"])) for row in rows
            ],
            command=lambda: predict(input_path="today.jsonl", learn=True, checkpoint="checkpoint.model"),
        )

    def measure_learners(self):
        row_count = 45_000 if self.is_large else 2_000
        self.input_description = f"{row_count:,} rows"
        stream = f"cut(stream=electricity, stop={row_count})"
        self.measure_study("Eight baselines on `electricity`", stream, NEW_LEARNERS)
        self.measure_study("`skew_stack` on `electricity`", stream, "skew_stack")
        tunings = []
        settings = {"trial_count": 30, "row_count": row_count}
        tune = partial(ss.tune_learners, stream, "oob", **settings)
        with closing(self.open_studio(stream, "oob")) as studio:
            studio.tuning.set_arguments(settings)
            self.measure_job(
                "30 tuning trials of `oob`",
                lambda: ("learners", sum(run.facts["cpu_seconds"] for run in tunings[0].results.runs)),
                python=lambda: tunings.append(tune(store=create_directory())),
                command=lambda: run_command(
                    "tune", stream=stream, learner="oob", store=create_directory(), **settings
                ),
                studio=lambda: (click_button(studio.tuning, "Tune"), studio.wait()),
            )

    def measure_papers(self):
        streams = [
            f"concepts(streams=[sea(seed={seed}), sea(function=3, seed={seed})], lengths=2000)"
            for seed in range(20 if self.is_large else 3)
        ]
        learners = ["naive_bayes", "hoeffding_tree", "hat", "oob", "uob"]
        self.input_description = f"{len(streams) * len(learners) * 3} runs"
        store = self.measure_study("A study of short runs", streams, learners, seeds=3, window=100)
        with closing(self.open_studio()) as studio:
            studio.results_tab.open_store(store)
            studio.wait()
            self.measure_report(studio, store, "score_table", interval=0.95)
            for name in ("post_hoc", "bayesian_comparison", "drift_recovery"):
                self.measure_report(studio, store, name)
            self.measure_report(studio, store, "critical_difference", "pdf")
        archive_path = f"{create_directory()}/study.zip"
        self.measure_job(
            "Archiving",
            python=lambda: ss.archive_store(store, archive_path),
            command=lambda: run_command("archive", store, f"{create_directory()}/study.zip"),
        )
        if self.is_large:  # once, since it is mostly compilation
            self.measure_job(
                "Reproducing, with compilation", command=lambda: run_command("reproduce", archive_path)
            )


GROUPS = ("time", "serving", "learners", "papers")


def measure_group(group, is_large, interfaces, clock):
    benchmark = Benchmark(is_large, interfaces, clock)
    with redirect_stderr(io.StringIO()):  # progress bars
        getattr(benchmark, f"measure_{group}")()
    return benchmark.rows


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="by default, all")
    parser.add_argument(
        "--interfaces", nargs="*", choices=["command", "studio"], default=["command", "studio"]
    )
    parser.add_argument(
        "--cpu", action="store_true", help="report the CPU time of all processes, not wall time"
    )
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    interfaces = ["python", *options.interfaces]
    clock = read_cpu_seconds if options.cpu else time.perf_counter
    titles = ["Job", "Input", *(f"{TITLES_BY_INTERFACE[name]}, s" for name in interfaces), "Peer or floor, s"]
    print(f"| {' | '.join(titles)} |\n|" + "---|" * len(titles))
    with tempfile.TemporaryDirectory() as directory, chdir(directory):  # once, since it restarts the workers
        for group in options.groups or GROUPS:
            measure_group(group, False, ["python"], clock)  # imports and compiles
            for is_large in (False, True):
                for row in measure_group(group, is_large, interfaces, clock):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
