"""Frameworks compute in more dtypes than ONNX allows or onnxruntime runs. Casts bridge the gap."""

from functools import cache
from typing import Any

from onnxsmith.builder import Builder, Operand, Value
from onnxsmith.model import DType, dtype_name
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.operators import traits
from onnxsmith.operators.emitting import same_type_slots

_FLOAT = frozenset({DType.FLOAT16, DType.FLOAT})
_FLOATS = _FLOAT | {DType.DOUBLE}
_NUMBERS = _FLOATS | {DType.INT32, DType.INT64}
_MOST = _NUMBERS | {DType.BOOL}
_GROUPS: list[tuple[frozenset[DType], str]] = [
    (
        _FLOAT,
        "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cosh Elu Erf Gelu "
        "GlobalAveragePool GlobalMaxPool GridSample HardSigmoid HardSwish InstanceNormalization "
        "LeakyRelu Mish PRelu Resize Selu Sinh Softplus Softsign Tan ThresholdedRelu GRU LSTM RNN",
    ),
    (frozenset({DType.FLOAT}), "Celu NonMaxSuppression"),
    (frozenset({DType.FLOAT, DType.DOUBLE}), "IsInf DFT"),
    (
        _FLOATS,
        "BatchNormalization Ceil Cos DeformConv DepthToSpace Exp Floor IsNaN LayerNormalization "
        "Log LogSoftmax MaxPool Reciprocal ReduceL2 ReduceLogSumExp Relu RoiAlign Round Shrink "
        "Sigmoid Sin Softmax Sqrt Sum Tanh",
    ),
    (
        _NUMBERS,
        "Abs Add ArgMax ArgMin Clip Div Einsum Greater GreaterOrEqual Less LessOrEqual MatMul "
        "Max Min Mod Mul Neg Pad Pow ReduceL1 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
        "Sign Sub TopK Where",
    ),
    (_NUMBERS - {DType.FLOAT16}, "CumSum Range"),
    (_MOST, "Equal Trilu"),
    (_MOST | {DType.INT8, DType.UINT8, DType.INT16}, "Expand Tile"),
    (frozenset({DType.FLOAT, DType.DOUBLE, DType.INT64}), "Unique"),
]
_DTYPES = {op_type: dtypes for dtypes, names in _GROUPS for op_type in names.split()}


@cache
def _data_slots(op_type: str, count: int) -> tuple[int, ...]:
    """The inputs that share the data's type. Others, such as axes, may happen to have its dtype."""
    if op_type in traits.NORMALIZATIONS or op_type == "GridSample":  # several float types
        return tuple(range(count))
    first = int(op_type == "Where")
    return first, *same_type_slots(op_type, count)[first]


class PortableBuilder(Builder):
    def __init__(self, opset: int) -> None:
        super().__init__(opset)
        self.narrowed: set[str] = set()  # operators that compute float64 data in float32

    def ops(self, op_type: str, count: int, /, *inputs: Operand, **attributes: Any) -> list[Value]:
        if op_type == "MatMul" and (product := self._turned_by_vector(*inputs)):
            return [product]
        allowed = _DTYPES.get(op_type)
        if allowed is None:
            return super().ops(op_type, count, *inputs, **attributes)
        slots = _data_slots(op_type, len(inputs))
        data = {at: x for at, x in enumerate(inputs) if at in slots and isinstance(x, Value)}
        dtype = next((x.dtype for x in data.values()), DType.FLOAT)
        if (
            self.opset < 12
            and dtype not in _FLOAT
            and (older := self._before_12(op_type, dtype, inputs))
        ):
            return [older]
        if dtype in allowed:
            return super().ops(op_type, count, *inputs, **attributes)
        choices = (
            [DType.FLOAT]
            if dtype in FLOATS
            else [DType.INT32, DType.INT64, DType.DOUBLE, DType.FLOAT]
        )
        wide = next(each for each in choices if each in allowed)
        if dtype == DType.DOUBLE:
            self.narrowed.add(op_type)
        widened = [
            self.cast(data[at], wide) if at in data and data[at].dtype == dtype else x
            for at, x in enumerate(inputs)
        ]
        results = self.ops(op_type, count, *widened, **attributes)
        kept = count if op_type in traits.RECURRENT else 1  # later ones are indices
        return [
            self.cast(y, dtype) if at < kept and y.dtype == wide else y
            for at, y in enumerate(results)
        ]

    def _turned_by_vector(self, x: Operand, y: Operand) -> Value | None:
        """onnxruntime fuses a Transpose into MatMul, and then miscomputes with a vector."""
        if not isinstance(x, Value) or not isinstance(y, Value) or len(y.shape or ()) != 1:
            return None
        source = cast[0] if (cast := x.made_by("Cast")) else x
        if not source.made_by("Transpose"):
            return None
        return self.squeeze(self.op("MatMul", x, self.unsqueeze(y, [1])), [-1])

    def _before_12(self, op_type: str, dtype: int, inputs: tuple[Operand, ...]) -> Value | None:
        """These operators took fewer dtypes then."""
        if op_type == "Clip":
            return self.op("Min", self.op("Max", *inputs[:2]), inputs[2])
        if op_type in ("Max", "Min") and dtype not in FLOATS:
            return self.op(
                "Where", self.op("Greater" if op_type == "Max" else "Less", *inputs), *inputs
            )
        if op_type == "Pow" and dtype not in FLOATS:
            self.require(12, f"Pow of {dtype_name(dtype)}")
        return None
