"""What a rule can ask about one node, and the repairs that it can order."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from onnxsmith.model import Node, Scope
from onnxsmith.transforms.rewriting.facts import Facts
from onnxsmith.transforms.rewriting.shape_values import Element, Measured, ShapeValues

Dims = tuple[int | None, ...]


@dataclass(frozen=True)
class Carry:
    """The axis that holds the batch. It may hold more: outer × batch × inner, in that order."""

    axis: int
    outer: int = 1


@dataclass(frozen=True)
class Scale:
    """One size in a shape operand has to be `factor` × the batch."""

    slot: int
    index: int
    length: int
    factor: int
    stand_in: int | None = None  # -1 or 0, where a Reshape takes that to mean the same


@dataclass(frozen=True)
class Renumber:
    """One number in an operand, or in the attribute that older opsets have, has to be `value`."""

    slot: int
    attribute: str
    index: int
    length: int
    value: int


@dataclass(frozen=True)
class Repeat:
    """An operand made for the old batch has to be cut to one sample's `rows`, and repeated."""

    slot: int
    axis: int
    rank: int
    rows: int
    broadcasts: bool  # the node repeats a single row by itself


Repair = Scale | Renumber | Repeat


class Stuck(Exception):
    """Why the batch cannot pass a node. The text goes on from the node's name."""


@dataclass
class Site:
    scope: Scope
    node: Node
    old: int  # the batch that the shapes are known at
    facts: Facts
    values: ShapeValues
    carried: Mapping[str, Carry | None]
    choice: int = 0  # which axis to take where several fit, from the likeliest on
    options: int = 1  # how many the rule found
    repairs: list[Repair] = field(default_factory=list)

    def carry(self, slot: int) -> Carry | None:
        return self.carried.get(self.node.input(slot))

    @property
    def carrying(self) -> dict[int, Carry]:
        return {slot: c for slot in range(len(self.node.inputs)) if (c := self.carry(slot))}

    def only(self, slot: int = 0) -> Carry:
        """The carry of the one input that may have any."""
        carrying = self.carrying
        if carrying.keys() != {slot}:
            raise Stuck("takes one parameter for all samples, but is given one for each")
        return carrying[slot]

    def dims_of(self, name: str) -> Dims | None:
        shape = self.facts.shape(self.scope, name)
        return None if shape is None else tuple(n if isinstance(n, int) else None for n in shape)

    def dims(self, slot: int) -> Dims:
        return self._known(self.node.input(slot))

    @property
    def result(self) -> Dims:
        return self._known(self.node.outputs[0])

    def _known(self, name: str) -> Dims:
        dims = self.dims_of(name)
        if dims is None:
            raise Stuck(f"needs the rank of “{name}”, which cannot be inferred")
        return dims

    def elements(self, slot: int) -> list[Element] | None:
        return self.values.of(self.scope, self.node.input(slot))

    def integers(self, slot: int, attribute: str) -> list[int] | None:
        """An input that older opsets have as an attribute. None if it is left out."""
        if not self.node.input(slot):
            given = self.node.get(attribute)
            return None if given is None else list(given)
        elements = self.elements(slot)
        numbers = [each for each in elements or () if isinstance(each, int)]
        if elements is None or len(numbers) < len(elements):
            raise Stuck(f"computes “{attribute}” at run time")
        return numbers

    def measured(self, element: Element) -> Carry | None:
        """The carry of the axis whose size this is computed from, if that holds the batch."""
        for name, axis in sorted(element.axes) if isinstance(element, Measured) else ():
            carry = self.carried.get(name)
            if carry and carry.axis == axis:
                return carry
        return None

    def repeat(self, slot: int, carry: Carry, *, broadcasts: bool = False) -> None:
        """Make an operand hold the batch as `carry` says, if it does not already."""
        if not self.node.input(slot):
            return
        if own := self.carry(slot):
            if own.axis != carry.axis:
                raise Stuck("pairs the batch with another axis")
            return
        dims = self.dims(slot)
        size = dims[carry.axis] if 0 <= carry.axis < len(dims) else None
        if broadcasts and size in (1, None):
            return
        if size is None or size % self.old or carry.outer > 1:
            raise Stuck(f"needs “{self.node.input(slot)}” for each sample")
        self.repairs.append(Repeat(slot, carry.axis, len(dims), size // self.old, broadcasts))
