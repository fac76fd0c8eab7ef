"""The int64-to-int32 transform."""

import math

from onnxsmith.model import DType, Edit, Node, Scope
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.model.literals import value_range
from onnxsmith.model.order import sorted_nodes
from onnxsmith.operators import traits
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.converting.conversion import KeepIoTypes, convert, whole_interface
from onnxsmith.transforms.converting.dataflow import Key, value_key
from onnxsmith.transforms.converting.retyping import Retyping, extremes
from onnxsmith.transforms.converting.type_groups import TypeGroup, takes_any_dtype

_LIMIT = 2**31 - 1
_POSITIONS = ("Shape", "ArgMax", "ArgMin", "NonZero", "NonMaxSuppression")
# Their results are elements of their first input.
_SELECTING = (*traits.DATA_MOVEMENT, "ReduceMax", "ReduceMin")
# Their results are no larger than their largest input.
_NON_GROWING = ("Concat", "Where", "Max", "Min", "Abs", "Neg", "Div", "Mod")
# Runtimes have int32 kernels for all of these, which is not so for all that the standard allows.
_NARROWABLE = (
    *_SELECTING,
    *_NON_GROWING,
    *traits.COMPARISONS,
    "Add",
    "Sub",
    "Mul",
    "Cast",
    "ConstantOfShape",
)


@transform("Int64 to Int32…", menu="Transform/Precision", preserves_outputs=True)
def int64_to_int32(edit: Edit, *, keep_io_types: KeepIoTypes = False) -> Report:
    """Use int32 for the int64 inputs, weights and results that are sure to fit.

    Arithmetic that could overflow stays in int64, as do shapes and axes, where the standard
    demands it. An output changes only if its values fit.
    """
    return convert(_Narrowing(edit, keep_io_types))


class _Narrowing(Retyping):
    def __init__(self, edit: Edit, keep_io_types: bool) -> None:
        super().__init__(edit, DType.INT64, DType.INT32)
        main = edit.main
        ports = set() if keep_io_types else whole_interface(self)
        self._bounds: dict[Key, float] = {(main.id, n): _LIMIT for n in ports if main.input(n)}
        for scope in edit:
            for node in sorted_nodes(scope.graph.nodes):
                for slot, name in enumerate(node.outputs):
                    if self.is_source(scope, name) and not node.is_op("Constant"):
                        self._bounds[scope.id, name] = self._result_bound(scope, node, slot)
        self.interface = {name for name in ports if self._bound_of(main, name) <= _LIMIT}
        self._safe: set[tuple[int, TypeGroup]] = set()
        self._choose()

    def converts(self, scope: Scope, node: Node, group: TypeGroup) -> bool:
        """Not where it would take a Cast to get there."""
        names = (node.inputs[slot] for slot in group.inputs)
        return (node.id, group) in self._safe and all(
            value_key(scope, name) in self.converted or self.stored(scope, name) for name in names
        )

    def _choose(self) -> None:
        """From the outputs back, so that nothing is narrowed only to be widened again."""
        wide: set[Key] = set()
        for scope in reversed(list(self.edit)):
            outputs = {info.name for info in scope.graph.outputs}
            outputs -= self.interface if scope.is_main else set()
            wide |= {value_key(scope, name) for name in outputs}
            for node in reversed(sorted_nodes(scope.graph.nodes)):
                narrow: set[int] = set()
                for group in self.groups(scope, node) if node.is_op(*_NARROWABLE) else ():
                    is_wide = any((scope.id, node.outputs[s]) in wide for s in group.outputs)
                    if self._fits(scope, node, group) and not is_wide:
                        self._safe.add((node.id, group))
                        narrow.update(group.inputs)
                wide |= {
                    value_key(scope, name)
                    for slot, name in enumerate(node.inputs)
                    if slot not in narrow and not takes_any_dtype(node, slot)
                }

    def _fits(self, scope: Scope, node: Node, group: TypeGroup) -> bool:
        inputs = [node.inputs[slot] for slot in group.inputs]
        if node.is_op("Slice") and not group.outputs:  # a bound beyond the end means the end
            inputs = [name for name in inputs if not self.stored(scope, name)]
        outputs = [node.outputs[slot] for slot in group.outputs]
        if all(self._bound_of(scope, name) <= _LIMIT for name in inputs + outputs):
            return True
        return self.keep(scope, node, "its values may not fit")

    def _bound_of(self, scope: Scope, name: str) -> float:
        """No element is further from 0 than this."""
        key = value_key(scope, name)
        if key not in self._bounds:
            tensor = self.stored(scope, name)
            self._bounds[key] = max(map(abs, extremes(tensor))) if tensor else math.inf
        return self._bounds[key]

    def _result_bound(self, scope: Scope, node: Node, slot: int) -> float:
        if node.is_op(*_POSITIONS) or (node.is_op("TopK", "MaxPool") and slot == 1):
            return _LIMIT
        if node.is_op("ConstantOfShape"):
            return max(map(abs, extremes(fill))) if (fill := node.get("value")) else math.inf
        if node.is_op("Cast") and not self.is_source(scope, node.input(0)):
            dtype = self.types.dtype(scope, node.input(0))
            if dtype == DType.BOOL:
                return 1
            return value_range(dtype)[1] if dtype in INTEGERS else math.inf
        if node.is_op(*_SELECTING, "Cast"):
            return self._bound_of(scope, node.input(0))
        bounds = [self._bound_of(scope, n) for n in node.inputs if self.is_source(scope, n)]
        if not bounds or math.inf in bounds:
            return math.inf
        if node.is_op("Add", "Sub", "Mul"):
            return math.prod(bounds) if node.op_type == "Mul" else sum(bounds)
        return max(bounds) if node.is_op(*_NON_GROWING) else math.inf
