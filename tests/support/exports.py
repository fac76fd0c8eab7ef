"""Models as exporters write them, with the batch frozen into constants, and ways to judge them."""

import re
from collections import Counter

import numpy as np
import onnx

import onnxsmith
from onnxsmith.model import Scopes, numpy_dtype
from onnxsmith.transforms import find_transform
from tests.support.models import assert_valid, run

_WEIGHT = re.compile(r"\$(\w+)\[([\d,]*)\]")
_SIZES = re.compile(r"#\[([-\d, ]*)\]")


def build(text, opset=18, ir_version=10, imports=""):
    """ONNX text syntax, where `$w[2,3]` is a random weight and `#[1,-1]` an int64 constant."""
    random, stored = np.random.default_rng(0), {}

    def weight(match):
        dims = [int(size) for size in match[2].split(",") if size]
        stored.setdefault(match[1], random.uniform(-0.5, 0.5, dims).astype(np.float32))
        return match[1]

    def sizes(match):
        name = "c_" + re.sub(r"\W+", "_", match[1].replace("-", "m"))
        stored[name] = np.array([int(size) for size in match[1].split(",") if size], np.int64)
        return name

    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}{imports}]>\n'
    proto = onnx.parser.parse_model(header + _SIZES.sub(sizes, _WEIGHT.sub(weight, text)))
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in stored.items())
    return onnxsmith.load(onnx.shape_inference.infer_shapes(proto))


def cnn(batch=1):
    """With a channel shuffle, a Resize to fixed sizes and a Reshape in place of Flatten."""
    return build(f"""cnn (float[{batch},3,8,8] image) => (float[{batch},5] scores) {{
        a = Conv <pads=[1,1,1,1]> (image, $w1[4,3,3,3], $b1[4])
        variance = Abs ($v[4])
        b = BatchNormalization (a, $gain[4], $shift[4], $mean[4], variance)
        c = Relu (b)
        d = Reshape (c, #[{batch},2,2,8,8])
        e = Transpose <perm=[0,2,1,3,4]> (d)
        f = Reshape (e, #[{batch},-1,8,8])
        g = MaxPool <kernel_shape=[2,2], strides=[2,2]> (f)
        h = Resize <mode="nearest"> (g, , , #[{batch},4,8,8])
        i = Add (h, c)
        j = GlobalAveragePool (i)
        k = Reshape (j, #[{batch},4])
        l = Gemm <transB=1> (k, $w2[5,4], $b2[5])
        scores = Softmax (l)
    }}""")


def transformer(batch=1):
    """As torch exports attention: sequence first, heads merged with the batch, a class token."""
    return build(f"""vit (int64[{batch},4] ids, float[3] gains) => (float[{batch},8] pooled) {{
        words = Gather ($table[20,8], ids)
        token = Expand ($cls[1,1,8], #[{batch},1,8])
        joined = Concat <axis=1> (token, words)
        placed = Add (joined, $positions[1,5,8])
        x = Transpose <perm=[1,0,2]> (placed)
        qkv = MatMul (x, $wqkv[8,24])
        q0, k0, v0 = Split <axis=2, num_outputs=3> (qkv)
        q1 = Reshape (q0, #[5,{2 * batch},4])
        k1 = Reshape (k0, #[5,{2 * batch},4])
        v1 = Reshape (v0, #[-1,{2 * batch},4])
        q = Transpose <perm=[1,0,2]> (q1)
        k = Transpose <perm=[1,2,0]> (k1)
        v = Transpose <perm=[1,0,2]> (v1)
        scores = MatMul (q, k)
        gain = ReduceSum (gains)
        scaled = Mul (scores, gain)
        weights = Softmax (scaled)
        heads = MatMul (weights, v)
        back = Transpose <perm=[1,0,2]> (heads)
        rows = Reshape (back, #[{5 * batch},8])
        projected = Gemm (rows, $wo[8,8], $bo[8])
        mixed = Reshape (projected, #[5,{batch},8])
        summed = Add (mixed, x)
        normed = LayerNormalization (summed, $gamma[8], $beta[8])
        first = Slice (normed, #[0,0], #[1,{batch}], #[0,1])
        pooled = Squeeze (first, #[0])
    }}""")


def feeds_for(model, seed=0, **sizes):
    """Random values for the inputs without a default. Open dimensions are 2 unless given."""
    random, stored = np.random.default_rng(seed), {each.name for each in model.graph.initializers}
    feeds = {}
    for info in model.graph.inputs:
        if info.name not in stored:
            shape = [s if isinstance(s, int) else sizes.get(s, 2) for s in info.type.shape]
            dtype = numpy_dtype(info.type.dtype)
            values = (
                random.normal(size=shape) if dtype.kind == "f" else random.integers(0, 4, shape)
            )
            feeds[info.name] = np.asarray(values).astype(dtype)
    return feeds


def assert_same_outputs(old, new, tolerance=1e-5, feeds=None):
    assert_valid(new)
    feeds = feeds or feeds_for(old)
    for wanted, found in zip(run(old, feeds), run(new, feeds), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, strict=True)


def operators(model):
    """How often each stands in the model, at any depth."""
    return Counter(node.op_type for scope in Scopes(model) for node in scope.graph.nodes)


def interface(model):
    return {info.name: str(info.type) for info in (*model.graph.inputs, *model.graph.outputs)}


def outcome(name, model, /, **arguments):
    """A transform's result and its report as text."""
    result = find_transform(name).run(model, arguments)
    return result.model, "\n".join(result.report.lines())
