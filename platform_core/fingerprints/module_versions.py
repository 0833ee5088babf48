"""The versions of modules on disk: a library's release number, or otherwise a digest of the files."""

import ast
import hashlib
import os
import re
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple

ModuleVersions = dict[str, str]
"""A mapping from top-level module name to version."""

_CODE_SUFFIXES = (".py", ".so", ".pyd")
_IMPORT_FUNCTIONS = ("import_module", "__import__")
_IMPORT_KEYWORD = re.compile(rf"\b(?:import|{'|'.join(_IMPORT_FUNCTIONS)})\b".encode())
_SIMPLE_IMPORT = re.compile(rb"\s*(?:>>> )?(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)")
_TIMESTAMP_RESOLUTION_NS = 20_000_000
"""An upper bound on the resolution of file timestamps."""
_START_TIME_NS = time.time_ns()
_edited_files: set[str] = set()
_package_cache: ContextVar[dict[str, _Package | None] | None] = ContextVar("package_cache", default=None)


class _Package(NamedTuple):
    version: str
    files: tuple[str, ...] = ()
    is_released: bool = False


def collect_module_versions(module: str) -> ModuleVersions:
    """Return the versions of the package of `module`, its direct imports and all reachable unreleased code.

    Imports are parsed from the files, so the result does not depend on what this process has executed.
    """
    name = module.partition(".")[0]
    root_package = _get_package(name)
    if root_package is None or root_package.is_released:
        return {name: root_package.version} if root_package else {}
    file = getattr(sys.modules.get(module), "__file__", None)
    direct_imports: frozenset[str] = frozenset()
    if file and os.path.isfile(file):  # noqa: PTH113
        direct_imports = _read_imports(file, get_file_state(file))
    versions = {}
    pending = [name, *direct_imports]
    while pending:
        name = pending.pop()
        if (
            name not in versions
            and (package := _get_package(name))
            and (name in direct_imports or not package.is_released)
        ):
            versions[name] = package.version
            pending += _get_package_imports(package)
    return versions


def describe_version_mismatch(expected: ModuleVersions) -> str | None:
    """Return the first difference from the `expected` versions as a sentence's predicate, or None."""
    for name, version in sorted(expected.items()):
        if (package := _get_package(name)) is None:
            return f"cannot find the module {name}"
        if package.version != version:
            numbers = f" ({package.version}, not {version})" if package.is_released else ""
            return f"has a different version of {name}{numbers}"
    return None


def find_unreleased_locations(name: str) -> list[Path]:
    """Return the directories or the file of the top-level module `name`, or none if it is a release."""
    package = _get_package(name)
    return _find_locations(name) if package and not package.is_released else []


def list_code_files(locations: Iterable[Path]) -> list[tuple[str, str]]:
    """Return the relative and the absolute path of each code file of the package in `locations`."""
    return [code_file for location in locations for code_file in _iter_code_files(location)]


def hash_code_files(files: list[tuple[str, str]]) -> str:
    """Return the version of the unreleased package that consists of `files`, from `list_code_files`."""
    digests = sorted({(relative, _read_digest(file, get_file_state(file))) for relative, file in files})
    return hashlib.sha256(repr(digests).encode()).hexdigest()


def has_edits_since_import() -> bool:
    """Return whether a hashed file changed after start-up, so that imported code may be stale."""
    return bool(_edited_files)


@contextmanager
def cache_package_versions() -> Iterator[None]:
    """Inspect each package at most once within the context."""
    token = _package_cache.set({} if _package_cache.get() is None else _package_cache.get())
    try:
        yield
    finally:
        _package_cache.reset(token)


def get_file_state(path: str | Path) -> tuple[int, int, int, int]:
    """Return a tuple that changes when the file does. It includes ctime, which cannot be set back."""
    status = os.stat(path)  # noqa: PTH116
    if 0 <= time.time_ns() - status.st_ctime_ns < _TIMESTAMP_RESOLUTION_NS:
        time.sleep(_TIMESTAMP_RESOLUTION_NS / 1e9)  # otherwise a later edit could get the same timestamps
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _get_package(name: str) -> _Package | None:
    cached_packages = _package_cache.get()
    if cached_packages is None:
        return _inspect_package(name)
    if name not in cached_packages:
        cached_packages[name] = _inspect_package(name)
    return cached_packages[name]


def _inspect_package(name: str) -> _Package | None:
    if name in sys.stdlib_module_names or name == "__main__" or not (locations := _find_locations(name)):
        return None
    directory = locations[0].parent
    if version := _get_release_number(directory, directory.stat().st_mtime_ns, name):
        return _Package(version, is_released=True)
    files = list_code_files(locations)
    return _Package(hash_code_files(files), tuple(file for _, file in files)) if files else None


@lru_cache(maxsize=64)
def _get_package_imports(package: _Package) -> frozenset[str]:
    """Return the imports of `package`. They are parsed lazily, since a worker needs only the digest."""
    imports = set(sys.stdlib_module_names)
    for file in package.files:
        if file.endswith(".py") and _may_import_others(Path(file).read_bytes(), imports):
            imports |= _read_imports(file, get_file_state(file))
    return frozenset(imports - sys.stdlib_module_names)


