"""Measures `skew_stack` against its targets, its ablations and other learners, for docs/skew-stack.md.

Running it again resumes. An edit to Skewstream's code makes it start afresh, so run it from a copy.
"""

import argparse
import re
from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier

import skewstream as ss
from skewstream.learners import SkewStack, SlidingWindow, Voting

TUNING_SETS = (
    "adult", "airlines", "covtype", "creditcard", "electricity", "insects_abrupt_balanced", "jit_jgroups",
    "mammography", "ozone", "pakdd", "thyroid",
)  # fmt: skip
"""The real data sets on which the defaults were chosen. The others are held out."""
METRICS = ["kappa", "g_mean"]
SHORT_LENGTH = 10_000
LATE_LABEL_LENGTH = 20_000
LIGHTGBM_LENGTH = 100_000
PILOT_INTERVAL = 8000
OBJECTIVES = {
    "skew_stack": "skew_stack",
    "objective=kappa": "skew_stack(objective='kappa')",
    "objective=g_mean": "skew_stack(objective='g_mean')",
}


def list_synthetic_streams(length, start=0, step=15):
    streams = {name: s for name, s in ss.suite("survey", length=length).items() if "length" in s.tags()}
    return dict(list(streams.items())[start::step])


def list_real_streams(directory, length=None):
    paths = sorted(directory.glob("*.parquet"))
    return {path.stem: ss.stream(pd.read_parquet(path)[:length], target="class") for path in paths}


def build_ablations():
    default = SkewStack()
    members = dict(zip(("network", "short network", "trees", "neighbours"), default.members, strict=True))
    ablations = {
        f"without {name}": default.clone(members=[m for other, m in members.items() if other != name])
        for name in members
    }
    return ablations | {
        "skew_stack": "skew_stack",
        "rose": "rose",
        "csarf": "csarf",
        "without previous label": "skew_stack(previous_label=False)",
        "without decision rule": "skew_stack(objective='probability')",
        "equal votes, no combiner": Voting(members=default.members),
        "rose under the same rule": "skew_stack(members=[rose], previous_label=False)",
    }


def build_lightgbm(interval, class_weight):
    base = LGBMClassifier(
        n_estimators=40, learning_rate=0.15, reg_lambda=1.0, class_weight=class_weight, n_jobs=1, verbose=-1
    )
    return SlidingWindow(base=base, size=5000, every=interval, min_class_size=200)


def compute_scores(results, skipped_row_count):
    """Return a row per run: its pooled scores, its means over fixed windows, and its CPU time."""
    keys = ["stream", "learner"]
    summary = results.summary().query("status == 'ok'").set_index(keys)
    windows = results.windows().dropna(subset="kappa")
    windows = windows[windows.instance - 500 >= skipped_row_count]
    scores = windows.groupby(keys, observed=True)[METRICS].mean()
    pooled = summary[METRICS].add_prefix("pooled_")
    return scores.join([pooled, summary[["cpu_seconds", "instances"]]]).reset_index()


def get_group(stream):
    if "/" in stream:
        return "suite"
    return "real, tuning" if stream in TUNING_SETS else "real, held out"


