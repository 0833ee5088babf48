"""Recognises the rows on which a learner was tuned in any other stream, or in that stream's sources."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from platform_core.component import Component
from platform_core.contracts import Protocol, Stream
from platform_core.contracts.stream import RowRange
from platform_core.errors import SpecError
from platform_core.runner.evaluation import count_warmup_rows
from platform_core.runner.row_signatures import (
    PROBE_COUNT,
    RowMatch,
    RowSignature,
    find_signatures,
    list_sources,
)
from platform_core.utils.cancellation import CancelledError


class TuningProvenance(BaseModel):
    """The content of `Component.tuned_on`: the learner's `name` in results, and what tuning used."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    metric: str
    trial_count: int
    streams: list[RowSignature]
    arguments_digest: str = ""
    """The value of `hash_arguments` for the learner that tuning returned."""
    is_modified: bool = False
    """Whether the learner's arguments have changed since. `list_provenances` sets it."""

    def to_summary(self) -> dict[str, Any]:
        """Return the item of `Run.tuning` for this provenance."""
        row_counts = {signature.name: signature.row_count for signature in self.streams}
        summary = {"metric": self.metric, "trial_count": self.trial_count, "row_counts": row_counts}
        return summary | {"is_modified": True} if self.is_modified else summary


def hash_arguments(learner: Component) -> str:
    """Return a short digest of the arguments of `learner`, which tells a modified clone from it."""
    text = json.dumps(learner.to_resolved_dict(), sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def list_provenances(learner: Component) -> list[TuningProvenance]:
    """Return the provenance of `learner` and of each nested learner, as far as they are tuned."""
    try:
        return [_read_provenance(item, item.tuned_on) for item in learner.iter_components() if item.tuned_on]
    except ValidationError as error:
        field_name = ".".join(map(str, error.errors()[0]["loc"]))
        raise SpecError(
            f"{learner.name}: tuned_on has an invalid {field_name}. Copy the whole spec that tuning gave."
        ) from None


def _read_provenance(learner: Component, tuned_on: dict[str, Any]) -> TuningProvenance:
    is_modified = tuned_on.get("arguments_digest") not in (None, hash_arguments(learner))
    return TuningProvenance.model_validate(tuned_on | {"is_modified": is_modified})


class _Occurrence(NamedTuple):
    """The `match` of `signature` in the stream of `rows`, which are scored or are the source of those."""

    signature: RowSignature
    rows: RowRange
    match: RowMatch

    @property
    def offsets(self) -> set[int]:
        return self.match.row_offsets | self.match.column_offsets

    @property
    def is_complete(self) -> bool:
        return any(0 <= offset <= self.match.row_count - self.signature.row_count for offset in self.offsets)

    def find_overlap_stop(self) -> int:
        """Return the index after the last slice of tuning rows that intersects `rows`, or 0 if none does."""
        starts = [offset for offset in self.offsets if offset < self.rows.stop]
        stop = min(max(starts) + self.signature.row_count, self.match.row_count) if starts else 0
        return stop if stop > self.rows.start else 0

    def count_probes(self) -> int:
        return sum(self.rows.start <= index < self.rows.stop for index in self.match.probe_indices)


class OverlapDetector:
    """Finds the tuning rows that `protocol` scores in `stream` after `warmup`. It reads rows on demand."""

    def __init__(self, stream: Stream, protocol: Protocol, warmup: int | str) -> None:
        self._stream = stream
        self._protocol = protocol
        self._warmup = warmup
        self._occurrences: dict[str, list[_Occurrence]] = {}

    @cached_property
    def _ranges(self) -> list[RowRange]:
        """The scored rows, then their sources at any depth."""
        ranges = [RowRange(self._stream, count_warmup_rows(self._stream, self._warmup))]
        for rows in ranges:
            ranges += list_sources(rows)
        return ranges

    def describe_overlap(self, provenances: list[TuningProvenance], seed: int) -> str | None:
        """Return the problem and its remedy if a run with `seed` scores rows in `provenances`, or None."""
        signatures = [signature for provenance in provenances for signature in provenance.streams]
        try:
            self._search_ranges([item for signature in signatures for item in signature.iter_signatures()])
        except CancelledError:
            raise
        except Exception:  # reading the rows raises it again, which fails only this stream's runs
            return None
        # Streams from one generator and seed share some rows at shifted indices. Counting those would refuse
        # every suite that was tuned on its prefixes.
        has_tuned_prefix = any(0 in self._occurrences[item.probes][0].offsets for item in signatures)
        tolerated_count = PROBE_COUNT // 2 if has_tuned_prefix else 0
        overlaps = [
            occurrence
            for signature in signatures
            if not self._is_other_split(signature, seed)
            for occurrence in self._iter_occurrences(signature)
            if occurrence.find_overlap_stop() or occurrence.count_probes() > tolerated_count
        ]
        if not overlaps:
            return None
        overlap = max(overlaps, key=lambda item: (item.rows.stream is self._stream, item.find_overlap_stop()))
        stop = overlap.find_overlap_stop()
        if not (self._protocol.windowed and 0 < stop < overlap.match.row_count):
            remedy = "Use other data"
        elif overlap.rows.stream is self._stream:
            remedy = f"Pass warmup={stop} to score only later rows"
        else:
            remedy = f"Derive it from cut(stream={overlap.rows.stream.label}, start={stop})"
        return f"rows on which it was tuned ({overlap.signature.name}). {remedy}"

    def _search_ranges(self, signatures: list[RowSignature]) -> None:
        if pending := [signature for signature in signatures if signature.probes not in self._occurrences]:
            matches = [find_signatures(rows.stream, pending) for rows in self._ranges]
            for signature, found in zip(pending, zip(*matches, strict=True), strict=True):
                self._occurrences[signature.probes] = [
                    _Occurrence(signature, *item) for item in zip(self._ranges, found, strict=True)
                ]

    def _is_other_split(self, signature: RowSignature, seed: int) -> bool:
        """Return whether the stream has exactly the rows of `signature`, and tuning scored another part."""
        match = self._occurrences[signature.probes][0].match
        is_same_stream = 0 in match.row_offsets and match.row_count == signature.row_count
        return is_same_stream and signature.is_disjoint_split(self._protocol.identify_split(seed))

    def _iter_occurrences(self, signature: RowSignature) -> Iterator[_Occurrence]:
        """Yield the complete occurrences of `signature` or, without any, all of it and of its sources.

        A complete occurrence is exact, whereas the source range of a shuffled stream is the whole source.
        """
        occurrences = self._occurrences[signature.probes]
        if complete_occurrences := [occurrence for occurrence in occurrences if occurrence.is_complete]:
            yield from complete_occurrences
            return
        yield from occurrences
        for source in signature.sources:
            yield from self._iter_occurrences(source)
