"""The label budget rule that protocols and learners share."""

from skewstream.fast.jit import inline


@inline
def can_afford(queried_count: int, seen_count: int, budget: float, warm_up: int) -> bool:
    """Return whether one more label fits the budget: 1 per row for `warm_up` rows, then `budget` per row."""
    allowance = min(seen_count, warm_up) + budget * max(seen_count - warm_up, 0)
    return queried_count + 1 <= allowance + 1e-9  # 0.29 × 100 is just under 29
