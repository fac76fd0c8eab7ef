"""Write the welcome page's example models into resources/examples. Their weights are random."""

import json
from pathlib import Path

import numpy as np
import onnx

FOLDER = Path(__file__).parents[1] / "resources" / "examples"
HEADER = '<ir_version: 10, producer_name: "onnxsmith", opset_import: ["" : 21, "example" : 1]>\n'

CLASSIFIER = """
classifier (float[batch, 3, 32, 32] image) => (float[batch, 10] scores) {
    [stem] stem_out = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (image, stem_w, stem_b)
    [stem_relu] stem_active = Relu (stem_out)
    [pool] pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (stem_active)
    [conv1] conv1_out = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (pooled, conv1_w, conv1_b)
    [leaky] conv1_active = LeakyRelu <alpha = 0.1> (conv1_out)
    [conv2] branch = Conv <kernel_shape = [1, 1]> (conv1_active, conv2_w, conv2_b)
    [shortcut] joined = Add (pooled, branch)
    [average] averaged = GlobalAveragePool (joined)
    [flatten] features = Flatten (averaged)
    [head] logits = Gemm <transB = 1> (features, head_w, head_b)
    [softmax] scores = Softmax (logits)
}
"""
ATTENTION = """
attention (int64[batch, tokens] token_ids) => (float[batch, tokens, 32] hidden)
<float scale = {0.17677669}> {
    [embed] embedded = Gather (table, token_ids)
    [query] q = MatMul (embedded, query_w)
    [key] k = MatMul (embedded, key_w)
    [value] v = MatMul (embedded, value_w)
    [turn] k_turned = Transpose <perm = [0, 2, 1]> (k)
    [match] raw = MatMul (q, k_turned)
    [scale] scaled = Mul (raw, scale)
    [softmax] shares = Softmax (scaled)
    [mix] mixed = MatMul (shares, v)
    [shortcut] joined = Add (embedded, mixed)
    [norm] hidden = LayerNormalization (joined, norm_scale, norm_bias)
}
"""
CONTROL_FLOW = """
control_flow (float[4] x, int64 steps) => (float[4] y) <float zero = {0}, bool always = {1}> {
    [repeat] state = Loop (steps, always, x) <
        body = step (int64 index, bool going, float[4] before) => (bool still, float[4] after) {
            [go_on] still = Identity (going)
            [turn] turned = MatMul (before, step_w)
            [swish] after = example.Swish (turned)
        }>
    [total] sum = ReduceSum <keepdims = 0> (state)
    [test] positive = Greater (sum, zero)
    [choose] y = If (positive) <
        then_branch = keep () => (float[4] kept) { [keep] kept = Identity (state) },
        else_branch = flip () => (float[4] flipped) { [flip] flipped = Neg (state) }>
}
<domain: "example", opset_import: ["" : 21]>
Swish (x) => (y) {
    [gate] gate = Sigmoid (x)
    [apply] y = Mul (x, gate)
}
"""
BROKEN = """
broken (float[batch, 8] x) => (float[batch, 4] y) {
    [squash] y = Sigmoid (second)
    [first] hidden = MatMul (x, first_w)
    [second] second = MatMul (active, second_w)
    [unused] leftover = Tanh (hidden)
}
"""
EXAMPLES = {
    "classifier": (
        "Image classifier",
        "Convolutions with a shortcut. Click a node to edit it.",
        CLASSIFIER,
        {
            "stem_w": (16, 3, 3, 3), "stem_b": (16,), "conv1_w": (8, 16, 3, 3), "conv1_b": (8,),
            "conv2_w": (16, 8, 1, 1), "conv2_b": (16,), "head_w": (10, 16), "head_b": (10,),
        },
    ),
    "attention": (
        "Attention block",
        "Symbolic sizes. Press F5 to run it.",
        ATTENTION,
        {
            "table": (100, 32), "query_w": (32, 32), "key_w": (32, 32), "value_w": (32, 32),
            "norm_scale": (32,), "norm_bias": (32,),
        },
    ),
    "control-flow": (
        "Loop, branch and function",
        "Double-click Loop or If to look inside.",
        CONTROL_FLOW,
        {"step_w": (4, 4)},
    ),
    "broken": (
        "A broken model",
        "A missing value and a wrong order, to repair.",
        BROKEN,
        {"first_w": (8, 6), "second_w": (6, 4)},
    ),
}  # fmt: skip


def build(text: str, weights: dict[str, tuple[int, ...]]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(HEADER + text)
    if not model.functions:
        del model.opset_import[1:]
    # The legacy generator, because its stream is the same in every numpy.
    random = np.random.RandomState(0)
    for name, shape in weights.items():
        values = random.normal(0, 0.2, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def main(folder: Path = FOLDER) -> None:
    index = []
    for name, (title, about, text, weights) in EXAMPLES.items():
        onnx.save(build(text, weights), folder / f"{name}.onnx")
        index.append({"title": title, "about": about, "file": f"{name}.onnx"})
    (folder / "index.json").write_bytes(json.dumps(index, indent=1).encode() + b"\n")


if __name__ == "__main__":
    main()
