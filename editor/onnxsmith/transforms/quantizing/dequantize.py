"""The dequantize transform.

Integer operators first become float ones between DequantizeLinear and QuantizeLinear. Then each
DequantizeLinear is traced back to a constant or to the float value that was quantized.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from onnxsmith.analysis.deviation import INT8
from onnxsmith.model import DType, Edit, Model, Node, Scopes, dtype_of
from onnxsmith.model.dtypes import FLOATS, bit_width, numpy_dtype
from onnxsmith.model.text import counted
from onnxsmith.operators import traits
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.quantizing.float_weights import (
    FloatWeights,
    Parameters,
    find_array,
    find_source,
    read_parameters,
)
from onnxsmith.transforms.quantizing.integer_operators import IntegerOperators, dynamic_input
from onnxsmith.transforms.quantizing.weight_layers import size_note
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, rewriters
from onnxsmith.transforms.rewriting.declarations import update_declarations
from onnxsmith.transforms.rewriting.refusal import named, refuse_tangles

_CONTRIB = "com.microsoft"
# These commute with dequantization by one scale.
_TRANSPARENT = (*traits.DATA_MOVEMENT, "DepthToSpace", "MaxPool", "Resize", "SpaceToDepth")
_NON_NEGATIVE = ("Abs", "Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax")
_SIGN_KEEPING = (*traits.DATA_MOVEMENT, *traits.POOLS, *traits.GLOBAL_POOLS)
_MOST_STEPS = 64
_OTHERS = ("MatMulBnb4", "MatMulFpQ4", "QAttention", "QEmbedLayerNormalization", "QMoE")


@transform("Dequantize…", menu="Transform/Precision", preserves_outputs=INT8)
def dequantize(
    edit: Edit,
    *,
    keep_clipping: Annotated[
        bool,
        Option(
            "Keep all clipping",
            "Write each activation’s range as a Clip. By default, only ranges that stand for a "
            "Relu or a Clip with whole bounds are kept.",
        ),
    ] = False,
) -> Report:
    """Convert a quantized model back to float.

    It reads QDQ, QOperator, dynamic and block-wise forms. The weights keep their rounding, and
    activations are no longer rounded. Inputs and outputs keep their dtypes.
    """
    refuse_tangles(edit, "dequantized")
    report, weights, reasons = Report(""), FloatWeights(), dict[int, str]()
    for rw in rewriters(edit):
        operators = IntegerOperators(rw, weights)
        nodes = list(filter(operators.handles, rw.scope.graph.nodes))
        nodes.sort(key=lambda node: node.op_type != "GatherBlockQuantized")  # so that ties hold
        for index, node in enumerate(nodes):
            advance("Dequantizing", index, len(nodes))
            try:
                operators.rewrite(node)
            except NotApplicable as refusal:
                reasons[node.id] = refusal.reason
    unclipped = False
    for rw in rewriters(edit):
        tracer = _Tracer(rw, weights, keep_clipping)
        tracer.remove_dequantizers(reasons)
        unclipped |= tracer.unclipped
    for scope in Scopes(edit.original):
        for node in filter(is_quantized, scope.graph.nodes):
            if not edit[scope.id].node(node.id):
                report.changed.append(named(scope, node))
    for scope, node in edit.walk():
        if is_quantized(node):
            fallback = "it has no float form" if node.op_type not in traits.QUANTIZATION else ""
            reason = reasons.get(node.id, fallback or "an output or another node needs integers")
            report.kept.append((named(scope, node), reason))
    if not report.changed:
        edit.set_model(edit.original)
        summary = "No node can be dequantized" if report.kept else "The model is not quantized"
        return Report(summary, kept=report.kept)
    if _uses_contrib(edit.original) and not _uses_contrib(edit.model):
        edit.update(opsets=tuple(each for each in edit.model.opsets if each.domain != _CONTRIB))
    report.summary = f"Converted {counted(len(report.changed), 'quantized node')} to float"
    report.notes.append(size_note(edit.original, edit.model))
    report.notes += update_declarations(edit)  # a contrib operator may have hidden a wrong shape
    if unclipped:
        report.notes.append(
            "Activations are no longer clipped to their ranges, except where a range stands for a "
            "Relu or a Clip with whole bounds. If the model relies on others, keep all clipping."
        )
    return report


def is_quantized(node: Node) -> bool:
    op_type = node.op_type
    return (node.in_default_domain or node.domain == _CONTRIB) and (
        op_type in (*traits.QUANTIZATION, *_OTHERS, "QGemm", "MatMulNBits", "GatherBlockQuantized")
        or op_type.startswith(("QLinear", "QOrdered", "DynamicQuantize"))
        or "Integer" in op_type
    )


def _uses_contrib(model: Model) -> bool:
    imported = any(each.domain == _CONTRIB for f in model.functions for each in f.opsets)
    return imported or any(n.domain == _CONTRIB for s in Scopes(model) for n in s.graph.nodes)


def _is(node: Node | None, op_type: str) -> bool:
    """onnxruntime has its own QuantizeLinear and DequantizeLinear, for more types."""
    return bool(node and node.op_type == op_type and is_quantized(node) and node.outputs)


class _Tracer:
    def __init__(self, rw: Rewriter, weights: FloatWeights, keep_clipping: bool) -> None:
        self._rw, self._weights, self._keep_clipping = rw, weights, keep_clipping
        self._floats: dict[tuple[str, object], str] = {}
        self.unclipped = False  # whether the range of some activation was dropped

    def remove_dequantizers(self, reasons: dict[int, str]) -> None:
        rw = self._rw
        nodes = [node for node in rw.scope.graph.nodes if _is(node, "DequantizeLinear")]
        for index, node in enumerate(nodes):
            advance("Dequantizing", index, len(nodes))
            try:
                with rw.at(node):
                    self._remove(node)
            except NotApplicable as refusal:
                reasons[node.id] = refusal.reason
        for (value, _), floats in self._floats.items():
            for node in rw.consumers_of(value):
                if node.is_op(*traits.SHAPE_READING):
                    rw.replace(node, replace(node, inputs=(floats,)))

    def _remove(self, node: Node) -> None:
        rw, value, size = self._rw, node.input(0), node.get("block_size", 0)
        if any(attribute.ref_attr_name for attribute in node.attributes):
            raise NotApplicable("it takes an attribute from its function’s caller")
        scale_type = rw.dtype_of(node.input(1)) if node.get("output_dtype") else 0
        if node.get("output_dtype", 0) != scale_type:
            raise NotApplicable("its output has another type than its scale")
        if floats := dynamic_input(rw, value, node.input(1)):
            rw.replace_outputs(node, floats)
        elif embedding := self._embedding(node):
            rw.replace_outputs(*embedding)
        else:
            given = read_parameters(rw, node.input(1), node.input(2), node.get("axis", 1), size)
            rw.replace_outputs(node, self._traced(value, given, _MOST_STEPS))

    def _embedding(self, node: Node) -> tuple[Node, str] | None:
        """Rows and their scales, gathered alike. Returns the node to replace, and its value."""
        rw = self._rw
        gather = rw.producer_of(node.input(0))
        if not gather or not gather.is_op("Gather") or gather.get("axis", 0):
            return None
        table = find_source(rw, gather.input(0))
        if not table or len(table.tensor.dims) != 2:
            return None

        def whole(name: str) -> str:
            other = rw.producer_of(name)
            is_alike = other and other.is_op("Gather") and not other.get("axis", 0)
            return (
                other.input(0) if other and is_alike and other.input(1) == gather.input(1) else ""
            )

        last, size, consumers = node, node.get("block_size", 0), rw.consumers_of(node.outputs[0])
        if size and node.get("axis") == -1 and all(map(whole, filter(None, node.inputs[1:]))):
            given = read_parameters(rw, whole(node.input(1)), whole(node.input(2)), 1, size)
        elif len(consumers) == 1 and consumers[0].is_op("Mul") and whole(consumers[0].input(1)):
            last, column = consumers[0], find_source(rw, whole(consumers[0].input(1)))
            given = read_parameters(rw, node.input(1), node.input(2), 0)
            rows = table.tensor.dims[table.transposed]
            if not column or column.tensor.dims != (rows, 1) or given.scale.ndim:
                return None
            given = Parameters.of(column.tensor.array() * given.scale, given.zero_point, 0)
        else:
            return None
        if last is not node and rw.is_exposed(node.outputs[0]):
            return None
        return last, self._moved(gather, self._weights.dequantized(rw, table, given))[0]

    def _traced(self, value: str, given: Parameters, steps: int) -> str:
        if (key := (value, given.key)) not in self._floats:
            self._floats[key] = self._trace(value, given, steps)
        return self._floats[key]

    def _trace(self, value: str, given: Parameters, steps: int) -> str:
        rw = self._rw
        if source := find_source(rw, value):
            return self._weights.dequantized(rw, source, given)
        node = rw.producer_of(value)
        if node is None:
            raise NotApplicable("its input arrives quantized")
        if _is(node, "QuantizeLinear"):
            return self._unquantized(node, given)
        is_transparent = node.is_op(*_TRANSPARENT) and not given.scale.ndim and given.scale > 0
        is_data = value == node.outputs[0] or node.op_type == "Split"
        if not (steps and is_transparent and is_data and not node.get("extrapolation_value")):
            raise NotApplicable(f"its input is computed in integers, by {node.op_type}")
        outputs = self._moved(node, self._traced(node.input(0), given, steps - 1))
        if node.op_type == "Split":
            self._floats |= {(a, given.key): b for a, b in zip(node.outputs, outputs, strict=True)}
        return outputs[node.outputs.index(value)]

    def _moved(self, node: Node, data: str) -> tuple[str, ...]:
        """The same node, on floats."""
        attributes: dict[str, Any] = {each.name: each for each in node.attributes}
        with self._rw.at(node):
            inputs = [data, *node.inputs[1:]]
            return self._rw.emit(node.op_type, inputs, len(node.outputs), **attributes).outputs

    def _unquantized(self, node: Node, given: Parameters) -> str:
        rw, value = self._rw, node.input(0)
        axis, size = node.get("axis", 1), node.get("block_size", 0)
        own = read_parameters(rw, node.input(1), node.input(2), axis, size)
        if own.key != given.key:
            raise NotApplicable("its input was quantized with other parameters")
        zero_point = find_array(rw, node.input(2))
        dtype = node.get("output_dtype") or DType.UINT8
        dtype = dtype if zero_point is None else dtype_of(zero_point.dtype)
        if dtype in FLOATS or given.scale.ndim or given.scale <= 0 or find_source(rw, value):
            return value
        bits, step = bit_width(dtype), float(given.scale)
        least = 0 if numpy_dtype(dtype).name.startswith("u") else -(1 << (bits - 1))
        low = (least - int(given.zero_point)) * step
        high = low + ((1 << bits) - 1) * step
        with rw.at(node):
            bounds = (
                (low, high) if self._keep_clipping else self._activation(value, low, high, step)
            )
            self.unclipped |= not self._keep_clipping
            if bounds is None:
                return value
            if bounds[1] == np.inf:
                return rw.op("Relu", value)
            return rw.op("Clip", value, *(np.array(each, given.scale.dtype) for each in bounds))

    def _activation(
        self, value: str, low: float, high: float, step: float
    ) -> tuple[float, float] | None:
        """Quantizers delete a Relu or Clip, and let the range do its work."""
        producer = self._rw.producer_of(value)
        if producer and producer.is_op("Clip", "Tanh", *_NON_NEGATIVE):
            return None
        if low:
            is_whole = all(abs(x) > 0.5 and abs(x - round(x)) < 1.01 * step for x in (low, high))
            return (round(low), round(high)) if is_whole and step < 0.1 else None
        if round(high) and abs(high - round(high)) < 1e-4 * high and high < 100:
            return 0, round(high)
        return None if self._is_non_negative(value) else (0, np.inf)

    def _is_non_negative(self, value: str) -> bool:
        rw = self._rw
        for _ in range(_MOST_STEPS):
            node = rw.producer_of(value)
            if node is None or not node.is_op(*_SIGN_KEEPING):
                break
            value = node.input(0)
        if node and _is(node, "DequantizeLinear"):
            zero = rw.array_of(node.input(2))
            if zero is not None and zero.dtype.kind in "iu":
                return bool((zero == np.iinfo(zero.dtype).min).all())
        return bool(node and node.is_op(*_NON_NEGATIVE))
