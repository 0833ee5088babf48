"""A served model reads a row as its training data was read, or refuses it."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDClassifier

import skewstream as ss
from platform_core import BatchLearner, DataError, Feature, Schema, SpecError
from platform_core.registry import get_default_registry
from skewstream.bridges.river.encoding import RowEncoder

ROW = {"code": 10, "amount": 0.5}


@pytest.fixture(scope="module")
def frame():
    """Code 10 means class 0. Class 1 is the majority, so the schema's classes are ("1", "0")."""
    rng = np.random.default_rng(0)
    y = np.r_[0, 1, rng.random(400) < 0.7].astype(int)
    return pd.DataFrame({"code": 10 + 10 * y, "amount": rng.random(len(y)), "y": y})


@pytest.fixture(scope="module", params=["naive_bayes", "sliding_window(every=50)"])
def trained(request, frame):
    return ss.test_then_train(request.param, ss.stream(frame, nominal=["code"])).learner


def encode_value(value, categories=None):
    schema = Schema((Feature("x", categories),), ("a", "b"))
    return RowEncoder.from_schema(schema).encode_row({"x": value})[0]


@pytest.mark.parametrize("categories", [None, ("a", "b")])
@pytest.mark.parametrize(
    "value",
    [None, np.nan, np.float32("inf"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), Decimal("NaN"), "N/A"],
)
def test_a_missing_value_is_nan(value, categories):
    assert np.isnan(encode_value(value, categories))


@pytest.mark.parametrize(
    ("value", "categories", "expected"),
    [
        *[(ten, ("5", "10"), 1) for ten in (10, 10.0, np.float32(10), Decimal("10.00"), "10", "10.0", " 10")],
        (10, ("5.0", "10.0"), 1),
        (7, ("001", "007"), 1),
        (True, ("FALSE", "TRUE"), 1),
        (1.0, ("False", "True"), 1),
        *[(true, ("False", "True"), 1) for true in ("true", "TRUE", " true", "1")],
        ("false", ("1", "0"), 1),
        ("true", None, 1),
        ("01", ("0", "1"), np.nan),
        ("01", ("1", "01"), 1),
        ("1.10", ("1.1", "2.0"), np.nan),
        (1, ("01", "001"), np.nan),
        (None, ("None", "Some"), np.nan),
        (2**60 + 1, (str(2**60), "0"), np.nan),
    ],
)
def test_a_category_is_found_by_its_meaning(value, categories, expected):
    np.testing.assert_equal(encode_value(value, categories), expected)


@pytest.mark.parametrize(
    "value",
    [
        *(1616630400 * ticks_per_second for ticks_per_second in (1.0, 10**3, 10**6, 10**9)),
        "1616630400000",
        "2021-03-25",
        "2021-03-25T01:00:00+01:00",
        "2021/03/25",
        "25/03/2021",
        "Mar 25, 2021",
        datetime.date(2021, 3, 25),
        datetime.datetime(2021, 3, 25),
        pd.Timestamp("2021-03-25 09:00", tz="Asia/Tokyo"),
        np.datetime64("2021-03-25", "ns"),
        np.datetime64("2021-03-25", "D"),
    ],
)
def test_a_date_is_encoded_as_a_stream_encodes_it(value):
    frame = pd.DataFrame({"x": pd.to_datetime(["2021-03-25", "2022-01-01"]), "y": ["a", "b"]})
    stream = ss.stream(frame)
    assert RowEncoder.from_schema(stream.schema).encode_row({"x": value}) == stream.to_arrays().X[0, 0]


@pytest.mark.parametrize("value", ["4a", "03/04/2021", "2020,5", [1, 2]])
def test_an_unreadable_number_is_refused_by_name(value):
    with pytest.raises(DataError, match="Feature 'x' is numeric"):
        encode_value(value)


