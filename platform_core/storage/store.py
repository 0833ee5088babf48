"""The result store: a directory with one Parquet file per run, written atomically and without pickles."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from platform_core.errors import StoreError
from platform_core.runner.scoring import Columns
from platform_core.storage.atomic_write import PARTIAL_FILE_PATTERN, replace_atomically
from platform_core.storage.experiment_record import ExperimentRecord
from platform_core.storage.run_record import Run

if TYPE_CHECKING:  # a study without a store does not pay for the import
    import pyarrow as pa

STORE_FORMAT = 2
"""Format 1 lacks `Run.warmup` and the fields from `fingerprints` on: see `identity.format_1`."""
_PREDICTIONS_DIRECTORY = "_predictions"  # Parquet readers skip names that start with an underscore
_EXPERIMENTS_DIRECTORY = "_experiments"
_TRIALS_DIRECTORY = "_trials"
_RUN_FILE_PATTERN = "*-*.parquet"
_METADATA_KEY = b"PANDAS_ATTRS"  # pandas shows this as DataFrame.attrs
_NAME_COLUMNS = ("stream", "learner", "seed")
_PARTIAL_FILE_MAX_AGE_SECONDS = 3600
log = logging.getLogger("skewstream")


class DamagedRunError(StoreError):
    """A run's file is unreadable or fails its checksum."""


