"""pandas and Altair, imported on first use, because every worker and `skewstream list` load the reporters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["alt", "pd"]


class _LazyModule:
    """A proxy that imports the module `module_name` on attribute access."""

    def __init__(self, module_name: str) -> None:
        self._module_name = module_name

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module_name), name)


if TYPE_CHECKING:
    import altair as alt
    import pandas as pd
else:
    alt = _LazyModule("altair")
    pd = _LazyModule("pandas")