@pytest.mark.parametrize("first", [pd.NA, pd.NaT, "?", Decimal("1.5"), np.float32(1), pd.Timestamp(0)])
def test_a_feature_of_numbers_is_inferred_to_be_numeric(first):
    assert RowEncoder.from_rows([{"x": first}, {"x": 2.5}]).features == (Feature("x"),)


@pytest.mark.parametrize(
    ("values", "is_numeric"),
    [
        ([f"{index}.5" for index in range(30)], True),
        ([f"2021-03-{day:02}" for day in range(1, 30)], True),
        ([1.5, "2.5", ""], True),
        ([str(10115 + index) for index in range(30)], False),
        (["1.0", "1.1", "2.0"], False),
        ([1, "4a"], False),
    ],
)
def test_text_is_numeric_only_if_it_holds_measurements(values, is_numeric):
    [feature] = RowEncoder.from_rows({"x": value} for value in values).features
    assert (feature.categories is None) == is_numeric


def test_a_row_of_a_file_is_read_as_the_file_was(tmp_path):
    lines = [
        "day;price;weight;reading;y",
        "25/03/2021;1.234,5;3,5 kg;7;a",
        "03/04/2021;2.000;4 kg;-999;b",
        "01/02/2021;0,5;1,25 kg;void;a",
        "02/01/2021;7;2 kg;3;b",
    ]
    path = tmp_path / "rows.csv"
    path.write_text("\n".join(lines))
    stream = ss.stream(path, missing=[-999, "void"])
    model = ss.to_river(ss.test_then_train("naive_bayes", stream).learner)
    ss.save_model(model, tmp_path / "model")
    encoder = RowEncoder.from_schema(ss.load_model(tmp_path / "model", allow_pickle=False).schema)
    rows = [dict(zip(lines[0].split(";"), line.split(";"), strict=True)) for line in lines[1:]]
    X = stream.to_arrays().X
    np.testing.assert_array_equal(list(map(encoder.encode_row, rows)), X)
    parsed_row = {"day": X[1, 0], "price": 2000.0, "weight": 4, "reading": -999.0}
    np.testing.assert_array_equal(encoder.encode_row(parsed_row), [X[1, 0], 2000, 4, np.nan])


def test_a_trained_learner_keeps_its_own_encoding(trained, frame):
    expected = ss.to_river(trained).predict_proba_one(ROW)
    assert expected["0"] > 0.9
    reordered = ss.stream(frame[["amount", "code", "y"]][1:], nominal=["code"], positive="1").schema
    assert ss.to_river(trained, reordered).predict_proba_one(ROW) == expected
    assert ss.to_river(ss.to_river(trained), reordered).predict_proba_one(ROW) == expected
    for classes in ([0, 1], [1, 0], [False, True]):
        assert ss.to_river(trained, classes=classes).predict_proba_one(ROW)[0] == expected["0"]
    assert ss.to_river(trained, classes=["common", "rare"]).predict_one(ROW) == "rare"


def test_a_schema_or_classes_of_other_data_are_refused(trained, frame):
    with pytest.raises(DataError, match="nominal feature 'code'"):
        ss.to_river(trained, ss.stream(frame).schema)
    with pytest.raises(DataError, match="trained on the classes"):
        ss.to_river(trained, ss.stream(frame.assign(y=frame.y + 1), nominal=["code"]).schema)
    with pytest.raises(DataError, match="does not match"):
        ss.to_river(trained, classes=[0, 2])


def test_a_trained_learner_takes_new_categories_and_missing_values(trained, caplog):
    model = ss.to_river(trained)
    expected = model.predict_proba_one(ROW | {"code": None})
    assert not caplog.text
    assert model.predict_proba_one(ROW | {"code": 30}) == expected
    keeps_new_categories = trained.name == "sliding_window"  # for its next fit
    assert ("new category '30'" in caplog.text) != keeps_new_categories
    assert model.predict_proba_one({"Code": 10, "amount": 0.5}) == expected
    assert "lacks the feature 'code'" in caplog.text
    with pytest.raises(DataError, match="Did you mean code"):
        model.predict_proba_one({"Code": 10, "Amount": 0.5})


