"""A pattern as plain data. Its values are variables, and its nodes are as in the newest opset."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from onnxsmith.errors import Error
from onnxsmith.matching.graph import Matchable
from onnxsmith.model import Array, Attribute, Node, Tensor
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.graph import plain_domain

_MOST_FIXED_INTEGERS = 64


@dataclass(frozen=True)
class Capture:
    """An attribute of any value. All captures of one name must be equal."""

    name: str


@dataclass(frozen=True, eq=False)
class Constant:
    """A value that must be a constant."""

    values: Array | None = None  # None for any. Floats are first rounded to the constant's dtype.
    tolerance: float = 0  # relative
    check: Callable[[Tensor], str | None] | None = None  # why it does not fit: “is not a matrix”


@dataclass(frozen=True, eq=False)
class PatternNode:
    op_types: tuple[str, ...]  # any one of them
    inputs: tuple[str, ...]  # "" must be left out
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # the others have their defaults
    domain: str = ""
    label: str = ""  # captures the node
    more_inputs: bool = False
    more_outputs: bool = False
    more_attributes: bool = False


class Visit(NamedTuple):
    """One node in the order of the search."""

    node: PatternNode
    via: str  # the bound variable that leads to it
    upstream: bool  # it produces that variable, or else consumes it
    bound: frozenset[str]  # its variables and captures that earlier visits have bound
    depends_on: int  # those visits, a bit for each
    has_new_inputs: bool  # each is a variable that is met here first, so any values fit


@dataclass(frozen=True, eq=False)
class Pattern:
    """The node that produces the last output is the root, where the search starts."""

    nodes: tuple[PatternNode, ...]
    outputs: tuple[str, ...]
    constants: Mapping[str, Constant] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()  # inputs that may be left out
    distinct: bool = False  # whether each of its nodes needs a node of its own

    def __post_init__(self) -> None:
        made = [name for node in self.nodes for name in node.outputs if name]
        if len(set(made)) < len(made):
            twice = next(name for name in made if made.count(name) > 1)
            raise Error(f"The pattern produces “{twice}” twice.")
        if not self.outputs or not set(self.outputs) <= set(made):
            raise Error("A pattern needs outputs, each produced by one of its nodes.")
        if len(self.visits) < len(self.nodes):
            raise Error("The nodes of a pattern must be connected.")

    @cached_property
    def root(self) -> PatternNode:
        return self.visits[0].node

    @cached_property
    def root_inputs(self) -> list[tuple[int, tuple[str, ...], Constant | None]]:
        """Slots of the root, each with its producer's operators, or else its constant."""
        producers = {name: node.op_types for node in self.nodes for name in node.outputs if name}
        found: list[tuple[int, tuple[str, ...], Constant | None]] = []
        for slot, name in enumerate(self.root.inputs):
            if name in producers:
                found.append((slot, producers[name], None))
            elif name in self.constants and name not in self.optional:
                found.append((slot, (), self.constants[name]))
        return found

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The variables that it does not produce, constants included."""
        made = {name for node in self.nodes for name in node.outputs}
        read = dict.fromkeys(name for node in self.nodes for name in node.inputs)
        return tuple(name for name in read if name and name not in made)

    @cached_property
    def visits(self) -> tuple[Visit, ...]:
        """Producers come first: a value has one, but may have many consumers."""
        producers = {name: node for node in self.nodes for name in node.outputs if name}
        consumers: dict[str, list[PatternNode]] = {}
        for node in self.nodes:
            for name in node.inputs:
                if name and name not in self.constants and name not in self.optional:
                    consumers.setdefault(name, []).append(node)
        visits: dict[PatternNode, Visit] = {}
        binders: dict[str, int] = {}
        upstream = [(producers[self.outputs[-1]], "")]
        via_inner: list[tuple[PatternNode, str]] = []
        via_input: list[tuple[PatternNode, str]] = []
        while pending := upstream or via_inner or via_input:
            node, via = pending.pop()
            if node in visits:
                continue
            captures = [f"@{a.name}" for a in node.attributes.values() if isinstance(a, Capture)]
            names = [name for name in (*node.inputs, *node.outputs, *captures) if name]
            bound = frozenset(binders.keys() & names)
            bits = sum({1 << binders[name] for name in bound})
            for name in names:
                if name not in binders:
                    binders[name] = len(visits)
                    upstream += [(producers[name], name)] if name in producers else []
                    later = via_inner if name in producers else via_input
                    later += [(consumer, name) for consumer in consumers.get(name, ())]
            is_new = len(set(node.inputs) - bound - {""}) == len(node.inputs)
            visits[node] = Visit(node, via, pending is upstream, bound, bits, is_new)
        return tuple(visits.values())

    @staticmethod
    def of_nodes(
        graph: Matchable[str, Node], nodes: Iterable[Node], outputs: Iterable[str] = ()
    ) -> Pattern:
        """What is like these nodes. Its variables have the names of their values.

        Attributes, scalars and short integer lists must be equal; weights may be any constant.
        A reference to a function's attribute is a capture. Without `outputs`, they are the values
        that another node consumes, or none does.
        """
        chosen = [node for node in nodes if not node.is_op("Constant")]
        ids = {node.id for node in chosen}

        def leaves(name: str) -> bool:
            consumers = graph.consumers_of(name)
            return not consumers or any(each.id not in ids for each in consumers)

        def wanted(value: Any) -> Any:
            return Capture(value.ref_attr_name) if isinstance(value, Attribute) else value

        made = tuple(
            PatternNode(
                (node.op_type,),
                tuple(name or "" for name in graph.inputs_of(node)),
                node.outputs,
                {name: wanted(value) for name, value in graph.attributes_of(node).items()},
                plain_domain(node.domain),
            )
            for node in chosen
        )
        constants = {}
        for name in (name for node in made for name in node.inputs if name):
            if tensor := graph.tensor_of(name):
                is_fixed = tensor.size <= (1 if tensor.dtype in FLOATS else _MOST_FIXED_INTEGERS)
                constants[name] = Constant(tensor.array() if is_fixed else None)
        found = (name for node in chosen for name in node.outputs if name and leaves(name))
        return Pattern(made, tuple(outputs) or tuple(found), constants)
