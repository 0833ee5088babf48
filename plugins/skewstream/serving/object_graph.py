"""The payload for built-in learners: an object graph as JSON, followed by its arrays in NumPy's format.

`None`, booleans, numbers and strings are themselves. Any other value is a JSON object whose "kind" says how
to build it. One with an "id" may be referred to later, which preserves shared references and cycles.
"""

import copyreg
import json
import re
import types
from contextlib import suppress
from pkgutil import resolve_name
from typing import IO, Any

import numpy as np

from platform_core import StoreError
from skewstream.serving import allow_list
from skewstream.serving.migrations import get_path
from skewstream.serving.state import StateRestorer

_JSON_TYPES = {types.NoneType, bool, int, float, str}
_REFERENCE_TARGET = re.compile(rb'"target":\s*(\d+)')
_NEW_OBJECT: Any = copyreg.__newobj__  # type: ignore[attr-defined]


class ForeignObjectError(Exception):
    """The model holds an object that is not on the allow list."""


def encode_graph(model: object, arrays: IO[bytes]) -> bytes:
    """Return the graph of `model` as a line of JSON, and write its arrays to the empty file `arrays`.

    Raises:
        ForeignObjectError: If `model` holds an object that is not on the allow list.
    """
    return json.dumps(_GraphEncoder(arrays).encode_value(model)).encode() + b"\n"


def decode_graph(payload: IO[bytes], restorer: StateRestorer) -> Any:
    """Build the model whose graph and arrays start at the current position of `payload`."""
    graph = payload.readline()
    referenced_ids = set(map(int, _REFERENCE_TARGET.findall(graph)))
    return _GraphDecoder(payload, referenced_ids, restorer).decode_node(json.loads(graph))


class _GraphEncoder:
    def __init__(self, arrays: IO[bytes]) -> None:
        self._arrays = arrays
        self._encoded: dict[int, tuple[int, object]] = {}
        """Node ids by `id(value)`. It holds each value, so that no other one gets the same `id`."""

    def encode_value(self, value: Any) -> Any:
        cls = type(value)
        if cls in _JSON_TYPES:
            return value
        if id(value) in self._encoded:
            return {"kind": "reference", "target": self._encoded[id(value)][0]}
        if cls is tuple:
            return {"kind": "tuple", "items": self._encode_values(value)}
        if cls is list:
            return {"kind": "list", "id": self._assign_id(value), "items": self._encode_values(value)}
        if cls is dict and all(type(key) is str for key in value):
            node = {"kind": "fields", "id": self._assign_id(value)}
            return node | {"fields": dict(zip(value, self._encode_values(value.values()), strict=True))}
        if cls is dict:
            return {"kind": "dict", "id": self._assign_id(value), "pairs": self._encode_pairs(value.items())}
        if cls is bytes:
            return {"kind": "bytes", "hex": value.hex()}
        if isinstance(value, np.generic) and value.dtype.char in "?bBhHiIlLqQfd":
            return {"kind": "number", "dtype": value.dtype.name, "value": value.item()}
        if cls is np.ndarray or isinstance(value, np.generic):
            return self._encode_array(value)
        if hasattr(value, "__qualname__") and cls is not types.MethodType:
            return {"kind": "definition", "path": _get_allowed_path(value, allow_list.may_reference)}
        return self._encode_object(value)

    def _encode_values(self, values: Any) -> list[Any]:
        return [value if type(value) in _JSON_TYPES else self.encode_value(value) for value in values]

    def _encode_pairs(self, pairs: Any) -> list[Any]:
        return [self._encode_values(pair) for pair in pairs]

    def _assign_id(self, value: object) -> int:
        return self._encoded.setdefault(id(value), (len(self._encoded), value))[0]

    def _encode_array(self, value: Any) -> dict[str, Any]:
        node = {"id": self._assign_id(value)}
        if value.dtype == object:
            return node | {"kind": "objects", "shape": value.shape, "items": self._encode_values(value.flat)}
        if value.dtype.hasobject:
            raise ForeignObjectError(value.dtype)
        offset = self._arrays.tell()
        np.save(self._arrays, value, allow_pickle=False)
        return node | {"kind": "array" if type(value) is np.ndarray else "scalar", "offset": offset}

    def _encode_object(self, value: Any) -> dict[str, Any]:
        parts: tuple[Any, ...] = (*_reduce_object(value), None, None, None, None)
        constructor, arguments, state, items, pairs, setter = parts[:6]
        if setter is not None:
            raise ForeignObjectError(type(value))
        kind = "call"
        if constructor is _NEW_OBJECT:
            kind = "new"
            constructor, *arguments = arguments
        # The decoder reads the parts in this order, so each id is defined before it is referred to.
        return {
            "kind": kind,
            "path": _get_allowed_path(constructor, allow_list.may_call),
            "arguments": self._encode_values(arguments),
            "id": self._assign_id(value),
            "items": self._encode_values(items or ()),
            "pairs": self._encode_pairs(pairs or ()),
            "state": self.encode_value(state),
        }


