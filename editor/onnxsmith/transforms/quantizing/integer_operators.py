"""Rewrites each integer operator as a float one, between DequantizeLinear and QuantizeLinear."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from onnxsmith.model import Attribute, DType, Node, Tensor
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.quantizing.float_weights import (
    FloatWeights,
    Parameters,
    Source,
    dequantized,
    find_array,
    find_source,
    read_parameters,
)
from onnxsmith.transforms.quantizing.matmul_nbits import unpack_matmul_nbits, unpacked_rows
from onnxsmith.transforms.quantizing.weight_layers import emit
from onnxsmith.transforms.rewriting import Rewriter

_INTEGER_PRODUCTS = {"MatMulInteger": ("MatMul", -1), "ConvInteger": ("Conv", 0)}
# The first slot of each (value, scale, zero point), and the slot of the output's scale.
_QLINEAR = {
    **dict.fromkeys(("Add", "Mul", "MatMul", "Conv"), ((0, 3), 6)),
    **dict.fromkeys(
        ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"), ((0,), 3)
    ),
    "Gemm": ((0, 3), 7),
    "Where": ((1, 4), 7),
    "Concat": ((), 0),
}
_PACKED = {2: DType.UINT2, 4: DType.UINT4}


class IntegerOperators:
    """A handler returns the values that replace its node's outputs, or raises `NotApplicable`."""

    def __init__(self, rw: Rewriter, weights: FloatWeights) -> None:
        self._rw, self._weights = rw, weights
        self._handlers: dict[str, Callable[[Node], list[str]]] = {
            **{f"QLinear{op_type}": self._qlinear for op_type in _QLINEAR},
            **dict.fromkeys(_INTEGER_PRODUCTS, self._integer_product),
            "QGemm": self._qlinear,
            "DynamicQuantizeMatMul": self._dynamic_matmul,
            "MatMulIntegerToFloat": self._matmul_to_float,
            "DynamicQuantizeLSTM": self._lstm,
            "GatherBlockQuantized": self._block_gather,
            "MatMulNBits": self._matmul_nbits,
        }

    def handles(self, node: Node) -> bool:
        is_known = node.in_default_domain or node.domain == "com.microsoft"
        return is_known and node.op_type in self._handlers and bool(node.outputs)

    def rewrite(self, node: Node) -> None:
        if any(attribute.ref_attr_name for attribute in node.attributes):
            raise NotApplicable("it takes an attribute from its function’s caller")
        with self._rw.at(node):
            if values := self._handlers[node.op_type](node):
                self._rw.replace_outputs(node, *values)

    def _successor(
        self, node: Node, op_type: str, inputs: list[str], *attributes: Attribute
    ) -> list[str]:
        """It keeps the node's name and description."""
        unique = self._rw.scope.edit.unique_name
        outputs = [name and unique(f"{name}_float") for name in node.outputs]
        while not inputs[-1]:
            inputs.pop()
        made = Node(op_type, tuple(inputs), tuple(outputs), attributes, node.name)
        self._rw.add(replace(made, doc_string=node.doc_string, metadata=node.metadata))
        return outputs

    def _floats(self, value: str, scale: str, zero_point: str, axis: int) -> str:
        rw = self._rw
        if source := dynamic_input(rw, value, scale):
            return source
        given = read_parameters(rw, scale, zero_point, axis)
        if stored := find_source(rw, value):
            return self._weights.dequantized(rw, stored, given)
        if given.scale.ndim:
            raise NotApplicable("an activation has a scale for each channel")
        zero = [rw.constant(given.zero_point)] if zero_point else []
        return emit(rw, "DequantizeLinear", value, rw.constant(given.scale), *zero)

    def _with_bias(self, product: str, bias: str) -> list[str]:
        return [emit(self._rw, "Add", product, bias) if bias else product]

    def _qlinear(self, node: Node) -> list[str]:
        rw, op_type = self._rw, node.op_type.removeprefix("QLinear").removeprefix("Q")
        if node.get("channels_last"):
            raise NotApplicable("it has its channels last")
        if op_type == "Softmax" and (node.get("opset", 13) < 13) != (rw.opset < 13):
            raise NotApplicable("it is the Softmax of another opset")
        slots, output = _QLINEAR[op_type]
        axis = 0 if op_type == "Conv" or node.get("transB") else -1
        inputs = [node.input(0)] if op_type == "Where" else []
        for slot in slots or range(2, len(node.inputs), 3):
            value, scale_name, zero_point = map(node.input, range(slot, slot + 3))
            inputs.append(self._floats(value, scale_name, zero_point, axis))
        attributes = [a for a in node.attributes if a.name not in ("channels_last", "opset")]
        if bias := node.input({"Conv": 8, "Gemm": 6}.get(op_type, len(node.inputs))):
            if (stored := find_source(rw, bias)) is None:
                raise NotApplicable("its bias is not a constant")
            data, weight = (read_parameters(rw, node.input(s), "", 0).scale for s in (1, 4))
            scale = np.asarray(data * weight * np.float32(node.get("alpha", 1)))
            inputs.append(self._weights.dequantized(rw, stored, Parameters.of(scale, None, -1)))
        if op_type == "Softmax" and not node.attribute("axis"):
            attributes.append(Attribute.of("axis", -1))
        (result,) = self._successor(node, op_type, inputs, *attributes)
        if not node.input(output):
            return [result]
        if not (zero_point := node.input(output + 1)):  # then it has the type of the input
            zero_point = rw.constant(0, rw.dtype_of(node.input(0)) or DType.UINT8)
        return [emit(rw, "QuantizeLinear", result, node.input(output), zero_point)]

    def _integer_product(self, node: Node) -> list[str]:
        """Its scales come later: Mul(Cast(sums), scale), perhaps with an integer bias between."""
        rw, (op_type, axis) = self._rw, _INTEGER_PRODUCTS[node.op_type]

        def after(producer: Node, *op_types: str) -> tuple[Node, str]:
            name = producer.outputs[0]
            consumers = rw.consumers_of(name)
            if len(consumers) != 1 or rw.is_exposed(name) or not consumers[0].is_op(*op_types):
                raise NotApplicable("its integer sums are used for more than a Cast and a scale")
            return consumers[0], consumers[0].input(int(consumers[0].input(0) == name))

        cast, bias = after(node, "Add", "Cast")
        if cast.op_type == "Add":
            cast = after(cast, "Cast")[0]
        if cast.get("to") != DType.FLOAT:
            raise NotApplicable("its sums are not cast to float32")
        scaling, scale = after(cast, "Mul")
        scales = self._factors(node.input(0), scale)
        inputs = [
            self._floats(node.input(slot), scales[slot], node.input(slot + 2), axis)
            for slot in (0, 1)
        ]
        (result,) = self._successor(node, op_type, inputs, *node.attributes)
        if bias:
            with rw.at(scaling):
                (result,) = self._with_bias(result, self._float_bias(bias, scale))
        rw.replace_outputs(scaling, result)
        return []

    def _factors(self, data: str, scale: str) -> tuple[str, str]:
        """The input's scale and the weight's, from their product."""
        rw = self._rw
        quantizer, product = rw.producer_of(data), rw.producer_of(scale)
        if quantizer and quantizer.is_op("DynamicQuantizeLinear", "QuantizeLinear"):
            is_static = quantizer.op_type == "QuantizeLinear"
            own = quantizer.input(1) if is_static else "".join(quantizer.outputs[1:2])
            if product and product.is_op("Mul") and own in product.inputs:
                return own, product.input(int(product.input(0) == own))
            both, first = rw.array_of(scale), rw.array_of(own)
            if both is not None and first is not None and first.size == 1:
                return own, rw.constant(np.asarray(both / first.reshape(())))
        raise NotApplicable("the scales of its operands cannot be told apart")

    def _float_bias(self, name: str, scale: str) -> str:
        """Older quantizers round it at run time: Reshape(Cast(Floor(Div(bias, scale))))."""
        rw, shape = self._rw, ""
        while (node := rw.producer_of(name)) and node.is_op("Reshape", "Cast", "Floor", "Round"):
            name, shape = node.input(0), shape or node.input(1)

        def factors(value: str) -> set[str]:
            product = rw.producer_of(value)
            return set(product.inputs) if product and product.is_op("Mul") else {value}

        if not node or not node.is_op("Div") or factors(node.input(1)) != factors(scale):
            raise NotApplicable("its integer bias does not come from a float one")
        return emit(rw, "Reshape", node.input(0), shape) if shape else node.input(0)

    def _dynamic_matmul(self, node: Node) -> list[str]:
        weight = self._floats(node.input(1), node.input(2), node.input(3), -1)
        (product,) = self._successor(node, "MatMul", [node.input(0), weight])
        return self._with_bias(product, node.input(4))

    def _matmul_to_float(self, node: Node) -> list[str]:
        inputs = [
            self._floats(node.input(s), node.input(s + 2), node.input(s + 4), -1) for s in (0, 1)
        ]
        return self._with_bias(self._successor(node, "MatMul", inputs)[0], node.input(6))

    def _lstm(self, node: Node) -> list[str]:
        rw = self._rw

        def weight(slot: int, parameters: int) -> str:
            source = self._source(node.input(slot))
            scale, zero = (find_array(rw, node.input(parameters + n)) for n in (0, 1))
            dims = source.tensor.dims
            fitting = (dims[:1], dims[::2]) if len(dims) == 3 else ()
            if scale is None or zero is None or not scale.shape == zero.shape in fitting:
                raise NotApplicable("its scales do not fit the shape of its weight")
            scales, zeros = (each.reshape(dims[0], 1, -1).astype("f4") for each in (scale, zero))

            def make() -> Tensor:
                return Tensor.of(((source.tensor.array() - zeros) * scales).swapaxes(1, 2))

            return self._weights.stored(rw, source, node.inputs[parameters : parameters + 2], make)

        inputs = [node.input(0), weight(1, 8), weight(2, 10), *map(node.input, range(3, 8))]
        return self._successor(node, "LSTM", inputs, *node.attributes)

    def _source(self, name: str) -> Source:
        if (source := find_source(self._rw, name)) is None or source.transposed:
            raise NotApplicable("its weight is not a readable constant")
        return source

    def _block_gather(self, node: Node) -> list[str]:
        rw, source, bits = self._rw, self._source(node.input(0)), node.get("bits", 4)
        codes, axis = source.tensor, node.get("quantize_axis", 1)
        scale, zero = find_array(rw, node.input(2)), find_array(rw, node.input(3))
        if scale is None or not scale.ndim or not codes.dims or not scale.size:
            raise NotApplicable("its scales do not fit the shape of its weight")
        if codes.dtype == DType.UINT8:
            if bits in _PACKED:
                dims = (*codes.dims[:-1], codes.dims[-1] * 8 // bits)
                codes = replace(codes, dtype=_PACKED[bits], dims=dims)
            if zero is None:
                zero = np.array(1 << (bits - 1))
            elif bits in _PACKED and zero.size:
                rows = unpacked_rows(zero.reshape(-1, zero.shape[-1]), bits)
                zero = rows.reshape(*zero.shape[:-1], -1)[..., : scale.shape[-1]]
        size = node.get("block_size", 128) or codes.dims[axis % len(codes.dims)]
        given = Parameters.of(scale, zero, axis, size)
        table = self._weights.stored(
            rw, source, (node.input(2), node.input(3)), lambda: dequantized(codes, given)
        )
        along = Attribute.of("axis", node.get("gather_axis", 0))
        return self._successor(node, "Gather", [table, node.input(1)], along)

    def _matmul_nbits(self, node: Node) -> list[str]:
        rw, source, key = self._rw, self._source(node.input(1)), (node.input(2), node.input(3))
        table = self._weights.known(rw, source, key)  # of a tied embedding
        if table and not node.input(4):
            if rw.shape_of(table) != (node.get("N"), node.get("K")):
                table = rw.op("Slice", table, [0], [node.get("K")], [1])
            weight = rw.op("Transpose", table, perm=[1, 0])
        else:
            weight = self._weights.stored(
                rw,
                source,
                node.inputs[1:5],
                lambda: Tensor.of(unpack_matmul_nbits(rw, node).dequantized()),
            )
        (product,) = self._successor(node, "MatMul", [node.input(0), weight])
        return self._with_bias(product, node.input(5))


def dynamic_input(rw: Rewriter, value: str, scale: str) -> str:
    """What DynamicQuantizeLinear made these from, or an empty string."""
    node = rw.producer_of(value)
    is_dynamic = node and node.is_op("DynamicQuantizeLinear") and node.outputs[:2] == (value, scale)
    return node.input(0) if node and is_dynamic else ""
