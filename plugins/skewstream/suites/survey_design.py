"""The survey's 469 synthetic benchmarks, enumerated from their design factors."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from platform_core import Stream
from skewstream.streams.generators.agrawal import Agrawal
from skewstream.streams.generators.asset_negotiation import AssetNegotiation
from skewstream.streams.generators.base import Generator
from skewstream.streams.generators.difficulty.generator import Difficulty
from skewstream.streams.generators.hyperplane import Hyperplane, HyperplaneMulticlass
from skewstream.streams.generators.random_rbf import RandomRbf
from skewstream.streams.generators.random_tree import RandomTree
from skewstream.streams.generators.text import Text
from skewstream.streams.generators.thresholds import Mixed, SeaGenerator, Sine
from skewstream.streams.scenarios.concepts import Concepts
from skewstream.streams.scenarios.imbalance import SCHEDULES

Concept = tuple[type[Generator], dict[str, Any]]

SPEEDS = ("sudden", "gradual")
SHARES = (1, 2, 5, 10, 20, 50)
"""The positive class's percentage."""
RISING = SCHEDULES["rising"]
RATIO_FAMILIES = {
    "bin_increasing": RISING,
    "bin_increasing_decreasing": SCHEDULES["rising_falling"],
    "bin_flipping": SCHEDULES["flipping"],
    "bin_reflipping": SCHEDULES["reflipping"],
}
MISTYPED_LAST_SHARE = {
    ("bin_flipping", "mixed"): 91,
    ("bin_drift_increasing", "mixed"): 10,
    ("bin_drift_increasing", "random_rbf"): 10,
}
TYPE_MIXES = [*((b, 0) for b in range(0, 101, 20)), *((0, r) for r in range(20, 101, 20)), (20, 20), (40, 40)]
"""Percentages of borderline and rare points."""
_TEN_CLASS_RATIOS = [50, 40, 30, 25, 20, 15, 10, 5, 3, 1]
MULTI_RATIOS = {
    3: [50, 10, 1],
    5: [50, 20, 10, 5, 1],
    10: _TEN_CLASS_RATIOS,
    20: _TEN_CLASS_RATIOS * 2,
    30: _TEN_CLASS_RATIOS * 3,
}
ROTATIONS = {3: 1, 5: 1, 10: 2, 20: 2, 30: 3}


