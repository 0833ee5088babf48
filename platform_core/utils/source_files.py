"""The names of source files in error messages."""

import sys
from collections.abc import Iterable
from pathlib import Path

_PROJECT_PACKAGES = ("platform_core", "skewstream")


def find_package_path(filename: str, package_names: Iterable[str]) -> str | None:
    """Return the path of `filename` from its package's name on, or None unless it is in `package_names`."""
    path = Path(filename).resolve()
    for package_name in package_names:
        for directory in getattr(sys.modules.get(package_name), "__path__", ()):
            if path.is_relative_to(root := Path(directory).resolve()):
                return f"{package_name}/{path.relative_to(root).as_posix()}"
    return None


def format_source_file(filename: str) -> str:
    """Return the base name of an author's file, or the package path of one of Skewstream's files."""
    return find_package_path(filename, _PROJECT_PACKAGES) or Path(filename).name
