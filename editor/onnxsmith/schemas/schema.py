"""An operator's description, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from onnxsmith.model import Attribute, Kind, Size


class Arity(StrEnum):
    SINGLE = "single"
    OPTIONAL = "optional"
    VARIADIC = "variadic"


class Origin(StrEnum):
    ONNX = "onnx"
    RUNTIME = "onnxruntime"
    REGISTERED = "registered"  # by the user, in this model
    FUNCTION = "function"  # made up from a model-local function


@dataclass(frozen=True)
class Rule:
    """How a registered operator's output follows from the node. The shape has one rule at most."""

    shape_like: str = ""  # an input
    broadcast: tuple[str, ...] = ()  # inputs
    shape: tuple[Size, ...] | None = None  # numbers, formulas, and None where unknown
    shape_from: str = ""  # an input whose values are the sizes
    dtype_from: str = ""  # an int attribute that holds ONNX's code for the element type


@dataclass(frozen=True)
class Slot:
    """An input or an output."""

    name: str
    type: str  # a key of the schema's type constraints, or a type such as "tensor(int64)"
    arity: Arity = Arity.SINGLE
    doc: str = ""
    min_count: int = 1  # of a variadic one
    homogeneous: bool = True  # whether all values of a variadic one have one type
    rule: Rule = Rule()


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
    origin: Origin = Origin.ONNX
    body: str = ""  # of a registered operator, in ONNX text syntax

    @property
    def key(self) -> tuple[str, str, int]:
        return self.domain, self.name, self.since_version

    @property
    def full_name(self) -> str:
        return f"{self.domain}::{self.name}" if self.domain else self.name

    def allowed_types(self, slot: Slot) -> tuple[str, ...]:
        """Empty if any type will do."""
        return self.type_constraints.get(slot.type, (slot.type,) if slot.type else ())

    def attribute(self, name: str) -> AttributeSpec | None:
        return next((each for each in self.attributes if each.name == name), None)

    def input(self, index: int) -> Slot | None:
        return _slot(self.inputs, index)

    def output(self, index: int) -> Slot | None:
        return _slot(self.outputs, index)


def is_standard(domain: str) -> bool:
    return domain in ("", "ai.onnx") or domain.startswith("ai.onnx.")


def _slot(slots: tuple[Slot, ...], index: int) -> Slot | None:
    if index < len(slots):
        return slots[index]
    return slots[-1] if slots and slots[-1].arity == Arity.VARIADIC else None
