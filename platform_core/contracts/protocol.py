"""The contract of evaluation protocols."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from platform_core.component import Component
from platform_core.contracts.learner import Event, Learner, Method
from platform_core.contracts.stream import Stream
from platform_core.errors import Unsupported
from platform_core.fallbacks import collect_fallbacks
from platform_core.schema import Floats, Ints, Schema
from platform_core.threads import get_cpu_time


class Predictions(NamedTuple):
    """A learner's predictions for a group of test rows.

    Attributes:
        y: The true class indices. Rows labelled `NO_LABEL` are not scored.
        proba: The predicted probabilities, of shape (len(y), n_classes).
        rows: The index of each row in the stream.
    """

    y: Ints
    proba: Floats
    rows: Ints


@dataclass
class Trial:
    """The inputs and accumulated measurements of one run of a protocol.

    Attributes:
        learner: The learner, on which `start` has been called.
        stream: The stream to evaluate it on.
        rng: The protocol's random generator, which is independent of the learner's.
        block_rows: The block size to pass to `stream.blocks`.
        cpu_seconds: The CPU time accumulated by `measure_cpu_time`, over all of the learner's threads.
        facts: The protocol's statistics for the run's summary, and the counters of `record_fallback`.
        events: The learner's events at stream indices. A protocol sets it if the learner's own row count
            differs from the stream index.
    """

    learner: Method
    stream: Stream
    rng: np.random.Generator
    block_rows: int
    cpu_seconds: float = 0.0
    facts: dict[str, float] = field(default_factory=dict)
    events: Sequence[Event] | None = None

    def get_events(self) -> Sequence[Event]:
        """Return `events` if the protocol has set it, and otherwise the learner's events."""
        return self.learner.events() if self.events is None else self.events

    @contextmanager
    def measure_cpu_time(self) -> Iterator[None]:
        """Add the context's CPU time to `cpu_seconds`, and its fallback counts to `facts`.

        Wrap every call to the learner in it, and nothing else.
        """
        start_time = get_cpu_time()
        with collect_fallbacks(self.facts):
            yield
        self.cpu_seconds += get_cpu_time() - start_time


class Protocol(Component):
    """Base class of evaluation protocols, which decide when a learner is trained and tested on each row.

    Implement `evaluate`. It must call the learner inside `trial.measure_cpu_time()`.
    """

    kind = "protocol"
    takes: ClassVar[type[Method]] = Learner
    """The learner contract that the protocol requires. Other learners are adapted to it."""
    windowed: ClassVar[bool] = True
    """Whether predictions are scored per window. If False, they are scored together, as a test set."""
    supports_label_times: ClassVar[bool] = False
    """Whether `evaluate` withholds each label until its label time. If False, such streams are skipped."""
    has_immediate_labels: ClassVar[bool] = False
    """Whether each label is learnt before the next row is tested. Runs then record `no_change_accuracy`."""

    def check(self, schema: Schema) -> None:
        """Check that the protocol supports a stream.

        Args:
            schema: The schema of the stream.

        Raises:
            Unsupported: If it does not. The message gives the reason.
        """
        if schema.label_time_column is not None and not self.supports_label_times:
            raise Unsupported(
                f"{self.name} would release labels before their times in {schema.label_time_column!r}. "
                "Use another protocol, or open the stream without label_time_column."
            )

    def identify_split(self, seed: int) -> tuple[str, str] | None:
        """Return the names of the partition of the rows and of its scored part, or None if there is none.

        A learner that was tuned on one part of a partition may be scored on another.

        Args:
            seed: The run's seed.
        """
        return None

    def evaluate(self, trial: Trial) -> Iterator[Predictions]:
        """Train and test the learner.

        Args:
            trial: The started learner, the stream and the run's measurements.

        Yields:
            The predictions for each group of test rows, as soon as they are made.
        """
        raise NotImplementedError
