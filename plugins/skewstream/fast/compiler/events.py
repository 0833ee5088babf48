"""Listeners for numba's compiler events: they log compilation and exclude it from a run's timeout."""

import logging
from contextlib import AbstractContextManager
from typing import cast

from numba.core import event

from platform_core.utils import timeout


def log_compilation(name: str) -> AbstractContextManager[object]:
    """Return a context that logs one warning about the component `name` if any code is compiled in it."""
    listener = _CompilationLogger(name)
    return cast(AbstractContextManager[object], event.install_listener("numba:compile", listener))


class _CompilationLogger(event.Listener):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self._name = name
        self._has_logged = False

    def on_start(self, _event: object) -> None:
        if not self._has_logged:
            self._has_logged = True
            logging.getLogger("skewstream").warning(
                "Compiling %s for its first use, which can take half a minute.", self._name
            )

    def on_end(self, _event: object) -> None:
        pass


class _TimeoutSuspender(event.Listener):  # type: ignore[misc]
    """Suspends the run's timeout while numba holds its lock to compile or load code."""

    def on_start(self, _event: object) -> None:
        timeout.pause_timeout()

    def on_end(self, _event: object) -> None:
        timeout.resume_timeout()


event.register("numba:compiler_lock", _TimeoutSuspender())
