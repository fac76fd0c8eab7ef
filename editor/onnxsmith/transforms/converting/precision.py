"""The to-float16 and to-float32 transforms."""

from collections.abc import Sequence
from itertools import starmap
from typing import Annotated, Literal

from onnxsmith.analysis.deviation import Tolerance
from onnxsmith.analysis.problems import listed, quoted
from onnxsmith.errors import Error
from onnxsmith.model import DType, Edit, Node, Scope, Tensor, dtype_name, parse_dtype
from onnxsmith.model.literals import value_range
from onnxsmith.model.order import sorted_nodes
from onnxsmith.schemas.catalogue import find_schema
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.converting.groups import Group
from onnxsmith.transforms.converting.outcome import KeepIoTypes, convert, whole_interface
from onnxsmith.transforms.converting.retyping import Key, Retyping, extremes
from onnxsmith.transforms.rewriting.calls import bodies_of

_NEED_PRECISION = (
    *("Range", "NonMaxSuppression", "RoiAlign"),
    # Runtimes lack the float16 forms of these, as they do of a Scatter with a reduction.
    *("EyeLike", "HannWindow", "HammingWindow", "BlackmanWindow", "MeanVarianceNormalization"),
    *("QuantizeLinear", "DequantizeLinear", "Bernoulli", "Multinomial"),
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
)
# Their results are small, however large their inputs.
_BOUNDING = ("Softmax", "Sigmoid", "Tanh", "Sin", "Cos", "Log", "LayerNormalization")
# What is computed from these stays in float32 up to the next layer or bounding operator.
_EXACTING = ("DFT", "STFT", "CumSum")
_LAYERS = ("Conv", "ConvTranspose", "MatMul", "Gemm", "RNN", "GRU", "LSTM")
# Exporters write such numbers where they mean infinity: in masks, and as bounds.
_MINUS_INFINITY, _INFINITY = -1e9, 1e30
_FEW_ELEMENTS = 16
_WIDE = (DType.INT32, DType.INT64, DType.UINT32, DType.UINT64, DType.FLOAT, DType.DOUBLE)


@transform("To Float16…", menu="Transform/Precision", preserves_outputs=Tolerance(1e-2, 1e-2, 1e-3))
def to_float16(
    edit: Edit,
    *,
    keep_io_types: KeepIoTypes = True,
    keep_operators: Annotated[
        Sequence[str], Option("Operators to keep", "These stay in float32, such as Softmax.")
    ] = (),
    keep_nodes: Annotated[
        Sequence[str], Option("Nodes to keep", "These stay in float32, by name or by an output.")
    ] = (),
) -> Report:
    """Store and compute in float16 what is float32 now.

    Some nodes stay in float32 by themselves: arithmetic on shapes, running sums, Fourier
    transforms, random draws, and those with a weight that float16 cannot hold.
    """
    present = {node.op_type for _, node in edit.walk()}
    for op_type in keep_operators:
        if op_type not in present and find_schema(edit.main, op_type) is None:
            raise Error(f"There is no operator {quoted(op_type)} to keep in float32.")
    retyping = _Halving(edit, keep_operators, {edit.find_node(ref)[1].id for ref in keep_nodes})
    if not keep_io_types:
        retyping.interface = whole_interface(retyping)
    report = convert(retyping)
    if retyping.clamped:
        names = listed(list(retyping.clamped))
        report.notes.append(f"Numbers that stand for infinity became ±65,504 in {names}.")
    return report


@transform("To Float32…", menu="Transform/Precision", preserves_outputs=Tolerance(1e-2, 1e-2, 1e-3))
def to_float32(
    edit: Edit,
    *,
    keep_io_types: KeepIoTypes = False,
    source: Annotated[
        Literal["float16", "bfloat16", "float64"], Option("From", "The dtype to leave.")
    ] = "float16",
) -> Report:
    """Store and compute in float32, and remove the Cast nodes that this leaves idle."""
    retyping = _Everywhere(edit, parse_dtype(source), DType.FLOAT)
    if not keep_io_types:
        retyping.interface = whole_interface(retyping)
    return convert(retyping)


