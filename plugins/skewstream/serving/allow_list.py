"""The classes and functions that a model file may name without being a pickle."""

import collections
import functools
import random
import types
from typing import Any

import numpy as np

from skewstream.serving.migrations import get_path

STATE_MODULES = (
    "platform_core.contracts.learner",
    "platform_core.schema",
    "skewstream.bridges",
    "skewstream.detectors",
    "skewstream.fast",
    "skewstream.learners",
    "skewstream.serving.arrival_log",
    "skewstream.serving.classifier",
    "skewstream.serving.discovery",
    "skewstream.serving.generations",
    "skewstream.serving.replay",
    "skewstream.serving.time_encoding",
    "skewstream.tables",
    "skewstream.transformers",
)
"""The modules and packages whose classes make up built-in learners."""
STATE_FUNCTIONS = ("skewstream.fast.learner:_built", "skewstream.fast.structs:_new")
LIBRARY_MODULES = ("imblearn", "river", "scipy.sparse", "sklearn")
"""Some built-in learners hold these libraries' estimators."""
_CYTHON_CONSTRUCTOR_PREFIXES = ("__pyx_unpickle_", "newObj")


def restore_generator(seed_state: dict[str, Any], state: dict[str, Any]) -> np.random.Generator:
    """Build a PCG64 generator whose next numbers and next spawned children are those of the saved one."""
    bit_generator = np.random.PCG64(np.random.SeedSequence(**seed_state))
    bit_generator.state = state  # type: ignore[assignment]
    return np.random.Generator(bit_generator)


PLAIN_TYPES: dict[str, Any] = {
    get_path(definition): definition
    for definition in (
        *(bool, int, float, complex, str, list, tuple, dict, set, frozenset, range, slice),
        *(collections.Counter, collections.OrderedDict, collections.defaultdict, collections.deque),
        *(functools.partial, types.MethodType, types.SimpleNamespace, random.Random),
        *(np.dtype, np.float32, np.float64, np.int32, np.int64, np.random.RandomState, restore_generator),
    )
}


def is_allowed_module(module: str) -> bool:
    """Whether a model file may cause `module` to be imported."""
    return _is_within(module, STATE_MODULES + LIBRARY_MODULES)


def may_reference(definition: Any) -> bool:
    """Whether a model file may hold the class or function `definition` as a value."""
    return may_call(definition) or _is_within(definition.__module__, LIBRARY_MODULES)


def may_call(definition: Any) -> bool:
    """Whether loading may call `definition` with arguments from the file."""
    path = get_path(definition)
    if PLAIN_TYPES.get(path) is definition or path in STATE_FUNCTIONS:
        return True
    is_constructor = isinstance(definition, type) or definition.__name__.startswith(
        _CYTHON_CONSTRUCTOR_PREFIXES
    )
    return is_constructor and is_allowed_module(definition.__module__)


def _is_within(module: str, packages: tuple[str, ...]) -> bool:
    return f"{module}.".startswith(tuple(f"{package}." for package in packages))
