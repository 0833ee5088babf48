"""Saving and loading models.

A format 2 file has a line with the format number, a line with the SHA-256 digest of all that follows, a line
of JSON metadata, and the payload. A format 1 file has a line with the release number, and a pickle.
"""

import hashlib
import json
import os
import pickle
import re
import shutil
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from sysconfig import get_python_version
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from platform_core import StoreError
from platform_core.errors import describe_error
from platform_core.storage.atomic_write import replace_atomically
from skewstream.serving.locking import Synchronized
from skewstream.serving.migration_table import MIGRATIONS
from skewstream.serving.object_graph import ForeignObjectError, decode_graph, encode_graph
from skewstream.serving.pickling import decode_pickle, encode_pickle
from skewstream.serving.state import StateRestorer

FORMAT_VERSION = 2
_FORMAT_1_SIGNATURE = b"Skewstream model 0.1.0"
_FORMAT_1_METADATA = {"payload": "pickle", "migration_count": 0, "field_names": {}}
_SIGNATURE_PREFIX = b"Skewstream model format "
_MAX_SIGNATURE_BYTES = 64
_CHECKSUM_LINE_BYTES = 2 * hashlib.sha256().digest_size + 1


def save_model(model: object, path: str | os.PathLike[str]) -> None:
    """Write a model to a file atomically: if the write fails, an existing file is unchanged.

    Args:
        model: A learner, or a classifier from `to_river`.
        path: The output file.

    Raises:
        StoreError: If `model` cannot be serialized or `path` cannot be written.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from skewstream import to_river
        >>> with TemporaryDirectory() as directory:
        ...     save_model(to_river("naive_bayes", classes=["no", "yes"]), f"{directory}/model")
        ...     load_model(f"{directory}/model").classes
        ('no', 'yes')
    """
    target = Path(path).expanduser()
    try:
        with replace_atomically(target) as temporary_path, temporary_path.open("w+b") as file:
            file.write(b"%s%d\n" % (_SIGNATURE_PREFIX, FORMAT_VERSION))
            checksum_start = file.tell()
            content_start = file.seek(checksum_start + _CHECKSUM_LINE_BYTES)
            _write_content(model, file, temporary_path.parent)
            file.seek(content_start)
            checksum_line = _compute_checksum_line(file)
            file.seek(checksum_start)
            file.write(checksum_line)
    except (OSError, TypeError, pickle.PicklingError) as error:
        reason = getattr(error, "strerror", None) or describe_error(error)
        raise StoreError(f"Cannot save the model to {target}: {reason}.") from error


def load_model(path: str | os.PathLike[str], *, allow_pickle: bool = True) -> Any:
    """Read a model that this or an earlier release saved. See `save_model` for an example.

    A built-in learner in a format 2 file is not unpickled. A format 1 file is, and so is a model that holds a
    plugin's or a notebook's objects. Unpickling can run arbitrary code.

    Args:
        path: A file written by `save_model`.
        allow_pickle: If False, reject a file that requires unpickling.

    Returns:
        The model, ready to predict and to continue learning.

    Raises:
        StoreError: If the file is unreadable, corrupt or incompatible, or is a rejected pickle.
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            metadata = _read_metadata(file)
            if metadata["migration_count"] > len(MIGRATIONS):
                raise StoreError(f"It needs Skewstream {metadata['skewstream_version']} or later.")
            restorer = StateRestorer(MIGRATIONS[metadata["migration_count"] :], metadata["field_names"])
            if metadata["payload"] == "graph":
                return decode_graph(file, restorer)
            if not allow_pickle:
                raise StoreError("It holds a pickle, and allow_pickle is False.")
            if metadata.get("python_version") not in (None, get_python_version()):
                raise StoreError(f"It holds bytecode that needs Python {metadata['python_version']}.")
            return decode_pickle(file.read(), restorer)
    except Exception as error:
        reason = f"{error.strerror}." if isinstance(error, OSError) else describe_error(error)
        raise StoreError(f"Cannot load {path}. {reason}") from error


def _write_content(model: object, file: BinaryIO, directory: Path) -> None:
    """Write the metadata and the payload to `file`.

    The arrays follow the graph, so they are staged in `directory`: in memory they would double the model.
    """
    metadata = {"skewstream_version": version("skewstream"), "migration_count": len(MIGRATIONS)}
    with TemporaryFile(dir=directory) as arrays:
        with model.freeze_state() if isinstance(model, Synchronized) else nullcontext():
            try:
                payload = encode_graph(model, arrays)
                metadata |= {"payload": "graph", "field_names": {}}
            except ForeignObjectError:
                arrays.truncate(0)
                payload, pickle_metadata = encode_pickle(model)
                metadata |= {"payload": "pickle", **pickle_metadata}
        file.writelines([json.dumps(metadata).encode(), b"\n", payload])
        arrays.seek(0)
        shutil.copyfileobj(arrays, file)


def _read_metadata(file: BinaryIO) -> dict[str, Any]:
    """Check the format and the checksum of `file`, return its metadata, and leave it at its payload."""
    signature = file.readline(_MAX_SIGNATURE_BYTES).removesuffix(b"\n")
    if signature == _FORMAT_1_SIGNATURE:
        return _FORMAT_1_METADATA
    if not (match := re.fullmatch(_SIGNATURE_PREFIX + rb"(\d+)", signature)):
        raise StoreError("It was not written by save_model.")
    if int(match[1]) != FORMAT_VERSION:
        raise StoreError(
            f"It has model format {int(match[1])}, and this release reads formats 1 to {FORMAT_VERSION}."
        )
    checksum_line = file.read(_CHECKSUM_LINE_BYTES)
    content_start = file.tell()
    if checksum_line != _compute_checksum_line(file):
        raise StoreError("It is damaged or truncated: its checksum does not match its content.")
    file.seek(content_start)
    metadata: dict[str, Any] = json.loads(file.readline())
    return metadata


def _compute_checksum_line(file: Any) -> bytes:
    """Return the digest of the rest of `file`, as a line."""
    return hashlib.file_digest(file, "sha256").hexdigest().encode() + b"\n"
