"""File and DataFrame streams: parameters, identity, typed columns and notes."""

import gzip
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skewstream as ss
from platform_core import NO_LABEL, DataError, SpecError

TEXT = "a,b,class\n1.5,x,1\n2.5,y,0\n3.5,x,1\n"


def create_frame(n=60, **columns):
    rng = np.random.default_rng(1)
    return pd.DataFrame({"a": rng.random(n), **columns} | {"y": columns.get("y", rng.random(n) < 0.3)})


def test_minority_class_is_positive_by_default(read_content):
    assert read_content(TEXT).schema.positive == "0"
    for positive in ("1", 1, 1.0, np.int64(1)):
        stream = read_content(TEXT, positive=positive)
        assert (stream.schema.positive, stream.to_arrays().y.tolist()) == ("1", [1, 0, 1])
    with pytest.raises(DataError, match=r"no class 'yes'\. Choose from 0, 1"):
        read_content(TEXT, positive="yes").to_frame()


def test_target_and_drop(read_content):
    assert list(read_content(TEXT, target="b", drop=["class"]).to_frame()) == ["a", "b"]
    assert list(read_content(TEXT, target=1).to_frame()) == ["a", "class", "b"]
    assert read_content(TEXT, drop="class").schema.target == "b"
    with pytest.raises(DataError, match=r"no column 'clas'\. Did you mean class"):
        read_content(TEXT, target="clas").to_frame()


def test_tags_name_the_target(read_content):
    assert read_content(TEXT, target=1).tags() == {"target": "b"}
    assert ss.stream(create_frame()).tags() == {"target": "y"}


def test_paths_specs_and_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my data (1).csv").write_text(TEXT)
    assert ss.stream("my data (1).csv").label == "my data (1).csv"
    label = ss.stream("my data (1).csv", target="b").label
    assert ss.stream(label).schema.target == "b"
    with pytest.raises(DataError, match=r"absent\.csv: there is no such file"):
        ss.stream("absent.csv").to_frame()
    with pytest.raises(SpecError, match="Did you mean shuttle"):
        ss.stream("shutle(share=0.5)")


def test_identity_is_the_content_and_follows_edits(read_content, tmp_path):
    stream = read_content(TEXT)
    before = stream.fingerprint()
    assert ss.stream(shutil.copy(stream.path, tmp_path / "copy.csv")).fingerprint() == before
    assert stream.clone(positive=1).fingerprint() != before
    assert stream.n_rows == 3
    stream.location.write_text(TEXT + "4.5,y,0\n")
    assert (stream.fingerprint() != before, stream.n_rows) == (True, 4)


def test_a_worker_gets_the_planned_rows_without_scanning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(TEXT)
    stream = ss.stream("t.csv")
    X = stream.to_arrays().X
    pickled = pickle.dumps(stream)
    monkeypatch.chdir(tmp_path / "cache")
    assert stream.clone(target="b").n_rows == 3
    (tmp_path / "t.csv").write_text(TEXT.replace("1.5", "9.5"))
    assert_array_equal(pickle.loads(pickled).clone().to_arrays().X, X)
    shutil.rmtree("tables")
    with pytest.raises(DataError, match="changed while in use"):
        pickle.loads(pickled).to_arrays()


def test_truncated_archive_is_rejected(read_content):
    with pytest.raises(DataError, match="cannot be read"):
        read_content(gzip.compress(TEXT.encode() * 50)[:-12]).to_frame()
    with pytest.raises(DataError, match="cannot be read"):
        read_content(b"PAR1 and nothing of use").to_frame()


