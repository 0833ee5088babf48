"""The two rules that keep every pointer in compiled code valid.

- Compiled code receives a struct only after `link_struct` has found no unset field in it or in anything
  that it refers to. From then on, each struct that is assigned to one of its fields is linked too.
- A field owns its value. Compiled frames hold uncounted pointers, so a value that is replaced while such a
  frame waits for Python is retired: it stays allocated until the frame has returned.
"""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

LINKED_ADDRESS = "_linked_address"
"""The attribute from which compiled code reads a struct's address. The first read links the struct."""


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.callback_depth = 0
        """The number of calls from compiled code to Python that are in progress."""
        self.retired: list[object] = []
        self.has_retired = np.zeros(1, np.bool_)
        """`bool(retired)`, in memory that a compiled loop can poll."""


thread_state = _ThreadState()


def retire_value(value: object) -> None:
    """Keep `value` allocated for as long as a compiled frame of this thread may point into it."""
    if thread_state.callback_depth:
        thread_state.retired.append(value)
        thread_state.has_retired[0] = True


def free_retired_values(callback_depth: int = 0) -> None:
    """Free the retired values, unless more than `callback_depth` callbacks are in progress.

    The caller guarantees that the compiled frames of those `callback_depth` callbacks hold no pointer.
    """
    if thread_state.callback_depth == callback_depth:
        thread_state.has_retired[0] = False
        thread_state.retired.clear()


def call_interpreted(struct: Any, name: str, *arguments: Any) -> Any:
    """Call the method `name` of `struct`, tracking `callback_depth`. All compiled callbacks use this."""
    state = thread_state.__dict__
    state["callback_depth"] += 1
    try:
        return getattr(struct, name)(*arguments)
    finally:
        state["callback_depth"] -= 1


def is_linked(struct: Any) -> bool:
    return LINKED_ADDRESS in vars(struct)


def link_struct(root: Any) -> int:
    """Return the address of `root`. Raises `StructError` if a field that it can reach is unset."""
    for struct in list(walk_structs(root, skip_linked=True)):
        vars(struct)[LINKED_ADDRESS] = struct._address
    return int(root._address)


def walk_structs(root: Any, skip_linked: bool = False) -> Iterator[Any]:
    """Yield `root` and every struct reachable from it, once each."""
    visited: set[int] = set()
    pending = [root]
    while pending:
        struct = pending.pop()
        if id(struct) not in visited and not (skip_linked and is_linked(struct)):
            visited.add(id(struct))
            for field in struct._pointer_fields:
                pending += field.get_structs(struct)
            yield struct
