"""A node as conditions see it, and the record of a condition that it does not meet."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from onnxsmith.model import Node, Tensor, Type
from onnxsmith.model.graph import plain_domain
from onnxsmith.operators import Version, version_at, versions_of
from onnxsmith.operators.catalogue import last_known_opset
from onnxsmith.operators.operands import places

MAIN = ""  # selects the type parameter T, or else the first input
GENERAL_SLOTS = ("all", "inputs", "outputs")
NUMBERED_SLOT = re.compile(r"(input|output)(\d{1,3})")


@dataclass(frozen=True)
class Cause:
    """Why a target does not support a node. Nodes with equal causes make one finding."""

    kind: str  # "operator", "opset", or the kind of a condition, such as "dtype"
    operator: str  # with its domain; empty if the condition is the same for every operator
    text: str  # a clause, such as "“A” is int64, but must be float32"
    subject: str = ""  # the name of the input, output or attribute
    found: Hashable = None
    allowed: Hashable = None
    advice: str = ""
    is_unknown: bool = False  # the condition could not be tested
    refuses: bool = False  # the device takes the node and then fails, so nothing falls back


class Port(NamedTuple):
    """An input or output that a node has."""

    label: str  # its name in the operator's schema
    value: str
    position: int
    is_input: bool


def operator_name(node: Node) -> str:
    domain = plain_domain(node.domain)
    return f"{domain}.{node.op_type}" if domain else node.op_type


class NodeView:
    """A node with its surroundings. The node need not be part of a model."""

    trusts_dims = True  # false in a function whose calls differ in their static shapes

    def __init__(
        self,
        node: Node,
        opset: int | None,
        *,
        type_of: Callable[[str], Type | None] = lambda name: None,
        constant_of: Callable[[str], Tensor | None] = lambda name: None,
    ) -> None:
        """`opset` is that of the node's domain."""
        self.node, self.opset = node, opset
        self.operator = operator_name(node)
        self.version = version_at(node.op_type, opset, plain_domain(node.domain))
        self.type = type_of
        self._constant_of = constant_of

    def is_stored(self, name: str) -> bool:
        """Whether the value is an initializer or the output of a Constant node."""
        return self._constant_of(name) is not None

    def is_constant(self, name: str) -> bool:
        """Whether the value is stored, or computed by the target's constant folding."""
        return self.is_stored(name)

    def constant(self, name: str) -> Tensor | None:
        """None also for a folded value that cannot be computed here."""
        return self._constant_of(name)

    def producer(self, name: str) -> NodeView | None:
        return None

    def consumers(self, name: str) -> list[NodeView]:
        return []

    def attribute(self, name: str) -> Any:
        """Its value or default. None if it has neither."""
        return self.node.get(name, self.version.defaults.get(name) if self.version else None)

    def capture_count(self) -> int:
        """How many outer values its subgraphs read."""
        return len(set(self.node.reads()[len(self.node.inputs) :]))

    def former_attribute(self, name: str) -> Any:
        """The value of an input that is still an attribute at this opset."""
        versions = versions_of(self.node.op_type, "")
        if self.version in versions:
            for slot, place in zip(versions[-1].inputs, places(self.version), strict=True):
                if slot.name == name and isinstance(place, str):
                    return self.attribute(place)
        return None

    def equal_opsets(self) -> range:
        """The opsets in which the operator has the same version as in the node's."""
        opset = self.opset or 0
        if self.version is None or opset > 1000:
            return range(opset, opset + 1)
        later = (v.since for v in versions_of(self.node.op_type, self.node.domain))
        newest = max(opset, last_known_opset()) if self.node.in_default_domain else opset
        return range(self.version.since, min((v for v in later if v > opset), default=newest + 1))

    def ports(self, slot: str) -> list[Port]:
        """The inputs and outputs that a target file's word selects, of those that are present."""
        node = self.node
        found = []
        for label, index, is_input in _selected(
            self.version, slot, len(node.inputs), len(node.outputs)
        ):
            if value := (node.inputs if is_input else node.outputs)[index]:
                found.append(Port(label, value, index, is_input))
        return found

    def cause(
        self, kind: str, text: str, subject: str, found: Hashable, allowed: Hashable
    ) -> Cause:
        return Cause(kind, self.operator, text, subject, found, allowed)

    def unknown(self, kind: str, what: str, subject: str) -> Cause:
        text = f"the {what} of “{subject}” is unknown"
        return Cause(kind, self.operator, text, subject, is_unknown=True)


@cache
def _selected(
    version: Version | None, slot: str, inputs: int, outputs: int
) -> tuple[tuple[str, int, bool], ...]:
    every = []  # the label, the index, whether it is an input, and the words that select it
    for side, count in (("input", inputs), ("output", outputs)):
        for index in range(count):
            known = version and (version.input if side == "input" else version.output)(index)
            label = known.name if known else f"{side}{index}"
            words = {f"{side}{index}", f"{side}s", "all", *((label, known.type) if known else ())}
            every.append((label, index, side == "input", words))
    if slot == MAIN:
        slot = "T" if any("T" in each[3] for each in every) else "input0" if inputs else "output0"
    elif version and not any(slot in each[3] for each in every):
        slot = _former_slot(version, slot)
    if slot in ("inputs", "outputs"):  # some operators have a slot of that name, too
        return tuple(each[:3] for each in every if each[2] == (slot == "inputs"))
    return tuple(each[:3] for each in every if slot in each[3])


def _former_slot(version: Version, name: str) -> str:
    """Where an older version has the input that the newest calls so."""
    versions = versions_of(version.op_type, "")
    if version in versions:
        for slot, place in zip(versions[-1].inputs, places(version), strict=True):
            if slot.name == name and isinstance(place, int):
                return f"input{place}"
    return name
