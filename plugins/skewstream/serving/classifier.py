"""A learner as a river classifier."""

import logging
import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from river import base

from platform_core import DataError, Floats, Learner, Schema, SpecError, Unsupported, parse_duration
from platform_core.errors import format_suggestion
from platform_core.schema import append_time_feature
from platform_core.utils.serialised_size import measure_serialised_size
from skewstream.bridges.river.encoding import RiverRow, RowEncoder
from skewstream.bridges.river.member import is_supported
from skewstream.bridges.river.values import is_blank
from skewstream.learners.open_columns import find_open_columns
from skewstream.serving.arrival_log import ArrivalLog, build_arrival_log
from skewstream.serving.discovery import SchemaDiscovery
from skewstream.serving.generations import MAX_GENERATIONS, Generation, count_superseded, predict_jointly
from skewstream.serving.labels import (
    LATE_CLASS_REMEDY,
    convert_class_names,
    find_label_index,
    match_labels,
    order_classes,
)
from skewstream.serving.locking import Synchronized
from skewstream.serving.mini_batch import MiniBatchMixin
from skewstream.serving.new_categories import admit_new_codes, encode_new_category
from skewstream.serving.time_encoding import build_row_encoder
from skewstream.tables.vocabulary import TextsByCode, Vocabulary

EncodedRow = tuple[RiverRow, list[Floats], bool, TextsByCode]
"""A copy of a row, its array for each generation, whether it is regular, and the texts of its new categories.

A regular row has exactly the known features, each a finite number or the name of a known category."""