@pytest.mark.parametrize("suffix", [None, ".parquet", ".parquet.gz"])
def test_typed_columns(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "float": [1.5, np.inf, np.nan],
            "int": pd.array([1, None, 3], "Int64"),
            "ordered": pd.Categorical(["low", "high", None], ["none", "low", "high"]),
            "text": ["NA", "7", None],
            "flag": [True, False, True],
            "time": pd.to_datetime(["1970-01-02", None, "1970-01-01"]),
            "y": [2.0, 1.0, np.nan],
        },
        index=[7, 3, 5],
    )
    if suffix:
        content = frame.to_parquet()
        (path := tmp_path / f"t{suffix}").write_bytes(gzip.compress(content) if "gz" in suffix else content)
    stream = ss.stream(path if suffix else frame)
    nan = np.nan
    X, y = stream.to_arrays()
    assert_array_equal(X, [[1.5, 1, 1, 0, 0, 86400], [nan, nan, 2, 1, 1, nan], [nan, 3, nan, nan, 0, 0]])
    assert (stream.schema.classes, y.tolist()) == (("2", "1"), [0, 1, NO_LABEL])
    assert stream.schema.has_missing
    assert "Infinite values in 'float' (1)" in " ".join(stream.notes())


def test_frame_with_mixed_object_columns():
    frame = pd.DataFrame({0: [1.5, "?", 2.5], 1: pd.cut([1, 2, 3], 2), 2: [[1], [2], [3]], 3: list("aba")})
    with pytest.raises(DataError, match=r"column '2' holds list.* drop="):
        ss.stream(frame).to_frame()
    assert_array_equal(ss.stream(frame, drop=[2]).to_arrays().X, [[1.5, 0], [np.nan, 0], [2.5, 1]])


def test_frame_is_identified_by_content_and_isolated_from_edits():
    frame = create_frame()
    stream = ss.stream(frame)
    assert stream.label == ss.stream(create_frame()).label != ss.stream(frame, positive=False).label
    frame.loc[0, "a"] = 9
    assert ss.stream(frame).label != stream.label
    assert stream.to_arrays().X[0, 0] < 1


@pytest.mark.parametrize(
    ("columns", "note"),
    [
        ({"remark": [f"pump {row} is loud" for row in range(60)]}, "'remark' is free text"),
        ({"y": ["a"] * 50 + ["b"] * 10}, "sorted by class"),
        ({"leak": [5, 7, 7] * 20, "y": list("abb") * 20}, "'leak' nearly determines the class"),
        ({"y": list(range(30)) * 2}, "30 different numbers"),
        ({"y": ["a", "b", None] * 20}, "20 of the 60 rows have no label"),
        ({"town": ["Rome", "rome"] * 30}, "both 'Rome', 'rome'"),
    ],
)
def test_notes(columns, note):
    [actual_note] = ss.stream(create_frame(**columns), target="y").notes()
    assert note in actual_note


def test_valid_table_has_no_notes():
    assert ss.stream(create_frame(count=np.arange(60) % 9), target="y").notes() == []


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 2000), "is continuous"),
        (np.arange(2000) % 50 / 7, "is continuous"),
        (["ok"] * 2000, "single class"),
        (np.arange(2000) % 1001, "limit of 1,000 classes"),
    ],
)
def test_invalid_target_is_rejected_but_columns_are_available(read_content, y, message):
    stream = read_content(create_frame(2000, y=y).to_csv(index=False))
    with pytest.raises(DataError, match=f"{message}.* target="):
        stream.to_frame()
    assert stream.columns == ["a", "y"]


@pytest.mark.parametrize(
    ("name", "river_name"),
    [("shuttle", "Shuttle"), ("phishing", "Phishing"), ("image_segments", "ImageSegments")],
)
def test_named_data_sets_equal_rivers(name, river_name):
    from river import datasets

    stream = ss.stream(name)
    (rows, labels) = zip(*getattr(datasets, river_name)(), strict=True)
    X, y = stream.to_arrays()
    assert_array_equal(X, [list(row.values()) for row in rows])
    assert len(set(zip(y, labels, strict=True))) == stream.schema.n_classes == len(set(labels))
    assert stream.notes() == []
