"""Every version of every operator of onnx and com.microsoft, from resources/operators.json.

packaging/make_operators.py generates that file, since `import onnx` takes over half a second.
`schemas/` has the full schemas, with their documentation and the user's own.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from onnxsmith.model import DType, Kind
from onnxsmith.resources import resource


class Slot(NamedTuple):
    """An input or an output."""

    name: str
    type: str  # a type parameter; slots that share one have the same type
    dtypes: frozenset[int]  # of the tensors that it accepts
    optional: bool
    variadic: bool


@dataclass(frozen=True, eq=False)
class Version:
    op_type: str
    since: int
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    attributes: Mapping[str, Kind]
    defaults: Mapping[str, Any]  # of the attributes that have one, as `Node.get` would give them
    deprecated: bool

    def input(self, index: int) -> Slot | None:
        return _slot(self.inputs, index)

    def output(self, index: int) -> Slot | None:
        return _slot(self.outputs, index)


def _slot(slots: tuple[Slot, ...], index: int) -> Slot | None:
    if index < len(slots):
        return slots[index]
    return slots[-1] if slots and slots[-1].variadic else None


@cache
def _stored() -> dict[str, dict[str, list[Any]]]:
    table: dict[str, dict[str, list[Any]]] = json.loads(resource("operators.json").read_bytes())
    return table


@cache
def _dtypes(mask: int) -> frozenset[int]:
    return frozenset(dtype for dtype in DType if mask >> dtype & 1)


def _version(op_type: str, stored: list[Any]) -> Version:
    since, inputs, outputs, attributes, masks, deprecated = stored

    def slots(listed: dict[str, str]) -> tuple[Slot, ...]:
        return tuple(
            Slot(name.rstrip("?…"), type_, _dtypes(masks[type_]), name[-1] == "?", name[-1] == "…")
            for name, type_ in listed.items()
        )

    kinds = {name: Kind(kind) for name, (kind, _) in attributes.items()}
    defaults = {
        name: tuple(value) if isinstance(value, list) else value
        for name, (_, value) in attributes.items()
        if value is not None
    }
    return Version(op_type, since, slots(inputs), slots(outputs), kinds, defaults, deprecated)


@cache
def last_known_opset() -> int:
    """Of the default domain. In a later opset, any operator may have changed."""
    return max(int(versions[-1][0]) for versions in _stored()[""].values())


def operator_names() -> list[str]:
    """Those outside the default domain start with theirs, as in ONNX's text syntax."""
    return [f"{domain}.{name}".lstrip(".") for domain, ops in _stored().items() for name in ops]


@cache
def versions_of(op_type: str, domain: str = "") -> tuple[Version, ...]:
    """Oldest first. Empty for an unknown operator."""
    if domain == "ai.onnx":
        return versions_of(op_type)
    return tuple(_version(op_type, each) for each in _stored().get(domain, {}).get(op_type, ()))


@cache
def version_at(op_type: str, opset: int | None = None, domain: str = "") -> Version | None:
    """The version in force at an opset, or the newest."""
    fitting = [v for v in versions_of(op_type, domain) if opset is None or v.since <= opset]
    return fitting[-1] if fitting else None
