"""Random numbers. They have Paddle's distributions, not its sequences."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import select, to_rank
from onnxsmith.builder.layers import draw
from onnxsmith.formats.paddle.call import Call, converts
from onnxsmith.model import DType


def _seed(op: Call) -> float | None:
    return float(op.get("seed", 0)) or None


@converts("gaussian")
def gaussian(b: Builder, op: Call) -> Value:
    mean, scale = float(op.get("mean")), float(op.get("std"))
    return draw(b, "RandomNormal", op.sizes(0), op.dtype, mean=mean, scale=scale, seed=_seed(op))


@converts("uniform")
def uniform(b: Builder, op: Call) -> Value:
    low, high = op.scalar(1, op.dtype), op.scalar(2, op.dtype)
    if low.array is not None and high.array is not None:
        bounds = {"low": float(low.array), "high": float(high.array)}
        return draw(b, "RandomUniform", op.sizes(0), op.dtype, seed=_seed(op), **bounds)
    return draw(b, "RandomUniform", op.sizes(0), op.dtype, seed=_seed(op)) * (high - low) + low


@converts("randint")
def randint(b: Builder, op: Call) -> Value:
    low, high = int(op.get("low")), int(op.get("high"))
    unit = draw(b, "RandomUniform", op.sizes(0), DType.DOUBLE)
    return b.cast(b.op("Floor", unit * (high - low)), op.dtype) + low


@converts("bernoulli")
def bernoulli(b: Builder, op: Call) -> Value:
    return b.cast(draw(b, "RandomUniform", b.shape(op[0]), op[0].dtype) < op[0], op.dtype)


@converts("multinomial")
def multinomial(b: Builder, op: Call) -> Value:
    weights = b.cast(op[0], DType.FLOAT)
    if op.get("replacement"):
        logits, count = b.op("Log", to_rank(b, weights, 2)), op.ints(1, "number of samples")[0]
        return to_rank(
            b, b.op("Multinomial", logits, sample_size=count, dtype=int(DType.INT64)), weights.rank
        )
    # A race of exponential clocks draws without replacement.
    waits = -b.op("Log", draw(b, "RandomUniform", b.shape(weights), DType.FLOAT, low=1e-30))
    return b.ops("TopK", 2, weights / (waits + 1e-30), op.sizes(1), axis=-1)[1]


@converts("dropout")
def dropout(b: Builder, op: Call) -> Value:
    x = op[0]
    upscales = op.choice("mode", {"upscale_in_train": True, "downgrade_in_infer": False})
    if op.get("is_test"):
        op.unread.discard("p")
        return x if upscales else x * b.cast(1 - _drop_rate(b, op), x.dtype)
    rate = _drop_rate(b, op)
    kept = draw(b, "RandomUniform", b.shape(x), DType.FLOAT) >= rate
    op.translation.note("A dropout is in training mode, so the model's results are random.")
    return select(b, kept, x / b.cast(1 - rate, x.dtype) if upscales else x, 0)


def _drop_rate(b: Builder, op: Call) -> Value:
    return op.scalar(2, DType.FLOAT) if op.optional(2) else b.constant(float(op.get("p")))
