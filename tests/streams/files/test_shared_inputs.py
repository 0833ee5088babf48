"""The reference input files give their expected tables or errors."""

import json

import pytest

import skewstream as ss
from platform_core import DataError


def test_every_input_is_read_as_expected(shared):
    for name, expected in json.loads((shared / "inputs" / "expected.json").read_text("utf-8")).items():
        keep = ["parcel_id"] if name.startswith("parcels") else []  # the expected count includes this ID
        stream = ss.stream(shared / "inputs" / name, target=expected.get("target"), keep=keep)
        if "error_mentions" in expected:
            with pytest.raises(DataError, match=expected["error_mentions"]):
                stream.to_frame()
            continue
        frame = stream.to_frame()
        assert frame.shape == (expected["rows"], expected["features"] + 1), name
        assert (stream.schema.cardinalities > 0).sum() == expected["nominal_features"], name
        assert frame.iloc[:, -1].value_counts().to_dict() == expected["class_counts"] == stream.class_counts
