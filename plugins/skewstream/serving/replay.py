"""The rows that a served model keeps, to train a learner for a wider schema."""

from collections import Counter, deque
from typing import NamedTuple

from skewstream.bridges.river.encoding import RiverRow

MIN_ROWS_PER_CLASS = 50


class Example(NamedTuple):
    row: RiverRow
    class_id: int
    weight: float


class ReplayBuffer:
    """The latest `capacity` examples, and older ones of any class that is rare among those."""

    def __init__(self, capacity: int) -> None:
        self.latest: deque[Example] = deque(maxlen=capacity)
        self._evicted_by_class: dict[int, deque[Example]] = {}

    def add_example(self, example: Example) -> None:
        latest = self.latest
        if len(latest) == latest.maxlen:
            oldest = latest[0]
            try:
                self._evicted_by_class[oldest.class_id].append(oldest)
            except KeyError:
                self._evicted_by_class[oldest.class_id] = deque([oldest], MIN_ROWS_PER_CLASS)
        latest.append(example)

    def count_classes(self) -> Counter[int]:
        return Counter(example.class_id for example in self.latest)

    def list_examples(self) -> list[Example]:
        """Return the latest examples in order, with the older ones spread evenly among them.

        An adaptive learner would forget a class whose examples all came first.
        """
        counts = self.count_classes()
        groups = [list(self.latest)]
        for class_id, evicted in self._evicted_by_class.items():
            if (shortfall := MIN_ROWS_PER_CLASS - counts[class_id]) > 0:
                groups.append(list(evicted)[-shortfall:])
        positioned = [
            ((index + 0.5) / len(group), example) for group in groups for index, example in enumerate(group)
        ]
        return [example for _, example in sorted(positioned, key=lambda pair: pair[0])]
