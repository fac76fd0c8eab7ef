"""The float16 and bfloat16 emulation, against onnx's reference evaluator."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from onnxsmith.analysis.running.low_precision import emulate_low_precision, low_precision_dtypes
from onnxsmith.model import DType, Scopes
from tests.support.models import assert_valid, floats, parse, run

LOW = pytest.mark.parametrize("low", [DType.FLOAT16, DType.BFLOAT16], ids=lambda dtype: dtype.name)
X = floats(1.001, 300.3, -0.0123, 1e-4)
HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'
FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'


def wrapped(body, low, functions=""):
    """A float32 interface around nodes that compute `r` from `h` in low precision."""
    return parse(
        f"""{HEADER} g (float[4] x) => (float[4] y) {{
            h = Cast <to = {low}> (x)
            {body}
            y = Cast <to = 1> (r)
        }} {functions}"""
    )


def assert_rounds_like_reference(model, x=X):
    emulated = emulate_low_precision(model)
    assert_valid(emulated)
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model.to_proto()).run(None, {"x": x})
    np.testing.assert_array_equal(run(emulated, x=x), expected)


def test_a_float32_model_is_returned_as_it_is():
    model = parse("g (float[4] x) => (float[4] y) { y = Relu(x) }")
    assert low_precision_dtypes(model) == ()
    assert emulate_low_precision(model) is model


def test_an_overflow_between_two_nodes_shows():
    model = wrapped("s = Mul(h, h)\n r = Div(s, h)", DType.FLOAT16)
    assert low_precision_dtypes(model) == (DType.FLOAT16,)
    assert np.isinf(run(emulate_low_precision(model), x=X)[0][1])


@LOW
@pytest.mark.parametrize("seed", range(8))
def test_random_arithmetic_is_bit_exact(low, seed):
    random, names, lines = np.random.default_rng(seed), ["h"], []
    for index in range(12):
        op = random.choice(["Add", "Sub", "Mul", "Div", "Neg", "Abs", "Identity", "Transpose"])
        inputs = [names[-1], random.choice(names)][: 2 if op in "Add Sub Mul Div" else 1]
        names.append("r" if index == 11 else f"v{index}")
        lines.append(f"{names[-1]} = {op}({', '.join(inputs)})")
    x = random.normal(0, 30, 4).astype(np.float32)
    assert_rounds_like_reference(wrapped("\n".join(lines), low), x)


@LOW
def test_subgraphs_round(low):
    name = DType(low).name.lower()
    body = f"""
        n = Constant <value_int = 3> ()
        yes = Constant <value = bool {{1}}> ()
        r = Loop(n, yes, h) <body = b (int64 i, bool c, {name}[4] v) => (bool d, {name}[4] w) {{
            d = Identity(c)
            w = If(c) <then_branch = t () => ({name}[4] a) {{ s = Mul(v, h) a = Div(s, h) }},
                       else_branch = e () => ({name}[4] o) {{ o = Neg(v) }}>
        }}>"""
    assert_rounds_like_reference(wrapped(body, low))


@LOW
def test_a_function_called_with_two_dtypes_rounds_only_in_the_low_one(low):
    functions = f"""{FUNCTION} Inner (a) => (b) {{ s = Mul(a, a) b = Div(s, a) }}
                    {FUNCTION} Outer (a) => (b) {{ c = local.Inner(a) b = Add(c, a) }}"""
    body = """wide = local.Outer(x)
               narrow = local.Outer(h)
               back = Cast <to = 1> (narrow)
               r = Sub(wide, back)"""
    assert_rounds_like_reference(wrapped(body, low, functions))


def test_a_dtype_that_is_passed_as_an_attribute_is_found():
    function = f"""{FUNCTION} F <kind> (a) => (b) {{
        h = Cast <to: int = @kind> (a) s = Mul(h, h) d = Div(s, h) b = Cast <to = 1> (d) }}"""
    model = parse(
        f"{HEADER} g (float[4] x) => (float[4] y) {{ y = local.F <kind = 10> (x) }}{function}"
    )
    assert_rounds_like_reference(model)


def test_sequences_and_fills_keep_their_dtype():
    body = """shape = Shape(h)
              fill = ConstantOfShape <value = float16[1] {15361}> (shape)
              both = SequenceConstruct(h, fill)
              last = Constant <value_int = 1> ()
              item = SequenceAt(both, last)
              r = Mul(item, h)"""
    assert_rounds_like_reference(wrapped(body, DType.FLOAT16))


def test_values_and_nodes_can_still_be_found():
    model = wrapped("s = Mul(h, h)\n r = Div(s, h)", DType.FLOAT16)
    main = Scopes(emulate_low_precision(model)).main
    assert main.id == model.graph.id
    assert all(main.node(node.id) and main.producer(node.outputs[0]) for node in model.graph.nodes)
    assert main.producer("s").get("to") == DType.FLOAT16
