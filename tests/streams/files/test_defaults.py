"""The default target, ID columns, and the notes on leakage and order, for files and DataFrames."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skewstream as ss
from platform_core import DataError

ROW_COUNT = 400
_rng = np.random.default_rng(1)
Y = (_rng.random(ROW_COUNT) < 0.15).astype(int)
NOISE = _rng.normal(size=ROW_COUNT).round(4)
COUNTER = np.arange(ROW_COUNT)
SHUFFLED = _rng.permutation(ROW_COUNT)
DAYS = pd.date_range("2020-01-01", periods=ROW_COUNT)


@pytest.fixture(params=["frame", "csv"])
def create_stream(request, read_content):
    def create_stream(columns, **options):
        frame = pd.DataFrame({"noise": NOISE, **columns})
        if "target" not in options and not {"class", "label"} & {name.lower() for name in columns}:
            frame["class"] = Y
        return (
            ss.stream(frame, **options)
            if request.param == "frame"
            else read_content(frame.to_csv(index=False), **options)
        )

    return create_stream


def get_feature_names(stream):
    return [feature.name for feature in stream.schema.features]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ticket", COUNTER + 500),
        ("row", SHUFFLED),
        ("subset", np.sort(_rng.permutation(500)[:ROW_COUNT])),
        ("customerID", SHUFFLED * 7919),
        ("order_no", np.where(COUNTER == 9, np.nan, SHUFFLED * 7919)),
        ("Unnamed: 0", COUNTER % 300),
        ("code", [f"C-{index:04}" for index in SHUFFLED]),
        ("patient", [f"Patient {index}" for index in SHUFFLED]),
    ],
)
def test_id_column_is_excluded_unless_kept(create_stream, name, values):
    stream = create_stream({name: values, "after": -NOISE})
    assert_array_equal(stream.to_arrays().X, np.c_[NOISE, -NOISE])
    assert not stream.schema.has_missing
    [note] = stream.notes()
    assert f"keep=[{name!r}] (--keep " in note
    assert get_feature_names(stream.clone(keep=name)) == ["noise", name, "after"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", _rng.choice(20_000, ROW_COUNT, replace=False)),
        ("price_index", _rng.choice(5000, ROW_COUNT, replace=False)),
        ("score", _rng.integers(0, ROW_COUNT, ROW_COUNT)),
        ("odometer", _rng.integers(1, 90, ROW_COUNT).cumsum()),
        ("shop_id", COUNTER % 30),
        ("second", pd.date_range("2020-01-01", periods=ROW_COUNT, freq="s")),
        ("rank", SHUFFLED + 0.5),
    ],
)
def test_real_feature_is_not_an_id(create_stream, name, values):
    stream = create_stream({name: values})
    assert (get_feature_names(stream), stream.notes()) == (["noise", name], [])


@pytest.mark.parametrize("index", [SHUFFLED * 31, COUNTER % 350, [f"car no {n}" for n in COUNTER], DAYS])
def test_index_written_by_pandas_is_excluded(read_content, index):
    text = pd.DataFrame({"noise": NOISE, "class": Y}, index=index).to_csv()
    assert get_feature_names(read_content(text)) == ["noise"]
    assert get_feature_names(read_content(text, keep=0)) == ["x1", "noise"]


def test_ids_are_found_in_a_table_larger_than_the_sample_and_category_limit(create_stream, monkeypatch):
    monkeypatch.setattr("skewstream.streams.files.scan._SAMPLE_CELLS", 700)
    monkeypatch.setattr("skewstream.streams.readers.text.CHUNK_BYTES", 2000)
    monkeypatch.setattr("skewstream.streams.encoding.inference.MAX_CATEGORIES", 50)
    stream = create_stream({"row": SHUFFLED, "key": [f"k{n}" for n in COUNTER], "minute": COUNTER * 60})
    assert_array_equal(stream.to_arrays().X, np.c_[NOISE, COUNTER * 60])
    with pytest.raises(DataError, match="limit of 50 categories"):
        stream.clone(keep="key").to_frame()


def test_table_of_ids_alone_is_rejected(create_stream):
    with pytest.raises(DataError, match=r"no features besides ID columns: 'row'.* keep="):
        create_stream({"row": COUNTER}, drop="noise").to_frame()


def test_named_column_is_the_default_target(create_stream):
    stream = create_stream({"LABEL": Y, "flag": COUNTER % 2})
    assert (stream.tags(), get_feature_names(stream)) == ({"target": "LABEL"}, ["noise", "flag"])
    assert "guessed to be 'LABEL'" in stream.notes()[0]
    assert stream.clone(target="flag").notes() == []
    assert "guessed to be 'flag'" in stream.clone(drop="LABEL").notes()[0]


def test_several_target_names_are_ambiguous(create_stream):
    stream = create_stream({"Class": COUNTER % 3, "label": Y})
    with pytest.raises(DataError, match=r"ambiguous: 'Class', 'label'.*--target"):
        stream.to_frame()
    assert stream.clone(target="label").schema.target == "label"


@pytest.mark.parametrize(
    "values",
    [
        np.where(Y, 5 + NOISE, 0),
        np.where(Y, NOISE, np.nan),
        np.where(Y ^ (COUNTER % 100 == 0), "closed", "open"),
        np.where(Y, COUNTER % 3 * 2, COUNTER % 3 * 2 + 1),
        Y * 8 + NOISE,
        np.where(Y & (COUNTER % 10 < 7), 500 + SHUFFLED, 0),
    ],
    ids=[
        "threshold",
        "missingness",
        "noisy copy",
        "interleaved codes",
        "shift",
        "nonzero for most positives",
    ],
)
def test_leakage_is_noted(create_stream, values):
    [note] = create_stream({"outcome": values}).notes()
    assert "'outcome' nearly determines the class" in note


def test_informative_or_constant_feature_is_no_leakage(create_stream):
    assert create_stream({"signal": Y * 2 + NOISE, "constant": COUNTER * 0}).notes() == []


@pytest.mark.parametrize("date_format", [None, "%Y-%m-%d", "%d/%m/%Y %H:%M", "%b %d, %Y"])
def test_descending_dates_are_noted(create_stream, date_format):
    dates = DAYS.strftime(date_format) if date_format else DAYS
    [note] = create_stream({"booked": dates[::-1]}).notes()
    assert "'booked' run backwards" in note
    assert create_stream({"booked": dates, "born": dates[SHUFFLED]}).notes() == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("timestamp", 1_600_000_000 - COUNTER * 600),
        ("contact_date", DAYS[::-1].strftime("%Y%m%d").astype(int)),
        ("orderDate", 1_600_000_000 - COUNTER * 600),
        ("booked", DAYS[COUNTER.reshape(10, -1)[::-1].ravel()]),
    ],
    ids=["epoch", "yyyymmdd", "camel case", "files concatenated newest first"],
)
def test_other_descending_time_columns_are_noted(create_stream, name, values):
    [note] = create_stream({name: values}).notes()
    assert f"{name!r} run backwards" in note
    assert create_stream({name: values.sort_values() if name == "booked" else np.sort(values)}).notes() == []


def test_descending_datetime_index_is_noted():
    frame = pd.DataFrame({"noise": NOISE, "class": Y}, index=DAYS)
    assert ss.stream(frame).notes() == []
    [note] = ss.stream(frame.set_axis(DAYS[::-1].tz_localize("UTC"))).notes()
    assert "the index run backwards" in note


def test_leakage_remedy_drops_every_leaking_column(create_stream):
    [note] = create_stream({"refund": Y * 5, "closed": 1 - Y}).notes()
    assert "drop=['refund', 'closed'] (--drop refund --drop closed)" in note


def test_one_hot_siblings_of_the_target_are_noted(create_stream):
    columns = dict(pd.get_dummies(pd.DataFrame({"plan": np.array(list("abcde"))[SHUFFLED % 5]})))
    stream = create_stream(columns | {"plan_paid": COUNTER % 2}, target="plan_a")
    [note] = stream.notes()
    assert "drop=['plan_b', 'plan_c', 'plan_d', 'plan_e']" in note
    assert stream.clone(target="plan_paid").notes() == []


def test_real_data_sets_lose_no_column(shared):
    frame = pd.read_parquet(shared / "real" / "pakdd.parquet").head(5000)
    assert get_feature_names(ss.stream(frame)) == list(frame.columns[:-1])


@pytest.mark.parametrize(("index_name", "time_column"), [(None, "__index_level_0__"), ("day", "day")])
def test_descending_parquet_index_is_noted_with_a_remedy(tmp_path, index_name, time_column):
    frame = pd.DataFrame({"noise": NOISE, "class": Y}, index=DAYS[::-1].rename(index_name))
    frame.to_parquet(path := tmp_path / "t.parquet")
    [note] = ss.stream(path).notes()
    assert "the index run backwards" in note
    assert f"--time-column {time_column}" in note
    assert ss.stream(path, time_column=time_column).to_frame()["noise"].tolist() == NOISE[::-1].tolist()


@pytest.mark.parametrize("ids", [COUNTER, COUNTER * 7 + 1000, [f"K-{row}" for row in COUNTER]])
@pytest.mark.parametrize("has_index", [False, True])
def test_id_column_is_excluded_despite_repeated_rows(tmp_path, ids, has_index):
    frame = pd.DataFrame({"id": ids, "noise": NOISE, "class": Y})
    pd.concat([frame, frame[-50:]], ignore_index=True).to_csv(path := tmp_path / "t.csv", index=has_index)
    stream = ss.stream(path)
    assert [feature.name for feature in stream.schema.features] == ["noise"]
    assert "The table repeats 50 rows" in stream.notes()[1]


def test_column_keeps_the_name_that_an_index_would_get(tmp_path):
    pd.DataFrame({"x1": NOISE, "class": Y}).to_csv(path := tmp_path / "t.csv")
    stream = ss.stream(path)
    assert [feature.name for feature in stream.schema.features] == ["x1"]
    assert "'x1_1'" in stream.notes()[0]
