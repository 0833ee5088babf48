"""Synthetic stream generators."""

from platform_core import Stream, hookimpl
from skewstream.streams.generators.agrawal import Agrawal
from skewstream.streams.generators.asset_negotiation import AssetNegotiation
from skewstream.streams.generators.checkerboard import Checkerboard
from skewstream.streams.generators.difficulty.generator import Difficulty
from skewstream.streams.generators.hyperplane import Hyperplane, HyperplaneMulticlass
from skewstream.streams.generators.random_rbf import RandomRbf
from skewstream.streams.generators.random_tree import RandomTree
from skewstream.streams.generators.text import Text
from skewstream.streams.generators.thresholds import Mixed, SeaGenerator, Sine


@hookimpl
def register_generators() -> list[type[Stream]]:
    return [
        Agrawal,
        AssetNegotiation,
        Checkerboard,
        Difficulty,
        Hyperplane,
        HyperplaneMulticlass,
        Mixed,
        RandomRbf,
        RandomTree,
        SeaGenerator,
        Sine,
        Text,
    ]
