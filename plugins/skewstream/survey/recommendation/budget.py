"""Parses time budgets, and scales a learner's cost to another number of features and classes."""

import re

from platform_core import SpecError
from skewstream.survey.recommendation.profile import NUMBER_PATTERN, StreamTraits

_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "µs": 1.0, "μs": 1.0, "ms": 1e3, "s": 1e6, "min": 6e7, "h": 3.6e9}
_BUDGET = re.compile(rf"({NUMBER_PATTERN})\s*(/?)\s*({'|'.join(_MICROSECONDS)})")
_FIXED_WORK = 20
"""The fixed cost per instance, in units of the cost of one feature of one class."""


def parse_budget(budget: object) -> float:
    """Return the microseconds per instance for `budget`, a time ("20us") or a rate ("50,000/s")."""
    match = _BUDGET.fullmatch(str(budget)[:100].strip().lower())
    if not match or not 0 < (number := float(match[1].replace(",", ""))) < 1e100:
        raise SpecError(
            "budget must be a time per instance, as in 20us or 1.5ms, or a rate, as in 50000/s; "
            f"got {budget!r:.80}."
        )
    return _MICROSECONDS[match[3]] / number if match[2] else _MICROSECONDS[match[3]] * number


def compute_cost_factor(query: StreamTraits, measured: StreamTraits) -> float:
    """Return the cost on `query` divided by the cost on `measured`.

    Most of a tree's cost is proportional to the number of features times the number of classes.
    """
    if measured.features is None or measured.classes is None:
        return 1.0
    work = (query.features or measured.features) * (query.classes or measured.classes)
    return (_FIXED_WORK + work) / (_FIXED_WORK + measured.features * measured.classes)
