"""Atomic replacement of files."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL_FILE_PATTERN = ".*.partial"


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds.

    As with a write in place, a symbolic link is followed, permissions are kept, and a read-only file
    is refused.
    """
    path = path.resolve()
    if path.exists() and not path.stat().st_mode & stat.S_IWUSR:
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    temporary_path = path.parent / PARTIAL_FILE_PATTERN.replace("*", uuid.uuid4().hex)
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()
