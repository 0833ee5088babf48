"""Learners, with a subpackage for each branch of the taxonomy.

Each subpackage imports its learners inside its hook, because the subpackages import each other.
Every learner's class can also be imported from here, as in `from skewstream.learners import HoeffdingTree`.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any


def __getattr__(name: str) -> Any:
    if name[0].isupper():  # a lower-case name is a submodule that is not imported yet
        for branch in (module.name for module in iter_modules(__path__) if module.ispkg):
            for learner_class in import_module(f"{__name__}.{branch}").register_learners():
                if learner_class.__name__ == name:
                    return learner_class
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
