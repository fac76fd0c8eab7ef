"""What a rule can ask about the batch axis at one node, and the repairs that it can request."""

from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any, NoReturn

from onnxsmith.model import Array, GraphEdit, Node
from onnxsmith.operators import NotApplicable, input_slot
from onnxsmith.transforms.rewriting.rewriter import Rewriter
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup
from onnxsmith.transforms.shaping.shape_values import Element, Measured, ShapeValues

Dims = tuple[int | None, ...]


@dataclass(frozen=True)
class BatchAxis:
    """The axis that holds the batch. It may hold more: outer × batch × inner, in that order."""

    axis: int
    outer: int = 1


@dataclass(frozen=True)
class SetElement:
    """One element of an operand becomes `factor` × the batch size, or `value` without a factor.

    With both, `value` is what serves for a symbolic batch, such as -1 in a Reshape.
    """

    operand: str
    index: int
    length: int
    value: int | None = None
    factor: int = 0


@dataclass(frozen=True)
class Repeat:
    """An input sized for the old batch is cut to one sample's `rows`, and repeated."""

    slot: int
    axis: int
    rank: int
    rows: int
    broadcasts: bool  # the node repeats a single row by itself


Repair = SetElement | Repeat


class BatchTracker(Rewriter):
    """Stands at one node after another. Its types describe the model at the batch size `old`."""

    def __init__(
        self,
        scope: GraphEdit,
        types: TypeLookup,
        old: int,
        values: ShapeValues,
        batches: MutableMapping[str, BatchAxis | None],
    ) -> None:
        super().__init__(scope, types)
        self.old, self.values, self.batches = old, values, batches
        self._dims: dict[str, Dims | None] = {}
        self.start(Node())

    def start(self, node: Node, choice: int = 0) -> None:
        self.node = node
        self.choice = choice  # which axis to take where several fit, from the likeliest on
        self.options = 1  # how many the rule found
        self.repairs: list[Repair] = []
        self.squeeze_axes: list[int] | None = None  # for a Squeeze that has none
        self.is_rejected = False

    def reject(self, reason: str) -> NoReturn:
        """For a node that is wrong at some batch size or input, whatever a trial run shows."""
        self.is_rejected = True
        raise NotApplicable(reason)

    def get(self, name: str, default: Any = None) -> Any:
        return self.attribute(self.node, name, default)

    def batch(self, slot: int) -> BatchAxis | None:
        return self.batches.get(self.node.input(slot))

    @property
    def batched(self) -> dict[int, BatchAxis]:
        found = enumerate(map(self.batches.get, self.node.inputs))
        return {slot: batch for slot, batch in found if batch}

    def only(self) -> BatchAxis:
        """The batch axis of the first input. No other may have one."""
        if (batched := self.batched).keys() != {0}:
            raise NotApplicable("takes one parameter for all samples, but is given one for each")
        return batched[0]

    def dims_of(self, name: str) -> Dims | None:
        if name not in self._dims:
            shape = self.types.shape(self.scope, name)
            dims = tuple([n if isinstance(n, int) else None for n in shape or ()])
            self._dims[name] = None if shape is None else dims
        return self._dims[name]

    def dims(self, slot: int) -> Dims:
        return self._ranked_dims(self.node.input(slot))

    @property
    def result(self) -> Dims:
        return self._ranked_dims(self.node.outputs[0])

    def _ranked_dims(self, name: str) -> Dims:
        if (dims := self.dims_of(name)) is None:
            self.require_rank(name)
        return dims or ()

    def elements(self, operand: str) -> list[Element] | None:
        """Those of a shape-like operand, even if it is computed. None if they are unknown."""
        slot = input_slot(self.node, operand, self.opset)
        if slot is not None:
            return self.values.of(self.scope, self.node.input(slot))
        array = self.operand(self.node, operand)
        return None if array is None else list(array.reshape(-1).tolist())

    def integers(self, operand: str) -> list[int]:
        """Empty if the operand is left out."""
        elements, slot = self.elements(operand), input_slot(self.node, operand, self.opset)
        numbers = [each for each in elements or () if isinstance(each, int)]
        if slot is not None and self.node.input(slot) and numbers != elements:
            raise NotApplicable(f"computes “{operand}” at run time")
        return numbers

    def measured(self, element: Element) -> BatchAxis | None:
        """The batch axis whose size this element is computed from, if any."""
        for name, axis in sorted(element.axes) if isinstance(element, Measured) else ():
            batch = self.batches.get(name)
            if batch and batch.axis == axis:
                return batch
        return None

    def repeat(self, slot: int, batch: BatchAxis, *, broadcasts: bool = False) -> None:
        """Give an input this batch axis, if it does not have it already."""
        if not (name := self.node.input(slot)):
            return
        if own := self.batch(slot):
            if own.axis != batch.axis:
                raise NotApplicable("pairs the batch with another axis")
            return
        dims = self.dims(slot)
        size = dims[batch.axis] if 0 <= batch.axis < len(dims) else None
        if broadcasts and size in (1, None):
            return
        if size is None or size % self.old or batch.outer > 1:
            raise NotApplicable(f"needs “{name}” for each sample")
        array = self.array_of(name) if self.old > 1 else None
        if array is not None and differs_by_sample(array, batch.axis, self.old):
            self.reject(f"uses the constant “{name}”, which differs by sample")
        self.repairs.append(Repeat(slot, batch.axis, len(dims), size // self.old, broadcasts))


def differs_by_sample(array: Array, axis: int, samples: int) -> bool:
    rows = array.swapaxes(0, axis).reshape(samples, array.size // samples)
    return bool(((rows != rows[0]) & ((rows == rows) | (rows[0] == rows[0]))).any())  # NaN is NaN