class Store:
    """The run records in `directory`.

    A run's file is `<slot>-<key>.parquet`. Its rows are the windows and its metadata holds the other fields,
    so pandas can read it. Its predictions, if they are kept, are in `_predictions/<key>.parquet`. Each
    experiment's record is `_experiments/<id>.json`. The runs of tuning trials form a store of their own in
    `_trials`, so that they never enter a comparison.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).expanduser().absolute()
        self.predictions_directory = self.directory / _PREDICTIONS_DIRECTORY
        self.experiments_directory = self.directory / _EXPERIMENTS_DIRECTORY
        self.trials_directory = self.directory / _TRIALS_DIRECTORY

    def create_directory(self, with_predictions: bool = False) -> None:
        """Create the directory, and delete the temporary files that killed processes left in it."""
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            if with_predictions:
                self.predictions_directory.mkdir(exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot create the store {self.directory}: {error.strerror}.") from None
        directories = self.directory, self.predictions_directory, self.experiments_directory
        for partial_file in (path for parent in directories for path in parent.glob(PARTIAL_FILE_PATTERN)):
            with suppress(OSError):
                if partial_file.stat().st_mtime < time.time() - _PARTIAL_FILE_MAX_AGE_SECONDS:
                    partial_file.unlink()

    def save_run(self, run: Run) -> Run:
        """Write `run` atomically, and return a copy that reads its windows from disk."""
        import pyarrow.parquet as pq

        path = self.get_run_path(run)
        windows = run.windows()
        try:
            with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
                pq.write_table(_build_table(run, windows), file, write_page_checksum=True)
            if run.status == "ok":
                path.with_name(f"unfinished-{path.name}").unlink(missing_ok=True)
        except OSError as error:
            raise self._build_write_error(error) from None
        return Run(
            **run.to_header(),
            predictions_path=run.predictions_path,
            windows=partial(_read_windows, path) if windows else dict,
        )

    def get_run_path(self, run: Run) -> Path:
        """Return the path of the file of `run`.

        An unfinished run has a prefix, so that it never replaces a finished one. It also sorts last, because
        pandas takes the schema from the first file.
        """
        prefix = "" if run.status == "ok" else "unfinished-"
        return self.directory / f"{prefix}{_compute_checksum(run.slot)}-{run.key}.parquet"

    def count_runs(self) -> int:
        """Return the number of run files, without reading them."""
        return len(list(self.directory.glob(_RUN_FILE_PATTERN)))

    def load_runs(self, report_damage: Callable[[str], object] = log.warning) -> list[Run]:
        """Return every readable record, oldest first. `report_damage` gets a message per damaged file."""
        if not self.directory.is_dir():
            raise StoreError(f"There is no store at {self.directory}.")
        runs = []
        for path in self.directory.glob(_RUN_FILE_PATTERN):
            try:
                runs.append(_read_run(path))
            except DamagedRunError as damage:
                if path.exists():  # otherwise another study has just replaced an unfinished run
                    report_damage(f"{damage} It is ignored; running its experiment replaces it.")
        return sorted(runs, key=lambda run: run.finished)

    def save_experiment(self, record: ExperimentRecord) -> None:
        """Write `record` atomically, unless it is already the most recently written one."""
        path = self.get_experiment_path(record)
        try:
            paths = self.experiments_directory.glob("*.json")
            if path == max(paths, key=lambda other: other.stat().st_mtime_ns, default=None):
                with suppress(ValueError):  # a damaged file is replaced
                    _read_experiment(path)
                    return
            self.experiments_directory.mkdir(exist_ok=True)
            with replace_atomically(path) as temporary_path:
                temporary_path.write_text(json.dumps(asdict(record), indent=1), "ascii")
        except OSError as error:
            raise self._build_write_error(error) from None

    def get_experiment_path(self, record: ExperimentRecord) -> Path:
        """Return the path of the file of `record`."""
        return self.experiments_directory / f"{record.id}.json"

    def load_experiments(
        self, report_damage: Callable[[str], object] = log.warning
    ) -> list[ExperimentRecord]:
        """Return every readable experiment, oldest first. `report_damage` gets a message per damaged file."""
        records = []
        for path in self.experiments_directory.glob("*.json"):
            try:
                records.append(_read_experiment(path))
            except OSError, ValueError:
                report_damage(f"{path} is damaged and is ignored. The runs of its experiment are unaffected.")
        return sorted(records, key=lambda record: record.started)

    def _build_write_error(self, error: OSError) -> StoreError:
        return StoreError(f"Cannot write to the store {self.directory}: {error.strerror or error}.")

    @staticmethod
    def is_intact(run: Run) -> bool:
        """Return whether the windows of `run` are readable, and log a warning if not."""
        try:
            run.windows()
        except DamagedRunError as damage:
            log.warning("%s It is computed again.", damage)
            return False
        return True


def get_predictions_path(directory: Path, key: str) -> Path:
    """Return the path in `directory` of the predictions of the run with `key`."""
    return directory / f"{key}.parquet"


def _compute_checksum(data: object, windows: Columns | None = None) -> str:
    digest = hashlib.sha256(json.dumps(data).encode())
    for name, values in (windows or {}).items():
        digest.update(name.encode() + values.tobytes())
    return digest.hexdigest()[:16]


def _build_table(run: Run, windows: Columns) -> pa.Table:
    import pyarrow as pa

    n_windows = len(windows.get("instance", ()))
    columns = {name: _repeat_string(getattr(run, name), n_windows) for name in ("stream", "learner")}
    numbers = {"seed": np.full(n_windows, run.seed), **windows}
    columns |= {name: _to_arrow(values) for name, values in numbers.items()}
    header = run.to_header()
    checksums = {"checksum": _compute_checksum(header), "windows_checksum": _compute_checksum(None, windows)}
    metadata = {"format": STORE_FORMAT, **checksums, "run": header}
    return pa.table(columns, metadata={_METADATA_KEY: json.dumps(metadata)})


def _to_arrow(values: NDArray[Any]) -> pa.Array:
    """Convert `values` through buffers, since `pa.array` imports pandas and would delay the first saves."""
    import pyarrow as pa

    flat = np.ascontiguousarray(values).ravel()
    array = pa.Array.from_buffers(pa.from_numpy_dtype(flat.dtype), flat.size, [None, pa.py_buffer(flat)])
    if values.ndim == 1:
        return array
    return pa.ListArray.from_arrays(
        _to_arrow(np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]), array
    )


def _repeat_string(text: str, count: int) -> pa.Array:
    import pyarrow as pa

    encoded = text.encode(errors="replace")
    offsets = np.arange(count + 1, dtype=np.int64) * len(encoded)
    return pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(encoded * count))


@cache
def _get_experiment_adapter() -> TypeAdapter[ExperimentRecord]:
    return TypeAdapter(ExperimentRecord)


def _read_experiment(path: Path) -> ExperimentRecord:
    return _get_experiment_adapter().validate_python(json.loads(path.read_bytes()))


def _read_run(path: Path) -> Run:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        metadata: dict[str, Any] = json.loads(pq.read_metadata(path).metadata[_METADATA_KEY])
        if metadata["format"] > STORE_FORMAT:
            raise StoreError(
                f"{path} has store format {metadata['format']}, but this version reads up to {STORE_FORMAT}. "
                "Upgrade Skewstream to open it."
            )
        if metadata["checksum"] != _compute_checksum(metadata["run"]):
            raise ValueError("checksum mismatch")
        if metadata["run"]["status"] != "ok":
            return Run(**metadata["run"])
        predictions_path = get_predictions_path(path.parent / _PREDICTIONS_DIRECTORY, metadata["run"]["key"])
        return Run(
            **metadata["run"],
            predictions_path=predictions_path if predictions_path.is_file() else None,
            windows=partial(_read_windows, path),
        )
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedRunError(f"{path} is damaged or is not a run ({type(error).__name__}).") from error


def _read_windows(path: Path) -> Columns:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            expected = json.loads(file.metadata.metadata[_METADATA_KEY])["windows_checksum"]
            table = file.read(use_threads=False).drop_columns(list(_NAME_COLUMNS))
        windows = {name: _to_numpy(table[name].combine_chunks()) for name in table.column_names}
        if _compute_checksum(None, windows) != expected:
            raise ValueError("checksum mismatch")
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedRunError(f"{path} is damaged ({type(error).__name__}).") from error
    return windows


def _to_numpy(column: pa.Array) -> Any:
    import pyarrow as pa

    return (
        column.flatten().to_numpy().reshape(len(column), -1)
        if pa.types.is_list(column.type)
        else column.to_numpy()
    )
