"""Prequential evaluation with a fixed label delay (verification latency)."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from platform_core import Predictions, Schema, Trial, Unsupported, parse_duration
from platform_core.durations import NonNegativeRowCountOrDuration
from skewstream.fast.model import Model, Row
from skewstream.fast.queues import RowQueue
from skewstream.protocols.label_policy import LabelPolicy, LabelPolicyProtocol
from skewstream.protocols.timed_labels import evaluate_with_timed_labels

_MAX_DELAY_ROWS = 10**9


class DelayedLabelPolicy(LabelPolicy):
    """Queues each row, and releases it after `delay` further rows have been tested."""

    delay: int
    pending_rows: RowQueue

    def __init__(self, schema: Schema, inner: Model, delay: int) -> None:
        super().__init__(schema, inner)
        self.delay = delay
        self.pending_rows = RowQueue(schema.n_features)

    def _handle_row(self, x: Row, y: int) -> None:
        queue = self.pending_rows
        queue.push_row(x.values, y, 1.0, 0)
        if queue.get_size() > self.delay:
            self.release_row(queue.get_row(queue.first), queue.get_record(queue.first).label)
            queue.first += 1


class DelayedLabels(LabelPolicyProtocol):
    """Test each instance as it arrives, but train on it only after `delay`: a row count or a duration."""

    family = "label access: no or late labels"
    paper = "Aguiar, Krawczyk & Cano (2024)"
    supports_label_times = True

    delay: Annotated[
        NonNegativeRowCountOrDuration,
        Field(description='Label delay, in instances or as a duration such as "3D"; 0 for no delay.'),
    ] = 100

    def validate(self) -> None:
        if isinstance(self.delay, int) and self.delay > _MAX_DELAY_ROWS:
            raise ValueError(f"delay must be at most {_MAX_DELAY_ROWS:,} instances, got {self.delay:,}.")

    def check(self, schema: Schema) -> None:
        if isinstance(self.delay, str) and schema.time_column is None:
            raise Unsupported(f"delay={self.delay!r} is a duration, but this stream has no time_column.")
        if isinstance(self.delay, int) and schema.label_time_column is not None:
            raise Unsupported(
                f'With a label_time_column, delay must be a duration such as "3D", got {self.delay}.'
            )

    def evaluate(self, trial: Trial) -> Iterator[Predictions]:
        if isinstance(self.delay, str):
            return evaluate_with_timed_labels(trial, parse_duration(self.delay))
        return super().evaluate(trial)

    @property
    def lag(self) -> int:
        return int(self.delay)

    def build_policy(self, schema: Schema, model: Model) -> LabelPolicy:
        return DelayedLabelPolicy(schema, model, self.lag)
