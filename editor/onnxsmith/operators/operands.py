"""Reading a node's operands at any opset: many were attributes before they became inputs."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from onnxsmith.model import Array, Kind, Node
from onnxsmith.operators import traits
from onnxsmith.operators.catalogue import Version, version_at, versions_of
from onnxsmith.operators.errors import NotApplicable

# Attributes that became an input of another name.
_FORMER_NAMES = {"K": ("k",), "constant_value": ("value",), "pads": ("pads", "paddings")}
# Before these opsets, the same inputs and attributes meant something else.
SAME_MEANING_SINCE = {
    "BatchNormalization": 7,
    "Dropout": 7,
    "GroupNormalization": 21,
    "Resize": 11,
    "Scan": 9,
    "Tile": 6,
}
# What versions without the attribute do, where that is not its default.
BEFORE_ATTRIBUTE = {("RoiAlign", "coordinate_transformation_mode"): "output_half_pixel"}
# Among `newest_attributes`: the version of a node that has no equivalent in the newest opset.
LEGACY = "legacy version"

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
def rearranged_version(op_type: str, opset: int) -> Version | None:
    """The version in force, if it keeps any input elsewhere than the newest does."""
    version = version_at(op_type, opset)
    layout = places(version) if version else ()
    return None if layout == tuple(range(len(layout))) else version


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


def newest_attributes(
    node: Node, opset: int | None, rank_of: Callable[[str], int | None]
) -> dict[str, Any]:
    """The attributes with which the operator's newest version does the same. Defaults may be
    left out. A reference to a function's attribute stays an `Attribute`."""
    own = {each.name: each if each.ref_attr_name else each.value for each in node.attributes}
    version = version_at(node.op_type, opset) if node.domain in ("", "ai.onnx") else None
    if version is None:
        return own
    implied, dropped = _changes_since(version)
    if not implied and not dropped:
        return own
    found = implied | own
    for name in dropped.keys() & found.keys():
        if dropped[name] in (_ANY, found[name]):
            del found[name]
    if node.op_type in traits.SOFTMAXES and version.since < 13:
        axis = found["axis"]
        if axis != -1 and not (isinstance(axis, int) and axis + 1 == rank_of(node.input(0))):
            found[LEGACY] = version.since
    return found


_ANY = object()


@cache
def _changes_since(version: Version) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that a version implies, and those that are gone with their neutral values."""
    latest = versions_of(version.op_type)[-1]
    dropped = {
        name: _ANY if name in (*places(version), "consumed_inputs") else version.defaults.get(name)
        for name in version.attributes.keys() - latest.attributes.keys()
    }
    implied = {
        name: value
        for name, value in version.defaults.items()
        if name not in dropped and value != latest.defaults.get(name)
    }
    for (op_type, name), value in BEFORE_ATTRIBUTE.items():
        if op_type == version.op_type and name not in version.attributes:
            implied[name] = value
    if version.since < SAME_MEANING_SINCE.get(version.op_type, 0):
        implied[LEGACY] = version.since
    return implied, dropped
