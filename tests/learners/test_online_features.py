"""Online features equal independent implementations, and use no later row or unreleased label."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import roc_auc_score

import skewstream as ss
from platform_core import (
    NO_LABEL,
    DataError,
    Feature,
    Learner,
    Protocol,
    Schema,
    SpecError,
    Unsupported,
    append_time_feature,
)
from platform_core.conformance import assert_conforms
from platform_core.registry import get_default_registry
from platform_core.runner.evaluation import Evaluation
from skewstream.bridges.river.member import is_supported
from skewstream.learners import CalendarFeatures, HashedText, RollingAggregates, Standardised, TargetEncoded
from skewstream.tables.vocabulary import MIN_NEW_CODE

STATISTICS = ["count", "sum", "mean", "min", "max", "std"]
SCHEMA = Schema(
    (Feature("card"), Feature("amount"), Feature("merchant", tuple("abcdef"))),
    ("ok", "fraud"),
    time_column="time",
)
COMPOSED_SPEC = (
    "target_encoded(base=standardised(base=calendar_features(base=rolling_aggregates("
    "key=merchant, column=amount, duration='1h', base=naive_bayes))))"
)


class RecordingLearner(Learner):
    """Records the rows that it gets."""

    def start(self, schema, rng):
        self.schema = schema
        self.tested = []
        self.learnt = []
        self.observed = []

    def predict_proba_one(self, x):
        self.tested.append(x)
        return np.ones(self.schema.n_classes)

    def learn_one(self, x, y, weight=1.0):
        self.learnt.append(x)

    def observe_one(self, x):
        self.observed.append(x)


def get_recorder(learner):
    model = learner.model
    while not hasattr(model, "learner"):
        model = model.base
    return model.learner


def start_learner(learner, schema=SCHEMA):
    learner.check(schema)
    learner.start(append_time_feature(schema) if learner.uses_time else schema, np.random.default_rng(1))
    return learner


def compute_features(learner, X, y=None, schema=SCHEMA):
    """Return the rows that the base of `learner` predicts in a prequential run, as a DataFrame."""
    start_learner(learner, schema).test_then_train(X, np.zeros(len(X), int) if y is None else y)
    recorder = get_recorder(learner)
    return pd.DataFrame(recorder.tested, columns=[feature.name for feature in recorder.schema.features])


def generate_rows(row_count=1500, card_count=20):
    """Return rows of `SCHEMA` that end with their time, which has ties and gaps, and their labels."""
    rng = np.random.default_rng(1)
    merchants = rng.integers(6, size=row_count)
    times = 1.7e9 + np.cumsum(rng.choice([0, 60, 120, 9000], row_count, p=[0.3, 0.4, 0.295, 0.005]))
    X = np.column_stack([rng.integers(card_count, size=row_count), rng.lognormal(size=row_count), merchants])
    return np.column_stack([X, times]), (rng.random(row_count) < 0.1 + 0.1 * merchants).astype(int)


def generate_log(row_count=600):
    """Return a transaction log whose labels arrive late, out of order, or never."""
    X, y = generate_rows(row_count)
    delays = np.random.default_rng(2).exponential(8000, row_count).round()
    log = pd.DataFrame({"card": X[:, 0], "amount": X[:, 1], "merchant": [f"m{m:.0f}" for m in X[:, 2]]})
    log["time"] = pd.to_datetime(X[:, 3], unit="s")
    log["label_time"] = pd.to_datetime(X[:, 3] + delays, unit="s").where(np.arange(row_count) % 7 > 0)
    return log.assign(fraud=y)


def evaluate_learner(learner, log, protocol, has_label_times):
    columns = {"label_time_column": "label_time"} if has_label_times else {"drop": ["label_time"]}
    stream = ss.stream(log, target="fraud", positive=1, time_column="time", **columns)
    registry = get_default_registry()
    learner = registry.build_component(Learner, learner)
    return Evaluation(learner, stream, registry.build_component(Protocol, protocol), 1).collect_trace()


def aggregate_with_pandas(X, duration):
    frame = pd.DataFrame({"card": X[:, 0], "amount": X[:, 1], "time": pd.to_datetime(X[:, 3], unit="s")})
    windows = frame.groupby("card").rolling(duration, on="time")["amount"]
    expected = windows.agg(STATISTICS[:-1]).assign(std=windows.std(ddof=0).to_numpy())
    return expected.set_index(frame.dropna(subset="card").sort_values("card", kind="stable").index).reindex(
        frame.index
    )


@pytest.mark.parametrize(("card_count", "duration"), [(1, "1h"), (20, "2min"), (20, "6h"), (700, "3h")])
def test_aggregates_equal_pandas(card_count, duration):
    X, y = generate_rows(card_count=card_count)
    X[::17, 0] = np.nan
    X[::13, 1] = np.nan
    y[::3] = NO_LABEL
    learner = RollingAggregates(
        key="card", column="amount", duration=duration, statistics=STATISTICS, base=RecordingLearner()
    )
    actual = compute_features(learner, X, y).iloc[:, 3:]
    np.testing.assert_allclose(actual, aggregate_with_pandas(X, duration), rtol=1e-7, atol=1e-6)


def test_an_expired_outlier_leaves_no_rounding_error():
    X = np.array([[0, amount, 0, time] for time, amount in enumerate([1e18, 1, 2, 3, 4])], float)
    learner = RollingAggregates(column="amount", duration="3s", statistics="sum", base=RecordingLearner())
    assert compute_features(learner, X).amount_sum_3s.tolist()[3:] == [6, 9]


def test_a_row_out_of_order_aggregates_no_later_row():
    X = np.array([[0, 1, 0, 10], [0, 2, 0, 30], [0, 4, 0, 20], [0, 8, 0, 40]], float)
    learner = RollingAggregates(column="amount", duration="1min", statistics="sum", base=RecordingLearner())
    assert compute_features(learner, X).iloc[:, -1].tolist() == [1, 3, 5, 15]
    with pytest.raises(DataError, match="70 s older than the latest"):
        learner.learn_one(np.array([0, 1, 0, -30.0]), 0)


def test_standardisation_equals_expanding_z_scores():
    X, y = generate_rows()
    X[:, 0] = 0.1
    X[:, 1] += 1e6
    X[5::13, 1] = np.nan
    y[::3] = NO_LABEL
    actual = compute_features(Standardised(base=RecordingLearner()), X[:, :3], y)
    expected = [
        0,
        *((X[i, 1] - np.nanmean(X[: i + 1, 1])) / np.nanstd(X[: i + 1, 1]) for i in range(1, 1500)),
    ]
    assert list(actual) == ["merchant", "card_standardised", "amount_standardised"]
    assert not actual.card_standardised.any()
    np.testing.assert_allclose(actual.amount_standardised, expected, atol=1e-6)


def compute_log_lifts(categories, y, category, class_count):
    """Return the log lift of each class in `category`, among the labelled rows `categories` and `y`."""
    observed = np.bincount(y[categories == category], minlength=class_count)
    expected = observed.sum() * np.bincount(y, minlength=class_count) / max(1, len(y))
    return np.log((observed + 1) / (expected + 1))


@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_target_encoding_equals_a_naive_version(classes):
    X, y = generate_rows(400)
    y[::5] = len(classes) - 1
    X[::11, 2] = np.nan
    actual = compute_features(
        TargetEncoded(base=RecordingLearner()), X[:, :3], y, Schema(SCHEMA.features, classes)
    )
    merchants = np.nan_to_num(X[:, 2], nan=-1)
    lifts = np.array(
        [compute_log_lifts(merchants[:i], y[:i], merchants[i], len(classes)) for i in range(400)]
    )
    np.testing.assert_allclose(actual.iloc[:, 2:], np.diff(lifts) if len(classes) == 2 else lifts, atol=1e-12)


@pytest.mark.parametrize(("risk_factor", "min_auc", "max_auc"), [(1, 0.44, 0.56), (40, 0.7, 1)])
def test_target_encoding_finds_risky_merchants_only_if_they_exist(risk_factor, min_auc, max_auc):
    rng = np.random.default_rng(1)
    merchants = rng.integers(3000, size=200_000)
    risks = np.where(merchants < 150, risk_factor, 1)
    y = (rng.random(len(risks)) < 0.003 * risks / risks.mean()).astype(int)
    schema = Schema((Feature("merchant", tuple(map(str, range(3000)))),), ("ok", "fraud"))
    learner = start_learner(
        get_default_registry().build_component(Learner, "target_encoded(base=naive_bayes)"), schema
    )
    proba = learner.test_then_train(merchants[:, None], y)
    assert min_auc < roc_auc_score(y[100_000:], proba[100_000:, 1]) < max_auc


def test_hashed_text_equals_scikit_learn():
    texts = ("Gift card, gift wrap", "rent", "Café № 7", "")
    schema = Schema(
        (Feature("kind", ("a", "b")), Feature("memo", texts), Feature("note", texts[::-1])), ("a", "b")
    )
    X = np.array([[0, 0, 0], [1, 2, 2], [0, 3, 1], [0, np.nan, 3]])
    actual = compute_features(HashedText(bucket_count=8, base=RecordingLearner()), X, schema=schema)
    vectorizer = HashingVectorizer(n_features=8, token_pattern=r"\w+", alternate_sign=False, norm=None)
    memos = vectorizer.transform([texts[0], texts[2], "", ""]).toarray()
    notes = vectorizer.transform(["", texts[1], texts[2], texts[0]]).toarray()
    np.testing.assert_array_equal(actual, np.column_stack([X[:, 0], memos, notes]))


@pytest.mark.parametrize("time_zone", ["UTC", "America/New_York", "Australia/Lord_Howe"])
def test_calendar_features_equal_pandas(time_zone):
    seconds = np.r_[-86_400 * 400.5, 1.7e9 + np.arange(0, 366 * 86_400, 9973), 1710053999, 1710054000]
    X = np.column_stack([np.zeros((len(seconds), 3)), seconds])
    actual = compute_features(CalendarFeatures(time_zone=time_zone, base=RecordingLearner()), X)
    times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(time_zone)
    np.testing.assert_allclose(actual.hour_of_day, times.hour + times.minute / 60 + times.second / 3600)
    np.testing.assert_array_equal(actual.day_of_week, times.day_of_week)


def test_cyclic_calendar_features_are_phases():
    tuesday_morning = pd.Timestamp("2024-01-02 06:00").timestamp()
    learner = CalendarFeatures(cyclic=True, base=RecordingLearner())
    actual = compute_features(learner, np.array([[0, 0, 0, tuesday_morning]])).iloc[0, 3:]
    week_angle = 2 * np.pi * 1.25 / 7
    np.testing.assert_allclose(actual, [1, 0, np.sin(week_angle), np.cos(week_angle)], atol=1e-12)


def build_recorded_features():
    aggregates = RollingAggregates(key="merchant", column="amount", duration="1h", base=RecordingLearner())
    return TargetEncoded(base=Standardised(base=aggregates))


def test_a_nested_wrapper_gets_the_raw_columns_that_it_names():
    X, y = generate_rows(200)
    actual = compute_features(build_recorded_features(), X, y)
    assert {"merchant", "amount", "time"}.isdisjoint(actual)
    expected = aggregate_with_pandas(X[:, [2, 1, 0, 3]], "1h")
    np.testing.assert_allclose(actual.amount_sum_1h_by_merchant, expected["sum"])


LATE_LABEL_SETTINGS = [
    ("delayed_labels(delay=80)", False),
    ("delayed_labels(delay='2h')", False),
    ("chunk_prequential(chunk_size=50)", False),
    ("prequential", True),
    ("labelled_fraction(share=0.5)", True),
]


@pytest.mark.parametrize(
    ("protocol", "has_label_times"), [*LATE_LABEL_SETTINGS, ("label_budget(budget=0.5)", False)]
)
def test_a_late_row_is_learnt_as_it_was_tested_and_counts_once(protocol, has_label_times):
    log = generate_log()
    recorder = get_recorder(
        evaluate_learner(build_recorded_features(), log, protocol, has_label_times).learner
    )
    tested = np.array(recorder.tested)
    untested_count = len(log) - len(tested)  # the first chunk is only learnt
    released = [tuple(row) for row in recorder.learnt[untested_count:] + recorder.observed]
    assert len(recorder.learnt) > 150
    assert len(set(released)) == len(released)
    assert set(released) <= set(map(tuple, tested))
    expected = aggregate_with_pandas(generate_rows(len(log))[0][:, [2, 1, 0, 3]], "1h")
    np.testing.assert_allclose(tested[:, -3:], expected[["count", "sum", "mean"]][untested_count:])


@pytest.mark.parametrize(("protocol", "has_label_times"), LATE_LABEL_SETTINGS)
def test_later_rows_and_unreleased_labels_change_no_prediction(protocol, has_label_times):
    log = generate_log()
    row = 440
    changed_log = log.copy()
    changed_log.loc[row + 1 :, "amount"] *= 100
    is_unreleased = log.index >= row - 40
    if has_label_times:
        is_unreleased = ~(log.label_time <= log.time[row])
    elif "2h" in protocol:
        is_unreleased = log.time + pd.Timedelta("2h") > log.time[row]
    assert is_unreleased[:row].sum() > 10
    changed_log.loc[is_unreleased, "fraud"] = 1 - log.fraud
    expected = evaluate_learner(COMPOSED_SPEC, log, protocol, has_label_times).proba
    actual = evaluate_learner(COMPOSED_SPEC, changed_log, protocol, has_label_times).proba
    stop = row + 1 - len(log)
    np.testing.assert_array_equal(actual[:stop], expected[:stop])
    assert not np.allclose(actual[stop:], expected[stop:])


@pytest.mark.parametrize("wrapper", ["calibrated", "thresholded"])
def test_features_without_new_columns_change_no_prediction_of_an_operating_point(wrapper):
    log = generate_log().drop(columns="merchant")
    spec = f"{wrapper}(base=naive_bayes)"
    np.testing.assert_array_equal(
        evaluate_learner(f"target_encoded(base={spec})", log, "prequential", True).proba,
        evaluate_learner(spec, log, "prequential", True).proba,
    )


@pytest.mark.parametrize(("base", "is_multiclass"), [("naive_bayes", True), ("thresholded", False)])
def test_named_columns_do_not_change_the_capabilities_of_a_served_model(base, is_multiclass):
    learner = get_default_registry().build_component(Learner, f"rolling_aggregates(key=card, base={base})")
    assert is_supported(learner, has_missing=True)
    assert is_supported(learner, class_count=3) == is_multiclass


def test_a_served_model_with_late_labels_equals_the_experiment():
    log = generate_log().drop(columns="label_time")
    log["label_time"] = log.time + pd.Timedelta("90min")
    expected = evaluate_learner(COMPOSED_SPEC, log, "prequential", True).proba
    columns = {"time_column": "time", "label_time_column": "label_time"}
    model = ss.train_model(COMPOSED_SPEC, ss.stream(log[:500], target="fraud", positive=1, **columns))
    rows = log.to_dict("records")
    released_count = int((log.label_time <= log.time[499]).sum())
    for row, proba in zip(rows[500:], expected[500:], strict=True):
        while rows[released_count]["label_time"] <= row["time"]:
            model.learn_one(rows[released_count], rows[released_count]["fraud"])
            released_count += 1
        assert list(model.predict_proba_one(row).values()) == pytest.approx(proba)
        model.learn_one(row, None)


def test_duplicate_rows_get_their_labels_in_order_of_arrival():
    learner = start_learner(RollingAggregates(base=RecordingLearner()))
    X = np.ones((4, 4))
    learner.test_then_train(X[:3], np.full(3, NO_LABEL))
    learner.learn(X, np.zeros(4, int))
    assert [row[-1] for row in get_recorder(learner).learnt] == [1, 2, 3, 4]


def test_target_encoded_counts_the_new_categories_that_it_evicts():
    learner = start_learner(TargetEncoded(), Schema((Feature("card", ("a", "b")),), ("ok", "fraud")))
    learner.model.new_category_weights.max_capacity = 64
    learner._driver.upper_bounds[0] = np.inf  # as a served model does for an open column
    X = MIN_NEW_CODE + np.arange(100.0)[:, None]
    learner.learn(X[:64], np.zeros(64, int))
    assert "evicted_categories" not in learner.facts()
    learner.learn(X[64:], np.zeros(36, int))
    assert learner.facts()["evicted_categories"] == 36


def test_memory_is_bounded():
    X, _ = generate_rows(40_000, card_count=10**9)
    learner = start_learner(RollingAggregates(key="card", duration="1h", max_pending_mb=0.1))
    learner.test_then_train(X[:10_000], np.full(10_000, NO_LABEL))
    size = learner.size_bytes()
    learner.test_then_train(X[10_000:], np.full(30_000, NO_LABEL))
    assert learner.size_bytes() == size < 300_000
    assert learner.facts()["evicted_pending_rows"] == 40_000 - 1024
    with pytest.raises(DataError, match="max_window_mb"):
        compute_features(RollingAggregates(duration="30D", max_window_mb=0.01), X)


def test_a_very_late_label_is_kept_while_few_rows_are_pending():
    X, y = generate_rows(4000)
    learner = start_learner(RollingAggregates(key="card", max_pending_mb=0.02, base=RecordingLearner()))
    for start in range(0, len(X), 50):
        learner.test_then_train(X[start : start + 50], np.full(50, NO_LABEL))
        learner.learn(X[start + 1 : start + 50], y[start + 1 : start + 50])
    learner.learn(X[::50], y[::50])
    recorder = get_recorder(learner)
    assert learner.facts()["evicted_pending_rows"] == 0
    np.testing.assert_array_equal(recorder.learnt[-80:], recorder.tested[::50])


def test_a_model_file_keeps_the_windows_and_pending_rows(tmp_path):
    X, y = generate_rows()
    original = start_learner(
        get_default_registry().build_component(
            Learner, f"hashed_text(columns=merchant, base={COMPOSED_SPEC})"
        )
    )
    original.learn(X[:1000], np.where(np.arange(1000) < 800, y[:1000], NO_LABEL))
    ss.save_model(original, tmp_path / "model")
    loaded = ss.load_model(tmp_path / "model", allow_pickle=False)
    for learner in (original, loaded):
        learner.learn(X[800:1000], y[800:1000])
    np.testing.assert_array_equal(
        loaded.test_then_train(X[1000:], y[1000:]), original.test_then_train(X[1000:], y[1000:])
    )


def test_composed_features_conform():
    assert_conforms(
        "target_encoded(base=standardised(base=rolling_aggregates("
        "key=x2, column=x0, duration='5h', statistics=[std, max], base=naive_bayes)))"
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("rolling_aggregates(key=crad)", "no feature 'crad'.*card"),
        ("rolling_aggregates(column=merchant)", "'merchant' must be numeric"),
        ("target_encoded(columns=card)", r"nominal=\['card'\]"),
        ("calendar_features(drop=time)", "no feature 'time'"),
        ("target_encoded(drop=[card, amount, merchant])", "leaves no feature"),
        ("oob(base=target_encoded)", r"target_encoded\(base=oob\)"),
        ("oob(base=hashed_text(base=standardised))", "cannot be inside oob"),
        ("calibrated(base=rolling_aggregates)", r"rolling_aggregates\(base=calibrated\)"),
    ],
)
def test_an_unsupported_combination_is_refused(spec, message):
    with pytest.raises(Unsupported, match=message):
        get_default_registry().build_component(Learner, spec).check(SCHEMA)


@pytest.mark.parametrize("learner", ["rolling_aggregates", "calendar_features"])
def test_a_stream_without_time_is_refused(learner):
    with pytest.raises(Unsupported, match="time_column"):
        ss.test_then_train(learner, "sea(length=100)")


def test_holdout_refuses_rolling_aggregates():
    with pytest.raises(Unsupported, match="holdout"):
        evaluate_learner("rolling_aggregates", generate_log(), "holdout(shuffle=False)", False)


def test_invalid_parameters_are_refused():
    with pytest.raises(SpecError, match="requires a column"):
        RollingAggregates(statistics="sum")
    with pytest.raises(SpecError, match="IANA"):
        CalendarFeatures(time_zone="Paris")
