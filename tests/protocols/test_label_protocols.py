"""The protocols that delay or withhold labels."""

import numpy as np
import pytest
from river import base, evaluate, metrics

import skewstream as ss
from platform_core import NO_LABEL, Event, Learner, Protocol, SpecError
from platform_core.registry import get_default_registry
from platform_core.runner.evaluation import Evaluation
from support.tables import InMemoryTableStream, make_blob_table, make_table


class CallLogger(Learner):
    """Logs each call with the row's feature, which is its index. It queries the labels of `query_rows`."""

    query_rows: list[int] | None = None

    def start(self, schema, rng):
        self.log = []

    def predict_proba_one(self, x):
        self.log.append(("test", x[0]))
        return np.ones(2)

    def wants_label(self, x):
        return self.query_rows is None or x[0] in self.query_rows

    def learn_one(self, x, y, weight=1.0):
        assert y == x[0] % 2
        self.log.append(("learn", x[0]))

    def observe_one(self, x):
        self.log.append(("observe", x[0]))

    def list_rows(self, action):
        return [row for event, row in self.log if event == action]


class PythonWrapper(Learner):
    """Wraps `inner` so that protocols cannot use its fast paths."""

    inner: Learner

    def start(self, schema, rng):
        self.inner.start(schema, rng)
        for name in ("predict_proba_one", "learn_one", "observe_one", "wants_label", "events", "facts"):
            setattr(self, name, getattr(self.inner, name))


def run_protocol(protocol, learner, table, block_rows=7, seed=1):
    built = get_default_registry().build_component(Learner, learner)
    evaluation = Evaluation(
        built,
        InMemoryTableStream(table=table),
        get_default_registry().build_component(Protocol, protocol),
        seed,
        block_rows,
    )
    return evaluation.collect_trace(), evaluation.trial.facts.get("given_label_share")


def record_calls(protocol, n_rows, unlabelled=(), seed=1, **arguments):
    y = np.arange(n_rows) % 2
    y[list(unlabelled)] = NO_LABEL
    trace, share = run_protocol(
        protocol, CallLogger(**arguments), make_table(np.arange(n_rows), y), seed=seed
    )
    return trace.learner, share


def test_a_delay_orders_tests_and_labels_as_river_does():
    log = []

    class RiverCallLogger(base.Classifier):
        def predict_one(self, x):
            log.append(("test", x["row"]))
            return False

        def learn_one(self, x, y):
            log.append(("learn", x["row"]))

    rows = [({"row": row}, bool(row % 2)) for row in range(30)]
    evaluate.progressive_val_score(
        rows, RiverCallLogger(), metrics.Accuracy(), delay=10
    )  # it counts the row too
    logger, share = record_calls("delayed_labels(delay=9)", 30)
    assert logger.log == log[: len(logger.log)]
    assert logger.list_rows("test") == list(range(30))
    assert share == 21 / 30


def test_a_chunk_is_tested_whole_before_it_is_learnt():
    logger, _ = record_calls("chunk_prequential(chunk_size=3)", 10)
    steps = [
        ("learn", 0, 3),
        ("test", 3, 6),
        ("learn", 3, 6),
        ("test", 6, 9),
        ("learn", 6, 9),
        ("test", 9, 10),
    ]
    assert logger.log == [(event, row) for event, first, stop in steps for row in range(first, stop)]


def test_a_fraction_of_labels_is_given_and_the_other_rows_are_observed():
    logger, share = record_calls("labelled_fraction(share=0.2, warm_up=100)", 3100)
    learnt = logger.list_rows("learn")
    assert learnt[:100] == list(range(100))
    assert len(learnt) == pytest.approx(100 + 600, abs=70)
    assert share == len(learnt) / 3100
    assert sorted(learnt + logger.list_rows("observe")) == logger.list_rows("test") == list(range(3100))
    assert learnt != record_calls("labelled_fraction(share=0.2, warm_up=100)", 3100, seed=2)[0].list_rows(
        "learn"
    )


def test_a_learner_that_always_queries_gets_no_more_than_the_budget():
    logger, share = record_calls("label_budget(budget=0.25, warm_up=2)", 14)
    assert logger.list_rows("learn") == [0, 1, 5, 9, 13]
    assert len(logger.list_rows("observe")) == 9
    assert share == 5 / 14
    assert record_calls("label_budget(budget=0.29)", 100)[1] == 0.29


