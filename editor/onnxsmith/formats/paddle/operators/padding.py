"""How convolutions and pools state their padding."""

from collections.abc import Sequence

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.windows import same_pads
from onnxsmith.formats.paddle.call import Call


def spatial_pads(
    b: Builder, op: Call, x: Value, kernel: Sequence[int], strides: Sequence[int]
) -> Value:
    """The padding of a convolution or pool, in ONNX's order."""
    pads, count = op.get("paddings"), len(kernel)
    algorithm = op.choice(
        "padding_algorithm", {name: name for name in ("EXPLICIT", "SAME", "VALID")}, "EXPLICIT"
    )
    if algorithm == "SAME":
        return same_pads(b, x, kernel, strides)
    if algorithm == "VALID":
        return b.constant([0] * 2 * count)
    if len(pads) not in (count, 2 * count) or min(pads) < 0:
        raise op.refusal("paddings", f"it must hold {count} or {2 * count} sizes")
    return b.constant(pads * 2 if len(pads) == count else pads[::2] + pads[1::2])
