"""No protocol releases a label before its time. A spy learner is compared with a naive simulation."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from platform_core import NO_LABEL, Learner, Protocol, Unsupported
from platform_core.registry import get_default_registry
from platform_core.runner.evaluation import Evaluation
from platform_core.runner.time_feature import TimeFeatureStream
from skewstream.protocols import release_queue
from skewstream.protocols.sorting import sort_times
from support.timed_streams import TimedStream


class SpyLearner(Learner):
    """Logs each call with the row's index and label."""

    def start(self, schema, rng):
        self.log = []

    def predict_proba_one(self, x):
        self.log.append(("predict", int(x[0]), None))
        return np.ones(2)

    def learn_one(self, x, y, weight=1.0):
        self.log.append(("release", int(x[0]), y))

    def observe_one(self, x):
        self.log.append(("release", int(x[0]), NO_LABEL))


def make_stream(latency, row_count=300, seed=0):
    """Return a stream with tied times, unlabelled rows and labels that never arrive."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.integers(3, size=row_count)).astype(float)
    label_times = {
        "random": times + rng.integers(60, size=row_count),
        "continuous": times + rng.exponential(30, row_count),
        "batched": np.ceil(times / 120) * 120,
        "immediate": times.copy(),
    }[latency]
    label_times[rng.random(row_count) < 0.05] = np.inf
    y = rng.choice([NO_LABEL, 0, 1], row_count, p=[0.05, 0.6, 0.35])
    return TimedStream(y=y, time=times, label_time=label_times)


def simulate_calls(stream, delay=0):
    """Return the expected log, from a list of pending rows that is scanned before each prediction."""
    log = []
    pending = []

    def release_due_rows(now):
        for entry in sorted(pending):
            if entry[0] <= now:
                log.append(("release", *entry[1:]))
                pending.remove(entry)

    label_times = stream.time if stream.label_time is None else stream.label_time
    for row, (time, label_time, label) in enumerate(zip(stream.time, label_times, stream.y, strict=True)):
        release_due_rows(time)
        log.append(("predict", row, None))
        if label == NO_LABEL or label_time == np.inf:
            pending.append((time + delay, row, NO_LABEL))
        else:
            pending.append((max(time + delay, label_time), row, label))
    release_due_rows(stream.time[-1])
    return log


def run_protocol(protocol, learner, stream, block_rows=7):
    registry = get_default_registry()
    evaluation = Evaluation(
        registry.build_component(Learner, learner),
        stream,
        registry.build_component(Protocol, protocol),
        1,
        block_rows,
    )
    return evaluation.collect_trace()


@pytest.mark.parametrize("block_rows", [1, 7, 4000])
@pytest.mark.parametrize("latency", ["random", "continuous", "batched", "immediate"])
@pytest.mark.parametrize(("protocol", "delay"), [("prequential", 0), ('delayed_labels(delay="20s")', 20)])
def test_calls_equal_the_naive_simulation(protocol, delay, latency, block_rows):
    stream = make_stream(latency)
    trace = run_protocol(protocol, SpyLearner, stream, block_rows)
    assert trace.learner.log == simulate_calls(stream, delay)
    assert_array_equal(trace.y, stream.y[stream.y != NO_LABEL])


def test_a_duration_delays_labels_without_label_times():
    stream = make_stream("immediate").clone(label_time=None)
    trace = run_protocol('delayed_labels(delay="1min")', SpyLearner, stream)
    assert trace.learner.log == simulate_calls(stream, 60)


@pytest.mark.parametrize("latency", ["random", "batched"])
def test_spilling_to_disk_keeps_the_order(latency, monkeypatch):
    monkeypatch.setattr(release_queue, "MAX_MEMORY_BYTES", 200)
    stream = make_stream(latency)
    assert run_protocol("prequential", SpyLearner, stream, 2).learner.log == simulate_calls(stream)


@pytest.mark.parametrize(
    "spec", ["naive_bayes", "hat", "sliding_window(every=200)", 'sliding_window(every="5min")']
)
def test_fast_paths_equal_a_replay_of_the_simulation(spec):
    stream = make_stream("random", 1500)
    learner = get_default_registry().build_component(Learner, spec)
    learner_stream = TimeFeatureStream(stream) if learner.uses_time else stream
    X = learner_stream.to_arrays().X
    learner.start(learner_stream.schema, np.random.default_rng(1))
    expected = []
    for action, row, label in simulate_calls(stream):
        if action == "predict":
            expected.append(learner.predict_proba_one(X[row]))
        else:
            learner.learn_one(X[row], label)
    trace = run_protocol("prequential", spec, stream, 50)
    np.testing.assert_allclose(trace.proba, np.array(expected)[stream.y != NO_LABEL], atol=1e-12)


def test_events_are_at_the_stream_index_of_the_release():
    class PythonWrapper(Learner):
        inner: Learner

        def start(self, schema, rng):
            self.inner.start(schema, rng)
            for name in ("predict_proba_one", "learn_one", "observe_one", "events"):
                setattr(self, name, getattr(self.inner, name))

    stream = make_stream("random", 3000)
    compiled = get_default_registry().build_component(Learner, "drift_retrain(base=naive_bayes)")
    trace = run_protocol("prequential", compiled, stream, 50)
    assert trace.events
    assert run_protocol("prequential", PythonWrapper(inner=compiled), stream, 70).events == trace.events


@pytest.mark.parametrize(
    "protocol",
    [
        "labelled_fraction(share=0.5)",
        "holdout(shuffle=False)",
        "holdout(shuffle=False, labelled=0.2, budget=0.7)",
    ],
)
def test_other_protocols_withhold_late_labels(protocol):
    stream = make_stream("batched")
    latest_label_time = -np.inf
    for action, row, label in run_protocol(protocol, SpyLearner, stream).learner.log:
        if action == "predict":
            assert latest_label_time <= stream.time[row]
        elif label != NO_LABEL:
            latest_label_time = max(latest_label_time, stream.label_time[row])
    assert latest_label_time > 0


class PluginProtocol(Protocol):
    """Declares no support for label times."""


@pytest.mark.parametrize(
    "protocol", ["holdout", "chunk_prequential", "label_budget", "delayed_labels(delay=5)", PluginProtocol]
)
def test_remaining_protocols_refuse_label_times(protocol):
    with pytest.raises(Unsupported, match=r"label.time"):
        run_protocol(protocol, SpyLearner, make_stream("random"))


@pytest.mark.parametrize("count", [0, 1, 2, 5000])
def test_sort_times_equals_a_stable_argsort(count):
    rng = np.random.default_rng(count)
    clustered = rng.integers(3, size=count) * 1e9 + rng.random(count)
    for times in (
        rng.normal(size=count),
        rng.lognormal(0, 5, count).round(),
        clustered,
        np.arange(count, 0.0, -1),
    ):
        sorted_times, order = sort_times(times)
        assert_array_equal(order, times.argsort(kind="stable"))
        assert_array_equal(sorted_times, np.sort(times))
