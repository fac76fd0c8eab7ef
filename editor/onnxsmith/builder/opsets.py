"""The newest opset that is written, and the IR version that each opset needs."""

from collections.abc import Iterable

from onnxsmith.model import DType

NEWEST_OPSET = 26

# IR 3 would do up to opset 8, but it makes every initializer a graph input.
_IR_BY_LAST_OPSET = {9: 4, 10: 5, 11: 6, 14: 7, 18: 8, 20: 9, 22: 10, 23: 11, 24: 12, 27: 13}
_IR_BY_LAST_DTYPE = {
    DType.BFLOAT16: 4,
    DType.FLOAT8E5M2FNUZ: 9,
    DType.INT4: 10,
    DType.FLOAT4E2M1: 11,
    DType.FLOAT8E8M0: 12,
    DType.INT2: 13,
}


def lowest_ir_version(opset: int, dtypes: Iterable[int] = ()) -> int:
    newest = max(dtypes, default=0)
    return max(
        next((ir for last, ir in _IR_BY_LAST_OPSET.items() if opset <= last), 14),
        next((ir for last, ir in _IR_BY_LAST_DTYPE.items() if newest <= last), 14),
    )
