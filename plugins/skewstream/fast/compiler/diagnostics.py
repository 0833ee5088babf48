"""Short error messages for structs and compiled functions, with the user's source line and a remedy."""

import linecache
import re
import traceback
from pathlib import Path

import numba
import numpy as np

from platform_core import SkewstreamError
from platform_core.utils.source_files import format_source_file

INT_FIELD_REMEDY = "Annotate the field as float, or convert the value with int(...)."
_LIBRARY_DIRECTORIES = (Path(__file__).parents[1], Path(numba.__file__).parent, Path(np.__file__).parent)
_LOCATION = re.compile(r'File "(.+)", line (\d+)|(?:During: .* at|Raised from) (.+) \((\d+)\)')
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[\d;]*m")
_SKEWSTREAM_MESSAGE = re.compile(r"\[skewstream\] (.*)")
_REMEDIES = {
    r"(?:get|set)item\((?:[^\n]*?\)|(?:Pool|list)\[[^\n]*?\]|[\w.<>]+), (?:\w*Tuple\([^)\n]*)?float\d+": (
        "An index is a float. Convert it with int(...), and divide integers with //."
    ),
    r"setitem\(readonly array": (
        "This array is read-only. A global array is a constant, so keep it in a field; "
        "assign a member by its index in the whole list."
    ),
    r"Untyped global name 'super'|LOAD_SUPER_ATTR|__class__": (
        "Compiled code has no super(). Move the shared code to a method with another name."
    ),
    r"Untyped global name '(model_of|watcher_of|build_models|build_subspace_model)'": (
        r"Compiled code cannot call \1. Call reset() on the existing object, "
        "or build a new one in an @interpreted method."
    ),
    r"Untyped global name '(\w+)':[^\n]*<class 'function'>": (
        r"\1 is a Python function. If it is yours, decorate it with @inline or @kernel. "
        "Otherwise call it in an @interpreted method."
    ),
    r"Untyped global name '(\w+)':[\s\S]*?\n[^\n\"]*(?<![\w.])\1\.(\w+)\b(?!\()[^\n]*\n *\^": (
        r"Compiled code cannot read \1.\2. Use a module-level constant, or copy it to a field in __init__."
    ),
    r"Untyped global name '(\w+)':[^\n]*<class 'type'>": (
        r"Compiled code cannot use the class \1. Make objects in __init__ or an @interpreted method. "
        "A Record field, such as a Random, needs no constructor."
    ),
    r"Untyped global name '(\w+)'": r"Compiled code cannot use \1. Move it to an @interpreted method.",
    r"NameError: name '(\w+)' is not defined": r"The name \1 is not defined.",
    r"Cannot unify ([^\n]+?) and ([^\n]+?) for '(\w+)": (
        r"The variable \3 holds both \1 and \2. Use a separate variable for each type."
    ),
    r"No conversion from [^\n]+ to none": (
        "This method must not return a value. In _predict, write the votes to self.votes."
    ),
    r"No conversion from none to (\w+)": r"This method must return a value of type \1 on every path.",
    r">>> ([^\n]+)": r"numba cannot compile \1. Change the argument types, or use an @interpreted method.",
}
"""Maps a pattern in numba's message to the text that replaces it. The first match applies."""


class StructError(SkewstreamError, TypeError):
    """A struct is declared, assigned or used incorrectly."""


class CompileError(SkewstreamError):
    """A function cannot be compiled. `__context__` holds numba's full report."""


def make_struct_error(message: str) -> StructError:
    """Return an error with `message` and the innermost line of user code on the call stack."""
    for frame, line_number in traceback.walk_stack(None):
        if _is_author_file(frame.f_code.co_filename):
            return StructError(add_location(message, frame.f_code.co_filename, line_number))
    return StructError(message)


def make_typing_error(message: str) -> Exception:
    """Return an error to raise during compilation, which `make_compile_error` finds in numba's report."""
    error: Exception = numba.TypingError(f"[skewstream] {message}")
    return error


def make_compile_error(error: Exception, default_location: tuple[str, int]) -> CompileError:
    """Shorten numba's `error`, which lists the locations of nested calls from the innermost outwards."""
    report = _TERMINAL_ESCAPE.sub("", str(error))
    locations = [(match[1] or match[3], int(match[2] or match[4])) for match in _LOCATION.finditer(report)]
    location = next((each for each in locations if _is_author_file(each[0])), default_location)
    return CompileError(add_location(_find_remedy(report), *location))


def add_location(message: str, filename: str, line_number: int) -> str:
    source = linecache.getline(filename, line_number).strip()
    return f"{format_source_file(filename)}, line {line_number}{source and f', `{source}`'}: {message}"


def _find_remedy(report: str) -> str:
    if match := _SKEWSTREAM_MESSAGE.search(report):
        return match[1]
    for pattern, remedy in _REMEDIES.items():
        if match := re.search(pattern, report):
            return match.expand(remedy)
    cause = next(line for line in report.splitlines() if line and not line.startswith("Failed in"))
    return f"numba cannot compile this: {cause.rstrip('.')}. Rewrite it, or use an @interpreted method."


def _is_author_file(filename: str) -> bool:
    path = Path(filename).resolve()
    return not any(path.is_relative_to(directory.resolve()) for directory in _LIBRARY_DIRECTORIES)