def _may_import_others(code: bytes, known_names: set[str]) -> bool:
    """Return False if `code` imports only `known_names`, which is much faster to check than to parse."""
    for line in _cut_after_last_import(code).replace(b"\r\n", b"\n").replace(b"\\\n", b" ").splitlines():
        if b"import" in line and (keyword_count := len(_IMPORT_KEYWORD.findall(line))):
            statement = _SIMPLE_IMPORT.match(line)
            if (
                keyword_count > 1
                or not statement
                or (statement[1] or statement[2]).decode() not in known_names
            ):
                return True
    return False


def _find_locations(name: str) -> list[Path]:
    """Return the directories of the package `name`, or the file of a single module, without importing it."""
    if module := sys.modules.get(name):
        directories = vars(module).get("__path__")
        file = vars(module).get("__file__")
    elif spec := find_spec(name):
        directories = spec.submodule_search_locations
        file = spec.origin
    else:
        return []
    return [
        Path(location).absolute()
        for location in directories or [file]
        if location and Path(location).exists()
    ]


def _iter_code_files(location: Path) -> Iterator[tuple[str, str]]:
    if location.is_file():
        yield location.name, str(location)
    for directory, subdirectories, names in os.walk(location, followlinks=True):
        subdirectories[:] = [name for name in subdirectories if name.isidentifier() and name != "__pycache__"]
        relative_directory = Path(directory).relative_to(location).as_posix()
        for name in names:
            if name.endswith(_CODE_SUFFIXES) and not name.startswith("."):  # not an editor's lock file
                yield f"{relative_directory}/{name}", f"{directory}{os.sep}{name}"


@lru_cache(maxsize=16384)
def _read_digest(file: str, state: tuple[int, ...]) -> str:
    if state[-1] >= _START_TIME_NS:
        _edited_files.add(file)
    content = Path(file).read_bytes()
    if file.endswith(".py"):  # a checkout on Windows may have other line endings
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


@lru_cache(maxsize=16384)
def _read_imports(file: str, _state: tuple[int, ...]) -> frozenset[str]:
    """Return the top-level names of the absolute imports and `import_module("...")` calls in `file`."""
    code = Path(file).read_bytes() if file.endswith(".py") else b""
    has_import_call = any(name.encode() in code for name in _IMPORT_FUNCTIONS)
    modules: list[str] = []
    pending: list[ast.AST] = [_parse_through_last_import(code)]
    while pending:
        match node := pending.pop():
            case ast.Import(aliases):
                modules += (alias.name for alias in aliases)
                continue
            case ast.ImportFrom(str(module), level=0):
                modules.append(module)
                continue
            case ast.expr() if not has_import_call:
                continue
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [ast.Constant(str(module)), *_]):
                if name in _IMPORT_FUNCTIONS:
                    modules.append(module)
        pending += ast.iter_child_nodes(node)
    return frozenset(module.partition(".")[0] for module in modules) - {""}


def _cut_after_last_import(code: bytes) -> bytes:
    """Return `code` up to the first blank line after its last import."""
    blank_line = code.find(b"\n\n", max(0, code.rfind(b"import")))
    return code[:blank_line] if blank_line >= 0 else code


def _parse_through_last_import(code: bytes) -> ast.Module:
    """Parse `code` up to its last import, since parsing whole packages would delay every process."""
    for text in _cut_after_last_import(code), code:
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    return ast.Module([], [])  # Python cannot import the file either


@lru_cache(maxsize=1024)
def _get_release_number(directory: Path, mtime_ns: int, name: str) -> str | None:
    """Return the release number of the module `name` in `directory`.

    Return None for a plugin or an install from a directory or URL, whose code can change under one number.
    """
    entry_pattern = re.compile(rf"\n{re.escape(name)}[/.\n]")
    # A distribution is usually named after its module, so few listings are read.
    for distribution in chain(
        distributions(name=name, path=[str(directory)]), _list_distributions(directory, mtime_ns)
    ):
        if entry_pattern.search(_read_file_listing(distribution, directory)):
            is_plugin = "[skewstream]" in (distribution.read_text("entry_points.txt") or "")
            is_from_conda = "conda" in (distribution.read_text("INSTALLER") or "")
            is_direct = distribution.read_text("direct_url.json") and not is_from_conda
            if is_plugin or is_direct:
                return None
            match = re.search(r"^Version: (.+)", distribution.read_text("METADATA") or "", re.MULTILINE)
            return match[1] if match else distribution.version
    return None


@lru_cache(maxsize=16)
def _list_distributions(directory: Path, _mtime_ns: int) -> list[Distribution]:
    return list(distributions(path=[str(directory)]))


@lru_cache(maxsize=2048)
def _read_file_listing(distribution: Distribution, directory: Path) -> str:
    """Return the names of the files that `distribution` installed in `directory`, each after a newline."""
    listing_files = ("RECORD", "top_level.txt") if directory.name.endswith("-packages") else ("RECORD",)
    return "\n" + next(filter(None, map(distribution.read_text, listing_files)), "")
