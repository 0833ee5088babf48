"""Scenarios keep each row's metadata with the row, or refuse the stream."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from platform_core import SpecError, Stream
from platform_core.registry import get_default_registry
from platform_core.storage.cached_stream import CachedStream
from support.timed_streams import make_timed_stream


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("cut", {"start": 100, "stop": 700}),
        ("cut", {"start": 100}),
        ("label_noise", {}),
        ("missing_values", {"features": ["signal"]}),
        ("relabel", {"mappings": [[0, 1], [1, 0]]}),
        ("tagged", {"facts": {"site": "a"}}),
        ("hide_classes", {"classes": [1], "start": 200, "stop": 900}),
        ("imbalance", {"ratios": [0.5, 0.5]}),
    ],
)
def test_metadata_stays_aligned_with_the_rows(name, arguments):
    source = make_timed_stream()
    scenario = get_default_registry().build_component(Stream, name, stream=source, **arguments)
    source_rows = scenario.to_arrays().X[:, 0].astype(int)
    for stream in (scenario, CachedStream.from_stream(scenario)):
        metadata = stream.read_metadata(5, 10**6)
        assert_array_equal(np.asarray(metadata.id), source_rows[5:])
        assert_array_equal(metadata.time, source.time[source_rows[5:]])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("shuffle", {"stream": make_timed_stream()}), ("concepts", {"streams": [make_timed_stream()] * 2})],
)
def test_scenarios_that_reorder_rows_refuse_metadata(name, arguments):
    with pytest.raises(SpecError, match="cannot keep the time_column"):
        _ = get_default_registry().build_component(Stream, name, **arguments).schema
