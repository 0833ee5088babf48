"""Thread safety for a model, including while it is copied, pickled or saved."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Synchronized:
    """An object whose public methods hold `_lock`. Each copy has a lock of its own."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_frozen = False

    @contextmanager
    def freeze_state(self) -> Iterator[None]:
        """Block other threads' calls, so that the state can be serialized without being copied first."""
        with self._lock:
            self._is_frozen = True
            try:
                yield
            finally:
                self._is_frozen = False

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = {name: value for name, value in vars(self).items() if name not in ("_lock", "_is_frozen")}
            # A pickler reads the state after the lock is released.
            return state if self._is_frozen else copy.deepcopy(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Synchronized.__init__(self)
        vars(self).update(state)
