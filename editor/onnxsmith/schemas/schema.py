"""An operator's description, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from onnxsmith.model import Attribute, Kind


class Arity(StrEnum):
    SINGLE = "single"
    OPTIONAL = "optional"
    VARIADIC = "variadic"


@dataclass(frozen=True)
class Slot:
    """An input or an output."""

    name: str
    type: str  # a key of the schema's type constraints, or a type such as "tensor(int64)"
    arity: Arity = Arity.SINGLE
    doc: str = ""


@dataclass(frozen=True)
class AttributeSpec:
    name: str
    kind: Kind
    required: bool = False
    default: Attribute | None = None
    doc: str = ""


@dataclass(frozen=True)
class Schema:
    name: str
    domain: str
    since_version: int
    inputs: tuple[Slot, ...] = ()
    outputs: tuple[Slot, ...] = ()
    attributes: tuple[AttributeSpec, ...] = ()
    type_constraints: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    doc: str = ""
    deprecated: bool = False

    def attribute(self, name: str) -> AttributeSpec | None:
        return next((each for each in self.attributes if each.name == name), None)

    def input(self, index: int) -> Slot | None:
        return _slot(self.inputs, index)

    def output(self, index: int) -> Slot | None:
        return _slot(self.outputs, index)


def _slot(slots: tuple[Slot, ...], index: int) -> Slot | None:
    if index < len(slots):
        return slots[index]
    return slots[-1] if slots and slots[-1].arity == Arity.VARIADIC else None