def test_an_unspent_budget_is_saved_and_a_missing_label_costs_nothing():
    logger, share = record_calls(
        "label_budget(budget=0.25)", 20, unlabelled=[11], query_rows=[0, 11, 12, 13, 14, 15, 16]
    )
    assert logger.list_rows("learn") == [12, 13, 14, 15]
    assert share == 4 / 20


def make_drifting_table():
    """Return a table whose classes swap positions at row 1000, with some unlabelled rows."""
    table = make_blob_table((1400, 600), gap=6)
    table.X[1000:] = 6 - table.X[1000:]
    table.y[::41] = NO_LABEL
    return table


@pytest.mark.parametrize("protocol", ["delayed_labels(delay=130)", "label_budget(budget=0.3, warm_up=20)"])
@pytest.mark.parametrize(
    "learner",
    [
        "drift_retrain(base=naive_bayes)",
        "variable_uncertainty(base=naive_bayes, budget=0.4)",
        "stream_self_training(base=naive_bayes)",
        "sliding_window(every=50, size=100)",
        "cluster_label(chunk_size=90)",
    ],
)
def test_fast_paths_equal_the_python_path(protocol, learner):
    fast, fast_share = run_protocol(protocol, learner, make_drifting_table(), block_rows=333)
    slow, slow_share = run_protocol(
        protocol,
        PythonWrapper(inner=get_default_registry().build_component(Learner, learner)),
        make_drifting_table(),
    )
    np.testing.assert_allclose(fast.proba, slow.proba, atol=1e-12)
    assert (fast.events, fast_share) == (slow.events, slow_share)


@pytest.mark.parametrize(
    "protocol", ["delayed_labels(delay=0)", "label_budget(budget=1)", "labelled_fraction(share=1)"]
)
def test_withholding_nothing_is_prequential(protocol):
    plain, same = (
        run_protocol(p, "drift_retrain(base=naive_bayes)", make_drifting_table())[0]
        for p in ("prequential", protocol)
    )
    np.testing.assert_array_equal(plain.proba, same.proba)
    assert plain.events == same.events


def test_an_alarm_is_reported_where_the_delayed_label_raised_it():
    learner = "drift_retrain(base=naive_bayes)"
    immediate, late = (
        run_protocol(f"delayed_labels(delay={d})", learner, make_drifting_table())[0].events for d in (0, 200)
    )
    assert late[0] == Event(immediate[0].instance + 200, "drift")


def test_a_learner_that_reads_the_labels_of_its_block_gains_nothing():
    class LabelReader(CallLogger):
        def learn_one(self, x, y, weight=1.0):
            self.log.append(("learn", x[0]))

        def test_then_train(self, X, y):
            return np.where(y[:, None] == NO_LABEL, 0.5, np.eye(2)[y])

    for protocol in ("delayed_labels", "label_budget", "chunk_prequential", "labelled_fraction"):
        trace, _ = run_protocol(protocol, LabelReader(), make_blob_table((500, 500)))
        assert (trace.proba == 0.5).all(), protocol


def test_a_run_reports_the_labels_given_beside_those_used():
    learners = ["naive_bayes", "variable_uncertainty(base=naive_bayes, budget=0.05)"]
    summary = ss.run(
        ["sea(length=2000)"], learners, protocol="label_budget(budget=0.2)", seeds=1, workers=1
    ).summary()
    assert summary["given_label_share"].tolist() == pytest.approx([0.2, 0.05], abs=0.001)


@pytest.mark.parametrize("protocol", ["label_budget(budget=0)", "labelled_fraction(share=0)"])
def test_a_protocol_that_gives_no_label_is_refused(protocol):
    with pytest.raises(SpecError, match="needs a warm_up"):
        get_default_registry().build_component(Protocol, protocol)


@pytest.mark.parametrize(
    ("wrapper", "parameter"),
    [
        ("drift_retrain", "base"),
        ("dwm", "base"),
        ("random_projection", "base"),
        ("online_tuning", "candidates"),
        ("stream_stacking", "members"),
    ],
)
def test_unlabelled_rows_reach_the_wrapped_learner(wrapper, parameter):
    observed = []

    class Observer(CallLogger):
        def observe_one(self, x):
            observed.append(x)

    options = {"n_members": 1} if wrapper == "random_projection" else {}
    learner = get_default_registry().build_component(
        Learner, wrapper, **options, **{parameter: Observer if parameter == "base" else [Observer]}
    )
    run_protocol("prequential", learner, make_table(np.arange(5), np.full(5, NO_LABEL)))
    assert len(observed) == 5
