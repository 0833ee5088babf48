"""Scenarios: streams that transform or combine other streams."""

from platform_core import Stream, hookimpl
from skewstream.streams.scenarios.concepts import Concepts
from skewstream.streams.scenarios.corruption import LabelNoise, MissingValues
from skewstream.streams.scenarios.imbalance import Imbalance
from skewstream.streams.scenarios.order import Cut, Shuffle
from skewstream.streams.scenarios.relabel import Relabel
from skewstream.streams.scenarios.subset import HideClasses
from skewstream.streams.scenarios.tagged import Tagged


@hookimpl
def register_generators() -> list[type[Stream]]:
    return [Concepts, Cut, HideClasses, Imbalance, LabelNoise, MissingValues, Relabel, Shuffle, Tagged]
