"""The per-machine cache of reproducible data: stream rows and compiled code."""

import atexit
import errno
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from platform_core.errors import StoreError
from platform_core.fingerprints.digests import hash_file
from platform_core.utils.cancellation import raise_if_cancelled

MAX_BYTES = 4 * 2**30
"""The size of a section above which its least recently used entries are evicted."""
_GROWTH_FRACTION_PER_EVICTION = 1 / 32
"""Eviction scans every entry, so it runs only after a section has grown by this fraction of `MAX_BYTES`."""
_GROWTH_FILENAME = ".growth"
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MANIFEST = "manifest.json"
_digests_by_file_state: dict[tuple[int, ...], str] = {}
log = logging.getLogger("skewstream")


def get_cache_directory(section: str) -> Path:
    """Return the directory of `section` under `SKEWSTREAM_CACHE_DIR` or the user's cache directory.

    If that is not writable, return a temporary directory.
    """
    directory = Path(os.environ.get("SKEWSTREAM_CACHE_DIR") or user_cache_path("skewstream")) / section
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK):
        directory = _create_temporary_cache(directory.parent) / section
        directory.mkdir(exist_ok=True)
    return directory


@cache
def _create_temporary_cache(unwritable_directory: Path) -> Path:
    log.warning(
        "The cache directory %s is not writable, so a temporary one is used until this process ends. "
        "Set SKEWSTREAM_CACHE_DIR to a writable directory.",
        unwritable_directory,
    )
    directory = tempfile.mkdtemp(prefix="skewstream-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)


def ensure_cache_entry(section: str, key: str, populate: Callable[[Path], None]) -> Path:
    """Return the directory of `key` in `section`, calling `populate` if it is absent or damaged.

    A file lock ensures that only one process populates an entry.
    """
    entry = get_cache_directory(section) / key
    if is_entry_intact(entry):
        with suppress(FileNotFoundError):  # evicted since the check
            os.utime(entry)  # marks it as recently used
            return entry
    try:
        _create_entry(entry, populate)
    except OSError as error:
        if error.errno not in _DISK_FULL_ERRNOS:
            raise
        raise StoreError(
            f"Cannot write to the cache {entry.parent}: {os.strerror(error.errno)}. "
            "Free disk space, or set SKEWSTREAM_CACHE_DIR to another directory."
        ) from None
    return entry


def read_manifest(entry: Path) -> dict[str, str] | None:
    """Return the recorded digest of each file in `entry`, or None if the manifest is absent or damaged."""
    try:
        return dict(json.loads((entry / _MANIFEST).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return None


def is_entry_intact(entry: Path) -> bool:
    """Return whether the files of `entry` match its manifest. An unchanged file is hashed only once."""
    try:
        return read_manifest(entry) == _compute_manifest(entry)
    except FileNotFoundError:
        return False


def _compute_manifest(entry: Path) -> dict[str, str]:
    manifest = {}
    for path in entry.iterdir():
        if path.name != _MANIFEST and not path.name.startswith("."):  # file systems add hidden files
            status = path.stat()
            state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if state not in _digests_by_file_state:
                _digests_by_file_state[state] = hash_file(path)
            manifest[path.name] = _digests_by_file_state[state]
    return manifest


def _create_entry(entry: Path, populate: Callable[[Path], None]) -> None:
    from filelock import FileLock

    with FileLock(entry.with_suffix(".lock")).acquire(cancel_check=raise_if_cancelled):
        if is_entry_intact(entry):
            return
        if entry.exists():
            log.warning("The cache entry %s is damaged or incomplete, and is rebuilt.", entry)
            shutil.rmtree(entry)
        if _read_growth_bytes(entry.parent) >= MAX_BYTES * _GROWTH_FRACTION_PER_EVICTION:
            _evict_entries(entry.parent)
            _write_growth_bytes(entry.parent, 0)
        partial_entry = entry.with_suffix(".partial")
        shutil.rmtree(partial_entry, ignore_errors=True)
        partial_entry.mkdir()
        try:
            populate(partial_entry)
            (partial_entry / _MANIFEST).write_text(json.dumps(_compute_manifest(partial_entry)))
            _write_growth_bytes(entry.parent, _read_growth_bytes(entry.parent) + _count_bytes(partial_entry))
            partial_entry.rename(entry)
        finally:
            shutil.rmtree(partial_entry, ignore_errors=True)


def _read_growth_bytes(section: Path) -> int:
    """Return the bytes added to `section` since its last eviction, or `MAX_BYTES` if that is unknown."""
    try:
        with (section / _GROWTH_FILENAME).open("r+b") as file:  # a read-only count would be outdated
            return int(file.read())
    except OSError, ValueError:
        return MAX_BYTES


def _write_growth_bytes(section: Path, byte_count: int) -> None:
    """Record `byte_count` without a lock: a lost update only delays an eviction."""
    with suppress(PermissionError):  # in a shared cache, the file may be another user's
        (section / _GROWTH_FILENAME).write_text(str(byte_count))


def _count_bytes(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.iterdir())


def _evict_entries(section: Path) -> None:
    from filelock import FileLock, Timeout

    total_bytes = 0
    with suppress(FileNotFoundError):  # another process is evicting too
        entries = [entry for entry in section.iterdir() if entry.is_dir()]
        for newer_count, entry in enumerate(sorted(entries, key=lambda entry: -entry.stat().st_mtime)):
            total_bytes += _count_bytes(entry)
            if total_bytes > MAX_BYTES and newer_count > 1:  # the latest are probably in use
                # Windows refuses to rename an entry whose files are open, so that entry stays.
                with suppress(Timeout, PermissionError), FileLock(entry.with_suffix(".lock"), timeout=0):
                    shutil.rmtree(entry.rename(entry.with_suffix(".partial")), ignore_errors=True)
