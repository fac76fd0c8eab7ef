"""One node that is being decomposed, and the table of decompositions."""

from collections.abc import Callable, Container, Sequence
from typing import Any

from onnxsmith.builder import Value
from onnxsmith.model import Node
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import quoted
from onnxsmith.operators import NotApplicable, Slot, version_at
from onnxsmith.transforms.opsets.adapters import Converter

CONTRIB = "com.microsoft"


class Expansion:
    """Gives a decomposition its operands, and records which ones it asked for.

    onnxruntime adds inputs and attributes to its operators without a new version. A node that has
    one which the decomposition never asked for is kept.
    """

    def __init__(
        self, rw: Converter, node: Node, unwanted: Container[str], *, keep_quantized: bool
    ) -> None:
        self.rw, self.node, self.b = rw, node, rw.builder
        self.keep_quantized = keep_quantized
        self._unwanted = unwanted  # the standard operators that are being decomposed too
        self._version = version_at(node.op_type, rw.scope.opset(node.domain), node.domain)
        self._read: set[int | str] = set()

    def may_write(self, op_type: str) -> bool:
        """Whether the result may hold this fused standard operator."""
        return op_type not in self._unwanted and version_at(op_type, self.b.opset) is not None

    def attribute(self, name: str, default: Any = None) -> Any:
        self._read.add(name)
        return self.rw.attribute(self.node, name, default)

    def ignore(self, *operands: int | str) -> None:
        """Inputs by slot and attributes by name that have no effect, or are read another way."""
        self._read.update(operands)

    def count(self, name: str) -> int:
        """A required attribute that must be positive."""
        value = self.attribute(name)
        if not isinstance(value, int) or value < 1:
            raise NotApplicable(f"needs a positive “{name}”")
        return value

    def optional(self, slot: int, rank: int | None = None) -> Value | None:
        """An input. `rank` is the one that the operator prescribes."""
        self._read.add(slot)
        if not (name := self.node.input(slot)):
            return None
        value = self.rw.value(name)
        value.dtype = value.dtype or self._implied_dtype(slot) or self.b.require_dtype(value)
        if rank is not None:
            if value.shape is not None and value.rank != rank:
                raise NotApplicable(f"has rank {value.rank} in {quoted(name)}, not {rank}")
            value.refine([None] * rank)
        return value

    def input(self, slot: int, rank: int | None = None) -> Value:
        if (value := self.optional(slot, rank)) is None:
            raise NotApplicable(f"lacks its input {self._input_text(slot)}")
        return value

    def is_used(self, slot: int) -> bool:
        """Whether anything needs this output."""
        names = self.node.outputs[slot : slot + 1]
        return any(name and self.rw.scope.is_used(name) for name in names)

    def require_covered(self, results: Sequence[Value | None]) -> None:
        defaults = self._version.defaults if self._version else {}
        for name in (each.name for each in self.node.attributes):
            if name not in self._read and self.attribute(name) != defaults.get(name):
                raise uncovered(f"sets {quoted(name)}")
        for slot, name in enumerate(self.node.inputs):
            if name and slot not in self._read:
                raise uncovered(f"has the input {self._input_text(slot)}")
        for slot in range(len(self.node.outputs)):
            if self.is_used(slot) and (slot >= len(results) or results[slot] is None):
                output = self._version and self._version.output(slot)
                raise uncovered(f"gives the output {quoted(output.name) if output else slot}")

    def _slot(self, index: int) -> Slot | None:
        return self._version.input(index) if self._version else None

    def _input_text(self, index: int) -> str:
        return quoted(slot.name) if (slot := self._slot(index)) else str(index)

    def _implied_dtype(self, index: int) -> int:
        """Inference may stop at a contrib operator, but inputs of one type share their dtype."""
        if (slot := self._slot(index)) is None:
            return 0
        if len(slot.dtypes) == 1:
            return next(iter(slot.dtypes))
        peers = (
            self.rw.dtype_of(name)
            for at, name in enumerate(self.node.inputs)
            if name and (other := self._slot(at)) and other.type == slot.type
        )
        return next(filter(None, peers), 0)


def uncovered(what: str) -> NotApplicable:
    return NotApplicable(f"{what}, which has no decomposition")


# It returns a value for each output, or None for one that it does not compute.
Decomposition = Callable[[Expansion], Sequence[Value | None]]

DECOMPOSITIONS: dict[tuple[str, str], Decomposition] = {}  # by domain and operator


def decomposes(domain: str, *op_types: str) -> Callable[[Decomposition], Decomposition]:
    def register(function: Decomposition) -> Decomposition:
        DECOMPOSITIONS.update({(domain, op_type): function for op_type in op_types})
        return function

    return register


def decomposition_of(node: Node) -> Decomposition | None:
    return DECOMPOSITIONS.get((plain_domain(node.domain), node.op_type))


def biased(x: Value, bias: Value | None) -> Value:
    return x + bias if bias else x
