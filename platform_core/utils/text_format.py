"""Formatting of counts and lists in messages."""

from collections.abc import Iterable


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, which is pluralised unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[object], max_items: int = 3) -> str:
    """Return the first `max_items` of `items`, followed by the number of omitted ones."""
    texts = list(map(str, items))
    return ", ".join(texts[:max_items]) + (
        f" and {len(texts) - max_items:,} more" if len(texts) > max_items else ""
    )