def test_a_served_copy_learns_independently(trained):
    original = ss.to_river(trained)
    expected = original.predict_proba_one(ROW)
    copy = ss.to_river(original)
    for _ in range(200):
        copy.learn_one(ROW, "1")
    assert copy.predict_proba_one(ROW) != expected == original.predict_proba_one(ROW)


def test_the_labels_of_a_trained_model_keep_their_type(trained, caplog):
    model = ss.to_river(trained)
    model.learn_one(ROW, 0)
    assert list(model.predict_proba_one(ROW)) == ["1", "0"]
    assert "classes=[...]" in caplog.text


@pytest.mark.parametrize("label", [1, 1.0, True, "1", np.int64(1)])
def test_the_first_label_sets_the_type_of_a_schemas_labels(label):
    model = ss.to_river("naive_bayes", Schema((Feature("0"),), ("1", "0")))
    model.learn_one({0: 1.0}, label)
    assert [type(key) for key in model.predict_proba_one({0: 1.0})] == [type(label)] * 2
    assert model.predict_one({0: 1.0}) == label


@pytest.mark.parametrize("label", ["", " ", "?"])
@pytest.mark.parametrize("classes", [None, ["a", "b"]])
def test_a_blank_label_is_unlabelled(label, classes):
    model = ss.to_river("naive_bayes", classes=classes)
    for each in ("a", "b", label):
        model.learn_one(ROW, each)
    assert model.predict_proba_one(ROW) == {"a": 0.5, "b": 0.5}


def test_a_blank_category_is_missing_without_a_warning(trained, caplog):
    model = ss.to_river(trained)
    assert model.predict_proba_one(ROW | {"code": ""}) == model.predict_proba_one(ROW | {"code": None})
    assert not caplog.text


def test_the_error_for_a_late_class_has_a_remedy(trained):
    with pytest.raises(DataError, match=r"train a new model.*to_river\(spec\)"):
        ss.to_river(trained).learn_one(ROW, 2)
    with pytest.raises(DataError, match=r"train a new model.*to_river\(spec\)"):
        ss.to_river(trained, classes=[0, 1, 2])


def test_training_is_never_discarded_silently(frame, caplog):
    stream = ss.stream(frame)
    fitted = get_default_registry().build_component(BatchLearner, "gaussian_nb")
    fitted.start(stream.schema, np.random.default_rng(0))
    fitted.fit(*stream.to_arrays())
    with pytest.raises(SpecError, match="fitted batch learner"):
        ss.to_river(fitted)
    ss.to_river(SGDClassifier().fit(*stream.to_arrays()))
    assert "untrained copy" in caplog.text


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_an_invalid_weight_is_refused(weight):
    with pytest.raises(DataError, match="w must be"):
        ss.to_river("naive_bayes").learn_one({"x": 1.0}, "a", weight)


@pytest.mark.parametrize("token", ["--", "missing", "#DIV/0!", "\\N", "."])
def test_a_served_model_encodes_missing_tokens_and_escaped_text_as_the_file_reader_does(tmp_path, token):
    rows = pd.DataFrame(
        {
            "amount": ["1.5", "2.5", token, "7.5"] * 10,
            "city": ["New\u00a0York", "'-", "Oslo", "'-"] * 10,
            "y": ["a", "b", "a", "b"] * 10,
        }
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    stream = ss.stream(tmp_path / "rows.csv")
    X = stream.to_arrays().X
    assert np.isnan(X).sum(axis=0).tolist() == [10, 0]

    encoder = RowEncoder.from_schema(stream.schema)
    np.testing.assert_equal(np.array([encoder.encode_row(row) for row in rows.to_dict("records")]), X)
    model = ss.train_model("naive_bayes", stream)
    np.testing.assert_allclose(model.predict_proba_many(rows), model.predict_proba_many(stream.to_frame()))
