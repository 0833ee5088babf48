"""A served date or duration is read in the unit of the training data, or is rejected."""

import csv
import datetime
import io
import json

import numpy as np
import pandas as pd
import pytest

import skewstream as ss
from platform_core import DataError, Feature, Schema
from skewstream.bridges.river.encoding import RowEncoder
from skewstream.bridges.river.member import MemberClassifier
from skewstream.learners import NaiveBayes

RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 2, 100)
FEATURES = pd.DataFrame(
    {
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.normal(LABELS * 20, 10).round(), unit="D"),
        "duration": pd.to_timedelta(RNG.normal(LABELS * 9e4, 9e4).round(), unit="s"),
        "age": RNG.integers(20, 60, 100),
    }
)
ROWS = FEATURES.to_dict("records")
STREAM = ss.stream(FEATURES.assign(y=LABELS))
SERIALIZED_ROWS = {
    "iso": json.loads(FEATURES.to_json(orient="records", date_format="iso")),
    "str": json.loads(json.dumps(ROWS, default=str)),
    "csv": list(csv.DictReader(io.StringIO(FEATURES.to_csv(index=False)))),
    "python_str": [row | {"duration": str(row["duration"].to_pytimedelta())} for row in ROWS],
    "epoch_milliseconds": [row | {"date": row["date"].value // 10**6} for row in ROWS],
}


@pytest.fixture(scope="module", params=["schema", "inferred"])
def model(request, tmp_path_factory):
    model = ss.to_river("naive_bayes", STREAM.schema if request.param == "schema" else None)
    for row, label in zip(ROWS, LABELS.tolist(), strict=True):
        model.learn_one(row, label)
    path = tmp_path_factory.mktemp("temporal") / "model"
    ss.save_model(model, path)
    return ss.load_model(path, allow_pickle=False)


@pytest.mark.parametrize("format_name", SERIALIZED_ROWS)
def test_a_serialized_row_is_encoded_as_the_stream_encodes_it(model, format_name):
    rows = SERIALIZED_ROWS[format_name]
    encoder = RowEncoder.from_schema(STREAM.schema)
    np.testing.assert_array_equal(list(map(encoder.encode_row, rows)), STREAM.to_arrays().X)
    assert list(map(model.predict_proba_one, rows)) == list(map(model.predict_proba_one, ROWS))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[("date", value) for value in (0, 2021, 44280.0, 20210325, -6e11, datetime.timedelta(1), "P1D")],
        *[("duration", value) for value in (3420000, 3420.0, "3420", "P1M", "PT1.5H", "1,5 s", "2021-01-01")],
        ("duration", datetime.date(2021, 1, 1)),
        *[("age", value) for value in (datetime.date(2021, 1, 1), "2021-01-01", np.timedelta64(1, "s"))],
    ],
)
def test_an_ambiguous_or_mismatched_value_is_rejected_with_a_remedy(model, key, value):
    with pytest.raises(DataError, match=rf"Feature '{key}' .*\. Pass a"):
        model.predict_proba_one(ROWS[0] | {key: value})


def test_a_row_of_numbers_is_validated_too(model):
    with pytest.raises(DataError, match=r"'duration' holds durations.*unit"):
        model.predict_proba_one({"date": 1.6e12, "duration": 3420000.0, "age": 30.0})


def test_a_number_in_the_declared_date_format_is_a_date(tmp_path):
    path = tmp_path / "rows.arff"
    path.write_text(
        '@relation r\n@attribute d date "yyyyMMdd"\n@attribute y {a,b}\n@data\n20210325,a\n20210326,b'
    )
    stream = ss.stream(path)
    assert RowEncoder.from_schema(stream.schema).encode_row({"d": 20210325}) == stream.to_arrays().X[0]


def test_a_member_of_a_river_ensemble_takes_encoded_seconds():
    plain_schema = Schema(tuple(map(Feature, FEATURES)), STREAM.schema.classes)
    members = [MemberClassifier(NaiveBayes(), schema, (0, 1)) for schema in (STREAM.schema, plain_schema)]
    rows = [dict(zip(FEATURES, values, strict=True)) for values in STREAM.to_arrays().X.tolist()]
    for member in members:
        for row, label in zip(rows, LABELS.tolist(), strict=True):
            member.learn_one(row, label)
    assert members[0].predict_proba_one(rows[0]) == members[1].predict_proba_one(rows[0])