class Benchmark:
    """Each `run_*` method runs one part, and returns its `compute_scores`."""

    def __init__(self, store, real_directory, workers):
        self.store = store
        self.real_directory = real_directory
        self.workers = workers
        self.short_real_streams = list_real_streams(real_directory, SHORT_LENGTH)
        self.short_streams = list_synthetic_streams(SHORT_LENGTH) | self.short_real_streams
        held_out = {name: s for name, s in self.short_real_streams.items() if name not in TUNING_SETS}
        self.comparison_streams = list_synthetic_streams(SHORT_LENGTH, step=45) | held_out

    def compare_learners(self, streams, learners, skipped_row_count=0, **settings):
        results = ss.run(
            streams, learners, store=self.store, workers=self.workers, metrics=METRICS, **settings
        )
        return compute_scores(results, skipped_row_count)

    def run_real(self):
        learners = OBJECTIVES | {"rose": "rose", "csarf": "csarf"}
        return self.compare_learners(list_real_streams(self.real_directory), learners)

    def run_suite(self):
        learners = OBJECTIVES | {"rose": "rose", "csarf": "csarf"}
        return self.compare_learners(list_synthetic_streams(200_000), learners)

    def run_short(self):
        learners = {name: OBJECTIVES[name] for name in ("skew_stack", "objective=kappa")}
        return self.compare_learners(self.short_streams, learners | {"rose": "rose", "csarf": "csarf"})

    def run_ablation(self):
        return self.compare_learners(self.comparison_streams, build_ablations())

    def run_survey(self):
        return self.compare_learners(self.short_real_streams, "survey")

    def run_baselines(self):
        return self.compare_learners(self.comparison_streams, "baselines")

    def run_tuned_rose(self):
        """Tune on half of the tuning sets, and on generators with other seeds."""
        streams = {name: self.short_real_streams[name] for name in TUNING_SETS[::2]}
        for name, stream in list_synthetic_streams(SHORT_LENGTH, start=7, step=78).items():
            streams[name] = re.sub(r"seed=(\d+)", lambda match: f"seed={int(match[1]) + 100}", stream.spec)
        tuning = ss.tune_learners(
            streams,
            ["rose"],
            trial_count=12,
            store=self.store / "tuning",
            workers=self.workers,
        )
        print(tuning.best_learners)
        return self.compare_learners(self.comparison_streams, {"tuned rose": tuning.best_learners[0]})

    def run_late_labels(self):
        streams = list_real_streams(self.real_directory, LATE_LABEL_LENGTH)
        learners = ["skew_stack", "rose", "csarf"]
        return self.compare_learners(streams, learners, protocol="delayed_labels(delay=500)")

    def run_lightgbm(self):
        """Scale each stream's refit interval to the CPU time of `skew_stack`. Score from the first fit on."""
        real = list_real_streams(self.real_directory, LIGHTGBM_LENGTH)
        streams = list_synthetic_streams(LIGHTGBM_LENGTH, step=45) | {
            name: stream for name, stream in real.items() if name not in TUNING_SETS
        }
        scores = []
        for name, stream in streams.items():
            learners = {"skew_stack": "skew_stack", "pilot": build_lightgbm(PILOT_INTERVAL, None)}
            seconds = self.compare_learners({name: stream}, learners).set_index("learner").cpu_seconds
            interval = max(100, round(PILOT_INTERVAL * seconds.pilot / seconds.skew_stack))
            learners = {
                "skew_stack": "skew_stack",
                "lightgbm": build_lightgbm(interval, None),
                "lightgbm, balanced": build_lightgbm(interval, "balanced"),
            }
            scores.append(self.compare_learners({name: stream}, learners, interval).assign(interval=interval))
        return pd.concat(scores)


def print_means(scores):
    scores = scores.assign(group=scores.stream.map(get_group))
    groups = scores.groupby(["group", "learner"], sort=True)
    table = groups[[*METRICS, "pooled_kappa", "pooled_g_mean"]].mean()
    table["µs a row"] = groups.cpu_seconds.sum() / groups.instances.sum() * 1e6
    table["streams"] = groups.size()
    print(table.round(3).to_string())


def print_wins(scores, best_kappas):
    """Print the streams on which `objective="kappa"` is below `best_kappas`, and the share of the others."""
    margins = (scores.query("learner == 'objective=kappa'").set_index("stream").kappa - best_kappas).dropna()
    print(margins.ge(0).groupby(get_group).agg(["sum", "size", "mean"]).round(3).to_string())
    print(margins[margins < 0].sort_values().round(3).to_string())


def main():
    parts = [name.removeprefix("run_") for name in vars(Benchmark) if name.startswith("run_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "store", type=Path, help="the directory that stores every run, and a CSV file per part"
    )
    parser.add_argument("real_directory", type=Path, help="a directory with a Parquet file per real data set")
    parser.add_argument("--part", action="append", choices=parts, help="run only this part; repeatable")
    parser.add_argument("--study", type=Path, help="a store of study.py, for the whole suite's scores")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    benchmark = Benchmark(options.store / "runs", options.real_directory, options.workers)
    for part in options.part or parts:
        scores = getattr(benchmark, f"run_{part}")()
        scores.to_csv(options.store / f"{part}.csv", index=False)
        print(f"\n{part}")
        print_means(scores)
        if part == "suite" and options.study:
            study_scores = compute_scores(ss.load(options.study), 0)
            print_means(study_scores)
            print_wins(scores, study_scores.query("learner != 'skew_stack'").groupby("stream").kappa.max())
        elif part == "survey":
            print_wins(benchmark.run_short(), scores.groupby("stream").kappa.max())


if __name__ == "__main__":
    main()
