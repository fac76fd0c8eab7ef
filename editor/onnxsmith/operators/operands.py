"""Reading a node's operands at any opset: many were attributes before they became inputs."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from onnxsmith.model import Array, Kind, Node
from onnxsmith.operators.catalogue import Version, version_at, versions_of
from onnxsmith.operators.errors import NotApplicable

# Attributes that became an input of another name.
_FORMER_NAMES = {"K": ("k",), "constant_value": ("value",), "pads": ("pads", "paddings")}

Place = int | str | None  # an input slot, an attribute's name, or nowhere


@cache
def places(version: Version) -> tuple[Place, ...]:
    """Where this version keeps each input of the operator's newest version."""
    newest = [slot.name for slot in (versions_of(version.op_type) or (version,))[-1].inputs]
    own = [slot.name for slot in version.inputs]

    def place(index: int, name: str) -> Place:
        for former in _FORMER_NAMES.get(name, (name,)):
            if former in version.attributes:
                return former
        if name in own:
            return own.index(name)
        is_renamed = index < len(own) and own[index] not in newest
        return index if is_renamed else None

    return tuple(place(index, name) for index, name in enumerate(newest))


@cache
def _place(op_type: str, name: str, opset: int | None, domain: str) -> Place:
    version = version_at(op_type, opset, domain)
    if version is None:
        return name
    own = [slot.name for slot in version.inputs]
    if domain in ("", "ai.onnx"):
        for slot, place in zip(versions_of(op_type)[-1].inputs, places(version), strict=True):
            if name == slot.name or name in _FORMER_NAMES.get(slot.name, ()):
                return place
    return own.index(name) if name in own else name


def input_slot(node: Node, name: str, opset: int | None) -> int | None:
    """The index of the input of that name. None where the opset has no such input."""
    place = _place(node.op_type, name, opset, node.domain)
    return place if isinstance(place, int) else None


def attribute(node: Node, name: str, opset: int | None, default: Any = None) -> Any:
    """An attribute's value, else its default in the standard, else `default`."""
    found = node.attribute(name)
    if found is None:
        version = version_at(node.op_type, opset, node.domain)
        return version.defaults.get(name, default) if version else default
    if found.ref_attr_name:
        raise NotApplicable(f"takes “{name}” from the function’s caller; inline the function first")
    return found.value


def operand(
    node: Node, name: str, opset: int | None, array_of: Callable[[str], Array | None]
) -> Array | None:
    """The value of the input or attribute of that name, or None if the node leaves it out.

    `array_of` gives the values of constants. Raises `NotApplicable` for any other input.
    """
    place = _place(node.op_type, name, opset, node.domain)
    if isinstance(place, int):
        if not node.input(place):
            return None
        if (array := array_of(node.input(place))) is None:
            raise NotApplicable(f"computes “{name}” at run time, but it must be a constant")
        return array
    if place is None or (value := attribute(node, place, opset)) is None:
        return None
    version = version_at(node.op_type, opset, node.domain)
    kind = version and version.attributes.get(place)
    dtype = np.int64 if kind in (Kind.INT, Kind.INTS) else None
    return np.asarray(value, np.float32 if kind in (Kind.FLOAT, Kind.FLOATS) else dtype)
