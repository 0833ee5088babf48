"""The labels of a served model."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from platform_core import DataError
from skewstream.bridges.river.values import CategoryIndex

LATE_CLASS_REMEDY = (
    "Classes that come from a schema or from classes=[...] are fixed. To add one, train a new model on all "
    "classes, or use to_river(spec) with neither argument: that model adds classes and keeps its training."
)
_POSITIVE_NAMES = frozenset({"1", "1.0", "true"})
_NEGATIVE_NAMES = frozenset({"0", "0.0", "-1", "-1.0", "false"})

_build_category_index = lru_cache(CategoryIndex)


def find_label_index(labels: Sequence[Hashable], value: object) -> int | None:
    """Return the index in `labels` of the label that `value` denotes, such as "1" for 1.0, or None."""
    return _build_category_index(tuple(map(str, labels))).find_index(value)


def match_labels(labels: Sequence[Hashable], class_names: Sequence[str]) -> list[int]:
    """Return the index in `class_names` of each of `labels`: by name, or else by position."""
    indices = list(map(CategoryIndex(class_names).find_index, labels))
    if len(labels) == len(class_names):
        if set(indices) == set(range(len(labels))):
            return [index for index in indices if index is not None]
        if all(index in (None, position) for position, index in enumerate(indices)):
            return list(range(len(labels)))
    message = f"classes={list(labels)} does not match the model's classes, {list(class_names)}."
    raise DataError(f"{message} {LATE_CLASS_REMEDY}" if len(labels) > len(class_names) else message)


def convert_class_names(class_names: Sequence[str], example: Hashable) -> list[Hashable]:
    """Return `class_names` as values of the type of the label `example`, or as text if they have none."""
    index = CategoryIndex(class_names)
    labels: list[Hashable] = []
    if isinstance(example, bool | np.bool_):
        labels = sorted((False, True), key=lambda label: index.find_index(label) or 0)
    elif not isinstance(example, str):
        with suppress(TypeError, ValueError):
            labels = [type(example)(name) for name in class_names]  # type: ignore[call-arg]
    is_equivalent = list(map(index.find_index, labels)) == list(range(len(class_names)))
    return labels if is_equivalent else list(class_names)


def order_classes(class_ids: Mapping[Hashable, int], row_counts: Mapping[int, int]) -> tuple[int, ...]:
    """Return the class ids in the order of a learner's class indices, for labels that were not declared.

    Of two classes the positive one is second: 1 or True against 0, -1 or False, and otherwise the minority.
    """
    if len(class_ids) > 2:
        return tuple(range(len(class_ids)))
    names = {str(label).lower(): class_id for label, class_id in class_ids.items()}
    positive_ids = [names[name] for name in names.keys() & _POSITIVE_NAMES]
    if len(positive_ids) == 1 and names.keys() <= _POSITIVE_NAMES | _NEGATIVE_NAMES:
        return 1 - positive_ids[0], positive_ids[0]
    return (1, 0) if row_counts.get(0, 0) < row_counts.get(1, 0) else (0, 1)
