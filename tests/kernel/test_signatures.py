"""`inspect.signature`, which editors call, fails if an annotation names a type imported only for mypy."""

import inspect
from typing import Any

import pytest

import skewstream as ss
from platform_core import Reporter, Stream
from platform_core.results import Results


@pytest.mark.parametrize(
    ("function", "expected_annotation"),
    [
        (ss.check, "Report"),
        (ss.components, "pd.DataFrame"),
        (ss.recommend, "Advice"),
        (ss.to_river, "SkewstreamClassifier"),
        (Results.summary, "pd.DataFrame"),
        (Stream.to_frame, "pd.DataFrame"),
        (Reporter.report, Any),
    ],
)
def test_a_public_signature_can_be_read(function, expected_annotation):
    assert inspect.signature(function).return_annotation == expected_annotation
