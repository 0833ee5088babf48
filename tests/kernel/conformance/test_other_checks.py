"""Each check of a non-learner component fails for a component with the matching defect."""

import threading

import numpy as np
import pytest

from platform_core import (
    Block,
    Detector,
    Feature,
    FeatureMap,
    Metric,
    Predictions,
    Protocol,
    Reporter,
    Resampler,
    Schema,
    Signal,
    Stream,
    Suite,
)
from platform_core.conformance import CHECKLISTS, check


class NoiseStream(Stream):
    seed: int = 1
    schema = Schema((Feature("x"),), ("a", "b"))
    n_rows = 1500

    def generate_features(self, size):
        return np.random.default_rng(self.seed).random((1500, 1))

    def blocks(self, size):
        X = self.generate_features(size)
        for first in range(0, 1500, size):
            yield Block(X[first : first + size], (X[first : first + size, 0] > 0.8).astype(np.int64))


class ErrorRateDetector(Detector):
    def start(self, schema, rng):
        self.rate = 0.0
        self.threshold = 0.5

    def update_error(self, error):
        self.rate += 0.03 * (error - self.rate)
        if self.rate < self.threshold:
            return Signal.STABLE
        self.reset_rate()
        return Signal.DRIFT

    def reset_rate(self):
        self.rate = 0.0


class Bootstrap(Resampler):
    def resample(self, schema, X, y, rng):
        rows = self.select_indices(schema, X, y, rng)
        return Block(X[rows], y[rows])

    def select_indices(self, schema, X, y, rng):
        return rng.integers(len(y), size=len(y))


class FirstTwo(FeatureMap):
    def fit(self, schema, X, y, rng):
        return Schema(schema.features[:2], schema.classes, has_missing=schema.has_missing)

    def transform(self, X):
        return X[:, :2]


class AccuracyMetric(Metric):
    def score(self, y, proba):
        return np.mean(proba.argmax(axis=1) == y)


class BlockProtocol(Protocol):
    def evaluate(self, trial):
        row_count = 0
        for X, y in trial.stream.blocks(trial.block_rows):
            yield Predictions(y, self.process_block(trial, X, y), np.arange(row_count, row_count + len(y)))
            row_count += len(y)

    def process_block(self, trial, X, y):
        with trial.measure_cpu_time():
            return trial.learner.test_then_train(X, y)


class SummaryReporter(Reporter):
    def report(self, results):
        self.inspect_runs(results.runs)
        return results.summary()

    def inspect_runs(self, runs):
        pass


class NoiseSuite(Suite):
    def ids(self):
        return ["noise/1", "noise/2"]

    def build(self, benchmark):
        return NoiseStream(seed=int(benchmark[-1]))


def make_subclass(base_class, **changes):
    return type(base_class.__name__, (base_class,), changes)


def with_lock_attribute(method):
    def call_with_lock(self, *arguments):
        self.lock = threading.Lock()
        return method(self, *arguments)

    return call_with_lock


def with_pre_hook(hook, method):
    """Return a function that calls `hook`, then `method`, with the same arguments."""

    def call_with_hook(*arguments):
        hook(*arguments)
        return method(*arguments)

    return call_with_hook


def predict_then_learn_block(self, trial, X, y):
    with trial.measure_cpu_time():
        proba = trial.learner.predict_proba(X)
        trial.learner.learn(X, y)
    return proba


def make_resampler_with_hook(hook):
    return make_subclass(
        Bootstrap,
        select_indices=with_pre_hook(
            lambda self, schema, X, y, rng: hook(schema, X, y), Bootstrap.select_indices
        ),
    )


def make_protocol_with_hook(hook):
    return make_subclass(
        BlockProtocol,
        process_block=with_pre_hook(
            lambda self, trial, X, y: hook(trial.learner, X, y), BlockProtocol.process_block
        ),
    )


def score_with_call_count(self, y, proba):
    self.calls = getattr(self, "calls", 0) + 1
    return AccuracyMetric.score(self, y, proba) + self.calls * 1e-4


