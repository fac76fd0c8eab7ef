"""Activation functions."""

from onnxsmith.builder import Builder, Value, layers
from onnxsmith.builder.idioms import along, positive_axis, select, to_rank
from onnxsmith.formats.paddle.call import Call, Results, converts
from onnxsmith.model import DType

# ONNX's operator, and its name for each attribute.
_DIRECT = {
    "relu": ("Relu", {}),
    "sigmoid": ("Sigmoid", {}),
    "softsign": ("Softsign", {}),
    "elu": ("Elu", {"alpha": "alpha"}),
    "selu": ("Selu", {"alpha": "alpha", "scale": "gamma"}),
    "leaky_relu": ("LeakyRelu", {"negative_slope": "alpha"}),
    "hardsigmoid": ("HardSigmoid", {"slope": "alpha", "offset": "beta"}),
    "hardshrink": ("Shrink", {"threshold": "lambd"}),
}
_SATURATED = 15  # from here on, softplus(x) is x to the precision of float32


@converts(*_DIRECT)
def direct(b: Builder, op: Call) -> Value:
    op_type, names = _DIRECT[op.kind]
    return b.op(op_type, op[0], **{ours: float(op.get(theirs)) for theirs, ours in names.items()})


@converts("relu6")
def relu6(b: Builder, op: Call) -> Value:
    return b.op("Clip", op[0], 0, 6)


@converts("hardtanh")
def hardtanh(b: Builder, op: Call) -> Value:
    return b.op("Clip", op[0], op.get("t_min"), op.get("t_max"))


@converts("hardswish")
def hardswish(b: Builder, op: Call) -> Value:
    return layers.hard_swish(b, op[0])


@converts("swish", "silu")
def swish(b: Builder, op: Call) -> Value:
    return op[0] * b.op("Sigmoid", op[0])


@converts("swiglu")
def swiglu(b: Builder, op: Call) -> Value:
    gate, x = (op[0], op[1]) if op.optional(1) else b.ops("Split", 2, op[0], axis=-1)
    return gate * b.op("Sigmoid", gate) * x


@converts("celu")
def celu(b: Builder, op: Call) -> Value:
    x, alpha = op[0], float(op.get("alpha"))
    if b.opset >= 12 and x.dtype == DType.FLOAT and alpha > 0:
        return b.op("Celu", x, alpha=alpha)
    return select(b, x < 0, (b.op("Exp", x / alpha) - 1) * alpha, x)


@converts("gelu")
def gelu(b: Builder, op: Call) -> Value:
    return layers.gelu(b, op[0], op.get("approximate", False))


def _softplus(b: Builder, x: Value, beta: float, threshold: float) -> Value:
    smooth = b.op("Softplus", x * beta) / beta
    return smooth if threshold >= _SATURATED else select(b, x * beta > threshold, x, smooth)


@converts("softplus")
def softplus(b: Builder, op: Call) -> Value:
    return _softplus(b, op[0], op.get("beta", 1), op.get("threshold", 20))


@converts("mish")
def mish(b: Builder, op: Call) -> Value:
    x, threshold = op[0], op.get("lambda", 20)
    if b.opset >= 18 and threshold >= _SATURATED:
        return b.op("Mish", x)
    return x * b.op("Tanh", _softplus(b, x, 1, threshold))


@converts("logsigmoid")
def logsigmoid(b: Builder, op: Call) -> Value:
    return -b.op("Softplus", -op[0])


@converts("softshrink")
def softshrink(b: Builder, op: Call) -> Value:
    threshold = float(op.get("threshold"))
    return b.op("Shrink", op[0], lambd=threshold, bias=threshold)


@converts("tanh_shrink")
def tanh_shrink(b: Builder, op: Call) -> Value:
    return op[0] - b.op("Tanh", op[0])


@converts("stanh")
def stanh(b: Builder, op: Call) -> Value:
    return b.op("Tanh", op[0] * op.get("scale_a")) * float(op.get("scale_b"))


@converts("thresholded_relu")
def thresholded_relu(b: Builder, op: Call) -> Value:
    x, threshold, below = op[0], float(op.get("threshold")), op.get("value", 0)
    return (
        select(b, x > threshold, x, below) if below else b.op("ThresholdedRelu", x, alpha=threshold)
    )


@converts("rrelu")
def rrelu(b: Builder, op: Call) -> Value:
    if not op.get("is_test"):
        raise op.refusal("is_test", "its slopes are random. Call eval() before exporting")
    return b.op("LeakyRelu", op[0], alpha=(op.get("lower") + op.get("upper")) / 2)


@converts("prelu")
def prelu(b: Builder, op: Call) -> Value:
    x, slope = op[0], b.cast(op[1], op[0].dtype)
    mode, last = (
        op.choice("mode", {name: name for name in ("all", "channel", "element")}),
        op.channels_last,
    )
    if mode == "channel":
        slope = along(b, b.reshape(slope, -1), x.rank - 1 if last else 1, x.rank)
    elif mode == "all":
        slope = b.reshape(slope, [1] * min(x.rank, 1))
    return b.op("PRelu", x, slope)


@converts("softmax", "log_softmax")
def softmax(b: Builder, op: Call) -> Value:
    x = op[0]
    op_type = "Softmax" if op.kind == "softmax" else "LogSoftmax"
    y = b.op(op_type, to_rank(b, x, max(x.rank, 1)), axis=positive_axis(op.get("axis"), x.rank))
    return to_rank(b, y, x.rank)


@converts("maxout")
def maxout(b: Builder, op: Call) -> Value:
    x, groups = op[0], op.count("groups")
    axis = positive_axis(op.get("axis"), x.rank)
    return b.op("Max", *(b.slice(x, axis, start, step=groups) for start in range(groups)))


@converts("cross_entropy_with_softmax")
def cross_entropy(b: Builder, op: Call) -> Results:
    op.unread.discard("numeric_stable_mode")
    x, label, ignored = op[0], op[1], op.get("ignore_index")
    axis, from_logits = positive_axis(op.get("axis"), x.rank), op.get("use_softmax")
    chances = b.op("Softmax", x, axis=axis) if from_logits else x
    logs = b.op("LogSoftmax", x, axis=axis) if from_logits else b.op("Log", x)
    if op.get("soft_label"):
        return chances, -b.op("ReduceSum", logs * label, [axis])
    label = b.cast(label, DType.INT64)
    skipped = b.op("Equal", label, ignored)
    picked = b.op("GatherElements", logs, select(b, skipped, 0, label), axis=axis)
    return chances, select(b, skipped, 0, -picked)
