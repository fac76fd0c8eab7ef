"""The things that are drawn: items, and the modules that hold them."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from onnxsmith.model import Node


class Role(Enum):
    NODE = auto()
    INPUT = auto()
    OUTPUT = auto()
    OUTER = auto()
    """A value of an enclosing graph."""
    MISSING = auto()
    """A name that is read, and that nothing defines."""
    WEIGHT = auto()
    """An initializer that cannot be a row in its consumer: it has none, or it is an output."""


Key = int | tuple[Role, str]
"""A node's id, or the role and name of a value that has a box of its own."""


class Item:
    __slots__ = ("inputs", "key", "module_name", "node", "order", "outputs", "parent", "role")

    def __init__(
        self,
        key: Key,
        role: Role,
        inputs: tuple[str, ...],
        outputs: tuple[str, ...],
        node: Node | None = None,
    ) -> None:
        self.key = key
        self.role = role
        self.inputs = inputs
        self.outputs = outputs
        self.node = node
        self.order: float = 0
        self.parent: Module | None = None
        self.module_name = ""
        """Of the module that it belongs to, if that is too small for a box of its own."""

    @property
    def name(self) -> str:
        return self.node.label if self.node else (self.inputs or self.outputs)[0]


class Origin(Enum):
    """What a module was derived from."""

    NAMES = auto()
    REPEAT = auto()
    """One of several equal sequences of operators."""
    STACK = auto()
    """Layers that are numbered in sequence and built alike."""
    STAGE = auto()
    """The part of a convolutional network that works at one resolution."""
    NUMBERED = auto()
    """Graph inputs or outputs whose names differ only by a number."""
    RANGE = auto()
    """A stretch of a long row of modules."""
    STRETCH = auto()
    """Adjacent operators that belong to no module."""
    SHAPES = auto()


class Summary(NamedTuple):
    """A module's inputs, outputs and totals."""

    inputs: dict[str, int]
    """Values from outside, and how often each is read inside."""
    outputs: dict[str, int]
    """Values from inside, and how often each is read outside."""
    items: int
    node_ids: array[int]
    """In the order of the flow. Constant rows and folded nodes come before their item.

    An edit copies those of each module around it, which for a list takes milliseconds.
    """
    own_parameters: int
    layers: int
    """Of a stack or a range, the modules that have nodes. Else 1 if it has any."""
    shared_weights: dict[str, int]
    """Sizes of weights with several consumers, kept apart so that each counts once."""

    @property
    def nodes(self) -> int:
        return len(self.node_ids)

    @property
    def parameters(self) -> int:
        return self.own_parameters + sum(self.shared_weights.values())


class Module:
    __slots__ = (
        "children",
        "expanded",
        "name",
        "order",
        "origin",
        "parent",
        "revision",
        "summary",
    )

    def __init__(self, name: str, origin: Origin = Origin.NAMES) -> None:
        self.name = name
        self.origin = origin
        self.children: list[Box] = []
        self.parent: Module | None = None
        self.order: float = 0
        self.expanded = False
        self.summary: Summary | None = None
        self.revision = 0
        """Counts the changes to it and to all that is inside it."""

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(module.name for module in reversed([self, *ancestors(self)]))[1:]

    @property
    def is_detail(self) -> bool:
        """Whether it stays collapsed when all modules are expanded."""
        return self.origin in (Origin.SHAPES, Origin.NUMBERED)

    def hold(self, children: list[Box]) -> Module:
        self.children = children
        for order, child in enumerate(children):
            child.parent, child.order = self, order
        return self

    def modules(self) -> Iterator[Module]:
        """This module and all inside it, each before its children."""
        pending = [self]
        while pending:
            module = pending.pop()
            yield module
            pending += [child for child in reversed(module.children) if isinstance(child, Module)]

    def items(self) -> Iterator[Item]:
        """All items inside it, in the order of the flow."""
        pending: list[Box] = [self]
        while pending:
            box = pending.pop()
            if isinstance(box, Module):
                pending += reversed(box.children)
            else:
                yield box


Box = Item | Module


def ancestors(box: Box) -> Iterator[Module]:
    module = box.parent
    while module is not None:
        yield module
        module = module.parent


def lineage(box: Box) -> list[Box]:
    """The box, then each module around it."""
    return [box, *ancestors(box)]
