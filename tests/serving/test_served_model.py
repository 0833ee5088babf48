"""Learners as river classifiers."""

import subprocess
import sys

import numpy as np
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

import skewstream as ss
from platform_core import Capabilities, DataError, Unsupported
from platform_core.conformance.samples import SampleLearner


class Limited(SampleLearner):
    capabilities = Capabilities(multiclass=False, missing_values=False)


@pytest.fixture(scope="module")
def stream():
    return ss.stream("agrawal(length=1500, ratios=[0.8, 0.2])")


def list_labelled_rows(stream):
    frame = stream.to_frame()
    return list(zip(frame.iloc[:, :-1].to_dict("records"), frame.iloc[:, -1], strict=True))


def predict_then_learn(model, rows, classes):
    predictions = []
    for x, y in rows:
        proba = model.predict_proba_one(x)
        predictions.append([proba.get(label, 0.0) for label in classes])
        model.learn_one(x, y)
    return np.array(predictions)


@pytest.mark.parametrize("learner", ["arf(n_members=2)", Limited])
def test_rivers_own_checks_pass(learner):
    checks.check_estimator(ss.to_river(learner))


def test_only_a_learner_without_missing_value_support_skips_checks():
    assert ss.to_river("arf")._unit_test_skips() == set()
    other_skips = {name for name in ss.to_river(Limited)._unit_test_skips() if "features" not in name}
    assert other_skips == {"check_learn_many_matches_learn_one"}  # it drops features between batches


@pytest.mark.parametrize("learner", ["oob", "arf"])
def test_predictions_with_a_schema_match_a_run(learner, stream):
    classes = stream.schema.classes
    served = predict_then_learn(
        ss.to_river(learner, stream.schema, classes=classes, seed=3), list_labelled_rows(stream), classes
    )
    np.testing.assert_allclose(served, ss.test_then_train(learner, stream, seed=3).proba, atol=1e-9)


def test_it_works_in_a_river_pipeline_with_text_labels():
    model = preprocessing.StandardScaler() | ss.to_river("hoeffding_tree")
    assert evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy()).get() > 0.7


def test_early_features_are_inferred_and_late_ones_are_tolerated():
    model = ss.to_river("naive_bayes", memory=50)
    model.learn_one({"size": 0.0, "colour": None}, "a")
    for colour, label in [("red", "a"), ("blue", "b")] * 50:
        model.learn_one({"size": None, "colour": colour}, label)
    assert [model.predict_one({"colour": colour}) for colour in ("red", "blue")] == ["a", "b"]
    assert model.predict_proba_one({"colour": "pink", "new": 1}) == model.predict_proba_one({})


def test_a_learner_that_takes_no_missing_values_still_finds_its_categories():
    model = ss.to_river(Limited, memory=50)
    predict_then_learn(model, [({"colour": "red"}, "a"), ({"colour": "blue"}, "b")] * 100, [])
    assert [model.predict_one({"colour": colour}) for colour in ("red", "blue")] == ["a", "b"]
    with pytest.raises(DataError, match="new category"):
        model.predict_one({"colour": "pink"})


def test_a_late_label_loses_nothing(caplog):
    rng = np.random.default_rng(0)
    rows = [({"x": rng.normal(centre)}, centre) for centre in [0] * 100 + [9, 0] * 5 + [20] * 5]
    inferred_model = ss.to_river("naive_bayes", memory=20)
    declared_model = ss.to_river("naive_bayes", classes=[0, 9])
    np.testing.assert_allclose(
        predict_then_learn(inferred_model, rows[:110], [0, 9])[102:],
        predict_then_learn(declared_model, rows[:110], [0, 9])[102:],
    )
    predict_then_learn(inferred_model, rows[110:], [])
    assert not caplog.text
    assert [inferred_model.predict_one({"x": centre}) for centre in (0, 9, 20)] == [0, 9, 20]


def test_unsupported_input_is_rejected_and_learning_continues():
    model = ss.to_river(Limited)
    predict_then_learn(model, [({"x": 0.0}, "a"), ({"x": 1.0}, "b"), ({"x": 1.0}, "b")], [])
    before = model.predict_proba_one({"x": 0.0})
    with pytest.raises(Unsupported, match="two classes"):
        model.learn_one({"x": 1.0}, "c")
    with pytest.raises(DataError, match="'x' is missing"):
        model.learn_one({}, "a")
    assert model.predict_proba_one({"x": 0.0}) == before
    predict_then_learn(model, [({"x": 0.0}, "a")] * 10, [])
    with pytest.raises(DataError, match="not one of the classes"):
        ss.to_river(Limited, classes=["a", "b"]).learn_one({"x": 1.0}, "c")


def test_a_trained_learner_resumes_after_its_run(stream):
    whole = ss.test_then_train("oob", stream)
    trained = ss.test_then_train("oob", stream.clone(length=1000)).learner
    served = predict_then_learn(
        ss.to_river(trained, stream.schema), list_labelled_rows(stream)[1000:], whole.classes
    )
    np.testing.assert_allclose(served, whole.proba[1000:], atol=1e-9)
    without_schema = predict_then_learn(
        ss.to_river(trained), list_labelled_rows(stream)[1000:], whole.classes
    )
    np.testing.assert_array_equal(without_schema, served)


def test_a_saved_learner_resumes_in_another_process(stream, tmp_path):
    ss.save_model(ss.test_then_train("arf", stream.clone(length=1000)).learner, tmp_path / "model")
    script = f"""
import numpy as np, skewstream as ss
X, y = ss.stream({stream.spec!r}).to_arrays()
np.save("proba", ss.load_model("model").test_then_train(X[1000:], y[1000:]))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(
        np.load(tmp_path / "proba.npy"), ss.test_then_train("arf", stream).proba[1000:]
    )


def test_a_missing_label_is_no_class():
    model = ss.to_river(Limited)
    for label in (None, "a", float("nan"), "b", None):
        model.learn_one({"x": 1.0}, label)
    assert list(model.predict_proba_one({"x": 1.0})) == ["a", "b"]


def test_an_infinite_value_counts_as_missing():
    def collect_predictions(special_value):
        rows = [({"a": special_value if i % 7 == 3 else i % 5, "b": i % 3}, i % 5 > 1) for i in range(60)]
        return predict_then_learn(ss.to_river("naive_bayes", seed=1), rows, [False, True])

    for special_value in (np.inf, -np.inf, np.float32("inf")):
        np.testing.assert_array_equal(collect_predictions(special_value), collect_predictions(None))
    with pytest.raises(DataError, match="'a' is missing"):
        predict_then_learn(ss.to_river(Limited), [({"a": 1.0}, True), ({"a": np.inf}, False)], [False, True])