class _Everywhere(Retyping):
    """Every node moves whose weights the new dtype can hold."""

    def __init__(self, edit: Edit, source: int, target: int) -> None:
        super().__init__(edit, source, target)
        self._too_large: dict[Key, bool] = {}
        self._unbounded: set[Key] = set()  # what is computed with such a weight
        while self._spread():
            pass

    def wants(self, scope: Scope, node: Node, group: Group) -> bool:
        inputs = (node.inputs[slot] for slot in group.inputs)
        if self._makes_large(scope, node) or any(self._is_large(scope, name) for name in inputs):
            reason = f"its numbers may be too large for {dtype_name(self.target)}"
            return self.keep(scope, node, reason)
        return True

    def opens(self, scope: Scope, node: Node) -> bool:
        return not any(self._is_large(scope, name) for name in (*node.inputs, *node.outputs))

    def _spread(self) -> bool:
        """One pass over the model. Returns whether another may find more."""
        known = len(self._unbounded)
        for scope in self.edit:
            for node in sorted_nodes(scope.graph.nodes):
                bodies = [self.edit[graph.id] for graph in bodies_of(scope.model, node)]
                values = [(scope, name) for name in node.inputs]
                values += [(body, info.name) for body in bodies for info in body.graph.outputs]
                if self._makes_large(scope, node) or any(starmap(self._is_large, values)):
                    reached = [(body, info.name) for body in bodies for info in body.graph.inputs]
                    if not node.is_op(*_BOUNDING):
                        reached += [(scope, name) for name in node.outputs]
                    self._unbounded |= {(s.id, n) for s, n in reached if self.is_source(s, n)}
        return len(self._unbounded) > known and len(self.edit.places) > 1

    def _makes_large(self, scope: Scope, node: Node) -> bool:
        if node.is_op("Cast", "CastLike"):
            tensor = scope.tensor(node.input(0))
            return tensor is not None and tensor.dtype in _WIDE and self._exceeds(tensor)
        fill = node.get("value") if node.is_op("ConstantOfShape") else None
        return fill is not None and self._exceeds(fill)

    def _is_large(self, scope: Scope, name: str) -> bool:
        key = self.key(scope, name)
        if key not in self._too_large:
            tensor = scope.tensor(name)
            is_source = tensor is not None and tensor.dtype == self.source
            self._too_large[key] = is_source and tensor is not None and self._exceeds(tensor)
        return self._too_large[key] or key in self._unbounded

    def _exceeds(self, tensor: Tensor) -> bool:
        low, high = value_range(self.target)
        if value_range(self.source)[1] <= high:
            return False
        least, greatest = extremes(tensor)
        return _MINUS_INFINITY < least < low or high < greatest < _INFINITY


class _Halving(_Everywhere):
    def __init__(self, edit: Edit, operators: Sequence[str], nodes: set[int]) -> None:
        super().__init__(edit, DType.FLOAT, DType.FLOAT16)
        self._operators, self._nodes = operators, nodes
        self._counting = self._size_arithmetic()
        self._exacting: set[Key] = set()

    def wants(self, scope: Scope, node: Node, group: Group) -> bool:
        is_exacting = any(self.key(scope, name) in self._exacting for name in node.inputs)
        if node.is_op(*_EXACTING) or (is_exacting and not node.is_op(*_LAYERS)):
            if not node.is_op(*_BOUNDING):
                self._exacting |= {(scope.id, name) for name in node.outputs if name}
            return self.keep(scope, node, "spectra and running sums need float32")
        reduces = (
            node.is_op("ScatterElements", "ScatterND") and node.get("reduction", "none") != "none"
        )
        if reduces or node.is_op(*_NEED_PRECISION):
            return self.keep(scope, node, "its operator needs float32")
        if node.id in self._counting:
            return self.keep(scope, node, "it computes with sizes, which float16 would round")
        if not super().wants(scope, node, group):
            return False
        # This comes last, so that what the rules above hand on to later nodes is not lost.
        return not self._is_asked_to_stay(scope, node) or self.keep(scope, node, "as asked")

    def opens(self, scope: Scope, node: Node) -> bool:
        return not self._is_asked_to_stay(scope, node) and super().opens(scope, node)

    def _is_asked_to_stay(self, scope: Scope, node: Node) -> bool:
        """Keeping an If, a loop or a call keeps what is inside it."""
        nodes = [node, *(owner for each in scope.outward() if (owner := each.place.owner))]
        if function := scope.function:
            found = (self.edit.locate(node_id) for node_id in self._nodes)
            nodes += [p[1] for p in found if p and scope.model.function_for(p[1]) is function]
            if function.name in self._operators:
                return True
        return any(each.op_type in self._operators or each.id in self._nodes for each in nodes)

    def _size_arithmetic(self) -> set[int]:
        """The nodes that read nothing but sizes and a few constants."""
        sizes: set[Key] = set()
        found = set()
        for scope in self.edit:
            for node in sorted_nodes(scope.graph.nodes):
                others = [n for n in node.inputs if n and self.key(scope, n) not in sizes]
                is_derived = (
                    len(others) < len([name for name in node.inputs if name])
                    and not node.is_op("ConstantOfShape", "Expand", "Tile")
                    and all((t := scope.constant(n)) and t.size <= _FEW_ELEMENTS for n in others)
                )
                if is_derived or node.is_op("Shape", "Size", "Range"):
                    sizes |= {(scope.id, name) for name in node.outputs}
                    found.add(node.id)
        return found