CONFORMING = [
    NoiseStream,
    ErrorRateDetector,
    Bootstrap,
    FirstTwo,
    AccuracyMetric,
    BlockProtocol,
    SummaryReporter,
    NoiseSuite,
]
BROKEN = [
    ("schema", make_subclass(NoiseStream, schema=Schema((Feature("x"),), ("a", "a")))),
    ("blocks", make_subclass(NoiseStream, schema=Schema((Feature("x", ("low", "high")),), ("a", "b")))),
    (
        "same_rows_again",
        make_subclass(NoiseStream, generate_features=lambda self, size: np.random.random((1500, 1))),
    ),
    (
        "any_block_size",
        make_subclass(
            NoiseStream, generate_features=lambda self, size: NoiseStream.generate_features(self, size) / size
        ),
    ),
    (
        "pickling",
        make_subclass(NoiseStream, generate_features=with_lock_attribute(NoiseStream.generate_features)),
    ),
    ("length", make_subclass(NoiseStream, n_rows=1400)),
    ("fingerprint", make_subclass(NoiseStream, fingerprint=lambda self: "noise")),
    ("signals", make_subclass(ErrorRateDetector, update_error=lambda self, error: error > 0)),
    ("notices_drift", make_subclass(ErrorRateDetector, update_error=lambda self, error: Signal.STABLE)),
    ("recovers", make_subclass(ErrorRateDetector, reset_rate=lambda self: None)),
    (
        "inputs_unmodified",
        make_subclass(
            ErrorRateDetector,
            update=with_pre_hook(lambda self, x, y, proba: x.fill(0), ErrorRateDetector.update),
        ),
    ),
    (
        "same_seed",
        make_subclass(
            ErrorRateDetector, reset_rate=lambda self: setattr(self, "rate", np.random.random() / 4)
        ),
    ),
    ("pickling", make_subclass(ErrorRateDetector, start=with_lock_attribute(ErrorRateDetector.start))),
    ("output", make_subclass(Bootstrap, resample=lambda self, schema, X, y, rng: Block(X, y[1:]))),
    ("mixed_table", make_resampler_with_hook(lambda schema, X, y: np.ones(2)[y])),
    ("missing_values", make_resampler_with_hook(lambda schema, X, y: int(X.sum()))),
    ("rare_class", make_resampler_with_hook(lambda schema, X, y: X[y == 1][1])),
    (
        "same_seed",
        make_subclass(
            Bootstrap, select_indices=lambda self, schema, X, y, rng: np.random.permutation(len(y))
        ),
    ),
    ("inputs_unmodified", make_resampler_with_hook(lambda schema, X, y: y.sort())),
    ("rows_map_alone", make_subclass(FirstTwo, transform=lambda self, X: X[:, :2] - np.nanmean(X))),
    ("pickling", make_subclass(FirstTwo, fit=with_lock_attribute(FirstTwo.fit))),
    ("values", make_subclass(AccuracyMetric, score=lambda self, y, proba: np.nan)),
    (
        "odd_windows",
        make_subclass(
            AccuracyMetric, score=lambda self, y, proba: np.log(proba[np.arange(len(y)), y]).mean()
        ),
    ),
    (
        "inputs_unmodified",
        make_subclass(
            AccuracyMetric, score=with_pre_hook(lambda self, y, proba: proba.put(0, 0), AccuracyMetric.score)
        ),
    ),
    ("windows_apart", make_subclass(AccuracyMetric, score=score_with_call_count)),
    ("direction", make_subclass(AccuracyMetric, higher_is_better=False)),
    (
        "predictions",
        make_subclass(
            BlockProtocol,
            process_block=lambda self, trial, X, y: BlockProtocol.process_block(self, trial, X, y)[::-1],
        ),
    ),
    ("tests_before_training", make_protocol_with_hook(lambda learner, X, y: learner.learn(X[:1], y[:1]))),
    (
        "same_seed",
        make_protocol_with_hook(
            lambda learner, X, y: [learner.learn_one(x, 0) for x in -np.random.randint(1, 999, (999, 4))]
        ),
    ),
    ("any_block_size", make_subclass(BlockProtocol, process_block=predict_then_learn_block)),
    (
        "timing",
        make_subclass(
            BlockProtocol, process_block=lambda self, trial, X, y: trial.learner.test_then_train(X, y)
        ),
    ),
    ("report", make_subclass(SummaryReporter, report=lambda self, results: "a table")),
    ("results_unmodified", make_subclass(SummaryReporter, inspect_runs=lambda self, runs: runs.reverse())),
    (
        "failed_runs",
        make_subclass(
            SummaryReporter, inspect_runs=lambda self, runs: len(runs) > 1 and runs[0].scores["kappa"]
        ),
    ),
    ("few_runs", make_subclass(SummaryReporter, inspect_runs=lambda self, runs: runs[1])),
    ("ids", make_subclass(NoiseSuite, ids=lambda self: ["noise/1", "noise/1"])),
    ("builds", make_subclass(NoiseSuite, build=lambda self, benchmark: "noise")),
    (
        "rows",
        make_subclass(
            NoiseSuite,
            build=lambda self, benchmark: make_subclass(NoiseStream, schema=Schema((), ("a", "b")))(),
        ),
    ),
]


@pytest.mark.parametrize("component", CONFORMING)
def test_a_conforming_component_passes_every_check(component):
    assert {outcome.status for outcome in check(component).outcomes} == {"passed"}


@pytest.mark.parametrize(("check_name", "component"), BROKEN)
def test_a_defect_fails_the_matching_check(check_name, component):
    report = check(component)
    assert check_name in {failure.check for failure in report.failures}, report


def test_every_check_has_a_component_that_breaks_it():
    covered_checks = {(component.kind, check_name) for check_name, component in BROKEN}
    others = [c for c in CHECKLISTS if getattr(c.contract, "kind", "learner") != "learner"]
    assert covered_checks == {
        (checklist.contract.kind, name) for checklist in others for name in checklist.list_checks()
    }
