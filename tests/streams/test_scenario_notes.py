"""The notes of scenarios whose parameters exceed the length of the stream."""

import pytest

import skewstream as ss


@pytest.mark.parametrize(
    "spec",
    [
        "concepts(streams=[sea, sea(function=3)], lengths=500, width={})",
        "imbalance(stream=sea, ratios=[[1, 1], [9, 1]], lengths=500, width={})",
        "relabel(stream=sea(length=1000), mappings=[[0, 1], [1, 0]], width={})",
    ],
)
def test_a_truncated_transition_has_a_note(spec):
    assert ss.stream(spec.format(500)).notes() == []
    [note] = ss.stream(spec.format(2000)).notes()
    assert "width=2,000 but only 500 rows" in note


def test_a_stop_past_the_end_has_a_note():
    assert ss.stream("cut(stream=sea(length=100), stop=100)").notes() == []
    [note] = ss.stream("cut(stream=sea(length=100), stop=200)").notes()
    assert "stop=200" in note