def _reduce_object(value: Any) -> Any:
    """Return `value.__reduce_ex__`, except where that would name private or general-purpose functions."""
    if type(value) is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        seed_sequence: Any = value.bit_generator.seed_seq
        return allow_list.restore_generator, (seed_sequence.state, value.bit_generator.state)
    if type(value) is np.random.RandomState:
        return np.random.RandomState, (), value.get_state(legacy=False)
    if type(value) is types.MethodType:
        return types.MethodType, (value.__func__, value.__self__)
    with suppress(TypeError):  # cloudpickle can save more types, such as modules
        if isinstance(reduced := value.__reduce_ex__(4), tuple):
            return reduced
    raise ForeignObjectError(type(value))


def _get_allowed_path(definition: Any, is_allowed: Any) -> str:
    with suppress(ImportError, AttributeError, ValueError):  # a local definition has no path
        path = get_path(definition)
        if is_allowed(definition) and (allow_list.PLAIN_TYPES.get(path) or resolve_name(path)) is definition:
            return path
    raise ForeignObjectError(definition)


class _GraphDecoder:
    def __init__(self, arrays: IO[bytes], referenced_ids: set[int], restorer: StateRestorer) -> None:
        self._arrays = arrays
        self._arrays_start = arrays.tell()
        self._referenced_ids = referenced_ids
        self._restorer = restorer
        self._decoded: dict[int, Any] = {}

    def decode_node(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        match node["kind"]:
            case "reference":
                return self._decoded[node["target"]]
            case "tuple":
                return tuple(self._decode_nodes(node["items"]))
            case "bytes":
                return bytes.fromhex(node["hex"])
            case "number":
                return np.dtype(node["dtype"]).type(node["value"])
            case "definition":
                return self._import_allowed(node["path"], allow_list.may_reference)
            case "array" | "scalar":
                self._arrays.seek(self._arrays_start + node["offset"])
                array = np.load(self._arrays, allow_pickle=False)
                return self._register_value(node["id"], array if node["kind"] == "array" else array[()])
        instance = self._register_value(node["id"], self._create_instance(node))
        self._fill_instance(instance, node)
        return instance

    def _register_value(self, node_id: int, value: Any) -> Any:
        """Retain `value` only if it is referred to, so that an array is freed once a struct has copied it."""
        if node_id in self._referenced_ids:
            self._decoded[node_id] = value
        return value

    def _decode_nodes(self, nodes: Any) -> list[Any]:
        return [self.decode_node(node) for node in nodes]

    def _create_instance(self, node: dict[str, Any]) -> Any:
        match node["kind"]:
            case "list":
                return []
            case "fields" | "dict":
                return {}
            case "objects":
                return np.empty(node["shape"], object)
        constructor = self._import_allowed(node["path"], allow_list.may_call)
        arguments = self._decode_nodes(node["arguments"])
        return _NEW_OBJECT(constructor, *arguments) if node["kind"] == "new" else constructor(*arguments)

    def _fill_instance(self, instance: Any, node: dict[str, Any]) -> None:
        for index, item in enumerate(self._decode_nodes(node.get("items", ()))):
            if node["kind"] == "objects":
                instance[np.unravel_index(index, instance.shape)] = item
            else:
                instance.append(item)
        for pair in node.get("pairs") or node.get("fields", {}).items():
            key, value = self._decode_nodes(pair)
            instance[key] = value
        if node.get("state") is not None:
            self._restorer.restore_state(instance, self.decode_node(node["state"]))

    def _import_allowed(self, saved_path: str, is_allowed: Any) -> Any:
        path = self._restorer.plan.migrate_path(saved_path)
        if path in allow_list.PLAIN_TYPES:
            return allow_list.PLAIN_TYPES[path]
        if allow_list.is_allowed_module(path.partition(":")[0]):
            definition = self._restorer.import_definition(path)
            if hasattr(definition, "__qualname__") and is_allowed(definition):
                return definition
        raise StoreError(f"The file names {path}, which is not part of a built-in learner.")
