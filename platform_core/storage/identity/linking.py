"""Connected components of items that share keys."""

from collections.abc import Hashable, Iterable


def label_components(keys_by_item: Iterable[Iterable[Hashable]]) -> list[int]:
    """Return, for each item, the index of the first item connected to it by a chain of shared keys."""
    parents: list[int] = []
    first_item_by_key: dict[Hashable, int] = {}

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for index, keys in enumerate(keys_by_item):
        parents.append(index)
        for key in keys:
            roots = find_root(index), find_root(first_item_by_key.setdefault(key, index))
            parents[max(roots)] = min(roots)
    return [find_root(index) for index in range(len(parents))]
