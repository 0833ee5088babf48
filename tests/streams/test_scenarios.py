"""The scenarios that transform and combine streams."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skewstream as ss
from platform_core import NO_LABEL, Block, Feature, Schema, SkewstreamError, Stream, Unsupported
from skewstream.streams.generators.draws import create_rng_state
from skewstream.streams.scenarios import order
from skewstream.streams.scenarios.timeline import Timeline


class RowIndexStream(Stream):
    """A third-party stream of unknown length. Its feature is the row index, and its labels cycle."""

    rows: int = 6000
    first: int = 0
    cycle: list[int] = [0, 0, 1]
    classes: list[str] = ["a", "b"]

    @property
    def schema(self):
        return Schema((Feature("row"),), tuple(self.classes))

    @property
    def drift_points(self):
        return (self.rows // 3,)

    def blocks(self, size):
        for start in range(0, self.rows, size):
            rows = np.arange(start, min(start + size, self.rows))
            yield Block(
                self.first + rows[:, None].astype(float), np.array(self.cycle)[rows % len(self.cycle)]
            )


def compute_part_means(y, parts):
    return [part.mean() for part in np.array_split(y, parts)]


SOURCES = {"generator": "sea(length=600)", "third party": RowIndexStream(rows=600, cycle=[0, 1, 0, NO_LABEL])}
WRAPPERS = [
    "imbalance(ratios=[9, 1])",
    "imbalance(ratios=[[1, 1], [1, 4], [1, 0]], width=30)",
    "cut(start=17, stop=333)",
    "shuffle",
    "hide_classes(classes=[1], start=100, stop=300)",
    "label_noise(rate=0.3, start=50)",
    "missing_values(rate=0.3)",
    "relabel(mappings=[[0, 1], [1, 0]], width=50)",
    'tagged(facts={"site": "north"})',
]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_rows_and_length_do_not_depend_on_block_size(wrapper, source):
    inner = ss.stream(wrapper, stream=SOURCES[source])
    for stream in (inner, ss.stream("concepts", streams=[inner, inner], width=40, repeat=2)):
        X, y = stream.to_arrays()
        assert stream.n_rows in (len(y), None)
        assert all(0 < point < len(y) for point in stream.drift_points)
        for size in (1, 7, 256):
            blocks = list(stream.blocks(size))
            assert all(0 < len(block.y) <= size and block.X.flags.c_contiguous for block in blocks)
            np.testing.assert_array_equal(np.concatenate([block.X for block in blocks]), X)
            np.testing.assert_array_equal(np.concatenate([block.y for block in blocks]), y)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_scenario_round_trips_through_its_spec(wrapper):
    stream = ss.stream(wrapper, stream="sea(length=600)")
    assert ss.stream(stream.spec).fingerprint() == stream.fingerprint()
    assert not np.array_equal(stream.with_run_seed(2).to_arrays().X, stream.to_arrays().X, equal_nan=True)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=6), st.integers(0, 500), st.integers(0, 99))
def test_every_phase_gets_exactly_its_length(lengths, width, seed):
    phases = Timeline(lengths, width, create_rng_state(seed, "")).assign_phases(sum(lengths))
    assert np.bincount(phases).tolist() == lengths


def test_gradual_transitions_match_nested_sigmoid_joins():
    def simulate_nested_joins(rng):
        seen = [0, 0]
        for _ in range(600):
            phase = 0
            while phase < 2:
                seen[phase] += 1
                if rng.random() > 1 / (1 + np.exp(-4 * (seen[phase] - 200) / 100)):
                    break
                phase += 1
            yield phase

    rng = np.random.default_rng(0)
    expected = np.mean([list(simulate_nested_joins(rng)) for _ in range(300)], axis=0)
    actual = np.mean(
        [Timeline([200] * 3, 100, create_rng_state(seed, "")).assign_phases(600) for seed in range(300)],
        axis=0,
    )
    np.testing.assert_allclose(compute_part_means(actual, 20), compute_part_means(expected, 20), atol=0.03)


def test_concepts_alternate_and_recur_with_new_rows():
    stream = ss.stream("concepts(streams=[sine(function=1), sine(function=2)], lengths=[300, 100], repeat=2)")
    X, y = stream.to_arrays()
    follows_first = y == (X[:, 1] >= np.sin(X[:, 0]))
    np.testing.assert_array_equal(follows_first, np.repeat([True, False] * 2, [300, 100] * 2))
    assert stream.drift_points == (300, 400, 700)
    assert len(np.unique(X[:, 0])) == 800


def test_joins_may_nest_deeply():
    spec = "sea(length=10)"
    for _ in range(14):
        spec = f"concepts(streams=[sea(length=10), {spec}])"
    stream = ss.stream(spec)
    assert stream.drift_points == tuple(range(10, 150, 10))
    assert len(np.unique(stream.to_arrays().X[:, 0])) == 150


def test_recurring_finite_stream_resumes():
    stream = ss.stream(
        "concepts", streams=[RowIndexStream(rows=6), RowIndexStream(rows=4, first=10)], repeat=2
    )
    assert stream.to_arrays().X.ravel().tolist() == [0, 1, 2, 10, 11, 3, 4, 5, 12, 13]
    assert stream.drift_points == (2, 3, 4, 5, 8)


def test_concepts_match_features_categories_and_classes_by_name():
    class ReorderedStream(Stream):
        flipped: bool

        @property
        def schema(self):
            if self.flipped:
                return Schema((Feature("c", ("z", "u")), Feature("n")), ("new", "a"), has_missing=True)
            return Schema((Feature("n"), Feature("c", ("u", "v"))), ("a", "b"))

        def blocks(self, size):
            X = [[0, 7], [1, 8], [np.nan, 9]] if self.flipped else [[4, 0], [5, 1], [6, 0]]
            yield Block(np.array(X, float), np.array([0, 1, 1]))

    stream = ss.stream("concepts", streams=[ReorderedStream(flipped=False), ReorderedStream(flipped=True)])
    frame = stream.to_frame()
    assert frame["n"].tolist() == [4, 5, 6, 7, 8, 9]
    assert frame["c"].tolist()[:5] == list("uvuzu") and frame["c"].isna().tolist()[5]
    assert frame["class"].tolist() == ["a", "b", "b", "new", "a", "a"]
    assert stream.schema.has_missing


def test_a_schedule_over_a_generator_keeps_its_length_and_concept():
    stream = ss.stream("imbalance(stream=sine(length=50000), ratios=rising)")
    X, y = stream.to_arrays()
    np.testing.assert_allclose(compute_part_means(y, 5), [0.5, 0.2, 0.1, 0.05, 0.01], rtol=0.05, atol=0.004)
    np.testing.assert_array_equal(y, X[:, 1] >= np.sin(X[:, 0]))
    assert stream.drift_points == (10_000, 20_000, 30_000, 40_000)


def test_schedule_over_concepts_preserves_their_drift():
    inner = "concepts(streams=[sine(function=1), sine(function=2)], lengths=[1000, 5000])"
    stream = ss.stream("imbalance", stream=inner, ratios=[[1, 0], [1, 9]])
    X, y = stream.to_arrays()
    np.testing.assert_array_equal(y == (X[:, 1] >= np.sin(X[:, 0])), np.arange(6000) < 1000)
    assert compute_part_means(y, 2) == [0, pytest.approx(0.9, abs=0.02)]
    assert stream.drift_points == (1000, 3000)


def test_a_finite_stream_is_subsampled_in_order_to_exact_ratios():
    stream = ss.stream("imbalance", stream=RowIndexStream(), ratios=[[9, 1], [1, 1]])
    X, y = stream.to_arrays()
    assert len(y) == 4000  # the second half has 1,000 rows of class b
    assert compute_part_means(y, 2) == [0.1, 0.5]
    assert (np.diff(X[:, 0]) > 0).all()
    np.testing.assert_array_equal(y, X[:, 0] % 3 == 2)
    assert stream.drift_points == ((X[:, 0] < 2000).sum(), 2000)


def test_the_width_of_a_subsample_counts_the_rows_that_are_kept():
    stream = ss.stream(
        "imbalance", stream=RowIndexStream(rows=60_000), ratios=[[1, 0], [0, 1]], lengths=3000, width=800
    )
    expected = 1 / (1 + np.exp(-4 * (np.arange(6000) - 3000) / 800))
    np.testing.assert_allclose(
        compute_part_means(stream.to_arrays().y, 15), compute_part_means(expected, 15), atol=0.05
    )


def test_a_class_appears_or_vanishes():
    appearing = ss.stream("hide_classes", stream=RowIndexStream(rows=9), classes=["b"], stop=6)
    assert appearing.to_arrays().X.ravel().tolist() == [0, 1, 3, 4, 6, 7, 8]
    assert appearing.drift_points == (2, 4)
    disappearing = ss.stream("hide_classes", stream=RowIndexStream(rows=9), classes=[1], start=3)
    assert disappearing.to_arrays().X.ravel().tolist() == [0, 1, 2, 3, 4, 6, 7]


def test_label_noise_spreads_evenly_over_the_other_classes():
    source = RowIndexStream(rows=40_000, cycle=[0, 1, 2, NO_LABEL], classes=list("abc"))
    clean = source.to_arrays().y
    y = ss.stream("label_noise", stream=source, rate=0.2, classes=["a"], start=4000).to_arrays().y
    is_affected = (clean == 0) & (np.arange(40_000) >= 4000)
    np.testing.assert_array_equal(y[~is_affected], clean[~is_affected])
    np.testing.assert_allclose(np.bincount(y[is_affected]) / is_affected.sum(), [0.8, 0.1, 0.1], atol=0.015)


def test_nested_scenarios_with_one_seed_act_independently():
    stream = ss.stream(
        'missing_values(stream=missing_values(stream=sea(length=9000), rate=0.5), rate=0.5, features=["x2"])'
    )
    assert stream.schema.has_missing
    np.testing.assert_allclose(np.isnan(stream.to_arrays().X).mean(axis=0), [0.5, 0.75, 0.5], atol=0.02)


@pytest.mark.parametrize("bucket_bytes", [2000, 10**6])
def test_shuffle_is_a_uniform_permutation(monkeypatch, bucket_bytes):
    monkeypatch.setattr(order, "_BUCKET_BYTES", bucket_bytes)
    X, y = ss.stream("shuffle", stream=RowIndexStream()).to_arrays()
    assert sorted(X[:, 0]) == list(range(6000))
    np.testing.assert_array_equal(y, X[:, 0] % 3 == 2)
    assert abs(np.corrcoef(X[:, 0], np.arange(6000))[0, 1]) < 0.05
    assert (np.diff(X[:, 0]) > 0).mean() == pytest.approx(0.5, abs=0.02)


def test_cut_moves_the_drift_points():
    stream = ss.stream("cut", stream=RowIndexStream(), start=1500, stop=2500)
    assert stream.to_arrays().X.ravel().tolist() == list(range(1500, 2500))
    assert stream.drift_points == (500,)


def test_relabel_merges_classes_differently_in_each_phase():
    source = RowIndexStream(rows=12, cycle=[0, 1, 2, NO_LABEL], classes=list("abc"))
    stream = ss.stream("relabel", stream=source, mappings=[[0, 0, 1], {"c": 0, "a": 1, "b": 0}], lengths=[8])
    assert stream.to_arrays().y.tolist() == [0, 0, 1, -1, 0, 0, 1, -1, 1, 0, 0, -1]
    assert (stream.schema.classes, stream.drift_points) == (("0", "1"), (4, 8))


@pytest.mark.parametrize(
    ("spec", "ratio"),
    [
        ("agrawal(ratios=[0.95, 0.05])", 19),
        ("imbalance(stream=sea(ratios=[1, 1]), ratios=[1, 4])", 4),
        ("concepts(streams=[sea(ratios=[9, 1]), sea(function=2, ratios=[0.9, 0.1])])", 9),
        ("concepts(streams=[sea(ratios=[9, 1]), sea(ratios=[1, 9])])", None),
        ("imbalance(stream=sea(ratios=[9, 1]), ratios=flipping)", None),
    ],
)
def test_the_imbalance_ratio_is_a_tag_while_the_shares_are_constant(spec, ratio):
    assert ss.stream(spec).tags().get("imbalance_ratio") == ratio


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("imbalance(stream=sea, ratios=[1, 2, 3])", "each of 2 classes"),
        ("imbalance(stream=sea, ratios=[])", "each of 2 classes"),
        ("imbalance(stream=sea, ratios=[[1, 1], [0, 0]])", "above 0"),
        ("imbalance(stream=sea, ratios=risng)", "rising"),
        ("imbalance(stream=random_rbf(n_classes=3), ratios=rising)", "two classes"),
        ("imbalance(stream=random_rbf(n_centroids=1), ratios=rising)", "never produces"),
        ("imbalance(stream=sea(length=3), ratios=rising)", "5 phases"),
        ("imbalance(stream=sea, ratios=rising, lengths=[5, 5])", "list of 5"),
        ("concepts(streams=[sea, sine])", "same features"),
        ("concepts(streams=[sea, sea], width=[1, 2])", "list of 1"),
        ("concepts(streams=[sea, sea], lengths=[])", "list of 2"),
        ("concepts(streams=[concepts(streams=[sea], repeat=100)], repeat=100)", "nested ones included"),
        ("concepts(streams=[sea, sea], lengths=[5, 0])", "must be from 1"),
        ("imbalance(stream=sea, ratios=[[1, -1]])", "must be from 0"),
        ("cut(stream=sea(length=10), start=10)", "has 10 rows"),
        ("cut(stream=sea, start=10, stop=5)", "greater than start"),
        ("hide_classes(stream=sea, classes=[0, 1])", "must remain"),
        ("label_noise(stream=sea, classes=[2])", "no class 2"),
        ("missing_values(stream=agrawal, features=[salry])", "salary"),
        ("relabel(stream=sea, mappings=[[0, 0]])", "single class"),
        ("relabel(stream=sea, mappings=[[0, 2]])", "without gaps"),
        ("relabel(stream=sea(length=9), mappings=[[0, 1], [1, 0]], lengths=9)", "last phase"),
    ],
)
def test_invalid_parameters_are_rejected_at_construction(spec, message):
    with pytest.raises(SkewstreamError, match=message):
        ss.stream(spec)


@pytest.mark.parametrize(
    ("spec", "arguments", "message"),
    [
        ("imbalance(ratios=[1, 1])", {"stream": RowIndexStream(cycle=[0])}, "0 rows of class 'b'"),
        ("imbalance(ratios=[1, 1], lengths=5000)", {"stream": RowIndexStream()}, "phase of 4,000 rows"),
        ("concepts(lengths=4000, repeat=2)", {"streams": [RowIndexStream()]}, "3,000 rows for a segment"),
    ],
)
def test_too_short_finite_stream_is_rejected_before_the_first_row(spec, arguments, message):
    with pytest.raises(SkewstreamError, match=message):
        _ = ss.stream(spec, **arguments).schema


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_scenario_over_unavailable_data_raises_unsupported(wrapper):
    class UnavailableStream(Stream):
        @property
        def schema(self):
            raise Unsupported("not here")

    stream = ss.stream("concepts", streams=[ss.stream(wrapper, stream=UnavailableStream())])
    assert "generator" not in stream.tags()
    with pytest.raises(Unsupported):
        _ = stream.schema


def test_memory_does_not_grow_with_length(monkeypatch):
    monkeypatch.setattr(order, "_BUCKET_BYTES", 2**19)

    def measure_peak_memory(length):
        inner = f"concepts(streams=[sea, sea(function=2)], lengths={length}, width=1000)"
        stream = ss.stream(f"imbalance(stream=shuffle(stream=label_noise(stream={inner})), ratios=rising)")
        tracemalloc.start()
        rows = sum(len(y) for _, y in stream.blocks(4000))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert rows == stream.n_rows
        return peak_bytes

    ss.stream("imbalance(stream=shuffle(stream=sea(length=99)), ratios=[1, 1])").to_arrays()  # compiled first
    assert measure_peak_memory(400_000) < 1.5 * measure_peak_memory(40_000)
