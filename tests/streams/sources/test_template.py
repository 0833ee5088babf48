"""The parameter `like`, which reuses an earlier stream's encoding."""

from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import skewstream as ss
from platform_core import NO_LABEL, DataError, SpecError
from skewstream.cli import app


@pytest.fixture
def earlier(log):
    return ss.stream(log, target="fraud", time_column="at", cost_column="amount")


@pytest.mark.parametrize("rows", [slice(0, 50), slice(150, 240), slice(200, 201)], ids=str)
@pytest.mark.parametrize("is_file", [False, True])
def test_rows_get_the_earlier_encoding(log, earlier, rows, is_file):
    frame = log[rows].assign(extra=1.5).iloc[::-1, ::-1]
    frame.to_csv("next.csv", index=False)
    stream = ss.stream("next.csv" if is_file else frame, like=earlier)
    assert stream.schema == earlier.schema
    np.testing.assert_equal(stream.to_arrays(), [array[rows] for array in earlier.to_arrays()])
    np.testing.assert_equal(stream.read_metadata(0, 240).time, earlier.read_metadata(0, 240).time[rows])


def test_positive_class_stays_when_it_is_the_majority(log, earlier):
    stream = ss.stream(log.assign(fraud=1 - log["fraud"]), like=earlier)
    assert stream.schema.positive == "1"
    assert stream.class_counts["1"] == (log["fraud"] == 0).sum()


def test_unknown_category_is_missing(log, earlier):
    stream = ss.stream(log[:3].assign(merchant=["new", log["merchant"][0], "new"]), like=earlier)
    np.testing.assert_equal(stream.to_arrays().X[:, 1], [np.nan, 0, np.nan])
    assert "such as 'new'. These values (2) are read as missing" in " ".join(stream.notes())


def test_rows_may_be_unlabelled(log, earlier):
    assert ss.stream(log[:30].assign(fraud=None), like=earlier).to_arrays().y.tolist() == [NO_LABEL] * 30


def test_text_formats_are_reused():
    header = "at;due;size;code;class\n"
    Path("1.csv").write_text(header + "01/13/2024;13/01/2024;1,5;7;0\n01/14/2024;14/01/2024;2,5;8;1\n" * 2)
    Path("2.csv").write_text(header + "02/01/2024;02/01/2024;1.234;8;1.0\n02/02/2024;02/01/2024;-9;7;NA\n")
    earlier = ss.stream("1.csv", time_column="at", nominal="code", missing=-9)
    for like in (earlier, ss.stream("1.csv", like=earlier)):
        stream = ss.stream("2.csv", like=like)
        np.testing.assert_equal(
            stream.to_arrays(), ([[1704153600, 1234, 1], [1704153600, np.nan, 0]], [1, -1])
        )
        assert stream.read_metadata(0, 1).time.tolist() == [1706745600]


def test_incompatible_tables_are_refused(log, earlier):
    for frame, message in [
        (log.drop(columns="merchant"), "no column 'merchant'"),
        (log.drop(columns="fraud"), "no column 'fraud'"),
        (log[:3].assign(fraud=[0, 1, 2]), "row 3, column 'fraud': '2' is not a class"),
        (log[:2].assign(amount=["1", "free"]), "row 2, column 'amount': 'free' is not a number"),
    ]:
        with pytest.raises(DataError, match=message):
            _ = ss.stream(frame, like=earlier).schema
    with pytest.raises(SpecError, match="like determines the features"):
        ss.stream(log, like=earlier, drop="amount")


def test_identity_follows_the_earlier_stream(log, earlier):
    other = ss.stream(log[::-1], target="fraud")
    assert ss.stream(log, like=earlier).fingerprint() != ss.stream(log, like=other).fingerprint()


def test_spec_and_command_line(log):
    log.to_csv("all.csv", index=False)
    log[:50].to_csv("next.csv", index=False)
    stream = ss.stream("next.csv", like=ss.stream("all.csv", target="fraud", time_column="at"))
    assert ss.stream(stream.spec).fingerprint() == stream.fingerprint()
    assert (
        "Positive class: 1" in CliRunner().invoke(app, ["describe", "next.csv", "--like", "all.csv"]).output
    )
    arguments = [
        "run",
        "--stream",
        "next.csv",
        "--like",
        "all.csv",
        "--learner",
        "naive_bayes",
        "--workers=1",
    ]
    assert CliRunner().invoke(app, arguments).exit_code == 0