class BenchmarkDesign(NamedTuple):
    """The definition of a benchmark: the concept and class ratios of each segment, and its tags."""

    id: str
    concepts: Sequence[Concept]
    ratios: Sequence[Sequence[float]]
    tags: dict[str, Any]

    def build_stream(self, length: int) -> Stream:
        """Return the benchmark as a stream of `length` rows."""
        segment_length = length // len(self.concepts)
        n_transitions = len(self.concepts) - 1
        lengths = [segment_length] * n_transitions + [length - segment_length * n_transitions]
        segments: list[Stream] = [
            generator(**parameters, ratios=list(self.ratios[n]), seed=n + 1, length=lengths[n])
            for n, (generator, parameters) in enumerate(self.concepts)
        ]
        if not n_transitions:
            return segments[0]
        return Concepts(streams=segments, width=segment_length // 2 if self.tags["speed"] == "gradual" else 1)


def generate_designs() -> Iterator[BenchmarkDesign]:
    yield from _generate_binary_ratio_designs()
    yield from _generate_binary_drift_designs()
    yield from _generate_static_difficulty_designs()
    yield from _generate_drifting_difficulty_designs()
    yield from _generate_multiclass_designs()


def _generate_binary_ratio_designs() -> Iterator[BenchmarkDesign]:
    default_generators = (
        Agrawal,
        AssetNegotiation,
        Hyperplane,
        Mixed,
        RandomRbf,
        RandomTree,
        SeaGenerator,
        Sine,
    )
    concepts: list[Concept] = [
        *((generator_class, {}) for generator_class in default_generators),
        (Text, {"n_words": 100}),
        _create_difficulty(),
    ]
    for share, concept in product(SHARES, concepts):
        yield _create_binary_design("bin_static", concept[0].name, [concept], [share])
    for (family, shares), speed, concept in product(RATIO_FAMILIES.items(), SPEEDS, concepts):
        segments, defect_tags = _repeat_concept(concept, len(shares))
        yield _create_binary_design(family, concept[0].name, segments, shares, speed=speed, **defect_tags)


def _generate_binary_drift_designs() -> Iterator[BenchmarkDesign]:
    functions: dict[type[Generator], int] = {
        Agrawal: 5,
        AssetNegotiation: 5,
        Mixed: 2,
        SeaGenerator: 4,
        Sine: 4,
    }
    drifts: dict[str, Sequence[Concept]] = {
        generator.name: [(generator, {"function": 1 + n % count}) for n in range(5)]
        for generator, count in functions.items()
    }
    drifts |= _create_model_drifts(n_classes=2) | {
        "difficulty": _assign_model_seeds([_create_difficulty()] * 5)
    }
    for share, speed, (name, concepts) in product(SHARES, SPEEDS, drifts.items()):
        yield _create_binary_design("bin_drift_static", name, concepts, [share] * 5, speed=speed)
    for speed, (name, concepts) in product(SPEEDS, drifts.items()):
        yield _create_binary_design("bin_drift_increasing", name, concepts, RISING, speed=speed)


def _generate_static_difficulty_designs() -> Iterator[BenchmarkDesign]:
    for share, (borderline, rare) in product(SHARES, TYPE_MIXES):
        tags: dict[str, Any] = {"difficulty": "static", "borderline": borderline / 100, "rare": rare / 100}
        if not borderline + rare:
            tags["duplicate_of"] = f"bin_static/difficulty-p{share:02}"
        yield _create_binary_design(
            "bin_difficulty",
            f"b{borderline}_r{rare}",
            [_create_difficulty(borderline, rare)],
            [share],
            **tags,
        )


def _generate_drifting_difficulty_designs() -> Iterator[BenchmarkDesign]:
    one_cluster = _create_difficulty()
    five_clusters = _create_difficulty(n_clusters=5)
    changes = {
        "move": [one_cluster] * 5,
        "split": [one_cluster, five_clusters],
        "merge": [five_clusters, one_cluster],
    }
    for (name, concepts), speed, share in product(changes.items(), SPEEDS, (*SHARES, None)):
        shares = [share] * len(concepts) if share else RISING if name == "move" else (10, 1)
        tags: dict[str, Any] = {"difficulty": name, "speed": speed}
        if name == "move":
            original_id = f"static/difficulty-p{share:02}" if share else "increasing/difficulty"
            tags["duplicate_of"] = f"bin_drift_{original_id}-{speed}"
            tags |= {"zero_width": True} if share and speed == "sudden" else {}
        stem = name if share else f"{name}-increasing"
        yield _create_binary_design("bin_difficulty", stem, _assign_model_seeds(concepts), shares, **tags)
    increments = {"borderline": (20, 0), "rare": (0, 20), "borderline_rare": (10, 10)}
    for (name, (borderline, rare)), speed in product(increments.items(), SPEEDS):
        concepts = [_create_difficulty(n * borderline, n * rare) for n in range(1, 6)]
        yield _create_binary_design(
            "bin_difficulty", f"{name}-increasing", concepts, RISING, difficulty=name, speed=speed
        )


def _generate_multiclass_designs() -> Iterator[BenchmarkDesign]:
    concepts: list[Concept] = [
        (generator_class, {"n_classes": 5})
        for generator_class in (HyperplaneMulticlass, RandomRbf, RandomTree)
    ]
    for concept in concepts:
        yield _create_multiclass_design("multi_static", concept[0].name, [concept], 5, 0)
    for (rotation, step), speed, concept in product({"left": 1, "right": -1}.items(), SPEEDS, concepts):
        segments, defect_tags = _repeat_concept(concept, 5)
        stem = f"{concept[0].name}-{rotation}"
        yield _create_multiclass_design(
            "multi_dynamic", stem, segments, 5, step, rotation=rotation, speed=speed, **defect_tags
        )
    for speed, (name, drift) in product(SPEEDS, _create_model_drifts(5).items()):
        yield _create_multiclass_design("multi_drift_static", name, drift, 5, 0, speed=speed)
    for (k, step), speed in product(ROTATIONS.items(), SPEEDS):
        for name, drift in _create_model_drifts(k).items():
            yield _create_multiclass_design(
                "multi_drift_dynamic", f"{name}-k{k}", drift, k, step, speed=speed
            )


def _create_model_drifts(n_classes: int) -> dict[str, list[Concept]]:
    """Return five successive concepts per generator.

    The model size grows with `n_classes`, at different thresholds in the alternating streams.
    """

    def create_rbf(centroids: dict[int, int]) -> Concept:
        return RandomRbf, {"n_classes": n_classes, "n_centroids": centroids.get(n_classes, 50)}

    def create_tree(deep_class_count: int, **features: int) -> Concept:
        return RandomTree, {
            "n_classes": n_classes,
            "max_depth": 10 if n_classes >= deep_class_count else 5,
            **features,
        }

    rotation_parameters = {"n_drifting": 10, "drift_step": 0.1}
    plane: Concept = (
        (Hyperplane, rotation_parameters)
        if n_classes == 2
        else (HyperplaneMulticlass, rotation_parameters | {"n_classes": n_classes})
    )
    outer = create_rbf({10: 100, 20: 100, 30: 200})
    inner = create_tree(10, n_nominal=0, n_numeric=10)
    single_generator_drifts = {
        concept[0].name: _assign_model_seeds([concept] * 5)
        for concept in (plane, create_rbf({20: 100, 30: 300}), create_tree(30))
    }
    return single_generator_drifts | {"alternating": _assign_model_seeds([outer, inner, plane, inner, outer])}


def _create_difficulty(borderline: int = 0, rare: int = 0, n_clusters: int = 1) -> Concept:
    mix = {"safe": (100 - borderline - rare) / 100, "borderline": borderline / 100, "rare": rare / 100}
    return Difficulty, {"n_features": 5, "n_clusters": n_clusters, "uniform": True, **mix}


def _assign_model_seeds(concepts: Sequence[Concept]) -> list[Concept]:
    return [
        (generator_class, parameters | {"model_seed": n})
        for n, (generator_class, parameters) in enumerate(concepts, 1)
    ]


def _repeat_concept(concept: Concept, n_segments: int) -> tuple[list[Concept], dict[str, bool]]:
    """Repeat `concept` for `n_segments`, and return the tags that mark unintended drift.

    The survey intends a constant concept, but its hyperplane and text models change at each transition.
    """
    if issubclass(concept[0], Hyperplane | Text):
        return _assign_model_seeds([concept] * n_segments), {"hidden_drift": True}
    return [concept] * n_segments, {}


def _create_binary_design(
    family: str, stem: str, concepts: Sequence[Concept], shares: Sequence[int], **tags: Any
) -> BenchmarkDesign:
    if last := MISTYPED_LAST_SHARE.get((family, stem)):
        shares = [*shares[:-1], last]
        tags["mistyped_ratio"] = True
    if len(set(shares)) == 1:
        stem = f"{stem}-p{shares[0]:02}"
        tags["minority_share"] = shares[0] / 100
    return _create_design(family, stem, concepts, [[(100 - p) / 100, p / 100] for p in shares], tags)


def _create_multiclass_design(
    family: str, stem: str, concepts: Sequence[Concept], n_classes: int, step: int, **tags: Any
) -> BenchmarkDesign:
    first = MULTI_RATIOS[n_classes]
    shifts = [n * step % n_classes for n in range(len(concepts))]
    return _create_design(family, stem, concepts, [first[shift:] + first[:shift] for shift in shifts], tags)


def _create_design(
    family: str,
    stem: str,
    concepts: Sequence[Concept],
    ratios: Sequence[Sequence[float]],
    tags: dict[str, Any],
) -> BenchmarkDesign:
    names = {generator.name for generator, _ in concepts}
    common = {"family": family, "generator": names.pop() if len(names) == 1 else "alternating"}
    suffix = f"-{tags['speed']}" if "speed" in tags else ""
    return BenchmarkDesign(
        f"{family}/{stem}{suffix}", concepts, ratios, common | {"n_classes": len(ratios[0])} | tags
    )