class SkewstreamClassifier(MiniBatchMixin, Synchronized, base.Classifier):  # type: ignore[misc]
    """A thread-safe river classifier that wraps a Skewstream learner. Create one with `to_river`.

    Args:
        learner: The learner. It is cloned, and starts untrained.
        schema: The features and classes. If None, the features are inferred from the rows.
        classes: All labels, with the positive class second in binary classification. If None, labels are
            added as they occur.
        memory: Without `schema`, the number of recent rows that are buffered to train a learner for a new
            feature or class.
        seed: The learner's random seed.

    Raises:
        SpecError: If `memory` is below 1, or `classes` has duplicates or fewer than two labels.
        DataError: If `schema` and `classes` have different class counts.
    """

    def __init__(
        self,
        learner: Learner,
        schema: Schema | None = None,
        classes: Sequence[Hashable] | None = None,
        memory: int = 1000,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if memory < 1:
            raise SpecError(f"memory must be at least 1, got {memory}.")
        if classes is not None and not len(set(classes)) == len(classes) >= 2:
            raise SpecError(f"classes must list two or more different labels, got {list(classes)}.")
        if schema is not None and classes is not None and len(classes) != schema.n_classes:
            raise DataError(f"The schema has {schema.n_classes} classes, but {len(classes)} are given.")
        self.learner = learner
        self.schema = schema
        self.classes = None if classes is None else tuple(classes)
        self.memory = memory
        self.seed = seed
        self._class_ids: dict[Hashable, int] = {label: i for i, label in enumerate(self.classes or ())}
        self._accepts_missing = is_supported(learner, has_missing=True)
        self._discovery = SchemaDiscovery(memory) if schema is None else None
        self._generations: list[Generation] = []
        self.arrival_log: ArrivalLog | None = build_arrival_log(schema, learner)
        self._arrival_view: Learner | None = None
        """Built on first use, and not saved."""
        self._warned_topics: set[Hashable] = set()
        self._last_encoding: EncodedRow | None = None
        """Kept because the row that was predicted last is usually the next to be learnt."""
        self._vocabulary: Vocabulary | None = None
        if schema is not None:
            with suppress(DataError):  # an untrained model can take any labels by position
                indices = match_labels(self.classes or schema.classes, schema.classes)
                schema = replace(schema, classes=tuple(schema.classes[index] for index in indices))
            self._generations = [self._start_generation(schema, build_row_encoder(schema, learner))]
            if self._accepts_missing and (open_names := find_open_columns(learner, schema)):
                self._vocabulary = Vocabulary(frozenset(open_names))
                admit_new_codes(self._generations[0].learner, schema, self._vocabulary)

    def predict_proba_one(self, x: RiverRow, **kwargs: Any) -> dict[Hashable, float]:
        """Return the probability of each known label. A label keeps its type for the life of the model."""
        with self._lock:
            _, arrays, _, new_texts = self._encode_row(x)
            class_ids = self._class_ids
            if self._vocabulary is not None and class_ids:
                with self._vocabulary.activate_texts(new_texts, should_retain=False):
                    proba = self._generations[0].predict_proba(arrays[0])
            elif len(arrays) == 1 and len(class_ids) > 1:
                proba = self._generations[0].predict_proba(arrays[0])
            elif arrays and len(class_ids) > 1:
                proba = predict_jointly(self._generations, arrays)
            else:  # nothing has been learnt, or only one label
                is_boolean = not class_ids and self.schema is None and not self._multiclass
                labels = [False, True] if is_boolean else list(class_ids)
                return {label: 1 / len(labels) for label in labels}
            return {label: proba[class_id] for label, class_id in class_ids.items()}

    def learn_one(self, x: RiverRow, y: Hashable, w: float = 1.0) -> None:
        """Learn row `x` with label `y` and weight `w`. If `y` is None, NaN, "" or "?", `x` has no label.

        If the row awaits its label, `x` may have its id and no feature.
        """
        if not 0 <= w < math.inf:
            raise DataError(f"w must be a finite number of at least 0, got {w!r}.")
        weight = float(w)
        with self._lock:
            # Encoding comes first, so that a faulty row changes nothing.
            encoded = self._encode_row(x) if self.arrival_log is None else self._encode_or_find_row(x)
            if self._vocabulary is None:
                self._learn_encoded_row(encoded, y, weight)
                return
            with self._vocabulary.activate_texts(encoded[-1], should_retain=True):
                self._learn_encoded_row(encoded, y, weight)

    def _learn_encoded_row(self, encoded: EncodedRow, y: Hashable, weight: float) -> None:
        row, arrays, is_regular, _ = encoded
        class_id = self._class_ids.get(y)
        is_new_label = class_id is None
        if self.arrival_log is not None:
            self._learn_tracked_row(self.arrival_log, row, arrays[0], y, weight)
            return
        if is_new_label and is_blank(y):
            self._process_unlabelled_row(arrays)
            return
        if not weight:
            return
        if class_id is None:
            class_id = self._resolve_label(y)
        if len(arrays) == 1:
            self._generations[0].learn_row(arrays[0], class_id, weight)
        elif arrays:
            self._learn_jointly(arrays, class_id, weight)
        if (discovery := self._discovery) is not None:
            is_checkpoint = discovery.add_row(row, class_id, weight, is_regular)
            if is_checkpoint or is_new_label or not is_regular:
                self._update_schema(discovery, row, is_checkpoint or is_new_label)

    def _learn_tracked_row(
        self, log: ArrivalLog, row: RiverRow, array: Floats, label: Hashable, weight: float
    ) -> None:
        class_id = self._class_ids.get(label)
        is_labelled = class_id is not None or not is_blank(label)
        if is_labelled and not weight:
            return
        if is_labelled and class_id is None:
            class_id = self._resolve_label(label)
        ids = [self._get_row_id(row)]
        with log.track_rows(
            array[None], ids, np.array([is_labelled]), lambda _: "", self._warn_once
        ) as matched:
            if class_id is not None and not matched.is_learnt[0]:
                self._generations[0].learn_row(matched.rows[0], class_id, weight)
            elif not matched.is_repeat[0]:
                self._process_unlabelled_row([array])

    def _process_unlabelled_row(self, arrays: list[Floats]) -> None:
        for generation, array in zip(self._generations, arrays, strict=True):
            if not self._has_late_labels:
                generation.learner.observe_one(array)
            elif generation.learner.tracks_arrivals:
                self._get_arrival_view().observe_one(array)

    def is_repeated_row(self, x: RiverRow, y: Hashable) -> bool:
        """Return whether the row `x`, with label `y` or None, has arrived before."""
        with self._lock:
            if self.arrival_log is None:
                return False
            row, arrays, _, _ = self._encode_or_find_row(x)
            return self.arrival_log.is_repeat(arrays[0], self._get_row_id(row), not is_blank(y))

    @property
    def skipped_label_count(self) -> int:
        """The number of labels that were skipped because the model had already learnt one for their id."""
        return 0 if self.arrival_log is None else self.arrival_log.skipped_label_count

    def _encode_or_find_row(self, x: RiverRow) -> EncodedRow:
        """As `_encode_row`, but return the recorded row if `x` has an id and no feature."""
        if self.arrival_log is None or not self.has_only_ids(x.keys()):
            return self._encode_row(x)
        return x, list(self.arrival_log.find_rows([self._get_row_id(x)], lambda _: "")), False, {}

    def _get_row_id(self, row: RiverRow) -> Any:
        return row.get(self.schema.id_column) if self.schema and self.schema.id_column else None

    def set_max_time_gap(self, duration: str) -> None:
        """Accept rows up to `duration`, such as "90D", after the latest time. The limit is not saved."""
        try:
            seconds = parse_duration(duration)
        except ValueError as error:
            raise SpecError(f"The maximum time gap is invalid: {error}") from None
        with self._lock:
            if self.arrival_log is not None:
                self.arrival_log.time_gap_override = seconds

    def adopt_learner(self, trained: Learner) -> None:
        """Continue from `trained`, which was trained on rows of `self.schema`. It is not copied."""
        assert self.schema is not None
        self._generations[0].learner = trained
        admit_new_codes(trained, self.schema, self._vocabulary)
        self._arrival_view = None
        if self.arrival_log is not None:
            self.arrival_log.is_complete = False
        self._class_ids = {name: index for index, name in enumerate(self.schema.classes)}

    def replace_labels(self, labels: Sequence[Hashable]) -> None:
        """Use `labels` for the classes of the same names, as the number 1 for "1"."""
        with self._lock:
            names = {class_id: str(label) for label, class_id in self._class_ids.items()}
            class_ids = [class_id for class_id in self._generations[-1].class_ids if class_id in names]
            indices = match_labels(labels, [names[class_id] for class_id in class_ids])
            self._class_ids = {label: class_ids[i] for label, i in zip(labels, indices, strict=True)}
            self.classes = tuple(labels)

    @property
    def has_labels(self) -> bool:
        """False until a label has been learnt or declared."""
        return bool(self._class_ids)

    def get_schema(self) -> Schema | None:
        """Return the features and classes so far, or None if the model knows none."""
        with self._lock:
            if self.schema is not None or not self._generations:
                return self.schema
            return Schema(self._generations[-1].encoder.features, tuple(map(str, self._class_ids)))

    def size_bytes(self) -> int | None:
        """Return the size of the learner's state in bytes, or None if the learner does not report it."""
        with self._lock:
            sizes = [generation.learner.size_bytes() for generation in self._generations]
        return None if None in sizes else sum(filter(None, sizes))

    def _encode_row(self, x: RiverRow) -> EncodedRow:
        """Return `x` encoded for each generation, or raise `DataError`."""
        try:
            if self._last_encoding is not None and type(x) is dict and self._last_encoding[0] == x:
                return self._last_encoding
        except TypeError, ValueError:  # `pandas.NA` and arrays have no truth value
            pass
        row = dict(x)
        generations = self._generations
        if len(generations) == 1 and (array := generations[0].encoder.encode_regular_row(row)) is not None:
            self._last_encoding = row, [array], len(row) == len(array), {}
            return self._last_encoding
        arrays = [generation.encoder.encode_row(row) for generation in generations]
        new_texts: TextsByCode = {}
        if arrays and _has_missing(arrays[-1]):
            arrays = self._encode_incomplete_row(row, arrays, new_texts)
        self._last_encoding = row, arrays, False, new_texts
        return self._last_encoding

    def _encode_incomplete_row(
        self, row: RiverRow, encoded_rows: list[Floats], new_texts: TextsByCode
    ) -> list[Floats]:
        """Refuse or report absent features and new categories. Those of open columns go to `new_texts`."""
        encoder = self._generations[-1].encoder
        is_provisional = self._discovery is not None and self._discovery.row_count < self.memory
        if self.schema is not None:
            row = self._match_feature_names(row, encoder.keys)
            encoded_rows = [encoder.encode_row(row)]
        elif not is_provisional and row.keys().isdisjoint(encoder.keys):
            self._warn_once("keys", "A row has none of the known features, so all count as missing.")
        if not self._accepts_missing:
            # While the schema is provisional, a row with a new category is learnt again later.
            unknown_index = 0 if is_provisional else math.nan
            encoded_rows = [each.encoder.encode_row(row, unknown_index) for each in self._generations]
            if _has_missing(encoded_rows[-1]):
                key = encoder.keys[np.isnan(encoded_rows[-1]).argmax()]
                raise DataError(
                    f"{key!r} is missing or has a new category, which {self.learner} cannot take."
                )
        elif self.schema is not None:
            for key, name in encoder.list_unknown_categories(row):
                if self._vocabulary is not None and key in self._vocabulary.column_names:
                    encoded_rows[0][encoder.keys.index(key)] = encode_new_category(row[key], new_texts)
                else:
                    message = f"{key!r} has the new category {name!r}: it counts as missing."
                    self._warn_once(("category", key), message)
        return encoded_rows

    def _match_feature_names(self, row: RiverRow, names: Sequence[Hashable]) -> RiverRow:
        """Return `row` with its keys as the text that a schema has, as "0" for a DataFrame's column 0."""
        row = {**{str(key).strip(): value for key, value in row.items()}, **row}
        absent_names = [name for name in names if name not in row]
        if row and len(absent_names) == len(names):
            key = str(next(iter(row)))
            raise DataError(
                f"No key of the row is a feature: it has {key!r}. {format_suggestion(key, map(str, names))}"
            )
        for name in absent_names:
            self._warn_once(("absent", name), f"A row lacks the feature {name!r}, which counts as missing.")
        return row

    def _resolve_label(self, label: Hashable) -> int:
        """Return the class id of a `label` that is not a key of `_class_ids`, adding its class if allowed."""
        known = list(self._class_ids or (self.schema.classes if self.schema else ()))
        index = find_label_index(known, label)
        if index is None and (self.classes or self.schema):
            raise DataError(f"{label!r} is not one of the classes {known}. {LATE_CLASS_REMEDY}")
        if index is None:
            return self._add_class(label)
        if not self._class_ids:  # the first label sets the type of all
            labels = convert_class_names(list(map(str, known)), label)
            labels[index] = label
            self._class_ids = {each: class_id for class_id, each in enumerate(labels)}
            return index
        self._warn_once(
            "label",
            f"The label {label!r} is learnt as {known[index]!r}, which is what predictions return. "
            "Pass classes=[...] to to_river to choose the labels' type.",
        )
        return self._class_ids[known[index]]

    def _add_class(self, label: Hashable) -> int:
        class_count = len(self._class_ids) + 1
        if class_count > 2 and not is_supported(self.learner, class_count=class_count):
            raise Unsupported(f"{self.learner} takes two classes only, and {label!r} is a third.")
        if class_count == 1 and isinstance(label, bool | np.bool_):
            self._class_ids = {False: 0, True: 1}
        return self._class_ids.setdefault(label, len(self._class_ids))

    def _learn_jointly(self, arrays: list[Floats], class_id: int, weight: float) -> None:
        superseded_count = count_superseded(self._generations, arrays, class_id)
        for generation, array in zip(self._generations, arrays, strict=True):
            generation.learn_row(array, class_id, weight)
        if superseded_count:
            self._set_generations(self._generations[superseded_count:])

    def _update_schema(self, discovery: SchemaDiscovery, row: RiverRow, should_review: bool) -> None:
        """Start a generation if the newly learnt `row` calls for one or, if `should_review`, any row does."""
        if not self._generations:
            self._set_generations([self._train_generation(discovery, discovery.infer_encoder())])
            return
        newest = self._generations[-1]
        if discovery.holds_every_row:
            if should_review and (
                self._order_classes(discovery) != newest.class_ids
                or discovery.has_unknown_values(newest.encoder)
            ):
                self._set_generations([self._train_generation(discovery, discovery.infer_encoder())])
            return
        if should_review and self._order_classes(discovery) != newest.class_ids:
            encoder = discovery.infer_encoder(newest.encoder) if self._accepts_missing else newest.encoder
            self._add_generation(self._train_generation(discovery, encoder))
            return
        if discovery.count_unknown_values(row, newest.encoder):
            if self._accepts_missing:
                encoder = discovery.infer_encoder(newest.encoder)
                self._add_generation(self._train_generation(discovery, encoder, newest.class_ids))
            else:
                self._warn_once(
                    "late", f"{self.learner} cannot take missing values, so it ignores late features."
                )

    def _order_classes(self, discovery: SchemaDiscovery) -> tuple[int, ...]:
        if self.classes is not None:
            return tuple(map(self._class_ids.__getitem__, self.classes))
        return order_classes(self._class_ids, discovery.buffer.count_classes())

    def _add_generation(self, generation: Generation) -> None:
        self._set_generations([*self._generations[: MAX_GENERATIONS - 1], generation])

    def _set_generations(self, generations: list[Generation]) -> None:
        self._generations = generations
        self._last_encoding = None

    def _train_generation(
        self, discovery: SchemaDiscovery, encoder: RowEncoder, class_ids: Sequence[int] = ()
    ) -> Generation:
        class_ids = class_ids or self._order_classes(discovery)
        schema = Schema(encoder.features, tuple(map(str, range(len(class_ids)))))
        generation = self._start_generation(schema, encoder, class_ids)
        for row, class_id, weight in discovery.buffer.list_examples():
            try:
                encoded_row = encoder.encode_row(row)
            except DataError:  # the row was buffered before the type of its feature was known
                continue
            if self._accepts_missing or not _has_missing(encoded_row):
                generation.learn_row(encoded_row, class_id, weight)
        return generation

    def _start_generation(
        self, schema: Schema, encoder: RowEncoder, class_ids: Sequence[int] = ()
    ) -> Generation:
        schema = replace(schema, has_missing=self._accepts_missing or schema.has_missing)
        learner = self.learner.clone()
        learner.check(schema)
        learner.start(
            append_time_feature(schema) if learner.uses_time else schema, np.random.default_rng(self.seed)
        )
        return Generation(learner, encoder, class_ids or range(schema.n_classes))

    def _warn_once(self, topic: Hashable, message: str) -> None:
        if topic not in self._warned_topics:
            self._warned_topics.add(topic)
            logging.getLogger("skewstream").warning("%s", message)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            self._last_encoding = None  # the caller's row may hold any object
            return super().__getstate__() | {"_warned_topics": set(), "_arrival_view": None}

    @property
    def _raw_memory_usage(self) -> int:
        """river's own measure would traverse numba's compiler, and fail on its dead weak references."""
        return self.size_bytes() or measure_serialised_size(self) or 0

    @property
    def _multiclass(self) -> bool:
        return is_supported(self.learner, class_count=3)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from platform_core.registry import get_default_registry

        yield {"learner": get_default_registry().build_component(Learner, "naive_bayes")}

    def _unit_test_skips(self) -> set[str]:
        """A learner that cannot take missing values is exempt from the checks that drop features."""
        checks = ("emerging", "disappearing", "radically_disappearing")
        skipped_checks = {
            "check_learn_many_matches_learn_one",
            *(f"check_{name}_features" for name in checks),
        }
        return set() if self._accepts_missing else skipped_checks

    def __str__(self) -> str:
        return self.learner.spec


def _has_missing(encoded_row: Floats) -> bool:
    return math.isnan(sum(encoded_row.tolist()))  # several times quicker than NumPy on a short row
