"""Finds the features and classes of a served model that has no schema."""

from collections import Counter
from collections.abc import Hashable

from skewstream.bridges.river.encoding import RiverRow, RowEncoder
from skewstream.bridges.river.values import is_missing, to_plain_value
from skewstream.serving.replay import Example, ReplayBuffer

MIN_OCCURRENCES = 10
"""How many labelled rows must have a late feature or category before a generation is started for it."""
MAX_TRACKED_VALUES = 10_000
MAX_BACKOFF = 16


class SchemaDiscovery:
    """Keeps the latest `memory` rows, and decides when they call for a new schema."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.buffer = ReplayBuffer(memory)
        self.row_count = 0
        self._occurrences: Counter[tuple[Hashable, str | None]] = Counter()
        self._next_extension_row = 0
        self._backoff = 1

    @property
    def holds_every_row(self) -> bool:
        """Whether a new learner can be trained on all that the current one has learnt."""
        return self.row_count <= self.memory

    def add_row(self, row: RiverRow, class_id: int, weight: float, is_regular: bool = False) -> bool:
        """Keep `row`, which must not be modified afterwards. If `is_regular`, it has only plain values.

        Return whether to infer the schema again. Doing so at each doubling keeps the total cost linear.
        """
        if not is_regular:
            row = {key: to_plain_value(value) for key, value in row.items()}
        self.buffer.add_example(tuple.__new__(Example, (row, class_id, weight)))  # skips a Python call
        self.row_count += 1
        return self.row_count <= self.memory and (
            self.row_count == self.memory or self.row_count.bit_count() == 1
        )

    def count_unknown_values(self, row: RiverRow, encoder: RowEncoder) -> bool:
        """Count the features and categories of `row` that `encoder` lacks. Return whether to extend it."""
        unknown = _list_unknown_values(row, encoder)
        if len(self._occurrences) > MAX_TRACKED_VALUES:  # an identifier has a new value in every row
            self._occurrences = Counter(dict(self._occurrences.most_common(MAX_TRACKED_VALUES // 10)))
        self._occurrences.update(unknown)
        if self.row_count < self._next_extension_row:
            return False
        if all(self._occurrences[value] < MIN_OCCURRENCES for value in unknown):
            return False
        # Each extension replays the buffer, so a stream of ever new values must not cause many.
        self._next_extension_row = self.row_count + self._backoff * self.memory
        self._backoff = min(2 * self._backoff, MAX_BACKOFF)
        self._occurrences.clear()
        return True

    def has_unknown_values(self, encoder: RowEncoder) -> bool:
        """Whether a row in the buffer has a feature or category that `encoder` lacks."""
        return any(_list_unknown_values(example.row, encoder) for example in self.buffer.latest)

    def infer_encoder(self, base: RowEncoder | None = None) -> RowEncoder:
        """Return an encoder for the features of `base` and of the rows in the buffer."""
        rows = [
            {key: value for key, value in example.row.items() if not is_missing(value)}
            for example in self.buffer.latest
        ]
        # Keys are sorted, since their order in a dict means nothing in river. A learner needs one feature.
        keys = sorted({key for row in rows for key in row}, key=repr) or ([] if base else [None])
        return (base or RowEncoder((), {})).extend_features([dict.fromkeys(keys), *rows])


def _list_unknown_values(row: RiverRow, encoder: RowEncoder) -> list[tuple[Hashable, str | None]]:
    """Return a key and None for each new feature of `row`, and a key and a name for each new category."""
    features = [(key, None) for key in row.keys() - encoder.keys if not is_missing(row[key])]
    return [*features, *encoder.list_unknown_categories(row)]
