"""The quantize-dynamic transform.

It writes the patterns that onnxruntime's own quantizer writes, which runtimes fuse. That tool
leaves functions alone, holds all weights in memory several times, and drops metadata.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np

from onnxsmith.analysis.deviation import INT8
from onnxsmith.model import Array, DType, Edit, GraphEdit, Node, Tensor
from onnxsmith.model.tensor import BLOCK_ELEMENTS
from onnxsmith.model.text import byte_size, counted, listed
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.opsets.convert_opset import require_opset
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.calls import OmittedInputs
from onnxsmith.transforms.rewriting.derived import stored_like
from onnxsmith.transforms.rewriting.refusal import named, refuse_new_errors
from onnxsmith.transforms.rewriting.values import bound_names

Operator = Literal["MatMul", "Gemm", "Conv", "Gather"]
_FIRST_OPSET = 11  # with DynamicQuantizeLinear
_HALVES = (DType.FLOAT16, DType.BFLOAT16)
_MASK_FILL = 1e9  # beside such a number, all others would round to 0


@transform("Quantize to Int8…", menu="Transform/Precision", preserves_outputs=INT8)
def quantize_dynamic(
    edit: Edit,
    *,
    operators: Annotated[
        Sequence[Operator], Option("Operators", "Those whose weights are quantized.")
    ] = ("MatMul", "Gemm", "Conv", "Gather"),
    per_channel: Annotated[
        bool,
        Option("Per-channel scales", "More accurate than one scale per tensor.", advanced=True),
    ] = True,
    reduce_range: Annotated[
        bool,
        Option(
            "Reduce range to 7 bits",
            "With 8, sums saturate on x86 processors without VNNI.",
            advanced=True,
        ),
    ] = True,
    keep_nodes: Annotated[
        Sequence[str], Option("Keep in float32", "Nodes that are not quantized.", Role.NODES)
    ] = (),
) -> Report:
    """Store weights in 8 bits, and quantize the values that meet them at run time.

    No calibration data is needed. Inputs and outputs stay float32.
    """
    staying = {edit.find_node(ref)[1].id for ref in keep_nodes}
    report, saved = Report(""), 0
    if not any(_weight(scope, node) for scope, node in edit.walk(*operators) if operators):
        return Report("There is no float32 weight to quantize", notes=[_advice(edit, operators)])
    report.notes += require_opset(edit, _FIRST_OPSET, "Quantization")
    weights: dict[object, _Weight] = {}
    omitted = OmittedInputs(edit.model)
    for scope in edit:
        quantizer = _Quantizer(scope, weights, per_channel, reduce_range)
        bound = {name for each in scope.outward() for name in bound_names(each)}
        for node in scope.graph.nodes:
            tensor = _weight(scope, node) if node.is_op(*operators) else None
            if tensor is None:
                continue
            try:
                if node.id in staying:
                    raise NotApplicable("as asked")
                if bound.intersection(node.inputs[:2]):
                    raise NotApplicable("training or an annotation refers to its inputs")
                if omitted.holds(scope, node.input(2)):
                    raise NotApplicable("a call of its function leaves out the bias")
                quantizer.quantize(node, tensor)
                report.changed.append(named(scope, node))
            except NotApplicable as error:
                report.kept.append((named(scope, node), error.reason))
        quantizer.rw.commit(constants_only=True)
        saved += quantizer.saved
    if not report.changed:
        edit.set_model(edit.original)
        return Report("No node can be quantized", kept=report.kept)
    refuse_new_errors(edit, "The model cannot be quantized:")
    report.summary = f"Quantized {counted(len(report.changed), 'node')} to int8"
    report.notes.append(f"Their weights are {byte_size(saved)} smaller.")
    return report


class _Weight(NamedTuple):
    values: str
    scale: str
    zero_point: str


def _advice(edit: Edit, operators: Sequence[str]) -> str:
    nodes = list(edit.walk(*operators)) if operators else []
    stored = [(scope, name) for scope, node in nodes for name in node.inputs if scope.tensor(name)]
    if overridable := [name for scope, name in stored if not scope.constant(name)]:
        return (
            f"The weights {listed(overridable)} are graph inputs too, so a caller may override "
            "them. Freeze Initializers (freeze-initializers) makes them constants."
        )
    if not nodes:
        return f"The model has none of the chosen operators: {', '.join(operators) or 'none'}."
    if any((t := scope.tensor(name)) and t.dtype in _HALVES for scope, name in stored):
        return "The weights are 16-bit floats. Convert them with to-float32 first."
    return "The weights are quantized already, or computed, in which case simplify may fold them."


def _weight(scope: GraphEdit, node: Node) -> Tensor | None:
    tensor = scope.constant(node.input(0 if node.op_type == "Gather" else 1))
    is_matrix = tensor is not None and len(tensor.dims) >= 2 and tensor.size > 0
    return tensor if tensor and is_matrix and tensor.dtype == DType.FLOAT else None


class _Quantizer:
    def __init__(
        self,
        scope: GraphEdit,
        weights: dict[object, _Weight],
        per_channel: bool,
        reduce_range: bool,
    ) -> None:
        self.scope, self.rw = scope, Rewriter(scope)
        self.weights, self.per_channel = weights, per_channel
        self.product_top = 63 if reduce_range else 127
        self.saved = 0
        self._activations: dict[str, tuple[str, ...]] = {}

    def quantize(self, node: Node, tensor: Tensor) -> None:
        if any(attribute.ref_attr_name for attribute in node.attributes):
            raise NotApplicable("it takes an attribute from its function’s caller")
        with self.rw.at(node):
            if node.op_type == "Gather":
                self._gather(node, tensor)
            elif node.op_type == "Conv":
                self._convolution(node, tensor)
            else:
                self._product(node, tensor)
        *nodes, last = self.rw.take()
        self.rw.replace(node, *nodes, replace(last, outputs=node.outputs))

    def op(self, op_type: str, *inputs: str, **attributes: int) -> str:
        """These nodes are the same from opset 11 on, so they need no types to be inferred."""
        return self.rw.emit(op_type, inputs, 1, domain="", **attributes).outputs[0]

    def _in_place_of(self, node: Node, op_type: str, *inputs: str) -> str:
        """It keeps the node's name and description."""
        result = self.scope.edit.unique_name(f"{node.outputs[0]}_quantized")
        attributes = () if node.op_type == "Gemm" else node.attributes
        self.rw.add(
            replace(node, op_type=op_type, inputs=inputs, outputs=(result,), attributes=attributes)
        )
        return result

    def _gather(self, node: Node, tensor: Tensor) -> None:
        weight = self._stored(node.input(0), tensor, None)
        rows = self._in_place_of(node, "Gather", weight.values, node.input(1))
        self.op("DequantizeLinear", rows, weight.scale, weight.zero_point)

    def _product(self, node: Node, tensor: Tensor) -> None:
        if len(tensor.dims) != 2:
            raise NotApplicable("its weight is a stack of matrices")
        if node.get("transA") or node.get("alpha", 1) != 1 or node.get("beta", 1) != 1:
            raise NotApplicable("it has transA, alpha or beta")
        axis = 1 if self.per_channel else None
        weight = self._stored(
            node.input(1), tensor, axis, top=self.product_top, transposed=bool(node.get("transB"))
        )
        result = self._integer_form(node, "MatMulInteger", weight)
        if node.input(2):
            self.op("Add", result, node.input(2))

    def _convolution(self, node: Node, tensor: Tensor) -> None:
        # Runtimes have ConvInteger for unsigned weights, with one zero point.
        axis = 0 if self.per_channel else None
        weight = self._stored(node.input(1), tensor, axis, unsigned=True)
        result = self._integer_form(node, "ConvInteger", weight)
        if node.input(2):
            sizes = self.rw.constant([-1] + [1] * (len(tensor.dims) - 2), name="channels")
            self.op("Add", result, self.op("Reshape", node.input(2), sizes))

    def _integer_form(self, node: Node, op_type: str, weight: _Weight) -> str:
        data, edit = node.input(0), self.scope.edit
        if data not in self._activations:
            parts = ("quantized", "scale", "zero_point")
            self._activations[data] = tuple(edit.unique_name(f"{data}_{part}") for part in parts)
            self.rw.emit("DynamicQuantizeLinear", [data], self._activations[data])
        values, scale, zero_point = self._activations[data]
        sums = self._in_place_of(
            node, op_type, values, weight.values, zero_point, weight.zero_point
        )
        floats = self.op("Cast", sums, to=DType.FLOAT)
        return self.op("Mul", floats, self.op("Mul", scale, weight.scale))

    def _stored(
        self,
        name: str,
        tensor: Tensor,
        axis: int | None,
        *,
        top: int = 127,
        transposed: bool = False,
        unsigned: bool = False,
    ) -> _Weight:
        """Each weight is quantized once, and stored in the graph that holds the original."""
        home = self.scope.definer(name) or self.scope
        key = (home.id, name, axis, top, transposed, unsigned)
        if key in self.weights:
            return self.weights[key]
        if transposed:
            tensor = tensor.with_array(tensor.array().T)
        scale = _largest(tensor, axis) / np.float32(top)
        scale[scale == 0] = 1
        zero = np.array(128 if unsigned else 0, np.uint8 if unsigned else np.int8)

        def pieces() -> Iterator[Array]:
            for start, rows in _rows(tensor):
                step = scale[start : start + len(rows)] if axis == 0 else scale
                yield (np.rint(rows / step).clip(-top, top) + int(zero)).astype(zero.dtype)

        values = tensor.with_blocks(pieces(), DType.UINT8 if unsigned else DType.INT8)
        shape = () if axis is None else (-1,) if axis else (-1,) + (1,) * (len(tensor.dims) - 2)
        zeros = np.full(scale.size, zero) if axis == 1 else zero
        parts = (values, stored_like(tensor, Tensor.of(scale.reshape(shape))), Tensor.of(zeros))
        weight = _Weight(
            *(
                home.edit.unique_name(f"{name}_{part}")
                for part in ("quantized", "scale", "zero_point")
            )
        )
        stored = [replace(part, name=name) for name, part in zip(weight, parts, strict=True)]
        if home.id == self.scope.id:
            for each in stored:
                self.rw.store(each.name, each)
        else:
            home.add_constant(*stored)
        self.saved += tensor.nbytes - sum(part.nbytes for part in parts)
        self.weights[key] = weight
        return weight


def _rows(tensor: Tensor) -> Iterator[tuple[int, Array]]:
    """A few whole slices of the first axis at a time, each flattened, and the first one's index."""
    width = tensor.size // tensor.dims[0]
    step = max(BLOCK_ELEMENTS // width, 1)
    for start in range(0, tensor.dims[0], step):
        advance("Quantizing")
        yield start, tensor.flat(start * width, (start + step) * width).reshape(-1, width)


def _largest(tensor: Tensor, axis: int | None) -> Array:
    """The largest magnitude in all, in each row or in each column, as a matrix."""
    across = {None: None, 0: 1, 1: 0}[axis]
    parts = np.concatenate([np.abs(rows).max(across, keepdims=True) for _, rows in _rows(tensor)])
    if not (parts < _MASK_FILL).all():
        raise NotApplicable("its weight is not finite, or holds numbers that stand for infinity")
    largest: Array = parts if axis == 0 else parts.max(0, keepdims=True)
    return largest
