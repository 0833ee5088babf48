import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log():
    """Return 240 transactions in time order. The first 100 have no fraud and no `channel`."""
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=240, freq="61min"),
            "amount": rng.gamma(2, 30, 240).round(2),
            "merchant": [f"m{index}" for index in rng.integers(60, size=240)],
            "channel": rng.choice(["web", "shop"], 240),
            "fraud": (rng.random(240) < 0.2).astype(int),
        }
    )
    frame.loc[:99, ["channel", "fraud"]] = [None, 0]
    return frame


@pytest.fixture
def assert_same_rows():
    """Return a function that asserts that two streams have equal schemas, rows and metadata."""

    def assert_same_rows(stream, expected):
        assert stream.schema == expected.schema
        np.testing.assert_equal(stream.to_arrays(), expected.to_arrays())
        actual_columns = stream.read_metadata(0, stream.n_rows).get_columns()
        np.testing.assert_equal(actual_columns, expected.read_metadata(0, expected.n_rows).get_columns())

    return assert_same_rows
